"""The `random_*` functions and their stateless twins: each draws, then takes a deterministic step."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.image import kernels, keys
from torchtfdata._ops.image.colour import three_channels
from torchtfdata._ops.image.intensity import adjusted, brighten
from torchtfdata._ops.image.kernels import COLUMNS, ROWS
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, recipe_op
from torchtfdata._values import draws
from torchtfdata._values.chunks.columns import Column, Stacked
from torchtfdata._values.chunks.dispatch import probe_rule
from torchtfdata._values.convert import as_ints, convert, placeholder, rearrange
from torchtfdata._values.draws import Key


def _flipped(pictures: Pictures, axis: int, key: Key) -> Any:
    if len(pictures.not_empty().shape) == 3:
        chosen = keys.fraction(key) < 0.5
    else:
        each = key[:, None] if isinstance(key, np.ndarray) else key
        chosen = keys.fraction(each, np.arange(pictures.shape[0])) < 0.5
        chosen = np.broadcast_to(chosen, (*[len(pictures)] * pictures.in_chunk, pictures.shape[0])).copy()
    return pictures.flip(axis, chosen)


@recipe_op()
def random_flip_left_right(image: Any, seed: int | None = None) -> Any:
    """Mirrors the picture along its width half of the time; each picture of a batch has its own draw."""
    pictures = Pictures(image)
    return _flipped(pictures, COLUMNS, keys.next_key(pictures, seed))


@recipe_op()
def random_flip_up_down(image: Any, seed: int | None = None) -> Any:
    """Mirrors the picture along its height half of the time; each picture of a batch has its own draw."""
    pictures = Pictures(image)
    return _flipped(pictures, ROWS, keys.next_key(pictures, seed))


@recipe_op("seed")
def stateless_random_flip_left_right(image: Any, seed: Any) -> Any:
    """`random_flip_left_right`, decided by `seed`, two integers, alone."""
    return _flipped(Pictures(image), COLUMNS, keys.stateless_key(seed))


@recipe_op("seed")
def stateless_random_flip_up_down(image: Any, seed: Any) -> Any:
    """`random_flip_up_down`, decided by `seed`, two integers, alone."""
    return _flipped(Pictures(image), ROWS, keys.stateless_key(seed))


def _cropped(value: Any, size: Any, key: Key) -> Any:
    in_chunk = isinstance(value, Column)
    values = value.pending or value.values if in_chunk else convert(value)
    pending = in_chunk and value.pending is not None
    shape, sizes = tuple(values.shape)[in_chunk and not pending :], as_ints(size)
    if len(sizes) != len(shape) or not all(want >= 0 and np.all(want <= have) for want, have in zip(sizes, shape)):
        raise DoesNotFitError(f"a crop of size {sizes} does not fit in a value of shape {shape}")
    starts = [
        keys.below(key, have - want + 1, axis) if type(have) is not int or have > want else 0
        for axis, (have, want) in enumerate(zip(shape, sizes))
    ]
    numbers = pending or type(values) is torch.Tensor
    if numbers and len(shape) >= 3 and (*shape[:-3], shape[-1]) == (*sizes[:-3], sizes[-1]):
        pictures = Pictures(value if in_chunk else values, most_rank=None)
        return pictures.window(starts[ROWS], starts[COLUMNS], sizes[ROWS], sizes[COLUMNS])
    crop = rearrange(value.values if in_chunk else values, lambda plain: _block(plain, starts, sizes))
    return Stacked(crop) if in_chunk else crop


def _block(values: torch.Tensor, starts: list[Any], sizes: list[int]) -> torch.Tensor:
    first = values.ndim - len(sizes)
    if not any(isinstance(start, np.ndarray) for start in starts):
        for axis, (start, size) in enumerate(zip(starts, sizes), first):
            values = values.narrow(axis, start, size)
        return values.clone(memory_format=torch.contiguous_format)
    for axis, size in enumerate(sizes, first):
        values = values.unfold(axis, size, 1)
    index = np.broadcast_arrays(np.arange(len(values)), *starts)
    return values[tuple(kernels.on_device(part.copy(), values) for part in index)]


@recipe_op()
def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Any:
    """A block of shape `size` from a random place in a tensor of any rank.

    `size` names every axis, channels too. A batch is cut at one place for all its pictures.

    >>> tf.image.random_crop(np.zeros((40, 40, 3)), [32, 32, 3]).shape
    TensorShape([32, 32, 3])
    """
    return _cropped(value, size, draws.next_keys(seed) if isinstance(value, Column) else draws.next_key(seed))


@recipe_op("seed")
def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Any:
    """`random_crop`, decided by `seed`, two integers, alone."""
    return _cropped(value, size, keys.stateless_key(seed))


@probe_rule(random_crop, stateless_random_crop)
def _made_up_crop(value: Any, size: Any, seed: Any = None, name: str | None = None) -> Any:
    return placeholder(convert(value).dtype, [side if side >= 0 else None for side in as_ints(size)])


def _brightness(pictures: Pictures, max_delta: Any, key: Key) -> Any:
    if max_delta < 0:
        raise ValueError(f"max_delta must not be negative, but it is {max_delta}")
    return adjusted(pictures, brighten, keys.between(key, -max_delta, max_delta))


@recipe_op()
def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    """`adjust_brightness` by a draw from `-max_delta` to `max_delta`; one draw serves a whole batch."""
    pictures = Pictures(image, 0, None)
    return _brightness(pictures, max_delta, keys.next_key(pictures, seed))


@recipe_op("seed")
def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Any:
    """`random_brightness`, decided by `seed`, two integers, alone."""
    return _brightness(Pictures(image, 0, None), max_delta, keys.stateless_key(seed))


def _factor(lower: Any, upper: Any, key: Key) -> Any:
    if not 0 <= lower < upper:
        raise ValueError(f"expected 0 <= lower < upper, but they are {lower} and {upper}")
    return keys.between(key, lower, upper)


@recipe_op()
def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    """`adjust_contrast` by a draw from `lower` to `upper`; one draw serves a whole batch."""
    pictures = Pictures(image, 3, None, DoesNotFitError)
    return adjusted(pictures, kernels.contrast, _factor(lower, upper, keys.next_key(pictures, seed)))


@recipe_op("seed")
def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Any:
    """`random_contrast`, decided by `seed`, two integers, alone."""
    pictures = Pictures(image, 3, None, DoesNotFitError)
    return adjusted(pictures, kernels.contrast, _factor(lower, upper, keys.stateless_key(seed)))


@recipe_op()
def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    """`adjust_saturation` by a draw from `lower` to `upper`; one draw serves a whole batch."""
    pictures = three_channels(image, 3)
    return adjusted(pictures, kernels.saturation, _factor(lower, upper, keys.next_key(pictures, seed)), saturate=False)


@recipe_op("seed")
def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Any:
    """`random_saturation`, decided by `seed`, two integers, alone."""
    factor = _factor(lower, upper, keys.stateless_key(seed))
    return adjusted(three_channels(image, 3), kernels.saturation, factor, saturate=False)


def _hue(pictures: Pictures, max_delta: Any, key: Key) -> Any:
    if not 0 <= max_delta <= 0.5:
        raise ValueError(f"max_delta must be from 0 to 0.5, but it is {max_delta}")
    return adjusted(pictures, kernels.hue, keys.between(key, -max_delta, max_delta), saturate=False)


@recipe_op()
def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    """`adjust_hue` by a draw from `-max_delta` to `max_delta`, at most 0.5; one draw serves a whole batch."""
    pictures = three_channels(image, 3)
    return _hue(pictures, max_delta, keys.next_key(pictures, seed))


@recipe_op("seed")
def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Any:
    """`random_hue`, decided by `seed`, two integers, alone."""
    return _hue(three_channels(image, 3), max_delta, keys.stateless_key(seed))
