"""Pillow's `blend`, `equalize` and `Sharpness`, for levels from 0 to 255 in any dtype."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.compat.addons.image.smoothing import weighted_sums
from torchtfdata.compat.addons.image.utils import as_batch, of_rank


@op
def blend(image1: Any, image2: Any, factor: Any) -> Any:
    """The point `factor` of the way from one picture to the other, as whole float32 levels.

    A factor of 0 or 1 gives that picture as it is. Beyond those, the levels are clipped to the range 0 to 255.
    """
    first, second, factor = convert(image1), convert(image2), float(factor)
    if factor in (0, 1):
        return second if factor else first
    mixed = first.float() + factor * (second.float() - first.float())
    return (mixed if 0 < factor < 1 else mixed.clamp(0, 255)).round()


@op(vmap=False)
def equalize(image: Any, bins: int = 256, name: str | None = None) -> Any:
    """Spreads the levels of each channel of each picture so that all are about equally common."""
    batch, rank = as_batch(image)
    levels = batch.movedim(-1, 1).flatten(2).long()
    if levels.numel() and not 0 <= levels.min() <= levels.max() < bins:
        raise InvalidArgumentError(f"equalize takes levels from 0 to {bins - 1}; others need more bins")
    counts = levels.new_zeros(*levels.shape[:2], bins).scatter_add_(2, levels, levels.new_ones(()).expand_as(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // (bins - 1)
    spread = ((counts.cumsum(2) - counts + step // 2) // step.clamp(min=1)).clamp(max=bins - 1)
    table = torch.where(step == 0, torch.arange(bins, device=levels.device), spread).to(batch.dtype)
    return of_rank(table.gather(2, levels).unflatten(2, batch.shape[1:3]).movedim(1, -1).contiguous(), rank)


@op
def sharpness(image: Any, factor: Any, name: str | None = None) -> Any:
    """A `factor` of 0 softens, 1 changes nothing, and more sharpens. The outermost pixels stay."""
    batch, rank = as_batch(image)
    weights = to_device(torch.tensor([[1.0, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13, batch.device)
    soft = batch.clone()
    soft[:, 1:-1, 1:-1] = weighted_sums(batch.float(), weights).to(batch.dtype)
    return of_rank(convert(blend(soft, batch, factor)).to(batch.dtype), rank)
