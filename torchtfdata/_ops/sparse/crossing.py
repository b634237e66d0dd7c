"""Feature crosses with sparse results."""

from __future__ import annotations

from typing import Any

from torchtfdata._ops.ragged import crossing
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.sparse import SparseTensor


def _sparse_first(inputs: Any) -> list[Any]:
    if not isinstance(inputs, (list, tuple)):
        raise TypeError("inputs must be a list")
    return sorted(inputs, key=lambda value: not isinstance(value, SparseTensor))


@op(vmap=False)
def cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """`tf.ragged.cross` with a sparse result. As in TensorFlow, the items of sparse inputs come before dense ones."""
    return crossing.crossed(_sparse_first(inputs), "_X_" if separator is None else separator).to_sparse()


@op(vmap=False)
def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """Like `cross`, with TensorFlow's int64 hash of each combination, modulo `num_buckets` if that is above 0."""
    return crossing.cross_hashed(_sparse_first(inputs), num_buckets, hash_key or None).to_sparse()
