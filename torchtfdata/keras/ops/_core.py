"""Conversions, shapes, slices and control flow."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops import arrays as ops
from torchtfdata._ops.math.top_level import clip_by_value
from torchtfdata._values import convert
from torchtfdata._values.composite import publish
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.ops._promotion import dtype_for, tensor
from torchtfdata.sparse import to_dense

__all__ = [
    "array", "cast", "cond", "convert_to_numpy", "convert_to_tensor", "dtype", "fori_loop", "is_tensor", "map", "ndim",
    "saturate_cast", "scatter", "scatter_update", "shape", "size", "slice", "slice_update", "stop_gradient", "switch",
    "unstack", "vectorized_map", "while_loop",
]  # fmt: skip

_SCATTERS: dict[str | None, Callable[..., Any]] = {
    None: ops.tensor_scatter_nd_update,
    "add": ops.tensor_scatter_nd_add,
    "max": ops.tensor_scatter_nd_max,
    "min": ops.tensor_scatter_nd_min,
}

is_tensor = convert.is_tensor


def convert_to_tensor(x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None) -> Any:
    """A tensor of another dtype is cast. `sparse=False` and `ragged=False` make such tensors dense."""
    if isinstance(x, SparseTensor) and sparse is False:
        x = to_dense(x)
    return publish(tensor(x.to_tensor() if isinstance(x, RaggedTensor) and ragged is False else x, dtype))


def array(x: Any, dtype: Any = None) -> Any:
    return convert_to_tensor(x, dtype)


def convert_to_numpy(x: Any) -> np.ndarray:
    return np.array(convert_to_tensor(x, sparse=False, ragged=False).numpy() if is_tensor(x) else x)


def cast(x: Any, dtype: Any) -> Any:
    return ops.cast(x, dtype_for(dtype))


def saturate_cast(x: Any, dtype: Any) -> Any:
    return ops.saturate_cast(x, dtype_for(dtype))


def dtype(x: Any) -> str:
    return as_dtype(x.dtype).name


def ndim(x: Any) -> int:
    x = tensor(x)
    return len(x.shape) if isinstance(x, (RaggedTensor, SparseTensor)) else x.ndim


def shape(x: Any) -> tuple[Any, ...]:
    """A tuple of sizes. One that differs among the elements of a chunk is a tensor."""
    sizes = ops.shape(x)
    return tuple(sizes.tolist() if isinstance(sizes, torch.Tensor) else (sizes[axis] for axis in range(ndim(x))))


def size(x: Any) -> Any:
    return math.prod(shape(x))


def stop_gradient(variable: Any) -> Any:
    return ops.stop_gradient(variable)


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Any]:
    return ops.unstack(x, num, axis)


def slice(inputs: Any, start_indices: Any, shape: Any) -> Any:
    return ops.slice(inputs, start_indices, shape)


def scatter(indices: Any, values: Any, shape: Any) -> Any:
    return ops.scatter_nd(indices, values, shape)


def scatter_update(inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Any:
    return _SCATTERS[one_of("reduction", reduction, tuple(_SCATTERS))](inputs, indices, updates)


def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Any:
    """A start that would leave part of `updates` outside is moved in."""
    room = ops.shape(inputs) - ops.shape(updates)
    before = clip_by_value(tensor(start_indices, "int32"), 0, room)
    pairs = ops.stack([before, room - before], 1)
    return ops.where(ops.pad(ops.ones_like(updates, "bool"), pairs), ops.pad(updates, pairs), inputs)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    return ops.cond(pred, true_fn, false_fn)


def switch(index: Any, branches: Any, *operands: Any) -> Any:
    """An `index` out of range takes the nearest branch."""
    chosen = clip_by_value(tensor(index, "int32"), 0, len(branches) - 1)
    return ops.switch_case(chosen, [functools.partial(branch, *operands) for branch in branches])


def while_loop(
    cond: Callable[..., Any], body: Callable[..., Any], loop_vars: Any, maximum_iterations: Any = None
) -> Any:
    if not isinstance(loop_vars, (tuple, list)):
        return while_loop(cond, lambda value: (body(value),), (loop_vars,), maximum_iterations)[0]
    return ops.while_loop(
        cond, lambda *values: tuple(body(*values)), tuple(loop_vars), maximum_iterations=maximum_iterations
    )


def fori_loop(lower: Any, upper: Any, body_fun: Callable[..., Any], init_val: Any) -> Any:
    return while_loop(lambda i, _: i < upper, lambda i, value: (i + 1, body_fun(i, value)), (lower, init_val))[1]


def vectorized_map(function: Callable[[Any], Any], elements: Any) -> Any:
    return ops.vectorized_map(function, elements)


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return ops.vectorized_map(f, xs)
