"""Lean forms of common operations, for small values on the host. NumPy takes a fraction of torch's time to call.

A form has its operation's signature, and takes and gives `lowered` values. It covers only the usual case, in which
NumPy's result is torch's to the bit. For anything else it raises, and the operation itself is called.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import branching, casting, creation, gathering, joining, loops, padding, shaping
from torchtfdata._ops.arrays.tensor_array import TensorArray
from torchtfdata._ops.math import elementwise, reductions
from torchtfdata._tape import facts
from torchtfdata._tape.lowering import LOWERED, TYPES, lowered, raised
from torchtfdata._values import arithmetic, indexing, operators
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import Operation, UnsuitedError

Form = Callable[..., Any]
FORMS: dict[Operation, Form] = {}

_DTYPES = {kind: dtype for dtype, kind in TYPES.items()}
_ALL, _BOOLS = frozenset(_DTYPES), frozenset((np.bool_,))
_INTS, _FLOATS = frozenset((np.int32, np.int64)), frozenset((np.float32, np.float64))
_NUMBERS, _WHOLE = _INTS | _FLOATS, _INTS | {int}
_BOUNDS = _WHOLE | {type(None)}
_SMALL = 1 << 12  # Entries. For more, the operation's own kernel or a formula may be quicker.
_Array = np.ndarray


def form_of(*functions: Any) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FORMS.update((function.operation, form) for function in functions)
        return form

    return register


def _type_of(x: Any) -> Any:
    """That of the entries of a small tensor; the value's own otherwise."""
    return x.dtype.type if type(x) is _Array and x.size <= _SMALL else type(x)


def _type_for(dtype: Any) -> Any:
    return TYPES[getattr(dtype, "torch_dtype", dtype)]


def _shape_of(x: Any) -> tuple[int, ...]:
    if type(x) not in LOWERED:
        raise UnsuitedError
    return x.shape


@functools.lru_cache(1 << 13)
def _whole_number(kind: Any, value: int) -> Any:
    """To look one up is quicker than to make it."""
    if kind not in _NUMBERS or not -(2**31) <= value < 2**31:
        raise UnsuitedError
    return kind(value)


@functools.lru_cache(256)
def _whole_array(kind: Any, value: int) -> Any:
    """Beside an array, NumPy would make this of a scalar each time."""
    return np.array(_whole_number(kind, value))


def _as(kind: Any, value: Any) -> Any:
    """An operand beside a tensor of `kind`: a like tensor, or a Python number that surely takes its type."""
    own = type(value)
    if own is int:
        return _whole_number(kind, value)
    if own is kind or (own is _Array and value.dtype.type is kind and value.size <= _SMALL):
        return value
    if (own is float and kind in _FLOATS and abs(value) < 1e38) or (own is bool and kind is np.bool_):
        return kind(value)
    raise UnsuitedError


def _integer(value: Any) -> int:
    if type(value) not in _WHOLE:
        raise UnsuitedError
    return value.__index__()


def _integers(values: Any) -> list[int]:
    if type(values) is _Array and values.ndim == 1 and values.dtype.type in _INTS:
        return values.tolist()
    if type(values) not in (list, tuple):
        raise UnsuitedError
    return [_integer(value) for value in values]


# Entry by entry.


def _binary(compute: Callable[[Any, Any], Any], kinds: frozenset[Any]) -> Form:
    def form(x: Any, y: Any, name: Any = None) -> Any:
        kind: Any = type(x)
        if kind in kinds:
            own = type(y)
            return compute(x, y if own is kind else _whole_number(kind, y) if own is int else _as(kind, y))
        if (kind := _type_of(x)) in kinds:
            return compute(x, _whole_array(kind, y) if type(y) is int else _as(kind, y))
        if (kind := type(y)) in kinds or (kind := _type_of(y)) in kinds:
            return compute(_as(kind, x), y)
        raise UnsuitedError

    return form


def _unary(compute: Callable[[Any], Any], kinds: frozenset[Any]) -> Form:
    def form(x: Any, name: Any = None) -> Any:
        if _type_of(x) not in kinds:
            raise UnsuitedError
        return compute(x)

    return form


def _floor_divide(x: Any, y: Any) -> Any:
    return np.floor(x / y) if y.dtype.type in _FLOATS else x // _positive(y)


def _positive(divisor: Any) -> Any:
    if divisor.ndim or divisor <= 0:
        raise UnsuitedError
    return divisor


def _of_python_numbers(compute: Callable[[Any, Any], Any]) -> Form:
    def form(x: Any, y: Any) -> Any:
        if type(x) is int and type(y) is int:
            return compute(x, y)
        raise UnsuitedError

    return form


