"""Combining the rows that share a group number: what segment, ragged and chunked reductions are made of."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.unsigned import modular, ordinal


def identity(how: str, dtype: torch.dtype, finite: bool = False) -> Any:
    """What combining no numbers gives. `how` is "sum", "prod", "amax" or "amin", here and below."""
    if how in ("sum", "prod"):
        return int(how == "prod")
    if dtype is torch.bool:
        return how == "amin"
    if dtype.is_floating_point:
        highest = torch.finfo(dtype).max if finite else math.inf
        return highest if how == "amin" else -highest
    return torch.iinfo(dtype).max if how == "amin" else torch.iinfo(dtype).min


def filled(like: torch.Tensor, shape: Any, value: Any) -> torch.Tensor:
    return to_device(convert(value, like.dtype), like.device).expand(shape).clone()


def combine_rows(how: str, rows: torch.Tensor, groups: torch.Tensor, count: int, finite: bool = True) -> torch.Tensor:
    """Row `i` of the result combines the `rows` whose entry in `groups` (int64, below `count`) is `i`."""
    rows, groups = together(rows, groups)
    if rows.dtype is torch.bool:  # CUDA cannot scatter them.
        return combine_rows(how, rows.int(), groups, count, finite).gt(0)
    if rows.is_complex() and how == "prod" and not (rows.is_cpu or rows.is_meta):  # Nor multiply these.
        return to_device(combine_rows(how, rows.cpu(), groups.cpu(), count, finite), rows.device)

    def scatter(start: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        if how == "sum":
            return start.index_add(0, groups, rows)
        places = groups.reshape(-1, *[1] * (rows.ndim - 1)).expand(rows.shape)
        return start.scatter_reduce(0, places, rows, how)

    start = filled(rows, (count, *rows.shape[1:]), identity(how, rows.dtype, finite))
    return (modular if how in ("sum", "prod") else ordinal)(scatter)(start, rows)


def row_numbers(splits: torch.Tensor) -> torch.Tensor:
    """For each value of a ragged tensor, the row that holds it."""
    return torch.repeat_interleave(splits.diff().long())


def positions_in_rows(splits: torch.Tensor) -> torch.Tensor:
    """For each value of a ragged tensor, how many come before it in its row."""
    rows = row_numbers(splits)
    return torch.arange(len(rows), device=splits.device) - splits[rows]


def combine_ragged_rows(how: str, rows: Any, groups: torch.Tensor, count: int) -> Any:
    """`combine_rows` for rows that may be ragged: a result is as long as the longest row in its group."""
    if not isinstance(rows, RaggedTensor):
        return combine_rows(how, convert(rows), groups, count)
    rows, groups = together(rows, groups)
    splits = convert(rows.row_splits)
    lengths = combine_rows("amax", splits.diff(), groups, count).clamp(min=0)
    new_splits = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    targets = new_splits[groups][row_numbers(splits)] + positions_in_rows(splits)
    values = combine_ragged_rows(how, rows.values, targets, int(new_splits[-1]))
    return RaggedTensor.unchecked(values, new_splits.to(splits.dtype))


def reduce_ragged(how: str, ragged: Any, axis: int, keepdims: bool) -> Any:
    """Combines a ragged tensor's values along one axis."""
    splits = convert(ragged.row_splits)
    if axis == 0:
        longest = int(splits.diff().max()) if len(splits) > 1 else 0
        result = combine_ragged_rows(how, ragged.values, positions_in_rows(splits), longest)
    elif axis == 1:
        result = combine_ragged_rows(how, ragged.values, row_numbers(splits), len(splits) - 1)
    else:
        values = reduce_ragged(how, ragged.values, axis - 1, keepdims)
        return RaggedTensor.unchecked(values, splits, ragged.uniform_length)
    if not keepdims:
        return result
    if not isinstance(result, RaggedTensor):
        return result.unsqueeze(axis)
    count = len(result.row_splits) - 1
    if axis == 0:
        return RaggedTensor.unchecked(result, splits.new_tensor([0, count]), count)
    return RaggedTensor.unchecked(result, torch.arange(count + 1).to(splits), 1)
