"""Pictures that have not been made yet. `recipes.h` takes all their steps a line at a time, in one pass through memory.

A chunk's column may hold a recipe in place of values, and operations add steps to it until one needs the pixels.
No step can fail, so putting it off moves no error. A size or an amount is one number, or an array with an entry for
each index of the first axes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._ops.arrays.formulas import Formula, is_in_reach, is_watched
from torchtfdata._values.chunks.columns import Column, Listed, Stacked
from torchtfdata._values.memory import empty

pixels: Any = native.load("pixels")

SOURCE, CHOICE, WINDOW, CHANNELS, FORMULA, BILINEAR, REGION, RESAMPLE, CONTRAST, SATURATION, HUE = range(11)
_MOST_NODES = 200  # In a tree, which doubles with each pair of branches.
_LONGEST_LINE = 1 << 24


def runs_natively(images: Any) -> bool:
    """Whether C may read the tensor's memory."""
    return pixels is not None and is_in_reach(images) and images.numel() > 0 and not is_watched()


def one_or_each(numbers: Any) -> Any:
    """An int, if all are equal."""
    if type(numbers) is not np.ndarray:
        return int(numbers)
    values = numbers.tolist()
    return values[0] if values.count(values[0]) == len(values) else numbers


class _Node:
    """A step for `count` pictures. `numbers` are as its function in C takes them, and `held` keeps their memory."""

    __slots__ = (
        "channels", "count", "dtype", "formula", "held", "inputs", "is_costly", "is_used", "kind", "made", "nodes",
        "numbers", "size",
    )  # fmt: skip

    def __init__(
        self,
        kind: int,
        form: tuple[int, Sequence[Any], int, torch.dtype],
        numbers: Sequence[Any],
        inputs: Sequence[_Node] = (),
        held: Any = None,
    ) -> None:
        self.count, self.size, self.channels, self.dtype = form
        self.kind, self.numbers, self.inputs, self.held = kind, numbers, inputs, held
        self.formula, self.is_used, self.is_costly, self.nodes = b"", False, kind > CHANNELS, 1
        self.made: Any = None
        for node in inputs:
            # Pictures that are read twice would be made twice. Each choice reads its own.
            if node.nodes > _MOST_NODES or (node.is_used and node.is_costly and kind != CHOICE):
                node.make()
            node.is_used |= kind != CHOICE
            self.is_costly, self.nodes = self.is_costly or node.is_costly, self.nodes + node.nodes

    @property
    def is_uniform(self) -> bool:
        return type(self.size[0]) is type(self.size[1]) is int

    def picks(self, pictures: Iterable[int]) -> list[tuple[_Node, int]]:
        """For each, the step that makes it and its place there. So choices among choices make the tree no deeper."""
        return [self.held[at] for at in pictures] if self.kind == CHOICE else [(self, at) for at in pictures]

    def choice(self, picks: list[tuple[_Node, int]], size: Sequence[Any]) -> _Node:
        """Of pictures like this one's."""
        inputs = list({node: None for node, _ in picks})
        return _Node(CHOICE, (len(picks), size, self.channels, self.dtype), (), inputs, picks)

    def tree(self) -> tuple[Any, ...]:
        if self.kind == CHOICE and not self.numbers:
            numbering = {node: number for number, node in enumerate(self.inputs)}
            self.numbers = tuple(np.array([(numbering[node], at) for node, at in self.held]).T)
        if self.kind == SOURCE and not self.numbers:
            self.numbers = _layout(self.made)
        numbers = tuple([self._packed(x) if type(x) is np.ndarray else x for x in (*self.size, *self.numbers)])
        return self.kind, self.channels, self.dtype.itemsize, numbers, self.formula, [n.tree() for n in self.inputs]

    def _packed(self, each: np.ndarray) -> bytes:
        each = each.astype(np.float64 if each.dtype.kind == "f" else np.int64, copy=False)
        return (each if each.size == self.count else each.repeat(self.count // each.size)).tobytes()

    def make(self) -> Any:
        """A tensor with axes for the pictures; a list if their sizes differ. From then on it is their source."""
        if self.made is None:
            if self.is_uniform:
                made: Any = empty((self.count, *self.size, self.channels), self.dtype)
                addresses = made.data_ptr()
            else:
                made = [empty((*size, self.channels), self.dtype) for size in self.sizes().tolist()]
                addresses = np.array([each.data_ptr() for each in made], np.int64).tobytes()
            pixels.make(self.tree(), self.count, addresses)
            self.made, self.kind, self.numbers, self.inputs, self.held = made, SOURCE, (), (), None
            self.is_costly, self.nodes = False, 1
        return self.made

    def sizes(self) -> np.ndarray:
        sizes = np.empty((self.count, 2), np.int64)
        sizes[:, 0], sizes[:, 1] = self.size
        return sizes


def _layout(made: Any) -> Sequence[Any]:
    if type(made) is list:
        layouts = [(each.data_ptr(), *each.stride()) for each in made]
        address, *steps = layouts[0] if len(made) == 1 else np.array(layouts, np.int64).T
        return address, 0, *steps
    return _strided(made, made.shape[:-3], made.stride())


def _strided(tensor: torch.Tensor, lead: Sequence[int], steps: Sequence[int]) -> Sequence[Any]:
    """A source's numbers, for pictures along the axes `lead`."""
    axes = [(size, step) for size, step in zip(lead, steps) if size > 1] or [(1, 0)]
    if all(step == size * inner for (_, step), (size, inner) in itertools.pairwise(axes)):
        return tensor.data_ptr(), axes[-1][1], *steps[-3:]
    places = sum(np.ix_(*[np.arange(size, dtype=np.int64) * step for size, step in axes]))
    return tensor.data_ptr() + np.ravel(places) * tensor.itemsize, 0, *steps[-3:]


class Recipe:
    """The values of some elements. Each has the axes `lead`, a height, a width, and channels unless it `is_flat`.

    If sizes differ, an element is one picture.
    """

    __slots__ = ("is_flat", "lead", "node")

    def __init__(self, node: _Node, lead: tuple[int, ...] = (), is_flat: bool = False) -> None:
        self.node, self.lead, self.is_flat = node, lead, is_flat

    @staticmethod
    def of(value: Any, is_flat: bool = False) -> Recipe | None:
        """A column, or a tensor as the only element; None if it is not for C."""
        if type(value) is Recipe:
            return value
        if isinstance(value, Column) and (pending := value.pending) is not None and pending.is_flat == is_flat:
            return pending
        if type(value) is Listed:
            return _of_rows(value.items, is_flat)
        tensor = value.values if type(value) is Stacked else value
        if not runs_natively(tensor) or tensor.itemsize > 8:
            return None
        tensor, first = tensor.unsqueeze(-1) if is_flat else tensor, int(type(value) is Stacked)
        if tensor.ndim < 3 + first or (shape := tensor.shape)[-2] * shape[-1] > _LONGEST_LINE:
            return None
        node = _Node(SOURCE, (math.prod(shape[:-3]), shape[-3:-1], shape[-1], tensor.dtype), ())
        node.made = tensor
        return Recipe(node, tuple(shape[first:-3]), is_flat)

    # What columns ask.

    @property
    def count(self) -> int:
        return self.node.count // math.prod(self.lead)

    @property
    def dtype(self) -> torch.dtype:
        return self.node.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """That of an element."""
        return (*self.lead, *self.node.size) if self.is_flat else (*self.lead, *self.node.size, self.node.channels)

    @property
    def is_made(self) -> bool:
        return self.node.made is not None

    def column(self) -> Column:
        return (Stacked if self.node.is_uniform else Listed).later(self)

    def compute(self, out: torch.Tensor | None = None) -> Any:
        """A tensor with an axis for the elements, which may be the contiguous `out`; a list if their sizes differ."""
        node = self.node
        if out is None and not node.is_uniform:
            made = node.make()
            return [x[(*[None] * len(self.lead), ..., 0 if self.is_flat else slice(None))] for x in made]
        if out is None and type(node.made) is not list:
            return node.make().reshape(self.count, *self.shape)
        out = empty((self.count, *self.shape), node.dtype) if out is None else out
        pixels.make(node.tree(), node.count, out.data_ptr())
        return out

    def taken(self, rows: np.ndarray) -> Column:
        each = math.prod(self.lead)
        return self.chosen(rows if each == 1 else (rows[:, None] * each + np.arange(each)).ravel(), self.lead).column()

    def joined(self, columns: Sequence[Column]) -> Column | None:
        """The elements of all `columns`, of which this is one, if they are of one kind."""
        parts: list[Any] = [Recipe.of(column, self.is_flat) for column in columns]
        return whole.column() if (whole := self.chain(parts)) else None

    # Steps.

    def chain(self, parts: Sequence[Recipe | None]) -> Recipe | None:
        """All their pictures in order, if they are of this one's kind."""
        node, kind = self.node, (self.lead, self.is_flat, self.node.channels, self.dtype)
        if not all(x and (x.lead, x.is_flat, x.node.channels, x.dtype) == kind for x in parts):
            return None
        nodes = [part.node for part in parts if part]
        size = node.size
        if not all(other.is_uniform for other in nodes) or any(tuple(other.size) != tuple(size) for other in nodes):
            if math.prod(self.lead) > 1:
                return None
            size = [*map(one_or_each, np.concatenate([other.sizes() for other in nodes]).T)]
        picks = [pick for other in nodes for pick in other.picks(range(other.count))]
        return Recipe(node.choice(picks, size), self.lead, self.is_flat)

    def chosen(self, pictures: np.ndarray, lead: tuple[int, ...]) -> Recipe:
        node = self.node
        size = [side if type(side) is int else one_or_each(side[pictures]) for side in node.size]
        return Recipe(node.choice(node.picks(pictures.tolist()), size), lead, self.is_flat)

    def then(self, kind: int, numbers: Sequence[Any], size: Any = None, dtype: Any = None, held: Any = None) -> Recipe:
        node = self.node
        form = node.count, node.size if size is None else [*map(one_or_each, size)], node.channels, dtype or node.dtype
        return Recipe(_Node(kind, form, numbers, [node], held), self.lead, self.is_flat)

    def with_channels(self, count: int, first: int, step: int, is_flat: bool = False) -> Recipe:
        node = self.node
        return Recipe(
            _Node(CHANNELS, (node.count, node.size, count, node.dtype), (first, step), [node]), self.lead, is_flat
        )

    def turned(self, turns: np.ndarray) -> Recipe | None:
        """After each element's quarter turns anticlockwise. The pictures are made, and read along other axes."""
        node, each = self.node, math.prod(self.lead)
        turns, (height, width) = turns.repeat(each), node.size
        size = [one_or_each(np.where(turns % 2, *sides)) for sides in ((width, height), (height, width))]
        if each > 1 and not type(size[0]) is type(size[1]) is int:
            return None
        address, apart, row, pixel, channel = _layout(made := node.make())
        corner = (turns > 1) * ((height - 1) * row) + (turns % 3 > 0) * ((width - 1) * pixel)
        down, across = turns.choose((row, -pixel, -row, pixel)), turns.choose((pixel, row, -pixel, -row))
        numbers = address + corner * node.dtype.itemsize, apart, down, across, channel
        return Recipe(_Node(SOURCE, (node.count, size, node.channels, node.dtype), numbers, held=made), self.lead)

    def regions(self, lead: tuple[int, ...], which: np.ndarray, size: Sequence[int], numbers: Sequence[Any]) -> Recipe:
        """float32 samples of the pictures `which`."""
        if len(which) > self.node.count and self.node.is_costly:
            self.node.make()
        form = len(which), size, self.node.channels, torch.float32
        return Recipe(_Node(REGION, form, (which, *numbers), [self.node]), lead)

    def applied(self, formula: Formula, operands: Sequence[Any]) -> Recipe | None:
        """The formula's result, if it has this one's sides. Operands are recipes, stacked columns or shared tensors."""
        operands, node = [*operands, *formula.constants], self.node
        last = (x.node.channels if type(x) is Recipe else (1, *x.shape)[-1] for x in operands)
        channels = 1 if self.is_flat else max(last)
        inputs: list[Any] = [self._operand(x, channels) for x in operands]
        if None in inputs:
            return None
        node = _Node(FORMULA, (node.count, node.size, channels, formula.dtype), (), inputs)
        node.formula = formula.instructions
        return Recipe(node, self.lead, self.is_flat)

    def _operand(self, value: Any, channels: int) -> _Node | None:
        node = self.node
        if type(value) is Recipe:
            other = value.node
            if other is not node and not (
                (value.lead, value.is_flat) == (self.lead, self.is_flat)
                and all(a is b or np.array_equal(a, b) for a, b in zip(other.size, node.size))
            ):
                return None
            if other.channels == channels:
                return other
            return value.with_channels(channels, 0, 0).node if other.channels == 1 else None
        tensor, first = (value.values, 1) if type(value) is Stacked else (value, 0)
        wanted, sizes, strides = (*self.lead, *node.size, channels), tensor.shape[first:], tensor.stride()
        missing = len(wanted) - self.is_flat - len(sizes)
        steps = [strides[0] if first else 0, *[0] * len(wanted)]
        for axis, (size, step) in enumerate(zip(sizes, strides[first:]), missing):
            if axis < 0 or (size != 1 and (type(wanted[axis]) is not int or size != wanted[axis])):
                return None
            steps[1 + axis] = 0 if size == 1 else step
        numbers = _strided(tensor, (self.count, *self.lead), steps)
        return _Node(SOURCE, (node.count, node.size, channels, tensor.dtype), numbers, held=tensor)


def _of_rows(rows: Sequence[Any], is_flat: bool) -> Recipe | None:
    first = rows[0]
    if not runs_natively(first) or first.itemsize > 8 or (extra := first.ndim + is_flat - 3) < 0:
        return None
    if not all(is_in_reach(row) and row.dtype is first.dtype and row.ndim == first.ndim for row in rows[1:]):
        return None
    shapes = [(*row.shape, 1) if is_flat else row.shape for row in rows]
    *lead, heights, widths, channels = zip(*set(shapes))
    if min(*heights, *widths) < 1 or any(set(sizes) != {1} for sizes in lead) or len(set(channels)) > 1:
        return None
    if max(widths) * channels[0] > _LONGEST_LINE:
        return None
    size = shapes[0][-3:-1] if len(heights) == 1 else [*map(one_or_each, np.array(shapes, np.int64).T[-3:-1])]
    node = _Node(SOURCE, (len(rows), size, channels[0], first.dtype), ())
    node.made = [row.view(shape[extra:]) for row, shape in zip(rows, shapes)] if extra or is_flat else list(rows)
    return Recipe(node, (1,) * extra, is_flat)
