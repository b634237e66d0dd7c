"""The names and types of a CSV file's columns, from its first rows. What is ambiguous there is a `ValueError`."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from torchtfdata._ops.csv.cells import is_word, numbers_are_names, shown
from torchtfdata._ops.csv.grammar import without_blanks
from torchtfdata._ops.csv.layout import SKIP_LINES, Expectation, filled_width
from torchtfdata._ops.csv.parser import DROP_LINE
from torchtfdata._values import dtypes
from torchtfdata._values.errors import InvalidArgumentError, OpError
from torchtfdata.data.csv.column_types import MANY_NUMBERS, STRING, Evidence, Row, narrowest_type

_ROWS_FOR_HEADER = 5  # Rows below a header that are looked at to judge it.
_NO_HEADER = "If the file has no header, pass column_names with header=False"


@dataclasses.dataclass(frozen=True)
class Sampler:
    paths: Sequence[str]
    expected: Expectation

    def _rows(self, path: str) -> Iterator[Row]:
        width = 0
        try:
            dialect, pieces = self.expected.open(path)
            for piece, spans in pieces:
                for span in without_blanks(piece, spans, dialect, empty_cells_too=False).tolist():
                    cells = dialect.fields(piece.record(span))[0]
                    if width == 1 or not dialect.is_blank(piece.record(span)):
                        width = width or len(cells)
                        yield Row(piece, span, cells)
        except InvalidArgumentError as error:
            raise ValueError(str(error)) from None

    def _decoded(self, row: Row) -> list[str]:
        storage = self.expected.storage
        encoding = "utf-8" if storage.recoded else storage.encoding
        cells = []
        for place, cell in enumerate(row.cells):
            try:
                cells.append(cell.decode(encoding))
            except UnicodeError:
                raise ValueError(
                    f"{row.at(place)}: {cell[:60]!r} is not {encoding} text. Pass the file's encoding, such as "
                    'encoding="cp1252" for one from Excel on Windows.'
                ) from None
        return cells

    def names(self) -> list[str]:
        """The header that all the files share."""
        _, names = self._header(self.paths[0])
        for path in self.paths[1:]:
            header, other = self._header(path)
            if other != names:
                place = next(i for i, (a, b) in enumerate(itertools.zip_longest(names, other)) if a != b)
                raise ValueError(
                    f"{header.at(place)}: the header is {other}, but that of {self.paths[0]} is {names}. If only the "
                    "names differ, pass column_names; otherwise make a dataset of each file, with select_columns."
                )
        return names

    def _header(self, path: str) -> tuple[Row, list[str]]:
        rows = list(itertools.islice(self._rows(path), 1 + _ROWS_FOR_HEADER))
        if not rows:
            raise ValueError(f"{path} is empty, so it has no header to take the column names from.")
        header, *below = rows
        names = self._decoded(header)
        if self.expected.most > 1:
            is_too_narrow = len(names) == 1 and any(len(row.cells) > 1 for row in below)
            self._check_delimiter([header] if is_too_narrow else rows)
        if len(names) > (width := filled_width(header.cells)) + 1:  # TensorFlow reads one column that has no name.
            names = names[:width]
        _check_is_header(header, below)
        seen: dict[str, int] = {}
        for place, name in enumerate(names):
            if seen.setdefault(name, place) != place:
                raise ValueError(
                    f"{header.at(place)}: the name {name!r} is also that of column {seen[name] + 1}. "
                    f"Pass column_names to replace the header. {_NO_HEADER}."
                )
        return header, names

    def _check_delimiter(self, rows: list[Row]) -> None:
        fits = len(rows[0].cells) > 1 and len({len(row.cells) for row in rows}) == 1
        for other in () if fits else self.expected.dialect.others():
            splits = [other.fields(row.record) for row in rows]
            widths = {0 if flaw else len(cells) for cells, flaw in splits}
            if len(widths) == 1 and widths.pop() > 1:
                raise ValueError(
                    f"{rows[0].at(0)}: the fields of {shown(rows[0].record)} seem to have another delimiter. "
                    f"Pass {other.argument}, or column_defaults if the file has one column."
                )

    def columns(
        self, names: Sequence[Any], places: Sequence[int], missing: bytes, limit: int | None
    ) -> list[tuple[dtypes.DType, bool]]:
        """For each of `places`, the type that its first `limit` rows call for, and `Evidence.counts_in_float32`."""
        first = int(self.expected.header)
        rows = (row for path in self.paths for row in itertools.islice(self._rows(path), first, None))
        columns, top = [Evidence(place, names[place]) for place in places], None
        for row in itertools.islice(rows, None if limit is None else max(limit, 0)):
            top = top or row
            if not all(map(bytes.isascii, row.cells)):
                self._decoded(row)
            self._check_width(row, len(names))
            for column in columns:
                if not column.is_text and (cell := row.cells[column.place]) and cell != missing:
                    column.add(cell, row)
        if top:
            _check_first_row(top, columns)
        saw_all = _compare_further(rows, [column for column in columns if column.is_at_risk], missing)
        return [(column.conclude(saw_all), column.counts_in_float32) for column in columns]

    def _check_width(self, row: Row, width: int) -> None:
        if len(row.cells) == width or (self.expected.header and filled_width(row.cells) <= width < len(row.cells)):
            return
        if len(row.cells) == 1:
            self._check_delimiter([row])
        raise ValueError(
            f"{row.at(min(len(row.cells), width))}: there are {width} column names, but {shown(row.record)} has "
            f"{len(row.cells)} fields. Check field_delim, and that fields which hold the delimiter (a decimal comma, "
            f"say) are quoted. {SKIP_LINES}, if there are any. "
            "To drop such rows, pass column_defaults with ignore_errors=True."
        )


def _check_is_header(header: Row, below: list[Row]) -> None:
    """A first row is data if it has numbers, and nowhere a word above numbers."""
    if numbers_are_names(header.cells):
        return
    columns = zip(header.cells, *[row.cells for row in below if len(row.cells) == len(header.cells)])
    numeric = [
        (place, name)
        for place, (name, *cells) in enumerate(columns)
        if not any(map(is_word, cells)) and any(narrowest_type(cell) != STRING for cell in cells or [name])
    ]
    numbers = [(place, name) for place, name in numeric if narrowest_type(name) != STRING]
    if numbers and not any(is_word(name) for _, name in numeric):
        place, name = numbers[0]
        raise ValueError(
            f"{header.at(place)}: the header holds the number {shown(name)}, so it may be a row of data. "
            f"{_NO_HEADER}; if these are the names, pass them as column_names."
        )


def _check_first_row(row: Row, columns: list[Evidence]) -> None:
    """A row of units, or a second header, would make strings of the numbers below it."""
    spoilt = [column for column in columns if column.first_word is row and column.words == 1 < column.numbers]
    is_apart = len(spoilt) > 1 or (spoilt and not all(row.cells))
    if is_apart and all(narrowest_type(cell) == STRING for cell in row.cells):
        place, name = spoilt[0].place, spoilt[0].name
        raise ValueError(
            f"{row.at(place)} ({name!r}): {shown(row.cells[place])} stands above numbers, in a row that has none. If "
            f"the line holds units or names, {DROP_LINE}. To choose the columns' types, pass column_defaults."
        )


def _compare_further(rows: Iterator[Row], columns: list[Evidence], missing: bytes) -> bool:
    """Reads on for the sake of large numbers. Returns whether the rows have ended."""
    try:
        for row in itertools.islice(rows, MANY_NUMBERS if columns else 0):
            for column in columns:
                if column.place < len(row.cells) and row.cells[column.place] != missing:
                    column.compare(row.cells[column.place])
        return not columns or next(rows, None) is None
    except (ValueError, OpError):  # Reading reports it.
        return False
