"""Making ragged tensors from lists and ranges."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble, splits_dtype_of


def _is_list(item: Any) -> bool:
    return isinstance(item, (list, tuple, builtins.range)) or getattr(item, "ndim", 0) > 0


@op(vmap=False)
def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor from nested lists. Every axis after the first is ragged, unless `ragged_rank` says fewer.

    >>> tf.ragged.constant([[[1, 2]], []], ragged_rank=1).shape.as_list()
    [2, None, 2]
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist is a RaggedTensor already")
    if not _is_list(pylist):
        if ragged_rank or inner_shape:
            raise ValueError("a scalar has no ragged_rank or inner_shape")
        return convert(pylist, dtype)
    if isinstance(pylist, np.ndarray) and pylist.dtype != object and (ragged_rank, inner_shape) == (0, None):
        return convert(pylist, dtype)
    items, lengths = list(pylist), []
    while items and any(nested := [_is_list(item) for item in items]):
        if not all(nested):
            raise ValueError("all scalars in pylist must be nested equally deep")
        lengths.append([len(item) for item in items])
        items = [leaf for item in items for leaf in item]
    inner = None if inner_shape is None else list(inner_shape)
    if inner is not None and items and len(inner) > len(lengths) and not ragged_rank:  # It is the whole shape.
        return _leaves(items, dtype).reshape(inner)
    if ragged_rank is None:
        ragged_rank = len(lengths) if inner is None else len(lengths) - len(inner) if items else max(len(lengths), 1)
    if ragged_rank < 0 or (items and ragged_rank > len(lengths)):
        raise ValueError(f"ragged_rank {ragged_rank} does not fit lists that are nested {len(lengths) + 1} deep")
    lengths += [[]] * (ragged_rank - len(lengths))
    if any(len(set(level)) > 1 for level in lengths[ragged_rank:]):
        raise ValueError(f"the lists below ragged_rank {ragged_rank} must have equal lengths")
    found = [level[0] for level in lengths[ragged_rank:]]
    if inner is not None and inner != found and (items or inner[: len(found)] != found):
        raise ValueError(f"the innermost values have shape {found}, not inner_shape {inner}")
    count = sum(lengths[ragged_rank - 1]) if ragged_rank else len(pylist)
    flat = _leaves(items, dtype).reshape((count, *(found if inner is None else inner)))
    levels = [Rows.of_lengths(torch.tensor(level, dtype=torch.int64)) for level in lengths[:ragged_rank]]
    return assemble(Layout(flat, levels, splits_dtype_of(row_splits_dtype)))


def _leaves(items: list[Any], dtype: Any) -> Any:
    """As in TensorFlow, NumPy's ints count as Python ints, while its floats keep their dtype."""
    if items and isinstance(items[0], np.floating) and len(set(map(type, items))) == 1:
        return convert(np.array(items), dtype)
    return convert([item.item() if isinstance(item, np.integer) else item for item in items], dtype)


_RANGE_DTYPES = [torch.int32, torch.int64, torch.float32, torch.float64]


@op(vmap=False)
def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """One `tf.range` for each entry of the arguments, which are scalars or vectors.

    >>> tf.ragged.range([2, 0, 3])
    <tf.RaggedTensor [[0, 1], [], [0, 1, 2]]>
    """
    given = [convert(x, dtype) for x in ((0, starts, deltas) if limits is None else (starts, limits, deltas))]
    if any(part.dtype not in _RANGE_DTYPES or part.ndim > 1 for part in given):
        raise InvalidArgumentError("starts, limits and deltas must be scalars or vectors of 32 or 64 bit numbers")
    if len({len(part) for part in given if part.ndim}) > 1:
        raise InvalidArgumentError("starts, limits and deltas must have the same length")
    widest = max((part.dtype for part in given), key=_RANGE_DTYPES.index)
    device = next((part.device for part in given if not part.is_cpu), None)
    first, limit, step = torch.broadcast_tensors(*[part.to(device, widest).reshape(-1) for part in given])
    if probe_size():
        counts = torch.full(first.shape, probe_size())
    elif (step == 0).any():
        raise InvalidArgumentError("deltas cannot be 0")
    else:
        counts = ((limit - first) / step).ceil() if widest.is_floating_point else -((first.long() - limit) // step)
    rows = Rows.of_lengths(counts.long().clamp(min=0))
    ids = rows.ids()
    flat = first[ids] + rows.ranges().to(widest) * step[ids]
    return assemble(Layout(flat, [rows], splits_dtype_of(row_splits_dtype)))
