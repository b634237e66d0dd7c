"""The error for Keras names that are not offered."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def refusal(module: str) -> Callable[[str], Any]:
    """The `__getattr__` for one of the Keras modules."""
    prefix = module.replace("torchtfdata", "tf", 1)

    def refuse(name: str) -> Any:
        raise AttributeError(
            f"{prefix}.{name} is not offered. torchtfdata has Keras's preprocessing layers and data utilities; "
            "models and training move to PyTorch itself (torch.nn, torch.optim)."
        )

    return refuse
