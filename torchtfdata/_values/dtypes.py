"""`tf.int32` and the rest: small objects that compare equal to torch's dtypes, and that torch accepts."""

from __future__ import annotations

import builtins
import itertools
import sys
from typing import Any

import numpy as np
import torch

# Code in these packages tests dtypes with `is` and `isinstance`, so a tensor shows it torch's own.
_TORCH_PACKAGES = frozenset(("torch", "torchaudio", "torchtfdata", "torchvision"))
_SCALAR_TYPES = {
    "uint8": 0, "int8": 1, "int16": 2, "int32": 3, "int64": 4, "float16": 5, "float32": 6, "float64": 7, "complex64": 9,
    "complex128": 10, "string": 11, "bool": 11, "bfloat16": 15, "uint16": 27, "uint32": 28, "uint64": 29,
}  # fmt: skip


class DType(itertools.count):
    """An element type. `torch_dtype` is None for strings alone."""

    # Torch accepts any object with `__torch_function__` as a dtype, but `finfo` and `iinfo` never call that: they read
    # the first byte after the object's header, as of a `torch.dtype`. There `count` keeps its start, and only for that
    # is it the base.
    __iter__ = __next__ = None  # type: ignore[assignment]

    def __new__(cls, name: str, enum: int) -> DType:
        return super().__new__(cls, _SCALAR_TYPES[name])  # type: ignore[return-value]

    def __init__(self, name: str, enum: int) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self.torch_dtype: Any = getattr(torch, name, None)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def native(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(native, value))
            return torch_dtype(value) if type(value) is DType else value

        return function(*native(args), **{name: native(value) for name, value in (kwargs or {}).items()})

    def __getattr__(self, name: str) -> Any:
        """`is_floating_point`, `itemsize` and the rest of what torch's dtypes have."""
        if name.startswith("_") or not hasattr(self.torch_dtype, name):
            raise AttributeError(f"a DType has no attribute {name!r}")
        return getattr(self.torch_dtype, name)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.name == "string" else np.dtype(self.name).type

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return as_dtype(self.torch_dtype.to_real()) if self.is_complex else self

    @property
    def is_bool(self) -> builtins.bool:
        return self.name == "bool"

    @property
    def is_integer(self) -> builtins.bool:
        return "int" in self.name

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.name.startswith("uint")

    @property
    def is_floating(self) -> builtins.bool:
        return "float" in self.name

    @property
    def is_complex(self) -> builtins.bool:
        return "complex" in self.name

    @property
    def is_numeric(self) -> builtins.bool:
        return self.name not in ("bool", "string")

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.name != "bfloat16"

    @property
    def is_quantized(self) -> builtins.bool:
        return False

    @property
    def size(self) -> int:
        return 0 if self.torch_dtype is None else int(self.torch_dtype.itemsize)

    @property
    def min(self) -> Any:
        return self._info().min

    @property
    def max(self) -> Any:
        return self._info().max

    @property
    def limits(self) -> tuple[int, int]:
        """The range of a picture's intensities."""
        return (0, self.max) if self.is_integer else (0, 1)

    def _info(self) -> Any:
        if self.is_integer:
            return np.iinfo(self.name)
        if self.is_floating:
            return torch.finfo(self.torch_dtype)
        raise TypeError(f"{self.name} has no smallest or largest value")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.torch_dtype)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


# The numbers are those of the DataType enum in serialized tensors, and of torch's ScalarType, which has no strings.
float32 = DType("float32", 1)
float64 = double = DType("float64", 2)
int32 = DType("int32", 3)
uint8 = DType("uint8", 4)
int16 = DType("int16", 5)
int8 = DType("int8", 6)
string = DType("string", 7)
complex64 = DType("complex64", 8)
int64 = DType("int64", 9)
bool = DType("bool", 10)
bfloat16 = DType("bfloat16", 14)
uint16 = DType("uint16", 17)
complex128 = DType("complex128", 18)
float16 = half = DType("float16", 19)
uint32 = DType("uint32", 22)
uint64 = DType("uint64", 23)

ALL = tuple(dict.fromkeys(item for item in list(globals().values()) if isinstance(item, DType)))

_SPELLINGS: dict[Any, DType] = {
    **{item.name: item for item in ALL},
    **{item.as_datatype_enum: item for item in ALL},
    **{item.torch_dtype: item for item in ALL if item is not string},
    "float": float32,
    "half": float16,
    "double": float64,
    float: float32,
    builtins.bool: bool,
}


def as_dtype(type_value: Any) -> DType:
    """Our dtype for one of ours, torch's or NumPy's, or for a name.

    >>> tf.as_dtype(torch.int64), tf.as_dtype(np.float32), tf.as_dtype("string")
    (tf.int64, tf.float32, tf.string)
    """
    if type(type_value) is DType:
        return type_value
    if isinstance(type_value, (torch.dtype, str, int, type)) and type_value in _SPELLINGS:
        return _SPELLINGS[type_value]
    if isinstance(type_value, (np.dtype, type)):
        found = np.dtype(type_value)
        if found.kind in "OSU":
            return string
        if found.name in _SPELLINGS:
            return _SPELLINGS[found.name]
    raise TypeError(f"{type_value!r} is not a dtype that torchtfdata offers")


def torch_dtype(type_value: Any) -> torch.dtype:
    """torch's dtype for any spelling of a type that is not `tf.string`."""
    found = as_dtype(type_value).torch_dtype
    if found is None:
        raise TypeError("this operation takes numbers or booleans, not tf.string")
    return found


def torch_is_asking(depth: int = 2) -> builtins.bool:
    """Whether the code that called the caller is torch's or ours."""
    return sys._getframe(depth).f_globals.get("__name__", "").partition(".")[0] in _TORCH_PACKAGES


def for_the_reader(dtype: Any) -> Any:
    """What a value's `dtype` property returns: TensorFlow's dtype, unless torch's code or ours is asking."""
    return dtype if torch_is_asking(3) else _SPELLINGS.get(dtype, dtype)
