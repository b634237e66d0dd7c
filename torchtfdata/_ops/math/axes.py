"""Checking `axis` arguments."""

from __future__ import annotations

from typing import Any

from torchtfdata._values.convert import as_int, as_ints
from torchtfdata._values.errors import InvalidArgumentError


def one_axis(axis: Any, rank: int, error: type[Exception] = InvalidArgumentError) -> int:
    """`axis` counted from the front."""
    axis = as_int(axis)
    if not -rank <= axis < rank:
        raise error(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def several_axes(axis: Any, rank: int, error: type[Exception] = InvalidArgumentError) -> list[int]:
    """One axis, a sequence of them, or None for all, as a sorted list counted from the front."""
    if axis is None:
        return list(range(rank))
    axes = sorted(one_axis(item, rank, error) for item in as_ints(axis))
    if len(set(axes)) < len(axes):
        raise error(f"an axis is named twice in {as_ints(axis)}")
    return axes
