"""`tf.keras.backend`, the `K` of older code. Unlike `keras.ops`, it keeps TensorFlow's rules for dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np

from torchtfdata import math, nn, random
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.arrays import cast, foldl, foldr, ones_like, shape, stack, stop_gradient, transpose, zeros_like
from torchtfdata._values import dtypes
from torchtfdata._values.sparse import SparseTensor
from torchtfdata.keras.config import backend, epsilon, floatx, image_data_format
from torchtfdata.keras.ops import _arrays, _core, _reductions
from torchtfdata.keras.ops._core import dtype, ndim
from torchtfdata.keras.ops._promotion import common_dtype, dtype_for, reduction, tensor
from torchtfdata.keras.ops._reductions import all, any
from torchtfdata.keras.ops.nn import elu
from torchtfdata.math import (
    abs,
    cos,
    cumprod,
    cumsum,
    equal,
    exp,
    greater,
    greater_equal,
    l2_normalize,
    less,
    less_equal,
    log,
    maximum,
    minimum,
    not_equal,
    round,
    sigmoid,
    sign,
    sin,
    softplus,
    softsign,
    square,
    tanh,
)

__all__ = [
    "abs", "all", "any", "arange", "argmax", "argmin", "backend", "batch_flatten", "cast", "cast_to_floatx", "clip",
    "concatenate", "constant", "cos", "cumprod", "cumsum", "dot", "dropout", "dtype", "elu", "epsilon", "equal", "eval",
    "exp", "expand_dims", "eye", "flatten", "floatx", "foldl", "foldr", "gather", "get_value", "greater",
    "greater_equal", "image_data_format", "int_shape", "is_float_dtype", "is_int_dtype", "is_sparse", "l2_normalize",
    "less", "less_equal", "log", "map_fn", "max", "maximum", "mean", "min", "minimum", "ndim", "not_equal", "one_hot",
    "ones", "ones_like", "permute_dimensions", "pow", "prod", "random_bernoulli", "random_normal", "random_uniform",
    "relu", "repeat", "repeat_elements", "reshape", "result_type", "reverse", "round", "shape", "sigmoid", "sign",
    "sin", "softmax", "softplus", "softsign", "sqrt", "square", "squeeze", "stack", "standardize_dtype", "std",
    "stop_gradient", "sum", "switch", "tanh", "tile", "to_dense", "transpose", "truncated_normal", "var", "zeros",
    "zeros_like",
]  # fmt: skip


def _booleans_as_floats(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.float32 if dtype.is_bool else dtype


max = reduction(math.reduce_max)
mean = reduction(math.reduce_mean, _booleans_as_floats)
min = reduction(math.reduce_min)
prod = reduction(math.reduce_prod)
std = reduction(math.reduce_std, _booleans_as_floats)
sum = reduction(math.reduce_sum)
var = reduction(math.reduce_variance, _booleans_as_floats)
flatten = _arrays.ravel


def standardize_dtype(dtype: Any) -> str:
    return dtype_for(dtype).name


def result_type(*dtypes: Any) -> str:
    return common_dtype(dtypes or [None]).name


def is_float_dtype(dtype: Any) -> bool:
    return dtype_for(dtype).is_floating


def is_int_dtype(dtype: Any) -> bool:
    return dtype_for(dtype).is_integer


def is_sparse(tensor: Any) -> bool:
    return isinstance(tensor, SparseTensor)


def to_dense(tensor: Any) -> Any:
    return _core.convert_to_tensor(tensor, sparse=False)


def cast_to_floatx(x: Any) -> Any:
    return cast(x, floatx()) if _core.is_tensor(x) else np.asarray(x, floatx())


def eval(x: Any) -> Any:
    return to_dense(x).numpy() if _core.is_tensor(x) else x


get_value = eval


def int_shape(x: Any) -> tuple[Any, ...]:
    return tuple(x.shape)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    return ops.constant(value, dtype_for(dtype), shape)


def ones(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    return _arrays.ones(shape, dtype)


def zeros(shape: Any, dtype: Any = None, name: str | None = None) -> Any:
    return _arrays.zeros(shape, dtype)


def eye(size: int, dtype: Any = None, name: str | None = None) -> Any:
    return _arrays.eye(size, dtype=dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = "int32") -> Any:
    found = ops.range(maximum(start, 0) if stop is None else start, stop, step)
    return found if dtype == "int32" else cast(found, dtype)


def one_hot(indices: Any, num_classes: Any) -> Any:
    return ops.one_hot(indices, num_classes)


def argmax(x: Any, axis: int = -1) -> Any:
    return math.argmax(x, axis)


def argmin(x: Any, axis: int = -1) -> Any:
    return math.argmin(x, axis)


def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    """`x` within the limits, either of which may be None."""
    x = x if max_value is None else minimum(x, max_value)
    return x if min_value is None else maximum(x, min_value)


def pow(x: Any, a: Any) -> Any:
    return math.pow(x, a)


def sqrt(x: Any) -> Any:
    """0 for a negative number."""
    return math.sqrt(maximum(x, 0))


def relu(x: Any, alpha: float = 0.0, max_value: float | None = None, threshold: float = 0.0) -> Any:
    x = tensor(x)
    above = clip(ops.where(x > threshold, x, zeros_like(x)), None if max_value is None else 0, max_value)
    return above + alpha * minimum(x - threshold, 0) if alpha else above


def softmax(x: Any, axis: int = -1) -> Any:
    return nn.softmax(x, axis)


def dot(x: Any, y: Any) -> Any:
    """The sum of products over the last axis of `x` and the last but one of `y`."""
    return _reductions.tensordot(x, y, [[-1], [-2]])


def concatenate(tensors: Any, axis: int = -1) -> Any:
    return ops.concat(tensors, axis)


def expand_dims(x: Any, axis: int = -1) -> Any:
    return ops.expand_dims(x, axis)


def squeeze(x: Any, axis: int) -> Any:
    return ops.squeeze(x, [axis])


def reshape(x: Any, shape: Any) -> Any:
    return ops.reshape(x, shape)


def batch_flatten(x: Any) -> Any:
    return ops.reshape(x, [-1, prod(shape(x)[1:])])


def permute_dimensions(x: Any, pattern: Any) -> Any:
    return transpose(x, pattern)


def reverse(x: Any, axes: Any) -> Any:
    return _arrays.flip(x, axes)


def gather(reference: Any, indices: Any) -> Any:
    return ops.gather(reference, indices)


def tile(x: Any, n: Any) -> Any:
    return ops.tile(x, [n] if isinstance(n, int) else n)


def repeat(x: Any, n: Any) -> Any:
    """A matrix's rows, each `n` times along a new middle axis."""
    return ops.tile(expand_dims(x, 1), [1, n, 1])


