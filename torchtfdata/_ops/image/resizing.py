"""`resize` and `resize_with_pad`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.image import kernels, taps
from torchtfdata._ops.image.crops import Crops
from torchtfdata._ops.image.geometry import made_up, probed, target_size
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, has_column, picture_op, recipe_for
from torchtfdata._ops.image.recipes import Recipe, one_or_each
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, stacked_ints
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor


class ResizeMethod:
    """The values that `method` takes."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_METHODS = ("nearest", "area", *taps.FILTERS)
_THROUGH_THE_PIXELS = ("bilinear", "bicubic", "lanczos3", "lanczos5")  # At the same size, these change nothing.


def _check_resizable(images: Any, size: Sequence[Any]) -> None:
    if min(side if type(side) is int else np.min(side) for side in (*size, *images.shape[-3:])) <= 0:
        raise InvalidArgumentError(f"cannot resize a picture of shape {tuple(images.shape[-3:])} to size {tuple(size)}")
    if images.dtype is torch.bool or images.dtype.is_complex:
        raise InvalidArgumentError(f"cannot resize a picture of {images.dtype}: cast it to integers or floats")


def operand_to_resize(pictures: Pictures, method: Any) -> Any:
    return pictures.values if method == "nearest" else pictures.operand


def resized(
    images: Any,
    size: Sequence[Any],
    method: str,
    antialias: bool = False,
    align_corners: bool = False,
    half_pixel: bool = True,
) -> Any:
    """Pictures with any leading axes at a new size, or a recipe's, which may each have their own."""
    if method not in _METHODS:
        raise ValueError(f"{method!r} is not a resize method; these are: {', '.join(_METHODS)}")
    have = images.shape[-3:]
    if probe_size():
        return made_up(Pictures(images), size[0], size[1], None if method == "nearest" else torch.float32)
    _check_resizable(images, size)
    axes = (have[0], size[0]), (have[1], size[1])
    is_same = all(type(source) is type(side) is int and source == side for source, side in axes)
    if is_same and images.dtype is torch.uint8 and method in _THROUGH_THE_PIXELS:
        return kernels.applied(images, formulas.cast, torch.float32) if type(images) is Recipe else images.float()
    if method == "nearest":
        rows, columns = (taps.nearest(*axis, align_corners, half_pixel) for axis in axes)
        return kernels.pick(images, rows, columns)
    if method == "bilinear" and not antialias:
        return kernels.bilinear(images, size, align_corners, half_pixel)
    if method == "area":
        pairs = [_each(*axis) for axis in axes]
        down, across = ([taps.area(*pair, align_corners) for pair in each] for each in pairs)
        height, width = (
            np.array([kernels.scale_of(a, b, align_corners) or 1 for a, b in each], np.float32) for each in pairs
        )
        shares = 1 / (height * width).astype(np.float64)
        summed = kernels.resample(images, down, across, columns_first=True)
        return kernels.combined("mul", summed, shares.item() if shares.size == 1 else shares)
    if method == "bicubic" and not antialias:
        down, across = ([taps.bicubic(*pair, align_corners, half_pixel) for pair in _each(*axis)] for axis in axes)
    else:
        down, across = ([taps.filtered(*pair, method, bool(antialias)) for pair in _each(*axis)] for axis in axes)
    return kernels.resample(images, down, across)


def _each(source: Any, size: Any) -> Sequence[Sequence[int]]:
    return (
        [(source, size)]
        if type(source) is type(size) is int
        else np.stack(np.broadcast_arrays(source, size), 1).tolist()
    )


def new_size(size: Any, shape: Sequence[int], preserve_aspect_ratio: bool = False) -> list[int]:
    """The `size` argument as two ints, for pictures of `shape`."""
    try:
        sizes = as_ints(size.astype(np.int64) if isinstance(size, np.ndarray) else size)
    except (TypeError, ValueError):
        sizes = []
    if len(sizes) != 2:
        raise ValueError(f"size must be two integers, the new height and width, but it is {size!r}")
    if preserve_aspect_ratio:
        require(all(type(side) is int for side in shape))
    if preserve_aspect_ratio and 0 not in shape[-3:-1]:
        have = np.array(shape[-3:-1], np.float32)
        return np.rint((np.array(sizes, np.float32) / have).min() * have).astype(np.int64).tolist()
    return probed(sizes, size) if probe_size() else sizes


