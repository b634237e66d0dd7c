"""Changing a tensor's dtype."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.arrays.arguments import check, if_rejected
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Stacked, Varying, VaryingSparse
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, with_same_rows
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.dtypes import as_dtype, torch_dtype
from torchtfdata._values.errors import UnimplementedError
from torchtfdata._values.sparse import SparseTensor


@op(elementwise=True)
def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """`x` in another dtype. Floats are truncated towards zero, and integers that do not fit wrap around.

    >>> tf.cast([1.9, -1.9], tf.int64)
    tensor([ 1, -1])
    """
    if isinstance(x, SparseTensor):
        return SparseTensor.unchecked(x.indices, _cast(x.values, dtype), x.dense_shape)
    return _cast(x, dtype)


def _cast(x: Any, dtype: Any) -> Any:
    x, target = convert(x), as_dtype(dtype)
    if x.dtype is dtypes.string or target is dtypes.string:
        if x.dtype is target:
            return x
        raise UnimplementedError("tf.cast does not convert strings; use tf.strings.to_number or tf.strings.as_string")
    if x.is_complex() and not target.is_complex:
        x = x.real
    quick = None if x.dtype is target.torch_dtype else formulas.at_once(formulas.cast, (x,), target.torch_dtype)
    return x.to(target.torch_dtype) if quick is None else quick


@chunk_rule(cast)
def _cast_chunk(x: Any, dtype: Any, name: Any = None) -> Any:
    if isinstance(x, VaryingSparse):
        return VaryingSparse(_cast_chunk(x.dense, dtype))
    require(isinstance(x, (Stacked, Varying)))
    if type(x) is Stacked and x.dtype is as_dtype(dtype).torch_dtype:
        return x
    return with_same_rows(x, _cast(x.values, dtype))


@op(elementwise=True)
def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Any:
    """`cast`, after clipping to the range of `dtype`."""
    value, target = convert(value), as_dtype(dtype)
    source = as_dtype(value.dtype)
    if source.is_complex:
        if target.is_complex:
            parts = [saturate_cast(part, target.real_dtype) for part in (value.real, value.imag)]
            return torch.complex(*parts)
        value, source = value.real, source.real_dtype
    limits = target.real_dtype
    if source.is_integer and source.min >= limits.min and source.max <= limits.max:
        return _cast(value, target)
    low, high = max(source.min, limits.min), min(source.max, limits.max)
    if source.is_floating:
        bounds = torch.tensor([low, high], dtype=torch.float64).to(value.dtype)
        if bounds[1].item() > high:  # The nearest float lies outside the range.
            bounds[1] = torch.nextafter(bounds[1], bounds[0])
        return _cast(value.clamp(*bounds.tolist()), target)
    wide = value.long()
    if source is dtypes.uint64:
        wide = torch.where(wide < 0, dtypes.int64.max, wide)
    return _cast(wide.clamp(int(low), int(high)), target)


@op(vmap=False)
def bitcast(input: Any, type: Any, name: str | None = None) -> Any:
    """The same bytes read as another dtype. A narrower one adds a last axis; a wider one uses it up."""
    tensor, target = convert(input), torch_dtype(type)
    width, wanted = torch_dtype(tensor.dtype).itemsize, target.itemsize
    sizes = list(tensor.shape)
    if wanted > width:
        check(
            sizes[-1:] == [wanted // width],
            "the last axis must have size {}, but the shape is {}",
            wanted // width,
            sizes,
        )
        sizes.pop()
    elif wanted < width:
        sizes.append(width // wanted)
    if not tensor.numel():
        return tensor.new_empty(sizes, dtype=target)
    return tensor.reshape(-1).clone(memory_format=torch.contiguous_format).view(target).reshape(sizes)


@chunk_rule(bitcast)
def _bitcast_chunk(input: Any, type: Any, name: Any = None) -> Any:
    require(isinstance(input, Stacked) and (input.values.ndim > 1 or as_dtype(type).size <= input.values.itemsize))
    return Stacked(convert(bitcast(input.values, type)))


@if_rejected(bitcast)
def _bitcast_made_up(input: Any, type: Any, name: Any = None) -> Any:
    return placeholder(type, convert(input).shape[:-1])
