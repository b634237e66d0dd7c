"""Reductions over axes. They keep their input's dtype, and give the identity for no values."""

from __future__ import annotations

import functools
import math
from typing import Any, Protocol

import torch

from torchtfdata._ops.arrays import formulas, passes
from torchtfdata._ops.math import grouping
from torchtfdata._ops.math.axes import several_axes
from torchtfdata._values import arithmetic
from torchtfdata._values.arithmetic import BOOLS, FLOATS, INEXACT, NUMBERS, REALS, checked, named
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.dtypes import int64, torch_dtype
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import modular, ordinal, signed

_KERNELS = {
    "sum": modular(lambda x, axes: x.sum(axes, dtype=x.dtype)),
    "prod": modular(lambda x, axes: functools.reduce(lambda y, axis: y.prod(axis, dtype=y.dtype), axes[::-1], x)),
    "amax": ordinal(torch.amax),
    "amin": ordinal(torch.amin),
}


def reduce_dense(how: str, x: torch.Tensor, axes: list[int], keepdims: Any = False) -> torch.Tensor:
    """Reduces over sorted `axes`. `how` is "mean", or one of `grouping`'s names."""
    if not axes:
        return x
    if how == "mean" and x.is_floating_point():
        return x.mean(axes, bool(keepdims))
    if how == "mean":
        count = math.prod(x.shape[axis] for axis in axes)
        result = _quotient(_widened(x).sum(axes), count, x.dtype)
    elif x.numel():
        is_large_search = how in ("amax", "amin") and x.numel() >= formulas.LARGE
        quick = passes.extremes(x, axes, how == "amax") if is_large_search else None
        result = _KERNELS[how](x, axes) if quick is None else quick
    else:
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        result = grouping.filled(x, shape, grouping.identity(how, x.dtype))
    return result.reshape([1 if axis in axes else size for axis, size in enumerate(x.shape)]) if keepdims else result


def _widened(x: torch.Tensor) -> torch.Tensor:
    """`x` in a dtype that holds its sum."""
    return x.to(torch.promote_types(x.dtype, torch.float32)) if x.is_floating_point() or x.is_complex() else x.long()


def _quotient(total: torch.Tensor, count: Any, dtype: torch.dtype) -> torch.Tensor:
    """The mean from a `_widened` sum. That of no floats is NaN, and that of no other numbers 0."""
    if dtype.is_floating_point:
        return (total / count).to(dtype)
    count = to_device(torch.as_tensor(count), total.device).clamp(min=1)
    if dtype.is_complex:
        return total / count
    wide = torch.uint64 if dtype is torch.uint64 else torch.int64
    return arithmetic.truncate_divide_integers(total.to(wide), count.to(wide)).to(dtype)


def _reduce_ragged(how: str, x: RaggedTensor, axis: Any, keepdims: Any) -> Any:
    flat, rank = convert(x.flat_values), len(x.shape)
    if how == "mean":
        total = _reduce_ragged("sum", x, axis, keepdims)
        return arithmetic.truediv(
            total, _reduce_ragged("sum", x.with_flat_values(torch.ones_like(flat)), axis, keepdims)
        )
    if axis is None:
        kept = rank + flat.ndim - 1 if keepdims else 0  # TensorFlow keeps each dense inner axis twice.
        return reduce_dense(how, flat, list(range(flat.ndim))).reshape([1] * kept)
    result: Any = x
    for one in reversed(several_axes(axis, rank, ValueError)):
        if not isinstance(result, RaggedTensor):
            result = reduce_dense(how, convert(result), [one], keepdims)
        elif one > result.ragged_rank:
            inner = reduce_dense(how, convert(result.flat_values), [one - result.ragged_rank], keepdims)
            result = result.with_flat_values(inner)
        else:
            result = grouping.reduce_ragged(how, result, one, keepdims)
    return result


def _reduce_varying(how: str, x: Varying, axis: Any, keepdims: Any) -> Column:
    values = x.values
    axes = several_axes(axis, values.ndim)
    if 0 not in axes:
        return Varying(reduce_dense(how, values, axes, keepdims), x.splits)
    if how == "sum" and values.ndim == 1 and values.is_cpu and values.dtype in (torch.int32, torch.int64):
        totals = splits_of(values.numpy())[x.splits]
        sums = torch.from_numpy((totals[1:] - totals[:-1]).astype(values.numpy().dtype))
        return Stacked(sums.unsqueeze(1) if keepdims else sums)
    step, terms = ("sum", _widened(values)) if how in ("sum", "mean") else (how, values)
    terms = reduce_dense(step, terms, axes[1:], keepdims)
    owners = torch.repeat_interleave(torch.from_numpy(x.splits).diff())
    result = grouping.combine_rows(step, terms, owners, len(x), finite=False)
    if how == "mean":
        counts = to_device(x.splits, values.device).diff() * math.prod(values.shape[one] for one in axes[1:])
        result = _quotient(result, counts.reshape(-1, *[1] * (result.ndim - 1)), values.dtype)
    result = result.to(values.dtype)
    return Stacked(result.unsqueeze(1) if keepdims else result)


