"""Bounding boxes, given as top, left, bottom and right from 0 to 1: drawing them, and crops that cover them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata.image import keys
from torchtfdata.image.operands import Pictures, picture_op
from torchtfdata.values.call import probe_size
from torchtfdata.values.columns import Stacked
from torchtfdata.values.convert import as_int
from torchtfdata.values.dispatch import op
from torchtfdata.values.draws import Key
from torchtfdata.values.errors import InvalidArgumentError

_COLOURS = [
    [1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0.5, 0, 0.5, 1],
    [0.5, 0.5, 0, 1], [0.5, 0, 0, 1], [0, 0, 0.5, 1], [0, 1, 1, 1], [1, 0, 1, 1],
]  # fmt: skip
# Most searches end within a few attempts, so they are made this many at a time.
_ATTEMPTS_AT_ONCE = 20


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


def _proposals(
    key: np.ndarray, size: np.ndarray, numbers: np.ndarray, search: _Search
) -> tuple[np.ndarray, np.ndarray]:
    """Top, left, height and width for each element and attempt, and whether the area is in range."""
    full_height, full_width = size[:, :1], size[:, 1:]
    chances = keys.fraction(key[:, None, None], 4 * numbers[:, None] + np.arange(4))
    aspect = search.aspects[0] + (search.aspects[1] - search.aspects[0]) * chances[..., 0]
    least, most = (share * full_height * full_width for share in search.areas)
    tallest = np.minimum(np.rint(np.sqrt(most / aspect)), np.minimum((full_width + 0.4999999) // aspect, full_height))
    shortest = np.minimum(np.rint(np.sqrt(least / aspect)), tallest)
    height = shortest + np.floor(chances[..., 1] * (tallest - shortest + 1))
    height += height * np.rint(height * aspect) < least
    height -= height * np.rint(height * aspect) > most
    width = np.rint(height * aspect)
    fits = (height * width >= least) & (height * width <= most) & (height <= full_height) & (width <= full_width)
    top, left = np.floor(chances[..., 2] * (full_height - height)), np.floor(chances[..., 3] * (full_width - width))
    return np.stack([top, left, height, width], -1), fits


def _covers(crops: np.ndarray, objects: np.ndarray, share: float) -> np.ndarray:
    """Whether each crop holds `share` of at least one object."""
    start, extent, objects = crops[:, :, None, :2], crops[:, :, None, 2:], objects[:, None]
    sides = np.minimum(start + extent, objects[..., 2:]) - np.maximum(start, objects[..., :2])
    areas = (objects[..., 2:] - objects[..., :2]).prod(-1)
    return ((np.maximum(sides, 0).prod(-1) >= share * areas) & (areas >= 1)).any(-1)


def _best_crops(key: np.ndarray, size: np.ndarray, objects: np.ndarray, search: _Search) -> np.ndarray:
    """Each element's first proposal that satisfies the search, or else the whole picture."""
    crops, open_ = np.concatenate([np.zeros_like(size), size], 1), np.arange(len(size))
    for first in range(0, search.attempts, _ATTEMPTS_AT_ONCE):
        numbers = np.arange(first, min(first + _ATTEMPTS_AT_ONCE, search.attempts))
        tried, good = _proposals(key[open_], size[open_], numbers, search)
        good &= _covers(tried, objects[open_], search.covered)
        found = good.any(1)
        crops[open_[found]] = tried[found, good[found].argmax(1)]
        open_ = open_[~found]
        if not len(open_):
            break
    return crops


def _sampled(sizes: Pictures, bounding_boxes: Any, key: Key, search: _Search) -> SampleDistortedBoundingBox:
    if probe_size():
        side = probe_size() - 1
        begin, extent = (torch.tensor(part, dtype=sizes.values.dtype) for part in ([0, 0, 0], [side, side, -1]))
        return SampleDistortedBoundingBox(begin, extent, torch.zeros(1, 1, 4))
    if sizes.shape != (3,) or sizes.values.is_floating_point():
        raise InvalidArgumentError(f"image_size must be three integers, but it is {sizes.values}")
    size = sizes.values.numpy(force=True).reshape(-1, 3)[:, :2].astype(np.int64)
    boxes = sizes.companion(bounding_boxes, torch.float32).numpy(force=True)
    if boxes.ndim != 3 + sizes.in_chunk or boxes.shape[-1] != 4:
        raise InvalidArgumentError(f"bounding_boxes must have shape [batch, n, 4], but it is {boxes.shape}")
    if not boxes.size and not search.boxes_optional:
        raise InvalidArgumentError("there are no bounding boxes: set use_image_if_no_bounding_boxes=True to allow that")
    if size.min() <= 0 or ((boxes < 0) | (boxes > 1)).any():
        raise InvalidArgumentError("image_size must be positive, and the corners of bounding_boxes from 0 to 1")
    scale = np.concatenate([size, size], 1).astype(np.float32)[:, None]
    objects = np.floor((boxes.reshape(len(size), -1, 4) if boxes.size else np.float32([0, 0, 1, 1])) * scale)
    crops = _best_crops(np.full(len(size), key, np.uint64), size, objects, search)
    corners = np.concatenate([crops[:, :2], crops[:, :2] + crops[:, 2:]], 1).astype(np.float32)[:, None] / scale
    begin, extent = np.zeros((len(size), 3), np.int64), np.full((len(size), 3), -1)
    begin[:, :2], extent[:, :2] = crops[:, :2], crops[:, 2:]
    parts = [torch.from_numpy(part).to(sizes.values) for part in (begin, extent)]
    parts.append(torch.from_numpy(corners[:, None]).to(sizes.values.device))
    return SampleDistortedBoundingBox(*[Stacked(part) if sizes.in_chunk else part[0] for part in parts])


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
