"""Non-maximum suppression: keeping the best of boxes that overlap. Boxes are two opposite corners, rows first."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert, placeholder
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError

Overlap = Callable[[torch.Tensor], torch.Tensor]


class CombinedNonMaxSuppression(NamedTuple):
    nmsed_boxes: Any
    nmsed_scores: Any
    nmsed_classes: Any
    valid_detections: Any


def _floats(boxes: Any, scores: Any) -> tuple[torch.Tensor, torch.Tensor]:
    boxes, scores = convert(boxes, hint=torch.float32), convert(scores, hint=torch.float32)
    return boxes.float(), to_device(scores, boxes.device)


def _check(fits: bool, boxes: torch.Tensor, scores: torch.Tensor, wanted: str) -> None:
    if not fits and not probe_size():
        raise InvalidArgumentError(f"expected shapes {wanted}, but got {tuple(boxes.shape)} and {tuple(scores.shape)}")


def _iou_threshold(value: Any) -> float:
    if not 0 <= float(value) <= 1:
        raise InvalidArgumentError(f"iou_threshold must be from 0 to 1, but it is {float(value)}")
    return float(value)


def _intersection_over_union(boxes: torch.Tensor) -> Overlap:
    """From an index into each list of `boxes`, `[..., n, 4]`, to that box's overlap with every box of its list."""
    low, high = boxes[..., :2].minimum(boxes[..., 2:]), boxes[..., :2].maximum(boxes[..., 2:])
    table = torch.cat([low, high, (high - low).prod(-1, keepdim=True)], -1)

    def overlap(index: torch.Tensor) -> torch.Tensor:
        one = table.take_along_dim(index[..., None], -2)
        shared = (high.minimum(one[..., 2:4]) - low.maximum(one[..., :2])).clamp(min=0).prod(-1)
        return (shared / (table[..., 4] + one[..., 4] - shared)).where(shared > 0, 0)

    return overlap


