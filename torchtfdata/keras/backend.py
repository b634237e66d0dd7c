"""`tf.keras.backend`: the few of its functions that augmentation code in notebooks calls, as `K.dot` and so on."""

from __future__ import annotations

from typing import Any

from torchtfdata import ops
from torchtfdata.math import top_level as math

__all__ = ["cast", "clip", "dot", "epsilon", "floatx"]


def cast(x: Any, dtype: Any) -> Any:
    """`tf.cast`."""
    return ops.cast(x, dtype)


def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    """`x` within the limits, either of which may be None."""
    x = x if max_value is None else math.minimum(x, max_value)
    return x if min_value is None else math.maximum(x, min_value)


def dot(x: Any, y: Any) -> Any:
    """The sum of products over the last axis of `x` and the last but one of `y`."""
    return math.tensordot(x, y, [[-1], [-2]])


def epsilon() -> float:
    """The small number that keeps divisions finite."""
    return 1e-7


def floatx() -> str:
    """The default float type."""
    return "float32"
