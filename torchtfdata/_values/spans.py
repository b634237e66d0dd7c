"""Copying many runs of bytes from one buffer to another."""

from __future__ import annotations

from typing import Any

import numpy as np

from torchtfdata._formats import native

kernel = native.load("spans")

# Above this mean length, copying span by span beats building an index for every byte.
_LONG_SPAN = 48


def copy_spans(out: np.ndarray, places: np.ndarray, data: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> None:
    """Copies `lengths[i]` bytes from `starts[i]` in `data` to `places[i]` in `out`, which is contiguous.

    The arrays may have any dtype and shape; all three vectors count bytes.
    """
    data = np.ascontiguousarray(data)
    places, starts, lengths = (np.ascontiguousarray(part, np.int64) for part in (places, starts, lengths))
    if kernel is not None:
        kernel.copy(out, places, data, starts, lengths)
        return
    out, data = out.reshape(-1).view(np.uint8), data.reshape(-1).view(np.uint8)
    if (total := int(lengths.sum())) > _LONG_SPAN * len(lengths):
        for place, start, length in zip(places.tolist(), starts.tolist(), lengths.tolist()):
            out[place : place + length] = data[start : start + length]
    else:
        within = np.arange(total) - (lengths.cumsum() - lengths).repeat(lengths)
        out[places.repeat(lengths) + within] = data[starts.repeat(lengths) + within]


def joined_spans(data: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The spans end to end, in a new buffer."""
    ends = lengths.cumsum()
    copy_spans(out := np.empty(ends[-1] if len(ends) else 0, np.uint8), ends - lengths, data, starts, lengths)
    return out


def joined_items(items: Any) -> tuple[bytes, np.ndarray]:
    """A sequence of bytes end to end, and the length of each."""
    if kernel is not None and len(items) > 1:  # A single item needs no copy.
        lengths = np.empty(len(items), np.int64)
        if (data := kernel.join(items, lengths)) is not None:
            return data, lengths
    return b"".join(items), np.fromiter(map(len, items), np.int64, len(items))
