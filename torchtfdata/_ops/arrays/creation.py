"""Making tensors: constants, fills, ranges and grids."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.arrays.arguments import alike, axis_in, check, device_of, if_rejected, sizes_of
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying, spans, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import (
    by_lengths,
    leading_sizes,
    require,
    stacked,
    stacked_ints,
    varies,
    varying_along,
    varying_axis,
)
from torchtfdata._values.convert import as_int, as_ints, convert, placeholder, rearrange
from torchtfdata._values.devices import together
from torchtfdata._values.dtypes import as_dtype, torch_dtype
from torchtfdata._values.memory import empty
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray


@op
def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const") -> Any:
    """A tensor that holds `value`. Python ints become int32 and floats float32.

    With `shape`, one value fills it, and several are reshaped to it.

    >>> tf.constant(7, tf.int64, shape=[2])
    tensor([7, 7])
    """
    if dtype is not None and isinstance(value, torch.Tensor) and as_dtype(dtype) != value.dtype:
        raise TypeError(f"cannot make a {as_dtype(dtype).name} constant from a tensor of {value.dtype}; use tf.cast")
    tensor = convert(value, dtype)
    if shape is None:
        return tensor
    sizes = sizes_of(shape)
    if tensor.numel() == math.prod(sizes):
        return tensor.reshape(sizes)
    if tensor.numel() != 1:
        raise TypeError(f"{tensor.numel()} values do not fill the shape {sizes}")
    return filled(sizes, tensor.reshape(()))


_NOT_FOR_BOOLS = (dtypes.int8, dtypes.int16, dtypes.uint8, dtypes.uint16, dtypes.uint32)


@op
def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Any:
    """`value` as a tensor. A tensor is returned as it is, and must already have `dtype`."""
    is_narrow = dtype is None and dtype_hint is not None and dtype_hint in _NOT_FOR_BOOLS
    if is_narrow and isinstance(value, (bool, list, tuple)) and (own := convert(value)).dtype is torch.bool:
        return own
    return convert(value, dtype, dtype_hint)


@chunk_rule(convert_to_tensor)
def _convert_chunk(value: Any, dtype: Any = None, dtype_hint: Any = None, name: Any = None) -> Any:
    if type(value) is Varying:
        return Varying(convert(value.values, dtype), value.splits)
    return Stacked(stacked(value, dtype))


def _written_out(view: torch.Tensor) -> torch.Tensor:
    if view.numel() >= formulas.LARGE and formulas.is_in_reach(view):
        return empty(view.shape, view.dtype).copy_(view)
    return view.clone(memory_format=torch.contiguous_format)


def filled(sizes: Any, scalar: Any) -> Any:
    """A new array of a converted scalar."""
    return rearrange(scalar, lambda tensor: _written_out(tensor.expand(tuple(sizes))))


@op(vmap=False)
def fill(dims: Any, value: Any, name: str | None = None, layout: None = None) -> Any:
    """A tensor of shape `dims` with the scalar `value` everywhere."""
    value = convert(value)
    check(value.ndim <= 1 and value.numel() == 1, "the value must be a scalar, but has shape {}", value.shape)
    return filled(sizes_of(dims), value.reshape(()))


@chunk_rule(fill)
def _fill_chunk(dims: Any, value: Any, name: Any = None, layout: Any = None) -> Any:
    values = stacked(value)
    require(values.ndim == 1)
    lengths, inner = leading_sizes(dims)
    rows = take_rows(values, np.repeat(np.arange(len(lengths)), lengths)).reshape((-1, *[1] * len(inner)))
    return by_lengths(rearrange(rows, lambda tensor: _written_out(tensor.expand(-1, *inner))), lengths)


@if_rejected(fill)
def _fill_made_up(dims: Any, value: Any, name: Any = None, layout: Any = None) -> Any:
    return placeholder(convert(value).dtype, declared_sizes(dims))


def declared_sizes(shape: Any) -> list[int | None]:
    """A shape computed from made-up values: a negative size stands for an unknown one."""
    return [size if size >= 0 else None for size in as_ints(shape)]


def _full(sizes: Any, number: int, dtype: Any, device: Any = None) -> Any:
    if as_dtype(dtype) is dtypes.string:
        check(number == 0, "there are no ones of tf.string; give another dtype")
        return StringArray.full(sizes)
    return torch.full(tuple(sizes), number, dtype=torch_dtype(dtype), device=device)


@op(vmap=False)
def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None) -> Any:
    """A tensor of zeros, or of empty strings."""
    return _full(sizes_of(shape), 0, dtype)


@op(vmap=False)
def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None) -> Any:
    """A tensor of ones."""
    return _full(sizes_of(shape), 1, dtype)


def _full_like(value: Any, number: int, dtype: Any) -> Any:
    if isinstance(value, RaggedTensor):
        return value.with_flat_values(_full_like(value.flat_values, number, dtype))
    value = convert(value)
    return _full(value.shape, number, value.dtype if dtype is None else dtype, device_of(value))


@op
def zeros_like(input: Any, dtype: Any = None, name: str | None = None, layout: None = None) -> Any:
    """Zeros, or empty strings, in the shape of `input`."""
    return _full_like(input, 0, dtype)


@op
def ones_like(input: Any, dtype: Any = None, name: str | None = None, layout: None = None) -> Any:
    """Ones in the shape of `input`."""
    return _full_like(input, 1, dtype)


def _register_rules(from_shape: Any, from_tensor: Any, number: int) -> None:
    @chunk_rule(from_shape)
    def of_lengths(shape: Any, dtype: Any = dtypes.float32, name: Any = None, layout: Any = None) -> Any:
        lengths, inner = leading_sizes(shape)
        return by_lengths(_full((int(lengths.sum()), *inner), number, dtype), lengths)

    @if_rejected(from_shape)
    def made_up(shape: Any, dtype: Any = dtypes.float32, name: Any = None, layout: Any = None) -> Any:
        return placeholder(dtype, declared_sizes(shape))

    @chunk_rule(from_tensor)
    def like_column(input: Any, dtype: Any = None, name: Any = None, layout: Any = None) -> Any:
        if type(input) is Stacked:
            return Stacked(_full_like(input.values, number, dtype))
        column, axis = varying_axis(input)
        return varying_along(axis, _full_like(column.values, number, dtype), column.splits)


_register_rules(zeros, zeros_like, 0)
_register_rules(ones, ones_like, 1)


@op(vmap=False)
def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = dtypes.float32, name: Any = None
) -> Any:
    """An identity matrix, repeated over `batch_shape`."""
    rows, columns = sizes_of([num_rows, num_rows if num_columns is None else num_columns])
    batch = [] if batch_shape is None else sizes_of(batch_shape)
    return torch.eye(rows, columns).expand(*batch, rows, columns).contiguous().to(torch_dtype(dtype))


_RANGE_DTYPES = (torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64)


def _range_bounds(start: Any, limit: Any, delta: Any, dtype: Any) -> list[torch.Tensor]:
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    tensors = [convert(bound, None if isinstance(bound, torch.Tensor) else dtype) for bound in bounds]
    if dtype is None:
        check(all(t.dtype in _RANGE_DTYPES for t in tensors), "a range takes int32, int64 or floating-point bounds")
        dtype = max((tensor.dtype for tensor in tensors), key=_RANGE_DTYPES.index)
    return [tensor.to(torch_dtype(dtype)) for tensor in tensors]


@op(vmap=False)
def range_(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Any:
    """Numbers from `start` up to `limit`, or from 0 up to `start`. Bounds in the wrong order are an error.

    >>> tf.range(5, 0, -2)
    tensor([5, 3, 1], dtype=torch.int32)
    """
    first, last, step = _range_bounds(start, limit, delta, dtype)
    check(first.ndim == last.ndim == step.ndim == 0, "the bounds and the step of a range must be scalars")
    begin, end, by = first.item(), last.item(), step.item()
    check(
        by != 0 and (begin <= end if by > 0 else begin >= end), "steps of {} do not lead from {} to {}", by, begin, end
    )
    first, last, step = together(first, last, step)
    if not first.is_floating_point():
        return torch.arange(begin, end, by, device=last.device).to(first.dtype)
    count = math.ceil(((last - first) / step).abs().item())
    return first + torch.arange(count, device=last.device).to(first.dtype) * step


@chunk_rule(range_)
def _range_chunk(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = None) -> Any:
    require(type(delta) is int and delta == 1 and varies(start, limit))
    bounds = (0, start) if limit is None else (start, limit)
    first, last = map(stacked_ints, bounds)
    require(first.ndim == last.ndim == 1 and (first <= last).all())
    if dtype is None:
        dtype = torch.promote_types(*[stacked(bound).dtype for bound in bounds])
    return by_lengths(torch.from_numpy(spans(first, last - first)).to(torch_dtype(dtype)), last - first)


@if_rejected(range_)
def _range_made_up(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = None) -> Any:
    return placeholder(_range_bounds(start, limit, delta, dtype)[0].dtype, [None])


@op
def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Any:
    """`num` evenly spaced values from `start` to `stop`, both included. Integer bounds give float64."""
    start = convert(start)
    start, stop = torch.broadcast_tensors(*together(start, convert(stop, hint=start.dtype)))
    if not start.is_floating_point() and not start.is_complex():
        start, stop = start.double(), stop.double()
    count = as_int(num)
    check(count >= 0, "the number of values cannot be negative, but is {}", count)
    steps = torch.arange(1, max(count - 1, 1), device=start.device).to(start.dtype).reshape(-1, *[1] * start.ndim)
    between = start + (stop - start) / max(count - 1, 1) * steps
    return torch.cat([start[None], between, stop[None]])[:count].movedim(0, axis_in(axis, start.ndim + 1))


@op
def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Any]:
    """One coordinate grid for each vector. With `"xy"` indexing the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', but is {indexing!r}")
    vectors = [vector.reshape(-1) for vector in alike(args)]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    sizes = [len(vectors[axis]) for axis in axes]
    along = [vector.reshape([-1 if axis == i else 1 for axis in axes]) for i, vector in enumerate(vectors)]
    return [rearrange(vector, lambda tensor: tensor.expand(sizes).contiguous()) for vector in along]
