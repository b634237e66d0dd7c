"""A bound function together with its tapes: when to call it, when to record it, and when to give up."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._ops.arrays.formulas import packed
from torchtfdata._ops.arrays.kinds import ReadingVariables
from torchtfdata._tape import effects
from torchtfdata._tape.binding import Binding
from torchtfdata._tape.code import OURS, is_users_file, package_of
from torchtfdata._tape.direct import Direct, Owner, storage_of
from torchtfdata._tape.groups import Finished, Group, as_column
from torchtfdata._tape.optimising import optimised
from torchtfdata._tape.reach import SCALARS, Reach, slots_of_code
from torchtfdata._tape.recorded import is_recordable, refusing_copies
from torchtfdata._tape.recording import MOST_STEPS, Recorder, kind_of
from torchtfdata._tape.replay import Replay
from torchtfdata._tape.rewriting import Rewriter
from torchtfdata._tape.simplifying import simplified
from torchtfdata._tape.tape import Operate, Tape, merged
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call, Escape
from torchtfdata._values.chunks.columns import LARGE_ROW, Column, Listed, Stacked, Varying, VaryingInside
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.draws import NeedsKeyPerElement
from torchtfdata._values.elements import copy_of, same_elements, skeleton, tensors_in, to_arguments, to_leaf
from torchtfdata._values.processes import new_lock

MOST_PATHS = 256
_PATIENCE = 15_000  # Steps recorded, after which replay must have served more elements than were watched.
_FORGIVEN = 3  # Changes to what it reaches, as caches fill, before a function counts as keeping state.
_MOST_HANDLED = 16  # Errors that it handles before one path has been recorded, or between two.
_INNER_PROGRAMS = 16
_READS = frozenset(("open", "os.listdir", "os.scandir"))


class Program:
    """Attributes:
    suspicion: What it names that may have effects. Known before it runs, and alike in every process.
    refusal: Why it runs per element, once that is known.
    has_effects: Whether calls must come in order and on demand; None until one has been watched.
    generation: Rises whenever its tapes are dropped, and with them the results that they gave ahead of need.
    asked: How many elements have come to it,
    lessons: and for how many it has been watched.
    draws: It has been seen to draw from a generator that has no key.
    opened: Collects the files that it opens, while a cache that follows is being written.
    widest: The bytes of the largest value that one element has needed.
    bytes_each: The size of a result; None until the first is known.
    on_device: Its first result, or what that was made from, was on an accelerator.
    steps: How many the latest chunk took, loops unrolled.
    loops_by_rows: Its rows went through a loop one by one.
    seconds_each: How long one element took in the latest chunk.
    gives_empty_lists: It has returned one, which has no dtype of its own.
    probe: Calls it on made-up values, if a stage has said how.
    array_shapes: Of what it has written to its `TensorArray`s.
    dtypes: Those of the leaves of its results, by their number, as far as they are known.
    """

    def __init__(self, function: Callable[..., Any], builds_datasets: bool = False) -> None:
        self.binding = Binding(function)
        reach = self.binding.reach
        self.suspicion = effects.suspicion(reach, builds_datasets)
        self.may_write = effects.may_write(reach)
        self.refusal = effects.obstacle(reach)
        self.has_effects: bool | None = True if self.refusal else None
        self.tapes: dict[Hashable, Tape] = {}
        self.generation = self.widest = self.asked = self.lessons = self.steps = 0
        self.bytes_each: float | None = None
        self.seconds_each, self.gives_empty_lists = 0.0, False
        self.dtypes: dict[int, Any] = {}
        self.probe: Callable[[], Any] | None = None
        self.array_shapes: dict[Hashable, set[tuple[int, ...]]] = {}
        self.draws = self.on_device = self.loops_by_rows = False
        self.opened: set[str] | None = None
        self.learning = new_lock()
        self.variables = [value for value, _, _ in reach.leaves.values() if hasattr(type(value), "is_live")]
        self._constants = set(map(storage_of, _tensors_reached(reach)))
        self._on_tapes: set[int] = set()
        self._optimised: dict[Hashable, tuple[Tape, Tape]] = {}
        self._exits: dict[Hashable, int] = {}
        self._calls_python = self._order_is_kept = False
        self._version = self._changes = self._changes_outside = self._handled = 0
        self._steps_recorded = self._rows_replayed = 0
        self._inner: dict[Hashable, Program] = {}
        self._rewriter = Rewriter()

    @property
    def is_quiet(self) -> bool:
        """Whether it is as good as certain, before any call, that it has no effects."""
        return self.suspicion is None and not self.may_write and not self.binding.writes

    @property
    def in_order(self) -> bool:
        """Whether its calls have to come in order and only on demand."""
        return self._calls_python or (not self.is_quiet if self.has_effects is None else self.has_effects)

    @property
    def reorders_calls(self) -> bool:
        """Whether replaying rows together would change the order in which it calls Python."""
        return self._calls_python and not self._order_is_kept

    @property
    def calls_in_turn(self) -> bool:
        """Whether all its known paths share one call of Python, which rows that are replayed together make in order."""
        return self._calls_python and self._order_is_kept

    @property
    def may_put_off(self) -> bool:
        """Whether pictures may be made after the steps that follow them: none of those can write to a tensor."""
        return not self._calls_python and not self.variables

    def begin_pass(self) -> None:
        self.binding.begin_pass(not self.is_quiet or self.refusal is not None)
        self._changes_outside = 0

    def note_opened_files(self, sources: set[str]) -> Program:
        _listen_for_opened_files()
        self.opened = sources
        return self

    def tracer(self) -> Direct:
        return Direct(self._constants)

    def call(self, arguments: Sequence[Any], call: Call, finish: Callable[[Any], Any]) -> Any:
        """`finish(function(*arguments))`. `call` is the current one."""
        call.program, call.tracer = self, call.tracer or (self.tracer() if self._constants else None)
        with self.binding.calling() as function:
            return finish(function(*arguments))

    def as_element(self, result: Any) -> Any:
        result = tuple(result) if isinstance(result, list) else result
        return nest.map_leaves(functools.partial(self._as_own_leaf, Owner(self._held())), result)

    def _held(self) -> set[int]:
        """The storages of the constants, and those that the variables have now."""
        return self._constants.union(map(storage_of, self.variables)) if self.variables else self._constants

    def _as_own_leaf(self, owner: Owner, value: Any) -> Any:
        if isinstance(value, (torch.Tensor, Composite)):
            return owner.owned(to_leaf(value))
        self.gives_empty_lists |= type(value) is list and not value
        return to_leaf(value)

    # Recording.

    def learn(self, element: Any, call: Call, direct: Direct) -> Any:
        """Calls the function under watch and returns its result. If it had no effects, its path is recorded too."""
        spare, path, self.lessons = copy_of(element), call.path, self.lessons + 1
        self.keep_current()
        reach = Reach(self.binding.function)
        watch = call.tracer = effects.Watch(reach, direct, self.suspicion is not None)
        call.program, token = self, CURRENT.set(call)
        direct.rewind()
        try:
            with self.binding.calling() as function, watch:
                result = function(*to_arguments(element))
            result = self.as_element(result)
        finally:
            CURRENT.reset(token)
            self._judge(watch, reach)
        while self.refusal is None and not watch.changed:
            direct.rewind()
            again = Call(np.array([path], np.uint64), call.stage_seed, call.global_seed, program=self)
            if (escape := self._record(spare, again, reach, direct, result)) is None:
                break
            if not self._rewriter.has_another_way():
                self._give_up(escape, False)
            self.tapes, self._steps_recorded = {}, 0
        return result

    def _judge(self, watch: effects.Watch, reach: Reach) -> None:
        self._changes, self.draws = self._changes + (watch.changed is not None), self.draws or watch.draws
        self._calls_python |= watch.calls_python  # Or other threads would take it for harmless until it is recorded.
        if effect := watch.effect or effects.obstacle(reach):
            self._give_up(effect, True)
        elif self._changes > _FORGIVEN:
            self._give_up(f"it changes {watch.changed}", True)
        elif watch.changed:
            self.has_effects = None if self.has_effects is False else self.has_effects
            self.may_write = True
            self._drop_tapes()
        else:
            self.has_effects = False
        self._version = self.binding.version

    def _record(self, element: Any, call: Call, reach: Reach, direct: Direct, expected: Any) -> str | None:
        """Adds the element's path to the tapes, or says why that cannot be done."""
        copy = self._rewriter.applied(reach)
        recorder = Recorder(Reach(copy.root) if copy else reach, direct, self._rewriter.note_fork)
        for twin in copy.made.values() if copy else ():
            recorder.copies.add(id(getattr(twin, "__globals__", twin)))
        call.tracer, token = recorder, CURRENT.set(call)
        try:
            given = nest.pack(element, [x if x is None else recorder.new(publish(x)) for x in nest.flatten(element)])
            reading = ReadingVariables() if self.variables else contextlib.nullcontext()
            with self.binding.calling(may_write=False) as function, refusing_copies(), reading:
                function = copy.root if copy else function
                result = function(*given) if type(given) is tuple else function(given)
            result = tuple(result) if isinstance(result, list) else result
            tape, leaves = recorder.ending(list(map(_as_leaf, nest.flatten(result))), skeleton(result))
            call.tracer = None  # To look at a variable is no step from here on.
            if recorder.raised:
                self._handled += 1
                if self._handled > _MOST_HANDLED:
                    raise Escape("it handles errors in most elements")
                return None
            if recorder.escape is None:
                self._add(_signature(element), tape, nest.pack(result, map(to_leaf, leaves or ())), expected)
                self.widest, self._handled = max(self.widest, recorder.widest), 0
        except Escape as escape:
            recorder.escaped(str(escape))
        except NeedsKeyPerElement:
            recorder.escape = recorder.escape or "it draws outside an operation, or reads a dataset"
        except Exception as error:
            where = "".join(f" at {place}" for place in _innermost(error))
            recorder.escape = recorder.escape or f"a recorded tensor cannot stand in for a real one{where}: {error}"
        finally:
            CURRENT.reset(token)
        return recorder.escape

    def _add(self, signature: Hashable, tape: Tape, result: Any, expected: Any) -> None:
        if not same_elements(result, expected):
            raise Escape("it gives another result while it is recorded")
        arguments = [[step.args, step.kwargs] for step in tape.walk() if isinstance(step, Operate)]
        self._on_tapes.update(map(storage_of, tensors_in(tuple(nest.flatten(arguments + _results(tape), lists=True)))))
        known, size = self.tapes.get(signature), tape.size
        tape = merged(known, tape)
        steps = [step for step in tape.walk() if isinstance(step, Operate)]
        before, self._exits[signature] = self._exits.get(signature), sum(len(step.exits) for step in steps)
        # Branches that rejoin take a lesson each at most, however many paths lead through them.
        self._steps_recorded += size if known is None or self._exits[signature] != before else 0
        if self._steps_recorded > _PATIENCE and self._rows_replayed < self.lessons and self.tapes:
            raise Escape("nearly every element takes a long path of its own")
        if tape.paths > MOST_PATHS or tape.size > 5 * MOST_STEPS:
            raise Escape(f"its elements take more than {MOST_PATHS} paths")
        python = [step for step in steps if step.operation.calls_python]
        leading = [step for step in _before_any_fork(tape) if step in python]
        # A variable, or a file that is read later, may be one that Python writes for each element.
        later = steps[steps.index(python[0]) + 1 :] if python else []
        reads_state = bool(self.variables) or any(step.operation.live for step in later)
        self._calls_python |= bool(python)  # The path that did may have gone with the tapes.
        self._order_is_kept = python == leading and not reads_state
        self.tapes = {**self.tapes, signature: tape}

    def _give_up(self, reason: str, has_effects: bool) -> None:
        self.refusal = self.refusal or reason
        # A path that was never watched may have them, and none will be watched from now on.
        self.has_effects = has_effects or not self.is_quiet
        self._drop_tapes()

    def _drop_tapes(self) -> None:
        self.tapes, self.generation = {}, self.generation + 1

    def keep_current(self) -> None:
        """Drops the tapes if something that they take for a constant has changed."""
        self.binding.look()
        if self._version != self.binding.version:
            self._version, self._changes_outside = self.binding.version, self._changes_outside + bool(self.tapes)
            self._drop_tapes()
            if self._changes_outside > _FORGIVEN:
                self._give_up("something that it uses keeps changing", True)

    # Replaying.

    def replay(
        self, structure: Any, columns: Sequence[Column], call: Call, direct: Direct
    ) -> tuple[list[Finished], set[int]]:
        """The results of the rows whose paths are known, as columns; and the rows for which an operation raised."""
        samples = [column.sample() for column in columns]
        tape = self._optimised_tape(_signature(nest.pack(structure, samples)))
        if tape is None:
            return [], set()
        given = [column for column, sample in zip(columns, samples) if sample is not None]
        rows, replay = np.arange(len(call.path)), Replay(self, call.global_seed, direct)
        direct.rewind()
        finished = replay.play(tape, Group(dict(enumerate(given)), call.path, rows, rows), call.stage_seed)
        self.steps, self.loops_by_rows = int(replay.steps), replay.loops_by_rows
        self._rows_replayed += sum(len(part.places) for part in finished)
        owner = Owner(self._held() | self._on_tapes | replay.lent)
        return [part._replace(leaves=_own_leaves(part, owner)) for part in finished], replay.failed

    def _optimised_tape(self, signature: Hashable) -> Tape | None:
        if (tape := self.tapes.get(signature)) is None:
            return None
        if (known := self._optimised.get(signature)) is None or known[0] is not tape:
            known = self._optimised[signature] = tape, optimised(simplified(tape))
        return known[1]

    # Functions that are bound inside this one.

    def inner(self, function: Callable[..., Any], builds_datasets: bool) -> Program:
        """One program serves all the copies of a function that an `interleave` makes, so they share chunks."""
        fresh: list[Any] = []
        key = _likeness(function, self.binding.reach, fresh, 6), builds_datasets
        found = self._inner.get(key)
        if found is None or (fresh and found.may_write):
            found = Program(function, builds_datasets)
            self._inner = {**dict(list(self._inner.items())[1 - _INNER_PROGRAMS :]), key: found}
        found.opened = self.opened
        return found


