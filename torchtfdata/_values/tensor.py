"""The tensor that map functions see: a `torch.Tensor` with TensorFlow's habits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.dtypes import for_the_reader, torch_is_asking
from torchtfdata._values.shapes import TensorShape, known_shape

dtype_of = torch.Tensor.dtype.__get__  # type: ignore[attr-defined]


class Tensor(torch.Tensor):
    """Torch functions take it and return plain tensors. Its operators are in `operators.py`."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @property
    def shape(self) -> TensorShape:  # type: ignore[override]
        return known_shape(self.size())

    @property
    def dtype(self) -> Any:  # type: ignore[override]
        return for_the_reader(dtype_of(self))

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Checks the shape, and makes it known to `element_spec`."""
        shape = TensorShape(shape)
        if probe_size() and not shape.is_compatible_with(self.size()):
            self.data = self.new_full(probed_sizes(self.size(), shape), probe_size() - 1)
        shape.assert_is_compatible_with(self.size())

    def numpy(self, *, force: bool = True) -> Any:
        """A copy, as in TensorFlow: NumPy code often works in place."""
        array = torch.Tensor.numpy(self, force=force)
        return array.copy() if array.ndim else array[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = torch.Tensor.numpy(self, force=True)
        return array.astype(dtype or array.dtype, copy=copy is not False)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Otherwise `np.mean(x)` and its like would call torch's method of that name, with NumPy's arguments."""
        if function in (np.ndim, np.shape, np.size):  # These need no values, so none leave the device.
            args, kwargs = _with_arrays((args, kwargs), lambda tensor: np.broadcast_to(0, tensor.size()))
        else:
            args, kwargs = _with_arrays((args, kwargs), _read_only)
        return function._implementation(*args, **kwargs)

    def type(self, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return torch.Tensor.type(self, getattr(dtype, "torch_dtype", dtype), *args, **kwargs)

    def __float__(self) -> float:
        return torch.Tensor.__float__(self._one_number("float", "float32"))

    def __int__(self) -> int:
        return torch.Tensor.__int__(self._one_number("int", "int32"))

    def _one_number(self, builtin: str, dtype: str) -> Tensor:
        if self.numel() != 1:  # TensorFlow's tracing turns these calls into casts.
            raise TypeError(f"{builtin}() takes one number, not shape {self.shape}; use tf.cast(x, tf.{dtype})")
        return self

    def __hash__(self) -> int:
        if CURRENT.get() is not None and not torch_is_asking():  # By identity, it would be in no set or dict.
            raise TypeError("a tensor is unhashable in a map function; use int(x) as the key, or a tf.lookup table")
        return id(self)

    def __iter__(self) -> Iterator[Tensor]:
        if not self.dim():
            raise TypeError("a scalar tensor cannot be iterated over")
        return (row.as_subclass(Tensor) for row in self.unbind())

    def __format__(self, spec: str) -> str:
        return format(self.as_subclass(torch.Tensor), spec)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.as_subclass(torch.Tensor))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_subclass(torch.Tensor).__reduce_ex__(protocol)

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.detach().clone()


def _read_only(tensor: Tensor) -> np.ndarray:
    array = tensor.__array__()
    array.flags.writeable = False  # A function that writes to its argument must fail, not change a copy.
    return array


def _with_arrays(arguments: Any, change: Callable[[Tensor], np.ndarray]) -> Any:
    leaves = [change(leaf) if isinstance(leaf, Tensor) else leaf for leaf in nest.flatten(arguments, lists=True)]
    return nest.pack(arguments, leaves, lists=True)


def probed_sizes(found: Any, declared: TensorShape) -> list[int]:
    """The sizes that a made-up value takes once its shape has been declared."""
    if len(found) != len(declared):
        found = [probe_size()] * len(declared)
    return [size if size is not None else other for size, other in zip(declared, found)]
