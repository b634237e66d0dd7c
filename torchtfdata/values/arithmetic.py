"""The operations behind Python's operators, with TensorFlow's result types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata.values.convert import convert
from torchtfdata.values.dispatch import op
from torchtfdata.values.errors import InvalidArgumentError
from torchtfdata.values.strings import StringArray


def operands(x: Any, y: Any) -> tuple[Any, Any]:
    """Both converted; a Python or NumPy value takes the other's dtype and device."""
    if isinstance(y, torch.Tensor) and not isinstance(x, torch.Tensor):
        y, x = operands(y, x)
        return x, y
    x = convert(x)
    if type(y) in (int, float) and type(x) is torch.Tensor and x.is_floating_point():
        return x, torch.scalar_tensor(y, dtype=x.dtype)
    given_as_tensor = isinstance(y, torch.Tensor)
    y = convert(y, hint=x.dtype)
    if isinstance(x, StringArray) != isinstance(y, StringArray):
        raise TypeError("cannot combine a string with a number")
    if not given_as_tensor and y.ndim and isinstance(y, torch.Tensor):
        y = y.to(x.device)
    return x, y


def _binary(name: str, numbers: Callable[..., Any], strings: Callable[..., Any] | None = None) -> Any:
    def apply(x: Any, y: Any, name: str | None = None) -> Any:
        x, y = operands(x, y)
        if not isinstance(x, StringArray):
            return numbers(x, y)
        if strings is None:
            raise InvalidArgumentError(f"{apply.__name__} does not take strings")
        result = np.asarray(strings(x.__array__(), y.__array__()), object if strings is np.add else bool)
        return convert(result, x.dtype if strings is np.add else None)

    apply.__name__ = apply.__qualname__ = name
    return op(elementwise=True)(apply)


def _true_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.is_floating_point() or x.is_complex() or y.is_floating_point() or y.is_complex():
        return x / y
    wide = torch.float64 if x.element_size() > 2 else torch.float32
    return x.to(wide) / y.to(wide)


add = _binary("add", torch.add, np.add)
subtract = _binary("subtract", torch.sub)
multiply = _binary("multiply", torch.mul)
truediv = _binary("truediv", _true_divide)
floordiv = _binary("floordiv", torch.floor_divide)
floormod = _binary("floormod", torch.remainder)
power = _binary("power", torch.pow)
equal = _binary("equal", torch.eq, np.equal)
not_equal = _binary("not_equal", torch.ne, np.not_equal)
less = _binary("less", torch.lt)
less_equal = _binary("less_equal", torch.le)
greater = _binary("greater", torch.gt)
greater_equal = _binary("greater_equal", torch.ge)
bitwise_and = _binary("bitwise_and", torch.bitwise_and)
bitwise_or = _binary("bitwise_or", torch.bitwise_or)
bitwise_xor = _binary("bitwise_xor", torch.bitwise_xor)


@op
def matmul(a: Any, b: Any) -> Any:
    return torch.matmul(*operands(a, b))


@op(elementwise=True)
def negative(x: Any, name: str | None = None) -> Any:
    return -convert(x)


@op(elementwise=True)
def absolute(x: Any, name: str | None = None) -> Any:
    return convert(x).abs()


@op(elementwise=True)
def invert(x: Any, name: str | None = None) -> Any:
    return ~convert(x)
