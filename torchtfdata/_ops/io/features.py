"""The descriptions of features that the parse functions take."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

from torchtfdata._values import dtypes
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.processes import cached_property

__all__ = ["FixedLenFeature", "FixedLenSequenceFeature", "RaggedFeature", "SparseFeature", "VarLenFeature"]


def is_literal(value: Any) -> bool:
    """Whether `value` is made only of Python numbers, strings and lists."""
    if isinstance(value, (list, tuple)):
        return all(map(is_literal, value))
    return value is None or type(value) in (int, float, bool, str, bytes)


class Description:
    """Lets the parse functions recognise a description that they have prepared for, even a newly made one."""

    @cached_property
    def _signature(self: Any) -> str:
        parts = self._asdict()
        if not is_literal(parts.get("default_value")):  # Arrays and tensors are looked at in each call.
            parts["default_value"] = ...
        return f"{type(self).__name__}{parts}"

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return type(self), tuple(self)


class FixedLenFeature(Description, namedtuple("FixedLenFeature", "shape dtype default_value", defaults=[None])):
    """A dense tensor of `shape`. With no `default_value`, a record that lacks the feature is an error."""


class VarLenFeature(Description, namedtuple("VarLenFeature", "dtype")):
    """Any number of values, as a `SparseTensor`."""


class FixedLenSequenceFeature(
    Description,
    namedtuple("FixedLenSequenceFeature", "shape dtype allow_missing default_value", defaults=[False, None]),
):
    """Any number of steps of `shape`, as a dense tensor; a batch is padded to its longest record.

    In an `Example`, `allow_missing` must be true, and `default_value` is the scalar to pad with.
    """


class SparseFeature(
    Description, namedtuple("SparseFeature", "index_key value_key dtype size already_sorted", defaults=[False])
):
    """A `SparseTensor` of shape `size`, from one feature of values and one of indices for each axis."""


def _partition(name: str, field: str = "key") -> Any:
    made: Any = namedtuple(name, field)  # type: ignore[misc]
    made.__qualname__ = f"RaggedFeature.{name}"
    return made


class RaggedFeature(Description, namedtuple("RaggedFeature", "dtype value_key partitions row_splits_dtype validate")):
    """Any number of values, divided into rows by `partitions`, outermost first.

    With no partitions, one record gives a dense vector and a batch a `RaggedTensor`. Partitions are always
    checked, whatever `validate` says.
    """

    RowSplits = _partition("RowSplits")
    RowLengths = _partition("RowLengths")
    RowStarts = _partition("RowStarts")
    RowLimits = _partition("RowLimits")
    ValueRowIds = _partition("ValueRowIds")
    UniformRowLength = _partition("UniformRowLength", "length")

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Any = (),
        row_splits_dtype: Any = dtypes.int32,
        validate: bool = False,
    ) -> RaggedFeature:
        dtype, row_splits_dtype = as_dtype(dtype), as_dtype(row_splits_dtype)
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"value_key must be a string that is not empty, but got {value_key!r}")
        if dtype not in (dtypes.int64, dtypes.float32, dtypes.string):
            raise ValueError(f"a feature holds int64, float32 or string values, but got {dtype.name}")
        if row_splits_dtype not in (dtypes.int32, dtypes.int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, but got {row_splits_dtype.name}")
        kinds = cls.RowSplits, cls.RowLengths, cls.RowStarts, cls.RowLimits, cls.ValueRowIds, cls.UniformRowLength
        if not isinstance(partitions, (list, tuple)) or not all(isinstance(item, kinds) for item in partitions):
            raise TypeError(f"partitions must be a list of RaggedFeature.RowLengths and its like, not {partitions!r}")
        if not isinstance(validate, bool):
            raise TypeError(f"validate must be a bool, but got {validate!r}")
        return super().__new__(cls, dtype, value_key, tuple(partitions), row_splits_dtype, validate)
