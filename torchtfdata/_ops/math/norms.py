"""Norms, and scaling by them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._ops.math import grouping
from torchtfdata._ops.math.axes import one_axis, several_axes
from torchtfdata._ops.math.reductions import reduce_dense, reduce_max, reduce_sum, squared_magnitude
from torchtfdata._values.arithmetic import FLOATS, INEXACT, checked, matching
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import broadcast_shapes


def _vector_norm(size: torch.Tensor, order: Any, axes: list[int]) -> torch.Tensor:
    if order == "euclidean":
        order = 2
    if isinstance(order, str) or not order > 0:
        raise ValueError(f"a vector norm's ord must be 'euclidean' or a positive number, but is {order!r}")
    if order == math.inf:
        return reduce_dense("amax", size, axes, True)
    return reduce_dense("sum", size**order, axes, True) ** (1 / order)


def _matrix_norm(x: torch.Tensor, order: Any, rows: int, columns: int) -> torch.Tensor:
    if order in ("euclidean", "fro"):
        return _vector_norm(x.abs(), 2, sorted((rows, columns)))
    if order == 2:
        return torch.linalg.matrix_norm(x, 2, (rows, columns), keepdim=True)
    if order not in (1, math.inf):
        raise ValueError(f"a matrix norm's ord must be 'euclidean', 'fro', 1, 2 or inf, but is {order!r}")
    summed, compared = (rows, columns) if order == 1 else (columns, rows)
    return reduce_dense("amax", reduce_dense("sum", x.abs(), [summed], True), [compared], True)


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None, name: str | None = None) -> Any:
    """The norm of all entries, of the vectors along one axis, or of the matrices along a pair of axes."""
    x = checked(tensor, INEXACT if ord not in (1, math.inf) else "ifc")
    if isinstance(axis, (list, tuple)) and len(axis) == 2 and axis[0] != axis[1]:
        axes = [one_axis(one, x.ndim) for one in axis]
        result = _matrix_norm(x, ord, *axes)
    elif axis is None or isinstance(axis, int):
        axes = several_axes(axis, x.ndim)
        result = _vector_norm(x.abs(), ord, axes) if ord != 1 else reduce_dense("sum", x.abs(), axes, True)
    else:
        raise ValueError(f"axis must be None, an int, or a pair of different ints, but is {axis!r}")
    if ord in ("euclidean", "fro") or (ord == 2 and not isinstance(axis, (list, tuple))):
        result = result.to(x.dtype)  # Only these norms of complex numbers are typed as complex.
    return result if keepdims else result.squeeze(axes)


@op
def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> Any:
    """`tensor` divided by its `norm`, and that norm with its axes kept."""
    x = convert(tensor)
    length = convert(norm(x, ord, axis, keepdims=True)).to(x.dtype)
    return x / length, length


@op
def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Any:
    """`x` scaled to length 1 along `axis`. The squared length counts as at least `epsilon`."""
    if dim is not None and axis is not None:
        raise ValueError("dim is an old name for axis; give only one of them")
    x = checked(x, INEXACT)
    total = reduce_dense("sum", squared_magnitude(x), several_axes(axis if dim is None else dim, x.ndim), True)
    return x * torch.maximum(*matching(total, epsilon)).rsqrt()


@op
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """`t`, scaled down where its Euclidean length over `axes` exceeds `clip_norm`."""
    x, limit = matching(convert(t), clip_norm, FLOATS)
    length = _vector_norm(x, 2, several_axes(axes, x.ndim))
    if broadcast_shapes(x.shape, limit.shape) != x.shape:
        raise ValueError(f"clip_norm of shape {list(limit.shape)} does not broadcast to {list(x.shape)}")
    limit = limit.clamp(min=0)
    return x * limit / torch.maximum(length, limit)


@op
def global_norm(t_list: Sequence[Any], name: str | None = None) -> Any:
    """The Euclidean length of the entries of all the tensors together. None is skipped."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a list or tuple of tensors, but is a {type(t_list).__name__}")
    squares = [checked(item, FLOATS).square().sum() for item in t_list if item is not None]
    return convert(squares).sum().sqrt()


@op
def clip_by_global_norm(t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None) -> Any:
    """The tensors, scaled down alike if their `global_norm` exceeds `clip_norm`; and that norm."""
    length, limit = matching(global_norm(t_list) if use_norm is None else use_norm, clip_norm, FLOATS)
    scale = limit * torch.minimum(1 / length, 1 / limit) + (length - length)  # An infinite norm gives NaN.
    return [None if item is None else torch.mul(*matching(convert(item), scale)) for item in t_list], length


def _spread(reduced: Any, x: RaggedTensor, axis: int) -> torch.Tensor:
    """For each flat value of `x`, the entry of `reduced` (which lacks `axis`) that it went into."""
    rows = torch.arange(len(x.row_splits) - 1, device=x.row_splits.device)
    entries = rows if axis else None
    for level, splits in enumerate(map(convert, x.nested_row_splits), 1):
        if entries is None:
            entries = grouping.positions_in_rows(splits)
            continue
        entries = entries[grouping.row_numbers(splits)]
        if level != axis:
            entries = convert(reduced.row_splits)[entries] + grouping.positions_in_rows(splits)
            reduced = reduced.values
    return convert(reduced)[entries]


@op
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Any:
    """`exp(logits)` scaled to sum to 1 along `axis`, which is the last unless given."""
    axis = -1 if axis is None else axis
    if not isinstance(logits, RaggedTensor):
        x = checked(logits, FLOATS)
        return x.softmax(one_axis(axis, x.ndim))
    flat, axis = checked(logits.flat_values, FLOATS), one_axis(axis, len(logits.shape), ValueError)
    if axis > logits.ragged_rank:
        return logits.with_flat_values(flat.softmax(axis - logits.ragged_rank))
    powers = (flat - _spread(reduce_max(logits, axis), logits, axis)).exp()
    return logits.with_flat_values(powers / _spread(reduce_sum(logits.with_flat_values(powers), axis), logits, axis))


@op
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Any:
    """`log(softmax(logits))`, without underflow."""
    x = checked(logits, FLOATS)
    return x.log_softmax(one_axis(-1 if axis is None else axis, x.ndim))
