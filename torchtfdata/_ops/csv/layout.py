"""Where the table lies in a CSV file, and how it is delimited. Each file's first lines decide."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv.cells import is_word, number_in, numbers_are_names, shown
from torchtfdata._ops.csv.grammar import ANY_NUMBER, PADDING, Dialect, Storage
from torchtfdata._values.errors import InvalidArgumentError

SKIP_LINES = "Delete the lines above the header, or read with TextLineDataset(path).skip(n) and tf.io.decode_csv"

_FIRST_LINES = re.compile(rb"(?:[^\r\n]*[\r\n]){48}")
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n|\r|\n|\Z)', re.IGNORECASE)
_USUAL_SHARE = 0.75  # Of the first rows. The others are reported as bad rows of a table that was found.


class _Unnamed(str):
    """Tells the default apart from a comma that was asked for."""


COMMA: str = _Unnamed(",")


class _Row(NamedTuple):
    start: int
    record: bytes
    cells: list[bytes]
    is_sound: bool
    follows_blank: bool


class _Reading:
    """A file's first rows under one delimiter. Row `top` is the first that spans the table."""

    def __init__(self, head: bytes, is_whole: bool, dialect: Dialect) -> None:
        self.dialect, self.rows = dialect, list(_filled_rows(head, is_whole, dialect))
        counts = collections.Counter(len(row.cells) for row in self.rows)
        self.width = max(counts, key=lambda width: (counts[width], width), default=0)
        self.used = max((filled_width(row.cells) for row in self.rows if len(row.cells) == self.width), default=0)
        self.top = next((number for number, row in enumerate(self.rows) if self._spans(row.cells)), 0)

    def _spans(self, cells: list[bytes]) -> bool:
        return len(cells) == self.width and bool(cells[self.used - 1]) and cells[: self.used].count(b"") <= 1

    def is_regular(self, top: int) -> bool:
        fits = [row.is_sound and len(row.cells) == self.width for row in self.rows[top:]]
        return self.used > 1 and fits[0] and sum(fits) >= _USUAL_SHARE * len(fits)

    @property
    def has_names_lower_down(self) -> bool:
        if not self.top or not self.is_regular(self.top):
            return False
        names = self.rows[self.top].cells[: self.used]
        fit = all(is_word(name) or number_in(name) is not None for name in names[not names[0] :])
        return fit and numbers_are_names(names) and len(set(names)) == len(names)

    @property
    def has_plain_title(self) -> bool:
        return filled_width(self.rows[0].cells) == 1

    @property
    def title_is_certain(self) -> bool:
        """Otherwise the first row may be a short header, and the row of names may be data."""
        header, *body = self.rows[self.top :]
        columns = zip(header.cells, *[row.cells for row in body if len(row.cells) == self.width])
        names_numbers = any(
            is_word(name) and not any(map(is_word, cells)) and any(number_in(cell) is not None for cell in cells)
            for name, *cells in columns
        )
        is_padded = self.has_plain_title and len(self.rows[0].cells) == self.width and self.used > 2
        return names_numbers or is_padded or (header.follows_blank and not any(row.follows_blank for row in body))


