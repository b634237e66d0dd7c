"""Selecting entries by index, mask or condition."""

from __future__ import annotations

import functools
import math
import types
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas, passes
from torchtfdata._ops.arrays.arguments import alike, axis_in, check, if_rejected, positions, within
from torchtfdata._ops.arrays.creation import zeros
from torchtfdata._ops.arrays.shaping import rank
from torchtfdata._values import dtypes
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, splits_of, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import (
    by_lengths,
    flat_rows,
    kept_rows,
    require,
    stacked,
    varies,
    with_same_rows,
)
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import as_int, concatenate, convert, convert_all, placeholder, rearrange
from torchtfdata._values.devices import HOST, device_of, tensor_like, to_device, together
from torchtfdata._values.indexing import masked
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.arrays import any_ragged
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import modular


def _gather_axes(value: Any, indices: torch.Tensor, axis: Any, batch_dims: int) -> tuple[int, int]:
    check(
        -indices.ndim <= batch_dims <= indices.ndim,
        "batch_dims is {}, for indices of rank {}",
        batch_dims,
        indices.ndim,
    )
    axis = axis_in(batch_dims if axis is None else axis, value.ndim)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    check(batch <= axis, "batch_dims ({}) cannot be above the axis ({})", batch, axis)
    return axis, batch


def _table(params: Any) -> Any:
    """`convert` with no copy of an array, of which only some entries will be copied."""
    is_plain = type(params) in (np.ndarray, np.memmap) and params.dtype.kind in "biuf" and params.dtype.isnative
    if not (is_plain and params.flags.c_contiguous and params.flags.aligned):
        return convert(params)
    writable = {**params.__array_interface__, "data": (params.ctypes.data, False)}  # Or torch would warn.
    return torch.from_numpy(np.asarray(types.SimpleNamespace(__array_interface__=writable, owner=params)))


def indices_of(indices: Any) -> torch.Tensor:
    """`positions`, but a tensor keeps a dtype that C can read."""
    found = plain(indices)
    return found if type(found) is torch.Tensor and found.dtype in passes.INDEX_TYPES else positions(indices)


def _gather(value: Any, indices: torch.Tensor, axis: int, batch: int) -> Any:
    sizes = tuple(value.shape)
    check(sizes[:batch] == indices.shape[:batch], "the batch axes differ: {} and {}", sizes, tuple(indices.shape))
    if (quick := passes.taken(value, indices, axis, batch)) is not None:
        return quick
    indices, result = indices.long(), (*sizes[:axis], *indices.shape[batch:], *sizes[axis + 1 :])
    if not within(indices, sizes[axis]) and math.prod(result):
        bad = indices[(indices < 0) | (indices >= sizes[axis])][0].item()
        check(False, "index {} is not in [0, {})", bad, sizes[axis])
    if device_of(value) == HOST and not indices.is_cpu:  # A table may be large, so only its rows go to the device.
        return to_device(_gather(value, indices.cpu(), axis, batch), indices.device)
    indices = to_device(indices, device_of(value))
    if not math.prod(result):
        return rearrange(value, lambda tensor: tensor.new_empty(result))
    if not batch:
        return rearrange(value, lambda tensor: tensor.index_select(axis, indices.reshape(-1)).reshape(result))
    count, between = math.prod(sizes[:batch]), math.prod(sizes[batch:axis])
    starts = torch.arange(count * between, device=indices.device).reshape(count, between, 1) * sizes[axis]
    rows = (starts + indices.reshape(count, 1, -1)).reshape(-1)
    return rearrange(value, lambda tensor: tensor.flatten(0, axis).index_select(0, rows).reshape(result))


@op(vmap=False)
def gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0, name: Any = None
) -> Any:
    """The slices of `params` at `indices` along `axis`. A negative index is an error.

    The first `batch_dims` axes of both arguments are walked together.

    >>> tf.gather([[1.0, 2.0], [3.0, 4.0]], [1, 0], batch_dims=1)
    tensor([2., 3.])
    """
    if any_ragged(params, indices):
        return ragged_arrays.gather(params, indices, axis, batch_dims)
    value = _table(params)
    indices = positions(indices) if isinstance(value, StringArray) else indices_of(indices)
    if isinstance(value, StringArray) and value.ndim and not axis and not batch_dims and within(indices, len(value)):
        return value.select(indices.cpu().numpy())  # Its cost does not grow with a vocabulary's size.
    return _gather(value, indices, *_gather_axes(value, indices, axis, batch_dims))


def _as_slice(indices: Any) -> slice | None:
    """For a long vector of consecutive indices, if no step can write to a tensor, and so tell a view from a copy."""
    call, indices = CURRENT.get(), plain(indices)
    if call is None or not getattr(call.program, "may_put_off", False) or not formulas.is_in_reach(indices):
        return None
    if indices.dtype not in (torch.int32, torch.int64) or indices.ndim != 1 or len(indices) < formulas.LARGE:
        return None
    chosen = indices.numpy()
    first, stop = int(chosen[0]), int(chosen[-1]) + 1
    return slice(first, stop) if 0 <= first == stop - len(chosen) and (chosen[1:] > chosen[:-1]).all() else None


