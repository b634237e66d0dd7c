"""`flat_map(Dataset.from_tensor_slices)`, which needs no dataset for each element."""

from __future__ import annotations

import dataclasses

from torchtfdata._pipeline.blocks.blocks import Columns, Computed, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.streams import Stream, settled, skip
from torchtfdata._pipeline.blocks.tables import Held
from torchtfdata._pipeline.stages.batching import merged_rows
from torchtfdata._pipeline.stages.interleaving import Interleave


@dataclasses.dataclass(frozen=True, eq=False)
class Flatten(Interleave):
    """Its landmarks are those of any `flat_map`, so either resumes from the other's."""

    def open(self, ctx: Context, start: int) -> Stream:
        done, _, _, number, *slot = ctx.landmark(start) or (0, 0, 0, 0)
        if slot:
            done, number = done - slot[2], slot[1]
        return skip(self._from(ctx, done, number), start - done)

    def _from(self, ctx: Context, done: int, first: int) -> Stream:
        for position, values in settled(self.read(ctx, first, shuffled=False), first):
            if isinstance(values, Fault):
                yield values
                continue
            ctx.note(done, 0, 0, position)
            for block in self._rows(ctx, position, values):
                done += len(block)
                yield block

    def _rows(self, ctx: Context, position: int, values: Computed) -> Stream:
        # A tuple would be the function's arguments.
        if isinstance(values, Columns) and type(values.structure) is not tuple and (rows := merged_rows(values)):
            yield Held(rows, passing=True).all_rows()
            return
        for number, element in enumerate(values.elements(), position):
            inner = self._inner(ctx, number, element)
            yield from [inner] if isinstance(inner, Fault) else self.stream_of(inner, 0)
