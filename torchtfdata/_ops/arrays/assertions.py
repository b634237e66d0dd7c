"""Checks on values, shapes and dtypes. Those on values and shapes pass while probing, when the values are made up."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._ops.arrays.kinds import Tensor
from torchtfdata._ops.arrays.shaping import identity
from torchtfdata._ops.arrays.shaping import rank as rank_of
from torchtfdata._values import arithmetic, dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require
from torchtfdata._values.convert import as_int, as_ints, convert, is_tensor
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.devices import together
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import StringArray


def _shown(value: Any, summarize: int | None) -> str:
    if isinstance(value, str) or not is_tensor(value):
        return str(value)
    tensor = convert(getattr(value, "flat_values", value))
    entries = tensor.reshape(-1).tolist()
    if not tensor.ndim:
        return entries[0].decode(errors="replace") if isinstance(tensor, StringArray) else str(entries[0])
    count = 3 if summarize is None else len(entries) if summarize < 0 else summarize
    return "[" + " ".join(map(str, entries[:count] + ["..."] * (len(entries) > count))) + "]"


@op(vmap=False)
def _assertion(holds: Any, data: list[Any], summarize: int | None) -> None:
    flags = convert(holds.flat_values if isinstance(holds, RaggedTensor) else holds)
    if not (probe_size() or flags.is_meta or flags.all()):
        raise InvalidArgumentError(" ".join(_shown(item, summarize) for item in data if item is not None))


@chunk_rule(_assertion)
def _assertion_chunk(holds: Any, data: Any, summarize: Any) -> None:
    require(not isinstance(holds, Column) or type(holds) in (Stacked, Varying))
    require(convert(holds.values if isinstance(holds, (Stacked, Varying)) else holds).all())


@deferrable
def Assert(condition: Any, data: Any, summarize: int | None = None, name: str | None = None) -> None:
    """Raises `InvalidArgumentError`, showing the values in `data`, unless `condition` is true."""
    _assertion(condition, ["assertion failed:", *data], summarize)


def _compare(relation: Callable[..., Any], symbol: str, x: Any, y: Any, message: Any, summarize: Any) -> None:
    if not probe_size():
        _assertion(relation(x, y), [message, f"x {symbol} y did not hold for x =", x, "and y =", y], summarize)


def _comparison(name: str, relation: Callable[..., Any], symbol: str) -> Callable[..., None]:
    def assertion(x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> None:
        _compare(relation, symbol, x, y, message, summarize)

    return _named(assertion, name, f"x {symbol} y")


def _sign(name: str, relation: Callable[..., Any], symbol: str) -> Callable[..., None]:
    def assertion(x: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> None:
        _compare(relation, symbol, x, 0, message, summarize)

    return _named(assertion, name, f"x {symbol} 0")


def _named(function: Callable[..., None], name: str, claim: str) -> Callable[..., None]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Raises `InvalidArgumentError` unless `{claim}` for every entry."
    return deferrable(function)


assert_equal = _comparison("assert_equal", arithmetic.equal, "==")
assert_less = _comparison("assert_less", arithmetic.less, "<")
assert_less_equal = _comparison("assert_less_equal", arithmetic.less_equal, "<=")
assert_greater = _comparison("assert_greater", arithmetic.greater, ">")
assert_greater_equal = _comparison("assert_greater_equal", arithmetic.greater_equal, ">=")
assert_negative = _sign("assert_negative", arithmetic.less, "<")
assert_non_positive = _sign("assert_non_positive", arithmetic.less_equal, "<=")
assert_positive = _sign("assert_positive", arithmetic.greater, ">")
assert_non_negative = _sign("assert_non_negative", arithmetic.greater_equal, ">=")


@deferrable
def assert_none_equal(x: Any, y: Any, summarize: int | None = None, message: Any = None, name: Any = None) -> None:
    """Raises `InvalidArgumentError` unless `x != y` for every entry."""
    _compare(arithmetic.not_equal, "!=", x, y, message, summarize)


@op(elementwise=True)
def _near(x: Any, y: Any, rtol: Any, atol: Any) -> Any:
    x = convert(x)
    y, default = convert(y, x.dtype), 10 * torch.finfo(x.dtype).eps
    relative, absolute = (convert(default if bound is None else bound, x.real.dtype) for bound in (rtol, atol))
    x, y, relative, absolute = together(x, y, relative, absolute)
    return (x - y).abs() < absolute + relative * y.abs()


@deferrable
def assert_near(
    x: Any, y: Any, rtol: Any = None, atol: Any = None, message: Any = None, summarize: Any = None, name: Any = None
) -> None:
    """Raises `InvalidArgumentError` unless `|x - y| < atol + rtol * |y|`.

    Both tolerances default to ten times the dtype's epsilon.
    """
    _compare(lambda a, b: _near(a, b, rtol, atol), "close to", x, y, message, summarize)


@op(elementwise=True)
def _finite(x: Any) -> Any:
    x = convert(x)
    check(as_dtype(x.dtype).is_floating, "expected floating-point values, but got {}", as_dtype(x.dtype).name)
    return x.isfinite()


@deferrable
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Any:
    """`tensor`, after checking that it holds no NaN and no infinity."""
    _assertion(_finite(tensor), [f"{message}: the tensor holds NaN or infinite values"], None)
    return identity(tensor)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Any:
    """`check_numerics`."""
    return check_numerics(x, message)


def _check_rank(x: Any, accepts: Callable[[int], bool], wanted: str, message: Any) -> None:
    found = as_int(rank_of(x))
    if not accepts(found) and not probe_size():
        raise ValueError(f"{message or 'wrong rank'}: expected a tensor of rank {wanted}, but it has rank {found}")


@deferrable
def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `ValueError` unless `x` has `rank` axes."""
    _check_rank(x, lambda found: found == as_int(rank), str(rank), message)


