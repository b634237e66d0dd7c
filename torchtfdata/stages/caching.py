"""`cache` in memory: computes its input once, and serves positions in what it holds."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

from torchtfdata.runtime.blocks import Block, Computed, Fault, join_computed
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.stage import Stage, Unary
from torchtfdata.runtime.streams import Stream, settled, skip
from torchtfdata.runtime.tables import Held
from torchtfdata.runtime.traits import Demand, Share, Traits
from torchtfdata.values.errors import InvalidArgumentError

_TABLE_BYTES = 32 << 20  # A shuffled read is quick from few large tables.


def as_first_epoch(ctx: Context) -> Context:
    """The context above a cache, in which elements are the same whenever it happens to be filled."""
    pairs = tuple(pair._replace(epoch=0) for pair in ctx.pairs)
    return ctx._replace(pairs=pairs, key=ctx.key if ctx.inner else 0, turn=0, shuffled=False)


class Shelf:
    """Holds the elements once a pass has seen them all. It does not travel to other processes."""

    blocks: list[Block] | None = None
    seeds: list[int] | None = None  # Of the stages above, which `distribute` and a resume may change.

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ()


@dataclasses.dataclass(frozen=True, eq=False)
class Cache(Unary):
    shelf: Shelf = dataclasses.field(default_factory=Shelf)

    one_for_one = True

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Cache:
        return dataclasses.replace(self, input=inputs[0], shelf=Shelf())

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=above.heavy)

    def cut_above(self, demand: Demand) -> Demand | None:
        # Without end, an uneven share that never rotates would be weighted wrongly.
        even = self.input.countable and not demand.strict and not self.input.traits().runs_opaque_code
        return demand._replace(steady=True) if even or not demand.endless else None

    def open(self, ctx: Context, start: int) -> Stream:
        if self.shelf.seeds != (seeds := [seed.value for seed in self.seeds]):
            self.shelf.blocks, self.shelf.seeds = None, seeds
        blocks = self.shelf.blocks
        return skip(self._filling(ctx) if blocks is None else iter(blocks), start)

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
            if complete and seen == self.cardinality:  # A loop that stops at len() never asks for the end.
                shelve()
                self.shelf.blocks = blocks
            yield Held(values).all_rows()
        shelve()
        self.shelf.blocks = blocks if complete else None
