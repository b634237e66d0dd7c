"""The seed and the epoch count that each random stage owns."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT
from torchtfdata._values.convert import as_int
from torchtfdata._values.processes import Named

_from_torch = draws.TorchStream(4)


class Pair(NamedTuple):
    """What one iteration of a random stage draws from."""

    seed: int
    epoch: int


def _torch_seed() -> int:
    """A DataLoader gives each worker a seed of its own, but the pipelines that they build must agree."""
    worker = torch.utils.data.get_worker_info()
    return torch.initial_seed() if worker is None else worker.seed - worker.id


class Seed(Named):
    """Shared by every dataset derived from its stage, so each iteration of any of them is a new epoch.

    Without `seed=` or `tf.random.set_seed`, it follows `torch.manual_seed` and the rank. If torch has not been seeded
    when the stage is built, the seed at its first use counts: trainers seed after they are given the dataset.

    Attributes:
        given: What the user passed as `seed=`, or None.
        source: The seeds that the user has set and that `value` follows from; None if it is random.
        for_all_ranks: It decides which elements a part of the data has, so it must not depend on the rank.
        epoch: The epoch of the next iteration.
        was_set: Whether `epoch` comes from `set_epoch`.
        used: Whether it has given elements.
        follows_torch: Nothing but torch's seed has gone into it.
        is_random: Its value was fixed with no seed to go by, so another run has another.
    """

    def __init__(self, seed: Any = None) -> None:
        super().__init__()
        call, global_seed = CURRENT.get(), draws.global_seed()
        self.given = None if seed is None else as_int(seed)
        self._value: int | None = None
        self._key: int | None = None
        if self.given is not None:
            self._value = draws.seeded_key(global_seed, self.given)
        elif call is not None:
            call.drawn += 1
            self._value = draws.fold(call.stage_seed, -call.drawn)
        elif global_seed is not None:
            self._value = draws.next_key()
        elif draws.torch_seeding() is not None:
            self._key = _from_torch.next_key(_torch_seed())
        self.source: Any = [self.given, global_seed] if self._key is None else [_torch_seed()]
        if self._value is None and self._key is None:
            self.source = None
        self.epoch, self.follows_torch = 0, self._value is None
        self.for_all_ranks = self.was_set = self.used = self.is_random = False

    @property
    def value(self) -> int:
        return self.settle()

    @value.setter
    def value(self, value: int) -> None:
        self._value = value

    def settle(self) -> int:
        """Fixes the value now, if it was waiting for its first use."""
        if self._value is None:
            key = _from_torch.next_key(_torch_seed()) if self._key is None else self._key
            self._value = draws.fold(key, 0 if self.for_all_ranks else draws.process_rank())
            self.is_random = self._key is None and draws.torch_seeding() is None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        if torch.utils.data.get_worker_info() is None:  # A worker leaves that to the process that owns the seed.
            self.settle()
        return vars(self)


def distinct_pairs(seeds: Sequence[Seed], pairs: Sequence[Pair]) -> tuple[Pair, ...]:
    """A dataset that occurs twice in a tree is shuffled differently in each place, as in TensorFlow."""
    seen: collections.Counter[int] = collections.Counter()
    result = []
    for seed, pair in zip(seeds, pairs):
        result.append(pair._replace(seed=draws.fold(pair.seed, seen[id(seed)])) if seen[id(seed)] else pair)
        seen[id(seed)] += 1
    return tuple(result)
