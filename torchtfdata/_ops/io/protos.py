"""Tensors from and to the fields of any protobuf message."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field

from torchtfdata._formats.protos import schemas
from torchtfdata._ops.io.string_input import strings
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import as_bytes, convert, placeholder
from torchtfdata._values.dtypes import DType, as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

__all__ = ["decode_proto", "encode_proto"]

# The dtypes that a field may be given as, its own first.
_DTYPES = {
    Field.CPPTYPE_BOOL: (dtypes.bool,),
    Field.CPPTYPE_DOUBLE: (dtypes.float64,),
    Field.CPPTYPE_ENUM: (dtypes.int32,),
    Field.CPPTYPE_FLOAT: (dtypes.float32, dtypes.float64),
    Field.CPPTYPE_INT32: (dtypes.int32, dtypes.int64),
    Field.CPPTYPE_INT64: (dtypes.int64,),
    Field.CPPTYPE_MESSAGE: (dtypes.string,),
    Field.CPPTYPE_STRING: (dtypes.string,),
    Field.CPPTYPE_UINT32: (dtypes.uint32, dtypes.uint64),
    Field.CPPTYPE_UINT64: (dtypes.uint64,),
}


class DecodeProtoV2(NamedTuple):
    sizes: Any
    values: list[Any]


def _chosen(source: Any, message_type: Any, names: Sequence[Any], types: Sequence[DType]) -> schemas.Fields:
    if len(names) != len(types):
        raise InvalidArgumentError(f"there are {len(names)} field names, but {len(types)} dtypes or tensors")
    message_type, *names = (as_bytes(name).decode() for name in (message_type, *names))
    chosen = schemas.fields_of(as_bytes(source), message_type, tuple(names))
    for field, dtype in zip(chosen.fields, types):
        if dtype not in (allowed := _DTYPES[field.cpp_type]):
            raise InvalidArgumentError(f"{field.full_name} holds {allowed[0].name}, not {dtype.name}")
    return chosen


def _padded(field: Any, rows: list[Sequence[Any]], dtype: DType, outer: Sequence[int]) -> Any:
    default = None if schemas.is_repeated(field) else field.default_value
    if field.enum_type and default is None:
        default = field.enum_type.values[0].number
    filler: Any = as_bytes(default or b"") if dtype is dtypes.string else default or 0
    width = max([1, *map(len, rows)])
    flat = [item for row in rows for item in (*row, *[filler] * (width - len(row)))]
    if dtype is dtypes.string:
        return StringArray.from_list(flat, (*outer, width))
    numbers = np.array(flat, _DTYPES[field.cpp_type][0].as_numpy_dtype)
    return convert(numbers.astype(dtype.as_numpy_dtype).reshape(*outer, width))


@op(vmap=False)
def decode_proto(
    bytes: Any,
    message_type: Any,
    field_names: Sequence[Any],
    output_types: Sequence[Any],
    descriptor_source: Any = "local://",
    message_format: Any = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> DecodeProtoV2:
    """How many values each field has in each message, and the values, padded along a new last axis with its default.

    A field that is a message comes as a string, for another call. `descriptor_source` is the path of a serialized
    `FileDescriptorSet`, or "bytes://" and such a set; "local://" knows `Example` and the types that are imported.

    >>> record = tf.train.Int64List(value=[4, 5]).SerializeToString()
    >>> sizes, (values,) = tf.io.decode_proto([record, b""], "tensorflow.Int64List", ["value"], [tf.int64])
    >>> sizes.tolist(), values.tolist()
    ([[2], [0]], [[4, 5], [0, 0]])
    """
    records, types, form = strings(bytes, "bytes"), [*map(as_dtype, output_types)], as_bytes(message_format)
    if form not in (b"binary", b"text"):
        raise InvalidArgumentError(f"message_format must be 'binary' or 'text', but is {message_format!r}")
    chosen = _chosen(descriptor_source, message_type, field_names, types)
    read = [chosen.read(record, form == b"text", sanitize) for record in records.flat_list()]
    sizes = np.array([[*map(len, rows)] for rows in read], np.int32).reshape(*records.shape, len(types))
    values = [
        _padded(field, [rows[place] for rows in read], types[place], records.shape)
        for place, field in enumerate(chosen.fields)
    ]
    return DecodeProtoV2(convert(sizes), values)


@probe_rule(decode_proto)
def _decode_probe(
    bytes: Any, message_type: Any, field_names: Sequence[Any], output_types: Sequence[Any], *args: Any, **kwargs: Any
) -> Any:
    outer = strings(bytes, "bytes").shape
    sizes = convert(np.ones((*outer, len(field_names)), np.int32))
    return DecodeProtoV2(sizes, [placeholder(dtype, [*outer, None]) for dtype in output_types])


@op(vmap=False)
def encode_proto(
    sizes: Any,
    values: Sequence[Any],
    field_names: Sequence[Any],
    message_type: Any,
    descriptor_source: Any = "local://",
    name: str | None = None,
) -> Any:
    """Serialized messages, from sizes and values as `decode_proto` gives them."""
    counts, tensors = convert(sizes, dtypes.int32).numpy(force=True), [convert(value) for value in values]
    chosen = _chosen(descriptor_source, message_type, field_names, [as_dtype(tensor.dtype) for tensor in tensors])
    if counts.shape[-1:] != (len(tensors),):
        raise InvalidArgumentError(f"sizes has shape {list(counts.shape)}, but there are {len(tensors)} fields")
    outer, columns = counts.shape[:-1], []
    counts = counts.reshape(math.prod(outer), len(tensors))
    for field, tensor, wanted in zip(chosen.fields, tensors, counts.T):
        shape = tuple(tensor.shape)
        if not shape or shape[:-1] != outer or ((wanted < 0) | (wanted > shape[-1])).any():
            raise InvalidArgumentError(f"the values of {field.name}, of shape {list(shape)}, do not fit their sizes")
        rows = tensor.numpy() if isinstance(tensor, StringArray) else tensor.numpy(force=True)
        rows = rows.astype(_DTYPES[field.cpp_type][0].as_numpy_dtype).reshape(len(counts), shape[-1])
        columns.append([row[:count].tolist() for row, count in zip(rows, wanted)])
    return StringArray.from_list([chosen.write([rows[n] for rows in columns]) for n in range(len(counts))], outer)


@probe_rule(encode_proto)
def _encode_probe(sizes: Any, *args: Any, **kwargs: Any) -> Any:
    return placeholder(dtypes.string, convert(sizes).shape[:-1])
