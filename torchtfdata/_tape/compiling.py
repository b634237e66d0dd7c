"""A loop as one Python function, which takes a single row through all its turns.

Slots become local variables, and hold `lowered` values; an inner tape never writes a slot that is in use outside it.
A step tries its lean form, and is otherwise handed back to the replay:

    try:
        v7 = c1(v5, v3)
    except Exception:
        [v7] = run.step(c2, call, v3, v5)
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.casting import cast
from torchtfdata._ops.math.reductions import reduce_sum
from torchtfdata._tape import lean
from torchtfdata._tape.fusing import Fused
from torchtfdata._tape.groups import ONE_ROW, Group
from torchtfdata._tape.lean.lowering import lowered, raised
from torchtfdata._tape.reach import SCALARS
from torchtfdata._tape.tape import Choose, Operate, Ref, Repeat, Step, Tape, has_variable
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.control import scope
from torchtfdata._values.composite import plain

# Costs, in steps that take their lean form.
_HANDED_BACK = 40  # Of a step that does not.
FOR_A_CHUNK = 160  # Of a step for all the rows of a chunk.
_LOOKING_AHEAD = 1500  # Of trying many turns at once.
_MOST_STEPS = 2000  # Each new path has the whole loop compiled again.
_COUNTING = cast.operation, reduce_sum.operation  # type: ignore[attr-defined]

Ending = Callable[[Tape, int], None]  # Writes what follows a tape's last step, given the cost of the way there.


class Compiled:
    """Attributes:
    function: Takes a `LeanRun`, the call, the `constants` and the values that the loop is `given`. It returns the
        loop's last values, or None for a row on an unknown path.
    """

    def __init__(self, loop: Repeat) -> None:
        writer = _Writer(loop)
        with writer.block(f"def loop(run, call, constants, {_variables(loop.given)}):"):
            writer.line("work = 0")
            with writer.block("try:"):
                writer.repeat(loop, "call")
                writer.line(f"return [{_variables(loop.outs)}]")
            with writer.block("finally:"):
                writer.line("run.work += work")
        self._constants, names = writer.constants, writer.names
        writer.lines.insert(1, f" [{''.join(f'k{number}, ' for number in range(len(self._constants)))}] = constants")
        exec(compile("\n".join(writer.lines), f"<the loop at {loop.place}>", "exec"), names)
        self.function = names.pop("loop")
        self._work = self._handed_back = 0

    def constants(self) -> list[Any]:
        """Lowered anew each time: `share_memory_` moves a tensor's data."""
        return [lowered(value) for value in self._constants]

    def note(self, work: int, handed_back: int) -> None:
        self._work, self._handed_back = self._work + work, self._handed_back + handed_back

    def beats_a_chunk_of(self, rows: int) -> bool:
        """Going by the steps that rows have taken so far."""
        return rows * (self._work + _HANDED_BACK * self._handed_back + 1) < FOR_A_CHUNK * (self._work + 1)


def compiled(loop: Repeat) -> Compiled | None:
    if not loop.compiled:
        found = None
        # Python could write to a tensor, which a lowered scalar would miss.
        if not loop.body.calls_python and loop.body.size <= _MOST_STEPS:
            with contextlib.suppress(SyntaxError, RecursionError, MemoryError):  # Python limits how deep blocks nest.
                found = Compiled(loop)
        loop.compiled.append(found)
    return loop.compiled[0]


class _LeftOutError(Exception):
    """The row cannot go on."""


