"""`window`: its elements are datasets. It computes its input once, however much the windows overlap."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.batches import Batches, Combiner
from torchtfdata._pipeline.blocks.blocks import Block, Columns, Elements, Fault, join
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage, Unary, Wrap
from torchtfdata._pipeline.blocks.streams import Feed, Stream, pieces, settled, skip
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.stages.sources import Excerpt
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Column, splits_of
from torchtfdata._values.elements import Failure
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import DatasetSpec

_POSITIONS_AT_ONCE = 1 << 16  # Overlapping windows multiply positions.


class _AsDatasets(Combiner):
    def __init__(self, source: Stage, wrap: Wrap) -> None:
        self.source, self.wrap = source, wrap

    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        return self.wrap(Excerpt(Columns(None, [column], len(column)), self.source, leaf))


@dataclasses.dataclass(frozen=True, eq=False)
class Window(Unary):
    """Window `i` holds inputs `i * shift`, `i * shift + step`, and so on."""

    size: int
    shift: int
    step: int
    drop_remainder: bool
    wrap: Wrap

    shown = ("size", "shift", "step", "drop_remainder")

    def make_spec(self) -> Any:
        return nest.map_leaves(functools.partial(DatasetSpec._made_by, self.wrap), self.input.spec)

    @property
    def has_ragged_rows(self) -> bool:
        return False

    @property
    def _reach(self) -> int:
        return (self.size - 1) * self.step + 1

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        return total if total < 0 else max(0, (total - (self._reach if self.drop_remainder else 1)) // self.shift + 1)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=above.heavy)

    @cached_property
    def _combiner(self) -> Combiner:
        return _AsDatasets(self.input, self.wrap)

    def open(self, ctx: Context, start: int) -> Stream:
        if not ctx.strict:
            return self._over(self.read(ctx, start * self.shift, shuffled=False))
        # As in TensorFlow, an error keeps its place and spoils each window that it falls in.
        source = self.read(ctx, 0, shuffled=False)
        windows = self._over(
            Elements([Failure(block.error)]) if isinstance(block, Fault) else block for block in source
        )
        return skip((block for _, block in settled(windows)), start)

    def _over(self, source: Stream) -> Stream:
        feed = Feed(block if isinstance(block, Fault) else movable(block.force()) for block in pieces(source))
        held: Block = Elements([])
        while True:
            yield from feed.fill(max(self._reach, self.shift) - len(held))
            if feed.buffered:
                held = join([held, feed.take(feed.buffered)]) if len(held) else feed.take(feed.buffered)
            count = self.length([len(held)])
            if not feed.ended:
                count = min((len(held) - self._reach) // self.shift + 1, len(held) // self.shift)
            yield from self._windows(held, count)
            if feed.ended:
                return
            held = held.take(slice(count * self.shift, None))

    def _windows(self, held: Block, count: int) -> Stream:
        size = min(self.size, len(held))
        at_once = max(1, _POSITIONS_AT_ONCE // max(size, 1))
        for first in range(0, count, at_once):
            rows = np.arange(first, min(first + at_once, count))[:, None] * self.shift + np.arange(size) * self.step
            present = rows < len(held)
            yield Batches(self._combiner, held.take(rows[present]), splits_of(present.sum(1)))
