"""Making one value from a column of them (dense, padded, ragged, sparse), and the way back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import (
    Column,
    Listed,
    Stacked,
    Varying,
    VaryingSparse,
    column_of,
    splits_of,
    take_rows,
)
from torchtfdata._values.composite import Composite, DatasetValue, plain
from torchtfdata._values.convert import concatenate, convert, stack
from torchtfdata._values.devices import device_of, to_device, together
from torchtfdata._values.errors import DataLossError, InvalidArgumentError, UnimplementedError
from torchtfdata._values.memory import empty
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.spans import copy_spans
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import RaggedTensorSpec
from torchtfdata._values.strings import StringArray


def compact(values: Any) -> Any:
    """A dense value that keeps little else alive: parsed strings point into their whole records."""
    if isinstance(values, StringArray):
        return values.packed() if len(values.data) > 2 * values.lengths.sum() + 4096 else values
    return values.contiguous()


def stacked(column: Column) -> Any:
    """The column's values along a new first axis."""
    if isinstance(column, Stacked):
        return compact(column.values)
    if isinstance(column, VaryingSparse):
        dense, lengths = column.dense, np.diff(column.dense.splits)
        indices = np.empty((dense.splits[-1], 2), np.int64)
        indices[:, 0] = np.repeat(np.arange(len(lengths)), lengths)
        indices[:, 1] = np.arange(len(indices)) - np.repeat(dense.splits[:-1], lengths)
        shape = torch.tensor([len(lengths), lengths.max()])
        return SparseTensor.unchecked(*together(torch.from_numpy(indices), compact(dense.values), shape))
    items = column.rows()
    first = items[0]
    if all(item is None for item in items):
        return None
    if isinstance(first, DatasetValue):
        raise UnimplementedError("datasets cannot be batched; batch each one inside flat_map or map")
    _check_alike(items)
    if isinstance(first, SparseTensor):
        return _stacked_sparse(items)
    if isinstance(first, RaggedTensor):
        return ragged(column, first.row_splits.dtype)
    for row, item in enumerate(items):
        if item.shape != first.shape:
            raise InvalidArgumentError(
                f"cannot batch tensors of different shapes: the first element has {list(first.shape)} and element "
                f"{row} has {list(item.shape)}. Use padded_batch or ragged_batch"
            )
    return column_of(items).values  # type: ignore[attr-defined]


def _check_alike(items: Sequence[Any]) -> None:
    def kind(item: Any) -> str:
        if item is None:
            return "None"
        form = type(item).__name__ if isinstance(item, Composite) else "tensor"
        rank = len(item.dense_shape) if isinstance(item, SparseTensor) else len(item.shape)
        return f"a {form} of {dtypes.as_dtype(item.dtype).name} and rank {rank}"

    def quick_kind(item: Any) -> Any:
        return (item.dtype, item.ndim) if type(item) is torch.Tensor else kind(item)

    if len(set(map(quick_kind, items))) > 1:
        first, other = list(dict.fromkeys(map(kind, items)))[:2]
        raise InvalidArgumentError(f"cannot batch {first} with {other}")


def _stacked_sparse(items: Sequence[SparseTensor]) -> SparseTensor:
    rows = torch.repeat_interleave(torch.tensor([len(item.values) for item in items]))
    indices = concatenate([rows[:, None], concatenate([item.indices for item in items])], 1)
    shape = concatenate([torch.tensor([len(items)]), stack([item.dense_shape for item in items]).amax(0)])
    return SparseTensor.unchecked(*together(indices, concatenate([item.values for item in items]), shape))


def ragged(column: Column, splits_dtype: torch.dtype, sizes: Sequence[int | None] = (None,)) -> RaggedTensor:
    """The column as a ragged tensor. Dense values become ragged along `sizes`, in which None varies."""
    if isinstance(column, Varying) and len(sizes) == 1:
        splits = torch.tensor(column.splits, dtype=splits_dtype)
        return _in_rows(compact(column.values), splits, sizes[0])
    items = column.rows()
    _check_alike(items)
    if not isinstance(items[0], RaggedTensor):
        items = [_partitioned(item, sizes[1:], splits_dtype) for item in items]
    splits = torch.from_numpy(splits_of([item.shape[0] for item in items])).to(splits_dtype)
    return _in_rows(_joined_rows(items), splits, sizes[0])


def _in_rows(values: Any, splits: torch.Tensor, uniform_length: int | None) -> RaggedTensor:
    return RaggedTensor.unchecked(values, to_device(splits, device_of(values)), uniform_length)


def _partitioned(value: Any, sizes: Sequence[int | None], splits_dtype: torch.dtype) -> Any:
    if not sizes:
        return value
    rows, length, *rest = value.shape
    inner = _partitioned(value.reshape((rows * length, *rest)), sizes[1:], splits_dtype)
    return _in_rows(inner, torch.arange(rows + 1, dtype=splits_dtype) * length, sizes[0])


