"""Replaying a tape on a chunk. Guards and branches divide the rows, and a row that cannot go on is left out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._tape.fusing import Fused
from torchtfdata._tape.tape import Choose, Each, Operate, Ref, Repeat, Tape, filled
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import (
    LARGE_ROW,
    Column,
    Listed,
    Stacked,
    Varying,
    column_of_rows,
    groups,
    join_columns,
    spans,
    splits_of,
)
from torchtfdata._values.chunks.control import Tracer, Turns, TurnsOfChunk, scope
from torchtfdata._values.chunks.dispatch import run_on_chunk
from torchtfdata._values.chunks.shortcuts import flat_rows, repeated
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import convert
from torchtfdata._values.strings import String, StringArray

MIN_CHUNK = 3  # Fewer rows are quicker one by one.


class Group:
    """Rows that are at one point of a tape.

    Attributes:
        values: By slot: a column, or a value that all the rows share.
        paths: Their keys; an int for a row that runs by itself, and so has no column.
        places: Where they stand among the rows that entered the tape.
        owners: The elements of the chunk that they belong to.
    """

    __slots__ = ("owners", "paths", "places", "values")

    def __init__(self, values: dict[int, Any], paths: Any, places: np.ndarray, owners: np.ndarray) -> None:
        self.values, self.paths, self.places, self.owners = values, paths, places, owners

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray, slots: Iterable[int] | None = None) -> Group:
        values = self.values if slots is None else {slot: self.values[slot] for slot in slots}
        if len(rows) == len(self):
            return Group(dict(values), self.paths, self.places, self.owners)
        taken = {slot: _taken(value, rows) for slot, value in values.items()}
        return Group(taken, self.paths[rows], self.places[rows], self.owners[rows])

    def entering(self, slots: Iterable[int]) -> Group:
        """The same rows at the start of an inner tape."""
        return Group({slot: self.values[slot] for slot in slots}, self.paths, np.arange(len(self)), self.owners)

    def singly(self, slots: Iterable[int]) -> Iterator[Group]:
        given = {slot: self.values[slot] for slot in slots}
        columns = [(slot, _rows(value)) for slot, value in given.items() if isinstance(value, Column)]
        for row, path in enumerate(self.paths.tolist()):
            values = given | {slot: rows[row] for slot, rows in columns}
            yield Group(values, path, self.places[row : row + 1], self.owners[row : row + 1])


class Finished(NamedTuple):
    """Rows that have reached the end of `tape`, with the leaves of their result."""

    places: np.ndarray
    tape: Tape
    leaves: Any


def _rows(column: Column) -> Sequence[Any]:
    rows = column.rows()
    return rows.tolist() if isinstance(rows, np.ndarray) else rows


def _is_large(value: Any) -> bool:
    return type(value) is torch.Tensor and value.nbytes >= LARGE_ROW and value.is_cpu


def _has_large_rows(column: Column) -> bool:
    values = column.values if type(column) is Stacked else None
    return type(values) is torch.Tensor and values.nbytes >= LARGE_ROW * len(values) and values.is_cpu


def _taken(value: Any, rows: np.ndarray) -> Any:
    if not isinstance(value, Column):
        return value
    if _has_large_rows(value):
        return Listed(value.rows()).take(rows)
    return Listed(value.items[rows]) if isinstance(getattr(value, "items", None), np.ndarray) else value.take(rows)  # type: ignore[attr-defined]


def _gathered(items: Sequence[Any]) -> Any:
    """The column of some rows' values; the value itself if it is one Python value for all."""
    first = items[0]
    if not isinstance(first, (torch.Tensor, String, StringArray)):
        return first if all(item is first or _is_equal(item, first) for item in items) else Listed(items)
    return column_of_rows(items)


def _is_equal(a: Any, b: Any) -> bool:
    return type(a) is type(b) and type(a) in (int, float, str, torch.device) and a == b


def as_column(value: Any, count: int) -> Column:
    if isinstance(value, Column):
        return value
    if isinstance(value, (torch.Tensor, String, StringArray)) and not _is_large(plain(value)):
        return Stacked(repeated(convert(value), count))
    return Listed([plain(value)] * count)


