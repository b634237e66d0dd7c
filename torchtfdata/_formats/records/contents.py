"""What a record holds, when nobody has said."""

from __future__ import annotations

import io
import math
import re
import struct
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from torchtfdata._formats.protos import messages, tensors
from torchtfdata._values import dtypes
from torchtfdata._values.errors import InvalidArgumentError

EXAMPLE, SEQUENCE_EXAMPLE, EVENT, RANKING_LIST, TENSOR, PICTURE, MESSAGE, BYTES = (
    "Example", "SequenceExample", "Event", "ExampleListWithContext", "TensorProto", "picture", "message", "bytes",
)  # fmt: skip
DESCRIPTIONS = {
    EXAMPLE: "an Example",
    SEQUENCE_EXAMPLE: "a SequenceExample",
    EVENT: "a TensorBoard event",
    RANKING_LIST: "a ranking list (ExampleListWithContext)",
    TENSOR: "a serialized tensor",
    PICTURE: "a picture file",
    MESSAGE: "a protobuf message of an unknown type",
    BYTES: "raw bytes",
}

_KINDS = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}
_PICTURE_STARTS = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG\r\n)|(?P<GIF>GIF8[79]a)|(?P<WEBP>RIFF....WEBP)|(?P<BMP>BM....\0\0\0\0)",
    re.DOTALL,
)
_TENSOR_DTYPES = {bytes([8, dtype.as_datatype_enum, 0x12]): dtype for dtype in dtypes.ALL}
_FIXED64, _GROUP, _FIXED32 = 1, 3, 5
# `write_examples` describes a shard in a field that Examples do not have, so every parser passes over it.
_NOTE_FIELD, _NOTE_START = 15, b'{"torchtfdata":'


class Picture(NamedTuple):
    """A picture file's header. The sizes are 0 if that cannot be read."""

    format: str
    height: int
    width: int
    mode: str


class SerializedTensor(NamedTuple):
    """`values` are flat: a NumPy array, in which bfloat16 is float32, or a list of `bytes`."""

    dtype: str
    shape: tuple[int, ...]
    values: Any


def as_example(record: bytes) -> Any:
    """The record as a `SequenceExample`, whose context is an `Example`'s features; None if it is neither.

    Protobuf parses many other messages as one without complaint, but then no feature has a kind.
    """
    try:
        message = messages.SequenceExample.FromString(record)
    except (DecodeError, UnicodeDecodeError):
        return None
    features, lists = message.context.feature, message.feature_lists.feature_list
    if any(features[key].WhichOneof("kind") for key in features):
        return message
    if any(step.WhichOneof("kind") for key in lists for step in lists[key].feature):
        return message
    size = message.ByteSize() - len(note_field(note_in(record) or b""))
    message.DiscardUnknownFields()
    return None if message.ByteSize() < size or any(map(is_nested_entry, [*features, *lists])) else message


def note_field(note: bytes) -> bytes:
    """What to append to an Example so that it carries `note`."""
    wrapped = messages.BytesList(value=[note]).SerializeToString()
    return bytes([_NOTE_FIELD << 3 | 2]) + wrapped[1:] if note else b""


def is_note(field: Any) -> bool:
    """Takes an entry of an `UnknownFieldSet`."""
    return field.field_number == _NOTE_FIELD and isinstance(field.data, bytes) and field.data.startswith(_NOTE_START)


def note_in(record: bytes) -> bytes | None:
    try:
        outline = messages.SequenceOutline.FromString(record) if _NOTE_START in record else Empty()
    except (DecodeError, UnicodeDecodeError):
        return None
    return next((field.data for field in UnknownFieldSet(outline) if is_note(field)), None)  # type: ignore[attr-defined]


def is_nested_entry(key: str | bytes) -> bool:
    """In a message that holds Examples, a whole encoded entry lies where an Example has a key."""
    return isinstance(key, bytes) or key.startswith("\n")


def values_of(feature: Any) -> tuple[str | None, Sequence[Any]]:
    """A `Feature`'s dtype, by name, and its values. It may have no kind."""
    kind = feature.WhichOneof("kind")
    return (_KINDS[kind], getattr(feature, kind).value) if kind else (None, ())


def type_of(record: bytes, example: Any) -> str:
    """A key of `DESCRIPTIONS`, for a record and its `as_example`."""
    if example is not None:
        return SEQUENCE_EXAMPLE if example.HasField("feature_lists") else EXAMPLE
    if _PICTURE_STARTS.match(record):
        return PICTURE
    fields = wire_fields(record)
    if not fields:
        return BYTES
    outline = [(number, type(value)) for number, value in fields]
    if outline[0] == (1, float) and all(kind is (int if number == 2 else bytes) for number, kind in outline[1:]):
        return EVENT
    if tensor_of(record):
        return TENSOR
    if set(outline) <= {(1, bytes), (2, bytes)} and all(as_example(value) is not None for _, value in fields):
        return RANKING_LIST
    return MESSAGE


def wire_fields(data: bytes) -> list[tuple[int, Any]] | None:
    """The number and value of each field of any protobuf message; None if `data` is not one.

    With no schema, fields of a fixed width are taken for floats.
    """
    try:
        message = Empty.FromString(data)
    except DecodeError:
        return None
    fields = []
    for field in UnknownFieldSet(message):  # type: ignore[attr-defined]
        value = field.data
        if field.wire_type == _GROUP or not field.field_number:  # Text is likelier than this obsolete encoding.
            return None
        if field.wire_type in (_FIXED64, _FIXED32):
            code, size = ("<d", 8) if field.wire_type == _FIXED64 else ("<f", 4)
            (value,) = struct.unpack(code, value.to_bytes(size, "little"))
        fields.append((field.field_number, value))
    return fields


def tensor_of(data: bytes) -> SerializedTensor | None:
    """None unless `data` is what `tf.io.serialize_tensor` gives: a dtype, a shape, and every value."""
    dtype = _TENSOR_DTYPES.get(data[:3])
    if dtype is None:
        return None
    try:
        message = messages.TensorProto.FromString(data)
        shape = tuple(dim.size for dim in message.tensor_shape.dim[: tensors.MAX_AXES + 1])
        if len(UnknownFieldSet(message)) or math.prod(shape) > len(data):
            return None
        flat = tensors.decode(data, dtype).reshape(-1)
    except (DecodeError, InvalidArgumentError):
        return None
    flat = flat.float() if dtype is dtypes.bfloat16 else flat
    return SerializedTensor(dtype.name, shape, flat.flat_list() if dtype is dtypes.string else flat.numpy())


def picture_of(data: bytes) -> Picture | None:
    """None unless `data` begins as a JPEG, PNG, GIF, WebP or BMP file does. No pixels are decoded."""
    start = _PICTURE_STARTS.match(data)
    if start is None:
        return None
    from PIL import Image

    name = str(start.lastgroup)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(data), formats=[name]) as image:
                return Picture(name, image.height, image.width, image.mode)
    except Exception:  # Pillow has many classes for a bad header.
        return Picture(name, 0, 0, "")
