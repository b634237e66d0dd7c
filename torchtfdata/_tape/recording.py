"""Recording: a function runs on one real element, and each operation on that element's values is noted."""

from __future__ import annotations

import collections
import contextlib
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._tape import facts
from torchtfdata._tape.code import place
from torchtfdata._tape.effects import Fingerprint, may_write, obstacle
from torchtfdata._tape.groups import ONE_ROW, Group
from torchtfdata._tape.reach import SCALARS, Reach
from torchtfdata._tape.recorded import is_recordable, real_of, slot_of, stand_in
from torchtfdata._tape.replay import Replay
from torchtfdata._tape.tape import (
    Choose,
    Each,
    Operate,
    Ref,
    Repeat,
    Step,
    Tape,
    filled,
    has_variable,
    merged,
    slots_in,
)
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call, Escape
from torchtfdata._values.chunks.columns import Listed
from torchtfdata._values.chunks.control import Tracer, Turns, scope, within
from torchtfdata._values.chunks.dispatch import Operation, substitute
from torchtfdata._values.composite import Composite, plain, publish
from torchtfdata._values.draws import NeedsKeyPerElement
from torchtfdata._values.elements import size_in_bytes
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import String, StringArray

MOST_STEPS = 20_000
_RECORDED_TURNS = 4
_MOST_LOOKED_AT = 16  # Python values in one result.


def kind_of(value: Any) -> type:
    """What no guard checks, so that the values which share a slot must have it in common."""
    if isinstance(value, (String, StringArray)):
        return StringArray
    return torch.Tensor if isinstance(value, torch.Tensor) else type(value)


def _is_recorded(value: Any) -> bool:
    return hasattr(type(value), "_recorded")


def _template(value: Any) -> Any:
    """Arguments or results with a `Ref` for each recorded value, in containers of their own."""
    kind = type(value)
    if kind in SCALARS:
        return value
    if _is_recorded(value):
        return Ref(slot_of(value))
    if kind is list or kind is tuple:
        return kind(map(_template, value))
    if kind is TensorShape:
        return tuple(map(_template, value)) if any(map(_is_recorded, value)) else value
    if kind is slice:
        return slice(*_template((value.start, value.stop, value.step)))
    if kind is dict:
        return {key: _template(item) for key, item in value.items()}
    if isinstance(value, (tuple, list, dict)) and nest.is_nested(value, lists=True):
        return nest.like(value, [_template(item) for item in nest.children(value)])
    return value


def _is_live(value: Any) -> bool:
    return hasattr(type(value), "is_live")