def _joined_rows(items: Sequence[Any]) -> Any:
    first = items[0]
    if not isinstance(first, RaggedTensor):
        if len(shapes := {tuple(item.shape[1:]) for item in items}) > 1:
            raise InvalidArgumentError(f"cannot batch rows whose inner shapes differ: {sorted(shapes)}")
        return concatenate(items)
    lengths = concatenate([first.row_splits[:1], *[item.row_splits.diff() for item in items]])
    uniform = first.uniform_length if len({item.uniform_length for item in items}) == 1 else None
    return RaggedTensor.unchecked(
        _joined_rows([item.values for item in items]), lengths.cumsum(0).to(lengths.dtype), uniform
    )


def padded(column: Column, target: Sequence[int | None] | None, padding: Any) -> Any:
    """The column stacked after padding each axis to `target`, or to its longest where that has None."""
    items: Any = None
    if isinstance(column, Varying):
        lengths = column.splits[1:] - column.splits[:-1]
        sample, largest = column.values, [int(lengths.max()), *column.values.shape[1:]]
    elif isinstance(column, Stacked):
        sample, largest = column.values, list(column.values.shape[1:])
    else:
        items = together(*column.rows())
        if any(item is None or isinstance(item, (Composite, DatasetValue)) for item in items):
            raise TypeError(f"padded_batch takes dense tensors, but got {type(items[0]).__name__}; use batch")
        _check_alike(items)
        sample, largest = items[0], [max(sizes) for sizes in zip(*[item.shape for item in items])]
    shape = _padded_shape(largest, target)
    if isinstance(column, Stacked) and shape == largest:
        return compact(sample)
    filler = to_device(filler_for(padding, dtypes.as_dtype(sample.dtype)), device_of(sample))
    if isinstance(column, Varying) and shape[1:] == largest[1:] and isinstance(sample, torch.Tensor):
        return _scattered(sample, lengths, shape, filler)
    items = column.rows() if items is None else items
    if isinstance(filler, StringArray):
        strings = StringArray.concatenate([filler.reshape(1), *[convert(item).reshape(-1) for item in items]])
        firsts = 1 + splits_of([convert(item).numel() for item in items])
        places = [torch.arange(a, b).reshape(item.shape) for a, b, item in zip(firsts, firsts[1:], items)]
        return strings.take(_padded_tensors(places, shape, torch.tensor(0)).numpy())
    return _padded_tensors(items, shape, filler)


def padded_evenly(column: Column, batches: int, target: Sequence[int | None] | None, padding: Any) -> Sequence[Any]:
    """`padded` for each of several equally long parts of the column, with the preparations made once."""
    size = len(column) // batches
    if isinstance(column, Stacked) and _padded_shape(inner := list(column.shape), target) == inner:
        return Stacked(compact(column.values).reshape((batches, size, *inner))).rows()
    if isinstance(column, Varying) and _suits_numpy(values := column.values):
        lengths, inner = column.lengths.reshape(batches, size), list(values.shape[1:])
        shapes = [_padded_shape([longest, *inner], target) for longest in lengths.max(1).tolist()]
        if shapes[0][1:] == inner:
            return _scattered_on_host(values, lengths, shapes, filler_for(padding, dtypes.as_dtype(values.dtype)))
    return [padded(column.part(first, first + size), target, padding) for first in range(0, len(column), size)]


def _suits_numpy(values: Any) -> bool:
    return (
        isinstance(values, torch.Tensor)
        and values.is_cpu
        and values.dtype != torch.bfloat16
        and not values.requires_grad
    )


def _scattered_on_host(
    values: torch.Tensor, lengths: np.ndarray, shapes: list[list[int]], filler: torch.Tensor
) -> list[torch.Tensor]:
    """`_scattered` for each row of `lengths`, with its own shape."""
    data, fill = np.ascontiguousarray(values.numpy()), filler.numpy(force=True)
    step, is_zero = math.prod(data.shape[1:]) * data.itemsize, not any(fill.tobytes())
    sizes, places = lengths * step, np.arange(lengths.shape[1]) * step
    batches = []
    for shape, starts, own_sizes in zip(shapes, sizes.cumsum().reshape(sizes.shape) - sizes, sizes):
        array = np.zeros((len(places), *shape), data.dtype) if is_zero else np.full((len(places), *shape), fill)
        copy_spans(array, places * shape[0], data, starts, own_sizes)
        batches.append(torch.from_numpy(array))
    return batches


def _scattered(values: torch.Tensor, lengths: np.ndarray, shape: list[int], filler: torch.Tensor) -> torch.Tensor:
    """Rows of `lengths` that lie end to end in `values`, each padded to `shape`."""
    if _suits_numpy(values):
        return _scattered_on_host(values, lengths[None], [shape], filler)[0]
    used = np.arange(shape[0]) < lengths[:, None]
    rows = np.where(used, np.cumsum(used).reshape(used.shape), 0)
    return take_rows(torch.cat([filler.expand(1, *shape[1:]), values]), rows.ravel()).reshape(len(lengths), *shape)


