"""Reductions over the rows that share a segment number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.math import grouping
from torchtfdata._values import arithmetic
from torchtfdata._values.arithmetic import INEXACT, NUMBERS, REALS, checked, named
from torchtfdata._values.chunks.columns import Varying, largest_of_each, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import by_lengths, flat_rows, require, stacked_ints, varies
from torchtfdata._values.convert import as_int, convert, placeholder, rearrange
from torchtfdata._values.devices import holds, to_device, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.unsigned import modular


def _sizes(groups: torch.Tensor, count: int, like: torch.Tensor) -> torch.Tensor:
    """The number of rows in each group, shaped to broadcast with `like`."""
    sizes = grouping.combine_rows("sum", torch.ones_like(groups), groups, count)
    return sizes.reshape(-1, *[1] * (like.ndim - 1))


def _rows_and_ids(data: Any, segment_ids: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """For a chunk: those of all its elements, and how many each has."""
    (rows, lengths), (ids, id_lengths) = flat_rows(data), flat_rows(segment_ids)
    require(ids.ndim == 1 and np.array_equal(lengths, id_lengths) and checked(ids, "i").is_cpu and (ids >= 0).all())
    return rows, ids.long().numpy(), lengths


def _end_to_end(ids: np.ndarray, lengths: np.ndarray, counts: np.ndarray) -> torch.Tensor:
    """Ids by which each element's `counts` segments follow those of the one before."""
    return torch.from_numpy(ids + np.repeat(splits_of(counts)[:-1], lengths))


def _sorted(name: str, how: str, kinds: str, doc: str) -> Callable[..., Any]:
    def reduce(data: Any, segment_ids: Any, name: str | None = None) -> Any:
        rows = checked(data, kinds)
        groups = checked(segment_ids, "i").long()
        if groups.ndim != 1 or groups.shape != rows.shape[:1]:
            raise InvalidArgumentError(
                f"segment_ids must hold one number for each row, but has shape {list(groups.shape)} for data of "
                f"shape {list(rows.shape)}"
            )
        if len(groups) and (groups[0] < 0 or (groups.diff() < 0).any()):
            raise InvalidArgumentError("segment_ids must be sorted and not negative; see unsorted_segment_sum")
        count = int(groups[-1]) + 1 if len(groups) else 0
        groups = to_device(groups, rows.device)
        result = grouping.combine_rows("sum" if how == "mean" else how, rows, groups, count, finite=False)
        sizes = _sizes(groups, count, rows)
        if how == "mean":
            divide = torch.div if arithmetic.KINDS[rows.dtype] in INEXACT else arithmetic.truncate_divide_integers
            return divide(result, sizes.clamp(min=1).to(rows.dtype))
        return rearrange(result, lambda tensor: tensor.masked_fill(sizes == 0, int(how == "prod")))

    def probe(data: Any, segment_ids: Any, name: str | None = None) -> Any:
        rows = convert(data)
        return placeholder(rows.dtype, [None, *rows.shape[1:]])

    def reduce_chunk(data: Any, segment_ids: Any, name: Any = None) -> Any:
        rows, ids, lengths = _rows_and_ids(data, segment_ids)
        counts = largest_of_each(ids + 1, splits_of(lengths))
        return by_lengths(reduce(rows, _end_to_end(ids, lengths, counts)), counts)

    function = op(vmap=False)(named(reduce, name, __name__, doc))
    chunk_rule(function)(reduce_chunk)
    probe_rule(function)(probe)
    return function


