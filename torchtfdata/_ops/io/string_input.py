"""The string arguments of `tf.io` functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchtfdata._values import dtypes
from torchtfdata._values.convert import convert
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray


def strings(value: Any, argument: str) -> StringArray:
    converted = value if type(value) is StringArray else convert(value, hint=dtypes.string)
    if not isinstance(converted, StringArray):
        raise InvalidArgumentError(f"{argument} must hold strings, but holds {as_dtype(converted.dtype).name}")
    return converted


def one_string(value: Any, argument: str) -> bytes:
    return one_string_view(value, argument).tobytes()


def one_string_view(value: Any, argument: str) -> memoryview:
    converted = strings(value, argument)
    if converted.ndim:
        raise InvalidArgumentError(f"{argument} must be one string, but has shape {list(converted.shape)}")
    start = converted.starts.item()
    return converted.data[start : start + converted.lengths.item()].data


def each_string(value: Any, argument: str, change: Callable[[bytes], bytes]) -> StringArray:
    converted = strings(value, argument)
    return StringArray.from_list([change(item) for item in converted.flat_list()], converted.shape)
