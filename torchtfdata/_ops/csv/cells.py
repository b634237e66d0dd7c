"""What the text of a cell suggests."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

GROUPED_NUMBER = re.compile(
    rb"\s*[+-]?(\d+|\d{1,3}(([. ']|\xc2\xa0|\xe2\x80\xaf)\d{3})+),\d+([eE][+-]?\d+)?\s*"
    rb"|\s*[+-]?\d{1,3}((,|\xc2\xa0|\xe2\x80\xaf)\d{3})+(\.\d*)?\s*"
)
MISSING_MARK = re.compile(
    rb"\s*(n/?a|n\.a\.|<na>|-?nan|null|none|missing|unknown|\\n|[?.-]|--|\.\.|#n/a|#[a-z/0]+[!?]|)\s*", re.IGNORECASE
)
# Infinity; negative numbers with a typographic sign, in brackets or with the sign last; and full-width digits.
ODD_NUMBER = re.compile(
    rb"\s*(\+?inf(inity)?|\xe2(\x88\x92|\x80\x93)[\d.,]+|\([\d.,]+\)|[\d.,]+-|(\xef\xbc[\x8c-\x8e\x90-\x99])+)\s*",
    re.IGNORECASE,
)
TOTAL = re.compile(rb"\s*((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*", re.IGNORECASE)

_YEARS = range(1800, 2200)
_LONG_SERIES = 4


def shown(cell: bytes) -> str:
    return repr(cell[:60].decode(errors="replace") + "..." * (len(cell) > 60))


def number_in(cell: bytes) -> float | None:
    try:
        return None if b"_" in cell else float(cell if cell.isascii() else cell.decode())
    except ValueError:
        return None


def is_word(cell: bytes) -> bool:
    return number_in(cell) is None and not MISSING_MARK.fullmatch(cell) and not GROUPED_NUMBER.fullmatch(cell)


def numbers_are_names(cells: Sequence[bytes]) -> bool:
    """Whether a row's numbers, if it has any, stand side by side and count as columns do: 0, 1, 2, or years."""
    places = [place for place, cell in enumerate(cells) if number_in(cell) is not None]
    numbers = [float(cells[place].decode()) for place in places]
    if not numbers:
        return True
    if places[-1] - places[0] >= len(places):
        return False
    if numbers == list(range(len(numbers))):  # As pandas numbers columns.
        return len(numbers) > 1 or not any(map(is_word, cells))
    rising = all(a < b for a, b in itertools.pairwise(numbers))
    if all(number in _YEARS for number in numbers):
        return len(numbers) > 1 and (rising or all(a > b for a, b in itertools.pairwise(numbers)))
    return rising and len(numbers) >= _LONG_SERIES and is_word(cells[0])
