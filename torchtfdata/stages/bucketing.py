"""Stages that collect computed elements by key, and pass each group on when it is full."""

from __future__ import annotations

import bisect
import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata.runtime.batches import Batches, Combiner
from torchtfdata.runtime.blocks import Block, Elements, Failure, Fault
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.mapping import Caller, scalar_results
from torchtfdata.runtime.probing import made_up, probe
from torchtfdata.runtime.stage import StagedDataset
from torchtfdata.runtime.streams import Stream, settled, skip
from torchtfdata.stages.batch_forms import BatchForm, Padded
from torchtfdata.stages.interleaving import stage_of
from torchtfdata.stages.mapping import Calling
from torchtfdata.stages.sources import Excerpt
from torchtfdata.values.composite import publish
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import InvalidArgumentError
from torchtfdata.values.specs import DatasetSpec

_NOTED_KEYS = 64  # A landmark lists every open group, so with more it is not made.


@dataclasses.dataclass(frozen=True, eq=False)
class Collecting(Calling):
    """Groups that never fill are passed on at the end, in the order of their keys."""

    def key_for(self, result: int) -> int | Failure:
        """The key for what `function` returned."""
        return result

    def size_for(self, ctx: Context, key: int) -> int:
        raise NotImplementedError

    def emit(self, ctx: Context, key: int, first: int, elements: list[Any]) -> Iterable[Block]:
        """`first` is the input position of the group's first element."""
        raise NotImplementedError

    def works(self, strict: bool) -> bool:
        return True

    def open(self, ctx: Context, start: int) -> Stream:
        # A landmark holds the input position, then each open group's key and first position.
        done, reached, *opened = ctx.landmark(start) or (0, 0)
        return skip(self._grouped(ctx, done, reached, dict(zip(opened[::2], opened[1::2]))), start - done)

    def _grouped(self, ctx: Context, done: int, reached: int, firsts: dict[int, int]) -> Stream:
        caller, begin = Caller(self.function, ctx), min(firsts.values(), default=reached)
        groups: dict[int, list[Any]] = {}
        sizes: dict[int, int] = {}
        for position, values in settled(self.read(ctx, begin, shuffled=False), begin):
            if isinstance(values, Fault):
                yield values
                continue
            if position >= reached and len(firsts) <= _NOTED_KEYS:
                ctx.note(done, position, *(number for pair in firsts.items() for number in pair))
            for at, (key, element) in enumerate(
                zip(scalar_results(caller, values, position), values.elements()), position
            ):
                if type(key) is int:
                    key = self.key_for(key)
                elif type(key) is not Failure:
                    key = self.function.failure(ValueError("the function must return a scalar integer"))
                if type(key) is Failure:
                    yield Fault(key.error)
                    continue
                if at < reached and at < firsts.get(key, reached):
                    continue
                if key not in groups:
                    groups[key], sizes[key], firsts[key] = [], self.size_for(ctx, key), at
                groups[key].append(element)
                if len(groups[key]) == sizes[key]:
                    del sizes[key]
                    for block in self.emit(ctx, key, firsts.pop(key), groups.pop(key)):
                        done += len(block)
                        yield block
        for key in sorted(groups):
            yield from self.emit(ctx, key, firsts[key], groups.pop(key))


@dataclasses.dataclass(frozen=True, eq=False)
class GroupByWindow(Collecting):
    reducer: UserFunction
    window_size: UserFunction

    def make_spec(self) -> Any:
        def reduced(_: Any) -> Any:
            return stage_of(self.reducer.function(publish(torch.tensor(0)), made_up(DatasetSpec(self.input.spec)))).spec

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

    def emit(self, ctx: Context, key: int, first: int, elements: list[Any]) -> Iterable[Block]:
        path = fold(fold(ctx.path, -1), first)
        window = StagedDataset.wrap(Excerpt(Elements(elements), self.input))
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
    passage = "batches"

    @property
    def title(self) -> str:
        return "BucketBySequenceLength"

    def make_spec(self) -> Any:
        return self.form.spec(self.input.spec, None)

    @functools.cached_property
    def _combiners(self) -> list[Combiner]:
        if not self.to_boundary:
            return [self.form.combiner(self.input)] * len(self.sizes)
        assert isinstance(self.form, Padded)
        return [self.form.with_open_axes(self.input.spec, boundary - 1) for boundary in self.boundaries]

    def key_for(self, result: int) -> int | Failure:
        key = bisect.bisect_right(self.boundaries, result)
        if self.to_boundary and key == len(self.boundaries):
            message = f"pad_to_bucket_boundary needs every length below {self.boundaries[-1]}, but got {result}"
            return Failure(InvalidArgumentError(message))
        return key

    def size_for(self, ctx: Context, key: int) -> int:
        return self.sizes[key]

    def emit(self, ctx: Context, key: int, first: int, elements: list[Any]) -> Iterable[Block]:
        if len(elements) == self.sizes[key] or not self.drop_remainder:
            yield Batches(self._combiners[key], Elements(elements), np.array([0, len(elements)]))
