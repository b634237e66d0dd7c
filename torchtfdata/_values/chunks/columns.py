"""Columns: one value for each element of a chunk, held together."""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values.convert import concatenate, rearrange, stack
from torchtfdata._values.devices import to_device
from torchtfdata._values.memory import HUGE, NUMPY_TYPES, empty
from torchtfdata._values.spans import copy_spans
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import String, StringArray

LARGE_ROW = 128 << 10  # Bytes. To copy a larger value into a column costs more than a call for it alone.
_MANY_STRINGS = 2048  # The same for a number of strings.


class Column:  # Not an ABC: `isinstance` is asked of every argument of every operation, and would be slow.
    """The values that one leaf of an element's structure takes over a chunk.

    Attributes:
        pending: An `image.recipes.Recipe` for them, until they are read. A chunk rule may build on it instead.
    """

    __slots__ = ()
    pending: Any = None

    @classmethod
    def later(cls, pending: Any) -> Any:
        """For `Stacked` and `Listed`."""
        column = cls.__new__(cls)
        column.pending = pending  # type: ignore[misc]
        return column

    def settle(self) -> None:
        """Makes the values now, if they are pending."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def rows(self) -> Sequence[Any]:
        """Each element's plain value. They may share the column's memory."""

    @abc.abstractmethod
    def take(self, index: np.ndarray) -> Column:
        """A copy of the elements at `index`."""

    @abc.abstractmethod
    def part(self, first: int, stop: int) -> Column:
        """A run of elements, which shares the column's memory."""

    def sample(self) -> Any:
        """A value of the kind that the elements are."""
        return self.part(0, 1).rows()[0] if self.pending is None else torch.empty(0, dtype=self.pending.dtype)


def take_rows(values: Any, index: np.ndarray) -> Any:
    """A copy of some rows of a tensor or string array."""
    if isinstance(values, StringArray):
        return values.select(index)
    index = np.ascontiguousarray(index, np.int64)
    if _suits_numpy(values) and values.nbytes < LARGE_ROW:
        return torch.from_numpy(values.numpy().take(index, 0))  # Several times quicker for small rows.
    positions = to_device(index, values.device)
    return rearrange(values, lambda tensor: tensor.index_select(0, positions))


def take_runs(values: Any, starts: np.ndarray, lengths: np.ndarray) -> Any:
    """A copy of the rows `starts[i] : starts[i] + lengths[i]`, end to end."""
    if type(values) is not torch.Tensor or not _suits_numpy(values) or not values.is_contiguous():
        return take_rows(values, spans(starts, lengths))
    ends, row = lengths.cumsum(dtype=np.int64), values.shape[1:]
    out, size = empty((int(ends[-1]) if len(ends) else 0, *row), values.dtype), row.numel() * values.itemsize
    starts, lengths = starts.astype(np.int64, copy=False), lengths.astype(np.int64, copy=False)
    copy_spans(out.numpy(), (ends - lengths) * size, values.numpy(), starts * size, lengths * size)
    return out


def _suits_numpy(values: torch.Tensor) -> bool:
    return values.dtype in NUMPY_TYPES and values.is_cpu and not values.requires_grad


def _run_of_rows(values: Any, first: int, stop: int) -> Any:
    return values.select(slice(first, stop)) if isinstance(values, StringArray) else values[first:stop]


def _room_for(parts: Sequence[Any], shape: Sequence[int]) -> torch.Tensor | None:
    """Memory for a large result made of `parts`, or None if torch may as well find its own."""
    first = parts[0]
    size = math.prod(shape) * first.element_size() if type(first) is torch.Tensor else 0
    if size < HUGE or any(part.requires_grad or not part.is_cpu for part in parts):
        return None
    return empty(shape, first.dtype)


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `starts[i] : starts[i] + lengths[i]`, end to end."""
    places = (starts - lengths.cumsum() + lengths).repeat(lengths)
    places += np.arange(len(places))
    return places


def groups(labels: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct label, with the places where it occurs."""
    if labels.dtype == bool:
        return [(label, rows) for label, mask in enumerate((~labels, labels)) if len(rows := mask.nonzero()[0])]
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(labels)]
    return [(int(ordered[a]), order[a:b]) for a, b in itertools.pairwise(edges) if a < b]


def splits_of(lengths: Any) -> np.ndarray:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.asarray(lengths).cumsum(out=splits[1:])
    return splits


