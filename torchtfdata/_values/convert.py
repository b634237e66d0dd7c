"""Turning Python, NumPy and torch values into tensors, with TensorFlow's choice of dtype."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import Escape, probe_size
from torchtfdata._values.composite import Composite, DatasetValue
from torchtfdata._values.deferring import DeferredTensor
from torchtfdata._values.devices import together
from torchtfdata._values.dtypes import DType, as_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import String, StringArray

_PYTHON_NUMBERS = frozenset((bool, int, float, complex))
_TAKE_SMALL_INTS = frozenset(("int32", "int64", "float32", "float64"))
_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


class _DTypeMismatchError(ValueError):
    """A tensor does not have the dtype that it must have."""


def convert(value: Any, dtype: Any = None, hint: Any = None) -> Any:
    """A plain `torch.Tensor` or a `StringArray` (of rank 0 for one string).

    Python ints become int32, or int64 if they need it, and floats float32. Arrays are copied;
    tensors are not.

    Args:
        value: A tensor, array, scalar, string, or nested lists of those.
        dtype: The type that the result must have. Python and NumPy values are converted to it,
            unless that would turn floats into ints; a tensor of another type is refused.
        hint: The type for Python and NumPy values if they can take it.
    """
    if type(value) is torch.Tensor and (dtype is None or dtype is value.dtype):
        return value
    if hasattr(type(value), "_recorded"):
        raise Escape("a tensor reaches a function that cannot be recorded")
    if isinstance(value, torch.Tensor):
        if dtype is not None and as_dtype(dtype).torch_dtype is not value.dtype:
            raise _DTypeMismatchError(
                f"expected a tensor of {as_dtype(dtype).name}, but got {as_dtype(value.dtype).name}"
            )
        return value if type(value) is torch.Tensor else value.as_subclass(torch.Tensor)
    if dtype is None and hint is not None:
        try:
            return _convert_foreign(value, as_dtype(hint))
        except (TypeError, ValueError, OverflowError):
            pass
    return _convert_foreign(value, None if dtype is None else as_dtype(dtype))


def _convert_foreign(value: Any, dtype: DType | None) -> Any:
    kind = type(value)
    if kind is int and -(2**31) <= value < 2**31 and (dtype is None or dtype.name in _TAKE_SMALL_INTS):
        return torch.scalar_tensor(value, dtype=torch.int32 if dtype is None else dtype.torch_dtype)
    if kind is float and abs(value) < 1e38 and (dtype is None or dtype is dtypes.float32):
        return torch.scalar_tensor(value, dtype=torch.float32)
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"cannot convert the partly unknown shape {value} to a tensor")
        return _from_python_numbers(np.array(tuple(value), np.int64), dtype)
    if kind in _PYTHON_NUMBERS:
        return _from_python_numbers(np.array(value), dtype)
    if isinstance(value, (StringArray, bytes, str, os.PathLike)):
        if dtype not in (None, dtypes.string):
            raise TypeError(f"cannot convert a string to {dtype.name}")  # type: ignore[union-attr]
        return value if isinstance(value, StringArray) else StringArray.full((), as_bytes(value))
    if isinstance(value, (list, tuple, range)):
        return _from_sequence(value, dtype)
    if isinstance(value, (np.ndarray, np.generic)):
        return _from_array(np.asarray(value), dtype)
    if isinstance(value, (Composite, DatasetValue, dict)) or value is None:
        raise (TypeError if value is not None else ValueError)(
            f"cannot convert {type(value).__name__} to a dense tensor"
        )
    if isinstance(value, (int, float)):
        return _from_python_numbers(np.array(value), dtype)
    array = np.asarray(value)
    if array.dtype == object and not array.ndim:
        raise ValueError(f"cannot convert an object of type {type(value).__name__} to a tensor")
    return _from_array(array, dtype)


def as_bytes(text: Any) -> bytes:
    if isinstance(text, bytes):
        return text
    if isinstance(text, str):
        return text.encode()
    if isinstance(text, os.PathLike):
        return os.fsencode(text)
    if isinstance(text, StringArray) and not text.ndim:
        return text.item()
    raise ValueError(f"expected a string, but got {type(text).__name__}: {text!r:.80}")


def _from_python_numbers(array: np.ndarray, dtype: DType | None) -> Any:
    if array.dtype == object:
        raise ValueError("a Python integer is too large for any dtype")
    kind = array.dtype.kind
    if dtype is None:
        fits_int32 = kind == "i" and (not array.size or (array.min() >= -(2**31) and array.max() < 2**31))
        dtype = dtypes.float32 if kind == "f" else dtypes.int32 if fits_int32 else as_dtype(array.dtype)
    elif array.size and not _takes(dtype, kind):
        raise TypeError(f"cannot convert {array.tolist()!r:.80} to {dtype.name}")
    elif dtype is dtypes.uint64 and (array < 0).any():
        raise TypeError("cannot convert a negative number to uint64")
    return _from_array(array, dtype)


def _takes(dtype: DType, kind: str) -> bool:
    """Whether Python numbers of a NumPy `kind` may become `dtype`."""
    return dtype is not dtypes.string and (_KIND_ORDER[kind] <= _kind_order(dtype) or (dtype.is_bool and kind == "i"))


def _kind_order(dtype: DType) -> int:
    return 0 if dtype.is_bool else 1 if dtype.is_integer else 2 if dtype.is_floating else 3


def _from_array(array: np.ndarray, dtype: DType | None) -> Any:
    if array.dtype.kind in "OSUT":
        items = array.reshape(-1).tolist()
        if items and not isinstance(items[0], (bytes, str, os.PathLike)):
            return _from_sequence(array.tolist(), dtype) if array.ndim else convert(items[0], dtype)
        if dtype not in (None, dtypes.string):
            raise TypeError(f"cannot convert strings to {dtype.name}")  # type: ignore[union-attr]
        return StringArray.from_list([as_bytes(item) for item in items], array.shape)
    if dtype is dtypes.string:
        if array.size:
            raise TypeError(f"cannot convert {array.dtype} values to strings")
        return StringArray.full(array.shape)
    dtype = dtype or as_dtype(array.dtype)
    if dtype is dtypes.bfloat16:
        return torch.from_numpy(array.astype(np.float32, order="C")).bfloat16()
    with np.errstate(over="ignore", invalid="ignore"):
        return torch.from_numpy(array.astype(dtype.name, order="C"))


def _from_sequence(items: Sequence[Any], dtype: DType | None) -> Any:
    kinds = _leaf_types(items)
    if kinds <= _PYTHON_NUMBERS:
        if bool in kinds and len(kinds) > 1 and dtype is None:
            raise ValueError("cannot make one tensor from a mix of booleans and numbers")
        array = _regular_array(items, None)
        if dtype is dtypes.uint64 and kinds == {int}:  # NumPy makes floats of a mix of small and huge ints.
            array = array if array.dtype.kind != "f" else _regular_array(items, np.uint64)
        return _from_python_numbers(array, dtype)
    if all(issubclass(kind, (bytes, str, os.PathLike)) for kind in kinds):
        array = _regular_array(items, object)
        if any(isinstance(item, (list, tuple)) for item in array.flat):
            raise ValueError(_UNEVEN)
        return _from_array(array, dtype)
    if all(kind in _PYTHON_NUMBERS or issubclass(kind, (np.ndarray, np.generic)) for kind in kinds):
        array = _regular_array(items, None)
        if array.dtype.kind in _KIND_ORDER:
            return _from_listed_arrays(array, _first_typed(items, (np.ndarray, np.generic, int, float)), dtype)
    leader = _first_typed(items, (torch.Tensor,))
    if leader is not None and dtype is not None and dtype.torch_dtype not in (None, leader.dtype):
        items = _with_tensors_cast(items, dtype)
    try:
        parts = convert_all(items, dtype)
    except _DTypeMismatchError as error:
        raise InvalidArgumentError(f"the tensors in a list must have one dtype: {error}") from None
    except TypeError as error:
        if dtype is not None:
            raise
        raise _MixedListError(f"cannot make one tensor from this list: {error}") from None
    if len({tuple(part.shape) for part in parts}) > 1:
        raise ValueError(_UNEVEN)
    return stack(parts)


def _from_listed_arrays(array: np.ndarray, first: Any, dtype: DType | None) -> Any:
    """TensorFlow reads NumPy values inside lists as Python numbers, except that floats keep the first one's type."""
    if dtype is None and array.size and getattr(first, "dtype", array.dtype).kind == "f":
        dtype = as_dtype(getattr(first, "dtype", np.float32))
    elif dtype is None and not array.size:
        dtype = dtypes.float32
    elif array.dtype.kind in "uc":
        array = array.astype(np.int64 if array.dtype.kind == "u" else np.complex128)
    return _from_python_numbers(array, dtype)


