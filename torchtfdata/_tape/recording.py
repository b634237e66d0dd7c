"""Recording: a function runs on one real element, and each operation on that element's values is noted."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._tape import facts
from torchtfdata._tape.code import place
from torchtfdata._tape.effects import Fingerprint, may_write, obstacle
from torchtfdata._tape.reach import SCALARS, Reach
from torchtfdata._tape.recorded import is_recordable, real_of, slot_of, stand_in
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
from torchtfdata._values.chunks.control import Tracer, Turns, within
from torchtfdata._values.chunks.dispatch import Operation, substitute
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.draws import NeedsKeyPerElement
from torchtfdata._values.elements import size_in_bytes
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import String, StringArray

MOST_STEPS = 20_000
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
    facts: What guards have established on the way here.
    widest: The bytes of the largest value that one element needs.
    escape: Why the recording is of no use, even if the function swallowed the `Escape`.
    raised: An operation raised, so the path depends on more than the guards.
    """

    def __init__(self, reach: Reach, inner: Tracer) -> None:
        self._reach, self._inner = reach, inner
        self._steps: list[Step] = []
        self._values: list[Any] = []
        self._turns = 1
        self._lent: list[tuple[Fingerprint, str]] = []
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
        self.widest = max(self.widest, size_in_bytes(real) * self._turns)
        return stand_in(real, len(self._values) - 1)

    def ending(self, leaves: list[Any] | None, structure: Any = None) -> tuple[Tape, list[Any] | None]:
        """The steps so far as a tape, and the real values of its result."""
        for fingerprint, where in self._lent:
            if label := fingerprint.change():
                raise Escape(f"it changes {label}, which the function that it hands to Python at {where} uses")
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
        for function in filter(callable, nest.flatten(arguments, lists=True)):
            reach = Reach(function, self._reach)
            if any(_is_recorded(value) for value, _, _ in reach.leaves.values()) or may_write(reach) or obstacle(reach):
                raise Escape("the function that it hands to Python uses its local variables")
            self._lent.append((Fingerprint(reach), place(sys._getframe())))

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

        with self._apart(branches[number], "a branch"):
            tape, values = self._inner_tape(call, None, number, branch)
        outs, leaves = list(map(self.new, values or ())), nest.flatten(returned[0], lists=True)
        others = tuple(None if _is_value(leaf) else (leaf,) for leaf in leaves)
        form = _exact_outline(returned[0]), others, tuple(map(_class_of, values or ()))
        choice = _template(choice)
        self._note(Choose, call, call.drawn, outs, choice, choice=choice, branches={number: tape}, form=form)
        coming = iter(outs)
        return nest.pack(returned[0], [next(coming) if _is_value(leaf) else leaf for leaf in leaves], lists=True)

    def repeat(self, call: Any, step: Callable[..., list[Any] | None], state: list[Any]) -> list[Any]:
        inputs, body, turn = self._kept(_template(state)), None, 0
        values: Any = filled(inputs, self._values)  # type: ignore[arg-type]
        with self._apart(step, "the body of a loop"):
            while True:
                tape, following = self._inner_tape(call, turn, 0, step, values)
                body, turn = merged(body, tape), turn + 1
                if following is None:
                    break
                if list(map(_class_of, following)) != list(map(_class_of, values)):
                    raise Escape("a loop's variable changes its kind")
                values = following
        return self._looped(Repeat, call, inputs, body, values)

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


def _class_of(value: Any) -> type:
    """Torch's tensors have other operators than ours."""
    return type(value) if torch.is_tensor(value) or isinstance(value, Composite) else kind_of(value)


def _exact_outline(value: Any) -> Any:
    """With the order of keys, which the code that follows may depend on."""
    if not nest.is_nested(value, lists=True):
        return None
    return type(value), tuple(value) if isinstance(value, dict) else None, *map(_exact_outline, nest.children(value))
