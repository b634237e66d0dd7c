"""Replaying a tape on a chunk. Guards and branches divide the rows, and a row that cannot go on is left out."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._tape.compiling import LeanRun, compiled
from torchtfdata._tape.fusing import Fused
from torchtfdata._tape.groups import (
    ONE_ROW,
    Finished,
    Group,
    as_column,
    by_outcome,
    gathered,
    has_large_rows,
    is_at_hand,
    rejoined,
    rows_of,
    taken,
)
from torchtfdata._tape.tape import Choose, Each, Operate, Ref, Repeat, Tape, filled
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import (
    Column,
    Listed,
    Stacked,
    Varying,
    groups,
    join_columns,
    spans,
)
from torchtfdata._values.chunks.control import Tracer, Turns, TurnsOfChunk, scope
from torchtfdata._values.chunks.dispatch import run_on_chunk
from torchtfdata._values.composite import plain

MIN_CHUNK = 3  # Fewer rows are quicker one by one.
_MIN_CHUNK_IDLING = 32  # The same for a loop whose idle turns a single row skips.
_TURNS_AHEAD = 256
_PLAIN_LEAVES = frozenset((torch.Tensor, Stacked, Varying, Listed, int, bool, str))


class _Mismatch(Exception):
    """A result is not of the form that was recorded."""


def _leaves(step: Operate, result: Any, call: Call) -> Sequence[Any]:
    if call.drawn != step.drawn_after:
        raise _Mismatch
    if step.outline is None and type(result) in _PLAIN_LEAVES:
        return (result,)
    if step.outline is None and not nest.is_nested(result, True):
        leaves: Sequence[Any] = (result,)
    elif nest.outline(result, lists=True) == step.outline:
        leaves = nest.flatten(result, lists=True)
    else:
        raise _Mismatch
    return [leaf if type(leaf) in _PLAIN_LEAVES else plain(leaf) for leaf in leaves]


class Replay:
    """One chunk's way through a tape.

    Attributes:
        failed: The elements for which an operation raised. The others that are left out took an unknown path.
        lent: The storages of remembered values, which no element may keep.
        steps: How many it has taken. Rows that take one each by themselves count as one.
        loops_by_rows: Its rows have gone through a loop one by one, by choice.
    """

    def __init__(self, program: Any, global_seed: int | None, tracer: Tracer) -> None:
        self._program, self._global_seed, self._tracer = program, global_seed, tracer
        self._in_turn = program.calls_in_turn
        self._may_put_off = program.may_put_off
        self.failed: set[int] = set()
        self.lent: set[int] = set()
        self.steps, self._apart, self.loops_by_rows = 0.0, 1, False
        self._called = 0  # How many of the chunk's first elements have made their call of Python.

    def play(self, tape: Tape, group: Group, seed: int) -> list[Finished]:
        finished: list[Finished] = []
        outer = CURRENT.get()
        try:
            self._play(tape, group, seed, finished)
        finally:
            CURRENT.set(outer)
        return finished

    def _play(self, tape: Tape, group: Any, seed: int, finished: list[Finished]) -> None:
        if type(group.paths) is not int and len(group) < MIN_CHUNK:
            self._apart *= len(group)
            for row in group.singly(tape.needs):
                self._play(tape, row, seed, finished)
            self._apart //= len(group)
            return
        call = Call(group.paths, seed, self._global_seed, program=self._program)
        CURRENT.set(call)
        if (group := self._run(tape, group, call, finished)) is not None:
            finished.append(Finished(group.places, tape, filled(tape.result, group.values)))

    def _run(self, tape: Tape, group: Any, call: Call, finished: list[Finished], frees: bool = True) -> Group | None:
        """The rows that stay on the tape's line, after its steps."""
        step: Any
        self.steps += len(tape.steps) / self._apart
        for step, freed in zip(tape.steps, tape.freed):
            for value in () if self._may_put_off else group.values.values():
                if isinstance(value, Column):
                    value.settle()
            takes_turns = self._in_turn and type(step) is Operate and step.operation.calls_python
            if takes_turns and (group := self._next_to_call(group)) is None:
                return None
            memo = step.memo
            if memo is None or memo.measures or not memo.recall(step, group.values, self.lent):
                call.path, call.drawn = group.paths, step.drawn
                if type(step) is Operate:
                    group = self._operate(step, group, call, finished)
                else:
                    group = _CONTROL[type(step)](self, step, group, call)
                    CURRENT.set(call)
                if group is None:
                    return None
                if memo is not None:
                    memo.note(step, group.values, self.lent)
            for slot in freed if frees else ():
                group.values.pop(slot, None)
        return group

    def _next_to_call(self, group: Group) -> Group | None:
        """The rows before the first that has left the tape. Its call comes later, and none may overtake it."""
        rows = np.flatnonzero(group.owners == self._called + np.arange(len(group)))
        self._called += len(rows)
        return group.take(rows) if len(rows) else None

    def _fused(self, step: Fused, group: Group, call: Call) -> Group | None:
        if (result := step.evaluate(group.values)) is not None:
            group.values[step.outs[0]] = result  # type: ignore[index]
            return group
        if (rest := self._run(step.inner, group, call, [], frees=False)) is not None:
            for inner in step.inner.steps[:-1]:
                del rest.values[inner.outs[0]]  # type: ignore[arg-type]
        return rest

    def _operate(self, step: Operate, group: Any, call: Call, finished: list[Finished]) -> Group | None:
        if type(group.paths) is int:
            leaves = self._for_one(step, group.values, group.owners[0], call)
        elif (leaves := self._for_all(step, group, call)) is None:
            group, leaves = self._row_by_row(step, group, call)
        if leaves is None:
            return None
        values = group.values
        if not step.outcome:
            if step.outline is None:
                values[step.outs[0]] = leaves[0]
            else:
                values.update(zip(step.outs, leaves))
            return group
        if step.outline is None and not isinstance(leaves[0], Column) and (leaves[0],) == step.outcome:
            return group
        values.update((slot, leaf) for slot, leaf in zip(step.outs, leaves) if slot is not None)
        staying = None
        for outcome, rows in by_outcome([leaf for slot, leaf in zip(step.outs, leaves) if slot is None], len(group)):
            if outcome == step.outcome:
                staying = group if rows is None else group.take(rows)
            elif (tape := step.exits.get(outcome)) is not None:
                self._play(tape, group if rows is None else group.take(rows, tape.needs), call.stage_seed, finished)
                CURRENT.set(call)
        return staying

    def _for_one(self, step: Operate, values: dict[int, Any], owner: int, call: Call) -> Sequence[Any] | None:
        operation = step.operation
        args, kwargs = step.arguments(values)
        try:
            if not operation.calls_python:
                return _leaves(step, operation.function(*args, **kwargs), call)
            result = self._tracer.operate(operation, call, args, kwargs)
            return _leaves(step, result, call)
        except Exception:  # The function itself will be called, to raise it or to handle it.
            self.failed.add(int(owner))
            return None
        finally:
            call.tracer = None

    def _for_all(self, step: Operate, group: Group, call: Call) -> Sequence[Any] | None:
        values = group.values
        columns = [value for slot in step.reads if isinstance(value := values[slot], Column)]
        try:
            result = run_on_chunk(step.operation, call, *step.arguments(values), columns)
            if result is NotImplemented:
                return None
            leaves = _leaves(step, result, call)
        except Exception:  # The calls for single rows tell which are to blame, if any.
            return None
        for leaf, dtype in zip(leaves, step.dtypes):
            if type(leaf) is Stacked and leaf.dtype is not dtype:
                return None
        return leaves

    def _row_by_row(self, step: Operate, group: Group, call: Call) -> tuple[Group, list[Any] | None]:
        results, values = [], {slot: group.values[slot] for slot in step.reads}
        columns = [(slot, rows_of(value)) for slot, value in values.items() if isinstance(value, Column)]
        for row, (call.path, owner) in enumerate(zip(group.paths.tolist(), group.owners.tolist())):
            call.drawn = step.drawn
            for slot, rows in columns:
                values[slot] = rows[row]
            results.append(self._for_one(step, values, owner, call))
        good = [row for row, leaves in enumerate(results) if leaves is not None]
        if not good:
            return group, None
        leaves = [gathered(items) for items in zip(*[results[row] for row in good])]
        return group if len(good) == len(group) else group.take(np.array(good)), leaves

    def _choose(self, step: Choose, group: Group, call: Call) -> Group | None:
        choice = filled(step.choice, group.values)
        if isinstance(choice, Column):
            numbers = (
                choice.values.reshape(-1).cpu().numpy()
                if type(choice) is Stacked
                else np.array(list(map(int, choice.rows())))
            )
            ways = groups(numbers)
        else:
            ways = [(int(choice), group.places)]
        parts: list[Finished] = []
        entering = group.entering(step.needs)
        for number, rows in ways:
            if (tape := step.branches.get(number)) is not None:
                self._play(tape, entering.take(rows, tape.needs), scope(call, None, number).stage_seed, parts)
        if not parts:
            return None
        # What every branch hands on untouched need not be put together again.
        sources = [
            {item.slot if type(item) is Ref else None for item in items}
            for items in zip(*[p.tape.result or () for p in parts])
        ]
        passed = {leaf: min(slots) for leaf, slots in enumerate(sources) if len(slots) == 1 and slots <= step.needs}  # type: ignore[type-var]
        places, joined = rejoined(parts, [leaf for leaf in range(len(step.outs)) if leaf not in passed])
        group.values.update((step.outs[leaf], group.values[slot]) for leaf, slot in passed.items())  # type: ignore[misc,index]
        return _with_results(group, step, places, joined)

    def results_for_one(self, step: Any, row: Group, call: Call) -> Sequence[Any] | None:
        """The leaves of a step's result, or None if the row is left out."""
        CURRENT.set(call)
        call.drawn = step.drawn
        if type(step) is Operate:
            return self._for_one(step, row.values, row.owners[0], call)
        after = _CONTROL[type(step)](self, step, row, call)
        return None if after is None else [after.values[slot] for slot in step.outs]

    def _repeat_singly(self, step: Repeat, row: Group, call: Call) -> list[Any] | None:
        state = filled(step.inputs, row.values)
        for turn in itertools.count():
            inner, parts = scope(Call(row.paths, call.stage_seed, None, step.drawn), turn, 0), []  # type: ignore[var-annotated]
            values = row.values | dict(zip(step.variables, state))
            self._play(step.body, Group(values, inner.path, ONE_ROW, row.owners), inner.stage_seed, parts)
            if not parts or parts[0].leaves is None:
                break
            state = parts[0].leaves
        return state if parts else None

    def _repeat_by_rows(self, step: Repeat, group: Group, call: Call) -> list[Finished] | None:
        """None if the rows are better off together."""
        loop, is_single = compiled(step), type(group.paths) is int
        entering = group.entering(step.needs)
        if loop is None:
            state = self._repeat_singly(step, entering, call) if is_single else None
            return None if not is_single else [] if state is None else [Finished(ONE_ROW, step.body, state)]
        may_give_up = not is_single and not (step.may_idle and len(group) < _MIN_CHUNK_IDLING)
        if may_give_up and not (loop.beats_a_chunk_of(len(group)) and all(map(is_at_hand, entering.values.values()))):
            return None
        done, constants = [], loop.constants()
        for row in [entering] if is_single else entering.singly(step.needs):
            run, own = (
                LeanRun(self, row.owners),
                Call(row.paths, call.stage_seed, self._global_seed, program=self._program),
            )
            state = run.through(loop, own, constants, [row.values[slot] for slot in step.given])
            if may_give_up and not row.places[0] and not loop.beats_a_chunk_of(len(group)):
                return None
            self.steps += run.work / self._apart / len(group)
            if state is not None:
                done.append(Finished(row.places, step.body, state))
        self.loops_by_rows |= may_give_up
        return done

    def next_busy_turn(self, step: Repeat, values: dict[int, Any], state: list[Any]) -> int:
        """Tries many turns at once, each with the present values. They are right up to the first that changes any."""
        rows, is_idle = np.arange(_TURNS_AHEAD), np.zeros(_TURNS_AHEAD + 1, bool)
        values = values | dict(zip(step.variables, [Listed(state[0] + rows), *state[1:]]))
        group = Group(values, rows.astype(np.uint64), rows, rows)
        for part in Replay(self._program, self._global_seed, self._tracer).play(step.body, group, 0):
            if part.leaves is not None and _is_unchanged(state, part.leaves):
                following = part.leaves[0].items if isinstance(part.leaves[0], Listed) else part.leaves[0]
                is_idle[part.places] = following == state[0] + part.places + 1
        return state[0] + int(is_idle.argmin())

    def _repeat(self, step: Repeat, group: Group, call: Call) -> Group | None:
        if (done := self._repeat_by_rows(step, group, call)) is not None:
            return _with_results(group, step, *rejoined(done, range(len(step.variables)))) if done else None
        active, ended = group.entering(step.body.needs.difference(step.variables)), []
        state, leaves = filled(step.inputs, group.values), range(len(step.variables))
        for turn in itertools.count():
            inner, parts = scope(Call(active.paths, call.stage_seed, None, step.drawn), turn, 0), []  # type: ignore[var-annotated]
            values = active.values | dict(zip(step.variables, state))
            self._play(
                step.body, Group(values, inner.path, np.arange(len(active)), active.owners), inner.stage_seed, parts
            )
            for part in parts:
                if part.leaves is None:
                    last = state if len(part.places) == len(active) else [taken(value, part.places) for value in state]
                    ended.append(Finished(active.places[part.places], part.tape, last))
            if not (going := [part for part in parts if part.leaves is not None]):
                break
            places, joined = rejoined(going, leaves)
            active, state = active if len(places) == len(active) else active.take(places), list(joined.values())
        return _with_results(group, step, *rejoined(ended, leaves)) if ended else None

    def _each(self, step: Each, group: Group, call: Call) -> Group | None:
        inputs = [_turns_of(value, len(group)) for value in filled(step.inputs, group.values)]
        splits = inputs[0].splits
        lengths = np.diff(splits)
        rows = np.repeat(np.arange(len(group)), lengths)
        paths = np.array([group.paths], np.uint64) if type(group.paths) is int else group.paths
        inner = scope(Call(paths[rows], call.stage_seed, None, step.drawn), spans(np.zeros_like(lengths), lengths), 0)
        values = {slot: taken(group.values[slot], rows) for slot in step.body.needs.difference(step.variables)}
        values.update(zip(step.variables, (turns.column for turns in inputs)))
        parts: list[Finished] = []
        self._play(
            step.body, Group(values, inner.path, np.arange(len(rows)), group.owners[rows]), inner.stage_seed, parts
        )
        if not parts:
            return None
        places, joined = rejoined(parts, range(len(step.outs)))
        columns = [as_column(value, len(places)) for value in joined.values()]
        whole = np.flatnonzero(np.bincount(rows[places], minlength=len(group)) == lengths)
        if len(whole) < len(group):
            kept = np.flatnonzero(np.isin(rows[places], whole))
            columns, splits = [column.take(kept) for column in columns], np.append(0, np.cumsum(lengths[whole]))
        results = [Turns(column) if type(group.paths) is int else TurnsOfChunk(column, splits) for column in columns]
        return _with_results(group, step, whole, dict(enumerate(results))) if len(whole) else None


def _is_unchanged(before: Sequence[Any], after: Sequence[Any]) -> bool:
    """For the values of a loop, of which the first is its position."""
    return all(map(operator.is_, before[1:], after[1:]))


def _with_results(group: Group, step: Any, places: np.ndarray, results: dict[int, Any]) -> Group:
    group = group if len(places) == len(group) else group.take(places)
    group.values.update((step.outs[leaf], value) for leaf, value in results.items())
    return group


def _turns_of(value: Any, count: int) -> TurnsOfChunk:
    if isinstance(value, TurnsOfChunk):
        return value
    columns = [turns.column for turns in (value.rows() if isinstance(value, Column) else [value] * count)]
    if any(map(has_large_rows, columns[1:])):
        columns = [Listed(column.rows()) for column in columns]
    return TurnsOfChunk(join_columns(columns), np.append(0, np.cumsum([len(column) for column in columns])))


_CONTROL: dict[type, Any] = {Fused: Replay._fused, Choose: Replay._choose, Repeat: Replay._repeat, Each: Replay._each}
