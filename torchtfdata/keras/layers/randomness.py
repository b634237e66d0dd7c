"""The draws of one call of a random layer."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.random import samplers
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT
from torchtfdata._values.devices import to_device

_calls: weakref.WeakKeyDictionary[Any, Iterator[int]] = weakref.WeakKeyDictionary()


def key_for(layer: Any) -> int:
    """The key of one call. Outside map functions a seeded layer counts its own calls, so equal seeds stay in step."""
    if layer.seed is None or CURRENT.get() is not None:
        return draws.next_key(layer.seed)
    return draws.fold(draws.seeded_key(None, layer.seed), next(_calls.setdefault(layer, itertools.count())))


def log_gamma(key: draws.Key, sizes: Any, alpha: torch.Tensor) -> torch.Tensor:
    """The logarithms of gamma draws, which for a small `alpha` would themselves round to zero."""
    unit = draws.uniform(draws.fold(key, 0), sizes, torch.float64, alpha.device)
    return samplers.gamma(draws.fold(key, 1), sizes, torch.float64, alpha + 1, 1).log() + (-unit).log1p() / alpha


class Draws:
    """Random values for a batch of `count` pictures, made on `device`.

    `key` is one key, or one for each element of a chunk; every element owns an equal run of the batch.
    Results have the batch as their first axis. Those of one number per picture have the shape
    [count, 1, 1, 1], to broadcast against the pictures.
    """

    def __init__(self, key: draws.Key, count: int, device: torch.device) -> None:
        self._key = key
        self._count = count
        self.per_element = count // np.size(key)
        self._device = device
        self._drawn = 0

    def _next_key(self) -> draws.Key:
        self._drawn += 1
        return draws.fold(self._key, self._drawn)

    def uniform(self, low: float = 0.0, high: float = 1.0, shared: bool = False) -> torch.Tensor:
        """With `shared`, all the pictures of one element get the same number."""
        unit = draws.uniform(self._next_key(), (1 if shared else self.per_element,), device=self._device)
        return (unit * (high - low) + low).expand(*unit.shape[:-1], self.per_element).reshape(self._count, 1, 1, 1)

    def on_host(self, low: float, high: float) -> float:
        """One number for the whole batch, for a draw that decides a shape."""
        return low + (high - low) * float(draws.uniform(self._next_key(), ()))

    def chance(self, low: float, high: float) -> torch.Tensor:
        """True with a probability that is itself drawn between `low` and `high`."""
        return self.uniform() < self.uniform(low, high)

    def sign(self) -> torch.Tensor:
        return torch.where(self.uniform() < 0.5, 1.0, -1.0)

    def normal(self, shape: Sequence[int]) -> torch.Tensor:
        """Values of `shape` for each picture."""
        values = draws.normal(self._next_key(), (self.per_element, *shape), device=self._device)
        return values.reshape(self._count, *shape)

    def span(self, length: torch.Tensor, size: int) -> torch.Tensor:
        """Which of `size` places lie in a run of `length` at a random start, in the shape [count, 1, size, 1]."""
        start = self.uniform() * (size - length)
        places = torch.arange(size, device=self._device)[:, None]
        return (start <= places) & (places < start + length)

    def partners(self, repeats: bool = False) -> torch.Tensor:
        """For each picture, the row of one from its own element, perhaps itself. Unless `repeats`, a permutation."""
        bits = draws.bits(self._next_key(), (self.per_element,), self._device).reshape(np.size(self._key), -1)
        places = bits % max(self.per_element, 1) if repeats else bits.argsort(-1)
        return (places + torch.arange(len(bits), device=self._device)[:, None] * self.per_element).flatten()

    def picture_keys(self) -> np.ndarray:
        """A key for each picture, for choices that the host must know."""
        keys = np.asarray(self._next_key(), np.uint64).reshape(-1, 1)
        return draws.fold(keys, np.arange(self.per_element)).ravel()

    def shares(self, parts: int, low: float, high: float) -> tuple[torch.Tensor, ...]:
        """Numbers that sum to 1, from a Dirichlet distribution whose concentration lies between `low` and `high`."""
        keys = self.picture_keys()  # On the host, since the gamma sampler looks at its values.
        alpha = low + (high - low) * draws.uniform(draws.fold(keys, 0), (1,), torch.float64)
        logs = log_gamma(draws.fold(keys, 1), (parts,), alpha)
        return to_device(logs.softmax(-1).float(), self._device)[:, None, None].split(1, -1)
