"""Anything with `__len__` and `__getitem__`, as a source of positions."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import Computed, Elements
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.tables import Table
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.stages.sources import TableSource
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import dtypes, nest
from torchtfdata._values.convert import convert
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, copy_of, to_leaf
from torchtfdata._values.errors import FailedPreconditionError, add_context
from torchtfdata._values.specs import TensorSpec, type_spec_from_value

_MOST_ASKED = 1000


def _leaf(value: Any) -> Any:
    """Python's integers are always int64, so that the size of one does not keep it out of a batch."""
    leaf = to_leaf(value)
    is_narrowed = isinstance(leaf, torch.Tensor) and leaf.dtype is torch.int32 and not hasattr(_first(value), "dtype")
    return leaf.long() if is_narrowed else leaf


def _first(value: Any) -> Any:
    return _first(value[0]) if isinstance(value, (list, tuple)) and value else value


def _element(item: Any) -> Any:
    return copy_of(nest.map_leaves(_leaf, item))


class _Items(Table):
    grain = 16  # Items may be large, and slow to come.

    def __init__(self, stage: Indexable, ctx: Context) -> None:
        self.stage, self.path, self.seed = stage, ctx.path, ctx.seed
        self.function = UserFunction(stage.source.__getitem__, "from_indexable", stage.name, binds=False)

    def fetch(self, rows: np.ndarray) -> Computed:
        with self.stage.lock:
            return Elements(list(map(self._with_dtypes, self._together(rows) or self._singly(rows))))

    def _together(self, rows: np.ndarray) -> list[Any] | None:
        """In one call, where the source offers that to a DataLoader. If it fails, single calls tell which item did."""
        if fetch := getattr(self.stage.source, "__getitems__", None):
            with contextlib.suppress(Exception):
                if isinstance(items := fetch(rows.tolist()), list) and len(items) == len(rows):
                    return list(map(_element, items))
        return None

    def _singly(self, rows: np.ndarray) -> list[Any]:
        items = [self.function.call((row,), fold(self.path, row), self.seed, _element) for row in rows.tolist()]
        for row, item in zip(rows.tolist(), items):
            if type(item) is Failure:
                add_context(item.error, f"on {self.origin(row)}")
        return items

    def _with_dtypes(self, element: Any) -> Any:
        """An empty Python list takes the dtype that other items have in its place."""
        leaves = [] if type(element) is Failure else nest.flatten(element)
        if not any(map(_is_empty_list, leaves)):
            return element
        typed = [
            convert([], spec.dtype) if _is_empty_list(leaf) else leaf
            for leaf, spec in zip(leaves, nest.flatten(self.stage.spec))
        ]
        return nest.pack(element, typed)

    def origin(self, row: int) -> str:
        return f"item {row} of the {type(self.stage.source).__name__}"


def _is_empty_list(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor) and leaf.shape == (0,) and leaf.dtype is torch.float32


@dataclasses.dataclass(frozen=True, eq=False)
class Indexable(TableSource):
    source: Any
    size: int
    seed: Seed

    def describe(self) -> str:
        return f"{self.title}({type(self.source).__name__}, {self.size} items)"

    def length(self, inputs: Sequence[int]) -> int:
        return self.size

    @property
    def lock(self) -> Any:
        """Such sources are written for a DataLoader, which never calls one from two threads."""
        return vars(self).setdefault(f"_lock_{os.getpid()}", threading.RLock())

    @property
    def spec_is_free(self) -> bool:
        return False

    def may_run_ahead(self) -> bool:
        return False

    def make_spec(self) -> Any:
        """That of the first item, with every size left open. Later ones are asked only what an empty list hides."""
        if not self.size:
            return TensorSpec(None, dtypes.int64)
        with self.lock:
            first = _element(self.source[0])
            leaves = nest.flatten(first)
            for row in range(1, min(self.size, _MOST_ASKED)):
                if not any(map(_is_empty_list, leaves)):
                    break
                later = nest.flatten(_element(self.source[row]))
                leaves = [new if _is_empty_list(old) else old for old, new in zip(leaves, later)]
        specs = map(type_spec_from_value, leaves)
        return nest.pack(
            first, [TensorSpec([None] * len(s.shape), s.dtype) if type(s) is TensorSpec else s for s in specs]
        )

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(heavy=True, opaque=True)

    def table(self, ctx: Context) -> Table:
        if len(self.source) != self.size:
            raise FailedPreconditionError(
                f"the {type(self.source).__name__} had {self.size} items when from_indexable was called, and now has "
                f"{len(self.source)}. Build the dataset again."
            )
        return _Items(self, ctx)
