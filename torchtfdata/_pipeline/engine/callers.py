"""Loaders and trainers tell a dataset little of how they use it. The rest is read from their frames on the stack."""

from __future__ import annotations

import sys
from typing import Any


def locals_of(function: str, *modules: str) -> dict[str, Any]:
    """Those of the nearest caller of that name whose module's name begins with one of `modules`; empty if none."""
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__", "").startswith(modules):
            return frame.f_locals
        frame = frame.f_back
    return {}


def prepared_loader(method: str) -> Any:
    """The loader from Accelerate's `prepare` whose method of that name has led here, if any."""
    return locals_of(method, "accelerate.data_loader").get("self")
