"""Lengths, case and parts of strings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import map_strings, strings_of
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray


def _in_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise InvalidArgumentError(f"unit must be 'BYTE' or 'UTF8_CHAR', but is {unit!r}")
    return unit == "UTF8_CHAR"


def _begins_character(data: np.ndarray) -> np.ndarray:
    return data & 0xC0 != 0x80


@op(elementwise=True)
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    """Each string's number of bytes, or of characters for `unit="UTF8_CHAR"`, as int32."""
    texts = strings_of(input)
    counts = texts.lengths
    if _in_characters(unit):
        before = splits_of(_begins_character(texts.packed().data))
        counts = np.diff(before[splits_of(counts.reshape(-1))]).reshape(counts.shape)
    return torch.from_numpy(counts.astype(np.int32))


def _recased(value: Any, encoding: str, of_bytes: Callable[[bytes], bytes], of_text: Callable[[str], str]) -> Any:
    if encoding == "utf-8":
        return map_strings(lambda text: of_text(text.partition(b"\0")[0].decode(errors="replace")).encode(), value)
    if encoding:
        raise InvalidArgumentError(f"encoding must be '' for ASCII or 'utf-8', but is {encoding!r}")
    if isinstance(value, bytes):
        return map_strings(of_bytes, value)
    texts = strings_of(value).packed()
    return StringArray(np.frombuffer(of_bytes(texts.data.tobytes()), np.uint8), texts.starts, texts.lengths)


@op(elementwise=True)
def lower(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Lowers ASCII letters, or all letters with `encoding="utf-8"`, which also ends a string at a zero byte."""
    return _recased(input, encoding, bytes.lower, str.lower)


@op(elementwise=True)
def upper(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Raises ASCII letters, or all letters with `encoding="utf-8"`, which also ends a string at a zero byte."""
    return _recased(input, encoding, bytes.upper, str.upper)


@op(elementwise=True)
def strip(input: Any, name: str | None = None) -> Any:
    """Drops ASCII white space from both ends."""
    return map_strings(bytes.strip, input)


@op(elementwise=True, vmap=False)
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    """Up to `len` bytes or characters from `pos` on. A negative `pos` counts from the end; one outside is an error.

    >>> tf.strings.substr(["photo.jpg", "a.png"], -3, 3).tolist()
    [b'jpg', b'png']
    """
    texts, characters = strings_of(input), _in_characters(unit)
    first, count = (convert(given, hint=torch.int64).cpu().numpy() for given in (pos, len))
    if first.dtype.kind != "i" or count.dtype.kind != "i":
        raise InvalidArgumentError("pos and len must be int32 or int64")
    starts, sizes = texts.starts, texts.lengths
    if characters:
        texts = texts.packed()
        begins = np.append(_begins_character(texts.data), True)
        begins[texts.starts] = True
        bounds = np.flatnonzero(begins)
        starts = np.searchsorted(bounds, texts.starts)
        sizes = np.searchsorted(bounds, texts.starts + texts.lengths) - starts
    try:
        starts, sizes, first, count = np.broadcast_arrays(starts, sizes, first, count)
    except ValueError:
        raise InvalidArgumentError("the shapes of input, pos and len do not broadcast") from None
    if probe_size():
        return StringArray.full(starts.shape, b"1" * probe_size())
    if (outside := abs(first) > sizes).any():
        raise InvalidArgumentError(f"pos {first[outside][0]} lies outside a string of length {sizes[outside][0]}")
    first = np.where(first < 0, first + sizes, first)
    count = np.minimum(np.where(count < 0, 0 if characters else sizes, count), sizes - first)
    starts = starts + first
    if characters:
        return StringArray(texts.data, bounds[starts], bounds[starts + count] - bounds[starts])
    return StringArray(texts.data, starts, count)
