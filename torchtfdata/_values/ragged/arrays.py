"""What `tf.concat`, `tf.gather` and their like do when an argument is ragged.

These take ragged or dense values and return plain ones, for use inside an `@op`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._values.convert import as_int, as_ints, concatenate, convert, convert_all, rearrange
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.broadcast import broadcast
from torchtfdata._values.ragged.indexing import select
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, on_one_device, positive_axis, take
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble


def any_ragged(*values: Any) -> bool:
    return any(type(value) is RaggedTensor for value in values)


def layouts_of(values: Sequence[Any]) -> list[Layout]:
    """Values that must share a dtype."""
    flats = convert_all([value.flat_values if any_ragged(value) else value for value in values])
    splits_dtypes = {value.row_splits.dtype for value in values if any_ragged(value)}
    dtype = splits_dtypes.pop() if len(splits_dtypes) == 1 else torch.int64
    levels = [layout_of(value).levels if any_ragged(value) else () for value in values]
    return list(on_one_device(*[Layout(flat, own, dtype) for flat, own in zip(flats, levels)]))


def concat(values: Sequence[Any], axis: Any) -> Any:
    parts = _of_one_rank(values)
    axis = positive_axis(as_int(axis), parts[0].rank)
    return assemble(parts[0] if len(parts) == 1 else _joined(parts, axis, stacking=False))


def stack(values: Sequence[Any], axis: Any = 0) -> Any:
    """`tf.ragged.stack`: dense values of different sizes make a ragged result."""
    parts = _of_one_rank(values)
    stacked = _joined(parts, positive_axis(as_int(axis), parts[0].rank + 1), stacking=True)
    return assemble(stacked, torch.int32 if parts[0].rank == 1 else None)  # As TensorFlow, for vectors alone.


def _of_one_rank(values: Sequence[Any]) -> list[Layout]:
    parts = layouts_of(values if isinstance(values, (list, tuple)) else [values])
    if len({part.rank for part in parts}) != 1:
        raise ValueError(f"expected some tensors of one rank, but got ranks {[part.rank for part in parts]}")
    return parts


def _joined(parts: list[Layout], axis: int, stacking: bool) -> Layout:
    first, depth = parts[0], max(len(part.levels) for part in parts)
    if not depth and axis >= first.rank - 1 and not (stacking and (first.rank, axis) == (1, 0)):
        flats = [rearrange(x.flat, lambda tensor: tensor.unsqueeze(axis)) if stacking else x.flat for x in parts]
        return first.with_flat(_concatenated(flats, axis))
    parts = [part.deepened(max(depth, min(first.rank - 1, 1))) for part in parts]
    if axis == 0:
        counts = Rows.of_lengths(torch.tensor([len(part) for part in parts], device=first.device))
        return end_to_end(parts).under(counts) if stacking else end_to_end(parts)
    if len({len(part) for part in parts}) > 1:
        raise InvalidArgumentError(f"the tensors have different numbers of rows: {[len(part) for part in parts]}")
    if axis == 1:
        order = torch.arange(len(parts) * len(first), device=first.device).reshape(len(parts), len(first))
        woven = end_to_end(parts).take(order.T.reshape(-1))
        grouped = woven.under(Rows(Rows.even(len(first), len(parts), first.device).splits))
        return grouped if stacking else grouped.merged(1, 2)
    rows = parts[0].levels[0]
    if not all(rows.same_as(part.levels[0]) for part in parts):
        raise InvalidArgumentError("the tensors' rows must have equal lengths along the axes before the joined one")
    return _joined([part.inner for part in parts], axis - 1, stacking).under(Rows(rows.splits))


def _concatenated(flats: list[Any], axis: int) -> Any:
    if len({(*tuple(flat.shape)[:axis], *tuple(flat.shape)[axis + 1 :]) for flat in flats}) > 1:
        raise InvalidArgumentError(f"cannot join values of shapes {[list(flat.shape) for flat in flats]}")
    return concatenate(flats, axis)


def end_to_end(parts: Sequence[Layout]) -> Layout:
    """The rows of all `parts`, which have equally many levels."""
    by_level = zip(*[part.levels for part in parts])
    levels = [Rows.of_lengths(torch.cat([rows.lengths for rows in level])) for level in by_level]
    return Layout(_concatenated([part.flat for part in parts], 0), levels, parts[0].splits_dtype)


def gather(params: Any, indices: Any, axis: Any = None, batch_dims: int = 0) -> Any:
    source, picks = on_one_device(layout_of(params), layout_of(indices, hint=torch.int64))
    if picks.flat.dtype not in (torch.int32, torch.int64):
        raise InvalidArgumentError("indices must be int32 or int64")
    batch_dims = batch_dims + picks.rank if batch_dims < 0 else batch_dims
    axis = batch_dims if axis is None else positive_axis(as_int(axis), source.rank)
    if not 0 <= batch_dims <= min(axis, picks.rank, source.rank - 1):
        raise ValueError(f"batch_dims {batch_dims} does not fit axis {axis} and ranks {source.rank} and {picks.rank}")
    dtype = source.splits_dtype if source.levels else picks.splits_dtype
    if axis == 0:
        return assemble(_picked(source, picks, _checked(picks.flat.long(), len(source))), dtype)

    deep = source.deepened(axis)
    # One entry of `picks` for each batch, as rows of a layout whose outer levels are set aside.
    batches = picks.deepened(max(batch_dims - 1, 0))
    if batch_dims and not (
        len(picks) == len(source) and all(a.same_as(b) for a, b in zip(deep.levels[: batch_dims - 1], batches.levels))
    ):
        raise ValueError("params and indices have different batch shapes")
    batches = batches.below(batch_dims - 1) if batch_dims else _with_new_axis(picks, 0)
    owners = torch.arange(len(batches), device=deep.device)
    for rows in (Rows.even(1, len(deep), deep.device), *deep.levels)[batch_dims:axis]:
        owners = owners.repeat_interleave(rows.lengths)
    picks, rows = batches.take(owners), deep.levels[axis - 1]
    starts, lengths = (
        broadcast([picks, Layout(part.reshape(-1, *[1] * (picks.rank - 1)))])[1].flat
        for part in (rows.starts, rows.lengths)
    )
    result = _picked(deep.below(axis), picks, _checked(picks.flat.long(), lengths) + starts)
    outer = deep.levels[: axis - 1]
    if axis > len(source.levels) and not picks.levels:  # Only dense axes were touched.
        return assemble(result.under(*outer).flattened(len(source.levels)), dtype)
    return assemble(result.under(*outer), dtype)


def _checked(index: torch.Tensor, limit: Any) -> torch.Tensor:
    outside = (index < 0) | (index >= limit)
    if outside.any():
        raise InvalidArgumentError(f"index {int(index[outside][0])} is out of range")
    return index


def _picked(source: Layout, picks: Layout, index: torch.Tensor) -> Layout:
    """The rows of `source` at `index`, which stands in for the flat values of `picks`."""
    rows = source.take(index.reshape(-1))
    if not source.levels:
        return picks.with_flat(rows.flat.reshape((*index.shape, *tuple(rows.flat.shape)[1:])))
    if not index.ndim:
        return rows.loosened().inner
    return rows.under(*picks.with_flat(index).deepened(picks.rank - 1).levels).loosened()


def gather_nd(params: Any, indices: Any, batch_dims: int = 0) -> Any:
    source, picks = on_one_device(layout_of(params), layout_of(indices, hint=torch.int64))
    if batch_dims:
        raise ValueError("gather_nd takes no batch_dims with ragged tensors")
    if picks.flat.ndim < 1 + bool(picks.levels):
        raise ValueError("the last axis of indices must be a dense one")
    width = picks.flat.shape[-1]
    if width > source.rank:
        raise InvalidArgumentError(f"indices of {width} axes do not fit a tensor of rank {source.rank}")
    deep = source.deepened(width - 1).under(Rows.even(1, len(source), source.device))
    index = torch.zeros(picks.flat.shape[:-1], dtype=torch.int64, device=source.device)
    for rows, position in zip(deep.levels, picks.flat.unbind(-1)):
        index = rows.starts[index] + _checked(position, rows.lengths[index])
    if not index.ndim and width == 1 and deep.below(width).levels:  # TensorFlow keeps an axis for a lone index here.
        index = index[None]
    return assemble(_picked(deep.below(width), picks.with_flat(index), index), source.splits_dtype)


def boolean_mask(data: Any, mask: Any) -> Any:
    """`tf.ragged.boolean_mask`: drops items along the mask's last axis, and keeps the axes before it."""
    items, keep = on_one_device(layout_of(data), layout_of(mask, torch.bool))
    if not keep.rank:
        raise ValueError("the mask cannot be a scalar")
    depth = keep.rank - 1
    if depth >= items.rank:
        raise ValueError(f"a mask of rank {keep.rank} does not fit a tensor of rank {items.rank}")
    dtype = items.splits_dtype if items.levels else keep.splits_dtype
    ragged = bool(items.levels or keep.levels)
    items, keep = items.deepened(depth), keep.deepened(depth)
    if len(items) != len(keep) or not all(a.same_as(b) for a, b in zip(items.levels, keep.levels)):
        raise (InvalidArgumentError if ragged and depth else ValueError)("the mask's shape is not that of the data")
    kept = items.below(depth).take(keep.flat.nonzero()[:, 0]).loosened()
    if depth:
        before = Rows.of_lengths(keep.flat).splits
        outer = [Rows(rows.splits) for rows in keep.levels]
        kept = kept.under(*outer[:-1], Rows(before[outer[-1].splits]))
    return assemble(kept, dtype)


