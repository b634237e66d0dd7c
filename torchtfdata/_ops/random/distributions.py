"""Each distribution's rules for its arguments, for a stateful or a stateless seed."""

from __future__ import annotations

from typing import Any

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._ops.arrays.shaping import broadcast_dynamic_shape
from torchtfdata._ops.arrays.shaping import shape as shape_of
from torchtfdata._ops.random import samplers
from torchtfdata._ops.random.keyed import sample
from torchtfdata._values import dtypes
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.dtypes import as_dtype


def _parameters(dtype: Any, *values: Any) -> list[Any]:
    """Python numbers stay floats, which costs less than making tensors of them."""
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"this distribution needs a floating-point dtype, but got {as_dtype(dtype).name}")
    return [float(value) if type(value) in (int, float) else convert_to_tensor(value, dtype) for value in values]


def uniform(shape: Any, minval: Any, maxval: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    dtype = as_dtype(dtype)
    if dtype.is_floating:
        bounds = _parameters(dtype, minval, 1 if maxval is None else maxval)
        return sample(samplers.uniform, seed, stateless, shape, dtype, *bounds)
    if stateless and minval is None and maxval is None and dtype.is_integer and dtype.size >= 4:
        return sample(samplers.full_range, seed, stateless, shape, dtype)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"dtype must be int32, int64 or floating-point, but is {dtype.name}")
    if minval is None or maxval is None:
        raise ValueError("uniform integers need a minval and a maxval")
    bounds = [b if type(b) is int and abs(b) < 2**31 else convert_to_tensor(b, dtype) for b in (minval, maxval)]
    check(not any(getattr(b, "ndim", 0) for b in bounds), "minval and maxval must be scalars for an integer dtype")
    return sample(samplers.uniform, seed, stateless, shape, dtype, *bounds)


def normal(shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    return sample(samplers.normal, seed, stateless, shape, dtype, *_parameters(dtype, mean, stddev))


def truncated_normal(shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    return sample(samplers.truncated_normal, seed, stateless, shape, dtype, *_parameters(dtype, mean, stddev))


@deferrable
def gamma(shape: Any, alpha: Any, beta: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    alpha, beta = (convert_to_tensor(value, dtype) for value in _parameters(dtype, alpha, 1 if beta is None else beta))
    if not stateless:
        shape = [*shape, *broadcast_dynamic_shape(shape_of(alpha), shape_of(beta))]
    return sample(samplers.gamma, seed, stateless, shape, dtype, alpha, beta)


@deferrable
def poisson(shape: Any, lam: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    lam = convert_to_tensor(lam)
    return sample(samplers.poisson, seed, stateless, shape if stateless else [*shape, *shape_of(lam)], dtype, lam)
