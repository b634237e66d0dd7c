"""Chunks as framed Examples, and the fields that cover all of them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from torchtfdata._formats.protos import messages
from torchtfdata._formats.records.examples import BYTES, FLOAT, INT64
from torchtfdata._formats.records.framing import FRAME_BYTES, MAX_RECORD_BYTES
from torchtfdata._formats.records.serializing import NO_KIND, NOTHING, Feature, Frames, serialize
from torchtfdata._records.chunks import Chunk, Column, one_for_each, placed
from torchtfdata._records.fields import EXACT, LENGTHS, PYTHON_FLOAT, SHAPE, ConflictError, Field, merge_all
from torchtfdata._records.leaves import in_unit_of
from torchtfdata._records.spooling import Spool
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.strings import StringArray

Rounded = dict[str, tuple[np.ndarray, np.ndarray]]  # By key: float64 values, and their splits by row.


class Encoder:
    """Takes chunks in order.

    Python floats are written as float32 until one of them needs float64. So that the earlier ones can then be exact
    too, they wait in `rounded`.
    """

    def __init__(self, rounded: Spool[tuple[int, Rounded]]) -> None:
        self.fields: dict[str, Field] = {}
        self.count = 0
        self._rounded, self._rounded_keys = rounded, set[str]()
        self._first_rows: dict[str, int] = {}

    def encode(self, chunk: Chunk) -> Frames:
        self._note_fields(chunk)
        features, rounded = [], {}
        for key, column in sorted(chunk.columns.items()):
            field = self.fields[key]
            features.append(_feature(key, field, column))
            if field.form != "steps":
                features += [_integers(key + ending, *lists) for ending, lists in column.outlines.items()]
            if field.dtype == "float64":
                features.append(_exact(key, column.values, column.splits))  # type: ignore[arg-type]
            elif column.field.dtype == PYTHON_FLOAT:
                rounded[key] = column.values, column.splits
        self._rounded_keys.update(rounded)
        self._rounded.add((chunk.size, rounded))  # type: ignore[arg-type]
        self._check_keys()
        frames = serialize(features, chunk.size)
        if (
            len(frames.data) > MAX_RECORD_BYTES
            and (sizes := np.diff(frames.bounds) - FRAME_BYTES).max() > MAX_RECORD_BYTES
        ):
            raise ValueError(f"row {chunk.first + sizes.argmax()} takes 2 GiB or more, which no record can. Split it.")
        self.count += chunk.size
        return frames

    def _note_fields(self, chunk: Chunk) -> None:
        own = {key: _field_of(column) for key, column in chunk.columns.items()}
        try:
            fields = merge_all(self.fields, own) if self.count else dict(sorted(own.items()))
        except ConflictError as error:
            key = error.key
            raise placed(error.naming(f"row {self._first_rows[key]}"), key, chunk.columns[key].first_row) from None
        for key, column in chunk.columns.items():
            before = self.fields.get(key)
            if not (before and before.has_values):
                self._first_rows[key] = column.first_row
            elif before.is_time:  # Earlier rows have been written in their unit.
                fields[key] = fields[key]._replace(dtype=before.dtype)
        self.fields = fields

    def _check_keys(self) -> None:
        for key in self.fields:
            owner, colon, ending = key.rpartition(":")
            if colon + ending in (EXACT, SHAPE, LENGTHS) and owner in self.fields:
                raise placed(ValueError(f"that key is kept for {owner!r}. Rename it."), key, self._first_rows[key])

    @property
    def late_keys(self) -> set[str]:
        """Those that turned out to need float64 after some of their values had been written."""
        return {key for key in self._rounded_keys if self.fields[key].dtype == "float64"}

    def amended(self, written: Iterable[Frames]) -> Iterator[Frames]:
        """All the frames in their first order, with the exact values of the `late_keys`."""
        if not (late := self.late_keys):
            yield from written
            return
        records = itertools.chain.from_iterable(frames.records() for frames in written)
        for size, rounded in self._rounded.read():
            additions = serialize([_exact(key, *rounded[key]) for key in sorted(late & rounded.keys())], size).records()
            # Protobuf merges messages that lie end to end.
            merged = (messages.SequenceExample.FromString(next(records) + addition) for addition in additions)
            yield Frames.of([message.SerializeToString(deterministic=True) for message in merged])


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ascontiguousarray(values, np.float32)


def _field_of(column: Column) -> Field:
    values: Any = column.values
    if column.field.dtype != PYTHON_FLOAT:
        return column.field
    whole_part_changes = (np.trunc(_as_float32(values)) != np.trunc(values)) & ~np.isnan(values)
    return column.field._replace(dtype="float64") if whole_part_changes.any() else column.field


def _feature(key: str, field: Field, column: Column) -> Feature:
    kind, values, offsets = field.kind if field.has_values else NO_KIND, column.values, NOTHING
    if not len(values):
        values, offsets = NOTHING, np.zeros(1, np.int64)
    elif isinstance(values, StringArray):
        offsets, values = splits_of(values.lengths), values.data
    elif kind == FLOAT:
        values = _as_float32(values)
    else:
        try:
            values = np.ascontiguousarray(
                in_unit_of(field, values).view(np.int64) if field.is_time else values, np.int64
            )
        except ValueError as error:
            raise ValueError(f"feature {key!r} from row {column.first_row} on: {error}") from None
    if field.form != "steps":
        return Feature(key, kind, values, offsets, column.splits, NOTHING, column.present)
    lengths, by_row = column.outlines[LENGTHS]  # A row has its number of steps, and then the length of each.
    splits = splits_of(np.delete(lengths, by_row[:-1][column.present]))
    return Feature(key, kind, values, offsets, splits, by_row - splits_of(column.present), column.present)


def _integers(key: str, values: np.ndarray, splits: np.ndarray) -> Feature:
    return Feature(key, INT64, values, NOTHING, splits, NOTHING, splits[1:] > splits[:-1])


def _exact(key: str, values: np.ndarray, splits: np.ndarray) -> Feature:
    """One string for each row that has values: those as little-endian float64."""
    data, (rows, everywhere) = np.ascontiguousarray(values, "<f8").view(np.uint8), one_for_each(len(splits) - 1)
    return Feature(
        key + EXACT, BYTES, data, 8 * splits, rows, NOTHING, everywhere if splits is rows else splits[1:] > splits[:-1]
    )
