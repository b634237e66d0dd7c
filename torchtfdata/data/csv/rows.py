"""One CSV file. A record is a position in a piece of its text, and is parsed when its values are needed."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv import grammar as delimited
from torchtfdata._ops.csv.parser import SKIP_LINES, Parser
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
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import TensorSpec


@dataclasses.dataclass(frozen=True, eq=False)
class RowForm:
    """How a record becomes an element: each leaf of `structure` is the number of one of the parser's fields."""

    parser: Parser
    structure: Any

    @property
    def spec(self) -> Any:
        return nest.map_leaves(lambda number: TensorSpec((), self.parser.fields[number].dtype), self.structure)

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
    """

    path: str
    form: RowForm
    storage: delimited.Storage
    header: bool
    keeps_blanks: bool
    drops_errors: bool = False

    shown = ("header", "keeps_blanks", "drops_errors")

    def make_spec(self) -> Any:
        return self.form.spec

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        plain = files.is_local(self.path) and not self.storage.compression and not self.storage.recoded
        return above.plus(works=strict or self.drops_errors or not plain, heavy=True)

    def stream(self, ctx: Context) -> Stream:
        # Under `ignore_errors` a bad record must drop out before anything counts it.
        stream = ending_in_fault(self._rows(checked=ctx.strict or self.drops_errors))
        return unchanged(ctx, self.path, self._without_faults(stream) if self.drops_errors else stream)

    def _rows(self, checked: bool) -> Stream:
        parser, header_due, warned = self.form.parser, self.header, False
        for piece, spans in text.pieces(self.path, self.storage.content(self.path), parser.dialect.split):
            if not self.keeps_blanks:
                spans = delimited.without_blanks(piece, spans, parser.dialect, padded_too=parser.fewest > 1)
            if header_due and len(spans):
                yield from self._check_header(piece, *spans[:2].tolist())
                spans, header_due = spans[1:], False
            warned = warned or self._warn_of_separator_row(piece, spans)
            if len(spans):
                table = _RowTable(piece, len(spans), self.form)
                yield from self._checked(table, spans) if checked else [table.rows(spans)]
        if header_due:
            raise InvalidArgumentError(f"{self.path} is empty, so it has no header. Pass header=False if that is fine.")

    def _check_header(self, piece: text.Piece, span: int, below: int | None = None) -> Iterator[Fault]:
        parser = self.form.parser
        cells, flaw = parser.dialect.fields(piece.record(span))
        if flaw is not None:
            yield Fault(parser.error(piece.origin(span), flaw))
        elif below is not None and parser.fewest > 1 and not any(cells[1:]):
            next_cells = parser.dialect.fields(piece.record(below))[0]
            if len(next_cells) >= parser.fewest and not any(cell[:1].isdigit() for cell in next_cells):
                doubt = f"{piece.origin(span)} looks like a title, so a header below it is read as data"
                warnings.warn(f"{doubt}. {SKIP_LINES}.", stacklevel=1)

    def _warn_of_separator_row(self, piece: text.Piece, spans: np.ndarray) -> bool:
        """Spreadsheets leave rows of delimiters alone, which TensorFlow takes for rows of defaults."""
        parser = self.form.parser
        if parser.fewest == 1 or any(field.default is None for field in parser.fields):
            return False
        data, last = np.frombuffer(piece.data, np.uint8), (spans >> 32) + (spans & text.LENGTH_MASK) - 1
        delimiter = parser.dialect.delimiter
        for span in spans[(data[spans >> 32] == delimiter[0]) & (data[last] == delimiter[0])].tolist():
            if not piece.record(span).strip(delimiter):
                doubt = f"{piece.origin(span)} has only empty fields, so it is read as a row of defaults"
                warnings.warn(f"{doubt}. If such lines are not data, delete them or filter them out.", stacklevel=1)
                return True
        return False

    def _checked(self, table: _RowTable, spans: np.ndarray) -> Stream:
        parser, first = self.form.parser, 0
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
            warnings.warn(f"ignore_errors has let no row of {self.path} through; the last error: {last}", stacklevel=1)
