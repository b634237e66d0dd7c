"""What `inspect` notes of one feature's values."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any

from torchtfdata._cli.show_records import json_value
from torchtfdata._formats.records import contents

_MOST_LABELS = 1000
_LONGEST_LABEL = 64  # Bytes.
_MOST_SHAPES = 1000


class Values:
    """Their range, the counts of those that may be labels, and the pictures and tensors among the strings."""

    def __init__(self) -> None:
        self._strings = self._nans = 0
        self._range: list[Any] = []
        self._sizes: list[int] = []
        self._labels: collections.Counter[Any] | None = collections.Counter()
        self._pictures: collections.Counter[Any] = collections.Counter()
        self._tensors: collections.Counter[Any] = collections.Counter()

    def add(self, kind: str | None, values: Sequence[Any]) -> None:
        if not len(values := list(values)):
            return
        self._count_labels(kind, values)
        if kind != "string":
            numbers = [value for value in values if not math.isnan(value)] if kind != "int64" else values
            self._nans += len(values) - len(numbers)
            self._range = _bounds([*self._range, *numbers]) or []
            return
        self._strings, self._sizes = self._strings + len(values), _bounds([*self._sizes, *map(len, values)]) or []
        self._pictures.update(filter(None, map(contents.picture_of, values)))
        for tensor in filter(None, map(contents.tensor_of, values)):
            self._tensors[tensor.dtype, tensor.shape] += 1
            if tensor.dtype != "string" and not tensor.dtype.startswith("complex") and len(tensor.values):
                numbers = tensor.values[tensor.values == tensor.values]
                self._nans += len(tensor.values) - len(numbers)
                ends = [numbers.min().item(), numbers.max().item()] if len(numbers) else []
                self._range = _bounds([*self._range, *ends]) or []

    def _count_labels(self, kind: str | None, values: list[Any]) -> None:
        """A label is one integer or short string, of which there are few."""
        is_label = len(values) == 1 and (kind == "int64" or (kind == "string" and len(values[0]) <= _LONGEST_LABEL))
        if is_label and self._labels is not None and (len(self._labels) < _MOST_LABELS or values[0] in self._labels):
            self._labels[values[0]] += 1
        else:
            self._labels = None

    @property
    def are_pictures(self) -> bool:
        return 0 < self._strings == sum(count for picture, count in self._pictures.items() if picture.height)

    @property
    def tensor_dtype(self) -> str | None:
        """If every string is a serialized tensor of one dtype."""
        dtypes = {dtype for dtype, _ in self._tensors}
        return dtypes.pop() if len(dtypes) == 1 and self._tensors.total() == self._strings else None

    def entry(self) -> dict[str, Any]:
        labels = self._labels or collections.Counter()
        are_labels = 2 * len(labels) <= labels.total() and not (self._pictures or self._tensors)
        return {
            "range": list(map(json_value, self._range)) or None,
            "nans": self._nans,
            "labels": [{"value": json_value(value), "count": n} for value, n in labels.most_common() if are_labels],
            "string_bytes": self._sizes or None,
            "pictures": [picture._asdict() | {"count": count} for picture, count in self._pictures.most_common()],
            "tensors": [
                {"dtype": dtype, "shape": list(shape), "count": count}
                for (dtype, shape), count in self._tensors.most_common(_MOST_SHAPES)
            ],
        }


def _bounds(numbers: Sequence[Any]) -> list[Any] | None:
    return [min(numbers), max(numbers)] if numbers else None
