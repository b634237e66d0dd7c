"""Reading and writing TFRecord files from start to end."""

from __future__ import annotations

import os
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import BrokenStream, inflate, looks_like
from torchtfdata._formats.filesystems.file_errors import translate, translated
from torchtfdata._formats.filesystems.remote import RemoteReader
from torchtfdata._formats.records import damage, framing, index_store
from torchtfdata._formats.records.framing import FRAME_BYTES, HEADER_BYTES, MAX_RECORD_BYTES, declared_length
from torchtfdata._values.errors import FailedPreconditionError

_READ_BYTES = 1 << 20
_LARGEST_READ = 1 << 24


def open_records(path: str) -> Any:
    """Opens a file of records. A pipe would seem empty, and could be read only once."""
    if files.is_local(path) and not os.path.isfile(path) and os.path.exists(path) and path != os.devnull:
        raise FailedPreconditionError(f"{path} is {'a directory' if os.path.isdir(path) else 'not a regular file'}")
    return files.open_file(path)


def _compression_of(file: Any) -> str:
    head = files.read_at(file, 0, HEADER_BYTES)
    # The checksum decides first: a plain file's first length can look like either magic number.
    return "" if declared_length(head) is not None else looks_like(head)


def detect_compression(path: Any) -> str:
    """Whether a TFRecord file is "GZIP", "ZLIB" or plain ("")."""
    path = files.as_path(path)
    with translated(path), open_records(path) as file:
        return _compression_of(file)


def stream_records(
    path: Any, compression: str | None, start: int = 0, buffer_size: int | None = None, stop: int | None = None
) -> Iterator[list[bytes]]:
    """Yields a file's records in lists of up to about 1 MB, none empty, with both checksums verified.

    At damage it yields the records before it, then raises `DataLossError`.

    Args:
        path: A local or remote file.
        compression: "", "GZIP", "ZLIB", or None to detect it.
        start: The first record wanted. A plain file with a known index is entered there.
        buffer_size: Bytes for each read of a plain file; kept between 1 and 16 MiB.
        stop: The record to end before. With a known index, nothing beyond it is fetched.
    """
    path = files.as_path(path)
    files.check_compression(compression or "")
    expected = None
    with translated(path), open_records(path) as file:
        if compression is None:
            compression = _compression_of(file)
        number = offset = 0
        if not compression and (start or stop is not None):
            index = index_store.find(path, files.fingerprint(path), with_bounds=True)
            if index is not None and index.bounds is not None:
                number = min(start, index.records)
                expected = index.records
                offset = int(index.bounds[number])
                if stop is not None and isinstance(file.raw, RemoteReader):
                    file.raw.stop = int(index.bounds[min(stop, index.records)])
        read_bytes = min(max(buffer_size or 0, _READ_BYTES), _LARGEST_READ)
        for records in _frames(file, path, compression, number, offset, read_bytes, expected):
            wanted = records[max(start - number, 0) : None if stop is None else max(stop - number, 0)]
            number += len(records)
            if wanted:
                yield wanted
            # A reader of the last records goes on to the end, where the count and a gzip checksum are checked.
            if stop is not None and number >= stop and (expected is None or stop < expected):
                return


def _frames(
    file: Any, path: str, compression: str, number: int, offset: int, read_bytes: int, expected: int | None
) -> Iterator[list[bytes]]:
    file.raw.seek(offset)
    pieces = inflate(file, compression) if compression else iter(lambda: file.read1(read_bytes), b"")
    held: list[bytes] = []
    size, needed = 0, HEADER_BYTES

    def fault(remaining: int) -> Exception:
        head = b"".join(piece[: damage.HEAD_BYTES] for piece in held[: damage.HEAD_BYTES])
        return damage.bad_record(path, number, offset, head, remaining, compression)

    try:
        for piece in pieces:
            held.append(piece)
            size += len(piece)
            if size < needed:
                continue
            data = b"".join(held)
            held.clear()
            records, used = framing.split(data)
            held.append(data := data[used:])
            size, number, offset = len(data), number + len(records), offset + used
            if records:
                yield records
            needed = HEADER_BYTES
            if size >= HEADER_BYTES:
                length = declared_length(data)
                if length is None or length > MAX_RECORD_BYTES or length + FRAME_BYTES <= size:
                    raise fault(size)
                needed = length + FRAME_BYTES
                # A file that is being written may have grown, so its size is asked for anew.
                if not compression and needed > (remaining := files.size_of(file) - offset):
                    raise fault(remaining)
    except BrokenStream as problem:
        other = None if offset else damage.other_file(path, files.read_at(file, 0, damage.HEAD_BYTES))
        raise other or damage.broken_stream(path, number, offset, compression, problem) from None
    if size:
        raise fault(size)
    if expected not in (None, number):
        raise damage.wrong_count(path, number, offset, compression, expected)


class RecordWriter:
    """Frames records into a new file, through `compressor` (as from `zlib.compressobj`) if there is one."""

    def __init__(self, path: Any, compressor: Any = None) -> None:
        self._compressor = compressor
        self.path = files.as_path(path)
        self._file = files.open_file(self.path, "wb")
        # Programs written for TensorFlow often leave the closing to collection or exit.
        self._finish = weakref.finalize(self, _finish, self._file, self.path, compressor, os.getpid())

    def _open_file(self) -> Any:
        if not self._finish.alive:
            raise FailedPreconditionError(f"{self.path}: the writer is closed")
        return self._file

    def write(self, record: bytes) -> None:
        file, data = self._open_file(), framing.frame(record)
        try:
            file.write(self._compressor.compress(data) if self._compressor else data)
        except OSError as error:
            raise translate(error, self.path) from error

    def flush(self) -> None:
        file = self._open_file()
        with translated(self.path):
            if self._compressor:
                file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            file.flush()

    def close(self) -> None:
        if self._finish.detach():
            _finish(self._file, self.path, self._compressor, os.getpid())


def _finish(file: Any, path: str, compressor: Any, process: int) -> None:
    if process == os.getpid():  # A fork's copy must not end the parent's stream.
        with translated(path), file:
            if compressor:
                file.write(compressor.flush())
