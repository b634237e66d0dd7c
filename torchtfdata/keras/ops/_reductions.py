"""Functions along axes, and sums of products. With no `axis`, those that follow one take the entries in a row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchtfdata import math
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.math import top_level
from torchtfdata._values import dtypes
from torchtfdata.keras.ops._promotion import binary, floats, numbers, promoted, reduction, tensor, totals, truths

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "argsort", "bincount", "count_nonzero", "cumprod", "cumsum",
    "digitize", "dot", "einsum", "in_top_k", "logsumexp", "matmul", "max", "mean", "min", "outer", "prod",
    "searchsorted", "segment_max", "segment_sum", "sort", "std", "sum", "tensordot", "top_k", "var",
]  # fmt: skip


def along(x: Any, axis: Any) -> tuple[Any, Any]:
    return (ops.reshape(x, [-1]), 0) if axis is None else (x, axis)


def _extreme(reduce: Callable[..., Any], combine: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Any:
        x = tensor(x)
        found = reduce(*promoted([x], numbers), axis, keepdims)
        return tensor(found if initial is None else combine(found, initial), x.dtype)

    return apply


def _place_of(find: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        found = find(*along(x, axis), dtypes.int32)
        if not keepdims:
            return found
        return ops.reshape(found, [1] * tensor(x).ndim) if axis is None else ops.expand_dims(found, axis)

    return apply


def _running(accumulate: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, axis: int | None = None, dtype: Any = None) -> Any:
        return accumulate(*along(promoted([tensor(x, dtype)], numbers)[0], axis))

    return apply


def _by_segment(of_sorted: Callable[..., Any], of_unsorted: Callable[..., Any]) -> Callable[..., Any]:
    def apply(data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False) -> Any:
        if sorted and num_segments is None:
            return of_sorted(data, segment_ids)
        return of_unsorted(data, segment_ids, max(segment_ids) + 1 if num_segments is None else num_segments)

    return apply


all = reduction(math.reduce_all, truths)
any = reduction(math.reduce_any, truths)
logsumexp = reduction(math.reduce_logsumexp, floats)
mean = reduction(math.reduce_mean, floats)
std = reduction(math.reduce_std, floats)
sum = reduction(math.reduce_sum, totals)
var = reduction(math.reduce_variance, floats)
amax = max = _extreme(math.reduce_max, math.maximum)
amin = min = _extreme(math.reduce_min, math.minimum)
argmax = _place_of(math.argmax)
argmin = _place_of(math.argmin)
cumprod = _running(math.cumprod)
cumsum = _running(math.cumsum)
segment_max = _by_segment(math.segment_max, math.unsorted_segment_max)
segment_sum = _by_segment(math.segment_sum, math.unsorted_segment_sum)


def prod(x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Any:
    return math.reduce_prod(promoted([x], totals)[0] if dtype is None else tensor(x, dtype), axis, keepdims)


def count_nonzero(x: Any, axis: Any = None) -> Any:
    return math.count_nonzero(x, axis, dtype=dtypes.int32)


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    """Counts along the last axis."""
    return math.bincount(tensor(x, "int32"), weights, minlength, axis=-1)


def sort(x: Any, axis: int | None = -1) -> Any:
    x = tensor(x)
    return tensor(top_level.sort(*along(promoted([x], numbers)[0], axis)), x.dtype)


def argsort(x: Any, axis: int | None = -1) -> Any:
    return top_level.argsort(*along(promoted([x], numbers)[0], axis))


def top_k(x: Any, k: Any, sorted: bool = True, is_stable: bool = True) -> Any:
    """Equal values always keep their order."""
    return math.top_k(x, k, sorted)


def in_top_k(targets: Any, predictions: Any, k: Any) -> Any:
    return math.in_top_k(targets, predictions, k)


def searchsorted(sorted_sequence: Any, values: Any, side: str = "left") -> Any:
    return ops.reshape(ops.searchsorted(sorted_sequence, ops.reshape(values, [-1]), side), ops.shape(values))


def digitize(x: Any, bins: Any) -> Any:
    edges, values = promoted([tensor(bins, "float32"), x])
    return searchsorted(edges, values, "right")


def _dot(a: Any, b: Any) -> Any:
    return top_level.tensordot(a, b, [[-1], [-2 if b.ndim > 1 else -1]]) if a.ndim and b.ndim else a * b


dot = binary(_dot, weak=False)
matmul = binary(lambda a, b: ops.convert_to_tensor(a) @ b, weak=False)
outer = binary(lambda a, b: ops.reshape(a, [-1, 1]) * ops.reshape(b, [-1]), weak=False)


def tensordot(x1: Any, x2: Any, axes: Any = 2) -> Any:
    a, b = promoted([x1, x2])
    return top_level.tensordot(a, b, axes)


def einsum(subscripts: str, *operands: Any) -> Any:
    return top_level.einsum(subscripts, *promoted(operands))
