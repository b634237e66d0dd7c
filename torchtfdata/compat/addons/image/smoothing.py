"""Filters that keep a picture's size and dtype. `padding` is a mode of `tf.pad`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from torchtfdata._ops.arrays.padding import pad
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata.compat.addons.image.utils import as_batch, floating, of_rank


def _size(filter_shape: Any) -> list[int]:
    sizes = as_ints(filter_shape)
    if len(sizes) not in (1, 2) or min(sizes) < 1:
        raise ValueError(f"filter_shape must be a positive size, or a height and a width, but is {filter_shape}")
    return [sizes[0], sizes[-1]]


def _padded(batch: torch.Tensor, size: list[int], mode: str, value: Any) -> torch.Tensor:
    return convert(pad(batch, [[0, 0], *([(n - 1) // 2, n // 2] for n in size), [0, 0]], mode, value))


def _shifted(batch: torch.Tensor, rows: int, columns: int) -> Iterator[torch.Tensor]:
    """For each place in a window of that size, the pixels that it sees."""
    height, width = batch.shape[1] - rows + 1, batch.shape[2] - columns + 1
    return (batch[:, top : top + height, left : left + width] for top in range(rows) for left in range(columns))


def weighted_sums(batch: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Each channel filtered with the matrix `weights`, wherever that lies wholly inside."""
    channels = batch.shape[-1]
    kernel = to_device(weights, batch.device, batch.dtype).expand(channels, 1, -1, -1)
    return torch.conv2d(batch.movedim(-1, 1), kernel, groups=channels).movedim(1, -1)


@op
def mean_filter2d(
    image: Any, filter_shape: Any = (3, 3), padding: str = "REFLECT", constant_values: Any = 0, name: str | None = None
) -> Any:
    """Integers are rounded towards zero."""
    (batch, rank), size = as_batch(image), _size(filter_shape)
    sums = weighted_sums(_padded(floating(batch), size, padding, constant_values), torch.ones(size))
    return of_rank((sums / (size[0] * size[1])).to(batch.dtype), rank)


@op
def median_filter2d(
    image: Any, filter_shape: Any = (3, 3), padding: str = "REFLECT", constant_values: Any = 0, name: str | None = None
) -> Any:
    """For a window of even area, the mean of the two middle values."""
    (batch, rank), size = as_batch(image), _size(filter_shape)
    windows = torch.stack(list(_shifted(_padded(batch, size, padding, constant_values), *size)), -1)
    if windows.shape[-1] % 2:
        return of_rank(windows.median(-1).values, rank)
    middle = windows.shape[-1] // 2
    return of_rank(windows.sort(-1).values[..., middle - 1 : middle + 1].double().mean(-1).to(batch.dtype), rank)


@op
def gaussian_filter2d(
    image: Any,
    filter_shape: Any = (3, 3),
    sigma: Any = 1.0,
    padding: str = "REFLECT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Any:
    """`sigma` is one number, or one for down and one for across. Integers are rounded towards zero."""
    (batch, rank), size = as_batch(image), _size(filter_shape)
    sigmas = convert(sigma).reshape(-1).tolist()
    if len(sigmas) not in (1, 2) or min(sigmas) < 0:
        raise ValueError(f"sigma must be one number or two, none below zero, but is {sigmas}")
    padded = _padded(floating(batch), size, padding, constant_values)
    down, across = (_bell(n, width, padded.dtype) for n, width in zip(size, (sigmas[0], sigmas[-1])))
    return of_rank(weighted_sums(padded, down[:, None] * across).to(batch.dtype), rank)


def _bell(size: int, sigma: float, dtype: torch.dtype) -> torch.Tensor:
    offsets = torch.arange(size, dtype=dtype) - (size - 1) // 2
    return (-offsets.square() / (2 * sigma**2)).softmax(0) if sigma else (offsets == 0).to(dtype)
