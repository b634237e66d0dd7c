"""The `files` argument of this package's functions."""

from __future__ import annotations

import os
import warnings
from typing import Any

from torchtfdata._formats.records.listing import find_record_files

_NAMED = 5


def record_files(files: Any) -> list[str]:
    """The record files that `files` stands for. Warns of what it leaves out, indexes apart."""
    paths, skipped = find_record_files(files)
    if others := [f"{os.path.basename(path)} ({kind})" for path, kind in skipped.items() if kind != "an index"]:
        more = f" and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        warnings.warn(
            f"Skipped {', '.join(others[:_NAMED])}{more}. A pattern that matches only the record files avoids this.",
            stacklevel=3,
        )
    return paths
