"""Streams of blocks, and the few ways in which stages read them."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator

from torchtfdata._pipeline.blocks.blocks import MAX_PIECE, Block, Computed, Fault, join
from torchtfdata._pipeline.blocks.threads import stop_if_abandoned
from torchtfdata._values.errors import OpError

# A stream holds no empty block, other than faults. Closing it (or dropping it) ends its threads and files.
Stream = Iterator[Block]

_MOST_IN_TURN = 16


def skip(stream: Stream, count: int) -> Stream:
    """Passes over `count` elements. Faults among them still come: a lost file would shift every position."""
    for block in stream:
        if isinstance(block, Fault):
            yield block
        elif len(block) > count:
            yield block.take(slice(count, None)) if count else block
            count = 0
        else:
            count -= len(block)


def limit(stream: Stream, count: int) -> Stream:
    """At most `count` elements, reading no further than the last of them."""
    while count > 0 and (block := next(stream, None)) is not None:
        yield block.take(slice(count)) if len(block) > count else block
        count -= len(block)


def gathered(stream: Stream, wanted: Callable[[Block], int]) -> Stream:
    """In blocks of `wanted(latest)` elements or more. That may only double each time, so the first come soon."""
    parts: list[Block] = []
    most = 16
    for block in stream:
        parts += [] if isinstance(block, Fault) else [block]
        if parts and (isinstance(block, Fault) or sum(map(len, parts)) >= min(most, wanted(block))):
            most, whole, parts = min(2 * most, MAX_PIECE), join(parts), []
            yield whole
        if isinstance(block, Fault):
            yield block
    if parts:
        yield join(parts)


def pieces(stream: Iterable[Block], pooled: bool = False) -> Stream:
    """The stream in blocks that are small enough to compute at once; if `pooled`, by one thread where that suits."""
    for block in stream:
        first, total = 0, len(block)
        if total <= 1:
            yield block
            continue
        while first < total:
            if block.serial:
                for piece in block.take(slice(first, first + _MOST_IN_TURN)).in_turn():
                    first += 1
                    yield piece
                continue
            size = min(block.grain, MAX_PIECE)  # Asked anew: a map learns its grain.
            if pooled and block.suits_threads:
                size = min(size, max(1, block.grain // block.threads))
            yield block if size >= total and not first else block.take(slice(first, first + size))
            first += size


def settled(stream: Stream, position: int = 0) -> Iterator[tuple[int, Computed | Fault]]:
    """Computes a stream. Yields runs of good elements, each with its position, and a fault for each failure."""
    for block in pieces(stream):
        stop_if_abandoned()
        if isinstance(block, Fault):
            yield position, block
            continue
        for row, run in without_failures(block.force()):
            yield position + row, run
        position += len(block)


def without_failures(values: Computed) -> Iterator[tuple[int, Computed | Fault]]:
    failed = values.failures()
    if not failed:
        yield 0, values
        return
    first, items = 0, values.elements()
    for row in [*failed, len(values)]:
        if first < row:
            yield first, values.take(slice(first, row))
        if row < len(values):
            yield row, Fault(items[row].error)
        first = row + 1


class Feed:
    """Reads a stream in portions of any size."""

    def __init__(self, stream: Stream, consumed: int = 0) -> None:
        self._stream = stream
        self._blocks: collections.deque[Block] = collections.deque()
        self.buffered = 0
        self.consumed = consumed
        self.ended = False

    def pull(self) -> Fault | None:
        """Reads one more block, and returns it if it is a fault."""
        block = next(self._stream, None)
        if block is None:
            self.ended = True
        elif isinstance(block, Fault):
            return block
        else:
            self._blocks.append(block)
            self.buffered += len(block)
        return None

    def fill(self, count: int) -> Iterator[Fault]:
        """Reads until `count` elements are at hand or the stream ends, and yields the faults on the way."""
        while self.buffered < count and not self.ended:
            if (fault := self.pull()) is not None:
                yield fault

    def drop(self, count: int) -> None:
        if count:
            self.take(count)

    def take(self, count: int) -> Block:
        """The next `count` elements, which must be at hand."""
        self.buffered -= count
        self.consumed += count
        parts = []
        while count:
            block = self._blocks.popleft()
            if len(block) > count:
                self._blocks.appendleft(block.take(slice(count, None)))
                block = block.take(slice(count))
            parts.append(block)
            count -= len(block)
        return join(parts)


def ending_in_fault(stream: Stream) -> Stream:
    """For a source that raises at damage: the error becomes its last item, so that the next file can follow."""
    try:
        yield from stream
    except GeneratorExit:  # That may come as the interpreter ends, when the name below is gone.
        raise
    except OpError as error:
        if error.ends_pass:
            raise
        yield Fault(error)
