"""`tf.keras.ops.image`: for a picture or a batch, with channels last unless `data_format` says otherwise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata import image, math
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.image import warping
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.dtypes import as_dtype
from torchtfdata.keras._arguments import channel_order, one_of
from torchtfdata.keras.layers import colour, sizing
from torchtfdata.keras.ops._arrays import moveaxis
from torchtfdata.keras.ops._core import shape
from torchtfdata.keras.ops._promotion import tensor

__all__ = [
    "affine_transform", "crop_images", "extract_patches", "hsv_to_rgb", "pad_images", "resize", "rgb_to_grayscale",
    "rgb_to_hsv",
]  # fmt: skip


def _channels_last(change: Callable[..., Any], images: Any, data_format: str | None, *arguments: Any) -> Any:
    images = tensor(images)
    if images.ndim not in (3, 4):
        raise ValueError(f"expected 3 axes (a picture) or 4 (a batch), but got shape {tuple(images.shape)}")
    if channel_order(data_format) == "channels_last":
        return change(images, *arguments)
    return moveaxis(change(moveaxis(images, -3, -1), *arguments), -1, -3)


def rgb_to_hsv(images: Any, data_format: str | None = None) -> Any:
    return _channels_last(image.rgb_to_hsv, images, data_format)


def hsv_to_rgb(images: Any, data_format: str | None = None) -> Any:
    return _channels_last(image.hsv_to_rgb, images, data_format)


def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Any:
    return _channels_last(_grey, images, data_format)


@op
def _grey(images: Any) -> torch.Tensor:
    levels = convert(images)
    return colour.grey(levels).to(levels.dtype)


def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Any:
    """Unlike `tf.image.resize`, it keeps the dtype: integers are rounded."""
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError("choose one of crop_to_aspect_ratio and pad_to_aspect_ratio")
    one_of("fill_mode", fill_mode, ("constant",))

    def resized(x: Any) -> Any:
        if crop_to_aspect_ratio or pad_to_aspect_ratio:
            x = _to_proportions(x, size, fill_value if pad_to_aspect_ratio else None)
        found = image.resize(x, size, interpolation, antialias=antialias)
        if found.dtype == x.dtype:
            return found
        return ops.saturate_cast(math.round(found) if as_dtype(x.dtype).is_integer else found, x.dtype)

    return _channels_last(resized, images, data_format)


@op
def _to_proportions(images: Any, size: Any, fill_value: float | None) -> torch.Tensor:
    height, width = as_ints(size)
    return sizing.to_proportions(convert(images), height, width, fill_value)


def affine_transform(
    images: Any,
    transform: Any,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: float = 0,
    data_format: str | None = None,
) -> Any:
    """With `transform` = [a, b, c, d, e, f, g, h] for each picture or for all, the pixel at (x, y) comes from
    (a x + b y + c, d x + e y + f) / (g x + h y + 1).
    """
    one_of("interpolation", interpolation, warping.INTERPOLATIONS)
    one_of("fill_mode", fill_mode, warping.FILL_MODES)
    return _channels_last(_project, images, data_format, transform, interpolation, fill_mode, fill_value)


@op
def _project(images: Any, transform: Any, *sampling: Any) -> torch.Tensor:
    pictures, rows = convert(images), convert(transform)
    if rows.ndim not in (1, 2) or rows.shape[-1] != 8:
        raise ValueError(f"a transform has 8 numbers, but got shape {tuple(rows.shape)}")
    batch = pictures.reshape(-1, *pictures.shape[-3:])
    a, b, c, d, e, f, g, h = (
        to_device(rows, batch.device, torch.float32).expand(len(batch), 8)[:, None, None].split(1, -1)
    )
    y, x = warping.grid(batch)
    depth = g * x + h * y + 1
    y, x = ((places / depth).nan_to_num(-1) for places in (d * x + e * y + f, a * x + b * y + c))
    return warping.sample(batch, y, x, *sampling).to(batch.dtype).reshape(pictures.shape)


def extract_patches(
    images: Any,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Any:
    """A grid of flattened patches, which by default do not overlap."""
    sizes, steps, rates = (
        [1, *([n, n] if isinstance(n, int) else n), 1] for n in (size, strides or size, dilation_rate)
    )

    def patches(x: Any) -> Any:
        return image.extract_patches(x, sizes, steps, rates, padding.upper()) if x.ndim == 4 else patches(x[None])[0]

    return _channels_last(patches, images, data_format)


def _margins(name: str, size: Any, before: Any, after: Any, target: Any, sign: int) -> tuple[Any, Any]:
    """Both margins of an axis, from two of the three. With a `sign` of 1 they are added, with -1 taken away."""
    if sum(given is None for given in (before, after, target)) != 1:
        raise ValueError(f"give exactly two of the two margins and the target for the {name}")
    before = sign * (target - size) - after if before is None else before
    after = sign * (target - size) - before if after is None else after
    if any(isinstance(n, int) and n < 0 for n in (before, after, size + sign * (before + after))):
        raise ValueError(f"margins of {before} and {after} do not fit a {name} of {size}")
    return before, after


def pad_images(
    images: Any,
    top_padding: Any = None,
    left_padding: Any = None,
    bottom_padding: Any = None,
    right_padding: Any = None,
    target_height: Any = None,
    target_width: Any = None,
    data_format: str | None = None,
) -> Any:
    def padded(x: Any) -> Any:
        *_, height, width, _ = shape(x)
        rows = _margins("height", height, top_padding, bottom_padding, target_height, 1)
        columns = _margins("width", width, left_padding, right_padding, target_width, 1)
        return ops.pad(x, [(0, 0), rows, columns, (0, 0)][-x.ndim :])

    return _channels_last(padded, images, data_format)


def crop_images(
    images: Any,
    top_cropping: Any = None,
    left_cropping: Any = None,
    bottom_cropping: Any = None,
    right_cropping: Any = None,
    target_height: Any = None,
    target_width: Any = None,
    data_format: str | None = None,
) -> Any:
    def cropped(x: Any) -> Any:
        *_, height, width, _ = shape(x)
        top, bottom = _margins("height", height, top_cropping, bottom_cropping, target_height, -1)
        left, right = _margins("width", width, left_cropping, right_cropping, target_width, -1)
        return image.crop_to_bounding_box(x, top, left, height - top - bottom, width - left - right)

    return _channels_last(cropped, images, data_format)
