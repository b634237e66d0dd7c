"""`get_file`."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import tarfile
import tempfile
import urllib.parse
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torchtfdata._formats.filesystems import remote
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.errors import NotFoundError, OpError
from torchtfdata._values.redacting import redacted
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.utils.origins import note_origin, other_origin

_LEADS_OUT = re.compile(r"^([/\\]|[A-Za-z]:)|(^|[/\\])\.\.([/\\]|$)")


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
    appears only once it is whole and matches `file_hash` (SHA-256 or MD5). A name that holds the download of
    another origin is an error, unless that matches `file_hash`.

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
    unpack, kinds = extract or untar, "tar" if untar else archive_format
    if fname and "." in name:
        file_name, folder_name = name, f"{name.partition('.')[0]}_extracted"
    else:
        file_name, folder_name = f"{name}_archive" if unpack else name, name
    target = os.path.join(folder, file_name)
    destination = os.path.join(folder, folder_name)

    fresh = force_download or not os.path.exists(target) or _mismatch(target, file_hash, hash_algorithm) is not None
    is_verified = file_hash is not None and not fresh
    if not (force_download or is_verified) and (other := other_origin(target, origin)):
        raise _taken(target, other, origin, "or force_download=True to replace it")
    # A mirror may fill the folder that this very archive has filled before.
    is_same_archive = is_verified and other_origin(target, origin) == other_origin(destination, origin)
    if unpack and not is_same_archive and (other := other_origin(destination, origin)):
        raise _taken(destination, other, origin, "or delete that folder")
    if fresh:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            partial = os.path.join(staging, file_name)
            _download(origin, partial)
            if found := _mismatch(partial, file_hash, hash_algorithm):
                problem = f"has the hash {found}, not {file_hash}: it is damaged or has changed"
                raise ValueError(f"{redacted(origin)} {problem}")
            if unpack:  # Or a page that asks to sign in would stay in the cache.
                _unpacker(partial, kinds, redacted(origin))
            os.replace(partial, target)
    note_origin(target, origin)
    if not unpack:
        return target
    _extract(target, Path(destination), _unpacker(target, kinds, target), fresh)
    note_origin(destination, origin)
    return destination


def _taken(path: str, other: str, origin: str, remedy: str) -> FileExistsError:
    return FileExistsError(
        f"{path} came from {other}, not from {redacted(origin)}. Pass another fname or cache_subdir, {remedy}."
    )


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


def _unpacker(archive: str, kinds: Any, shown: str) -> Any:
    if isinstance(kinds, str):
        kinds = ("tar", "zip") if kinds == "auto" else (kinds,)
    for kind in kinds or ():
        recognises, unpack = _READERS[one_of("archive_format", kind, ("tar", "zip"), NotImplementedError)]
        if recognises(archive):
            return unpack
    with open(archive, "rb") as file:
        raise ValueError(
            f"{shown} is not an archive of the format {' or '.join(kinds or ['None'])}: it starts with "
            f"{file.read(24)!r}. Check the origin and archive_format, or leave out extract and untar."
        )


def _extract(archive: str, destination: Path, unpack: Any, replace: bool) -> None:
    """Unpacks beside `destination` and moves whole files in, so that no reader sees part of one."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=destination.parent) as staging:
        try:
            unpack(archive, staging, lambda name: replace or not os.path.lexists(destination / name.lstrip("/")))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            raise ValueError(f"{archive} cannot be extracted: {error}") from error
        _move_into(Path(staging), destination)


def _unpack_tar(archive: str, folder: str, wanted: Callable[[str], bool]) -> None:
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)  # Missing before 3.10.12 and 3.11.4.
        opened.extractall(folder, _harmless((member for member in opened if wanted(member.name)), folder))


def _harmless(members: Iterator[tarfile.TarInfo], folder: str) -> Iterator[tarfile.TarInfo]:
    """Refuses devices, and names or links that lead out of `folder`; drops owners and special modes."""
    for member in members:
        member.name = member.name.lstrip("/")
        paths = [member.name, *([member.linkname] if member.islnk() else [])]
        # A link may climb only at its start. Then no chain of links can climb further than its text shows.
        if member.issym():
            parent = os.path.realpath(os.path.join(folder, os.path.dirname(member.name)))
            climb = os.path.relpath(os.path.join(parent, member.linkname), os.path.realpath(folder))
            paths += [climb, re.sub(r"^(\.\.?(/|$))+", "", member.linkname)]
        if any(map(_LEADS_OUT.search, paths)):
            raise tarfile.TarError(f"{member.name} leads outside the folder")
        if member.isdev() or (member.islnk() and os.path.islink(os.path.join(folder, member.linkname))):
            raise tarfile.TarError(f"{member.name} is a device, or a hard link to a link")
        member.mode = member.mode & 0o755 | (0o700 if member.isdir() else 0o600)
        member.uid, member.gid, member.uname, member.gname = -1, -1, "", ""
        yield member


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
