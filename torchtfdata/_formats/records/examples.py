"""Examples and SequenceExamples to columns.

The protobuf path here defines the results and the errors. `native/example.h` gives the same results
for well-formed records, and declines a batch that holds any other.
"""

from __future__ import annotations

import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats import native
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

# A kind is the number of its field in a Feature.
BYTES, FLOAT, INT64 = 1, 2, 3
KINDS = {dtypes.string: BYTES, dtypes.float32: FLOAT, dtypes.int64: INT64}
# Sizes of fields that have no fixed one: a list in each record, or a list in each step of a feature list.
VARYING, STEPS = -1, -2

_LIST_NAMES = {BYTES: "bytes_list", FLOAT: "float_list", INT64: "int64_list"}
_TYPE_NAMES = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}
_AT_START = array.array("q", [0])
_native = native.load("records")


class Field(NamedTuple):
    key: str
    kind: int
    size: int


class Lists(NamedTuple):
    """List `i` is `values[splits[i] : splits[i + 1]]`. For `STEPS`, `steps` splits the lists by record; else None."""

    values: Any
    splits: np.ndarray
    steps: Any


class Columns(NamedTuple):
    """What a batch of records holds.

    Attributes:
        fixed: By kind, one flat array with all the values of the first fixed field, then of the second, and so on.
        lists: An entry for each other field.
        absent: By field and record, whether a fixed field or a feature list is missing; None if none is.
            The values of a missing field are zero.
    """

    fixed: dict[int, Any]
    lists: list[Lists]
    absent: np.ndarray | None


class Layout:
    """The fields to take from each record, prepared once. No key may come twice in one part of a record."""

    def __init__(self, fields: Sequence[Field], sequences: bool = False) -> None:
        self.fields = tuple(fields)
        self.sequences = sequences
        self._fixed_kinds = sorted({field.kind for field in fields if field.size >= 0})
        self._list_kinds = [field.kind for field in fields if field.size < 0]
        encoded = tuple((field.key.encode(), field.kind, field.size) for field in fields)
        self._compiled = _native and _native.compile_layout(encoded, sequences)

    def parse(self, records: StringArray, names: Sequence[bytes] = ()) -> Columns:
        """Parses `records`, of any shape, in row-major order. `names` are for error messages."""
        return self.parse_natively(records) or self.parse_with_protobuf(records, names)

    def parse_natively(self, records: StringArray) -> Columns | None:
        if not self._compiled:
            return None
        data = np.ascontiguousarray(records.data)
        spans = (np.ascontiguousarray(part, np.int64) for part in (records.starts, records.lengths))
        parsed = _native.parse(self._compiled, data, *spans)
        if parsed is None:
            return None
        fixed, lists, absent = parsed
        return Columns(
            {kind: from_buffers(kind, data, *fixed[kind - 1]) for kind in self._fixed_kinds},
            [
                Lists(from_buffers(kind, data, values, lengths), _int64s(splits), _int64s(steps) if steps else None)
                for kind, (values, lengths, splits, steps) in zip(self._list_kinds, lists)
            ],
            None if absent is None else np.frombuffer(absent, bool).reshape(len(self.fields), -1),
        )

    def buffers_of(self, record: bytes) -> Any:
        """The C parser's fixed and listed buffers for one record; None unless it takes it and misses nothing."""
        parsed = self._compiled and _native.parse(self._compiled, record, _AT_START, array.array("q", [len(record)]))
        return parsed[:2] if parsed and parsed[2] is None else None

    def parse_with_protobuf(self, records: StringArray, names: Sequence[bytes] = ()) -> Columns:
        reader = _ProtobufReader(records, names, self.sequences)
        fixed: dict[int, list[Any]] = {kind: [] for kind in self._fixed_kinds}
        lists = []
        absent = np.zeros((len(self.fields), records.numel()), bool)
        for field, missing in zip(self.fields, absent):
            if field.size >= 0:
                reader.read_fixed(field, fixed[field.kind], missing)
            else:
                lists.append(reader.read_lists(field, missing))
        arrays = {kind: _from_values(kind, values) for kind, values in fixed.items()}
        return Columns(arrays, lists, absent if absent.any() else None)


def _int64s(buffer: bytearray) -> np.ndarray:
    return np.frombuffer(buffer, np.int64)


def from_buffers(kind: int, data: Any, values: bytearray, lengths: bytearray) -> Any:
    """The values in the C parser's buffers. Strings point into `data`, which holds the records."""
    if kind == BYTES:
        return StringArray(np.frombuffer(data, np.uint8), _int64s(values), _int64s(lengths))
    return np.frombuffer(values, np.float32 if kind == FLOAT else np.int64)


