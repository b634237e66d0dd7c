"""`SparseTensor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata.values.composite import Composite, publish
from torchtfdata.values.convert import convert
from torchtfdata.values.shapes import TensorShape, known_shape


class SparseTensor(Composite):
    """`values[i]` lies at `indices[i]` in an array of `dense_shape`."""

    indices: Any
    values: Any
    dense_shape: Any

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        indices, values, dense_shape = convert(indices, torch.int64), convert(values), convert(dense_shape, torch.int64)
        if (indices.ndim, values.ndim, dense_shape.ndim) != (2, 1, 1) or indices.shape != (
            len(values),
            len(dense_shape),
        ):
            raise ValueError(
                "a SparseTensor needs indices of shape [n, rank], n values and a dense_shape of rank sizes, but got "
                f"shapes {list(indices.shape)}, {list(values.shape)} and {list(dense_shape.shape)}"
            )
        self.indices, self.values, self.dense_shape = publish((indices, values, dense_shape))

    @classmethod
    def unchecked(cls, indices: Any, values: Any, dense_shape: Any) -> SparseTensor:
        """From tensors that are known to fit together."""
        made = object.__new__(cls)
        made.indices, made.values, made.dense_shape = indices, values, dense_shape
        return made

    def map_components(self, change: Callable[[Any], Any]) -> SparseTensor:
        return self.unchecked(change(self.indices), change(self.values), change(self.dense_shape))

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return known_shape(self.dense_shape.tolist())
