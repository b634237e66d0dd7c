"""Counter-based random numbers: every draw is a pure function of a 64-bit key.

A key is a Python int, or a uint64 array with one key per element of a chunk. The samplers
return a tensor of shape `key.shape + shape`, so an operation is written once for both.
"""

from __future__ import annotations

import collections
import math
import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.devices import to_device
from torchtfdata._values.processes import new_lock

Key = Any

kernel = native.load("draws")

DREW = ""  # Among the files that a pipeline has read: that it drew random numbers too.

_MASK = 2**64 - 1
# SplitMix64's increment and multipliers.
_STEP, _FIRST, _SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
# NumPy would convert a scalar operand at each call, which for a small chunk costs more than the arithmetic.
_ARRAYS = {number: np.array(number, np.uint64) for number in (_STEP, _FIRST, _SECOND, 27, 30, 31)}
_KERNEL_FLOATS = {torch.float32: np.float32, torch.float64: np.float64}
_KERNEL_INTEGERS = {torch.int32: np.int32, torch.int64: np.int64}


class NeedsKeyPerElement(BaseException):
    """An operation asked for one key while it was running for a whole chunk."""


def fold(key: Key, value: Any) -> Key:
    """A new key from a key and a number; either may be an array."""
    if not isinstance(key, np.ndarray) and not isinstance(value, np.ndarray):
        if kernel is not None:
            return kernel.fold(key, value)
        z = (key + _STEP * (operator.index(value) + 1)) & _MASK
        z = ((z ^ (z >> 30)) * _FIRST) & _MASK
        z = ((z ^ (z >> 27)) * _SECOND) & _MASK
        return z ^ (z >> 31)
    key_shape, value_shape = _shape_of(key), _shape_of(value)
    shape = key_shape or value_shape
    if kernel is not None and shape and value_shape in ((), shape):
        kernel.fold_each(folded := np.empty(shape, np.uint64), _words(key), _words(value))
        return folded
    if isinstance(value, np.ndarray):
        offset: Any = value.astype(np.uint64) * _ARRAYS[_STEP] + _ARRAYS[_STEP]
    else:
        offset = np.uint64(_STEP * (operator.index(value) + 1) & _MASK)
    z = np.asarray(key, np.uint64) + offset
    z ^= z >> _ARRAYS[30]
    z *= _ARRAYS[_FIRST]
    z ^= z >> _ARRAYS[27]
    z *= _ARRAYS[_SECOND]
    z ^= z >> _ARRAYS[31]
    return z


def _shape_of(numbers: Any) -> tuple[int, ...]:
    return numbers.shape if isinstance(numbers, np.ndarray) else ()


def _words(numbers: Any) -> Any:
    """Keys or integers as the kernel takes them."""
    return numbers.astype(np.uint64, order="C", copy=False) if _shape_of(numbers) else operator.index(numbers)


def process_rank() -> int:
    """This process's rank in its job; before there is a process group, as its launcher has it."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    return int(next(filter(None, map(os.environ.get, ("RANK", "SLURM_PROCID", "LOCAL_RANK"))), 0))


def torch_seeding() -> Any:
    """An object that is new after each `torch.manual_seed`, also with the same seed; None before the first.

    Torch keeps the latest such call for each kind of accelerator that has not been started.
    """
    trackers = (getattr(module, "_lazy_seed_tracker", None) for module in (torch.xpu, torch.cuda))
    return next(filter(None, (getattr(tracker, "manual_seed_all_cb", None) for tracker in trackers)), None)


class TorchStream:
    """Keys that follow from torch's seed, and that take nothing from its generator."""

    def __init__(self, label: int) -> None:
        self._label, self._lock = label, new_lock()
        self._seeding, self._seed, self._count = None, 0, 0

    def next_key(self, seed: int) -> int:
        with self._lock:
            if (seeding := torch_seeding()) is not self._seeding or seed != self._seed:
                self._seeding, self._seed, self._count = seeding, seed, 0
            self._count += 1
            return fold(fold(self._label, seed), self._count)


_torch_draws = TorchStream(3)


class _EagerStream:
    """Where keys come from outside map functions."""

    def __init__(self) -> None:
        self.seed: int | None = None
        self.counts: collections.Counter[int | None] = collections.Counter()
        self.lock = new_lock()
        self.drawn = 0

    def next_key(self, seed: int | None) -> int:
        self.drawn += 1
        if seed is None and self.seed is None:
            return fold(_torch_draws.next_key(torch.initial_seed()), process_rank())
        with self.lock:
            self.counts[seed] += 1
            return fold(seeded_key(self.seed, seed), self.counts[seed])


_eager = _EagerStream()


def set_seed(seed: int | None) -> None:
    """Makes the draws and shuffles that follow repeatable. `None` goes back to following torch's seed."""
    _eager.seed = None if seed is None else operator.index(seed)
    _eager.counts.clear()