def _combine_unsorted(how: str, kinds: str, data: Any, segment_ids: Any, count: int) -> Any:
    while isinstance(segment_ids, RaggedTensor):
        if not isinstance(data, RaggedTensor) or not torch.equal(
            *together(data.row_splits.long(), segment_ids.row_splits.long())
        ):
            raise InvalidArgumentError("ragged segment_ids must have the same rows as data")
        data, segment_ids = data.values, segment_ids.values
    groups = checked(segment_ids, "i").long()
    if count < 0 or not holds(groups < count):
        raise InvalidArgumentError(f"num_segments is {count}, but must be 0 or more, and above every segment id")
    if tuple(data.shape if isinstance(data, RaggedTensor) else convert(data).shape)[: groups.ndim] != groups.shape:
        raise InvalidArgumentError(f"the shape of data must start with that of segment_ids, {list(groups.shape)}")
    if isinstance(data, RaggedTensor):
        checked(data.flat_values, kinds)
        return grouping.combine_ragged_rows(how, data, groups, count)
    rows = checked(data, kinds)
    rows = rows.reshape(groups.numel(), *rows.shape[groups.ndim :])
    groups = torch.where(groups < 0, count, groups).reshape(-1)  # A spare segment, which is dropped.
    return grouping.combine_rows(how, rows, groups, count + 1)[:count]


def _unsorted(name: str, how: str, kinds: str, doc: str, size_power: float = 0) -> Callable[..., Any]:
    def reduce(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
        count = as_int(num_segments)
        result = _combine_unsorted(how, kinds, data, segment_ids, count)
        if not size_power:
            return result
        if isinstance(data, RaggedTensor):
            ones = data.with_flat_values(torch.ones_like(data.flat_values))
            sizes = _combine_unsorted("sum", kinds, ones, segment_ids, count)
        else:
            sizes = _combine_unsorted("sum", kinds, torch.ones_like(convert(data)), segment_ids, count)
            sizes = modular(lambda counts: counts.masked_fill(counts == 0, 1))(sizes)
        return arithmetic.truediv(result, sizes if size_power == 1 else sizes**size_power)

    def reduce_chunk(data: Any, segment_ids: Any, num_segments: Any, name: Any = None) -> Any:
        require(type(segment_ids) is Varying or varies(num_segments))  # The rest is for `torch.vmap`.
        (rows, ids, lengths), counts = _rows_and_ids(data, segment_ids), stacked_ints(num_segments)
        require(counts.ndim == 1 and (counts >= 0).all() and (ids < np.repeat(counts, lengths)).all())
        return by_lengths(reduce(rows, _end_to_end(ids, lengths, counts), int(counts.sum())), counts)

    function = op(named(reduce, name, __name__, f"{doc} Rows with a negative id are left out."))
    chunk_rule(function)(reduce_chunk)
    return function


segment_sum = _sorted("segment_sum", "sum", NUMBERS, "The sum of the rows with each of the sorted ids.")
segment_prod = _sorted("segment_prod", "prod", NUMBERS, "The product of the rows with each of the sorted ids.")
segment_mean = _sorted("segment_mean", "mean", NUMBERS, "The mean of the rows with each of the sorted ids; 0 for none.")
segment_max = _sorted("segment_max", "amax", REALS, "The maximum of the rows with each of the sorted ids; 0 for none.")
segment_min = _sorted("segment_min", "amin", REALS, "The minimum of the rows with each of the sorted ids; 0 for none.")
unsorted_segment_sum = _unsorted("unsorted_segment_sum", "sum", NUMBERS, "The sum of the rows with each id.")
unsorted_segment_prod = _unsorted("unsorted_segment_prod", "prod", NUMBERS, "The product of the rows with each id.")
unsorted_segment_max = _unsorted(
    "unsorted_segment_max", "amax", REALS, "The maximum of the rows with each id; the lowest finite number for none."
)
unsorted_segment_min = _unsorted(
    "unsorted_segment_min", "amin", REALS, "The minimum of the rows with each id; the highest finite number for none."
)
unsorted_segment_mean = _unsorted(
    "unsorted_segment_mean", "sum", NUMBERS, "The mean of the rows with each id; 0 for none.", size_power=1
)
unsorted_segment_sqrt_n = _unsorted(
    "unsorted_segment_sqrt_n", "sum", INEXACT, "The sum of the rows with each id, over the root of their number.", 0.5
)