@functools.cache
def _listen_for_opened_files() -> None:
    def listen(event: str, arguments: tuple[Any, ...]) -> None:
        opened = getattr(getattr(CURRENT.get(), "program", None), "opened", None) if event in _READS else None
        if (
            opened is None
            or isinstance(arguments[0], int)
            or sys._getframe(1).f_code.co_filename.startswith("<frozen i")
        ):
            return
        path, writes = os.fsdecode(arguments[0] or "."), event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not writes and is_users_file(path) and not path.endswith(".py") and not path.startswith(("/proc", "/sys")):
            opened.add(path)

    sys.addaudithook(listen)


def _likeness(value: Any, known: Reach, fresh: list[Any], depth: int) -> Any:
    """Equal for values that were made alike. `fresh` collects the new containers among them."""
    kind = type(value)
    if kind in SCALARS:
        return kind, value
    if not depth or id(value) in known.holders or id(value) in known.leaves:
        return id(value)
    if isinstance(value, (tuple, list, dict)) and len(value) < 256:
        slots = value if isinstance(value, dict) else dict(enumerate(value))
        fresh += [] if isinstance(value, tuple) else [value]
    elif (package_of(value) == OURS and not getattr(value, "__closure__", None)) or not (slots := slots_of_code(value)):  # type: ignore[assignment]
        return id(value)
    parts = [(key, _likeness(item, known, fresh, depth - 1)) for key, item in slots.items()]
    return getattr(value, "__code__", kind), *parts


