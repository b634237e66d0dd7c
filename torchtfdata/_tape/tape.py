"""A tape: the operations that a function came down to, on the paths that elements have taken so far.

Values live in numbered slots. A tape is a straight line of steps. A step whose result Python looked at is a *guard*:
the line goes on for the outcome that was seen first, and each other outcome has an exit, which is a tape itself.
Tapes are never changed, so threads may replay one while a longer one is being made.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import torch

from torchtfdata._values import nest
from torchtfdata._values.call import Escape
from torchtfdata._values.chunks.dispatch import Operation, substitute
from torchtfdata._values.processes import cached_property

MOST_OUTCOMES = 32  # Of one guard.


class Ref:
    """In arguments and results: the value in a slot."""

    __slots__ = ("slot",)

    def __init__(self, slot: int) -> None:
        self.slot = slot


def slots_in(template: Any) -> tuple[int, ...]:
    """In the order in which `substitute` meets them."""
    found: list[int] = []
    substitute(template, Ref, lambda ref: found.append(ref.slot) or ref)  # type: ignore[func-returns-value]
    return tuple(found)


def has_variable(template: Any) -> bool:
    """Wherever a `Ref` could stand: the bounds of a slice too."""
    found: list[torch.Tensor] = []
    substitute(template, torch.Tensor, found.append)
    return any(hasattr(type(tensor), "is_live") for tensor in found)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """Attributes:
    reads: The slots of its arguments.
    outs: For each leaf of its result the slot that it goes to, or None if Python looked at it.
    drawn: The call's count of draws before it,
    drawn_after: and after it.
    place: The file and line of the user's that it stands for.
    memo: Set by `optimising`, if its results are worth remembering.
    """

    reads: tuple[int, ...]
    outs: tuple[int | None, ...]
    drawn: int
    drawn_after: int
    place: str
    memo: Any = None

    @property
    def tapes(self) -> Sequence[Tape]:
        """Those that it holds."""
        return ()

    @cached_property
    def needs(self) -> frozenset[int]:
        return frozenset(self.reads).union(*(tape.needs for tape in self.tapes))

    @cached_property
    def given(self) -> tuple[int, ...]:
        """The slots that it `needs` itself, in order. Those of a guard's exits are not among them."""
        return tuple(sorted(set(self.reads) if type(self) is Operate else self.needs))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Operate(Step):
    """Attributes:
    outline: That of its result.
    dtypes: Those of the result's leaves, which a run for a chunk has to match.
    takes_keys: It draws, if only with a `seed=`, which leaves the count of draws alone.
    outcome: The leaves that Python looked at, for which the line goes on.
    """

    operation: Operation
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outline: Hashable
    dtypes: tuple[Any, ...]
    outcome: tuple[Any, ...]
    takes_keys: bool
    exits: Mapping[tuple[Any, ...], Tape] = dataclasses.field(default_factory=dict)

    @property
    def tapes(self) -> Sequence[Tape]:
        return list(self.exits.values())

    @cached_property
    def arguments(self) -> Callable[[Mapping[int, Any]], tuple[list[Any], dict[str, Any]]]:
        """Gives `args` and `kwargs` with the values of their slots."""
        args, kwargs = _filler(list(self.args)), _filler(self.kwargs)
        return lambda values: (args(values), kwargs(values))


def _filler(template: Any) -> Callable[[Mapping[int, Any]], Any]:
    """`filled`, for a template that is filled often."""
    kind = type(template)
    if not slots_in(template):
        return lambda values: template
    if kind is not list and kind is not tuple:
        return functools.partial(filled, template)
    direct = [(place, item.slot) for place, item in enumerate(template) if type(item) is Ref]
    nested = [(at, _filler(item)) for at, item in enumerate(template) if type(item) is not Ref and slots_in(item)]

    def fill(values: Mapping[int, Any]) -> Any:
        items = list(template)
        for place, slot in direct:
            items[place] = values[slot]
        for place, inner in nested:
            items[place] = inner(values)
        return items if kind is list else tuple(items)

    return fill


def filled(template: Any, values: Mapping[int, Any]) -> Any:
    if type(template) is Ref:
        return values[template.slot]
    return substitute(template, Ref, lambda ref: values[ref.slot])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Choose(Step):
    """The branches run on their own rows and then rejoin. `form` is what their results must have in common."""

    choice: Any
    branches: Mapping[int, Tape]
    form: Hashable

    @property
    def tapes(self) -> Sequence[Tape]:
        return list(self.branches.values())


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Looping(Step):
    """`body` finds the values of a turn in the slots `variables`. `inputs` are where they start, or all of them."""

    inputs: list[Any]
    variables: tuple[int, ...]
    body: Tape

    @property
    def tapes(self) -> Sequence[Tape]:
        return (self.body,)

    @cached_property
    def needs(self) -> frozenset[int]:
        return self.body.needs.difference(self.variables).union(self.reads)


