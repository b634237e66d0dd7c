"""The rows of an SQLite query. Every reader runs the whole query, and resuming replays it."""

from __future__ import annotations

import contextlib
import dataclasses
import pathlib
import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import MAX_GRAIN, Columns
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, ending_in_fault
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._values import dtypes, nest
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.elements import skeleton
from torchtfdata._values.errors import InvalidArgumentError, UnknownError
from torchtfdata._values.specs import TensorSpec
from torchtfdata._values.strings import StringArray


def _column(database: sqlite3.Connection, values: Sequence[Any], dtype: dtypes.DType) -> Stacked:
    """NULL becomes 0 or "", and a value of another type is converted as SQLite does it."""
    kind, name = (
        (bytes, "BLOB") if dtype is dtypes.string else (float, "REAL") if dtype.is_floating else (int, "INTEGER")
    )

    def converted(value: Any) -> Any:
        return kind() if value is None else database.execute(f"SELECT CAST(? AS {name})", (value,)).fetchone()[0]

    items: list[Any] = [value if type(value) is kind else converted(value) for value in values]
    if kind is bytes:
        return Stacked(StringArray.from_list(items))
    return Stacked(torch.from_numpy(np.array(items).astype(dtype.as_numpy_dtype)))


@dataclasses.dataclass(frozen=True, eq=False)
class Sql(Stage):
    path: str
    query: str
    types: Any

    shown = ("query",)

    def make_spec(self) -> Any:
        return nest.map_leaves(lambda dtype: TensorSpec((), dtype), self.types)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True)

    def stream(self, ctx: Context) -> Stream:
        return ending_in_fault(self._rows())

    def _rows(self) -> Stream:
        types, address = nest.flatten(self.types), f"{pathlib.Path(self.path).absolute().as_uri()}?mode=ro"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
                database.text_factory = bytes
                cursor = database.execute(self.query)
                if (width := len(cursor.description or ())) != len(types):
                    raise InvalidArgumentError(f"the query gives {width} columns, but output_types has {len(types)}")
                while rows := cursor.fetchmany(MAX_GRAIN):
                    columns = [_column(database, values, dtype) for values, dtype in zip(zip(*rows), types)]
                    yield movable(Columns(skeleton(self.types), columns, len(rows)))
        except sqlite3.Error as error:
            raise UnknownError(f"{self.path}: {error}") from error
