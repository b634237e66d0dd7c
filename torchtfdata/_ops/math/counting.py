"""Counting how often values occur."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.math import grouping
from torchtfdata._values.arithmetic import NUMBERS, REALS, checked
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.dtypes import int32, torch_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor


def _entries(value: Any) -> torch.Tensor:
    if isinstance(value, RaggedTensor):
        return convert(value.flat_values)
    return convert(value.values if isinstance(value, SparseTensor) else value)


def _rows_of_entries(arr: Any, entries: torch.Tensor) -> tuple[torch.Tensor, int]:
    """For a matrix of any kind: the row of each entry, and the number of rows."""
    if isinstance(arr, RaggedTensor):
        return grouping.row_numbers(convert(arr.row_splits)), len(arr.row_splits) - 1
    if isinstance(arr, SparseTensor):
        return convert(arr.indices)[:, 0], int(arr.dense_shape[0])
    return torch.arange(len(entries), device=entries.device)[:, None], len(entries)


@op(vmap=False)
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = int32,
    name: str | None = None,
    axis: Any = None,
    binary_output: bool = False,
) -> Any:
    """How often each of 0, 1, 2, ... occurs, or the sum of its `weights`. With `axis=-1`, for each row of a matrix.

    >>> tf.math.bincount([1, 1, 3], minlength=5)
    tensor([0, 2, 0, 1, 0], dtype=torch.int32)
    """
    if weights is not None and binary_output:
        raise ValueError("weights and binary_output exclude each other")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be None, 0 or -1, but is {axis}")
    entries = checked(_entries(arr), "b" + REALS).long()
    if (entries < 0).any():
        raise InvalidArgumentError("the values to count must not be negative")
    length = max(int(entries.max()) + 1 if entries.numel() else 0, 0 if minlength is None else as_int(minlength))
    if probe_size():  # The length is unknown, unless the limits fix it.
        length += probe_size()
    if maxlength is not None:
        length = min(length, as_int(maxlength))
    terms = torch.ones_like(entries, dtype=torch_dtype(dtype)) if weights is None else _entries(weights)
    if terms.shape != entries.shape:
        raise InvalidArgumentError(f"weights has shape {list(terms.shape)}, but the values {list(entries.shape)}")
    rank = len(arr.shape) if isinstance(arr, (RaggedTensor, SparseTensor)) else entries.ndim
    if axis == -1 and rank > 2:
        raise InvalidArgumentError(f"axis=-1 takes a vector or a matrix, but got rank {rank}")
    by_row = axis == -1 and rank == 2
    rows, count = _rows_of_entries(arr, entries) if by_row else (0, 1)
    kept = entries < length
    bins = (entries + rows * length)[kept]
    totals = grouping.combine_rows("sum", to_device(checked(terms, NUMBERS), bins.device)[kept], bins, count * length)
    return (totals.bool().to(totals.dtype) if binary_output else totals).reshape((count, length) if by_row else length)


@op(vmap=False)
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = int32,
    name: str | None = None,
) -> Any:
    """Entry `[i, j]` counts, or sums the `weights` of, the examples with label `i` and prediction `j`."""
    rows, columns = together(checked(labels, "b" + REALS).long(), checked(predictions, "b" + REALS).long())
    if rows.ndim != columns.ndim:
        rows, columns = (part.squeeze(-1) if part.ndim == 2 else part for part in (rows, columns))
    if rows.ndim != 1 or rows.shape != columns.shape:
        raise InvalidArgumentError(f"expected equal vectors, but got {list(rows.shape)} and {list(columns.shape)}")
    classes = torch.cat([rows, columns])
    size = int(classes.max()) + 1 if num_classes is None else as_int(num_classes)
    if ((classes < 0) | (classes >= size)).any():
        raise InvalidArgumentError(f"labels and predictions must lie between 0 and {size - 1}")
    terms = torch.ones_like(rows) if weights is None else convert(weights)
    if terms.shape != rows.shape:
        raise ValueError(f"weights has shape {list(terms.shape)}, but predictions {list(rows.shape)}")
    terms = to_device(terms, rows.device, torch_dtype(dtype))
    return grouping.combine_rows("sum", terms, rows * size + columns, size * size).reshape(size, size)
