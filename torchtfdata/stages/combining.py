"""Stages over several datasets that need no value: `zip` and `concatenate`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, TypeVar

from torchtfdata.runtime.blocks import Zipped
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.stage import INFINITE, UNKNOWN, Stage
from torchtfdata.runtime.streams import Feed, Stream, skip
from torchtfdata.runtime.traits import Demand, Share
from torchtfdata.values import nest
from torchtfdata.values.specs import common_spec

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

    def _zipped(self, ctx: Context, done: int, consumed: Sequence[int]) -> Stream:
        feeds = [Feed(self.read(ctx, first, number), first) for number, first in enumerate(consumed)]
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
