"""The names and types of a CSV file's columns, from its first rows. What is ambiguous there is a `ValueError`."""

from __future__ import annotations

import dataclasses
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv.grammar import Dialect, Storage, without_blanks
from torchtfdata._ops.csv.parser import AS_STRING, COLUMN_TYPES, GROUPED_NUMBER, MISSING_MARK, SKIP_LINES, shown
from torchtfdata._values import dtypes
from torchtfdata._values.errors import InvalidArgumentError

_ROWS_FOR_HEADER = 5  # Rows below a header that are looked at to judge it.
_WORDS_THAT_SETTLE = 100  # After this many more words than numbers, a column is looked at no further.
_CALLER = 4  # Frames from a warning up to the caller of make_csv_dataset.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_STRING = COLUMN_TYPES.index(dtypes.string)
_NO_HEADER = "If the file has no header, pass column_names with header=False"


class _Row(NamedTuple):
    piece: text.Piece
    span: int
    cells: list[bytes]

    @property
    def record(self) -> bytes:
        return self.piece.record(self.span)

    def at(self, place: int) -> str:
        return f"{self.piece.origin(self.span)}, column {place + 1}"


def _narrowest_type(cell: bytes) -> int:
    """As an index into `COLUMN_TYPES`. TensorFlow takes NaN and positive infinity for text."""
    try:
        number = float(cell if cell.isascii() else cell.decode())  # The digits of other scripts fail when read.
    except ValueError:
        return _STRING
    if abs(number) <= 2.0**63 and len(cell) < 100 and cell.strip().lstrip(b"+-").isdigit():
        whole = int(cell)
        return 0 if -(2**31) <= whole < 2**31 else 1 if -(2**63) <= whole < 2**63 else 2
    return _STRING if b"_" in cell else 2 if number < _FLOAT32_OVERFLOW else 3 if number < math.inf else _STRING


class _Evidence:
    """What the fields of one column have shown so far."""

    def __init__(self) -> None:
        self.widest = -1
        self.numbers = self.words = 0
        self.grouped: _Row | None = None
        self.first_text: _Row | None = None

    @property
    def is_text(self) -> bool:
        return self.words > self.numbers + _WORDS_THAT_SETTLE

    def add(self, cell: bytes, row: _Row) -> None:
        self.widest = max(self.widest, kind := _narrowest_type(cell))
        if kind != _STRING:
            self.numbers += 1
        elif GROUPED_NUMBER.fullmatch(cell):
            self.grouped = self.grouped or row
        else:
            self.first_text = self.first_text or row
            self.words += not MISSING_MARK.fullmatch(cell)

    def conclude(self, place: int, name: Any) -> dtypes.DType:
        if self.grouped and not self.words:
            raise ValueError(
                f"{self.grouped.at(place)} ({name!r}): {shown(self.grouped.cells[place])} has a decimal comma or a "
                f"thousands separator, so its value is ambiguous. Pass column_defaults. {AS_STRING}."
            )
        if self.first_text and self.numbers > self.words:
            cell = shown(self.first_text.cells[place])
            warnings.warn(
                f"{self.first_text.at(place)} ({name!r}): {cell} makes strings of a column of numbers. If it marks a "
                f"missing value, pass na_value={cell}; to choose the type yourself, pass column_defaults.",
                stacklevel=_CALLER,
            )
        return COLUMN_TYPES[self.widest]  # With no value at all, that is a string.


