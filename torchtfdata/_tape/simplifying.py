"""Fewer steps on a tape's main line. Augmentation policies spend most of theirs on choosing what to do."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.arrays import branching
from torchtfdata._tape.tape import Choose, Operate, Ref, Step, Tape, has_variable, slots_in
from torchtfdata._values import arithmetic, operators
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import stacked_ints
from torchtfdata._values.convert import convert

_EQUALS = frozenset(each.operation for each in (arithmetic.equal, operators.OPERATIONS["eq"]))  # type: ignore[attr-defined]
_NUMBERS = range(128)  # Distinct in every dtype.


@op(vmap=False)
def _alias(value: Any) -> Any:
    return value


chunk_rule(_alias)(_alias.operation.function)  # type: ignore[attr-defined]


@op(vmap=False)
def _position_among(value: Any, numbers: tuple[int, ...]) -> Any:
    """The position of the number that it equals, or how many there are."""
    found = convert(value).item()
    return torch.tensor([*numbers, found].index(found))


@chunk_rule(_position_among)
def _position_among_chunk(value: Any, numbers: tuple[int, ...]) -> Any:
    hits = stacked_ints(value).reshape(len(value), 1) == numbers
    return Stacked(torch.from_numpy(np.where(hits.any(1), hits.argmax(1), len(numbers))))


class _Case(NamedTuple):
    """`cond(selector == number, work, lambda: given)`, with the two steps that make its choice."""

    selector: int
    number: int
    given: tuple[int, ...]
    test: Operate
    choice: Operate
    step: Choose

    @property
    def draws(self) -> bool:
        work = self.step.branches.get(0)
        return work is not None and any(isinstance(x, Operate) and x.takes_keys for x in work.walk())


def simplified(tape: Tape) -> Tape:
    if tape.calls_python:  # It may write to a tensor, so the order of steps matters.
        return tape
    readers = collections.Counter([*slots_in(tape.result), *(slot for step in tape.steps for slot in step.needs)])
    replaced: dict[Step, Sequence[Step]] = {step: () for step in tape.steps if _is_unused_draw(step, readers)}
    for chain in _chains(tape, readers):
        replaced.update((step, ()) for case in chain for step in (case.test, case.choice, case.step))
        replaced[chain[-1].step] = _switch(chain)
    steps = tuple(new for step in tape.steps for new in replaced.get(step, (step,)))
    return dataclasses.replace(tape, steps=steps) if replaced else tape


def _is_unused_draw(step: Step, readers: collections.Counter[Any]) -> bool:
    """With constant arguments it cannot fail, and each later step knows its own count of draws."""
    if type(step) is not Operate or not step.takes_keys or step.reads or step.outcome or step.operation.live:
        return False
    return not any(readers[slot] for slot in step.outs) and not has_variable((step.args, step.kwargs))


def _case(step: Step, makers: dict[Any, Any], readers: collections.Counter[Any]) -> _Case | None:
    if type(step) is not Choose or (otherwise := step.branches.get(1)) is None or otherwise.steps:
        return None
    if not otherwise.result or any(type(leaf) is not Ref for leaf in otherwise.result) or len(step.reads) != 1:
        return None
    if any(type(inner) is Operate and inner.exits for way in step.tapes for inner in way.steps):
        return None
    choice = makers.get(step.reads[0])
    if choice is None or choice.operation is not branching._first_true.operation or len(choice.args[0]) != 1:  # type: ignore[attr-defined]
        return None
    test = makers.get(choice.reads[0]) if choice.reads else None
    if test is None or test.operation not in _EQUALS or test.kwargs or {*map(type, test.args)} != {int, Ref}:
        return None
    number = next(value for value in test.args if type(value) is int)
    is_private = readers[test.outs[0]] == readers[choice.outs[0]] == 1
    if not is_private or number not in _NUMBERS or any(step.reads[0] in way.needs for way in step.tapes):
        return None
    return _Case(test.reads[0], number, slots_in(otherwise.result), test, choice, step)


def _chains(tape: Tape, readers: collections.Counter[Any]) -> list[list[_Case]]:
    """Runs of cases that hand their values on to each other alone, and of which one at most applies to a row."""
    makers = {slot: step for step in tape.steps if type(step) is Operate for slot in step.outs}
    chains: list[list[_Case]] = [[]]
    for step in tape.steps:
        if type(step) is Operate and step.exits:  # The rows that leave here must have taken the cases before.
            chains.append([])
        elif case := _case(step, makers, readers):
            chains += [] if _continues(chains[-1], case, readers) else [[]]
            chains[-1].append(case)
    return [chain for chain in chains if len(chain) > 1]


def _continues(chain: Sequence[_Case], case: _Case, readers: collections.Counter[Any]) -> bool:
    if not chain or case.selector != chain[-1].selector or case.given != chain[-1].step.outs:
        return False
    if any(case.number == other.number or (case.draws and other.draws) for other in chain):
        return False
    return all(readers[slot] == 1 for slot in case.given)


def _switch(chain: Sequence[_Case]) -> list[Step]:
    """One choice in place of the chain. A branch's keys follow from its number, so one that draws stays the first."""
    first, last, cases = chain[0], chain[-1], sorted(chain, key=lambda case: not case.draws)
    arguments = Ref(first.selector), tuple(case.number for case in cases)
    operation = _position_among.operation  # type: ignore[attr-defined]
    choice = dataclasses.replace(last.choice, operation=operation, args=arguments, reads=(first.selector,))

    def aliases(sources: Sequence[int], targets: Sequence[int]) -> tuple[Step, ...]:
        common: Any = {"operation": _alias.operation, "drawn": 0, "drawn_after": 0}  # type: ignore[attr-defined]
        pairs = [pair for pair in zip(sources, targets) if pair[0] != pair[1]]
        return tuple(dataclasses.replace(choice, args=(Ref(a),), reads=(a,), outs=(b,), **common) for a, b in pairs)

    works = {number: case for number, case in enumerate(cases) if 0 in case.step.branches}
    branches = {len(cases): first.step.branches[1]}
    for number, case in works.items():
        work = case.step.branches[0]
        branches[number] = dataclasses.replace(work, steps=aliases(first.given, case.given) + work.steps)
    # A branch's own slots have since been used again, and a result in one of those would pass for a value handed on.
    outer: frozenset[Any] = frozenset((first.selector, *choice.outs)).union(*(work.needs for work in branches.values()))
    for number in works:
        work = branches[number]
        clashes = sorted(outer.intersection(slots_in(work.result)) - work.needs)
        result = [Ref(~x.slot) if type(x) is Ref and x.slot in clashes else x for x in work.result or ()]
        branches[number] = Tape(work.steps + aliases(clashes, [~slot for slot in clashes]), result, work.structure)
    drawn: Any = {"drawn": cases[0].step.drawn, "drawn_after": cases[0].step.drawn_after}
    return [choice, dataclasses.replace(last.step, branches=branches, **drawn)]
