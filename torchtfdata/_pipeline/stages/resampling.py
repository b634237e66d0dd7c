"""`rejection_resample`: a filter whose odds depend on each element's class."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Fault, Zipped
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, skip, without_failures
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.stages.filtering import sifted
from torchtfdata._pipeline.stages.mapping import Calling, Map
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import draws
from torchtfdata._values.convert import convert, stack
from torchtfdata._values.errors import InvalidArgumentError

_PRIOR_COUNT = 10  # For each class, so that the first estimates are not wild.


@dataclasses.dataclass(frozen=True, eq=False)
class Resample(Calling):
    """With `initial` unknown it resumes by replaying, to count the classes again."""

    target: tuple[float, ...]
    initial: tuple[float, ...] | None

    shown = ("function", "target", "initial")

    @classmethod
    def checked(
        cls, source: Stage, function: UserFunction, seed: Seed, target: Any, initial: Any, name: str | None
    ) -> Resample:
        target, initial = (None if odds is None else tuple(convert(odds).tolist()) for odds in (target, initial))
        if initial is not None and len(initial) != len(target):
            raise ValueError(f"target_dist has {len(target)} classes, but initial_dist has {len(initial)}")
        return cls(source, function, seed, target, initial, name=name)

    def make_spec(self) -> Any:
        return Map(self.input, self.function, self.seed).spec, self.input.spec

    @property
    def spec_is_free(self) -> bool:
        return False

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return super().traits_after(above, strict).plus(works=True)

    def open(self, ctx: Context, start: int) -> Stream:
        caller, key = Caller(self.function, ctx), draws.fold(ctx.path, ctx.seed)
        counts = np.full(len(self.target), _PRIOR_COUNT)

        def sieve(position: int, values: Computed) -> Iterator[Block]:
            for row, labels in without_failures(caller.pending(values, position).force()):
                if isinstance(labels, Fault):
                    yield labels
                    continue
                classes, rows = stack(labels.elements()).cpu().numpy(), np.arange(len(labels))
                if classes.ndim != 1 or classes.min() < 0 or classes.max() >= len(counts):
                    raise InvalidArgumentError(
                        f"a class must be a scalar from 0 to {len(counts) - 1}, but got {classes}"
                    )
                seen = (
                    counts + np.cumsum(np.eye(len(counts), dtype=np.int64)[classes], 0)
                    if self.initial is None
                    else None
                )
                ratios = np.divide(self.target, np.maximum(self.initial if seen is None else seen, 1e-30))  # type: ignore[arg-type]
                odds = np.broadcast_to(ratios / ratios.max(-1, keepdims=True), (len(rows), len(counts)))[rows, classes]
                counts[:] = counts if seen is None else seen[-1]
                chances = draws.uniform(draws.fold(key, position + row + rows), (), torch.float64).numpy()
                if len(kept := np.flatnonzero(chances < odds)):
                    yield Zipped((None, None), [movable(labels.take(kept)), movable(values.take(row + kept))])

        return sifted(self, ctx, start, sieve) if self.initial else skip(sifted(self, ctx, 0, sieve), start)
