"""Text files as pieces that hold whole records.

A record's place in its piece is a span: one int64, with the start in its high half and the length in its low half.
"""

from __future__ import annotations

import codecs
import functools
import itertools
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from torchtfdata._formats import native
from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import WINDOW_BITS, looks_like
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
_OTHER_FILES = {
    "a workbook or a zip archive. Export or unpack it as text": rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1",
    "a Parquet file. Export it as text": rb"PAR1\x15",
    "compressed with bzip2. Unpack it": rb"BZh\d1AY&SY",
    "compressed with xz. Unpack it": rb"\xfd7zXZ\0",
    "compressed with Zstandard. Unpack it": rb"\(\xb5/\xfd",
    "a Git LFS pointer. Fetch its content with `git lfs pull`": rb"version https://git-lfs\.github\.com/spec/",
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


def count_lines(data: bytes, end: int) -> int:
    """The line ends, of any kind, before `end`."""
    feeds = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:end] == ord("\n")))  # `bytes.count` is far slower.
    return feeds + data.count(b"\r", 0, end) - data.count(b"\r\n", 0, end) if b"\r" in data else feeds


def pieces(path: str, content: Iterator[bytes], split: Splitter, line: int = 1) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece with the spans of its records, of which there is at least one."""
    held: list[bytes] = []
    size, scanned, last = 0, 0, False
    while not last:
        held.append(more := next(content, b""))
        size, last = size + len(more), not more
        if not last and size < min(2 * scanned, MAX_RECORD_BYTES):  # A long record is not scanned over and over.
            continue
        data = b"".join(held)
        spans, used = split(data, last)
        if len(spans):
            yield Piece(path, data, line), spans
        line += len(spans) if split is _split_lines else count_lines(data, used)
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


def plain_text(
    path: str, content: Iterator[bytes], can_inflate: bool = True, can_recode: bool = False
) -> Iterator[bytes]:
    """The content without a byte order mark. A file whose first bytes announce something else is refused."""
    head = next(content, b"")
    kind = next((kind for kind, start in _OTHER_FILES.items() if re.match(start, head)), None)
    if encoding := next((encoding for mark, encoding in _WIDE_MARKS.items() if head.startswith(mark)), None):
        other_way = f', or pass encoding="{encoding}" to make_csv_dataset' if can_recode else ""
        kind = f"{encoding} text. Save it as UTF-8{other_way}"
    elif found := compression_of(head):
        kind = f"compressed with {found}. " + (f'Pass compression_type="{found}"' if can_inflate else "Unpack it")
    if kind:
        raise InvalidArgumentError(f"{path}: line 1, column 1: this is {kind}.")
    yield from filter(None, [head.removeprefix(codecs.BOM_UTF8)])
    yield from content


def compression_of(head: bytes) -> str:
    """The compression that a file's first bytes show, if any."""
    if (found := looks_like(head)) != "ZLIB":
        return found
    try:  # Text may start with the two bytes of a ZLIB header, as "x^2" does.
        stream = zlib.decompressobj(WINDOW_BITS[found])
        stream.decompress(head, 16 * READ_BYTES)
    except zlib.error:
        return ""
    return found if stream.eof or len(head) >= READ_BYTES else ""


def with_line_feeds(content: Iterator[bytes]) -> Iterator[bytes]:
    """Carriage returns end the lines of a file whose first part has no line feed between any."""
    head = next(content, b"")
    ends_in_returns, had_return = b"\r" in (inner := head.rstrip()) and b"\n" not in inner, False
    for data in itertools.chain([head], content):
        if ends_in_returns:
            data, had_return = data.removeprefix(b"\n" * had_return), data.endswith(b"\r")
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield data


def lines(path: str, compression: str, buffer_size: int | None) -> Iterator[tuple[Piece, np.ndarray]]:
    """The lines of a file. As in TensorFlow, a carriage return that ends no line is dropped."""
    content = with_line_feeds(plain_text(path, read_content(path, compression, buffer_size)))
    return pieces(path, filter(None, (data.replace(b"\r", b"") for data in content)), _split_lines)


def _split_lines(data: bytes, last: bool) -> tuple[np.ndarray, int]:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")).astype(np.int64, copy=False)
    if last and data and not data.endswith(b"\n"):
        ends = np.append(ends, len(data))
    starts = np.concatenate([[0], ends + 1])
    return starts[:-1] << 32 | ends - starts[:-1], min(int(starts[-1]), len(data))
