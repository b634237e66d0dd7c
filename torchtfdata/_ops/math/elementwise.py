"""Elementary functions of each entry, or of each pair of broadcast entries."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._values import arithmetic
from torchtfdata._values.arithmetic import BOOLS, FLOATS, INEXACT, NUMBERS, REALS, Binary, checked, matching
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert, convert_all
from torchtfdata._values.devices import to_device
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.unsigned import WIDE_UNSIGNED, Kernel, modular, ordinal


def _unary(name: str, kernel: Kernel, kinds: str, doc: str, sparse: bool = False) -> arithmetic.OfOne:
    return arithmetic.unary(name, __name__, kernel, kinds, doc, sparse)


def _binary(name: str, kernel: Kernel, kinds: str, doc: str, check: Kernel | None = None) -> arithmetic.OfTwo:
    return Binary(kernel, kinds, check=check).function(name, __name__, doc)


def _sign(x: torch.Tensor) -> torch.Tensor:
    if x.dtype in WIDE_UNSIGNED:
        return (x.long() != 0).to(x.dtype)
    return torch.where(x.isnan(), x, x.sgn()) if x.is_floating_point() else x.sgn()


def _round(x: torch.Tensor) -> torch.Tensor:
    return x.round() if x.is_floating_point() else x


def _zero_where(kernel: Kernel, operand: int) -> Kernel:
    return lambda *pair: torch.where(pair[operand] == 0, 0, kernel(*pair))


def _squared_difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    difference = x - y
    return difference * difference.conj()


def _truncate_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x / y).trunc() if x.is_floating_point() else arithmetic.truncate_divide_integers(x, y)


sign = _unary("sign", _sign, NUMBERS, "-1, 0 or 1; NaN stays NaN, and complex `x` gives `x / |x|`.", sparse=True)
square = _unary("square", modular(lambda x: x * x), NUMBERS, "`x * x`.", sparse=True)
sqrt = _unary("sqrt", torch.sqrt, INEXACT, "The square root. Integers need a cast first.", sparse=True)
rsqrt = _unary("rsqrt", torch.rsqrt, INEXACT, "`1 / sqrt(x)`.")
reciprocal = _unary("reciprocal", torch.reciprocal, INEXACT, "`1 / x`.")
reciprocal_no_nan = _unary("reciprocal_no_nan", _zero_where(torch.reciprocal, 0), INEXACT, "`1 / x`, but 0 for 0.")
exp = _unary("exp", torch.exp, INEXACT, "e to the power of `x`.")
expm1 = _unary("expm1", torch.expm1, INEXACT, "`exp(x) - 1`, accurate near 0.")
log = _unary("log", torch.log, INEXACT, "The natural logarithm.")
log1p = _unary("log1p", torch.log1p, INEXACT, "`log(1 + x)`, accurate near 0.")
floor = _unary("floor", torch.floor, FLOATS, "Rounds down, keeping the float dtype.")
ceil = _unary("ceil", torch.ceil, FLOATS, "Rounds up, keeping the float dtype.")
rint = _unary("rint", torch.round, FLOATS, "The nearest whole number; halves go to the even one.")
round = _unary("round", _round, REALS, "The nearest whole number; halves go to the even one. Integers are unchanged.")
sin = _unary("sin", torch.sin, INEXACT, "The sine of an angle in radians.", sparse=True)
cos = _unary("cos", torch.cos, INEXACT, "The cosine of an angle in radians.")
tan = _unary("tan", torch.tan, INEXACT, "The tangent of an angle in radians.", sparse=True)
asin = _unary("asin", torch.asin, INEXACT, "The inverse sine, in radians.", sparse=True)
acos = _unary("acos", torch.acos, INEXACT, "The inverse cosine, in radians.")
atan = _unary("atan", torch.atan, INEXACT, "The inverse tangent, in radians.", sparse=True)
sinh = _unary("sinh", torch.sinh, INEXACT, "The hyperbolic sine.")
cosh = _unary("cosh", torch.cosh, INEXACT, "The hyperbolic cosine.")
tanh = _unary("tanh", torch.tanh, INEXACT, "The hyperbolic tangent.", sparse=True)
asinh = _unary("asinh", torch.asinh, INEXACT, "The inverse hyperbolic sine.", sparse=True)
acosh = _unary("acosh", torch.acosh, INEXACT, "The inverse hyperbolic cosine.")
atanh = _unary("atanh", torch.atanh, INEXACT, "The inverse hyperbolic tangent.", sparse=True)
sigmoid = _unary("sigmoid", torch.sigmoid, INEXACT, "`1 / (1 + exp(-x))`.")
log_sigmoid = _unary("log_sigmoid", torch.nn.functional.logsigmoid, FLOATS, "`log(sigmoid(x))`, without underflow.")
is_nan = _unary("is_nan", torch.isnan, FLOATS, "Which entries are NaN.")
is_inf = _unary("is_inf", torch.isinf, FLOATS, "Which entries are infinite.")
is_finite = _unary("is_finite", torch.isfinite, FLOATS, "Which entries are neither infinite nor NaN.")
logical_not = _unary("logical_not", torch.logical_not, BOOLS, "`~x` for booleans.")
conj = _unary("conj", torch.conj_physical, NUMBERS, "The complex conjugate; real numbers are unchanged.")

logical_and = _binary("logical_and", torch.logical_and, BOOLS, "`x & y` for booleans.")
logical_or = _binary("logical_or", torch.logical_or, BOOLS, "`x | y` for booleans.")
logical_xor = _binary("logical_xor", torch.logical_xor, BOOLS, "`x ^ y` for booleans.")
maximum = _binary("maximum", ordinal(torch.maximum), REALS, "The larger of each pair; NaN if either is.")
minimum = _binary("minimum", ordinal(torch.minimum), REALS, "The smaller of each pair; NaN if either is.")
divide = arithmetic.TRUEDIV.function("divide", __name__, "`x / y`, with the dtype that `truediv` gives.")
realdiv = _binary("realdiv", torch.div, INEXACT, "`x / y` for floats.")
truncatediv = _binary(
    "truncatediv", _truncate_divide, REALS, "`x / y` rounded towards zero.", arithmetic.check_divisors
)
truncatemod = _binary(
    "truncatemod",
    functools.partial(arithmetic.remainder, torch.fmod),
    REALS,
    "What `truncatediv` leaves over; it has the sign of `x`.",
    arithmetic.check_divisors,
)
squared_difference = _binary("squared_difference", modular(_squared_difference), NUMBERS, "`|x - y| ** 2`.")
multiply_no_nan = _binary("multiply_no_nan", _zero_where(torch.mul, 1), INEXACT, "`x * y`, but 0 wherever `y` is 0.")
divide_no_nan = _binary(
    "divide_no_nan", _zero_where(arithmetic.TRUEDIV.kernel, 1), NUMBERS, "`x / y`, but 0 wherever `y` is 0."
)
xdivy = _binary("xdivy", _zero_where(torch.div, 0), INEXACT, "`x / y`, but 0 wherever `x` is 0.")
xlogy = _binary("xlogy", _zero_where(lambda x, y: x * y.log(), 0), INEXACT, "`x * log(y)`, but 0 wherever `x` is 0.")
xlog1py = _binary(
    "xlog1py", _zero_where(lambda x, y: x * y.log1p(), 0), INEXACT, "`x * log1p(y)`, but 0 wherever `x` is 0."
)


@op(elementwise=True)
def atan2(y: Any, x: Any, name: str | None = None) -> Any:
    """The angle of the point (x, y), from -pi to pi."""
    return torch.atan2(*matching(y, x, FLOATS))


@op(elementwise=True)
def nextafter(x1: Any, x2: Any, name: str | None = None) -> Any:
    """The float next to `x1` in the direction of `x2`."""
    return torch.nextafter(*matching(x1, x2, FLOATS))


@op(elementwise=True)
def softplus(features: Any, name: str | None = None) -> Any:
    """`log(1 + exp(features))`, without overflow."""
    return torch.nn.functional.softplus(checked(features, FLOATS), threshold=40)


@op(elementwise=True)
def softsign(features: Any, name: str | None = None) -> Any:
    """`features / (1 + |features|)`."""
    return torch.nn.functional.softsign(checked(features, FLOATS))


@op(elementwise=True)
def complex(real: Any, imag: Any, name: str | None = None) -> Any:
    """complex64 numbers from float32 parts, or complex128 from float64."""
    real, imag = arithmetic.operands(real, imag)
    if real.dtype != imag.dtype or real.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"the parts must both be float32 or both float64, but are {real.dtype} and {imag.dtype}")
    return torch.complex(real, imag)


@op(elementwise=True)
def real(input: Any, name: str | None = None) -> Any:
    """The real part."""
    x = checked(input, NUMBERS)
    return x.real.contiguous() if x.is_complex() else x


@op(elementwise=True)
def imag(input: Any, name: str | None = None) -> Any:
    """The imaginary part, which is 0 for real numbers."""
    x = checked(input, BOOLS + NUMBERS)
    return x.imag.contiguous() if x.is_complex() else torch.zeros_like(x)


@op(elementwise=True)
def angle(input: Any, name: str | None = None) -> Any:
    """The argument in radians: for real numbers, pi if negative and else 0."""
    x = checked(input, INEXACT)
    return x.angle() if x.is_complex() else (x < 0).to(x.dtype) * math.pi


@op(elementwise=True)
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """`t` limited to a range. The limits broadcast to `t`'s shape, and the lower wins if they cross.

    >>> tf.clip_by_value([-1.0, 0.5, 3.0], 0, 1)
    tensor([0.0000, 0.5000, 1.0000])
    """
    t = convert(t)
    capped = ordinal(torch.minimum)(*matching(t, clip_value_max, REALS))
    clipped = ordinal(torch.maximum)(*matching(capped, clip_value_min, REALS))
    if clipped.shape != t.shape:
        raise ValueError(f"the limits would broadcast shape {list(t.shape)} to {list(clipped.shape)}")
    return clipped


@op
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """`scalar * x`, for a `scalar` of rank 0."""
    if convert(scalar).ndim:
        raise ValueError(f"scalar must have rank 0, but has shape {list(convert(scalar).shape)}")
    return arithmetic.multiply(x if isinstance(x, RaggedTensor) else convert(x), scalar)


@op
def add_n(inputs: Sequence[Any], name: str | None = None) -> Any:
    """The sum of tensors of one shape and dtype."""
    if not len(inputs):
        raise ValueError("inputs must hold at least one tensor")
    if not any(isinstance(item, RaggedTensor) for item in inputs):
        inputs = [convert(item) for item in inputs]
        if len({tuple(item.shape) for item in inputs}) > 1:
            raise InvalidArgumentError(f"the shapes must be equal, but are {[list(item.shape) for item in inputs]}")
    return functools.reduce(arithmetic.add, inputs)


@op
def accumulate_n(inputs: Sequence[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Any:
    """`add_n`, with the expected shape and dtype checked."""
    try:
        total = add_n(inputs)
    except InvalidArgumentError as error:
        raise ValueError(error.message) from None
    total.shape.assert_is_compatible_with(shape)
    if tensor_dtype is not None and as_dtype(tensor_dtype) != total.dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but the inputs are {arithmetic.dtype_name(total)}")
    return total


@op
def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Any:
    """A polynomial's value at `x`; `coeffs` is a list that starts with the highest power's."""
    if not isinstance(coeffs, list):
        raise ValueError(f"coeffs must be a list, but is a {type(coeffs).__name__}")
    x = checked(x, NUMBERS)
    if not coeffs:
        return torch.zeros_like(x)
    terms = [to_device(term, x.device) for term in convert_all(coeffs)]
    return functools.reduce(lambda total, term: arithmetic.add(term, arithmetic.multiply(total, x)), terms)
