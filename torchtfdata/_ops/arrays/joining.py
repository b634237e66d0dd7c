"""Joining tensors, cutting them up and repeating them."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.arrays.arguments import alike, axis_in, check, if_rejected, positions, sizes_of
from torchtfdata._ops.arrays.creation import declared_sizes
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, VaryingInside, splits_of, take_runs
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import (
    by_lengths,
    flat_rows,
    for_moved_strings,
    require,
    shared_dtype,
    stacked,
    varies,
    varying_along,
    varying_axis,
    with_same_rows,
)
from torchtfdata._values.convert import as_int, as_ints, concatenate, convert, placeholder, rearrange
from torchtfdata._values.devices import device_of, to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.arrays import any_ragged
from torchtfdata._values.strings import StringArray


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (list, tuple)) else [values]


@op
def concat(values: Any, axis: Any, name: str | None = "concat") -> Any:
    """Tensors joined along an axis. Lists among them take the dtype of the tensors.

    >>> tf.concat([[101], tf.constant([7, 8], tf.int64), [102]], 0)
    tensor([101,   7,   8, 102])
    """
    if any_ragged(*_listed(values)):
        return ragged_arrays.concat(values, axis)
    parts = alike(_listed(values))
    check(parts, "there is nothing to concatenate")
    if len(parts) == 1:
        return parts[0]
    axis = axis_in(axis, parts[0].ndim)
    others = {(part.ndim, *part.shape[:axis], *part.shape[axis + 1 :]) for part in parts}
    if len(others) > 1:
        check(False, "shapes may differ only along axis {}, but are {}", axis, [list(part.shape) for part in parts])
    return concatenate(parts, axis)


def join_rows(parts: list[tuple[Any, np.ndarray]]) -> Column:
    """Concatenates, for each element, its rows in several results of `flat_rows`."""
    require(len({tuple(values.shape)[1:] for values, _ in parts}) == 1)
    lengths = np.stack([own for _, own in parts])
    starts = splits_of(lengths.reshape(-1))[:-1].reshape(lengths.shape)
    joined = concatenate(alike([values for values, _ in parts]))
    return by_lengths(take_runs(joined, starts.T.reshape(-1), lengths.T.reshape(-1)), lengths.sum(0))


def _same_rows(values: Any) -> bool:
    """Whether all are `Varying` columns with the same lengths."""
    return all(type(value) is Varying and np.array_equal(value.splits, values[0].splits) for value in values)


@chunk_rule(concat)
def _concat_chunk(values: Any, axis: Any, name: Any = None) -> Any:
    require(isinstance(values, (list, tuple)) and len(values) > 1 and type(axis) is int)
    if type(values[0]) is VaryingInside:
        columns, places = zip(*map(varying_axis, values))
        axis, place = axis_in(axis, columns[0].values.ndim), places[0]
        require(_same_rows(columns) and set(places) == {place} and axis != place)
        return varying_along(place, concat([x.values for x in columns], axis + (axis < place)), columns[0].splits)
    dtype = shared_dtype(values)
    varying = next((value for value in values if type(value) is Varying), None)
    if varying is None:
        parts = [stacked(value, dtype) for value in values]
        return Stacked(convert(concat(parts, axis_in(axis, parts[0].ndim - 1) + 1)))
    if axis_in(axis, varying.values.ndim) == 0:
        return join_rows([flat_rows(value, dtype) for value in values])
    require(_same_rows(values))
    return Varying(convert(concat([value.values for value in values], axis)), varying.splits)


@if_rejected(concat)
def _concat_made_up(values: Any, axis: Any, name: Any = None) -> Any:
    parts = alike(_listed(values))
    sizes = _agreed_sizes(parts)
    axis = axis_in(axis, len(sizes))
    sizes[axis] = sum(part.shape[axis] for part in parts)
    return placeholder(parts[0].dtype, sizes)


def _agreed_sizes(parts: list[Any]) -> list[int | None]:
    check(len({part.ndim for part in parts}) == 1, "the ranks differ")
    return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*[part.shape for part in parts])]


@op
def stack(values: Any, axis: Any = 0, name: str | None = "stack") -> Any:
    """Tensors of one shape, side by side along a new axis."""
    axis = as_int(axis)
    if any_ragged(*_listed(values)):
        return ragged_arrays.stack(values, axis)
    if not isinstance(values, (list, tuple)) or not values:
        whole = convert(values)
        axis = axis_in(axis, whole.ndim, ValueError)
        return rearrange(whole, lambda tensor: tensor.movedim(0, axis))
    parts, as_one_list = alike(values), axis == 0
    axis = axis_in(axis, parts[0].ndim + 1, ValueError)
    if any(part.shape != parts[0].shape for part in parts):
        check(False, "the tensors must have one shape, but have {}", [list(part.shape) for part in parts])
    if as_one_list and isinstance(values[0], (np.ndarray, np.generic)):
        return convert(values)  # Lists of arrays have dtype rules of their own.
    if isinstance(parts[0], StringArray):
        return concatenate([part.select((*[slice(None)] * axis, None)) for part in parts], axis)
    return torch.stack(parts, axis)


@chunk_rule(stack)
def _stack_chunk(values: Any, axis: Any = 0, name: Any = None) -> Any:
    require(isinstance(values, (list, tuple)) and type(axis) is int)
    if _same_rows(values):
        require(axis_in(axis, values[0].values.ndim + 1) > 0)
        return Varying(convert(stack([value.values for value in values], axis)), values[0].splits)
    dtype = shared_dtype(values)
    parts = [stacked(value, dtype) for value in values]
    return Stacked(convert(stack(parts, axis_in(axis, parts[0].ndim) + 1)))


@if_rejected(stack)
def _stack_made_up(values: Any, axis: Any = 0, name: Any = None) -> Any:
    parts = alike(values)
    sizes = _agreed_sizes(parts)
    sizes.insert(axis_in(axis, len(sizes) + 1), len(parts))
    return placeholder(parts[0].dtype, sizes)


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Any:
    """`stack` along the first axis."""
    return stack(values)


def _along(value: Any, axis: int, key: Any) -> Any:
    full = (*[slice(None)] * axis, key)
    return value.select(full) if isinstance(value, StringArray) else value[full]


@op
def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Any]:
    """The list of slices along an axis."""
    value = convert(value)
    axis = axis_in(axis, value.ndim, ValueError if num is None else InvalidArgumentError)
    count = value.shape[axis]
    check(num is None or num == count, "expected {} slices along axis {}, but there are {}", num, axis, count)
    return [_along(value, axis, i) for i in range(count)]


@chunk_rule(unstack)
def _unstack_chunk(value: Any, num: Any = None, axis: Any = 0, name: Any = None) -> Any:
    require(type(value) in (Stacked, Varying) and type(axis) is int)
    parts = unstack(value.values, num, _inner_axis(value, axis))
    return [with_same_rows(value, convert(part)) for part in parts]


def _inner_axis(column: Stacked | Varying, axis: int) -> int:
    """Where an element's axis lies in the column's values; never the axis that runs over elements."""
    if isinstance(column, Stacked):
        return axis_in(axis, column.values.ndim - 1) + 1
    require(axis_in(axis, column.values.ndim) > 0)
    return axis


@if_rejected(unstack)
def _unstack_made_up(value: Any, num: Any = None, axis: Any = 0, name: Any = None) -> Any:
    value = convert(value)
    sizes = list(value.shape)
    del sizes[axis]
    return [placeholder(value.dtype, sizes) for _ in range(num)]


def _is_count(num_or_size_splits: Any) -> bool:
    return not isinstance(num_or_size_splits, (list, tuple)) and not getattr(num_or_size_splits, "ndim", 0)


@op
def split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: str | None = "split") -> Any:
    """A list of equal parts, or of parts of the given sizes, one of which may be -1."""
    if any_ragged(value):
        return ragged_arrays.split(value, num_or_size_splits, axis)
    value = convert(value)
    axis = axis_in(axis, value.ndim)
    total = value.shape[axis]
    if _is_count(num_or_size_splits):
        count = as_int(num_or_size_splits)
        check(count > 0 and total % count == 0, "cannot split a size of {} into {} equal parts", total, count)
        sizes = [total // count] * count
    else:
        asked = as_ints(num_or_size_splits)
        sizes = [total - sum(asked) - 1 if size == -1 else size for size in asked]
        fits = asked.count(-1) <= 1 and sum(sizes) == total and min(sizes, default=-1) >= 0
        check(fits and num in (None, len(sizes)), "cannot split a size of {} into parts of {}", total, asked)
    bounds = splits_of(sizes).tolist()
    return [_along(value, axis, slice(start, stop)) for start, stop in itertools.pairwise(bounds)]


@chunk_rule(split)
def _split_chunk(value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = None) -> Any:
    require(type(value) in (Stacked, Varying) and type(axis) is int and not varies(num_or_size_splits))
    parts = split(value.values, num_or_size_splits, _inner_axis(value, axis), num)
    return [with_same_rows(value, convert(part)) for part in parts]


@if_rejected(split)
def _split_made_up(value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = None) -> Any:
    value = convert(value)
    axis = axis_in(axis, value.ndim)
    lengths = [-1] * as_int(num_or_size_splits) if _is_count(num_or_size_splits) else num_or_size_splits
    return [
        placeholder(value.dtype, [*value.shape[:axis], length, *value.shape[axis + 1 :]])
        for length in declared_sizes(lengths)
    ]


@op
def tile(input: Any, multiples: Any, name: str | None = None) -> Any:
    """`input` repeated whole, `multiples[i]` times along axis `i`."""
    if any_ragged(input):
        return ragged_arrays.tile(input, multiples)
    value, times = convert(input), sizes_of(multiples)
    check(len(times) == value.ndim, "expected {} multiples, one for each axis, but got {}", value.ndim, times)
    return rearrange(value, lambda tensor: _tiled(tensor, times)) if times else value


def _tiled(tensor: torch.Tensor, times: list[int]) -> torch.Tensor:
    if tensor.ndim > 4 or math.prod(times) < 2 or not tensor.numel() or not formulas.is_in_reach(tensor):
        return tensor.repeat(times)
    pairs = list(zip(times, tensor.shape))
    spread = tensor[(None, slice(None)) * tensor.ndim].expand([size for pair in pairs for size in pair])
    return formulas.packed(spread).view([count * size for count, size in pairs])


@chunk_rule(tile)
def _tile_stacked(input: Any, multiples: Any, name: Any = None) -> Any:
    require(type(input) is Stacked and not varies(multiples))
    return Stacked(convert(tile(input.values, [1, *sizes_of(multiples)])))


@if_rejected(tile)
def _tile_made_up(input: Any, multiples: Any, name: Any = None) -> Any:
    value = convert(input)
    pairs = zip(value.shape, declared_sizes(multiples), strict=True)
    return placeholder(value.dtype, [None if times is None else size * times for size, times in pairs])


@op
def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Any:
    """Each slice along `axis` repeated in place; with no axis, each entry of the flattened input.

    >>> tf.repeat([4.0, 5.0], [2, 1])
    tensor([4., 4., 5.])
    """
    value = convert(input)
    if axis is None or not value.ndim:
        value = value.reshape(-1)
    axis = axis_in(axis or 0, value.ndim, ValueError)
    counts = positions(repeats).cpu()
    if counts.ndim > 1 or counts.numel() not in (1, value.shape[axis]):
        raise ValueError(f"expected 1 or {value.shape[axis]} repeats, but got the shape {list(counts.shape)}")
    rows = to_device(torch.repeat_interleave(counts.reshape(-1).expand(value.shape[axis])), device_of(value))
    return rearrange(value, lambda tensor: tensor.index_select(axis, rows))


@if_rejected(repeat)
def _repeat_made_up(input: Any, repeats: Any, axis: Any = None, name: Any = None) -> Any:
    value = convert(input)
    sizes: list[int | None] = [None] if axis is None else list(value.shape)
    sizes[axis or 0] = None
    return placeholder(value.dtype, sizes)


chunk_rule(tile)(for_moved_strings(tile))
chunk_rule(repeat)(for_moved_strings(repeat))
