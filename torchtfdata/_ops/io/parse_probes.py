"""Made-up results of parsing, with the shapes that are known before any record is seen."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._ops.io.features import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature, VarLenFeature
from torchtfdata._ops.io.parse_plan import Plan, shape_of
from torchtfdata._values.call import probe_size
from torchtfdata._values.convert import as_int, as_ints, placeholder
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor


def made_up(plan: Plan, outer: list[int]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """What `plan.parse` returns for records of shape `outer`."""
    steps = plan.sequence_features
    return (
        {key: _feature(key, feature, outer) for key, feature in plan.features.items()},
        {key: _feature(key, feature, outer, in_steps=True) for key, feature in steps.items()},
        {key: torch.full(outer, probe_size()) for key in steps if isinstance(steps[key], FixedLenSequenceFeature)},
    )


def _feature(key: str, feature: Any, outer: list[int], in_steps: bool = False) -> Any:
    if isinstance(feature, FixedLenFeature):
        return placeholder(feature.dtype, [*outer, *shape_of(key, feature)])
    if isinstance(feature, FixedLenSequenceFeature):
        return placeholder(feature.dtype, [*outer, None, *shape_of(key, feature)])
    if isinstance(feature, RaggedFeature):
        lengths = [as_int(item.length) if hasattr(item, "length") else None for item in feature.partitions]
        return _ragged(feature, [*outer, *[None] * (1 + in_steps), *lengths])
    inner = [probe_size()] * (1 + in_steps) if isinstance(feature, VarLenFeature) else as_ints(feature.size)
    shape = [*outer, *inner]
    indices = torch.ones(
        shape if isinstance(feature, VarLenFeature) else [min(n, probe_size()) for n in shape]
    ).nonzero()
    return SparseTensor.unchecked(indices, placeholder(feature.dtype, [len(indices)]), torch.tensor(shape))


def _ragged(feature: RaggedFeature, sizes: list[int | None]) -> Any:
    """Axes up to the last unknown one are ragged; the rest belong to the flat values."""
    last = max(axis for axis, size in enumerate(sizes) if size is None)
    counts = [probe_size() if sizes[0] is None else sizes[0]]
    for size in sizes[1 : last + 1]:
        counts.append(counts[-1] * (size or probe_size()))
    values = placeholder(feature.dtype, [counts[-1], *sizes[last + 1 :]])
    for axis in range(last, 0, -1):
        splits = torch.arange(counts[axis - 1] + 1) * (sizes[axis] or probe_size())
        values = RaggedTensor.unchecked(values, splits.to(feature.row_splits_dtype.torch_dtype), sizes[axis])
    return values
