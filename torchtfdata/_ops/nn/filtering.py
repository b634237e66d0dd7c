"""Filters that slide over each channel by itself, in C. Torch spends longer on arranging a picture than on its sums."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._formats import native
from torchtfdata._ops.arrays.unmapping import in_reach_beneath_vmap, on_batches
from torchtfdata._values.memory import empty

pixels: Any = native.load("pixels")
_MOST_TAPS = 256


def filtered(pictures: torch.Tensor, weights: torch.Tensor) -> torch.Tensor | None:
    """A padded batch through `weights`, `[rows, columns, channels]`; None if that is left to torch."""
    fits = pixels and pictures.dtype is torch.float32 and weights.shape[0] * weights.shape[1] <= _MOST_TAPS
    if not (fits and in_reach_beneath_vmap(pictures) and in_reach_beneath_vmap(weights)):
        return None
    return on_batches(_filtered, pictures, weights.expand(len(pictures), *weights.shape))


def _filtered(pictures: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    pictures, weights = pictures.contiguous(), weights.contiguous()
    (count, height, width, channels), (rows, columns) = pictures.shape, weights.shape[1:3]
    out = empty((count, height - rows + 1, width - columns + 1, channels), torch.float32)
    pixels.filter(pictures.data_ptr(), weights.data_ptr(), out.data_ptr(), *pictures.shape, rows, columns)
    return out
