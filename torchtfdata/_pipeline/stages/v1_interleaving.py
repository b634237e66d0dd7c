"""The order of the deprecated `parallel_interleave`. It resumes by replaying."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Generator, Iterator

from torchtfdata._pipeline.blocks.blocks import Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.traits import Demand
from torchtfdata._pipeline.stages.interleaving import Inner, Interleave


@dataclasses.dataclass(frozen=True, eq=False)
class ParallelInterleave(Interleave):
    """Unlike in `interleave`, when a dataset ends and none replaces it, the next gets only the rest of its block."""

    @property
    def title(self) -> str:
        return "ParallelInterleave"

    def divides_itself(self, demand: Demand) -> bool:
        return not demand.numbered and super().divides_itself(demand)

    def open(self, ctx: Context, start: int) -> Stream:
        return skip(self._in_turn(self._inners(ctx, 0)), start)

    def _admit(self, inners: Iterator[Inner | Fault], feeds: collections.deque[Feed]) -> Generator[Fault, None, bool]:
        """Opens the next dataset, last in line. Returns whether there was one."""
        for inner in inners:
            if isinstance(inner, Fault):
                yield inner
            else:
                feeds.append(Feed(self.stream_of(inner, 0)))
                return True
        return False

    def _in_turn(self, inners: Iterator[Inner | Fault]) -> Stream:
        feeds: collections.deque[Feed] = collections.deque()
        while len(feeds) < self.cycle and (yield from self._admit(inners, feeds)):
            pass
        within = 0
        while feeds:
            yield from feeds[0].fill(1)
            if count := min(feeds[0].buffered, self.block - within):
                yield feeds[0].take(count)
                within = (within + count) % self.block
                feeds.rotate(0 if within else -1)
            else:
                feeds.popleft()
                if (yield from self._admit(inners, feeds)):
                    within = 0
