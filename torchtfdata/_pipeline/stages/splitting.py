"""`take` and `skip` that split one shuffled dataset. The parts keep their members for good, and still reshuffle."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Pair, Seed, distinct_pairs
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.streams import Stream, limit
from torchtfdata._pipeline.stages.selecting import Skip, Take
from torchtfdata._pipeline.stages.shuffling import Shuffle, shuffled
from torchtfdata._values.draws import fold
from torchtfdata._values.processes import Named

_END = 1 << 62
_GROUPS_SHUFFLED = 1024  # The buffer, where the split is not made right on a shuffle.


class Pin(NamedTuple):
    """A part has the elements from `first` to `stop` in the order of `epoch`."""

    first: int
    stop: int
    epoch: int


class Part(Named):
    """The positions that some takes and skips select from the stage that they are made on.

    Attributes:
        parent: The part that it is selected from, if any.
        epochs: The first two in which it was read while it had no pin.
        pin: Set once a complementary part has been made.
    """

    def __init__(self, first: int, stop: int, parent: Part | None) -> None:
        super().__init__()
        self.first, self.stop, self.parent = first, stop, parent
        self.epochs: list[int] = []
        self.pin: Pin | None = None

    def overlaps(self, other: Part) -> bool:
        return self.first < other.stop and other.first < self.stop

    def complements(self, other: Part) -> bool:
        """A look at a few elements does not complement a skip far beyond them."""
        early, late = sorted((self, other), key=lambda part: part.first)
        return early.stop <= late.first <= 2 * early.stop and (self.parent is None or self.parent.overlaps(other))

    def note_read(self, epoch: int) -> None:
        if self.pin is None and epoch not in self.epochs and len(self.epochs) < 2:
            self.epochs.append(epoch)


def _hands_on(stage: Stage) -> bool:
    """Whether positions in the stage's output follow from those in its input by arithmetic."""
    return isinstance(stage, (Take, Skip)) or (getattr(stage, "stride", None) is not None and not stage.keeps_elements)


def _base_of(stage: Stage) -> Stage:
    while _hands_on(stage):
        stage = stage.inputs[0]
    return stage


def ordering_stages(stage: Stage, anew: bool) -> Iterator[Any]:
    """Those that give the elements a random order: a new one in each pass, or else any."""
    if not (anew and stage.keeps_elements):
        if (
            getattr(stage, "each_iteration", None) in (True, anew)
            and getattr(stage, "seed", None)
            and getattr(stage, "size", 2) > 1
        ):
            yield stage
        for source in stage.inputs:
            yield from ordering_stages(source, anew)


def leading_seed(stage: Stage) -> Seed:
    """For a take or skip with a part: the seed whose epoch tells one order of its input from another."""
    return next(ordering_stages(stage, anew=True)).seed


def part_for(source: Stage, first: int, count: int | None) -> Part | None:
    """The part that `count` elements of `source` from `first` on are, or None if they are the same in every pass."""
    for stage in ordering_stages(source, anew=False):
        stage.seed.for_all_ranks |= not stage.each_iteration
    base, scale, stage = _base_of(source), 1, source
    if base.endless or next(ordering_stages(base, anew=True), None) is None:
        return None
    while stage is not base and getattr(stage, "part", None) is None:
        scale, stage = scale * (getattr(stage, "stride", None) or 1), stage.inputs[0]
    parent: Part | None = getattr(stage, "part", None)
    begin = (parent.first if parent else 0) + first * scale
    stop = min(parent.stop if parent else _END, math.inf if count is None else begin + count * scale)
    family: dict[Any, Part] = vars(base).setdefault("_parts", {})
    if (key := (begin, stop, parent and parent.name)) not in family:
        part = Part(begin, int(stop), parent)
        _pin(part, list(family.values()), base)
        family[key] = part
    return family[key]


def _pin(new: Part, others: list[Part], base: Stage) -> None:
    pinned = [part for part in others if part.complements(new)]
    pinned += [new] * any(new.complements(part) for part in others)
    epochs = {part.pin.epoch for part in others if part.pin} or {e for part in pinned for e in part.epochs}
    if len(epochs) > 1 and any(part.stop - part.first > 1 for part in pinned if part.epochs):
        raise ValueError(
            "this take or skip complements one that has been read under several shuffles already, so the two parts "
            "would share examples. Make both parts before reading either."
        )
    for part in pinned:
        part.pin = part.pin or Pin(part.first, part.stop, max(epochs, default=0))
        for stage in ordering_stages(base, anew=False):
            stage.seed.for_all_ranks = True


def with_pin(stage: Stage, pin: Pin) -> Stage:
    """A take or skip whose input keeps the order of one epoch."""
    if _hands_on(stage):
        return stage.with_inputs([with_pin(stage.inputs[0], pin)])
    return Pinned(stage.input if isinstance(stage, Pinned) else stage, pin)  # A part of a part has a narrower one.


@dataclasses.dataclass(frozen=True, eq=False)
class Pinned(Unary):
    """Runs its input as in one epoch, and shuffles the part that is read from it anew for each pass."""

    pin: Pin

    affects_elements = False

    def describe(self) -> str:
        return "-- split: this part keeps its members, and is shuffled by itself --"

    def length(self, inputs: Any) -> int:
        return inputs[0]

    def open(self, ctx: Context, start: int) -> Stream:
        first, stop, epoch = self.pin
        now = ctx.pairs[self.seeds.index(leading_seed(self))]
        drift = 0 if (now.epoch, ctx.key) == (epoch, 0) else fold(ctx.key, now.epoch)
        pairs = distinct_pairs(self.seeds, [Pair(seed.value, epoch) for seed in self.seeds])

        def part(position: int) -> Stream:
            held_still: dict[str, Any] = {"pairs": pairs, "key": 0, "turn": 0, "drift": drift or ctx.drift}
            stream = self.read(ctx, first + position, shuffled=ctx.shuffled or bool(drift), **held_still)
            return limit(stream, stop - first - position)

        if not drift:
            return part(start - first)
        size = self.input.size if isinstance(self.input, Shuffle) else _GROUPS_SHUFFLED
        return shuffled(part, fold(now.seed ^ ctx.salt, drift), size, start - first)
