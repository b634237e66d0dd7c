"""The stages that the planner inserts to give a reader its share."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import UNKNOWN, Span, Unary, remaining_spans
from torchtfdata._pipeline.blocks.streams import Feed, Stream, limit
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.stages.prefetching import Transparent
from torchtfdata._tape.generators import GlobalStreams
from torchtfdata._values.draws import fold
from torchtfdata._values.errors import OpError


@dataclasses.dataclass(frozen=True, eq=False)
class Reader(Transparent):
    """Marks the bottom of what a reader runs on its own share, where its draws differ from the others'."""

    share: Share

    def open(self, ctx: Context, start: int) -> Stream:
        pools = ctx.pools or (self.share.among == "workers" and ctx.run.leftovers is not None)
        return self.read(ctx, start, salt=ctx.salt ^ self.share.salt, pools=pools)


@dataclasses.dataclass(frozen=True, eq=False)
class Cut(Unary):
    """Every reader runs the input alike, and keeps its share."""

    share: Share
    early: bool

    affects_elements = False

    def common_context(self, ctx: Context) -> Context:
        return self.context_for(ctx, salt=ctx.salt ^ self.share.salt if self.early else ctx.salt, pools=False)


@dataclasses.dataclass(frozen=True, eq=False)
class Deal(Cut):
    """Deals elements in rounds of `unit` for each reader."""

    strict: bool = False
    unit: int = 1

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
        if ctx.run.gathers_leftovers and self.share.among == "workers":
            return iter(())
        common = self.common_context(ctx)._replace(shared=True)
        offset = ctx.run.rank_offset if self.share.among == "ranks" else ctx.run.notes.get("dealt from", 0)
        dealer = self._as_they_come if self.share.remainder == "keep" else self._in_whole_rounds
        stream = dealer(common, offset, start)
        if self.input.traits(ctx.strict).runs_opaque_code:
            numbers = [number for pair in common.pairs for number in pair]
            return _with_common_randomness(stream, functools.reduce(fold, numbers, common.key ^ common.salt))
        return stream

    def _source(self, ctx: Context, start: int) -> Stream:
        stream = self.input.open(ctx, start)
        return stream if ctx.run.watch is None else ctx.run.watch(self.input, ctx, stream)

    def _own(self, ctx: Context, first: int, stop: int) -> np.ndarray:
        """This reader's positions from `first` up to `stop`."""
        readers, unit = self.share.readers, self.unit
        rounds = np.arange(first // (readers * unit), (stop - 1) // (readers * unit) + 1)
        # Shares rotate with each pass and each round, so that no reader is stuck with the small files.
        turn = ctx.turn + (fold(0, rounds) % np.uint64(readers)).astype(np.int64) if self.early else 0
        own = rounds * readers + (self.share.reader + turn) % readers
        own = own if unit == 1 else (own[:, None] * unit + np.arange(unit)).ravel()
        return own[(first <= own) & (own < stop)]

    def _as_they_come(self, ctx: Context, offset: int, start: int) -> Stream:
        rounds, within = divmod(start, self.unit)
        position = rounds * self.unit * self.share.readers + (self.share.reader * self.unit + within if within else 0)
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
        spare: For a cache: what does not go round is handed out too, in units of this size, after what is counted.
    """

    unit: int = 1
    whole_units: bool = False
    rotates: bool = False
    never_empty: bool = False
    spare: int = 0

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
        if ctx.run.gathers_leftovers and self.share.among == "workers":
            return
        ctx = self.common_context(ctx)._replace(strict=False)
        try:
            own = self._spans_above(ctx, spans)
        except OpError as error:  # A file that cannot be counted.
            yield Fault(error)
            return
        stream = self.input.portion(ctx, own, start) if own else iter(())
        yield from stream if ctx.run.watch is None else ctx.run.watch(self.input, ctx, stream)

    def numbers(self, ctx: Context, spans: Sequence[Span]) -> np.ndarray:
        if ctx.run.gathers_leftovers and self.share.among == "workers":
            return np.arange(0)
        ctx = self.common_context(ctx)
        return self.input.numbers(ctx, self._spans_above(ctx, spans))

    def _spans_above(self, ctx: Context, spans: Sequence[Span]) -> list[Span]:
        total = self.input.count(ctx)
        # A worker that starts late may count a changed file, and be left with no part of it to open and compare.
        if self.share.among == "workers" and not (ctx.turn or ctx.inner):
            where = f"rank {ctx.run.rank}, {ctx.place ^ ctx.key:x}"
            ctx.run.agree(f"the number of elements, so a file may have changed ({where})", str(total))
        first, stop = self._span(total, ctx.turn)
        # What is dropped or repeated lies at the end of the ranges, so these begin somewhere else each epoch.
        shifts = total and (self.whole_units or self.share.remainder != "keep")
        shift = fold(ctx.key, ctx.turn + sum(pair.epoch for pair in ctx.pairs[:1])) % total if shifts else 0
        own = [(first + shift, stop + shift), *self._spares(ctx, total, shift)]
        pieces = [*(part for span in own[:2] for part in _wrapped(span, total)), *own[2:]]
        return [span for a, b in spans for span in _first(remaining_spans(pieces, a), b - a)]

    def _spares(self, ctx: Context, total: int, shift: int) -> list[Span]:
        """This reader's part of what its cut would drop, and of the spare elements of a cut above."""
        if not self.spare:
            return []
        first, stop = self._span(total, 0)
        used = (stop - first) * self.share.readers if self.share.remainder == "drop" else total
        usable = total - total % self.spare if self.whole_units else total
        above = self.input._spare_count(ctx) if isinstance(self.input, Ranges) else 0
        a, b = self._part_of(min(used, usable), usable)
        return [(a + shift, b + shift), self._part_of(total, total + above)]

    def _spare_count(self, ctx: Context) -> int:
        ctx = self.common_context(ctx)
        return sum(stop - first for first, stop in self._spares(ctx, self.input.count(ctx), 0))

    def _part_of(self, first: int, stop: int) -> Span:
        units, (reader, readers, *_) = -(-(stop - first) // self.spare), self.share
        a, b = (min(first + units * n // readers * self.spare, stop) for n in (reader, reader + 1))
        return a, b


def _first(spans: Iterable[Span], count: int) -> Iterator[Span]:
    for first, stop in spans:
        if count > 0:
            yield first, min(stop, first + count)
        count -= stop - first


def _wrapped(span: Span, total: int) -> Iterator[Span]:
    first, stop = span
    while first < stop:
        size = min(stop - first, total - first % total)
        yield first % total, first % total + size
        first += size


def _with_common_randomness(stream: Stream, seed: int) -> Stream:
    """Runs `stream` with global generators of its own, which are the same in every reader."""
    streams = GlobalStreams(seed, is_common=True)
    while True:
        with streams.in_use():
            block = next(stream, None)
        if block is None:
            return
        yield block
