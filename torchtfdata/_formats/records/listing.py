"""From files, patterns and folders to the record files that they stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records.framing import HEADER_BYTES, declared_length
from torchtfdata._formats.records.shard_sets import broken_sets
from torchtfdata._values.errors import DataLossError, NotFoundError, PermissionDeniedError

_LOOKUP_THREADS = 16
# Names decide, not content alone: a shard whose first bytes are damaged must be reported, not passed over.
_OTHER_NAMES = {
    "an index": r".*\.(idx|index|tfindex)",
    "metadata or text": r".*\.(jsonl?|txt|md|ya?ml|toml|cfg|ini|xml|html?|[ct]sv|log|pbtxt|pbtext|textproto|pb)"
    r"|(readme|license|notice|checksums|_metadata)",
    "a marker or checksum": r".*\.(crc|md5|sha1|sha256|lock|done)|_success|_started_\d+|_committed_\d+",
    "another kind of file": r".*\.(py|sh|ipynb|pdf|png|jpe?g|gif|npy|npz|parquet)",
}


class Listing(NamedTuple):
    """`skipped` says for each file or folder that was left out what it is."""

    paths: list[str]
    skipped: dict[str, str]


def _refuse(problem: str) -> None:
    raise DataLossError(problem)


def find_record_files(given: Any, on_broken_set: Callable[[str], None] = _refuse) -> Listing:
    """The files in the order given, with each pattern's matches and each folder's tree sorted by name.

    A file that is named by itself is never skipped. Raises `NotFoundError` for a name that leads to nothing.
    A folder's sets of shards must be whole, and neither a folder nor a pattern may mix two sets of one prefix.
    """
    is_one = isinstance(given, (str, bytes, os.PathLike)) or not isinstance(given, Iterable)
    names = [files.as_path(name) for name in ([given] if is_one or getattr(given, "ndim", 1) == 0 else given)]
    if not names:
        raise ValueError("no files were given")
    listing = Listing([], {})
    with ThreadPoolExecutor(_LOOKUP_THREADS, "torchtfdata-list") as pool:
        expanded = list(pool.map(lambda name: list(_expand(name)), names))
    for path, reason in (entry for entries in expanded for entry in entries):
        if reason is None or [path] == names:
            listing.paths.append(path)
        else:
            listing.skipped[path] = reason
    for name, entries in zip(names, expanded):
        paths = [path for path, reason in entries if reason is None]
        is_folder = bool(paths) and paths[0].startswith(name.rstrip("/") + "/")
        for problem in broken_sets(paths, must_be_whole=is_folder):
            on_broken_set(problem)
    if not listing.paths:
        others = f", only {len(listing.skipped)} of other kinds, such as {min(listing.skipped)}"
        raise NotFoundError(f"{', '.join(names[:3])}: no record files{others if listing.skipped else ''}")
    return listing


def _expand(name: str) -> Iterator[tuple[str, str | None]]:
    if files.exists(name):  # Before it is taken for a pattern: brackets are common in names.
        yield from _entries(name, files.status(name).is_directory, frozenset(), named=True)
        return
    matches = files.glob(name)
    if not matches:
        raise NotFoundError(f"{name}: No such file or directory, and no file matches it as a pattern")
    folders = {path: path.rpartition("/")[0] + "/" for path in matches}
    contents = {folder: files.list_folder(folder) for folder in set(folders.values())}
    for path, folder in folders.items():
        yield from _entries(path, contents[folder].get(path.removeprefix(folder), False), frozenset())


def _entries(
    path: str, is_folder: bool, above: frozenset[str], named: bool = False
) -> Iterator[tuple[str, str | None]]:
    name = os.path.basename(path)
    if name.startswith(".") and name.endswith(".crc") and not is_folder:
        yield path, "a checksum from Spark or Hadoop"
    elif name.startswith(".") and not named:
        yield path, "an index" if name.endswith(".index") else "hidden"
    elif not is_folder:
        yield path, _other_kind(path)
    elif (real := os.path.realpath(path) if files.is_local(path) else path) in above:
        yield path, "a link to a folder above it"
    else:
        for child, child_is_folder in sorted(files.list_folder(path).items()):
            yield from _entries(f"{path.rstrip('/')}/{child}", child_is_folder, above | {real})


def _other_kind(path: str) -> str | None:
    name = os.path.basename(path).lower()
    kind = next((kind for kind, pattern in _OTHER_NAMES.items() if re.fullmatch(pattern, name, re.DOTALL)), None)
    if kind is None or (files.is_local(path) and not os.path.isfile(path)):
        return kind
    try:
        with files.open_file(path) as file:
            head = files.read_at(file, 0, HEADER_BYTES)
    except PermissionDeniedError:  # Somebody else's log or lock.
        return kind
    return None if declared_length(head) is not None or head.startswith(b"\x1f\x8b") else kind
