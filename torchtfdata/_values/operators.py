"""Gives the value types their operators, which are operations and so come after the types.

Operators give TensorFlow's answer wherever it has one. Where it refuses a mix of dtypes they
promote, so that torch code such as `uint8_image / 255.0` works in map functions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import arithmetic
from torchtfdata._values.arithmetic import BOOLS, NUMBERS, Binary, checked, operands, scalar
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.indexing import index
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor, dtype_of
from torchtfdata._values.unsigned import product, signed

Method = Callable[[Any, Any], Any]

_ARITHMETIC = {
    "add": arithmetic.ADD,
    "sub": arithmetic.SUBTRACT,
    "mul": arithmetic.MULTIPLY,
    "truediv": arithmetic.TRUEDIV,
    "floordiv": arithmetic.FLOORDIV,
    "mod": arithmetic.FLOORMOD,
    "pow": arithmetic.POWER,
    "and": arithmetic.AND,
    "or": arithmetic.OR,
    "xor": arithmetic.XOR,
}
_ORDERINGS = {
    "lt": arithmetic.LESS,
    "le": arithmetic.LESS_EQUAL,
    "gt": arithmetic.GREATER,
    "ge": arithmetic.GREATER_EQUAL,
}
_EQUALITIES = {"eq": arithmetic.EQUAL, "ne": arithmetic.NOT_EQUAL}
OPERATIONS: dict[str, Method] = {}  # By the name of their operator.
_UNARY = {"neg": arithmetic.negative, "abs": arithmetic.absolute, "invert": arithmetic.invert}


def _promoted(x: Any, y: Any, check: Any = None) -> tuple[Any, Any]:
    """Both with one dtype. Unlike in torch, rank plays no part, so a chunk gets what each element would."""
    a, b = operands(x, y, check)
    if a.dtype == b.dtype:
        return a, b
    a, b = signed(a), signed(b)
    dtype = torch.promote_types(a.dtype, b.dtype)
    return a.to(dtype), b.to(dtype)


def _general(name: str, binary: Binary) -> Method:
    counts_booleans = name not in ("and", "or", "xor", "eq", "ne", "mul")
    kinds = f"{BOOLS}{binary.kinds}S"

    def apply(x: Any, y: Any) -> Any:
        if name == "mul" and (_is_mask(x) or _is_mask(y)):
            return torch.logical_and(*operands(_truth(x), _truth(y)))
        if counts_booleans and (_is_mask(x) or _is_mask(y)):  # `mask + 2` must not read 2 as True.
            x, y = convert(x), convert(y)
        x, y = _promoted(x, y, binary.check)
        return binary.compute(checked(x, kinds), y)

    apply.__name__ = name
    operation = OPERATIONS[name] = op(elementwise=True)(apply)
    return operation


def _is_mask(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype is torch.bool


def _truth(factor: Any) -> torch.Tensor:
    """TensorFlow multiplies a boolean tensor with anything as int32, and gives booleans back."""
    return checked(factor, BOOLS + NUMBERS).int().bool()


def _reflected(operation: Method) -> Method:
    return lambda self, other: operation(other, self)


def _with_shortcut(general: Method, binary: Binary, reflected: bool = False) -> Method:
    """`general` for a `Tensor`, going straight to the kernel when the other operand is a number or a like tensor."""
    kernel = binary.kernel

    def operate(self: Tensor, other: Any) -> Any:
        # It is being recorded, is a variable, or is on a GPU, which treats a scalar on the host otherwise than a chunk.
        if type(self) is not Tensor or not self.is_cpu:
            return general(self, other)
        kind, dtype = type(other), dtype_of(self)
        if kind is Tensor or kind is torch.Tensor:
            operand = other
        elif (kind is int or kind is float) and dtype is not torch.bool:
            operand = scalar(other, dtype)
            if kind is float and operand.dtype is not dtype:  # Integers meet a float.
                self, dtype = self.to(operand.dtype), operand.dtype  # type: ignore[assignment]
        else:
            return general(self, other)
        if dtype_of(operand) is dtype and operand.is_cpu:
            try:
                result = kernel(operand, self) if reflected else kernel(self, operand)
            except RuntimeError:
                pass  # The general way explains it.
            else:
                result.__class__ = Tensor
                return result
        return general(self, other)

    return operate


def _equality(operation: Method, unequal: bool) -> Method:
    def compare(self: Any, other: Any) -> Any:
        try:
            return operation(self, other)
        except (TypeError, ValueError):  # Not a tensor of a like kind, so Python compares identities.
            return NotImplemented
        except InvalidArgumentError:  # Shapes that do not broadcast are simply different.
            return torch.tensor(unequal).as_subclass(Tensor)

    return compare


@op
def _matmul(a: Any, b: Any) -> Any:
    return product(torch.matmul, *_promoted(a, b))


def _index_string(self: String, key: Any) -> Any:
    return bytes.__getitem__(self, key) if isinstance(key, (int, slice)) else index(self, key)


def _define(name: str, method: Method, binary: Binary | None = None, reflected: bool = False) -> None:
    setattr(RaggedTensor, f"__{name}__", method)
    setattr(Tensor, f"__{name}__", method if binary is None else _with_shortcut(method, binary, reflected))


def _install() -> None:
    kind: Any
    for name, binary in (*_ARITHMETIC.items(), ("matmul", None)):
        operation = _matmul if binary is None else _general(name, binary)
        _define(name, operation, binary)
        _define(f"i{name}", operation, binary)  # `x += 1` rebinds, as in TensorFlow.
        _define(f"r{name}", _reflected(operation), binary, reflected=True)
    for name, binary in _ORDERINGS.items():
        _define(name, _general(name, binary), binary)
    for name, binary in _EQUALITIES.items():
        compare = _equality(_general(name, binary), unequal=name == "ne")
        _define(name, compare, binary)
        for kind in (String, StringArray):
            setattr(kind, f"__{name}__", compare)
    for name, operation in _UNARY.items():
        _define(name, operation)
    for kind in (String, StringArray):
        kind.__add__, kind.__radd__ = arithmetic.add, _reflected(arithmetic.add)
    for kind in (Tensor, StringArray):
        kind.__getitem__ = index
    String.__getitem__ = _index_string  # type: ignore[method-assign,assignment]


_install()
