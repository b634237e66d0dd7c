"""One file of lines, or of fixed-length records. Their elements are positions in a piece of text, or in the file."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.text import pieces as text
from torchtfdata._formats.text.fixed_length import FixedLayout
from torchtfdata._pipeline.blocks.blocks import MAX_BLOCK, Columns, Computed, Elements, grain_for
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Span, Stage, remaining_spans
from torchtfdata._pipeline.blocks.stamps import counting
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault, skip
from torchtfdata._pipeline.blocks.tables import Table
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import unchanged
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import OpError
from torchtfdata._values.specs import TensorSpec
from torchtfdata._values.strings import StringArray


def _strings(records: StringArray) -> Columns:
    return Columns(None, [Stacked(records)], len(records))


class PieceTable(Table):
    """The records in a piece of a file. A row is a span, so one call fetches from any number of pieces."""

    def __init__(self, piece: text.Piece, count: int) -> None:
        self.piece = piece
        self.row_bytes = len(piece.data) / count
        self.grain = grain_for(self.row_bytes)

    def fetch(self, rows: np.ndarray) -> Computed:
        return self.fetch_from([self], np.zeros(len(rows), np.int64), rows)

    @classmethod
    def fetch_from(cls, tables: Sequence[Any], which: np.ndarray, rows: np.ndarray) -> Computed:
        return _strings(text.gather([table.piece.data for table in tables], which, rows))

    def origin(self, row: int) -> str:
        return self.piece.origin(row)


@dataclasses.dataclass(frozen=True, eq=False)
class _StringFile(Stage):
    path: str
    compression: str
    buffer_size: int | None

    def make_spec(self) -> Any:
        return TensorSpec((), dtypes.string)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=bool(self.compression) or not files.is_local(self.path))


@dataclasses.dataclass(frozen=True, eq=False)
class LineFile(_StringFile):
    """It is not countable, as counting would be a whole pass over the text before the first line."""

    def stream(self, ctx: Context) -> Stream:
        pieces = text.lines(self.path, self.compression, self.buffer_size)
        blocks = (PieceTable(piece, len(spans)).rows(spans) for piece, spans in pieces)
        return unchanged(ctx, self.path, ending_in_fault(blocks))


class _FixedTable(Table):
    def __init__(self, path: str, layout: FixedLayout) -> None:
        self.path, self.layout, self.stamp = path, layout, files.stamp(path)
        self.grain = grain_for(layout.record_bytes)

    def fetch(self, rows: np.ndarray) -> Computed:
        try:
            data = self.layout.read(self.path, rows)
            files.check_unchanged(self.path, self.stamp)
        except OpError as error:
            return Elements([Failure(error)] * len(rows))
        return _strings(StringArray.from_packed(data, np.full(len(rows), self.layout.record_bytes)))

    def origin(self, row: int) -> str:
        return f"{self.path}: record {row}"


class _FixedRun(PieceTable):
    """Fixed-length records that have been read, from number `first` on."""

    def __init__(self, path: str, data: bytes, first: int, size: int) -> None:
        super().__init__(text.Piece(path, data, 0), len(data) // size)
        self.first, self.size = first, size

    def origin(self, row: int) -> str:
        return f"{self.piece.path}: record {self.first + (row >> 32) // self.size}"


@dataclasses.dataclass(frozen=True, eq=False)
class FixedLengthFile(_StringFile):
    layout: FixedLayout

    shown = ("layout",)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        traits = super().traits_after(above, strict)
        return traits.plus(heavy=not traits.works)  # Then a record has yet to be read.

    @property
    def countable(self) -> bool:
        return not self.compression

    def count(self, ctx: Context) -> int:
        with counting(ctx, self.path):
            return self.layout.count(self.path)

    def open(self, ctx: Context, start: int) -> Stream:
        if self.compression:
            runs = self.layout.stream_compressed(self.path, self.compression, self.buffer_size)
            return unchanged(ctx, self.path, skip(ending_in_fault(self._held(runs, 0)), start))
        return unchanged(ctx, self.path, self._between(start, None))

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        for first, stop in remaining_spans(spans, start):
            yield from unchanged(ctx, self.path, self._between(first, stop), divided=True)

    def _between(self, start: int, stop: int | None) -> Stream:
        if files.is_local(self.path):
            return ending_in_fault(self._positions(start, stop))
        return ending_in_fault(self._held(self.layout.stream_plain(self.path, start, stop, self.buffer_size), start))

    def _positions(self, start: int, stop: int | None) -> Stream:
        table, count = _FixedTable(self.path, self.layout), self.layout.count(self.path)
        stop = count if stop is None else min(stop, count)
        for first in range(start, stop, MAX_BLOCK):
            yield table.rows(np.arange(first, min(first + MAX_BLOCK, stop)))

    def _held(self, runs: Iterator[bytes], first: int) -> Stream:
        size = self.layout.record_bytes
        for data in runs:
            starts = np.arange(0, len(data), size, dtype=np.int64)
            yield _FixedRun(self.path, data, first, size).rows(starts << 32 | size)
            first += len(data) // size
