"""The rows of a chunk on their way through a tape: dividing them, and joining their values again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._tape.tape import Tape
from torchtfdata._values.chunks.columns import (
    LARGE_ROW,
    Column,
    Listed,
    Stacked,
    Varying,
    column_of_rows,
    groups,
    join_columns,
    splits_of,
)
from torchtfdata._values.chunks.shortcuts import flat_rows, repeated
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import convert
from torchtfdata._values.strings import String, StringArray

ONE_ROW = np.zeros(1, np.int64)


class Group:
    """Rows that are at one point of a tape.

    Attributes:
        values: By slot: a column, or a value that all the rows share.
        paths: Their keys; an int for a row that runs by itself, and so has no column.
        places: Where they stand among the rows that entered the tape.
        owners: The elements of the chunk that they belong to.
    """

    __slots__ = ("owners", "paths", "places", "values")

    def __init__(self, values: dict[int, Any], paths: Any, places: np.ndarray, owners: np.ndarray) -> None:
        self.values, self.paths, self.places, self.owners = values, paths, places, owners

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray, slots: Iterable[int] | None = None) -> Group:
        values = self.values if slots is None else {slot: self.values[slot] for slot in slots}
        if len(rows) == len(self):
            return Group(dict(values), self.paths, self.places, self.owners)
        values = {slot: taken(value, rows) for slot, value in values.items()}
        return Group(values, self.paths[rows], self.places[rows], self.owners[rows])

    def entering(self, slots: Iterable[int]) -> Group:
        """The same rows at the start of an inner tape."""
        return Group({slot: self.values[slot] for slot in slots}, self.paths, np.arange(len(self)), self.owners)

    def singly(self, slots: Iterable[int]) -> Iterator[Group]:
        given = {slot: self.values[slot] for slot in slots}
        columns = [(slot, rows_of(value)) for slot, value in given.items() if isinstance(value, Column)]
        for row, path in enumerate(self.paths.tolist()):
            values = given | {slot: rows[row] for slot, rows in columns}
            yield Group(values, path, self.places[row : row + 1], self.owners[row : row + 1])


class Finished(NamedTuple):
    """Rows that have reached the end of `tape`, with the leaves of their result."""

    places: np.ndarray
    tape: Tape
    leaves: Any


def rows_of(column: Column) -> Sequence[Any]:
    """For operations, which take a long string as it lies in its array. To make a `String` would copy it."""
    strings = column.values if type(column) is Stacked and column.pending is None else None
    if type(strings) is StringArray and strings.ndim == 1 and strings.lengths.sum() >= LARGE_ROW * len(strings):
        return [strings.select(row) for row in range(len(strings))]
    rows = column.rows()
    return rows.tolist() if isinstance(rows, np.ndarray) else rows


def _is_large(value: Any) -> bool:
    return type(value) is torch.Tensor and value.nbytes >= LARGE_ROW and value.is_cpu


def has_large_rows(column: Column) -> bool:
    values = column.values if type(column) is Stacked and column.pending is None else None
    return type(values) is torch.Tensor and values.nbytes >= LARGE_ROW * len(values) and values.is_cpu


def is_at_hand(value: Any) -> bool:
    """Whether it has been made, and is on the host."""
    if isinstance(value, Column):
        return value.pending is None and is_at_hand(value.sample())
    return not isinstance(value, torch.Tensor) or value.is_cpu


def taken(value: Any, rows: np.ndarray) -> Any:
    if not isinstance(value, Column):
        return value
    if value.pending is not None:
        return value.take(rows)
    if has_large_rows(value):
        return Listed(value.rows()).take(rows)
    return Listed(value.items[rows]) if isinstance(getattr(value, "items", None), np.ndarray) else value.take(rows)  # type: ignore[attr-defined]


def gathered(items: Sequence[Any]) -> Any:
    """The column of some rows' values; the value itself if it is one Python value for all."""
    first = items[0]
    if not isinstance(first, (torch.Tensor, String, StringArray)):
        return first if all(item is first or _is_equal(item, first) for item in items) else Listed(items)
    return column_of_rows(items)


def _is_equal(a: Any, b: Any) -> bool:
    return type(a) is type(b) and type(a) in (int, float, str, torch.device) and a == b


def as_column(value: Any, count: int) -> Column:
    if isinstance(value, Column):
        return value
    if isinstance(value, (torch.Tensor, String, StringArray)) and not _is_large(plain(value)):
        return Stacked(repeated(convert(value), count))
    return Listed([plain(value)] * count)


def _joined(parts: Sequence[Finished], leaf: int, order: np.ndarray | None) -> Any:
    values = [part.leaves[leaf] for part in parts]
    if len(parts) == 1 or all(value is values[0] and not isinstance(value, Column) for value in values):
        return values[0]
    if all(len(part.places) == 1 and not isinstance(value, Column) for part, value in zip(parts, values)):
        return gathered([plain(values[row]) for row in (range(len(values)) if order is None else order.tolist())])
    columns = [as_column(value, len(part.places)) for part, value in zip(parts, values)]
    is_made = not any(column.pending for column in columns)
    if is_made and any(map(has_large_rows, columns)):
        columns = [Listed(column.rows()) for column in columns]
    elif is_made and _differ_only_in_length(columns):
        columns = [Varying(rows, splits_of(lengths)) for rows, lengths in map(flat_rows, columns)]
    joined = join_columns(columns)
    return joined if order is None else joined.take(order)


def _differ_only_in_length(columns: Sequence[Any]) -> bool:
    if not all(type(column) is Varying or (type(column) is Stacked and column.values.ndim > 1) for column in columns):
        return False
    shapes = {(None, *c.values.shape[1:]) if type(c) is Varying else tuple(c.values.shape[1:]) for c in columns}
    return len(shapes) > 1 and len({shape[1:] for shape in shapes}) == len({c.values.dtype for c in columns}) == 1


def rejoined(parts: Sequence[Finished], leaves: Iterable[int]) -> tuple[np.ndarray, dict[int, Any]]:
    """The places of all the parts' rows, in order, and their values for each of `leaves`."""
    places = parts[0].places if len(parts) == 1 else np.concatenate([part.places for part in parts])
    order = None if len(parts) == 1 or (places[1:] > places[:-1]).all() else np.argsort(places, kind="stable")
    return places if order is None else places[order], {leaf: _joined(parts, leaf, order) for leaf in leaves}


def by_outcome(leaves: Sequence[Any], count: int) -> list[tuple[tuple[Any, ...], np.ndarray | None]]:
    """Each outcome of a guard with its rows, or with None if all have it."""
    if not any(isinstance(leaf, Column) for leaf in leaves):
        return [(tuple(leaves), None)]
    if len(leaves) == 1 and isinstance(leaves[0].items, np.ndarray):
        return [((label,), rows) for label, rows in groups(leaves[0].items)]
    found: dict[tuple[Any, ...], list[int]] = {}
    for row, outcome in enumerate(
        zip(*[rows_of(leaf) if isinstance(leaf, Column) else [leaf] * count for leaf in leaves])
    ):
        found.setdefault(outcome, []).append(row)
    return [(outcome, np.array(rows)) for outcome, rows in found.items()]
