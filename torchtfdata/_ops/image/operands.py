"""Lets a function on pictures be written once, for one element and for a whole chunk."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch

from torchtfdata._ops.image import kernels
from torchtfdata._ops.image.recipe_rules import stacked_recipe
from torchtfdata._ops.image.recipes import Recipe
from torchtfdata._values.call import CURRENT, probe_size
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, VaryingInside
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, stacked
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError

F = TypeVar("F", bound=Callable[..., Any])


class DoesNotFitError(InvalidArgumentError, ValueError):
    """TensorFlow raises the first of these when it learns a size from the data, and the second when it knew it."""


class Pictures:
    """The first argument of a `picture_op`.

    Attributes:
        values: Its tensor; for a chunk, with the elements along an extra first axis.
        shape: The shape of one element's value. For a `recipe_op`, its sides may be arrays, with one for each element.
    """

    __slots__ = ("_column", "in_chunk", "shape")

    def __init__(self, image: Any, least_rank: int = 3, most_rank: int | None = 4, error: Any = ValueError) -> None:
        self.in_chunk = isinstance(image, Column)
        self._column: Any = image if self.in_chunk else Stacked(convert(image))
        if self._column.pending:
            self.shape: Any = self._column.pending.shape
        elif type(self.values) is torch.Tensor:
            self.shape = self.values.shape[1:] if self.in_chunk else self.values.shape
        else:
            raise InvalidArgumentError("a picture holds numbers, not strings: decode it first")
        rank = len(self.shape)
        if rank < least_rank or (most_rank is not None and rank > most_rank):
            wanted = {None: f"at least {least_rank}", least_rank: least_rank}.get(most_rank, f"{least_rank} or 4")
            raise error(f"expected {wanted} axes, with channels last, but the shape is {tuple(self.shape)}")

    @property
    def values(self) -> torch.Tensor:
        require(type(self._column) is Stacked)
        return self._column.values

    def __len__(self) -> int:
        """The elements of a chunk."""
        return len(self._column)

    @property
    def dtype(self) -> torch.dtype:
        return (self._column.pending or self.values).dtype

    @property
    def operand(self) -> Any:
        """For the kernels that take a recipe: a chunk's, if it can have one, and else `values`."""
        return (Recipe.of(self._column) if self.in_chunk else None) or self.values

    def not_empty(self) -> Pictures:
        if not self._column.pending and 0 in self.shape[-3:] and not probe_size():
            raise DoesNotFitError(f"the picture is empty: its shape is {tuple(self.shape)}")
        return self

    def with_channels(self, count: int, error: type[Exception] = DoesNotFitError) -> Pictures:
        if self.shape[-1] != count:
            if not probe_size():
                raise error(f"expected {count} channel(s), but the shape is {tuple(self.shape)}")
            self._column = Stacked(self.values.new_ones((*self.shape[:-1], count)))
            self.shape = self.values.shape
        return self

    def result(self, values: Any) -> Any:
        return values.column() if type(values) is Recipe else Stacked(values) if self.in_chunk else values

    def window(self, top: Any, left: Any, height: Any, width: Any) -> Any:
        """The result of `kernels.window`."""
        return self.result(
            kernels.window(self.operand if np.all(height * width) else self.values, top, left, height, width)
        )

    def flip(self, axis: int, chosen: Any = True) -> Any:
        """The result of `kernels.flip`."""
        return self.result(kernels.flip(self.operand, axis, chosen))

    def companion(self, value: Any, dtype: torch.dtype) -> torch.Tensor:
        """Another tensor argument, wherever it is; for a chunk, with the same extra first axis."""
        if type(value) is not Stacked and has_column(value):
            value = Stacked(stacked(value, dtype))
        tensor = value.values if type(value) is Stacked else convert(value, hint=dtype)
        if tensor.dtype is not dtype:
            raise InvalidArgumentError(f"expected a tensor of {dtype}, but got {tensor.dtype}")
        if self.in_chunk and type(value) is not Stacked:
            tensor = tensor.expand(len(self), *tensor.shape)
        return tensor

    def amount(self, value: Any, scalar: bool = True) -> Any:
        """A number for each element, as the kernels take it, or as a tensor that broadcasts against `values`."""
        if type(value) in (int, float):
            return float(value)
        varies = type(value) is Stacked
        tensor = value.values if varies else convert(value, hint=torch.float32)
        shape = tensor.shape[1:] if varies else tensor.shape
        if shape and scalar:
            raise InvalidArgumentError(f"expected a scalar amount, but its shape is {tuple(shape)}")
        if not shape and tensor.is_cpu and not tensor.requires_grad:
            return tensor.float().numpy() if varies else float(tensor)
        if self.in_chunk and len(shape) > len(self.shape):
            raise InvalidArgumentError("the amount has more axes than the picture")
        if varies:
            tensor = tensor.reshape(len(tensor), *[1] * (len(self.shape) - len(shape)), *shape)
        if not tensor.is_cpu and self.values.is_cpu:
            self._column = Stacked(to_device(self.values, tensor.device))
        return to_device(tensor, self.values.device, torch.float32)