@chunk_rule(gather)
def _gather_chunk(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0, name: Any = None
) -> Any:
    require(batch_dims >= 0 and not varies(axis))
    axis = batch_dims if axis is None else as_int(axis)
    if type(params) in (Listed, Stacked) and not axis and not batch_dims and (run := _as_slice(indices)):
        items = params.rows()
        require(all(type(row) is torch.Tensor and row.ndim and len(row) >= run.stop for row in items))
        return Listed([row[run] for row in items])
    if type(params) is Stacked and type(indices) is not Varying:
        axis = axis_in(axis, params.values.ndim - 1) + 1
        if not varies(indices) and not batch_dims:
            return Stacked(convert(gather(params.values, indices, axis=axis)))
        return Stacked(convert(gather(params.values, stacked(indices), axis=axis, batch_dims=batch_dims + 1)))
    require(not batch_dims and axis == 0)
    indices = indices if type(indices) is Varying else Stacked(stacked(indices))
    if not varies(params):
        return with_same_rows(indices, convert(gather(params, indices.values)))
    is_long = device_of(indices.values) == HOST and indices.values.numel() >= formulas.LARGE * len(indices)
    require(not is_long)  # A call for each row is quicker.
    values, lengths = flat_rows(params)
    chosen = positions(indices.values).cpu().numpy()
    owners = np.arange(len(lengths))
    if type(indices) is Varying:
        owners = np.repeat(owners, indices.lengths)
    owners = owners.reshape(-1, *[1] * (chosen.ndim - 1))
    require(((chosen >= 0) & (chosen < lengths[owners])).all())
    rows = take_rows(values, (chosen + splits_of(lengths)[owners]).reshape(-1))
    return with_same_rows(indices, rows.reshape((*chosen.shape, *values.shape[1:])))


@if_rejected(gather)
def _gather_made_up(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0, name: Any = None
) -> Any:
    value, indices = convert(params), positions(indices)
    axis, batch = _gather_axes(value, indices, axis, batch_dims)
    return placeholder(value.dtype, [*value.shape[:axis], *indices.shape[batch:], *value.shape[axis + 1 :]])


def flat_positions(indices: torch.Tensor, sizes: Any, policy: str) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Coordinates along the last axis as row-major positions, and which are valid if some are not."""
    check(policy in ("", "DEFAULT", "ERROR", "IGNORE"), "{!r} is not a bad_indices_policy", policy)
    depth = indices.shape[-1]
    check(depth <= len(sizes), "indices have {} coordinates, for a shape of {}", depth, tuple(sizes))
    if (quick := passes.flattened(indices, sizes[:depth])) is not None:
        return quick, None
    limits = tensor_like(sizes[:depth], indices)
    flat = (indices * tensor_like([math.prod(sizes[i + 1 : depth]) for i in range(depth)], indices)).sum(-1)
    if within(indices, limits):
        return flat, None
    valid = ((indices >= 0) & (indices < limits)).all(-1)
    check(policy == "IGNORE", "{} does not index into the shape {}", indices[~valid][0].tolist(), list(sizes))
    return flat, valid


@op(vmap=False)
def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: Any = None, bad_indices_policy: str = "") -> Any:
    """The entries or slices of `params` at the coordinates along the last axis of `indices`.

    With `bad_indices_policy="IGNORE"`, coordinates out of range give zeros.
    """
    if any_ragged(params, indices):
        return ragged_arrays.gather_nd(params, indices, batch_dims)
    value = _table(params)
    indices = positions(indices)
    check(value.ndim and indices.ndim, "params and indices must have at least one axis")
    if not 0 <= batch_dims < min(value.ndim, indices.ndim):
        raise ValueError(f"batch_dims is {batch_dims}, for ranks of {value.ndim} and {indices.ndim}")
    batch, sizes = tuple(value.shape)[:batch_dims], tuple(value.shape)[batch_dims:]
    flat, valid = flat_positions(indices, sizes, bad_indices_policy)
    depth = indices.shape[-1]
    rows = value.reshape((*batch, math.prod(sizes[:depth]), *sizes[depth:]))
    if valid is not None:  # Those out of range take a row of zeros, added at the end.
        flat = torch.where(valid, flat, rows.shape[batch_dims])
        rows = concatenate([rows, convert(zeros((*batch, 1, *sizes[depth:]), value.dtype))], batch_dims)
    return _gather(rows, flat, batch_dims, batch_dims)


@chunk_rule(gather_nd)
def _gather_nd_chunk(
    params: Any, indices: Any, batch_dims: int = 0, name: Any = None, bad_indices_policy: str = ""
) -> Any:
    if Varying in (type(params), type(indices)):  # One coordinate is one index.
        indices = indices if type(indices) is Varying else Stacked(stacked(indices))
        is_single = indices.values.ndim > (1 if type(indices) is Varying else 2) and indices.values.shape[-1] == 1
        require(is_single and not batch_dims and not bad_indices_policy)
        return _gather_chunk(params, with_same_rows(indices, indices.values[..., 0]))
    values, indices = stacked(params), stacked(indices)
    require(batch_dims >= 0 and (varies(params) or not batch_dims))
    if not varies(params):
        require(indices.ndim > 1)
        return Stacked(convert(gather_nd(params, indices, 0, name, bad_indices_policy)))
    return Stacked(convert(gather_nd(values, indices, batch_dims + 1, name, bad_indices_policy)))


@if_rejected(gather_nd)
def _gather_nd_made_up(
    params: Any, indices: Any, batch_dims: int = 0, name: Any = None, bad_indices_policy: str = ""
) -> Any:
    value, indices = convert(params), positions(indices)
    return placeholder(value.dtype, [*indices.shape[:-1], *value.shape[batch_dims + indices.shape[-1] :]])


@op(vmap=False)
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Any:
    """The slices of `tensor` where `mask` is true. The mask's axes, from `axis` on, become one."""
    return masked(convert(tensor), convert(mask), 0 if axis is None else as_int(axis))


