"""`map`: keeps positions and length, and attaches its function to each element."""

from __future__ import annotations

import dataclasses
from typing import Any, ClassVar

from torchtfdata._pipeline.blocks.blocks import Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller
from torchtfdata._pipeline.blocks.probing import probe
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Unary
from torchtfdata._pipeline.blocks.streams import Stream, gathered, settled, skip
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import returned, to_arguments
from torchtfdata._values.specs import type_spec_from_value


@dataclasses.dataclass(frozen=True, eq=False)
class Calling(Unary):
    """A stage that calls a user's function, which may draw."""

    function: UserFunction
    seed: Seed

    shown: ClassVar[tuple[str, ...]] = ("function",)
    replays: ClassVar[bool] = True  # Whether its calls for different elements are independent.

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(heavy=not self.function.pure, opaque=not self.function.pure)


@dataclasses.dataclass(frozen=True, eq=False)
class Producing(Calling):
    """Its elements are what a function returns, so only a call shows their spec."""

    @property
    def spec_is_free(self) -> bool:
        return False

    @property
    def has_ragged_rows(self) -> bool:
        return False


@dataclasses.dataclass(frozen=True, eq=False)
class Map(Producing):
    parallel_calls: int | None = None
    any_order: bool = False

    one_for_one = True

    def make_spec(self) -> Any:
        call = self.function.probed
        return probe(self.input, self.function, lambda x: type_spec_from_value(returned(call(*to_arguments(x)))))

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return super().traits_after(above, strict).plus(works=strict, heavy=True, reorders=self.any_order)

    def open(self, ctx: Context, start: int) -> Stream:
        own = ctx._replace(key=fold(ctx.key, ctx.drift)) if ctx.drift else ctx
        caller = Caller(self.function, own, self.parallel_calls, self.make_spec)
        if ctx.strict:
            done, consumed = ctx.landmark(start) or (0, 0)
            return skip(self._survivors(ctx, caller, done, consumed), start - done)
        pending = self._pending(ctx, caller, start)
        return _in_source_order(pending, caller) if ctx.shuffled and not ctx.run.split else pending

    def _pending(self, ctx: Context, caller: Caller, position: int) -> Stream:
        stream = self.read(ctx, position, shortfall=None if ctx.strict else ctx.shortfall)
        if all(function.binds and function.pure for stage in self.input.walk() for function in stage.functions):
            stream = gathered(stream, lambda _: caller.grain if caller.loops else 1)
        for block in stream:
            yield block if isinstance(block, Fault) else caller.pending(block, position)
            position += len(block)

    def _survivors(self, ctx: Context, caller: Caller, done: int, consumed: int) -> Stream:
        for position, values in settled(self._pending(ctx, caller, consumed), consumed):
            if isinstance(values, Fault):
                yield values
                continue
            ctx.note(done, position)
            done += len(values)
            yield movable(values, ctx.shuffled)


def _in_source_order(pending: Stream, caller: Caller) -> Stream:
    """Computes elements before a shuffle gets them, for as long as the function may have effects."""
    for block in pending:
        first = 0
        while first < len(block) and caller.serial:
            yield movable(block.take(slice(first, first + 1)).force())
            first += 1
        if first < len(block) or isinstance(block, Fault):
            yield block.take(slice(first, None)) if first else block
