"""The output modes of the categorical layers: ids as one-hot rows, sets or counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.layers.base import cast_numbers, map_entries

MODES = ("int", "one_hot", "multi_hot", "count")
_OLD_SPELLINGS = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def checked_mode(output_mode: str, sparse: bool, allowed: Sequence[str] = MODES) -> str:
    mode = one_of("output_mode", _OLD_SPELLINGS.get(output_mode, output_mode), allowed)
    if sparse and mode == "int":
        raise ValueError("sparse=True needs an output_mode other than 'int'")
    return mode


def encode(ids: Any, mode: str, depth: int, dtype: dtypes.DType, sparse: bool, weights: Any = None) -> Any:
    """`ids` in an output mode. Those from `depth` up leave no mark."""
    return cast_numbers(ids, dtype) if mode == "int" else _encode(ids, mode, depth, dtype.torch_dtype, sparse, weights)


@op(vmap=False)
def _encode(ids: Any, mode: str, depth: int, dtype: torch.dtype, sparse: bool, weights: Any) -> Any:
    if not isinstance(ids, (RaggedTensor, SparseTensor)):
        weights = None if weights is None else convert(weights)[None]
        encoded = _encode_each(convert(ids)[None], mode, depth, dtype, sparse, weights)
        if sparse:
            return SparseTensor.unchecked(encoded.indices[:, 1:], encoded.values, encoded.dense_shape[1:])
        return encoded[0]
    if mode == "one_hot" and isinstance(ids, RaggedTensor) and not sparse:
        return map_entries(ids, lambda values: _one_hot(values, depth, dtype))
    if mode == "one_hot" or len(ids.shape) > 2:
        raise ValueError(f"output_mode={mode!r} does not take a {type(ids).__name__} of shape {ids.shape}")
    if isinstance(ids, RaggedTensor):
        rows, shape = convert(ids.value_rowids()), [ids.shape[0]]
    else:
        shape = list(ids.shape[:-1])
        rows = convert(ids.indices)[:, :-1].sum(1)
    weights = None if weights is None else convert(weights.values)
    return _tally(convert(ids.values), rows, shape, mode, depth, dtype, sparse, weights)


@chunk_rule(_encode)
def _encode_chunk(ids: Any, mode: str, depth: int, dtype: torch.dtype, sparse: bool, weights: Any) -> Any:
    if sparse or weights is not None:
        return NotImplemented
    if type(ids) is Stacked:
        return Stacked(_encode_each(ids.values, mode, depth, dtype, sparse, None))
    if type(ids) is Varying and ids.values.ndim == 1 and mode != "one_hot":
        rows = to_device(np.repeat(np.arange(len(ids)), np.diff(ids.splits)), ids.values.device)
        return Stacked(_tally(ids.values, rows, [len(ids)], mode, depth, dtype, sparse, None))
    return NotImplemented


def _encode_each(ids: torch.Tensor, mode: str, depth: int, dtype: torch.dtype, sparse: bool, weights: Any) -> Any:
    """The first axis of `ids` and `weights` counts inputs that are encoded one by one."""
    if ids.ndim == 1:
        ids = ids[:, None]
    if mode == "one_hot":
        ids = (ids[..., 0] if ids.ndim > 2 and ids.shape[-1] == 1 else ids).long()
        if not sparse:
            return _one_hot(ids, depth, dtype)
        places = torch.cat([torch.ones_like(ids).nonzero(), ids.clamp(0, depth - 1).reshape(-1, 1)], 1)
        marks = ((ids >= 0) & (ids < depth)).flatten().to(dtype)
        return SparseTensor.unchecked(places, marks, places.new_tensor([*ids.shape, depth]))
    if weights is not None:
        weights = weights.reshape(ids.shape).movedim(min(2, ids.ndim - 1), -1).flatten()
    ids = ids.movedim(min(2, ids.ndim - 1), -1)  # Keras sums over an input's second axis, whatever its rank.
    rows = torch.arange(math.prod(ids.shape[:-1]), device=ids.device).repeat_interleave(ids.shape[-1])
    return _tally(ids.flatten(), rows, ids.shape[:-1], mode, depth, dtype, sparse, weights)


def _one_hot(ids: torch.Tensor, depth: int, dtype: torch.dtype) -> torch.Tensor:
    return (ids.long()[..., None] == torch.arange(depth, device=ids.device)).to(dtype)


def _tally(
    ids: torch.Tensor,
    rows: torch.Tensor,
    shape: Sequence[int],
    mode: str,
    depth: int,
    dtype: torch.dtype,
    sparse: bool,
    weights: torch.Tensor | None,
) -> Any:
    """Counts or marks each id in its row, where `rows` are flat positions in `shape`."""
    ids, rows, weights = together(ids.long(), rows, weights)
    if not probe_size() and bool((ids < 0).any()):
        raise InvalidArgumentError(f"ids must not be negative, but one is {int(ids.min())}")
    kept = (ids >= 0) & (ids < depth)
    places, slots = (rows * depth + ids)[kept].unique(return_inverse=True)
    amounts = torch.ones_like(slots) if weights is None else weights[kept]
    totals = amounts.new_zeros(len(places)).index_add(0, slots, amounts)
    totals = (totals > 0 if mode == "multi_hot" else totals).to(dtype)
    full_shape = (*shape, depth)
    if sparse:
        axes = [places // math.prod(full_shape[axis + 1 :]) % size for axis, size in enumerate(full_shape)]
        return SparseTensor.unchecked(torch.stack(axes, 1), totals, places.new_tensor(full_shape))
    return totals.new_zeros(math.prod(full_shape)).index_put_((places,), totals).reshape(full_shape)