def repeat_elements(x: Any, rep: int, axis: int) -> Any:
    return ops.repeat(x, rep, axis)


def map_fn(fn: Any, elems: Any, name: str | None = None, dtype: Any = None) -> Any:
    return ops.map_fn(fn, elems, dtype)


def switch(condition: Any, then_expression: Any, else_expression: Any) -> Any:
    """Either expression may be a function. A `condition` with axes chooses along the first ones."""
    condition = tensor(condition, "bool")
    branches = [each if callable(each) else lambda each=each: each for each in (then_expression, else_expression)]
    if not condition.ndim:
        return ops.cond(condition, branches[0], branches[1])
    then, otherwise = (tensor(branch()) for branch in branches)
    return ops.where(condition[(..., *[None] * (then.ndim - condition.ndim))], then, otherwise)


def random_uniform(shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return random.uniform(shape, minval, maxval, dtype_for(dtype), seed)


def random_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return random.normal(shape, mean, stddev, dtype_for(dtype), seed)


def truncated_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return random.truncated_normal(shape, mean, stddev, dtype_for(dtype), seed)


def random_bernoulli(shape: Any, p: Any = 0.0, dtype: Any = None, seed: Any = None) -> Any:
    return cast(random.uniform(shape, seed=seed) < p, dtype_for(dtype))


def dropout(x: Any, level: Any, noise_shape: Any = None, seed: Any = None) -> Any:
    return nn.dropout(x, level, noise_shape, seed)
