"""Cutting a signal into frames, and adding frames back together."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.math.axes import one_axis
from torchtfdata._values.arithmetic import NUMBERS, checked
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import as_int, concatenate, convert, convert_all, placeholder, rearrange
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.unsigned import signed


def _positive(value: Any, name: str) -> int:
    if as_int(value) < 1:
        raise InvalidArgumentError(f"{name} must be positive, but is {as_int(value)}")
    return as_int(value)


@op
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Any:
    """Replaces `axis` with two: the frames, which start every `frame_step` entries, and the entries of each.

    Frames that run past the end are dropped, or with `pad_end` filled with `pad_value`.

    >>> tf.signal.frame([1, 2, 3, 4, 5], 3, 2).tolist()
    [[1, 2, 3], [3, 4, 5]]
    """
    x = convert(signal)
    axis = one_axis(axis, x.ndim, ValueError)
    length, step, size = _positive(frame_length, "frame_length"), _positive(frame_step, "frame_step"), x.shape[axis]
    count = -(-size // step) if pad_end else max(0, 1 + (size - length) // step)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    if not count:
        return rearrange(x, lambda tensor: tensor.new_empty((*before, 0, length, *after)))
    missing = (count - 1) * step + length - size
    if missing > 0:
        filler = rearrange(convert_all([x, pad_value])[1], lambda one: one.expand((*before, missing, *after)))
        x = concatenate([x, filler], axis)
    return rearrange(x, lambda tensor: tensor.unfold(axis, length, step).movedim(-1, axis + 1).contiguous())


@probe_rule(frame)
def _probe_frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: Any = None,
) -> Any:
    """Made-up signals are shorter than a frame, so their number of frames would pass for a fixed one."""
    x, length = convert(signal), as_int(frame_length)
    axis = one_axis(axis, x.ndim, ValueError)
    if x.shape[axis] >= length and x.shape[axis] != probe_size():
        return NotImplemented
    return placeholder(x.dtype, [*x.shape[:axis], None, length, *x.shape[axis + 1 :]])


@op
def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Any:
    """Adds up frames of shape [..., frames, length] that start every `frame_step` entries."""
    x, step = checked(signal, NUMBERS), _positive(frame_step, "frame_step")
    if x.ndim < 2:
        raise ValueError(f"signal must have shape [..., frames, length], but has {list(x.shape)}")
    *batch, count, length = x.shape
    places = torch.arange(count, device=x.device)[:, None] * step + torch.arange(length, device=x.device)
    terms = signed(x).flatten(-2)
    return (
        terms.new_zeros((*batch, max(0, (count - 1) * step + length)))
        .index_add(-1, places.flatten(), terms)
        .to(x.dtype)
    )