def _install_elementwise() -> None:
    named = operators.OPERATIONS
    for compute, kinds, *functions in (
        (operator.add, _NUMBERS, named["add"], arithmetic.add),
        (operator.sub, _NUMBERS, named["sub"], arithmetic.subtract),
        (operator.mul, _NUMBERS, named["mul"], arithmetic.multiply),
        (operator.truediv, _FLOATS, named["truediv"], arithmetic.truediv, elementwise.divide),
        (_floor_divide, _NUMBERS, named["floordiv"], arithmetic.floordiv),
        (lambda x, y: x % _positive(y), _INTS, named["mod"], arithmetic.floormod),
        (operator.eq, _ALL, named["eq"], arithmetic.equal),
        (operator.ne, _ALL, named["ne"], arithmetic.not_equal),
        (operator.lt, _NUMBERS, named["lt"], arithmetic.less),
        (operator.le, _NUMBERS, named["le"], arithmetic.less_equal),
        (operator.gt, _NUMBERS, named["gt"], arithmetic.greater),
        (operator.ge, _NUMBERS, named["ge"], arithmetic.greater_equal),
        (operator.and_, _BOOLS, named["and"], elementwise.logical_and),
        (operator.or_, _BOOLS, named["or"], elementwise.logical_or),
        (np.minimum, _INTS, elementwise.minimum),  # Of two zeros with different signs, either may win.
        (np.maximum, _INTS, elementwise.maximum),
    ):
        form_of(*functions)(_binary(compute, kinds))  # type: ignore[arg-type]
    form_of(arithmetic.negative)(_unary(operator.neg, _NUMBERS))
    form_of(arithmetic.absolute)(_unary(abs, _NUMBERS))
    form_of(arithmetic.invert, elementwise.logical_not)(_unary(operator.invert, _BOOLS))
    form_of(elementwise.floor)(_unary(np.floor, _FLOATS))
    form_of(elementwise.ceil)(_unary(np.ceil, _FLOATS))
    for name in ("add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"):
        FORMS[facts.foreign(getattr(operator, name))] = _of_python_numbers(getattr(operator, name))


_install_elementwise()


@form_of(casting.cast)
def _cast(x: Any, dtype: Any, name: Any = None) -> Any:
    target = _type_for(dtype)
    if type(x) is _Array and x.dtype.type is target:
        return x
    if (source := _type_of(x)) not in _ALL or (source in _FLOATS and target is np.uint8):
        raise UnsuitedError
    return x.astype(target)


@form_of(gathering._where)
def _where(condition: Any, x: Any, y: Any) -> Any:
    kind = _type_of(x) if type(x) in LOWERED else _type_of(y)
    if _type_of(condition) is not np.bool_ or kind not in _ALL:
        raise UnsuitedError
    return np.where(condition, _as(kind, x), _as(kind, y))[()]


def _reduction(function: np.ufunc, kinds: frozenset[Any]) -> Form:
    def form(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
        kind = _type_of(input_tensor)
        if kind not in kinds or keepdims is not False or not input_tensor.ndim:
            raise UnsuitedError
        return function.reduce(input_tensor, None if axis is None else _integer(axis), kind)

    return form


# A sum of floats depends on its order.
form_of(reductions.reduce_sum)(_reduction(np.add, _INTS))
form_of(reductions.reduce_max)(_reduction(np.maximum, _INTS))
form_of(reductions.reduce_min)(_reduction(np.minimum, _INTS))
form_of(reductions.reduce_any)(_reduction(np.logical_or, _BOOLS))
form_of(reductions.reduce_all)(_reduction(np.logical_and, _BOOLS))


def count(x: Any, dtype: Any, name: Any = None) -> Any:
    """For `reduce_sum(cast(x, dtype))`, which is how TensorFlow code counts."""
    if type(x) is not _Array or x.dtype.type is not np.bool_ or (kind := _type_for(dtype)) not in _INTS:
        raise UnsuitedError
    return _whole_number(kind, int(np.count_nonzero(x)))


# Moving entries.


def _is_basic(part: Any) -> bool:
    if type(part) is slice:
        return part.step is None and type(part.start) in _BOUNDS and type(part.stop) in _BOUNDS
    return type(part) in _WHOLE


@form_of(indexing.index)
def _index(value: Any, key: Any) -> Any:
    if type(value) is _Array and (
        type(key) in _WHOLE or _is_basic(key) or (type(key) is tuple and all(map(_is_basic, key)))
    ):
        return value[key]
    raise UnsuitedError


@form_of(gathering.gather)
def _gather(params: Any, indices: Any) -> Any:
    if _integer(indices) < 0:
        raise UnsuitedError
    return _index(params, indices).copy()


@form_of(gathering._coordinates)
def _coordinates(condition: Any) -> Any:
    if _type_of(condition) is not np.bool_ or condition.ndim != 1:
        raise UnsuitedError
    return condition.nonzero()[0].astype(np.int64).reshape(-1, 1)


@form_of(joining.concat)
def _concat(values: Any, axis: Any, name: Any = None) -> Any:
    if type(values) not in (list, tuple) or type(axis) not in _WHOLE:
        raise UnsuitedError
    dtype = values[0].dtype
    for value in values:
        if type(value) is not _Array or value.dtype is not dtype:
            raise UnsuitedError
    return np.concatenate(values, axis)


@form_of(joining.stack)
def _stack(values: Any, axis: Any = 0, name: Any = None) -> Any:
    for value in values if type(values) in (list, tuple) else ():
        if (kind := _type_of(value)) in _ALL:
            parts = [each if type(each) is kind else _as(kind, each) for each in values]
            return np.stack(parts, axis) if _integer(axis) or parts[0].ndim else np.array(parts)
    raise UnsuitedError


@form_of(joining.unstack)
def _unstack(value: Any, num: Any = None, axis: Any = 0, name: Any = None) -> Any:
    if _type_of(value) not in _ALL or _integer(axis) or (num is not None and _integer(num) != len(value)):
        raise UnsuitedError
    return list(value)


@form_of(shaping.expand_dims)
def _expand_dims(input: Any, axis: Any, name: Any = None) -> Any:
    if _type_of(input) not in _ALL:
        raise UnsuitedError
    return np.expand_dims(input, _integer(axis))


@form_of(shaping.reshape)
def _reshape(tensor: Any, shape: Any, name: Any = None) -> Any:
    sizes = _integers(shape)
    if _type_of(tensor) not in _ALL or min(sizes, default=0) < -1:
        raise UnsuitedError
    return tensor.reshape(sizes)[()]


@form_of(shaping.identity, creation.convert_to_tensor)
def _identity(value: Any) -> Any:
    if type(value) is int:
        return _whole_number(np.int32, value)
    _shape_of(value)
    return value


@form_of(padding.pad)
def _pad(tensor: Any, paddings: Any) -> Any:
    ((before, after),), (size,), kind = paddings, tensor.shape, _type_of(tensor)
    before, after = _integer(before), _integer(after)
    if kind not in _ALL or before < 0 or after < 0 or type(paddings) not in (list, tuple):
        raise UnsuitedError
    padded = np.zeros(before + size + after, kind)
    padded[before : before + size] = tensor
    return padded


@form_of(creation.range_)
def _range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = None) -> Any:
    start, limit = (0, start) if limit is None else (start, limit)
    if type(start) not in _WHOLE or type(limit) not in _WHOLE or type(delta) is not int or delta != 1:
        raise UnsuitedError
    first, stop = start.__index__(), limit.__index__()
    kind = _type_for(dtype) if dtype is not None else np.int64 if np.int64 in (type(start), type(limit)) else np.int32
    if kind not in _INTS or not 0 <= first <= stop <= _SMALL:
        raise UnsuitedError
    return np.arange(first, stop, dtype=kind)


