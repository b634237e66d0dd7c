"""GZIP and ZLIB streams."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterator
from typing import Any

from isal import isal_zlib

from torchtfdata._values.errors import DataLossError

WINDOW_BITS = {"GZIP": 31, "ZLIB": 15}
_INPUT_BYTES, _SMALLEST_INPUT = 1 << 18, 1 << 16
_OUTPUT_BYTES, _SMALLEST_OUTPUT = 1 << 20, 1 << 17
_SHARED_BYTES = 8 << 20

_inflating: set[object] = set()


class BrokenStream(Exception):
    """Says what is wrong with a compressed stream, as the end of a sentence about its file."""


def looks_like(head: bytes) -> str:
    """The compression that a file's first bytes announce, or ""."""
    if head[:3] == b"\x1f\x8b\x08":
        return "GZIP"
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and not head[1] & 0x20 and (head[0] * 256 + head[1]) % 31 == 0
    return "ZLIB" if is_zlib else ""


def inflate(file: Any, compression: str) -> Iterator[bytes]:
    """Yields the pieces of a compressed file, none of them empty, up to any damage; then raises `BrokenStream`."""
    _inflating.add(token := object())
    try:
        yield from _inflate_up_to_damage(file, compression)
    finally:
        _inflating.discard(token)


def _piece_bytes() -> int:
    """Large pieces are faster, but each open file holds several, and a mixture may have hundreds open."""
    return max(_SMALLEST_OUTPUT, min(_OUTPUT_BYTES, _SHARED_BYTES // max(len(_inflating), 1)))


def _inflate_up_to_damage(file: Any, compression: str) -> Iterator[bytes]:
    delivered = 0
    try:
        for piece in _inflate_members(isal_zlib, _inputs(file, compression), compression):
            delivered += len(piece)
            yield piece
        return
    except isal_zlib.error as error:  # type: ignore[misc]
        if not file.seekable():
            raise _damaged(compression, error) from None
    # A call that fails drops what it had inflated, so go over the input again, its last part byte by byte.
    failed_at = file.tell()
    file.seek(0)
    try:
        for piece in _inflate_members(zlib, _inputs(file, compression, failed_at), compression):
            if len(piece) > delivered:
                yield piece[delivered:]
            delivered = max(delivered - len(piece), 0)
    except zlib.error as error:
        raise _damaged(compression, error) from None


def _damaged(compression: str, error: Exception) -> BrokenStream:
    return BrokenStream(
        f"its {compression} stream is damaged ({error}). Bytes probably changed on the disk or in a copy"
    )


def _inputs(file: Any, compression: str, slow_until: int = 0) -> Iterator[bytes]:
    position = 0
    while data := file.read1(min(_INPUT_BYTES, max(_piece_bytes() // 4, _SMALLEST_INPUT))):
        if not position and len(data) > 2 and (found := looks_like(data)) != compression:
            kind = f"compressed with {found}" if found else "not compressed"
            raise BrokenStream(
                f'it was opened as {compression}, but seems to be {kind}. Pass compression_type="{found}"'
            )
        if slow_until - _INPUT_BYTES - len(data) < position < slow_until:
            yield from (data[i : i + 1] for i in range(len(data)))
        else:
            yield data
        position += len(data)


def _inflate_members(library: Any, inputs: Iterator[bytes], compression: str) -> Iterator[bytes]:
    member = None
    for data in inputs:
        more = True
        while more:
            if member is None:
                data = data.lstrip(b"\0")  # Tape tools pad the last member.
                if not data:
                    break
                member = library.decompressobj(WINDOW_BITS[compression])
            if piece := member.decompress(data, most := _piece_bytes()):
                yield piece
            if member.eof:
                data, member = member.unused_data, None
            else:
                data = member.unconsumed_tail
                more = bool(data) or len(piece) == most
    if member is not None:
        raise BrokenStream(
            f"its {compression} stream is cut short. The writer was probably not closed, or a copy was interrupted"
        )


class _Inflating(io.RawIOBase):
    def __init__(self, file: Any, path: str, compression: str) -> None:
        self._file, self._path = file, path
        self._pieces = inflate(file, compression)
        self._piece = memoryview(b"")
        self._position = 0
        self._failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._piece and self._failure is None:
            try:
                self._piece = memoryview(next(self._pieces, b""))
            except BrokenStream as error:
                where = f"{self._path} cannot be read past byte {self._position} of its content"
                self._failure = DataLossError(f"{where}: {error}.")
            except Exception as error:
                self._failure = error
        if self._failure is not None:  # Kept, because a generator that has raised looks like one that has ended.
            raise self._failure
        count = min(len(buffer), len(self._piece))
        buffer[:count], self._piece = self._piece[:count], self._piece[count:]
        self._position += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


class Decompressed(io.BufferedReader):
    """The content of a compressed file. At damage, `read(n)` returns the good bytes and the next call raises."""

    def __init__(self, file: Any, path: str, compression: str) -> None:
        super().__init__(_Inflating(file, path, compression), 1 << 16)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return super().read()
        pieces = []
        try:
            while size and (piece := self.read1(min(size, _OUTPUT_BYTES))):
                pieces.append(piece)
                size -= len(piece)
        except DataLossError:
            if not pieces:
                raise
        return b"".join(pieces)
