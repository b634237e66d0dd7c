"""Elements as records, a column at a time.

A record holds one array for each part of each leaf: a rank (uint8), the sizes (int64), and the
entries in row-major order. Strings have their lengths (int64) first. All is little-endian.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.protos.tensors import entries_of, from_bytes
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import LARGE_ROW, Column, Listed, Stacked, Varying, splits_of
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import DataLossError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.spans import joined_spans
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import NoneTensorSpec, SparseTensorSpec
from torchtfdata._values.strings import StringArray

_SIZE = np.dtype("<i8")
_NOT_UNIFORM = -1


def encode(columns: Sequence[Column], count: int) -> list[bytes]:
    """A record for each of the `count` rows."""
    pieces = [piece for column in columns for piece in _pieces(column)]
    return list(map(b"".join, zip(*pieces))) if pieces else [b""] * count


def _pieces(column: Column) -> list[Sequence[Any]]:
    """Lists of one buffer for each row."""
    if not isinstance(column, Stacked):
        return [[b"".join(map(_array_bytes, _parts(leaf))) for leaf in column.rows()]]
    values, count = column.values, len(column)
    head = [_head(values.shape[1:])] * count
    if not isinstance(values, StringArray):
        return [head, _even_rows(entries_of(values), count)]
    lengths = values.lengths.astype(_SIZE).reshape(count, values.numel() // count)
    texts = StringArray.from_packed(values.packed().data, lengths.sum(1))
    return [head, _even_rows(lengths.reshape(-1).view(np.uint8), count), texts.flat_list()]


def _even_rows(data: np.ndarray, count: int) -> list[bytes]:
    return StringArray.from_packed(data, np.full(count, len(data) // count)).flat_list()


def _parts(leaf: Any) -> list[Any]:
    if isinstance(leaf, SparseTensor):
        return [leaf.indices, leaf.values, leaf.dense_shape]
    if isinstance(leaf, RaggedTensor):
        length = _NOT_UNIFORM if leaf.uniform_length is None else leaf.uniform_length
        return [torch.tensor(length), leaf.row_splits, *_parts(leaf.values)]
    return [] if leaf is None else [leaf]


def _head(shape: Sequence[int]) -> bytes:
    return struct.pack(f"<B{len(shape)}q", len(shape), *shape)


def _array_bytes(value: Any) -> bytes:
    value = convert(value)
    if isinstance(value, StringArray):
        return b"".join([_head(value.shape), value.lengths.astype(_SIZE).tobytes(), *value.views()])
    return _head(value.shape) + entries_of(value).tobytes()


def decode(records: StringArray, specs: Sequence[Any]) -> list[Column]:
    """A column for each spec, from a vector of records. The columns may take over their buffer, if it is writable."""
    cursor = _Cursor(records.data, records.starts, records.starts + records.lengths)
    columns = [cursor.leaves(spec) for spec in specs]
    if (cursor.at != cursor.ends).any():
        raise _misfit()
    return columns


def _misfit() -> DataLossError:
    return DataLossError("a record does not hold the parts that the dataset's manifest lists")


class _Cursor:
    """A place in each of several records."""

    def __init__(self, data: np.ndarray, at: np.ndarray, ends: np.ndarray) -> None:
        self.data, self.at, self.ends = data, at, ends

    def leaves(self, spec: Any) -> Column:
        if isinstance(spec, NoneTensorSpec):
            return Listed([None] * len(self.at))
        if isinstance(spec, SparseTensorSpec):
            parts = [self._arrays(dtype).rows() for dtype in (dtypes.int64, spec.dtype, dtypes.int64)]
            return Listed([SparseTensor.unchecked(*row) for row in zip(*parts)])
        levels = [
            (self._arrays(dtypes.int64).rows(), self._arrays(spec.row_splits_dtype).rows())
            for _ in range(getattr(spec, "ragged_rank", 0))
        ]
        column = self._arrays(spec.dtype)
        for lengths, splits in reversed(levels):
            uniform = [None if length == _NOT_UNIFORM else length for length in map(int, lengths)]
            column = Listed([RaggedTensor.unchecked(*row) for row in zip(column.rows(), splits, uniform)])
        return column

    def _advance(self, sizes: np.ndarray) -> np.ndarray:
        if ((sizes < 0) | (sizes > self.ends - self.at)).any():
            raise _misfit()
        starts, self.at = self.at, self.at + sizes
        return starts

    def _bytes(self, sizes: np.ndarray) -> np.ndarray:
        """A copy of the next `sizes[i]` bytes of each record `i`, end to end."""
        return joined_spans(self.data, self._advance(sizes), sizes)

    def _can_stay(self, sizes: np.ndarray, dtype: dtypes.DType) -> bool:
        """Whether the next arrays are better left in the buffer: they are large, and keep little else alive."""
        if sizes.min() < LARGE_ROW or 4 * sizes.sum() < len(self.data) or not self.data.flags.writeable:
            return False
        is_aligned = not ((self.data.ctypes.data + self.at) % dtype.size).any()
        return is_aligned and len(set(self.at.tolist())) == len(self.at)

    def _strings(self, counts: np.ndarray) -> StringArray:
        lengths = self._bytes(counts * _SIZE.itemsize).view(_SIZE)
        if (lengths < 0).any():
            raise _misfit()
        offsets = splits_of(lengths)
        bounds = offsets[splits_of(counts)]
        starts = self._advance(np.diff(bounds))
        return StringArray(self.data, np.repeat(starts - bounds[:-1], counts) + offsets[:-1], lengths)

    def _arrays(self, dtype: dtypes.DType) -> Column:
        ranks = self.data[self._advance(np.ones_like(self.at))].astype(np.int64)
        shapes = np.ones((len(ranks), ranks.max()), np.int64)
        shapes[np.arange(ranks.max()) < ranks[:, None]] = self._bytes(ranks * _SIZE.itemsize).view(_SIZE)
        if (shapes < 0).any() or (shapes.prod(1, np.float64) > self.ends - self.at).any():
            raise _misfit()
        counts = shapes.prod(1)
        flat: Any
        if dtype is dtypes.string:
            flat = self._strings(counts)
        elif self._can_stay(sizes := counts * dtype.size, dtype):
            places = zip(self._advance(sizes).tolist(), self.at.tolist(), shapes.tolist(), ranks.tolist())
            return Listed([from_bytes(self.data[a:b], dtype, shape[:rank]) for a, b, shape, rank in places])
        else:
            flat = from_bytes(self._bytes(sizes), dtype, [int(counts.sum())])
        if (ranks == ranks[0]).all():
            if (shapes == shapes[0]).all():
                return Stacked(flat.reshape((len(ranks), *shapes[0].tolist())))
            if (shapes[:, 1:] == shapes[0, 1:]).all():
                splits = splits_of(shapes[:, 0])
                return Varying(flat.reshape((int(splits[-1]), *shapes[0, 1:].tolist())), splits)
        rows = zip(Varying(flat, splits_of(counts)).rows(), shapes.tolist(), ranks.tolist())
        return Listed([plain(row.reshape(tuple(shape[:rank]))) for row, shape, rank in rows])