class Reduction(Protocol):
    def __call__(self, input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any: ...


def _reduction(name: str, how: str, kinds: str, doc: str) -> Reduction:
    def reduce(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
        if isinstance(input_tensor, RaggedTensor):
            flat = convert(input_tensor.flat_values)
            flat = flat.int().bool() if kinds == BOOLS else checked(flat, kinds)
            return _reduce_ragged(how, input_tensor.with_flat_values(flat), axis, keepdims)
        x = checked(input_tensor, kinds)
        return reduce_dense(how, x, several_axes(axis, x.ndim), keepdims)

    def reduce_chunk(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
        if type(input_tensor) not in (Stacked, Varying) or _varies(axis) or _varies(keepdims):
            return NotImplemented
        values = checked(input_tensor.values, kinds)
        if type(input_tensor) is Varying:
            is_long = values.is_cpu and values.numel() >= formulas.LARGE * len(input_tensor)
            require(not (is_long and how in ("amax", "amin")))  # Those are quicker one by one.
            return _reduce_varying(how, input_tensor, axis, keepdims)
        return Stacked(reduce_dense(how, values, [one + 1 for one in several_axes(axis, values.ndim - 1)], keepdims))

    function = op(named(reduce, name, __name__, doc))
    chunk_rule(function)(reduce_chunk)
    return function


def _varies(argument: Any) -> bool:
    return any(map(_varies, argument)) if isinstance(argument, (list, tuple)) else isinstance(argument, Column)


reduce_sum = _reduction("reduce_sum", "sum", NUMBERS, "The sum over `axis`, or over all axes. Integers wrap around.")
reduce_prod = _reduction("reduce_prod", "prod", NUMBERS, "The product over `axis`, or over all axes.")
reduce_mean = _reduction("reduce_mean", "mean", NUMBERS, "The mean; that of dense integers is rounded towards zero.")
reduce_max = _reduction("reduce_max", "amax", REALS, "The largest value over `axis`, or over all axes.")
reduce_min = _reduction("reduce_min", "amin", REALS, "The smallest value over `axis`, or over all axes.")
reduce_any = _reduction("reduce_any", "amax", BOOLS, "Whether any boolean along `axis` is true.")
reduce_all = _reduction("reduce_all", "amin", BOOLS, "Whether every boolean along `axis` is true.")


def squared_magnitude(x: torch.Tensor) -> torch.Tensor:
    return (x * x.conj()).real if x.is_complex() else x * x


@op
def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
    """The mean squared distance from the mean, with no correction for sample size."""
    if isinstance(input_tensor, RaggedTensor):
        mean = reduce_mean(input_tensor, axis, keepdims)
        variance = reduce_mean(arithmetic.multiply(input_tensor, input_tensor), axis, keepdims) - mean * mean
        return (variance + abs(variance)) / 2  # Rounding can leave it just below zero.
    x = checked(input_tensor, INEXACT)
    axes = several_axes(axis, x.ndim)
    return reduce_dense("mean", squared_magnitude(x - reduce_dense("mean", x, axes, True)), axes, keepdims)


@op
def reduce_std(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
    """The square root of `reduce_variance`."""
    return reduce_variance(input_tensor, axis, keepdims) ** 0.5


@op
def reduce_euclidean_norm(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
    """The root of the sum of squares; rounded down for integers."""
    x = checked(input_tensor, NUMBERS)
    total = reduce_dense("sum", squared_magnitude(signed(x)), several_axes(axis, x.ndim), keepdims)
    return (total if total.is_floating_point() else total.to(x.dtype).double()).sqrt().to(x.dtype)


@op
def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: str | None = None) -> Any:
    """`log(reduce_sum(exp(x)))`, without overflow."""
    x = checked(input_tensor, FLOATS)
    axes = several_axes(axis, x.ndim)
    return x.logsumexp(axes, bool(keepdims)) if axes else x


@op
def count_nonzero(
    input: Any, axis: Any = None, keepdims: Any = None, dtype: Any = int64, name: str | None = None
) -> Any:
    """How many entries are not zero, false or the empty string."""
    x = convert(input)
    present = convert(x.lengths > 0) if isinstance(x, StringArray) else signed(x) != 0
    return reduce_dense("sum", present.long(), several_axes(axis, x.ndim), keepdims).to(torch_dtype(dtype))


@op
def zero_fraction(value: Any, name: str | None = None) -> Any:
    """The share of entries that are zero, as float32; NaN if there are none."""
    x = convert(value)
    return (x.numel() - convert(count_nonzero(x))).float() / x.numel()
