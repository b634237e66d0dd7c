"""Sorting, and finding the largest and smallest entries. Among equal entries the earlier comes first."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.arrays import passes
from torchtfdata._ops.math.axes import one_axis
from torchtfdata._ops.math.sort_keys import order_in_runs
from torchtfdata._values.arithmetic import BOOLS, FLOATS, REALS, checked
from torchtfdata._values.chunks.columns import Stacked, Varying, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import require, varies
from torchtfdata._values.convert import as_int, convert, placeholder, rearrange
from torchtfdata._values.devices import holds, to_device
from torchtfdata._values.dtypes import int32, int64, torch_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.unsigned import sortable


class TopKV2(NamedTuple):
    values: Any
    indices: Any


def _position_of_extreme(largest: bool, values: Any, axis: Any, output_type: Any) -> torch.Tensor:
    x = sortable(checked(values, BOOLS + REALS))
    axis = one_axis(0 if axis is None else axis, x.ndim)
    if torch_dtype(output_type) not in (torch.int16, torch.uint16, torch.int32, torch.int64):
        raise InvalidArgumentError(f"output_type must be an integer type of 16 bits or more, but is {output_type}")
    places = torch.int64 if torch_dtype(output_type) is torch.int64 else torch.int32
    if (found := passes.extremes(x, [axis % x.ndim], largest, places)) is not None:
        return found.to(torch_dtype(output_type))
    if x.is_floating_point():  # NaN never wins.
        x = x.nan_to_num(-math.inf if largest else math.inf, math.inf, -math.inf)
    elif x.dtype is torch.bool:
        x = x.byte()
    return (x.argmax(axis) if largest else x.argmin(axis)).to(torch_dtype(output_type))


@op
def argmax(input: Any, axis: Any = None, output_type: Any = int64, name: str | None = None) -> Any:
    """The position of the largest entry along `axis`, which is 0 unless given.

    >>> tf.argmax([[1, 9], [5, 2]])
    tensor([1, 0])
    """
    return _position_of_extreme(True, input, axis, output_type)


@op
def argmin(input: Any, axis: Any = None, output_type: Any = int64, name: str | None = None) -> Any:
    """The position of the smallest entry along `axis`, which is 0 unless given."""
    return _position_of_extreme(False, input, axis, output_type)


def _sorted_order(values: Any, axis: Any, direction: str) -> tuple[torch.Tensor, int, torch.Tensor]:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', but is {direction!r}")
    x = checked(values, REALS)
    axis = one_axis(axis, x.ndim)
    if x.numel() and axis % x.ndim == x.ndim - 1:
        lengths = np.full(x.numel() // x.shape[-1], x.shape[-1])
        if (order := order_in_runs(x, lengths, direction == "DESCENDING")) is not None:
            return x, axis, torch.from_numpy(order).view(x.shape)
    return x, axis, sortable(x).sort(dim=axis, descending=direction == "DESCENDING", stable=True).indices


@op
def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Any:
    """The values in order along `axis`."""
    x, axis, order = _sorted_order(values, axis, direction)
    return rearrange(x, lambda tensor: tensor.gather(axis, order))


@op
def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Any:
    """The int32 positions that put the values in order along `axis`. The sort is always stable."""
    return _sorted_order(values, axis, direction)[2].int()


def _order_in_rows(values: Any, axis: Any, direction: str) -> np.ndarray:
    """For vectors of several lengths: where each entry of the sorted ones lies in its own."""
    require(type(values) is Varying and values.values.ndim == 1 and type(axis) is int and axis in (0, -1))
    x, lengths = checked(values.values, REALS), values.lengths
    require(x.is_cpu and direction in ("ASCENDING", "DESCENDING"))
    if (order := order_in_runs(x, lengths, direction == "DESCENDING")) is not None:
        return order
    order = _sorted_order(x, 0, direction)[2].numpy()
    owners = np.repeat(np.arange(len(values), dtype=np.min_scalar_type(len(values))), lengths)
    return order[np.argsort(owners[order], kind="stable")] - np.repeat(values.splits[:-1], lengths)


@chunk_rule(sort)
def _sort_chunk(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: Any = None) -> Any:
    order = _order_in_rows(values, axis, direction) + np.repeat(values.splits[:-1], values.lengths)
    return Varying(take_rows(values.values, order), values.splits)


@chunk_rule(argsort)
def _argsort_chunk(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: Any = None
) -> Any:
    return Varying(torch.from_numpy(_order_in_rows(values, axis, direction).astype(np.int32)), values.splits)


def _register_rule_for_stacked(function: Any, default_axis: int) -> None:
    """Under `torch.vmap` the function could not take its quick ways."""

    @chunk_rule(function)
    def along_next_axis(*args: Any, **kwargs: Any) -> Any:
        require(args and type(args[0]) is Stacked and not varies(*args[1:], *kwargs.values()))
        values, others = args[0].values, dict(kwargs)
        axis = args[1] if len(args) > 1 else others.pop("axis", default_axis)
        require(type(axis) is int and 1 - values.ndim <= axis < values.ndim - 1)
        return Stacked(convert(function(values, axis + (axis >= 0), *args[2:], **others)))


for _function, _default_axis in ((argmax, 0), (argmin, 0), (sort, -1), (argsort, -1)):
    _register_rule_for_stacked(_function, _default_axis)


@op
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = int32, name: str | None = None) -> Any:
    """The `k` largest `values` along the last axis, and their `indices`; always from the largest down."""
    x, axis, order = _sorted_order(input, -1, "DESCENDING")
    k = as_int(k)
    if not 0 <= k <= x.shape[-1]:
        raise InvalidArgumentError(f"k must lie between 0 and the last axis's size of {x.shape[-1]}, but is {k}")
    order = order[..., :k].contiguous()
    return TopKV2(rearrange(x, lambda tensor: tensor.gather(axis, order)), order.to(torch_dtype(index_type)))


@probe_rule(top_k)
def _probe_top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = int32, name: Any = None) -> Any:
    """An unknown axis is made up too short for `k`."""
    x = checked(input, REALS)
    shape = [*x.shape[:-1], as_int(k)]
    return TopKV2(placeholder(x.dtype, shape), torch.zeros(shape, dtype=torch_dtype(index_type)))


@op
def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Any:
    """For each row, whether fewer than `k` predictions exceed the target's. False if any is not finite."""
    scores = checked(predictions, FLOATS)
    wanted = to_device(checked(targets, "i"), scores.device, torch.int64)
    if scores.ndim != 2 or wanted.shape != scores.shape[:1]:
        raise InvalidArgumentError(
            f"expected predictions [rows, classes] and targets [rows], but got {list(scores.shape)} and "
            f"{list(wanted.shape)}"
        )
    known = (wanted >= 0) & (wanted < scores.shape[1])
    own = scores.gather(1, (wanted * known)[:, None])
    return known & scores.isfinite().all(1) & ((scores > own).sum(1) < as_int(k))


@op
def is_non_decreasing(x: Any, name: str | None = None) -> Any:
    """Whether no entry, in row-major order, is below the one before it."""
    flat = sortable(checked(x, REALS)).reshape(-1)
    return (flat[:-1] <= flat[1:]).all()


@op
def is_strictly_increasing(x: Any, name: str | None = None) -> Any:
    """Whether every entry, in row-major order, is above the one before it."""
    flat = sortable(checked(x, REALS)).reshape(-1)
    return (flat[:-1] < flat[1:]).all()


@op
def invert_permutation(x: Any, name: str | None = None) -> Any:
    """The permutation `y` with `y[x[i]] == i`."""
    x = checked(x, "i")
    if x.ndim != 1:
        raise InvalidArgumentError(f"a permutation is a vector, but got shape {list(x.shape)}")
    ordered, inverse = x.sort()
    if not holds(ordered == torch.arange(len(x), device=x.device)):
        raise InvalidArgumentError(f"x must hold each number from 0 to {len(x) - 1} once")
    return inverse.to(x.dtype)