def whole_numbers(value: Any) -> Any:
    """An int, or an int64 array with one for each element of a chunk."""
    if type(value) is not Stacked:
        return as_int(value)
    return value.values.reshape(len(value)).cpu().numpy().astype(np.int64, casting="same_kind")


def has_column(value: Any) -> bool:
    return any(map(has_column, value)) if isinstance(value, (list, tuple)) else isinstance(value, Column)


def picture_op(*varying: str, takes_recipes: bool = False) -> Callable[[F], F]:
    """Like `@op`, for a function that is its own chunk rule.

    In a chunk its first argument is `Stacked`, which `Pictures` takes, and the arguments named in
    `varying` may be. If any other differs between elements, it is called for each.
    """

    def decorate(function: F) -> F:
        names = list(inspect.signature(function).parameters)
        operation = op(vmap=False)(function)

        @chunk_rule(operation)
        def on_chunk(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(names, args), **kwargs)
            if len(given) != len(args) + len(kwargs) or names[0] not in given:
                return NotImplemented
            if takes_recipes and (recipe := recipe_for(given[names[0]])):
                given[names[0]] = recipe.column()
            for name, value in given.items():
                if name == names[0] and takes_recipes and getattr(value, "pending", None):
                    continue
                if has_column(value) and not ((name == names[0] or name in varying) and _is_stacked(name, value)):
                    return NotImplemented
            if not isinstance(given[names[0]], Column):
                shared, call = convert(given[names[0]]), CURRENT.get()
                if call is None or type(shared) is not torch.Tensor:
                    return NotImplemented
                given[names[0]] = Stacked(shared.expand(len(call.path), *shared.shape))
            return function(**given)

        return operation

    return decorate


def recipe_op(*varying: str) -> Callable[[F], F]:
    """A `picture_op` that adds to a recipe, and so also takes a chunk's pictures that lie apart or differ in size."""
    return picture_op(*varying, takes_recipes=True)


def recipe_for(images: Any) -> Recipe | None:
    """For a column of pictures that lie apart, or a list of columns as in `resize([image], size)`."""
    if type(images) in (list, tuple) and has_column(images):
        return recipe if not (recipe := stacked_recipe(images)).is_flat else None
    return Recipe.of(images) if type(images) is Listed else None


def _is_stacked(name: str, value: Any) -> bool:
    if name in ("seed", "boxes") and isinstance(value, (list, tuple)):  # These are often written out: `seed=(n, 0)`.
        return all(_is_stacked(name, part) for part in value if has_column(part))
    if name == "bounding_boxes" and type(value) in (Varying, VaryingInside):
        return True
    return type(value) is Stacked and (value.pending is not None or type(value.values) is torch.Tensor)
