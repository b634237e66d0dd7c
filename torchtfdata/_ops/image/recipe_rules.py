"""Chunk rules by which the general operations add to a recipe, where they would else have its pictures made."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import encoding, formulas, joining, shaping, slicing
from torchtfdata._ops.arrays.formulas import Formula
from torchtfdata._ops.image.recipes import WINDOW, Recipe
from torchtfdata._values import indexing
from torchtfdata._values.chunks.columns import Column, Listed, Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule
from torchtfdata._values.chunks.shortcuts import require, stacked_ints, varies
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import as_int, as_ints
from torchtfdata._values.dtypes import torch_dtype
from torchtfdata._values.shapes import TensorShape

_MOST_CHANNELS, _LEAST_LINE, _LONGEST_FLAT_LINE = 4, 64, 4096
_ALL = slice(None)


def _started(value: Any) -> Recipe | None:
    """The column's recipe; a new one if it holds pictures with lines that are worth a step each."""
    if not isinstance(value, Column) or value.pending is not None:
        return getattr(value, "pending", None)
    shape = value.shape if type(value) is Stacked else getattr(type(value) is Listed and value.items[0], "shape", ())
    if len(shape) >= 3 and shape[-1] <= _MOST_CHANNELS and shape[-2] * shape[-1] >= _LEAST_LINE and shape[-3] >= 16:
        return Recipe.of(value)
    is_plane = len(shape) == 2 and min(shape) >= 2 * _LEAST_LINE and shape[1] <= _LONGEST_FLAT_LINE
    return Recipe.of(value, is_flat=True) if is_plane else None


def evaluated(formula_for: Callable[[tuple[torch.dtype, ...]], Formula | None], given: Sequence[Any]) -> Column | None:
    """A formula of the columns and tensors `given`, if they are pictures and what broadcasts to those."""
    first = next((x for x in given if isinstance(x, Column) and x.pending is not None), None)
    recipe = first.pending if first is not None else _started(first := max(given, key=_entries))
    if recipe is None:
        return None
    operands: list[Any] = []
    for value in given:
        if value is first:
            operands.append(recipe)
        elif isinstance(value, Column) and (value.pending is not None or type(value) is Listed):
            operands.append(Recipe.of(value, recipe.is_flat))
        else:
            tensor = value.values if type(value) is Stacked else plain(value)
            operands.append((value if type(value) is Stacked else tensor) if formulas.is_in_reach(tensor) else None)
    if any(x is None for x in operands) or (formula := formula_for(tuple([x.dtype for x in operands]))) is None:
        return None
    if formula.operand is not None:
        return given[formula.operand]
    return result.column() if (result := recipe.applied(formula, operands)) else None


def _entries(value: Any) -> int:
    if type(value) is Stacked:
        return math.prod(value.shape)
    return value.items[0].numel() if type(value) is Listed and type(value.items[0]) is torch.Tensor else 0


def _pending(value: Any) -> Recipe:
    require(isinstance(value, Column) and value.pending is not None)
    return value.pending


def _reshaping(function: Any, first_name: str) -> None:
    @chunk_rule(function)
    def rule(*args: Any, **kwargs: Any) -> Any:
        recipe = _pending(args[0] if args else kwargs.pop(first_name, None))
        require(not varies(args[1:], list(kwargs.values())))
        # Two made-up pictures show whether pictures of any size keep their sides.
        sizes = [recipe.node.size] if recipe.node.is_uniform else [(7, 11), (1, 1)]
        require(function is not shaping.reshape or len(sizes) == 1)
        forms = set()
        for size in sizes:
            shape = (*recipe.lead, *size, *recipe.shape[len(recipe.lead) + 2 :])
            shape = tuple(function.operation.function(torch.empty(()).expand(shape), *args[1:], **kwargs).shape)
            is_flat = shape[-3:] != (*size, recipe.node.channels)
            require(not is_flat or (recipe.node.channels == 1 and shape[-2:] == tuple(size)))
            forms.add((shape[: -3 + is_flat], is_flat))
        require(len(forms) == 1)
        return Recipe(recipe.node, *forms.pop()).column()


_reshaping(shaping.reshape, "tensor")
_reshaping(shaping.expand_dims, "input")
_reshaping(shaping.squeeze, "input")


@chunk_rule(shaping.ensure_shape)
def _ensured(x: Any, shape: Any, name: Any = None) -> Any:
    require(type(x) is Listed and not varies(shape))
    recipe, declared = Recipe.of(x), TensorShape(shape)
    require(recipe and declared.rank == len(recipe.shape))
    require(all(want is None or np.all(have == want) for have, want in zip(recipe.shape, declared)))  # type: ignore[union-attr]
    return x


def _bound(bound: Any, default: Any, size: Any) -> Any:
    if bound is None:
        return default
    at = stacked_ints(bound) if isinstance(bound, Column) else as_int(bound)
    require(np.ndim(at) == isinstance(bound, Column))
    return np.minimum(np.maximum(at + size * (at < 0), 0), size)


