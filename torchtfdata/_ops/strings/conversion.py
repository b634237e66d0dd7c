"""Between strings and numbers."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.text import pieces
from torchtfdata._ops.strings.common import strings_of
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

_NUMBER_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64)
_HEXADECIMAL = re.compile(rb"\s*[+-]?0x", re.IGNORECASE)
_NAN_WITH_PAYLOAD = re.compile(rb"\s*[+-]?nan\(\w*\)\s*", re.IGNORECASE)


@op(elementwise=True)
def to_number(input: Any, out_type: Any = dtypes.float32, name: str | None = None) -> Any:
    """Parses each string. Space around a number is allowed; an empty string, or "1.0" for an int, is an error.

    >>> tf.strings.to_number(["3", " -4 "], tf.int32).tolist()
    [3, -4]
    """
    texts, dtype = strings_of(input), dtypes.as_dtype(out_type)
    if dtype not in _NUMBER_DTYPES:
        raise InvalidArgumentError(f"to_number gives floats or ints of 32 or 64 bits, not {dtype.name}")
    if probe_size():
        return placeholder(dtype, texts.shape)
    if (numbers := _plain_numbers(texts, dtype)) is None:
        numbers = parse_numbers(texts.flat_list(), dtype)
    return torch.from_numpy(numbers.reshape(texts.shape))


def _plain_numbers(texts: StringArray, dtype: dtypes.DType) -> np.ndarray | None:
    """`parse_numbers` by the CSV kernel, if that takes them all."""
    if pieces.kernel is None or dtype.is_unsigned:
        return None
    wide = np.empty(texts.numel(), np.float64 if dtype.is_floating else np.int64)
    spans = (np.ascontiguousarray(part, np.int64) for part in (texts.starts, texts.lengths))
    if not pieces.kernel.numbers(np.ascontiguousarray(texts.data), *spans, dtype.is_floating, wide):
        return None
    with np.errstate(over="ignore"):
        numbers = wide.astype(dtype.as_numpy_dtype, copy=False)
    return numbers if dtype.is_floating or (numbers == wide).all() else None


def parse_numbers(items: list[bytes], dtype: dtypes.DType) -> np.ndarray:
    numbers = None
    joined = b"".join(items)
    if b"_" not in joined and not (dtype.is_unsigned and b"-" in joined):  # Python would take these.
        with contextlib.suppress(ValueError):
            numbers = list(map(float if dtype.is_floating else int, items))
    if numbers is None or (dtype.is_integer and items and not dtype.min <= min(numbers) <= max(numbers) <= dtype.max):
        numbers = [_parse_one(item, dtype) for item in items]
    with np.errstate(over="ignore"):
        return np.array(numbers, dtype.name)


def _parse_one(text: bytes, dtype: dtypes.DType) -> Any:
    if dtype.is_floating and _NAN_WITH_PAYLOAD.fullmatch(text):
        return math.nan
    if b"_" not in text and not (dtype.is_unsigned and b"-" in text):
        try:
            if dtype.is_floating:
                return float.fromhex(text.decode()) if _HEXADECIMAL.match(text) else float(text)
            if dtype.min <= int(text) <= dtype.max:
                return int(text)
        except OverflowError:
            return -math.inf if text.lstrip().startswith(b"-") else math.inf
        except ValueError:
            pass
    raise InvalidArgumentError(f"cannot read {text!r:.80} as {dtype.name}")


@op(elementwise=True, vmap=False)
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Any:
    """Prints each value as C's `printf` would; floats get six decimals by default.

    `fill` is one of `printf`'s flags: "0" or " " to pad to `width`, "-" to pad on the right, "+" or "#".

    >>> tf.strings.as_string([7, 42], width=3, fill="0").tolist()
    [b'007', b'042']
    """
    values = convert(input)
    dtype, flag = dtypes.as_dtype(values.dtype), fill.decode() if isinstance(fill, bytes) else fill
    fractional = dtype.is_floating or dtype.is_complex
    if not fractional and dtype is not dtypes.string and (scientific or shortest or precision >= 0):
        raise InvalidArgumentError(f"precision, scientific and shortest do not apply to {dtype.name}")
    if scientific and shortest:
        raise InvalidArgumentError("choose scientific or shortest, not both")
    if flag not in ("", " ", "+", "-", "0", "#"):
        raise InvalidArgumentError(f"fill must be one of ' ', '+', '-', '0' and '#', but is {flag!r}")
    if dtype.is_unsigned and flag in (" ", "+"):
        flag = ""
    letter = "s" if dtype is dtypes.string else "g" if shortest else "e" if scientific else "f" if fractional else "d"
    digits = f".{precision}" if precision >= 0 and (fractional or width > 0) else ""
    template = f"%{flag}{width if width > 0 else ''}{digits}{letter}".encode()
    items = values.reshape((-1,)).tolist()
    if dtype is dtypes.bfloat16:  # Torch sets the sign of every NaN that it narrows to this type.
        items = [math.nan if math.isnan(item) else item for item in items]
    if dtype.is_bool:
        texts = [b"true" if item else b"false" for item in items]
    elif dtype.is_complex:
        texts = [b"(%s,%s)" % (_printed(template, item.real), _printed(template, item.imag)) for item in items]
    else:
        texts = [_printed(template, item) for item in items] if fractional else [template % item for item in items]
    return StringArray.from_list(texts, values.shape)


def _printed(template: bytes, number: float) -> bytes:
    if math.isfinite(number):
        return template % number
    # C pads these with spaces whatever the flag, and shows the sign of a NaN.
    text = template.replace(b"%0", b"%") % math.copysign(math.inf, number)
    return text.replace(b"inf", b"nan") if math.isnan(number) else text
