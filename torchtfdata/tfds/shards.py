"""The stages that read a split's records. The metadata gives their length, so no file is scanned to count it."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Columns, Computed, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Span, Stage, Unary, remaining_spans
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.tables import Table
from torchtfdata._pipeline.stages.array_records import ArrayRecordFile
from torchtfdata._pipeline.stages.combining import Zip
from torchtfdata._pipeline.stages.interleaving import Interleaving
from torchtfdata._pipeline.stages.records import RecordFile
from torchtfdata._pipeline.stages.selecting import Skip, Take
from torchtfdata._pipeline.stages.sources import FileNames, TableSource
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.errors import DataLossError
from torchtfdata._values.strings import StringArray
from torchtfdata.data.readers import STRINGS
from torchtfdata.tfds.folders import INFO_FILE
from torchtfdata.tfds.splits import FileInstruction


@dataclasses.dataclass(frozen=True, eq=False)
class _Promised(Unary):
    """Some records of a file, which is checked against its declared length as far as it is read."""

    part: FileInstruction

    def length(self, inputs: Sequence[int]) -> int:
        return self.part.take

    def open(self, ctx: Context, start: int) -> Stream:
        return self.portion(ctx, [(0, self.part.take)], start)

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        for first, last in remaining_spans(spans, start):
            position, stop = self.part.skip + first, self.part.skip + last
            one_too_many = stop == self.part.examples_in_shard
            for block in self.input.portion(ctx, [(position, stop + one_too_many)], 0):
                if isinstance(block, Fault):
                    yield block
                    return
                if position < stop:
                    yield block if position + len(block) <= stop else block.take(slice(stop - position))
                position += len(block)
            if position != stop:
                yield Fault(self._mismatch("fewer" if position < stop else "more"))
                return

    def _mismatch(self, found: str) -> DataLossError:
        return DataLossError(
            f"{self.part.filename} has {found} records than the {self.part.examples_in_shard} that {INFO_FILE} "
            "declares. Copy the folder again, or pass ReadConfig(assert_cardinality=False) to read what is there."
        )


class _IdTable(Table):
    def __init__(self, prefix: str, first: int) -> None:
        self.prefix, self.first = os.fsencode(prefix), first

    def fetch(self, rows: np.ndarray) -> Computed:
        ids = [b"%s__%d" % (self.prefix, self.first + row) for row in rows.tolist()]
        return Columns(None, [Stacked(StringArray.from_list(ids))], len(ids))


@dataclasses.dataclass(frozen=True, eq=False)
class _Ids(TableSource):
    prefix: str
    first: int

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE

    def table(self, ctx: Context) -> Table:
        return _IdTable(self.prefix, self.first)


@dataclasses.dataclass(frozen=True, eq=False)
class Shards(Interleaving):
    """The records of `parts`, whose numbers the input gives. With `id_prefixes`, pairs of a record and its id."""

    parts: tuple[FileInstruction, ...]
    id_prefixes: tuple[str, ...] | None
    trusts_lengths: bool
    buffer_size: int | None
    array_records: bool

    shown = ("cycle", "block")

    def identity(self) -> str:
        names = FileNames(StringArray.from_list([os.fsencode(part.filename) for part in self.parts]))
        slices = hashlib.sha256(repr([(part.skip, part.take) for part in self.parts]).encode())
        return f"{self.describe()} {names.identity()} {slices.hexdigest()}"

    def make_spec(self) -> Any:
        return STRINGS if self.id_prefixes is None else (STRINGS, STRINGS)

    @property
    def spec_is_free(self) -> bool:
        return True

    def length(self, inputs: Sequence[int]) -> int:
        if not self.trusts_lengths:
            return UNKNOWN
        if inputs[0] == len(self.parts):  # Not so below a cut that deals the files.
            return sum(part.take for part in self.parts)
        return INFINITE if inputs[0] == INFINITE else UNKNOWN

    def count(self, ctx: Context) -> int:
        return self.cardinality if self.cardinality >= 0 else super().count(ctx)

    def declared_sizes(self, ctx: Context, numbers: np.ndarray, elements: list[Any]) -> Sequence[int]:
        return [self.parts[int(element)].take if self.trusts_lengths else -1 for element in elements]

    def inner_for(self, element: Any, path: int, seed: int) -> Stage:
        part = self.parts[int(element)]
        records: Stage = (
            ArrayRecordFile(part.filename) if self.array_records else RecordFile(part.filename, "", self.buffer_size)
        )
        if self.trusts_lengths:
            records = _Promised(records, part)
        elif part.take < part.examples_in_shard:
            records = Take(Skip(records, part.skip), -1 if part.takes_all else part.take)
        if self.id_prefixes is None:
            return records
        return Zip((records, _Ids(self.id_prefixes[int(element)], part.skip)), (None, None))
