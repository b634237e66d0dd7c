"""Batching groups pending elements and divides the length. Unbatching computes its input."""

from __future__ import annotations

import dataclasses
import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.batches import Batches, Combiner
from torchtfdata._pipeline.blocks.blocks import Block, Columns, Computed, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.probing import holds_ragged
from torchtfdata._pipeline.blocks.stacking import unstacked, unstacked_spec
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Unary
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.tables import Held
from torchtfdata._pipeline.blocks.traits import Demand, Traits
from torchtfdata._pipeline.stages.batch_forms import BatchForm, Dense
from torchtfdata._pipeline.stages.filtering import sifted
from torchtfdata._pipeline.stages.mapping import Map
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Listed, Stacked, Varying
from torchtfdata._values.chunks.shortcuts import flat_rows
from torchtfdata._values.elements import skeleton
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property


@dataclasses.dataclass(frozen=True, eq=False)
class Batch(Unary):
    size: int
    drop_remainder: bool
    form: BatchForm

    shown = ("size", "drop_remainder")

    @property
    def title(self) -> str:
        return self.form.title

    def make_spec(self) -> Any:
        return self.form.spec(self.input.spec, self.size if self.drop_remainder else None)

    @property
    def has_ragged_rows(self) -> bool:
        return False

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        return total if total < 0 else total // self.size if self.drop_remainder else -(-total // self.size)

    @property
    def stride(self) -> int | None:
        return self.size

    def cut_above(self, demand: Demand) -> Demand | None:
        above = self._grouped(demand)
        if above is None and self._nests_in(demand):
            return demand._replace(unit=demand.unit * self.size)
        if above is not None or demand.unit or demand.inspected:
            return above
        if not demand.exact and (demand.as_in_version_1 or not self.drop_remainder or self.input.endless):
            return None
        spare = self.size if demand.spare else 0
        return demand._replace(exact=True, unit=self.size, whole_units=self.drop_remainder, spare=spare)

    def _nests_in(self, demand: Demand) -> bool:
        """Whether its batches are batched again, and both stages drop what is short: then they count as one."""
        is_plain = not (demand.inspected or demand.spare or demand.as_in_version_1)
        return is_plain and demand.exact and demand.whole_units and self.drop_remainder

    def _grouped(self, demand: Demand) -> Demand | None:
        return demand.grouped(self.input.traits().reorders, self.drop_remainder, self.input.endless)

    @cached_property
    def _combiner(self) -> Combiner:
        return self.form.combiner(self.input)

    def open(self, ctx: Context, start: int) -> Stream:
        if not ctx.strict:
            return self._batches(ctx, start, start * self.size)
        done, consumed = ctx.landmark(start) or (0, 0)
        return skip(self._batches(ctx, done, consumed), start - done)

    @property
    def _is_fused(self) -> bool:
        """Whether TensorFlow would join this stage to the map before it, which changes what an error costs."""
        source = self.input
        return (
            isinstance(self.form, Dense)
            and type(source) is Map
            and (source.function.pure or bool(source.parallel_calls))
        )

    def _filled(self, feed: Feed, strict: bool) -> Iterator[Fault]:
        """Fills `feed` for a batch. Under `ignore_errors`, an error costs what it does in TensorFlow."""
        if not strict:
            yield from feed.fill(self.size)
            return
        while (fault := next(feed.fill(self.size), None)) is not None:
            yield fault
            rest = self.size - feed.buffered - 1 if self._is_fused else 0
            feed.drop(feed.buffered)
            while rest and not feed.ended:  # The remaining places of the batch, good or bad.
                fault = None if feed.buffered else feed.pull()
                if fault is not None:
                    yield fault
                count = min(rest, feed.buffered)
                feed.drop(count)
                rest -= count + (fault is not None)

    def _batches(self, ctx: Context, done: int, consumed: int) -> Stream:
        size = self.size
        feed: Feed = Feed(
            ctx.with_leftovers(self.read(ctx, consumed, shortfall=lambda: size - own().buffered)), consumed
        )
        own: Any = weakref.ref(feed)  # In a ring, the stages above would stay open until the next collection.
        if consumed:
            yield from feed.fill(1)  # Faults on the way to the start have had their effect already.
        while feed.buffered >= size or not feed.ended:
            yield from self._filled(feed, ctx.strict)
            if count := feed.buffered // size:
                if ctx.strict:
                    ctx.note(done, feed.consumed)
                done += count
                yield Batches(self._combiner, feed.take(count * size), np.arange(count + 1) * size)
        if feed.buffered and not self.drop_remainder:
            splits = np.array([0, feed.buffered])
            yield Batches(self._combiner, feed.take(feed.buffered), splits)
        elif feed.buffered:
            ctx.leave(feed.take(feed.buffered))


