"""`x[key]` as TensorFlow means it: NumPy's basic indexing, with tensors as indices and bounds."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, column_of_rows, splits_of, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import flat_rows, kept_rows, require, runs, stacked_ints, varies
from torchtfdata._values.composite import Composite
from torchtfdata._values.convert import as_int, convert, placeholder, rearrange
from torchtfdata._values.devices import HOST, common_device, holds, to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import StringArray

_ALL = slice(None)
_BOUNDS = int, type(None)


@op
def index(value: Any, key: Any) -> Any:
    """`value[key]`. A list is read as a tuple, as in TensorFlow; an integer tensor gathers, as in torch."""
    if type(value) is torch.Tensor and (type(key) is int or (value.is_cpu and _is_literal(key))):
        return value[key]
    if isinstance(value, Composite):
        return value[key]  # type: ignore[index]
    return _index(convert(value), [_simplified(part) for part in _parts(key)])


def _is_literal(key: Any) -> bool:
    """Whether it holds only Python's ints and steps by one, which torch reads as TensorFlow does."""
    if type(key) is slice:
        return key.step is None and type(key.start) in _BOUNDS and type(key.stop) in _BOUNDS
    if type(key) is tuple:
        return all(type(part) is not tuple and _is_literal(part) for part in key)
    return type(key) is int or key is Ellipsis or key is None


def _parts(key: Any) -> Any:
    is_mask = type(key) is list and key and type(key[0]) is bool
    return key if isinstance(key, (tuple, list)) and not is_mask else (key,)


def _index(value: Any, parts: list[Any]) -> Any:
    if len(parts) == 1 and _is_mask(parts[0]):
        return masked(value, parts[0], 0)
    if isinstance(value, StringArray):
        return value.select(tuple(part.cpu().numpy() if isinstance(part, torch.Tensor) else part for part in parts))
    if any(isinstance(part, torch.Tensor) and part.ndim for part in parts):
        value, parts = _on_one_device(value, parts)
    if any(type(part) is slice and (part.step or 1) < 0 for part in parts):
        return rearrange(value, lambda tensor: _with_backward_steps(tensor, parts))
    return value[tuple(parts)] if value.is_cpu else rearrange(value, lambda tensor: tensor[tuple(parts)])


def _on_one_device(value: torch.Tensor, parts: list[Any]) -> tuple[torch.Tensor, list[Any]]:
    """For a key that gathers. Only the host's kernel checks the indices by itself."""
    device, axis = common_device([value, *parts]), 0
    if device is HOST:
        return value, parts
    for part in spelled_out(parts, value.ndim):
        if isinstance(part, torch.Tensor) and not _is_mask(part):
            size = value.shape[axis]
            if not holds((part >= -size) & (part < size)):
                raise IndexError(f"an index is out of bounds for axis {axis}, whose size is {size}")
        axis += _axes_used(part)
    return to_device(value, device), [to_device(x, device) if getattr(x, "ndim", 0) else x for x in parts]


def _simplified(part: Any) -> Any:
    if type(part) is int or part is None or part is Ellipsis:
        return part
    if type(part) is slice:
        start, stop, step = (None if bound is None else as_int(bound) for bound in (part.start, part.stop, part.step))
        if step == 0:
            raise InvalidArgumentError("the step of a slice cannot be zero")
        return slice(start, stop, step)
    found = convert(part)
    if isinstance(found, StringArray) or found.is_floating_point():
        raise TypeError(f"an index must be an integer, a slice, None, ... or a boolean mask, but is {part!r:.80}")
    return found if found.dtype is torch.bool else found.long()


def _is_mask(part: Any) -> bool:
    return isinstance(part, torch.Tensor) and part.dtype is torch.bool


def masked(value: Any, mask: Any, axis: int) -> Any:
    """The slices of a converted value where a converted mask, whose axes begin at `axis`, is true."""
    sizes, end = tuple(value.shape), axis + mask.ndim
    if not mask.ndim or axis < 0 or sizes[axis:end] != tuple(mask.shape):
        raise ValueError(f"a mask of shape {tuple(mask.shape)} does not fit the shape {sizes} from axis {axis} on")
    rows = mask.reshape(-1).bool().nonzero()[:, 0]
    merged = value.reshape((*sizes[:axis], math.prod(mask.shape), *sizes[end:]))
    return rearrange(merged, lambda tensor: tensor.index_select(axis, to_device(rows, tensor.device)))


def _axes_used(part: Any) -> int:
    return part.ndim if _is_mask(part) else int(part is not None and part is not Ellipsis)


