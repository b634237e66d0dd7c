"""The mathematical functions that stand at the top of the `tf` namespace."""

from torchtfdata._ops.math.cumulative import cumsum
from torchtfdata._ops.math.elementwise import (
    acos,
    acosh,
    add_n,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    clip_by_value,
    complex,
    cos,
    cosh,
    divide,
    exp,
    floor,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    realdiv,
    round,
    scalar_mul,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    truncatediv,
    truncatemod,
)
from torchtfdata._ops.math.norms import clip_by_global_norm, clip_by_norm, norm
from torchtfdata._ops.math.ordering import argmax, argmin, argsort, sort
from torchtfdata._ops.math.products import einsum, matmul, tensordot
from torchtfdata._ops.math.reductions import (
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
)
from torchtfdata._values.arithmetic import absolute as abs
from torchtfdata._values.arithmetic import (
    add,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    multiply,
    negative,
    not_equal,
    subtract,
    truediv,
)
from torchtfdata._values.arithmetic import power as pow

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "argmax", "argmin", "argsort", "asin", "asinh", "atan", "atan2", "atanh",
    "clip_by_global_norm", "clip_by_norm", "clip_by_value", "complex", "cos", "cosh", "cumsum", "divide", "einsum",
    "equal", "exp", "floor", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_not",
    "logical_or", "matmul", "maximum", "minimum", "multiply", "negative", "norm", "not_equal", "pow", "realdiv",
    "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod",
    "reduce_sum", "round", "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sort", "sqrt", "square", "subtract", "tan",
    "tanh", "tensordot", "truediv", "truncatediv", "truncatemod",
]  # fmt: skip
