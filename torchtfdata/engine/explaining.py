"""`explain()`: the stages, the cut, what is vectorised, and where the time goes."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from torchtfdata.engine.cuts import Cut, Reader
from torchtfdata.engine.planning import plan
from torchtfdata.engine.workers import Workers
from torchtfdata.runtime.blocks import Block, Computed, Fault, Index, join
from torchtfdata.runtime.context import Context, Run
from torchtfdata.runtime.mapping import VECTORISE
from torchtfdata.runtime.seeds import Pair
from torchtfdata.runtime.stage import Stage
from torchtfdata.runtime.streams import Stream, limit, pieces
from torchtfdata.runtime.traits import Share
from torchtfdata.stages.caching import Cache
from torchtfdata.stages.mapping import Map
from torchtfdata.stages.shuffling import Shuffle

_POSITION_BYTES = 20  # A table number, a row and a path.


class _Clock:
    """Charges each moment to the innermost stage that is running."""

    def __init__(self) -> None:
        self.seconds: collections.Counter[Any] = collections.Counter()
        self.held: dict[Stage, float] = {}
        self._running: list[Stage | None] = [None]
        self._since = time.perf_counter()

    def _switch(self) -> None:
        now = time.perf_counter()
        self.seconds[self._running[-1]] += now - self._since  # type: ignore[assignment]
        self._since = now

    @contextlib.contextmanager
    def charging(self, stage: Stage) -> Iterator[None]:
        self._switch()
        self._running.append(stage)
        try:
            yield
        finally:
            self._switch()
            self._running.pop()

    def watch(self, stage: Stage, stream: Stream) -> Stream:
        while True:
            with self.charging(stage):
                block = next(stream, None)
            if block is None:
                return
            if not isinstance(block, Fault):
                self.held.setdefault(stage, block.bytes_held())
            yield block if isinstance(block, Fault) else _Timed(self, stage, block)


class _Timed(Block):
    """Charges pending work to the stage that attached it."""

    def __init__(self, clock: _Clock, stage: Stage, inner: Block) -> None:
        self.clock, self.stage, self.inner = clock, stage, inner

    def __len__(self) -> int:
        return len(self.inner)

    def take(self, index: Index) -> Block:
        return _Timed(self.clock, self.stage, self.inner.take(index))

    @property
    def kind(self) -> Hashable:
        return _Timed, self.stage

    @classmethod
    def join(cls, blocks: Sequence[_Timed]) -> Block:
        return _Timed(blocks[0].clock, blocks[0].stage, join([block.inner for block in blocks]))

    @property
    def parts(self) -> Sequence[Block]:
        return (self.inner,)

    def force(self) -> Computed:
        with self.clock.charging(self.stage):
            return self.inner.force()


def explain(stage: Stage, num_workers: int, profile: int) -> str:
    clock, elements = _profile(stage, profile) if profile else (None, 0)
    notes: list[str] = []
    lines = _lines(_planned(stage, num_workers, notes), stage.options, clock, notes, "")
    if clock is not None:
        total = sum(seconds for part, seconds in clock.seconds.items() if part is not None)
        notes.append(f"{elements} elements took {total:.3f} s in one process on one thread.")
    return "\n".join([*lines, *notes])


def _planned(stage: Stage, workers: int, notes: list[str]) -> Stage:
    planned = plan(stage, Share(0, max(workers, 1), "workers"))
    if workers > 1:
        notes.append(
            "The cut is early: each example comes once, but the order depends on the number of workers."
            if planned.early
            else "The cut is at the output: the workers give the same elements, in the same order, as one process."
        )
    notes.extend([planned.warning] if planned.warning else [])
    return planned.stage


def _profile(stage: Stage, count: int) -> tuple[_Clock, int]:
    """Reads `count` elements without using up an epoch."""
    run, clock, seen = Run(stage.options), _Clock(), 0
    run.threads, run.watch = 1, clock.watch
    ctx = Context(run, tuple(Pair(seed.value, 0) for seed in stage.seeds))
    with contextlib.closing(run.pools):
        for block in pieces(limit(clock.watch(stage, stage.open(ctx, 0)), count)):
            seen += len(block.force())
    return clock, seen


def _lines(stage: Stage, options: Any, clock: _Clock | None, notes: list[str], indent: str) -> list[str]:
    """From the sources down to `stage`."""
    inputs = [_planned(stage.input, stage.size, notes)] if isinstance(stage, Workers) else stage.inputs
    lines = []
    for source in inputs:
        lines += _lines(source, options, clock, notes, indent + "| " * (len(inputs) > 1))
        lines += [indent + "+"] * (len(inputs) > 1)
    if isinstance(stage, Reader):
        return lines
    remarks = [f"name={stage.name}"] if stage.name else []
    if isinstance(stage, Map):
        remarks.append(_vectorising(stage, options.get(VECTORISE)))
    if clock is not None and not isinstance(stage, Cut):
        remarks += _measured(stage, clock)
    return [*lines, indent + "  ".join([stage.describe(), *(f"[{remark}]" for remark in remarks)])]


def _vectorising(stage: Map, forced: bool | None) -> str:
    function = stage.function
    reason = (
        "the options say so" if forced is False else function.refusal or (None if forced else function.verdict.obstacle)
    )
    if reason:
        return f"not vectorised: {reason}"
    return "vectorised" if function.chunks else "vectorised where a chunk has several elements"


def _measured(stage: Stage, clock: _Clock) -> list[str]:
    # Planning copies stages, but a copy keeps its place among those of its description.
    twins = [part for part in clock.seconds if part is not None and _same(part, stage)]
    if not twins:
        return []
    seconds = sum(clock.seconds[part] for part in twins)
    total = sum(seconds for part, seconds in clock.seconds.items() if part is not None)
    remarks = [f"{seconds * 1000:.1f} ms, {seconds / total:.0%}"]
    if isinstance(stage, Shuffle) and twins[0] in clock.held:
        size = min(stage.size, twins[0].cardinality) if twins[0].cardinality >= 0 else stage.size
        remarks.append(f"a full buffer holds about {size * (clock.held[twins[0]] + _POSITION_BYTES) / 1e6:.1f} MB")
    if isinstance(stage, Cache) and twins[0] in clock.held:
        remarks.append(f"holds about {clock.held[twins[0]]:.0f} bytes an element")
    return remarks


def _same(first: Stage, second: Stage) -> bool:
    def shape(stage: Stage) -> list[str]:
        return [part.describe() for part in stage.walk() if not isinstance(part, (Cut, Reader))]

    return not isinstance(first, (Cut, Reader)) and shape(first) == shape(second)