class Stacked(Column):
    """Dense values of one shape: `values` is a tensor or string array whose first axis is the chunk."""

    __slots__ = ("pending", "values")

    def __init__(self, values: Any) -> None:
        self.values = values
        self.pending: Any = None

    def settle(self) -> None:
        if self.pending is not None:
            self.values, self.pending = self.pending.compute(), None

    def __reduce__(self) -> tuple[Any, ...]:
        return Stacked, (self.values,)

    def __getattr__(self, name: str) -> Any:
        if name != "values":
            raise AttributeError(name)
        self.settle()
        return self.values

    def __len__(self) -> int:
        return self.pending.count if self.pending is not None else self.values.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of one element."""
        return tuple(self.pending.shape if self.pending is not None else self.values.shape[1:])

    @property
    def dtype(self) -> Any:
        return (self.pending if self.pending is not None else self.values).dtype

    def sample(self) -> Any:
        return self.values if self.pending is None else super().sample()

    def rows(self) -> Sequence[Any]:
        return list(self.values) if isinstance(self.values, StringArray) else self.values.unbind()

    def take(self, index: np.ndarray) -> Column:
        return self.pending.taken(index) if self.pending and len(index) else Stacked(take_rows(self.values, index))

    def part(self, first: int, stop: int) -> Column:
        if self.pending and first < stop:
            return self if stop - first == len(self) else self.take(np.arange(first, stop))
        return Stacked(_run_of_rows(self.values, first, stop))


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

    @property
    def lengths(self) -> np.ndarray:
        return self.splits[1:] - self.splits[:-1]

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def sample(self) -> Any:
        return self.values

    def rows(self) -> Sequence[Any]:
        if isinstance(self.values, StringArray):
            bounds = self.splits.tolist()
            return [self.values.select(slice(a, b)) for a, b in itertools.pairwise(bounds)]
        return self.values.split_with_sizes(self.lengths.tolist())

    def take(self, index: np.ndarray) -> Varying:
        lengths = self.lengths[index]
        return Varying(take_runs(self.values, self.splits[index], lengths), splits_of(lengths))

    def part(self, first: int, stop: int) -> Varying:
        splits = self.splits[first : stop + 1]
        return Varying(_run_of_rows(self.values, int(splits[0]), int(splits[-1])), splits - splits[0])


class VaryingInside(Column):
    """Dense values that vary along an inner axis: element `i` is that of `turned` with its first axis at `axis`."""

    __slots__ = ("axis", "turned")

    def __init__(self, turned: Varying, axis: int) -> None:
        self.turned, self.axis = turned, axis

    def __len__(self) -> int:
        return len(self.turned)

    def rows(self) -> Sequence[Any]:
        return [rearrange(row, lambda tensor: tensor.movedim(0, self.axis).contiguous()) for row in self.turned.rows()]

    def take(self, index: np.ndarray) -> VaryingInside:
        return VaryingInside(self.turned.take(index), self.axis)

    def part(self, first: int, stop: int) -> VaryingInside:
        return VaryingInside(self.turned.part(first, stop), self.axis)


class VaryingSparse(Column):
    """What `VarLenFeature` gives: for each element, a sparse vector with every entry of a row of `dense`."""

    __slots__ = ("dense",)

    def __init__(self, dense: Varying) -> None:
        self.dense = dense

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def dtype(self) -> Any:
        return self.dense.dtype

    def rows(self) -> Sequence[Any]:
        return [
            SparseTensor.unchecked(torch.arange(len(row))[:, None], row, torch.tensor([len(row)]))
            for row in self.dense.rows()
        ]

    def take(self, index: np.ndarray) -> VaryingSparse:
        return VaryingSparse(self.dense.take(index))

    def part(self, first: int, stop: int) -> VaryingSparse:
        return VaryingSparse(self.dense.part(first, stop))


class SparseRows(Column):
    """Sparse tensors of one rank. `indices` and `entries` have the same splits, and `shapes` a row for each element."""

    __slots__ = ("entries", "indices", "shapes")

    def __init__(self, indices: Varying, entries: Varying, shapes: np.ndarray) -> None:
        self.indices, self.entries, self.shapes = indices, entries, shapes

    def __len__(self) -> int:
        return len(self.shapes)

    def rows(self) -> Sequence[Any]:
        shapes = torch.tensor(self.shapes).unbind()
        return list(map(SparseTensor.unchecked, self.indices.rows(), self.entries.rows(), shapes))

    def take(self, index: np.ndarray) -> SparseRows:
        return SparseRows(self.indices.take(index), self.entries.take(index), self.shapes[index])

    def part(self, first: int, stop: int) -> SparseRows:
        return SparseRows(self.indices.part(first, stop), self.entries.part(first, stop), self.shapes[first:stop])


def largest_of_each(values: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Over each run of rows; 0 for an empty one."""
    largest, filled = np.zeros((len(splits) - 1, *values.shape[1:]), np.int64), splits[1:] > splits[:-1]
    largest[filled] = np.maximum.reduceat(values, splits[:-1][filled])
    return largest


