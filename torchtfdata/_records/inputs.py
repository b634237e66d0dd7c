"""The `files` argument of this package's functions."""

from __future__ import annotations

import contextlib
from typing import Any

from torchtfdata._formats.records import tfrecord
from torchtfdata._formats.records.array_records import is_array_record
from torchtfdata._formats.records.listing import find_record_files
from torchtfdata._values.errors import FailedPreconditionError, OpError


def record_files(files: Any) -> list[str]:
    """The record files that `files` stands for. What lies beside them is left out only if it holds no examples."""
    paths, skipped = find_record_files(files)
    for path, kind in skipped.items():
        if kind == "hidden" and not path.endswith(".partial") and _holds_records(path):
            raise FailedPreconditionError(
                f"{path} is hidden, but holds records: it may be a copy that is under way. Delete it, rename it, or "
                "name the files to read by a pattern."
            )
        if path.lower().endswith(".parquet") and kind != "hidden":
            raise FailedPreconditionError(
                f"{path} is a Parquet table, whose rows would be left out. `torchtfdata convert` makes shards of it; "
                "or name the files to read by a pattern."
            )
    return paths


def _holds_records(path: str) -> bool:
    with contextlib.suppress(OpError):  # Such as a folder.
        return is_array_record(path) or any(tfrecord.stream_records(path, None, stop=1))
    return False
