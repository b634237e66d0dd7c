"""A stable order from a sort of plain numbers, which NumPy does many times more quickly than anyone finds an order."""

from __future__ import annotations

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas

_FEWEST = 512  # Entries.
_SIZE_BITS = np.int32(2**31 - 1)


def _ranked(x: np.ndarray) -> np.ndarray:
    """uint32 in the order of float32 or int32 values. As for torch, the zeros are equal, and NaN is the largest."""
    if x.dtype == np.int32:
        return x.view(np.uint32) ^ np.uint32(1 << 31)
    bits = np.where(np.isnan(x), _SIZE_BITS, x.view(np.int32))
    signs = bits >> 31
    return _ranked(((bits & _SIZE_BITS) ^ signs) - signs)


def order_in_runs(x: torch.Tensor, lengths: np.ndarray, is_descending: bool) -> np.ndarray | None:
    """For consecutive runs of `x`'s entries: where each entry of the sorted run lies in it. None if not suited."""
    if not formulas.is_in_reach(x) or x.dtype not in (torch.int32, torch.float32) or formulas.is_watched():
        return None
    if x.numel() < _FEWEST or len(lengths) << (place_bits := int(lengths.max()).bit_length()) > 2**32:
        return None
    ranks = _ranked(x.resolve_neg().numpy().reshape(-1))
    # A key is the run's number, the value and the place. The place is the entry's own number less that of the first.
    runs = np.arange(len(lengths), dtype=np.uint64) << np.uint64(32 + place_bits)
    keys = np.repeat(runs - (lengths.cumsum() - lengths).astype(np.uint64), lengths)
    keys += np.arange(len(keys), dtype=np.uint64)
    keys |= (~ranks if is_descending else ranks).astype(np.uint64) << np.uint64(place_bits)
    keys.sort()
    return keys.view(np.int64) & ((1 << place_bits) - 1)