def _from_values(kind: int, values: list[Any]) -> Any:
    return StringArray.from_list(values) if kind == BYTES else np.array(values, "f4" if kind == FLOAT else "i8")


def record_name(row: int, count: int, names: Sequence[bytes] = ()) -> str:
    """How error messages refer to one of `count` records."""
    if names:
        return f"record {names[row].decode(errors='replace')!r}"
    return "the record" if count == 1 else f"record {row} of the {count} parsed together"


def keys_of(record: bytes, of_lists: bool) -> list[str]:
    """The keys of a record's features, or of its feature lists. It must have been parsed for those before."""
    from torchtfdata._formats.protos import messages

    outline = (messages.SequenceOutline if of_lists else messages.ExampleOutline).FromString(record)
    keys = (outline.feature_lists if of_lists else outline.features).by_key
    return [key.decode(errors="replace") if isinstance(key, bytes) else key for key in keys]


class _ProtobufReader:
    def __init__(self, records: StringArray, names: Sequence[bytes], sequences: bool) -> None:
        from google.protobuf.message import DecodeError

        from torchtfdata._formats.protos import messages

        self._messages, self._malformed = messages, (DecodeError, UnicodeDecodeError)
        self._names, self._count, self._sequences = names, records.numel(), sequences
        outline, name = (
            (messages.SequenceOutline, "SequenceExample") if sequences else (messages.ExampleOutline, "Example")
        )
        self._outlines = []
        for row, record in enumerate(records.flat_list()):
            try:
                self._outlines.append(outline.FromString(record))
            except self._malformed:
                raise InvalidArgumentError(
                    f"{self._name(row)} is not a serialized tf.train.{name}: its {len(record)} bytes begin with "
                    f"{record[:24]!r}. It may be cut short, or another kind of message."
                ) from None
        self._features = [outline.features.by_key for outline in self._outlines]

    def _name(self, row: int) -> str:
        return record_name(row, self._count, self._names)

    def _fault(self, field: Field, row: int, problem: str) -> InvalidArgumentError:
        noun = "feature list" if field.size == STEPS else "feature"
        return InvalidArgumentError(f"{noun} {field.key!r} in {self._name(row)} {problem}")

    def _decode(self, message: Any, encoded: bytes, field: Field, row: int) -> Any:
        try:
            return message.FromString(encoded)
        except self._malformed:
            raise self._fault(field, row, "is malformed") from None

    def _values(self, feature: Any, field: Field, row: int) -> Sequence[Any] | None:
        """None for a feature that has no kind."""
        found, wanted = feature.WhichOneof("kind"), _LIST_NAMES[field.kind]
        if found not in (None, wanted):
            raise self._fault(field, row, f"should hold {_TYPE_NAMES[wanted]} values, but holds {_TYPE_NAMES[found]}")
        return found and getattr(feature, found).value

    def _feature_values(self, field: Field, row: int) -> Sequence[Any] | None:
        encoded = self._features[row].get(field.key, b"")
        return self._values(self._decode(self._messages.Feature, encoded, field, row), field, row)

    def read_fixed(self, field: Field, out: list[Any], missing: np.ndarray) -> None:
        for row in range(self._count):
            values = self._feature_values(field, row)
            if values is None and self._sequences and field.key in self._features[row]:
                values = ()  # In a context, TensorFlow takes a feature of no kind as empty, not as missing.
            if values is None:
                missing[row] = True
                values = [b"" if field.kind == BYTES else 0] * field.size
            elif len(values) != field.size:
                advice = "Correct the shape, or use VarLenFeature or RaggedFeature if the number varies."
                raise self._fault(field, row, f"has {len(values)} values, but its shape needs {field.size}. {advice}")
            out.extend(values)

    def read_lists(self, field: Field, missing: np.ndarray) -> Lists:
        lists, steps = [], []
        for row, outline in enumerate(self._outlines):
            if field.size == VARYING:
                lists.append(self._feature_values(field, row) or ())
                continue
            encoded = outline.feature_lists.by_key.get(field.key)
            missing[row] = encoded is None
            features = self._decode(self._messages.FeatureList, encoded or b"", field, row).feature
            lists += [self._values(feature, field, row) or () for feature in features]
            steps.append(len(features))
        values = _from_values(field.kind, [value for items in lists for value in items])
        return Lists(values, splits_of(list(map(len, lists))), splits_of(steps) if field.size == STEPS else None)