def _sliced(recipe: Recipe, parts: Sequence[Any]) -> Column:
    """`parts` has a slice for each side, and a slice or an int for each other axis."""
    extra = len(recipe.lead)
    for axis, part in reversed(list(enumerate(parts[:extra]))):
        if type(part) is not slice or part != _ALL:
            require(type(part) is int)
            recipe = _along_lead(recipe, axis, part)
    starts, sizes, flips = [], [], []
    for part, size in zip(parts[extra:], recipe.node.size):
        require(type(part) is slice and not varies(part.step))
        step = 1 if part.step is None else as_int(part.step)
        require(step == 1 or (step == -1 and part.start is None and part.stop is None))
        starts.append(_bound(part.start, 0, size))
        sizes.append(_bound(part.stop, size, size) - starts[-1])
        flips.append(int(step < 0))
    if not all(part.start is part.stop is None for part in parts[extra : extra + 2]) or any(flips):
        require(min(map(np.min, sizes)) > 0)
        recipe = recipe.then(WINDOW, (*[x if np.ndim(x) else int(x) for x in starts], *flips), sizes)
        require(recipe.node.is_uniform or math.prod(recipe.lead) == 1)
    for part in parts[extra + 2 :]:
        require(type(part) is int or (type(part) is slice and not varies(part.start, part.stop, part.step)))
        chosen = (whole := range(recipe.node.channels))[part]
        require(type(chosen) is int or chosen)
        if type(chosen) is int:
            recipe = recipe.with_channels(1, chosen, 0, is_flat=True)
        elif chosen != whole:
            recipe = recipe.with_channels(len(chosen), chosen.start, chosen.step)
    return recipe.column()


def _along_lead(recipe: Recipe, axis: int, index: int) -> Recipe:
    lead, index = recipe.lead[:axis] + recipe.lead[axis + 1 :], range(recipe.lead[axis])[index]
    if recipe.lead[axis] == 1:
        return Recipe(recipe.node, lead, recipe.is_flat)
    return recipe.chosen(np.arange(recipe.node.count).reshape(-1, *recipe.lead).take(index, 1 + axis).ravel(), lead)


@chunk_rule(indexing.index)
def _indexed(value: Any, key: Any) -> Any:
    parts = key if type(key) is tuple else (key,)
    if getattr(value, "pending", None) is None:  # Other keys give a view, or are those of a loop.
        require(len(parts) > 1 and type(parts[0]) is slice)
        require(type(value) is Listed or varies([(x.start, x.stop) for x in parts if type(x) is slice]))
    require((recipe := _started(value)) and all(type(x) in (int, slice) or x is Ellipsis for x in parts))
    return _sliced(recipe, indexing.spelled_out(parts, len(recipe.shape)))  # type: ignore[arg-type,union-attr]


@chunk_rule(slicing.slice_)
def _boxed(input_: Any, begin: Any, size: Any, name: Any = None) -> Any:
    recipe: Any = _started(input_)
    require(recipe and not recipe.lead and (input_.pending or type(input_) is Listed or varies(begin, size)))
    starts, lengths = stacked_ints(begin), stacked_ints(size)
    require(starts.shape == lengths.shape == (len(input_), len(recipe.shape)))
    wholes = np.stack(np.broadcast_arrays(*recipe.shape), -1)
    lengths = np.where(lengths == -1, wholes - starts, lengths)
    require(((starts >= 0) & (lengths > 0) & (starts + lengths <= wholes)).all())
    require(recipe.is_flat or (lengths[:, 2] == recipe.node.channels).all())
    return recipe.then(WINDOW, (starts[:, 0], starts[:, 1], 0, 0), lengths.T[:2]).column()


@chunk_rule(slicing.reverse)
def _reversed(tensor: Any, axis: Any, name: Any = None) -> Any:
    require((recipe := _started(tensor)) and not varies(axis))
    axes, chosen = range(len(recipe.shape)), as_ints(axis)  # type: ignore[union-attr]
    require(len(backwards := {axes[number] for number in chosen}) == len(chosen))
    return _sliced(recipe, [slice(None, None, -1) if number in backwards else _ALL for number in axes])  # type: ignore[arg-type]


@chunk_rule(joining.unstack)
def _unstacked(value: Any, num: Any = None, axis: Any = 0, name: Any = None) -> Any:
    recipe = _pending(value)
    require(type(axis) is int and 0 <= axis < len(recipe.lead) and num in (None, recipe.lead[axis]))
    return [_along_lead(recipe, axis, index).column() for index in range(recipe.lead[axis])]


def stacked_recipe(values: Sequence[Any]) -> Recipe:
    """For a list of columns, of which one holds pictures."""
    recipe: Any = next(filter(None, map(_started, values)), None)
    require(recipe and all(isinstance(value, Column) for value in values))
    if len(values) > 1:
        count, each = recipe.count, math.prod(recipe.lead)
        whole = recipe.chain([Recipe.of(value, recipe.is_flat) for value in values])
        require(whole and whole.node.is_uniform)
        order = np.arange(whole.node.count).reshape(len(values), count, each).transpose(1, 0, 2).ravel()
        return whole.chosen(order, (len(values), *recipe.lead))
    return Recipe(recipe.node, (1, *recipe.lead), recipe.is_flat)


@chunk_rule(joining.stack)
def _stacked(values: Any, axis: Any = 0, name: Any = None) -> Any:
    require(type(values) in (list, tuple) and type(axis) is int and axis == 0)
    require(any(getattr(value, "pending", None) is not None for value in values))
    return stacked_recipe(values).column()


@chunk_rule(encoding.one_hot)
def _one_hot(
    indices: Any, depth: Any, on_value: Any = None, off_value: Any = None, axis: Any = None, dtype: Any = None, **_: Any
) -> Any:
    recipe: Any = _started(indices)
    require(recipe and recipe.is_flat and recipe.dtype in (torch.int32, torch.int64, torch.uint8))
    require(on_value is None and off_value is None and axis in (None, -1) and type(depth) is int and 0 < depth < 256)
    kind, classes = torch.float32 if dtype is None else torch_dtype(dtype), torch.arange(depth, dtype=recipe.dtype)
    require(formula := formulas.compiled(encoding.hits, (recipe.dtype,) * 2, (kind,)))
    recipe = Recipe(recipe.node, recipe.lead)
    return recipe.applied(formula, [recipe, classes]).column()
