"""`SparseTensor`. Its methods become operations in `ragged_operations.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.dtypes import for_the_reader
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.shapes import TensorShape, known_shape
from torchtfdata._values.strings import StringArray


class SparseTensor(Composite):
    """`values[i]` lies at `indices[i]` in an array of `dense_shape`.

    >>> tf.sparse.to_dense(tf.SparseTensor([[0, 1], [1, 0]], [7, 8], [2, 2]) * 10).tolist()
    [[0, 70], [80, 0]]
    """

    indices: Any
    values: Any
    dense_shape: Any

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        indices, values, dense_shape = convert(indices, torch.int64), convert(values), convert(dense_shape, torch.int64)
        ranks = indices.ndim, values.ndim, dense_shape.ndim
        if probe_size() and ranks == (2, 1, 1):  # Made-up parts need not be equally long.
            indices = indices.new_zeros((len(values), indices.shape[1]))
        if ranks != (2, 1, 1) or indices.shape != (len(values), len(dense_shape)):
            raise ValueError(
                "a SparseTensor needs indices of shape [n, rank], n values and a dense_shape of rank sizes, but got "
                f"shapes {list(indices.shape)}, {list(values.shape)} and {list(dense_shape.shape)}"
            )
        parts = indices, values, dense_shape
        on_host = isinstance(values, StringArray)
        self.indices, self.values, self.dense_shape = publish([x.cpu() for x in parts] if on_host else together(*parts))

    @classmethod
    def unchecked(cls, indices: Any, values: Any, dense_shape: Any) -> SparseTensor:
        """From tensors that are known to fit together."""
        made = object.__new__(cls)
        made.indices, made.values, made.dense_shape = indices, values, dense_shape
        return made

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        return cls(sparse_tensor_value.indices, sparse_tensor_value.values, sparse_tensor_value.dense_shape)

    def map_components(self, change: Callable[[Any], Any]) -> SparseTensor:
        return self.unchecked(change(self.indices), change(self.values), change(self.dense_shape))

    @property
    def dtype(self) -> Any:
        return for_the_reader(self.values.dtype)

    @property
    def shape(self) -> TensorShape:
        return known_shape(self.dense_shape.tolist())

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Checks the shape, and makes it known to `element_spec`."""
        if probe_size() and TensorShape(shape).rank == len(self.dense_shape):
            sizes = [found if size is None else size for size, found in zip(TensorShape(shape), self.shape)]
            self.dense_shape = publish(torch.tensor(sizes))
        self.shape.assert_is_compatible_with(shape)

    def to(self, device: Any, non_blocking: bool = False) -> SparseTensor:
        """Strings stay on the host, and so does what describes their places."""
        return self if self.dtype is dtypes.string else super().to(device, non_blocking)

    def with_values(self, new_values: Any) -> SparseTensor:
        """Other values at the same indices."""
        return SparseTensor(self.indices, new_values, self.dense_shape)

    def to_torch(self) -> torch.Tensor:
        """A `torch.sparse_coo` tensor of the same entries."""
        if isinstance(self.values, StringArray):
            raise ValueError("a torch sparse tensor cannot hold strings")
        indices, values = convert(self.indices).T, convert(self.values)
        return torch.sparse_coo_tensor(indices, values, self.dense_shape.tolist(), check_invariants=True)

    def _entries_of(self, dense: Any) -> torch.Tensor:
        """The entries of `dense`, broadcast to this shape, that lie at the indices."""
        dense, sizes = to_device(convert(dense, self.dtype), self.indices.device), self.dense_shape.tolist()
        if not dense.ndim or probe_size():
            return dense.reshape(-1)[0]
        if dense.ndim > len(sizes):
            raise InvalidArgumentError(f"cannot broadcast shape {list(dense.shape)} to the sparse shape {sizes}")
        return dense.expand(sizes)[convert(self.indices).unbind(1)]

    def __mul__(self, dense: Any) -> SparseTensor:
        return self.unchecked(self.indices, convert(self.values) * self._entries_of(dense), self.dense_shape)

    def __truediv__(self, dense: Any) -> SparseTensor:
        values, divisors = convert(self.values), self._entries_of(dense)
        if not (values.is_floating_point() or values.is_complex()):
            values = values.double() if values.element_size() > 2 else values.float()
        return self.unchecked(self.indices, values / divisors, self.dense_shape)

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self.indices!r}, values={self.values!r}, dense_shape={self.dense_shape!r})"
