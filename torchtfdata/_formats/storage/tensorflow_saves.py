"""The folders that TensorFlow's `Dataset.save` writes.

`snapshot.metadata` names a folder of shards. Their TFRecord files hold a `TensorProto` for each leaf
of each element, and `dataset_spec.pb` holds the spec. protos/saved.proto describes the messages.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.protos import messages, tensors
from torchtfdata._formats.records import framing, tfrecord
from torchtfdata._formats.storage.stored_specs import named_tuple
from torchtfdata._values import dtypes
from torchtfdata._values.composite import plain
from torchtfdata._values.errors import DataLossError, UnimplementedError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import NoneTensorSpec, RaggedTensorSpec, SparseTensorSpec, TensorSpec

METADATA = "snapshot.metadata"

_TYPE_SPECS: dict[str, Any] = {
    "SparseTensorSpec": SparseTensorSpec,
    "RaggedTensorSpec": RaggedTensorSpec,
    "tf.NoneTensorSpec": NoneTensorSpec,
}


class Saved(NamedTuple):
    """`shards` holds the paths of each shard's files. `spec` is None if the folder has none."""

    spec: Any
    size: int
    shards: list[tuple[str, ...]]


@contextlib.contextmanager
def _parsing(what: str) -> Iterator[None]:
    try:
        yield
    except (DecodeError, ValueError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise DataLossError(f"{what}, written by TensorFlow, is damaged or of another type ({error})") from None


def _content(path: str) -> bytes:
    with files.open_file(path) as file:
        return file.read()


def read_folder(path: str) -> Saved:
    with _parsing(path):
        metadata = messages.SavedDataset.FromString(_content(f"{path}/{METADATA}"))
        run = f"{path}/{int(metadata.run_id)}"
        if not metadata.finalized:
            raise DataLossError(f"TensorFlow began to save {path}, but did not finish")
        if metadata.version != 2:
            raise UnimplementedError(f"{path} was saved by a TensorFlow older than 2.3, whose format cannot be read")
        has_spec = files.exists(f"{path}/dataset_spec.pb")
        spec = _structure(messages.Structure.FromString(_content(f"{path}/dataset_spec.pb"))) if has_spec else None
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
    return Saved(spec, metadata.num_elements, shards or [()])


def _is_snappy(path: str) -> bool:
    """A block of it begins with its length, big-endian and far below 16 MiB."""
    with files.open_file(path) as file:
        head = file.read(framing.HEADER_BYTES)
    return head[:1] == b"\0" and framing.declared_length(head) is None and not tfrecord.detect_compression(path)


def _shape(message: Any) -> list[int | None] | None:
    return None if message.unknown_rank else [None if axis.size < 0 else axis.size for axis in message.dim]


def _dtype(number: int) -> dtypes.DType:
    for dtype in dtypes.ALL:
        if dtype.as_datatype_enum == number:
            return dtype
    raise UnimplementedError(f"TensorFlow has saved a tensor of its type number {number}, which is not offered")


def _structure(message: Any) -> Any:
    match message.WhichOneof("kind"):
        case "none":
            return None
        case "integer" | "text" as kind:
            return getattr(message, kind)
        case "shape":
            return _shape(message.shape)
        case "dtype":
            return _dtype(message.dtype)
        case "list" | "tuple" as kind:
            return tuple(map(_structure, getattr(message, kind).values))
        case "dict":
            return {key: _structure(message.dict.fields[key]) for key in sorted(message.dict.fields)}
        case "named_tuple":
            items = {field.key: _structure(field.value) for field in message.named_tuple.values}
            return named_tuple(message.named_tuple.name, tuple(items))(*items.values())
        case "tensor_spec":
            return TensorSpec(_shape(message.tensor_spec.shape), _dtype(message.tensor_spec.dtype))
        case "type_spec" if message.type_spec.class_name in _TYPE_SPECS:
            return _TYPE_SPECS[message.type_spec.class_name](*_structure(message.type_spec.arguments))
        case None if not message.ByteSize():
            raise ValueError("a spec is empty")
    raise UnimplementedError(f"TensorFlow has saved a {message.type_spec.class_name or 'value'}, which cannot be read")


def _variants(record: bytes, count: int) -> list[Any]:
    """The tensors inside each entry of a tensor of variants. The entries follow a varint length for each."""
    content = messages.TensorProto.FromString(record).tensor_content
    return [messages.Variant.FromString(entry).tensors for entry in tensors._unpack_strings(content, count)]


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
