"""Sums, products and counts over sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._ops.math.grouping import combine_rows
from torchtfdata._ops.sparse.dense import checked_positions, parts_of, ravel, sparse_of, sparse_placeholder, unravel
from torchtfdata._ops.sparse.shaping import checked_axis
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, as_ints, convert
from torchtfdata._values.devices import holds, to_device, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor


def _reduce(how: str, sp_input: Any, axis: Any, keepdims: Any, output_is_sparse: bool) -> Any:
    indices, values, shape = parts_of(sp_input)
    axes = {checked_axis(each, len(shape)) for each in (range(len(shape)) if axis is None else as_ints(axis))}
    kept = [each for each in range(len(shape)) if each not in axes]
    sizes = [1 if each in axes else size for each, size in enumerate(shape) if keepdims or each in kept]
    positions, groups = ravel(indices[:, kept], [shape[each] for each in kept]).unique(return_inverse=True)
    results = combine_rows(how, values, groups, len(positions), finite=False)
    if output_is_sparse:
        return sparse_of(unravel(positions, sizes), results, sizes)
    return results.new_zeros(math.prod(sizes)).index_put_((positions,), results).reshape(sizes)


@op(vmap=False)
def reduce_sum(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The sum of the entries along `axis`, or of all; dense unless `output_is_sparse`."""
    return _reduce("sum", sp_input, axis, keepdims, output_is_sparse)


