"""`Layout`: a dense or ragged tensor taken apart, which is the form that ragged routines work on."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from torchtfdata._values.call import probe_size
from torchtfdata._values.convert import concatenate, convert, rearrange
from torchtfdata._values.devices import HOST, common_device, device_of, to_device, together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray


class Rows(NamedTuple):
    """How one axis groups the items below it: int64 `splits`, and the length of every row if that is declared."""

    splits: torch.Tensor
    uniform: int | None = None

    @classmethod
    def of_lengths(cls, lengths: torch.Tensor, uniform: int | None = None) -> Rows:
        return cls(torch.constant_pad_nd(lengths.cumsum(0, dtype=torch.int64), (1, 0)), uniform)

    @classmethod
    def of_ids(cls, ids: torch.Tensor, nrows: int) -> Rows:
        return cls.of_lengths(torch.bincount(ids, minlength=nrows))

    @classmethod
    def even(cls, nrows: int, length: int, device: Any = None) -> Rows:
        return cls(torch.arange(nrows + 1, device=device) * length, length)

    @property
    def nrows(self) -> int:
        return len(self.splits) - 1

    @property
    def starts(self) -> torch.Tensor:
        return self.splits[:-1]

    @property
    def lengths(self) -> torch.Tensor:
        return self.splits.diff()

    def longest(self) -> int:
        if self.uniform is not None:
            return self.uniform
        return int(self.lengths.max()) if self.nrows else 0

    def ids(self) -> torch.Tensor:
        """Each item's row."""
        return torch.repeat_interleave(self.lengths)

    def ranges(self, starts: torch.Tensor | None = None, step: int = 1) -> torch.Tensor:
        """For each item, its row's entry in `starts` (or 0) plus `step` times its position in the row."""
        shifts = -self.starts * step if starts is None else starts - self.starts * step
        spread = shifts.repeat_interleave(self.lengths)
        return spread.add_(torch.arange(len(spread), device=spread.device), alpha=step)

    def same_as(self, other: Rows) -> bool:
        return self.splits is other.splits or torch.equal(*together(self.splits, other.splits))


def take(values: Any, index: torch.Tensor) -> Any:
    """Rows of a converted tensor or string array, at a vector of positions."""
    if isinstance(values, StringArray):
        return values.select(index.cpu().numpy())
    return rearrange(values, lambda tensor: tensor.index_select(0, to_device(index, tensor.device)))


def zero_of(values: Any) -> Any:
    """The scalar that pads converted `values` by default."""
    return StringArray.full(()) if isinstance(values, StringArray) else values.new_zeros(())


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


