"""Turning numbers into masks, bins, ranks and coordinates."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas, passes
from torchtfdata._ops.arrays.arguments import check, if_rejected, sizes_of, within
from torchtfdata._ops.arrays.gathering import indices_of, where
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import require, varies, with_same_rows
from torchtfdata._values.convert import as_int, as_ints, convert, convert_all, placeholder
from torchtfdata._values.devices import device_of, to_device
from torchtfdata._values.dtypes import as_dtype, torch_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import sortable


def _on_and_off(on_value: Any, off_value: Any, dtype: Any) -> list[Any]:
    given = [convert(value, hint=dtype) for value in (on_value, off_value) if value is not None]
    found = {as_dtype(value.dtype) for value in given} | ({as_dtype(dtype)} if dtype is not None else set())
    if len(found) > 1:
        raise TypeError(f"on_value, off_value and dtype must agree, but are {sorted(item.name for item in found)}")
    check(all(value.ndim == 0 for value in given), "on_value and off_value must be scalars")
    dtype = found.pop()
    return [convert(default if value is None else value, dtype) for value, default in ((on_value, 1), (off_value, 0))]


@op
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Any:
    """`on_value` (1.0) at each index along a new axis of size `depth`. An index out of range gives only `off_value`.

    >>> tf.one_hot([1, -1], 2)
    tensor([[0., 1.],
            [0., 0.]])
    """
    axis = -1 if axis is None else as_int(axis)
    if isinstance(indices, RaggedTensor):
        if 0 <= axis <= indices.ragged_rank:
            raise ValueError(f"the new axis must come after the ragged ones, but is {axis}")
        inner = axis if axis < 0 else axis - indices.ragged_rank
        return indices.with_flat_values(one_hot(indices.flat_values, depth, on_value, off_value, inner, dtype))
    chosen = indices_of(indices)
    check(-1 <= axis <= chosen.ndim, "axis must be -1 or lie in [0, {}], but is {}", chosen.ndim, axis)
    axis, depth = axis % (chosen.ndim + 1), sizes_of(depth)[0]
    is_plain = on_value is None and off_value is None
    kind = torch.bool if not is_plain else torch.float32 if dtype is None else torch_dtype(dtype)
    if (marks := passes.marked(chosen, depth, axis, kind)) is None:
        classes = torch.arange(depth, device=chosen.device).reshape(-1, *[1] * (chosen.ndim - axis))
        marks = (chosen.unsqueeze(axis) == classes).to(kind)
    return marks if is_plain else where(marks, *_on_and_off(on_value, off_value, dtype))


def hits(chosen: formulas.Term, classes: formulas.Term, dtype: torch.dtype) -> formulas.Term:
    return formulas.cast(formulas.term("eq", chosen, classes), dtype)


@chunk_rule(one_hot)
def _one_hot_chunk(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: Any = None,
    dtype: Any = None,
    name: Any = None,
) -> Any:
    require(type(indices) in (Stacked, Varying) and axis in (None, -1) and not varies(depth, on_value, off_value))
    return with_same_rows(indices, convert(one_hot(indices.values, depth, on_value, off_value, -1, dtype)))


@op
def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Any:
    """For each length, a row that is true in that many places. `maxlen` defaults to the largest length."""
    lengths = convert(lengths)
    if maxlen is None:
        maxlen = max(lengths.max().item(), 0) if lengths.numel() else 0
    elif convert(maxlen).ndim:
        raise ValueError("maxlen must be a scalar")
    steps = torch.arange(convert(maxlen).item(), device=lengths.device)
    limits = lengths[..., None].to(steps.dtype)
    quick = formulas.at_once(_is_below, (steps, limits), torch_dtype(dtype))
    return (steps < limits).to(torch_dtype(dtype)) if quick is None else quick


def _is_below(steps: formulas.Term, limits: formulas.Term, dtype: torch.dtype) -> formulas.Term:
    return formulas.cast(formulas.term("lt", steps, limits), dtype)


@probe_rule(sequence_mask)
def _sequence_mask_made_up(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: Any = None) -> Any:
    if maxlen is None or convert(maxlen) < 0:
        return placeholder(dtype, [*convert(lengths).shape, None])
    return NotImplemented


class Unique(NamedTuple):
    y: Any
    idx: Any


class UniqueWithCounts(NamedTuple):
    y: Any
    idx: Any
    count: Any


@op(vmap=False)
def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    """The distinct values of a vector in order of appearance, each entry's place among them, and their counts."""
    x = convert(x)
    check(x.ndim == 1, "expected a vector, but got the shape {}", list(x.shape))
    if isinstance(x, StringArray):
        comparable = x.numpy()
    else:
        comparable = (x.float() if x.dtype is torch.bfloat16 else x).cpu().numpy()
    _, first, inverse, counts = np.unique(comparable, True, True, True, equal_nan=False)
    order = np.argsort(first)
    numbers = (np.argsort(order)[inverse], counts[order])
    return UniqueWithCounts(
        take_rows(x, first[order]), *(to_device(a, device_of(x), torch_dtype(out_idx)) for a in numbers)
    )


