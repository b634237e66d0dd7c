"""The C extensions. Each is optional: its users have a slower path that gives the same results."""

from __future__ import annotations

import importlib
import multiprocessing
import os
import warnings
from typing import Any

_warned = False


def load(name: str) -> Any:
    """The module built from `_NAME.c`; None if it was not built, or if TORCHTFDATA_NO_NATIVE is 1."""
    global _warned
    if os.environ.get("TORCHTFDATA_NO_NATIVE", "") not in ("", "0"):
        return None
    try:
        return importlib.import_module(f"{__name__}._{name.lstrip('_')}")
    except ImportError as error:
        if not _warned and multiprocessing.current_process().name == "MainProcess":
            _warned = True
            warnings.warn(
                f"torchtfdata is running without its C extensions ({error}). Results are the same, but reading and "
                "parsing are many times slower. Reinstall it with a C compiler on the PATH, or set "
                "TORCHTFDATA_NO_NATIVE=1 to silence this.",
                RuntimeWarning,
                stacklevel=2,
            )
        return None