def tile(value: Any, multiples: Any) -> Any:
    layout, counts = layout_of(value), as_ints(multiples)
    if len(counts) != layout.rank or min(counts) < 0:
        raise InvalidArgumentError(f"expected {layout.rank} multiples, none of them negative, but got {counts}")
    index, levels = torch.arange(len(layout), device=layout.device).repeat(counts[0]), []
    for rows, count in zip(layout.levels, counts[1:]):
        copies = index.repeat_interleave(count)
        levels.append(Rows.of_lengths(rows.lengths[index] * count))
        index = Rows.of_lengths(rows.lengths[copies]).ranges(rows.starts[copies])
    flat = rearrange(take(layout.flat, index), lambda tensor: tensor.repeat(1, *counts[len(levels) + 1 :]))
    return assemble(Layout(flat, levels, layout.splits_dtype))


def expand_dims(value: Any, axis: Any) -> Any:
    layout = layout_of(value)
    return assemble(_with_new_axis(layout, positive_axis(as_int(axis), layout.rank + 1)))


def _with_new_axis(layout: Layout, axis: int) -> Layout:
    return select(layout, (*[slice(None)] * axis, None))


def squeeze(value: Any, axis: Any) -> Any:
    layout = layout_of(value)
    if axis is None:
        raise ValueError("squeezing a ragged tensor needs an axis")
    for chosen in sorted({positive_axis(each, layout.rank) for each in as_ints(axis)}, reverse=True):
        lengths = layout.deepened(chosen).levels[chosen - 1].lengths if chosen else torch.tensor(len(layout))
        if (lengths != 1).any():
            raise InvalidArgumentError(f"cannot squeeze axis {chosen}, whose size is not 1")
        layout = layout.merged(chosen - 1, chosen) if chosen else select(layout, 0)
    return assemble(layout)


