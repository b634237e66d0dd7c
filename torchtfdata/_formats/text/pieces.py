"""Text files as pieces that hold whole records.

A record's place in its piece is a span: one int64, with the start in its high half and the length in its low half.
"""

from __future__ import annotations

import codecs
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from torchtfdata._formats import native
from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import looks_like
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.strings import StringArray

kernel = native.load("csv")

READ_BYTES = 1 << 20
MAX_RECORD_BYTES = 1 << 29
LENGTH_MASK = (1 << 32) - 1

_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

# Takes text and whether the file ends there. Gives the spans of its whole records, and the bytes that they use up.
Splitter = Callable[[bytes, bool], tuple[np.ndarray, int]]


class Piece:
    """Whole records of a file, from line `first_line` on."""

    def __init__(self, path: str, data: bytes, first_line: int) -> None:
        self.path, self.data, self.first_line = path, data, first_line

    @cached_property
    def _line_ends(self) -> np.ndarray:
        text = np.frombuffer(self.data.replace(b"\r\n", b" \n"), np.uint8)
        return np.flatnonzero((text == ord("\n")) | (text == ord("\r")))

    def line(self, span: int) -> int:
        return self.first_line + int(self._line_ends.searchsorted(span >> 32))

    def origin(self, span: int) -> str:
        return f"{self.path}: line {self.line(span)}"

    def record(self, span: int) -> bytes:
        return self.data[span >> 32 : (span >> 32) + (span & LENGTH_MASK)]


def read_size(buffer_size: int | None) -> int:
    return min(max(buffer_size or 0, READ_BYTES), 16 * READ_BYTES)


def read_content(path: str, compression: str, buffer_size: int | None) -> Iterator[bytes]:
    with translated(path), files.open_decompressed(path, compression) as file:
        yield from iter(functools.partial(file.read, read_size(buffer_size)), b"")


def pieces(path: str, content: Iterator[bytes], split: Splitter) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece with the spans of its records, of which there is at least one."""
    held: list[bytes] = []
    line, size, scanned, last = 1, 0, 0, False
    while not last:
        held.append(more := next(content, b""))
        size, last = size + len(more), not more
        if not last and size < min(2 * scanned, MAX_RECORD_BYTES):  # A long record is not scanned over and over.
            continue
        data = b"".join(held)
        spans, used = split(data, last)
        if len(spans):
            yield Piece(path, data, line), spans
        line += data.count(b"\n", 0, used)
        if b"\r" in data:
            line += data.count(b"\r", 0, used) - data.count(b"\r\n", 0, used)
        held = [data[used:]]
        size = scanned = len(held[0])
        if size > MAX_RECORD_BYTES:
            raise InvalidArgumentError(
                f"{path}: line {line} starts a record of more than {MAX_RECORD_BYTES} bytes, which is the limit. "
                "The file is probably not text, or a quote is never closed."
            )


def gather(texts: list[bytes], which: np.ndarray, spans: np.ndarray) -> StringArray:
    """A copy of span `spans[i]` of `texts[which[i]]` for each `i`."""
    lengths = spans & LENGTH_MASK
    out: Any
    if kernel is None:
        places = zip(which.tolist(), (spans >> 32).tolist(), lengths.tolist())
        out = b"".join([texts[text][start : start + length] for text, start, length in places])
    else:
        out = np.empty(lengths.sum(), np.uint8)
        kernel.gather(texts, np.ascontiguousarray(which, np.int64), np.ascontiguousarray(spans), out)
    return StringArray.from_packed(out, lengths)


def wide_encoding(head: bytes) -> str | None:
    """The kind of UTF-16 or UTF-32 that a file's first bytes show, if any."""
    for mark, encoding in _WIDE_MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:8:2], head[1:8:2]
    if len(head) >= 8 and (all(even), all(odd)) == (not any(odd), not any(even)) and any(even) != any(odd):
        return "utf-16-le" if any(even) else "utf-16-be"
    return None


def hidden_compression(head: bytes) -> str | None:
    """Advice for a compressed file that was opened as plain."""
    found = looks_like(head)
    if found == "GZIP" or (found and head[:2] in (b"x\x01", b"x\x9c", b"x\xda")):  # Other ZLIB headers may be text.
        return f'it seems to be compressed. Pass compression_type="{found}"'
    return None


def lines(path: str, compression: str, buffer_size: int | None) -> Iterator[tuple[Piece, np.ndarray]]:
    """The lines of a file. As in TensorFlow, only a line feed ends one, and every carriage return is dropped."""

    def content() -> Iterator[bytes]:
        for number, data in enumerate(read_content(path, compression, buffer_size)):
            if not number and (doubt := _doubt_about_lines(data)):
                warnings.warn(f"{path} is probably misread: {doubt}.", stacklevel=1)
            if data := data.replace(b"\r", b""):
                yield data

    return pieces(path, content(), _split_lines)


def _doubt_about_lines(head: bytes) -> str | None:
    if encoding := wide_encoding(head):
        return f"it seems to be {encoding} text, whose lines cannot be split as bytes. Save it as UTF-8"
    if b"\n" not in head and b"\r" in head.rstrip():
        return "its lines end in carriage returns alone, so they are read as one. Save it with line feeds"
    return hidden_compression(head)


def _split_lines(data: bytes, last: bool) -> tuple[np.ndarray, int]:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")).astype(np.int64, copy=False)
    if last and data and not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    starts = np.concatenate([[0], ends + 1])
    return starts[:-1] << 32 | ends - starts[:-1], min(int(starts[-1]), len(data))