def _with_tensors_cast(value: Any, dtype: DType) -> Any:
    if isinstance(value, (list, tuple)):
        return [_with_tensors_cast(item, dtype) for item in value]
    return value.to(dtype.torch_dtype) if isinstance(value, torch.Tensor) else value


class _MixedListError(ValueError, TypeError):
    """TensorFlow raises the one or the other, depending on the function."""


_UNEVEN = "cannot make a tensor from rows of different lengths; tf.ragged.constant takes those"


def _regular_array(items: Sequence[Any], dtype: Any) -> np.ndarray:
    try:
        return np.array(items, dtype)
    except ValueError:
        raise ValueError(_UNEVEN) from None


def _leaf_types(items: Sequence[Any]) -> set[type]:
    kinds = set(map(type, items))
    nested = {kind for kind in kinds if issubclass(kind, (list, tuple, range))}
    if nested:
        kinds -= nested
        kinds.update(*(_leaf_types(item) for item in items if type(item) in nested))
    return kinds


def _first_typed(value: Any, kinds: tuple[type, ...]) -> Any:
    if isinstance(value, (list, tuple)):
        return next((found for item in value if (found := _first_typed(item, kinds)) is not None), None)
    return value if isinstance(value, kinds) else None


def are_alike_on_the_host(values: Sequence[Any]) -> bool:
    """Whether they are plain tensors of one dtype, which need no converting."""
    for value in values:
        if type(value) is not torch.Tensor or value.dtype is not values[0].dtype or not value.is_cpu:
            return False
    return True