# Sizes, and what Python looks at.


@form_of(shaping.shape)
def _shape(input: Any, out_type: Any = None, name: Any = None) -> Any:
    return np.array(_shape_of(input), np.int32 if out_type is None else _type_for(out_type))


@form_of(shaping.size)
def _size(input: Any) -> Any:
    if type(input) not in LOWERED:
        raise UnsuitedError
    return _whole_number(np.int32, input.size)


form_of(facts.size)(lambda value, axis: _shape_of(value)[axis])
form_of(facts.known_axes)(lambda value: "n" * len(_shape_of(value)))
form_of(facts.dtype)(lambda value: _DTYPES[_type_of(value)])


@form_of(facts.number)
def _number(value: Any, kind: Any) -> Any:
    if (kind is bool and type(value) in _ALL) or (type(value) in _WHOLE and (kind is int or kind is operator.index)):
        return kind(value)
    raise UnsuitedError


_PLACES = np.int64(1), np.int64(0)


@form_of(branching._first_true)
def _first_true(flags: Any, exclusive: Any) -> Any:
    (flag,) = flags
    if type(flag) is not np.bool_:
        raise UnsuitedError
    return _PLACES[bool(flag)]


# What loops fill and read.


@form_of(TensorArray.size)
def _array_size(array: Any, name: Any = None) -> Any:
    return _whole_number(np.int32, len(array._items))


@form_of(TensorArray.write)
def _write(array: Any, index: Any, value: Any, name: Any = None) -> Any:
    if type(value) is list and {*map(type, value)} <= {int, kind := _type_for(array.dtype)}:
        value = _stack(value) if kind in _NUMBERS else None
    _shape_of(value)
    return TensorArray.write.operation.function(array, _integer(index), raised(value))  # type: ignore[attr-defined]


@form_of(loops._slice_at)
def _slice_at(inputs: Any, done: Any, backwards: Any) -> Any:
    at = _integer(done)
    tensors = [turns.column.values for turns in inputs if type(turns.column) is Stacked]
    if len(tensors) < len(inputs) or at < 0 or not all(type(x) is torch.Tensor and at < x.shape[0] for x in tensors):
        raise UnsuitedError
    return [lowered(tensor[-1 - at if backwards else at]) for tensor in tensors]


@form_of(loops._with_turn)
def _with_turn(turns: Any, value: Any, first: Any) -> Any:
    _shape_of(value)
    return loops._with_turn.operation.function(turns, raised(value), first)  # type: ignore[attr-defined]
