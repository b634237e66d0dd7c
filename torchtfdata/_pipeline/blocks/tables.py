"""Elements that are only positions in tables: rows of arrays, records of files."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import (
    GRAIN_BYTES,
    MAX_GRAIN,
    MAX_PIECE,
    Block,
    Columns,
    Computed,
    Elements,
    Index,
    enough_rows,
    grain_for,
    in_order,
    join_computed,
)
from torchtfdata._pipeline.blocks.stacking import compact
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, groups, splits_of
from torchtfdata._values.elements import copy_of, packer
from torchtfdata._values.processes import cached_property
from torchtfdata._values.strings import String, StringArray

# A row above this size is not worth keeping the rest of its chunk alive for.
_LARGE_ROW = 4096
_WORTH_FREEING, _MOST_WASTE = 64 << 10, 3  # Bytes, and a multiple of those in use.
_MANY_TABLES, _JOINED_TABLES = 8, 128
_FEW_ROWS = 16  # For each table, on average.
_FEW_TABLES = 16


def grain_among(sizes: np.ndarray) -> int:
    """The most rows that fit a chunk wherever it begins. The largest is needed anyway, and not counted."""
    ends = np.cumsum(sizes)
    reach = np.searchsorted(ends, ends - sizes + GRAIN_BYTES + sizes.max(), "right")
    counts = (reach - np.arange(len(sizes)))[reach < len(sizes)]
    return int(counts.min(initial=grain_for(ends[-1] / len(sizes))))


class Table(abc.ABC):
    """Elements that can be fetched by number, in any order."""

    grain = MAX_GRAIN
    row_bytes = 0.0  # Of memory.
    passing_bytes = 0.0  # What is freed once no block has rows of it.
    is_even = True  # Whether `grain` suits any choice of rows. If not, `sizes` tells them apart.

    @abc.abstractmethod
    def fetch(self, rows: np.ndarray) -> Computed:
        """Values that share no memory with the table."""

    @classmethod
    def fetch_from(cls, tables: Sequence[Any], which: np.ndarray, rows: np.ndarray) -> Computed:
        """Element `i` is row `rows[i]` of `tables[which[i]]`."""
        return in_order([(tables[table].fetch(rows[places]), places) for table, places in groups(which)])

    def sizes(self, rows: np.ndarray) -> np.ndarray | float:
        """The bytes that each row takes once it is fetched."""
        return GRAIN_BYTES / self.grain

    def origin(self, row: int) -> str | None:
        """Where a row comes from, for error messages."""
        return None

    def rows(self, rows: np.ndarray) -> Rows:
        return Rows((self,), np.zeros(len(rows), np.int32), rows)


class Held(Table):
    """Computed elements in memory. They are `passing` if they were made from one element of an outer dataset."""

    def __init__(self, values: Computed, passing: bool = False) -> None:
        self.values = values
        self.row_bytes = values.bytes_each() if len(values) else 0.0
        self.passing_bytes = passing * self.row_bytes * len(values)
        self.grain = grain_for(self.row_bytes, bool(len(values)) and values.is_on_device())

    def fetch(self, rows: np.ndarray) -> Computed:
        taken = self.values.take(rows)
        if not isinstance(taken, Columns):
            return Elements([copy_of(element) for element in taken.elements()])
        columns = [Listed(list(map(copy_of, c.items))) if isinstance(c, Listed) else c for c in taken.columns]
        return Columns(taken.structure, columns, len(rows))

    @cached_property
    def _dense(self) -> tuple[Hashable, list[Any]]:
        """A description of the leaves, and each as an array; (None, []) unless all are dense and on the host."""
        arrays: list[Any] = []
        for column in self.values.columns if isinstance(self.values, Columns) else [None]:
            values = column.values if isinstance(column, Stacked) else None
            if (
                type(values) is torch.Tensor
                and values.is_cpu
                and values.dtype != torch.bfloat16
                and not values.requires_grad
            ):
                arrays.append(values.resolve_conj().numpy())
            elif isinstance(values, StringArray) and values.ndim == 1:
                arrays.append(values.views())
            else:
                return None, []
        forms = tuple(None if isinstance(array, list) else (array.dtype.str, array.shape[1:]) for array in arrays)
        return repr((nest.outline(self.values.structure), forms)), arrays  # type: ignore[attr-defined]

    @classmethod
    def fetch_from(cls, tables: Sequence[Held], which: np.ndarray, rows: np.ndarray) -> Computed:
        """After a large shuffle nearly every row has a table of its own, and a call per table would dominate."""
        numbers = which.tolist()
        if len(set(numbers)) * _FEW_ROWS > len(numbers) and len(tables[numbers[0]].values) <= MAX_PIECE:
            dense = [tables[number]._dense for number in numbers]
            if dense[0][0] is not None and len({form for form, _ in dense}) == 1:
                picks, columns = [(arrays, row) for (_, arrays), row in zip(dense, rows.tolist())], []
                for leaf, first in enumerate(dense[0][1]):
                    items = [arrays[leaf][row] for arrays, row in picks]
                    joined = (
                        StringArray.from_list(items) if isinstance(first, list) else torch.from_numpy(np.array(items))
                    )
                    columns.append(Stacked(joined))
                return Columns(tables[numbers[0]].values.structure, columns, len(rows))  # type: ignore[attr-defined]
        return super().fetch_from(tables, which, rows)

    def all_rows(self) -> Rows:
        return self.rows(np.arange(len(self.values)))


class Rows(Block):
    """Element `i` is row `rows[i]` of `tables[which[i]]`. The tables are of one class."""

    __slots__ = ("_grain", "rows", "tables", "which")

    def __init__(self, tables: Sequence[Table], which: np.ndarray, rows: np.ndarray) -> None:
        self.tables = tables
        self.which = which
        self.rows = rows
        self._grain = 0

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Index) -> Rows:
        return Rows(self.tables, self.which[index], self.rows[index])

    @property
    def kind(self) -> Hashable:
        return Rows, type(self.tables[0])

    @property
    def grain(self) -> int:
        self._grain = self._grain or self._find_grain()
        return self._grain

    @property
    def most_rows(self) -> int:
        if len(self.tables) > _FEW_TABLES or not all(table.is_even for table in self.tables) or self.grain == 1:
            return self.grain
        return max(self.grain, enough_rows(GRAIN_BYTES / self.grain))

    def _find_grain(self) -> int:
        tables = self.tables
        if len(tables) > _FEW_TABLES and len(self):
            tables = [tables[table] for table in np.flatnonzero(np.bincount(self.which)).tolist()]
        grains = [table.grain for table in tables]
        if len(self) < 2 or (max(grains) <= 2 * min(grains) and all(table.is_even for table in tables)):
            return min(grains)
        sizes = np.empty(len(self))
        for table, places in groups(self.which):
            sizes[places] = self.tables[table].sizes(self.rows[places])
        return grain_among(sizes)

    def bytes_held(self) -> float:
        return self.tables[0].row_bytes

    def origin(self, row: int) -> str | None:
        return self.tables[self.which[row]].origin(int(self.rows[row]))

    @classmethod
    def join(cls, blocks: Sequence[Rows]) -> Rows:
        numbers: dict[Table, int] = {}
        renumbered = []
        for block in blocks:
            if len(block.tables) == 1:
                renumbered.append(block.which + numbers.setdefault(block.tables[0], len(numbers)))
                continue
            # Tables with no row left are dropped here, which is what frees them.
            used = np.flatnonzero(np.bincount(block.which))
            lookup = np.zeros(len(block.tables), np.int32)
            lookup[used] = [numbers.setdefault(block.tables[table], len(numbers)) for table in used.tolist()]
            renumbered.append(lookup[block.which])
        tables = list(numbers) or blocks[0].tables
        return Rows(tables, np.concatenate(renumbered), np.concatenate([block.rows for block in blocks]))

    def loosened(self) -> Rows:
        if not isinstance(self.tables[0], Held):
            return self
        counts = np.bincount(self.which, minlength=len(self.tables)).tolist()
        wasteful = [
            number
            for number, (table, count) in enumerate(zip(self.tables, counts))
            if count and table.passing_bytes > _WORTH_FREEING + _MOST_WASTE * count * table.row_bytes
        ]
        tables, rows = list(self.tables), self.rows.copy() if wasteful else self.rows
        for number in wasteful:
            places = np.flatnonzero(self.which == number)
            tables[number], rows[places] = Held(_compact(tables[number].fetch(rows[places])), True), range(len(places))
        small = [n for n, table in enumerate(tables) if counts[n] and 0 < table.passing_bytes < _WORTH_FREEING]
        return Rows(tables, self.which, rows)._merged(small if len(small) >= _MANY_TABLES else [])

    def _merged(self, numbers: list[int]) -> Rows:
        """With some small tables joined, as a batch is gathered from each table by a call of its own."""
        tables: list[Any] = list(self.tables)
        homes, offsets = np.arange(len(tables), dtype=self.which.dtype), np.zeros(len(tables), np.int64)
        for first in range(0, len(numbers), _JOINED_TABLES):
            group = numbers[first : first + _JOINED_TABLES]
            joined = join_computed([tables[number].values for number in group])
            if isinstance(joined, Columns) and not any(type(column) is Listed for column in joined.columns):
                homes[group], offsets[group] = group[0], splits_of([len(tables[n].values) for n in group])[:-1]
                for number, table in zip(group, itertools.repeat(Held(joined, True))):
                    tables[number] = table
        return Rows(tables, homes[self.which], self.rows + offsets[self.which]) if numbers else self

    def force(self) -> Computed:
        if len(self.tables) == 1:
            return self.tables[0].fetch(self.rows)
        return self.tables[0].fetch_from(self.tables, self.which, self.rows)


def _compact(values: Any) -> Computed:
    """Strings that were taken still point into all the others."""
    columns = [Stacked(compact(column.values)) if type(column) is Stacked else column for column in values.columns]
    return Columns(values.structure, columns, len(values))


def movable(values: Computed, may_wait: bool = True) -> Block:
    """Computed elements as a block that is cheap to reorder. If they `may_wait`, each can be freed by itself."""
    if not isinstance(values, Columns):
        return values
    if values.bytes_each() <= _LARGE_ROW:
        return Held(values).all_rows()
    if not may_wait:
        return values
    return Elements(map(packer(values.structure), zip(*map(_own_rows, values.columns))))


def _own_rows(column: Column) -> Sequence[Any]:
    if type(column) is Stacked and type(column.values) is torch.Tensor:
        return torch.unbind_copy(column.values.contiguous())  # type: ignore[func-returns-value,return-value]
    rows = column.rows()
    return rows if set(map(type, rows)) == {String} else list(map(copy_of, rows))
