"""From a reader's list of names and patterns to files, passing over none that was named."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._values.errors import NotFoundError

_ESCAPED = re.compile(r"[\[\\]")  # Special in patterns, and common in names.
_ANY_NAME = re.compile(r"^(?!https?://).*\?|\*", re.DOTALL)


def matching(names: Iterable[Any]) -> list[str]:
    """The sorted matches of all the names; none if nothing matches, for which each reader has its own error."""
    found = [(name, _matches(name)) for name in map(files.as_path, names)]
    paths = sorted(path for _, paths in found for path in paths)
    # Of "*.jpg" and "*.png", one may well match nothing.
    if paths and (lost := [name for name, paths in found if not paths and not _ANY_NAME.search(name)]):
        more = f" (nor are {len(lost) - 1} more)" if len(lost) > 1 else ""
        raise NotFoundError(f"{lost[0]} is in the list of files, but is not there{more}. Correct or remove the name.")
    return paths


def _matches(name: str) -> list[str]:
    if not _ESCAPED.search(name):
        return files.glob(name)
    if "*" not in name and files.exists(name):
        return [name]
    folder, slash, last = name.rpartition("/")
    if _ESCAPED.search(folder) and not _ANY_NAME.search(folder) and files.exists(folder):
        return files.glob(folder.replace("[", "[[]") + slash + last)
    return files.glob(name)