class Repeat(Looping):
    """The body gives the next values, or None to end the loop."""

    @cached_property
    def may_idle(self) -> bool:
        """Whether a turn may do nothing but count, as for a row of padding, and may be tried with any values."""
        steps = list(self.body.walk())
        if not self.inputs or type(self.inputs[0]) is not int or self.body.calls_python:
            return False
        if any(isinstance(step, Repeat) or getattr(step, "takes_keys", False) for step in steps):
            return False
        ends = [self.body, *(tape for step in steps if type(step) is Operate for tape in step.tapes)]
        return any(map(self.is_idle_at, ends))

    def is_idle_at(self, end: Tape) -> bool:
        return end.result is not None and slots_in(end.result[1:]) == self.variables[1:]

    @cached_property
    def compiled(self) -> list[Any]:
        """Where `compiling` keeps what it has made of this loop."""
        return []


class Each(Looping):
    """The turns do not depend on each other."""


@dataclasses.dataclass(frozen=True, eq=False)
class Tape:
    """`result` has a `Ref` or a constant for each leaf of `structure`; it is None where a loop ends."""

    steps: tuple[Step, ...]
    result: list[Any] | None
    structure: Any = None

    @cached_property
    def _liveness(self) -> tuple[frozenset[int], list[tuple[int, ...]]]:
        live, freed = set(slots_in(self.result)), []
        for step in reversed(self.steps):
            made = {slot for slot in step.outs if slot is not None}
            # A guard's exits start with its results in place.
            used = step.needs - made if type(step) is Operate else step.needs
            freed.append(tuple((used | made) - live))
            live = (live - made) | used
        return frozenset(live), freed[::-1]

    @property
    def needs(self) -> frozenset[int]:
        """The slots that must be filled before it starts."""
        return self._liveness[0]

    @property
    def freed(self) -> list[tuple[int, ...]]:
        """For each step, the slots that nothing after it reads."""
        return self._liveness[1]

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for tape in step.tapes:
                yield from tape.walk()

    @cached_property
    def calls_python(self) -> bool:
        return any(isinstance(step, Operate) and step.operation.calls_python for step in self.walk())

    @cached_property
    def size(self) -> int:
        return sum(1 + sum(tape.size for tape in step.tapes) for step in self.steps)

    @cached_property
    def paths(self) -> int:
        """One, and one more for each further exit or branch."""
        inner = sum(tape.paths for step in self.steps for tape in step.tapes)
        return 1 + inner - sum(type(step) is not Operate for step in self.steps)


def merged(old: Tape | None, new: Tape) -> Tape:
    """`old`, with the paths of `new` too. It is `old` itself if that held them."""
    if old is None:
        return new
    step: Any
    steps, coming = list(old.steps), iter(new.steps)
    for at, known in enumerate(old.steps):
        step = next(coming, None)
        if step is None or (type(known), known.reads, known.outs) != (type(step), step.reads, step.outs):
            raise _another_course(known)
        if isinstance(known, Operate):
            if known.operation is not step.operation or known.outline != step.outline:
                raise _another_course(known)
            exits = dict(step.exits)
            if known.outcome != step.outcome:
                exits[step.outcome] = dataclasses.replace(new, steps=tuple(coming))
            rest = exits.pop(known.outcome, None)
            steps[at] = _with_ways(known, "exits", exits)
            if rest is not None:
                new, coming = rest, iter(rest.steps)
            elif known.outcome != step.outcome:
                break
        elif isinstance(known, Choose):
            if known.form != step.form:
                raise Escape(f"the branches at {step.place} return different kinds of value")
            steps[at] = _with_ways(known, "branches", step.branches)
        elif isinstance(known, Looping) and (body := merged(known.body, step.body)) is not known.body:
            steps[at] = dataclasses.replace(known, body=body)
    else:
        ends = [(nest.outline(tape.structure), slots_in(tape.result), tape.result is None) for tape in (old, new)]
        if ends[0] != ends[1] or next(coming, None):
            raise Escape("what it returns depends on something other than tensors")
    return old if all(map(operator.is_, steps, old.steps)) else dataclasses.replace(old, steps=tuple(steps))


def _with_ways(step: Any, field: str, more: Mapping[Any, Tape]) -> Step:
    ways = getattr(step, field)
    longer = {key: merged(ways.get(key), tape) for key, tape in more.items()}
    if all(tape is ways.get(key) for key, tape in longer.items()):
        return step
    if field == "exits" and len(ways | longer) >= MOST_OUTCOMES:
        raise Escape(f"Python needs a value that differs from element to element at {step.place}")
    return dataclasses.replace(step, **{field: ways | longer})


def _another_course(step: Step) -> Escape:
    return Escape(f"its course at {step.place} depends on something other than tensors")
