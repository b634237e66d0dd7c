"""Filling a rectangle of each picture of a batch."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import draws
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError


def _batch_and_halves(images: Any, mask_size: Any) -> tuple[torch.Tensor, list[int]]:
    batch, sizes = convert(images), as_ints(mask_size)
    if batch.ndim != 4:
        raise InvalidArgumentError(f"cutout takes a batch of pictures, but got the shape {list(batch.shape)}")
    if len(sizes) not in (1, 2) or any(size % 2 or size < 0 for size in sizes):
        raise InvalidArgumentError(f"mask_size must be an even size, or such a height and width, but is {sizes}")
    return batch, [sizes[0] // 2, sizes[-1] // 2]


@op
def cutout(images: Any, mask_size: Any, offset: Any = (0, 0), constant_values: Any = 0) -> Any:
    """`offset` is the row and column of the rectangle's middle, for all pictures or for each."""
    batch, halves = _batch_and_halves(images, mask_size)
    middles = to_device(convert(offset), batch.device).reshape(-1, 2)
    away = (torch.arange(batch.shape[1 + axis], device=batch.device) - middles[:, axis, None] for axis in (0, 1))
    rows, columns = ((-half <= distance) & (distance < half) for distance, half in zip(away, halves))
    return torch.where(
        rows[:, :, None, None] & columns[:, None, :, None],
        to_device(convert(constant_values), batch.device, batch.dtype),
        batch,
    )


@op(vmap=False)
def random_cutout(images: Any, mask_size: Any, constant_values: Any = 0, seed: int | None = None) -> Any:
    """Each picture gets a rectangle of its own, which lies inside it if it can."""
    batch, halves = _batch_and_halves(images, mask_size)
    sizes, margins = torch.tensor(batch.shape[1:3]), torch.tensor(halves)
    room = sizes - 2 * margins
    middles = margins + draws.integers(draws.next_key(seed), [len(batch), 2], room.clamp(min=1))
    return cutout(batch, mask_size, torch.where(room > 0, middles, sizes // 2), constant_values)
