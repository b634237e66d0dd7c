"""`tf.config.optimizer`: settings of the graph compiler, of which there is none here."""

from typing import Any

__all__ = ["set_experimental_options", "set_jit"]


def set_jit(enabled: Any) -> None:
    """Has no effect."""


def set_experimental_options(options: Any) -> None:
    """Has no effect."""
