"""Pieces for chunk rules that handle the common cases and leave the rest to the general ways."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.columns import (
    Column,
    Listed,
    Stacked,
    Varying,
    VaryingInside,
    splits_of,
    take_rows,
    take_runs,
)
from torchtfdata._values.chunks.dispatch import UnsuitedError
from torchtfdata._values.composite import Composite, plain
from torchtfdata._values.convert import concatenate, convert, rearrange
from torchtfdata._values.strings import StringArray


def require(condition: Any) -> None:
    """Makes the current chunk rule bow out unless `condition` holds."""
    if not condition:
        raise UnsuitedError


def chunk_size() -> int:
    call = CURRENT.get()
    assert call is not None
    return len(call.path)


def varies(*arguments: Any) -> bool:
    """Whether any of the arguments is or holds a column."""
    return any(
        isinstance(item, Column) or (isinstance(item, (list, tuple)) and varies(*item))
        for item in arguments
        if type(item) is not int
    )


def dense_shapes(column: Listed) -> np.ndarray:
    """A row for the shape of each element, if they are tensors of one rank."""
    if column.pending is not None:
        return np.stack(np.broadcast_arrays(*column.pending.shape), 1)
    first = column.items[0]
    require(type(first) in (torch.Tensor, StringArray))
    require(all(type(item) is type(first) and item.ndim == first.ndim for item in column.items))
    return np.array([item.shape for item in column.items], np.int64)


def shared_dtype(value: Any) -> Any:
    """The dtype of the first column or tensor in nested lists, or None."""
    if isinstance(value, (list, tuple)):
        return next((found for item in value if (found := shared_dtype(item)) is not None), None)
    if isinstance(value, (Stacked, Varying)):
        return value.dtype
    return value.dtype if isinstance(value, (torch.Tensor, StringArray)) else None


def repeated(value: Any, count: int) -> Any:
    """A converted value `count` times along a new first axis. The result shares memory between rows."""
    return rearrange(value, lambda tensor: tensor.expand(count, *tensor.shape))


def stacked(value: Any, dtype: Any = None) -> Any:
    """Each element's value of an argument, along a first axis. The argument may be nested lists with columns."""
    if type(value) is Stacked:
        return convert(value.values, dtype)
    require(not isinstance(value, (Column, Composite)))
    if not varies(value):
        return repeated(convert(value, dtype), chunk_size())
    parts = [stacked(item, dtype or shared_dtype(value)) for item in value]
    return concatenate([part.reshape((len(part), 1, *part.shape[1:])) for part in parts], 1)


def stacked_ints(value: Any) -> np.ndarray:
    """`stacked` for sizes and positions, as int64."""
    if type(value) is int and abs(value) < 2**31:
        return np.full(chunk_size(), value, np.int64)
    if type(value) in (list, tuple) and varies(value):
        return np.stack([stacked_ints(item) for item in value], 1)
    values = value.values if type(value) is Stacked else stacked(value)
    require(isinstance(values, torch.Tensor) and values.dtype in (torch.int32, torch.int64))
    return (values if values.is_cpu else values.cpu()).numpy().astype(np.int64)


def flat_rows(value: Any, dtype: Any = None) -> tuple[Any, np.ndarray]:
    """The elements' values joined along their first axis, and each one's length."""
    if type(value) is Varying:
        return convert(value.values, dtype), value.lengths
    values = stacked(value, dtype)
    require(values.ndim > 1)
    count, length, *inner = values.shape
    return values.reshape((count * length, *inner)), np.full(count, length)


def by_lengths(values: Any, lengths: np.ndarray) -> Column:
    """The column whose elements are consecutive runs of `values`; stacked if the runs are equally long."""
    if (lengths == lengths[0]).all():
        return Stacked(values.reshape((len(lengths), int(lengths[0]), *values.shape[1:])))
    return Varying(values, splits_of(lengths))


def varying_axis(column: Any) -> tuple[Varying, int]:
    """A column whose elements differ along one axis, with that axis moved to the front; and where it was."""
    require(type(column) in (Varying, VaryingInside))
    return (column, 0) if type(column) is Varying else (column.turned, column.axis)


def varying_along(axis: int, values: Any, splits: np.ndarray) -> Column:
    """The way back from `varying_axis`."""
    turned = Varying(convert(values), splits)
    return VaryingInside(turned, axis) if axis else turned


def runs(values: Any, starts: np.ndarray, lengths: np.ndarray) -> Column:
    """The column whose element `i` is `values[starts[i] : starts[i] + lengths[i]]`."""
    return by_lengths(take_runs(values, starts, lengths), lengths)


def leading_sizes(shape: Any) -> tuple[np.ndarray, list[int]]:
    """For a shape argument whose first size alone varies: each element's first size, and the other sizes."""
    sizes = stacked_ints(shape).reshape(chunk_size(), -1)
    require(sizes.shape[1] and (sizes >= 0).all() and (sizes[:, 1:] == sizes[0, 1:]).all())
    return sizes[:, 0], sizes[0, 1:].tolist()


def kept_rows(value: Any, mask: Any) -> Column:
    """Each element's rows where its boolean vector `mask` is true."""
    (values, lengths), (keep, mask_lengths) = flat_rows(value), flat_rows(mask)
    require(keep.ndim == 1 and keep.dtype is torch.bool and np.array_equal(lengths, mask_lengths))
    positions = np.flatnonzero(keep.cpu().numpy())
    return by_lengths(take_rows(values, positions), np.diff(np.searchsorted(positions, splits_of(lengths))))


def for_moved_strings(operation: Any) -> Callable[..., Any]:
    """The chunk rule, on stacked strings, of an operation that only moves the entries of its first argument.

    It runs the operation once, on the positions of one element's entries.
    """

    def rule(*args: Any, **kwargs: Any) -> Any:
        require(args and type(args[0]) is Stacked and isinstance(args[0].values, StringArray))
        require(not varies(args[1:], list(kwargs.values())))
        values = args[0].values
        rows = values.reshape((len(values), values.numel() // len(values)))
        positions = torch.arange(rows.shape[1]).reshape(values.shape[1:])
        moved = operation.operation.function(positions, *args[1:], **kwargs)
        return nest.map_leaves(lambda at: Stacked(rows.select((slice(None), plain(at).numpy()))), moved, lists=True)

    return rule


def with_same_rows(column: Stacked | Varying, values: Any) -> Column:
    """A column laid out like `column` that holds `values`."""
    return Stacked(values) if isinstance(column, Stacked) else Varying(values, column.splits)
