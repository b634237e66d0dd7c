"""The three forms of control flow that `tf.cond`, `tf.while_loop`, `tf.map_fn` and their like come down to."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Column, Listed, spans, splits_of
from torchtfdata._values.composite import Opaque, publish
from torchtfdata._values.draws import fold


def scope(call: Call, turn: Any, branch: int) -> Call:
    """The call for a branch, or for a turn of a loop. How much it draws does not shift the draws that follow."""
    path = call.path if turn is None else fold(call.path, turn)  # So that even seeded draws differ by turn.
    seed = fold(fold(call.stage_seed, -call.drawn), branch)
    inner = Call(path, seed, call.global_seed, 0, call.probe, call.tracer, call.program)
    inner.branch = fold(call.branch - call.drawn, branch)
    return inner


def within(call: Call | None, turn: int | None, branch: int, function: Callable[..., Any], *args: Any) -> Any:
    if call is None:
        return function(*args)
    token = CURRENT.set(scope(call, turn, branch))
    try:
        return function(*args)
    finally:
        CURRENT.reset(token)


class Turns(Opaque):
    """A value for each turn of a loop."""

    def __init__(self, column: Column) -> None:
        self.column = column

    def values(self) -> list[Any]:
        return [publish(value) for value in self.column.rows()]


class TurnsOfChunk(Column):
    """Element `i` has the turns `column[splits[i] : splits[i + 1]]`."""

    __slots__ = ("column", "splits")

    def __init__(self, column: Column, splits: np.ndarray) -> None:
        self.column = column
        self.splits = splits

    def __len__(self) -> int:
        return len(self.splits) - 1

    def rows(self) -> Sequence[Any]:
        return [Turns(self.column.part(a, b)) for a, b in itertools.pairwise(self.splits.tolist())]

    def take(self, index: np.ndarray) -> TurnsOfChunk:
        lengths = np.diff(self.splits)[index]
        return TurnsOfChunk(self.column.take(spans(self.splits[index], lengths)), splits_of(lengths))

    def part(self, first: int, stop: int) -> TurnsOfChunk:
        return self.take(np.arange(first, stop))


class Tracer:
    """Runs operations and control flow as they are written. `_tape` has subclasses that watch and record them."""

    def operate(self, operation: Any, call: Call, args: Any, kwargs: Any) -> Any:
        call.tracer = None  # What an operation does inside is its own affair.
        try:
            return operation.run(call, args, kwargs)
        finally:
            call.tracer = self

    def escaped(self, reason: str) -> None:
        """Is told of each `Escape`."""

    def choose(self, call: Call | None, choice: Any, branches: Sequence[Callable[[], Any]]) -> Any:
        """`branches[choice]()`."""
        return within(call, None, int(choice), branches[int(choice)])

    def repeat(self, call: Call | None, step: Callable[..., list[Any] | None], state: list[Any]) -> list[Any]:
        """Replaces `state` by `step(*state)` until that gives None."""
        turns = itertools.count()
        while (following := within(call, next(turns), 0, step, *state)) is not None:
            state = following
        return state

    def each(self, call: Call | None, function: Callable[..., list[Any]], inputs: list[Turns]) -> list[Turns]:
        """`function(*values)` for the values of each turn, of which there is at least one."""
        rows = zip(*[turns.values() for turns in inputs])
        results = [within(call, turn, 0, function, *row) for turn, row in enumerate(rows)]
        return [Turns(Listed(values)) for values in zip(*results)]


PLAIN = Tracer()


def enter() -> tuple[Tracer, Call | None]:
    """Begins a piece of control flow, which counts as one draw. Gives what runs it, and the call that it is part of."""
    call = CURRENT.get()
    if call is None:
        return PLAIN, None
    call.drawn += 1
    return call.tracer or PLAIN, call