def _padded_shape(largest: list[int], target: Sequence[int | None] | None) -> list[int]:
    if target is None:
        return largest
    if len(target) != len(largest):
        raise ValueError(f"padded shape {list(target)} does not fit elements of rank {len(largest)}")
    shape = [found if wanted is None else wanted for found, wanted in zip(largest, target)]
    if any(found > wanted for found, wanted in zip(largest, shape)):
        raise DataLossError(f"an element reaches shape {largest}, which is larger than the padded shape {list(target)}")
    return shape


def filler_for(padding: Any, dtype: dtypes.DType) -> Any:
    """The scalar to pad with; zero or the empty string if `padding` is None."""
    if padding is None:
        return StringArray.full(()) if dtype is dtypes.string else torch.zeros((), dtype=dtype.torch_dtype)
    try:
        filler = convert(padding, dtype)
    except ValueError as error:
        raise TypeError(f"the padding value does not fit elements of {dtype.name}: {error}") from None
    if filler.ndim:
        raise ValueError(f"a padding value must be a scalar, but has shape {list(filler.shape)}")
    return filler


def _fill(place: np.ndarray, item: np.ndarray, filler: np.ndarray) -> None:
    """Writes each entry once."""
    used = tuple(map(slice, item.shape))
    place[used] = item
    for axis, size in enumerate(item.shape):
        place[(*used[:axis], slice(size, None))] = filler


def _padded_tensors(items: Sequence[torch.Tensor], shape: list[int], filler: torch.Tensor) -> torch.Tensor:
    if len(shape) == 1:
        return _scattered(torch.cat(list(items)), np.array([item.shape[0] for item in items]), shape, filler)
    out: Any
    if shape and all(map(_suits_numpy, (filler, *items))):  # A call of torch for each would hand the GIL over.
        out = empty((len(items), *shape), filler.dtype)
        for place, item in zip(out.numpy(), items):
            _fill(place, item.numpy(force=True), filler.numpy(force=True))
        return out
    out = filler.expand(len(items), *shape).clone(memory_format=torch.contiguous_format)
    for row, item in enumerate(items):
        out[(row, *map(slice, item.shape))] = item
    return out


def sparse(column: Column, row_shape: Sequence[int]) -> SparseTensor:
    """Dense values as one sparse tensor that lists every entry. -1 in `row_shape` takes the longest."""
    items = [convert(item) for item in column.rows()]
    for item in items:
        if item.ndim != len(row_shape) or any(0 <= most < size for size, most in zip(item.shape, row_shape)):
            error = InvalidArgumentError if item.ndim != len(row_shape) else DataLossError
            raise error(f"an element of shape {list(item.shape)} does not fit the row shape {list(row_shape)}")
    parts = [
        SparseTensor.unchecked(
            torch.ones(tuple(item.shape)).nonzero(),
            item.reshape(-1),
            torch.tensor([max(pair) for pair in zip(item.shape, row_shape)], dtype=torch.int64),
        )
        for item in items
    ]
    return _stacked_sparse(parts)


def unstacked(value: Any) -> Column:
    """The rows of a value of rank 1 or more."""
    if isinstance(value, RaggedTensor):
        splits = value.row_splits.cpu().numpy().astype(np.int64)
        if not isinstance(value.values, RaggedTensor):
            return Varying(value.values, splits)
        return Listed([_row_range(value.values, a, b) for a, b in zip(splits.tolist(), splits[1:].tolist())])
    if isinstance(value, SparseTensor):
        rows = value.indices[:, 0].cpu().numpy()
        order = np.argsort(rows, kind="stable")
        splits = np.searchsorted(rows[order], np.arange(int(value.dense_shape[0]) + 1))
        indices = Varying(take_rows(value.indices[:, 1:], order), splits).rows()
        values = Varying(take_rows(value.values, order), splits).rows()
        return Listed([SparseTensor.unchecked(i, v, value.dense_shape[1:]) for i, v in zip(indices, values)])
    return Stacked(value)


def _row_range(value: Any, first: int, stop: int) -> Any:
    if not isinstance(value, RaggedTensor):
        return plain(value[first:stop])
    splits = value.row_splits[first : stop + 1]
    return RaggedTensor.unchecked(
        _row_range(value.values, int(splits[0]), int(splits[-1])), splits - splits[0], value.uniform_length
    )


def unstacked_spec(spec: Any) -> Any:
    if spec.shape.rank == 0:
        raise ValueError("a scalar has no rows to split into")
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank:
        return RaggedTensorSpec(spec.shape[1:], spec.dtype, spec.ragged_rank - 1, spec.row_splits_dtype)
    return spec.with_shape(spec.shape[1:])
