"""How TFDS lays a nest of tensors out in an `Example`, and parsing it back."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchtfdata._formats.protos.tensors import MAX_AXES
from torchtfdata._ops.arrays.casting import cast
from torchtfdata._ops.arrays.shaping import reshape
from torchtfdata._ops.io.features import FixedLenFeature, FixedLenSequenceFeature
from torchtfdata._ops.io.parsing import parse_single_example
from torchtfdata._pipeline.blocks.probing import made_up
from torchtfdata._values import dtypes, nest
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.dtypes import DType
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.specs import RaggedTensorSpec

Shape = tuple[int | None, ...]

# A few bytes of metadata can declare any shape, and defaults take memory before a record is read.
_MAX_ENTRIES, _MAX_DEFAULTS = 1 << 28, 1 << 19


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """A tensor's shape and dtype.

    Attributes:
        default_value: For each entry, if a record may lack the tensor.
        sequence_rank: How many of the first axes are those of sequences. From two on, the tensor is ragged.
    """

    shape: Shape
    dtype: DType
    default_value: Any = None
    sequence_rank: int = 0

    def __post_init__(self) -> None:
        vars(self).update(shape=tuple(self.shape), dtype=dtypes.as_dtype(self.dtype))

    @property
    def tf_dtype(self) -> DType:
        return self.dtype

    @property
    def np_dtype(self) -> Any:
        return np.object_ if self.dtype is dtypes.string else self.dtype.as_numpy_dtype


class Parser:
    """Makes a record into tensors, nested like the dicts of `TensorInfo` in `layout`."""

    def __init__(self, layout: Any) -> None:
        if not isinstance(layout, dict):
            raise ValueError("the outermost feature must be a FeaturesDict, or a Sequence or Dataset of one")
        _check_sizes(layout)
        self.layout = layout
        self.descriptions = dict(_descriptions(layout, ""))

    def __call__(self, record: Any) -> Any:
        return _assembled(self.layout, "", parse_single_example(record, self.descriptions))


def _check_sizes(layout: dict[str, Any]) -> None:
    entries = defaults = 0
    for name, info in zip(nest.leaf_names(layout), nest.flatten(layout)):
        if len(info.shape) > MAX_AXES:
            raise ValueError(f"feature {name} declares {len(info.shape)} axes; the limit is {MAX_AXES}")
        size = math.prod(filter(None, info.shape))
        entries, defaults = entries + size, defaults + size * (info.default_value is not None)
        if entries > _MAX_ENTRIES or defaults > _MAX_DEFAULTS:
            raise ValueError(
                f"feature {name} declares the shape {info.shape}, but a record may hold {_MAX_ENTRIES:,} entries, "
                f"and {_MAX_DEFAULTS:,} in its optional features. Check features.json."
            )


def _joined(key: str, name: str) -> str:
    return f"{key}/{name}" if key else name


def _ragged_keys(key: str, info: TensorInfo) -> list[str]:
    """Those of the values, then of the row lengths from the outside in."""
    return [f"{key}/ragged_flat_values", *(f"{key}/ragged_row_lengths_{n}" for n in range(info.sequence_rank - 1))]


def _kind(dtype: DType) -> DType:
    """The dtype in the record."""
    return dtype if dtype is dtypes.string else dtypes.float32 if dtype.is_floating else dtypes.int64


def _descriptions(info: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(info, dict):
        for name, part in info.items():
            yield from _descriptions(part, _joined(key, name))
        return
    ragged = info.sequence_rank > 1
    shape: Any = (None, *info.shape[info.sequence_rank :]) if ragged else info.shape
    if shape.count(None) > 1 or info.dtype.is_complex:
        raise NotImplementedError(
            f"feature {key!r}, of {info.dtype.name} and shape {info.shape}, cannot be stored without an encoding"
        )
    if ragged:
        key, *lengths = _ragged_keys(key, info)
        yield from ((name, FixedLenSequenceFeature((), dtypes.int64, True)) for name in lengths)
    if None in shape:
        yield key, FixedLenSequenceFeature([size for size in shape if size is not None], _kind(info.dtype), True)
    else:
        default = None if info.default_value is None else np.full(shape, info.default_value, "O").tolist()
        yield key, FixedLenFeature(shape, _kind(info.dtype), default)


def _assembled(info: Any, key: str, parsed: dict[str, Any]) -> Any:
    if isinstance(info, dict):
        return {name: _assembled(part, _joined(key, name), parsed) for name, part in info.items()}
    value, *lengths = (parsed[name] for name in (_ragged_keys(key, info) if info.sequence_rank > 1 else [key]))
    if _kind(info.dtype) is not info.dtype:
        value = cast(value, info.dtype)
    if lengths:
        return nested_sequence(value, lengths)
    return reshape(value, [-1 if size is None else size for size in info.shape]) if None in info.shape[1:] else value


@op(vmap=False)
def nested_sequence(values: Any, lengths: list[Any]) -> Any:
    return RaggedTensor.from_nested_row_lengths(values, lengths)


@probe_rule(nested_sequence)
def _made_up_sequence(values: Any, lengths: list[Any]) -> Any:
    shape = [*[None] * (len(lengths) + 1), *values.shape[1:]]
    return made_up(RaggedTensorSpec(shape, values.dtype, len(lengths)))
