"""Joining strings."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import chained, one_string, rows_of, string_layout, strings_of
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, spans, splits_of
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.convert import as_int, as_ints, convert, rearrange
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata._values.ragged.broadcast import broadcast
from torchtfdata._values.ragged.indexing import select
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, positive_axis
from torchtfdata._values.ragged.tensor import RaggedTensor, assemble
from torchtfdata._values.strings import StringArray


@op(vmap=False)
def join(inputs: Any, separator: str = "", name: str | None = None) -> Any:
    """Joins the tensors in `inputs` entry by entry. They have one shape, or are scalars.

    >>> tf.strings.join(["train", ["cat", "dog"]], separator="/").tolist()
    [b'train/cat', b'train/dog']
    """
    inputs, glue = list(inputs), one_string(separator, "separator")
    if any(isinstance(item, RaggedTensor) for item in inputs):
        layouts = broadcast([layout_of(item, dtypes.string) for item in inputs])
        return assemble(layouts[0].with_flat(_zipped([layout.flat for layout in layouts], glue)))
    parts = [strings_of(item) for item in inputs]
    if len({part.shape for part in parts if part.ndim}) > 1:
        raise InvalidArgumentError(f"cannot join strings of shapes {[list(part.shape) for part in parts]}")
    return _zipped(parts, glue) if parts else StringArray.full(())


def _zipped(parts: Sequence[StringArray], glue: bytes) -> StringArray:
    shapes = {part.shape for part in parts}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def spread(part: StringArray) -> list[bytes]:
        if part.numel() == 1:
            return [part.item()] * math.prod(shape)
        return (part if part.shape == shape else rearrange(part, lambda tensor: tensor.expand(shape))).flat_list()

    return StringArray.from_list(list(map(glue.join, zip(*map(spread, parts)))), shape)


@chunk_rule(join)
def _join_chunk(inputs: Any, separator: Any = "", name: Any = None) -> Any:
    if isinstance(inputs, Column) or isinstance(separator, Column):
        return NotImplemented
    glue = one_string(separator, "separator")
    stacked = [item.values for item in inputs if type(item) is Stacked]
    varying = [item for item in inputs if type(item) is Varying]
    fixed = [item for item in inputs if not isinstance(item, (Column, RaggedTensor))]
    shapes = {part.shape[1:] for part in stacked} | {strings_of(item).shape for item in fixed}
    shapes = {tuple(shape) for shape in shapes if len(shape)}
    if len(stacked) + len(varying) + len(fixed) < len(inputs) or len(shapes) > (not varying):
        return NotImplemented
    if any(item.values.ndim > 1 or not np.array_equal(item.splits, varying[0].splits) for item in varying):
        return NotImplemented
    rank = len(next(iter(shapes), ()))

    def aligned(item: Any) -> StringArray:
        texts = strings_of(item.values if isinstance(item, (Stacked, Varying)) else item)
        if type(item) is not Stacked or texts.ndim > 1:
            return texts
        if varying:
            return texts.select(np.arange(len(texts)).repeat(np.diff(varying[0].splits)))
        return texts.reshape((-1, *[1] * rank))

    joined = _zipped([aligned(item) for item in inputs], glue)
    return Varying(joined, varying[0].splits) if varying else Stacked(joined)


def _joined_runs(texts: StringArray, bounds: list[int], joiner: Callable[[list[bytes]], bytes]) -> StringArray:
    """Joins the rows of `texts` between each pair of bounds."""
    inner = tuple(texts.shape)[1:]
    items, width = texts.flat_list(), math.prod(inner)
    runs = [items[a * width + i : b * width : width] for a, b in itertools.pairwise(bounds) for i in range(width)]
    return StringArray.from_list(list(map(joiner, runs)), (len(bounds) - 1, *inner))


def _join_segment(glue: bytes, run: list[bytes]) -> bytes:
    """TensorFlow puts no separator after the empty strings that begin a segment."""
    return glue.join(itertools.dropwhile(operator.not_, run))


def _joined_groups(items: Layout, groups: torch.Tensor, count: int, glue: bytes) -> Layout:
    """Joins the rows that share a group number. A ragged result is as long as its group's longest row."""
    if not items.levels:
        in_order = items.flat.select(groups.argsort(stable=True).numpy())
        bounds = Rows.of_ids(groups, count).splits.tolist()
        return items.with_flat(_joined_runs(in_order, bounds, functools.partial(_join_segment, glue)))
    rows = items.levels[0]
    longest = Rows.of_lengths(groups.new_zeros(count).scatter_reduce(0, groups, rows.lengths, "amax"))
    return _joined_groups(items.inner, rows.ranges(longest.starts[groups]), int(longest.splits[-1]), glue).under(
        longest
    )


