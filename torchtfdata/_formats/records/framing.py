"""The frame around a record: length, checksum of the length, data, checksum of the data.

Each loop here has a twin in `native/_records.c`. Both stop at the first fault; `damage.py` explains it.
"""

from __future__ import annotations

import array
import struct
from typing import Any

import google_crc32c
import numpy as np

from torchtfdata._formats import native

HEADER_BYTES = 12
FRAME_BYTES = 16
MAX_RECORD_BYTES = 2**31 - 1

Blocks = tuple[tuple[int, bytes], ...]

_HEADER = struct.Struct("<QI")
_native = native.load("records")


def checksum(data: bytes) -> int:
    """CRC32C, rotated and offset as the format prescribes."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(record: bytes) -> bytes:
    if len(record) > MAX_RECORD_BYTES:
        raise ValueError(f"a record must be smaller than 2 GiB, but this one has {len(record)} bytes")
    header = _HEADER.pack(len(record), checksum(len(record).to_bytes(8, "little")))
    return b"".join((header, record, checksum(record).to_bytes(4, "little")))


def declared_length(data: bytes, position: int = 0) -> int | None:
    """The length in the header at `position`; None if that is cut short or fails its checksum."""
    if len(data) - position < HEADER_BYTES:
        return None
    length, stored = _HEADER.unpack_from(data, position)
    return length if checksum(data[position : position + 8]) == stored else None


def _intact_record(data: bytes, position: int) -> bytes | None:
    length = declared_length(data, position)
    if length is None or length > min(MAX_RECORD_BYTES, len(data) - position - FRAME_BYTES):
        return None
    end = position + HEADER_BYTES + length
    record = data[position + HEADER_BYTES : end]
    return record if checksum(record) == int.from_bytes(data[end : end + 4], "little") else None


def split(data: bytes) -> tuple[list[bytes], int]:
    """The complete, intact records that `data` begins with, and the bytes that they take up."""
    if _native:
        return _native.split(data)
    records, position = [], 0
    while (record := _intact_record(data, position)) is not None:
        records.append(record)
        position += len(record) + FRAME_BYTES
    return records, position


def walk(data: bytes, base: int, file_size: int) -> array.array[int]:
    """Where records end, by the headers in `data`, which is the part of a file from byte `base` on."""
    if _native:
        return array.array("q", _native.walk(data, base, file_size))
    ends, position = array.array("q"), 0
    while (length := declared_length(data, position)) is not None:
        position += length + FRAME_BYTES
        if length > MAX_RECORD_BYTES or base + position > file_size:
            break
        ends.append(base + position)
    return ends


def read_frames(file: Any, starts: np.ndarray, sizes: np.ndarray, held: Blocks, out: np.ndarray) -> list[int]:
    """Reads frames of an unbuffered local file into `out`, end to end. Returns the numbers of the bad ones.

    `held` has parts of the file that are in memory, by rising offset. Only the C loop is fast enough to gain by them.
    """
    if _native:
        return _native.read_frames(file.fileno(), starts, sizes, held, out)
    bad, position, view = [], 0, out.data
    for number, (start, size) in enumerate(zip(starts.tolist(), sizes.tolist())):
        file.seek(start)
        target, filled = view[position : position + size], 0
        while filled < size and (count := file.readinto(target[filled:])):
            filled += count
        record = _intact_record(bytes(target[:filled]), 0)
        if record is None or len(record) + FRAME_BYTES != size:
            bad.append(number)
        position += size
    return bad