@op(vmap=False)
def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Any:
    """A picture, or a dense or ragged batch, at `size` (height, width).

    The result is float32 on the input's scale, neither rounded nor clipped; only "nearest" keeps the dtype.

    >>> tf.image.resize(np.uint8([[[0], [100]]]), [1, 4]).tolist()
    [[[0.0], [25.0], [75.0], [100.0]]]

    Args:
        images: Of shape `[height, width, channels]` or `[batch, height, width, channels]`.
        size: Two integers.
        method: One of `ResizeMethod`.
        preserve_aspect_ratio: Take the largest size within `size` that keeps the proportions.
        antialias: Widen the filter when shrinking. "nearest" and "area" have none.
        name: Unused.
    """
    if isinstance(images, RaggedTensor):
        return resize_ragged(
            images, size, lambda picture: resize(picture, size, method, preserve_aspect_ratio, antialias)
        )
    pictures = Pictures(images)
    if preserve_aspect_ratio and probe_size() and _may_be_unknown(pictures):
        return resized(pictures.values, (0, 0), method)
    return resized(pictures.values, new_size(size, pictures.shape, preserve_aspect_ratio), method, antialias)


def _may_be_unknown(pictures: Pictures) -> bool:
    """Made-up pictures are square in every probe, so a size that follows from their proportions looks fixed."""
    return probe_size() in pictures.shape[-3:-1]


def resize_ragged(images: Any, size: Any, resize_one: Callable[[Any], Any]) -> torch.Tensor:
    """The pictures of a ragged batch, resized and stacked."""
    if len(images.shape) != 4:
        raise ValueError(f"a ragged batch of pictures has 4 axes, but the shape is {images.shape}")
    pictures = [images[row] for row in range(images.shape[0])]
    dense = [picture.to_tensor() if isinstance(picture, RaggedTensor) else picture for picture in pictures]
    if not dense:
        return convert(resize_one(convert(images.flat_values).new_empty((0, 1, 1, images.shape[-1] or 1))))
    return torch.stack([convert(resize_one(picture)) for picture in dense])


@chunk_rule(resize)
def _resize_chunk(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Any:
    require(has_column(images) and not has_column([method, preserve_aspect_ratio, antialias]))
    if type(images) is not Stacked and (recipe := recipe_for(images)) is None:
        require(isinstance(images, Column) and not has_column(size) and not preserve_aspect_ratio)
        rows = images.rows()
        require(all(type(row) is torch.Tensor and row.ndim == 3 and not row.is_cpu for row in rows))
        require(method in _METHODS and method != "area")
        _check_resizable(rows[0], sizes := new_size(size, ()))
        return Stacked(Crops.of_views(rows).resized(sizes, method, antialias))
    pictures = Pictures(images if type(images) is Stacked else recipe.column())  # type: ignore[union-attr]
    operand = operand_to_resize(pictures, method)
    if has_column(size):
        require(type(operand) is Recipe and operand.lead in ((), (1,)) and not preserve_aspect_ratio)
        require((wanted := stacked_ints(size)).shape[1:] == (2,))
        sizes = [*map(one_or_each, wanted.T)]
    else:
        sizes = new_size(size, pictures.shape, preserve_aspect_ratio)
    return pictures.result(resized(operand, sizes, method, antialias))


def fit_and_pad(image: Any, target_height: Any, target_width: Any, resize_to: Callable[..., torch.Tensor]) -> Any:
    """`resize_with_pad`, given the function from pictures and a size to resized pictures."""
    pictures = Pictures(image).not_empty()
    size = target_size(target_height, target_width)
    if probe_size():
        return made_up(pictures, *size, resize_to(pictures.values, size).dtype)
    have, want = np.array(pictures.shape[-3:-1], np.float32), np.array(size, np.float32)
    fitted = have / (have / want).max()
    if fitted.min() < 1:
        raise DoesNotFitError(f"a picture of shape {tuple(pictures.shape)} is under one pixel thick at size {size}")
    top, left = (max(0, int(margin // 2)) for margin in want - fitted)
    inner = resize_to(pictures.values, [int(side) for side in fitted])
    return pictures.result(kernels.window(inner, -top, -left, *size))


@picture_op()
def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: str = ResizeMethod.BILINEAR, antialias: bool = False
) -> Any:
    """The picture at the largest size within the target that keeps its proportions, centred on zeros."""
    return fit_and_pad(
        image, target_height, target_width, lambda images, size: resized(images, size, method, antialias)
    )
