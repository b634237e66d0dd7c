"""Crops, pads, flips and quarter turns: they move pixels and change none."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.image import kernels
from torchtfdata._ops.image.kernels import COLUMNS, ROWS
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, picture_op, recipe_op, whole_numbers
from torchtfdata._ops.image.recipes import Recipe
from torchtfdata._values import nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column
from torchtfdata._values.chunks.dispatch import probe_rule
from torchtfdata._values.convert import as_int, convert, placeholder, rearrange
from torchtfdata._values.devices import holds


def made_up(pictures: Pictures, height: int | None, width: int | None, dtype: Any = None) -> Any:
    """For `element_spec`: a result of this size. One below 1 was worked out from made-up values, so it is unknown."""
    sizes = [size if size is not None and size > 0 else None for size in (height, width)]
    return placeholder(dtype or pictures.values.dtype, [*pictures.shape[:-3], *sizes, pictures.shape[-1]])


def probed(sizes: list[int], given: Any) -> list[int]:
    """For `element_spec`: half of each small made-up size is 1, which must not pass for a fixed size."""
    computed = any(isinstance(part, torch.Tensor) for part in nest.flatten(given, lists=True))
    return [probe_size() - 1 if computed and size == 1 else size for size in sizes]


def target_size(target_height: Any, target_width: Any) -> tuple[int, int]:
    size = as_int(target_height), as_int(target_width)
    if probe_size():
        height, width = probed(list(size), (target_height, target_width))
        return height, width
    if min(size) <= 0:
        raise DoesNotFitError(f"target_height and target_width must be positive, but they are {size}")
    return size


def _lies_within(top: Any, left: Any, inner: Any, outer: Any) -> bool:
    return holds((top >= 0) & (left >= 0) & (top + inner[0] <= outer[0]) & (left + inner[1] <= outer[1]))


def _towards_zero(number: Any) -> Any:
    return number.astype(np.int64) if isinstance(number, np.ndarray) else int(number)


def _window(pictures: Pictures, top: Any, left: Any, size: tuple[int, int]) -> Any:
    if probe_size():
        return made_up(pictures, *size)
    return pictures.window(top, left, *size)


@recipe_op("offset_height", "offset_width")
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    """The rectangle of the target size whose top left corner is at the offsets.

    >>> tf.image.crop_to_bounding_box(np.arange(6).reshape(2, 3, 1), 1, 1, 1, 2).tolist()
    [[[4], [5]]]
    """
    pictures = Pictures(image).not_empty()
    top, left = whole_numbers(offset_height), whole_numbers(offset_width)
    size, have = target_size(target_height, target_width), tuple(pictures.shape[-3:-1])
    if not _lies_within(top, left, size, have) and not probe_size():
        raise DoesNotFitError(f"a crop of size {size} at ({top}, {left}) does not lie within a picture of size {have}")
    return _window(pictures, top, left, size)


@recipe_op("offset_height", "offset_width")
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    """Zeros of the target size, with the picture's top left corner at the offsets."""
    pictures = Pictures(image).not_empty()
    top, left = whole_numbers(offset_height), whole_numbers(offset_width)
    size, have = target_size(target_height, target_width), tuple(pictures.shape[-3:-1])
    if not _lies_within(top, left, have, size) and not probe_size():
        raise DoesNotFitError(f"a picture of size {have} at ({top}, {left}) does not lie within a box of size {size}")
    return _window(pictures, -top, -left, size)


@recipe_op()
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Any:
    """The picture centred in the target size: cropped where it is larger, padded with zeros where smaller.

    An odd pixel is cut from, or added to, the bottom and the right.
    """
    pictures = Pictures(image).not_empty()
    size = target_size(target_height, target_width)
    top, left = (_towards_zero((have - want) / 2) for have, want in zip(pictures.shape[-3:-1], size))
    return _window(pictures, top, left, size)


@recipe_op()
def central_crop(image: Any, central_fraction: Any) -> Any:
    """The middle of the picture: `central_fraction` of its height and width, with equal margins rounded down."""
    fraction = float(central_fraction)
    if not 0 < fraction <= 1 and not (probe_size() and isinstance(central_fraction, torch.Tensor)):
        raise ValueError(f"central_fraction must be above 0 and at most 1, but it is {fraction}")
    if fraction == 1:
        return image if isinstance(image, Column) else convert(image)
    pictures = Pictures(image).not_empty()
    height, width = pictures.shape[-3:-1]
    top, left = (_towards_zero((size - size * fraction) / 2) for size in (height, width))
    return _window(pictures, top, left, (height - 2 * top, width - 2 * left))


@recipe_op()
def flip_left_right(image: Any) -> Any:
    """The picture, or each of a batch, mirrored along its width."""
    return Pictures(image).not_empty().flip(COLUMNS)


@recipe_op()
def flip_up_down(image: Any) -> Any:
    """The picture, or each of a batch, mirrored along its height."""
    return Pictures(image).not_empty().flip(ROWS)


@picture_op()
def transpose(image: Any, name: str | None = None) -> Any:
    """The picture, or each of a batch, with height and width swapped."""
    pictures = Pictures(image).not_empty()
    height, width = pictures.shape[-3:-1]
    return pictures.result(kernels.pick(pictures.values, np.arange(width), np.arange(height), transposed=True))


def _turned(images: torch.Tensor, turns: int) -> torch.Tensor:
    if not turns:
        return images
    rows, columns = (np.arange(size) for size in images.shape[-3:-1][:: -1 if turns % 2 else 1])
    rows, columns = rows[::-1].copy() if turns < 3 else rows, columns[::-1].copy() if turns > 1 else columns
    return kernels.pick(images, rows, columns, transposed=turns != 2)


@recipe_op("k")
def rot90(image: Any, k: Any = 1, name: str | None = None) -> Any:
    """The picture, or each of a batch, turned anticlockwise by `k` quarter turns."""
    pictures = Pictures(image).not_empty()
    turns = whole_numbers(k) % 4
    if type(recipe := pictures.operand) is Recipe and (turned := recipe.turned(np.full(len(pictures), turns))):
        return turned.column()
    if type(turns) is int:
        return pictures.result(_turned(pictures.values, turns))
    if pictures.values.shape[ROWS] != pictures.values.shape[COLUMNS]:
        return NotImplemented

    def turn_each(images: torch.Tensor) -> torch.Tensor:
        out = images.new_empty(images.shape)
        for count in range(4):
            chosen = kernels.on_device(np.flatnonzero(turns == count), images)
            out.index_copy_(0, chosen, _turned(images.index_select(0, chosen), count))
        return out

    return pictures.result(rearrange(pictures.values, turn_each))


@probe_rule(rot90)
def _size_after_turning(image: Any, k: Any = 1, name: str | None = None) -> Any:
    return made_up(Pictures(image), None, None) if isinstance(k, torch.Tensor) else NotImplemented
