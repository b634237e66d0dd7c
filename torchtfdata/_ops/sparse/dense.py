"""Between sparse and dense tensors, and the helpers that the other sparse functions share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Listed, SparseRows, Varying, VaryingSparse, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import by_lengths, require, varies, varying_along
from torchtfdata._values.convert import as_int, concatenate, convert, placeholder
from torchtfdata._values.errors import InvalidArgumentError, UnimplementedError
from torchtfdata._values.ragged.layout import take, zero_of
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray


def parts_of(sparse: Any) -> tuple[torch.Tensor, Any, list[int]]:
    """Converted indices and values, and the shape."""
    if not isinstance(sparse, SparseTensor):
        raise TypeError(f"expected a SparseTensor, but got {type(sparse).__name__}")
    return convert(sparse.indices), convert(sparse.values), sparse.dense_shape.tolist()


def sparse_of(indices: torch.Tensor, values: Any, shape: Sequence[int]) -> SparseTensor:
    return SparseTensor.unchecked(indices, values, indices.new_tensor(shape))


def sparse_placeholder(dtype: Any, shape: Sequence[int | None]) -> SparseTensor:
    sizes = [probe_size() if size is None else size for size in shape]
    count = probe_size() if all(sizes) else 0
    return sparse_of(torch.zeros(count, len(sizes), dtype=torch.int64), placeholder(dtype, [count]), sizes)


def ravel(indices: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Each index's row-major position."""
    if math.prod(shape) >= 2**63:
        raise InvalidArgumentError(f"shape {list(shape)} has more entries than int64 can count")
    return (indices * indices.new_tensor([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])).sum(1)


def unravel(positions: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    strides = positions.new_tensor([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
    return positions[:, None] // strides % positions.new_tensor(shape)


def row_major_order(indices: torch.Tensor) -> torch.Tensor:
    order = torch.arange(len(indices), device=indices.device)
    for column in reversed(indices.unbind(1)):
        order = order[column[order].argsort(stable=True)]
    return order


def checked_positions(indices: torch.Tensor, shape: Sequence[int], ordered: bool) -> torch.Tensor:
    """`ravel`, for indices that must lie within the shape and, if `ordered`, rise strictly."""
    outside = (indices < 0) | (indices >= indices.new_tensor(shape))
    if outside.any():
        raise InvalidArgumentError(f"index {indices[outside.any(1)][0].tolist()} lies outside shape {list(shape)}")
    positions = ravel(indices, shape)
    if ordered and (wrong := positions.diff() <= 0).any():
        raise InvalidArgumentError(
            f"index {indices[1:][wrong][0].tolist()} is repeated or out of order; tf.sparse.reorder sorts the indices"
        )
    return positions


def _every_index(shape: tuple[int, ...]) -> np.ndarray:
    return np.indices(shape).reshape(len(shape), math.prod(shape)).T


@op(vmap=False)
def to_dense(sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None) -> Any:
    """The dense tensor, with `default_value` (0 or "") where there is no entry.

    The indices must be in row-major order with no repeats, unless `validate_indices` is false.
    """
    indices, values, shape = parts_of(sp_input)
    default = zero_of(values) if default_value is None else convert(default_value, values.dtype)
    if default.ndim:
        raise InvalidArgumentError("default_value must be a scalar")
    size, count = math.prod(shape), len(values)
    # What VarLenFeature gives, unless its lists differ in length.
    if size == count and indices.is_cpu and np.array_equal(indices.numpy(), _every_index(tuple(shape))):
        return (values if isinstance(values, StringArray) else values.clone()).reshape(shape)
    positions = checked_positions(indices, shape, validate_indices)
    slots = torch.arange(count, device=indices.device)
    source = indices.new_zeros(size).scatter_reduce_(0, positions, slots + 1, "amax")  # The last repeat wins.
    return take(concatenate([default.reshape((1,)), values]), source).reshape(shape)


@chunk_rule(to_dense)
def _to_dense_chunk(sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None) -> Any:
    require(isinstance(sp_input, (VaryingSparse, SparseRows)) and not varies(default_value))
    values = (sp_input.dense if isinstance(sp_input, VaryingSparse) else sp_input.entries).values
    require(default_value is None or not convert(default_value, values.dtype).ndim)
    if isinstance(sp_input, VaryingSparse):
        return sp_input.dense
    # One sparse vector, in which the elements' tensors lie end to end. No index of such a column lies outside.
    shapes, counts = sp_input.shapes, sp_input.indices.lengths
    starts, places = splits_of(shapes.prod(1)), np.zeros(len(values), np.int64)
    for sizes, index in zip(shapes.T, sp_input.indices.values.numpy().T):
        places = places * sizes.repeat(counts) + index
    joined = sparse_of(torch.from_numpy(places + starts[:-1].repeat(counts))[:, None], values, [int(starts[-1])])
    flat = convert(to_dense(joined, default_value, validate_indices))
    if (shapes[:, 1:] == shapes[0, 1:]).all():
        return by_lengths(flat.reshape((int(shapes[:, 0].sum()), *shapes[0, 1:].tolist())), shapes[:, 0])
    if (shapes[:, 0] == 1).all() and (shapes[:, 2:] == shapes[0, 2:]).all():
        turned = flat.reshape((int(shapes[:, 1].sum()), 1, *shapes[0, 2:].tolist()))
        return varying_along(1, turned, splits_of(shapes[:, 1]))
    return Listed([row.reshape(shape) for row, shape in zip(Varying(flat, starts).rows(), shapes.tolist())])


@probe_rule(to_dense)
def _to_dense_probe(sp_input: Any, *args: Any, **kwargs: Any) -> Any:
    return placeholder(sp_input.dtype, parts_of(sp_input)[2])


@op(vmap=False)
def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The entries that are not 0, false or ""."""
    dense = convert(tensor)
    present = torch.as_tensor(dense.lengths > 0) if isinstance(dense, StringArray) else dense != 0
    values = take(dense.reshape((-1,)), present.reshape(-1).nonzero()[:, 0])
    return sparse_of(present.nonzero(), values, list(dense.shape))


@probe_rule(from_dense)
def _from_dense_probe(tensor: Any, name: Any = None) -> Any:
    dense = convert(tensor)
    return sparse_placeholder(dense.dtype, list(dense.shape))


@op(vmap=False)
def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Any:
    """Booleans whose last axis, of `vocab_size`, marks the ids that each row holds."""
    indices, ids, shape = parts_of(sp_input)
    if isinstance(ids, StringArray):
        raise UnimplementedError("to_indicator takes numbers as ids, not strings")
    shape[-1] = as_int(vocab_size)
    marks = torch.zeros(math.prod(shape), dtype=torch.bool, device=indices.device)
    if not probe_size():
        marks[checked_positions(torch.cat([indices[:, :-1], ids.long()[:, None]], 1), shape, ordered=False)] = True
    return marks.reshape(shape)


@op(vmap=False)
def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    """A sparse matrix with ones on its diagonal."""
    shape = [as_int(num_rows), as_int(num_rows if num_columns is None else num_columns)]
    ones = torch.ones(min(shape), dtype=dtypes.torch_dtype(dtype))
    return sparse_of(torch.arange(len(ones))[:, None].repeat(1, 2), ones, shape)
