"""Memory for large tensors. Faulting in a batch of pictures costs more than filling it."""

from __future__ import annotations

import ctypes
import functools
import math
import platform
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

_LARGE, HUGE = 128 << 10, 4 << 20
NUMPY_TYPES: dict[Any, Any] = {
    torch.bool: np.bool_, torch.uint8: np.uint8, torch.int32: np.int32, torch.int64: np.int64,
    torch.float32: np.float32, torch.float64: np.float64,
}  # fmt: skip
_SPARE_BYTES = 256 << 20
# Blocks that the allocator would have unmapped, oldest first. A collection can return one at any point, so there is
# no lock: each use of the dict is one atomic step.
_spares: dict[int, np.ndarray] = {}


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from handing each chunk's memory back to the kernel, only to fault it in again for the next.

    Its thresholds for that rise to the largest block freed so far, up to 32 MB. This one is never touched.
    """
    np.empty(31 << 20, np.uint8)


def release_freed_memory() -> None:
    """The opposite, for the end of a job or of a thread's part in one.

    Small objects that outlive it keep glibc from using the gaps again.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def empty(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """`torch.empty` on the host. A huge block is lent again once no tensor refers to it."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE:
        return torch.empty(shape, dtype=dtype, device="cpu")
    # Torch asks for aligned memory, for which glibc seldom reuses a freed block of the same size.
    if dtype not in NUMPY_TYPES:
        return empty((size,), torch.uint8).view(dtype).view(tuple(shape))
    return torch.from_numpy((np.empty if size < HUGE else _loan)(shape, NUMPY_TYPES[dtype]))


def _loan(shape: Sequence[int], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    fitting = (_spares.pop(key, None) for key, spare in _spares.copy().items() if size <= len(spare) <= 2 * size)
    block = next((spare for spare in fitting if spare is not None), None)
    if block is None:
        block = np.empty(size, np.uint8)  # NumPy asks for huge pages.
    loan = np.ndarray(shape, dtype, block)  # Only the tensor's storage refers to this view.
    weakref.finalize(loan, _take_back, block).atexit = False
    return loan


def _take_back(block: np.ndarray) -> None:
    _spares[id(block)] = block
    kept = 0
    for key, spare in reversed(_spares.copy().items()):
        kept += len(spare)
        if kept > _SPARE_BYTES:
            _spares.pop(key, None)
