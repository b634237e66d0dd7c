"""`tf.strings.format`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.conversion import as_string
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_bytes, convert, is_tensor
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray

_ESCAPES = {byte: b"\\%03o" % byte for byte in (*range(0x20), 0x7F)} | {
    ord(plain): b"\\" + letter.encode() for plain, letter in zip("\n\r\t\"'\\", "nrt\"'\\")
}


@op(vmap=False)
def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Any:
    """`template` with a printed tensor in place of each `placeholder`. Strings are printed in quotes.

    Along each axis it shows the first and last `summarize` entries, or all for -1.

    >>> tf.strings.format("ids: {}", tf.range(10)).numpy()
    b'ids: [0 1 2 ... 7 8 9]'
    """
    values = [inputs] if is_tensor(inputs) and type(inputs) is not bytes else list(inputs)
    first, *pieces = as_bytes(template).split(as_bytes(placeholder))
    if len(pieces) != len(values):
        raise ValueError(f"the template has {len(pieces)} placeholders, but there are {len(values)} inputs")
    return StringArray.full((), first + b"".join(summary(x, summarize) + piece for x, piece in zip(values, pieces)))


def summary(value: Any, summarize: int) -> bytes:
    """A dense or ragged tensor as TensorFlow prints it."""
    if isinstance(value, RaggedTensor):
        if not summarize:
            raise ValueError("summarize cannot be 0 for a ragged tensor")
        texts = value.flat_values
        if isinstance(texts, StringArray):
            quoted = [b"'%s'" % text.replace(b"\\", b"\\\\").replace(b"'", b"\\'") for text in texts.flat_list()]
            texts = StringArray.from_list(quoted, texts.shape)
        return _nested_lists(value.with_flat_values(as_string(texts)).to_list(), summarize)
    value = convert(value)
    summarize = value.numel() if summarize < 0 else min(summarize, value.numel())
    if not (summarize or value.ndim):
        return b"..."
    if isinstance(value, StringArray):
        return _array(value.__array__(), summarize, _quoted)
    array = (value.float() if value.dtype in (torch.float16, torch.bfloat16) else value).numpy(force=True)
    if value.is_floating_point():
        return _array(array, summarize, _float64 if value.dtype is torch.float64 else _float32)
    return _array(array, summarize, (lambda _: b"?") if value.is_complex() else b"%d".__mod__)


def _quoted(text: bytes) -> bytes:
    return b'"%s"' % b"".join(_ESCAPES.get(byte) or bytes([byte]) for byte in text)


def _float32(number: Any) -> bytes:
    short = b"%.6g" % number
    return short if np.float32(float(short)) == number else b"%.9g" % number


def _float64(number: Any) -> bytes:
    short = b"%.15g" % number
    return short if float(short) == number else b"%.17g" % number


def _array(array: np.ndarray, summarize: int, printer: Callable[[Any], bytes], depth: int = 1) -> bytes:
    if not array.ndim:
        return printer(array[()])
    gap = b"\n" * (array.ndim - 1) + b" " * depth if array.ndim > 1 else b" "
    shown = [
        b"..." if row is None else _array(array[row, ...], summarize, printer, depth + 1)
        for row in _ends(len(array), summarize)
    ]
    return b"[%s%s]" % (b"" if summarize or not shown else gap, gap.join(shown))


def _nested_lists(items: Any, summarize: int) -> bytes:
    if isinstance(items, bytes):
        return items
    shown = [b"..." if row is None else _nested_lists(items[row], summarize) for row in _ends(len(items), summarize)]
    return b"[%s]" % b", ".join(shown)


def _ends(count: int, summarize: int) -> list[int | None]:
    """The positions to show, with None for the gap."""
    if summarize < 0 or count <= 2 * summarize:
        return list(range(count))
    return [*range(summarize), None, *range(count - summarize, count)]
