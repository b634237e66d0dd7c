"""Joining and repeating the channels of large pictures. Torch copies such short runs one entry at a time."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch

from torchtfdata._ops.arrays import formulas, joining
from torchtfdata._ops.image import recipes
from torchtfdata._values.composite import plain
from torchtfdata._values.memory import empty

_SHORT = 16  # Channels.


def _large(value: Any) -> Any:
    """The value as a plain tensor, if it is worth a call of C."""
    if not isinstance(value, torch.Tensor) or hasattr(type(value), "is_live"):
        return None
    tensor = plain(value)
    return tensor if tensor.numel() >= formulas.LARGE and recipes.runs_natively(tensor) else None


def joined(parts: Sequence[Any], new_axis: bool) -> torch.Tensor | None:
    """The parts side by side along their last axis, or a new one; None if that is left to torch."""
    parts = [*map(_large, parts)]
    if any(part is None for part in parts):
        return None
    shapes = [(*part.shape, 1) if new_axis else part.shape for part in parts]
    lead, dtype, channels = shapes[0][:-1], parts[0].dtype, sum(shape[-1] for shape in shapes)
    if channels > _SHORT or any(shape[:-1] != lead or part.dtype is not dtype for part, shape in zip(parts, shapes)):
        return None
    if any(part.is_conj() or part.is_neg() for part in parts):
        return None
    parts, out = [*map(formulas.packed, parts)], empty((*lead, channels), dtype)
    addresses = struct.pack(f"{len(parts)}P", *[part.data_ptr() for part in parts])
    sizes = struct.pack(f"{len(parts)}n", *[shape[-1] * dtype.itemsize for shape in shapes])
    recipes.pixels.join(addresses, sizes, out.numel() // channels, out.data_ptr())
    return out


def _shortcut(operation: Any) -> Callable[[Callable[..., Any]], None]:
    """Puts a quick way before a general operation's own. It gives None for what it leaves to that, errors included."""

    def register(quick: Callable[..., Any]) -> None:
        general = operation.operation.function

        @functools.wraps(general)
        def either(*args: Any, **kwargs: Any) -> Any:
            result = quick(*args, **kwargs)
            return general(*args, **kwargs) if result is None else result

        operation.operation.function = either

    return register


def _along_last(values: Any, axis: Any, new_axis: bool) -> torch.Tensor | None:
    if type(values) not in (list, tuple) or type(axis) is not int or not axis or len(values) < 2:
        return None
    first = _large(values[0])
    return joined(values, new_axis) if first is not None and axis in (-1, first.ndim - 1 + new_axis) else None


@_shortcut(joining.concat)
def _concat(values: Any = None, axis: Any = None, name: Any = None) -> Any:
    return _along_last(values, axis, False)


@_shortcut(joining.stack)
def _stack(values: Any = None, axis: Any = 0, name: Any = None) -> Any:
    return _along_last(values, axis, True)


@_shortcut(joining.tile)
def _tile(input: Any = None, multiples: Any = None, name: Any = None) -> Any:
    if type(multiples) not in (list, tuple) or (tensor := _large(input)) is None or len(multiples) != tensor.ndim:
        return None
    if any(type(times) is not int for times in multiples) or set(multiples[:-1]) != {1}:
        return None
    return joined([tensor] * multiples[-1], False) if 1 < multiples[-1] <= _SHORT else None