@deferrable
def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `ValueError` unless `x` has `rank` axes or more."""
    _check_rank(x, lambda found: found >= as_int(rank), f"{rank} or more", message)


@deferrable
def assert_rank_in(x: Any, ranks: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `ValueError` unless the number of axes of `x` is among `ranks`."""
    _check_rank(x, lambda found: found in as_ints(ranks), f"in {ranks}", message)


@deferrable
def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `ValueError` unless `tensor` has no axes."""
    assert_rank(tensor, 0, message)


@op(vmap=False)
def _assert_shapes(pairs: list[tuple[Any, list[Any]]], message: Any) -> None:
    named: dict[Any, int] = {}
    for value, symbols in pairs:
        sizes = tuple((value if is_tensor(value) else convert(value)).shape)
        inner_only = bool(symbols) and symbols[0] in (..., "*")
        symbols = symbols[inner_only:]
        if any(symbol in (..., "*") for symbol in symbols):
            raise ValueError("... and '*' may stand only for the first axes")
        # As in TensorFlow, a scalar and a vector of one entry pass for each other.
        found = sizes[len(sizes) - len(symbols) :] if inner_only else sizes
        if not inner_only and len(symbols) <= 1 and sizes in ((), (1,)):
            found = (1,) * len(symbols)
        fits = len(found) == len(symbols) <= max(len(sizes), 1)
        if not (fits and all(_size_fits(size, symbol, named) for size, symbol in zip(found, symbols))):
            raise ValueError(f"{message or 'wrong shape'}: {sizes} is not {tuple(symbols)}, given the sizes {named}")


def _size_fits(size: int, symbol: Any, named: dict[Any, int]) -> bool:
    if symbol is None or (isinstance(symbol, str) and symbol == "."):
        return True
    if isinstance(symbol, str) and not symbol.isdigit():
        return named.setdefault(symbol, size) == size
    return size == int(symbol)


@deferrable
def assert_shapes(shapes: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None) -> None:
    """Raises `ValueError` unless each tensor in `(tensor, shape)` pairs has its shape.

    A size may be a number, a name that stands for one size throughout, or None or "." for any.
    A leading `...` or "*" stands for any number of axes.
    """
    pairs = shapes.items() if isinstance(shapes, dict) else shapes
    if not probe_size():
        _assert_shapes([(value, list(symbols)) for value, symbols in pairs if symbols is not None], message)


def _dtype_of(value: Any) -> dtypes.DType:
    return as_dtype((value if is_tensor(value) else convert_to_tensor(value)).dtype)


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `TypeError` unless `tensor` has the dtype `tf_type`."""
    if _dtype_of(tensor) != tf_type:
        raise TypeError(f"{message or 'wrong dtype'}: expected {as_dtype(tf_type)!r}, but got {_dtype_of(tensor)!r}")


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    """Raises `TypeError` unless `x` has an integer dtype."""
    if not _dtype_of(x).is_integer:
        raise TypeError(f"{message or 'wrong dtype'}: expected integers, but got {_dtype_of(x)!r}")


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    """The floating-point dtype that `tensors` and `dtype` share (float32 if there are none), or a `ValueError`."""
    found = {_dtype_of(tensor) for tensor in tensors or () if tensor is not None}
    found = found | (set() if dtype is None else {as_dtype(dtype)}) or {dtypes.float32}
    if len(found) > 1 or not all(item.is_floating for item in found):
        raise ValueError(f"expected one floating-point dtype, but got {sorted(item.name for item in found)}")
    return found.pop()


def assert_proper_iterable(values: Any) -> None:
    """Raises `TypeError` unless `values` is an iterable other than a tensor, an array or a string."""
    if is_tensor(values) or isinstance(values, (np.ndarray, str, bytes)) or not isinstance(values, Iterable):
        raise TypeError(f"expected a list or another iterable, but got {type(values).__name__}")


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `tensor` is a dense tensor of numbers."""
    return isinstance(tensor, Tensor) and _dtype_of(tensor).is_numeric
