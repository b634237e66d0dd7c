"""Bounding boxes, given as top, left, bottom and right from 0 to 1: drawing them, and crops that cover them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.image import kernels, keys, recipes
from torchtfdata._ops.image.operands import Pictures, picture_op
from torchtfdata._values import draws
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Varying, VaryingInside
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.chunks.shortcuts import require, varying_axis
from torchtfdata._values.convert import as_int
from torchtfdata._values.devices import together
from torchtfdata._values.draws import Key
from torchtfdata._values.errors import InvalidArgumentError

_COLOURS = [
    [1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0.5, 0, 0.5, 1],
    [0.5, 0.5, 0, 1], [0.5, 0, 0, 1], [0, 0, 0.5, 1], [0, 1, 1, 1], [1, 0, 1, 1],
]  # fmt: skip


class SampleDistortedBoundingBox(NamedTuple):
    begin: Any
    size: Any
    bboxes: Any


@op
def draw_bounding_boxes(images: Any, boxes: Any, colors: Any, name: str | None = None) -> Any:
    """A float batch with the outlines of `boxes`, `[batch, boxes, 4]`, drawn in `colors`, taken in turn."""
    pictures = Pictures(images, 4, 4, InvalidArgumentError)
    images, (count, height, width, channels) = pictures.values, pictures.shape
    corners = pictures.companion(boxes, torch.float32)
    palette = pictures.companion(_COLOURS if colors is None else colors, torch.float32)
    if probe_size():
        return images
    if not images.is_floating_point() or channels not in (1, 3, 4):
        raise InvalidArgumentError(f"expected floats with 1, 3 or 4 channels, but got {channels} of {images.dtype}")
    if corners.ndim != 3 or corners.shape[::2] != (count, 4):
        raise InvalidArgumentError(f"boxes must have shape [{count}, n, 4], but it is {tuple(corners.shape)}")
    if palette.ndim != 2 or palette.shape[1] < channels:
        raise InvalidArgumentError(f"colors must have shape [n, {channels}], but it is {tuple(palette.shape)}")
    palette = (palette if len(palette) else pictures.companion(_COLOURS, torch.float32))[:, :channels].to(images.dtype)
    images, corners, palette = together(images, corners, palette)
    rows = torch.arange(height, device=images.device)[:, None, None]
    columns = torch.arange(width, device=images.device)[:, None]
    for number, box in enumerate(corners[..., None, None, None].unbind(1)):
        top, left, bottom, right = ((at * (size - 1)).long() for at, size in zip(box.unbind(1), (height, width) * 2))
        within = ((rows >= top) & (rows <= bottom)) & ((columns >= left) & (columns <= right))
        on_edge = ((rows == top) | (rows == bottom)) | ((columns == left) | (columns == right))
        images = torch.where(within & on_edge, palette[number % len(palette)], images)
    return images


class _Search(NamedTuple):
    """What a crop must satisfy."""

    covered: float
    aspects: tuple[float, ...]
    areas: tuple[float, ...]
    attempts: int
    boxes_optional: bool


def _search(covered: Any, aspects: Any, areas: Any, attempts: Any, boxes_optional: Any) -> _Search:
    search = _Search(
        float(covered),
        (0.75, 1.33) if aspects is None else tuple(map(float, aspects)),
        (0.05, 1.0) if areas is None else tuple(map(float, areas)),
        100 if attempts is None else as_int(attempts),
        bool(boxes_optional),
    )
    if len(search.aspects) != 2 or min(search.aspects) <= 0:
        raise InvalidArgumentError(f"aspect_ratio_range must be two positive numbers, but it is {aspects}")
    if len(search.areas) != 2 or min(search.areas) <= 0 or max(search.areas) > 1:
        raise InvalidArgumentError(f"area_range must be two numbers above 0 and at most 1, but it is {areas}")
    if search.covered < 0 or search.attempts <= 0:
        raise InvalidArgumentError("min_object_covered must not be negative, and max_attempts must be positive")
    return search


def _proposal(key: int, full_height: int, full_width: int, search: _Search) -> tuple[int, int, int, int] | None:
    """A crop's top, left, bottom and right, if the proportions that were drawn allow an area in range."""
    aspect = search.aspects[0] + (search.aspects[1] - search.aspects[0]) * keys.fraction(key, 0)
    least, most = (share * full_height * full_width for share in search.areas)
    tallest = min(round(math.sqrt(most / aspect)), int((full_width + 0.4999999) / aspect), full_height)
    shortest = min(round(math.sqrt(least / aspect)), tallest)
    height = shortest + keys.below(key, tallest - shortest + 1, 1)
    height += height * round(height * aspect) < least
    height -= height * round(height * aspect) > most
    width = round(height * aspect)
    if not (least <= height * width <= most and height <= full_height and width <= full_width):
        return None
    top, left = keys.below(key, max(full_height - height, 1), 2), keys.below(key, max(full_width - width, 1), 3)
    return top, left, top + height, left + width


def _covers(crop: Sequence[int], box: Sequence[int], share: float) -> bool:
    area = (box[2] - box[0]) * (box[3] - box[1])
    height, width = (max(0, min(crop[end], box[end]) - max(crop[end - 2], box[end - 2])) for end in (2, 3))
    return area >= 1 and height * width >= share * area


