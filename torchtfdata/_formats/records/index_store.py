"""Where what is known about a file's records is kept: in memory, in the user's cache, and beside the file."""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import itertools
import os
import struct
import tempfile
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats.filesystems import files, partials, remote
from torchtfdata._formats.records.damage import INDEX_MAGIC
from torchtfdata._formats.records.framing import FRAME_BYTES, HEADER_BYTES, MAX_RECORD_BYTES, declared_length
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.errors import OpError
from torchtfdata._values.processes import new_lock

VERSION = 1
MEMORY_BYTES = 64 << 20
MOST_HELD_RECORDS = 1 << 20  # The offsets of a local file with more go to and from the cache in pieces.
WORTH_STORING_BYTES = 1 << 20  # A smaller local file is scanned about as fast as its index is read.

_COMPRESSIONS = ("", "GZIP", "ZLIB")
_HEADER = struct.Struct("<8sIIQ16s")  # Magic, version, compression, records, digest of the file's identity.
_ENTRY_BYTES = 512
_PIECE_BYTES = 1 << 18


class Index(NamedTuple):
    """`bounds` has each record's offset, then the file's size. Compressed files have none."""

    compression: str
    records: int
    bounds: np.ndarray | None


def _digest(text: str) -> bytes:
    return hashlib.sha256(os.fsencode(text)).digest()[:16]


def _sealed(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "little")


def encode(index: Index, identity: str) -> bytes:
    header = _HEADER.pack(
        INDEX_MAGIC, VERSION, _COMPRESSIONS.index(index.compression), index.records, _digest(identity)
    )
    return _sealed(header) + (b"" if index.bounds is None else _sealed(np.diff(index.bounds).astype("<u4").tobytes()))


def decode(file: Any, identity: str, with_bounds: bool) -> Index | None:
    """None if the index is damaged, of another version, or made for another file."""
    header = file.read(_HEADER.size + 4)
    if header != _sealed(header[: _HEADER.size]):
        return None
    magic, version, kind, records, digest = _HEADER.unpack_from(header.ljust(_HEADER.size))
    if (magic, version, digest) != (INDEX_MAGIC, VERSION, _digest(identity)) or kind >= len(_COMPRESSIONS):
        return None
    if kind or not with_bounds:
        return Index(_COMPRESSIONS[kind], records, None)
    body = file.read()
    if len(body) != 4 * records + 4 or body != _sealed(body[:-4]):
        return None
    return Index("", records, splits_of(np.frombuffer(body, "<u4", records)))


class _Memory:
    """The indexes used most recently, up to `MEMORY_BYTES`."""

    def __init__(self) -> None:
        self.entries: collections.OrderedDict[str, tuple[str, Index]] = collections.OrderedDict()
        self.size = 0
        self.lock = new_lock()

    def get(self, path: str, fingerprint: str) -> Index | None:
        with self.lock:
            found, index = self.entries.get(path, (None, None))
            if found != fingerprint:
                return None
            self.entries.move_to_end(path)
            return index

    def put(self, path: str, fingerprint: str, index: Index) -> None:
        if self._cost(index) > MEMORY_BYTES:
            index = index._replace(bounds=None)
        with self.lock:
            if path in self.entries:
                self.size -= self._cost(self.entries.pop(path)[1])
            self.entries[path] = fingerprint, index
            self.size += self._cost(index)
            while self.size > MEMORY_BYTES and self.entries:
                self.size -= self._cost(self.entries.popitem(last=False)[1][1])

    @staticmethod
    def _cost(index: Index) -> int:
        return _ENTRY_BYTES + (0 if index.bounds is None else index.bounds.nbytes)


_memory = _Memory()


def _absolute(path: str) -> str:
    return os.path.abspath(path) if files.is_local(path) else path


def _cache_path(path: str) -> str:
    return str(files.cache_folder() / f"index-v{VERSION}" / _digest(_absolute(path)).hex())


def _worth_storing(path: str) -> bool:
    return not files.is_local(path) or files.status(path).length >= WORTH_STORING_BYTES


def own_index_path(path: str) -> str:
    """It starts with a dot so that a pattern like `train-*` does not take it for data."""
    return files.beside(path, f".{os.path.basename(path)}.index")


def find(path: str, fingerprint: str, with_bounds: bool) -> Index | None:
    """What is known about the file as it is now, without scanning it."""
    index = _memory.get(_absolute(path), fingerprint)
    if index is not None and (index.bounds is not None or index.compression or not with_bounds):
        return index
    index = None
    with contextlib.suppress(OSError), open(_cache_path(path), "rb") as file:
        index = decode(file, fingerprint, with_bounds)
    if index is not None:
        _memory.put(_absolute(path), fingerprint, index)
    elif (index := _find_beside(path)) is not None:
        _memory.put(_absolute(path), fingerprint, index)  # Not stored: deleting a stale one must be the end of it.
    return index


def remember(path: str, fingerprint: str, index: Index) -> None:
    _memory.put(_absolute(path), fingerprint, index)
    with contextlib.suppress(OpError, OSError):  # The cache only saves time.
        if _worth_storing(path):
            files.make_folders(os.path.dirname(_cache_path(path)))
            with partials.atomic_write(_cache_path(path)) as file:
                file.write(encode(index, fingerprint))