class LeanRun:
    """One row's way through a compiled loop, which calls these methods for all that it does not do itself."""

    def __init__(self, replay: Any, owners: np.ndarray) -> None:
        self._replay, self._owners = replay, owners
        self.work = self.handed_back = 0

    def through(self, loop: Compiled, call: Call, constants: list[Any], given: Iterable[Any]) -> list[Any] | None:
        """The loop's last values, or None if the row is left out."""
        CURRENT.set(call)
        try:
            with np.errstate(all="ignore"):  # Torch says nothing of an overflow.
                state = loop.function(self, call, constants, *map(lowered, given))
        except _LeftOutError:
            return None
        loop.note(self.work, self.handed_back)
        return None if state is None else list(map(raised, state))

    def step(self, step: Step, call: Call, *given: Any) -> list[Any]:
        self.handed_back += 1
        row = Group(dict(zip(step.given, map(raised, given))), call.path, ONE_ROW, self._owners)
        if (leaves := self._replay.results_for_one(step, row, call)) is None:
            raise _LeftOutError
        return [leaf if slot is None else lowered(leaf) for slot, leaf in zip(step.outs, leaves)]

    def next_busy_turn(self, loop: Repeat, state: list[Any], *given: Any) -> int:
        values = dict(zip(loop.given, map(raised, given)))
        return self._replay.next_busy_turn(loop, values, list(map(raised, state)))

    @staticmethod
    def number(choice: Any) -> int:
        return int(choice if isinstance(choice, np.generic) else raised(choice))

    @staticmethod
    def scope(call: Call, drawn: int, turn: int | None, branch: int) -> Call:
        inner = scope(Call(call.path, call.stage_seed, None, drawn), turn, branch)
        return Call(inner.path, inner.stage_seed, call.global_seed, program=call.program)


def _variables(slots: Iterable[int | None]) -> str:
    """The leaves that Python looked at have no slot."""
    return "".join(f"g{at}, " if slot is None else f"v{slot}, " for at, slot in enumerate(slots))


def _is_fixed(template: Any) -> bool:
    """Whether it holds nothing but Python's scalars."""
    parts = (template.start, template.stop, template.step) if type(template) is slice else template
    return all(map(_is_fixed, parts)) if type(parts) in (list, tuple) else type(parts) in SCALARS


def _lean_parts(step: Step) -> list[Any]:
    """The operations that a step consists of, if they all have lean forms."""
    parts: Any = step.run if type(step) is Fused else [step]
    if all(type(x) is Operate and x.operation in lean.FORMS and not has_variable((x.args, x.kwargs)) for x in parts):
        return parts
    return []


def _counts(tape: Tape, at: int) -> bool:
    """Whether a step sums all that the one before it has cast, which no other step reads."""
    step: Any = tape.steps[at]
    parts = _lean_parts(tape.steps[at - 1])
    if not parts or (parts[-1].operation, getattr(step, "operation", None)) != _COUNTING:
        return False
    takes_all = len(step.args) == 1 and not step.kwargs and type(step.args[0]) is Ref
    return takes_all and step.reads == parts[-1].outs and step.reads[0] in tape.freed[at]


