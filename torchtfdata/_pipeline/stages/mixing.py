"""Mixtures: at each step one of several datasets is chosen. Their elements stay pending."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Computed, Fault, join
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Stage
from torchtfdata._pipeline.blocks.streams import Feed, Stream, settled, skip
from torchtfdata._pipeline.blocks.traits import Demand, Traits
from torchtfdata._pipeline.stages.combining import Branching
from torchtfdata._values.convert import stack
from torchtfdata._values.draws import fold
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.specs import common_spec

_MAX_STEPS = 8192

# Given a step, a count, and which datasets have not ended: up to that many choices from that step on.
Chooser = Callable[[int, int, np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Mixture(Branching):
    stop_on_empty: bool

    @property
    def sources(self) -> Sequence[Stage]:
        return self.branches

    def make_spec(self) -> Any:
        return functools.reduce(common_spec, [source.spec for source in self.sources])

    def chooser(self, ctx: Context, step: int) -> Chooser:
        raise NotImplementedError

    def open(self, ctx: Context, start: int) -> Stream:
        # A landmark holds the step, then each dataset's position, or -1 once it has ended.
        done, step, *consumed = ctx.landmark(start) or [0] * (2 + len(self.sources))
        return skip(self._mixed(ctx, done, step, consumed), start - done)

    def _mixed(self, ctx: Context, done: int, step: int, consumed: Sequence[int]) -> Stream:
        live, choose = np.array(consumed) >= 0, self.chooser(ctx, step)
        feeds = [Feed(self.read(ctx, at, number) if at >= 0 else iter(()), at) for number, at in enumerate(consumed)]
        while live.any():
            at_hand = np.array([feed.buffered for feed in feeds])
            choices = choose(step, min(_MAX_STEPS, int(at_hand.sum()) + 1), live)
            if not len(choices):
                return
            order = np.argsort(choices, kind="stable")
            earlier = np.empty(len(choices), np.int64)  # For each step, how often its dataset was chosen before it.
            earlier[order] = np.arange(len(choices)) - np.searchsorted(choices[order], choices[order])
            short = np.flatnonzero((earlier >= at_hand[choices]) & live[choices])
            ready = choices[: short[0]] if len(short) else choices
            if len(served := ready[live[ready]]):
                ctx.note(done, step, *(feed.consumed if alive else -1 for feed, alive in zip(feeds, live)))
                parts = [
                    feeds[number].take(count) for number, count in enumerate(np.bincount(served).tolist()) if count
                ]
                done += len(served)
                yield join(parts).take(np.argsort(np.argsort(served, kind="stable")))
            step += len(ready)
            if len(short):
                feed = feeds[choices[short[0]]]
                yield from feed.fill(1)
                if not feed.buffered:
                    if self.stop_on_empty:
                        return
                    live[choices[short[0]]], step = False, step + 1


def _drawn(key: int, step: int, weights: np.ndarray, count: int) -> np.ndarray:
    """`weights` has one row for all steps, or one for each."""
    bounds = np.cumsum(weights, -1)
    points = (fold(key, np.arange(step, step + count)) >> np.uint64(11)) * 2.0**-53 * bounds[..., -1]
    return np.searchsorted(bounds, points, "right") if bounds.ndim == 1 else (bounds <= points[:, None]).sum(1)


@dataclasses.dataclass(frozen=True, eq=False)
class Sample(Mixture):
    """Chooses by fixed weights, all above 0."""

    weights: tuple[float, ...]
    seed: Seed
    each_iteration: bool

    shown = ("weights", "stop_on_empty")

    def cut_above(self, demand: Demand) -> Demand | None:
        ends_early = self.stop_on_empty and any(branch.cardinality != INFINITE for branch in self.branches)
        return None if ends_early else demand.sifted(inspects=False)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(reorders=True)

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE if (all if self.stop_on_empty else any)(size == INFINITE for size in inputs) else UNKNOWN

    def chooser(self, ctx: Context, step: int) -> Chooser:
        key = fold(ctx.path, ctx.seed) if self.each_iteration else fold(self.seed.value, ctx.salt)
        return lambda step, count, live: _drawn(key, step, np.array(self.weights) * live, count)


@dataclasses.dataclass(frozen=True, eq=False)
class Choose(Mixture):
    """The last branch gives an index for each step or, if there is a `seed`, weights for each step."""

    seed: Seed | None = None
    each_iteration: bool = False

    shown = ("stop_on_empty",)

    @property
    def sources(self) -> Sequence[Stage]:
        return self.branches[:-1]

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE if all(size == INFINITE for size in inputs) else UNKNOWN

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=self.branches[-1].traits().heavy)

    def chooser(self, ctx: Context, step: int) -> Chooser:
        runs = settled(self.read(ctx, step, len(self.sources), shuffled=False, strict=False), step)
        first, held = step, np.zeros(0, np.int64)

        def choose(step: int, count: int, live: np.ndarray) -> np.ndarray:
            nonlocal first, held
            if step == first + len(held) and (run := next(runs, None)) is not None:
                if isinstance(run[1], Fault):
                    raise run[1].error
                first, held = step, self._choices(ctx, step, run[1])
            choices = held[step - first : step - first + max(count, 64)]
            if len(wrong := np.flatnonzero((choices < 0) | (choices >= len(live)))) and not wrong[0]:
                raise InvalidArgumentError(f"cannot choose dataset {choices[0]} of {len(live)}")
            return choices[: wrong[0]] if len(wrong) else choices

        return choose

    def _choices(self, ctx: Context, step: int, values: Computed) -> np.ndarray:
        rows = stack(values.elements()).cpu().numpy()
        if self.seed is not None:
            key = fold(ctx.path, ctx.seed) if self.each_iteration else self.seed.value
            return _drawn(key, step, rows.astype(np.float64), len(rows))
        if rows.ndim != 1 or rows.dtype != np.int64:
            raise TypeError(f"choices must be int64 scalars, but are {rows.dtype} of shape {list(rows.shape[1:])}")
        return rows
