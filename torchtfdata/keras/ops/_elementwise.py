"""Functions of each entry: a row for each gives the `tf.*` function, and what becomes of the operands' dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata import bitwise, math
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.math import top_level
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert, convert_all
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.unsigned import modular
from torchtfdata.keras.ops._promotion import binary, floats, numbers, promoted, tensor, truths, unary

__all__ = [
    "abs",
    "absolute",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "cos",
    "cosh",
    "deg2rad",
    "divide",
    "divide_no_nan",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "imag",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "left_shift",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "nan_to_num",
    "negative",
    "nonzero",
    "not_equal",
    "power",
    "rad2deg",
    "real",
    "reciprocal",
    "right_shift",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]  # fmt: skip


def _torch(kernel: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """For what TensorFlow has no name for, or takes only floats for."""
    return op(elementwise=True)(lambda *given: modular(kernel)(*convert_all(given)))


abs = absolute = unary(lambda x: x if as_dtype(x.dtype).is_bool else math.abs(x))
arccos = unary(math.acos, floats)
arccosh = unary(math.acosh, floats)
arcsin = unary(math.asin, floats)
arcsinh = unary(math.asinh, floats)
arctan = unary(math.atan, floats)
arctanh = unary(math.atanh, floats)
bitwise_invert = bitwise_not = unary(bitwise.invert)
ceil = unary(math.ceil, floats)
conj = conjugate = unary(math.conj)
cos = unary(math.cos, floats)
cosh = unary(math.cosh, floats)
deg2rad = unary(_torch(torch.deg2rad), floats)
erf = unary(math.erf, floats)
erfc = unary(math.erfc, floats)
erfinv = unary(math.erfinv, floats)
exp = unary(math.exp, floats)
exp2 = unary(_torch(torch.exp2), floats)
expm1 = unary(math.expm1, floats)
floor = unary(math.floor, floats)
imag = unary(math.imag)
isfinite = unary(math.is_finite, floats)
isinf = unary(math.is_inf, floats)
isnan = unary(math.is_nan, floats)
lgamma = unary(math.lgamma, floats)
log = unary(math.log, floats)
log10 = unary(_torch(torch.log10), floats)
log1p = unary(math.log1p, floats)
log2 = unary(_torch(torch.log2), floats)
logical_not = unary(math.logical_not, truths)
negative = unary(math.negative)
rad2deg = unary(_torch(torch.rad2deg), floats)
real = unary(math.real)
reciprocal = unary(math.reciprocal, floats)
rsqrt = unary(math.rsqrt, floats)
sign = unary(math.sign)
sin = unary(math.sin, floats)
sinh = unary(math.sinh, floats)
sqrt = unary(math.sqrt, floats)
square = unary(math.square, numbers)
tan = unary(math.tan, floats)
tanh = unary(math.tanh, floats)
trunc = unary(_torch(lambda x: x.trunc() if x.is_floating_point() else x))

add = binary(math.add)
arctan2 = binary(math.atan2, floats, weak=False)
bitwise_and = binary(bitwise.bitwise_and, weak=False)
bitwise_left_shift = left_shift = binary(bitwise.left_shift)
bitwise_or = binary(bitwise.bitwise_or, weak=False)
bitwise_right_shift = right_shift = binary(bitwise.right_shift)
bitwise_xor = binary(bitwise.bitwise_xor, weak=False)
divide = true_divide = binary(math.divide, floats)
divide_no_nan = binary(math.divide_no_nan, floats)
equal = binary(math.equal, weak=False)
floor_divide = binary(_torch(torch.floor_divide))
greater = binary(math.greater, weak=False)
greater_equal = binary(math.greater_equal, weak=False)
less = binary(math.less, weak=False)
less_equal = binary(math.less_equal, weak=False)
logical_and = binary(math.logical_and, truths)
logical_or = binary(math.logical_or, truths)
logical_xor = binary(math.logical_xor, truths)
maximum = binary(math.maximum)
minimum = binary(math.minimum)
mod = binary(math.floormod, numbers, weak=False)
multiply = binary(math.multiply)
not_equal = binary(math.not_equal, weak=False)
power = binary(math.pow)
subtract = binary(math.subtract)


def clip(x: Any, x_min: Any, x_max: Any) -> Any:
    return top_level.clip_by_value(promoted([x], numbers)[0], x_min, x_max)


def round(x: Any, decimals: int = 0) -> Any:
    x = tensor(x)
    if not decimals or (decimals > 0 and as_dtype(x.dtype).is_integer):
        return math.round(x)
    scaled, factor = promoted([x, 10.0**decimals])
    return ops.cast(math.round(scaled * factor) / factor, x.dtype)


@op(elementwise=True)
def nan_to_num(x: Any, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    return modular(torch.nan_to_num)(convert(x), nan, posinf, neginf)


def isclose(x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    a, b = promoted([x1, x2], weak=False)
    if not as_dtype(a.dtype).is_floating:
        return math.equal(a, b)
    return _torch(lambda a, b: torch.isclose(a, b, rtol, atol, equal_nan))(a, b)


def where(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    """With `condition` alone, `nonzero(condition)`."""
    if (x1 is None) != (x2 is None):
        raise ValueError("give both x1 and x2, or neither")
    return nonzero(condition) if x1 is None else ops.where(tensor(condition, "bool"), *promoted([x1, x2]))


def nonzero(x: Any) -> list[Any]:
    """For each axis, the int32 places of the entries that are not zero."""
    return ops.unstack(ops.cast(ops.where(tensor(x, "bool")), "int32"), axis=1)
