"""Gathers, scatters, one-hot rows, counts and extremes that C or NumPy makes in one pass, with torch's results.

Each returns None if its arguments do not suit, or are bad: torch then does the work, or says what is wrong.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._ops.arrays import formulas
from torchtfdata._values.memory import empty

_arrays: Any = native.load("arrays")
INDEX_TYPES = (torch.uint8, torch.int32, torch.int64)
_ORDERED = (torch.bool, *INDEX_TYPES, torch.float32)


def _suits(x: Any, dtypes: Sequence[torch.dtype]) -> bool:
    if _arrays is None or not formulas.is_in_reach(x) or formulas.is_watched():
        return False
    return x.dtype in dtypes and x.numel() > 0 and not x.is_neg()


def _typed(x: torch.Tensor) -> tuple[int, int]:
    return formulas.TYPES.index(x.dtype), x.data_ptr()


def taken(table: Any, indices: torch.Tensor, axis: int, batch: int) -> torch.Tensor | None:
    """`gather`, where the first `batch` axes of both are known to agree."""
    if not (_suits(indices, INDEX_TYPES) and _suits(table, formulas.TYPES) and table.is_contiguous()):
        return None
    sizes, indices = table.shape, formulas.packed(indices)
    out = empty((*sizes[:axis], *indices.shape[batch:], *sizes[axis + 1 :]), table.dtype)
    batches, width = math.prod(sizes[:batch]), math.prod(sizes[axis + 1 :]) * table.itemsize
    form = batches, math.prod(sizes[batch:axis]), sizes[axis], width, indices.numel() // batches
    return out if _arrays.take(table.data_ptr(), *_typed(indices), *form, out.data_ptr()) else None


def flattened(coordinates: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor | None:
    """int64 coordinates along the last axis as row-major positions."""
    if not _suits(coordinates, [torch.int64]):
        return None
    try:
        rows = coordinates.numpy().reshape(-1, len(sizes))
        return torch.from_numpy(np.ravel_multi_index(tuple(rows.T), sizes).reshape(coordinates.shape[:-1]))
    except ValueError:
        return None


def located(mask: torch.Tensor) -> torch.Tensor | None:
    """`nonzero`."""
    if not (_suits(mask, [torch.bool]) and mask.ndim):
        return None
    rest = np.flatnonzero(mask.numpy())
    coordinates = np.empty((len(rest), mask.ndim), np.int64)
    for axis in range(mask.ndim - 1, 0, -1):
        above = rest // mask.shape[axis]
        coordinates[:, axis], rest = rest - above * mask.shape[axis], above
    coordinates[:, 0] = rest
    return torch.from_numpy(coordinates)


def replaced(target: Any, rows: torch.Tensor, updates: Any) -> torch.Tensor | None:
    """A copy of `target` with `updates` in valid `rows`. Of several for one row, the last wins."""
    if not (_suits(rows, [torch.int64]) and _suits(target, _ORDERED) and _suits(updates, [target.dtype])):
        return None
    out = empty(target.shape, target.dtype).copy_(target)
    out.numpy()[rows.contiguous().numpy()] = updates.contiguous().numpy()
    return out


@functools.cache
def _bytes_of_one(dtype: torch.dtype) -> bytes:
    return bytes(torch.ones(1, dtype=dtype, device="cpu").view(torch.uint8).tolist())


def marked(indices: torch.Tensor, depth: int, axis: int, dtype: torch.dtype) -> torch.Tensor | None:
    """`one_hot` with ones and zeros, for an axis that is counted from the front."""
    if not (depth and _suits(indices, INDEX_TYPES)):
        return None
    indices, before, after = formulas.packed(indices), indices.shape[:axis], indices.shape[axis:]
    out = empty((*before, depth, *after), dtype)
    _arrays.mark(*_typed(indices), math.prod(before), depth, math.prod(after), _bytes_of_one(dtype), out.data_ptr())
    return out


def counted(levels: torch.Tensor) -> np.ndarray | None:
    """How often each number from 0 up occurs, if all are as small as a picture's. It may end in zeros."""
    if not _suits(levels, INDEX_TYPES) or levels.numel() >= 2**32:
        return None
    levels = formulas.packed(levels)
    tallies = _arrays.tally(*_typed(levels), levels.numel())
    return None if tallies is None else np.frombuffer(tallies, np.uint32)


def extremes(x: torch.Tensor, axes: Sequence[int], largest: bool, places: Any = None) -> torch.Tensor | None:
    """`amax` or `amin`; or, with int32 or int64 for `places`, an `argmax` or `argmin` in which NaN never wins."""
    if not _suits(x, _ORDERED):
        return None
    # A transposed tensor is read as it lies.
    order = list(range(x.ndim)) if x.is_contiguous() else sorted(range(x.ndim), key=x.stride, reverse=True)
    first, stop = min(map(order.index, axes)), max(map(order.index, axes)) + 1
    sizes = [x.shape[axis] for axis in order]
    before, count, after = sizes[:first], math.prod(sizes[first:stop]), sizes[stop:]
    if stop - first != len(axes) or count >= 2**31:
        return None
    x = x if x.is_contiguous() else formulas.packed(x.permute(order))
    out = empty((*before, *after), places or x.dtype)
    form = math.prod(before), count, math.prod(after), not largest, places.itemsize if places else 0
    _arrays.extremes(*_typed(x), *form, out.data_ptr())
    kept = order[:first] + order[stop:]
    return out if kept == sorted(kept) else out.permute(np.argsort(kept).tolist())
