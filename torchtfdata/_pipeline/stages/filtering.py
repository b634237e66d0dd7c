"""Stages that look at values to decide what passes. They compute their input, and lose the length."""

from __future__ import annotations

import dataclasses
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Elements, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller, scalar_results
from torchtfdata._pipeline.blocks.probing import made_up, probe
from torchtfdata._pipeline.blocks.stage import Unary
from torchtfdata._pipeline.blocks.streams import Stream, gathered, settled, skip
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Demand, Traits
from torchtfdata._pipeline.blocks.witness import Witness
from torchtfdata._pipeline.stages.mapping import Calling, Producing
from torchtfdata._values import nest
from torchtfdata._values.composite import publish
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, copy_of, to_element
from torchtfdata._values.specs import common_spec, type_spec_from_value

# In TensorFlow these surface while the function is traced, so `ignore_errors` never hides them.
_MISTAKES = (NameError, AttributeError, TypeError, ImportError, SyntaxError, NotImplementedError, MemoryError)
_SUSPICIOUS_RUN = 1000  # Errors with no element yet.

Sieve = Callable[[int, Computed], Iterator[Block]]


def sifted(
    stage: Unary, ctx: Context, start: int, sieve: Sieve, wanted: Callable[[Block], int] | None = None, **changes: Any
) -> Stream:
    """What `sieve(position, values)` makes of each run of the stage's computed input, from output `start` on."""
    programs = [function.program for part in stage.walk() for function in part.functions if function.binds]

    def run(done: int, consumed: int) -> Stream:
        stream = stage.read(ctx, consumed, shuffled=False, **changes)
        for position, values in settled(stream if wanted is None else gathered(stream, wanted), consumed):
            if isinstance(values, Fault):
                yield values
                continue
            # What draws without a key gives other results from a landmark on, so the whole pass is replayed.
            if ctx.note_is_due(done) and not any(program.draws for program in programs):
                ctx.note(done, position)
            for block in sieve(position, values):
                done += len(block)
                yield block

    done, consumed = ctx.landmark(start) or (0, 0)
    return skip(run(done, consumed), start - done)


def _verdicts(caller: Caller, position: int, values: Computed) -> Iterator[tuple[int, list[bool], Fault | None]]:
    """Runs of a predicate's answers, each with its first row and the fault that ends it, if any."""
    answers, first = scalar_results(caller, values, position), 0
    for row, answer in enumerate(answers):
        if type(answer) is not bool:
            if type(answer) is not Failure:
                found = type_spec_from_value(answer)
                answer = caller.function.failure(ValueError(f"a predicate must return a scalar boolean, not {found}"))
            yield first, answers[first:row], Fault(answer.error)
            first = row + 1
    yield first, answers[first:], None


@dataclasses.dataclass(frozen=True, eq=False)
class Filter(Calling):
    def traits_after(self, above: Traits, strict: bool) -> Traits:
        traits = super().traits_after(above, strict)
        return traits.plus(works=traits.heavy)

    def cut_above(self, demand: Demand) -> Demand | None:
        return demand.sifted()

    def open(self, ctx: Context, start: int) -> Stream:
        caller = Caller(self.function, ctx)
        doubtful = not all(function.pure for part in self.walk() for function in part.functions if function.binds)
        what = f"the filter at {self.made_at}, whose answers may be random"
        witness = Witness(ctx, what) if doubtful and ctx.landmark(start) is None else None

        def sieve(position: int, values: Computed) -> Iterator[Block]:
            # A predicate with side effects is asked only when its answer is needed.
            for offset, part in enumerate(values.split(1) if caller.serial else [values]):
                for first, answers, fault in _verdicts(caller, position + offset, part.force()):
                    for answer in answers if witness else ():
                        witness.see(b"%d" % answer)  # type: ignore[union-attr]
                    if len(kept := first + np.flatnonzero(answers)) == len(part):
                        yield movable(part.force(), ctx.shuffled)
                    elif len(kept):
                        yield movable(part.take(kept).force())
                    if fault is not None:
                        yield fault

        def wanted(block: Block) -> int:
            """Small blocks are sifted together, as far as a batch has to read them anyway."""
            if ctx.shortfall is None or caller.serial or caller.program.variables or block.serial:
                return 1
            return min(block.grain, ctx.shortfall())

        yield from sifted(self, ctx, start, sieve, wanted)
        if witness:
            witness.end()


@dataclasses.dataclass(frozen=True, eq=False)
class TakeWhile(Calling):
    def traits_after(self, above: Traits, strict: bool) -> Traits:
        traits = super().traits_after(above, strict)
        return traits.plus(works=traits.heavy)

    def open(self, ctx: Context, start: int) -> Stream:
        done, consumed = ctx.landmark(start) or (0, 0)
        return skip(self._until_false(ctx, done, consumed), start - done)

    def _until_false(self, ctx: Context, done: int, consumed: int) -> Stream:
        caller = Caller(self.function, ctx)
        for position, values in settled(self.read(ctx, consumed), consumed):
            if isinstance(values, Fault):
                yield values
                continue
            ctx.note(done, position)
            for offset, part in enumerate(values.split(1) if caller.serial else [values]):
                for first, answers, fault in _verdicts(caller, position + offset, part.force()):
                    if count := [*answers, False].index(False):
                        done += count
                        yield movable(part.take(slice(first, first + count)).force())
                    if count < len(answers):
                        return
                    if fault is not None:
                        yield fault


