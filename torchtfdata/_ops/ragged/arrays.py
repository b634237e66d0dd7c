"""Masking, stacking and mapping ragged tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op, probe_rule, substitute
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.indexing import select
from torchtfdata._values.ragged.layout import Rows, layout_of, on_one_device
from torchtfdata._values.ragged.partitions import index_vector
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble


@op(vmap=False)
def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Drops the items where `mask` is false. Unlike `tf.boolean_mask`, it keeps the mask's axes.

    >>> tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]])
    <tf.RaggedTensor [[1], [3, 4]]>
    """
    return ragged_arrays.boolean_mask(data, mask)


@probe_rule(boolean_mask)
def _boolean_mask_probe(data: Any, mask: Any, name: Any = None) -> Any:
    items, depth = layout_of(data), layout_of(mask).rank - 1
    items = items.deepened(depth)
    outer = [Rows(rows.splits) for rows in items.levels[:depth]]
    if outer:
        outer[-1] = Rows(outer[-1].splits.new_tensor(range(len(outer[-1].splits))) * probe_size())
    count = int(outer[-1].splits[-1]) if outer else probe_size()
    return assemble(items.below(depth).take(torch.zeros(count, dtype=torch.int64)).under(*outer))


@op(vmap=False)
def stack(values: Any, axis: Any = 0, name: str | None = None) -> Any:
    """Stacks tensors of one rank whose sizes may differ."""
    return ragged_arrays.stack(values, axis)


@op(vmap=False)
def stack_dynamic_partitions(data: Any, partitions: Any, num_partitions: Any, name: str | None = None) -> Any:
    """Row `i` holds the items of `data` whose entry in `partitions` is `i`."""
    (items, ids), count = on_one_device(layout_of(data), layout_of(partitions)), as_int(num_partitions)
    dtype = next((given.splits_dtype for given in (items, ids) if given.levels), ids.flat.dtype)
    if ids.rank:
        depth = ids.rank - 1
        if items.rank < ids.rank:
            raise ValueError(f"partitions of rank {ids.rank} do not fit data of rank {items.rank}")
        items, ids = items.deepened(depth), ids.deepened(depth)
        if len(items) != len(ids) or not all(a.same_as(b) for a, b in zip(items.levels, ids.levels)):
            raise InvalidArgumentError("the shape of partitions must begin the shape of data")
        items = items.below(depth)
    else:
        items = select(items, None).loosened()
    flat = ids.flat.reshape(-1).long() * (not probe_size())
    if ((flat < 0) | (flat >= count)).any():
        raise InvalidArgumentError(f"partitions must lie from 0 to {count - 1}")
    return assemble(items.take(flat.argsort(stable=True)).under(Rows.of_ids(flat, count)), dtype)


@deferrable
def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with each ragged argument replaced by its flat values, and gives the result their rows."""
    found: list[Any] = []

    def flat(value: Any) -> Any:
        found.append(value)
        return value.flat_values

    args, kwargs = substitute((args, kwargs), RaggedTensor, flat)
    if not found:
        return op(*args, **kwargs)
    _check_same_rows(found)
    return _with_flat_values(found[0], op(*args, **kwargs))


@op(vmap=False)
def _check_same_rows(values: list[Any]) -> None:
    first, *others = map(layout_of, values)
    for other in others:
        if (len(other.levels), len(other.flat)) != (len(first.levels), len(first.flat)):
            raise ValueError("the ragged arguments must have the same ragged_rank and number of values")
        if not all(a.same_as(b) for a, b in zip(first.levels, other.levels)):
            raise InvalidArgumentError("the ragged arguments must have the same row splits")


@op(vmap=False)
def _with_flat_values(ragged: RaggedTensor, values: Any) -> Any:
    return ragged.with_flat_values(values)


@op(vmap=False)
def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Any:
    """The row of each value."""
    vector = index_vector(convert(splits, hint=torch.int64), "splits")
    if not len(vector):
        raise ValueError("splits cannot be empty")
    ids = torch.zeros(probe_size()) if probe_size() else Rows(vector).ids()
    return ids.to(vector.dtype if out_type is None else dtypes.torch_dtype(out_type))


@op(vmap=False)
def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Any:
    """Row splits from the row of each value. Ids from `num_segments` up are left out."""
    if out_type is None:
        typed = [given for given in (segment_ids, num_segments) if isinstance(given, torch.Tensor)]
        out_type = typed[0].dtype if typed else torch.int64
    ids = index_vector(convert(segment_ids, hint=torch.int64), "segment_ids")
    count = None if num_segments is None else as_int(num_segments)
    lengths = torch.bincount(ids, minlength=count or probe_size())[:count]
    return Rows.of_lengths(lengths).splits.to(dtypes.torch_dtype(out_type))
