"""Running totals along an axis."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.math import grouping
from torchtfdata._ops.math.axes import one_axis
from torchtfdata._values.arithmetic import FLOATS, NUMBERS, checked
from torchtfdata._values.chunks.columns import Varying, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, varies
from torchtfdata._values.convert import convert
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.unsigned import Kernel, signed


def _scan(kernel: Kernel, start: float, x: torch.Tensor, axis: Any, exclusive: bool, reverse: bool) -> torch.Tensor:
    axis = one_axis(axis, x.ndim)
    terms = signed(x).flip(axis) if reverse else signed(x)
    if exclusive and x.shape[axis]:
        first = torch.full_like(terms.narrow(axis, 0, 1), start)
        terms = torch.cat([first, terms.narrow(axis, 0, x.shape[axis] - 1)], axis)
    totals = kernel(terms, axis)
    return (totals.flip(axis) if reverse else totals).to(x.dtype)


def _ragged_cumsum(x: RaggedTensor, axis: int, exclusive: bool, reverse: bool) -> RaggedTensor:
    """Sums in a padded copy: differences of one long running total would lose precision."""
    values = checked(x.flat_values, NUMBERS)
    if axis > x.ragged_rank:
        return x.with_flat_values(_scan(torch.cumsum, 0, values, axis - x.ragged_rank, exclusive, reverse))
    if not len(values):
        return x
    places = [torch.arange(len(x.row_splits) - 1, device=values.device)]
    for splits in map(convert, x.nested_row_splits):
        rows = grouping.row_numbers(splits)
        places = [*(place[rows] for place in places), grouping.positions_in_rows(splits)]
    if axis:  # The axes before this one count as a single one, which needs no padding.
        outer = torch.stack(places[:axis], 1).unique_consecutive(dim=0, return_inverse=True)[1]
        places, axis = [outer, *places[axis:]], 1
    padded = signed(values).new_zeros([*(int(place.max()) + 1 for place in places), *values.shape[1:]])
    padded[tuple(places)] = signed(values)
    return x.with_flat_values(_scan(torch.cumsum, 0, padded, axis, exclusive, reverse)[tuple(places)].to(values.dtype))


@op
def cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Any:
    """Running sums. `exclusive` leaves each entry out of its own sum; `reverse` starts at the far end.

    >>> tf.cumsum([1, 2, 3], exclusive=True)
    tensor([0, 1, 3], dtype=torch.int32)
    """
    if isinstance(x, RaggedTensor):
        return _ragged_cumsum(x, one_axis(axis, len(x.shape), ValueError), exclusive, reverse)
    return _scan(torch.cumsum, 0, checked(x, NUMBERS), axis, exclusive, reverse)


@chunk_rule(cumsum)
def _cumsum_chunk(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None) -> Any:
    require(type(x) is Varying and not varies(axis, exclusive, reverse) and len(x.values))
    values = checked(x.values, NUMBERS)
    if one_axis(axis, values.ndim) % values.ndim:
        return Varying(_scan(torch.cumsum, 0, values, axis, exclusive, reverse), x.splits)
    require(values.dtype in (torch.int32, torch.int64))  # One long running total would round floats otherwise.
    totals = _scan(torch.cumsum, 0, values, 0, True, reverse)
    firsts = np.repeat(x.splits[1:] - 1 if reverse else x.splits[:-1], x.lengths)
    own = totals - take_rows(totals, firsts)
    return Varying(own if exclusive else own + values, x.splits)


@op
def cumprod(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Any:
    """Running products, with `cumsum`'s options."""
    return _scan(torch.cumprod, 1, checked(x, NUMBERS), axis, exclusive, reverse)


@op
def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Any:
    """`log(cumsum(exp(x)))` without overflow, with `cumsum`'s options."""
    return _scan(torch.logcumsumexp, -math.inf, checked(x, FLOATS), axis, exclusive, reverse)
