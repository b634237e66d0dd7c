"""What a function is given while it is recorded: values that note each use of them, or refuse it.

They hold their data where no C code can find it, so nothing can read a value without the tape knowing.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import torch

from torchtfdata._ops.arrays.shaping import ensure_shape
from torchtfdata._tape import facts
from torchtfdata._values.call import CURRENT, Escape
from torchtfdata._values.chunks.dispatch import Operation
from torchtfdata._values.composite import Composite, DatasetValue, Opaque
from torchtfdata._values.dtypes import DType, for_the_reader, torch_dtype
from torchtfdata._values.indexing import index
from torchtfdata._values.shapes import known_shape
from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift", "matmul")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_UNARY = ("neg", "pos", "abs", "invert")
_REFUSED = {
    "float": "it needs a tensor's value as a Python number",
    "complex": "it needs a tensor's value as a Python number",
    "hash": "it uses a tensor as a key",
    "setitem": "it writes to a tensor in place",
    **dict.fromkeys(("str", "repr", "format", "bytes", "fspath"), "it makes text of a tensor"),
    **dict.fromkeys(("array", "array_function", "dlpack", "reduce_ex", "deepcopy"), "it hands a tensor to other code"),
}
# These give the data away, or torch's own draws, which are not keyed.
_LEAKS = frozenset(
    ("numpy", "tolist", "to_list", "data", "data_ptr", "storage", "untyped_storage", "as_subclass", "stride",
     "storage_offset", "is_contiguous", "map_components")
)  # fmt: skip
_OF_STRINGS = frozenset(("to", "cpu", "cuda", "numel", "reshape"))
_KINDS = (torch.Tensor, String, StringArray, Composite, Opaque, DatasetValue)


def is_recordable(value: Any) -> bool:
    return isinstance(value, _KINDS)


def operate(operation: Operation, *args: Any, **kwargs: Any) -> Any:
    return _recorder().operate(operation, CURRENT.get(), args, kwargs)


def _recorder() -> Any:
    call = CURRENT.get()
    if call is None or not hasattr(call.tracer, "symbolic"):
        raise Escape("a tensor reaches code that takes it for one element's value")
    return call.tracer


def _guard(function: Any, value: Any, *args: Any) -> Any:
    """A fact about a value, which the rest of this path may rely on."""
    known, key = _recorder().facts, (function, slot_of(value), *args)
    if key not in known:
        known[key] = operate(function.operation, value, *args)
    return known[key]


def slot_of(value: Any) -> int:
    return object.__getattribute__(value, "_slot")


def real_of(value: Any) -> Any:
    return object.__getattribute__(value, "_real")


def _shape(value: Any) -> Any:
    axes = enumerate(_guard(facts.known_axes, value))
    return known_shape([None if axis == "?" else _size(value, number) for number, axis in axes])


def _size(value: Any, axis: int) -> Any:
    known, key = _recorder().facts, (facts.size, slot_of(value), axis)
    if key not in known:
        known[key] = _recorder().symbolic(facts.size.operation, value, axis)  # type: ignore[attr-defined]
    return known[key]


def length_of(value: Any) -> Any:
    len(real_of(value))  # Raises for a scalar.
    if isinstance(real_of(value), String):
        raise Escape("it takes the length of a string in Python")
    return _size(value, 0)


def _is_torchs(value: Any) -> bool:
    return type(value) is RecordedTorchTensor


class Recorded:
    """Stands for a value in a slot."""

    _recorded = True
    __array_ufunc__ = None

    def __getattribute__(self, name: str) -> Any:
        real = real_of(self)
        if name == "__class__" and not issubclass(type(self), torch.Tensor):
            if isinstance(real, (String, StringArray)):
                _guard(facts.known_axes, self)
            return type(real)
        if name.startswith("__"):
            return object.__getattribute__(self, name)
        if isinstance(real, DatasetValue):
            raise Escape("it uses a dataset inside an element")
        member = inspect.getattr_static(real, name)
        if isinstance(real, Opaque):
            return member.__get__(self) if inspect.isfunction(member) else facts.attribute(self, name)
        if name == "dtype":
            found = _guard(facts.dtype, self)
            return found if _is_torchs(self) else for_the_reader(found)
        if name in _ABOUT_SHAPES:
            return _ABOUT_SHAPES[name](self)
        if (
            name in _LEAKS
            or name.startswith("_")
            or (isinstance(real, (String, StringArray)) and name not in _OF_STRINGS)
        ):
            raise Escape(f"it uses a tensor's .{name}")
        if hasattr(member, "operation"):
            return member.__get__(self)
        if not callable(getattr(real, name)):
            return operate(facts.attribute.operation if not torch.is_tensor(real) else _getter(name), self, name)  # type: ignore[attr-defined]
        return lambda *args, **kwargs: _torch_call(facts.method(name), (self, *args), kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        raise Escape(f"it sets a tensor's .{name}")

    def __bool__(self) -> bool:
        return _guard(facts.number, self, bool)

    def __int__(self) -> int:
        return _guard(facts.number, self, int)

    def __index__(self) -> int:
        return _guard(facts.number, self, operator.index)

    def __len__(self) -> int:
        return operator.index(length_of(self))

    def __iter__(self) -> Iterator[Any]:
        iter(real_of(self))
        if isinstance(real_of(self), (String, DatasetValue)):
            raise Escape("it iterates over a string or a dataset in Python")
        # A guard for each turn, so that elements of all lengths share the turns that they have in common.
        return (
            self[row] for row in itertools.takewhile(lambda row: _guard(facts.has_row, self, row), itertools.count())
        )

    def __getitem__(self, key: Any) -> Any:
        if _is_torchs(self):
            return _torch_call(facts.foreign(operator.getitem), (self, key), {})
        if isinstance(real_of(self), String) and isinstance(key, (int, slice)):
            raise Escape("it indexes a string in Python")
        return index(self, key)

    def __contains__(self, item: Any) -> bool:
        return _torch_call(facts.foreign(operator.contains), (self, item), {})

    def __copy__(self) -> Any:
        return self

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in _LEAKS or name == "__get__":
            raise Escape("it hands a tensor to other code")
        return _torch_call(facts.foreign(function), args, kwargs or {})


def _getter(name: str) -> Operation:
    return facts.attribute.operation if name == "device" or name.startswith("is_") else facts.foreign(getattr)  # type: ignore[attr-defined]


def _torch_call(operation: Operation, args: Any, kwargs: Any) -> Any:
    name = operation.function.__name__.partition(".")[0]  # aten has `mul_.Scalar`.
    in_place = name.endswith("_") and not name.endswith("__")
    if in_place or name.strip("_") in _IN_PLACE or kwargs.get("out") is not None or kwargs.get("inplace"):
        raise Escape("it writes to a tensor in place")
    args = [torch_dtype(item) if type(item) is DType else item for item in args]
    return operate(operation, *args, **kwargs)


_IN_PLACE = frozenset(("setitem", *(f"i{name}" for name in (*_BINARY, "div"))))


def _sizes_by_call(value: Any) -> Callable[..., Any]:
    return lambda dim=None: _torch_size(value) if dim is None else _shape(value)[dim]


def _torch_size(value: Any) -> Any:
    return torch.Size(map(operator.index, _shape(value)))


_ABOUT_SHAPES: dict[str, Callable[[Any], Any]] = {
    "shape": _shape,
    "get_shape": lambda value: lambda: _shape(value),
    "set_shape": lambda value: lambda shape: (ensure_shape(value, shape), None)[1],
    "ndim": lambda value: len(_guard(facts.known_axes, value)),
    "dim": lambda value: lambda: len(_guard(facts.known_axes, value)),
    "size": _sizes_by_call,
    "numel": lambda value: lambda: math.prod(_shape(value)),
}


class _Dataless(Recorded):
    @classmethod
    def __torch_dispatch__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise Escape("it hands a tensor to other code")


class RecordedTensor(_Dataless, Tensor):  # type: ignore[misc]
    pass


class RecordedTorchTensor(_Dataless, torch.Tensor):  # type: ignore[misc]
    """What a torch function returned. It has torch's operators."""