@chunk_rule(boolean_mask)
def _mask_chunk(tensor: Any, mask: Any, axis: Any = None, name: Any = None) -> Any:
    require(axis in (None, 0))
    return kept_rows(tensor, mask)


@probe_rule(boolean_mask)
def _mask_made_up(tensor: Any, mask: Any, axis: Any = None, name: Any = None) -> Any:
    value, axis = convert(tensor), 0 if axis is None else as_int(axis)
    return placeholder(value.dtype, [*value.shape[:axis], None, *value.shape[axis + convert(mask).ndim :]])


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """`x` where `condition` is true and `y` elsewhere; without those, the coordinates of the true entries.

    >>> tf.where([True, False], 1.0, [2.0, 3.0]), tf.where([False, True])
    (tensor([1., 3.]), tensor([[1]]))
    """
    if (x is None) != (y is None):
        raise ValueError("give both x and y, or neither")
    return _coordinates(condition) if x is None else _where(condition, x, y)


@op(elementwise=True, on_flat_values=False)  # Its ragged operands do not share a dtype.
def _where(condition: Any, x: Any, y: Any) -> Any:
    if any_ragged(condition, x, y):
        return ragged_arrays.where(condition, x, y)
    condition, (x, y) = convert(condition, hint=dtypes.bool), alike([x, y])
    check(condition.dtype is torch.bool, "the condition must be boolean, but is {}", condition.dtype)
    if isinstance(x, StringArray):
        both = concatenate([x.reshape(-1), y.reshape(-1)])
        first, second = torch.arange(both.numel()).split([x.numel(), y.numel()])
        return both.take(torch.where(condition.cpu(), first.reshape(x.shape), second.reshape(y.shape)).numpy())
    if (quick := formulas.at_once(_choice, (condition, x, y))) is not None:
        return quick
    condition, x, y = together(condition, x, y)
    return modular(lambda a, b: torch.where(condition, a, b))(x, y)


_choice = functools.partial(formulas.term, "where")


@op
def choose(condition: Any, x: Any, y: Any) -> Any:
    """TensorFlow 1's `where`, which does not broadcast."""
    condition, (x, y) = convert(condition, dtypes.bool), convert_all([x, y])
    check(x.shape == y.shape, "where: x and y must have one shape, but have {} and {}", list(x.shape), list(y.shape))
    check(
        not condition.ndim or list(condition.shape) in (list(x.shape), list(x.shape[:1])),
        "where: a condition of shape {} is neither one for each row of {} nor one for each entry; where_v2 broadcasts",
        list(condition.shape),
        list(x.shape),
    )
    return where(condition.reshape((*condition.shape, *[1] * (x.ndim - condition.ndim))), x, y)


@op(vmap=False)
def _coordinates(condition: Any) -> Any:
    if any_ragged(condition):
        return ragged_arrays.where(condition)
    condition = convert(condition)
    check(isinstance(condition, torch.Tensor), "the condition cannot hold strings")
    found = passes.located(condition := condition.bool())
    return condition.nonzero() if found is None else found


@chunk_rule(_coordinates)
def _coordinates_chunk(condition: Any) -> Column:
    flags, lengths = flat_rows(condition)
    found, splits = _coordinates.operation.function(flags), splits_of(lengths)  # type: ignore[attr-defined]
    counts = np.diff(np.searchsorted(found[:, 0].cpu().numpy(), splits))
    found[:, 0] -= to_device(np.repeat(splits[:-1], counts), found.device)
    return by_lengths(found, counts)


@probe_rule(_coordinates)
def _coordinates_made_up(condition: Any) -> Any:
    return torch.zeros_like(placeholder(dtypes.int64, [None, as_int(rank(condition))]))
