"""One ArrayRecord file. Its records are positions, unless they are compressed in large groups."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.records.array_records import ArrayRecords
from torchtfdata._pipeline.blocks.blocks import Blobs, Columns, Computed, Elements, grain_for, join_computed
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Span, Stage, remaining_spans
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault
from torchtfdata._pipeline.blocks.tables import Table
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import unchanged
from torchtfdata._pipeline.stages.sources import row_blocks
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import OpError
from torchtfdata._values.specs import TensorSpec
from torchtfdata._values.strings import StringArray

_LARGEST_GROUP_TO_JUMP_INTO = 16


class _RecordTable(Table):
    def __init__(self, file: ArrayRecords) -> None:
        self.file = file
        self.grain = grain_for(os.path.getsize(file.path) / max(file.count, 1))

    def fetch(self, rows: np.ndarray) -> Computed:
        try:
            return Columns(None, [Stacked(StringArray.from_list(self.file.read(rows.tolist())))], len(rows))
        except OpError as error:
            if len(rows) == 1:
                return Elements([Failure(error)])
            return join_computed([self.fetch(half) for half in np.array_split(rows, 2)])

    def origin(self, row: int) -> str:
        return f"{self.file.path}: record {row}"


@dataclasses.dataclass(frozen=True, eq=False)
class ArrayRecordFile(Stage):
    path: str

    def make_spec(self) -> Any:
        return TensorSpec((), dtypes.string)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        try:
            in_order = strict or ArrayRecords(self.path).group_size > _LARGEST_GROUP_TO_JUMP_INTO
        except OpError:  # Reading reports it.
            in_order = strict
        return above.plus(works=in_order, heavy=True)

    @property
    def countable(self) -> bool:
        return True

    def count(self, ctx: Context) -> int:
        return ArrayRecords(self.path).count

    def open(self, ctx: Context, start: int) -> Stream:
        return unchanged(ctx, self.path, ending_in_fault(self._between(ctx, start, None)))

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        for first, stop in remaining_spans(spans, start):
            yield from unchanged(ctx, self.path, ending_in_fault(self._between(ctx, first, stop)), divided=True)

    def _between(self, ctx: Context, start: int, stop: int | None) -> Stream:
        file = ArrayRecords(self.path)
        if not ctx.strict and file.group_size <= _LARGEST_GROUP_TO_JUMP_INTO:
            yield from row_blocks(_RecordTable(file), start, file.count if stop is None else min(stop, file.count))
            return
        for records in file.stream(start, stop):
            yield Blobs.read_from(f"{self.path}: record", start, records)
            start += len(records)
