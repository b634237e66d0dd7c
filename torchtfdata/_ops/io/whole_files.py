"""Files as string tensors."""

from __future__ import annotations

import os
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._ops.io.provenance import note_file
from torchtfdata._ops.io.string_input import one_string, strings
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import has_effects, op, probe_rule
from torchtfdata._values.convert import placeholder
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

__all__ = ["match_filenames_once", "matching_files", "read_file", "write_file"]


@op(vmap=False, live=True)
def read_file(filename: Any, name: str | None = None) -> Any:
    """The whole of a local or remote file, as one string."""
    path = files.as_path(one_string(filename, "filename"))
    with translated(path), files.open_file(path) as file:
        note_file(path, data := file.read())
    return StringArray.full((), data)


@has_effects
@op(vmap=False)
def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Writes one string over a file, making its folder if that is missing."""
    path, data = files.as_path(one_string(filename, "filename")), one_string(contents, "contents")
    if files.is_local(path):
        files.make_folders(os.path.dirname(path))
    with translated(path), files.open_file(path, "wb") as file:
        file.write(data)


@op(vmap=False, live=True)
def matching_files(pattern: Any, name: str | None = None) -> Any:
    """The sorted paths that match a pattern, or any of a vector of patterns."""
    patterns = strings(pattern, "pattern")
    if patterns.ndim > 1:
        raise InvalidArgumentError(f"expected one pattern or a vector of them, but got shape {list(patterns.shape)}")
    return StringArray.from_list(
        sorted(os.fsencode(path) for item in patterns.flat_list() for path in files.glob(item))
    )


def match_filenames_once(pattern: Any, name: str | None = None) -> Any:
    """The same as `matching_files`: a tensor, where TensorFlow gives a variable."""
    return matching_files(pattern)


probe_rule(read_file)(lambda filename, name=None: placeholder(dtypes.string, []))
probe_rule(write_file)(lambda filename, contents, name=None: None)
probe_rule(matching_files)(lambda pattern, name=None: placeholder(dtypes.string, [None]))
