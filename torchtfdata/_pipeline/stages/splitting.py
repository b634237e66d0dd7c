"""Splits of one shuffled dataset by position. The parts keep their members for good, and still reshuffle.

A part is a range, from `take` and `skip`; or what a *sieve* lets through: a `shard`, a `window` with gaps, or a
`filter` after `enumerate`.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Pair, Seed, distinct_pairs
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.streams import Stream, limit
from torchtfdata._pipeline.blocks.traits import Demand
from torchtfdata._pipeline.stages.combining import Enumerate
from torchtfdata._pipeline.stages.filtering import Filter
from torchtfdata._pipeline.stages.origins import Recipe
from torchtfdata._pipeline.stages.selecting import Shard, Skip, Take
from torchtfdata._pipeline.stages.shuffling import Shuffle, shuffled
from torchtfdata._pipeline.stages.windows import Window
from torchtfdata._values.call import CURRENT
from torchtfdata._values.draws import fold
from torchtfdata._values.processes import Named

_END = 1 << 62
_LOOK = 16  # So few elements may be taken only to be looked at.
_GROUPS_SHUFFLED = 1024  # The buffer, where the split is not made right on a shuffle.


class Pin(NamedTuple):
    """A part has the elements from `first` to `stop` in the order of `epoch`."""

    first: int
    stop: int
    epoch: int


class Comb(NamedTuple):
    """`width` positions in a row, from `first` on and again after each `period`."""

    first: int
    width: int
    period: int

    def misses(self, other: Comb) -> bool:
        common = math.gcd(self.period, other.period)
        return self.width <= (other.first - self.first) % common <= common - other.width


class Part(Named):
    """The positions that some stages select from the one that they are made on.

    Attributes:
        parent: The part that it is selected from, if any.
        sieve: What picks among those from `first` to `stop`, if anything: a comb, or the hash of a predicate.
        epochs: The first two in which it was read while it had no pin.
        pin: Set once a complementary part has been made.
    """

    def __init__(self, first: int, stop: int, parent: Part | None, sieve: Comb | str | None) -> None:
        super().__init__()
        self.first, self.stop, self.parent, self.sieve = first, stop, parent, sieve
        self.epochs: list[int] = []
        self.pin: Pin | None = None

    def overlaps(self, other: Part) -> bool:
        return self.first < other.stop and other.first < self.stop

    def complements(self, other: Part) -> bool:
        """A look at a few elements does not complement a skip far beyond them."""
        if isinstance(self.sieve, Comb) and isinstance(other.sieve, Comb):
            return self.overlaps(other) and self.sieve.misses(other.sieve)
        if self.sieve or other.sieve:
            return self.overlaps(other) and type(self.sieve) is type(other.sieve) and self.sieve != other.sieve
        early, late = sorted((self, other), key=lambda part: part.first)
        is_look = late.first > 2 * early.stop and early.stop - early.first <= _LOOK
        return early.stop <= late.first and not is_look and (self.parent is None or self.parent.overlaps(other))

    def note_read(self, epoch: int) -> None:
        if self.pin is None and epoch not in self.epochs and len(self.epochs) < 2:
            self.epochs.append(epoch)


def _hands_on(stage: Stage) -> bool:
    """Whether positions in the stage's output follow from those in its input by arithmetic."""
    has_stride = getattr(stage, "stride", None) is not None and not stage.keeps_elements
    return has_stride or isinstance(stage, (Take, Skip, Enumerate))


def _way_to_base(stage: Stage) -> list[Stage]:
    """From `stage` up to the one whose positions a part selects."""
    way = [stage]
    while _hands_on(way[-1]):
        way.append(way[-1].inputs[-1])
    return way


def _family_of(base: Stage) -> dict[Any, Part]:
    """The parts of `base`, and of its twins that the same calls have made of the same shuffle."""
    steps = []
    while len(base.inputs) == 1 and not isinstance(base, (Shuffle, Sifted)):
        steps.append(base.describe())
        base = base.inputs[0]
    return vars(base).setdefault("_parts", {}).setdefault(tuple(steps), {})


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
    """For a stage with a part: the seed whose epoch tells one order of its input from another."""
    return next(ordering_stages(stage, anew=True)).seed


