"""A dataset several times over, side by side: the tf.data service's "parallel_epochs"."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Stage
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.traits import Demand, Share, Traits
from torchtfdata._values.draws import fold


@dataclasses.dataclass(frozen=True, eq=False)
class Copies(Stage):
    """One pass over `source` for each of the `labels`, which readers divide. Passes differ as a repeat's do.

    Attributes:
        salt: That of the readers. It is kept from the source, where it would change the members of a split.
    """

    labels: Stage
    source: Stage
    salt: int = 0

    uncut_inputs = (1,)

    @property
    def inputs(self) -> Sequence[Stage]:
        return self.labels, self.source

    def with_inputs(self, inputs: Sequence[Stage], share: Share | None = None) -> Copies:
        salt = self.salt ^ share.salt if share else self.salt
        return dataclasses.replace(self, labels=inputs[0], source=inputs[1], salt=salt)

    def make_spec(self) -> Any:
        return self.source.spec

    def length(self, inputs: Sequence[int]) -> int:
        return INFINITE if inputs[1] == INFINITE else UNKNOWN

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True, reorders=True)

    def cut_above(self, demand: Demand) -> Demand | None:
        keeps_total = demand.share.among == "workers" and not demand.unit  # However they divide the labels.
        above = demand._replace(exact=demand.exact and not keeps_total).sifted()
        return above and above._replace(coarse=True)

    def open(self, ctx: Context, start: int) -> Stream:
        numbers = [int(number) for block in self.read(ctx, 0) for number in block.force().elements()]
        if len(numbers) == 1:
            return self._copy(ctx, numbers[0], start)
        return skip(_taking_turns([self._copy(ctx, number, 0) for number in numbers]), start)

    def _copy(self, ctx: Context, number: int, start: int) -> Stream:
        own = {"key": fold(ctx.key, number), "place": fold(ctx.place, -1 - number), "salt": ctx.salt ^ self.salt}
        return self.read(ctx, start, 1, pools=False, **own)


def _taking_turns(streams: Sequence[Stream]) -> Stream:
    feeds = collections.deque(map(Feed, streams))
    while feeds:
        yield from (feed := feeds.popleft()).fill(1)
        if feed.buffered:
            yield feed.take(1)
            feeds.append(feed)