def known_ends(path: str, fingerprint: str) -> Iterator[np.ndarray] | None:
    """Where the records of a plain file end, in pieces, if that is known without a scan."""
    index = find(path, fingerprint, with_bounds=False)
    if index is not None and index.bounds is None and index.records > MOST_HELD_RECORDS and not index.compression:
        pieces = _stored_ends(_cache_path(path), fingerprint)
        with contextlib.suppress(OSError, StopIteration):
            return itertools.chain([next(pieces)], pieces)
    if index is not None and index.bounds is None:
        index = find(path, fingerprint, with_bounds=True)
    return None if index is None or index.bounds is None else _in_pieces(index.bounds[1:])


def _in_pieces(ends: np.ndarray) -> Iterator[np.ndarray]:
    return (ends[first : first + _PIECE_BYTES // 4] for first in range(0, len(ends), _PIECE_BYTES // 4))


def _pieces_of(file: Any, start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    for done in range(0, size, _PIECE_BYTES):
        yield file.read(min(_PIECE_BYTES, size - done))


def _checksum(pieces: Iterator[bytes]) -> bytes:
    return functools.reduce(lambda crc, piece: zlib.crc32(piece, crc), pieces, 0).to_bytes(4, "little")


def _stored_ends(stored: str, fingerprint: str) -> Iterator[np.ndarray]:
    """Nothing if the index is damaged. It stays open, so it may be deleted or replaced meanwhile."""
    with open(stored, "rb") as file:
        index, end = decode(file, fingerprint, with_bounds=False), 0
        body = file.tell(), 4 * index.records if index else 0
        if index is not None and _checksum(_pieces_of(file, *body)) == file.read(5):
            for piece in _pieces_of(file, *body):
                ends = end + np.cumsum(np.frombuffer(piece, "<u4"), dtype=np.int64)
                end = ends[-1]
                yield ends


def remembering(path: str, fingerprint: str, scan: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Passes on the ends that a scan of a plain local file finds, and remembers them if it comes to its end."""
    stored, end, records = _cache_path(path), 0, 0
    sizes = tempfile.SpooledTemporaryFile(4 * MOST_HELD_RECORDS, dir=os.path.dirname(stored))  # noqa: SIM115
    try:
        for ends in scan:
            records += len(ends)
            with contextlib.suppress(OpError, OSError):  # The cache only saves time.
                if records > MOST_HELD_RECORDS:
                    files.make_folders(os.path.dirname(stored))
                if sizes.tell() == 4 * (records - len(ends)):  # No write has failed.
                    sizes.write(np.diff(ends, prepend=end).astype("<u4").tobytes())
            end = ends[-1]
            yield ends
        if records <= MOST_HELD_RECORDS:
            sizes.seek(0)
            return remember(path, fingerprint, Index("", records, splits_of(np.frombuffer(sizes.read(), "<u4"))))
        _memory.put(_absolute(path), fingerprint, index := Index("", records, None))
        with contextlib.suppress(OpError, OSError):
            if sizes.tell() == 4 * records:
                with partials.atomic_write(stored) as file:
                    file.write(encode(index, fingerprint))
                    file.writelines(_pieces_of(sizes, 0, 4 * records))
                    file.write(_checksum(_pieces_of(sizes, 0, 4 * records)))
    finally:
        with contextlib.suppress(OSError):  # It flushes, perhaps to a full disk.
            sizes.close()


@contextlib.contextmanager
def scan_lock(path: str) -> Iterator[None]:
    """Keeps other processes from scanning the same file, where the cache can hold a lock."""
    import filelock

    with contextlib.ExitStack() as held:
        with contextlib.suppress(OpError, OSError, NotImplementedError):
            if _worth_storing(path):
                files.make_folders(os.path.dirname(_cache_path(path)))
                held.enter_context(filelock.FileLock(f"{_cache_path(path)}.lock"))
        yield


def _find_beside(path: str) -> Index | None:
    own, stem = own_index_path(path), os.path.splitext(path)[0]
    texts = (f"{base}.{suffix}" for base in (path, stem) for suffix in ("idx", "index", "tfindex"))
    if remote.is_web(path) and "?" in path:  # A signed address is good for one file only.
        return None
    for candidate in dict.fromkeys((own, *texts)):
        if candidate == path or (files.is_local(path) and not os.path.isfile(candidate)):
            continue
        with contextlib.suppress(OpError), files.open_file(candidate) as file, files.open_file(path) as data:
            index = decode(file, files.content_mark(data), True) if candidate == own else _decode_text(file)
            if index is not None and (index.bounds is None or _fits(index.bounds, data)):
                return index
    return None


def _decode_text(file: Any) -> Index | None:
    """DALI's tfrecord2idx and the tfrecord package write a line of offset and frame size for each record."""
    if not file.peek(2).startswith(b"0 "):
        return None
    try:
        offsets, sizes = np.loadtxt(file, np.int64, ndmin=2).T
    except ValueError:
        return None
    bounds = splits_of(sizes)
    return Index("", len(sizes), bounds) if np.array_equal(offsets, bounds[:-1]) else None


def _fits(bounds: np.ndarray, data: Any) -> bool:
    """Whether the frames cover the file exactly, and a sample of them match their headers.

    Reading checks every other one, so an index that passes by chance ends in an error, not in lost records.
    """
    sizes = np.diff(bounds)
    if bounds[-1] != files.size_of(data) or ((sizes < FRAME_BYTES) | (sizes > MAX_RECORD_BYTES + FRAME_BYTES)).any():
        return False
    sample = np.linspace(0, len(sizes) - 1, min(len(sizes), 8)).astype(np.int64)
    headers = (files.read_at(data, offset, HEADER_BYTES) for offset in bounds[sample].tolist())
    return all(declared_length(header) == size - FRAME_BYTES for header, size in zip(headers, sizes[sample].tolist()))