class _RefusingCopies(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = (*args, *(kwargs or {}).values())
        if function in (torch.tensor, torch.Tensor.new_tensor) and any(issubclass(type(x), _Dataless) for x in given):
            raise Escape("it hands a tensor to other code")
        return function(*args, **kwargs or {})


def refusing_copies() -> contextlib.AbstractContextManager[Any]:
    """Around a recording. Older torch copies in `torch.tensor` without asking, and would crash on a stand-in."""
    return _RefusingCopies() if torch.__version__ < "2.10" else contextlib.nullcontext()


class RecordedNumber:
    """A size, or Python arithmetic on sizes. It leaves a guard only once Python needs the number itself."""

    _recorded = _is_a_size = True
    __array_ufunc__ = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(real_of(self))

    @property
    def value(self) -> RecordedNumber:
        """As a `Dimension`'s."""
        return self

    def fixed(self) -> Any:
        return _guard(facts.number, self, type(real_of(self)))

    def __getattr__(self, name: str) -> Any:
        getattr(real_of(self), name)
        return getattr(self.fixed(), name)

    def __bool__(self) -> bool:
        return _guard(facts.number, self, bool)

    def __int__(self) -> int:
        return int(self.fixed())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.fixed(), dtype)


def _number_method(function: Callable[..., Any], reflected: bool = False, compares: bool = False) -> Callable[..., Any]:
    def apply(self: RecordedNumber, *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if all(type(other) in (int, float, RecordedNumber) for other in others):
            return (operate if compares else _recorder().symbolic)(facts.foreign(function), *operands)
        if others[0] is None or (torch.is_tensor(others[0]) and type(others[0]) is not torch.Tensor):
            return NotImplemented
        return function(*[item.fixed() if item is self else item for item in operands])

    return apply


def _by_value(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: function(self.fixed(), *args)


def _operator(name: str) -> Callable[..., Any]:
    def apply(self: Any, *others: Any) -> Any:
        # Python lets a subclass go first, which our tensor is of torch's.
        if _is_torchs(self) and others and isinstance(others[0], Tensor) and name in _MIRRORS:
            return getattr(Tensor, f"__{_MIRRORS[name]}__")(others[0], self)
        member = inspect.getattr_static(type(real_of(self)), f"__{name}__", None)
        if member is None:
            return NotImplemented
        if inspect.isfunction(member) and member.__module__.startswith("torchtfdata"):
            return member(self, *others)
        return _torch_call(facts.method(f"__{name}__"), (self, *others), {})

    return apply


_MIRRORS = {name: f"r{name}" for name in _BINARY if "shift" not in name} | dict(
    zip(_COMPARISONS, ("gt", "ge", "lt", "le", "eq", "ne"))
)


def _refusal(reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise Escape(reason)

    return refuse


def _install() -> None:
    for name in (*(f"{side}{name}" for name in _BINARY for side in ("", "r")), *_COMPARISONS, *_UNARY):
        setattr(Recorded, f"__{name}__", _operator(name))
    for name in _BINARY:
        setattr(RecordedTensor, f"__i{name}__", _operator(f"i{name}"))
        setattr(RecordedTorchTensor, f"__i{name}__", _refusal(_REFUSED["setitem"]))
    for name, reason in _REFUSED.items():
        setattr(Recorded, f"__{name}__", _refusal(reason))
    for name in (*_BINARY[:-1], *_COMPARISONS, *_UNARY):
        function = getattr(operator, f"__{name}__")
        setattr(RecordedNumber, f"__{name}__", _number_method(function, compares=name in _COMPARISONS))
        if name in _BINARY:
            setattr(RecordedNumber, f"__r{name}__", _number_method(function, reflected=True))
    for function in (operator.index, float, hash, str, repr, format, round, divmod, math.floor, math.ceil, math.trunc):
        setattr(RecordedNumber, f"__{function.__name__}__", _by_value(function))


_install()


def stand_in(real: Any, slot: int) -> Any:
    made: Any
    if isinstance(real, torch.Tensor):
        kind = RecordedTensor if isinstance(real, Tensor) else RecordedTorchTensor
        made = torch.Tensor._make_wrapper_subclass(kind, (), dtype=real.dtype)
    else:
        made = object.__new__(RecordedNumber if type(real) in (int, float) else Recorded)
    object.__getattribute__(made, "__dict__").update(_real=real, _slot=slot)
    return made
