"""Moving and choosing the entries of sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.sparse.dense import parts_of, ravel, row_major_order, sparse_of, sparse_placeholder, unravel
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import SparseRows, Varying, VaryingSparse, largest_of_each
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule, substitute
from torchtfdata._values.chunks.shortcuts import require
from torchtfdata._values.convert import as_int, as_ints, concatenate, convert, convert_all, rearrange
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.devices import together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import take
from torchtfdata._values.sparse import SparseTensor


def _chosen(indices: torch.Tensor, values: Any, shape: list[int], rows: torch.Tensor) -> SparseTensor:
    return sparse_of(take(indices, rows), take(values, rows), shape)


def _sorted(indices: torch.Tensor, values: Any, shape: list[int]) -> SparseTensor:
    return _chosen(indices, values, shape, row_major_order(indices))


def checked_axis(axis: Any, rank: int) -> int:
    if not -rank <= as_int(axis) < rank:
        raise InvalidArgumentError(f"axis {as_int(axis)} is out of range for a tensor of rank {rank}")
    return as_int(axis) % rank


@op(vmap=False)
def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The entries in row-major order, which most sparse functions expect."""
    return _sorted(*parts_of(sp_input))


@chunk_rule(reorder)
def _reorder_chunk(sp_input: Any, name: Any = None) -> Any:
    return sp_input if isinstance(sp_input, VaryingSparse) else NotImplemented


@op(vmap=False)
def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """With the axes in the order `perm`, or reversed."""
    indices, values, shape = parts_of(sp_input)
    axes = list(reversed(range(len(shape)))) if perm is None else as_ints(perm)
    if sorted(axes) != list(range(len(shape))):
        raise InvalidArgumentError(f"perm {axes} is not an order of {len(shape)} axes")
    return _sorted(indices[:, axes], values, [shape[axis] for axis in axes])


@op(vmap=False)
def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The same entries in row-major order of another shape, one size of which may be -1."""
    indices, values, old = parts_of(sp_input)
    new, size = as_ints(shape), math.prod(old)
    if new.count(-1) > 1:
        raise ValueError(f"only one size can be -1, but got {new}")
    if -1 in new and 0 not in new:
        new[new.index(-1)] = size // -math.prod(new)
    if probe_size():
        return sparse_placeholder(values.dtype, new)
    if math.prod(new) != size or min(new, default=0) < 0:
        raise ValueError(f"cannot reshape a sparse tensor of shape {old} to {as_ints(shape)}")
    return sparse_of(unravel(ravel(indices, old), new), values, new)


@op(vmap=False)
def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """With a new axis of size 1; the last, by default."""
    indices, values, shape = parts_of(sp_input)
    at = checked_axis(-1 if axis is None else axis, len(shape) + 1)
    widened = torch.cat([indices[:, :at], indices.new_zeros(len(indices), 1), indices[:, at:]], 1)
    return sparse_of(widened, values, [*shape[:at], 1, *shape[at:]])


@op(vmap=False)
def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same entries in a shape that is no smaller, or by default in the smallest that holds them."""
    indices, values, shape = parts_of(sp_input)
    if new_shape is None:
        tight = (indices.amax(0) + 1).tolist() if len(indices) else [0] * len(shape)
        return sparse_of(indices, values, [probe_size() or size for size in tight])
    new = as_ints(new_shape)
    if len(new) != len(shape) or (any(a < b for a, b in zip(new, shape)) and not probe_size()):
        raise ValueError(f"new_shape {new} must have the rank of {shape}, and no smaller size")
    return sparse_of(indices, values, new)


@chunk_rule(reset_shape)
def _reset_shape_chunk(sp_input: Any, new_shape: Any = None) -> Any:
    require(new_shape is None and isinstance(sp_input, (VaryingSparse, SparseRows)))
    if isinstance(sp_input, VaryingSparse):
        return sp_input
    indices = sp_input.indices
    return SparseRows(indices, sp_input.entries, largest_of_each(indices.values.numpy() + 1, indices.splits))


@op(vmap=False)
def concat(axis: Any, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: str | None = None) -> SparseTensor:
    """Joins sparse tensors along `axis`. Their other sizes must be equal, unless `expand_nonconcat_dims`."""
    if not isinstance(sp_inputs, (list, tuple)):
        raise TypeError("sp_inputs must be a list of SparseTensors")
    indices, values, shapes = zip(*map(parts_of, together(*sp_inputs)))
    if len(shapes) == 1:
        return sp_inputs[0]
    if len(set(map(len, shapes))) > 1:
        raise InvalidArgumentError(f"cannot join sparse tensors of shapes {list(shapes)}")
    axis, shape = checked_axis(axis, len(shapes[0])), [max(sizes) for sizes in zip(*shapes)]
    if not expand_nonconcat_dims and len({(*sizes[:axis], *sizes[axis + 1 :]) for sizes in shapes}) > 1:
        raise InvalidArgumentError(f"shapes {list(shapes)} differ along another axis than {axis}")
    shape[axis], shifted = 0, [part.clone() for part in indices]
    for part, sizes in zip(shifted, shapes):
        part[:, axis] += shape[axis]
        shape[axis] += sizes[axis]
    return _sorted(torch.cat(shifted), concatenate(convert_all(values)), shape)


