"""Columns to framed Examples and SequenceExamples.

The protobuf path here defines the results. `native/_serializing.c` gives the same messages.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats import native
from torchtfdata._formats.protos import messages
from torchtfdata._formats.records import framing
from torchtfdata._formats.records.examples import BYTES, FLOAT, INT64
from torchtfdata._values.chunks.columns import splits_of

NO_KIND = 0
NOTHING = np.zeros(0, np.int64)

_LIST_NAMES = {BYTES: "bytes_list", FLOAT: "float_list", INT64: "int64_list"}
_native = native.load("serializing")


class Feature(NamedTuple):
    """One key over some rows. All arrays are flat and contiguous.

    Attributes:
        values: int64 or float32; for strings, their bytes end to end, which `offsets` divides.
        splits: Divides the values by row; for a feature list, by step.
        steps: Divides a feature list's steps by row. Empty for a feature.
        present: Whether each row has the key.
    """

    key: str
    kind: int
    values: np.ndarray
    offsets: np.ndarray
    splits: np.ndarray
    steps: np.ndarray
    present: np.ndarray


class Frames:
    """Framed records, end to end: frame `i` is `data[bounds[i] : bounds[i + 1]]`, and `bounds` starts at 0."""

    def __init__(self, data: Any, bounds: np.ndarray) -> None:
        self.data, self.bounds = np.frombuffer(data, np.uint8), bounds

    @classmethod
    def of(cls, records: Sequence[bytes]) -> Frames:
        frames = list(map(framing.frame, records))
        return cls(b"".join(frames), splits_of(list(map(len, frames))))

    @classmethod
    def join(cls, parts: Sequence[Frames]) -> Frames:
        sizes = np.concatenate([NOTHING, *(np.diff(part.bounds) for part in parts)])
        return cls(b"".join(part.data.data for part in parts), splits_of(sizes))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def part(self, first: int, stop: int | None = None) -> Frames:
        bounds = self.bounds[min(first, len(self)) : None if stop is None else stop + 1]
        return Frames(self.data[bounds[0] : bounds[-1]], bounds - bounds[0])

    def take(self, rows: np.ndarray) -> Frames:
        starts, ends, data = self.bounds[rows], self.bounds[rows + 1], self.data.data
        return Frames(b"".join([data[a:b] for a, b in zip(starts.tolist(), ends.tolist())]), splits_of(ends - starts))

    def records(self) -> list[bytes]:
        spans = itertools.pairwise(self.bounds.tolist())
        return [self.data[a + framing.HEADER_BYTES : b - 4].tobytes() for a, b in spans]


def serialize(features: Sequence[Feature], rows: int) -> Frames:
    if not _native:
        return Frames.of([_record(features, row) for row in range(rows)])
    data, places = _native.serialize(tuple(features), rows)
    bounds = np.frombuffer(places, np.int64)
    return Frames(memoryview(data)[bounds[0] :], bounds - bounds[0])


def _record(features: Sequence[Feature], row: int) -> bytes:
    message = messages.SequenceExample()  # With no feature lists, its bytes are an Example's.
    message.context.SetInParent()
    for feature in features:
        if feature.present[row] and len(feature.steps):
            steps = message.feature_lists.feature_list[feature.key].feature
            for step in range(feature.steps[row], feature.steps[row + 1]):
                _fill(steps.add(), feature, step)
        elif feature.present[row]:
            _fill(message.context.feature[feature.key], feature, row)
    return message.SerializeToString(deterministic=True)


def _fill(message: Any, feature: Feature, number: int) -> None:
    if feature.kind == NO_KIND:
        return
    first, stop = feature.splits[number : number + 2]
    stored = getattr(message, _LIST_NAMES[feature.kind])
    stored.SetInParent()
    if feature.kind == BYTES:
        spans = itertools.pairwise(feature.offsets[first : stop + 1].tolist())
        stored.value.extend(feature.values[a:b].tobytes() for a, b in spans)
    else:
        stored.value.extend(feature.values[first:stop].tolist())
