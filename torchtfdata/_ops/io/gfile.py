"""`tf.io.gfile`: files and folders, local or behind any URL that fsspec opens. Failures are `tf.errors`."""

from __future__ import annotations

import contextlib
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from torchtfdata._formats.filesystems import files, partials, remote
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._values import errors
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.convert import as_bytes

_MODES = ("r", "w", "a", "r+", "w+", "a+")


@has_effects
class GFile:
    """A file that is opened at its first use. Text is UTF-8; sizes and positions count bytes in every mode."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        self._access = mode.replace("b", "")
        if self._access not in _MODES:
            raise errors.InvalidArgumentError(f"mode must be one of {_MODES}, with or without 'b', but got {mode!r}")
        self.name, self.mode = name, mode
        self._path = files.as_path(name)
        self._reader: Any = None
        self._writer: Any = None

    def _reading(self) -> Any:
        if self._access not in ("r", "r+", "a+", "w+"):
            raise errors.PermissionDeniedError(f"{self._path} is not open for reading")
        if self._reader is None:
            self._reader = files.open_file(self._path)
        return self._reader

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int | None = -1) -> Any:
        with translated(self._path):
            return self._decoded(self._reading().read(n))

    def readline(self) -> Any:
        """The next line with its newline. As in TensorFlow, every carriage return is dropped."""
        with translated(self._path):
            return self._decoded(self._reading().readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: Any) -> None:
        if self._access == "r":
            raise errors.PermissionDeniedError(f"{self._path} is not open for writing")
        if self._writer is None:
            self._writer = files.open_file(self._path, "ab" if "a" in self._access else "wb")
        with translated(self._path):
            self._writer.write(as_bytes(file_content) if isinstance(file_content, str) else file_content)

    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> None:
        if (offset is None) == (position is None):
            raise TypeError("seek takes one of offset and position")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(f"whence must be 0, 1 or 2, but got {whence}")
        with translated(self._path):
            self._reading().seek(position if offset is None else offset, whence)

    def tell(self) -> int:
        if "r" in self._access or "+" in self._access:
            return self._reading().tell()
        self.write(b"")
        return self._writer.tell()

    def size(self) -> int:
        return files.status(self._path).length

    def seekable(self) -> bool:
        return True

    def flush(self) -> None:
        if self._writer is not None:
            with translated(self._path):
                self._writer.flush()

    def close(self) -> None:
        opened, self._reader, self._writer = (self._reader, self._writer), None, None
        for file in filter(None, opened):
            with translated(self._path):
                file.close()

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__


@has_effects
def exists(path: Any) -> bool:
    return files.exists(files.as_path(path))


@has_effects
def isdir(path: Any) -> bool:
    try:
        return stat(path).is_directory
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return False


@has_effects
def stat(path: Any) -> files.Status:
    """Has `length`, `mtime_nsec` and `is_directory`."""
    return files.status(files.as_path(path))


@has_effects
def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or each of a list of patterns in turn."""
    is_one = isinstance(pattern, (str, bytes, os.PathLike))
    return [path for item in ([pattern] if is_one else pattern) for path in files.glob(item)]


def join(path: Any, *paths: Any) -> str:
    """Like `os.path.join`, but always with `/` in a URL."""
    return (os.path if files.is_local(path) else posixpath).join(*map(os.fsdecode, (path, *paths)))


@has_effects
def listdir(path: Any) -> list[str]:
    """The sorted names in a folder."""
    if not isdir(path):
        raise errors.NotFoundError(f"{files.as_path(path)}: No such directory")
    return sorted(files.list_folder(files.as_path(path)))


@has_effects
def walk(
    top: Any, topdown: bool = True, onerror: Callable[[Exception], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each folder's path, subfolders and files, like `os.walk`."""
    top = os.fsdecode(top)
    try:
        names = files.list_folder(files.as_path(top))
    except (errors.NotFoundError, errors.FailedPreconditionError) as error:
        if onerror is not None:
            onerror(error)
        return
    here = top, sorted(name for name in names if names[name]), sorted(name for name in names if not names[name])
    if topdown:
        yield here
    for folder in here[1]:
        yield from walk(join(top, folder), topdown, onerror)
    if not topdown:
        yield here


@has_effects
def makedirs(path: Any) -> None:
    """Makes a folder and its parents. It may exist already."""
    files.make_folders(files.as_path(path))


@has_effects
def mkdir(path: Any) -> None:
    """Makes a folder whose parent exists. It may exist already."""
    path = files.as_path(path)
    if not files.is_local(path):
        return files.make_folders(path)
    with translated(path), contextlib.suppress(FileExistsError):
        os.mkdir(path)


@has_effects
def remove(path: Any) -> None:
    files.remove(files.as_path(path))


@has_effects
def rmtree(path: Any) -> None:
    """Deletes a folder with all that it holds, or a file. A link is deleted, not followed."""
    path = files.as_path(path)
    if not isdir(path) or os.path.islink(path):
        files.remove(path)
    elif files.is_local(path):
        with translated(path):
            shutil.rmtree(path)
    else:
        remote.change(path, lambda store: store.remove_tree())


def _target(dst: Any, overwrite: bool) -> str:
    if not overwrite and exists(dst):
        raise errors.AlreadyExistsError(f"{files.as_path(dst)} exists already; pass overwrite=True to replace it")
    return files.as_path(dst)


@has_effects
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copies a file, also from one file system to another. The copy appears only once it is complete."""
    target = _target(dst, overwrite)
    with translated(target), files.open_file(src) as source, partials.atomic_write(target) as file:
        shutil.copyfileobj(source, file, 1 << 20)


@has_effects
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    files.rename(files.as_path(src), _target(dst, overwrite))


def get_registered_schemes() -> list[str]:
    """The URL schemes that fsspec knows; some need a back end to be installed."""
    import fsspec

    return ["", *fsspec.available_protocols()]