@op(vmap=False)
def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The box of `size` at `start`, cut short where it passes the edge."""
    indices, values, shape = parts_of(sp_input)
    start, size = as_ints(start), as_ints(size)
    if not len(start) == len(size) == len(shape) or min(start + size, default=0) < 0:
        raise InvalidArgumentError(f"start {start} and size {size} do not describe a box in shape {shape}")
    sizes = [max(0, min(wanted, whole - first)) for first, wanted, whole in zip(start, size, shape)]
    moved = indices - indices.new_tensor(start)
    return _chosen(moved, values, sizes, ((moved >= 0) & (moved < moved.new_tensor(size))).all(1).nonzero()[:, 0])


@op(vmap=False)
def split(sp_input: Any = None, num_split: Any = None, axis: Any = None, name: str | None = None) -> list[SparseTensor]:
    """`num_split` slices along `axis`; the first ones are one longer if the size does not divide."""
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("sp_input, num_split and axis are all required")
    shape, count = parts_of(sp_input)[2], as_int(num_split)
    axis = checked_axis(axis, len(shape))
    if not 1 <= count <= shape[axis]:
        raise InvalidArgumentError(f"cannot split an axis of size {shape[axis]} into {count} parts")
    least, longer = divmod(shape[axis], count)
    start, size, parts = [0] * len(shape), list(shape), []
    for number in range(count):
        size[axis] = least + (number < longer)
        parts.append(slice(sp_input, start, size))
        start[axis] += size[axis]
    return parts


@op(vmap=False)
def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """The entries whose flag in the vector `to_retain` is true."""
    indices, values, shape = parts_of(sp_input)
    keep = convert(to_retain)
    if keep.shape != (len(values),):
        raise ValueError(f"to_retain must have a flag for each of {len(values)} entries, not shape {list(keep.shape)}")
    return _chosen(indices, values, shape, keep.nonzero()[:, 0])


@probe_rule(retain)
def _retain_probe(sp_input: Any, to_retain: Any) -> Any:
    return sparse_placeholder(sp_input.dtype, parts_of(sp_input)[2])


@op(vmap=False)
def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Any]:
    """Gives each empty row `default_value` as its first entry. Also returns which rows were empty."""
    indices, values, shape = parts_of(sp_input)
    default, rows = convert(default_value, values.dtype), indices[:, 0]
    if default.ndim or ((rows < 0) | (rows >= shape[0])).any():
        raise InvalidArgumentError(f"default_value must be a scalar, and every row number below {shape[0]}")
    empty = torch.bincount(rows, minlength=shape[0]) == 0
    added = torch.constant_pad_nd(empty.nonzero(), (0, len(shape) - 1))
    fillers = rearrange(default, lambda tensor: tensor.expand(len(added)))
    indices = torch.cat([indices, added])
    return _chosen(indices, concatenate([values, fillers]), shape, indices[:, 0].argsort(stable=True)), empty


@deferrable
def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with each sparse argument replaced by its values, and puts the result at their indices."""
    found: list[Any] = []

    def values_of(value: Any) -> Any:
        found.append(value)
        return value.values

    args, kwargs = substitute((args, kwargs), SparseTensor, values_of)
    if not found:
        raise ValueError("map_values needs a SparseTensor among its arguments")
    return _with_values(found, op(*args, **kwargs))


@op(vmap=False)
def _with_values(given: list[Any], values: Any) -> SparseTensor:
    first = given[0]
    if not all(torch.equal(*together(x.indices, first.indices)) and x.shape == first.shape for x in given[1:]):
        raise InvalidArgumentError("the sparse arguments must have the same indices and shape")
    return first.with_values(values)


@chunk_rule(_with_values)
def _with_values_chunk(given: list[Any], values: Any) -> Any:
    columns: list[Any] = [*[item.dense if isinstance(item, VaryingSparse) else None for item in given], values]
    if all(type(x) is Varying and x.values.ndim == 1 and np.array_equal(x.splits, columns[0].splits) for x in columns):
        return VaryingSparse(values)
    return NotImplemented
