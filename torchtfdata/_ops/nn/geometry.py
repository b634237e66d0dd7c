"""Where a sliding window goes: TensorFlow's layouts, strides and padding."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._values.convert import as_ints
from torchtfdata._values.errors import InvalidArgumentError


def channels_first(data_format: str | None, rank: int) -> bool:
    """Whether `data_format` puts the channels before the `rank` spatial axes."""
    spatial = "DHW"[-rank:]
    # One-dimensional functions also take the names of the two-dimensional layouts.
    if data_format not in (None, f"N{spatial}C", f"NC{spatial}", *(("NHWC", "NCHW") if rank == 1 else ())):
        raise InvalidArgumentError(f"data_format must be 'N{spatial}C' or 'NC{spatial}', but is {data_format!r}")
    return data_format is not None and data_format.startswith("NC")


def per_axis(value: Any, rank: int, first: bool, name: str) -> list[int]:
    """A size for the batch, each spatial axis and the channels, from one for all, each spatial or every axis."""
    sizes = as_ints(1 if value is None else value)
    if len(sizes) not in (1, rank, rank + 2):
        raise ValueError(f"{name} must hold 1, {rank} or {rank + 2} numbers, but is {sizes}")
    if min(sizes) < 1:
        raise InvalidArgumentError(f"{name} must be positive, but is {sizes}")
    if len(sizes) < rank + 2:
        return [1, *sizes * (rank // len(sizes)), 1]
    return [sizes[0], *sizes[2:], sizes[1]] if first else sizes


def per_spatial_axis(value: Any, rank: int, first: bool, name: str) -> list[int]:
    batch, *spatial, channels = per_axis(value, rank, first, name)
    if batch != 1 or channels != 1:
        raise InvalidArgumentError(f"{name} must be 1 along the batch and the channels, but is {value}")
    return spatial


@dataclasses.dataclass(frozen=True)
class Slide:
    """A window's way along one axis: `count` places, in an input that is padded `before` and `after`."""

    span: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int


def slides(
    sizes: Sequence[int],
    window: Sequence[int],
    strides: Sequence[int],
    dilations: Any,
    padding: Any,
    first: bool,
    transposed: bool = False,
) -> list[Slide]:
    """A `Slide` for each axis. "SAME" pads evenly, with any odd entry after."""
    explicit = None if padding in ("SAME", "VALID") else _explicit(padding, len(sizes), first)
    result = []
    for axis, (size, taps, stride, dilation) in enumerate(zip(sizes, window, strides, dilations)):
        span = (taps - 1) * dilation + 1
        total = (-(-size // stride) - 1) * stride + span - size if padding == "SAME" else 0
        # Where windows skip entries, TensorFlow's forward kernels for volumes centre them; others start at the edge.
        skipped = -total // 2 if total < 0 and len(sizes) == 3 and not transposed else 0
        total = max(0, total)
        before, after = explicit[axis] if explicit else (total // 2 - skipped, total - total // 2)
        room = size + before + after - span + stride
        if room <= -stride:
            raise InvalidArgumentError(f"a window that spans {span} does not fit in an axis of size {size}")
        result.append(Slide(span, stride, dilation, before, after, max(0, room // stride)))
    return result


def _explicit(padding: Any, rank: int, first: bool) -> list[list[int]]:
    if isinstance(padding, str):
        raise InvalidArgumentError(f"padding must be 'SAME', 'VALID' or a list of pairs, but is {padding!r}")
    pairs = [as_ints(pair) for pair in padding]
    if len(pairs) != rank + 2 or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise InvalidArgumentError(f"padding must hold {rank + 2} pairs of sizes, but is {pairs}")
    if any(pairs.pop(0)) or any(pairs.pop(0 if first else -1)):
        raise InvalidArgumentError("the batch and the channels cannot be padded")
    return pairs


def padded(x: torch.Tensor, ways: Sequence[Slide], value: Any = 0) -> torch.Tensor:
    """`x` with its last axes padded as `ways` ask."""
    amounts = [amount for way in reversed(ways) for amount in (way.before, way.after)]
    return torch.nn.functional.pad(x, amounts, value=value) if any(amounts) else x


def check_rank(x: torch.Tensor, rank: int, name: str) -> None:
    if x.ndim != rank:
        raise InvalidArgumentError(f"{name} must have {rank} axes, but has shape {list(x.shape)}")


def to_torch_layout(x: torch.Tensor, rank: int, first: bool) -> torch.Tensor:
    return x if first else x.movedim(-1, -rank - 1)


def from_torch_layout(x: torch.Tensor, rank: int, first: bool) -> torch.Tensor:
    return (x if first else x.movedim(-rank - 1, -1)).contiguous()
