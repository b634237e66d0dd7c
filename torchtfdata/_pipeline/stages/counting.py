"""`counted()`: the length of record files, found now."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import UNKNOWN, Span, Stage
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.stages.selecting import AssertCardinality, Shard, Skip, Take
from torchtfdata._pipeline.stages.shuffling import Shuffle
from torchtfdata._values.errors import FailedPreconditionError


@dataclasses.dataclass(frozen=True, eq=False)
class Counted(AssertCardinality):
    """Stands right below the files, and lets readers divide them as they would without it."""

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Stage:  # type: ignore[override]
        return super().with_inputs(inputs) if share is None else inputs[0]

    def cut_above(self, demand: Demand) -> Demand | None:
        return None if demand.exact else demand

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        if (found := self.input.count(self.context_for(ctx))) != self.expected:
            raise self._mismatch(found)
        return self.input.portion(self.context_for(ctx), spans, start)

    def numbers(self, ctx: Context, spans: Sequence[Span]) -> np.ndarray:
        return self.input.numbers(self.context_for(ctx), spans)

    def _mismatch(self, found: object) -> FailedPreconditionError:
        return FailedPreconditionError(
            f"counted() found {self.expected} elements, but now there are {found}. "
            "Build the dataset again after its files have changed."
        )


def counted(stage: Stage) -> Stage:
    """The same tree, with a known length."""
    if stage.cardinality != UNKNOWN:
        return stage
    if any(hasattr(part, "share") for part in stage.walk()):
        raise TypeError("call counted() before distribute()")
    if stage.inputs and stage.length([1] * len(stage.inputs)) != UNKNOWN:
        return stage.with_inputs([counted(source) for source in stage.inputs])
    if not stage.countable:
        raise TypeError(
            f"only a whole pass could count the elements of {stage.describe()} at {stage.made_at}. "
            "If you know their number, assert_cardinality declares it."
        )
    if not getattr(stage, "has_steady_sizes", True) or any(map(_picks_at_random, stage.walk())):
        raise TypeError(
            f"{stage.describe()} at {stage.made_at} may read other files in each epoch, so it has no length"
        )
    ctx = stage.trial_context()
    try:
        return Counted(stage, stage.count(ctx))
    finally:
        ctx.run.close()


def _picks_at_random(stage: Stage) -> bool:
    return isinstance(stage, (Take, Skip, Shard)) and any(isinstance(part, Shuffle) for part in stage.walk())
