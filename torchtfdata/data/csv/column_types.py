"""The type that a column's cells call for."""

from __future__ import annotations

import decimal
import math
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv.cells import GROUPED_NUMBER, MISSING_MARK, ODD_NUMBER, TOTAL, number_in, shown
from torchtfdata._ops.csv.parser import AS_STRING, COLUMN_TYPES, DROP_LINE, EXACT_IN_FLOAT32
from torchtfdata._values import dtypes

_INT32, _INT64, _FLOAT32, _FLOAT64, STRING = range(len(COLUMN_TYPES))
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_WORDS_THAT_SETTLE = 100  # After this many more words than numbers, a column is looked at no further.
_FEW_NUMBERS, MANY_NUMBERS = 1000, 20_000  # That are compared: of any size, and too large for float32's digits.
_DOUBLE_DIGITS = decimal.Context(15)  # Beyond these, 0.1 + 0.2 would differ from 0.3.


class Row(NamedTuple):
    piece: text.Piece
    span: int
    cells: list[bytes]

    @property
    def record(self) -> bytes:
        return self.piece.record(self.span)

    def at(self, place: int) -> str:
        return f"{self.piece.origin(self.span)}, column {place + 1}"


def narrowest_type(cell: bytes) -> int:
    """As an index into `COLUMN_TYPES`. TensorFlow takes NaN and positive infinity for text."""
    if (number := number_in(cell)) is None:  # The digits of other scripts pass here, and fail when read.
        return STRING
    if abs(number) <= 2.0**63 and len(cell) < 100 and cell.strip().lstrip(b"+-").isdigit():
        whole = int(cell)
        return _INT32 if -(2**31) <= whole < 2**31 else _INT64 if -(2**63) <= whole < 2**63 else _FLOAT32
    return _FLOAT32 if number < _FLOAT32_OVERFLOW else _FLOAT64 if number < math.inf else STRING


class Evidence:
    """What the cells of one column have shown so far."""

    def __init__(self, place: int, name: Any) -> None:
        self.place, self.name = place, name
        self.widest = -1
        self.numbers = self.words = 0
        self.first_word: Row | None = None
        self._has_fractions = False
        self._stray: tuple[Row, str] | None = None
        self._grouped: Row | None = None
        self._small: set[bytes] = set()
        self._large: set[bytes] = set()

    @property
    def is_text(self) -> bool:
        return self.words > self.numbers + _WORDS_THAT_SETTLE

    @property
    def is_at_risk(self) -> bool:
        """Whether float32 cannot tell some of its numbers from their whole neighbours."""
        return self.widest == _FLOAT32 and any(b"e" not in cell.lower() for cell in self._large)

    @property
    def counts_in_float32(self) -> bool:
        """Whether it holds small whole numbers with a point, as ids are saved from a column that has a gap."""
        return self.widest == _FLOAT32 and not self._has_fractions and not self._large

    def add(self, cell: bytes, row: Row) -> None:
        self.widest = max(self.widest, kind := narrowest_type(cell))
        if kind != STRING:
            self.numbers += 1
            self.compare(cell)
        elif GROUPED_NUMBER.fullmatch(cell):
            self._grouped = self._grouped or row
        elif advice := self._advice(cell):
            self._stray = self._stray or (row, advice)
        else:
            self.first_word = self.first_word or row
            self.words += 1

    def compare(self, cell: bytes) -> None:
        """Keeps a number, to see whether the type tells it from the others."""
        if (number := number_in(cell)) is not None and math.isfinite(number):
            self._has_fractions |= not number.is_integer()
            kept, most = (self._large, MANY_NUMBERS) if abs(number) > EXACT_IN_FLOAT32 else (self._small, _FEW_NUMBERS)
            if len(kept) < most:
                kept.add(cell)

    def _advice(self, cell: bytes) -> str | None:
        """For text that has no business among numbers, unlike a word in a column that mixes the two."""
        if MISSING_MARK.fullmatch(cell):
            return f"If it marks a missing value, pass na_value={shown(cell)}"
        if ODD_NUMBER.fullmatch(cell):
            return "Write it as a plain number"
        if TOTAL.fullmatch(cell) or cell.decode(errors="replace").lstrip("\ufeff") == self.name:
            return f"If the line is a total or a repeated header, {DROP_LINE}"
        return None

    def conclude(self, saw_all: bool) -> dtypes.DType:
        if self._grouped and not self.words:
            raise ValueError(
                f"{self._quoted(self._grouped)} has a decimal comma or a thousands separator, so its value is "
                f"ambiguous. Pass column_defaults. {AS_STRING}."
            )
        if self._stray and self.numbers and not self.words:
            row, advice = self._stray
            raise ValueError(
                f"{self._quoted(row)} stands among numbers, and would make strings of them all. {advice}. "
                "To choose the column's type, pass column_defaults."
            )
        if self.widest in (_FLOAT32, _FLOAT64):
            return self._type_that_keeps_apart(saw_all)
        return COLUMN_TYPES[self.widest]  # With no value at all, that is a string.

    def _quoted(self, row: Row) -> str:
        return f"{row.at(self.place)} ({self.name!r}): {shown(row.cells[self.place])}"

    def _type_that_keeps_apart(self, saw_all: bool) -> dtypes.DType:
        exact = {decimal.Decimal(cell.decode()) for cell in self._small | self._large}
        # Rows that were not seen may hold the neighbours of a large number.
        unseen = self.is_at_risk and not saw_all
        if not self._has_fractions and (_merges(exact, np.float64) or (unseen and max(map(abs, exact)) > 2**53)):
            return dtypes.string
        merges = _merges({number if abs(number) > 1e9 else _DOUBLE_DIGITS.plus(number) for number in exact}, np.float32)
        return dtypes.float64 if unseen or merges else COLUMN_TYPES[self.widest]


def _merges(numbers: set[decimal.Decimal], dtype: Any) -> bool:
    with np.errstate(over="ignore"):
        return len(np.unique(np.array([float(number) for number in numbers]).astype(dtype))) < len(numbers)
