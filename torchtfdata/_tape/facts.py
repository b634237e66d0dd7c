"""The operations that stand for Python's and torch's own uses of a tensor."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, VaryingInside, VaryingSparse
from torchtfdata._values.chunks.dispatch import Operation, chunk_rule, op, substitute
from torchtfdata._values.chunks.shortcuts import dense_shapes, require
from torchtfdata._values.composite import plain
from torchtfdata._values.tensor import Tensor


def python_values(values: np.ndarray) -> Any:
    """For chunk rules: a Python number for each element, or the one that all share."""
    return values[0].item() if (values == values[0]).all() else Listed(values)  # type: ignore[arg-type]


def _sizes(column: Column) -> tuple[Any, ...]:
    if column.pending is not None:
        return column.pending.shape
    if isinstance(column, VaryingSparse):
        column = column.dense
    if isinstance(column, Varying):
        return (column.lengths, *column.values.shape[1:])
    if isinstance(column, VaryingInside):
        lengths, *others = _sizes(column.turned)
        return (*others[: column.axis], lengths, *others[column.axis :])
    if isinstance(column, Listed):
        return tuple(dense_shapes(column).T)
    require(isinstance(column, Stacked))
    return column.shape  # type: ignore[attr-defined]


@op(vmap=False)
def dtype(value: Any) -> Any:
    return value.dtype


@chunk_rule(dtype)
def _dtype_chunk(column: Column) -> Any:
    if column.pending is not None:
        return column.pending.dtype
    if isinstance(column, Listed):
        require(all(type(item) is torch.Tensor and item.dtype is column.items[0].dtype for item in column.items))
        return column.items[0].dtype
    require(isinstance(column, (Stacked, Varying, VaryingSparse)))
    return column.dtype  # type: ignore[attr-defined]


@op(vmap=False)
def known_axes(value: Any) -> str:
    """A letter for each axis: whether its size is a number or, as in a ragged tensor, None."""
    return "".join("?" if size is None else "n" for size in value.shape)


@chunk_rule(known_axes)
def _known_axes_chunk(column: Column) -> str:
    return "n" * len(_sizes(column))


@op(vmap=False)
def size(value: Any, axis: int) -> int:
    return value.shape[axis]


@chunk_rule(size)
def _size_chunk(column: Column, axis: int) -> Any:
    found = _sizes(column)[axis]
    return python_values(found) if isinstance(found, np.ndarray) else found


@op(vmap=False)
def number(value: Any, kind: Callable[[Any], Any]) -> Any:
    """`kind` is `bool`, `int` or the like."""
    return kind(value.as_subclass(Tensor) if isinstance(value, torch.Tensor) else plain(value))


@chunk_rule(number)
def _number_chunk(column: Any, kind: Callable[[Any], Any]) -> Any:
    values = column.values if type(column) is Stacked else None
    require(isinstance(values, torch.Tensor) and values.numel() == len(values))
    require(kind is bool or values.dtype in (torch.int32, torch.int64))  # type: ignore[union-attr]
    return python_values((values.bool() if kind is bool else values).reshape(-1).cpu().numpy())  # type: ignore[union-attr]


@op(vmap=False)
def has_row(value: Any, row: int) -> bool:
    return row < value.shape[0]


@chunk_rule(has_row)
def _has_row_chunk(column: Column, row: int) -> Any:
    return python_values(np.atleast_1d(row < _sizes(column)[0]))


@op
def attribute(value: Any, name: str) -> Any:
    return getattr(value, name)


@chunk_rule(attribute)
def _attribute_chunk(column: Any, name: str) -> Any:
    if isinstance(column, VaryingSparse) and name == "values":
        return column.dense
    if (isinstance(column, (Stacked, Varying)) or column.pending) and (name == "device" or name.startswith("is_")):
        return getattr(column.sample(), name)
    return NotImplemented


class Foreign(Operation):
    """A function of torch's or Python's. It gets plain tensors, and its results stay as they are."""

    __slots__ = ()

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        def on_plain_values(*args: Any, **kwargs: Any) -> Any:
            return function(*substitute(args, Tensor, plain), **substitute(kwargs, Tensor, plain))

        on_plain_values.__name__ = name
        super().__init__(on_plain_values)

    def run(self, call: Any, args: Any, kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _on_sizes(function: Callable[..., Any], *operands: Any) -> Any:
    numbers = [each.items if type(each) is Listed else each for each in operands]
    require(all(abs(x) < 2**32 if type(x) is int else type(x) is np.ndarray and x.dtype.kind == "i" for x in numbers))
    return python_values(function(*[np.asarray(x, np.int64) for x in numbers]))


_ON_SIZES = frozenset(getattr(operator, name) for name in ("add", "sub", "lt", "le", "gt", "ge", "eq", "ne"))


@functools.cache
def foreign(function: Callable[..., Any]) -> Foreign:
    operation = Foreign(function, getattr(function, "__name__", "a torch function"))
    if function in _ON_SIZES:
        operation.add_chunk_rule(functools.partial(_on_sizes, function))
    return operation


@functools.cache
def method(name: str) -> Foreign:
    return Foreign(lambda value, /, *args, **kwargs: getattr(value, name)(*args, **kwargs), name)