def _joined(parts: Sequence[Finished], leaf: int, order: np.ndarray | None) -> Any:
    values = [part.leaves[leaf] for part in parts]
    if len(parts) == 1 or all(value is values[0] and not isinstance(value, Column) for value in values):
        return values[0]
    if all(len(part.places) == 1 and not isinstance(value, Column) for part, value in zip(parts, values)):
        return _gathered([plain(values[row]) for row in (range(len(values)) if order is None else order.tolist())])
    columns = [as_column(value, len(part.places)) for part, value in zip(parts, values)]
    if any(map(_has_large_rows, columns)):
        columns = [Listed(column.rows()) for column in columns]
    elif _differ_only_in_length(columns):
        columns = [Varying(rows, splits_of(lengths)) for rows, lengths in map(flat_rows, columns)]
    joined = join_columns(columns)
    return joined if order is None else joined.take(order)


def _differ_only_in_length(columns: Sequence[Any]) -> bool:
    if not all(type(column) is Varying or (type(column) is Stacked and column.values.ndim > 1) for column in columns):
        return False
    shapes = {(None, *c.values.shape[1:]) if type(c) is Varying else tuple(c.values.shape[1:]) for c in columns}
    return len(shapes) > 1 and len({shape[1:] for shape in shapes}) == len({c.values.dtype for c in columns}) == 1


def _rejoined(parts: Sequence[Finished], leaves: Iterable[int]) -> tuple[np.ndarray, dict[int, Any]]:
    """The places of all the parts' rows, in order, and their values for each of `leaves`."""
    places = parts[0].places if len(parts) == 1 else np.concatenate([part.places for part in parts])
    order = None if len(parts) == 1 or (places[1:] > places[:-1]).all() else np.argsort(places)
    return places if order is None else places[order], {leaf: _joined(parts, leaf, order) for leaf in leaves}


def _by_outcome(leaves: Sequence[Any], count: int) -> list[tuple[tuple[Any, ...], np.ndarray | None]]:
    """Each outcome of a guard with its rows, or with None if all have it."""
    if not any(isinstance(leaf, Column) for leaf in leaves):
        return [(tuple(leaves), None)]
    if len(leaves) == 1 and isinstance(leaves[0].items, np.ndarray):
        return [((label,), rows) for label, rows in groups(leaves[0].items)]
    found: dict[tuple[Any, ...], list[int]] = {}
    for row, outcome in enumerate(
        zip(*[_rows(leaf) if isinstance(leaf, Column) else [leaf] * count for leaf in leaves])
    ):
        found.setdefault(outcome, []).append(row)
    return [(outcome, np.array(rows)) for outcome, rows in found.items()]


class _Mismatch(Exception):
    """A result is not of the form that was recorded."""


def _leaves(step: Operate, result: Any, call: Call) -> Sequence[Any]:
    if call.drawn != step.drawn_after:
        raise _Mismatch
    if step.outline is None and type(result) is torch.Tensor:
        return (result,)
    if step.outline is None and not nest.is_nested(result, True):
        leaves: Sequence[Any] = (result,)
    elif nest.outline(result, lists=True) == step.outline:
        leaves = nest.flatten(result, lists=True)
    else:
        raise _Mismatch
    return [plain(leaf) for leaf in leaves]


