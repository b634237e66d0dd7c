"""Feature crosses: every combination of one item from each input's row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings import kernels
from torchtfdata._ops.strings.conversion import as_string
from torchtfdata._ops.strings.joining import join
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, take
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray

_DEFAULT_HASH_KEY = 0xDECAFCAFFE


def _matrix(value: Any) -> Layout:
    if isinstance(value, SparseTensor) and len(value.dense_shape) == 2:
        rows = Rows.of_ids(convert(value.indices)[:, 0], int(value.dense_shape[0]))
        return Layout(convert(value.values), [rows])
    if isinstance(value, SparseTensor) or (layout := layout_of(value)).rank != 2:
        raise InvalidArgumentError("every input of a cross must have rank 2")
    return layout.deepened(1)


def _combinations(inputs: Sequence[Any]) -> tuple[list[Any], Layout]:
    """For each input, its item in every combination, the last input running fastest; and the result's rows."""
    if not isinstance(inputs, (list, tuple)):
        raise TypeError("inputs must be a list")
    parts = [_matrix(value) for value in inputs]
    if len({len(part) for part in parts}) != 1:
        raise InvalidArgumentError("a cross needs inputs with one number of rows")
    if any(not isinstance(part.flat, StringArray) and part.flat.is_floating_point() for part in parts):
        raise InvalidArgumentError("a cross takes strings and ints")
    levels = [Rows(part.levels[0].splits.cpu()) for part in parts]
    result = Rows.of_lengths(torch.stack([rows.lengths for rows in levels]).prod(0))
    ids, remaining, picked = result.ids(), result.ranges(), []
    for part, rows in zip(reversed(parts), reversed(levels)):
        lengths = rows.lengths[ids]
        picked.append(take(part.flat, rows.starts[ids] + remaining % lengths))
        remaining = remaining // lengths
    narrow = any(part.splits_dtype is torch.int32 for part in parts)
    return picked[::-1], Layout(ids, [result], torch.int32 if narrow else torch.int64)


def crossed(inputs: Sequence[Any], separator: Any) -> Any:
    items, result = _combinations(inputs)
    texts = [item if isinstance(item, StringArray) else as_string(item.long()) for item in items]
    return assemble(result.with_flat(join(texts, separator)))


@op(vmap=False)
def cross(inputs: Any, name: str | None = None) -> Any:
    """For each row, every way to join one item of each input with "_X_". Inputs are dense, sparse or ragged matrices.

    >>> tf.ragged.cross([tf.ragged.constant([["a", "b"], []]), tf.constant([[1], [2]])])
    <tf.RaggedTensor [[b'a_X_1', b'b_X_1'], []]>
    """
    return crossed(inputs, "_X_")


@op(vmap=False)
def cross_hashed(inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None) -> Any:
    """Like `cross`, with TensorFlow's int64 hash of each combination, modulo `num_buckets` if that is above 0."""
    items, result = _combinations(inputs)
    if as_int(num_buckets) < 0:
        raise InvalidArgumentError("num_buckets cannot be negative")
    hashes = np.full(len(result.flat), (_DEFAULT_HASH_KEY if hash_key is None else hash_key) % 2**64, np.uint64)
    for item in items:
        words = (
            kernels.farm_hashes(item) if isinstance(item, StringArray) else item.long().cpu().numpy().view(np.uint64)
        )
        hashes = kernels.chain_hashes(hashes, words)
    hashes %= np.uint64(as_int(num_buckets) or 2**63 - 1)
    return assemble(result.with_flat(torch.from_numpy(hashes.view(np.int64))))
