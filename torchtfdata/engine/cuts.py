"""The stages that the planner inserts to give a reader its share."""

from __future__ import annotations

import dataclasses
import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata.runtime.blocks import Fault
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.stage import UNKNOWN, Span, Unary, remaining_spans
from torchtfdata.runtime.streams import Feed, Stream, ending_in_fault, limit
from torchtfdata.runtime.traits import Demand, Share
from torchtfdata.stages.prefetching import Transparent
from torchtfdata.values.draws import fold


@dataclasses.dataclass(frozen=True, eq=False)
class Reader(Transparent):
    """Marks the bottom of what a reader runs on its own share, where its draws differ from the others'."""

    share: Share

    def open(self, ctx: Context, start: int) -> Stream:
        return self.read(ctx, start, salt=ctx.salt ^ self.share.salt)


@dataclasses.dataclass(frozen=True, eq=False)
class Cut(Unary):
    """Every reader runs the input alike, and keeps its share."""

    share: Share
    early: bool

    affects_elements = False

    def common_context(self, ctx: Context) -> Context:
        return self.context_for(ctx, salt=ctx.salt ^ self.share.salt if self.early else ctx.salt)


@dataclasses.dataclass(frozen=True, eq=False)
class Deal(Cut):
    """Deals elements in rounds of one for each reader."""

    strict: bool = False

    def describe(self) -> str:
        return f"-- cut: elements are dealt to {self.share.readers} {self.share.among} --"

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        if total < 0 or not self.early:
            return total if total < 0 else self.share.size(total)
        return UNKNOWN

    def swaps_randomness(self) -> bool:
        return self.input.swaps_randomness() or self.input.traits(self.strict).runs_opaque_code

    def open(self, ctx: Context, start: int) -> Stream:
        common = self.common_context(ctx)._replace(shared=True)
        offset = ctx.run.rank_offset if self.share.among == "ranks" else 0
        dealer = self._as_they_come if self.share.remainder == "keep" else self._in_whole_rounds
        stream = dealer(common, offset, start)
        if self.input.traits(ctx.strict).runs_opaque_code:
            numbers = [number for pair in common.pairs for number in pair]
            return _with_common_randomness(stream, functools.reduce(fold, numbers, common.key ^ common.salt))
        return stream

    def _source(self, ctx: Context, start: int) -> Stream:
        stream = self.input.open(ctx, start)
        return stream if ctx.run.watch is None else ctx.run.watch(self.input, stream)

    def _own(self, ctx: Context, first: int, stop: int) -> np.ndarray:
        """This reader's positions from `first` up to `stop`."""
        readers = self.share.readers
        rounds = np.arange(first // readers, (stop - 1) // readers + 1)
        # Shares rotate with each pass and each round, so that no reader is stuck with the small files.
        turn = ctx.turn + (fold(0, rounds) % np.uint64(readers)).astype(np.int64) if self.early else 0
        own = rounds * readers + (self.share.reader + turn) % readers
        return own[(first <= own) & (own < stop)]

    def _as_they_come(self, ctx: Context, offset: int, start: int) -> Stream:
        position = start * self.share.readers
        for block in self._source(ctx, offset + position):
            own = self._own(ctx, position, position + max(len(block), 1)) - position
            position += len(block)
            if isinstance(block, Fault):
                if len(own) or self.share.among == "ranks":  # One worker reports it, in its turn.
                    yield block
            elif len(own):
                yield block if len(block) == 1 else block.take(own)

    def _in_whole_rounds(self, ctx: Context, offset: int, start: int) -> Stream:
        reader, readers = self.share.reader, self.share.readers
        feed = Feed(self._source(ctx, offset + start * readers), offset + start * readers)
        while not feed.ended:
            yield from feed.fill(readers)
            if rounds := feed.buffered // readers:
                yield feed.take(rounds * readers).take(np.arange(rounds) * readers + reader)
        if self.share.remainder == "pad" and (left := feed.buffered):
            if reader < left:
                yield feed.take(left).take(slice(reader, reader + 1))
            else:
                yield from limit(self._source(ctx, (reader - left) % (feed.consumed + left)), 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Ranges(Cut):
    """Gives each reader a contiguous range of a counted input, in whole batches of `unit` elements.

    Attributes:
        whole_units: The batching below drops a short batch, so none is handed out.
        rotates: Readers swap ranges with each pass. Their lengths may then change, so not where those are promised.
        never_empty: With too few elements to go round, each reader takes all. For a cache that repeats for ever.
    """

    unit: int = 1
    whole_units: bool = False
    rotates: bool = False
    never_empty: bool = False

    def describe(self) -> str:
        return f"-- cut: {self.share.readers} {self.share.among} take contiguous ranges --"

    def _span(self, total: int, turn: int) -> Span:
        if self.never_empty and total < self.share.readers:
            return 0, total
        share = self.share._replace(reader=(self.share.reader + turn * self.rotates) % self.share.readers)
        units = total // self.unit if self.whole_units else -(-total // self.unit)
        first = share.reader * share.size(units)
        if share.remainder == "keep":
            first = share.reader * (units // share.readers) + min(share.reader, units % share.readers)
        stop = (first + share.size(units)) * self.unit
        if self.whole_units and share.remainder == "keep" and share.reader == 0:
            return 0, stop + total % self.unit  # So that a shuffle below picks what is dropped.
        if self.whole_units and share.remainder == "keep":
            return first * self.unit + total % self.unit, stop + total % self.unit
        return (
            (first * self.unit, stop) if share.remainder == "pad" else (min(first * self.unit, total), min(stop, total))
        )

    def length(self, inputs: Sequence[int]) -> int:
        if inputs[0] < 0 or self.rotates:
            return UNKNOWN
        first, stop = self._span(inputs[0], 0)
        return stop - first

    @property
    def countable(self) -> bool:
        return True

    def divides_itself(self, demand: Demand) -> bool:
        return True

    def count(self, ctx: Context) -> int:
        first, stop = self._span(self.input.count(self.common_context(ctx)), ctx.turn)
        return stop - first

    def open(self, ctx: Context, start: int) -> Stream:
        return self.portion(ctx, [(0, 1 << 62)], start)

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        stream = ending_in_fault(self._portion(self.common_context(ctx)._replace(strict=False), spans, start))
        return stream if ctx.run.watch is None else ctx.run.watch(self.input, stream)

    def _portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        if not (total := self.input.count(ctx)):
            return
        first, stop = self._span(total, ctx.turn)
        # What is dropped or repeated lies at the end of the ranges, so these begin somewhere else each epoch.
        shift = (
            fold(ctx.key, ctx.turn + sum(pair.epoch for pair in ctx.pairs[:1])) % total
            if self.whole_units or self.share.remainder != "keep"
            else 0
        )
        own = [(first + a + shift, min(first + b, stop) + shift) for a, b in spans]
        yield from self.input.portion(
            ctx, [part for span in remaining_spans(own, 0) for part in _wrapped(span, total)], start
        )


def _wrapped(span: Span, total: int) -> Iterator[Span]:
    first, stop = span
    while first < stop:
        size = min(stop - first, total - first % total)
        yield first % total, first % total + size
        first += size


def _random_states() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()


def _swap_random_states(states: tuple[Any, ...]) -> tuple[Any, ...]:
    before = _random_states()
    random.setstate(states[0])
    np.random.set_state(states[1])
    torch.set_rng_state(states[2])
    return before


def _with_common_randomness(stream: Stream, seed: int) -> Stream:
    """Runs `stream` with global generators of its own, which are the same in every reader."""
    small = seed % 2**32
    states = (
        random.Random(seed).getstate(),
        np.random.RandomState(small).get_state(),
        torch.Generator().manual_seed(small).get_state(),
    )
    while True:
        outside = _swap_random_states(states)
        try:
            block = next(stream, None)
        finally:
            states = _swap_random_states(outside)
        if block is None:
            return
        yield block
