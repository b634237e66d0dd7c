"""Reading a tensor's shape, and giving the same entries another one."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import axis_in, check, if_rejected, sizes_of
from torchtfdata._ops.arrays.creation import declared_sizes
from torchtfdata._ops.arrays.formulas import packed
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, VaryingSparse
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import (
    by_lengths,
    dense_shapes,
    for_moved_strings,
    require,
    stacked_ints,
    varies,
    varying_along,
    varying_axis,
)
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import as_int, as_ints, convert, placeholder, rearrange
from torchtfdata._values.dtypes import torch_dtype
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.arrays import any_ragged
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape, broadcast_shapes
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray
from torchtfdata._values.tensor import probed_sizes


def _counts(numbers: Any, out_type: Any) -> torch.Tensor:
    return torch.tensor(numbers, dtype=torch.int32 if out_type is None else torch_dtype(out_type))


@dataclasses.dataclass(frozen=True)
class RaggedShape:
    """`tf.shape` of a ragged tensor: indexing it gives the size of an axis that is not ragged."""

    sizes: TensorShape
    out_type: Any

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def __getitem__(self, axis: int) -> Any:
        size = self.sizes[as_int(axis)]
        if size is None:
            raise ValueError(f"axis {axis} is ragged; use row_lengths() or bounding_shape()")
        return publish(_counts(size, self.out_type))


@op
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    """The sizes of the axes, as an int32 vector on the host."""
    if isinstance(input, SparseTensor):
        return _counts(input.dense_shape.tolist(), out_type)
    if isinstance(input, RaggedTensor):
        return RaggedShape(input.shape, out_type)
    return _counts(tuple(convert(input).shape), out_type)


@chunk_rule(shape)
def _shape_chunk(input: Any, out_type: Any = None, name: Any = None) -> Any:
    if type(input) is Stacked:
        return _counts(input.shape, out_type)
    if type(input) is Listed:
        sizes = dense_shapes(input)
        return _counts(sizes[0], out_type) if (sizes == sizes[0]).all() else Stacked(_counts(sizes, out_type))
    column = input.dense if type(input) is VaryingSparse else input
    require(type(column) is Varying)
    sizes = np.tile(tuple(column.values.shape), (len(column), 1))
    sizes[:, 0] = column.lengths
    return Stacked(_counts(sizes, out_type))


def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Any]:
    """The `shape` of each tensor in a list."""
    return [shape(tensor, out_type) for tensor in input]


@op
def size(input: Any, out_type: Any = None, name: str | None = None) -> Any:
    """The number of entries; for a sparse tensor, that of its dense form."""
    if isinstance(input, SparseTensor):
        return _counts(math.prod(input.dense_shape.tolist()), out_type)
    return _counts(convert(input.flat_values if isinstance(input, RaggedTensor) else input).numel(), out_type)


@chunk_rule(size)
def _size_chunk(input: Any, out_type: Any = None, name: Any = None) -> Any:
    if type(input) is Varying:
        counts = input.lengths * math.prod(input.values.shape[1:])
        return Stacked(torch.from_numpy(counts.astype(np.int32)) if out_type is None else _counts(counts, out_type))
    sizes = _shape_chunk(input, out_type)
    if isinstance(sizes, Stacked):
        return Stacked(sizes.values.prod(1, dtype=sizes.values.dtype))
    return sizes.prod(dtype=sizes.dtype)


@op
def rank(input: Any, name: str | None = None) -> Any:
    """The number of axes."""
    value: Any = input if isinstance(input, Composite) else convert(input)
    return _counts(len(value.shape), None)


@chunk_rule(rank)
def _rank_chunk(input: Any, name: Any = None) -> Any:
    require(type(input) in (Stacked, Varying))
    return _counts(len(input.shape) if type(input) is Stacked else input.values.ndim, None)


def _resolved(sizes: list[int], count: int) -> list[int]:
    """A target shape with its -1 worked out."""
    check(sizes.count(-1) <= 1 and min(sizes, default=0) >= -1, "a shape may hold one -1 at most, but is {}", sizes)
    if -1 in sizes:
        return [count // -math.prod(filter(None, sizes)) if size == -1 else size for size in sizes]
    return sizes


@op
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Any:
    """The same entries in another shape, one size of which may be -1."""
    tensor, wanted = convert(tensor), as_ints(shape)
    # As in TensorFlow, a -1 beside a 0 is worked out from the sizes that are not 0.
    sizes = _resolved(wanted, math.prod(filter(None, tensor.shape)) if 0 in wanted else tensor.numel())
    check(math.prod(sizes) == tensor.numel(), "cannot reshape {} values into the shape {}", tensor.numel(), wanted)
    is_transposed = type(tensor) is torch.Tensor and tensor.ndim > 1 and tensor.stride(-1) > 1
    if is_transposed and tensor.shape[-1] not in (1, *sizes[-1:]):
        tensor = packed(tensor)  # Torch is slow to copy it.
    return tensor.reshape(sizes)


def _as_first_row(function: Any, column: Stacked, *arguments: Any) -> Stacked:
    """Runs a function that changes only the shape on one element, and gives all of them that shape."""
    require(not varies(*arguments))
    values = column.values
    first = values.select(0) if isinstance(values, StringArray) else values[0]
    return Stacked(values.reshape((len(column), *function.operation.function(first, *arguments).shape)))


@chunk_rule(reshape)
def _reshape_chunk(tensor: Any, shape: Any, name: Any = None) -> Any:
    if type(tensor) is Stacked:
        if varies(shape):  # Sizes that are stored with each element are mostly the same for all.
            sizes = stacked_ints(shape)
            require(sizes.ndim == 2 and (sizes == sizes[0]).all())
            shape = sizes[0].tolist()
        return tensor if tuple(as_ints(shape)) == tensor.shape else _as_first_row(reshape, tensor, shape)
    require(type(tensor) is Varying)
    counts = tensor.lengths * math.prod(tensor.values.shape[1:])
    sizes = stacked_ints(shape).reshape(len(tensor), -1) if len(shape) else np.empty((0, 0))
    require(sizes.size and (sizes[:, 1:] == sizes[0, 1:]).all() and (sizes[0, 1:] > 0).all())
    inner = sizes[0, 1:].tolist()
    lengths, left_over = np.divmod(counts, math.prod(inner))
    require(not left_over.any() and ((sizes[:, 0] == -1) | (sizes[:, 0] == lengths)).all())
    return by_lengths(tensor.values.reshape((int(lengths.sum()), *inner)), lengths)


@if_rejected(reshape)
def _reshape_made_up(tensor: Any, shape: Any, name: Any = None) -> Any:
    return placeholder(convert(tensor).dtype, declared_sizes(shape))


@op
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Any:
    """`input` with an axis of size 1 inserted."""
    if any_ragged(input):
        return ragged_arrays.expand_dims(input, axis)
    tensor = convert(input)
    (axis,) = as_ints(axis)
    sizes = list(tensor.shape)
    sizes.insert(axis_in(axis, tensor.ndim + 1), 1)
    return tensor.reshape(sizes)


@chunk_rule(expand_dims)
def _expand_chunk(input: Any, axis: Any, name: Any = None) -> Any:
    if type(input) is Stacked:
        return _as_first_row(expand_dims, input, axis)
    column, varying = varying_axis(input)
    require(type(axis) is int)
    is_before = (axis := axis_in(axis, column.values.ndim + 1)) <= varying
    return varying_along(varying + is_before, expand_dims(column.values, axis + is_before), column.splits)


def _squeezed_axes(axis: Any, sizes: Any) -> set[int]:
    named = [] if axis is None else as_ints(axis)
    return {axis_in(item, len(sizes)) for item in named} or {i for i, size in enumerate(sizes) if size == 1}


@op
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Any:
    """`input` without the given axes, which must have size 1; by default, without any axis of size 1."""
    if any_ragged(input):
        return ragged_arrays.squeeze(input, axis)
    tensor = convert(input)
    sizes = list(tensor.shape)
    dropped = _squeezed_axes(axis, sizes)
    check(all(sizes[i] == 1 for i in dropped), "cannot squeeze axis {} of the shape {}", axis, sizes)
    return tensor.reshape([size for i, size in enumerate(sizes) if i not in dropped])


@chunk_rule(squeeze)
def _squeeze_chunk(input: Any, axis: Any = None, name: Any = None) -> Any:
    if type(input) is Stacked:
        return _as_first_row(squeeze, input, axis)
    column, varying = varying_axis(input)
    require(type(axis) is int and (axis := axis_in(axis, column.values.ndim)) != varying)
    return varying_along(varying - (axis < varying), squeeze(column.values, axis + (axis < varying)), column.splits)


@if_rejected(squeeze)
def _squeeze_made_up(input: Any, axis: Any = None, name: Any = None) -> Any:
    tensor = convert(input)
    dropped = _squeezed_axes(axis, tensor.shape)
    return placeholder(tensor.dtype, [size for i, size in enumerate(tensor.shape) if i not in dropped])


def _permutation(perm: Any, rank: int) -> list[int]:
    order = list(range(rank))[::-1] if perm is None else [axis_in(axis, rank) for axis in as_ints(perm)]
    check(sorted(order) == list(range(rank)), "{} is not a permutation of {} axes", order, rank)
    return order


@op
def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str | None = "transpose") -> Any:
    """`a` with its axes in the order `perm`; by default, reversed."""
    a = convert(a)
    order = _permutation(perm, a.ndim)
    moved = rearrange(a, lambda tensor: tensor.permute(order))
    return moved.conj_physical() if conjugate and isinstance(moved, torch.Tensor) else moved


@chunk_rule(transpose)
def _transpose_chunk(a: Any, perm: Any = None, conjugate: bool = False, name: Any = None) -> Any:
    require(not varies(perm))
    if type(a) is not Stacked:
        column, varying = varying_axis(a)
        order = _permutation(perm, column.values.ndim)
        turned = transpose(column.values, [0, *(x + (x < varying) for x in order if x != varying)], conjugate)
        return varying_along(order.index(varying), turned, column.splits)
    order = [0, *[axis + 1 for axis in _permutation(perm, a.values.ndim - 1)]]
    return Stacked(convert(transpose(a.values, order, conjugate)))


@op
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Any:
    """`input` repeated along new axes and axes of size 1, to fill `shape`."""
    sizes = sizes_of(shape)
    return rearrange(convert(input), lambda tensor: packed(tensor.expand(sizes)))


chunk_rule(broadcast_to)(for_moved_strings(broadcast_to))


@if_rejected(broadcast_to)
def _broadcast_made_up(input: Any, shape: Any, name: Any = None) -> Any:
    return placeholder(convert(input).dtype, declared_sizes(shape))


@op(vmap=False)
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Any:
    """The shape that tensors of two shapes broadcast to."""
    sizes = broadcast_shapes(sizes_of(shape_x), sizes_of(shape_y))
    return _counts(sizes, convert(shape_x, hint=dtypes.int32).dtype)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """`broadcast_dynamic_shape` for `TensorShape`s, whose sizes may be unknown."""
    shapes = TensorShape(shape_x), TensorShape(shape_y)
    if any(item.rank is None for item in shapes):
        return TensorShape(None)
    sizes = []
    for pair in zip(*[[1] * (max(map(len, shapes)) - len(item)) + list(item) for item in shapes]):
        fixed = set(pair) - {1, None} - ({0} if None in pair else set())
        if len(fixed) > 1:
            raise ValueError(f"shapes {shapes[0]} and {shapes[1]} do not broadcast")
        sizes.append(fixed.pop() if fixed else None if None in pair else 1)
    return TensorShape(sizes)


@op
def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Any:
    """`x`, after checking its shape. `element_spec` learns the sizes given here."""
    x, declared = convert(x), TensorShape(shape)
    check(declared.is_compatible_with(x.shape), "expected the shape {}, but got {}", declared, tuple(x.shape))
    return x


@chunk_rule(ensure_shape)
def _ensure_chunk(x: Any, shape: Any, name: Any = None) -> Any:
    require(type(x) in (Stacked, Varying) and not varies(shape))
    declared = TensorShape(shape)
    if type(x) is Stacked:
        require(declared.is_compatible_with(x.shape))
        return x
    sizes, lengths = tuple(x.values.shape), x.lengths
    require(all(declared.is_compatible_with((length, *sizes[1:])) for length in (lengths.min(), lengths.max())))
    return by_lengths(x.values, lengths)


@if_rejected(ensure_shape)
def _ensure_made_up(x: Any, shape: Any, name: Any = None) -> Any:
    x = convert(x)
    return placeholder(x.dtype, probed_sizes(x.shape, TensorShape(shape)))


@op
def identity(input: Any, name: str | None = None) -> Any:
    """`input` as a tensor; a sparse or ragged one as it is."""
    return input if isinstance(input, Composite) else convert(input)


@op
def stop_gradient(input: Any, name: str | None = None) -> Any:
    """`input`, detached from torch's autograd."""
    if isinstance(input, Composite):
        return input.map_components(stop_gradient)
    tensor = convert(input)
    return tensor.detach() if isinstance(tensor, torch.Tensor) else tensor


@chunk_rule(identity)
def _identity_chunk(input: Any, name: Any = None) -> Any:
    require(isinstance(input, Column))
    return input


def identity_n(input: Any, name: str | None = None) -> list[Any]:
    """The `identity` of each tensor in a list."""
    return [identity(tensor) for tensor in input]
