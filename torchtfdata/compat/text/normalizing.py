"""Unicode's normal forms. Bytes that are not UTF-8 pass unchanged."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from torchtfdata._ops.strings.common import map_strings
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.errors import InvalidArgumentError

# Unicode's Default_Ignorable_Code_Point, which `unicodedata` does not tell.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


class CharacterMap(dict[int, str]):
    """For `str.translate`: a function of one character, worked out when that is first met."""

    def __init__(self, change: Callable[[str], str]) -> None:
        self.change = change

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self.change(chr(code)))


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _folded(character: str) -> str:
    once = _IGNORABLE.sub("", unicodedata.normalize("NFKD", character).casefold())
    return once if once == character else "".join(map(_folded, once))


_FOLDED = CharacterMap(_folded)


def case_folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_FOLDED))


@op(elementwise=True, vmap=False)
def case_fold_utf8(input: Any, name: str | None = None) -> Any:
    """Unicode's NFKC_Casefold: no case, no variant forms, and no invisible characters.

    >>> tf.compat.text.case_fold_utf8("Stra\\xdfe \\u2167").numpy()
    b'strasse viii'
    """
    return map_strings(lambda text: text.lower() if text.isascii() else encoded(case_folded(decoded(text))), input)


@op(elementwise=True, vmap=False)
def normalize_utf8(input: Any, normalization_form: str = "NFKC", name: str | None = None) -> Any:
    form: Any = normalization_form.upper()
    if form not in ("NFC", "NFD", "NFKC", "NFKD"):
        raise InvalidArgumentError(f"normalization_form must be NFC, NFD, NFKC or NFKD, but is {normalization_form!r}")
    return map_strings(lambda text: encoded(unicodedata.normalize(form, decoded(text))), input)
