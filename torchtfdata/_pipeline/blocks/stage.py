"""`Stage`: one node of the immutable tree that a dataset is."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from torchtfdata._pipeline.blocks.context import Context, Run
from torchtfdata._pipeline.blocks.seeds import Pair, Seed
from torchtfdata._pipeline.blocks.streams import Stream, limit, skip
from torchtfdata._pipeline.blocks.traits import Demand, Share, Traits
from torchtfdata._tape.code import place
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.composite import DatasetValue
from torchtfdata._values.draws import fold
from torchtfdata._values.processes import cached_property

INFINITE, UNKNOWN = -1, -2

S = TypeVar("S", bound="Stage")
Span = tuple[int, int]


def remaining_spans(spans: Sequence[Span], start: int) -> Iterator[Span]:
    """What is left of `spans` after their first `start` positions."""
    for first, stop in spans:
        if first + start < stop:
            yield first + start, stop
        start = max(0, start - (stop - first))


def _is_harmless(function: UserFunction, is_parallel: bool) -> bool:
    if not function.binds or (program := function.program).variables or program.in_order:
        return False
    return function.pure or is_parallel  # Or a path not yet taken might have effects, which must come on demand.


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    """Subclasses are frozen dataclasses. Open files and threads belong to the streams that they return."""

    name: str | None = dataclasses.field(default=None, kw_only=True)
    made_at: str = dataclasses.field(default_factory=lambda: place(sys._getframe()), kw_only=True)  # File and line.

    one_for_one: ClassVar[bool] = False  # Each input gives one output, whatever the others are.
    shown: ClassVar[tuple[str, ...]] = ()  # Fields that `explain` prints and that saved state is checked against.
    affects_elements: ClassVar[bool] = True  # False for stages that change only speed, place or reader.
    keeps_elements: ClassVar[bool] = False  # Later passes get the elements of the first.
    uncut_inputs: ClassVar[tuple[int, ...]] = ()  # A cut above the stage leaves these whole.
    remedy: ClassVar[str | None] = None  # If all readers repeat its work, and no cut could prevent that.

    # The tree.

    @property
    def inputs(self) -> Sequence[Stage]:
        return ()

    def with_inputs(self: S, inputs: Sequence[Stage], share: Share | None = None) -> S:
        """The same stage on other inputs; with `share`, on one reader's part of them."""
        raise NotImplementedError

    def walk(self) -> Iterator[Stage]:
        pending = [self]
        while pending:
            yield (stage := pending.pop())
            pending.extend(reversed(stage.inputs))

    @property
    def title(self) -> str:
        return type(self).__name__

    def describe(self) -> str:
        return f"{self.title}({', '.join(f'{field}={getattr(self, field)}' for field in self.shown)})"

    def identity(self) -> str:
        """Differs between stages, their inputs aside, that give different elements."""
        return self.describe()

    @cached_property
    def seeds(self) -> tuple[Seed, ...]:
        own = getattr(self, "seed", None)
        return (*([own] if own is not None else []), *(seed for stage in self.inputs for seed in stage.seeds))

    @property
    def functions(self) -> list[UserFunction]:
        """The user's, which this stage itself calls."""
        return [item for item in vars(self).values() if isinstance(item, UserFunction)]

    @cached_property
    def options(self) -> dict[str, Any]:
        return {name: value for stage in self.inputs for name, value in stage.options.items()}

    # What is known without running.

    @cached_property
    def spec(self) -> Any:
        return self.make_spec()

    def make_spec(self) -> Any:
        raise NotImplementedError

    @property
    def spec_is_free(self) -> bool:
        """Whether `spec` is known without calling a user's function."""
        return all(stage.spec_is_free for stage in self.inputs)

    @property
    def has_ragged_rows(self) -> bool:
        """Whether some dense leaves are rows of a ragged tensor, which batch into one again."""
        return any(stage.has_ragged_rows for stage in self.inputs)

    @cached_property
    def cardinality(self) -> int:
        return self.length([stage.cardinality for stage in self.inputs])

    def length(self, inputs: Sequence[int]) -> int:
        """The number of elements, given those of the inputs. Any of them may be INFINITE or UNKNOWN."""
        return UNKNOWN

    @property
    def countable(self) -> bool:
        """Whether `count` has an answer."""
        if self.cardinality != UNKNOWN:
            return self.cardinality >= 0
        return bool(self.inputs) and all(s.countable for s in self.inputs) and self.length([1] * len(self.inputs)) >= 0

    def count(self, ctx: Context) -> int:
        """The number of elements of a `countable` stage, for which it may scan files."""
        if self.cardinality >= 0:
            return self.cardinality
        return self.length([stage.count(self.context_for(ctx, i)) for i, stage in enumerate(self.inputs)])

    # What the planner asks.

    @cached_property
    def endless(self) -> bool:
        """Whether it goes on for ever, provided that it gives anything."""
        if self.cardinality != UNKNOWN:
            return self.cardinality == INFINITE
        passes_on = self.cut_above(Demand(Share(0, 2, "workers"), any_order=True, pools=True)) is not None
        return passes_on and any(stage.endless for stage in self.inputs)

    def traits(self, strict: bool = False) -> Traits:
        """`strict` is whether `ignore_errors` follows."""
        known = vars(self).setdefault("_traits", {})
        if strict not in known:
            known[strict] = self.traits_after(Traits.of([stage.traits(strict) for stage in self.inputs]), strict)
        return known[strict]

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        """The stage's traits, given those of its inputs."""
        return above

    def cut_above(self, demand: Demand) -> Demand | None:
        """What a cut between readers above this stage must respect, or None if there can be none."""
        return demand if self.one_for_one else None

    def divides_itself(self, demand: Demand) -> bool:
        """Whether readers should take ranges of its output, each of which costs about its share of the work."""
        return False

    # Running.

    def may_run_ahead(self) -> bool:
        """Whether nothing could tell if it was read early, by another thread. That may show only after some calls."""
        is_parallel = bool(getattr(self, "parallel_calls", None))
        return all(_is_harmless(function, is_parallel) for function in self.functions) and all(
            stage.may_run_ahead() for stage in self.inputs
        )

    def swaps_randomness(self) -> bool:
        """Whether running it swaps the global random state, which a background thread must not do."""
        return any(stage.swaps_randomness() for stage in self.inputs)

    def stream(self, ctx: Context) -> Stream:
        """All the elements. A stage defines this, or `open` if it can start anywhere."""
        raise NotImplementedError

    def open(self, ctx: Context, start: int) -> Stream:
        """The elements from position `start` on. Starting and resuming both come here."""
        return skip(self.stream(ctx), start)

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        """One reader's part: the elements in `spans`, from the `start`th of those on.

        A stage may take the spans in another order of its elements than `open`'s, if all readers do.
        """
        for first, stop in remaining_spans(spans, start):
            yield from limit(self.open(ctx, first), stop - first)

    def numbers(self, ctx: Context, spans: Sequence[Span]) -> np.ndarray:
        """The position in `open`'s order of each element that `portion` gives."""
        return np.concatenate([np.arange(0), *(np.arange(first, stop) for first, stop in spans)])

    @cached_property
    def _pair_bounds(self) -> list[int]:
        bounds = [len(self.seeds)]
        for stage in reversed(self.inputs):
            bounds.append(bounds[-1] - len(stage.seeds))
        return bounds[::-1]

    def context_for(self, ctx: Context, number: int = 0, **changes: Any) -> Context:
        """The context of input `number`."""
        pairs = ctx.pairs[self._pair_bounds[number] : self._pair_bounds[number + 1]]
        place = fold(ctx.place, number) if self.affects_elements and not ctx.inner else ctx.place
        return ctx._replace(**{"pairs": pairs, "place": place, "shortfall": None, **changes})

    def read(self, ctx: Context, start: int, number: int = 0, **changes: Any) -> Stream:
        """Opens input `number`."""
        stage, ctx = self.inputs[number], self.context_for(ctx, number, **changes)
        stream = stage.open(ctx, start)
        return stream if ctx.run.watch is None else ctx.run.watch(stage, ctx, stream)

    def inner_context(self, outer: Context, path: int) -> Context:
        """The context for this stage as a dataset inside another, with seeds from the outer element's path."""
        pairs = tuple(
            Pair(seed.value if seed.given is not None else fold(outer.seed, number), 0)
            for number, seed in enumerate(self.seeds)
        )
        return outer._replace(pairs=pairs, key=path, salt=0, turn=0, inner=True, pools=False, shortfall=None)

    def trial_context(self) -> Context:
        """For a look at the elements that uses up no epoch and is the same in every process."""
        return self.inner_context(Context(Run(self.options, in_worker=True), (Pair(0, 0),), shared=True), 0)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@dataclasses.dataclass(frozen=True, eq=False)
class Unary(Stage):
    """A stage with one input, whose spec it keeps unless it says otherwise."""

    input: Stage

    @property
    def inputs(self) -> Sequence[Stage]:
        return (self.input,)

    def with_inputs(self: S, inputs: Sequence[Stage], share: Share | None = None) -> S:
        return dataclasses.replace(self, input=inputs[0])  # type: ignore[call-arg]

    def make_spec(self) -> Any:
        return self.input.spec

    def length(self, inputs: Sequence[int]) -> int:
        return inputs[0] if self.one_for_one else UNKNOWN

    @property
    def stride(self) -> int | None:
        """How many inputs each output uses up, in order, if that is fixed."""
        return 1 if self.one_for_one else None


class StagedDataset(DatasetValue):
    """What lower layers know of `Dataset`."""

    _stage: Stage


Wrap = Callable[[Stage], Any]  # Makes a `Dataset`, for the stages that hand one to the user.
