"""`tf.sets`: the last axis of a dense or sparse tensor as a set."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.sparse.dense import checked_positions, parts_of, sparse_of, sparse_placeholder, unravel
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import concatenate, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Rows, take
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray

_DTYPES = (dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64, dtypes.uint8, dtypes.uint16, dtypes.string)
# Which of the two tensors hold a member.
_FIRST, _SECOND, _BOTH = 1, 2, 3


def _members(given: Any, validate_indices: bool) -> tuple[torch.Tensor, Any, list[int]]:
    """Each member's set number, the members, and the shape that the sets are laid out in."""
    if isinstance(given, SparseTensor):
        indices, values, shape = parts_of(given)
        positions = checked_positions(indices, shape, validate_indices and not probe_size()).cpu()
    else:
        dense = convert(given)
        positions, values, shape = torch.arange(dense.numel()), dense.reshape((-1,)), list(dense.shape)
    if dtypes.as_dtype(values.dtype) not in _DTYPES:
        raise TypeError(f"sets hold ints or strings, not {dtypes.as_dtype(values.dtype).name}")
    if len(shape) < 2:
        raise InvalidArgumentError(f"sets need a tensor of rank 2 or more, but got shape {shape}")
    return positions // max(shape[-1], 1), values, shape[:-1]


def _distinct(sets: torch.Tensor, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct (set, member) pair first occurs, in sorted order; and each pair's place in that order."""
    ranks = np.unique(np.asarray(values.cpu()), return_inverse=True)[1]
    return np.unique(sets.numpy() * len(ranks) + ranks, return_index=True, return_inverse=True)[1:]


def _combine(a: Any, b: Any, wanted: tuple[int, ...], validate_indices: bool) -> SparseTensor:
    a_sets, a_values, shape = _members(a, validate_indices)
    b_sets, b_values, b_shape = _members(b, validate_indices)
    if a_values.dtype != b_values.dtype:
        raise TypeError(f"the sets hold different types: {a_values.dtype} and {b_values.dtype}")
    if shape != b_shape:
        raise InvalidArgumentError(f"all sizes but the last must be equal, but got {shape} and {b_shape}")
    if probe_size():
        return sparse_placeholder(a_values.dtype, [*shape, None])
    sets, values = torch.cat([a_sets, b_sets]), concatenate([a_values, b_values])
    firsts, places = _distinct(sets, values)
    holders = np.zeros(len(firsts), np.int64)
    holders[places[: len(a_sets)]] = _FIRST
    holders[places[len(a_sets) :]] |= _SECOND
    kept = torch.from_numpy(firsts[np.isin(holders, wanted)])
    rows = Rows.of_ids(sets[kept], 0)
    indices = torch.cat([unravel(sets[kept], shape), rows.ranges()[:, None]], 1)
    device = None if isinstance(values, StringArray) else values.device
    return sparse_of(indices.to(device), take(values, kept), [*shape, rows.longest()])


@op(vmap=False)
def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members of either set, sorted."""
    return _combine(a, b, (_FIRST, _SECOND, _BOTH), validate_indices)


@op(vmap=False)
def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The members of both sets, sorted.

    >>> tf.sets.intersection([[3, 1, 2]], [[2, 3, 9]]).values.tolist()
    [2, 3]
    """
    return _combine(a, b, (_BOTH,), validate_indices)


@op(vmap=False)
def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """The members of `a` that are not in `b`, sorted; the other way round if not `aminusb`."""
    return _combine(a, b, (_FIRST if aminusb else _SECOND,), validate_indices)


@op(vmap=False)
def size(a: Any, validate_indices: bool = True) -> Any:
    """The number of distinct members in each set of a `SparseTensor`, as int32."""
    device = parts_of(a)[0].device
    sets, values, shape = _members(a, validate_indices)
    counts = torch.bincount(sets[_distinct(sets, values)[0]], minlength=math.prod(shape))
    return counts.reshape(shape).to(device, torch.int32)
