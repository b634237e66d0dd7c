"""`RaggedTensor`. Its methods become operations in `ragged_operations.py`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import as_int, as_ints, convert
from torchtfdata._values.dtypes import for_the_reader
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged import partitions as ragged_partitions
from torchtfdata._values.ragged.indexing import select
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, positive_axis, zero_of
from torchtfdata._values.ragged.partitions import partition
from torchtfdata._values.shapes import TensorShape, known_shape
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray


class RaggedTensor(Composite):
    """Row `i` is `values[row_splits[i] : row_splits[i + 1]]`; `values` may be ragged in turn.

    Make one with a `from_*` method or `tf.ragged.constant`. The rows are checked even with `validate=False`.

    >>> rows = tf.RaggedTensor.from_row_lengths([3, 1, 4, 1], [3, 0, 1])
    >>> rows[:, :2] + 10
    <tf.RaggedTensor [[13, 11], [], [11]]>
    """

    values: Any
    row_splits: Any
    uniform_length: int | None
    __array_ufunc__ = None  # NumPy operands defer to our operators.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError("make a RaggedTensor with tf.ragged.constant, or a method such as from_row_lengths")

    @classmethod
    def unchecked(cls, values: Any, row_splits: Any, uniform_length: int | None = None) -> RaggedTensor:
        """From tensors that are known to fit together. `uniform_length` declares the length of every row."""
        made = object.__new__(cls)
        made.values, made.row_splits, made.uniform_length = values, row_splits, uniform_length
        return made

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` runs from `row_splits[i]` to `row_splits[i + 1]`."""
        return assemble(partition(values, row_splits, "row_splits"))

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` takes the next `row_lengths[i]` values."""
        return assemble(partition(values, row_lengths, "row_lengths"))

    @classmethod
    def from_row_starts(cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` begins at `row_starts[i]`."""
        return assemble(partition(values, row_starts, "row_starts"))

    @classmethod
    def from_row_limits(cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` ends before `row_limits[i]`."""
        return assemble(partition(values, row_limits, "row_limits"))

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: str | None = None, validate: bool = True
    ) -> Any:
        """Value `i` lies in row `value_rowids[i]`; the ids must be sorted."""
        return assemble(partition(values, value_rowids, "value_rowids", nrows))

    @classmethod
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: str | None = None
    ) -> Any:
        """Rows of one length, which the shape then shows."""
        return assemble(ragged_partitions.uniform_partition(values, uniform_row_length, nrows))

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_splits` for several ragged axes, the outermost first."""
        return _nested(flat_values, nested_row_splits, "row_splits")

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_lengths` for several ragged axes, the outermost first."""
        return _nested(flat_values, nested_row_lengths, "row_lengths")

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_value_rowids` for several ragged axes, the outermost first."""
        return _nested(flat_values, nested_value_rowids, "value_rowids", nested_nrows)

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> Any:
        """The rows of a dense tensor: whole, cut to `lengths`, or without the `padding` at their ends."""
        layout = ragged_partitions.trimmed(tensor, lengths, padding, ragged_rank)
        return assemble(layout, splits_dtype_of(row_splits_dtype))

    @classmethod
    def from_sparse(cls, st_input: Any, name: str | None = None, row_splits_dtype: Any = dtypes.int64) -> Any:
        """From a sparse matrix whose entries fill each row from the left."""
        if not isinstance(st_input, SparseTensor):
            raise TypeError(f"expected a SparseTensor, but got {type(st_input).__name__}")
        parts = convert(st_input.indices), convert(st_input.values), st_input.dense_shape.tolist()
        return assemble(ragged_partitions.of_sparse(*parts), splits_dtype_of(row_splits_dtype))

    def map_components(self, change: Callable[[Any], Any]) -> RaggedTensor:
        nested = isinstance(self.values, RaggedTensor)
        values = self.values.map_components(change) if nested else change(self.values)
        return self.unchecked(values, change(self.row_splits), self.uniform_length)

    def to(self, device: Any, non_blocking: bool = False) -> RaggedTensor:
        """Strings stay on the host, and so does what describes their places."""
        return self if self.dtype is dtypes.string else super().to(device, non_blocking)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows over other values."""
        items = ragged_partitions.items_of(new_values)
        if len(items) != self.values.shape[0]:
            raise ValueError(f"expected {self.values.shape[0]} values, but got {len(items)}")
        return assemble(items.under(layout_of(self).levels[0]), self.row_splits.dtype)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same ragged axes over other innermost values."""
        nested = isinstance(self.values, RaggedTensor)
        return self.with_values(self.values.with_flat_values(new_values) if nested else new_values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        return assemble(layout_of(self), splits_dtype_of(dtype))

    @property
    def flat_values(self) -> Any:
        return self.values.flat_values if isinstance(self.values, RaggedTensor) else self.values

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        return (self.row_splits, *(self.values.nested_row_splits if isinstance(self.values, RaggedTensor) else ()))

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def uniform_row_length(self) -> Any:
        return None if self.uniform_length is None else publish(self._sizes(self.uniform_length))

    @property
    def dtype(self) -> Any:
        return for_the_reader(self.values.dtype)

    @property
    def shape(self) -> TensorShape:
        return known_shape((len(self.row_splits) - 1, self.uniform_length, *tuple(self.values.shape)[1:]))

    def get_shape(self) -> TensorShape:
        return self.shape

    def _sizes(self, sizes: Any, dtype: Any = None) -> torch.Tensor:
        dtype = self.row_splits.dtype if dtype is None else dtypes.torch_dtype(dtype)
        return torch.as_tensor(sizes, dtype=dtype, device=self.row_splits.device)

    def nrows(self, out_type: Any = None, name: str | None = None) -> Any:
        return self._sizes(len(self.row_splits) - 1, out_type)

    def row_starts(self, name: str | None = None) -> Any:
        return convert(self.row_splits)[:-1]

    def row_limits(self, name: str | None = None) -> Any:
        return convert(self.row_splits)[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The size along `axis` of each slice before it; ragged for an `axis` above 1."""
        layout = layout_of(self)
        axis = positive_axis(axis, layout.rank)
        if axis == 0:
            return self.nrows()
        lengths = Layout(self._sizes(layout.deepened(axis).levels[axis - 1].lengths))
        outer = lengths.under(*layout.deepened(axis).levels[: axis - 1])
        return assemble(outer.flattened(len(layout.levels)), layout.splits_dtype)

    def nested_row_lengths(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(self._sizes(rows.lengths) for rows in layout_of(self).levels)

    def value_rowids(self, name: str | None = None) -> Any:
        return self._sizes(Rows(convert(self.row_splits)).ids())

    def nested_value_rowids(self, name: str | None = None) -> tuple[Any, ...]:
        return tuple(self._sizes(rows.ids()) for rows in layout_of(self).levels)

    def bounding_shape(self, axis: Any = None, name: str | None = None, out_type: Any = None) -> Any:
        """The shape of `to_tensor()`, or its size along one axis or several."""
        sizes = self._sizes(layout_of(self).bounding_shape(), out_type)
        if axis is None:
            return sizes
        axes = convert(axis).long()
        if (axes < 0).any():
            raise InvalidArgumentError("bounding_shape takes no negative axis")
        return sizes[axes]

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """With the axes from `outer_axis` to `inner_axis` made into one; dense if no ragged axis is left."""
        layout = layout_of(self)
        outer, inner = positive_axis(outer_axis, layout.rank), positive_axis(inner_axis, layout.rank)
        if outer > inner:
            raise ValueError(f"outer_axis {outer} lies after inner_axis {inner}")
        return assemble(layout.merged(outer, inner))

    def to_tensor(self, default_value: Any = None, name: str | None = None, shape: Any = None) -> Any:
        """Pads the rows to the longest, or pads and cuts them to `shape`, where None or -1 means the longest."""
        layout = layout_of(self)
        sizes = layout.bounding_shape()
        if shape is not None and not (isinstance(shape, TensorShape) and shape.rank is None):
            listed = isinstance(shape, (list, tuple))
            wanted = [-1 if size is None else as_int(size) for size in shape] if listed else as_ints(shape)
            if len(wanted) != len(sizes):
                raise InvalidArgumentError(f"shape {wanted} does not have the ragged tensor's rank {len(sizes)}")
            sizes = [found if size < 0 else size for size, found in zip(wanted, sizes)]
        default = zero_of(layout.flat) if default_value is None else convert(default_value, self.dtype)
        return layout.padded(default, sizes)

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        layout = layout_of(self)
        layout = layout.deepened(layout.rank - 1)
        dense_shape = self._sizes(layout.bounding_shape(), torch.int64)
        return SparseTensor.unchecked(torch.stack(layout.coordinates(), 1), layout.flat, dense_shape)

    def to_list(self) -> list[Any]:
        return layout_of(self).to_list()

    def numpy(self) -> np.ndarray:
        """An array of the rows: an object array, unless all rows have one length."""
        values = self.values.numpy() if isinstance(self.values, RaggedTensor) else publish(self.values).numpy()
        bounds = self.row_splits.tolist()
        lengths = set(np.diff(bounds).tolist())
        if len(lengths) < 2:
            return values.reshape(len(bounds) - 1, max(lengths, default=0), *values.shape[1:])
        rows = np.empty(len(bounds) - 1, object)
        for row, (start, stop) in enumerate(itertools.pairwise(bounds)):
            rows[row] = values[start:stop]
        return rows

    def to_torch(self) -> torch.Tensor:
        """A nested tensor of `torch.jagged` layout that shares the values. It can have one ragged axis only."""
        if self.ragged_rank > 1 or isinstance(self.values, StringArray):
            raise ValueError("a torch nested tensor holds numbers, with one ragged axis")
        return torch.nested.nested_tensor_from_jagged(convert(self.values), convert(self.row_splits))

    def __getitem__(self, key: Any) -> Any:
        return assemble(select(layout_of(self), key))

    def __iter__(self) -> Iterator[Any]:
        layout = layout_of(self)
        bounds, items = layout.levels[0].splits.tolist(), layout.inner
        return (publish(assemble(items.between(start, stop))) for start, stop in itertools.pairwise(bounds))

    def __bool__(self) -> bool:
        raise TypeError("a RaggedTensor has no truth value")

    def __repr__(self) -> str:
        text = repr(self.to_list())
        return f"<tf.RaggedTensor {text if len(text) <= _LONGEST_REPR else text[:_LONGEST_REPR] + ' ...'}>"


_LONGEST_REPR = 4000


def assemble(layout: Layout, splits_dtype: torch.dtype | None = None) -> Any:
    """Undoes `layout_of`: a `RaggedTensor`, or the flat values if there are no levels."""
    value = layout.flat
    for rows in reversed(layout.levels):
        value = RaggedTensor.unchecked(value, rows.splits.to(splits_dtype or layout.splits_dtype), rows.uniform)
    return value


def splits_dtype_of(dtype: Any) -> torch.dtype:
    if dtypes.as_dtype(dtype) not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"row splits must be int32 or int64, not {dtypes.as_dtype(dtype).name}")
    return dtypes.torch_dtype(dtype)


def _nested(values: Any, partitions: Sequence[Any], kind: str, nested_nrows: Sequence[Any] | None = None) -> Any:
    if isinstance(partitions, torch.Tensor) or isinstance(nested_nrows, torch.Tensor):
        raise TypeError(f"nested_{kind} must be a list of tensors")
    counts = [None] * len(partitions) if nested_nrows is None else nested_nrows
    if len(counts) != len(partitions):
        raise ValueError("nested_nrows and nested_value_rowids must have the same length")
    for given, nrows in zip(reversed(partitions), reversed(counts)):
        values = assemble(partition(values, given, kind, nrows))
    return assemble(layout_of(values))
