"""GZIP and ZLIB streams that several threads compress."""

from __future__ import annotations

import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_PIECE_BYTES, _WINDOW_BYTES = 1 << 18, 1 << 15
_PIECES_FOR_EACH_THREAD = 4
_HEADERS = {"GZIP": b"\x1f\x8b\x08\0\0\0\0\0\0\xff", "ZLIB": b"\x78\x9c"}
_LAST_BLOCK = b"\x03\0"


class ThreadedCompressor:
    """Stands in for a `zlib.compressobj`. Pieces that end on a byte's edge make one ordinary stream together."""

    def __init__(self, compression: str, threads: int) -> None:
        self._is_gzip, self._threads, self._header = compression == "GZIP", threads, _HEADERS[compression]
        self._checksum, self._size = 0 if self._is_gzip else 1, 0
        self._waiting, self._window = bytearray(), b""

    def compress(self, data: Any) -> bytes:
        self._waiting += data
        return self._drained() if len(self._waiting) >= _PIECE_BYTES * _PIECES_FOR_EACH_THREAD * self._threads else b""

    def flush(self) -> bytes:
        body = self._drained() + _LAST_BLOCK
        return body + (
            struct.pack("<II", self._checksum, self._size % 2**32)
            if self._is_gzip
            else struct.pack(">I", self._checksum)
        )

    def _drained(self) -> bytes:
        data, first, header = memoryview(self._window + self._waiting), len(self._window), self._header

        def deflate(start: int) -> bytes:
            compressor = zlib.compressobj(wbits=-15, memLevel=9, zdict=data[max(start - _WINDOW_BYTES, 0) : start])
            return compressor.compress(data[start : start + _PIECE_BYTES]) + compressor.flush(zlib.Z_SYNC_FLUSH)

        with ThreadPoolExecutor(self._threads, "torchtfdata-deflate") as pool:
            pieces = list(pool.map(deflate, range(first, len(data), _PIECE_BYTES)))
        self._checksum = (zlib.crc32 if self._is_gzip else zlib.adler32)(self._waiting, self._checksum)
        self._size += len(self._waiting)
        self._waiting, self._window, self._header = bytearray(), bytes(data[-_WINDOW_BYTES:]), b""
        return b"".join([header, *pieces])
