"""Files that are still being written. They are hidden, as private as what they replace, and cleared away."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._values.errors import OpError

_ABANDONED_SECONDS = 24 * 3600
_NAME = re.compile(r"\.(?P<machine>[0-9a-f]{8})-(?P<process>\d+)-[0-9a-f]{12}\.partial")


def _machine() -> str:
    """Differs wherever a process number means something else."""
    numbering = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return f"{zlib.crc32(f'{socket.gethostname()} {numbering}'.encode()):08x}"


def partial_path(target: str) -> str:
    """A new name beside `target`. It is created now if it has to take over the permissions of that."""
    path = files.beside(target, f".{_machine()}-{os.getpid()}-{secrets.token_hex(6)}.partial")
    if files.is_local(target) and os.path.isfile(target):
        files.open_file(path, "wb").close()
        os.chmod(path, os.stat(target).st_mode & 0o777 | 0o200)
    return path


def _is_abandoned(path: str, machine: str, process: int) -> bool:
    if machine != _machine() or os.name != "posix":
        return 0 < files.status(path).mtime_nsec < (time.time() - _ABANDONED_SECONDS) * 1e9
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def remove_abandoned(beside: str) -> None:
    """Clears that folder of what killed writers left: at once on their machine, and elsewhere after a day."""
    folder = files.beside(beside, "")
    with contextlib.suppress(OpError):
        for name, is_folder in files.list_folder(folder or ".").items():
            found = _NAME.fullmatch(name)
            if found and _is_abandoned(folder + name, found["machine"], int(found["process"])):
                shutil.rmtree(folder + name, ignore_errors=True) if is_folder else files.remove(folder + name)


@contextlib.contextmanager
def rivals(target: str) -> Iterator[list[str]]:
    """The marks of the other writers that are inside such a block for `target`, on any machine.

    Each leaves its mark before it looks, so of two that overlap, at least one sees the other.
    """
    tag = f"{zlib.crc32(os.fsencode(os.path.basename(target))):08x}"
    own = files.beside(target, f".{_machine()}-{os.getpid()}-{secrets.token_hex(2)}{tag}.partial")
    files.open_file(own, "wb").close()
    try:
        paths = (files.beside(target, name) for name in files.list_folder(files.beside(target, "") or "."))
        yield [path for path in paths if path.endswith(f"{tag}.partial") and path != own]
    finally:
        files.remove(own)


@contextlib.contextmanager
def atomic_write(path: Any) -> Iterator[Any]:
    """A binary file that appears at `path`, complete, only if the block ends without an error."""
    partial = partial_path(path := files.as_path(path))
    try:
        with files.open_file(partial, "wb") as file:
            yield file
        files.rename(partial, path)
    except BaseException:
        with contextlib.suppress(OpError):
            files.remove(partial)
        raise