class _Writer:
    """Attributes:
    names: The function's globals.
    constants: The values that it gets lowered.
    """

    def __init__(self, loop: Repeat) -> None:
        self.lines: list[str] = []
        self.names: dict[str, Any] = {}
        self.constants: list[Any] = []
        self._depth = 0
        self._draws = any(getattr(step, "takes_keys", False) for step in loop.body.walk())

    def line(self, text: str) -> None:
        self.lines.append(" " * self._depth + text)

    @contextlib.contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(head)
        self._depth += 1
        yield
        self._depth -= 1

    def _name(self, value: Any) -> str:
        name = f"c{len(self.names)}"
        self.names[name] = value
        return name

    def _source(self, template: Any) -> str:
        kind = type(template)
        if kind is Ref:
            return f"v{template.slot}"
        if _is_fixed(template):
            return self._name(template)
        if kind is list or kind is tuple:
            return ("[{}]" if kind is list else "({})").format(self._sources(template))
        if kind is slice:
            return f"slice({self._sources((template.start, template.stop, template.step))})"
        if isinstance(template, (torch.Tensor, np.ndarray, np.generic)):
            self.constants.append(plain(template))
            return f"k{len(self.constants) - 1}"
        return self._name(template)  # Forms take no other containers, whatever is in them.

    def _sources(self, templates: Iterable[Any]) -> str:
        return "".join(f"{self._source(template)}, " for template in templates)

    def _scope(self, outer: str, step: Step, turn: str | None, branch: int) -> str:
        """The name of the call for an inner tape. Only draws tell one from another."""
        if not self._draws:
            return outer
        self.line(f"call{self._depth} = run.scope({outer}, {step.drawn}, {turn}, {branch})")
        return f"call{self._depth}"

    def _tape(self, tape: Tape, call: str, cost: int, ending: Ending, counted: int = 0) -> None:
        """`counted` steps have been taken on the way to it."""
        sums = {at for at in range(1, len(tape.steps)) if _counts(tape, at)}
        for at, step in enumerate(tape.steps):
            counted, cost = counted + 1, cost + (1 if _lean_parts(step) else _HANDED_BACK)
            if type(step) is Repeat:
                self.repeat(step, call)
            elif type(step) is Choose:
                self._choose(step, call)
            elif at in sums:
                *parts, last = _lean_parts(tape.steps[at - 1])
                lines = [*map(self._lean_line, parts), self._lean_line(last, lean.count, step.outs)]
                self._attempt(lines, tape.steps[at - 1 : at + 1], call)
            elif at + 1 not in sums:
                self._attempt(list(map(self._lean_line, _lean_parts(step))), [step], call)
            if type(step) is Operate and step.outcome:
                outcome = "".join(f"g{at}, " for at, slot in enumerate(step.outs) if slot is None)
                with self.block(f"if ({outcome}) != {self._name(step.outcome)}:"):
                    for other, way in step.exits.items():
                        with self.block(f"if ({outcome}) == {self._name(other)}:"):
                            self._tape(way, call, cost, ending, counted)
                    self.line("return None")
        self.line(f"work += {counted}")
        ending(tape, cost)

    def _lean_line(self, step: Operate, form: lean.Form | None = None, outs: Iterable[int | None] = ()) -> str:
        keywords = "".join(f"{key}={self._source(value)}, " for key, value in step.kwargs.items())
        results = _variables(outs or step.outs)
        results = results.rstrip(", ") if step.outline is None else f"[{results}]"
        return f"{results} = {self._name(form or lean.FORMS[step.operation])}({self._sources(step.args)}{keywords})"

    def _attempt(self, lines: list[str], steps: Iterable[Step], call: str) -> None:
        """`steps` are handed back if the `lines` for them raise, or if there are none."""
        if lines:
            with self.block("try:"):
                for line in lines:
                    self.line(line)
        with self.block("except Exception:") if lines else contextlib.nullcontext():
            for step in steps:
                self.line(f"[{_variables(step.outs)}] = run.step({self._name(step)}, {call}, {_variables(step.given)})")

    def _choose(self, step: Choose, call: str) -> None:
        def rejoin(tape: Tape, cost: int) -> None:
            self.line(f"[{_variables(step.outs)}] = [{self._sources(tape.result or ())}]")
            self.line("break")

        self.line(f"choice = run.number({self._source(step.choice)})")
        with self.block("while True:"):
            for number, tape in step.branches.items():
                with self.block(f"if choice == {number}:"):
                    self._tape(tape, self._scope(call, step, None, number), 0, rejoin)
            self.line("return None")

    def repeat(self, step: Repeat, call: str) -> None:
        state, turn, idle = _variables(step.variables), f"turn{self._depth}", f"idle{self._depth}"

        def go_on(tape: Tape, cost: int) -> None:
            if tape.result is None:
                return self.line("break")
            self.line(f"[{state}] = [{self._sources(tape.result)}]")
            if step.may_idle and step.is_idle_at(tape):
                self.line(f"{idle} += {cost}")
                with self.block(f"if {idle} > {_LOOKING_AHEAD}:"):
                    given = f"{self._name(step)}, [{state}], {_variables(step.given)}"
                    self.line(f"v{step.variables[0]}, {idle} = run.next_busy_turn({given}), 0")
            elif step.may_idle:
                self.line(f"{idle} = 0")
            return self.line("continue")

        self.line(f"[{state}], {turn}, {idle} = [{self._sources(step.inputs)}], -1, 0")
        with self.block("while True:"):
            if self._draws:
                self.line(f"{turn} += 1")
            self._tape(step.body, self._scope(call, step, turn, 0), 0, go_on)
        self.line(f"[{_variables(step.outs)}] = [{state}]")
