"""Memory for large batches. Faulting in a batch of pictures costs more than filling it."""

from __future__ import annotations

import collections
import functools
import weakref

import numpy as np
import torch

_SPARES = 4  # About as many batches as are on their way at once.


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from handing each chunk's memory back to the kernel, only to fault it in again for the next.

    Its thresholds for that rise to the largest block freed so far, up to 32 MB. This one is never touched.
    """
    np.empty(31 << 20, np.uint8)


class Recycler:
    """Lends memory, and lends it again once no tensor refers to it. The allocator would unmap blocks this large."""

    def __init__(self) -> None:
        self._spares: collections.deque[np.ndarray] = collections.deque(maxlen=_SPARES)

    def rows_like(self, sample: torch.Tensor, count: int) -> torch.Tensor:
        """Room for `count` rows like those of `sample`."""
        size = count * (sample.nbytes // len(sample))
        try:
            block = self._spares.pop()
        except IndexError:
            block = np.empty(0, np.uint8)
        if not size <= len(block) <= 2 * size:
            block = np.empty(size, np.uint8)  # NumPy asks for huge pages.
        loan = block[:size]  # Only the tensor's storage refers to this view.
        weakref.finalize(loan, self._spares.append, block).atexit = False
        return torch.from_numpy(loan).view(sample.dtype).view(count, *sample.shape[1:])
