"""Sparse tensors as three strings: their serialized indices, values and shape."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.protos import tensors
from torchtfdata._ops.io.string_input import strings
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import take_rows
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import concatenate, convert, placeholder
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError, UnimplementedError
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray

__all__ = ["deserialize_many_sparse", "serialize_many_sparse", "serialize_sparse"]


def _parts(sp_input: Any, out_type: Any) -> list[Any]:
    if not isinstance(sp_input, SparseTensor):
        raise TypeError(f"expected a SparseTensor, but got {type(sp_input).__name__}")
    if out_type != dtypes.string:
        raise UnimplementedError("sparse tensors are serialized only to tf.string")
    return [convert(part) for part in (sp_input.indices, sp_input.values, sp_input.dense_shape)]


@op(vmap=False)
def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Any:
    """A vector of three strings."""
    return StringArray.from_list([tensors.encode(part, compact=True) for part in _parts(sp_input, out_type)])


@op(vmap=False)
def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Any:
    """A matrix with three strings for each entry of the first axis."""
    indices, values, shape = _parts(sp_input, out_type)
    if len(shape) < 2:
        raise InvalidArgumentError("serialize_many_sparse needs a sparse tensor of rank 2 or more")
    if ((indices < 0) | (indices >= shape)).any() or (indices[:, 0].diff() < 0).any():
        raise InvalidArgumentError("the indices must be in order and inside the shape; tf.sparse.reorder sorts them")
    bounds = np.searchsorted(indices[:, 0].numpy(force=True), np.arange(int(shape[0]) + 1)).tolist()
    rows = [(indices[a:b, 1:], take_rows(values, np.arange(a, b)), shape[1:]) for a, b in itertools.pairwise(bounds)]
    return StringArray.from_list([tensors.encode(part, compact=True) for row in rows for part in row], (len(rows), 3))


@op(vmap=False)
def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> Any:
    """Stacks serialized sparse tensors of one rank. Each axis is as long as the longest of theirs."""
    serialized = strings(serialized_sparse, "serialized_sparse")
    if serialized.shape[-1:] != [3] or not serialized.numel():
        raise InvalidArgumentError(f"expected rows of three strings, but got shape {list(serialized.shape)}")
    types = dtypes.int64, as_dtype(dtype), dtypes.int64
    rows = [[tensors.decode(*pair) for pair in zip(row, types)] for row in serialized.reshape((-1, 3)).tolist()]
    outer = serialized.shape[:-1]
    for indices, values, shape in rows:
        if (values.ndim, shape.ndim) != (1, 1) or indices.shape != (len(values), len(shape)):
            raise InvalidArgumentError("a row does not hold the indices, values and shape of a sparse tensor")
        if len(shape) != (len(rows[0][2]) if rank is None else rank - len(outer)):
            raise InvalidArgumentError("the serialized sparse tensors do not all have the expected rank")
    indices, values, shapes = zip(*rows)
    places = np.argwhere(np.ones(outer)).repeat([len(part) for part in indices], 0)
    return SparseTensor.unchecked(
        torch.cat([torch.from_numpy(places), torch.cat(indices)], 1),
        concatenate(values),
        torch.tensor([*outer, *torch.stack(shapes).amax(0).tolist()], dtype=torch.int64),
    )


@probe_rule(deserialize_many_sparse)
def _deserialize_probe(serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None) -> Any:
    shape = [probe_size()] * (rank or 2 + probe_size() % 3)
    indices = torch.arange(probe_size())[:, None].repeat(1, len(shape))
    return SparseTensor.unchecked(indices, placeholder(dtype, [None]), torch.tensor(shape))
