"""`RaggedTensor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torchtfdata.values.composite import Composite
from torchtfdata.values.shapes import TensorShape, known_shape


class RaggedTensor(Composite):
    """Row `i` is `values[row_splits[i] : row_splits[i + 1]]`; `values` may be ragged in turn."""

    values: Any
    row_splits: Any
    uniform_length: int | None

    @classmethod
    def unchecked(cls, values: Any, row_splits: Any, uniform_length: int | None = None) -> RaggedTensor:
        """From tensors that are known to fit together. `uniform_length` declares the length of every row."""
        made = object.__new__(cls)
        made.values, made.row_splits, made.uniform_length = values, row_splits, uniform_length
        return made

    def map_components(self, change: Callable[[Any], Any]) -> RaggedTensor:
        nested = isinstance(self.values, RaggedTensor)
        values = self.values.map_components(change) if nested else change(self.values)
        return self.unchecked(values, change(self.row_splits), self.uniform_length)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        values = self.values.with_flat_values(new_values) if isinstance(self.values, RaggedTensor) else new_values
        return self.unchecked(values, self.row_splits, self.uniform_length)

    @property
    def flat_values(self) -> Any:
        return self.values.flat_values if isinstance(self.values, RaggedTensor) else self.values

    @property
    def nested_row_splits(self) -> tuple[Any, ...]:
        return (self.row_splits, *(self.values.nested_row_splits if isinstance(self.values, RaggedTensor) else ()))

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return known_shape((len(self.row_splits) - 1, self.uniform_length, *tuple(self.values.shape)[1:]))
