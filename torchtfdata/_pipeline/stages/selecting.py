"""Stages that pick or repeat elements by position alone. Values stay pending."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Block, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Span, Stage, Unary
from torchtfdata._pipeline.blocks.streams import Stream, limit, skip
from torchtfdata._pipeline.blocks.tables import Rows
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.stages.interleaving import Interleaving
from torchtfdata._pipeline.stages.prefetching import Transparent
from torchtfdata._pipeline.stages.shuffling import Shuffle
from torchtfdata._pipeline.stages.sources import Range, TableSource, Tensor, TensorSlice, row_blocks
from torchtfdata._values.draws import fold
from torchtfdata._values.errors import FailedPreconditionError, OpError

# A reader's share may be empty in some passes of a repeat. Shares rotate, so this many per reader is ample.
_EMPTY_PASSES_PER_READER = 32


@dataclasses.dataclass(frozen=True, eq=False)
class Take(Unary):
    """A negative `size` takes everything."""

    size: int
    part: Any = None  # A `splitting.Part`, if the order of the input changes from pass to pass.

    shown = ("size",)

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        if self.size < 0 or total == UNKNOWN:
            return total
        return self.size if total == INFINITE else min(total, self.size)

    def open(self, ctx: Context, start: int) -> Stream:
        if 0 <= self.size <= start:
            return iter(())
        stream = self.read(ctx, start)
        return stream if self.size < 0 else limit(stream, self.size - start)


@dataclasses.dataclass(frozen=True, eq=False)
class Skip(Unary):
    """A negative `size` skips everything."""

    size: int
    part: Any = None  # A `splitting.Part`, if the order of the input changes from pass to pass.

    shown = ("size",)

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        return total if total < 0 else 0 if self.size < 0 else max(0, total - self.size)

    def open(self, ctx: Context, start: int) -> Stream:
        return iter(()) if self.size < 0 else self.read(ctx, start + self.size)


@dataclasses.dataclass(frozen=True, eq=False)
class Shard(Unary):
    shards: int
    index: int

    shown = ("shards", "index")

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        return total if total < 0 else (total + self.shards - 1 - self.index) // self.shards

    def open(self, ctx: Context, start: int) -> Stream:
        position = start * self.shards
        for block in self.read(ctx, position):
            first = (self.index - position) % self.shards
            position += len(block)
            if isinstance(block, Fault):
                yield block
            elif first < len(block):
                yield block.take(np.arange(first, len(block), self.shards))


@dataclasses.dataclass(frozen=True, eq=False)
class Repeat(Unary):
    """A negative `times` repeats for ever, or until `patience` passes in a row are empty."""

    times: int
    patience: int = 1

    shown = ("times",)

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Repeat:
        patience = self.patience * (_EMPTY_PASSES_PER_READER * share.readers if share else 1)
        return dataclasses.replace(self, input=inputs[0], patience=min(patience, 1 << 16))

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        if self.times == 0 or total == 0:
            return 0
        return INFINITE if self.times < 0 else total if total < 0 else total * self.times

    @property
    def _passes_are_alike(self) -> bool:
        """Whether all passes have one length that can be counted: each opens the same files, in whatever order."""
        for stage in self.input.walk() if self.input.cardinality == UNKNOWN else ():
            if isinstance(stage, Interleaving):
                names = list(stage.input.walk())
                if not stage.opens_alike or not all(
                    isinstance(s, (TensorSlice, Tensor, Range, Shuffle, Transparent)) for s in names
                ):
                    return False
        return self.input.countable

    @property
    def countable(self) -> bool:
        return super().countable and (self.cardinality >= 0 or self._passes_are_alike)

    def cut_above(self, demand: Demand) -> Demand | None:
        if demand.exact and self.times != 1:
            return None
        return demand._replace(endless=demand.endless or self.times < 0)

    def divides_itself(self, demand: Demand) -> bool:
        return demand.exact and not demand.strict and self.times > 1 and self.countable

    def open(self, ctx: Context, start: int) -> Stream:
        size = self.input.cardinality
        if isinstance(self.input, TableSource) and size > 0 and not ctx.run.watch:
            return _cycled(row_blocks(self.input.table(ctx), start, self.cardinality), size)
        done, turn, began = ctx.landmark(start) or self._divided(ctx, start)
        return skip(self._passes(ctx, done, turn, began), start - done)

    def _divided(self, ctx: Context, start: int) -> tuple[int, int, int]:
        """The landmark for `start` itself, if all passes have one length that can be found."""
        if start and not ctx.strict and self.patience == 1 and self._passes_are_alike:
            try:
                size = self.input.count(self.context_for(ctx))
            except OpError:  # Replaying meets the damage in its place.
                size = 0
            if size:
                return start, start // size, start - start % size
        return 0, 0, 0

    def _passes(self, ctx: Context, done: int, first_turn: int, began: int) -> Stream:
        empty, pools = 0, ctx.pools and self.times >= 0
        for turn in itertools.count(first_turn) if self.times < 0 else range(first_turn, self.times):
            for block in self.read(ctx, done - began, key=fold(ctx.key, turn), turn=ctx.turn + turn, pools=pools):
                ctx.note(done, turn, began)
                done += len(block)
                yield block
            empty = 0 if done > began else empty + 1
            if self.times < 0 and empty == self.patience:
                self._check_empty(ctx)
                return
            began = done

    def _check_empty(self, ctx: Context) -> None:
        if self.was_counted_on:
            raise FailedPreconditionError(
                f"len() took the repeat at {self.made_at} to be endless, but its input is empty"
            )
        if self.patience > 1 and any(getattr(stage, "drop_remainder", False) for stage in self.input.walk()):
            raise FailedPreconditionError(
                f"this reader's share of the data never fills a batch, so drop_remainder leaves the repeat at "
                f"{self.made_at} nothing. Repeat before batching, or use fewer readers."
            )

    @property
    def was_counted_on(self) -> bool:
        return vars(self).get("_counted_on", False)

    def check_not_empty(self) -> None:
        """For `len`, which takes an endless repeat of an unknown number of elements to be endless."""
        source = self.input
        while source.one_for_one:
            source = source.inputs[0]
        if source.traits().opaque:  # A look might use up its elements, so the pass itself checks.
            vars(self)["_counted_on"] = True
        elif not vars(self).get("_has_elements"):
            ctx = source.trial_context()
            with contextlib.closing(ctx.run.pools):
                if next(source.open(ctx, 0), None) is None:
                    raise TypeError(f"the dataset's length is unknown: the repeat at {self.made_at} has no input")
            vars(self)["_has_elements"] = True


def _cycled(stream: Stream, size: int) -> Stream:
    block: Block
    for block in stream:
        assert isinstance(block, Rows)
        yield Rows(block.tables, block.which, block.rows % size)


@dataclasses.dataclass(frozen=True, eq=False)
class AssertCardinality(Unary):
    """Declares the length, and raises if the data says otherwise."""

    expected: int

    shown = ("expected",)

    def length(self, inputs: Sequence[int]) -> int:
        return self.expected

    def divides_itself(self, demand: Demand) -> bool:
        return demand.wants_ranges and not demand.strict and self.input.countable

    def _mismatch(self, found: object) -> FailedPreconditionError:
        expected = "no end of" if self.expected == INFINITE else self.expected
        return FailedPreconditionError(f"the dataset was declared to have {expected} elements, but has {found}")

    def open(self, ctx: Context, start: int) -> Stream:
        if 0 <= self.expected < start:
            return
        position = start
        for block in self.read(ctx, start):
            if 0 <= self.expected < position + len(block):
                if position < self.expected:
                    yield block.take(slice(self.expected - position))
                yield Fault(self._mismatch("more"))
                return
            position += len(block)
            yield block
        if position != self.expected:
            yield Fault(self._mismatch(position if position > start or not start else f"at most {start}"))

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        if not self.input.countable:
            return super().portion(ctx, spans, start)
        ctx = self.context_for(ctx)
        if (found := self.input.count(ctx)) != self.expected:
            raise self._mismatch(found)
        return self.input.portion(ctx, spans, start)

    def numbers(self, ctx: Context, spans: Sequence[Span]) -> np.ndarray:
        return self.input.numbers(self.context_for(ctx), spans) if self.input.countable else super().numbers(ctx, spans)
