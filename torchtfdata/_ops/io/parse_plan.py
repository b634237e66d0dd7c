"""Descriptions of features, checked and prepared once, and how parsed columns become their tensors."""

from __future__ import annotations

import difflib
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._formats.records.examples import (
    BYTES,
    KINDS,
    STEPS,
    VARYING,
    Columns,
    Field,
    Layout,
    Lists,
    keys_of,
    record_name,
)
from torchtfdata._ops.io import feature_lists
from torchtfdata._ops.io.feature_lists import as_tensor, lengths_of
from torchtfdata._ops.io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
    is_literal,
)
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying, VaryingSparse
from torchtfdata._values.convert import convert
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import StringArray

_KEYS_LISTED = 30
# What the caller wants: one record's tensors, a batch's, or a column of each record's.
SINGLE, BATCH, CHUNK = range(3)

_EXAMPLE_KINDS = VarLenFeature, SparseFeature, FixedLenFeature, FixedLenSequenceFeature, RaggedFeature
_CONTEXT_KINDS = VarLenFeature, FixedLenFeature, RaggedFeature
_STEP_KINDS = VarLenFeature, FixedLenSequenceFeature, RaggedFeature
_KEPT_PLANS = 256
_plans: dict[Any, Plan] = {}


def plan_for(features: Mapping[str, Any], sequence_features: Mapping[str, Any] | None = None) -> Plan:
    """The plan for Examples, or with `sequence_features` for SequenceExamples."""
    try:
        key = _signature(features), None if sequence_features is None else _signature(sequence_features)
    except AttributeError:  # Not descriptions of features; the plan says which.
        return Plan(features, sequence_features)
    plan = _plans.get(key)
    if plan is None:
        if len(_plans) >= _KEPT_PLANS:
            _plans.clear()
        plan = _plans[key] = Plan(features, sequence_features)
    return plan


def _signature(features: Mapping[str, Any]) -> tuple[Any, ...]:
    return *features, *[feature._signature for feature in features.values()]


def index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def shape_of(key: str, feature: Any) -> tuple[int, ...]:
    shape = TensorShape(feature.shape)
    if not shape.is_fully_defined():
        raise (ValueError if isinstance(feature, FixedLenFeature) or shape.rank is None else InvalidArgumentError)(
            f"feature {key!r} needs a shape that is fully known, but got {feature.shape}. "
            "FixedLenSequenceFeature and RaggedFeature take any number of values."
        )
    return tuple(shape)


def _lacking(field: Field, records: StringArray, row: int, names: Sequence[bytes]) -> str:
    """Names a record that lacks `field`, and the keys that it does have, the likeliest to be meant first."""
    where = record_name(row, records.numel(), names)
    keys = keys_of(records.reshape(-1).select(slice(row, row + 1)).flat_list()[0], field.size == STEPS)
    if field.key in keys:
        return f"{where}, where it has no values"
    keys.sort(key=lambda key: (-difflib.SequenceMatcher(None, field.key, key[:100]).ratio(), key))
    listed = ", ".join(f"{key!r:.100}" for key in keys[:_KEYS_LISTED])
    more = f" and {len(keys) - _KEYS_LISTED} more" if len(keys) > _KEYS_LISTED else ""
    return f"{where}, which has {listed or 'none'}{more}"


def _stored_fields(key: str, feature: Any, size: int) -> list[tuple[Field, Any]]:
    """The fields that a feature is read from, each with the use that it is put to."""
    if not feature.dtype:
        raise ValueError(f"feature {key!r} has no dtype")
    kind = KINDS.get(as_dtype(feature.dtype))
    if kind is None:
        raise InvalidArgumentError(
            f"feature {key!r} asks for {as_dtype(feature.dtype).name}, but records hold only int64, float32 and "
            "string values. Parse it as one of those, then use tf.cast."
        )
    int64 = KINDS[dtypes.int64]
    if isinstance(feature, FixedLenFeature):
        return [(Field(key, kind, math.prod(shape_of(key, feature))), "dense")]
    if isinstance(feature, FixedLenSequenceFeature):
        return [(Field(key, kind, size), "dense")]
    if isinstance(feature, VarLenFeature):
        return [(Field(key, kind, size), "sparse")]
    if isinstance(feature, SparseFeature):
        if not feature.index_key or not feature.value_key:
            raise ValueError(f"feature {key!r} needs an index_key and a value_key")
        fields = [*(Field(name, int64, size) for name in index_keys(feature)), Field(feature.value_key, kind, size)]
        return [(field, "sparse") for field in fields]
    fields = [Field(partition.key, int64, size) for partition in feature.partitions if hasattr(partition, "key")]
    use = f"ragged with {feature.row_splits_dtype.name} splits"
    return [(field, use) for field in (Field(feature.value_key or key, kind, size), *fields)]


