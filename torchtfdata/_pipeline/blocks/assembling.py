"""Joining the chunks of a block as they are computed."""

from __future__ import annotations

import collections
import math
import threading
from collections.abc import Sequence

import torch

from torchtfdata._pipeline.blocks.blocks import Columns, Computed, join_computed
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Column, Stacked, join_columns
from torchtfdata._values.memory import HUGE, empty


class Assembly:
    """Copies each chunk's large tensors to their places in the result as soon as it is computed.

    They are then still in the processor's cache, and so is their memory when the next chunk gets it. Pictures that
    are pending are made there.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._wholes: dict[int, torch.Tensor] = {}  # By leaf,
        self._filled: collections.Counter[int] = collections.Counter()  # with the number of rows that each has got.
        self._lock = threading.Lock()

    def placed(self, chunk: Computed, first: int) -> Computed:
        """The chunk that starts at element `first`, with views of the result for its large tensors."""
        if type(chunk) is not Columns:
            return chunk
        columns = [self._placed(leaf, column, first) for leaf, column in enumerate(chunk.columns)]
        return Columns(chunk.structure, columns, len(chunk))

    def _placed(self, leaf: int, column: Column, first: int) -> Column:
        if type(column) is not Stacked or type(sample := column.sample()) is not torch.Tensor:
            column.settle()
            return column
        shape, dtype, whole = column.shape, sample.dtype, None
        if math.prod(shape) * dtype.itemsize * self._size >= HUGE and sample.is_cpu and not sample.requires_grad:
            with self._lock:
                if leaf not in self._wholes:
                    self._wholes[leaf] = empty((self._size, *shape), dtype)
                if (self._wholes[leaf].dtype, self._wholes[leaf].shape[1:]) == (dtype, shape):
                    whole = self._wholes[leaf]
                    self._filled[leaf] += len(column)
        if whole is None:
            column.settle()
            return column
        place = whole[first : first + len(column)]
        return Stacked(column.pending.compute(place) if column.pending else place.copy_(column.values))

    def joined(self, chunks: Sequence[Computed]) -> Computed:
        """All that `placed` returned, in order, as one block."""
        tables = [chunk for chunk in chunks if type(chunk) is Columns]
        if len(tables) < len(chunks) or len({nest.outline(table.structure) for table in tables}) > 1:
            return join_computed(chunks)
        columns = [
            Stacked(self._wholes[leaf]) if self._filled[leaf] == self._size else join_columns(parts)
            for leaf, parts in enumerate(zip(*[table.columns for table in tables]))
        ]
        return Columns(tables[0].structure, columns, self._size)
