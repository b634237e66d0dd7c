"""Stages over several datasets that need no value: `zip` and `concatenate`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, TypeVar

from torchtfdata._pipeline.blocks.blocks import Zipped
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Stage
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._values import nest
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import common_spec

S = TypeVar("S", bound="Branching")


@dataclasses.dataclass(frozen=True, eq=False)
class Branching(Stage):
    branches: tuple[Stage, ...]

    @property
    def inputs(self) -> Sequence[Stage]:
        return self.branches

    def with_inputs(self: S, inputs: Sequence[Stage], share: Share | None = None) -> S:
        return dataclasses.replace(self, branches=tuple(inputs))

    def make_spec(self) -> Any:
        return functools.reduce(common_spec, [branch.spec for branch in self.branches])


@dataclasses.dataclass(frozen=True, eq=False)
class Zip(Branching):
    structure: Any

    def make_spec(self) -> Any:
        return nest.pack(self.structure, [branch.spec for branch in self.branches])

    def length(self, inputs: Sequence[int]) -> int:
        return UNKNOWN if UNKNOWN in inputs else min((size for size in inputs if size >= 0), default=INFINITE)

    def open(self, ctx: Context, start: int) -> Stream:
        if not ctx.strict:
            return self._zipped(ctx, start, [start] * len(self.branches))
        done, *consumed = ctx.landmark(start) or [0] * (1 + len(self.branches))
        return skip(self._zipped(ctx, done, consumed), start - done)

    def _branch(self, ctx: Context, start: int, number: int) -> Stream:
        return self.read(ctx, start, number)

    def _zipped(self, ctx: Context, done: int, consumed: Sequence[int]) -> Stream:
        feeds = [Feed(self._branch(ctx, first, number), first) for number, first in enumerate(consumed)]
        for feed in feeds if done else ():
            yield from feed.fill(1)  # Faults on the way to the start have had their effect already.
        while True:
            faults = []
            for feed in feeds:
                if not ctx.strict:
                    yield from feed.fill(1)
                elif (fault := next(feed.fill(1), None)) is not None:
                    faults.append(fault)
                    continue
                if not feed.buffered:
                    yield from faults
                    return
            if faults:  # The bad element's partners go with it, so that the rest stay in line.
                for feed in feeds:
                    feed.drop(min(1, feed.buffered))
                yield from faults
                continue
            if ctx.strict:
                ctx.note(done, *(feed.consumed for feed in feeds))
            count = min(feed.buffered for feed in feeds)
            done += count
            yield Zipped(self.structure, [feed.take(count) for feed in feeds])


@dataclasses.dataclass(frozen=True, eq=False)
class Enumerate(Zip):
    """A zip with a counter. Below a cut, each element still gets the number that it has in one process."""

    is_cut: bool = False

    uncut_inputs = (0,)

    @property
    def title(self) -> str:
        return "Zip"

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Enumerate:
        return dataclasses.replace(self, branches=tuple(inputs), is_cut=self.is_cut or share is not None)

    @property
    def countable(self) -> bool:
        return self.branches[1].countable

    @cached_property
    def endless(self) -> bool:
        return self.branches[1].endless  # The counter always is.

    def count(self, ctx: Context) -> int:
        return self.branches[1].count(self.context_for(ctx, 1))

    def cut_above(self, demand: Demand) -> Demand | None:
        return None if demand.as_in_version_1 or demand.spare else demand._replace(numbered=True)

    def _branch(self, ctx: Context, start: int, number: int) -> Stream:
        if number or not self.is_cut:
            yield from self.read(ctx, start, number)
            return
        counter: Any = self.branches[0]
        stage, ctx = self.branches[1], self.context_for(ctx, 1)
        while getattr(stage, "stride", None) == 1:
            stage, ctx = stage.inputs[0], stage.context_for(ctx)
        if len(numbers := stage.numbers(ctx, [(0, 1 << 62)])[start:]):
            yield counter.table(ctx).rows(numbers)


@dataclasses.dataclass(frozen=True, eq=False)
class Concatenate(Branching):
    """Flat however many calls made it, so that a long chain needs no deep stack."""

    def cut_above(self, demand: Demand) -> Demand | None:
        return demand.sifted(inspects=len(self.inputs) == 1)

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE if INFINITE in inputs else UNKNOWN if UNKNOWN in inputs else sum(inputs)

    def open(self, ctx: Context, start: int) -> Stream:
        done, number, began = ctx.landmark(start) or (0, 0, 0)
        while not ctx.strict and number < len(self.branches) and (size := self.branches[number].cardinality) != UNKNOWN:
            if size == INFINITE or start < began + size:
                done = start
                break
            done, number, began = began + size, number + 1, began + size
        return skip(self._from(ctx, done, number, began), start - done)

    def _from(self, ctx: Context, done: int, first: int, began: int) -> Stream:
        for number in range(first, len(self.branches)):
            for block in self.read(ctx, done - began, number):
                ctx.note(done, number, began)
                done += len(block)
                yield block
            began = done