def _crop(key: int, size: Sequence[int], boxes: np.ndarray, search: _Search) -> tuple[int, int, int, int]:
    """The first proposal that covers an object, or else the whole picture."""
    height, width = size
    whole = 0, 0, height, width
    objects = (boxes * np.array([height, width] * 2, np.float32)).astype(int).tolist() or [whole]
    for attempt in range(search.attempts):
        crop = _proposal(draws.fold(key, attempt), height, width, search)
        if crop and any(_covers(crop, box, search.covered) for box in objects):
            return crop
    return whole


def _crops(each_key: np.ndarray, sizes: np.ndarray, boxes: np.ndarray, splits: np.ndarray, search: _Search) -> Any:
    """A row of `_crop` for each key, which has a row of `sizes` and a run of `boxes`."""
    # Within these bounds, whole numbers are exact as floats, and nothing overflows.
    is_usual = all(1e-6 < number < 1e6 for number in (*search.aspects, *search.areas)) and sizes.max() < 2**24
    if recipes.pixels is None or not is_usual:
        each = zip(each_key.tolist(), sizes.tolist(), np.split(boxes, splits[1:-1]))
        return np.array([_crop(*arguments, search) for arguments in each], np.int64)
    crops, given = np.empty((len(sizes), 4), np.int64), (each_key, sizes, boxes, splits)
    recipes.pixels.crops(*[array.tobytes() for array in given], search[:4], crops.ctypes.data)
    return crops


def _objects(sizes: Pictures, given: Any) -> tuple[np.ndarray, np.ndarray]:
    """A row for each box, and where each element's begin."""
    if type(given) in (Varying, VaryingInside):
        column, axis = varying_axis(given)
        values = column.values
        require(values.dtype is torch.float32 and axis < 2 and values.ndim == 3 and values.shape[2] == 4)
        return values.numpy(force=True).reshape(-1, 4), column.splits * values.shape[1]
    boxes = sizes.companion(given, torch.float32).numpy(force=True)
    if boxes.ndim != 3 + sizes.in_chunk or boxes.shape[-1] != 4:
        raise InvalidArgumentError(f"bounding_boxes must have shape [batch, n, 4], but it is {boxes.shape}")
    each = boxes.shape[-3] * boxes.shape[-2]
    return boxes.reshape(-1, 4), np.arange(len(boxes) + 1 if sizes.in_chunk else 2, dtype=np.int64) * each


def _sampled(sizes: Pictures, bounding_boxes: Any, key: Key, search: _Search) -> SampleDistortedBoundingBox:
    if probe_size():
        side = probe_size() - 1
        begin, extent = (torch.tensor(part, dtype=sizes.values.dtype) for part in ([0, 0, 0], [side, side, -1]))
        return SampleDistortedBoundingBox(begin, extent, torch.zeros(1, 1, 4))
    if sizes.shape != (3,) or sizes.values.is_floating_point():
        raise InvalidArgumentError(f"image_size must be three integers, but it is {sizes.values}")
    boxes, splits = _objects(sizes, bounding_boxes)
    if not search.boxes_optional and (splits[1:] == splits[:-1]).any():
        raise InvalidArgumentError("there are no bounding boxes: set use_image_if_no_bounding_boxes=True to allow that")
    if boxes.size and not 0 <= boxes.min() <= boxes.max() <= 1:
        raise InvalidArgumentError("the corners of bounding_boxes must be from 0 to 1")
    shapes = sizes.values.numpy(force=True).reshape(-1, 3)
    if (sides := shapes[:, :2].astype(np.int64)).min() <= 0:
        raise InvalidArgumentError(f"image_size must be positive, but it is {sizes.values.tolist()}")
    crops = _crops(np.full(len(sides), key, np.uint64), sides, boxes, splits, search).reshape(-1, 2, 2)
    starts, lengths = np.zeros(shapes.shape, np.int64), np.full(shapes.shape, -1)
    starts[:, :2], lengths[:, :2] = crops[:, 0], crops[:, 1] - crops[:, 0]
    corners = (crops / sides[:, None]).astype(np.float32).reshape(-1, 1, 1, 4)
    fields = starts.astype(shapes.dtype), lengths.astype(shapes.dtype), corners
    parts = [kernels.on_device(field if sizes.in_chunk else field[0], sizes.values) for field in fields]
    return SampleDistortedBoundingBox(*map(sizes.result, parts))


@picture_op("bounding_boxes")
def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers part of an object: `begin` and `size` for `tf.slice`, and its box, `[1, 1, 4]`.

    Args:
        image_size: Height, width and channels.
        bounding_boxes: The objects, `[batch, boxes, 4]`.
        seed: 0 stands for none.
        min_object_covered: The share of at least one object that the crop must hold.
        aspect_ratio_range: Of width over height; 0.75 to 1.33 by default.
        area_range: As shares of the picture; 0.05 to 1 by default.
        max_attempts: After this many, 100 by default, the crop is the whole picture.
        use_image_if_no_bounding_boxes: With no boxes, take the picture for the object instead of raising.
        name: Unused.
    """
    sizes = Pictures(image_size, 1, 1, InvalidArgumentError)
    search = _search(min_object_covered, aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sampled(sizes, bounding_boxes, keys.next_key(sizes, seed or None), search)


@picture_op("bounding_boxes", "seed")
def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """`sample_distorted_bounding_box`, decided by `seed`, two integers, alone."""
    search = _search(min_object_covered, aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sampled(Pictures(image_size, 1, 1, InvalidArgumentError), bounding_boxes, keys.stateless_key(seed), search)