def _fields(features: Mapping[str, Any], kinds: tuple[type, ...], size: int) -> list[Field]:
    found: dict[str, tuple[Field, Any]] = {}
    for key in sorted(features):
        if not isinstance(features[key], kinds):
            allowed = ", ".join(kind.__name__ for kind in kinds)
            raise ValueError(
                f"feature {key!r} is a {type(features[key]).__name__}, but here it must be one of {allowed}"
            )
        for field, use in _stored_fields(key, features[key], size):
            if found.setdefault(field.key, (field, use)) != (field, use):
                raise ValueError(f"feature {key!r} reads {field.key!r}, which another feature reads in another way")
    return [field for field, _ in found.values()]


def _result_order(features: Mapping[str, Any]) -> dict[str, Any]:
    """Sparse, dense, then composed features, as TensorFlow lists them."""
    rank: dict[type, int] = {VarLenFeature: 0, FixedLenFeature: 1, FixedLenSequenceFeature: 1, RaggedFeature: 2}
    return dict.fromkeys(sorted(features, key=lambda key: (rank.get(type(features[key]), 3), key)))


class Group(NamedTuple):
    """Fixed features of one kind and shape. `start` counts a record's values of that kind in earlier groups."""

    kind: int
    shape: tuple[int, ...]
    keys: list[str]
    start: int


