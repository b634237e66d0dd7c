"""`tf.keras.ops.linalg`."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata import linalg
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata.keras.ops._promotion import floats, promoted, unary

__all__ = ["det", "inv", "norm", "solve"]

det = unary(linalg.det)
inv = unary(linalg.inv)


def solve(a: Any, b: Any) -> Any:
    a, b = promoted([a, b])
    return linalg.solve(a, b) if a.ndim == b.ndim else linalg.solve(a, b[..., None])[..., 0]


@op
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """As in NumPy, two axes give a matrix norm."""
    return torch.linalg.norm(convert(promoted([x], floats)[0]), ord, axis, keepdims)
