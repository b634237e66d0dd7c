"""The grammar of CSV: where records end, and what their fields are."""

from __future__ import annotations

import codecs
import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torchtfdata._formats.text import pieces as text
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property

ANY_NUMBER = 1 << 62  # Of fields.
PADDING = b" \t\x1a"  # What a blank line may hold. The last is the end-of-file mark of DOS.
_USUAL_DELIMITERS = b",;\t|"
_WITHOUT_QUOTES = "use_quote_delim=False if quotes mean nothing in this text"


class Flaw(NamedTuple):
    """What is wrong with a record, and at which of its fields, counting from 0."""

    place: int
    reason: str


@dataclasses.dataclass(frozen=True)
class Dialect:
    """With `spaced`, the spaces before a field are no part of it."""

    delimiter: bytes
    quotes: bool
    spaced: bool = False

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        """Its groups are what follows an opening quote, the closing quote, and an unquoted field."""
        ordinary = b"[^%s\r\n]" % re.escape(self.delimiter)
        opening = b'"' if self.quotes else b"(?!)"
        return re.compile(
            b'%s(?:%s([^"]*(?:"%s[^"]*)*)("?)|(%s*))' % (b" *" * self.spaced, opening, ordinary, ordinary)
        )

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        field = self._field.pattern
        return re.compile(b"%s(?:%s%s)*(?P<end>\r\n|\r|\n|)" % (field, re.escape(self.delimiter), field))

    def split(self, data: bytes, last: bool) -> tuple[np.ndarray, int]:
        """A `text.Splitter`."""
        if text.kernel is not None:
            is_long = len(data) > 2 * text.READ_BYTES  # Then counting costs less than room for a record in each byte.
            room = np.empty(text.count_lines(data, len(data)) + 1 if is_long else len(data), np.int64)
            count, used = text.kernel.split(data, self.delimiter[0], self.quotes, self.spaced, last, room)
            return room[:count].copy(), used
        spans, used = [], 0
        for match in self._record.finditer(data):
            if used == len(data) or (not last and match.end() == len(data) and not match["end"].endswith(b"\n")):
                break
            spans.append(used << 32 | match.start("end") - used)
            used = match.end()
        return np.array(spans, np.int64), used

    def fields(self, record: bytes) -> tuple[list[bytes], Flaw | None]:
        """The fields of a record of a file, as well as they can be read, and the first flaw in its quoting."""
        if not self.quotes or b'"' not in record:
            cells = record.split(self.delimiter)
            return [cell.lstrip(b" ") for cell in cells] if self.spaced else cells, None
        fields: list[bytes] = []
        position, flaw = 0, None
        while position <= len(record):
            field, reason, position = self._next_field(record, position)
            flaw = flaw or (Flaw(len(fields), reason) if reason else None)
            fields.append(field)
        return fields, flaw

    def leading_fields(self, record: bytes, limit: int) -> tuple[list[bytes], Flaw | None]:
        """Up to `limit` fields of any string, by `decode_csv`'s rules: line ends may come before a field only."""
        fields: list[bytes] = []
        position = 0
        while position < len(record) and len(fields) < limit:
            if record[position] in b"\r\n":
                position += 1
                continue
            field, reason, position = self._next_field(record, position)
            if reason or record[position - 1 : position] not in (self.delimiter, b""):
                return fields, Flaw(len(fields), reason or "a line end stands outside quotes")
            fields.append(field)
        if len(fields) < limit and record.endswith(self.delimiter):
            fields.append(b"")
        return fields, None

    def _next_field(self, record: bytes, position: int) -> tuple[bytes, str | None, int]:
        """The field, what is wrong with it, and where the next one starts."""
        match = self._field.match(record, position)
        assert match is not None  # It matches the empty string.
        quoted, closing, bare = match.groups()
        reason = None
        if quoted is None:
            if self.quotes and bare.lstrip(b" ").startswith(b'"'):
                reason = f"a space stands before an opening quote. Remove it, or pass {_WITHOUT_QUOTES}"
            elif self.quotes and b'"' in bare:
                reason = f"a quote stands inside an unquoted field. Quote the field, or pass {_WITHOUT_QUOTES}"
        elif b'"' in quoted.replace(b'""', b""):
            reason = f"a quote inside a quoted field is not doubled. Double it, or pass {_WITHOUT_QUOTES}"
        elif not closing:
            reason = f"a quoted field is never closed. Close it, or pass {_WITHOUT_QUOTES}"
        return bare if quoted is None else quoted.replace(b'""', b'"'), reason, match.end() + 1

    def is_blank(self, record: bytes) -> bool:
        """Whether it holds only spaces, or several cells of which all are empty, as spreadsheets leave them."""
        if record.strip(PADDING + self.delimiter + b'"'):
            return False
        cells, flaw = self.fields(record)
        return not flaw and not (b"".join(cells) if len(cells) > 1 else record).strip(PADDING)

    def with_spaces(self) -> Dialect:
        return dataclasses.replace(self, spaced=self.delimiter != b" ")

    def others(self) -> list[Dialect]:
        """The same with each of the other usual delimiters."""
        return [Dialect(bytes([byte]), self.quotes) for byte in _USUAL_DELIMITERS if byte != self.delimiter[0]]

    @property
    def argument(self) -> str:
        return f"field_delim={self.delimiter.decode()!r}"


@dataclasses.dataclass(frozen=True)
class Storage:
    """How a file holds its text. Only UTF-16 and UTF-32 are recoded, to UTF-8; other bytes are kept."""

    compression: str = ""
    buffer_size: int | None = None
    encoding: str = "utf-8"

    @property
    def recoded(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith(("utf-16", "utf-32"))

    def content(self, path: str) -> Iterator[bytes]:
        """The text, without a byte order mark."""
        content = text.read_content(path, self.compression, self.buffer_size)
        if self.recoded:
            content = (part.encode() for part in codecs.iterdecode(content, self.encoding))
        try:
            yield from text.plain_text(path, content, can_recode=True)
        except UnicodeError as error:
            raise InvalidArgumentError(f"{path} is not {self.encoding} text ({error}). Pass its encoding=.") from None


def without_blanks(piece: text.Piece, spans: np.ndarray, dialect: Dialect, empty_cells_too: bool) -> np.ndarray:
    """The spans of the records that are not empty; with `empty_cells_too`, that are not blank."""
    spans = spans[spans & text.LENGTH_MASK != 0]
    if not empty_cells_too:
        return spans
    data, is_filler = np.frombuffer(piece.data, np.uint8), np.zeros(256, np.bool_)
    is_filler[list(PADDING + dialect.delimiter + b'"')] = True
    starts, lasts = spans >> 32, (spans >> 32) + (spans & text.LENGTH_MASK) - 1
    suspects, offset = np.flatnonzero(is_filler[data[starts]] & is_filler[data[lasts]]), 1
    while len(suspects) > offset:  # Many rows of a quoted or sparse table start and end so. One step rules out many.
        suspects = suspects[is_filler[data[np.minimum(starts[suspects] + offset, lasts[suspects])]]]
        offset += 1
    blank = [row for row in suspects.tolist() if dialect.is_blank(piece.record(int(spans[row])))]
    return np.delete(spans, blank) if blank else spans
