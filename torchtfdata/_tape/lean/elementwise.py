"""Lean forms that compute: entry by entry, or over an axis."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from torchtfdata._ops.arrays import casting, gathering
from torchtfdata._ops.math import elementwise, reductions
from torchtfdata._tape import facts
from torchtfdata._tape.lean.forms import (
    ALL,
    BOOLS,
    FLOATS,
    FORMS,
    INTS,
    NUMBERS,
    Array,
    Form,
    form_of,
    integer,
    operand,
    type_for,
    type_of,
    whole_array,
    whole_number,
)
from torchtfdata._tape.lean.lowering import LOWERED
from torchtfdata._values import arithmetic, operators
from torchtfdata._values.chunks.dispatch import UnsuitedError


def _binary(compute: Callable[[Any, Any], Any], kinds: frozenset[Any]) -> Form:
    def form(x: Any, y: Any, name: Any = None) -> Any:
        kind: Any = type(x)
        if kind in kinds:
            own = type(y)
            return compute(x, y if own is kind else whole_number(kind, y) if own is int else operand(kind, y))
        if (kind := type_of(x)) in kinds:
            return compute(x, whole_array(kind, y) if type(y) is int else operand(kind, y))
        if (kind := type(y)) in kinds or (kind := type_of(y)) in kinds:
            return compute(operand(kind, x), y)
        raise UnsuitedError

    return form


def _unary(compute: Callable[[Any], Any], kinds: frozenset[Any]) -> Form:
    def form(x: Any, name: Any = None) -> Any:
        if type_of(x) not in kinds:
            raise UnsuitedError
        return compute(x)

    return form


def _floor_divide(x: Any, y: Any) -> Any:
    return np.floor(x / y) if y.dtype.type in FLOATS else x // _positive(y)


def _positive(divisor: Any) -> Any:
    if divisor.ndim or divisor <= 0:
        raise UnsuitedError
    return divisor


def _extreme(function: np.ufunc) -> Callable[[Any, Any], Any]:
    def compute(x: Any, y: Any) -> Any:
        if x.dtype.type in FLOATS and ((x == y) & (np.signbit(x) != np.signbit(y))).any():
            raise UnsuitedError  # Of two zeros with different signs, either may win.
        return function(x, y)

    return compute


_minimum, _maximum = (_binary(_extreme(function), NUMBERS) for function in (np.minimum, np.maximum))
form_of(elementwise.minimum)(_minimum)
form_of(elementwise.maximum)(_maximum)


@form_of(elementwise.clip_by_value)
def _clip(t: Any, clip_value_min: Any, clip_value_max: Any, name: Any = None) -> Any:
    if type(t) not in LOWERED or Array in (type(clip_value_min), type(clip_value_max)):
        raise UnsuitedError
    return _maximum(_minimum(t, clip_value_max), clip_value_min)


def _of_python_numbers(compute: Callable[[Any, Any], Any]) -> Form:
    def form(x: Any, y: Any) -> Any:
        if type(x) is int and type(y) is int:
            return compute(x, y)
        raise UnsuitedError

    return form


def _install_elementwise() -> None:
    named = operators.OPERATIONS
    for compute, kinds, *functions in (
        (operator.add, NUMBERS, named["add"], arithmetic.add),
        (operator.sub, NUMBERS, named["sub"], arithmetic.subtract),
        (operator.mul, NUMBERS, named["mul"], arithmetic.multiply),
        (operator.truediv, FLOATS, named["truediv"], arithmetic.truediv, elementwise.divide),
        (_floor_divide, NUMBERS, named["floordiv"], arithmetic.floordiv),
        (lambda x, y: x % _positive(y), INTS, named["mod"], arithmetic.floormod),
        (operator.eq, ALL, named["eq"], arithmetic.equal),
        (operator.ne, ALL, named["ne"], arithmetic.not_equal),
        (operator.lt, NUMBERS, named["lt"], arithmetic.less),
        (operator.le, NUMBERS, named["le"], arithmetic.less_equal),
        (operator.gt, NUMBERS, named["gt"], arithmetic.greater),
        (operator.ge, NUMBERS, named["ge"], arithmetic.greater_equal),
        (operator.and_, BOOLS, named["and"], elementwise.logical_and),
        (operator.or_, BOOLS, named["or"], elementwise.logical_or),
    ):
        form_of(*functions)(_binary(compute, kinds))  # type: ignore[arg-type]
    form_of(arithmetic.negative)(_unary(operator.neg, NUMBERS))
    form_of(arithmetic.absolute)(_unary(abs, NUMBERS))
    form_of(arithmetic.invert, elementwise.logical_not)(_unary(operator.invert, BOOLS))
    form_of(elementwise.floor)(_unary(np.floor, FLOATS))
    form_of(elementwise.ceil)(_unary(np.ceil, FLOATS))
    for name in ("add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"):
        FORMS[facts.foreign(getattr(operator, name))] = _of_python_numbers(getattr(operator, name))


_install_elementwise()


@form_of(casting.cast)
def _cast(x: Any, dtype: Any, name: Any = None) -> Any:
    target = type_for(dtype)
    if type(x) is Array and x.dtype.type is target:
        return x
    if (source := type_of(x)) not in ALL or (source in FLOATS and target is np.uint8):
        raise UnsuitedError
    return x.astype(target)


@form_of(gathering._where)
def _where(condition: Any, x: Any, y: Any) -> Any:
    kind = type_of(x) if type(x) in LOWERED else type_of(y)
    if type_of(condition) is not np.bool_ or kind not in ALL:
        raise UnsuitedError
    return np.where(condition, operand(kind, x), operand(kind, y))[()]


def _reduction(function: np.ufunc, kinds: frozenset[Any]) -> Form:
    def form(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
        kind = type_of(input_tensor)
        if kind not in kinds or keepdims is not False or not input_tensor.ndim:
            raise UnsuitedError
        return function.reduce(input_tensor, None if axis is None else integer(axis), kind)

    return form


# A sum of floats depends on its order.
form_of(reductions.reduce_sum)(_reduction(np.add, INTS))
form_of(reductions.reduce_max)(_reduction(np.maximum, INTS))
form_of(reductions.reduce_min)(_reduction(np.minimum, INTS))
form_of(reductions.reduce_any)(_reduction(np.logical_or, BOOLS))
form_of(reductions.reduce_all)(_reduction(np.logical_and, BOOLS))


def count(x: Any, dtype: Any, name: Any = None) -> Any:
    """For `reduce_sum(cast(x, dtype))`, which is how TensorFlow code counts."""
    if type(x) is not Array or x.dtype.type is not np.bool_ or (kind := type_for(dtype)) not in INTS:
        raise UnsuitedError
    return whole_number(kind, int(np.count_nonzero(x)))
