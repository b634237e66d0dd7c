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

_PADDING = b" \t\x1a"  # What a blank line may hold. The last is the end-of-file mark of DOS.
_USUAL_DELIMITERS = b",;\t|"
_WITHOUT_QUOTES = "use_quote_delim=False if quotes mean nothing in this text"


class Flaw(NamedTuple):
    """What is wrong with a record, and at which of its fields, counting from 0."""

    place: int
    reason: str


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: bytes
    quotes: bool

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        """Its groups are what follows an opening quote, the closing quote, and an unquoted field."""
        ordinary = b"[^%s\r\n]" % re.escape(self.delimiter)
        opening = b'"' if self.quotes else b"(?!)"
        return re.compile(b'(?:%s([^"]*(?:"%s[^"]*)*)("?)|(%s*))' % (opening, ordinary, ordinary))

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        field = self._field.pattern
        return re.compile(b"%s(?:%s%s)*(?P<end>\r\n|\r|\n|)" % (field, re.escape(self.delimiter), field))

    def split(self, data: bytes, last: bool) -> tuple[np.ndarray, int]:
        """A `text.Splitter`."""
        if text.kernel is not None:
            room = np.empty(len(data), np.int64)
            count, used = text.kernel.split(data, self.delimiter[0], self.quotes, last, room)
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
            return record.split(self.delimiter), None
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
            head = next(content, b"")
            if reason := _not_csv(head):
                raise InvalidArgumentError(f"{path}: line 1, column 1: {reason}.")
            if head := head.removeprefix(codecs.BOM_UTF8):
                yield head
            yield from content
        except UnicodeError as error:
            raise InvalidArgumentError(f"{path} is not {self.encoding} text ({error}). Pass its encoding=.") from None


def _not_csv(head: bytes) -> str | None:
    if encoding := text.wide_encoding(head):
        return f'the text seems to be {encoding}. Save it as UTF-8, or pass encoding="{encoding}" to make_csv_dataset'
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15")):
        return "this is a workbook, a zip archive or a Parquet file. Export or unpack it as CSV"
    return text.hidden_compression(head)


def without_blanks(piece: text.Piece, spans: np.ndarray, dialect: Dialect, padded_too: bool) -> np.ndarray:
    """The spans of the records that are not empty; with `padded_too`, that hold more than spaces."""
    spans = spans[spans & text.LENGTH_MASK != 0]
    if not padded_too:
        return spans
    padding, data, starts = _PADDING.replace(dialect.delimiter, b""), np.frombuffer(piece.data, np.uint8), spans >> 32
    suspects = np.flatnonzero((data[starts] <= ord(" ")) & (data[starts + (spans & text.LENGTH_MASK) - 1] <= ord(" ")))
    blank = [row for row in suspects.tolist() if not piece.record(int(spans[row])).strip(padding)]
    return np.delete(spans, blank) if blank else spans
