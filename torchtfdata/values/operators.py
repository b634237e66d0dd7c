"""Gives the value types their operators, which are operations and so come after the types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchtfdata.values import arithmetic, stand_in
from torchtfdata.values.dispatch import Chunked
from torchtfdata.values.indexing import index
from torchtfdata.values.ragged import RaggedTensor
from torchtfdata.values.strings import String, StringArray
from torchtfdata.values.tensor import Tensor

_ARITHMETIC = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.truediv,
    "floordiv": arithmetic.floordiv,
    "mod": arithmetic.floormod,
    "pow": arithmetic.power,
    "matmul": arithmetic.matmul,
    "and": arithmetic.bitwise_and,
    "or": arithmetic.bitwise_or,
    "xor": arithmetic.bitwise_xor,
}
_OTHERS = {
    "lt": arithmetic.less,
    "le": arithmetic.less_equal,
    "gt": arithmetic.greater,
    "ge": arithmetic.greater_equal,
    "neg": arithmetic.negative,
    "abs": arithmetic.absolute,
    "invert": arithmetic.invert,
}


def _reflected(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: operation(other, self)


def _comparison(operation: Callable[..., Any]) -> Callable[..., Any]:
    def compare(self: Any, other: Any) -> Any:
        try:
            return operation(self, other)
        except (TypeError, ValueError):  # Not a tensor of a like kind, so Python compares identities.
            return NotImplemented

    return compare


def _index_string(self: String, key: Any) -> Any:
    return bytes.__getitem__(self, key) if isinstance(key, (int, slice)) else index(self, key)


def _install() -> None:
    kind: Any
    for kind in (Tensor, RaggedTensor, Chunked):
        for name, operation in _ARITHMETIC.items():
            setattr(kind, f"__{name}__", operation)
            setattr(kind, f"__i{name}__", operation)  # `x += 1` rebinds, as in TensorFlow.
            setattr(kind, f"__r{name}__", _reflected(operation))
        for name, operation in _OTHERS.items():
            setattr(kind, f"__{name}__", operation)
    for kind in (String, StringArray):
        kind.__add__, kind.__radd__ = arithmetic.add, _reflected(arithmetic.add)
    for kind in (Tensor, RaggedTensor, Chunked, String, StringArray):
        kind.__eq__, kind.__ne__ = _comparison(arithmetic.equal), _comparison(arithmetic.not_equal)
    for kind in (Tensor, Chunked, StringArray):
        kind.__getitem__ = index
    String.__getitem__ = _index_string  # type: ignore[method-assign]
    stand_in.install()


_install()
