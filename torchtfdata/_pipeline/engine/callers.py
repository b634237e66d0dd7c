"""Loaders and trainers tell a dataset little of how they use it. The rest is read from their frames on the stack."""

from __future__ import annotations

import sys
from typing import Any


def frame_of(function: str, *modules: str) -> Any:
    """The nearest caller of that name whose module's name begins with one of `modules`, if any."""
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__", "").startswith(modules):
            break
        frame = frame.f_back
    return frame


def locals_of(function: str, *modules: str) -> dict[str, Any]:
    """Empty if there is no such caller."""
    frame = frame_of(function, *modules)
    return {} if frame is None else frame.f_locals


def prepared_loader(method: str) -> Any:
    """The loader from Accelerate's `prepare` whose method of that name has led here, if any."""
    return locals_of(method, "accelerate.data_loader").get("self")
