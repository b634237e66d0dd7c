"""One value of a row as flat entries of its own, with the field that it needs."""

from __future__ import annotations

import datetime
import decimal
import functools
import itertools
import math
import os
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from torchtfdata._formats.records.examples import FLOAT
from torchtfdata._records import pictures
from torchtfdata._records.fields import MOST_AXES, PYTHON_FLOAT, SMALL_UINT64, Field, merge, numpy_dtype
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import String, StringArray

TEXTS = frozenset((str, bytes, String))
NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQefd")
SCALARS = TEXTS | NUMPY_NUMBERS | {bool, int, float}

MISSING_IN_LIST = "a list holds a missing value. Fill it, as with NaN or an empty string, or leave it out."
_UNEVEN = "it holds lists and single values side by side. Give all its entries one depth."


class Leaf(NamedTuple):
    """
    Attributes:
        values: Numbers or times in row-major order; for strings, an object array of `bytes`.
        levels: Unless it is dense: for each depth, the lengths of the lists there.
    """

    field: Field
    values: np.ndarray
    levels: Sequence[np.ndarray] = ()

    @property
    def bytes_needed(self) -> int:
        return 8 * len(self.values) + (sum(map(len, self.values)) if self.values.dtype == object else 0)


def is_missing(value: Any) -> bool:
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # pandas's.


def leaf_of(value: Any, depth: int = 0) -> Leaf:
    """It shares no memory with `value`, which a generator may go on to change."""
    if type(value) is Leaf:
        return value
    if type(value) in SCALARS:
        return _shaped(of_scalars([value], {type(value)}), ())
    if isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if isinstance(value, (list, tuple, range)):
        return _of_list(value, depth)
    if type(value) is RaggedTensor:
        return _of_ragged(value)
    if isinstance(value, SparseTensor):
        if len(value.dense_shape) != 1 or value.indices[:, 0].tolist() != list(range(int(value.dense_shape[0]))):
            raise ValueError("a SparseTensor's indices would be lost. Store its indices and values as two features.")
        return leaf_of(value.values)
    if isinstance(value, StringArray):
        return _of_strings(value.flat_list(), tuple(value.starts.shape))
    if is_missing(value):
        raise ValueError(MISSING_IN_LIST)
    if isinstance(value, (datetime.date, datetime.time, datetime.timedelta)):
        return _of_time(value)
    if (simple := _simplified(value)) is not None:
        return leaf_of(simple)
    if not hasattr(value, "__array__"):
        raise TypeError(
            f"a {type(value).__name__} cannot be stored. Pass numbers, strings, dates, pictures, or arrays of those."
        )
    if np.ma.is_masked(value):
        raise ValueError("the mask of an array would be lost. Fill it first.")
    return of_array(np.asarray(value), depth)


def _simplified(value: Any) -> Any:
    if isinstance(value, Image.Image):
        return pictures.encoded(value)
    if isinstance(value, os.PathLike):
        return os.fsencode(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if isinstance(value, str):
        return str.encode(value)
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), None)


def _shaped(leaf: Leaf, shape: tuple[int, ...]) -> Leaf:
    return Leaf(Field(leaf.field.dtype, shape, has_values=leaf.field.has_values), leaf.values)


def of_scalars(items: Sequence[Any], kinds: set[type]) -> Leaf:
    """A vector. `kinds` are the items' types: one of `SCALARS`, or several of `TEXTS`."""
    if kinds <= TEXTS:
        if str in kinds:
            items = list(map(str.encode, items)) if len(kinds) == 1 else [_as_bytes(item) for item in items]
        return _of_strings(items, (len(items),))
    (kind,) = kinds
    if kind is float:
        return Leaf(Field(PYTHON_FLOAT, (len(items),)), np.fromiter(items, np.float64, len(items)))
    try:
        return of_array(np.fromiter(items, np.int64 if kind is int else kind, len(items)), copy=False)
    except OverflowError:
        raise ValueError("an integer does not fit in int64. Pass it as a np.uint64, or as text.") from None


def _as_bytes(item: str | bytes) -> bytes:
    return item.encode() if isinstance(item, str) else item


def _of_strings(items: Sequence[bytes], shape: tuple[int, ...]) -> Leaf:
    return Leaf(Field("string", shape, has_values=bool(items)), np.fromiter(items, object, len(items)))


_name_of = functools.cache(lambda dtype: dtype.name)  # NumPy works it out anew each time.


def of_array(array: np.ndarray, depth: int = 0, copy: bool = True) -> Leaf:
    kind, name = array.dtype.kind, _name_of(array.dtype)
    if array.ndim > MOST_AXES:
        raise ValueError(f"it has more than {MOST_AXES} axes")
    if kind in "SUT" or (kind == "O" and not array.size):
        return _of_strings(list(map(_as_bytes, array.ravel().tolist())), array.shape)
    if kind == "O":
        return _of_list(array.tolist(), depth) if array.ndim else leaf_of(array.item(), depth + 1)
    if name == "bfloat16":
        array = array.astype(np.float32)
    elif kind not in "biufmM" or array.itemsize > 8 or name in ("datetime64", "timedelta64"):
        raise TypeError(f"{name} values cannot be stored. Convert them to real numbers of up to 64 bits, or bytes.")
    values = array.astype(array.dtype.newbyteorder("="), order="C", copy=copy).reshape(-1)
    if name == "uint64":
        values = values.view(np.int64)
        name = name if values.min(initial=0) < 0 else SMALL_UINT64
    return Leaf(Field(name, array.shape, has_values=bool(values.size)), values)