def _signature(element: Any) -> Any:
    if (kind := type(element)) is torch.Tensor:
        return kind
    if not nest.is_nested(element):
        return kind_of(element)
    return kind, tuple(element) if isinstance(element, dict) else None, *map(_signature, nest.children(element))


def _as_leaf(value: Any) -> Any:
    if value is None or (is_recordable(value) and not hasattr(type(value), "is_live")):
        return value
    return convert_to_tensor(value)


def _tensors_reached(reach: Reach) -> list[torch.Tensor]:
    """The parts of ragged and sparse constants too."""
    holders = reach.holders.values()
    items = (holder.then[key] for holder in holders for key in holder.entered)
    parts = tensors_in(tuple(item for item in items if issubclass(type(item), Composite)))
    return parts + [holder.value for holder in holders if isinstance(holder.value, torch.Tensor)]


def _own_leaves(part: Finished, owner: Owner) -> list[Column]:
    """Some rows' results as columns, in which no leaf shares memory with another or with a constant."""
    recipes = [leaf.pending if isinstance(leaf, Column) else None for leaf in part.leaves]
    unmade = [recipe.node for recipe in recipes if recipe and not recipe.is_made]
    return [
        leaf if recipe and unmade.count(recipe.node) == 1 else _own(leaf, len(part.places), owner)
        for leaf, recipe in zip(part.leaves, recipes)
    ]


