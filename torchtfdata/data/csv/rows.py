"""One CSV file. A record is a position in a piece of its text, and is parsed when its values are needed."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv import grammar as delimited
from torchtfdata._ops.csv.cells import TOTAL, number_in, shown
from torchtfdata._ops.csv.layout import Expectation, filled_width
from torchtfdata._ops.csv.parser import DROP_LINE, Parser
from torchtfdata._pipeline.blocks.blocks import Columns, Computed, Elements, Fault, in_order
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import unchanged
from torchtfdata._pipeline.stages.text import PieceTable
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Stacked, groups
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import InvalidArgumentError, OpError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.redacting import redacted
from torchtfdata._values.specs import TensorSpec

_ROUNDED_SUM = 0.99


@dataclasses.dataclass(frozen=True, eq=False)
class RowForm:
    """How a record becomes an element: each leaf of `structure` is the number of one of the parser's fields."""

    parser: Parser
    structure: Any

    @property
    def spec(self) -> Any:
        return nest.map_leaves(lambda number: TensorSpec((), self.parser.fields[number].dtype), self.structure)

    def changed(self, **rules: Any) -> RowForm:
        """With other rules for the parser, as one file's layout calls for."""
        parser = dataclasses.replace(self.parser, **rules)
        return self if parser == self.parser else RowForm(parser, self.structure)

    @cached_property
    def order(self) -> list[int]:
        return nest.flatten(self.structure)

    @cached_property
    def key(self) -> str:
        """Equal for forms that give equal elements, such as those that a function makes for each of many files."""
        return repr((self.parser, self.structure))


class _RowTable(PieceTable):
    def __init__(self, piece: text.Piece, count: int, form: RowForm) -> None:
        super().__init__(piece, count)
        self.form = form

    @classmethod
    def fetch_from(cls, tables: Sequence[_RowTable], which: np.ndarray, rows: np.ndarray) -> Computed:
        if len({table.form.key for table in tables}) > 1:
            return in_order([(tables[table].fetch(rows[places]), places) for table, places in groups(which)])
        form = tables[0].form
        columns, flaws = form.parser.parse(text.gather([table.piece.data for table in tables], which, rows))
        values = Columns(form.structure, [Stacked(columns[number]) for number in form.order], len(rows))
        if not flaws:
            return values
        elements = values.elements()
        for row, flaw in flaws.items():
            elements[row] = Failure(form.parser.error(tables[which[row]].origin(int(rows[row])), flaw))
        return Elements(elements)


