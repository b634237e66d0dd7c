"""`get_file`."""

from __future__ import annotations

import hashlib
import os
import sys
import tarfile
import tempfile
import urllib.parse
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torchtfdata._formats.filesystems import remote
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.errors import NotFoundError, OpError
from torchtfdata._values.redacting import redacted
from torchtfdata.keras._arguments import one_of


@has_effects
def get_file(
    fname: Any = None,
    origin: Any = None,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: Any = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: Any = "auto",
    cache_dir: Any = None,
    force_download: bool = False,
) -> str:
    """Downloads `origin` into `cache_dir/cache_subdir` unless it is there, and returns its path.

    `origin` is any URL that fsspec opens. `cache_dir` defaults to `$KERAS_HOME` or `~/.keras`. A file
    appears only once it is whole and matches `file_hash` (SHA-256 or MD5).

    With `extract` or `untar` the result is a folder: `NAME_extracted` for an `fname` of `NAME.EXT`,
    else the file's name. Later calls put back the members that have been deleted from it.
    """
    if origin is None:
        raise ValueError("get_file needs an origin: the URL to download")
    one_of("hash_algorithm", hash_algorithm, ("auto", "md5", "sha256"))
    if file_hash is None:
        file_hash, hash_algorithm = md5_hash, "md5"
    origin = os.fspath(origin)
    home = os.path.expanduser(os.environ.get("KERAS_HOME", "~/.keras") if cache_dir is None else cache_dir)
    folder = os.path.join(home, cache_subdir)
    name = os.fspath(fname) if fname else os.path.basename(urllib.parse.urlsplit(origin).path)
    if name in ("", os.curdir, os.pardir) or os.path.basename(name) != name:
        raise ValueError(f"fname must be a file name with no folder, but got {name!r}; cache_subdir sets the folder")
    unpack = extract or untar
    if fname and "." in name:
        file_name, folder_name = name, f"{name.partition('.')[0]}_extracted"
    else:
        file_name, folder_name = f"{name}_archive" if unpack else name, name
    target = os.path.join(folder, file_name)

    fresh = force_download or not os.path.exists(target) or _mismatch(target, file_hash, hash_algorithm) is not None
    if fresh:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            partial = os.path.join(staging, file_name)
            _download(origin, partial)
            if found := _mismatch(partial, file_hash, hash_algorithm):
                problem = f"has the hash {found}, not {file_hash}: it is damaged or has changed"
                raise ValueError(f"{redacted(origin)} {problem}")
            os.replace(partial, target)
    if not unpack:
        return target
    destination = os.path.join(folder, folder_name)
    _extract(target, Path(destination), "tar" if untar else archive_format, fresh)
    return destination


def _mismatch(path: str, expected: str | None, algorithm: str) -> str | None:
    """The file's hash, if it is not the expected one."""
    if expected is None:
        return None
    if algorithm == "auto":
        algorithm = "sha256" if len(expected) == 64 else "md5"
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return None if digest.hexdigest() == expected.lower() else digest.hexdigest()


def _download(origin: str, path: str) -> None:
    print(f"Downloading data from {redacted(origin)}", file=sys.stderr)
    url = urllib.parse.unquote(origin) if origin.startswith("file:") else origin
    try:
        store = remote.locate(url, decodes=False)  # Unpacking would change the hash.
        remote.retrying(url, lambda: store.system.get_file(store.path, path), retry=False)
    except OpError as error:
        kind = FileNotFoundError if isinstance(error, NotFoundError) else OSError
        raise kind(f"could not download {error}") from error
    if not os.path.isfile(path):
        raise IsADirectoryError(redacted(f"{origin} is a folder, and get_file takes one file"))


def _extract(archive: str, destination: Path, archive_format: Any, replace: bool) -> None:
    """Unpacks beside `destination` and moves whole files in, so that no reader sees part of one."""
    if isinstance(archive_format, str):
        archive_format = ("tar", "zip") if archive_format == "auto" else (archive_format,)
    readers = [
        _READERS[one_of("archive_format", kind, ("tar", "zip"), NotImplementedError)] for kind in archive_format or ()
    ]
    unpack = next((unpack for recognises, unpack in readers if recognises(archive)), None)
    if unpack is None:
        warnings.warn(f"{archive} was not extracted: it is not an archive of the given archive_format", stacklevel=3)
        return
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=destination.parent) as staging:
        try:
            unpack(archive, staging, lambda name: replace or not os.path.lexists(destination / name.lstrip("/")))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise ValueError(f"{archive} cannot be extracted: {error}") from error
        _move_into(Path(staging), destination)


def _unpack_tar(archive: str, folder: str, wanted: Callable[[str], bool]) -> None:
    with tarfile.open(archive) as opened:
        # The "data" filter refuses devices, and names or links that lead out of the folder.
        opened.extractall(folder, (member for member in opened if wanted(member.name)), filter="data")


def _unpack_zip(archive: str, folder: str, wanted: Callable[[str], bool]) -> None:
    with zipfile.ZipFile(archive) as opened:  # It makes no links, and drops ".." from names.
        opened.extractall(folder, [name for name in opened.namelist() if wanted(name)])


_READERS: dict[str, Any] = {"tar": (tarfile.is_tarfile, _unpack_tar), "zip": (zipfile.is_zipfile, _unpack_zip)}


def _move_into(source: Path, destination: Path) -> None:
    destination.mkdir(exist_ok=True)
    for entry in list(source.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            _move_into(entry, destination / entry.name)
        else:
            entry.replace(destination / entry.name)
