"""The random generators of Python, NumPy and torch, which functions that run per element may draw from."""

from __future__ import annotations

import contextlib
import functools
import pickle
import random
import threading
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._tape.reach import Reach
from torchtfdata._values.draws import fold
from torchtfdata._values.processes import after_fork

GLOBAL: list[tuple[str, Any]] = [
    ("random", random.random.__self__),  # type: ignore[attr-defined]
    ("numpy.random", np.random.mtrand._rand),
    ("torch's generator", torch.default_generator),
]
_KINDS = (random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator, torch.Generator)


def is_generator(value: Any) -> bool:
    return issubclass(type(value), _KINDS)


def reached(reach: Reach) -> list[tuple[str, Any]]:
    """The private generators that a function can reach, with their labels."""
    found = [(label, value) for value, label, _ in reach.leaves.values() if is_generator(value)]
    return [pair for pair in found if all(pair[1] is not shared for _, shared in GLOBAL)]


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return getattr(generator, "bit_generator", generator).state


def _restore(generator: Any, state: Any) -> None:
    generator.setstate(state) if isinstance(generator, random.Random) else generator.set_state(state)


def mark_of(generator: Any) -> int:
    """Differs once the generator has been drawn from."""
    state = _state_of(generator)
    return zlib.crc32(state.numpy().data if torch.is_tensor(state) else pickle.dumps(state))


def seed(generator: Any, key: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(key)
    elif isinstance(generator, torch.Generator):
        generator.manual_seed(fold(key, 0) >> 1)
    elif isinstance(generator, np.random.RandomState):
        generator.seed([key >> 32, key & 0xFFFFFFFF])
    else:
        bits = getattr(generator, "bit_generator", generator)
        bits.state = type(bits)(key).state


class GlobalStreams:
    """States for the three global generators, which take the place of theirs while they are `in_use`.

    The generators belong to the whole process, so the first thread to come swaps them, and the last to go swaps back.
    `is_common` is for code that every reader runs, and that must draw alike in all.
    """

    def __init__(self, key: int, is_common: bool = False) -> None:
        self._key, self.is_common = key, is_common
        self._states: list[Any] | None = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with _swap.lock:
            _swap.users += 1
            if _swap.users == 1:
                _swap.streams, _swap.outside = self, _exchanged(self._states)
                for number, (_, generator) in enumerate(GLOBAL if self._states is None else ()):
                    seed(generator, fold(self._key, number))
        try:
            yield
        finally:
            with _swap.lock:
                _swap.users -= 1
                if not _swap.users:
                    _swap.streams._states = _exchanged(_swap.outside)


class ReaderDraws:
    """Keeps what one reader's functions draw in one pass apart from what the other readers' draw.

    The readers' generators are copies of each other, or were seeded alike. The streams still follow from those seeds.
    """

    def __init__(self, salt: int, swaps_globals: bool) -> None:
        self._salt, self._diverged = salt, set[int]()
        marks = (mark_of(generator) for _, generator in GLOBAL)
        self._streams = GlobalStreams(functools.reduce(fold, marks, salt)) if swaps_globals else None

    def of(self, reach: Reach) -> contextlib.AbstractContextManager[Any]:
        if _swap.users and _swap.streams.is_common:
            return contextlib.nullcontext()
        if id(reach) not in self._diverged:
            self._diverged.add(id(reach))
            for _, generator in reached(reach):
                seed(generator, fold(self._salt, mark_of(generator)))
        return self._streams.in_use() if self._streams else contextlib.nullcontext()


def _exchanged(states: list[Any] | None) -> list[Any]:
    before = [_state_of(generator) for _, generator in GLOBAL]
    for (_, generator), state in zip(GLOBAL, states or ()):
        _restore(generator, state)
    return before


class _Swap:
    streams: GlobalStreams
    outside: list[Any]

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0


_swap = _Swap()
after_fork(_swap.__init__)  # type: ignore[misc]
