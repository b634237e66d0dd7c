"""`shuffle`: keeps the length, and moves pending elements through a buffer.

Step `t` emits slot `hash(key, t) % size` and refills it with input `size + t`. When the input
ends, what is left leaves in a keyed order. All of it is done on arrays of positions.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Generator, Sequence

import numpy as np

from torchtfdata._pipeline.blocks.blocks import MAX_BLOCK, Block, Fault, join
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.traits import Share, Traits
from torchtfdata._values.draws import DREW, fold

WHOLE = 1 << 62

# Each round of steps rebuilds the buffer, so it takes at least this fraction of it,
_MIN_FRACTION = 64
# and up to a whole buffer's worth if that comes within this many blocks.
_CHEAP_BLOCKS = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Shuffle(Unary):
    size: int
    seed: Seed
    each_iteration: bool = True
    sharers: int = 1  # The workers among which `size` is divided.

    shown = ("size", "each_iteration")
    one_for_one = True

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Shuffle:
        sharers = share.readers if share and share.among == "workers" else self.sharers
        return dataclasses.replace(self, input=inputs[0], sharers=sharers)

    @property
    def stride(self) -> None:
        return None

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(reorders=self.size > 1)

    def open(self, ctx: Context, start: int) -> Stream:
        if ctx.sources is not None:
            ctx.sources.add(DREW)
        key = fold(ctx.path, ctx.seed) if self.each_iteration else fold(self.seed.value, ctx.salt)
        return shuffled(lambda first: self.read(ctx, first, shuffled=True), key, -(-self.size // self.sharers), start)


def shuffled(source: Callable[[int], Stream], key: int, size: int, start: int) -> Stream:
    """From output `start` on, the shuffle of what `source(position)` opens."""
    # The input's length is not known, but any step up to `start - size` surely had a refill.
    step = max(0, start - size)
    return skip(_shuffled(source, key, size, step), start - step)


def _shuffled(source: Callable[[int], Stream], key: int, size: int, step: int) -> Stream:
    if step:
        holders = _holders(key, size, step)
        feed = Feed(source(int(holders.min())), int(holders.min()))
        buffer = yield from _collected(feed, holders)
    else:
        feed = Feed(block.loosened() for block in source(0))
        yield from feed.fill(size)
        buffer = feed.take(min(size, feed.buffered)).loosened() if feed.buffered else None
    if buffer is None:
        return
    while True:
        yield from feed.fill(max(1, size // _MIN_FRACTION))
        for _ in range(_CHEAP_BLOCKS):
            if feed.buffered < size and not feed.ended and (fault := feed.pull()) is not None:
                yield fault
        if not (steps := feed.buffered):
            break
        emitted, kept = _exchange(_slots(key, size, step, step + steps), size)
        both = join([buffer, feed.take(steps)])
        buffer, leaving, step = both.take(kept).loosened(), both.take(emitted), step + steps
        del both
        yield leaving
    yield buffer.take(np.argsort(fold(fold(key, -2), np.arange(len(buffer)))))


def _slots(key: int, size: int, first: int, stop: int) -> np.ndarray:
    slots = fold(key, np.arange(first, stop)) % np.uint64(size)
    return slots.astype(np.uint16 if size <= 1 << 16 else np.int64)  # NumPy radix-sorts 16-bit numbers.


def _exchange(slots: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """What the steps emit and what the slots then hold, as places in the buffer followed by the refills."""
    order = np.argsort(slots, kind="stable")
    ordered = slots[order].astype(np.int64)
    again = ordered[1:] == ordered[:-1]
    sources = ordered.copy()
    sources[1:][again] = size + order[:-1][again]
    emitted = np.empty(len(slots), np.int64)
    emitted[order] = sources
    last = np.append(~again, True)
    kept = np.arange(size)
    kept[ordered[last]] = size + order[last]
    return emitted, kept


def _holders(key: int, size: int, step: int) -> np.ndarray:
    """The input position in each slot before `step`, found by scanning the draws backwards."""
    holders = np.arange(size)
    while step and holders.min() < size:
        first = max(0, step - max(4 * size, MAX_BLOCK))
        np.maximum.at(holders, _slots(key, size, first, step), size + np.arange(first, step))
        step = first
    return holders


def _collected(feed: Feed, positions: np.ndarray) -> Generator[Fault, None, Block | None]:
    """The elements at `positions`, in that order; None if the input ends first."""
    order = np.argsort(positions)
    wanted, parts = positions[order], []
    while len(wanted):
        yield from feed.fill(1)
        if not feed.buffered:
            return None
        first = feed.consumed
        block = feed.take(min(feed.buffered, int(wanted[-1]) + 1 - first))
        if found := int(np.searchsorted(wanted, feed.consumed)):
            parts.append(block.take(wanted[:found] - first))
            wanted = wanted[found:]
    return join(parts).take(np.argsort(order))
