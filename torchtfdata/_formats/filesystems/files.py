"""Paths and files, local or behind a URL. Every path in the library goes through here."""

from __future__ import annotations

import fnmatch
import io
import os
import re
import stat
import sys
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats.filesystems import remote
from torchtfdata._formats.filesystems.compression import WINDOW_BITS, Decompressed
from torchtfdata._formats.filesystems.file_errors import translate, translated
from torchtfdata._formats.filesystems.uploads import RemoteWriter
from torchtfdata._values import errors
from torchtfdata._values.strings import StringArray

_URL = re.compile(r"([A-Za-z][\w.+-]+::)*[A-Za-z][\w.+-]+://")
_WILDCARD = re.compile(r"[*?\[\\]")
_MARK_BYTES = 4096


class Status(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def as_path(path: Any) -> str:
    """The path that a str, bytes, path object or scalar string tensor names."""
    if isinstance(path, (StringArray, np.ndarray)) and not path.ndim:
        path = path.item()
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(f"expected a path, but got {type(path).__name__}")
    return str(os.fsdecode(path)).removeprefix("file://")


def is_local(path: Any) -> bool:
    return not _URL.match(as_path(path))


def open_file(path: Any, mode: str = "rb") -> Any:
    """A buffered binary file. Failures are `tf.errors`."""
    path, mode = as_path(path), mode if "b" in mode else mode + "b"
    if is_local(path):
        try:
            return open(path, mode, 8192)  # Python 3.14 would give each of many open files 128 KiB.
        except OSError as error:
            raise translate(error, path) from error
    if "+" in mode:
        raise errors.UnimplementedError(f"{path}: a remote file cannot be open for both reading and writing")
    if mode == "rb":
        return remote.open_for_reading(path, cache_folder() / "copies")
    return io.BufferedWriter(RemoteWriter(path, mode), 1 << 20)


def size_of(file: Any) -> int:
    """The length of a file that `open_file` has opened for reading."""
    return file.raw.size if isinstance(file.raw, remote.RemoteReader) else os.fstat(file.fileno()).st_size


def read_at(file: Any, position: int, count: int) -> bytes:
    """Some bytes of a file from `open_file`, with no read-ahead. Seek before reading from it in any other way."""
    if isinstance(file.raw, remote.RemoteReader):
        return file.raw.read_at(position, count)
    file.raw.seek(position)
    data = file.raw.read(count)
    while len(data) < count and (more := file.raw.read(count - len(data))):
        data += more
    return data


def check_compression(compression: str) -> None:
    if compression and compression not in WINDOW_BITS:
        raise errors.InvalidArgumentError(f'compression_type must be "", "GZIP" or "ZLIB", but got {compression!r}')


def open_decompressed(path: Any, compression: str) -> Any:
    """A binary file of the content. A cut or damaged stream raises `DataLossError` after the good bytes."""
    check_compression(compression)
    file = open_file(path)
    return Decompressed(file, as_path(path), compression) if compression else file


def beside(path: str, name: str) -> str:
    """The path of `name` in the folder of `path`."""
    return path.removesuffix(os.path.basename(path)) + name


def rename(source: str, target: str) -> None:
    """Moves a file or folder within one file system, over any file at `target`."""
    if is_local(source) and is_local(target):
        with translated(source):
            os.replace(source, target)
    elif source.partition("://")[0] == target.partition("://")[0]:
        is_folder, path = status(source).is_directory, remote.locate(target).path
        if path != remote.locate(source).path:
            remote.change(source, lambda store: store.move(path, is_folder))
    else:
        raise errors.UnimplementedError(f"cannot rename {source} to {target}, on another file system; copy it")


def remove(path: str) -> None:
    if is_local(path):
        with translated(path):
            os.remove(path)
    else:
        status(path)  # Object stores do not mind a missing file.
        remote.change(path, lambda store: store.remove())


def make_folders(path: str) -> None:
    if is_local(path):
        if os.path.isfile(path):
            raise errors.FailedPreconditionError(f"{path} is a file, not a directory")
        with translated(path):
            os.makedirs(path or ".", exist_ok=True)
    else:
        remote.make_folders(path)


def status(path: str) -> Status:
    if is_local(path):
        with translated(path):
            found = os.stat(path)
        return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))
    info = remote.info(path)
    times: Any = (info.get(field) for field in ("LastModified", "mtime", "created"))
    seconds = next((time.timestamp() for time in times if hasattr(time, "timestamp")), 0)
    return Status(info.get("size") or 0, int(seconds * 1e9), info["type"] == "directory")