@dataclasses.dataclass(frozen=True)
class Sampler:
    paths: Sequence[str]
    dialect: Dialect
    storage: Storage

    def _rows(self, path: str) -> Iterator[_Row]:
        width = 0
        try:
            for piece, spans in text.pieces(path, self.storage.content(path), self.dialect.split):
                for span in without_blanks(piece, spans, self.dialect, padded_too=False).tolist():
                    cells = self.dialect.fields(piece.record(span))[0]
                    if width == 1 or len(cells) > 1 or cells[0].strip(b" \t\x1a"):
                        width = width or len(cells)
                        yield _Row(piece, span, cells)
        except InvalidArgumentError as error:
            raise ValueError(str(error)) from None

    def _decoded(self, row: _Row) -> list[str]:
        encoding = "utf-8" if self.storage.recoded else self.storage.encoding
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

    def names(self, typed: bool) -> list[str]:
        """The header that all the files share. `typed` says that the caller has given the columns' types."""
        names = self._header(self.paths[0], typed)
        for path in self.paths[1:]:
            if (other := self._header(path, typed)) != names:
                place = next(i for i, (a, b) in enumerate(itertools.zip_longest(names, other)) if a != b)
                raise ValueError(
                    f"{path}: line 1, column {place + 1}: the header is {other}, but that of {self.paths[0]} is "
                    f"{names}. If only the names differ, pass column_names."
                )
        return names

    def _header(self, path: str, typed: bool) -> list[str]:
        rows = list(itertools.islice(self._rows(path), 1 + _ROWS_FOR_HEADER))
        if not rows:
            raise ValueError(f"{path} is empty, so it has no header to take the column names from.")
        header, *below = rows
        names = self._decoded(header)
        if not (typed and len(names) == 1):
            self._check_delimiter(rows)
        self._check_title(header, below)
        seen: dict[str, int] = {}
        for place, name in enumerate(names):
            if seen.setdefault(name, place) != place:
                raise ValueError(
                    f"{header.at(place)}: the name {name!r} is also that of column {seen[name] + 1}. "
                    f"Pass column_names to replace the header. {_NO_HEADER}."
                )
        kinds = {_narrowest_type(cell) for cell in header.cells}
        if _STRING not in kinds and names != [str(place) for place in range(len(names))]:  # As pandas numbers them.
            warnings.warn(f"{header.at(0)}: the header holds only numbers. {_NO_HEADER}.", stacklevel=_CALLER)
        return names

    def _check_delimiter(self, rows: list[_Row]) -> None:
        fits = len(rows[0].cells) > 1 and len({len(row.cells) for row in rows}) == 1
        for other in () if fits else self.dialect.others():
            splits = [other.fields(row.record) for row in rows]
            widths = {0 if flaw else len(cells) for cells, flaw in splits}
            if len(widths) == 1 and widths.pop() > 1:
                raise ValueError(
                    f"{rows[0].at(0)}: the fields of {shown(rows[0].record)} seem to have another delimiter. "
                    f"Pass {other.argument}, or column_defaults if the file has one column."
                )

    def _check_title(self, header: _Row, below: list[_Row]) -> None:
        """A title fills one field, and a row of several names follows it."""
        if not header.cells[0] or any(header.cells[1:]):
            return
        row = next((row for row in below if any(row.cells[1:])), None)
        if row is not None and all(cell and _narrowest_type(cell) == _STRING for cell in row.cells):
            raise ValueError(
                f"{header.at(0)}: {shown(header.cells[0])} seems to be a title above the header on line "
                f"{row.piece.line(row.span)}. {SKIP_LINES}. If it is the header, pass column_names."
            )

    def types(
        self, names: Sequence[Any], places: Sequence[int], header: bool, missing: bytes, limit: int | None
    ) -> list[dtypes.DType]:
        """For each of `places`, the narrowest type that holds its fields in the first `limit` rows."""
        rows = (row for path in self.paths for row in itertools.islice(self._rows(path), int(header), None))
        evidence = {place: _Evidence() for place in places}
        for row in itertools.islice(rows, None if limit is None else max(limit, 0)):
            if not all(map(bytes.isascii, row.cells)):
                self._decoded(row)
            if len(row.cells) != len(names):
                if len(row.cells) == 1:
                    self._check_delimiter([row])
                raise ValueError(
                    f"{row.at(min(len(row.cells), len(names)))}: there are {len(names)} column names, but "
                    f"{shown(row.record)} has {len(row.cells)} fields. Check field_delim, and that fields which hold "
                    f"the delimiter (a decimal comma, say) are quoted. {SKIP_LINES}, if there are any. "
                    "To drop such rows, pass column_defaults with ignore_errors=True."
                )
            for place, column in evidence.items():
                if not column.is_text and (cell := row.cells[place]) and cell != missing:
                    column.add(cell, row)
        return list(map(_Evidence.conclude, evidence.values(), places, [names[place] for place in places]))
