"""Edges in a picture, and how alike two pictures are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._formats.pictures.levels import rescaled
from torchtfdata._ops.image.kernels import COLUMNS, ROWS
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, picture_op
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert, rearrange
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.errors import InvalidArgumentError


@picture_op()
def image_gradients(image: Any) -> Any:
    """For a batch, each pixel's step to the next row and to the next column; zeros in the last of each."""
    pictures = Pictures(image, 4, 4)

    def steps(axis: int) -> Any:
        return rearrange(pictures.values, lambda plain: plain.diff(dim=axis, append=plain.narrow(axis, -1, 1)))

    return pictures.result(steps(ROWS)), pictures.result(steps(COLUMNS))


@picture_op()
def sobel_edges(image: Any) -> Any:
    """For a float batch, the Sobel filters down and across, along a new last axis. The border is reflected."""
    pictures = Pictures(image, 4, 4, DoesNotFitError)
    padded = pictures.values
    if not padded.is_floating_point() or min(pictures.shape[1:3]) < 2:
        raise InvalidArgumentError(
            f"expected floats of at least 2 by 2 pixels, not {padded.dtype} {tuple(pictures.shape)}"
        )
    for axis in (ROWS, COLUMNS):
        padded = torch.cat([padded.narrow(axis, 1, 1), padded, padded.narrow(axis, -2, 1)], axis)

    def edges(along: int, beside: int) -> torch.Tensor:
        before, _, after = _shifted(padded, along, 3)
        first, middle, last = _shifted(after - before, beside, 3)
        return first + 2 * middle + last

    return pictures.result(torch.stack([edges(ROWS, COLUMNS), edges(COLUMNS, ROWS)], -1))


def _shifted(images: torch.Tensor, axis: int, count: int) -> list[torch.Tensor]:
    return [images.narrow(axis, start, images.shape[axis] - count + 1) for start in range(count)]


@picture_op()
def total_variation(images: Any, name: str | None = None) -> Any:
    """For each picture, the sum of the absolute differences between neighbouring pixels."""
    pictures = Pictures(images)
    if not pictures.values.dtype.is_signed:
        raise InvalidArgumentError(f"differences of {pictures.values.dtype} would wrap around: cast the picture first")
    down, across = (pictures.values.diff(dim=axis).abs().sum((-3, -2, -1)) for axis in (ROWS, COLUMNS))
    return pictures.result((down + across).to(pictures.values.dtype))


def _on_one_scale(a: Any, b: Any, max_val: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    a, b = together(*(Pictures(images, 3, None, DoesNotFitError).values for images in (a, b)))
    if a.shape[-3:] != b.shape[-3:]:
        if not probe_size():
            raise DoesNotFitError(f"the pictures differ in shape: {tuple(a.shape)} and {tuple(b.shape)}")
        b = a
    peak = to_device(convert(max_val), a.device, a.dtype)
    return rescaled(a, torch.float32), rescaled(b, torch.float32), rescaled(peak, torch.float32)


@op
def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Any:
    """Each pair's peak signal-to-noise ratio in decibels. `max_val` is the range of the values, such as 255."""
    a, b, peak = _on_one_scale(a, b, max_val)
    return 20 * peak.log10() - 10 * (a - b).square().mean((-3, -2, -1)).log10()


def _similarity(
    a: torch.Tensor, b: torch.Tensor, peak: torch.Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each window and channel, the likeness in brightness, and in contrast and structure."""
    if min(a.shape[-3:-1]) < size:
        if not probe_size():
            raise InvalidArgumentError(f"a filter of size {size} does not fit in a picture of shape {tuple(a.shape)}")
        size = 1
    bell = [math.exp(-0.5 * ((place - (size - 1) / 2) / sigma) ** 2) for place in range(size)]

    def blurred(images: Any) -> torch.Tensor:
        for axis in (ROWS, COLUMNS):
            images = sum(part * (weight / sum(bell)) for part, weight in zip(_shifted(images, axis, size), bell))
        return images

    mean_a, mean_b, c1, c2 = blurred(a), blurred(b), (k1 * peak) ** 2, (k2 * peak) ** 2
    product, squares = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    return (product + c1) / (squares + c1), (2 * blurred(a * b) - product + c2) / (
        blurred(a * a + b * b) - squares + c2
    )


@op
def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Any:
    """Each pair's structural similarity, 1 for equal pictures; with `return_index_map`, that of each window."""
    brightness, structure = _similarity(*_on_one_scale(img1, img2, max_val), filter_size, filter_sigma, k1, k2)
    return (brightness * structure).mean(-1 if return_index_map else (-3, -2, -1))


def _halved(images: torch.Tensor) -> torch.Tensor:
    for axis in (ROWS, COLUMNS):
        if images.shape[axis] % 2:
            images = torch.cat([images, images.narrow(axis, -1, 1)], axis)
        images = images.unflatten(axis, (-1, 2)).mean(axis)
    return images


@op
def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Any:
    """`ssim` over one scale for each of `power_factors`, each half the size of the one before."""
    a, b, peak = _on_one_scale(img1, img2, max_val)
    total: Any = 1
    for scale, power in enumerate(power_factors, 1):
        brightness, likeness = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
        if scale == len(power_factors):
            likeness = likeness * brightness
        total = total * likeness.mean((ROWS, COLUMNS)).relu() ** float(power)
        a, b = _halved(a), _halved(b)
    return total.mean(-1)
