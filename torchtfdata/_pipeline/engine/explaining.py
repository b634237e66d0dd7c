"""`explain()`: the stages, the cut, how each function runs, and where the time goes."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Fault, Index, join
from torchtfdata._pipeline.blocks.context import Context, Run
from torchtfdata._pipeline.blocks.mapping import VECTORISE
from torchtfdata._pipeline.blocks.probing import samples
from torchtfdata._pipeline.blocks.seeds import Pair
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, limit, pieces
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.engine import planning
from torchtfdata._pipeline.engine.arranging import Choices, arranged
from torchtfdata._pipeline.engine.cuts import Cut, Reader
from torchtfdata._pipeline.engine.workers import Workers
from torchtfdata._pipeline.stages.caching import Cache
from torchtfdata._pipeline.stages.mapping import Calling
from torchtfdata._pipeline.stages.shuffling import Shuffle
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.draws import fold

_POSITION_BYTES = 20  # A table number, a row and a path.
_TRIED = 16  # Elements that a function is tried on, if nothing has run it yet.


class _Account(NamedTuple):
    """A stage by its place in the tree, which planning keeps. Inner datasets share the place of what opens them."""

    place: int
    inner: bool
    title: str
    made_at: str

    @classmethod
    def of(cls, stage: Stage, place: int, inner: bool = False) -> _Account:
        return cls(place, inner, stage.title, stage.made_at if not inner or stage.functions else "")


class _Clock:
    """Charges each moment to the innermost stage that is running."""

    def __init__(self) -> None:
        self.seconds: dict[_Account | None, float] = collections.defaultdict(float)
        self.stages: dict[_Account, Stage] = {}
        self.held: dict[_Account, float] = {}
        self._running: list[_Account | None] = [None]
        self._since = time.perf_counter()

    @property
    def total(self) -> float:
        return sum(seconds for account, seconds in self.seconds.items() if account is not None)

    def _switch(self) -> None:
        now = time.perf_counter()
        self.seconds[self._running[-1]] += now - self._since
        self._since = now

    @contextlib.contextmanager
    def charging(self, account: _Account) -> Iterator[None]:
        self._switch()
        self._running.append(account)
        try:
            yield
        finally:
            self._switch()
            self._running.pop()

    def watch(self, stage: Stage, ctx: Context, stream: Stream) -> Stream:
        account = _Account.of(stage, ctx.place, ctx.inner)
        while True:
            with self.charging(account):
                block = next(stream, None)
            self.stages.setdefault(account, stage)  # Sources first.
            if block is None:
                return
            if not isinstance(block, Fault):
                self.held.setdefault(account, block.bytes_held())
            yield block if isinstance(block, Fault) else _Timed(self, account, block)


class _Timed(Block):
    """Charges pending work to the stage that attached it."""

    def __init__(self, clock: _Clock, account: _Account, inner: Block) -> None:
        self.clock, self.account, self.inner = clock, account, inner

    def __len__(self) -> int:
        return len(self.inner)

    def take(self, index: Index) -> Block:
        return _Timed(self.clock, self.account, self.inner.take(index))

    @property
    def kind(self) -> Hashable:
        return _Timed, self.account

    @classmethod
    def join(cls, blocks: Sequence[_Timed]) -> Block:
        return _Timed(blocks[0].clock, blocks[0].account, join([block.inner for block in blocks]))

    @property
    def parts(self) -> Sequence[Block]:
        return (self.inner,)

    def force(self) -> Computed:
        with self.clock.charging(self.account):
            return self.inner.force()


def explain(stage: Stage, pins: Sequence[Any], num_workers: int, profile: int) -> str:
    stage = arranged(stage, Choices(pins=pins))
    clock, elements = _profile(stage, profile) if profile else (None, 0)
    report = _Report(stage.options.get(VECTORISE) is not False, clock)
    lines = report.lines(report.planned(stage, Demand(Share(0, max(num_workers, 1), "workers"), pools=True)), 0, "")
    if clock is not None:
        report.notes.append(f"{elements} elements took {clock.total:.3f} s in one process on one thread.")
    return "\n".join([*lines, *report.notes])


def _profile(stage: Stage, count: int) -> tuple[_Clock, int]:
    """Reads `count` elements without using up an epoch."""
    run, clock, seen = Run(stage.options), _Clock(), 0
    run.threads, run.watch = 1, clock.watch
    ctx = Context(run, tuple(Pair(seed.value, 0) for seed in stage.seeds))
    with contextlib.closing(run):
        for block in pieces(limit(clock.watch(stage, ctx, stage.open(ctx, 0)), count)):
            seen += len(block.force())
    return clock, seen


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class _Report:
    def __init__(self, may_replay: bool, clock: _Clock | None) -> None:
        self.may_replay, self.clock = may_replay, clock
        self.notes: list[str] = []

    def planned(self, stage: Stage, demand: Demand, places: list[planning.Place] | None = None) -> Stage:
        places = planning.plan(stage, demand) if places is None else places
        planned = planning.cut(stage, places, demand.share)
        if demand.share.readers > 1:
            self.notes.append(
                "The cut is early: each example comes once, but the order depends on the number of workers."
                if places
                else "The cut is at the output: the workers give the same elements, in the same order, as one process."
            )
            self.notes += filter(None, [planning.warning(planned, demand)])
        return planned

    def lines(self, stage: Stage, place: int, indent: str) -> list[str]:
        """From the sources down to `stage`."""
        inputs = (
            [self.planned(stage.input, stage.demand(False), stage.places)]
            if isinstance(stage, Workers)
            else stage.inputs
        )
        lines = []
        for number, source in enumerate(inputs):
            lines += self.lines(
                source, fold(place, number) if stage.affects_elements else place, indent + "| " * (len(inputs) > 1)
            )
            lines += [indent + "+"] * (len(inputs) > 1)
        if not isinstance(stage, Reader):
            lines.append(indent + self._line(stage, _Account.of(stage, place)))
        for account, inner in self.clock.stages.items() if self.clock and stage.affects_elements else ():
            lines += [f"{indent}    {self._line(inner, account)}"] if account.inner and account.place == place else []
        return lines

    def _line(self, stage: Stage, account: _Account) -> str:
        remarks = [f"name={stage.name}"] if stage.name else []
        remarks += filter(None, (function.place for function in stage.functions[:1]))
        if isinstance(stage, Calling) and stage.replays:
            remarks += self._how_it_runs(stage, stage.function)
        if self.clock is not None and account in self.clock.seconds and not isinstance(stage, Cut):
            remarks += _measured(stage, account, self.clock)
        return "  ".join([stage.describe(), *(f"[{remark}]" for remark in remarks)])

    def _how_it_runs(self, stage: Stage, function: UserFunction) -> list[str]:
        program = function.program
        if not self.may_replay:
            return ["per element: the options say so"]
        is_harmless = all(other.binds and other.program.is_quiet for part in stage.walk() for other in part.functions)
        if not program.tapes and program.refusal is None and is_harmless:
            program.asked += _TRIED
            with contextlib.suppress(Exception):  # Reading reports it.
                samples(stage, _TRIED)
        if program.tapes:
            operations, paths = (
                sum(getattr(tape, fact) for tape in program.tapes.values()) for fact in ("size", "paths")
            )
            return [f"replayed: {_counted(operations, 'operation')}, {_counted(paths, 'path')}", "vectorised"]
        if program.refusal is not None:
            return [f"per element: {program.refusal}"]
        return [f"not run yet{f', and {program.suspicion}' if program.suspicion else ''}: profile=n tries it"]


def _measured(stage: Stage, account: _Account, clock: _Clock) -> list[str]:
    seconds, held = clock.seconds[account], clock.held.get(account)
    remarks = [f"{seconds * 1000:.1f} ms, {seconds / clock.total:.0%}"]
    if isinstance(stage, Shuffle) and held is not None:
        total = clock.stages[account].cardinality
        size = min(stage.size, total) if total >= 0 else stage.size
        remarks.append(f"a full buffer holds about {size * (held + _POSITION_BYTES) / 1e6:.1f} MB")
    if isinstance(stage, Cache) and held is not None:
        remarks.append(f"holds about {held:.0f} bytes an element")
    return remarks
