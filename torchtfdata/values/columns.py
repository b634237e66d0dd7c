"""Columns: one value for each element of a chunk, held together."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata.values.convert import concatenate, rearrange, stack
from torchtfdata.values.sparse import SparseTensor
from torchtfdata.values.strings import String, StringArray


class Column(abc.ABC):
    """The values that one leaf of an element's structure takes over a chunk."""

    __slots__ = ()

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def rows(self) -> Sequence[Any]:
        """Each element's plain value. They may share the column's memory."""

    @abc.abstractmethod
    def take(self, index: np.ndarray) -> Column:
        """The elements at `index`."""


def take_rows(values: Any, index: np.ndarray) -> Any:
    """A copy of some rows of a tensor or string array."""
    if isinstance(values, StringArray):
        return values.select(index)
    positions = torch.from_numpy(np.ascontiguousarray(index, np.int64)).to(values.device)
    return rearrange(values, lambda tensor: tensor.index_select(0, positions))


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `starts[i] : starts[i] + lengths[i]`, end to end."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1] if len(ends) else 0)


def splits_of(lengths: Any) -> np.ndarray:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


class Stacked(Column):
    """Dense values of one shape: `values` is a tensor or string array whose first axis is the chunk."""

    __slots__ = ("values",)

    def __init__(self, values: Any) -> None:
        self.values = values

    def __len__(self) -> int:
        return self.values.shape[0]

    def rows(self) -> Sequence[Any]:
        return list(self.values) if isinstance(self.values, StringArray) else self.values.unbind()

    def take(self, index: np.ndarray) -> Stacked:
        return Stacked(take_rows(self.values, index))


class Varying(Column):
    """Dense values whose first axis varies: element `i` is `values[splits[i] : splits[i + 1]]`.

    `splits` is an int64 array that runs from 0 to `len(values)`.
    """

    __slots__ = ("splits", "values")

    def __init__(self, values: Any, splits: np.ndarray) -> None:
        self.values = values
        self.splits = splits

    def __len__(self) -> int:
        return len(self.splits) - 1

    def rows(self) -> Sequence[Any]:
        if isinstance(self.values, StringArray):
            bounds = self.splits.tolist()
            return [self.values.select(slice(a, b)) for a, b in zip(bounds, bounds[1:])]
        return self.values.split_with_sizes(np.diff(self.splits).tolist())

    def take(self, index: np.ndarray) -> Varying:
        lengths = np.diff(self.splits)[index]
        return Varying(take_rows(self.values, spans(self.splits[index], lengths)), splits_of(lengths))


class VaryingSparse(Column):
    """What `VarLenFeature` gives: for each element, a sparse vector with every entry of a row of `dense`."""

    __slots__ = ("dense",)

    def __init__(self, dense: Varying) -> None:
        self.dense = dense

    def __len__(self) -> int:
        return len(self.dense)

    def rows(self) -> Sequence[Any]:
        return [
            SparseTensor.unchecked(torch.arange(len(row))[:, None], row, torch.tensor([len(row)]))
            for row in self.dense.rows()
        ]

    def take(self, index: np.ndarray) -> VaryingSparse:
        return VaryingSparse(self.dense.take(index))


class Listed(Column):
    """Any values, one object each."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def rows(self) -> Sequence[Any]:
        return self.items

    def take(self, index: np.ndarray) -> Listed:
        return Listed([self.items[i] for i in index.tolist()])


def column_of(items: Sequence[Any]) -> Column:
    """Plain values as a `Stacked` column if they are dense and alike, else as a `Listed` one."""
    first = items[0]
    kind = type(first)
    if any(type(item) is not kind for item in items):
        return Listed(items)
    if kind is String:
        return Stacked(StringArray.from_list(items))
    if kind is torch.Tensor or kind is StringArray:
        shape, dtype = first.shape, first.dtype
        if all(item.shape == shape and item.dtype is dtype for item in items):
            return Stacked(stack(items))
    return Listed(items)


def join_columns(columns: Sequence[Any]) -> Column:
    """The elements of all `columns`, in order."""
    first = columns[0]
    if len(columns) == 1:
        return first
    kind = type(first)
    if kind is not Listed and all(type(column) is kind for column in columns):
        if kind is VaryingSparse:
            dense = join_columns([column.dense for column in columns])
            if isinstance(dense, Varying):
                return VaryingSparse(dense)
        elif len({(column.values.dtype, *column.values.shape[1:]) for column in columns}) == 1:
            values = concatenate([column.values for column in columns])
            if kind is Stacked:
                return Stacked(values)
            return Varying(values, splits_of(np.concatenate([np.diff(column.splits) for column in columns])))
    return Listed([item for column in columns for item in column.rows()])
