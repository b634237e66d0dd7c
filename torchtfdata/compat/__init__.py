"""`tf.compat`: the spellings of TensorFlow 1 and 2, and helpers for text."""

from __future__ import annotations

import importlib
import numbers
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtfdata._names import namespaces
from torchtfdata._values.shapes import Dimension
from torchtfdata.compat.aliasing import alias_tensorflow

__all__ = [
    "addons", "alias_tensorflow", "as_bytes", "as_str", "as_str_any", "as_text", "bytes_or_text_types", "complex_types",
    "dimension_at_index", "dimension_value", "graphics", "integral_types", "path_to_str", "real_types", "text", "v1",
    "v2",
]  # fmt: skip

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """Text encoded, and bytes as they are."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if isinstance(bytes_or_text, (bytes, bytearray)):
        return bytes(bytes_or_text)
    raise TypeError(f"expected bytes or text, but got {bytes_or_text!r:.80}")


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """Bytes decoded, and text as it is."""
    return bytes_or_text if isinstance(bytes_or_text, str) else as_bytes(bytes_or_text).decode(encoding)


as_str = as_text


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Bytes decoded, and `str` of anything else."""
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    """A path object as text; anything else as it is."""
    return as_str_any(os.fspath(path)) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: Any) -> int | None:
    """An axis's size, or None if it is unknown."""
    return Dimension(dimension).value


def dimension_at_index(shape: Any, index: int) -> int | None:
    """The size of one axis of a `TensorShape`, or None if it is unknown."""
    return None if shape.rank is None else shape[index]


if TYPE_CHECKING:
    from torchtfdata.compat import addons, graphics, text, v1, v2
else:

    def __getattr__(name: str) -> Any:
        if name in ("addons", "graphics", "text", "v1", "v2"):
            return importlib.import_module(f"{__name__}.{name}")
        return namespaces.lookup(__name__, name)
