"""Making, joining and rearranging tensors, with NumPy's arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata import math
from torchtfdata._ops import arrays as ops
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, as_ints, convert, rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.shapes import broadcast_shapes
from torchtfdata.keras.ops._promotion import common_dtype, dtype_for, promoted, tensor, unary
from torchtfdata.keras.ops._reductions import along

__all__ = [
    "append", "arange", "broadcast_to", "concatenate", "copy", "diag", "diagonal", "diff", "expand_dims", "eye", "flip",
    "full", "full_like", "hstack", "linspace", "meshgrid", "moveaxis", "ones", "ones_like", "pad", "ravel", "repeat",
    "reshape", "roll", "rot90", "split", "squeeze", "stack", "swapaxes", "take", "take_along_axis", "tile", "transpose",
    "tri", "tril", "triu", "vstack", "zeros", "zeros_like",
]  # fmt: skip


def _sizes(shape: Any) -> Any:
    return [shape] if isinstance(shape, (int, np.integer)) else shape


@op
def _moved(x: Any, move: Callable[..., torch.Tensor], *arguments: Any) -> Any:
    """`move` is a torch function that only selects and reorders entries."""
    return rearrange(convert(x), lambda values: move(values, *arguments))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return ops.broadcast_to(tensor(fill_value, dtype_for(dtype)), _sizes(shape))


def ones(shape: Any, dtype: Any = None) -> Any:
    return ops.ones(shape, dtype_for(dtype))


def zeros(shape: Any, dtype: Any = None) -> Any:
    return ops.zeros(shape, dtype_for(dtype))


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Any:
    blank = zeros_like(x, dtype)
    return ops.where(ones_like(x, "bool"), tensor(fill_value, blank.dtype), blank)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return ops.ones_like(x, dtype and dtype_for(dtype))


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return ops.zeros_like(x, dtype and dtype_for(dtype))


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    bounds = [0, start] if stop is None else [start, stop]
    return tensor(ops.range(*promoted([*bounds, 1 if step is None else step])), dtype)


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None, axis: int = 0
) -> Any:
    dtype = dtype or common_dtype([float, *(each.dtype for each in promoted([start, stop]))])
    start, stop = (tensor(each, common_dtype([dtype, float])) for each in (start, stop))
    step = (stop - start) / (num - endpoint if num > endpoint else float("nan"))
    found = ops.linspace(start, stop if endpoint or num < 2 else stop - step, num, axis=axis)
    found = tensor(math.floor(found) if dtype_for(dtype).is_integer else found, dtype)
    return (found, step) if retstep else found


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    return tensor(ops.range(N)[:, None] + k == ops.range(N if M is None else M), dtype_for(dtype))


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    return tril(ones([N, N if M is None else M], dtype), k)


def tril(x: Any, k: int = 0) -> Any:
    return _moved(x, torch.tril, k)


def triu(x: Any, k: int = 0) -> Any:
    return _moved(x, torch.triu, k)


def diag(x: Any, k: int = 0) -> Any:
    return _moved(x, torch.diag, k)


def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return _moved(x, torch.diagonal, offset, axis1, axis2)


copy = unary(ops.identity)
ravel = unary(lambda x: ops.reshape(x, [-1]))
meshgrid = ops.meshgrid


def reshape(x: Any, newshape: Any) -> Any:
    return ops.reshape(x, _sizes(newshape))


def broadcast_to(x: Any, shape: Any) -> Any:
    return ops.broadcast_to(x, shape)


def expand_dims(x: Any, axis: Any) -> Any:
    axes = as_ints(axis)
    if len(axes) > 1:
        axes = sorted(each % (tensor(x).ndim + len(axes)) for each in axes)
    return functools.reduce(ops.expand_dims, axes, x)


def squeeze(x: Any, axis: Any = None) -> Any:
    return ops.squeeze(x, axis)


def transpose(x: Any, axes: Any = None) -> Any:
    return ops.transpose(x) if axes is None else _moved(x, torch.permute, as_ints(axes))


def moveaxis(x: Any, source: Any, destination: Any) -> Any:
    return _moved(x, torch.movedim, as_ints(source), as_ints(destination))


def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    return _moved(x, torch.transpose, axis1, axis2)


def flip(x: Any, axis: Any = None) -> Any:
    return ops.reverse(x, list(range(tensor(x).ndim)) if axis is None else as_ints(axis))


def rot90(array: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    return _moved(array, lambda x, turns: x.rot90(as_int(turns), axes), k)


def roll(x: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return ops.reshape(ops.roll(ravel(x), shift, 0), ops.shape(x))
    return ops.roll(x, ops.broadcast_to(shift, ops.shape(axis)), axis)


def repeat(x: Any, repeats: Any, axis: int | None = None) -> Any:
    return ops.repeat(x, repeats, axis)


def tile(x: Any, repeats: Any) -> Any:
    return _moved(x, lambda values, times: values.tile(as_ints(times)), repeats)


def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Any:
    if constant_values is not None and mode != "constant":
        raise ValueError(f"constant_values needs mode='constant', but got {mode!r}")
    if isinstance(pad_width, int):
        pad_width = [(pad_width, pad_width)]
    elif isinstance(pad_width[0], int):
        pad_width = [(pad_width[0], pad_width[-1])]
    pairs = [pad_width[0]] * tensor(x).ndim if len(pad_width) == 1 else pad_width
    return ops.pad(x, pairs, mode, 0 if constant_values is None else constant_values)


def concatenate(xs: Any, axis: int = 0) -> Any:
    return ops.concat(promoted(xs), axis)


def stack(x: Any, axis: int = 0) -> Any:
    return ops.stack(promoted(x), axis)


def append(x1: Any, x2: Any, axis: int | None = None) -> Any:
    return concatenate([along(tensor(x), axis)[0] for x in (x1, x2)], axis or 0)


def hstack(xs: Any) -> Any:
    return concatenate(xs, int(tensor(xs[0]).ndim > 1))


def vstack(xs: Any) -> Any:
    """As in Keras, and unlike in NumPy, vectors are joined end to end."""
    return concatenate(xs)


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    if not isinstance(indices_or_sections, int):
        indices_or_sections = [*np.diff([0, *as_ints(indices_or_sections)]).tolist(), -1]
    return ops.split(x, indices_or_sections, axis)


def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    (x, axis), indices = along(tensor(x), axis), tensor(indices)
    return ops.gather(
        x, ops.where(indices < 0, indices + tensor(ops.shape(x)[axis], indices.dtype), indices), axis=axis
    )


def take_along_axis(x: Any, indices: Any, axis: int | None = None) -> Any:
    def taken(values: torch.Tensor, places: Any) -> torch.Tensor:
        places = to_device(convert(places), values.device, torch.int64)
        values, dim = (values.flatten(), 0) if axis is None else (values, axis)
        sizes = list(broadcast_shapes(values.narrow(dim, 0, 1).shape, places.narrow(dim, 0, 1).shape))
        sizes[dim] = -1
        return values.expand(sizes).gather(dim, places.where(places >= 0, places + values.shape[dim]).expand(sizes))

    return _moved(x, taken, indices)


def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    return _moved(a, torch.diff, n, axis)
