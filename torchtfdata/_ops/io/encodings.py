"""Tensors from and to bytes: raw, serialized, base64, compressed and JSON."""

from __future__ import annotations

import base64
import io
import math
import re
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import BrokenStream, inflate
from torchtfdata._formats.protos import tensors
from torchtfdata._ops.io.string_input import each_string, one_string_view, strings
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import LARGE_ROW, Stacked, Varying, column_of, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import by_lengths
from torchtfdata._values.convert import as_bytes, as_int, convert, is_tensor, placeholder
from torchtfdata._values.dtypes import DType, as_dtype
from torchtfdata._values.errors import DataLossError, InvalidArgumentError
from torchtfdata._values.spans import copy_spans, joined_spans
from torchtfdata._values.strings import StringArray

__all__ = [
    "decode_base64",
    "decode_compressed",
    "decode_json_example",
    "decode_raw",
    "encode_base64",
    "parse_tensor",
    "serialize_tensor",
]

MAX_INFLATED_BYTES = 1 << 30

_KEPT_UNMEASURED = 1 << 26
_BASE64 = re.compile(rb"[\w-]*")


def _raw_dtype(out_type: Any) -> DType:
    dtype = as_dtype(out_type)
    if dtype is dtypes.string:
        raise InvalidArgumentError("decode_raw makes numbers or booleans, not strings")
    return dtype


def _rows(records: StringArray, width: int) -> np.ndarray:
    """A new matrix with the first `width` bytes of each string, filled up with zeros."""
    starts, lengths = records.starts.reshape(-1), records.lengths.reshape(-1)
    if len(starts) == 1 and lengths[0] >= width:
        return records.data[starts[0] : starts[0] + width][None].copy()
    rows = (np.empty if lengths.min(initial=width) >= width else np.zeros)((len(starts), width), np.uint8)
    copy_spans(rows, np.arange(len(starts)) * width, records.data, starts, np.minimum(lengths, width))
    return rows


def _numbers(data: np.ndarray, dtype: DType, little_endian: bool, shape: Any) -> torch.Tensor:
    if not little_endian:
        data = data.reshape(-1, dtype.real_dtype.size)[:, ::-1].copy()
    return tensors.from_bytes(data, dtype, shape)


