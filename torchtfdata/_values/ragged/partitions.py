"""Checks each way of describing rows, and turns it into `Rows`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._values.call import probe_size
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, take
from torchtfdata._values.strings import StringArray


def index_vector(given: Any, name: str) -> torch.Tensor:
    """An int32 or int64 vector; Python ints become int64."""
    keeps_dtype = isinstance(given, np.ndarray) and given.dtype == np.int32
    vector = convert(given, hint=None if keeps_dtype else torch.int64)
    if vector.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"{name} must be int32 or int64")
    if vector.ndim != 1:
        raise ValueError(f"{name} must be a vector, but has shape {list(vector.shape)}")
    return vector


def partition(values: Any, given: Any, kind: str, nrows: Any = None) -> Layout:
    """`values` in the rows that `given` describes; `kind` is the name of that argument, such as "row_lengths"."""
    items, vector = items_of(values), index_vector(given, kind)
    dtype = items.splits_dtype if items.levels and not hasattr(given, "dtype") else vector.dtype
    if items.levels and dtype != items.splits_dtype:
        raise ValueError(f"{kind} is {dtype}, but the row splits of the values are {items.splits_dtype}")
    vector, count = vector.to(items.device or vector.device, torch.int64), len(items)
    if kind == "row_splits" and not len(vector):
        raise ValueError("row_splits cannot be empty")
    if kind == "value_rowids":
        rows = _of_ids(vector, nrows, count)
    elif kind == "row_lengths":
        rows = Rows.of_lengths(vector)
    else:
        padding = {"row_splits": (0, 0), "row_starts": (0, 1), "row_limits": (1, 0)}[kind]
        rows = Rows(torch.constant_pad_nd(vector, padding, count if kind == "row_starts" else 0))
    if probe_size():  # Made-up values and rows need not fit together.
        rows = Rows(torch.constant_pad_nd(torch.full((rows.nrows,), count), (1, 0)))
    elif rows.splits[0] != 0 or rows.splits[-1] != count or (rows.lengths < 0).any():
        raise InvalidArgumentError(f"{kind} {vector.tolist()!s:.80} does not divide {count} values into rows")
    return Layout(items.flat, (rows, *items.levels), dtype)


def items_of(values: Any) -> Layout:
    items = layout_of(values)
    if not items.rank:
        raise ValueError("the values of a RaggedTensor cannot be a scalar")
    return items


def _of_ids(ids: torch.Tensor, nrows: Any, count: int) -> Rows:
    needed = int(ids[-1]) + 1 if len(ids) else 0
    total = needed if nrows is None else as_int(nrows)
    if probe_size():
        return Rows.even(probe_size() if nrows is None else total, 0)
    if total < max(needed, 0):
        raise ValueError(f"nrows is {total}, but value_rowids needs {needed} rows")
    if len(ids) != count:
        raise ValueError(f"there are {len(ids)} value_rowids for {count} values")
    if len(ids) and (ids[0] < 0 or (ids.diff() < 0).any()):
        raise InvalidArgumentError("value_rowids must be sorted and not negative")
    return Rows.of_ids(ids, total)


def uniform_partition(values: Any, uniform_row_length: Any, nrows: Any) -> Layout:
    items, length = items_of(values), as_int(uniform_row_length)
    total = as_int(nrows) if nrows is not None else len(items) // length if length else 0
    if min(length, total) < 0 or (total * length != len(items) and not probe_size()):
        raise ValueError(f"{len(items)} values do not make {total} rows of {length}")
    if total * length != len(items):
        items = items.take(torch.zeros(total * length, dtype=torch.int64))
    narrow = not items.levels and getattr(uniform_row_length, "dtype", None) == torch.int32
    rows = Rows.even(total, length, items.device)
    return Layout(items.flat, (rows, *items.levels), torch.int32 if narrow else items.splits_dtype)


def trimmed(tensor: Any, lengths: Any, padding: Any, ragged_rank: int) -> Layout:
    """A dense tensor as a ragged one, with its rows cut to `lengths` or rid of `padding` at their ends."""
    dense = Layout(convert(tensor))
    if lengths is not None and padding is not None:
        raise ValueError("give lengths or padding, not both")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"ragged_rank must be an int, but is {ragged_rank!r}")
    nested = isinstance(lengths, (list, tuple)) and len(lengths) > 0 and _is_vector(lengths[0])
    if nested and ragged_rank not in (1, len(lengths)):
        raise ValueError(f"there are lengths for {len(lengths)} axes, but ragged_rank is {ragged_rank}")
    depth = len(lengths) if nested else ragged_rank
    if not 0 < depth < dense.rank:
        raise ValueError(f"ragged_rank must be above 0 and below the tensor's rank {dense.rank}, but is {depth}")
    layout = dense.deepened(depth)
    if padding is not None:
        return _cut(layout, depth - 1, _unpadded_lengths(layout, padding))
    if lengths is not None:
        for level, given in enumerate(lengths) if nested else [(depth - 1, lengths)]:
            layout = _cut(layout, level, index_vector(given, "lengths"))
    return layout


def _is_vector(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0


def _cut(layout: Layout, level: int, lengths: torch.Tensor) -> Layout:
    rows = layout.levels[level]
    if probe_size():
        lengths = torch.full((rows.nrows,), probe_size() - 1)
    if len(lengths) != rows.nrows:
        raise ValueError(f"there are {len(lengths)} lengths for {rows.nrows} rows")
    kept = Rows.of_lengths(to_device(lengths, layout.device).clamp(0, rows.uniform))
    return layout.below(level + 1).take(kept.ranges(rows.starts)).under(*layout.levels[:level], kept)


def _unpadded_lengths(layout: Layout, padding: Any) -> torch.Tensor:
    flat, rows = layout.flat, layout.levels[-1]
    padding = convert(padding, flat.dtype)
    if padding.ndim and tuple(padding.shape) != tuple(flat.shape)[1:]:
        raise ValueError(f"padding must be a scalar or of shape {list(flat.shape)[1:]}")
    if isinstance(flat, StringArray):
        differs = torch.from_numpy(flat.__array__() != padding.__array__())
    else:
        differs = flat != to_device(padding, flat.device)
    differs = differs.flatten(1).any(1) if differs.ndim > 1 else differs
    ends = (rows.ranges() + 1) * differs
    return torch.zeros_like(rows.starts).scatter_reduce(0, rows.ids(), ends, "amax")


def of_sparse(indices: torch.Tensor, values: Any, dense_shape: list[int]) -> Layout:
    """A sparse matrix whose entries fill each row from the left, in order."""
    if len(dense_shape) != 2:
        raise ValueError(f"only a SparseTensor of rank 2 converts to a RaggedTensor, but got rank {len(dense_shape)}")
    ids = indices[:, 0]
    if probe_size():
        count = len(ids) if dense_shape[0] else 0
        ids = torch.zeros(count, dtype=torch.int64)
        return Layout(take(values, ids), [Rows.of_ids(ids, dense_shape[0])])
    rows = _of_ids(ids, dense_shape[0], len(ids))
    if not torch.equal(indices[:, 1], rows.ranges()):
        raise InvalidArgumentError("the SparseTensor has gaps in its rows, so it is not ragged on the right")
    return Layout(values, [rows])
