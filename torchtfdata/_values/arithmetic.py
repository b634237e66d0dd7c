"""The operations behind Python's operators, with TensorFlow's result types."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Protocol

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import holds, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray
from torchtfdata._values.unsigned import WIDE_UNSIGNED, Kernel, divide_uint64, modular, ordinal, signed

# Sets of dtypes, spelled with NumPy's letters for their kinds.
BOOLS, INTEGERS, FLOATS, INEXACT, REALS, NUMBERS = "b", "iu", "f", "fc", "iuf", "iufc"
_KIND_NAMES = {"b": "bool", "i": "signed integer", "u": "unsigned integer", "f": "float", "c": "complex", "S": "string"}
KINDS: dict[Any, str] = {
    dtype.torch_dtype: "f" if dtype.is_floating else np.dtype(dtype.name).kind
    for dtype in dtypes.ALL
    if dtype is not dtypes.string
}
KINDS[dtypes.string] = "S"


class DTypeError(InvalidArgumentError, TypeError):
    """An operand's dtype does not fit. TensorFlow raises the first kind eagerly, and the second in a map function."""


def dtype_name(x: Any) -> str:
    return dtypes.as_dtype(x.dtype).name


def checked(value: Any, kinds: str, error: type[Exception] = DTypeError) -> Any:
    """`value` converted, provided that its dtype is of one of `kinds`."""
    x = convert(value, hint=torch.bool if kinds == BOOLS else None)
    if KINDS[x.dtype] not in kinds:
        wanted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        raise error(f"expected {wanted} values, but got {dtype_name(x)}; tf.cast converts them")
    return x


def full_precision(x: torch.Tensor) -> torch.Tensor:
    """`x`, unless it has 16-bit floats."""
    if x.dtype in (torch.float16, torch.bfloat16):
        raise DTypeError(f"this operation does not take {dtype_name(x)}; cast it to float32")
    return x


@functools.lru_cache(maxsize=512, typed=True)
def _cached_scalar(value: float, dtype: torch.dtype, zero_with_sign: object) -> torch.Tensor:
    with torch.inference_mode(False):
        return convert(value, hint=dtype)


def scalar(value: float, dtype: torch.dtype) -> torch.Tensor:
    """A Python number as a tensor, of `dtype` if it can take that. It is shared, so never hand it out."""
    return _cached_scalar(value, dtype, value or repr(value))


def operands(x: Any, y: Any, check: Kernel | None = None) -> tuple[Any, Any]:
    """Both converted. A Python or NumPy value takes the other's dtype if it can; a CPU value takes its device.

    Integers for an accelerator go to `check` first, while a constant can still be read without a wait.
    """
    if isinstance(y, torch.Tensor) and not isinstance(x, torch.Tensor):
        y = convert(y)
        x = convert(x, hint=y.dtype)
    else:
        x = convert(x)
        y = convert(y, hint=x.dtype)
    if isinstance(x, StringArray) != isinstance(y, StringArray):
        raise DTypeError("cannot combine a string with a number")
    if isinstance(x, StringArray) or (x.is_cpu and y.is_cpu):
        return x, y
    if check is not None and x.numel() and KINDS[x.dtype] in INTEGERS and KINDS[y.dtype] in INTEGERS:
        check(x, y)
    return together(x, y)


def check_divisors(x: torch.Tensor, y: torch.Tensor) -> None:
    if not holds(signed(y) != 0):
        raise InvalidArgumentError("integer division by zero")


def _check_exponents(x: torch.Tensor, y: torch.Tensor) -> None:
    if KINDS[y.dtype] == "i" and not holds(torch.ge(y, 0)):
        raise InvalidArgumentError("integers cannot be raised to negative powers; cast them to a float dtype")


