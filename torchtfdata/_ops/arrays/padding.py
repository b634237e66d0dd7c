"""`tf.pad`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check, if_rejected
from torchtfdata._ops.arrays.creation import filled
from torchtfdata._ops.arrays.joining import join_rows
from torchtfdata._values.chunks.columns import Stacked, spans, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import by_lengths, flat_rows, require, stacked_ints, varies
from torchtfdata._values.convert import as_ints, concatenate, convert, placeholder, rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import WIDE_UNSIGNED


def size_pairs(pairs: Any, count: int) -> list[list[int]]:
    """An argument of shape `[count, 2]`."""
    rows = pairs.tolist() if hasattr(pairs, "tolist") else pairs
    found = [as_ints(row) for row in rows] if isinstance(rows, (list, tuple)) else [[]]
    fits = len(found) == count and all(len(row) == 2 for row in found)
    check(fits, "expected {} pairs of sizes, one for each axis, but got {}", count, rows)
    return found


def _filler(value: Any, constant_values: Any) -> Any:
    if isinstance(constant_values, (int, float)) and constant_values == 0:
        return StringArray.full(()) if isinstance(value, StringArray) else value.new_zeros(())
    filler = convert(constant_values, value.dtype)
    check(filler.ndim == 0, "constant_values must be a scalar, but has the shape {}", filler.shape)
    return filler if isinstance(value, StringArray) else to_device(filler, value.device)


def _with_constant(value: Any, pairs: list[list[int]], filler: Any) -> Any:
    sizes = [before + size + after for size, (before, after) in zip(value.shape, pairs)]
    inside = tuple(slice(before, before + size) for size, (before, _) in zip(value.shape, pairs))
    if isinstance(value, StringArray):
        taken = np.full(sizes, value.numel())
        taken[inside] = np.arange(value.numel()).reshape(value.shape)
        return concatenate([value.reshape(-1), filler.reshape(-1)]).take(taken)
    padded = filled(sizes, filler)
    padded[inside] = value
    return padded


def _mirrored(tensor: torch.Tensor, pairs: list[list[int]], mode: str) -> torch.Tensor:
    for axis, (size, pair) in enumerate(zip(tensor.shape, pairs)):
        most = size - (mode == "reflect")
        check(
            max(pair) <= max(most, 0), "{} padding of a size of {} can add {} at most, not {}", mode, size, most, pair
        )
        if any(pair):
            rows = np.pad(np.arange(size), pair, mode)  # type: ignore[call-overload]
            tensor = tensor.index_select(axis, to_device(rows, tensor.device))
    return tensor


@op(vmap=False)
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None) -> Any:
    """`tensor` with `paddings[i] = [before, after]` entries added along each axis `i`.

    `"REFLECT"` mirrors the tensor about its edge entries, and `"SYMMETRIC"` repeats those too.

    >>> tf.pad([1.0, 2.0, 3.0], [[2, 0]], "REFLECT")
    tensor([3., 2., 1., 2., 3.])
    """
    kind = mode.lower()
    if kind not in ("constant", "reflect", "symmetric"):
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, but is {mode!r}")
    value = convert(tensor)
    pairs = size_pairs(paddings, value.ndim)
    check(all(min(pair) >= 0 for pair in pairs), "paddings cannot be negative, but are {}", pairs)
    if kind == "constant":
        return _with_constant(value, pairs, _filler(value, constant_values))
    return rearrange(value, lambda moved: _mirrored(moved, pairs, kind))


@chunk_rule(pad)
def _pad_chunk(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: Any = None) -> Any:
    require(not varies(constant_values))
    if type(tensor) is Stacked and not varies(paddings):
        pairs = [[0, 0], *size_pairs(paddings, tensor.values.ndim - 1)]
        return Stacked(convert(pad(tensor.values, pairs, mode, constant_values)))
    values, lengths = flat_rows(tensor)
    amounts = stacked_ints(paddings)
    require(mode.upper() == "CONSTANT" and amounts.shape[1:] == (values.ndim, 2))
    require((amounts >= 0).all() and (amounts[:, 1:] == amounts[0, 1:]).all())
    filler = _filler(values, constant_values)
    if values.ndim == 1 and type(values) is torch.Tensor and values.is_cpu and values.dtype not in WIDE_UNSIGNED:
        totals = lengths + amounts[:, 0].sum(1)
        places = torch.from_numpy(spans(splits_of(totals)[:-1] + amounts[:, 0, 0], lengths))
        return by_lengths(filled([int(totals.sum())], filler).index_copy_(0, places, values), totals)
    if amounts[0, 1:].any():
        values = _with_constant(values, [[0, 0], *amounts[0, 1:].tolist()], filler)
    before, after = ((filled((int(own.sum()), *values.shape[1:]), filler), own) for own in amounts[:, 0].T)
    return join_rows([before, (values, lengths), after])


@if_rejected(pad)
def _pad_made_up(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: Any = None) -> Any:
    value = convert(tensor)
    sizes = [size + sum(pair) for size, pair in zip(value.shape, size_pairs(paddings, value.ndim))]
    return placeholder(value.dtype, [size if size >= 0 else None for size in sizes])
