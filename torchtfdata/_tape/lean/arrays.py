"""Lean forms that move entries, make or measure tensors, and keep a loop's results."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import branching, creation, gathering, joining, loops, padding, shaping
from torchtfdata._ops.arrays.tensor_array import TensorArray
from torchtfdata._tape import facts
from torchtfdata._tape.lean.forms import (
    ALL,
    DTYPES,
    INTS,
    NUMBERS,
    SMALL,
    WHOLE,
    Array,
    Form,
    form_of,
    integer,
    integers,
    operand,
    shape_of,
    type_for,
    type_of,
    whole_number,
)
from torchtfdata._tape.lean.lowering import LOWERED, lowered, raised
from torchtfdata._values import indexing
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import UnsuitedError
from torchtfdata._values.composite import plain

_BOUNDS = WHOLE | {type(None)}


def _is_basic(part: Any) -> bool:
    if type(part) is slice:
        return part.step is None and type(part.start) in _BOUNDS and type(part.stop) in _BOUNDS
    return type(part) in WHOLE or part is None or part is Ellipsis


@form_of(indexing.index)
def _index(value: Any, key: Any) -> Any:
    if type(value) is not Array:
        raise UnsuitedError
    if type(key) in WHOLE or (key is not Ellipsis and _is_basic(key)):
        return value[key]
    if not all(map(_is_basic, key if type(key) is tuple else (key,))):
        raise UnsuitedError
    return value[key][()]  # With `...`, one entry would be an array.


@form_of(gathering.gather)
def _gather(params: Any, indices: Any, *, axis: Any = 0) -> Any:
    if type(params) is not Array or type_of(indices) not in WHOLE or not params.size:
        raise UnsuitedError
    if (indices.min() if type(indices) is Array else indices) < 0:
        raise UnsuitedError
    return params.take(indices, integer(axis))


@form_of(gathering._coordinates)
def _coordinates(condition: Any) -> Any:
    if type_of(condition) is not np.bool_ or condition.ndim != 1:
        raise UnsuitedError
    return condition.nonzero()[0].astype(np.int64).reshape(-1, 1)


@form_of(joining.concat)
def _concat(values: Any, axis: Any, name: Any = None) -> Any:
    if type(values) not in (list, tuple) or type(axis) not in WHOLE:
        raise UnsuitedError
    dtype = values[0].dtype
    for value in values:
        if type(value) is not Array or value.dtype is not dtype:
            raise UnsuitedError
    return np.concatenate(values, axis)


@form_of(joining.stack)
def _stack(values: Any, axis: Any = 0, name: Any = None) -> Any:
    for value in values if type(values) in (list, tuple) else ():
        if (kind := type_of(value)) in ALL:
            parts = [each if type(each) is kind else operand(kind, each) for each in values]
            return np.stack(parts, axis) if integer(axis) or parts[0].ndim else np.array(parts)
    raise UnsuitedError


@form_of(joining.unstack)
def _unstack(value: Any, num: Any = None, axis: Any = 0, name: Any = None) -> Any:
    if type_of(value) not in ALL or integer(axis) or (num is not None and integer(num) != len(value)):
        raise UnsuitedError
    return list(value)


@form_of(shaping.expand_dims)
def _expand_dims(input: Any, axis: Any, name: Any = None) -> Any:
    if type_of(input) not in ALL:
        raise UnsuitedError
    return np.expand_dims(input, integer(axis))


@form_of(shaping.squeeze)
def _squeeze(input: Any, axis: Any = None, name: Any = None) -> Any:
    if type(input) is not Array:
        raise UnsuitedError
    return input.squeeze(None if axis is None else integer(axis))[()]


@form_of(shaping.reshape)
def _reshape(tensor: Any, shape: Any, name: Any = None) -> Any:
    sizes = integers(shape)
    if type_of(tensor) not in ALL or min(sizes, default=0) < -1:
        raise UnsuitedError
    return tensor.reshape(sizes)[()]


@form_of(shaping.identity, creation.convert_to_tensor)
def _identity(value: Any) -> Any:
    if type(value) is int:
        return whole_number(np.int32, value)
    shape_of(value)
    return value


@form_of(padding.pad)
def _pad(tensor: Any, paddings: Any, *, constant_values: Any = 0) -> Any:
    kind, ((before, after), *others) = type_of(tensor), paddings
    before, after, (size, *inner) = integer(before), integer(after), tensor.shape
    if (
        kind not in ALL
        or before < 0
        or after < 0
        or type(paddings) not in (list, tuple)
        or type(constant_values) is Array
    ):
        raise UnsuitedError
    if (inner or others) and list(map(integers, others)) != [[0, 0]] * len(inner):
        raise UnsuitedError
    padded = np.zeros((before + size + after, *inner), kind)
    if type(constant_values) not in (int, float) or constant_values:
        padded.fill(operand(kind, constant_values))
    padded[before : before + size] = tensor
    return padded


def _filled_with(number: int) -> Form:
    def form(shape: Any, dtype: Any = torch.float32, name: Any = None) -> Any:
        if math.prod(sizes := integers(shape)) > SMALL:
            raise UnsuitedError
        return np.full(sizes, number, type_for(dtype))[()]

    return form


form_of(creation.zeros)(_filled_with(0))
form_of(creation.ones)(_filled_with(1))


@form_of(creation.range_)
def _range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = None) -> Any:
    start, limit = (0, start) if limit is None else (start, limit)
    if type(start) not in WHOLE or type(limit) not in WHOLE or type(delta) is not int or delta != 1:
        raise UnsuitedError
    first, stop = start.__index__(), limit.__index__()
    kind = type_for(dtype) if dtype is not None else np.int64 if np.int64 in (type(start), type(limit)) else np.int32
    if kind not in INTS or not 0 <= first <= stop <= SMALL:
        raise UnsuitedError
    return np.arange(first, stop, dtype=kind)


# Sizes, and what Python looks at.


@form_of(shaping.shape)
def _shape(input: Any, out_type: Any = None, name: Any = None) -> Any:
    return np.array(shape_of(input), np.int32 if out_type is None else type_for(out_type))


@form_of(shaping.size)
def _size(input: Any) -> Any:
    if type(input) not in LOWERED:
        raise UnsuitedError
    return whole_number(np.int32, input.size)


form_of(facts.size)(lambda value, axis: shape_of(value)[axis])
form_of(facts.known_axes)(lambda value: "n" * len(shape_of(value)))
form_of(facts.dtype)(lambda value: DTYPES[type_of(value)])


@form_of(facts.number)
def _number(value: Any, kind: Any) -> Any:
    if (kind is bool and type(value) in ALL) or (type(value) in WHOLE and (kind is int or kind is operator.index)):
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
    return whole_number(np.int32, len(array._items))


@form_of(TensorArray.read)
def _read(array: Any, index: Any, name: Any = None) -> Any:
    return lowered(plain(TensorArray.read.operation.function(array, integer(index))))  # type: ignore[attr-defined]


@form_of(TensorArray.write)
def _write(array: Any, index: Any, value: Any, name: Any = None) -> Any:
    if type(value) is list and {*map(type, value)} <= {int, kind := type_for(array.dtype)}:
        value = _stack(value) if kind in NUMBERS else None
    is_next = type(value) is Array and value.base is None and integer(index) == len(array._items)
    if is_next and (longer := array._appended(value)) is not None:
        return longer
    shape_of(value)
    return TensorArray.write.operation.function(array, integer(index), raised(value))  # type: ignore[attr-defined]


@form_of(loops._slice_at)
def _slice_at(inputs: Any, done: Any, backwards: Any) -> Any:
    at = integer(done)
    tensors = [turns.column.values for turns in inputs if type(turns.column) is Stacked]
    if len(tensors) < len(inputs) or at < 0 or not all(type(x) is torch.Tensor and at < x.shape[0] for x in tensors):
        raise UnsuitedError
    return [lowered(tensor[-1 - at if backwards else at]) for tensor in tensors]


@form_of(loops._with_turn)
def _with_turn(turns: Any, value: Any, first: Any) -> Any:
    shape_of(value)
    return loops._with_turn.operation.function(turns, raised(value), first)  # type: ignore[attr-defined]