@op(vmap=False)
def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Any:
    """Joins the strings along `axis`, or all of them.

    >>> tf.strings.reduce_join([["a", "b"], ["c", "d"]], axis=1, separator=" ").tolist()
    [b'a b', b'c d']
    """
    glue = one_string(separator, "separator")
    if isinstance(inputs, RaggedTensor):
        return assemble(_reduce_ragged(layout_of(inputs, dtypes.string), axis, keepdims, glue))
    texts = strings_of(inputs)
    given = range(texts.ndim - 1, -1, -1) if axis is None else as_ints(axis)
    if not all(-texts.ndim <= each < texts.ndim for each in given):
        raise OutOfRangeError(f"axis {axis} is out of range for a tensor of rank {texts.ndim}")
    axes = [each % texts.ndim for each in given]
    if len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"axis {axis} names an axis twice")
    return _reduce_dense(texts, axes, keepdims, glue)


def _reduce_dense(texts: StringArray, axes: Sequence[int], keepdims: bool, glue: bytes) -> StringArray:
    """The first of `axes` runs fastest."""
    kept = [axis for axis in range(texts.ndim) if axis not in axes]
    shape = [1 if axis in axes else size for axis, size in enumerate(texts.shape) if keepdims or axis in kept]
    order, run = [*kept, *reversed(axes)], math.prod(texts.shape[axis] for axis in axes)
    moved = StringArray(texts.data, texts.starts.transpose(order), texts.lengths.transpose(order))
    return _joined_runs(moved.reshape(-1), [run * i for i in range(math.prod(shape) + 1)], glue.join).reshape(shape)


def _reduce_ragged(texts: Layout, axis: Any, keepdims: bool, glue: bytes) -> Layout:
    if axis is None:
        rank = texts.rank + texts.flat.ndim - 1 if keepdims else 0  # TensorFlow keeps the dense inner axes twice.
        return Layout(StringArray.full([1] * rank, glue.join(texts.flat.flat_list())))
    for chosen in sorted({positive_axis(each, texts.rank) for each in as_ints(axis)}, reverse=True):
        depth = len(texts.levels)
        if chosen > depth or not depth:
            texts = texts.with_flat(_reduce_dense(texts.flat, [chosen - depth], keepdims, glue))
            continue
        rows = texts.levels[chosen - 1] if chosen else Rows.even(1, len(texts))
        joined = _joined_groups(texts.below(chosen), rows.ids(), rows.nrows, glue)
        texts = joined.under(*texts.levels[: chosen - 1]) if chosen else joined.deepened(1).inner
        if keepdims:
            texts = select(texts, (*[slice(None)] * chosen, None))
    return texts


@chunk_rule(reduce_join)
def _reduce_join_chunk(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "", name: Any = None
) -> Any:
    if isinstance(axis, Column) or isinstance(separator, Column) or not isinstance(inputs, (Stacked, Varying)):
        return NotImplemented
    texts, glue = strings_of(inputs.values), one_string(separator, "separator")
    rank = texts.ndim - isinstance(inputs, Stacked)
    axes = list(range(rank - 1, -1, -1)) if axis is None else [positive_axis(each, rank) for each in as_ints(axis)]
    if isinstance(inputs, Stacked):
        return Stacked(_reduce_dense(texts, [each + 1 for each in axes], keepdims, glue))
    if (rank, axes) != (1, [0]):
        return NotImplemented
    joined = _joined_runs(texts, inputs.splits.tolist(), glue.join)
    return Stacked(joined.reshape((-1, 1)) if keepdims else joined)


