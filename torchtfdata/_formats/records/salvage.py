"""Reading a damaged TFRecord file to its end: every intact record, and every stretch that is not one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import BrokenStream, inflate, looks_like
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.records import damage, framing, tfrecord
from torchtfdata._formats.records.framing import FRAME_BYTES, HEADER_BYTES, MAX_RECORD_BYTES, declared_length

_READ_BYTES = 1 << 20
_SEARCH_BYTES = 1 << 16


class Fault(NamedTuple):
    """A stretch of a file that is not an intact record.

    Attributes:
        record: How many records come before it. Each earlier fault counts as one, though it may have hidden more.
        offset: Where it starts; in a compressed file, within the content.
        size: The bytes up to the next header or the end; None where a compressed stream breaks off.
        kind: "data", "header", "cut", "stream" or "format".
        problem: What is wrong, in words.
    """

    record: int
    offset: int
    size: int | None
    kind: str
    problem: str


def compression_of(path: str) -> str:
    """As `tfrecord.detect_compression`, but a damaged first header is not taken for ZLIB's two-byte signature."""
    compression = tfrecord.detect_compression(path)
    if compression == "ZLIB":
        with translated(path), files.open_file(path) as file:
            if files.read_at(file, 4, 4) == bytes(4):  # The upper half of a record's length.
                return ""
    return compression


def scan(path: str, compression: str, progress: Callable[[int], Any]) -> Iterator[list[bytes] | Fault]:
    """Yields lists of intact records and the faults between them, in order. It trusts no index.

    `progress` is told how many more bytes of the file have been read.
    """
    with translated(path), tfrecord.open_records(path) as file:
        window, number = _Window(_pieces(file, compression, progress)), 0
        while window.holds(1):
            length = window.declared_length(0)
            complete = length is not None and length <= MAX_RECORD_BYTES and window.holds(length + FRAME_BYTES)
            records, used = framing.split(window.data)
            if records:
                window.drop(used)
                number += len(records)
                yield records
                continue
            fault = _pass_fault(window, number, length, complete)
            if window.broken and fault.kind == "cut" and not window.data:  # The broken stream is the cause.
                yield Fault(number, fault.offset, None, "stream", str(window.broken))
                return
            yield fault
            number += 1
        if window.broken:
            yield Fault(number, window.offset, None, "stream", str(window.broken))


def _pieces(file: Any, compression: str, progress: Callable[[int], Any]) -> Iterator[bytes]:
    reported = 0
    for piece in inflate(file, compression) if compression else iter(lambda: file.read1(_READ_BYTES), b""):
        if (position := file.tell()) > reported:
            progress(position - reported)
            reported = position
        yield piece


class _Window:
    """`data` is the content from `offset` on, as far as it has been needed."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self.data, self.offset = b"", 0
        self.broken: BrokenStream | None = None

    def holds(self, size: int) -> bool:
        """Reads on until `data` has `size` bytes, or the content ends."""
        parts, held = [self.data] if self.data else [], len(self.data)
        try:
            while held < size and (piece := next(self._pieces, b"")):
                parts.append(piece)
                held += len(piece)
        except BrokenStream as problem:
            self.broken = problem
        self.data = b"".join(parts)
        return held >= size

    def drop(self, size: int) -> None:
        self.data, self.offset = self.data[size:], self.offset + size

    def declared_length(self, position: int) -> int | None:
        self.holds(position + HEADER_BYTES)
        return declared_length(self.data, position)

    def drop_to_header(self) -> None:
        while self.holds(HEADER_BYTES):
            searched = min(len(self.data), _SEARCH_BYTES)
            if (found := _first_header(self.data, searched)) is not None:
                return self.drop(found)
            self.drop(searched - HEADER_BYTES + 1)
        self.drop(len(self.data))


def _pass_fault(window: _Window, number: int, length: int | None, complete: bool) -> Fault:
    """Moves the window from a bad record to the next header."""
    offset = window.offset
    kind, problem = _describe(window.data[: damage.HEAD_BYTES], len(window.data), offset, length, complete)
    end = (length or 0) + FRAME_BYTES
    if complete and (window.declared_length(end) is not None or len(window.data) == end):
        window.drop(end)  # Its data is not searched, as that may itself look like records.
    else:
        window.drop(1)
        window.drop_to_header()
    return Fault(number, offset, window.offset - offset, kind, problem)


def _describe(head: bytes, held: int, offset: int, length: int | None, complete: bool) -> tuple[str, str]:
    if complete:
        return "data", f"its {length} bytes of data fail their checksum"
    if length is not None and length > MAX_RECORD_BYTES:
        return "header", f"it declares {length} bytes of data, but a record must be under 2 GiB"
    if length is not None:
        return "cut", f"it is cut short: it needs {length + FRAME_BYTES} bytes, but only {held} remain"
    if not offset and (other := damage.other_file("", head)):
        return "format", str(other).partition("is not a record: ")[2].removesuffix(".")
    if not offset and looks_like(head) == "GZIP":
        return "format", "the file was compressed twice. Unpack it once"
    if held < HEADER_BYTES:
        return "cut", f"it is cut short: only {held} of its {HEADER_BYTES} header bytes remain"
    doubt = "" if offset else ". This is not a TFRecord file, or its first bytes are damaged"
    return "header", f"its header fails its checksum{doubt}"


@functools.cache
def _length_crcs() -> np.ndarray:
    """By place and value, the CRC of a length with that one byte set. A CRC is affine, so these combine by XOR."""
    crcs = [
        [google_crc32c.value((byte << 8 * place).to_bytes(8, "little")) for byte in range(256)] for place in range(4)
    ]
    table = np.array(crcs, np.uint32)
    table[1:] ^= table[0, 0]
    return table


def _first_header(data: bytes, size: int) -> int | None:
    """Where the first header that passes its checksum starts, within `data[:size]`."""
    words = np.ndarray(size - 3, "<u4", data, strides=(1,))
    starts = np.flatnonzero(words[4:-4] == 0)
    lengths, crcs = words[starts], np.zeros(len(starts), np.uint32)
    for place, table in enumerate(_length_crcs()):
        crcs ^= table[lengths >> 8 * place & 255]
    found = starts[(crcs >> 15 | crcs << 17) + np.uint32(0xA282EAD8) == words[starts + 8]]
    return int(found[0]) if len(found) else None