@op(vmap=False)
def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Any:
    """The bytes of each string as numbers, along a new last axis.

    The strings must be of one length, unless `fixed_length` cuts them, or pads them with zeros, to that many bytes.

    >>> tf.io.decode_raw(b"\\x01\\x00\\x02\\x00", tf.int16).tolist()
    [1, 2]
    """
    records, dtype = strings(input_bytes, "input_bytes"), _raw_dtype(out_type)
    if fixed_length is not None:
        width = as_int(fixed_length)
        if width <= 0:
            raise InvalidArgumentError(f"fixed_length must be above 0, but got {width}")
    else:
        width = int(records.lengths.flat[0]) if records.numel() else 0
        if records.ndim and (records.lengths != width).any():
            raise InvalidArgumentError(
                f"decode_raw needs strings of one length, but got {records.lengths.min()} to {records.lengths.max()} "
                "bytes. Decode before batching, or pass fixed_length."
            )
    if width % dtype.size:
        raise InvalidArgumentError(f"{width} bytes do not make whole {dtype.name} values of {dtype.size} bytes each")
    return _numbers(_rows(records, width), dtype, little_endian, (*records.starts.shape, width // dtype.size))


@chunk_rule(decode_raw)
def _decode_raw_chunk(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Any:
    if not isinstance(input_bytes, Stacked) or not (fixed_length is None or isinstance(fixed_length, int)):
        return NotImplemented
    records, dtype = strings(input_bytes.values, "input_bytes"), _raw_dtype(out_type)
    if fixed_length is not None or (records.lengths == records.lengths.max(initial=0)).all():
        return Stacked(convert(decode_raw(records, dtype, little_endian, fixed_length)))
    if records.ndim > 1 or (records.lengths % dtype.size).any():
        return NotImplemented
    splits = splits_of(records.lengths // dtype.size)
    data = joined_spans(records.data, records.starts, records.lengths)
    return Varying(_numbers(data, dtype, little_endian, (int(splits[-1]),)), splits)


@probe_rule(decode_raw)
def _decode_raw_probe(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Any:
    if fixed_length is not None:
        return NotImplemented
    return placeholder(_raw_dtype(out_type), [*strings(input_bytes, "input_bytes").shape, None])


@op(vmap=False)
def serialize_tensor(tensor: Any, name: str | None = None) -> Any:
    """A tensor of any dtype and shape as one string, which `parse_tensor` turns back."""
    return StringArray.full((), tensors.encode(convert(tensor)))


@op(vmap=False)
def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    """The tensor that `serialize_tensor` wrote; `out_type` must be its dtype. The limit is 2 GiB.

    >>> tf.io.parse_tensor(tf.io.serialize_tensor([[1, 2]]), tf.int32).tolist()
    [[1, 2]]
    """
    return tensors.decode(one_string_view(serialized, "serialized"), as_dtype(out_type))


@chunk_rule(parse_tensor)
def _parse_tensor_chunk(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    if not isinstance(serialized, Stacked) or serialized.values.ndim != 1:
        return NotImplemented
    records, dtype = strings(serialized.values, "serialized"), as_dtype(out_type)
    first = records.select(0).views()[0]
    # Tensors of one shape differ only in their content, which comes last.
    if (shape := tensors.plain_shape(first, dtype)) is not None and (records.lengths == len(first)).all():
        header = len(first) - (size := math.prod(shape) * dtype.size)
        if (_rows(records, header) == np.frombuffer(first, np.uint8, header)).all():
            content = _rows(StringArray(records.data, records.starts + header, records.lengths - header), size)
            return Stacked(tensors.from_bytes(content, dtype, (len(records), *shape)))
    views = records.views()
    shapes: list[Any] = [tensors.plain_shape(view, dtype) for view in views]
    if not all(shapes) or len({shape[1:] for shape in shapes}) > 1 or records.lengths.max() >= LARGE_ROW:
        return column_of([tensors.decode(view, dtype) for view in views])
    lengths, inner = np.array([shape[0] for shape in shapes]), shapes[0][1:]
    sizes = lengths * (math.prod(inner) * dtype.size)
    content = joined_spans(records.data, records.starts + records.lengths - sizes, sizes)
    return by_lengths(tensors.from_bytes(content, dtype, (int(lengths.sum()), *inner)), lengths)


@probe_rule(parse_tensor)
def _parse_tensor_probe(serialized: Any, out_type: Any, name: str | None = None) -> Any:
    # The rank is unknown, so it differs from one probe to the next.
    return placeholder(out_type, [None] * (1 + probe_size() % 3))


@op(elementwise=True, vmap=False)
def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Any:
    """Web-safe base64, with `-` and `_`. The `=` at the end is left out unless `pad` is true."""
    return each_string(input, "input", lambda item: base64.urlsafe_b64encode(item).rstrip(b"" if pad else b"="))


@op(elementwise=True, vmap=False)
def decode_base64(input: Any, name: str | None = None) -> Any:
    """Decodes web-safe base64, padded or not. `+` and `/` are errors."""

    def decode(item: bytes) -> bytes:
        digits = item if len(item) % 4 else item.removesuffix(b"=").removesuffix(b"=")
        if len(digits) % 4 == 1 or not _BASE64.fullmatch(digits):
            raise InvalidArgumentError(f"{item[:40]!r} is not web-safe base64, which has - and _ in place of + and /")
        return base64.urlsafe_b64decode(digits + b"==")

    return each_string(input, "input", decode)


def _inflated(item: bytes, compression: str) -> bytes:
    """A large result is measured before it is kept, so that a refusal takes little memory."""
    pieces, size = [], 0
    for piece in inflate(io.BytesIO(item), compression):
        size += len(piece)
        if size > MAX_INFLATED_BYTES:
            raise InvalidArgumentError(
                f"a string of {len(item)} bytes decompresses to more than 1 GiB, which is the limit. Store it in parts."
            )
        if size <= _KEPT_UNMEASURED:
            pieces.append(piece)
    return b"".join(pieces if size <= _KEPT_UNMEASURED else inflate(io.BytesIO(item), compression))


@op(elementwise=True, vmap=False)
def decode_compressed(bytes: Any, compression_type: Any = "", name: str | None = None) -> Any:
    """Decompresses each string with "GZIP" or "ZLIB"; "" leaves them as they are. Each may grow to 1 GiB."""
    compression = as_bytes(compression_type or "").decode()
    files.check_compression(compression)

    def decompress(item: Any) -> Any:
        try:
            return _inflated(item, compression) if compression else item
        except BrokenStream as problem:
            raise DataLossError(f"a string of {len(item)} bytes cannot be decompressed: {problem}.") from None

    return each_string(bytes, "bytes", decompress)


@op(elementwise=True, vmap=False)
def decode_json_example(json_examples: Any, name: str | None = None) -> Any:
    """Turns `Example`s in protobuf's JSON form into serialized ones, for `parse_example`."""
    from google.protobuf import json_format

    from torchtfdata._formats.protos.messages import Example

    def serialize(text: bytes) -> bytes:
        try:
            return json_format.Parse(text, Example()).SerializeToString(deterministic=True)
        except (json_format.ParseError, UnicodeDecodeError) as error:
            raise InvalidArgumentError(f"{text[:40]!r} is not an Example in JSON: {error}") from None

    return each_string(json_examples, "json_examples", serialize)


@probe_rule(decode_base64, decode_compressed, decode_json_example)
def _same_strings(*args: Any, **kwargs: Any) -> Any:
    given = args[0] if args else next(kwargs[key] for key in ("input", "bytes", "json_examples") if key in kwargs)
    return given if is_tensor(given) else NotImplemented
