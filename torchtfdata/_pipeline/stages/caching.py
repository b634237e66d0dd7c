"""`cache` in memory: computes its input once, and serves positions in what it holds."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Fault, join_computed
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.streams import Stream, settled, skip
from torchtfdata._pipeline.blocks.tables import Held
from torchtfdata._pipeline.blocks.traits import Demand, Share, Traits
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property

_TABLE_BYTES = 32 << 20  # A shuffled read is quick from few large tables.


def as_first_epoch(ctx: Context) -> Context:
    """The context above a cache, in which elements are the same whenever it happens to be filled."""
    pairs = tuple(pair._replace(epoch=0) for pair in ctx.pairs)
    return ctx._replace(pairs=pairs, key=ctx.key if ctx.inner else 0, turn=0, shuffled=False, drift=0)


class Shelf:
    """Holds the elements once a pass has seen them all. It does not travel to other processes."""

    blocks: list[Block] | None = None
    seeds: list[int] | None = None  # Of the stages above, which `distribute` and a resume may change.

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ()


@dataclasses.dataclass(frozen=True, eq=False)
class Cache(Unary):
    shelf: Shelf = dataclasses.field(default_factory=Shelf)

    one_for_one = keeps_elements = True

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Cache:
        return dataclasses.replace(self, input=inputs[0], shelf=Shelf())

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=above.heavy)

    def cut_above(self, demand: Demand) -> Demand | None:
        # Without end, an uneven share that never rotates would be weighted wrongly.
        even = self.input.countable and not demand.strict and not self.input.traits().runs_opaque_code
        if demand.numbered or (demand.endless and not even):
            return None
        return demand._replace(steady=True, spare=int(demand.exact and not demand.as_in_version_1))

    def open(self, ctx: Context, start: int) -> Stream:
        if self.shelf.seeds != (seeds := [seed.value for seed in self.seeds]):
            self.shelf.blocks, self.shelf.seeds = None, seeds
        blocks = self.shelf.blocks
        stream = self._filling(ctx) if blocks is None else iter(blocks)
        if self.has_spares:
            stream = _without_spares(stream, self.count(as_first_epoch(ctx)), blocks, ctx.turn)
        return skip(stream, start)

    @cached_property
    def has_spares(self) -> bool:
        """Whether a cut above gives this reader more elements than it counts, of which each epoch leaves out others."""
        return any(getattr(stage, "spare", 0) for stage in self.input.walk())

    def _filling(self, ctx: Context) -> Stream:
        blocks: list[Block] = []
        recent: list[Computed] = []
        recent_bytes, seen, complete = 0.0, 0, True

        def shelve() -> None:
            if recent:
                values = join_computed(recent)
                with contextlib.suppress(InvalidArgumentError):
                    values = values.as_columns()
                blocks.append(Held(values).all_rows())
                recent.clear()

        for _, values in settled(self.read(as_first_epoch(ctx), 0)):
            if isinstance(values, Fault):
                complete &= ctx.strict  # An error that nobody ignores may be gone next time.
                shelve()
                blocks.append(values)
                yield values
                continue
            recent.append(values)
            recent_bytes, seen = recent_bytes + len(values) * values.bytes_each(), seen + len(values)
            if recent_bytes > _TABLE_BYTES:
                shelve()
                recent_bytes = 0
            if (
                complete and seen == self.cardinality and not self.has_spares
            ):  # A loop that stops at len() never asks for the end.
                shelve()
                self.shelf.blocks = blocks
            yield Held(values).all_rows()
        shelve()
        self.shelf.blocks = blocks if complete else None


def _without_spares(stream: Stream, count: int, blocks: list[Block] | None, epoch: int) -> Stream:
    """`count` of the elements. An epoch's run of spare ones lies where the last one's ended."""
    if epoch and blocks is None:  # A resumed run must leave out the same.
        stream = iter(blocks := list(stream))
    spares = sum(map(len, blocks or ())) - count
    first = count if not epoch or spares <= 0 else (epoch - 1) * spares % (count + 1)
    position = 0
    for block in stream:
        places = np.arange(position, position + len(block))
        kept = np.flatnonzero((places < first) | (places >= first + spares if epoch else False))
        position += len(block)
        if position >= count and not epoch:  # A loop that stops at len() would leave the cache unfilled.
            collections.deque(stream, 0)
        if len(kept) or isinstance(block, Fault):
            yield block.take(kept)
