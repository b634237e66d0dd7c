"""The array functions at the top of `tf.compat.v1` that differ from today's, or that are gone."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from torchtfdata import math, sparse
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.arrays.gathering import choose
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import convert_all, placeholder, rearrange
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray
from torchtfdata.compat.spelling import respelled

__all__ = [
    "batch_gather", "batch_to_space", "boolean_mask", "constant", "convert_to_tensor",
    "convert_to_tensor_or_sparse_tensor", "div", "expand_dims", "gather", "gather_nd", "ones_like", "pad",
    "reverse_sequence", "setdiff1d", "shape", "size", "space_to_batch", "sparse_to_dense", "squeeze", "to_bfloat16",
    "to_complex64", "to_complex128", "to_double", "to_float", "to_int32", "to_int64", "transpose", "where",
    "zeros_like",
]  # fmt: skip

boolean_mask = respelled(ops.boolean_mask, "tensor mask name axis")
convert_to_tensor = respelled(
    ops.convert_to_tensor, "value dtype name preferred_dtype dtype_hint", preferred_dtype="dtype_hint"
)
expand_dims = respelled(ops.expand_dims, "input axis name dim", dim="axis")
gather = respelled(ops.gather, "params indices validate_indices name axis batch_dims")
gather_nd = respelled(ops.gather_nd, "params indices name batch_dims bad_indices_policy")
ones_like = respelled(ops.ones_like, "tensor dtype name optimize", tensor="input", optimize=None)
pad = respelled(ops.pad, "tensor paddings mode name constant_values")
reverse_sequence = respelled(
    ops.reverse_sequence,
    "input seq_lengths seq_axis batch_axis name seq_dim batch_dim",
    seq_dim="seq_axis",
    batch_dim="batch_axis",
)
shape = respelled(ops.shape, "input name out_type")
size = respelled(ops.size, "input name out_type")
squeeze = respelled(ops.squeeze, "input axis name squeeze_dims", squeeze_dims="axis")
transpose = respelled(ops.transpose, "a perm name conjugate")
zeros_like = respelled(ops.zeros_like, "tensor dtype name optimize", tensor="input", optimize=None)


def _caster(dtype: dtypes.DType) -> Any:
    def cast(x: Any, name: str | None = None) -> Any:
        return ops.cast(x, dtype)

    cast.__doc__ = f"`x` as {dtype.name}."
    return cast


to_bfloat16, to_float, to_double = map(_caster, (dtypes.bfloat16, dtypes.float32, dtypes.float64))
to_int32, to_int64, to_complex64, to_complex128 = map(
    _caster, (dtypes.int32, dtypes.int64, dtypes.complex64, dtypes.complex128)
)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const", verify_shape: bool = False) -> Any:
    """`tf.constant`. With `verify_shape`, `value` must have the shape already."""
    if verify_shape and shape is not None and list(ops.constant(value, dtype).shape) != list(shape):
        raise TypeError(f"the value does not have the shape {list(shape)}")
    return ops.constant(value, dtype, shape)


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """A sparse tensor as it is, and anything else as a dense one."""
    if not isinstance(value, sparse.SparseTensor):
        return ops.convert_to_tensor(value, dtype)
    if dtype is not None and dtypes.as_dtype(dtype) != value.dtype:
        raise RuntimeError(f"expected a sparse tensor of {dtypes.as_dtype(dtype).name}, but got {value.dtype}")
    return value


@op(elementwise=True)
def div(x: Any, y: Any, name: str | None = None) -> Any:
    """Division that rounds down for integers, as in Python 2."""
    x, y = convert_all([x, y])
    return (math.floordiv if dtypes.as_dtype(x.dtype).is_integer else math.truediv)(x, y)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """`tf.where` without broadcasting, except that a vector of conditions chooses whole rows.

    >>> tf.compat.v1.where([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]]).tolist()
    [[1, 2], [0, 0]]
    """
    if x is None or y is None or any(isinstance(value, RaggedTensor) for value in (condition, x, y)):
        return ops.where(condition, x, y)
    return choose(condition, x, y)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Any:
    """`tf.gather` with all but the last axis of `indices` as batch axes."""
    indices = indices if isinstance(indices, RaggedTensor) else ops.convert_to_tensor(indices)
    return ops.gather(params, indices, batch_dims=len(indices.shape) - 1)


def _batch_to_space(input: Any, crops: Any, block_size: Any, name: str | None = None) -> Any:
    """`tf.batch_to_space` with square blocks."""
    return ops.batch_to_space(input, [block_size, block_size], crops)


def _space_to_batch(input: Any, paddings: Any, block_size: Any, name: str | None = None) -> Any:
    """`tf.space_to_batch` with square blocks."""
    return ops.space_to_batch(input, [block_size, block_size], paddings)


batch_to_space = respelled(_batch_to_space, "input crops block_size name block_shape", block_shape="block_size")
space_to_batch = respelled(_space_to_batch, "input paddings block_size name block_shape", block_shape="block_size")


class ListDiff(NamedTuple):
    out: Any
    idx: Any


@op(vmap=False)
def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> Any:
    """The entries of the vector `x` that are not in `y`, in order, and their positions."""
    x, y = convert_all([x, y])
    if x.ndim != 1 or y.ndim != 1:
        raise InvalidArgumentError(f"setdiff1d takes vectors, but got shapes {list(x.shape)} and {list(y.shape)}")
    if isinstance(x, StringArray):
        unwanted = set(y.flat_list())
        kept = torch.tensor([text not in unwanted for text in x.flat_list()], dtype=torch.bool)
    else:
        kept = ~torch.isin(x, y)
    return ListDiff(
        rearrange(x, lambda entries: entries[kept]), kept.nonzero()[:, 0].to(dtypes.torch_dtype(index_dtype))
    )


@probe_rule(setdiff1d)
def _setdiff1d_probe(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> Any:
    return ListDiff(placeholder(convert_all([x, y])[0].dtype, [None]), placeholder(index_dtype, [None]))


def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Any:
    """A dense tensor with `sparse_values`, or the one value given, at the indices."""
    indices = ops.cast(sparse_indices, dtypes.int64)
    if len(indices.shape) < 2:
        indices = ops.reshape(indices, [-1, 1])
    values = ops.broadcast_to(sparse_values, ops.shape(indices)[:1])
    entries = sparse.SparseTensor(indices, values, ops.cast(output_shape, dtypes.int64))
    return sparse.to_dense(entries, default_value, validate_indices)
