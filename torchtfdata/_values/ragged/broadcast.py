"""Broadcasting among ragged and dense tensors."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows, on_one_device, take


def broadcast(operands: Sequence[Layout]) -> list[Layout]:
    """The operands with the same levels, so that their flat values broadcast as dense tensors do.

    An axis stretches if its size is declared to be 1. A ragged axis whose rows merely hold one item does not.
    """
    if len(operands) == 1:
        return list(operands)
    splits_dtypes = {operand.splits_dtype for operand in operands if operand.levels}
    splits_dtype = splits_dtypes.pop() if len(splits_dtypes) == 1 else torch.int64
    rank = max(operand.rank for operand in operands)
    operands = [_with_rank(operand, rank) for operand in on_one_device(*operands)]
    depth = max(len(operand.levels) for operand in operands)
    operands = [operand.deepened(depth) for operand in operands]
    first = operands[0]
    if all(rows.same_as(ours) for x in operands[1:] for rows, ours in zip(x.levels, first.levels)):
        levels = [_common([x.levels[axis] for x in operands], axis + 1) for axis in range(depth)]
        return [Layout(operand.flat, levels, splits_dtype) for operand in operands]

    device = first.device
    # The first axis is treated as one more level, with a single row.
    picks = [torch.zeros(1, dtype=torch.int64, device=device)] * len(operands)
    levels = []
    for axis, given in enumerate(zip(*[(Rows.even(1, len(x), device), *x.levels) for x in operands])):
        common = _common([Rows.of_lengths(rows.lengths[pick], rows.uniform) for rows, pick in zip(given, picks)], axis)
        picks = [common.ranges(rows.splits[pick], int(rows.uniform != 1)) for rows, pick in zip(given, picks)]
        levels.append(common)
    return [Layout(take(operand.flat, pick), levels[1:], splits_dtype) for operand, pick in zip(operands, picks)]


def _with_rank(operand: Layout, rank: int) -> Layout:
    if not operand.levels:
        return operand.with_flat(operand.flat.reshape((*[1] * (rank - operand.rank), *operand.flat.shape)))
    while operand.rank < rank:
        operand = operand.under(Rows.even(1, len(operand), operand.device))
    return operand


def _common(given: Sequence[Rows], axis: int) -> Rows:
    fixed = [rows for rows in given if rows.uniform != 1] or [given[0]]
    if not all(rows.same_as(fixed[0]) for rows in fixed):
        raise InvalidArgumentError(f"cannot broadcast tensors whose sizes differ along axis {axis}")
    return next((rows for rows in fixed if rows.uniform is None), fixed[0])
