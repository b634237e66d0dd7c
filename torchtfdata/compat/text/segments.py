"""From the tokens of some segments to a model's input: trimming, joining and padding. The first axis is the batch."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, concatenate, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.ragged.layout import Layout, Rows, layout_of, on_one_device, positive_axis
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata.ragged import boolean_mask


def batch_of(value: Any) -> Layout:
    """With a level for every axis after the first."""
    layout = layout_of(value)
    if layout.rank < 2:
        raise ValueError(f"expected a batch of lists of tokens, but got {layout.rank} axes")
    return layout.deepened(layout.rank - 1).loosened()


class _Trimmer(abc.ABC):
    """Keeps the first items of each segment, so that an example has at most `max_seq_length` along `axis`."""

    def __init__(self, max_seq_length: Any, axis: int = -1) -> None:
        self._budget, self._axis = max_seq_length, axis

    @abc.abstractmethod
    def _ahead(self, lengths: torch.Tensor, segment: int, places: torch.Tensor) -> torch.Tensor:
        """For the items at `places` of a segment: how many of each segment's `lengths` are kept before it is."""

    @op(vmap=False)
    def generate_mask(self, segments: Sequence[Any]) -> list[Any]:
        """For each segment, which items along `axis` are kept."""
        layouts = list(on_one_device(*map(batch_of, segments)))
        axes = [positive_axis(self._axis, layout.rank) for layout in layouts]
        rows = [layout.merged(1, axis).levels[0] for layout, axis in zip(layouts, axes)]
        lengths = torch.stack([each.lengths for each in rows], 1)
        budgets = to_device(convert(self._budget), lengths.device).reshape(-1).expand(len(lengths))
        masks = []
        for segment, (layout, axis, own) in enumerate(zip(layouts, axes, rows)):
            kept = self._ahead(lengths[own.ids()], segment, own.ranges()[:, None]).sum(1) < budgets[own.ids()]
            masks.append(assemble(Layout(kept, layout.levels[:axis], layout.splits_dtype)))
        return masks

    def trim(self, segments: Sequence[Any]) -> list[Any]:
        return [boolean_mask(segment, mask) for segment, mask in zip(segments, self.generate_mask(segments))]


class WaterfallTrimmer(_Trimmer):
    """Gives the first segment all that it needs, then the second, and so on."""

    def _ahead(self, lengths: torch.Tensor, segment: int, places: torch.Tensor) -> torch.Tensor:
        return torch.cat([lengths[:, :segment], places], 1)


class RoundRobinTrimmer(_Trimmer):
    """Gives the segments one item each in turn.

    >>> tf.compat.text.RoundRobinTrimmer(3).trim([tf.ragged.constant([[1, 2, 3]]), tf.ragged.constant([[4, 5]])])
    [<tf.RaggedTensor [[1, 2]]>, <tf.RaggedTensor [[4]]>]
    """

    def _ahead(self, lengths: torch.Tensor, segment: int, places: torch.Tensor) -> torch.Tensor:
        return lengths.minimum(places + (torch.arange(lengths.shape[1], device=places.device) < segment))


class ShrinkLongestTrimmer(_Trimmer):
    """Takes one item at a time from the longest segment, or the first of the longest."""

    def _ahead(self, lengths: torch.Tensor, segment: int, places: torch.Tensor) -> torch.Tensor:
        return lengths.minimum(places + (torch.arange(lengths.shape[1], device=places.device) > segment))


def _ids_of(segments: Sequence[Any]) -> list[Layout]:
    layouts = list(on_one_device(*map(batch_of, segments)))
    if not layouts or any(layout.flat.dtype not in (torch.int32, torch.int64) for layout in layouts):
        raise ValueError("segments must be a list of int32 or int64 tensors, and not empty")
    if len({(len(layout), layout.rank, layout.flat.dtype) for layout in layouts}) > 1:
        raise ValueError("the segments must have one dtype, one rank and one batch size")
    return layouts


def _joined(parts: list[tuple[int, Layout]]) -> tuple[Any, Any]:
    """The parts of each example end to end, and for each token the number that its part comes with."""
    first = parts[0][1]
    lengths = [torch.cat([part.levels[depth].lengths for _, part in parts]) for depth in range(len(first.levels))]
    levels = list(map(Rows.of_lengths, lengths))
    order = torch.arange(len(first) * len(parts)).reshape(len(parts), -1).T.reshape(-1)
    flats = [part.flat for _, part in parts], [torch.full_like(part.flat, number) for number, part in parts]
    by_example = (
        Layout(torch.cat(flat), levels).take(order).under(Rows.even(len(first), len(parts), first.device))
        for flat in flats
    )
    tokens, numbers = (assemble(each.merged(1, 2), first.splits_dtype) for each in by_example)
    return tokens, numbers


@op(vmap=False)
def combine_segments(segments: Sequence[Any], start_of_sequence_id: Any, end_of_segment_id: Any) -> tuple[Any, Any]:
    """One id, then each segment followed by the other; and each token's segment number.

    >>> tf.compat.text.combine_segments([tf.ragged.constant([[5, 6]]), tf.ragged.constant([[7]])], 101, 102)
    (<tf.RaggedTensor [[101, 5, 6, 102, 7, 102]]>, <tf.RaggedTensor [[0, 0, 0, 0, 1, 1]]>)
    """
    layouts = _ids_of(segments)
    first, ones = layouts[0], Rows(torch.arange(len(layouts[0]) + 1, device=layouts[0].device))
    start, end = (
        Layout(first.flat.new_full([len(first)], as_int(mark)), [ones] * len(first.levels), first.splits_dtype)
        for mark in (start_of_sequence_id, end_of_segment_id)
    )
    return _joined([(0, start), *((number, part) for number, layout in enumerate(layouts) for part in (layout, end))])


@op(vmap=False)
def concatenate_segments(segments: Sequence[Any]) -> tuple[Any, Any]:
    """The segments end to end, and each token's segment number."""
    return _joined(list(enumerate(_ids_of(segments))))


@op(vmap=False)
def pad_model_inputs(input: Any, max_seq_length: Any, pad_value: Any = 0) -> tuple[Any, Any]:
    """Each example's tokens cut or padded to one length, and a mask of their dtype that is 1 for real tokens.

    The axes after the first are made into one. A vector is one example.
    """
    tokens, length = layout_of(input), as_int(max_seq_length)
    if not tokens.rank or not isinstance(tokens.flat, torch.Tensor):
        raise TypeError("pad_model_inputs takes lists of numbers")
    steps = torch.arange(length, device=tokens.device)
    if tokens.rank == 1:
        flat, places, real = tokens.flat, steps, steps < len(tokens)
    else:
        rows = tokens.merged(1, tokens.rank - 1).deepened(1)
        flat, places, real = rows.flat, rows.levels[0].starts[:, None] + steps, steps < rows.levels[0].lengths[:, None]
    padded = concatenate([flat, convert(pad_value, flat.dtype).reshape(1)])[places.where(real, len(flat))]
    return padded, real.to(flat.dtype)
