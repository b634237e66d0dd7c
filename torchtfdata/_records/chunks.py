"""Runs of rows, gathered into a column for each key."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from torchtfdata._formats import native
from torchtfdata._records import leaves, pictures
from torchtfdata._records.fields import LENGTHS, MOST_AXES, PYTHON_FLOAT, SHAPE, ConflictError, Field, merge
from torchtfdata._records.leaves import NUMPY_NUMBERS, SCALARS, TEXTS, Leaf
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.strings import StringArray

CHUNK_BYTES = 4 << 20
CHUNK_ROWS, TABLE_ROWS = 1024, 4096

_UNCHANGING = SCALARS | {NoneType}
_NUMPY_HAS = (torch.int64, torch.int32, torch.float32, torch.float64, torch.bool, torch.uint8)
_native = native.load("rows")

Lists = tuple[np.ndarray, np.ndarray]  # Values, and the splits that divide them by row.


class Column(NamedTuple):
    """
    Attributes:
        values: Flat. Strings lie end to end.
        splits: Divides them by row.
        first_row: The number of the first row that has values.
        outlines: By the ending of their keys, the shapes of values with several axes, and the lengths of uneven lists.
    """

    field: Field
    values: np.ndarray | StringArray
    splits: np.ndarray
    present: np.ndarray
    first_row: int
    outlines: Mapping[str, Lists] = {}

    @property
    def bytes_held(self) -> int:
        return (self.values.data if isinstance(self.values, StringArray) else self.values).nbytes


class Chunk(NamedTuple):
    first: int
    size: int
    columns: dict[str, Column]


def placed(error: Exception, key: Any, row: int) -> Exception:
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"feature {key!r} in row {row}: {error}")


def held_rows(rows: Iterable[Any], first: int = 0) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Flat copies of the rows, a chunk at a time, each with the number of its first row."""
    held: list[dict[str, Any]] = []
    size = 0
    for number, row in enumerate(rows, first):
        if _native and (plain := _native.plain_size(row)) >= 0:
            own, size = row.copy(), size + plain
        elif isinstance(row, Mapping):
            size += _flatten(row, "", own := {}, number, 0)
        else:
            raise TypeError(f"each row must be a dict of features, but row {number} is a {type(row).__name__}")
        held.append(own)
        if size >= CHUNK_BYTES or len(held) == CHUNK_ROWS:
            yield number + 1 - len(held), held
            held, size = [], 0
    if held:
        yield number + 1 - len(held), held


def _flatten(row: Mapping[Any, Any], prefix: str, out: dict[str, Any], number: int, depth: int) -> int:
    size = 0
    for name, value in row.items():
        _check_key(name, number)
        if type(value) in NUMPY_NUMBERS and not prefix and name not in out:
            out[name], size = value, size + 8
            continue
        key = prefix + name
        if isinstance(value, (list, tuple)) and value and all(isinstance(item, Mapping) for item in value):
            value = {inner: [item.get(inner) for item in value] for inner in {k: None for item in value for k in item}}
        if type(value) not in _UNCHANGING and isinstance(value, Mapping) and depth < MOST_AXES:
            size += _flatten(value, f"{key}/", out, number, depth + 1)
            continue
        try:
            if key in out:
                raise ValueError(f"two keys become {key!r} when nested dicts are joined with '/'")
            out[key], own = _held(value)
        except (TypeError, ValueError, OverflowError, OSError) as error:
            raise placed(error, key, number) from None
        size += own
    return size


def _check_key(key: Any, number: int) -> None:
    if not isinstance(key, str):
        raise TypeError(f"the keys of a row must be str, but row {number} has {key!r}")


def _held(value: Any) -> tuple[Any, int]:
    if type(value) in _UNCHANGING:
        return value, 8 + len(value) if type(value) in TEXTS else 8
    if isinstance(value, torch.Tensor) and not value.ndim and value.dtype in _NUMPY_HAS:
        return np.asarray(value.numpy(force=True))[()], 8
    if isinstance(value, Image.Image):  # Encoding it is left to whoever makes the columns, which may be a worker.
        data = pictures.own_file(value)
        return (value.copy(), 4 * value.width * value.height) if data is None else (data, len(data))
    if isinstance(value, Mapping):
        raise ValueError(f"its dicts are nested more than {MOST_AXES} deep")
    if leaves.is_missing(value):
        return None, 0
    leaf = leaves.leaf_of(value)
    return leaf, leaf.bytes_needed


