"""One TFRecord file. A record of a plain local file is a position; any other has to be read in order."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records import record_index, tfrecord
from torchtfdata._pipeline.blocks.blocks import GRAIN_BYTES, Blobs, Columns, Computed, Elements, grain_for
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Span, Stage, remaining_spans
from torchtfdata._pipeline.blocks.stamps import counting
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault, limit, skip
from torchtfdata._pipeline.blocks.tables import Table
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import unchanged
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import OpError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import TensorSpec

_LARGEST_EVEN_CHUNK = 4 * GRAIN_BYTES


class _RecordTable(Table):
    def __init__(self, run: record_index.RecordRun) -> None:
        self.run = run
        self.grain = grain_for((run.bounds[-1] - run.bounds[0]) / len(run))
        self.is_even = bool(np.diff(run.bounds).max() * min(self.grain, len(run)) <= _LARGEST_EVEN_CHUNK)

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        return self.run.bounds[rows + 1] - self.run.bounds[rows]

    def fetch(self, rows: np.ndarray) -> Computed:
        return self.fetch_from([self], np.zeros(len(rows), np.int64), rows)

    @classmethod
    def fetch_from(cls, tables: Sequence[_RecordTable], which: np.ndarray, rows: np.ndarray) -> Computed:
        records, errors = record_index.read_records([table.run for table in tables], which.astype(np.int64), rows)
        if errors:
            return Elements([Failure(errors[row]) if row in errors else record for row, record in enumerate(records)])
        return Columns(None, [Stacked(records)], len(rows))

    def origin(self, row: int) -> str:
        return f"{self.run.path}: record {self.run.first + row}"


@dataclasses.dataclass(frozen=True, eq=False)
class RecordFile(Stage):
    """`compression` is None if it is to be recognised."""

    path: str
    compression: str | None
    buffer_size: int | None = None

    def make_spec(self) -> Any:
        return TensorSpec((), dtypes.string)

    @cached_property
    def _seekable(self) -> bool:
        if not files.is_local(self.path):
            return False
        try:
            return not (tfrecord.detect_compression(self.path) if self.compression is None else self.compression)
        except OpError:  # Reading reports it.
            return True

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=strict or not self._seekable, heavy=True)

    @property
    def countable(self) -> bool:
        return True

    def count(self, ctx: Context) -> int:
        with counting(ctx, self.path):
            return record_index.count_records([self.path], self.compression)[0]

    def open(self, ctx: Context, start: int) -> Stream:
        return unchanged(ctx, self.path, self._between(ctx, start, None))

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        for first, stop in remaining_spans(spans, start):
            yield from unchanged(ctx, self.path, limit(self._between(ctx, first, stop), stop - first), divided=True)

    def _between(self, ctx: Context, start: int, stop: int | None) -> Stream:
        # Under `ignore_errors` the records are checked in order, as damage ends the file there.
        in_order = ctx.strict or not self._seekable
        return ending_in_fault(self._read(start, stop) if in_order else skip(self._positions(), start))

    def _positions(self) -> Stream:
        for run in record_index.record_runs(self.path):
            yield _RecordTable(run).rows(np.arange(len(run)))

    def _read(self, start: int, stop: int | None) -> Stream:
        for records in tfrecord.stream_records(self.path, self.compression, start, self.buffer_size, stop):
            yield Blobs.read_from(f"{self.path}: record", start, records)
            start += len(records)
