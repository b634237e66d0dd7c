"""Sampling pictures at fractional positions, with TensorFlow's rules at the edges."""

from __future__ import annotations

import torch
import torch.nn.functional as F

FILL_MODES = ("reflect", "wrap", "constant", "nearest")
INTERPOLATIONS = ("nearest", "bilinear")


def sample(
    images: torch.Tensor, y: torch.Tensor, x: torch.Tensor, interpolation: str, fill_mode: str, fill_value: float
) -> torch.Tensor:
    """The pixels of a batch at rows `y` and columns `x`, which broadcast to [batch, height, width, 1].

    `grid_sample` would blur whole-pixel moves by rounding, and has no "wrap".
    """
    y, x = _inside(y, images.shape[1], fill_mode), _inside(x, images.shape[2], fill_mode)
    border = int(fill_mode == "constant")
    if border:
        images = F.pad(images, (0, 0, 1, 1, 1, 1), value=fill_value)
    count, height, width, channels = images.shape
    pixels = images.reshape(count * height * width, channels)
    first_rows = torch.arange(count, device=images.device).reshape(count, 1, 1, 1) * height

    def row_start(rows: torch.Tensor) -> torch.Tensor:
        return ((rows + border).clamp(0, height - 1).long() + first_rows) * width

    def column(columns: torch.Tensor) -> torch.Tensor:
        return (columns + border).clamp(0, width - 1).long()

    def read(positions: torch.Tensor) -> torch.Tensor:
        return pixels.index_select(0, positions.flatten()).reshape(*positions.shape[:-1], channels)

    if interpolation == "nearest":
        return read(row_start(_round_half_away(y)) + column(_round_half_away(x)))
    top, left = y.floor(), x.floor()
    lefts, rights, left_share, right_share = column(left), column(left + 1), left + 1 - x, x - left
    upper, lower = (
        left_share * read(start + lefts) + right_share * read(start + rights)
        for start in (row_start(top), row_start(top + 1))
    )
    return (top + 1 - y) * upper + (y - top) * lower


def _round_half_away(positions: torch.Tensor) -> torch.Tensor:
    whole = positions.trunc()
    return whole + (2 * (positions - whole)).trunc()


def _inside(positions: torch.Tensor, size: int, fill_mode: str) -> torch.Tensor:
    last = size - 1
    if fill_mode == "constant":
        return positions
    if fill_mode == "reflect":
        within_period = torch.where(positions < 0, -positions - 1, positions).fmod(2 * size)
        positions = torch.minimum(within_period, 2 * size - within_period - 1)
    elif fill_mode == "wrap" and last:
        # TensorFlow counts turns in steps of `last` but moves by `size`.
        turns = (positions / last).trunc() - (positions < 0).to(positions.dtype)
        positions = torch.where(positions == last, positions, positions - size * turns)
    return positions.clamp(0, last)