def chunk_of(first: int, rows: Sequence[dict[str, Any]]) -> Chunk:
    """From rows that `held_rows` gave."""
    numbers, columns = _numbers(rows), {}
    for key in rows[0] if numbers is not None else dict.fromkeys(itertools.chain.from_iterable(rows)):
        _check_key(key, first + next(n for n, row in enumerate(rows) if key in row))
        if numbers and key in numbers:
            dtype = PYTHON_FLOAT if numbers[key].dtype == np.float64 else "int64"
            columns[key] = scalar_column(dtype, numbers[key], np.ones(len(rows), bool), first)
        elif (column := column_of(key, [row.get(key) for row in rows], first)) is not None:
            columns[key] = column
    return Chunk(first, len(rows), columns)


def _numbers(rows: Sequence[dict[str, Any]]) -> dict[str, np.ndarray] | None:
    """A shortcut for rows that have the same keys: the values of those that hold only Python's floats, or integers."""
    if (found := _native and _native.numbers(rows)) is None:
        return None
    table = np.frombuffer(found[1], np.int64).reshape(len(rows), -1)
    return {key: table[:, n].copy().view(kind) for n, (key, kind) in enumerate(zip(rows[0], found[0])) if kind != " "}


@functools.lru_cache(4)
def one_for_each(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The splits and the presence of a scalar that no row lacks. Columns share them, which keeps them in the cache."""
    return np.arange(rows + 1), np.ones(rows, bool)


def column_of(key: str, values: Sequence[Any], first: int) -> Column | None:
    """None if every value is missing."""
    kinds, present = set(map(type, values)), np.ones(len(values), bool)
    if NoneType in kinds:
        kinds.remove(NoneType)
        present = np.array([value is not None for value in values])
        values = list(itertools.compress(values, present.tolist()))
    if not kinds:
        return None
    if kinds <= TEXTS or (len(kinds) == 1 and kinds <= SCALARS):
        with contextlib.suppress(ValueError):  # One by one, the row can be named.
            leaf = leaves.of_scalars(values, kinds)
            return scalar_column(leaf.field.dtype, leaf.values, present, first)
    return _general_column(key, values, present, first)


def scalar_column(dtype: str | None, values: Any, present: np.ndarray, first: int) -> Column:
    """`values` has one entry for each row that is `present`."""
    if len(values) == len(present):
        return Column(Field(dtype), _packed(values), *one_for_each(len(values)), first)
    return Column(
        Field(dtype, optional=True), _packed(values), splits_of(present), present, first + int(present.argmax())
    )


def _packed(values: Any) -> Any:
    is_strings = isinstance(values, np.ndarray) and values.dtype == object
    return StringArray.from_list(values.tolist()) if is_strings else values


def _general_column(key: str, values: Sequence[Any], present: np.ndarray, first: int) -> Column:
    numbers, parts, seen = (np.flatnonzero(present) + first).tolist(), [], set()
    field: Any = None
    first_row = numbers[0]
    try:
        for number, value in zip(numbers, values):
            parts.append(leaf := leaves.leaf_of(value))
            if leaf.field not in seen:
                seen.add(leaf.field)
                first_row = first_row if field and field.has_values else number
                try:
                    field = merge(field or leaf.field, leaf.field)
                except ConflictError as error:
                    raise error.naming(f"row {first_row}") from None
        for number, leaf in zip(numbers, parts) if field.is_time else ():  # noqa: B007
            leaves.joined([leaf.values], field)
    except (TypeError, ValueError, OSError) as error:
        raise placed(error, key, number) from None
    flat = _packed(leaves.joined([leaf.values for leaf in parts], field))
    splits = _splits([len(leaf.values) for leaf in parts], present)
    return Column(
        field._replace(optional=not present.all()), flat, splits, present, first_row, _outlines(parts, present)
    )


def _splits(lengths: Sequence[int], present: np.ndarray) -> np.ndarray:
    by_row = np.zeros(len(present), np.int64)
    by_row[present] = lengths
    return splits_of(by_row)


def _outlines(parts: Sequence[Leaf], present: np.ndarray) -> dict[str, Lists]:
    by_ending: dict[str, list[Any]] = {
        SHAPE: [leaf.field.shape if len(leaf.field.shape or ()) > 1 and not leaf.levels else () for leaf in parts],
        LENGTHS: [np.concatenate(leaf.levels).tolist() if leaf.levels else () for leaf in parts],
    }
    return {
        ending: (np.fromiter(itertools.chain.from_iterable(lists), np.int64), _splits(list(map(len, lists)), present))
        for ending, lists in by_ending.items()
        if any(lists)
    }
