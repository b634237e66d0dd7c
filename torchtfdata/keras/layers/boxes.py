"""The one layer that takes bounding boxes. It moves none."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata.keras.layers.base import Layer, cast_numbers


class MaxNumBoundingBoxes(Layer):
    """Cuts or pads the "boxes" and "labels" in a dict's "bounding_boxes" to `max_number` for each picture."""

    def __init__(
        self, max_number: int, fill_value: int = -1, bounding_box_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.max_number, self.fill_value = int(max_number), int(fill_value)
        self.bounding_box_format = bounding_box_format

    def call(self, data: Any) -> Any:
        if CURRENT.get() is not None:  # As in the picture layers.
            data = nest.map_leaves(lambda value: cast_numbers(value, self._dtype), data)
        if not isinstance(data, dict) or "bounding_boxes" not in data:
            return data
        given = data["bounding_boxes"]
        if not isinstance(given, dict) or not given.keys() >= {"boxes", "labels"}:
            raise ValueError('bounding_boxes must be a dict of "boxes" and "labels"')
        boxes, labels = _to_number(given["boxes"], given["labels"], self.max_number, self.fill_value)
        return {**data, "bounding_boxes": {**given, "boxes": boxes, "labels": labels}}


@op
def _to_number(boxes: Any, labels: Any, number: int, fill: int) -> tuple[torch.Tensor, torch.Tensor]:
    if isinstance(boxes, RaggedTensor):  # Keras fills up to the longest row with these, whatever `fill` is.
        boxes, labels = boxes.to_tensor(0), labels.to_tensor(-1)
    boxes, labels = convert(boxes).float(), convert(labels)
    if boxes.shape != (*labels.shape, 4):
        raise ValueError(f"boxes of shape {tuple(boxes.shape)} do not fit labels of {tuple(labels.shape)}")
    missing = number - labels.shape[-1]
    return F.pad(boxes, (0, 0, 0, missing), value=fill), F.pad(labels, (0, missing), value=fill)