class Recorder(Tracer):
    """Attributes:
    note_fork: Is told of each guard on a value, by its place.
    copies: The ids of what stands in for the user's functions and objects, if the code has been rewritten.
    facts: What guards have established on the way here.
    widest: The bytes of the largest value that one element needs.
    escape: Why the recording is of no use, even if the function swallowed the `Escape`.
    raised: An operation raised, so the path depends on more than the guards.
    """

    def __init__(self, reach: Reach, inner: Tracer, note_fork: Callable[[str, Hashable], None]) -> None:
        self._reach, self._inner, self.note_fork = reach, inner, note_fork
        self.copies: set[int] = set()
        self._forks: collections.Counter[str] = collections.Counter()
        self._unscoped = self._branches = 0
        self._steps: list[Step] = []
        self._values: list[Any] = []
        self._turns = 1
        self._still: list[tuple[Fingerprint, str]] = []
        self.facts: dict[Hashable, Any] = {}
        self.widest = 0
        self.escape: str | None = None
        self.raised = False

    def escaped(self, reason: str) -> None:
        where = place(sys._getframe())
        self.escape = self.escape or (reason if " at " in reason or not where else f"{reason} at {where}")

    def new(self, real: Any) -> Any:
        """A stand-in for `real`, in the next slot."""
        self._values.append(real)
        # A branch has only some of a chunk's rows.
        self.widest = max(self.widest, size_in_bytes(real) * self._turns // (2 if self._branches else 1))
        return stand_in(real, len(self._values) - 1)

    def ending(self, leaves: list[Any] | None, structure: Any = None) -> tuple[Tape, list[Any] | None]:
        """The steps so far as a tape, and the real values of its result."""
        for fingerprint, why in self._still:
            if label := fingerprint.change():
                raise Escape(f"it changes {label}, which {why}")
        result = self._kept(_template(leaves))
        return Tape(tuple(self._steps), result, structure), filled(result, self._values)  # type: ignore[arg-type]

    def _kept(self, template: Any) -> Any:
        """With copies of the arrays that the function could yet write to."""

        def copied(array: Any) -> Any:
            if getattr(array, "requires_grad", False):
                raise Escape("it uses a tensor that has a gradient")
            if _is_live(array) or id(array) in self._reach.holders:
                return array
            return (
                publish(array.clone()) if type(array) is not torch.Tensor and torch.is_tensor(array) else _copy(array)
            )

        return substitute(template, (torch.Tensor, np.ndarray), copied)  # type: ignore[arg-type]

    def _note(self, kind: type, call: Call, drawn: int, outs: Sequence[Any], reads: Any, **fields: Any) -> None:
        if len(self._steps) >= MOST_STEPS:
            raise Escape(f"it makes more than {MOST_STEPS} operations")
        slots = tuple(slot_of(out) if _is_recorded(out) else None for out in outs)
        common = {"outs": slots, "drawn": drawn, "drawn_after": call.drawn, "place": place(sys._getframe())}
        self._steps.append(kind(reads=slots_in(reads), **common, **fields))

    # Operations.

    def symbolic(self, operation: Operation, *args: Any) -> Any:
        """`operate` for an operation whose result is a Python number that need not be the same for all elements."""
        return self.operate(operation, CURRENT.get(), args, {}, numbers=True)  # type: ignore[arg-type]

    def operate(self, operation: Operation, call: Call, args: Any, kwargs: Any, numbers: bool = False) -> Any:
        if self.escape is not None:  # A bare `except` has swallowed it, and is on a path that no element takes.
            raise Escape(self.escape)
        drawn, template = call.drawn, _template((tuple(args), kwargs))
        varies = operation.live or slots_in(template) or has_variable(template)
        if not varies:
            with contextlib.suppress(NeedsKeyPerElement):  # The call has an array for its path, which a draw refuses.
                result = self._run(operation, call, call.path, args, kwargs)
                if call.drawn == drawn:
                    return result
            call.drawn = drawn
        template = self._kept(template)
        if operation.calls_python:
            self._check_lent(template)
        real = filled(template, self._values)  # type: ignore[arg-type]
        leaves = [leaf for leaf in nest.flatten(real, lists=True) if not _is_live(leaf)]  # A look would be a read.
        tensors = [leaf for leaf in leaves if torch.is_tensor(leaf) and not leaf.is_inference()]
        versions = [tensor._version for tensor in tensors]
        keys, result = call.keys, self._run(operation, call, int(call.path[0]), *real)
        if versions != [tensor._version for tensor in tensors]:
            raise Escape("it writes to a tensor in place")
        leaves = nest.flatten(result, lists=True)
        kept = [is_recordable(leaf) or (numbers and type(leaf) in (int, float)) for leaf in leaves]
        outcome = tuple(leaf for leaf, is_kept in zip(leaves, kept) if not is_kept)
        seen = [leaf for leaf in outcome if leaf is not None]
        is_a_float = float in map(type, seen) and operation is not facts.number.operation  # type: ignore[attr-defined]
        if len(seen) > _MOST_LOOKED_AT or is_a_float or not all(isinstance(leaf, Hashable) for leaf in seen):
            raise Escape(f"it needs the result of {operation.function.__name__} as Python values")
        outs = [self.new(leaf) if is_kept else leaf for leaf, is_kept in zip(leaves, kept)]
        # Torch promotes a scalar otherwise than a row of them.
        dtypes = tuple(getattr(leaf, "dtype", None) for leaf in leaves) if isinstance(operation, facts.Foreign) else ()
        fields = {"outline": nest.outline(result, lists=True), "dtypes": dtypes, "outcome": outcome}
        fields["takes_keys"] = call.keys != keys
        self._note(
            Operate, call, drawn, outs, template, operation=operation, args=template[0], kwargs=template[1], **fields
        )
        if seen and type(seen[0]) in (bool, int):
            self._forks[where := self._steps[-1].place] += 1
            self.note_fork(where, (self._forks[where], outcome))
        return result if not any(kept) else nest.pack(result, outs, lists=True)

    def _run(self, operation: Operation, call: Call, path: Any, args: Any, kwargs: Any) -> Any:
        paths, call.path = call.path, path
        try:
            return self._inner.operate(operation, call, args, kwargs)
        except Escape as escape:
            self.escaped(str(escape))
            raise
        except Exception:
            self.raised = True
            raise
        finally:
            call.path, call.tracer = paths, self

    def _check_lent(self, arguments: Any) -> None:
        """A tape keeps the function that it hands to Python, so that must hold nothing of this element's."""
        if self._unscoped:
            raise Escape("a Python loop hands a function to Python")
        for function in filter(callable, nest.flatten(arguments, lists=True)):
            if self.copies and any(self._is_a_copy(holder.value) for holder in Reach(function).holders.values()):
                raise Escape("the function that it hands to Python has been rewritten")
            reach = Reach(function, self._reach)
            if any(_is_recorded(value) for value, _, _ in reach.leaves.values()) or may_write(reach) or obstacle(reach):
                raise Escape("the function that it hands to Python uses its local variables")
            why = f"the function that it hands to Python at {place(sys._getframe())} uses"
            self._still.append((Fingerprint(reach), why))

    def _is_a_copy(self, value: Any) -> bool:
        return id(value) in self.copies or id(getattr(value, "__globals__", None)) in self.copies

    def keep_still(self, variables: list[Any]) -> None:
        """A loop makes its variables' containers anew, so a write to one would not reach its other names."""
        self._still.append((Fingerprint(Reach(variables, self._reach)), "is a loop's variable"))

    # Control flow.

    @contextlib.contextmanager
    def _apart(self, function: Callable[..., Any], what: str) -> Iterator[None]:
        """Around a branch or a loop. The paths can rejoin only if it leaves no trace but its results."""
        reach = Reach(function, self._reach)
        fingerprint = Fingerprint(reach)
        yield
        if label := fingerprint.change() or (obstacle(reach) and "an iterator"):
            raise Escape(f"{what} changes {label}")

    def _inner_tape(
        self, call: Call, turn: int | None, branch: int, function: Callable[..., Any], given: Sequence[Any] = ()
    ) -> tuple[Tape, list[Any] | None]:
        """Records `function`, which is given a stand-in for each of `given`, on a tape of its own."""
        outer = self._steps, self.facts, len(self._values)
        self._steps, self.facts = [], dict(self.facts)
        try:
            return self.ending(within(call, turn, branch, function, *map(self.new, given)))
        except Exception:
            self.raised = True
            raise
        finally:
            self._steps, self.facts = outer[:2]
            del self._values[outer[2] :]

    def choose(self, call: Any, choice: Any, branches: Sequence[Callable[[], Any]]) -> Any:
        number, returned = int(real_of(choice) if _is_recorded(choice) else choice), []

        def branch() -> list[Any]:
            returned.append(branches[number]())
            return [leaf for leaf in nest.flatten(returned[0], lists=True) if _is_value(leaf)]

        self._branches += 1
        with self._apart(branches[number], "a branch"):
            tape, values = self._inner_tape(call, None, number, branch)
        self._branches -= 1
        outs, leaves = list(map(self.new, values or ())), nest.flatten(returned[0], lists=True)
        others = tuple(None if _is_value(leaf) else (leaf,) for leaf in leaves)
        form = exact_outline(returned[0]), others, tuple(map(class_of, values or ()))
        choice = _template(choice)
        self._note(Choose, call, call.drawn, outs, choice, choice=choice, branches={number: tape}, form=form)
        coming = iter(outs)
        return nest.pack(returned[0], [next(coming) if _is_value(leaf) else leaf for leaf in leaves], lists=True)

    def repeat(
        self, call: Any, step: Callable[..., list[Any] | None], state: list[Any], checks: bool = True
    ) -> list[Any]:
        inputs, body, turn = self._kept(_template(state)), None, 0
        values: Any = filled(inputs, self._values)  # type: ignore[arg-type]
        with self._apart(step, "the body of a loop"):
            while True:
                if (following := self._replayed_turn(call, turn, body, values)) is NotImplemented:
                    tape, following = self._inner_tape(call, turn, 0, step, values)
                    body = merged(body, tape)
                turn += 1
                if following is None:
                    break
                if checks and list(map(class_of, following)) != list(map(class_of, values)):
                    raise Escape("a loop's variable changes its kind")
                values = following
        return self._looped(Repeat, call, inputs, body, values)

    def repeat_unscoped(self, step: Callable[..., list[Any] | None], state: list[Any]) -> list[Any]:
        """For a Python loop, whose turns have no keys of their own when the function itself is called.

        `step` sees to it that a variable which changes its kind leaves a guard.
        """
        self._unscoped += 1
        try:
            return self.repeat(CURRENT.get(), step, state, checks=False)
        finally:
            self._unscoped -= 1

    def _replayed_turn(self, call: Call, turn: int, body: Tape | None, values: list[Any]) -> Any:
        """What the body gives, if it holds this turn's path. That is quicker than to record it again."""
        if turn < _RECORDED_TURNS or body is None or body.calls_python:
            return NotImplemented
        known, inner = [*self._values, *values], scope(call, turn, 0)
        group = Group({slot: plain(known[slot]) for slot in body.needs}, int(inner.path[0]), ONE_ROW, ONE_ROW)
        if not (parts := Replay(call.program, call.global_seed, self._inner).play(body, group, inner.stage_seed)):
            return NotImplemented
        if parts[0].leaves is None:
            return None
        self.widest = max(self.widest, max(map(size_in_bytes, parts[0].leaves), default=0) * self._turns)
        return [new if type(old) is torch.Tensor else publish(new) for old, new in zip(values, parts[0].leaves)]

    def each(self, call: Any, function: Callable[..., list[Any]], inputs: list[Any]) -> list[Any]:
        template, body, results = _template(inputs), None, []
        rows = list(zip(*[turns.values() for turns in filled(template, self._values)]))  # type: ignore[arg-type]
        self._turns *= len(rows)
        with self._apart(function, "the body of a loop"):
            for turn, row in enumerate(rows):
                tape, result = self._inner_tape(call, turn, 0, function, row)
                body = merged(body, tape)
                results.append(result)
        self._turns //= len(rows)
        return self._looped(Each, call, template, body, [Turns(Listed(values)) for values in zip(*results)])

    def _looped(self, kind: type, call: Call, inputs: list[Any], body: Any, values: list[Any]) -> list[Any]:
        variables = tuple(range(len(self._values), len(self._values) + len(inputs)))
        outs = list(map(self.new, values))
        self._note(kind, call, call.drawn, outs, inputs, inputs=inputs, variables=variables, body=body)
        return outs


def _copy(array: Any) -> Any:
    return array.clone() if torch.is_tensor(array) else array.copy()


def _is_value(leaf: Any) -> bool:
    return _is_recorded(leaf) or is_recordable(leaf)


def class_of(value: Any) -> type:
    """Torch's tensors have other operators than ours."""
    return type(value) if torch.is_tensor(value) or isinstance(value, Composite) else kind_of(value)


def exact_outline(value: Any) -> Any:
    """With the order of keys, which the code that follows may depend on."""
    if not nest.is_nested(value, lists=True):
        return None
    return type(value), tuple(value) if isinstance(value, dict) else None, *map(exact_outline, nest.children(value))
