"""The tensor that map functions see: a `torch.Tensor` with TensorFlow's habits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata.values.call import probe_size
from torchtfdata.values.shapes import TensorShape, known_shape


class Tensor(torch.Tensor):
    """Torch functions take it and return plain tensors. Its operators are in `operators.py`."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @property
    def shape(self) -> TensorShape:  # type: ignore[override]
        return known_shape(self.size())

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Checks the shape, and makes it known to `element_spec`."""
        shape = TensorShape(shape)
        if probe_size() and not shape.is_compatible_with(self.size()):
            self.data = self.new_full(probed_sizes(self.size(), shape), probe_size() - 1)
        shape.assert_is_compatible_with(self.size())

    def numpy(self, *, force: bool = True) -> Any:
        array = torch.Tensor.numpy(self, force=force)
        return array if array.ndim else array[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = torch.Tensor.numpy(self, force=True)
        return array.astype(dtype or array.dtype, copy=bool(copy))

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


def probed_sizes(found: Any, declared: TensorShape) -> list[int]:
    """The sizes that a made-up value takes once its shape has been declared."""
    if len(found) != len(declared):
        found = [probe_size()] * len(declared)
    return [size if size is not None else other for size, other in zip(declared, found)]
