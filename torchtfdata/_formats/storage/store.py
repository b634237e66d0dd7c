"""A stored dataset: a TFRecord file for each shard, and a manifest that appears last, by rename.

Shards are named for their content, so writers of the same data agree and never disturb a reader.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from isal import isal_zlib

from torchtfdata._formats.filesystems import files, partials
from torchtfdata._formats.filesystems.compression import WINDOW_BITS
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.records import framing
from torchtfdata._formats.storage import stored_specs
from torchtfdata._values import errors

FORMAT = "torchtfdata.dataset"
VERSION = 1

_MANIFEST = ".manifest.json"
_DIGEST_LENGTH = 24
_READ_BYTES = 1 << 22


class ShardFile(NamedTuple):
    path: str
    size: int  # In elements.


class Manifest(NamedTuple):
    """`origin` says what a cache or a snapshot was made from. Older ones have none."""

    spec: Any
    compression: str
    shards: tuple[ShardFile, ...]
    origin: dict[str, Any] | None

    @property
    def size(self) -> int:
        return sum(shard.size for shard in self.shards)


def _shard_path(prefix: str, digest: str) -> str:
    if not re.fullmatch("[0-9a-f]+", digest):  # A manifest must not lead out of its folder.
        raise ValueError(f"{digest!r} is not a digest")
    return f"{prefix}.{digest}.records"


def _checksum(body: Any) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True, separators=(",", ":")).encode())


def read_manifest(prefix: str) -> Manifest | None:
    """What is stored under `prefix`, or None if nothing complete is."""
    path = prefix + _MANIFEST
    if not files.exists(path):
        return None
    with files.open_file(path) as file, translated(path):
        text = file.read()
    try:
        body = json.loads(text)
        if body["format"] == FORMAT and body["version"] > VERSION:
            raise errors.UnimplementedError(
                f"{path} has format version {body['version']}; upgrade torchtfdata, which reads {VERSION}"
            )
        if body.pop("checksum") != _checksum(body) or body["format"] != FORMAT:
            raise ValueError("its checksum is wrong")
        shards = tuple(ShardFile(_shard_path(prefix, item["digest"]), int(item["elements"])) for item in body["shards"])
        return Manifest(stored_specs.from_json(body["element_spec"]), body["compression"], shards, body.get("origin"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise errors.DataLossError(f"{path} is damaged ({error}). Delete it and store the dataset again.") from None


class _ShardWriter:
    def __init__(self, path: str, compression: str) -> None:
        self.path, self.size = path, 0
        self.file = files.open_file(path, "wb")
        self.digest = hashlib.sha256()
        self._compressor = isal_zlib.compressobj(wbits=WINDOW_BITS[compression]) if compression else None

    def _put(self, data: bytes) -> None:
        self.digest.update(data)
        with translated(self.path):
            self.file.write(data)
            self.file.flush()  # Or a forked process would inherit the buffer, and could write it again.

    def write(self, records: Sequence[bytes]) -> None:
        data = b"".join(map(framing.frame, records))
        self._put(self._compressor.compress(data) if self._compressor else data)
        self.size += len(records)

    def finish(self) -> str:
        if self._compressor:
            self._put(self._compressor.flush())
        with translated(self.path), self.file:
            if files.is_local(self.path):
                os.fsync(self.file.fileno())
        return self.digest.hexdigest()[:_DIGEST_LENGTH]


def _has_digest(path: str, digest: str) -> bool:
    if not files.exists(path):
        return False
    found = hashlib.sha256()
    with files.open_file(path) as file, translated(path):
        while data := file.read(_READ_BYTES):
            found.update(data)
    return found.hexdigest().startswith(digest)


@contextlib.contextmanager
def _lock_on_this_machine(prefix: str, role: str, blocking: bool) -> Iterator[bool]:
    """Gives whether this process holds it. Where no lock can be made, every process does."""
    from filelock import FileLock

    place = f"{os.path.expanduser('~')}\n{os.path.realpath(prefix) if files.is_local(prefix) else prefix}"
    name, process = f"torchtfdata-{hashlib.sha256(os.fsencode(place)).hexdigest()[:32]}.{role}", os.getpid()
    try:
        lock = FileLock(os.path.join(tempfile.gettempdir(), name), thread_local=False)
        lock.acquire(blocking=blocking)
    except OSError as error:
        yield not isinstance(error, TimeoutError)
        return
    try:
        yield True
    finally:
        if process == os.getpid():
            with contextlib.suppress(OSError):
                os.remove(lock.lock_file)
            lock.release()


class StoreWriter:
    """A context in which shards are written. Unless `commit` is called, they are removed at its end.

    Any number may work on one prefix at once. One on each machine `leads`, which lets the others leave the work to it.
    """

    def __init__(self, prefix: str, compression: str) -> None:
        self._prefix, self._compression = prefix, compression
        self._shards: dict[int, _ShardWriter] = {}
        self._process, self._lead = os.getpid(), _lock_on_this_machine(prefix, "lead", blocking=False)
        self.leads = False

    def __enter__(self) -> StoreWriter:
        self.leads = self._lead.__enter__()
        if self.leads:
            partials.remove_abandoned(self._prefix)
        return self

    def write(self, shard: int, records: Sequence[bytes]) -> None:
        if shard not in self._shards:
            self._shards[shard] = _ShardWriter(partials.partial_path(self._prefix + _MANIFEST), self._compression)
        self._shards[shard].write(records)

    def commit(self, spec: Any, origin: Any = None, keeps: Callable[[Manifest], bool] | None = None) -> Manifest:
        """Makes the dataset appear, unless one is there that it `keeps`. Returns what is stored then."""
        if not self._shards:
            self.write(0, [])
        finished = [(shard, shard.finish()) for _, shard in sorted(self._shards.items())]
        body: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "element_spec": stored_specs.to_json(spec),
            "compression": self._compression,
            "shards": [{"digest": digest, "elements": shard.size} for shard, digest in finished],
            **({"origin": origin} if origin else {}),
        }
        with _lock_on_this_machine(self._prefix, "commit", blocking=True):
            present = None
            with contextlib.suppress(errors.DataLossError):
                present = read_manifest(self._prefix)
            if present is not None and keeps is not None and keeps(present):
                return present
            shards = tuple(ShardFile(_shard_path(self._prefix, digest), shard.size) for shard, digest in finished)
            for (shard, digest), (path, _) in zip(finished, shards):
                if not _has_digest(path, digest):
                    files.rename(shard.path, path)
            with partials.atomic_write(self._prefix + _MANIFEST) as file:
                file.write(json.dumps({**body, "checksum": _checksum(body)}, indent=1).encode() + b"\n")
            for path, _ in set(present.shards if present else ()).difference(shards):
                with contextlib.suppress(errors.NotFoundError):
                    files.remove(path)
            return Manifest(spec, self._compression, shards, origin)

    def discard(self) -> None:
        """Removes what has been written and not committed."""
        for shard in self._shards.values():
            with contextlib.suppress(OSError, errors.OpError):
                shard.file.close()
            with contextlib.suppress(errors.OpError):
                files.remove(shard.path)

    def __exit__(self, *error: Any) -> None:
        if self._process == os.getpid():
            self.discard()
            self._lead.__exit__(None, None, None)