def drawn_eagerly() -> int:
    """The number of draws outside map functions so far. Graph mode tells by it that a call was random."""
    return _eager.drawn


def global_seed() -> int | None:
    call = CURRENT.get()
    return _eager.seed if call is None else call.global_seed


def seeded_key(global_seed: int | None, seed: int | None) -> int:
    key = fold(1, global_seed) if global_seed is not None else 0
    return fold(fold(key, 1), seed) if seed is not None else fold(key, 0)


def note_draw(call: Call) -> None:
    """A cache that is being written depends on the seeds only if something draws."""
    if call.program is not None and call.program.opened is not None:
        call.program.opened.add(DREW)


def _keyed(call: Call, seed: Any) -> Key:
    note_draw(call)
    call.keys += 1
    if seed is not None:
        return fold(call.path, seeded_key(call.global_seed, operator.index(seed)))
    call.drawn += 1
    return fold(call.path, fold(call.stage_seed, call.drawn))


def next_key(seed: Any = None) -> int:
    """The key for one random operation, given its `seed` argument."""
    call = CURRENT.get()
    if call is None:
        return _eager.next_key(None if seed is None else operator.index(seed))
    if isinstance(call.path, np.ndarray):
        raise NeedsKeyPerElement
    return _keyed(call, seed)


def next_keys(seed: Any = None) -> np.ndarray:
    """For chunk rules: what `next_key` would give for each element."""
    call = CURRENT.get()
    assert call is not None and isinstance(call.path, np.ndarray)
    return _keyed(call, seed)


def stateless_key(first: Any, second: Any) -> Key:
    """The key for a `stateless_*` operation's pair of seeds (ints, or arrays for a chunk)."""
    return fold(fold(2, first), second)


def _signed(number: int) -> int:
    return number - 2**64 if number >= 2**63 else number


def _is_host(device: Any) -> bool:
    return device is None or torch.device(device).type == "cpu"


def bits(key: Key, shape: Sequence[int], device: Any = None) -> torch.Tensor:
    """Random int64 values over the whole range; the same on every device, and made there."""
    count, full_shape = math.prod(shape), (*_shape_of(key), *shape)
    if kernel is not None and _is_host(device):
        kernel.bits(drawn := np.empty(full_shape, np.int64), _words(key))
        return torch.from_numpy(drawn)
    keys = np.asarray(key, np.uint64).reshape(-1, 1)
    if _is_host(device):
        return torch.from_numpy(fold(keys, np.arange(count)).view(np.int64).reshape(full_shape))
    start = to_device(keys.view(np.int64), device) if np.ndim(key) else _signed(key)
    z = torch.arange(1, count + 1, device=device) * _signed(_STEP) + start
    for shift, factor in ((30, _FIRST), (27, _SECOND), (31, 1)):
        z = (z ^ ((z >> shift) & (2 ** (64 - shift) - 1))) * _signed(factor)
    return z.reshape(full_shape)


def uniform(key: Key, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: Any = None) -> torch.Tensor:
    """Floats in [0, 1)."""
    if _is_host(device) and (drawn := reals_at_once(key, shape, dtype, 1.0, 0.0)) is not None:
        return drawn
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    return (bits(key, shape, device) & (2**digits - 1)).to(dtype) * 2.0**-digits


def reals_at_once(key: Key, shape: Sequence[int], dtype: torch.dtype, width: float, low: float) -> torch.Tensor | None:
    """`uniform(...) * width + low` on the host, if the kernel can make it."""
    if kernel is None or dtype not in _KERNEL_FLOATS:
        return None
    kernel.reals(drawn := np.empty((*_shape_of(key), *shape), _KERNEL_FLOATS[dtype]), _words(key), width, low)
    return torch.from_numpy(drawn)


def integers_at_once(key: Key, shape: Sequence[int], dtype: torch.dtype, low: Any, high: Any) -> torch.Tensor | None:
    """`integers(..., high - low) + low` on the host, if the kernel can make it. A bound is one int, or one per key."""
    if kernel is None or dtype not in _KERNEL_INTEGERS:
        return None
    drawn = np.empty((*_shape_of(key), *shape), _KERNEL_INTEGERS[dtype])
    return torch.from_numpy(drawn) if kernel.integers(drawn, _words(key), _words(low), _words(high)) else None


def normal(key: Key, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: Any = None) -> torch.Tensor:
    """Floats from the standard normal distribution."""
    work = torch.float64 if dtype == torch.float64 else torch.float32
    radius = torch.sqrt(-2 * torch.log1p(-uniform(fold(key, 0), shape, work, device)))
    return (radius * torch.cos(2 * math.pi * uniform(fold(key, 1), shape, work, device))).to(dtype)


def integers(key: Key, shape: Sequence[int], limit: Any, device: Any = None) -> torch.Tensor:
    """int64 values in [0, limit); `limit` is an int, or a tensor that broadcasts."""
    return (bits(key, shape, device) & (2**63 - 1)) % limit
