"""Padded, sparse and ragged tensors from parsed lists of values. Each result has the records as its first axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.records.examples import Lists
from torchtfdata._ops.io.features import RaggedFeature, SparseFeature
from torchtfdata._values.chunks.columns import SparseRows, Varying, largest_of_each, splits_of
from torchtfdata._values.convert import as_int, as_ints
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray

MAX_ROWS = 2**28  # One row id can ask for any number of empty rows.


def as_tensor(values: Any) -> Any:
    return torch.from_numpy(values) if type(values) is np.ndarray else values


def lengths_of(splits: np.ndarray) -> np.ndarray:
    return splits[1:] - splits[:-1]


def _coordinates(splits: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The row and column of each item, and the length of the longest row."""
    lengths = lengths_of(splits)
    columns = np.arange(splits[-1]) - splits[:-1].repeat(lengths)
    return np.arange(len(lengths)).repeat(lengths), columns, int(lengths.max(initial=0))


def _sparse(indices: np.ndarray, values: Any, shape: Sequence[int], single: bool) -> SparseTensor:
    indices, dense_shape = indices[:, 1:].copy() if single else indices, np.array(shape[single:], np.int64)
    return SparseTensor.unchecked(torch.from_numpy(indices), as_tensor(values), torch.from_numpy(dense_shape))


def sparse(lists: Lists, single: bool) -> SparseTensor:
    """For a `VarLenFeature`. `single` leaves out the axis of records."""
    lengths = lengths_of(lists.splits)
    *axes, longest = (np.arange(len(lengths)), 0) if lists.steps is None else _coordinates(lists.steps)
    shape = [len(lengths)] if lists.steps is None else [len(lists.steps) - 1, longest]
    indices = np.stack([*axes, -lists.splits[:-1]], 1).repeat(lengths, 0)
    indices[:, -1] += np.arange(len(indices))
    return _sparse(indices, lists.values, [*shape, int(lengths.max(initial=0))], single)


def sparse_steps(lists: Lists, steps: np.ndarray) -> SparseRows:
    """Each record's tensor for a `VarLenFeature` among the feature lists."""
    whole, splits = sparse(lists, False), lists.splits[steps]
    shapes = np.stack([lengths_of(steps), largest_of_each(lengths_of(lists.splits), steps)], 1)
    return SparseRows(Varying(whole.indices[:, 1:].contiguous(), splits), Varying(whole.values, splits), shapes)


def merged_sparse(key: str, feature: SparseFeature, ids: Sequence[Lists], lists: Lists, single: bool) -> SparseTensor:
    sizes = as_ints(feature.size)
    if len(sizes) != len(ids):
        kind = TypeError if isinstance(feature.size, int) else ValueError
        raise kind(f"feature {key!r} needs a list with a size for each of its {len(ids)} index keys")
    if any(not np.array_equal(axis.splits, lists.splits) for axis in ids):
        raise InvalidArgumentError(f"feature {key!r} needs an index for each value, but a record has more or fewer")
    axes, values = [_coordinates(lists.splits)[0], *(axis.values for axis in ids)], lists.values
    if not feature.already_sorted:
        order = np.lexsort(axes[::-1])
        axes, values = [axis[order] for axis in axes], values.take(order)
    return _sparse(np.stack(axes, 1), values, (len(lists.splits) - 1, *sizes), single)


def padded(values: Any, splits: np.ndarray, shape: Sequence[int], padding: Any) -> Any:
    """Rows of `splits[i + 1] - splits[i]` steps of `shape`, filled up with the scalar `padding`."""
    lengths = lengths_of(splits)
    longest = int(lengths.max(initial=0))
    filled = (np.arange(longest) < lengths[:, None]).repeat(math.prod(shape), 1)
    dense: Any
    if isinstance(values, StringArray):
        positions = np.full(filled.shape, len(values))
        positions[filled] = np.arange(len(values))
        dense = values if filled.all() else StringArray.concatenate([values, padding.reshape(1)]).take(positions)
    else:
        dense = np.full(filled.shape, padding, values.dtype)
        dense[filled] = values
    return as_tensor(dense.reshape((len(lengths), longest, *shape)))


def ragged(key: str, feature: RaggedFeature, lists: Lists, partitions: Sequence[Lists | None], single: bool) -> Any:
    """For a `RaggedFeature`; `partitions` has what was parsed for each of its partitions that has a key."""

    def nest(values: Any, splits: np.ndarray, uniform_length: int | None = None) -> RaggedTensor:
        row_splits = torch.from_numpy(splits.astype(feature.row_splits_dtype.name))
        return RaggedTensor.unchecked(values, row_splits, uniform_length)

    values, splits = as_tensor(lists.values), lists.splits
    for partition, stored in zip(feature.partitions[::-1], partitions[::-1]):
        counts = lengths_of(splits)
        if stored is None:
            length = as_int(partition.length)
            if length <= 0 or (counts % length).any():
                raise InvalidArgumentError(f"feature {key!r} cannot be divided into rows of length {length}")
            splits = splits // length
            if isinstance(values, RaggedTensor):
                values = nest(values, np.arange(splits[-1] + 1) * length, length)
            else:
                values = values.reshape((int(splits[-1]), length, *values.shape[1:]))
            continue
        aligned = lists.steps is None or np.array_equal(lists.steps, stored.steps)
        divided = _divide(type(partition), stored, splits) if aligned else None
        if divided is None:
            raise InvalidArgumentError(
                f"feature {key!r}: in some record, {partition.key!r} does not hold {type(partition).__name__} "
                "that fit the number of values"
            )
        values, splits = nest(values, divided[0]), divided[1]
    if lists.steps is not None:
        values, splits = nest(values, splits), lists.steps
    return values if single else nest(values, splits)


def _divide(kind: type, stored: Lists, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The splits of all items into rows, and of those rows into lists; None if `stored` does not fit `splits`."""
    numbers, by_list = stored.values, stored.splits
    owners, places, _ = _coordinates(by_list)
    if (numbers < 0).any():
        return None
    if kind is RaggedFeature.ValueRowIds:
        if not np.array_equal(by_list, splits) or numbers.max(initial=0) >= MAX_ROWS:
            return None
        row_counts = np.zeros(len(splits) - 1, np.int64)
        np.maximum.at(row_counts, owners, numbers + 1)
        by_list = splits_of(row_counts)
        if by_list[-1] > MAX_ROWS:
            return None
        rows = numbers + by_list[owners]
        return None if (lengths_of(rows) < 0).any() else (np.searchsorted(rows, np.arange(by_list[-1] + 1)), by_list)
    if kind is RaggedFeature.RowSplits:
        if numbers[places == 0].any():
            return None
        numbers, owners = numbers[places > 0], owners[places > 0]
        by_list = splits_of(np.maximum(lengths_of(by_list) - 1, 0))
    if kind is RaggedFeature.RowLengths:
        row_splits = splits_of(numbers)
    elif kind is RaggedFeature.RowStarts:
        row_splits = np.append(numbers + splits[owners], splits[-1])
    else:
        row_splits = np.append(0, numbers + splits[owners])
    fits = np.array_equal(row_splits[by_list], splits) and not (lengths_of(row_splits) < 0).any()
    return (row_splits, by_list) if fits and row_splits.min() >= 0 else None