@dataclasses.dataclass(frozen=True, eq=False)
class Rebatch(Batch):
    """Batches of `sizes`, in turn, over the rows of an `Unbatch`."""

    sizes: tuple[int, ...] = ()

    shown = ("sizes", "drop_remainder")

    @property
    def title(self) -> str:
        return "Rebatch"

    def make_spec(self) -> Any:
        assert isinstance(self.input, Unbatch)
        before = self.input.rows_each(self.input.input.spec)
        even = self.drop_remainder or (before is not None and before % self.size == 0)
        return self.form.spec(self.input.spec, self.size if even and len(set(self.sizes)) == 1 else None)

    def length(self, inputs: Sequence[int]) -> int:
        return UNKNOWN

    @property
    def stride(self) -> int | None:
        return self.size if len(self.sizes) == 1 else None

    def cut_above(self, demand: Demand) -> Demand | None:
        return self._grouped(demand)

    def open(self, ctx: Context, start: int) -> Stream:
        if len(self.sizes) == 1:
            return super().open(ctx, start)
        rounds = 0 if ctx.strict else start // len(self.sizes)
        return skip(self._uneven(ctx, rounds * sum(self.sizes)), start - rounds * len(self.sizes))

    def _uneven(self, ctx: Context, consumed: int) -> Stream:
        feed = Feed(ctx.with_leftovers(self.read(ctx, consumed)))
        for size in itertools.cycle(self.sizes):
            yield from feed.fill(size)
            if 0 < feed.buffered < size and self.drop_remainder:
                ctx.leave(feed.take(feed.buffered))
            if not feed.buffered:
                return
            size = min(size, feed.buffered)
            yield Batches(self._combiner, feed.take(size), np.array([0, size]))


@dataclasses.dataclass(frozen=True, eq=False)
class Unbatch(Unary):
    """Its rows stay pending, as a parent and an index."""

    def make_spec(self) -> Any:
        return nest.map_leaves(unstacked_spec, self.input.spec)

    @property
    def has_ragged_rows(self) -> bool:
        return holds_ragged(self.input)

    @staticmethod
    def rows_each(spec: Any) -> int | None:
        return next((leaf.shape[0] for leaf in nest.flatten(spec) if leaf.shape and leaf.shape[0] is not None), None)

    def length(self, inputs: Sequence[int]) -> int:
        (total,) = inputs
        if total == INFINITE:
            return total
        rows = self.rows_each(self.input.spec) if total >= 0 and self.input.spec_is_free else None
        return UNKNOWN if rows is None else rows * total

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=above.heavy)

    def cut_above(self, demand: Demand) -> Demand | None:
        return None if demand.exact else demand._replace(unit=0, inspected=False)

    def open(self, ctx: Context, start: int) -> Stream:
        return sifted(self, ctx, start, _rows)


def _rows(position: int, values: Computed) -> Iterator[Block]:
    merged = merged_rows(values) if isinstance(values, Columns) else None
    for parent in [merged] if merged is not None else map(_split, values.elements()):
        if isinstance(parent, Fault):
            yield parent
        elif len(parent):
            yield Held(parent).all_rows()


def merged_rows(values: Columns) -> Columns | None:
    """The rows of a whole chunk at once, if its leaves plainly agree."""
    if not all(type(column) is Varying or (type(column) is Stacked and column.shape) for column in values.columns):
        return None
    flat = [flat_rows(column) for column in values.columns]
    if not flat or not all(np.array_equal(lengths, flat[0][1]) for _, lengths in flat):
        return None
    return Columns(values.structure, [Stacked(rows) for rows, _ in flat], len(flat[0][0]))


def _split(element: Any) -> Columns | Fault:
    leaves = nest.flatten(element)
    shapes: list[Any] = [getattr(leaf, "shape", ()) for leaf in leaves if leaf is not None]
    if not shapes or not all(map(len, shapes)):
        return Fault(ValueError("unbatch needs every part of an element to have rank 1 or more"))
    if len(sizes := {shape[0] for shape in shapes}) > 1:
        return Fault(InvalidArgumentError(f"unbatch needs parts of one length, but got lengths {sorted(sizes)}"))
    size = sizes.pop()
    return Columns(skeleton(element), [Listed([None] * size) if x is None else unstacked(x) for x in leaves], size)
