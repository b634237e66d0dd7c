"""Many regions at once: `crop_and_resize`, `extract_glimpse` and `extract_patches`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.image import kernels
from torchtfdata._ops.image.operands import Pictures, picture_op, recipe_op
from torchtfdata._values import draws
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert, placeholder, rearrange
from torchtfdata._values.devices import holds, together
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError, UnimplementedError


def _batch(images: Any) -> Pictures:
    return Pictures(images, 4, 4, InvalidArgumentError)


def _size(size: Any, argument: str) -> list[int]:
    sizes = as_ints(size)
    if len(sizes) != 2 or (min(sizes) <= 0 and not probe_size()):
        raise InvalidArgumentError(f"{argument} must be a positive height and width, but it is {sizes}")
    return sizes


def _read(images: torch.Tensor, which: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """For each region, the pixels of picture `which` where its rows and columns cross; the edges repeat."""
    _, height, width, channels = images.shape
    rows, columns = rows.long().clamp(0, height - 1), columns.long().clamp(0, width - 1)
    places = (which[:, None, None] * height + rows[:, :, None]) * width + columns[:, None, :]
    pixels = rearrange(images, lambda plain: plain.reshape(-1, channels).index_select(0, places.flatten()))
    return pixels.reshape(*places.shape, channels).float()


def _inside(images: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    down, across = ((at >= 0) & (at <= size - 1) for at, size in zip((rows, columns), images.shape[1:]))
    return (down[:, :, None] & across[:, None, :])[..., None]


def _spaced(start: torch.Tensor, end: torch.Tensor, count: int, source: int) -> torch.Tensor:
    if count == 1:
        return 0.5 * (start + end) * (source - 1)
    # A divisor in a tensor keeps CUDA from multiplying by its reciprocal, which would push the last row outside.
    step = (end - start) * (source - 1) / torch.full_like(start, count - 1)
    return start * (source - 1) + torch.arange(count, device=start.device) * step


@recipe_op("boxes", "box_indices")
def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Any:
    """float32 crops of one size, `[boxes, height, width, channels]`.

    Args:
        image: A batch of pictures.
        boxes: Rows of top, left, bottom and right, where 0 and 1 are the centres of the first and last
            pixels. A box with its sides swapped gives a mirrored crop.
        box_indices: For each box, which picture it is in.
        crop_size: The height and width of the crops.
        method: "bilinear" or "nearest".
        extrapolation_value: For samples outside the picture.
        name: Unused.
    """
    if method not in ("bilinear", "nearest"):
        raise InvalidArgumentError(f"method must be 'bilinear' or 'nearest', but it is {method!r}")
    pictures, size = _batch(image).not_empty(), _size(crop_size, "crop_size")
    corners, which = pictures.companion(boxes, torch.float32), pictures.companion(box_indices, torch.int32).long()
    if probe_size():
        return placeholder(torch.float32, [len(corners), *[max(side, 0) or None for side in size], pictures.shape[-1]])
    if which.ndim != 1 + pictures.in_chunk or (which.numel() + corners.numel() and corners.shape != (*which.shape, 4)):
        raise InvalidArgumentError(
            f"expected boxes of shape [n, 4] and n box_indices, but got {tuple(corners.shape)} and {tuple(which.shape)}"
        )
    if not holds((which >= 0) & (which < pictures.shape[0])):
        raise OutOfRangeError(f"box_indices must be from 0 to {pictures.shape[0] - 1}")
    if not holds(corners.isfinite()):
        raise InvalidArgumentError("a box has a corner that is not finite")
    if kernels.runs_natively(corners) and kernels.runs_natively(which):
        settings = corners.numpy(), size, method == "nearest", float(extrapolation_value)
        if (done := kernels.regions(pictures.operand, np.atleast_2d(which.numpy()), *settings)) is not None:
            return pictures.result(done)
    images, corners, which = together(pictures.values.flatten(0, -4), corners, which)
    if pictures.in_chunk:
        which = which + pictures.shape[0] * torch.arange(len(which), device=which.device)[:, None]
    crops = _crops(images, corners.reshape(-1, 4), which.flatten(), size, method, float(extrapolation_value))
    return pictures.result(crops.reshape(*which.shape, *crops.shape[1:]))


def _crops(
    images: torch.Tensor, corners: torch.Tensor, which: torch.Tensor, size: list[int], method: str, fill: float
) -> torch.Tensor:
    top, left, bottom, right = corners.split(1, 1)
    rows, columns = _spaced(top, bottom, size[0], images.shape[1]), _spaced(left, right, size[1], images.shape[2])

    def across(at: torch.Tensor) -> torch.Tensor:
        before, after = _read(images, which, at, columns.floor()), _read(images, which, at, columns.ceil())
        return before + (after - before) * columns.frac()[:, None, :, None]

    if method == "nearest":
        crops = _read(images, which, rows + 0.5, columns + 0.5)
    else:
        above, below = across(rows.floor()), across(rows.ceil())
        crops = above + (below - above) * rows.frac()[:, :, None, None]
    return crops.where(_inside(images, rows, columns), fill)


def _noise(images: torch.Tensor, kind: str, shape: torch.Size) -> Any:
    if kind == "zero":
        return 0
    key = draws.next_key()
    least, most = images.amin((1, 2), keepdim=True), images.amax((1, 2), keepdim=True)
    if kind == "uniform":
        return least + (most - least) * draws.uniform(key, shape, device=images.device)
    deviation, mean = torch.std_mean(images, (1, 2), correction=0, keepdim=True)
    return (mean + deviation * draws.normal(key, shape, device=images.device)).clamp(least, most)


@op
def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Any:
    """One float32 window of `size` from each picture of a batch.

    Args:
        input: A batch of pictures.
        size: The windows' height and width.
        offsets: A row and a column for each picture: the window's centre if both flags are set, else its corner.
        centered: Offsets count from the picture's centre, not from its top left corner.
        normalized: Offsets are in units of the picture's size (of half of it, if `centered`), not in pixels.
        noise: What fills the window outside the picture: "zero", or "uniform" or "gaussian" within the picture's range.
        name: Unused.
    """
    if noise not in ("zero", "uniform", "gaussian"):
        raise InvalidArgumentError(f"noise must be 'zero', 'uniform' or 'gaussian', but it is {noise!r}")
    pictures, sizes = _batch(convert(input, hint=torch.float32)), _size(size, "size")
    images, at = together(pictures.values, pictures.companion(offsets, torch.float32))
    if images.dtype is not torch.float32 or at.shape != (len(images), 2):
        raise InvalidArgumentError(f"expected float32 pictures and offsets of shape [{len(images)}, 2]")
    places = []
    for start, want, have in zip(at.split(1, 1), sizes, images.shape[1:]):
        if normalized:
            start = start * have / 2 + have / 2 - want / 2 if centered else start * have
        elif centered:
            start = start + have / 2
        places.append(start.long() + torch.arange(want, device=images.device))
    windows = _read(images, torch.arange(len(images), device=images.device), *places)
    return windows.where(_inside(images, *places), _noise(images, noise, windows.shape))


def _down_and_across(values: Any, argument: str) -> list[int]:
    numbers = as_ints(values)
    if len(numbers) != 4 or (numbers[0], numbers[3]) != (1, 1):
        raise UnimplementedError(f"{argument} must be [1, rows, columns, 1], but it is {numbers}")
    if min(numbers) < 1:
        raise InvalidArgumentError(f"{argument} must be positive, but it is {numbers}")
    return numbers[1:3]


@picture_op()
def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Any:
    """Every patch of a batch, flattened into the channels: `[batch, patches down, patches across, values]`.

    `sizes`, `strides` and `rates` (the step between a patch's pixels) are each `[1, rows, columns, 1]`.
    `padding` is "VALID", or "SAME" to pad with zeros.
    """
    pictures = _batch(images)
    if padding not in ("SAME", "VALID"):
        raise InvalidArgumentError(f"padding must be 'SAME' or 'VALID', but it is {padding!r}")
    settings = map(_down_and_across, (sizes, strides, rates), ("sizes", "strides", "rates"))
    axes = list(zip(pictures.shape[1:3], *settings))

    def patches(plain: torch.Tensor) -> torch.Tensor:
        for axis, (have, size, stride, rate) in enumerate(axes, plain.ndim - 3):
            reach = (size - 1) * rate + 1
            count = -(-have // stride) if padding == "SAME" else (have - reach) // stride + 1
            if probe_size() and have == probe_size():
                count = have
            if count < 0:
                raise InvalidArgumentError(f"a patch that spans {reach} pixels does not fit in {have}")
            extra = max(0, max(count - 1, 0) * stride + reach - have)
            margins = [0, 0] * (plain.ndim - 1 - axis) + [extra // 2, extra - extra // 2]
            plain = torch.nn.functional.pad(plain, margins) if extra else plain
            plain = plain.unfold(axis, reach, stride).narrow(axis, 0, count)[..., ::rate]
        return plain.movedim(-3, -1).flatten(-3)

    return pictures.result(rearrange(pictures.values, patches))
