"""Placeholders, and the values that are fed to them."""

from __future__ import annotations

from typing import Any

import numpy as np

from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import convert, is_tensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import SparseTensorSpec, TensorSpec
from torchtfdata.compat.v1._graph import samples
from torchtfdata.compat.v1._graph.graphs import building
from torchtfdata.compat.v1._graph.nodes import record
from torchtfdata.compat.v1._graph.symbols import SparseSymbol, Symbol, TensorSymbol


def unfed(spec: Any) -> Any:
    """A placeholder's function. Only probes call it: a session refuses to."""
    return samples.made_up(spec)


def _placeholder(spec: Any, name: str | None) -> Any:
    if not building():
        raise RuntimeError(
            "a placeholder needs a graph: call tf.compat.v1.disable_eager_execution() first, "
            "or make it within `with tf.Graph().as_default():`"
        )
    return record(unfed, [spec], name=name or "Placeholder", to_be_fed=True)


def placeholder(dtype: Any = None, shape: Any = None, name: str | None = None, *args: Any, **kwargs: Any) -> Any:
    """A tensor whose value is given by the `feed_dict` of `Session.run`."""
    if dtype is None or args or kwargs:
        raise TypeError("placeholder takes a dtype, and perhaps a shape and a name")
    return _placeholder(TensorSpec(shape, dtype), name)


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    """A sparse tensor that is fed as `(indices, values, dense_shape)`."""
    return _placeholder(SparseTensorSpec(shape, dtype), name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Any:
    """A placeholder that is `input` when it is not fed. Outside a graph, `input`."""
    default = ops.ensure_shape(input, shape)
    if not building():
        return default
    identity = samples.unless_probing(ops.identity, TensorSpec(shape, default.dtype))
    return record(identity, [default], name=name or "PlaceholderWithDefault", to_be_fed=True)


def _tensor(value: Any, dtype: dtypes.DType) -> Any:
    if is_tensor(value):
        value = publish(value).numpy()
    # As in TensorFlow, NumPy converts it, so floats may feed integers.
    return publish(convert(value if dtype is dtypes.string else np.asarray(value), dtype))


def fed_value(symbol: Any, value: Any) -> Any:
    """`value` as the tensor that `symbol` stands for."""
    if type(symbol) not in (TensorSymbol, SparseSymbol):
        raise TypeError(f"a placeholder or another tensor that varies can be fed, but not {symbol!r:.80}")
    if isinstance(value, Symbol):
        raise TypeError(f"{symbol.name} is fed with {value!r}, which has no value: feed what Session.run gives for it")
    if type(symbol) is SparseSymbol:
        indices, values, shape = value
        indices = np.asarray(indices).reshape(-1, len(shape))
        value = SparseTensor(indices, _tensor(values, symbol.dtype), np.asarray(shape))
    else:
        value = _tensor(value, symbol.dtype)
    if not symbol.shape.is_compatible_with(value.shape):
        raise ValueError(f"cannot feed a value of shape {value.shape} to {symbol.name}, whose shape is {symbol.shape}")
    return value