def _select(
    scores: torch.Tensor, overlap: Overlap, count: int, limit: float, floor: Any, sigma: float = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    """The `count` best of each list of `scores`, and their scores; minus infinity where there are no more."""
    if count < 0:
        raise InvalidArgumentError(f"the number of boxes to keep must not be negative, but it is {count}")
    scores = scores.float()
    chosen = scores.new_zeros((*scores.shape[:-1], count), dtype=torch.int64)
    kept = scores.new_full(chosen.shape, -math.inf)
    for step in range(min(count, scores.shape[-1])):
        scores = scores.where(scores > float(floor), -math.inf)
        best, index = scores.max(-1, keepdim=True)
        if scores.is_cpu and best.isneginf().all():  # On an accelerator, asking would cost more than going on.
            break
        chosen[..., step : step + 1], kept[..., step : step + 1] = index, best
        shares = overlap(index)
        scores = (
            scores * torch.exp(-0.5 / sigma * shares * shares) if sigma else scores.where(shares <= limit, -math.inf)
        )
        scores = scores.scatter(-1, index, -math.inf)
    return chosen, kept


def _survivors(scores: torch.Tensor, overlap: Overlap, count: Any, *settings: Any) -> tuple[torch.Tensor, torch.Tensor]:
    chosen, kept = _select(scores, overlap, min(as_int(count), len(scores)), *settings)
    valid = kept > -math.inf
    return chosen[valid].int(), kept[valid].to(scores.dtype)


def _suppress(boxes: Any, scores: Any, count: Any, limit: Any, floor: Any, sigma: Any) -> tuple[Any, Any]:
    boxes, scores = _floats(boxes, scores)
    if probe_size():
        return placeholder(torch.int32, [None]), placeholder(scores.dtype, [None])
    _check(scores.ndim == 1 and boxes.shape == (len(scores), 4), boxes, scores, "[n, 4] and [n]")
    if float(sigma) < 0:
        raise InvalidArgumentError(f"soft_nms_sigma must not be negative, but it is {float(sigma)}")
    return _survivors(scores, _intersection_over_union(boxes), count, _iou_threshold(limit), floor, float(sigma))


@op(vmap=False)
def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Any:
    """The int32 indices of the best boxes, best first, without those that overlap a kept one above `iou_threshold`.

    >>> tf.image.non_max_suppression([[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]], [0.7, 0.9, 0.8], 10).tolist()
    [1, 2]
    """
    return _suppress(boxes, scores, max_output_size, iou_threshold, score_threshold, 0)[0]


@op(vmap=False)
def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> Any:
    """Indices and scores. With `soft_nms_sigma`, overlap lowers a box's score instead of removing the box."""
    return _suppress(boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma)


@op(vmap=False)
def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Any:
    """`non_max_suppression`, given the square matrix of the boxes' overlaps."""
    overlaps, scores = _floats(overlaps, scores)
    if probe_size():
        return placeholder(torch.int32, [None])
    _check(scores.ndim == 1 and overlaps.shape == 2 * scores.shape, overlaps, scores, "[n, n] and [n]")
    settings = float(overlap_threshold), score_threshold
    return _survivors(scores, lambda index: overlaps.index_select(1, index)[:, 0], max_output_size, *settings)[0]


@op(vmap=False)
def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> Any:
    """Indices and their number; with `pad_to_max_output_size`, padded with zeros and for any batch axes.

    Unlike in `non_max_suppression`, an overlap equal to the threshold removes a box, and a box with no positive
    coordinate is taken for padding. `canonicalized_coordinates` and `tile_size` are hints that change no result.
    """
    boxes, scores = _floats(boxes, scores)
    if boxes.ndim > 2 and not pad_to_max_output_size:
        raise ValueError("a batch of boxes needs pad_to_max_output_size=True")
    count = as_int(max_output_size)
    if probe_size():
        lead = boxes.shape[:-2]
        return placeholder(torch.int32, [*lead, count if pad_to_max_output_size else None]), placeholder(
            torch.int32, lead
        )
    _check(boxes.shape == (*scores.shape, 4), boxes, scores, "[..., n, 4] and [..., n]")
    real = (boxes > 0).any(-1) & (scores > float(score_threshold))
    ranks = -torch.arange(scores.shape[-1], device=scores.device) if sorted_input else scores
    limit = float(torch.tensor(float(iou_threshold)).nextafter(torch.tensor(-math.inf)))
    chosen, kept = _select(ranks.where(real, -math.inf), _intersection_over_union(boxes), count, limit, -math.inf)
    valid = kept > -math.inf
    return chosen.where(valid, 0).int() if pad_to_max_output_size else chosen[valid].int(), valid.sum(-1).int()


@op(vmap=False)
def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """Suppression within each class, then the best of all classes: boxes, scores, classes and their number.

    `boxes` is `[batch, n, 1 or classes, 4]` and `scores` `[batch, n, classes]`. Results are padded with zeros to
    `max_total_size`; with `pad_per_class`, to no more than the classes can fill. `clip_boxes` clips to 0 to 1.
    """
    boxes, scores = _floats(boxes, scores)
    fits = scores.ndim == 3 and boxes.shape in ((*scores.shape, 4), (*scores.shape[:2], 1, 4))
    _check(fits, boxes, scores, "[batch, n, 1 or classes, 4] and [batch, n, classes]")
    each, total, (batch, count, classes) = as_int(max_output_size_per_class), as_int(max_total_size), scores.shape
    if min(each, total) <= 0:
        raise InvalidArgumentError("max_output_size_per_class and max_total_size must be positive")
    total, each = min(total, each * classes) if pad_per_class else total, min(each, count)
    boxes = boxes.expand(batch, count, classes, 4).transpose(1, 2)
    settings = _iou_threshold(iou_threshold), score_threshold
    chosen, kept = _select(scores.transpose(1, 2), _intersection_over_union(boxes), each, *settings)
    pad = torch.nn.functional.pad
    kept, order = pad(kept.flatten(1), (0, total), value=-math.inf).sort(dim=1, descending=True, stable=True)
    kept, order = kept[:, :total], order[:, :total]
    found = pad(boxes.take_along_dim(chosen[..., None], 2).flatten(1, 2), (0, 0, 0, total))
    found, valid = found.take_along_dim(order[..., None], 1), kept > -math.inf
    return CombinedNonMaxSuppression(
        (found.clamp(0, 1) if clip_boxes else found).where(valid[..., None], 0),
        kept.where(valid, 0),
        (order // max(each, 1)).where(valid, 0).float(),
        valid.sum(1).int(),
    )