def convert_all(values: Sequence[Any], dtype: Any = None) -> list[Any]:
    """Converts values that must share a dtype: that of the first tensor among them, else of the first array.

    If any of them is on an accelerator, all go there.
    """
    values = list(values)
    if dtype is None and are_alike_on_the_host(values):
        return values
    leader = _first_typed(values, (torch.Tensor, StringArray))
    if leader is None:
        leader = _first_typed(values, (np.ndarray, np.generic))
    if dtype is None and leader is not None:
        dtype = as_dtype(leader.dtype)
    parts = [convert(value, dtype) for value in values]
    if len({part.dtype for part in parts}) > 1:  # Python values alone: the widest kind wins.
        if any(isinstance(part, StringArray) and part.numel() for part in parts):
            return [convert(value, dtypes.string) for value in values]
        widest = max((as_dtype(part.dtype) for part in parts if part.numel()), key=lambda d: (_kind_order(d), d.size))
        parts = [convert(value, widest) for value in values]
    return list(together(*parts))


def stack(parts: Sequence[Any]) -> Any:
    """Converted values of one dtype and shape, along a new first axis."""
    if isinstance(parts[0], StringArray):
        return StringArray.concatenate(part.select(None) for part in parts)
    return torch.stack(together(*parts))


def concatenate(parts: Sequence[Any], axis: int = 0) -> Any:
    """Converted values of one dtype, joined along an axis."""
    if isinstance(parts[0], StringArray):
        return StringArray.concatenate(parts, axis)
    return torch.cat(together(*parts), axis)


def rearrange(value: Any, move: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Applies `move`, which only selects and reorders entries, to a converted value of any dtype."""
    if isinstance(value, StringArray):
        return value.take(move(torch.arange(value.numel()).reshape(value.shape)).numpy())
    if value.dtype in _SIGNED_TWINS:  # Torch implements few operations for these.
        return move(value.view(_SIGNED_TWINS[value.dtype])).view(value.dtype)
    return move(value)


_SIGNED_TWINS = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def as_int(value: Any) -> int:
    """A Python int from an int, or from an integer tensor or array with one entry."""
    return value if type(value) is int else operator.index(value.item() if hasattr(type(value), "item") else value)


def as_ints(values: Any) -> list[int]:
    """Python ints from a shape-like argument: one int, or a sequence, array or tensor of them."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    return [as_int(item) for item in values] if isinstance(values, (list, tuple, range)) else [as_int(values)]


def is_tensor(x: Any) -> bool:
    """Whether `x` is a dense, string, sparse or ragged tensor."""
    return isinstance(x, (torch.Tensor, Composite, DeferredTensor, String, StringArray))


def placeholder(dtype: Any, shape: Sequence[int | None]) -> Any:
    """For probe rules: a made-up value whose unknown axes (None) differ from one probe to the next."""
    sizes = [probe_size() if size is None else size for size in shape]
    if as_dtype(dtype) is dtypes.string:
        return StringArray.full(sizes, b"1" * probe_size())
    # The entries differ between probes too, which exposes shapes that are computed from them.
    return torch.full(sizes, probe_size() - 1).to(dtypes.torch_dtype(dtype))


def of_unknown_rank(dtype: Any) -> Any:
    """For probe rules: a made-up value whose number of axes differs from one probe to the next."""
    return placeholder(dtype, [None] * (1 + probe_size() % 2))