class Replay:
    """One chunk's way through a tape.

    Attributes:
        failed: The elements for which an operation raised. The others that are left out took an unknown path.
        lent: The storages of remembered values, which no element may keep.
        steps: How many it has taken. Rows that take one each by themselves count as one.
    """

    def __init__(self, program: Any, global_seed: int | None, tracer: Tracer) -> None:
        self._program, self._global_seed, self._tracer = program, global_seed, tracer
        self.failed: set[int] = set()
        self.lent: set[int] = set()
        self.steps, self._apart = 0.0, 1

    def play(self, tape: Tape, group: Group, seed: int, singly: bool = False) -> list[Finished]:
        finished: list[Finished] = []
        outer = CURRENT.get()
        try:
            self._play(tape, group, seed, finished, singly)
        finally:
            CURRENT.set(outer)
        return finished

    def _play(self, tape: Tape, group: Any, seed: int, finished: list[Finished], singly: bool = False) -> None:
        if type(group.paths) is not int and (singly or len(group) < MIN_CHUNK):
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

    def _fused(self, step: Fused, group: Group, call: Call) -> Group | None:
        result = step.evaluate(group.values)
        if result is None and any(type(group.values[slot]) is Listed for slot in step.reads):
            rows = [step.evaluate(row.values) for row in group.singly(step.reads)]
            result = None if any(row is None for row in rows) else _gathered(rows)
        if result is not None:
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
            values.update(zip(step.outs, leaves))
            return group
        values.update((slot, leaf) for slot, leaf in zip(step.outs, leaves) if slot is not None)
        staying = None
        for outcome, rows in _by_outcome([leaf for slot, leaf in zip(step.outs, leaves) if slot is None], len(group)):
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
        columns = [values[slot] for slot in step.reads if isinstance(values[slot], Column)]
        try:
            result = run_on_chunk(step.operation, call, *step.arguments(values), columns)
            if result is NotImplemented:
                return None
            leaves = _leaves(step, result, call)
        except Exception:  # The calls for single rows tell which are to blame, if any.
            return None
        for leaf, dtype in zip(leaves, step.dtypes):
            if isinstance(leaf, Stacked) and leaf.dtype is not dtype:
                return None
        return leaves

    def _row_by_row(self, step: Operate, group: Group, call: Call) -> tuple[Group, list[Any] | None]:
        results, values = [], {slot: group.values[slot] for slot in step.reads}
        columns = [(slot, _rows(value)) for slot, value in values.items() if isinstance(value, Column)]
        for row, (call.path, owner) in enumerate(zip(group.paths.tolist(), group.owners.tolist())):
            call.drawn = step.drawn
            for slot, rows in columns:
                values[slot] = rows[row]
            results.append(self._for_one(step, values, owner, call))
        good = [row for row, leaves in enumerate(results) if leaves is not None]
        if not good:
            return group, None
        leaves = [_gathered(items) for items in zip(*[results[row] for row in good])]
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
        places, joined = _rejoined(parts, [leaf for leaf in range(len(step.outs)) if leaf not in passed])
        group.values.update((step.outs[leaf], group.values[slot]) for leaf, slot in passed.items())  # type: ignore[misc,index]
        return _with_results(group, step, places, joined)

    def _repeat(self, step: Repeat, group: Group, call: Call) -> Group | None:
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
                    last = state if len(part.places) == len(active) else [_taken(value, part.places) for value in state]
                    ended.append(Finished(active.places[part.places], part.tape, last))
            if not (going := [part for part in parts if part.leaves is not None]):
                break
            places, joined = _rejoined(going, leaves)
            active, state = active if len(places) == len(active) else active.take(places), list(joined.values())
        return _with_results(group, step, *_rejoined(ended, leaves)) if ended else None

    def _each(self, step: Each, group: Group, call: Call) -> Group | None:
        inputs = [_turns_of(value, len(group)) for value in filled(step.inputs, group.values)]
        splits = inputs[0].splits
        lengths = np.diff(splits)
        rows = np.repeat(np.arange(len(group)), lengths)
        paths = np.array([group.paths], np.uint64) if type(group.paths) is int else group.paths
        inner = scope(Call(paths[rows], call.stage_seed, None, step.drawn), spans(np.zeros_like(lengths), lengths), 0)
        values = {slot: _taken(group.values[slot], rows) for slot in step.body.needs.difference(step.variables)}
        values.update(zip(step.variables, (turns.column for turns in inputs)))
        parts: list[Finished] = []
        self._play(
            step.body, Group(values, inner.path, np.arange(len(rows)), group.owners[rows]), inner.stage_seed, parts
        )
        if not parts:
            return None
        places, joined = _rejoined(parts, range(len(step.outs)))
        columns = [as_column(value, len(places)) for value in joined.values()]
        whole = np.flatnonzero(np.bincount(rows[places], minlength=len(group)) == lengths)
        if len(whole) < len(group):
            kept = np.flatnonzero(np.isin(rows[places], whole))
            columns, splits = [column.take(kept) for column in columns], np.append(0, np.cumsum(lengths[whole]))
        results = [Turns(column) if type(group.paths) is int else TurnsOfChunk(column, splits) for column in columns]
        return _with_results(group, step, whole, dict(enumerate(results))) if len(whole) else None


def _with_results(group: Group, step: Any, places: np.ndarray, results: dict[int, Any]) -> Group:
    group = group if len(places) == len(group) else group.take(places)
    group.values.update((step.outs[leaf], value) for leaf, value in results.items())
    return group


def _turns_of(value: Any, count: int) -> TurnsOfChunk:
    if isinstance(value, TurnsOfChunk):
        return value
    columns = [turns.column for turns in (value.rows() if isinstance(value, Column) else [value] * count)]
    if any(map(_has_large_rows, columns[1:])):
        columns = [Listed(column.rows()) for column in columns]
    return TurnsOfChunk(join_columns(columns), np.append(0, np.cumsum([len(column) for column in columns])))


_CONTROL: dict[type, Any] = {Fused: Replay._fused, Choose: Replay._choose, Repeat: Replay._repeat, Each: Replay._each}
