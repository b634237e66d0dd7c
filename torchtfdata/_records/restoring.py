"""Parsed features as the values that were written, with defaults for those that are missing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.protos import messages
from torchtfdata._formats.records.examples import BYTES, FLOAT, INT64
from torchtfdata._ops.io.features import FixedLenFeature, RaggedFeature
from torchtfdata._records import leaves
from torchtfdata._records.fields import EXACT, LENGTHS, SHAPE, Field
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Stacked, Varying, splits_of, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.convert import concatenate, convert, of_unknown_rank, placeholder
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray

_STORED = {BYTES: dtypes.string, FLOAT: dtypes.float32, INT64: dtypes.int64}
_NO_DEFAULT = object()


def stored_feature(field: Field) -> Any:
    """What parses the key itself, in TensorFlow too."""
    if field.is_fixed and not field.optional:
        return FixedLenFeature(list(field.shape or ()), _STORED[field.kind])
    return RaggedFeature(_STORED[field.kind])


def exact_values(example: Any, key: str) -> np.ndarray | None:
    """The float64 values of `key`, if a result of `contents.as_example` has them."""
    features = example.context.feature
    strings = features[key + EXACT].bytes_list.value if key + EXACT in features else []
    has_owner = key in features or key in example.feature_lists.feature_list
    return np.frombuffer(strings[0], "<f8") if has_owner and len(strings) == 1 and not len(strings[0]) % 8 else None


class Restorer:
    """Makes one key's value.

    Attributes:
        features: What it needs parsed, besides the key itself.
        shape: That of its results. Where a value may be missing and has no default, the first axis may be empty.
    """

    def __init__(self, key: str, field: Field, default: Any = _NO_DEFAULT) -> None:
        given = None if default is _NO_DEFAULT else _default_leaf(key, default)
        if given is not None and not field.has_values:
            field = field._replace(dtype=given.field.settled().dtype, shape=(None,) * len(given.field.shape or ()))
        self.key, self.field = key, field._replace(optional=field.optional or given is not None)
        self.dtype = _STORED[field.kind] if field.is_time else dtypes.as_dtype(field.dtype or "string")
        self.default = None if given is None else self._checked_default(given, default)
        self.shape = field.shape
        if field.optional and given is None and field.shape is not None:
            self.shape = (None, *field.shape[1:])
        self.features: dict[str, Any] = {}
        if field.dtype == "float64":
            self.features[key + EXACT] = FixedLenFeature([], dtypes.string, b"")
        if field.form != "steps" and (field.shape is None or not all(field.shape[1:])):
            self.features[key + SHAPE] = RaggedFeature(dtypes.int64)
        if field.form == "ragged":
            self.features[key + LENGTHS] = RaggedFeature(dtypes.int64)

    @property
    def is_idle(self) -> bool:
        """Whether parsing alone gives the value."""
        is_shaped = (self.field.is_fixed and not self.field.optional) or len(self.shape or ()) == 1
        return is_shaped and self.dtype is _STORED[self.field.kind] and self.default is None and not self.features

    def __call__(self, parsed: Any, sides: Mapping[str, Any], record: Any) -> Any:
        exact, shape, lengths = (sides.get(self.key + ending) for ending in (EXACT, SHAPE, LENGTHS))
        return _restore(parsed, exact, shape, lengths, record, self)

    def _checked_default(self, leaf: leaves.Leaf, given: Any) -> Any:
        field = self.field
        shape: Any = leaf.field.shape
        problem = f"the default of {self.key!r} is {given!r:.80}, but the key holds"
        if field.form != "dense":
            raise ValueError(f"{problem} ragged values, which are empty where it is missing")
        values: Any = leaf.values
        flat: Any
        is_convertible = leaf.field.family == "integers" and field.kind != BYTES
        if len(values) and leaf.field.family != field.family and not is_convertible:
            raise TypeError(f"{problem} {field.family}")
        if field.kind == BYTES:
            flat = StringArray.from_list(values.tolist())
        elif field.kind == FLOAT:
            flat = torch.from_numpy(values.astype(np.float64)).to(self.dtype.torch_dtype)
        else:
            values = leaves.in_unit_of(field, values).view(np.int64) if leaf.field.is_time else values
            try:
                flat = self.narrowed(torch.from_numpy(values.astype(np.int64)))
            except InvalidArgumentError:
                raise ValueError(f"{problem} {field.dtype}") from None
            if field.dtype == "uint64" and leaf.field.dtype != "uint64" and values.min(initial=0) < 0:
                raise ValueError(f"{problem} {field.dtype}")
        if field.shape is None:
            return flat.reshape(shape)
        if not shape or (field.is_fixed and len(values) == 1):
            shape = tuple(1 if size is None else size for size in field.shape)
            return take_rows(flat, np.zeros(math.prod(shape), np.int64)).reshape(shape)
        shape = shape if len(values) else (*shape, *(size or 0 for size in field.shape[len(shape) :]))
        if len(shape) != len(field.shape) or any(size not in (None, own) for size, own in zip(field.shape, shape)):
            raise ValueError(f"{problem} values of shape {list(field.shape)}")
        return flat.reshape(shape)

    def misfit(self, what: str) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"feature {self.key!r} should hold {self.field.dtype} values of shape "
            f"{self.field.shape and list(self.field.shape)}, but a record has {what}. If the files are of several "
            "kinds, read them separately; or pass features= for the plain Examples."
        )

    def narrowed(self, values: Any) -> Any:
        if self.dtype is _STORED[self.field.kind]:
            return values
        if self.field.kind == FLOAT:
            return values.to(self.dtype.torch_dtype)
        wide = values.numpy()
        narrow = wide.astype(self.dtype.name)
        if self.dtype is not dtypes.uint64 and not np.array_equal(narrow, wide):
            raise self.misfit(f"the value {wide[narrow != wide][0]}")
        return torch.from_numpy(narrow)

    def typed(self, flat: Any, counts: np.ndarray, exact: StringArray | None) -> Any:
        """The flat values of some records in their own dtype. Each has `counts` of them, and one `exact` string."""
        flat = self.narrowed(flat)
        if exact is None or not exact.lengths.any():
            return flat
        has_exact = exact.lengths.reshape(-1) > 0
        if not np.array_equal(exact.lengths.reshape(-1), 8 * counts * has_exact):
            raise self.misfit(f"another number of them in {self.key + EXACT!r}")
        flat.numpy()[... if has_exact.all() else has_exact.repeat(counts)] = np.ascontiguousarray(
            exact.packed().data
        ).view("<f8")
        return flat

    def shape_of(self, count: int, stored: list[int]) -> list[int]:
        """For a record with `count` values, and perhaps a `stored` shape."""
        if self.shape is None:
            shape = stored or [count]
        elif stored or not count:
            shape = (stored or [0][: len(self.shape)]) + [size or 0 for size in self.shape[len(stored) or 1 :]]
        else:
            inner = [size or 1 for size in self.shape[1:]]
            shape = [count // math.prod(inner), *inner][: len(self.shape)]
        wanted = self.shape if self.shape is not None else [None] * len(shape)
        fits = len(shape) == len(wanted) and all(size in (None, own) for size, own in zip(wanted, shape))
        if (
            not fits
            or min(shape, default=0) < 0
            or math.prod(shape) != count
            or math.prod(filter(None, shape)) >= 2**31
        ):
            raise self.misfit(f"{count} values{f' of shape {stored}' if stored else ''}")
        return shape

    def ragged(self, flat: Any, stored: list[int], lengths: np.ndarray) -> RaggedTensor:
        rank = len(self.shape or ())
        if not len(lengths):
            shape = [*(stored or [len(flat)]), *[0] * rank][:rank]
            if min(shape) < 0 or math.prod(filter(None, shape)) > max(len(flat), 1 << 24):
                raise self.misfit(f"{len(flat)} values of shape {stored}")
            lengths = np.concatenate([np.full(math.prod(shape[:axis]), size) for axis, size in enumerate(shape)])
        levels, count = [], 1
        for _ in range(rank):
            level, lengths = lengths[:count], lengths[count:]
            if len(level) < count or not ((level >= 0) & (level < 2**31)).all():
                break
            levels.append(level)
            count = int(level.sum())
        if len(levels) < rank or len(lengths) or count != len(flat):
            raise self.misfit(f"lengths that do not fit its {len(flat)} values")
        for level in reversed(levels[1:]):
            flat = RaggedTensor.unchecked(flat, torch.from_numpy(splits_of(level)))
        return flat

    def is_missing_in(self, record: Any) -> bool:
        """Of a record that has no values for the key."""
        return self.field.is_fixed or self.key not in messages.SequenceOutline.FromString(bytes(record)).features.by_key


def _default_leaf(key: str, default: Any) -> leaves.Leaf:
    try:
        if leaves.is_missing(default) and not isinstance(default, np.generic):
            raise ValueError("it cannot be missing itself")
        return leaves.of_array(np.asarray(default)) if isinstance(default, np.generic) else leaves.leaf_of(default)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the default of {key!r}: {error}") from None


@op(vmap=False)
def _restore(parsed: Any, exact: Any, shape: Any, lengths: Any, record: Any, restorer: Restorer) -> Any:
    is_steps = restorer.field.form == "steps"
    flat = convert(parsed.values if is_steps else parsed).reshape(-1)
    if not len(flat) and restorer.default is not None and restorer.is_missing_in(record):
        return restorer.default if isinstance(restorer.default, StringArray) else restorer.default.clone()
    flat = restorer.typed(flat, np.array([len(flat)]), None if exact is None else convert(exact))
    stored = [] if shape is None else shape.tolist()
    if is_steps:
        return RaggedTensor.unchecked(flat, convert(parsed.row_splits).long())
    if restorer.field.form == "ragged":
        return restorer.ragged(flat, stored, convert(lengths).numpy())
    return flat.reshape(restorer.shape_of(len(flat), stored))


@chunk_rule(_restore)
def _restore_chunk(parsed: Any, exact: Any, shape: Any, lengths: Any, record: Any, restorer: Restorer) -> Any:
    if shape is not None or not isinstance(parsed, (Stacked, Varying)) or not isinstance(exact, (Stacked, type(None))):
        return NotImplemented
    rows, sizes, flat = len(parsed), restorer.shape or (), parsed.values.reshape(-1)
    counts = np.full(rows, len(flat) // rows) if isinstance(parsed, Stacked) else np.diff(parsed.splits)
    flat = restorer.typed(flat, counts, None if exact is None else exact.values)
    if restorer.default is not None and not counts.all():
        if not restorer.field.is_fixed:  # Only the record tells a missing value from an empty one.
            return NotImplemented
        size = restorer.default.numel()
        starts = np.where(counts > 0, splits_of(counts)[:-1], len(flat))
        flat, counts = concatenate([flat, restorer.default.reshape(-1)]), np.where(counts > 0, counts, size)
        flat = take_rows(flat, (starts[:, None] + np.arange(size)).reshape(-1))
    if None not in sizes:
        return Stacked(flat.reshape((rows, *sizes))) if (counts == math.prod(sizes)).all() else NotImplemented  # type: ignore[arg-type]
    step = math.prod(sizes[1:])  # type: ignore[arg-type]
    if (counts % step).any():
        return NotImplemented
    return Varying(flat.reshape((len(flat) // step, *sizes[1:])), splits_of(counts // step))


@probe_rule(_restore)
def _restore_probe(parsed: Any, exact: Any, shape: Any, lengths: Any, record: Any, restorer: Restorer) -> Any:
    if restorer.shape is None:
        return of_unknown_rank(restorer.dtype)
    if restorer.field.form == "dense":
        return placeholder(restorer.dtype, restorer.shape)
    sizes = [probe_size()] * len(restorer.shape)
    return restorer.ragged(placeholder(restorer.dtype, [math.prod(sizes)]), sizes, np.zeros(0, np.int64))