def filled_width(cells: list[bytes]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def _filled_rows(head: bytes, is_whole: bool, dialect: Dialect) -> Iterator[_Row]:
    dialect, piece, follows_blank = dialect.with_spaces(), text.Piece("", head, 1), False
    for span in dialect.split(head, is_whole)[0].tolist():
        cells, flaw = dialect.fields(record := piece.record(span))
        if is_filled := bool(b"".join(cells).strip(PADDING)):
            yield _Row(span >> 32, record, cells, flaw is None, follows_blank)
        follows_blank = not is_filled


@dataclasses.dataclass(frozen=True)
class Expectation:
    """What the caller has said about some files.

    Attributes:
        is_named: The delimiter was asked for, so no other is tried, and spaces after it are data.
        fewest, most: The fields that a record may have.
        takes_names: The header gives the columns' names, so a row mistaken for it would show.
    """

    storage: Storage
    dialect: Dialect
    is_named: bool
    header: bool
    fewest: int = 1
    most: int = ANY_NUMBER
    takes_names: bool = False

    def open(self, path: str) -> tuple[Dialect, Iterator[tuple[text.Piece, np.ndarray]]]:
        """The file's dialect, and its records from the header, or the first row, on."""
        content = self.storage.content(path)
        head = next(content, b"")
        dialect, start = self._layout(path, head)
        rest = itertools.chain(filter(None, [head[start:]]), content)
        return dialect, text.pieces(path, rest, dialect.split, 1 + text.count_lines(head, start))

    def _layout(self, path: str, head: bytes) -> tuple[Dialect, int]:
        dialects, start = [self.dialect, *([] if self.is_named else self.dialect.others())], 0
        if self.most == 1:
            return self.dialect, 0
        if declared := _SEP_LINE.match(head):
            dialects, start = [Dialect(declared[1], self.dialect.quotes)], declared.end()
            if self.is_named and dialects != [self.dialect]:
                raise InvalidArgumentError(
                    f"{path}: line 1, column 1: the file declares another delimiter. Pass {dialects[0].argument}."
                )
        first_lines = _FIRST_LINES.match(head, start)
        lines = first_lines[0] if first_lines else head[start:]
        is_whole = not first_lines and len(head) < text.READ_BYTES // 2
        lines = self._first_if_plain(lines, dialects[0])
        reading, top = self._choose(path, (_Reading(lines, is_whole, dialect) for dialect in dialects))
        dialect = reading.dialect
        if self.header and reading.rows and not self.is_named:
            later_names = dialect.fields(reading.rows[top].record)[0][1:]
            if any(later_names) and all(name.startswith(b" ") for name in later_names if name):
                dialect = dialect.with_spaces()
        return dialect, start + (reading.rows[top].start if top else 0)

    def _first_if_plain(self, lines: bytes, dialect: Dialect) -> bytes:
        """Where a full first line has as many delimiters as each of the others, it alone need be read."""
        first, feed, _ = lines.partition(b"\n")
        cells = first.strip().split(dialect.delimiter)
        is_even = lines.count(dialect.delimiter) == (len(cells) - 1) * lines.count(b"\n")
        is_full = max(self.fewest, 2) <= len(cells) <= self.most and all(cell.strip(b' "') for cell in cells)
        return first + feed if is_even and is_full and b'"' not in lines else lines

    def _choose(self, path: str, readings: Iterator[_Reading]) -> tuple[_Reading, int]:
        """A table that starts at once wins over one below a title, and the first delimiter over the others."""
        tried = []
        for reading in readings:
            tried.append(reading)
            if self._fits(reading) and reading.is_regular(0):
                return reading, self._top(path, reading)
        for reading in tried if self.header else ():
            if self._fits(reading) and reading.has_names_lower_down and reading.title_is_certain:
                return reading, reading.top
        return tried[0], self._top(path, tried[0]) if self._fits(tried[0]) else 0

    def _fits(self, reading: _Reading) -> bool:
        return self.fewest <= reading.width and (reading.used if self.header else reading.width) <= self.most

    def _top(self, path: str, reading: _Reading) -> int:
        """The row at which the table starts."""
        if not (self.header and reading.has_names_lower_down):
            return 0
        if reading.title_is_certain:
            return reading.top
        if not reading.has_plain_title or not (self.takes_names or self.fewest > 1):
            return 0
        header = reading.rows[reading.top]
        # One column of prose with unquoted commas has spaces after them.
        if self.takes_names and len(reading.rows) > reading.top + 2 and b", " not in header.record:
            return reading.top
        raise InvalidArgumentError(
            f"{path}: line 1, column 1: {shown(reading.rows[0].cells[0])} may be a title above the header "
            f"{shown(header.record)}, or the header itself. {SKIP_LINES}; or name every column in the first line, "
            "and quote the fields that hold the delimiter."
        )