def _of_tensor(tensor: torch.Tensor) -> Leaf:
    if not tensor.is_floating_point() or tensor.dtype in (torch.float16, torch.float32, torch.float64):
        return of_array(np.asarray(tensor.numpy(force=True)))
    leaf = of_array(np.asarray(tensor.float().numpy(force=True)))
    return leaf._replace(field=leaf.field._replace(dtype="bfloat16")) if tensor.dtype == torch.bfloat16 else leaf


def _of_time(value: Any) -> Leaf:
    is_zoned = getattr(value, "tzinfo", None) is not None
    if isinstance(value, datetime.time):
        if is_zoned:
            raise ValueError("the zone of a time of day would be lost. Give it a date, or store it as text.")
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if getattr(value, "unit", None) == "ns":  # pandas's.
        stamp = value.to_numpy()
    elif isinstance(value, datetime.timedelta):
        stamp = np.timedelta64(value // datetime.timedelta(microseconds=1), "us")
    elif is_zoned:
        stamp = np.datetime64(value.replace(tzinfo=None), "us") - np.timedelta64(value.utcoffset(), "us")
    else:
        stamp = np.datetime64(value, "us" if isinstance(value, datetime.datetime) else "D")
    leaf = of_array(np.asarray(stamp))
    return zoned(leaf) if is_zoned else leaf


def zoned(leaf: Leaf) -> Leaf:
    return leaf._replace(field=leaf.field._replace(dtype=f"{leaf.field.dtype} UTC"))


def _of_ragged(value: RaggedTensor) -> Leaf:
    flat = leaf_of(value.flat_values)
    levels = [np.array([value.shape[0]]), *(np.diff(splits.tolist()) for splits in value.nested_row_splits)]
    levels = [level.astype(np.int64) for level in (*levels, *_levels_of(flat)[1:])]
    field = flat.field._replace(shape=(None,) * len(levels), form="steps" if len(levels) == 2 else "ragged")
    return Leaf(field, flat.values, levels)


def _of_list(items: Sequence[Any], depth: int) -> Leaf:
    if depth >= MOST_AXES:
        raise ValueError(f"its lists are nested more than {MOST_AXES} deep")
    kinds = set(map(type, items))
    if not kinds:
        return Leaf(Field(None, (0,), has_values=False), np.zeros(0, np.int64))
    if kinds <= TEXTS or (len(kinds) == 1 and kinds <= SCALARS):
        return of_scalars(items, kinds)
    parts = [leaf_of(item, depth + 1) for item in items]
    if {part.field.family for part in parts if len(part.values)} == {"integers", "floats"}:
        parts = list(map(_as_floats, parts))
    field = functools.reduce(merge, dict.fromkeys(part.field._replace(shape=(), form="dense") for part in parts))
    values, inner = joined([part.values for part in parts], field), list(map(_levels_of, parts))
    deepest = max(map(len, inner))
    if any(len(levels) < deepest and len(part.values) for part, levels in zip(parts, inner)):
        raise ValueError(_UNEVEN)
    shapes = {part.field.shape for part in parts}
    if len(shapes) == 1 and not any(part.levels for part in parts):
        return Leaf(field._replace(shape=(len(parts), *(shapes.pop() or ()))), values)
    columns = itertools.zip_longest(*inner, fillvalue=np.zeros(0, np.int64))
    return of_levels(field, values, [np.array([len(parts)]), *map(np.concatenate, columns)])


def of_levels(field: Field, values: np.ndarray, levels: Sequence[np.ndarray]) -> Leaf:
    """Nested lists, which are dense if those at each depth have one length."""
    field = Field(field.dtype, form="ragged", has_values=bool(len(values)))
    levels = [level for level in levels if len(level)] if not len(values) else levels
    if any((level != level[0]).any() for level in levels):
        return Leaf(field._replace(shape=(None,) * len(levels)), values, levels)
    return Leaf(field._replace(shape=tuple(int(level[0]) for level in levels), form="dense"), values)


def _levels_of(leaf: Leaf) -> Sequence[np.ndarray]:
    shape: Any = leaf.field.shape
    return leaf.levels or [np.full(math.prod(shape[:axis]), size) for axis, size in enumerate(shape)]


def _as_floats(leaf: Leaf) -> Leaf:
    if leaf.field.kind == FLOAT or not len(leaf.values):
        return leaf
    if leaf.field.dtype == "uint64" or any(int(float(n)) != n for n in leaf.values.tolist()):
        raise ValueError("an integer lies among floats, and float64 cannot hold it exactly")
    return leaf._replace(field=leaf.field._replace(dtype=PYTHON_FLOAT), values=leaf.values.astype(np.float64))


def joined(arrays: Sequence[np.ndarray], field: Field) -> np.ndarray:
    """The values of leaves that `field` covers."""
    arrays = [array for array in arrays if len(array)]
    if field.is_time:
        arrays = [in_unit_of(field, array) for array in arrays]
    return np.concatenate(arrays) if arrays else np.zeros(0, np.int64)


def in_unit_of(field: Field, times: np.ndarray) -> np.ndarray:
    if times.dtype == (dtype := numpy_dtype(field.dtype)):
        return times
    try:
        converted = times.astype(dtype)
        if np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
            return converted
    except OverflowError:
        pass
    raise ValueError(f"{dtype} cannot hold one of its {times.dtype} values. Give all of them one unit.")