class Listed(Column):
    """Any values, one object each."""

    __slots__ = ("items", "pending")

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items
        self.pending: Any = None

    def settle(self) -> None:
        if self.pending is not None:
            self.items, self.pending = self.pending.compute(), None

    def __reduce__(self) -> tuple[Any, ...]:
        return Listed, (self.items,)

    def __getattr__(self, name: str) -> Any:
        if name != "items":
            raise AttributeError(name)
        self.settle()
        return self.items

    def __len__(self) -> int:
        return self.pending.count if self.pending is not None else len(self.items)

    def rows(self) -> Sequence[Any]:
        return self.items

    def take(self, index: np.ndarray) -> Column:
        if self.pending and len(index):
            return self.pending.taken(index)
        return Listed([self.items[i] for i in index.tolist()])

    def part(self, first: int, stop: int) -> Column:
        if self.pending and first < stop:
            return self if stop - first == len(self) else self.take(np.arange(first, stop))
        return Listed(self.items[first:stop])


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
            out = _room_for(items, (len(items), *shape))
            return Stacked(stack(items) if out is None else torch.stack(list(items), out=out))
    return Listed(items)


def column_of_rows(items: Sequence[Any]) -> Column:
    """`column_of` for values on the way: large ones stay apart, and those that differ in length are `Varying`."""
    if type(first := items[0]) is StringArray and first.ndim:
        if first.numel() >= _MANY_STRINGS:
            return Listed(items)
        alike = all(type(item) is StringArray and item.ndim and item.shape[1:] == first.shape[1:] for item in items)
        if alike and len(set(map(len, items))) > 1:
            return Varying(concatenate(items), splits_of(list(map(len, items))))
    if type(first) is not torch.Tensor:
        return column_of(items)
    if first.nbytes >= LARGE_ROW and first.is_cpu:
        return Listed(items)
    if type(column := column_of(items)) is not Listed:
        return column
    if not all(type(item) is torch.Tensor and item.ndim and item.nbytes < LARGE_ROW for item in items):
        return column
    if len({(item.dtype, item.device, item.shape[1:]) for item in items}) > 1:
        return column
    return Varying(torch.cat(list(items)), splits_of([item.shape[0] for item in items]))


def join_columns(columns: Sequence[Any]) -> Column:
    """The elements of all `columns`, in order."""
    first = columns[0]
    if len(columns) == 1:
        return first
    if (pending := next((column.pending for column in columns if column.pending), None)) and (
        joined := pending.joined(columns)
    ):
        return joined
    kind = type(first)
    if kind in (Stacked, Varying, VaryingSparse) and all(type(column) is kind for column in columns):
        if kind is VaryingSparse:
            dense = join_columns([column.dense for column in columns])
            if isinstance(dense, Varying):
                return VaryingSparse(dense)
        elif len({(column.values.dtype, *column.values.shape[1:]) for column in columns}) == 1:
            parts = [column.values for column in columns]
            out = _room_for(parts, (sum(map(len, parts)), *first.values.shape[1:]))
            values = concatenate(parts) if out is None else torch.cat(parts, out=out)
            if kind is Stacked:
                return Stacked(values)
            return Varying(values, splits_of(np.concatenate([column.lengths for column in columns])))
    return Listed([item for column in columns for item in column.rows()])


def join_in_order(columns: Sequence[Any], order: np.ndarray) -> Column:
    """`join_columns(columns).take(order)` for a permutation. Large tensors are copied only once."""
    parts = [column.values for column in columns if type(column) is Stacked and column.pending is None]
    is_dense = len(parts) == len(columns) and all(type(part) is torch.Tensor and _suits_numpy(part) for part in parts)
    is_alike = is_dense and len({(part.dtype, part.shape[1:]) for part in parts}) == 1
    if not is_alike or sum(part.nbytes for part in parts) < LARGE_ROW:
        return join_columns(columns).take(order)
    out, size = empty((len(order), *parts[0].shape[1:]), parts[0].dtype), parts[0].shape[1:].numel() * parts[0].itemsize
    for part, places in zip(parts, np.split(order.argsort(), splits_of(list(map(len, parts)))[1:-1])):
        copy_spans(out.numpy(), places * size, part.numpy(), np.arange(len(places)) * size, np.full(len(places), size))
    return Stacked(out)
