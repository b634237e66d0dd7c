"""The seed and the epoch count that each random stage owns."""

from __future__ import annotations

import multiprocessing.context
import secrets
from typing import Any, NamedTuple

from torchtfdata.values import draws
from torchtfdata.values.call import CURRENT
from torchtfdata.values.convert import as_int


class Pair(NamedTuple):
    """What one iteration of a random stage draws from."""

    seed: int
    epoch: int


class Seed:
    """Shared by every dataset derived from its stage, so each iteration of any of them is a new epoch.

    Attributes:
        value: The stage's seed.
        epoch: The epoch of the next iteration.
        given: Whether the user passed `seed=`.
        repeatable: Whether `value` comes out the same in every process.
        was_set: Whether `epoch` comes from `set_epoch`.
        name: Tells this object, and its copies in workers, from all others.
    """

    def __init__(self, seed: Any = None) -> None:
        call, global_seed = CURRENT.get(), draws.global_seed()
        self.given = seed is not None
        self.repeatable = self.given or global_seed is not None or call is not None
        if self.given:
            self.value = draws.seeded_key(global_seed, as_int(seed))
        elif call is not None:
            call.drawn += 1
            self.value = draws.fold(call.stage_seed, -call.drawn)
        else:
            self.value = draws.next_key()
        self.epoch = 0
        self.was_set = False
        self.name = secrets.token_hex(8)

    def __getstate__(self) -> dict[str, Any]:
        if multiprocessing.context.get_spawning_popen() is not None:
            return vars(self)
        return {**vars(self), "name": secrets.token_hex(8)}  # A copy counts its own epochs.
