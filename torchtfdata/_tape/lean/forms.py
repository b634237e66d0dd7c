"""The table of lean forms, and their checks of arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from torchtfdata._tape.lean.lowering import LOWERED, TYPES
from torchtfdata._values.chunks.dispatch import Operation, UnsuitedError

Form = Callable[..., Any]
FORMS: dict[Operation, Form] = {}

DTYPES = {kind: dtype for dtype, kind in TYPES.items()}
ALL, BOOLS = frozenset(DTYPES), frozenset((np.bool_,))
INTS, FLOATS = frozenset((np.int32, np.int64)), frozenset((np.float32, np.float64))
NUMBERS, WHOLE = INTS | FLOATS, INTS | {int}
SMALL = 1 << 12  # Entries. For more, the operation's own kernel or a formula may be quicker.
Array = np.ndarray


def form_of(*functions: Any) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FORMS.update((function.operation, form) for function in functions)
        return form

    return register


def type_of(x: Any) -> Any:
    """That of the entries of a small tensor; the value's own otherwise."""
    return x.dtype.type if type(x) is Array and x.size <= SMALL else type(x)


def type_for(dtype: Any) -> Any:
    return TYPES[getattr(dtype, "torch_dtype", dtype)]


def shape_of(x: Any) -> tuple[int, ...]:
    if type(x) not in LOWERED:
        raise UnsuitedError
    return x.shape


@functools.lru_cache(1 << 13)
def whole_number(kind: Any, value: int) -> Any:
    """To look one up is quicker than to make it."""
    if kind not in NUMBERS or not -(2**31) <= value < 2**31:
        raise UnsuitedError
    return kind(value)


@functools.lru_cache(256)
def whole_array(kind: Any, value: int) -> Any:
    """Beside an array, NumPy would make this of a scalar each time."""
    return np.array(whole_number(kind, value))


def operand(kind: Any, value: Any) -> Any:
    """An operand beside a tensor of `kind`: a like tensor, or a Python number that surely takes its type."""
    own = type(value)
    if own is int:
        return whole_number(kind, value)
    if own is kind or (own is Array and value.dtype.type is kind and value.size <= SMALL):
        return value
    if (own is float and kind in FLOATS and abs(value) < 1e38) or (own is bool and kind is np.bool_):
        return kind(value)
    raise UnsuitedError


def integer(value: Any) -> int:
    if type(value) not in WHOLE:
        raise UnsuitedError
    return value.__index__()


def integers(values: Any) -> list[int]:
    if type(values) is Array and values.ndim == 1 and values.dtype.type in INTS:
        return values.tolist()
    if type(values) not in (list, tuple):
        raise UnsuitedError
    return [integer(value) for value in values]