@dataclasses.dataclass(frozen=True, eq=False)
class IgnoreErrors(Unary):
    log: bool = False

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return Traits.of([self.input.traits(True)]).plus(works=above.heavy)

    def cut_above(self, demand: Demand) -> Demand | None:
        return None if demand.exact else demand._replace(strict=True)

    def open(self, ctx: Context, start: int) -> Stream:
        dropped, last, delivered = 0, None, bool(start)
        for block in sifted(self, ctx, start, lambda _, values: iter([movable(values, ctx.shuffled)]), strict=True):
            if not isinstance(block, Fault) or isinstance(block.error, _MISTAKES):
                delivered = True
                yield block
                continue
            dropped, last = dropped + 1, block.error
            if self.log:
                logging.getLogger("torchtfdata").warning("ignore_errors dropped: %s", last)
            if dropped == _SUSPICIOUS_RUN and not delivered:
                _warn_of_nothing_left(dropped, last)
        if not delivered and 0 < dropped < _SUSPICIOUS_RUN and not ctx.inner:
            _warn_of_nothing_left(dropped, last)


def _warn_of_nothing_left(dropped: int, last: BaseException | None) -> None:
    warnings.warn(
        f"ignore_errors has hidden {dropped} errors and let no element through; the last: {last!r}", stacklevel=1
    )


@dataclasses.dataclass(frozen=True, eq=False)
class Unique(Unary):
    """Resumes by replaying, as its state is every value so far."""

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=above.heavy)

    def stream(self, ctx: Context) -> Stream:
        seen: set[Any] = set()
        for _, values in settled(self.read(ctx, 0)):
            if isinstance(values, Fault):
                yield values
                continue
            fresh = []
            for row, element in enumerate(values.elements()):
                check_unique_spec(type_spec_from_value(element) if not seen else None)
                key = bytes(element) if isinstance(element, bytes) else repr(element.tolist())
                if key not in seen:
                    seen.add(key)
                    fresh.append(row)
            if fresh:
                yield movable(values.take(np.array(fresh)))


def check_unique_spec(spec: Any) -> None:
    if spec is not None and getattr(getattr(spec, "dtype", None), "name", None) not in ("int32", "int64", "string"):
        raise TypeError(f"unique takes single tensors of int32, int64 or string, but got {spec}")


@dataclasses.dataclass(frozen=True, eq=False)
class Scan(Producing):
    """Keeps the length. Resumes by replaying, as its state may be any size."""

    initial_state: Any

    replays = False

    def length(self, inputs: Sequence[int]) -> int:
        return inputs[0]

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return super().traits_after(above, strict).plus(works=True)

    def make_spec(self) -> Any:
        def specs_after(state_spec: Any) -> Any:
            def step(element: Any) -> Any:
                arguments = nest.map_leaves(publish, (made_up(state_spec), element))
                return type_spec_from_value(self._checked(self.function.probed(*arguments)))

            return probe(self.input, self.function, step)

        state_spec = type_spec_from_value(self.initial_state)
        while (wider := common_spec(state_spec, (found := specs_after(state_spec))[0])) != state_spec:
            state_spec = wider
        return found[1]

    def _checked(self, result: Any) -> tuple[Any, Any]:
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError(f"a scan function must return (new_state, output), but returned {type(result).__name__}")
        return next_state(self.initial_state, result[0]), to_element(result[1])

    def stream(self, ctx: Context) -> Stream:
        state, path = copy_of(self.initial_state), ctx.path
        for position, values in settled(self.read(ctx, 0, shuffled=False)):
            if isinstance(values, Fault):
                yield values
                continue
            for row, element in enumerate(values.elements(), position):
                arguments = nest.map_leaves(publish, (state, element))
                result = self.function.call(arguments, fold(path, row), ctx.seed, self._checked)
                if type(result) is Failure:
                    yield Fault(result.error)
                else:
                    state = result[0]
                    yield Elements([copy_of(result[1])])  # The output often is the state.


def next_state(initial: Any, returned: Any) -> Any:
    """The new state of a `scan` or `reduce`, which must keep the first one's structure and dtypes."""
    state = to_element(tuple(returned) if isinstance(returned, list) and isinstance(initial, tuple) else returned)
    before, after = nest.flatten(initial), nest.flatten(state)
    if len(before) != len(after) or any(
        getattr(a, "dtype", None) != getattr(b, "dtype", None) for a, b in zip(before, after)
    ):
        raise TypeError(f"the state began as {type_spec_from_value(initial)} but became {type_spec_from_value(state)}")
    return state
