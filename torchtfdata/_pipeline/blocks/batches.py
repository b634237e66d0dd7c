"""Pending batches: groups of pending elements, and the way each group becomes one value."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Block, Columns, Computed, Elements, Index, join
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Column, spans, splits_of
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import OpError, add_context


class Combiner(abc.ABC):
    """Makes a batch, leaf by leaf."""

    @abc.abstractmethod
    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        """Leaf number `leaf` of the batch."""

    def combine_evenly(self, values: Columns, batches: int) -> Computed | None:
        """Several batches of one size at once, if there is a quick way."""
        return None

    def batch(self, values: Computed) -> Any:
        """The batch, or the first failure among its elements."""
        if failed := values.failures():
            return values.elements()[failed[0]]
        leaves: list[Any] = []
        try:
            table = values.as_columns()
            for leaf, column in enumerate(table.columns):
                try:
                    leaves.append(self.combine(column, leaf, table.structure))
                except OpError as error:
                    add_context(error, f"while batching element{nest.leaf_names(table.structure)[leaf]}")
                    raise
        except Exception as error:
            return Failure(error)
        return nest.pack(table.structure, leaves)


class Batches(Block):
    """Element `i` is the batch of `inner[splits[i] : splits[i + 1]]`."""

    __slots__ = ("combiner", "inner", "splits")

    def __init__(self, combiner: Combiner, inner: Block, splits: np.ndarray) -> None:
        self.combiner = combiner
        self.inner = inner
        self.splits = splits

    def __len__(self) -> int:
        return len(self.splits) - 1

    def take(self, index: Index) -> Batches:
        if isinstance(index, slice):
            first, stop, _ = index.indices(len(self))
            splits = self.splits[first : stop + 1]
            return Batches(self.combiner, self.inner.take(slice(splits[0], splits[-1])), splits - splits[0])
        starts = self.splits[index]
        sizes = self.splits[index + 1] - starts
        return Batches(self.combiner, self.inner.take(spans(starts, sizes)), splits_of(sizes))

    @property
    def kind(self) -> Hashable:
        return Batches, self.combiner

    @classmethod
    def join(cls, blocks: Sequence[Batches]) -> Batches:
        sizes = np.concatenate([np.diff(block.splits) for block in blocks])
        return Batches(blocks[0].combiner, join([block.inner for block in blocks]), splits_of(sizes))

    @property
    def grain(self) -> int:
        return max(1, self.inner.grain // int(self.splits[1])) if len(self) else 1

    @property
    def most_rows(self) -> int:
        return self.grain

    @property
    def parts(self) -> Sequence[Block]:
        return (self.inner,)

    def bytes_held(self) -> float:
        return self.inner.bytes_held() * int(self.splits[1])

    def origin(self, row: int) -> str | None:
        first = self.inner.origin(int(self.splits[row]))
        return first and f"the batch that begins with {first}"

    def force(self) -> Computed:
        values = self.inner.force()
        if len(self) == 1:
            return Elements([self.combiner.batch(values)])
        if (
            isinstance(values, Columns)
            and self.splits[1] * len(self) == len(values)
            and not np.diff(self.splits, 2).any()
        ):
            at_once = self.combiner.combine_evenly(values, len(self))
            if at_once is not None:
                return at_once
        bounds = self.splits.tolist()
        return Elements([self.combiner.batch(values.take(slice(a, b))) for a, b in itertools.pairwise(bounds)])