@dataclasses.dataclass(frozen=True, eq=False)
class CsvFile(Stage):
    """It is not countable, as counting would be a whole pass over the text before the first row.

    Attributes:
        keeps_blanks: An empty line is a record with one empty field.
        drops_errors: Bad records, and the rest of a file that cannot be read, are passed over.
        first: Another file of the same table, whose header this one's must not contradict.
    """

    path: str
    form: RowForm
    expected: Expectation
    keeps_blanks: bool
    drops_errors: bool = False
    first: str | None = None

    shown = ("header", "keeps_blanks", "drops_errors")

    @property
    def header(self) -> bool:
        return self.expected.header

    def make_spec(self) -> Any:
        return self.form.spec

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        storage = self.expected.storage
        plain = files.is_local(self.path) and not storage.compression and not storage.recoded
        return above.plus(works=strict or self.drops_errors or not plain, heavy=True)

    def stream(self, ctx: Context) -> Stream:
        # Under `ignore_errors` a bad record must drop out before anything counts it.
        stream = ending_in_fault(self._rows(ctx))
        return unchanged(ctx, self.path, self._without_faults(stream) if self.drops_errors else stream)

    def _records(self, path: str) -> tuple[delimited.Dialect, Iterator[tuple[text.Piece, np.ndarray]]]:
        dialect, pieces = self.expected.open(path)
        if self.keeps_blanks:
            return dialect, pieces
        several = self.form.parser.most > 1
        return dialect, ((piece, delimited.without_blanks(piece, spans, dialect, several)) for piece, spans in pieces)

    def _rows(self, ctx: Context) -> Stream:
        dialect, pieces = self._records(self.path)
        form, header_due, total = self.form.changed(dialect=dialect), self.header, None
        piece = None
        for piece, spans in pieces:
            if header_due and len(spans):
                origin, (names, flaw) = piece.origin(int(spans[0])), dialect.fields(piece.record(int(spans[0])))
                if flaw is not None:
                    yield Fault(form.parser.error(origin, flaw))
                self._check_order(ctx, origin, names)
                form = form.changed(spare=1 < filled_width(names) <= form.parser.most < len(names))
                spans, header_due = spans[1:], False
            if not len(spans):
                continue
            if total:  # It was not the last row after all.
                yield from self._blocks(ctx, *total[:2])
            table, total = _RowTable(piece, len(spans), form), None
            if flaw := _flaw_of_total(piece, spans, dialect):
                spans, total = spans[:-1], (table, spans[-1:], flaw)
            yield from self._blocks(ctx, table, spans)
        if total:
            raise form.parser.error(total[0].origin(int(total[1][0])), total[2])
        if header_due and piece is None:  # A blank line will do: that is how pandas saves an empty table.
            raise InvalidArgumentError(f"{self.path} is empty, so it has no header. Pass header=False if that is fine.")

    def _blocks(self, ctx: Context, table: _RowTable, spans: np.ndarray) -> Stream:
        if ctx.strict or self.drops_errors:
            yield from self._checked(table, spans)
        elif len(spans):
            yield table.rows(spans)

    def _check_order(self, ctx: Context, origin: str, names: list[bytes]) -> None:
        """Columns are read by position, so one that has moved would be taken for another."""
        if self.first in (None, self.path):
            return
        if (key := (CsvFile, self.first, self.expected)) not in ctx.run.memos:
            ctx.run.memos[key] = self._names_in(self.first)
        usual = ctx.run.memos[key]
        for place in (field.place for field in self.form.parser.fields):
            here, there = names[place : place + 1], usual[place : place + 1]
            if here != there and any(here) and any(there) and (here[0] in usual or there[0] in names):
                raise InvalidArgumentError(
                    f"{origin}, column {place + 1}: the header has {shown(here[0])} where that of {self.first} has "
                    f"{shown(there[0])}. Put the columns in one order, or make a dataset of each file."
                )

    def _names_in(self, path: str) -> list[bytes]:
        with contextlib.suppress(OpError):  # Its own reader reports that.
            if not files.is_local(path) or files.stamp(path):  # A pipe can be read only once.
                dialect, pieces = self._records(path)
                for piece, spans in pieces:
                    if len(spans):
                        return dialect.fields(piece.record(int(spans[0])))[0]
        return []

    def _checked(self, table: _RowTable, spans: np.ndarray) -> Stream:
        parser, first = table.form.parser, 0
        _, flaws = parser.parse(text.gather([table.piece.data], np.zeros(len(spans), np.int64), spans))
        for row in [*flaws, len(spans)]:
            if first < row:
                yield table.rows(spans[first:row])
            if row in flaws:
                yield Fault(parser.error(table.origin(int(spans[row])), flaws[row]))
            first = row + 1

    def _without_faults(self, stream: Stream) -> Stream:
        delivered, last = False, None
        for block in stream:
            if isinstance(block, Fault):
                last = block.error
            else:
                delivered = True
                yield block
        if last is not None and not delivered:
            problem = f"ignore_errors has let no row of {redacted(self.path)} through; the last error: {last}"
            warnings.warn(problem, stacklevel=1)


def _flaw_of_total(piece: text.Piece, spans: np.ndarray, dialect: delimited.Dialect) -> delimited.Flaw | None:
    """Whether the last of `spans` reads "Total", and has gaps or a number as large as the sum of those above it."""
    cells = dialect.fields(piece.record(int(spans[-1])))[0]
    place = next((place for place, cell in enumerate(cells) if cell), 0)
    if not TOTAL.fullmatch(cells[place]):
        return None
    above = [dialect.fields(piece.record(span))[0] for span in spans[:-1].tolist()]
    above = [row for row in above if len(row) == len(cells)]
    numbers = {column: number for column, cell in enumerate(cells) if (number := number_in(cell)) is not None}
    if not numbers or len(numbers) + 1 < sum(map(bool, cells)) or any(row[place] == cells[place] for row in above):
        return None
    sums = {column: abs(sum(number_in(row[column]) or 0 for row in above)) for column in numbers}
    if all(cells) and not any(0 < _ROUNDED_SUM * sums[column] <= abs(numbers[column]) for column in numbers):
        return None
    advice = f"If it is, {DROP_LINE}; if it is data, move it up"
    return delimited.Flaw(place, f"the last row, {shown(cells[place])}, seems to be a total of the others. {advice}")
