"""Elements that are only positions in tables: rows of arrays, records of files."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from torchtfdata.runtime.blocks import (
    MAX_GRAIN,
    Block,
    Columns,
    Computed,
    Elements,
    Index,
    grain_for,
    groups,
    in_order,
)
from torchtfdata.runtime.elements import copy_of
from torchtfdata.values.columns import Listed

# A row above this size is not worth keeping the rest of its chunk alive for.
_LARGE_ROW = 4096


class Table(abc.ABC):
    """Elements that can be fetched by number, in any order."""

    grain = MAX_GRAIN
    row_bytes = 0.0  # Of memory.

    @abc.abstractmethod
    def fetch(self, rows: np.ndarray) -> Computed:
        """Values that share no memory with the table."""

    @classmethod
    def fetch_from(cls, tables: Sequence[Any], which: np.ndarray, rows: np.ndarray) -> Computed:
        """Element `i` is row `rows[i]` of `tables[which[i]]`."""
        return in_order([(tables[table].fetch(rows[places]), places) for table, places in groups(which)])

    def origin(self, row: int) -> str | None:
        """Where a row comes from, for error messages."""
        return None

    def rows(self, rows: np.ndarray) -> Rows:
        return Rows((self,), np.zeros(len(rows), np.int32), rows)


class Held(Table):
    """Computed elements in memory."""

    def __init__(self, values: Computed) -> None:
        self.values = values
        self.row_bytes = values.bytes_each() if len(values) else 0.0
        self.grain = grain_for(self.row_bytes)

    def fetch(self, rows: np.ndarray) -> Computed:
        taken = self.values.take(rows)
        if not isinstance(taken, Columns):
            return Elements([copy_of(element) for element in taken.elements()])
        columns = [Listed(list(map(copy_of, c.items))) if isinstance(c, Listed) else c for c in taken.columns]
        return Columns(taken.structure, columns, len(rows))

    def all_rows(self) -> Rows:
        return self.rows(np.arange(len(self.values)))


class Rows(Block):
    """Element `i` is row `rows[i]` of `tables[which[i]]`. The tables are of one class."""

    __slots__ = ("rows", "tables", "which")

    def __init__(self, tables: Sequence[Table], which: np.ndarray, rows: np.ndarray) -> None:
        self.tables = tables
        self.which = which
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Index) -> Rows:
        return Rows(self.tables, self.which[index], self.rows[index])

    @property
    def kind(self) -> Hashable:
        return Rows, type(self.tables[0])

    @property
    def grain(self) -> int:
        return self.tables[self.which[0] if len(self) else 0].grain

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

    def force(self) -> Computed:
        if len(self.tables) == 1:
            return self.tables[0].fetch(self.rows)
        return self.tables[0].fetch_from(self.tables, self.which, self.rows)


def movable(values: Computed) -> Block:
    """Computed elements as a block that is cheap to reorder, and in which each can be freed by itself."""
    if not isinstance(values, Columns):
        return values
    if values.bytes_each() <= _LARGE_ROW:
        return Held(values).all_rows()
    return Elements([copy_of(element) for element in values.elements()])