class Layout:
    """Converted `flat` values, grouped by `levels` from the outermost in. With no levels it is a dense tensor."""

    __slots__ = ("flat", "levels", "splits_dtype")

    def __init__(self, flat: Any, levels: Sequence[Rows] = (), splits_dtype: torch.dtype = torch.int64) -> None:
        self.flat = flat
        self.levels = tuple(levels)
        self.splits_dtype = splits_dtype

    def __len__(self) -> int:
        return self.levels[0].nrows if self.levels else len(self.flat)

    @property
    def rank(self) -> int:
        return len(self.levels) + self.flat.ndim

    @property
    def device(self) -> Any:
        return self.levels[0].splits.device if self.levels else getattr(self.flat, "device", None)

    @property
    def inner(self) -> Layout:
        """The items of all rows."""
        return self.below(1)

    def below(self, depth: int) -> Layout:
        return Layout(self.flat, self.levels[depth:], self.splits_dtype)

    def under(self, *levels: Rows) -> Layout:
        """These rows, grouped by further `levels`."""
        return Layout(self.flat, (*levels, *self.levels), self.splits_dtype)

    def with_flat(self, flat: Any) -> Layout:
        """Other values in the same rows, which follow them to their device."""
        layout = Layout(flat, self.levels, self.splits_dtype)
        return layout.to(device_of(flat)) if self.levels and self.device != device_of(flat) else layout

    def to(self, device: torch.device) -> Layout:
        levels = [rows._replace(splits=to_device(rows.splits, device)) for rows in self.levels]
        return Layout(to_device(self.flat, device), levels, self.splits_dtype)

    def deepened(self, depth: int) -> Layout:
        """The same values with at least `depth` levels: dense axes become uniform levels."""
        flat, levels = self.flat, list(self.levels)
        while len(levels) < depth:
            nrows, length, *rest = flat.shape
            levels.append(Rows.even(nrows, length, self.device))
            flat = flat.reshape((nrows * length, *rest))
        return Layout(flat, levels, self.splits_dtype)

    def flattened(self, depth: int) -> Layout:
        """Undoes `deepened`: the levels past `depth`, which must be uniform, become dense axes."""
        flat = self.flat
        for rows in reversed(self.levels[depth:]):
            flat = flat.reshape((rows.nrows, rows.uniform, *tuple(flat.shape)[1:]))
        return Layout(flat, self.levels[:depth], self.splits_dtype)

    def loosened(self) -> Layout:
        """With no level declared uniform."""
        return Layout(self.flat, [Rows(rows.splits) for rows in self.levels], self.splits_dtype)

    def take(self, index: torch.Tensor) -> Layout:
        """The rows at `index`."""
        levels, index = [], to_device(index, device_of(self.flat))
        for rows in self.levels:
            levels.append(Rows.of_lengths(rows.lengths[index], rows.uniform))
            index = levels[-1].ranges(rows.splits[index])
        return Layout(take(self.flat, index), levels, self.splits_dtype)

    def between(self, start: int, stop: int) -> Layout:
        """A run of rows, with no copy of the values."""
        levels = []
        for rows in self.levels:
            splits = rows.splits[start : stop + 1]
            start, stop = int(splits[0]), int(splits[-1])
            levels.append(Rows(splits - start, rows.uniform))
        rows_of = self.flat.select if isinstance(self.flat, StringArray) else self.flat.__getitem__
        return Layout(rows_of(slice(start, stop)), levels, self.splits_dtype)

    def bounding_shape(self) -> list[int]:
        """While `element_spec` probes, ragged axes take the size that marks them as unknown."""
        longest = [(rows.uniform is None and probe_size()) or rows.longest() for rows in self.levels]
        return [len(self), *longest, *tuple(self.flat.shape)[1:]]

    def coordinates(self) -> list[torch.Tensor]:
        """For the first axis and each level, where each row of `flat` lies along it."""
        found = [torch.arange(len(self), device=self.device)]
        for rows in self.levels:
            ids = rows.ids()
            found = [*[axis[ids] for axis in found], rows.ranges()]
        return found

    def merged(self, outer: int, inner: int) -> Layout:
        """With the axes from `outer` to `inner` made into one."""
        depth = len(self.levels)
        if outer > depth:
            sizes = list(self.flat.shape)
            sizes[outer - depth : inner - depth + 1] = [math.prod(sizes[outer - depth : inner - depth + 1])]
            return self.with_flat(self.flat.reshape(sizes))
        deep = self.deepened(inner)
        if outer == 0:
            return deep.below(inner)
        splits, uniform = deep.levels[outer - 1]
        for rows in deep.levels[outer:inner]:
            splits = rows.splits[splits]
            uniform = None if uniform is None or rows.uniform is None else uniform * rows.uniform
        return deep.below(inner).under(*deep.levels[: outer - 1], Rows(splits, uniform))

    def padded(self, default: Any, shape: Sequence[int]) -> Any:
        """A dense tensor of `shape`: longer rows are cut, and shorter ones filled with converted `default`."""
        same_inner = tuple(shape[len(self.levels) + 1 :]) == tuple(self.flat.shape)[1:]
        layout = self if same_inner else self.deepened(self.rank - 1)
        outer, inner = shape[: len(layout.levels) + 1], tuple(layout.flat.shape)[1:]
        if default.ndim > len(inner):
            raise InvalidArgumentError(f"a default_value of shape {list(default.shape)} cannot fill {list(inner)}")
        size, count = math.prod(outer), len(layout.flat)
        target, outside = torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.bool)
        for position, limit in zip(layout.coordinates(), outer):
            target, outside = target * limit + position, outside | (position >= limit)
        source = torch.full((size + 1,), count, device=self.device)  # The spare slot takes what is cut.
        source[target.masked_fill(outside, size)] = torch.arange(count, device=self.device)
        filler = rearrange(default, lambda tensor: tensor.expand(1, *inner))
        return take(concatenate([layout.flat, filler]), source[:size]).reshape(tuple(shape))

    def to_list(self) -> list[Any]:
        items = self.flat.tolist()
        for rows in reversed(self.levels):
            bounds = rows.splits.tolist()
            items = [items[a:b] for a, b in itertools.pairwise(bounds)]
        return items


def on_one_device(*layouts: Layout) -> Sequence[Layout]:
    """On the host if any holds strings, else on the accelerator that one of them is on."""
    device = common_device([layout.flat for layout in layouts])
    if device is HOST:
        return layouts
    return [layout.to(HOST if any(isinstance(x.flat, StringArray) for x in layouts) else device) for layout in layouts]


def layout_of(value: Any, dtype: Any = None, hint: Any = None) -> Layout:
    """Takes a `RaggedTensor` apart, or converts anything else as `convert` does."""
    levels, splits_dtype = [], torch.int64
    while hasattr(type(value), "nested_row_splits"):
        splits_dtype = value.row_splits.dtype
        levels.append(Rows(convert(value.row_splits).long(), value.uniform_length))
        value = value.values
    return Layout(convert(value, dtype, hint), levels, splits_dtype)
