"""Chosen fields of any protobuf message, given its schema."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.protos import messages
from torchtfdata._values.errors import DataLossError, InvalidArgumentError, UnimplementedError

_ON_THE_WIRE = {
    Field.TYPE_MESSAGE: Field.TYPE_BYTES,
    Field.TYPE_STRING: Field.TYPE_BYTES,
    Field.TYPE_ENUM: Field.TYPE_INT32,
}


class Fields:
    """Reads and writes some fields of a message type, each as a list of numbers or of bytes.

    That is left to a twin of the type, in which those fields are repeated and hold no message, text or enum.
    """

    def __init__(self, descriptor: Any, names: Sequence[str]) -> None:
        self._whole = message_factory.GetMessageClass(descriptor)
        self.fields = [_field(descriptor, name) for name in names]
        file = descriptor_pb2.FileDescriptorProto(name="twin.proto", syntax="proto2")
        twin = file.message_type.add(name="Twin")
        for field in dict.fromkeys(self.fields):
            kind = _ON_THE_WIRE.get(field.type, field.type)
            added = twin.field.add(name=f"f{field.number}", number=field.number, type=kind, label="LABEL_REPEATED")
            added.options.packed = self._is_packed(field)
        self._twin = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Twin"]

    def _is_packed(self, field: Any) -> bool:
        """By the wire type that one entry gets: older protobufs have no `is_packed`."""
        if not is_repeated(field) or field.cpp_type in (field.CPPTYPE_STRING, field.CPPTYPE_MESSAGE):
            return False
        message = self._whole()
        entries = message.Extensions[field] if field.is_extension else getattr(message, field.name)
        entries.append(field.enum_type.values[0].number if field.enum_type else 0)
        return message.SerializePartialToString()[0] & 7 == 2

    def read(self, record: bytes, text: bool = False, whole: bool = False) -> list[Sequence[Any]]:
        """Each field's values. With `whole`, protobuf's rules first merge what the record gives twice."""
        try:
            if text or whole:
                message = text_format.Parse(record, self._whole()) if text else self._whole.FromString(record)
                record = message.SerializePartialToString(deterministic=True)
            twin = self._twin.FromString(record)
        except (DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
            name = self._whole.DESCRIPTOR.full_name
            raise DataLossError(f"the {len(record)} bytes {record[:24]!r}... are no {name}: {error}") from None
        return [getattr(twin, f"f{field.number}")[0 if is_repeated(field) else -1 :] for field in self.fields]

    def write(self, values: Sequence[Sequence[Any]]) -> bytes:
        return self._twin(**{f"f{field.number}": row for field, row in zip(self.fields, values)}).SerializeToString()


def is_repeated(field: Any) -> bool:
    return isinstance(field.default_value, list)


def _field(descriptor: Any, name: str) -> Any:
    extensions = {field.full_name: field for field in descriptor.file.pool.FindAllExtensions(descriptor)}
    if (field := descriptor.fields_by_name.get(name) or extensions.get(name)) is None:
        raise InvalidArgumentError(
            f"{descriptor.full_name} has no field {name!r}, only {list(descriptor.fields_by_name)}"
        )
    if field.type == Field.TYPE_GROUP:
        raise UnimplementedError(f"{field.full_name} is a group, and groups are not offered")
    return field


def fields_of(source: bytes, message_type: str, names: tuple[str, ...]) -> Fields:
    """`source` is "bytes://" and a serialized FileDescriptorSet, the path of one, or "local://" for imported types."""
    if source in (b"", b"local://"):
        return _fields_in(None, message_type, names)
    if source.startswith(b"bytes://"):
        return _fields_in(source.removeprefix(b"bytes://"), message_type, names)
    with translated(path := files.as_path(source)), files.open_file(path) as file:
        return _fields_in(file.read(), message_type, names)


@functools.lru_cache(64)
def _fields_in(described: bytes | None, message_type: str, names: tuple[str, ...]) -> Fields:
    pools = [messages.POOL, descriptor_pool.Default()] if described is None else [_pool_of(described)]
    for pool in pools:
        try:
            descriptor = pool.FindMessageTypeByName(message_type)
        except KeyError:
            continue
        return Fields(descriptor, names)
    raise InvalidArgumentError(f"descriptor_source describes no message type {message_type!r}")


def _pool_of(described: bytes) -> Any:
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in descriptor_pb2.FileDescriptorSet.FromString(described).file:
            pool.AddSerializedFile(file.SerializeToString())
    except (DecodeError, TypeError) as error:
        raise InvalidArgumentError(
            f"descriptor_source is no whole FileDescriptorSet ({error}); "
            "protoc writes one with --descriptor_set_out and --include_imports"
        ) from None
    return pool
