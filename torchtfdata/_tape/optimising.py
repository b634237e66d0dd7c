"""A tape as it is replayed: elementwise runs are fused, and what follows from shapes alone is remembered."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from torchtfdata._ops.arrays import shaping
from torchtfdata._tape import facts
from torchtfdata._tape.direct import storage_of
from torchtfdata._tape.fusing import Fused, fused
from torchtfdata._tape.tape import Choose, Looping, Operate, Step, Tape, has_variable

_MEASURES = frozenset(each.operation for each in (shaping.shape, shaping.size, shaping.rank, facts.size))  # type: ignore[union-attr]
_known: weakref.WeakKeyDictionary[Tape, dict[Any, Tape]] = weakref.WeakKeyDictionary()
_KEPT = frozenset((torch.Tensor, int, float))


class Memo:
    """A step's latest results. Shapes seldom change, and TensorFlow folds what follows from them into constants.

    A step that measures a value always runs, but gives the very same object again if its result is equal.
    """

    __slots__ = ("_latest", "measures")

    def __init__(self, measures: bool) -> None:
        self.measures = measures
        self._latest: tuple[Sequence[Any], dict[int, Any], set[int]] | None = None

    def _key(self, step: Step, values: Mapping[int, Any]) -> list[Any]:
        if not self.measures:
            return [values[slot] for slot in step.reads]
        found = values[step.outs[0]]  # type: ignore[index]
        return [found.ndim, *found.reshape(-1).tolist()] if type(found) is torch.Tensor else [found]

    def recall(self, step: Step, values: dict[int, Any], lent: set[int]) -> bool:
        """Fills in the step's results if they are known, and adds their storages to `lent`."""
        if (latest := self._latest) is None or len(key := self._key(step, values)) != len(latest[0]):
            return False
        if not all(a is b or (type(a) is type(b) is int and a == b) for a, b in zip(key, latest[0])):
            return False
        values.update(latest[1])
        lent |= latest[2]
        return True

    def note(self, step: Step, values: dict[int, Any], lent: set[int]) -> None:
        """After the step has run."""
        results = {slot: values[slot] for slot in step.outs if slot is not None}
        if not _KEPT.issuperset(map(type, results.values())) or (self.measures and self.recall(step, values, lent)):
            return
        if _KEPT.issuperset(map(type, key := self._key(step, values))):
            storages = {storage_of(value) for value in results.values() if type(value) is torch.Tensor}
            self._latest = key, results, storages
            lent |= storages


def optimised(tape: Tape) -> Tape:
    return _optimised(tape, None if tape.calls_python else frozenset())  # Python could write to what is remembered.


def _optimised(tape: Tape, steady: frozenset[int] | None) -> Tape:
    """`steady` are the slots whose values follow from shapes. A longer tape shares most of its parts with the last."""
    known = _known.setdefault(tape, {})
    if steady not in known:
        known[steady] = dataclasses.replace(tape, steps=_steps(tape, steady))
    return known[steady]


def _steps(tape: Tape, steady: frozenset[int] | None) -> tuple[Step, ...]:
    steps: list[Step] = []
    for step in fused(tape.steps, tape.result):
        if steady is not None and _depends_only_on_arguments(step):
            measures = isinstance(step, Operate) and step.operation in _MEASURES
            if measures or steady.issuperset(step.reads):
                step, steady = dataclasses.replace(step, memo=Memo(measures)), steady.union(step.outs)  # type: ignore[arg-type]
        if isinstance(step, (Operate, Choose)) and step.tapes:
            field = "exits" if isinstance(step, Operate) else "branches"
            ways: Any = {field: {key: _optimised(way, steady) for key, way in getattr(step, field).items()}}
            step = dataclasses.replace(step, **ways)
        elif isinstance(step, Looping):
            step = dataclasses.replace(step, body=_optimised(step.body, steady))
        steps.append(step)
    return tuple(steps)


def _depends_only_on_arguments(step: Step) -> bool:
    if not isinstance(step, Operate):
        return isinstance(step, Fused) and all(map(_depends_only_on_arguments, step.inner.steps))
    if step.operation.live or step.outcome or step.takes_keys or step.drawn != step.drawn_after:
        return False
    return not has_variable((step.args, step.kwargs))