@probe_rule(unique_with_counts)
def _unique_made_up(x: Any, out_idx: Any = dtypes.int32, name: Any = None) -> Any:
    x = convert(x)
    return UniqueWithCounts(placeholder(x.dtype, [None]), placeholder(out_idx, x.shape), placeholder(out_idx, [None]))


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values of a vector in order of appearance, and each entry's place among them."""
    return Unique(*unique_with_counts(x, out_idx)[:2])


@op
def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Any:
    """Where each value would be inserted in the matching row of `sorted_sequence`."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', but is {side!r}")
    edges, values = convert_all([sorted_sequence, values])
    check(edges.ndim and values.ndim, "the sequence and the values must have at least one axis")
    rows = [sortable(part).reshape(math.prod(part.shape[:-1]), part.shape[-1]).contiguous() for part in (edges, values)]
    return torch.searchsorted(*rows, side=side).reshape(values.shape).to(torch_dtype(out_type))


@chunk_rule(searchsorted)
def _searchsorted_chunk(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: Any = None
) -> Any:
    require(not varies(sorted_sequence) and convert(sorted_sequence).ndim == 1)
    require(type(values) in (Stacked, Varying) and values.values.ndim == 1 + (type(values) is Stacked))
    found = searchsorted(sorted_sequence, values.values.reshape(-1), side, out_type)
    return with_same_rows(values, convert(found).reshape(values.values.shape))


def _bin_arguments(values: Any, value_range: Any, nbins: Any, error: type[Exception]) -> tuple[Any, Any, Any, int]:
    values, bounds = convert_all([values, value_range])
    count = as_int(nbins)
    if bounds.shape != (2,) or not bounds[0] < bounds[1] or count <= 0:
        raise error(f"expected a rising pair and a positive nbins, but got {bounds.tolist()} and {count}")
    return values, bounds[0], bounds[1], count


@op
def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Any:
    """The bin of each value, among `nbins` equal ones over `value_range`. Values outside go to the end bins."""
    values, low, high, count = _bin_arguments(values, value_range, nbins, ValueError)
    offsets = values - low if values.is_floating_point() else (values - low).double()
    return (offsets / (high - low) * count).floor().clamp(0, count - 1).to(torch.int32)


@op(vmap=False)
def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Any:
    """How many values fall in each of `nbins` equal bins over `value_range`. Values outside go to the end bins."""
    values, low, high, count = _bin_arguments(values, value_range, nbins, InvalidArgumentError)
    check(not values.is_floating_point() or not values.isnan().any(), "the values cannot hold NaN")
    if values.numel() > formulas.LARGE and (tallies := passes.counted(values)) is not None:
        # A picture's levels are counted first, and then the bins of those few are found.
        bins = _bins_of_levels(len(tallies), low.item(), high.item(), count)
        return torch.from_numpy(np.bincount(bins, tallies, count)).to(torch_dtype(dtype))
    return torch.bincount(_bins(values.reshape(-1), low, high, count), minlength=count).to(torch_dtype(dtype))


def _bins(values: torch.Tensor, low: torch.Tensor, high: torch.Tensor, count: int) -> torch.Tensor:
    width = high.double() / count - low.double() / count
    return ((values.clamp(min=low).double() - low.double()) / width).clamp(max=count - 1).long()


@functools.lru_cache(16)
def _bins_of_levels(levels: int, low: int, high: int, count: int) -> np.ndarray:
    bounds = torch.tensor([low, high], device="cpu")
    return _bins(torch.arange(levels, device="cpu"), bounds[0], bounds[1], count).numpy()


@if_rejected(histogram_fixed_width)
def _histogram_made_up(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: Any = None
) -> Any:
    return placeholder(dtype, [as_int(nbins)])


@if_rejected(histogram_fixed_width_bins)
def _bins_made_up(values: Any, *args: Any, **kwargs: Any) -> Any:
    return placeholder(dtypes.int32, convert(values).shape)


@op(vmap=False)
def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Any:
    """The coordinates of row-major positions in the shape `dims`: one row for each axis."""
    flat, sizes = convert_all([indices, dims])[0], as_ints(dims)
    check(flat.ndim <= 1 and min(sizes, default=0) > 0, "expected a scalar or a vector, and positive sizes")
    check(within(flat, math.prod(sizes)), "an index does not lie in the shape {}", sizes)
    return torch.stack([flat // math.prod(sizes[axis + 1 :]) % size for axis, size in enumerate(sizes)])


@if_rejected(unravel_index)
def _unravel_made_up(indices: Any, dims: Any, name: Any = None) -> Any:
    flat = convert_all([indices, dims])[0]
    return placeholder(flat.dtype, [len(dims), *flat.shape])
