"""Addons takes a grey picture with two axes, a picture with channels, or a batch of those."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.devices import to_device

__all__ = ["from_4D_image", "get_ndims", "to_4D_image", "unwrap", "wrap"]


def as_batch(image: Any) -> tuple[torch.Tensor, int]:
    """With four axes, and how many it had."""
    image = convert(image)
    if not 2 <= image.ndim <= 4:
        raise ValueError(f"a picture or a batch of them has 2 to 4 axes, but got the shape {list(image.shape)}")
    return image[None, ..., None] if image.ndim == 2 else image[None] if image.ndim == 3 else image, image.ndim


def of_rank(batch: torch.Tensor, rank: int) -> torch.Tensor:
    """Undoes `as_batch`."""
    return batch if rank == 4 else batch.reshape(batch.shape[1 : rank + 1])


def floating(images: torch.Tensor) -> torch.Tensor:
    return images if images.is_floating_point() else images.float()


def get_ndims(image: Any) -> int:
    return len(image.shape)


@op
def to_4D_image(image: Any) -> Any:
    return as_batch(image)[0]


@op
def from_4D_image(image: Any, ndims: Any) -> Any:
    return of_rank(convert(image), as_int(ndims))


@op
def wrap(image: Any) -> Any:
    """A picture with one more channel, of ones. After a warp, it tells which pixels came from outside."""
    return torch.constant_pad_nd(convert(image), (0, 1), 1)


@op
def unwrap(image: Any, replace: Any) -> Any:
    """Undoes `wrap`, with the colour `replace` where the last channel is no longer one."""
    image = convert(image)
    return torch.where(image[..., -1:] == 1, image[..., :-1], to_device(convert(replace), image.device, image.dtype))