def exists(path: str) -> bool:
    try:
        status(path)
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return False
    return True


def list_folder(path: str) -> dict[str, bool]:
    """The names in a folder, each with whether it is a folder itself."""
    if is_local(path):
        with translated(path), os.scandir(path) as entries:
            return {entry.name: entry.is_dir() for entry in entries}
    return {name: entry["type"] == "directory" for name, entry in remote.entries(path).items()}


def glob(pattern: Any) -> list[str]:
    """The sorted paths that match, by TensorFlow's rules.

    `*`, `?` and `[...]` match within one name, leading dots included; `**` is no more than `*`.
    """
    pattern = as_path(pattern)
    if os.sep != "/" and is_local(pattern):
        pattern = pattern.replace(os.sep, "/")
    # In a web address, "?" starts the query.
    wildcard = _WILDCARD.search(pattern.partition("?")[0] if remote.is_web(pattern) else pattern)
    if wildcard is None:
        return [pattern] if exists(pattern) else []
    root, slash, _ = pattern[: wildcard.start()].rpartition("/")
    if not slash:
        return glob(f"./{pattern}")
    found = [root]
    parts = [part for part in pattern[len(root) :].split("/") if part]
    for depth, part in enumerate(parts, 1):
        found = [f"{folder}/{name}" for folder in found for name in _matches(folder, part, depth < len(parts))]
    return sorted(found)


def _matches(folder: str, part: str, folders_only: bool) -> list[str]:
    if not _WILDCARD.search(part):
        return [part] if exists(f"{folder}/{part}") else []
    try:
        names = list_folder(f"{folder}/")
    except (errors.NotFoundError, errors.FailedPreconditionError, errors.PermissionDeniedError) as error:
        if isinstance(error, errors.PermissionDeniedError) and not is_local(folder):
            raise
        return []
    # fnmatch knows neither backslash escapes nor "[^...]".
    part = re.sub(r"\\(.)|\[\^", lambda m: "[!" if m[1] is None else f"[{m[1]}]" if m[1] in "*?[" else m[1], part)
    matches = re.compile(fnmatch.translate(part)).match
    return [name for name, is_folder in names.items() if matches(name) and (is_folder or not folders_only)]


def content_mark(file: Any) -> str:
    """The size of an open file and a checksum of its two ends: the same for every copy of it."""
    size = size_of(file)
    tail = read_at(file, max(size - _MARK_BYTES, _MARK_BYTES), _MARK_BYTES)
    return f"{size}-{zlib.crc32(read_at(file, 0, _MARK_BYTES) + tail):08x}"


def mark(path: str) -> str:
    """Changes when a local file does, and is the same on every machine."""
    with open_file(path) as file:
        return content_mark(file)


def stamp(path: str) -> os.stat_result | None:
    """What `check_unchanged` needs. A remote file's reader checks its version itself, and a pipe has none."""
    with translated(path):
        found = os.stat(path) if is_local(path) else None
    return found if found is not None and stat.S_ISREG(found.st_mode) else None


def check_unchanged(path: str, then: os.stat_result | None, descriptor: int | None = None) -> None:
    try:
        now = then and os.stat(path if descriptor is None else descriptor)
    except OSError:  # Removed. What is open can still be read, and opening it again reports that.
        return
    if now is None or then is None:
        return
    # Some mounted stores number their files anew now and then, so another inode alone says nothing.
    replaced = now.st_ino != then.st_ino and now.st_ctime_ns != then.st_ctime_ns
    if replaced or (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
        how = "was replaced" if replaced else f"went from {then.st_size} to {now.st_size} bytes"
        raise errors.DataLossError(
            f"{path} {how if replaced or now.st_size != then.st_size else 'was written to'} while it was being read. "
            "Write new data under new names, or between epochs."
        )


def fingerprint(path: Any) -> str:
    """Changes when the file does."""
    path = as_path(path)
    if not is_local(path):
        return remote.version(remote.info(path))
    modified = status(path).mtime_nsec
    if not os.path.isfile(path):
        return str(modified)
    with open_file(path) as file:  # Clocks tick too slowly to tell two quick writes apart.
        return f"{content_mark(file)}-{modified}"


def cache_folder() -> Path:
    """TORCHTFDATA_CACHE, or this user's cache folder. It may be missing or read-only."""
    if chosen := os.environ.get("TORCHTFDATA_CACHE"):
        return Path(chosen)
    usual = {"win32": "~/AppData/Local", "darwin": "~/Library/Caches"}.get(sys.platform, "~/.cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), "torchtfdata")