class Plan:
    """How to parse records with one set of features.

    Attributes:
        late_defaults: The features whose defaults are arrays or tensors. Those are passed to each call.
        has_chunks: Whether every feature's values for many records fit a `Column`.
        has_shortcut: Whether `parse_one` can make every feature.
    """

    def __init__(self, features: Mapping[str, Any], sequence_features: Mapping[str, Any] | None) -> None:
        sequences = sequence_features is not None
        self.features, self.sequence_features = dict(features), dict(sequence_features or {})
        fields = _fields(features, _CONTEXT_KINDS if sequences else _EXAMPLE_KINDS, VARYING)
        fields += _fields(self.sequence_features, _STEP_KINDS, STEPS)
        everything = [*features.items(), *self.sequence_features.items()]
        self._shapes = {key: shape_of(key, item) for key, item in features.items() if hasattr(item, "shape")}
        self._step_shapes = {
            key: shape_of(key, item) for key, item in self.sequence_features.items() if hasattr(item, "shape")
        }
        self._check_sequence_features()

        # Fixed fields of one kind and shape lie side by side, so that one call makes all their tensors.
        def likeness(field: Field) -> tuple[int, tuple[int, ...]]:
            return field.kind, self._shapes[field.key]

        fixed = sorted((field for field in fields if field.size >= 0), key=likeness)
        self.groups: list[Group] = []
        used = dict.fromkeys(KINDS.values(), 0)
        for (kind, shape), members in itertools.groupby(fixed, likeness):
            self.groups.append(Group(kind, shape, keys := [field.key for field in members], used[kind]))
            used[kind] += len(keys) * math.prod(shape)
        self.listed = [field for field in fields if field.size < 0]
        self.layout = Layout(fixed + self.listed, sequences)
        self._others = {key: item for key, item in features.items() if not isinstance(item, FixedLenFeature)}
        self.order = _result_order(features)
        given = {key: item.default_value for key, item in features.items() if hasattr(item, "default_value")}
        self.late_defaults = [key for key, value in given.items() if not is_literal(value)]
        self._defaults = {
            key: self._default(key, value) for key, value in given.items() if value is not None and is_literal(value)
        }
        self.has_shortcut = (
            not (sequences or self.late_defaults)
            and all(isinstance(item, VarLenFeature) for item in self._others.values())
            and not any(group.kind == BYTES and group.shape for group in self.groups)
        )
        self.is_fixed = not self.listed
        self.has_chunks = not any(isinstance(item, RaggedFeature) for item in self.sequence_features.values())
        self.has_chunks &= not any(
            isinstance(item, SparseFeature) or getattr(item, "partitions", ()) for _, item in everything
        )

    def _check_sequence_features(self) -> None:
        for key, feature in self.features.items():
            if isinstance(feature, FixedLenSequenceFeature) and not feature.allow_missing:
                raise ValueError(f"feature {key!r}: in an Example, FixedLenSequenceFeature needs allow_missing=True")
        for key in self._step_shapes:
            if self.sequence_features[key].default_value is not None:
                raise ValueError(f"feature list {key!r} cannot have a default_value; allow_missing=True makes it empty")

    def _default(self, key: str, value: Any) -> Any:
        """A default as a flat array; None for a tensor with no entries, which stands for no default."""
        feature = self.features[key]
        is_tensor = isinstance(value, (torch.Tensor, StringArray))
        if is_tensor and as_dtype(value.dtype) != feature.dtype and isinstance(feature, FixedLenFeature):
            raise InvalidArgumentError(f"the default of feature {key!r} must be of its dtype, {feature.dtype!r}")
        default = convert(value, feature.dtype)
        shape = self._shapes[key] if isinstance(feature, FixedLenFeature) else ()
        if is_tensor and not default.numel() and isinstance(feature, FixedLenFeature):
            return None
        if default.numel() != math.prod(shape) or (is_tensor and key not in self._others and default.shape != shape):
            raise InvalidArgumentError(
                f"the default of feature {key!r} should have shape {list(shape)}, but has {list(default.shape)}"
            )
        return default.reshape(-1) if isinstance(default, StringArray) else default.numpy(force=True).reshape(-1)

    def parse(
        self, records: StringArray, late_defaults: Mapping[str, Any], names: Sequence[bytes], form: int
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The features, the feature lists, and the number of steps in each dense feature list."""
        defaults = self._defaults
        if late_defaults:
            defaults = defaults | {key: self._default(key, value) for key, value in late_defaults.items()}
        columns = self.layout.parse(records, names)
        if columns.absent is not None:
            self._fill_in(columns, defaults, records, names)
        features = self.order.copy()
        self._add_fixed(features, columns, () if form == SINGLE else records.starts.shape, form)
        if self.is_fixed:
            return features, {}, {}
        lists = {(field.key, field.size): parsed for field, parsed in zip(self.listed, columns.lists)}
        for key, feature in self._others.items():
            features[key] = self._from_lists(key, feature, lists, VARYING, defaults.get(key), names, form)
        steps = {
            key: self._from_lists(key, self.sequence_features[key], lists, STEPS, None, names, form)
            for key in _result_order(self.sequence_features)
        }
        lengths = {key: as_tensor(lengths_of(lists[key, STEPS].steps)) for key in sorted(self._step_shapes)}
        return features, steps, {key: value.reshape(records.starts.shape) for key, value in lengths.items()}

    def _add_fixed(self, features: dict[str, Any], columns: Columns, outer: tuple[int, ...], form: int) -> None:
        count = math.prod(outer)
        for kind, shape, keys, start in self.groups:
            sizes = (len(keys), *outer, *shape)
            span = slice(start * count, start * count + math.prod(sizes))
            values: Any
            if kind == BYTES:
                block = columns.fixed[kind].select(span).reshape(sizes)
                values = map(block.select, range(len(keys)))
            else:
                values = torch.from_numpy(columns.fixed[kind][span].reshape(sizes)).unbind()
            features.update(zip(keys, map(Stacked, values) if form == CHUNK else values))

    def _fill_in(
        self, columns: Columns, defaults: Mapping[str, Any], records: StringArray, names: Sequence[bytes]
    ) -> None:
        assert columns.absent is not None
        count, used = columns.absent.shape[1], dict.fromkeys(KINDS.values(), 0)
        fallbacks = []
        for field, missing, incomplete in zip(self.layout.fields, columns.absent, np.any(columns.absent, axis=1)):
            span = slice(used[field.kind], used[field.kind] + count * max(field.size, 0))
            used[field.kind] = span.stop
            if not incomplete:
                continue
            if field.size == STEPS:
                if field.key in self._step_shapes and not self.sequence_features[field.key].allow_missing:
                    where = _lacking(field, records, int(missing.argmax()), names)
                    raise InvalidArgumentError(
                        f"feature list {field.key!r} is missing from {where}. Check its name, or pass "
                        "allow_missing=True to take it as empty."
                    )
                continue
            default, block = defaults.get(field.key), columns.fixed[field.kind]
            if default is None or not field.size:
                where = _lacking(field, records, int(missing.argmax()), names)
                raise InvalidArgumentError(
                    f"feature {field.key!r} is required, but is missing from {where}. Check its name, or give it a "
                    "default_value."
                )
            if field.kind != BYTES:
                block[span].reshape(count, -1)[missing] = default
            elif default.lengths.any():
                fallbacks.append((span, missing, default))
        if fallbacks:  # The strings move to a buffer that holds the defaults too.
            size = len(columns.fixed[BYTES])
            joined = StringArray.concatenate([columns.fixed[BYTES], *(default for _, _, default in fallbacks)])
            positions = np.arange(size)
            for span, missing, default in fallbacks:
                positions[span].reshape(count, -1)[missing] = size + np.arange(len(default))
                size += len(default)
            columns.fixed[BYTES] = joined.take(positions)

    def _from_lists(
        self, key: str, feature: Any, lists: Mapping[Any, Lists], size: int, padding: Any, names: Any, form: int
    ) -> Any:
        single = form == SINGLE
        own = lists[getattr(feature, "value_key", None) or key, size]
        if isinstance(feature, VarLenFeature):
            if form == CHUNK and own.steps is not None:
                return feature_lists.sparse_steps(own, own.steps)
            if form == CHUNK:
                return VaryingSparse(Varying(as_tensor(own.values), own.splits))
            return feature_lists.sparse(own, single)
        if isinstance(feature, SparseFeature):
            ids = [lists[name, size] for name in index_keys(feature)]
            return feature_lists.merged_sparse(key, feature, ids, own, single)
        if isinstance(feature, RaggedFeature):
            if form == CHUNK:
                return Varying(as_tensor(own.values), own.splits)
            partitions = [lists[item.key, size] if hasattr(item, "key") else None for item in feature.partitions]
            return feature_lists.ragged(key, feature, own, partitions, single)
        shape = (self._step_shapes if size == STEPS else self._shapes)[key]
        splits = _step_splits(key, own, shape, names)
        if form == BATCH:
            zero = StringArray.full([1]) if isinstance(own.values, StringArray) else 0
            return feature_lists.padded(own.values, splits, shape, zero if padding is None else padding)
        values = as_tensor(own.values.reshape((int(splits[-1]), *shape)))
        return values if single else Varying(values, splits)


def _step_splits(key: str, lists: Lists, shape: tuple[int, ...], names: Sequence[bytes]) -> np.ndarray:
    """The splits of a `FixedLenSequenceFeature`'s steps by record, after checking their sizes."""
    size, lengths = math.prod(shape), lengths_of(lists.splits)
    if lists.steps is None:
        if (wrong := np.flatnonzero(lengths % size if size else lengths)).size:
            raise InvalidArgumentError(
                f"feature {key!r} in {record_name(int(wrong[0]), len(lengths), names)} has {lengths[wrong[0]]} "
                f"values, which do not make whole steps of shape {list(shape)}"
            )
        return lists.splits // max(size, 1)
    if (wrong := np.flatnonzero(lengths != size)).size:
        row = int(np.searchsorted(lists.steps, wrong[0], "right")) - 1
        raise InvalidArgumentError(
            f"feature list {key!r} in {record_name(row, len(lists.steps) - 1, names)} has {lengths[wrong[0]]} values "
            f"in step {wrong[0] - lists.steps[row]}, but shape {list(shape)} needs {size}"
        )
    return lists.steps