def reverse(value: Any, axis: Any) -> Any:
    layout = layout_of(value)
    axes = {positive_axis(each, layout.rank) for each in as_ints(axis)}
    return assemble(select(layout, [slice(None, None, -1 if each in axes else None) for each in range(layout.rank)]))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if (x is None) != (y is None):
        raise ValueError("give both x and y, or neither")
    chosen = layout_of(condition)
    if x is None:
        chosen = chosen.deepened(chosen.rank - 1)
        return torch.stack(chosen.coordinates(), 1)[chosen.flat.bool()]
    chosen, first, second = broadcast([chosen, *layouts_of([x, y])])
    both = concatenate([first.flat.reshape((-1,)), second.flat.reshape((-1,))])
    positions = torch.arange(len(both), device=chosen.flat.device).tensor_split([first.flat.numel()])
    index = torch.where(chosen.flat, positions[0].reshape(first.flat.shape), positions[1].reshape(second.flat.shape))
    return assemble(chosen.with_flat(take(both, index.reshape(-1)).reshape(tuple(index.shape))))


def split(value: Any, num_or_size_splits: Any, axis: Any = 0) -> list[Any]:
    """Along the first axis or a uniform one."""
    layout, sizes = layout_of(value), convert(num_or_size_splits).tolist()
    axis = positive_axis(as_int(axis), layout.rank)
    total = value.shape[axis]
    if total is None:
        raise ValueError("cannot split along a ragged axis")
    if isinstance(sizes, int):
        sizes = [total // sizes] * sizes
    elif sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = total - sum(sizes) - 1
    if sum(sizes) != total or min(sizes) < 0:
        raise InvalidArgumentError(f"cannot split an axis of size {total} by {num_or_size_splits}")
    bounds = Rows.of_lengths(torch.tensor(sizes)).splits.tolist()
    return [assemble(select(layout, (*[slice(None)] * axis, slice(a, b)))) for a, b in itertools.pairwise(bounds)]


def size(value: Any) -> int:
    return math.prod(value.flat_values.shape)
