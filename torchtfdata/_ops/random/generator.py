"""`tf.random.Generator`."""

from __future__ import annotations

import enum
import functools
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.shaping import transpose
from torchtfdata._ops.random import stateless
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import has_effects, op
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import as_int, as_ints
from torchtfdata._values.dtypes import as_dtype, float32, int32, int64, uint64

_MASK = 2**64 - 1


class Algorithm(enum.Enum):
    """TensorFlow's names for its generators. They all name the same one here."""

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


def _state_size(alg: Any) -> int:
    return 2 if stateless.algorithm_number(alg) == Algorithm.THREEFRY.value else 3


def _words(state: Sequence[int]) -> Any:
    return publish(torch.from_numpy(np.array([word & _MASK for word in state], np.uint64).view(np.int64)))


def create_rng_state(seed: Any, alg: Any) -> Any:
    """A generator's state, as int64 words, from an integer of any size or from a vector."""
    size = _state_size(alg)
    words = [seed >> (64 * i) for i in range(size)] if isinstance(seed, int) else as_ints(seed)[:size]
    return _words([0] * (size - len(words)) + words)


def _seeds(state: tuple[int, ...]) -> torch.Tensor:
    """A seed for a stateless function; for a chunk, one for each element."""
    key, call = functools.reduce(draws.fold, state, 3), CURRENT.get()
    if call is not None:
        call.drawn += 1
        stage = 0 if call.global_seed is None else call.stage_seed  # With no global seed it comes from the OS.
        key = draws.fold(call.path, draws.fold(draws.fold(key, stage), call.drawn))
    return draws.bits(key, [2])


@op(vmap=False)
def _seed(state: tuple[int, ...]) -> Any:
    seeds = _seeds(state)
    return Stacked(seeds) if seeds.ndim == 2 else seeds


class Generator:
    """A stream of random numbers with a state of its own.

    A draw in a map function depends on that state, the epoch and the element's position, and
    leaves the state as it is. Workers, which each hold a copy, thus never repeat one another.
    Unless `tf.random.set_seed` was called, two maps that share a generator draw the same numbers
    for an element; give each one its own, from `split`.

    >>> first, second = tf.random.Generator.from_seed(1), tf.random.Generator.from_seed(1)
    >>> torch.equal(first.normal([2]), second.normal([2]))
    True
    """

    algorithm: int

    def __init__(self, copy_from: Generator | None = None, state: Any = None, alg: Any = None) -> None:
        if copy_from is not None:
            state, alg = copy_from.state, copy_from.algorithm
        if state is None or alg is None:
            raise ValueError("a Generator needs copy_from, or a state and an alg; Generator.from_seed makes those")
        self.algorithm = stateless.algorithm_number(alg)
        self._state = self._checked(state)

    def _checked(self, state: Any) -> tuple[int, ...]:
        words = as_ints(state)
        if len(words) != _state_size(self.algorithm):
            raise ValueError(f"the state must hold {_state_size(self.algorithm)} integers, but holds {len(words)}")
        return tuple(words)

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> Generator:
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Generator:
        alg = Algorithm.PHILOX if alg is None else alg
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Generator:
        return cls.from_seed(secrets.randbits(192), alg)

    @classmethod
    def from_key_counter(cls, key: Any, counter: Any, alg: Any) -> Generator:
        return cls(state=[*as_ints(counter), as_int(key)], alg=alg)

    @property
    def state(self) -> Any:
        return _words(self._state)

    @property
    def key(self) -> Any:
        return self.state[-1]

    @has_effects
    def reset(self, state: Any) -> None:
        if not probe_size():
            self._state = self._checked(state)

    def reset_from_seed(self, seed: Any) -> None:
        self.reset(create_rng_state(seed, self.algorithm))

    def reset_from_key_counter(self, key: Any, counter: Any) -> None:
        self.reset([*as_ints(counter), as_int(key)])

    def skip(self, delta: Any) -> Any:
        """Moves on as if `delta` calls had drawn, and returns the state from before."""
        before = self.state
        self.reset([self._state[0] + 256 * as_int(delta), *self._state[1:]])
        return before

    def _next_seed(self) -> Any:
        seed = _seed(self._state)
        if CURRENT.get() is None:
            self.skip(1)
        return seed

    def uniform(self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = float32, name: Any = None) -> Any:
        if minval is None and maxval is not None and as_dtype(dtype).is_integer:
            raise ValueError("uniform integers need both minval and maxval, or neither")
        return stateless.stateless_uniform(shape, self._next_seed(), minval, maxval, dtype)

    def uniform_full_int(self, shape: Any, dtype: Any = uint64, name: Any = None) -> Any:
        return self.uniform(shape, None, None, dtype)

    def normal(self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, name: Any = None) -> Any:
        return stateless.stateless_normal(shape, self._next_seed(), mean, stddev, dtype)

    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, name: Any = None
    ) -> Any:
        return stateless.stateless_truncated_normal(shape, self._next_seed(), mean, stddev, dtype)

    def binomial(self, shape: Any, counts: Any, probs: Any, dtype: Any = int32, name: Any = None) -> Any:
        return stateless.stateless_binomial(shape, self._next_seed(), counts, probs, dtype)

    def make_seeds(self, count: Any = 1) -> Any:
        """Seeds for stateless functions, as the columns of an int64 matrix of shape `[2, count]`."""
        return transpose(self.uniform_full_int([count, 2], int64))

    def split(self, count: int = 1) -> list[Generator]:
        """New generators that are independent of this one and of each other."""
        states = self.uniform_full_int([count, _state_size(self.algorithm)], int64)
        return [Generator(state=state, alg=self.algorithm) for state in states.tolist()]


_global: list[Generator] = []


def get_global_generator() -> Generator:
    """The shared generator, seeded from the OS on first use."""
    if not _global:
        set_global_generator(Generator.from_non_deterministic_state())
    return _global[0]


def set_global_generator(generator: Generator) -> None:
    """Replaces the shared generator."""
    _global[:] = [generator]