def matching(x: Any, y: Any, kinds: str = NUMBERS, check: Kernel | None = None) -> tuple[Any, Any]:
    """Like `operands`, but they must end up with one dtype, which is of one of `kinds`."""
    x, y = operands(checked(x, kinds) if kinds == BOOLS else x, y, check)
    if x.dtype != y.dtype:
        raise DTypeError(f"the operands must have one dtype, but are {dtype_name(x)} and {dtype_name(y)}; use tf.cast")
    return checked(x, kinds), y


class OfOne(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Any: ...


class OfTwo(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Any: ...


def named(function: Any, name: str, module: str, doc: str) -> Any:
    """Gives a function that a factory made the name under which help and pickle will look it up."""
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = module, doc
    return function


@dataclasses.dataclass(frozen=True)
class Binary:
    """An elementwise function of two tensors of one dtype.

    Attributes:
        kernel: Computes it for numbers or booleans, into a new tensor.
        kinds: The dtypes that TensorFlow takes.
        on_strings: Computes it for object arrays of `bytes`.
        check: Refuses the integers that only the host's kernel would refuse.
    """

    kernel: Kernel
    kinds: str = NUMBERS
    on_strings: Kernel | None = None
    check: Kernel | None = None

    def compute(self, x: Any, y: Any) -> Any:
        if not isinstance(x, StringArray):
            return self.kernel(x, y)
        if self.on_strings is None:
            raise DTypeError("this operation does not take strings")
        try:
            result = self.on_strings(x.__array__(), y.__array__())
        except ValueError:
            raise InvalidArgumentError(f"shapes {x.shape} and {y.shape} do not broadcast") from None
        if self.on_strings is np.add:
            return convert(np.asarray(result, object), dtypes.string)
        return convert(np.asarray(result, bool))

    def function(self, name: str, module: str, doc: str) -> OfTwo:
        """The `tf.*` function, which refuses mixed dtypes."""
        kinds = self.kinds + "S" * (self.on_strings is not None)

        def apply(x: Any, y: Any, name: str | None = None) -> Any:
            if type(y) in (int, float) and isinstance(x, torch.Tensor):
                y = scalar(y, x.dtype)
            return self.compute(*matching(x, y, kinds, self.check))

        return op(elementwise=True)(named(apply, name, module, doc))


def unary(name: str, module: str, kernel: Kernel, kinds: str, doc: str, sparse: bool = False) -> OfOne:
    """An elementwise `tf.*` function of one tensor. With `sparse`, it also maps a `SparseTensor`'s values."""

    def apply(x: Any, name: str | None = None) -> Any:
        if sparse and type(x) is SparseTensor:
            return SparseTensor.unchecked(x.indices, apply(x.values), x.dense_shape)
        return kernel(checked(x, kinds))

    return op(elementwise=True)(named(apply, name, module, doc))


def _true_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if KINDS[x.dtype] in INEXACT:
        return torch.div(x, y)
    wide = torch.float64 if x.element_size() > 2 else torch.float32
    return torch.div(x.to(wide), y.to(wide))


def _only_value(y: torch.Tensor) -> Any:
    """The number in a scalar that is at hand, else None."""
    return y.item() if y.is_cpu and not y.dim() else None


def _may_trap(divisor: torch.Tensor) -> bool:
    """The lowest int32 or int64 over -1 stops the processor, where TensorFlow wraps around."""
    return divisor.dtype in (torch.int32, torch.int64) and _only_value(divisor) in (None, -1)


def _integer_division(rounding_mode: str) -> Kernel:
    divide = modular(functools.partial(torch.div, rounding_mode=rounding_mode))

    def kernel(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if not _may_trap(y):
            return divide_uint64(x, y) if x.dtype is torch.uint64 else divide(x, y)
        negates = torch.eq(y, -1)
        return torch.where(negates, torch.neg(x), divide(x, y.masked_fill(negates, 1)))

    return kernel


_floor_divide_integers = _integer_division("floor")
truncate_divide_integers = _integer_division("trunc")


def remainder(kernel: Kernel, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """`torch.remainder` or `torch.fmod`, for every real dtype and divisor."""
    if x.dtype is torch.uint64:
        return (x.long() - divide_uint64(x, y).long() * y.long()).to(x.dtype)
    if x.dtype in WIDE_UNSIGNED:
        return modular(kernel)(x, y)
    return kernel(x, y.masked_fill(torch.eq(y, -1), 1) if _may_trap(y) else y)


def _floor_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """TensorFlow floors the rounded quotient: 1.0 // 0.1 is 10, where Python and torch say 9."""
    if not x.is_floating_point():
        return _floor_divide_integers(x, y)
    return torch.div(x, y).floor()


def _power(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if _only_value(y) == 2:
        return torch.mul(x, x)
    if y.is_cpu and x.numel():
        _check_exponents(x, y)
    return torch.pow(x, y)


def _magnitude(x: torch.Tensor) -> torch.Tensor:
    if not (x.is_complex() and x.is_cpu) or x.requires_grad or torch._C._functorch.is_functorch_wrapped_tensor(x):
        return torch.abs(x)
    return torch.from_numpy(np.asarray(np.abs(x.numpy(force=True))))  # Torch has no vector instructions for it.


_ANY = BOOLS + NUMBERS
ADD = Binary(modular(torch.add), on_strings=np.add)
SUBTRACT = Binary(modular(torch.sub))
MULTIPLY = Binary(modular(torch.mul))
TRUEDIV = Binary(_true_divide)
FLOORDIV = Binary(_floor_divide, REALS, check=check_divisors)
FLOORMOD = Binary(functools.partial(remainder, torch.remainder), REALS, check=check_divisors)
POWER = Binary(modular(_power), check=_check_exponents)
EQUAL = Binary(modular(torch.eq), _ANY, np.equal)
NOT_EQUAL = Binary(modular(torch.ne), _ANY, np.not_equal)
LESS = Binary(ordinal(torch.lt), REALS)
LESS_EQUAL = Binary(ordinal(torch.le), REALS)
GREATER = Binary(ordinal(torch.gt), REALS)
GREATER_EQUAL = Binary(ordinal(torch.ge), REALS)
AND = Binary(modular(torch.bitwise_and), INTEGERS)
OR = Binary(modular(torch.bitwise_or), INTEGERS)
XOR = Binary(modular(torch.bitwise_xor), INTEGERS)

add = ADD.function("add", __name__, "`x + y`; strings are joined.")
subtract = SUBTRACT.function("subtract", __name__, "`x - y`.")
multiply = MULTIPLY.function("multiply", __name__, "`x * y`.")
truediv = TRUEDIV.function("truediv", __name__, "`x / y`. Integers of up to 16 bits give float32, wider ones float64.")
floordiv = FLOORDIV.function("floordiv", __name__, "`x / y` rounded down. An integer divided by zero is an error.")
floormod = FLOORMOD.function("floormod", __name__, "What `floordiv` leaves over; it has the sign of `y`.")
power = POWER.function("power", __name__, "`x ** y`. Integers take no negative exponent.")
equal = EQUAL.function("equal", __name__, "`x == y`, entry by entry.")
not_equal = NOT_EQUAL.function("not_equal", __name__, "`x != y`, entry by entry.")
less = LESS.function("less", __name__, "`x < y`.")
less_equal = LESS_EQUAL.function("less_equal", __name__, "`x <= y`.")
greater = GREATER.function("greater", __name__, "`x > y`.")
greater_equal = GREATER_EQUAL.function("greater_equal", __name__, "`x >= y`.")
negative = unary("negative", __name__, modular(torch.neg), NUMBERS, "`-x`.", sparse=True)
absolute = unary(
    "absolute", __name__, modular(_magnitude), NUMBERS, "The magnitude, which is real for complex `x`.", sparse=True
)
invert = unary("invert", __name__, modular(torch.bitwise_not), BOOLS + INTEGERS, "`~x`.")
