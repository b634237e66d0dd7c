"""The dataset inside an element: the steps of an episode, each decoded only when it is delivered."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import Block, Columns, Computed, Index, grain_for
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stacking import unstacked
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.mapping import Map
from torchtfdata._pipeline.stages.sources import TensorSlice
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Listed, column_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.elements import copy_of, size_in_bytes, skeleton, to_element
from torchtfdata._values.strings import StringArray
from torchtfdata.data.dataset import Dataset


class _Stored(Block):
    """Steps that are not decoded yet, each a tuple of the leaves of `structure`.

    A step owns its memory, so the last steps of an episode in a shuffle's buffer do not keep all of it alive.
    """

    __slots__ = ("steps", "structure")

    def __init__(self, structure: Any, steps: np.ndarray) -> None:
        self.structure = structure
        self.steps = steps

    def __len__(self) -> int:
        return len(self.steps)

    def take(self, index: Index) -> _Stored:
        return _Stored(self.structure, self.steps[index])

    @classmethod
    def join(cls, blocks: Sequence[_Stored]) -> _Stored:
        """Only blocks that wait for one function are joined, so they have one structure."""
        return _Stored(blocks[0].structure, np.concatenate([block.steps for block in blocks]))

    def bytes_held(self) -> float:
        return sum(map(size_in_bytes, self.steps[0])) if len(self) else 0.0

    @property
    def grain(self) -> int:
        return grain_for(self.bytes_held())

    def force(self) -> Computed:
        return Columns(self.structure, [column_of(leaves) for leaves in zip(*self.steps)], len(self))


def _own_rows(leaf: Any) -> Sequence[Any]:
    if isinstance(leaf, torch.Tensor):
        return [row.clone() for row in leaf.unbind()]
    return [row.packed() if isinstance(row, StringArray) else copy_of(row) for row in unstacked(leaf).rows()]


@dataclasses.dataclass(frozen=True, eq=False)
class Steps(TensorSlice):
    def open(self, ctx: Context, start: int) -> Stream:
        if start < self.cardinality:
            steps = zip(*[_own_rows(leaf) for leaf in nest.flatten(self.tensors)])
            yield _Stored(skeleton(self.tensors), np.fromiter(steps, object, self.cardinality)[start:])


def _dataset(decode_step: UserFunction, stored: Any, seed: Seed) -> Any:
    return Dataset(Map(Steps(to_element(stored)), decode_step, seed, AUTOTUNE))


@op(vmap=False)
def as_steps(decode_step: UserFunction, stored: Any) -> Any:
    """All episodes share `decode_step`, so it is examined once, and one chunk can hold steps of many of them."""
    return _dataset(decode_step, stored, Seed())


@chunk_rule(as_steps)
def _steps_of_each(decode_step: UserFunction, stored: Any) -> Any:
    seed, episodes = Seed(), zip(*[column.rows() for column in nest.flatten(stored)])
    return Listed([_dataset(decode_step, nest.pack(stored, leaves), copy.copy(seed)) for leaves in episodes])
