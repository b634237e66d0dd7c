"""Sampling pictures at fractional positions, with TensorFlow's rules at the edges."""

from __future__ import annotations

import torch
import torch.nn.functional as F

FILL_MODES = ("reflect", "wrap", "constant", "nearest")
INTERPOLATIONS = ("nearest", "bilinear")


def grid(images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows and the columns of a batch, in the shapes [height, 1, 1] and [width, 1]."""
    y, x = (torch.arange(size, dtype=torch.float32, device=images.device) for size in images.shape[1:3])
    return y[:, None, None], x[:, None]


def sample(
    images: torch.Tensor, y: torch.Tensor, x: torch.Tensor, interpolation: str, fill_mode: str, fill_value: float
) -> torch.Tensor:
    """The pixels of a batch at rows `y` and columns `x`, which broadcast to [batch, height, width, 1].

    `grid_sample` would blur whole-pixel moves by rounding, and has no "wrap".
    """
    height, width, channels = images.shape[1:]
    y, x = _inside(y, height, fill_mode), _inside(x, width, fill_mode)
    # A border of `fill_value` spares all checks. Whole planes are several times quicker to gather than pixels.
    planes = F.pad(images.permute(0, 3, 1, 2), (1, 2, 1, 2), value=fill_value).flatten(2).contiguous()
    stride = width + 3
    top, left = (_round_half_away(y), _round_half_away(x)) if interpolation == "nearest" else (y.floor(), x.floor())
    corners = ((top.long() + 1) * stride + 1 + left.long()).flatten(1)[:, None].expand(-1, channels, -1)

    def read(offset: int) -> torch.Tensor:
        return planes[..., offset:].gather(2, corners).unflatten(2, (height, width))

    if interpolation == "nearest":
        return read(0).permute(0, 2, 3, 1).contiguous()
    planes = planes.to(torch.promote_types(images.dtype, torch.float32))
    down, across = ((exact - whole).permute(0, 3, 1, 2).to(planes.dtype) for exact, whole in ((y, top), (x, left)))
    upper, lower = (read(row) * (1 - across) + read(row + 1) * across for row in (0, stride))
    return (upper * (1 - down) + lower * down).permute(0, 2, 3, 1).contiguous()


def _round_half_away(positions: torch.Tensor) -> torch.Tensor:
    whole = positions.trunc()
    return whole + (2 * (positions - whole)).trunc()


def _inside(positions: torch.Tensor, size: int, fill_mode: str) -> torch.Tensor:
    last = size - 1
    if fill_mode == "constant":
        return positions.clamp(-1, size)
    if fill_mode == "reflect":
        period, distance = 2 * size, torch.maximum(positions, -1 - positions)
        within_period = distance.sub((distance / period).trunc_(), alpha=period)
        positions = torch.minimum(within_period, period - 1 - within_period)
    elif fill_mode == "wrap" and last:
        # TensorFlow counts turns in steps of `last` but moves by `size`.
        turns = (positions / last).trunc() - (positions < 0).to(positions.dtype)
        positions = torch.where(positions == last, positions, positions - size * turns)
    return positions.clamp(0, last)
