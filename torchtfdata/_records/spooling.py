"""What waits on the disk between two passes of a write, and the shuffle that is made of it."""

from __future__ import annotations

import contextlib
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np

from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.records.serializing import Frames
from torchtfdata._values.chunks.columns import groups

T = TypeVar("T")

SHUFFLE_BYTES = 64 << 20  # So much is shuffled in memory.
_MOST_BUCKETS = 128
_PIECE_BYTES, _PIECE_ROWS = 8 << 20, 1 << 16


class Spool(Generic[T]):
    """A queue in a temporary file. That has no name, so no other program finds it, and nothing is left of it."""

    def __init__(self, folder: str) -> None:
        self._folder, self._items = folder, 0
        with translated(folder):
            self._file = tempfile.TemporaryFile(buffering=8192, dir=folder)  # noqa: SIM115

    def add(self, item: T) -> None:
        with translated(self._folder):
            pickle.dump(item, self._file, 5)
            self._file.flush()
        self._items += 1

    def read(self) -> Iterator[T]:
        """All that was added, once."""
        self._file.seek(0)
        for _ in range(self._items):
            yield pickle.load(self._file)
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # A full disk has been reported.
            self._file.close()


def shuffled(
    stream: Iterable[Frames], count: int, size: int, folder: str, rng: np.random.Generator
) -> Iterator[Frames]:
    """`count` frames of about `size` bytes in all, in any order with equal odds.

    Each goes to a random bucket on the disk, and each bucket is then shuffled by itself.
    """
    if size <= SHUFFLE_BYTES or count <= 1:
        frames = Frames.join(list(stream))
        rows = min(_PIECE_ROWS, max(1, _PIECE_BYTES * count // max(size, 1)))
        order = rng.permutation(len(frames))
        yield from (frames.take(order[first : first + rows]) for first in range(0, len(order), rows))
        return
    number = min(math.ceil(1.25 * size / SHUFFLE_BYTES), _MOST_BUCKETS)
    with contextlib.ExitStack() as stack:
        buckets = [stack.enter_context(contextlib.closing(Spool[Frames](folder))) for _ in range(number)]
        counts, sizes = [0] * number, [0] * number
        for frames in _gathered(stream):
            # Unlike `integers`, `random` gives the same draws however the rows are divided.
            for bucket, rows in groups((rng.random(len(frames)) * number).astype(np.int64)):  # type: ignore[assignment]
                buckets[bucket].add(own := frames.take(rows))  # type: ignore[arg-type]
                counts[bucket], sizes[bucket] = counts[bucket] + len(own), sizes[bucket] + len(own.data)
        for spool, own_count, own_size in zip(buckets, counts, sizes):
            yield from shuffled(spool.read(), own_count, own_size, folder, rng)


def _gathered(stream: Iterable[Frames]) -> Iterator[Frames]:
    """In pieces that are worth dividing among the buckets."""
    held, size = [], 0
    for frames in stream:
        held.append(frames)
        if (size := size + len(frames.data)) >= _PIECE_BYTES:
            yield Frames.join(held)
            held, size = [], 0
    yield Frames.join(held)