@op(vmap=False)
def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Any:
    """Row `i` joins, in order, the rows of `inputs` whose segment id is `i`."""
    texts, ids, count = strings_of(inputs), convert(segment_ids, hint=torch.int64).cpu(), as_int(num_segments)
    if tuple(texts.shape)[: ids.ndim] != ids.shape or not ids.ndim:
        raise InvalidArgumentError(f"segment_ids of shape {list(ids.shape)} do not fit {list(texts.shape)}")
    groups = ids.reshape(-1).long() * (not probe_size())
    if count < 0 or ((groups < 0) | (groups >= count)).any():
        raise InvalidArgumentError(f"segment_ids must lie from 0 to {count - 1}")
    rows = texts.reshape((len(groups), *tuple(texts.shape)[ids.ndim :]))
    return _joined_groups(Layout(rows), groups, count, one_string(separator, "separator")).flat


@op(vmap=False)
def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of `ngram_width` neighbours along the last axis; with several widths, one after the other.

    `pad_values`, a string or a (left, right) pair, pads each end by `padding_width`, or else by one less than the
    width. `preserve_short_sequences` makes one n-gram of a sequence that is too short for any.

    >>> tf.strings.ngrams(["a", "b", "c"], [1, 2], separator="_").tolist()
    [b'a', b'b', b'c', b'a_b', b'b_c']
    """
    widths, glue = as_ints(ngram_width), one_string(separator, "separator")
    if min(widths, default=1) < 1 or (padding_width is not None and padding_width < 1):
        raise ValueError("ngram_width and padding_width must be at least 1")
    if padding_width is not None and pad_values is None:
        raise ValueError("padding_width needs pad_values")
    pads = ("", "") if pad_values is None else pad_values if isinstance(pad_values, (list, tuple)) else [pad_values] * 2
    if not all(isinstance(pad, (str, bytes)) for pad in pads):
        raise TypeError("pad_values must be a string or a pair of strings")
    left, right = ([one_string(pad, "pad_values")] for pad in pads)
    texts = string_layout(data)
    padding = 0 if pad_values is None or not texts.flat.numel() else padding_width or max(widths, default=0)

    def of_sequence(words: list[bytes]) -> list[bytes]:
        found: list[bytes] = []
        for width in widths:
            padded = left * min(padding, width - 1) + words + right * min(padding, width - 1)
            found += map(glue.join, zip(*[padded[shift:] for shift in range(width)]))
        if preserve_short_sequences and words and not found:
            return [glue.join(left * padding + words + right * padding)]
        return found

    if not texts.rank:
        raise ValueError("ngrams needs a tensor of rank 1 or more")
    last = texts.levels[-1] if texts.levels else Rows.even(1, len(texts))
    sequences = Layout(texts.flat, [last]).to_list()
    if probe_size() and (last.uniform is None or texts.rank == 1):  # A made-up sequence may be too short for any.
        sequences = [[b"1"] * (probe_size() + max(widths)) for _ in sequences]
    flat, counts = chained(list(map(of_sequence, sequences)))
    if not isinstance(data, RaggedTensor):
        outer = tuple(strings_of(data).shape)[:-1]
        # With no sequence at all, the last size is what TensorFlow's reshape makes of -1.
        return flat.reshape((*outer, int(counts[0]) if len(counts) else int(max(outer) <= 1)))
    return assemble(Layout(flat, (*texts.levels[:-1], rows_of(counts)), texts.splits_dtype))


@chunk_rule(ngrams)
def _ngrams_chunk(data: Any, *args: Any, **kwargs: Any) -> Any:
    if (
        type(data) is not Varying
        or data.values.ndim != 1
        or any(isinstance(x, Column) for x in (*args, *kwargs.values()))
    ):
        return NotImplemented
    rows = RaggedTensor.unchecked(data.values, torch.from_numpy(data.splits))
    found = ngrams.operation.function(rows, *args, **kwargs)  # type: ignore[attr-defined]
    splits = found.row_splits.numpy()
    counts = np.diff(splits) * (data.lengths > 0)  # An empty sequence gets no padding when it is alone.
    return Varying(found.values.select(spans(splits[:-1], counts)), splits_of(counts))
