"""Type specs: what is known about a value without computing it."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import dtypes, nest
from torchtfdata._values.composite import DatasetValue
from torchtfdata._values.convert import convert
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray


class TypeSpec:
    """Base of the specs."""

    shape: TensorShape

    def _kind(self) -> tuple[Any, ...]:
        """Everything but the shape that tells two specs of one class apart."""
        return ()

    def with_shape(self, shape: Any) -> Any:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), shape=TensorShape(shape))
        return changed

    def _batch(self, batch_size: int | None) -> Any:
        """The spec of a batch of such values. Libraries that define datasets call it by this name."""
        return self.with_shape(TensorShape([batch_size]).concatenate(self.shape))

    def is_same_kind(self, other: TypeSpec) -> bool:
        return type(self) is type(other) and self._kind() == other._kind()

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else type_spec_from_value(spec_or_value)
        return self.is_same_kind(other) and self.shape.is_compatible_with(other.shape)

    def most_specific_compatible_type(self, other: TypeSpec) -> Any:
        if not self.is_same_kind(other):
            raise ValueError(f"{self} and {other} have no type in common")
        return self.with_shape(self.shape.most_specific_compatible_shape(other.shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TypeSpec) and self.is_same_kind(other) and self.shape == other.shape

    def __hash__(self) -> int:
        return hash((type(self), self.shape))


class TensorSpec(TypeSpec):
    """A dense or string tensor.

    >>> tf.TensorSpec([None, 3], tf.uint8)
    TensorSpec(shape=(None, 3), dtype=tf.uint8, name=None)
    """

    value_type = torch.Tensor

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    def _kind(self) -> tuple[Any, ...]:
        return (self.dtype,)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class SparseTensorSpec(TypeSpec):
    """A `SparseTensor`."""

    value_type = SparseTensor

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)

    @classmethod
    def from_value(cls, value: SparseTensor) -> SparseTensorSpec:
        return cls(value.shape, value.dtype)

    def _kind(self) -> tuple[Any, ...]:
        return (self.dtype,)

    def __repr__(self) -> str:
        return f"SparseTensorSpec({self.shape!r}, {self.dtype!r})"


class RaggedTensorSpec(TypeSpec):
    """A `RaggedTensor`; with `ragged_rank=0`, a dense tensor that batches into a ragged one."""

    value_type = RaggedTensor

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.row_splits_dtype = dtypes.as_dtype(row_splits_dtype)
        if ragged_rank is None:
            if self.shape.rank is None:
                raise ValueError("a RaggedTensorSpec needs a ragged_rank, or a shape of known rank")
            ragged_rank = self.shape.rank - 1
        if self.shape.rank is not None and ragged_rank >= self.shape.rank:
            raise ValueError(f"ragged_rank {ragged_rank} must be below the rank of shape {self.shape}")
        self.ragged_rank = ragged_rank

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    def _kind(self) -> tuple[Any, ...]:
        return self.dtype, self.ragged_rank, self.row_splits_dtype

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = super()._batch(batch_size).shape
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def __repr__(self) -> str:
        return f"RaggedTensorSpec({self.shape!r}, {self.dtype!r}, {self.ragged_rank}, {self.row_splits_dtype!r})"


class NoneTensorSpec(TypeSpec):
    """A `None` in an element."""

    shape = TensorShape(None)

    def with_shape(self, shape: Any) -> NoneTensorSpec:
        return self

    def __repr__(self) -> str:
        return "NoneTensorSpec()"


class DatasetSpec(TypeSpec):
    """A dataset that is part of an element."""

    _of: Any = None  # Makes such a dataset of a stage, if the spec comes from a pipeline.

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self.element_spec = element_spec
        self.shape = TensorShape(dataset_shape)

    @classmethod
    def from_value(cls, value: DatasetValue) -> DatasetSpec:
        return cls._made_by(value._of, value.element_spec)

    @classmethod
    def _made_by(cls, wrap: Any, element_spec: Any, dataset_shape: Any = ()) -> DatasetSpec:
        spec = cls(element_spec, dataset_shape)
        spec._of = wrap
        return spec

    def _kind(self) -> tuple[Any, ...]:
        return nest.outline(self.element_spec), [(type(s), s._kind()) for s in nest.flatten(self.element_spec)]

    def most_specific_compatible_type(self, other: Any) -> DatasetSpec:
        super().most_specific_compatible_type(other)
        return self._made_by(self._of, common_spec(self.element_spec, other.element_spec), self.shape)

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self.element_spec == other.element_spec

    __hash__ = TypeSpec.__hash__

    def __repr__(self) -> str:
        return f"DatasetSpec({self.element_spec!r}, {self.shape!r})"


def type_spec_from_value(value: Any) -> Any:
    """The spec of a value, or the nest of specs of a nest."""
    if nest.is_nested(value):
        return nest.map_leaves(type_spec_from_value, value)
    if value is None:
        return NoneTensorSpec()
    if isinstance(value, SparseTensor):
        return SparseTensorSpec.from_value(value)
    if isinstance(value, RaggedTensor):
        return RaggedTensorSpec.from_value(value)
    if isinstance(value, DatasetValue):
        return DatasetSpec.from_value(value)
    return TensorSpec.from_tensor(value if isinstance(value, (torch.Tensor, StringArray)) else convert(value))


def common_spec(first: Any, second: Any) -> Any:
    """The most specific nest of specs that covers both. They may differ in shapes alone."""
    if nest.outline(first) == nest.outline(second):
        pairs = list(zip(nest.flatten(first), nest.flatten(second)))
        if all(a.is_same_kind(b) for a, b in pairs):
            return nest.pack(first, [a.most_specific_compatible_type(b) for a, b in pairs])
    raise TypeError(f"elements of different types cannot be in one dataset: {first} and {second}")