def _own(value: Any, count: int, owner: Owner) -> Column:
    if count == 1 and type(value) is torch.Tensor and value.nbytes < LARGE_ROW:
        value = Stacked(value.unsqueeze(0))
    column: Any = as_column(value, count)
    if isinstance(column, (Listed, VaryingInside)):
        return Listed([packed(x) if _is_scattered(x) else owner.owned(x) for x in column.rows()])
    if type(column) not in (Stacked, Varying) or not isinstance(values := column.values, torch.Tensor):
        return column
    if _is_scattered(values):
        values = packed(values)
    elif column is not value or not owner.claims(values):
        values = values.clone()
    return Stacked(values) if type(column) is Stacked else Varying(values, column.splits)


def _is_scattered(value: Any) -> bool:
    return torch.is_tensor(value) and not value.is_contiguous()


def _before_any_fork(tape: Tape) -> list[Any]:
    steps: list[Any] = []
    for step in tape.steps:
        steps.append(step)
        if step.tapes and isinstance(step, Operate):
            break
    return steps


def _results(tape: Tape) -> list[Any]:
    return [tape.result, *(result for step in tape.steps for inner in step.tapes for result in _results(inner))]


def _innermost(error: BaseException) -> list[str]:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    return [where] if traceback is not None and (where := effects.place(traceback.tb_frame)) else []
