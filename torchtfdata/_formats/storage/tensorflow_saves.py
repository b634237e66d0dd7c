"""The folders that TensorFlow's `Dataset.save` writes.

`snapshot.metadata` names a folder of shards. Their TFRecord files hold a `TensorProto` for each leaf
of each element, and `dataset_spec.pb` holds the spec. Only a few fields matter, so they are read by number.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.protos import tensors
from torchtfdata._formats.records import framing, tfrecord
from torchtfdata._formats.storage.stored_specs import named_tuple
from torchtfdata._values import dtypes
from torchtfdata._values.composite import plain
from torchtfdata._values.errors import DataLossError, UnimplementedError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import NoneTensorSpec, RaggedTensorSpec, SparseTensorSpec, TensorSpec

METADATA = "snapshot.metadata"

# Fields of SnapshotMetadataRecord,
_RUN, _VERSION, _ELEMENTS, _FINISHED = 2, 4, 6, 1000
# of StructuredValue,
_NONE, _INT, _STRING, _SHAPE, _DTYPE, _TENSOR_SPEC, _TYPE_SPEC = 1, 12, 13, 31, 32, 33, 34
_LIST, _TUPLE, _DICT, _NAMED_TUPLE = 51, 52, 53, 54
# of TensorProto and of VariantTensorDataProto.
_CONTENT, _VARIANT_TENSORS = 4, 3

_TYPE_SPECS: dict[bytes, Any] = {
    b"SparseTensorSpec": SparseTensorSpec,
    b"RaggedTensorSpec": RaggedTensorSpec,
    b"tf.NoneTensorSpec": NoneTensorSpec,
}
_UNKNOWN_SIZE = 2**64 - 1


class Saved(NamedTuple):
    """`shards` holds the paths of each shard's files. `spec` is None if the folder has none."""

    spec: Any
    size: int
    shards: list[tuple[str, ...]]


def _fields(message: bytes) -> dict[int, list[Any]]:
    from google.protobuf import empty_pb2, unknown_fields

    found = collections.defaultdict(list)
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message)):
        found[field.field_number].append(field.data)
    return found


def _one(fields: dict[int, list[Any]], number: int, default: Any = b"") -> Any:
    return fields[number][-1] if fields[number] else default


@contextlib.contextmanager
def _parsing(what: str) -> Iterator[None]:
    from google.protobuf.message import DecodeError

    try:
        yield
    except (DecodeError, ValueError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise DataLossError(f"{what}, written by TensorFlow, is damaged or of another type ({error})") from None


def _content(path: str) -> bytes:
    with files.open_file(path) as file:
        return file.read()


def read_folder(path: str) -> Saved:
    with _parsing(path):
        metadata = _fields(_content(f"{path}/{METADATA}"))
        run = f"{path}/{int(_one(metadata, _RUN))}"
        if not _one(metadata, _FINISHED, 0):
            raise DataLossError(f"TensorFlow began to save {path}, but did not finish")
        if _one(metadata, _VERSION, 0) != 2:
            raise UnimplementedError(f"{path} was saved by a TensorFlow older than 2.3, whose format cannot be read")
        has_spec = files.exists(f"{path}/dataset_spec.pb")
        spec = _structure(_content(f"{path}/dataset_spec.pb")) if has_spec else None
    folders = sorted(files.list_folder(run)) if files.exists(run) else []
    shards = [
        tuple(f"{run}/{folder}/{name}" for name in sorted(files.list_folder(f"{run}/{folder}")) if ".snapshot" in name)
        for folder in folders
        if folder.endswith(".shard")
    ]
    if shards and shards[0] and _is_snappy(shards[0][0]):
        raise UnimplementedError(
            f"{path} was saved by TensorFlow with Snappy compression, which cannot be read. "
            'Save it again with compression=None or "GZIP".'
        )
    return Saved(spec, _one(metadata, _ELEMENTS, 0), shards or [()])


def _is_snappy(path: str) -> bool:
    """A block of it begins with its length, big-endian and far below 16 MiB."""
    with files.open_file(path) as file:
        head = file.read(framing.HEADER_BYTES)
    return head[:1] == b"\0" and framing.declared_length(head) is None and not tfrecord.detect_compression(path)


def _shape(message: bytes) -> list[int | None] | None:
    fields = _fields(message)
    sizes = [_one(_fields(axis), 1, 0) for axis in fields[2]]
    return None if _one(fields, 3, 0) else [None if size == _UNKNOWN_SIZE else size for size in sizes]


def _dtype(number: int) -> dtypes.DType:
    for dtype in dtypes.ALL:
        if dtype.as_datatype_enum == number:
            return dtype
    raise UnimplementedError(f"TensorFlow has saved a tensor of its type number {number}, which is not offered")


def _pairs(messages: Sequence[bytes]) -> dict[str, Any]:
    return {_one(pair, 1).decode(): _structure(_one(pair, 2)) for pair in map(_fields, messages)}


def _structure(message: bytes) -> Any:
    ((kind, (value,)),) = _fields(message).items()
    readers = {_NONE: lambda _: None, _INT: lambda n: n >> 1, _STRING: bytes.decode, _SHAPE: _shape, _DTYPE: _dtype}
    if kind in readers:
        return readers[kind](value)
    fields = _fields(value)
    if kind in (_LIST, _TUPLE):
        return tuple(map(_structure, fields[1]))
    if kind == _DICT:
        return dict(sorted(_pairs(fields[1]).items()))
    if kind == _NAMED_TUPLE:
        items = _pairs(fields[2])
        return named_tuple(_one(fields, 1).decode(), tuple(items))(*items.values())
    if kind == _TENSOR_SPEC:
        return TensorSpec(_shape(_one(fields, 2)), _dtype(_one(fields, 3, 0)))
    if kind == _TYPE_SPEC and _one(fields, 3) in _TYPE_SPECS:
        return _TYPE_SPECS[_one(fields, 3)](*_structure(_one(fields, 2)))
    raise UnimplementedError(f"TensorFlow has saved a {_one(fields, 3).decode() or 'value'}, which cannot be read")


def _variants(record: bytes, count: int) -> list[list[bytes]]:
    """The tensors inside each entry of a tensor of variants. The entries follow a varint length for each."""
    content = _one(_fields(record), _CONTENT)
    return [_fields(entry)[_VARIANT_TENSORS] for entry in tensors._unpack_strings(content, count)]


def decode_leaf(record: bytes, spec: Any) -> Any:
    if isinstance(spec, TensorSpec):
        return plain(tensors.decode(record, spec.dtype))
    with _parsing("a sparse or ragged tensor"):
        if isinstance(spec, SparseTensorSpec):
            parts = zip(_variants(record, 3), (dtypes.int64, spec.dtype, dtypes.int64))
            return plain(SparseTensor(*(tensors.decode(part, dtype) for (part,), dtype in parts)))
        ((*splits, flat),) = _variants(record, 1)
        value = tensors.decode(flat, spec.dtype)
        for level in reversed(splits):
            value = RaggedTensor.from_row_splits(value, tensors.decode(level, spec.row_splits_dtype))
        return plain(value)
