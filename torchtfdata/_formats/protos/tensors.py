"""Tensors as serialized `TensorProto`s."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.dtypes import DType, as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

# A few bytes can ask for one value to be repeated over any shape.
MAX_TENSOR_BYTES = 2**31
MAX_AXES = 64  # As in NumPy.

_CONTENT_TAG = bytes([4 << 3 | 2])
_TYPED_FIELDS = {
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
    "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
    "bool": ("bool_val", "?"),
    **dict.fromkeys(("float16", "bfloat16"), ("half_val", "u2")),
    **{name: ("int_val", name) for name in ("int8", "int16", "int32", "uint8", "uint16")},
}


def from_bytes(data: np.ndarray, dtype: DType, shape: Any) -> torch.Tensor:
    """A tensor over `data`, a uint8 array of the caller's own."""
    if not data.size:
        return torch.empty(shape, dtype=dtype.torch_dtype)
    flat = torch.from_numpy(data.reshape(-1))
    return (flat != 0 if dtype.is_bool else flat.view(dtype.torch_dtype)).reshape(shape)


def entries_of(tensor: torch.Tensor) -> np.ndarray:
    """The way back from `from_bytes`, which copies only if it must."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().reshape(-1)
    if flat.stride(0) != 1:  # Torch calls a single entry contiguous whatever its stride, but will not view it.
        flat = flat.clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy()


def _outline(dtype: DType, shape: Sequence[int]) -> Any:
    from torchtfdata._formats.protos.messages import TensorProto

    return TensorProto(dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": size} for size in shape]})


@functools.lru_cache(1024)
def _header(dtype: DType, shape: tuple[int, ...]) -> bytes:
    """What comes before the content of a tensor of numbers that has some."""
    return _outline(dtype, shape).SerializeToString() + _CONTENT_TAG + _varint(math.prod(shape) * dtype.size)


def encode(value: Any, compact: bool = False) -> bytes:
    """Serializes a converted tensor or string array. `compact` puts strings in `tensor_content` too."""
    dtype = as_dtype(value.dtype)
    if not isinstance(value, StringArray) and 0 < value.nbytes < MAX_TENSOR_BYTES:
        return b"".join([_header(dtype, tuple(value.shape)), entries_of(value).data])
    message = _outline(dtype, value.shape)
    if isinstance(value, StringArray) and compact:
        message.tensor_content = b"".join([*map(_varint, value.lengths.reshape(-1).tolist()), *value.views()])
    elif isinstance(value, StringArray):
        message.string_val.extend(value.flat_list())
    elif value.numel():
        message.tensor_content = entries_of(value).tobytes()
    return message.SerializeToString()


def plain_shape(serialized: bytes | memoryview, dtype: DType) -> tuple[int, ...] | None:
    """The shape of a tensor of numbers that is laid out as `encode` does it, with its content last; else None."""
    shape = _declared_shape(bytes(serialized[: 4 + serialized[3]])) if dtype.size and len(serialized) > 4 else None
    if shape is None or not 0 < (size := math.prod(shape) * dtype.size) < min(len(serialized), MAX_TENSOR_BYTES):
        return None
    return shape if serialized[:-size] == _header(dtype, shape) else None


@functools.lru_cache(1024)
def _declared_shape(outline: bytes) -> tuple[int, ...] | None:
    from google.protobuf.message import DecodeError

    from torchtfdata._formats.protos.messages import TensorProto

    try:
        shape = tuple(dim.size for dim in TensorProto.FromString(outline).tensor_shape.dim)
    except DecodeError:
        return None
    return shape if min(shape, default=1) > 0 else None


def decode(serialized: bytes | memoryview, dtype: DType) -> Any:
    if (shape := plain_shape(serialized, dtype)) is None:
        return decode_with_protobuf(bytes(serialized), dtype)
    return from_bytes(np.frombuffer(serialized, np.uint8)[-math.prod(shape) * dtype.size :].copy(), dtype, shape)


def decode_with_protobuf(serialized: bytes, dtype: DType) -> Any:
    """Takes every encoding and defines the errors, but copies the content three times."""
    from google.protobuf.message import DecodeError

    from torchtfdata._formats.protos.messages import TensorProto

    try:
        message = TensorProto.FromString(serialized)
    except DecodeError:
        raise InvalidArgumentError(f"not a serialized tensor: its bytes begin with {serialized[:24]!r}") from None
    if message.dtype != dtype.as_datatype_enum:
        found = next((item.name for item in dtypes.ALL if item.as_datatype_enum == message.dtype), "no known type")
        raise InvalidArgumentError(f"expected a serialized tensor of {dtype.name}, but it is of {found}")
    if (axes := len(message.tensor_shape.dim)) > MAX_AXES:
        raise InvalidArgumentError(f"a serialized tensor declares {axes} axes; the limit is {MAX_AXES}")
    shape = [dim.size for dim in message.tensor_shape.dim]
    count, content = math.prod(shape), message.tensor_content
    if min(shape, default=0) < 0:
        raise InvalidArgumentError("a serialized tensor's shape is not fully known")
    if math.prod(filter(None, shape)) * (dtype.size or 16) > MAX_TENSOR_BYTES:
        raise InvalidArgumentError(f"a serialized tensor of shape {shape} is over the limit of 2 GiB")
    if dtype is dtypes.string:
        items = _unpack_strings(content, count) if content and count else message.string_val[:count] or [b""]
        return StringArray.from_list(items).take(np.minimum(np.arange(count), len(items) - 1)).reshape(shape)
    if content and count:
        if len(content) != count * dtype.size:
            raise InvalidArgumentError(f"a serialized tensor has {len(content)} bytes, which do not fit shape {shape}")
        return from_bytes(np.frombuffer(content, np.uint8).copy(), dtype, shape)
    field, stored = _TYPED_FIELDS[dtype.name]
    given = np.array(list(getattr(message, field)), "u8" if stored == "u8" else None).astype(stored).view(np.uint8)
    given = given[: min(len(given) // dtype.size, count) * dtype.size].reshape(-1, dtype.size)
    data = np.empty((count, dtype.size), np.uint8)
    data[: len(given)], data[len(given) :] = given, given[-1] if len(given) else 0
    return from_bytes(data, dtype, shape)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _unpack_strings(content: bytes, count: int) -> list[bytes]:
    """The compact form: a varint length for each string, then the strings."""
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count and position < len(content) and shift < 35:
        length, shift = length | (content[position] & 127) << shift, shift + 7
        if content[position] < 128:
            lengths.append(length)
            length = shift = 0
        position += 1
    if len(lengths) < count or sum(lengths) != len(content) - position:
        raise InvalidArgumentError("the strings in a serialized tensor do not fit its shape")
    return StringArray.from_packed(content[position:], np.array(lengths)).flat_list()