def spelled_out(parts: Any, rank: int) -> list[Any]:
    """The key with a full slice for every axis that it leaves out."""
    left_out = rank - sum(map(_axes_used, parts))
    gaps = [i for i, part in enumerate(parts) if part is Ellipsis]
    if left_out < 0 or len(gaps) > 1:
        raise InvalidArgumentError(f"the index {tuple(parts)} does not fit a tensor of rank {rank}")
    gap = gaps[0] if gaps else len(parts)
    return [*parts[:gap], *[_ALL] * left_out, *parts[gap + 1 :]]


def _with_backward_steps(tensor: torch.Tensor, parts: list[Any]) -> torch.Tensor:
    """Torch slices only forwards, so flip those axes first and mirror the bounds."""
    axis, flipped, forward = 0, [], []
    for part in spelled_out(parts, tensor.ndim):
        if type(part) is slice and (part.step or 1) < 0:
            size = tensor.shape[axis]
            start, stop, step = part.indices(size)
            part = slice(size - 1 - start, size - 1 - stop, -step)
            flipped.append(axis)
        axis += _axes_used(part)
        forward.append(part)
    return tensor.flip(flipped)[tuple(forward)]


def _basic(parts: Any) -> list[Any]:
    """For a chunk: parts that are the same for every element and do not gather."""
    require(not varies(*[(part.start, part.stop, part.step) if type(part) is slice else part for part in parts]))
    simple = [_simplified(part) for part in parts]
    require(not any(isinstance(part, torch.Tensor) and (part.ndim or _is_mask(part)) for part in simple))
    return [as_int(part) if isinstance(part, torch.Tensor) else part for part in simple]


@chunk_rule(index)
def _index_chunk(value: Any, key: Any) -> Column:
    if isinstance(key, (Stacked, Varying)) and key.values.dtype is torch.bool:
        return kept_rows(value, key)
    if type(key) is Listed and type(key.items) is np.ndarray and key.items.dtype.kind == "i":
        key = Stacked(torch.from_numpy(key.items))
    if type(value) is Listed and type(key) in (Stacked, torch.Tensor, int):  # One row of each, as in a loop.
        rows = stacked_ints(key)
        require(rows.ndim == 1 and all(type(item) is torch.Tensor for item in value.items))
        return column_of_rows([item[row] for item, row in zip(value.items, rows.tolist())])
    if type(value) is Listed and value.pending is None and type(value.items[0]) is torch.Tensor:
        value = column_of_rows(value.items)  # Small rows lie apart once stacked and varying columns have been joined.
    parts = _parts(key)
    first = parts[0] if parts else None
    if type(value) is Stacked and not varies((first.start, first.stop) if type(first) is slice else first):
        return Stacked(_index(value.values, [_ALL, *_basic(parts)]))
    if not varies(value) and type(key) is Stacked:  # A table: no need to repeat it for each element.
        return Stacked(_index(convert(value), [_simplified(key.values)]))
    values, lengths = flat_rows(value)
    first, *rest = spelled_out(parts, values.ndim)
    require(first is not None)
    values, starts = _index(values, [_ALL, *_basic(rest)]), splits_of(lengths)[:-1]
    if type(first) is not slice:
        row = stacked_ints(first)
        require(row.ndim == 1 and ((-lengths <= row) & (row < lengths)).all())
        return Stacked(take_rows(values, starts + row % lengths))
    require(first.step is None or (type(first.step) is int and first.step == 1))
    if first.start is None and first.stop is None and type(value) is Varying:
        return Varying(values, value.splits)
    begin, end = _clamped(0 if first.start is None else first.start, lengths), lengths
    if first.stop is not None:
        end = _clamped(first.stop, lengths)
    return runs(values, starts + begin, np.maximum(end - begin, 0))


def _clamped(bound: Any, lengths: np.ndarray) -> np.ndarray:
    at = stacked_ints(bound)
    require(at.ndim == 1)
    return np.minimum(np.maximum(at + lengths * (at < 0), 0), lengths)


@probe_rule(index)
def _index_made_up(value: Any, key: Any) -> Any:
    if isinstance(value, Composite):
        return NotImplemented
    value, parts = convert(value), [_simplified(part) for part in _parts(key)]
    if len(parts) == 1 and _is_mask(parts[0]):
        return placeholder(value.dtype, [None, *value.shape[parts[0].ndim :]])
    try:
        found = _index(value, parts)
    except IndexError:  # An axis of a made-up length is too short, or a made-up index too large.
        single = [isinstance(part, (int, torch.Tensor)) for part in parts]
        roomy = placeholder(value.dtype, [size or None for size in value.shape])
        return _index(roomy, [part * 0 if is_single else part for part, is_single in zip(parts, single)])
    # x[5:] of a short made-up axis is empty in every probe, which must not pass for a known size.
    return found if found.numel() or not value.numel() else placeholder(found.dtype, [n or None for n in found.shape])
