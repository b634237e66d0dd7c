"""Makes `Chunked` act like each of the values that it stands for, or refuse."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from torchtfdata.values.call import CURRENT, NotVectorisable
from torchtfdata.values.columns import Column, Stacked, Varying, VaryingSparse
from torchtfdata.values.composite import publish
from torchtfdata.values.dispatch import Chunked, Operation, run_on_chunk
from torchtfdata.values.dtypes import for_the_reader
from torchtfdata.values.indexing import index
from torchtfdata.values.shapes import known_shape

_NEED_THE_VALUE = (
    "bool",
    "int",
    "float",
    "index",
    "bytes",
    "str",
    "repr",
    "format",
    "hash",
    "array",
    "setitem",
    "contains",
)
# Torch's own generators are not keyed, so a draw under vmap must not pass for one per element.
_REFUSED_METHODS = frozenset(("numpy", "item", "tolist", "data", "bernoulli", "multinomial"))


def _run(name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    call = CURRENT.get()
    if call is None or not call.chunk:
        raise NotVectorisable("a value of the whole chunk reached code that takes one element")
    in_place = name.partition(".")[0].endswith("_") and not name.endswith("__")  # `mul_`, or aten's `mul_.Scalar`
    if in_place or name in _REFUSED_METHODS or "out" in kwargs:
        raise NotVectorisable(f"it uses .{name}")
    if kwargs.get("inplace"):
        raise NotVectorisable(f"it uses {name} in place")

    def named(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    named.__name__ = name
    return run_on_chunk(Operation(named), call, args, kwargs)


def _sample(column: Column) -> Any:
    return publish(column.take(np.zeros(1, np.int64)).rows()[0])


def kind_of(stand_in: Chunked) -> type:
    """The class of the values that a stand-in stands for."""
    return type(_sample(stand_in._column))


def _check_shapes(column: Varying, shape: Any) -> None:
    for length in np.unique(np.diff(column.splits)).tolist():
        known_shape((length, *column.values.shape[1:])).assert_is_compatible_with(shape)


def _attribute(self: Chunked, name: str) -> Any:
    column = self._column
    if name.startswith("__"):
        raise AttributeError(name)
    if name == "dtype":
        return for_the_reader(column.values.dtype if isinstance(column, (Stacked, Varying)) else _sample(column).dtype)
    if isinstance(column, VaryingSparse) and name == "values":
        return Chunked(column.dense)
    if isinstance(column, (Stacked, Varying)) and name == "device":
        return column.values.device
    if isinstance(column, Varying) and name in ("ndim", "set_shape"):
        return column.values.ndim if name == "ndim" else functools.partial(_check_shapes, column)
    if isinstance(column, Stacked):
        shape = known_shape(column.pending.shape if column.pending else column.values.shape[1:])
        known = {"shape": shape, "ndim": len(shape), "get_shape": lambda: shape}
        known["set_shape"] = shape.assert_is_compatible_with
        if name in known:
            return known[name]
    if not callable(getattr(_sample(column), name)):
        return _run(name, lambda value: getattr(value, name), self)
    return lambda *args, **kwargs: _run(
        name, lambda value, *a, **k: getattr(value, name)(*a, **k), self, *args, **kwargs
    )


def _length(self: Chunked) -> int:
    column = self._column
    return column.values.shape[1] if isinstance(column, Stacked) and column.values.ndim > 1 else _run("len", len, self)


def _iterate(self: Chunked) -> Iterator[Any]:
    return iter([index(self, row) for row in range(len(self))])  # type: ignore[arg-type]


def _torch_function(cls: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    return _run(getattr(function, "__name__", "a torch function"), function, *args, **(kwargs or {}))


def _refusal(name: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise NotVectorisable("it branches on a tensor's value" if name == "bool" else f"it needs {name}() of a tensor")

    return refuse


def install() -> None:
    methods: dict[str, Any] = {name: _refusal(name) for name in _NEED_THE_VALUE}
    methods.update(getattr=_attribute, len=_length, iter=_iterate, array_ufunc=None)
    methods.update(torch_function=classmethod(_torch_function))
    for name, method in methods.items():
        setattr(Chunked, f"__{name}__", method)