def part_for(source: Stage, first: int, count: int | None, sieve: Comb | Filter | None = None) -> Part | None:
    """The part that `count` elements of `source` from `first` on are, or None if they are the same in every pass."""
    for stage in ordering_stages(source, anew=False):
        # Each rank may take a shard, and those make up the data only if all ranks have one order.
        stage.seed.for_all_ranks |= not stage.each_iteration or isinstance(sieve, Comb)
    *way, base = _way_to_base(source)
    if base.endless or next(ordering_stages(base, anew=True), None) is None or (sieve and CURRENT.get()):
        return None
    scale, parent = 1, None
    for stage in way:
        if parent := getattr(stage, "part", None):
            break
        scale *= getattr(stage, "stride", None) or 1
    begin = (parent.first if parent else 0) + first * scale
    stop = min(parent.stop if parent else _END, math.inf if count is None else begin + count * scale)
    picker: Any = sieve and (
        Comb(begin + sieve.first * scale, sieve.width * scale, sieve.period * scale)
        if isinstance(sieve, Comb)
        else Recipe.of(sieve.function).key
    )
    family = _family_of(base)
    if (key := (begin, stop, parent and parent.name, picker)) not in family:
        part = Part(begin, int(stop), parent, picker)
        _pin(part, list(family.values()), base)
        family[key] = part
    return family[key]


def as_part(stage: Shard | Window | Filter) -> Stage:
    """The stage, marked if it is a sieve on positions that change from pass to pass."""
    sieve: Comb | Filter | None
    if isinstance(stage, Filter):
        sieve = stage if any(isinstance(above, Enumerate) for above in _way_to_base(stage.input)) else None
    elif isinstance(stage, Shard):
        sieve = Comb(stage.index, 1, stage.shards)
    else:
        sieve = Comb(0, stage.size, stage.shift) if stage.step == 1 and stage.size < stage.shift else None
    part = sieve and part_for(stage.input, 0, None, sieve)
    return Sifted(stage, part) if part else stage


def _pin(new: Part, others: list[Part], base: Stage) -> None:
    pinned = [part for part in others if part.complements(new)]
    pinned += [new] * any(new.complements(part) for part in others)
    epochs = {part.pin.epoch for part in others if part.pin} or {e for part in pinned for e in part.epochs}
    if len(epochs) > 1 and any(part.stop - part.first > 1 for part in pinned if part.epochs):
        raise ValueError(
            "this part of a shuffled dataset complements one that has been read under several shuffles already, so the "
            "two would share examples. Make both parts before reading either."
        )
    for part in pinned:
        part.pin = part.pin or Pin(part.first, part.stop, max(epochs, default=0))
        for stage in ordering_stages(base, anew=False):
            stage.seed.for_all_ranks = True


def with_pin(stage: Stage, pin: Pin) -> Stage:
    """A stage with a part, made to select from the order of one epoch."""
    if isinstance(stage, Sifted):
        return stage.with_inputs([_with_whole_pin(stage.input, Pin(0, _END, pin.epoch))])
    return _with_range_pin(stage, pin)


def _with_range_pin(stage: Stage, pin: Pin) -> Stage:
    if _hands_on(stage):
        return stage.with_inputs([*stage.inputs[:-1], _with_range_pin(stage.inputs[-1], pin)])
    return Pinned(stage.input if isinstance(stage, Pinned) else stage, pin)  # A part of a part has a narrower one.


def _with_whole_pin(stage: Stage, pin: Pin) -> Stage:
    """Elements are shuffled again once they have their numbers, or have been picked."""
    if isinstance(stage, Filter) or getattr(stage, "stride", None) == 1:
        return stage.with_inputs([_with_whole_pin(stage.inputs[0], pin)])
    return Pinned(stage, pin)


def _buffer_of(stage: Stage) -> int:
    while isinstance(stage, (Shard, Enumerate)) or getattr(stage, "stride", None) == 1:
        stage = stage.inputs[-1]
    return stage.size if isinstance(stage, Shuffle) else _GROUPS_SHUFFLED


@dataclasses.dataclass(frozen=True, eq=False)
class Sifted(Unary):
    """Follows a sieve, and holds its part."""

    part: Part

    affects_elements = False

    @property
    def title(self) -> str:
        return self.input.title

    def describe(self) -> str:
        return "-- a part of a shuffled dataset, picked by position --"

    def length(self, inputs: Sequence[int]) -> int:
        return inputs[0]

    def cut_above(self, demand: Demand) -> Demand | None:
        return demand if isinstance(self.input, Filter) else None

    def open(self, ctx: Context, start: int) -> Stream:
        return self.read(ctx, start)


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
        return shuffled(part, fold(now.seed ^ ctx.salt, drift), _buffer_of(self.input), start - first)
