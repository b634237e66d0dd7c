"""Writing values to given positions, and dealing them out."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._ops.arrays import passes
from torchtfdata._ops.arrays.arguments import alike, check, if_rejected, positions, sizes_of, within
from torchtfdata._ops.arrays.creation import declared_sizes, zeros
from torchtfdata._ops.arrays.gathering import flat_positions
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import concatenate, convert, placeholder
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.indexing import masked
from torchtfdata._values.ragged.layout import take
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import modular, ordinal


def _last_writers(rows: torch.Tensor, count: int) -> torch.Tensor:
    """For each of `count` rows, the last position in `rows` that names it, or -1."""
    order = torch.arange(len(rows), device=rows.device)
    return rows.new_full((count,), -1).scatter_reduce(0, rows, order, "amax")


def _replaced(target: Any, rows: torch.Tensor, updates: Any) -> Any:
    if (quick := passes.replaced(target, rows, updates)) is not None:
        return quick
    writers = _last_writers(rows, len(target))
    kept = torch.arange(len(target), device=rows.device)
    return take(concatenate([target, updates]), torch.where(writers < 0, kept, writers + len(target)))


def _combined(target: Any, rows: torch.Tensor, updates: Any, how: str) -> Any:
    if how == "update":
        return _replaced(target, rows, updates)
    check(isinstance(target, torch.Tensor), "strings can be replaced, but not combined")
    if how in ("add", "sub"):
        return modular(lambda a, b: a.index_add(0, rows, b if how == "add" else -b))(target, updates)
    spread = rows[:, None].expand(updates.shape)
    return ordinal(lambda a, b: a.scatter_reduce(0, spread, b, f"a{how}"))(target, updates)


def _scatter(tensor: Any, indices: Any, updates: Any, how: str, policy: str) -> Any:
    target, updates = alike([tensor, updates])
    indices, sizes = positions(indices), tuple(target.shape)
    check(
        indices.ndim and sizes and updates.ndim, "the tensor, the indices and the updates must have at least one axis"
    )
    indices = indices[:, None] if indices.ndim == 1 else indices
    depth = indices.shape[-1]
    wanted = (*indices.shape[:-1], *sizes[depth:])
    check(tuple(updates.shape) == wanted, "updates must have the shape {}, but have {}", wanted, tuple(updates.shape))
    rows, valid = flat_positions(indices, sizes, policy)
    width = math.prod(sizes[depth:])
    rows, updates = rows.reshape(-1), updates.reshape((rows.numel(), width))
    if valid is not None:
        rows, updates = rows[valid.reshape(-1)], masked(updates, valid.reshape(-1), 0)
    target, rows, updates = (
        (target, rows.cpu(), updates) if isinstance(target, StringArray) else together(target, rows, updates)
    )
    return _combined(target.reshape((math.prod(sizes[:depth]), width)), rows, updates, how).reshape(sizes)


@op(vmap=False)
def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None) -> Any:
    """Zeros of `shape`, with `updates` added at the coordinates along the last axis of `indices`."""
    updates = convert(updates)
    blank = convert(zeros(sizes_of(shape), updates.dtype))
    return _scatter(blank, indices, updates, "add" if isinstance(blank, torch.Tensor) else "update", bad_indices_policy)


@if_rejected(scatter_nd)
def _scatter_made_up(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: Any = None) -> Any:
    return placeholder(convert(updates).dtype, declared_sizes(shape))


@op(vmap=False)
def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Any:
    """A copy of `tensor` with `updates` at `indices`. Of several updates to one place, the last wins.

    >>> tf.tensor_scatter_nd_update([0.0, 0.0, 0.0], [[2], [0]], [5.0, 7.0])
    tensor([7., 0., 5.])
    """
    return _scatter(tensor, indices, updates, "update", "")


@op(vmap=False)
def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: Any = None
) -> Any:
    """A copy of `tensor` with `updates` added at `indices`."""
    return _scatter(tensor, indices, updates, "add", bad_indices_policy)


@op(vmap=False)
def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: Any = None
) -> Any:
    """A copy of `tensor` with `updates` subtracted at `indices`."""
    return _scatter(tensor, indices, updates, "sub", bad_indices_policy)


@op(vmap=False)
def tensor_scatter_nd_max(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: Any = None
) -> Any:
    """A copy of `tensor` raised to at least `updates` at `indices`."""
    return _scatter(tensor, indices, updates, "max", bad_indices_policy)


@op(vmap=False)
def tensor_scatter_nd_min(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: Any = None
) -> Any:
    """A copy of `tensor` lowered to at most `updates` at `indices`."""
    return _scatter(tensor, indices, updates, "min", bad_indices_policy)


@if_rejected(
    tensor_scatter_nd_update, tensor_scatter_nd_add, tensor_scatter_nd_sub, tensor_scatter_nd_max, tensor_scatter_nd_min
)
def _updated_made_up(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    return convert(tensor)


def _slices(data: Any, indices: torch.Tensor) -> Any:
    """`data` with one row for each entry of `indices`, whose shape it must begin with."""
    sizes = tuple(data.shape)
    check(sizes[: indices.ndim] == indices.shape, "the shape {} must begin with {}", sizes, tuple(indices.shape))
    return data.reshape((indices.numel(), *sizes[indices.ndim :]))


@op(vmap=False)
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Any]:
    """For each number below `num_partitions`, the slices of `data` whose entry in `partitions` is that number."""
    data = convert(data)
    owners = positions(partitions, data)
    rows = _slices(data, owners)
    check(num_partitions > 0 and within(owners, num_partitions), "partitions must lie in [0, {})", num_partitions)
    return [masked(rows, owners.reshape(-1) == number, 0) for number in range(num_partitions)]


@probe_rule(dynamic_partition)
def _partition_made_up(data: Any, partitions: Any, num_partitions: int, name: Any = None) -> Any:
    data = convert(data)
    return [placeholder(data.dtype, [None, *data.shape[convert(partitions).ndim :]]) for _ in range(num_partitions)]


@op(vmap=False)
def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Any:
    """The inverse of `dynamic_partition`: the slices of each `data[m]` go to the rows `indices[m]`.

    Rows that nothing names are zero.
    """
    parts = alike(data)
    check(
        len(parts) == len(indices) > 0, "expected as many indices as data, but got {} and {}", len(indices), len(parts)
    )
    places = [positions(item, parts[0]) for item in indices]
    updates = concatenate([_slices(part, place) for part, place in zip(parts, places)])
    rows = torch.cat([place.reshape(-1) for place in places])
    count = int(rows.max()) + 1 if len(rows) else 0
    check(within(rows, count), "indices cannot be negative")
    blank = to_device(convert(zeros((count, *updates.shape[1:]), updates.dtype)), rows.device)
    return _replaced(blank, rows, updates)


@if_rejected(dynamic_stitch)
def _stitch_made_up(indices: Any, data: Any, name: Any = None) -> Any:
    first = alike(data)[0]
    return placeholder(first.dtype, [None, *first.shape[convert(indices[0]).ndim :]])
