"""Stages that collect computed elements by key, and pass each group on when it is full."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.batches import Batches, Combiner
from torchtfdata._pipeline.blocks.blocks import Block, Computed, Fault, join_computed
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller, scalar_results
from torchtfdata._pipeline.blocks.probing import made_up, probe
from torchtfdata._pipeline.blocks.stage import Wrap
from torchtfdata._pipeline.blocks.streams import Stream, settled, skip
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Demand, Traits
from torchtfdata._pipeline.stages.batch_forms import BatchForm, Padded
from torchtfdata._pipeline.stages.interleaving import stage_of
from torchtfdata._pipeline.stages.mapping import Calling
from torchtfdata._pipeline.stages.sources import Excerpt
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.chunks.columns import groups
from torchtfdata._values.composite import publish
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.processes import cached_property
from torchtfdata._values.specs import DatasetSpec

_NOTED_KEYS = 64  # A landmark lists every open group, so with more it is not made.


@dataclasses.dataclass
class _Group:
    first: int
    room: int
    parts: list[Computed]


@dataclasses.dataclass(frozen=True, eq=False)
class Collecting(Calling):
    """Groups that never fill are passed on at the end, in the order of their keys."""

    def keys_for(self, results: np.ndarray) -> np.ndarray:
        """The keys for what `function` returned."""
        return results

    def objection(self, result: Any) -> BaseException | None:
        """What is wrong with one of the function's results."""
        if type(result) is int:
            return None
        failure = result if type(result) is Failure else self.function.failure(ValueError("expected a scalar integer"))
        return failure.error

    def size_for(self, ctx: Context, key: int) -> int:
        raise NotImplementedError

    def emit(self, ctx: Context, key: int, first: int, values: Computed) -> Iterable[Block]:
        """`first` is the input position of the group's first element."""
        raise NotImplementedError

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return super().traits_after(above, strict).plus(works=True)

    def open(self, ctx: Context, start: int) -> Stream:
        # A landmark holds the input position, then each open group's key and first position.
        done, reached, *opened = ctx.landmark(start) or (0, 0)
        return skip(self._grouped(ctx, done, reached, dict(zip(opened[::2], opened[1::2]))), start - done)

    def _keyed(self, ctx: Context, begin: int) -> Iterator[tuple[int, Computed, np.ndarray] | Fault]:
        """Runs of elements, each with its position and its keys."""
        caller = Caller(self.function, ctx)
        for position, values in settled(ctx.with_leftovers(self.read(ctx, begin, shuffled=False)), begin):
            if isinstance(values, Fault):
                yield values
                continue
            results, first = scalar_results(caller, values, position), 0
            faults = [
                (row, Fault(error)) for row, error in enumerate(map(self.objection, results)) if error is not None
            ]
            for row, fault in [*faults, (len(values), None)]:
                if first < row:
                    yield position + first, values.take(slice(first, row)), self.keys_for(np.array(results[first:row]))
                if fault is not None:
                    yield fault
                first = row + 1

    def _grouped(self, ctx: Context, done: int, reached: int, resumed: dict[int, int]) -> Stream:
        held: dict[int, _Group] = {}
        for run in self._keyed(ctx, min(resumed.values(), default=reached)):
            if isinstance(run, Fault):
                yield run
                continue
            position, values, keys = run
            if position >= reached and len(held) <= _NOTED_KEYS:
                ctx.note(done, position, *(number for key, group in held.items() for number in (key, group.first)))
            full = []
            for key, rows in groups(keys):
                rows = rows[rows >= resumed.get(key, reached) - position]
                while len(rows):
                    if key not in held:
                        held[key] = _Group(position + int(rows[0]), self.size_for(ctx, key), [])
                    group = held[key]
                    taken, rows = rows[: group.room], rows[group.room :]
                    group.parts.append(values.take(taken))  # A copy, so a rare key keeps no chunk alive.
                    group.room -= len(taken)
                    if not group.room:
                        full.append((int(taken[-1]), key, held.pop(key)))
            for _, key, group in sorted(full):
                for block in self.emit(ctx, key, group.first, join_computed(group.parts)):
                    done += len(block)
                    yield block
        for key in sorted(held):
            yield from self.emit(ctx, key, held[key].first, join_computed(held.pop(key).parts))


@dataclasses.dataclass(frozen=True, eq=False)
class GroupByWindow(Collecting):
    reducer: UserFunction
    window_size: UserFunction
    wrap: Wrap

    def make_spec(self) -> Any:
        def reduced(_: Any) -> Any:
            window = made_up(DatasetSpec._made_by(self.wrap, self.input.spec))
            return stage_of(self.reducer.probed(publish(torch.tensor(0)), window)).spec

        return probe(self.input, self.reducer, reduced)

    @property
    def spec_is_free(self) -> bool:
        return False

    def size_for(self, ctx: Context, key: int) -> int:
        size = self.window_size.call((publish(torch.tensor(key)),), fold(ctx.path, key), ctx.seed, int)
        if type(size) is Failure:
            raise size.error
        if size <= 0:
            raise InvalidArgumentError(f"a window's size must be above 0, but is {size} for key {key}")
        return size

    def emit(self, ctx: Context, key: int, first: int, values: Computed) -> Iterable[Block]:
        path = fold(fold(ctx.path, -1), first)
        window = self.wrap(Excerpt(values, self.input))
        inner = self.reducer.call((publish(torch.tensor(key)), window), path, ctx.seed, stage_of)
        return [Fault(inner.error)] if type(inner) is Failure else inner.open(inner.inner_context(ctx, path), 0)


@dataclasses.dataclass(frozen=True, eq=False)
class Bucket(Collecting):
    """`function` gives an element's length."""

    boundaries: tuple[int, ...]
    sizes: tuple[int, ...]
    form: BatchForm
    to_boundary: bool
    drop_remainder: bool

    shown = ("function", "boundaries", "sizes", "drop_remainder")

    @property
    def title(self) -> str:
        return "BucketBySequenceLength"

    def make_spec(self) -> Any:
        return self.form.spec(self.input.spec, None)

    def cut_above(self, demand: Demand) -> Demand | None:
        return demand.grouped(True, self.drop_remainder, self.input.endless)

    @cached_property
    def _combiners(self) -> list[Combiner]:
        if not self.to_boundary:
            return [self.form.combiner(self.input)] * len(self.sizes)
        assert isinstance(self.form, Padded)
        return [self.form.with_open_axes(self.input.spec, boundary - 1) for boundary in self.boundaries]

    def keys_for(self, results: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.boundaries, results, "right")

    def objection(self, result: Any) -> BaseException | None:
        if self.to_boundary and type(result) is int and result >= self.boundaries[-1]:
            longest = self.boundaries[-1] - 1
            return InvalidArgumentError(f"pad_to_bucket_boundary takes lengths up to {longest}, but got {result}")
        return super().objection(result)

    def size_for(self, ctx: Context, key: int) -> int:
        return self.sizes[key]

    def emit(self, ctx: Context, key: int, first: int, values: Computed) -> Iterable[Block]:
        if len(values) == self.sizes[key] or not self.drop_remainder:
            block = movable(values) if ctx.shuffled else values
            yield Batches(self._combiners[key], block, np.array([0, len(values)]))
        else:
            ctx.leave(values)
