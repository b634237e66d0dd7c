"""One record straight from the C parser to published tensors.

For a single record, the steps of the general route cost many times more than the parsing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._formats.records.examples import BYTES, FLOAT, from_buffers
from torchtfdata._ops.io.parse_plan import Plan
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import String
from torchtfdata._values.tensor import Tensor

_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)


def _published(array: np.ndarray) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    tensor.__class__ = Tensor
    return tensor


def parse_one(record: bytes, plan: Plan) -> dict[str, Any] | None:
    """The features of a record, for a plan that `has_shortcut`; None if one is missing or anything is amiss."""
    parsed = plan.layout.buffers_of(record)
    if parsed is None:
        return None
    fixed, lists = parsed
    features = plan.order.copy()
    for kind, shape, keys, start in plan.groups:
        values, lengths = fixed[kind - 1]
        if kind == BYTES:
            spans = zip(keys, memoryview(values).cast("q"), memoryview(lengths).cast("q"))
            view = memoryview(record)
            for key, offset, length in spans:
                features[key] = String(view[offset : offset + length])
            continue
        dtype = _FLOAT32 if kind == FLOAT else _INT64
        if len(keys) == 1:
            features[keys[0]] = _published(np.ndarray(shape, dtype, values, start * dtype.itemsize))
            continue
        block = torch.from_numpy(np.ndarray((len(keys), *shape), dtype, values, start * dtype.itemsize))
        for key, tensor in zip(keys, block.unbind()):
            tensor.__class__ = Tensor
            features[key] = tensor
    for field, (values, lengths, _, _) in zip(plan.listed, lists):
        entries = from_buffers(field.kind, record, values, lengths)
        features[field.key] = SparseTensor.unchecked(
            _published(np.arange(len(entries), dtype=_INT64).reshape(-1, 1)),
            entries if field.kind == BYTES else _published(entries),
            _published(np.array([len(entries)], _INT64)),
        )
    return features