@op(vmap=False)
def reduce_max(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The largest entry along `axis`. Absent entries do not count as zeros, but a row without any gives 0."""
    return _reduce("amax", sp_input, axis, keepdims, output_is_sparse)


def _merged(a: Any, b: Any, combine: Callable[..., torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
    """`combine` wherever either has an entry, with 0 for the other's missing one."""
    (a_indices, a_values, shape), (b_indices, b_values, b_shape) = map(parts_of, together(a, b))
    if shape != b_shape or a_values.dtype != b_values.dtype:
        raise InvalidArgumentError(f"the sparse tensors differ: {a.dtype} of {shape}, and {b.dtype} of {b_shape}")
    positions, slots = ravel(torch.cat([a_indices, b_indices]), shape).unique(return_inverse=True)
    spread = [
        values.new_zeros(len(positions)).index_add_(0, where, values)
        for values, where in zip((a_values, b_values), slots.tensor_split([len(a_values)]))
    ]
    return unravel(positions, shape), combine(*spread), shape


@op(vmap=False)
def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """`a + b`, dense if one of them is. Where both have an entry, a sum smaller in size than `threshold` is dropped."""
    if not isinstance(a, SparseTensor):
        a, b = b, a
    a, b = together(a, b)
    indices, values, shape = parts_of(a)
    if isinstance(b, SparseTensor):
        indices, sums, shape = _merged(a, b, torch.add)
        a_marks, b_marks = (x.with_values(torch.ones_like(x.values, dtype=torch.int8)) for x in (a, b))
        counts = _merged(a_marks, b_marks, torch.add)[1]
        keep = (counts < 2) | (sums.abs() >= to_device(convert(threshold), sums.device))
        return sparse_of(indices[keep], sums[keep], shape)
    dense = to_device(convert(b, values.dtype), indices.device)
    if list(dense.shape) != shape:
        raise InvalidArgumentError(f"cannot add shapes {shape} and {list(dense.shape)}")
    return dense.reshape(-1).index_add(0, checked_positions(indices, shape, ordered=False), values).reshape(shape)


@op(vmap=False)
def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The larger value wherever either has an entry; a missing entry counts as 0."""
    return sparse_of(*_merged(sp_a, sp_b, torch.maximum))


@op(vmap=False)
def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The smaller value wherever either has an entry; a missing entry counts as 0."""
    return sparse_of(*_merged(sp_a, sp_b, torch.minimum))


@op(vmap=False)
def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Softmax along the last axis, among the entries that are present."""
    indices, values, shape = parts_of(sp_input)
    if len(shape) < 2 or not values.is_floating_point():
        raise InvalidArgumentError("softmax needs floats of rank 2 or more")
    rows, groups = ravel(indices[:, :-1], shape[:-1]).unique(return_inverse=True)
    powers = (values - combine_rows("amax", values, groups, len(rows))[groups]).exp()
    return sparse_of(indices, powers / combine_rows("sum", powers, groups, len(rows))[groups], shape)


@op(vmap=False)
def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Any:
    """The dense product of two matrices, one of which is sparse."""
    if isinstance(b, SparseTensor) and not isinstance(sp_a, SparseTensor):
        return _product(b, sp_a, not adjoint_b, not adjoint_a).mH.resolve_conj().contiguous()
    return _product(sp_a, b, adjoint_a, adjoint_b)


def _product(sparse: Any, dense: Any, adjoint_sparse: bool, adjoint_dense: bool) -> torch.Tensor:
    indices, values, shape = parts_of(sparse)
    indices, values, dense = together(indices, values, convert(dense, values.dtype))
    if (len(shape), dense.ndim) != (2, 2):
        raise InvalidArgumentError("both factors must be matrices")
    checked_positions(indices, shape, ordered=False)
    if adjoint_sparse:
        indices, values, shape = indices.flip(1), values.conj(), shape[::-1]
    dense = dense.mH if adjoint_dense else dense
    if shape[1] != len(dense):
        raise InvalidArgumentError(f"cannot multiply shapes {shape} and {list(dense.shape)}")
    return combine_rows("sum", values[:, None] * dense[indices[:, 1]], indices[:, 0], shape[0])


def _segments(name: str, power: float, doc: str) -> Callable[..., Any]:
    def combine(
        data: Any,
        indices: Any,
        segment_ids: Any,
        num_segments: Any = None,
        name: str | None = None,
        sparse_gradient: bool = False,
    ) -> Any:
        rows = convert(data)
        picks, groups = (convert(given, hint=torch.int64).long() for given in (indices, segment_ids))
        if power and not rows.is_floating_point():
            raise InvalidArgumentError("data must be floats")
        needed = probe_size() or (int(groups[-1]) + 1 if groups.numel() else 0)
        count = needed if num_segments is None else as_int(num_segments)
        if probe_size():
            return rows.new_zeros((count, *rows.shape[1:]))
        if picks.ndim != 1 or picks.shape != groups.shape or (groups.diff() < 0).any():
            raise InvalidArgumentError("indices and segment_ids must be vectors of one length, and the ids sorted")
        if count < needed or (groups < 0).any():
            raise InvalidArgumentError(f"segment_ids must lie from 0 to {count - 1}")
        if not holds((picks >= 0) & (picks < len(rows))):
            raise InvalidArgumentError(f"indices must lie from 0 to {len(rows) - 1}")
        rows, picks, groups = together(rows, picks, groups)
        sums = combine_rows("sum", rows.index_select(0, picks), groups, count)
        sizes = torch.bincount(groups, minlength=count).clamp(min=1).reshape(-1, *[1] * (rows.ndim - 1))
        return sums / sizes.to(sums.dtype) ** power if power else sums

    combine.__name__ = combine.__qualname__ = name
    combine.__doc__ = f"For each segment, {doc} of the rows of `data` at its `indices`. `segment_ids` must be sorted."
    return op(vmap=False)(combine)


segment_sum = _segments("segment_sum", 0, "the sum")
segment_mean = _segments("segment_mean", 1, "the mean")
segment_sqrt_n = _segments("segment_sqrt_n", 0.5, "the sum over the square root of the number")


@op(vmap=False)
def bincount(
    values: Any,
    weights: Any = None,
    axis: Any = 0,
    minlength: Any = None,
    maxlength: Any = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each int occurs: in all of `values`, or in each row of a matrix for `axis=-1`.

    `values` may be dense, sparse or ragged; `weights` must have the same layout. Ints from `maxlength` up are left out.
    """
    if weights is not None and binary_output:
        raise ValueError("give weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be 0 or -1, but is {axis}")
    indices, ids, shape = _entries(values)
    if ids.dtype not in (torch.int32, torch.int64) or (ids < 0).any():
        raise InvalidArgumentError("bincount takes int32 or int64 values that are not negative")
    amounts = torch.ones_like(ids)
    if weights is not None:
        weight_indices, amounts, weight_shape = _entries(weights)
        indices, ids, weight_indices, amounts = together(indices, ids, weight_indices, amounts)
        if weight_shape != shape or not torch.equal(weight_indices, indices):
            raise InvalidArgumentError("weights must be laid out as the values are")
    by_row = axis == -1 and len(shape) != 1
    if by_row and len(shape) != 2:
        raise InvalidArgumentError(f"axis=-1 needs a vector or a matrix, but got rank {len(shape)}")
    outer = shape[:1] if by_row else []
    limit = None if maxlength is None else as_int(maxlength)
    if probe_size():
        return sparse_placeholder(dtypes.as_dtype(amounts.dtype), [*outer, limit])
    keep = ids < limit if limit is not None else torch.ones_like(ids, dtype=torch.bool)
    pairs = torch.cat([indices[:, : len(outer)], ids[:, None]], 1)[keep]
    largest = int(pairs[:, -1].max()) if len(pairs) else 0
    sizes = [*outer, max(largest + 1, as_int(minlength or 0)) if limit is None else limit]
    positions, groups = ravel(pairs, sizes).unique(return_inverse=True)
    counts = combine_rows("sum", amounts[keep], groups, len(positions))
    return sparse_of(unravel(positions, sizes), counts.clamp(max=1) if binary_output else counts, sizes)


def _entries(value: Any) -> tuple[torch.Tensor, Any, list[int]]:
    """`parts_of` for any kind of tensor; all entries of a dense one count."""
    if isinstance(value, (SparseTensor, RaggedTensor)):
        return parts_of(value.to_sparse() if isinstance(value, RaggedTensor) else value)
    dense = convert(value)
    return torch.ones_like(dense, dtype=torch.bool).nonzero(), dense.reshape(-1), list(dense.shape)
