"""Keras's dtypes: unlike `tf.*` functions, its operations take a mix of them, and turn integers into floats."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata._values.convert import is_tensor
from torchtfdata._values.dtypes import DType, as_dtype

Rule = Callable[[DType], DType]


def dtype_for(name: Any) -> DType:
    """The dtype that a `dtype` argument stands for."""
    try:
        return as_dtype({None: "float32", "int": "int64"}.get(name, name))
    except TypeError as error:
        raise ValueError(str(error)) from None


def tensor(x: Any, dtype: Any = None) -> Any:
    """`x` as a tensor, cast if need be."""
    wanted = None if dtype is None else dtype_for(dtype)
    if not is_tensor(x):
        x = ops.convert_to_tensor(x, dtype_hint=wanted)
    return x if wanted is None or as_dtype(x.dtype) is wanted else ops.cast(x, wanted)


def _wider(a: DType, b: DType) -> DType:
    if a is b or dtypes.string in (a, b):
        return a
    if not (a.is_integer and b.is_integer):
        a, b = (dtypes.int64 if each.is_integer and not (a.is_bool or b.is_bool) else each for each in (a, b))
        return b if a.is_bool else a if b.is_bool else as_dtype(torch.promote_types(a.torch_dtype, b.torch_dtype))
    found = as_dtype(np.promote_types(a.name, b.name))
    # No result has 64 bits unless an operand has.
    return dtypes.float32 if found.is_floating else dtypes.int32 if found.size == 8 > max(a.size, b.size) else found


def common_dtype(kinds: Iterable[Any]) -> DType:
    """`int` and `float` stand for Python numbers, which take the others' dtype if that is of their kind."""
    given = list(kinds)
    found = functools.reduce(_wider, [dtype_for(k) for k in given if k is not int and k is not float] or [dtypes.bool])
    if any(kind is float for kind in given) and not (found.is_floating or found.is_complex):
        return dtypes.float32
    return dtypes.int32 if found.is_bool and any(kind is int for kind in given) else found


def same(dtype: DType) -> DType:
    return dtype


def floats(dtype: DType) -> DType:
    if dtype.is_floating or dtype.is_complex:
        return dtype
    return dtypes.float64 if dtype.size == 8 else dtypes.float32


def numbers(dtype: DType) -> DType:
    return dtypes.int32 if dtype.is_bool else dtype


def totals(dtype: DType) -> DType:
    """What holds a sum."""
    if dtype.size >= 4 or dtype.is_floating:
        return dtype
    return dtypes.uint32 if dtype.is_unsigned else dtypes.int32


def truths(dtype: DType) -> DType:
    return dtypes.bool


def promoted(values: Iterable[Any], rule: Rule = same, weak: bool = True) -> list[Any]:
    """Tensors of what `rule` makes of the common dtype. Unless `weak`, Python numbers count as int32 and float32."""
    given = [value if weak and type(value) in (int, float) else tensor(value) for value in values]
    dtype = rule(common_dtype(getattr(value, "dtype", type(value)) for value in given))
    return [tensor(value, dtype) for value in given]


def unary(function: Callable[[Any], Any], rule: Rule = same) -> Callable[..., Any]:
    def apply(x: Any) -> Any:
        return function(*promoted([x], rule))

    return apply


def binary(function: Callable[[Any, Any], Any], rule: Rule = same, weak: bool = True) -> Callable[..., Any]:
    def apply(x1: Any, x2: Any) -> Any:
        return function(*promoted([x1, x2], rule, weak))

    return apply


def reduction(function: Callable[..., Any], rule: Rule = same) -> Callable[..., Any]:
    def apply(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return function(*promoted([x], rule), axis, keepdims)

    return apply
