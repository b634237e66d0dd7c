"""Slices, reversals and rotations."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.arrays.arguments import axis_in, check, if_rejected, positions, within
from torchtfdata._ops.arrays.formulas import flipped
from torchtfdata._ops.arrays.gathering import gather
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import (
    chunk_size,
    flat_rows,
    for_moved_strings,
    require,
    runs,
    stacked_ints,
    varies,
)
from torchtfdata._values.convert import as_ints, convert, placeholder, rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.indexing import index
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.tensor import RaggedTensor


def _box(sizes: Any, begin: Any, size: Any) -> tuple[slice, ...]:
    starts, lengths = as_ints(begin), as_ints(size)
    check(len(starts) == len(lengths) == len(sizes), "begin and size need one entry for each of {} axes", len(sizes))
    stops = [whole if length == -1 else start + length for start, length, whole in zip(starts, lengths, sizes)]
    fits = all(0 <= start <= stop <= whole for start, stop, whole in zip(starts, stops, sizes))
    check(fits, "a slice of size {} from {} does not fit in the shape {}", lengths, starts, tuple(sizes))
    return tuple(map(slice, starts, stops))


@op(vmap=False)
def slice_(input_: Any, begin: Any, size: Any, name: str | None = None) -> Any:
    """The box of `size` that starts at `begin`. A size of -1 reaches to the end; going past it is an error."""
    value = convert(input_)
    return index(value, _box(value.shape, begin, size))


@chunk_rule(slice_)
def _slice_chunk(input_: Any, begin: Any, size: Any, name: Any = None) -> Any:
    if type(input_) is Stacked and not varies(begin, size):
        return Stacked(convert(index(input_.values, (slice(None), *_box(input_.values.shape[1:], begin, size)))))
    values, lengths = flat_rows(input_)
    starts, sizes = (stacked_ints(part).reshape(chunk_size(), -1) for part in (begin, size))
    require(starts.shape == sizes.shape == (len(lengths), values.ndim))
    if (starts[:, 1:] != starts[0, 1:]).any() or (sizes[:, 1:] != sizes[0, 1:]).any():
        require(type(input_) is Stacked and (sizes == sizes[0]).all() and (sizes >= 0).all())
        return Stacked(_windows(input_.values, torch.from_numpy(starts), sizes[0].tolist()))
    values = convert(index(values, (slice(None), *_box(values.shape[1:], starts[0, 1:], sizes[0, 1:]))))
    first, count = starts[:, 0], sizes[:, 0].copy()
    count[count == -1] = (lengths - first)[count == -1]
    require(((first >= 0) & (count >= 0) & (first + count <= lengths)).all())
    return runs(values, lengths.cumsum() - lengths + first, count)


def _windows(values: Any, starts: torch.Tensor, sizes: list[int]) -> Any:
    """For each row of `values`, the box of `sizes` at that row's `starts`."""
    require(within(starts, torch.tensor(tuple(values.shape)[1:]) - torch.tensor(sizes) + 1))

    def cut(tensor: torch.Tensor) -> torch.Tensor:
        for axis, size in enumerate(sizes, 1):
            tensor = tensor.unfold(axis, size, 1)
        return tensor[to_device(torch.cat([torch.arange(len(starts))[None], starts.T]), tensor.device).unbind()]

    return rearrange(values, cut)


@if_rejected(slice_)
def _slice_made_up(input_: Any, begin: Any, size: Any, name: Any = None) -> Any:
    value = convert(input_)
    sizes = []
    for whole, start, length in zip(value.shape, as_ints(begin), as_ints(size), strict=True):
        length = whole - start if length == -1 else length
        sizes.append(length if length >= 0 else None)
    return placeholder(value.dtype, sizes)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: None = None,
    name: str | None = None,
) -> Any:
    """`input_[begin[0]:end[0]:strides[0], ...]`.

    Bit `i` of a mask leaves out the start or the end of part `i`, or makes that part `...`, `None` or one index.
    """
    if var is not None:
        raise NotImplementedError("assigning through strided_slice's var is not offered")
    strides = [1] * len(begin) if strides is None else strides
    check(len(begin) == len(end) == len(strides), "begin, end and strides must be equally long")
    key: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(begin, end, strides)):
        if ellipsis_mask >> i & 1:
            key.append(...)
        elif new_axis_mask >> i & 1:
            key.append(None)
        elif shrink_axis_mask >> i & 1:
            key.append(start)
        else:
            key.append(slice(None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step))
    return index(input_, tuple(key))


@op
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Any:
    """`tensor` backwards along each axis in the list `axis`."""
    if isinstance(tensor, RaggedTensor):
        return ragged_arrays.reverse(tensor, axis)
    value = convert(tensor)
    axes = [axis_in(item, value.ndim) for item in as_ints(axis)] if value.ndim else []
    return rearrange(value, lambda moved: flipped(moved, axes))


@op
def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Any:
    """`input` rotated by `shift` along `axis`; both may be lists."""
    value, shifts = convert(input), as_ints(shift)
    axes = [axis_in(item, value.ndim) for item in as_ints(axis)]
    check(len(shifts) == len(axes), "there are {} shifts for {} axes", len(shifts), len(axes))
    return rearrange(value, lambda moved: moved.roll(shifts, axes)) if axes else value


chunk_rule(reverse)(for_moved_strings(reverse))
chunk_rule(roll)(for_moved_strings(roll))


@op(vmap=False)
def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: Any = None, batch_axis: Any = None, name: str | None = None
) -> Any:
    """For each slice `i` along `batch_axis`, its first `seq_lengths[i]` entries along `seq_axis` reversed."""
    value, batch_axis = convert(input), batch_axis or 0
    lengths, axes = positions(seq_lengths), (batch_axis, seq_axis)
    check(seq_axis is not None and seq_axis != batch_axis, "seq_axis must be given, and differ from batch_axis")
    check(0 <= min(axes) <= max(axes) < value.ndim, "axes {} are out of range for rank {}", axes, value.ndim)
    check(lengths.shape == (value.shape[batch_axis],), "expected {} lengths", value.shape[batch_axis])
    check(within(lengths, value.shape[seq_axis] + 1), "lengths must lie in [0, {}]", value.shape[seq_axis])
    steps = torch.arange(value.shape[seq_axis], device=lengths.device)
    source = torch.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
    front = convert(gather(rearrange(value, lambda moved: moved.movedim(axes, (0, 1))), source, batch_dims=1))
    return rearrange(front, lambda moved: moved.movedim((0, 1), axes))


@probe_rule(reverse_sequence)
def _reverse_sequence_made_up(input: Any, *args: Any, **kwargs: Any) -> Any:
    return convert(input)
