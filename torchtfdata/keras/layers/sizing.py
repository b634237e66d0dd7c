"""Layers that change a picture's size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from torchtfdata import image
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata.keras._arguments import channel_order, one_of
from torchtfdata.keras.layers.pictures import MovingLayer
from torchtfdata.keras.layers.randomness import Draws

RESIZE_METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")


def _resize(images: torch.Tensor, height: int, width: int, method: str, antialias: bool = False) -> torch.Tensor:
    return convert(image.resize(images, (height, width), method, antialias=antialias))


def _with_proportions(have: Sequence[int], height: int, width: int) -> tuple[int, int]:
    """The height that would give the size `have` the proportions of `height` by `width`, and the width that would."""
    return have[1] * height // width, have[0] * width // height


def central_box(have: Sequence[int], height: int, width: int) -> tuple[int, int, int, int]:
    """Top, left, height and width of the largest central part with the proportions of `height` by `width`."""
    rows, columns = (max(1, min(sizes)) for sizes in zip(have, _with_proportions(have, height, width)))
    return (have[0] - rows) // 2, (have[1] - columns) // 2, rows, columns


def _window(images: torch.Tensor, top: int, left: int, height: int, width: int) -> torch.Tensor:
    return images[..., top : top + height, left : left + width, :]


def to_proportions(images: torch.Tensor, height: int, width: int, fill_value: float | None = None) -> torch.Tensor:
    """Crops the middle to the proportions of `height` by `width`; or, given a `fill_value`, pads to them."""
    size = images.shape[-3:-1]
    if fill_value is None:
        return _window(images, *central_box(size, height, width))
    rows, columns = (max(0, want - have) // 2 for want, have in zip(_with_proportions(size, height, width), size))
    return F.pad(images, (0, 0, columns, columns, rows, rows), value=fill_value)


class _ToSize(MovingLayer):
    """Subclasses give every picture the size `height` by `width`."""

    def __init__(self, height: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if min(height, width) < 1:
            raise ValueError(f"height and width must be positive, but got {height} and {width}")
        self.height, self.width = height, width


class Resizing(_ToSize):
    """Resizes with `tf.image.resize`, after cropping or padding to the new proportions if asked.

    Called alone outside a map function, it keeps integer pictures in their dtype.
    """

    _is_random = False
    _transforms_integers = True

    def __init__(
        self,
        height: int,
        width: int,
        interpolation: str = "bilinear",
        crop_to_aspect_ratio: bool = False,
        pad_to_aspect_ratio: bool = False,
        fill_mode: str = "constant",
        fill_value: float = 0.0,
        antialias: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(height, width, data_format=data_format, **kwargs)
        if crop_to_aspect_ratio and pad_to_aspect_ratio:
            raise ValueError("choose one of crop_to_aspect_ratio and pad_to_aspect_ratio")
        self.interpolation = one_of("interpolation", interpolation, RESIZE_METHODS)
        self.crop_to_aspect_ratio, self.pad_to_aspect_ratio = crop_to_aspect_ratio, pad_to_aspect_ratio
        self.fill_mode, self.fill_value = one_of("fill_mode", fill_mode, ("constant",)), fill_value
        self.antialias = antialias

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        size = self.height, self.width
        if self.crop_to_aspect_ratio or self.pad_to_aspect_ratio:
            images = to_proportions(images, *size, self.fill_value if self.pad_to_aspect_ratio else None)
        resized = _resize(images, *size, interpolation, self.antialias)
        return resized if images.is_floating_point() or resized.dtype is images.dtype else resized.round()


class CenterCrop(_ToSize):
    """The middle of a picture. One that is too small is cropped to the proportions and enlarged."""

    _is_random = False

    def __init__(self, height: int, width: int, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(height, width, data_format=data_format, **kwargs)

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        size = self.height, self.width
        top, left = ((have - want) // 2 for have, want in zip(images.shape[1:3], size))
        if min(top, left) >= 0:
            return _window(images, top, left, *size)
        return _resize(to_proportions(images, *size), *size, interpolation)


class RandomCrop(_ToSize):
    """A window at a random place, the same for a whole batch.

    As in Keras 3, a picture that is not larger both ways gets a fixed window, resized if it falls short,
    and outside training pictures keep their size.
    """

    _rests_on_integers = True

    def __init__(
        self, height: int, width: int, seed: int | None = None, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(height, width, seed=seed, data_format=data_format, **kwargs)

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        size = self.height, self.width
        spare = [have - want for have, want in zip(images.shape[1:3], size)]
        if min(spare) <= 0:
            top, left, _, _ = central_box(images.shape[1:3], *size)
            return _resize(_window(images, top, left, *size), *size, interpolation)
        rows, columns = (
            draws.uniform(0, room + 1, shared=True).long().clamp(max=room)[:, 0, 0]
            + torch.arange(length, device=images.device)
            for room, length in zip(spare, size)
        )
        pictures = torch.arange(len(images), device=images.device)
        return images[pictures[:, None, None], rows[:, :, None], columns[:, None, :]]


class _Stretch(MovingLayer):
    _draws_its_shape = True
    _axis: int

    def __init__(self, factor: Any, interpolation: str = "bilinear", seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(seed, **kwargs)
        low, high = self._changes = factor if isinstance(factor, (tuple, list)) else (-factor, factor)
        if not -1 <= low <= high:
            raise ValueError(f"factor must be a rising pair of numbers from -1 up, or a number in [0, 1]: {factor!r}")
        self.factor = factor
        self.interpolation = one_of("interpolation", interpolation, RESIZE_METHODS)

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        size = list(images.shape[1:3])
        scale = np.float32(1 + draws.on_host(*self._changes))
        size[self._axis] = probe_size() or max(1, int(scale * np.float32(size[self._axis])))
        return _resize(images, size[0], size[1], interpolation)


class RandomHeight(_Stretch):
    """Changes the height of a whole batch by a share drawn from `factor`."""

    _axis = 0


class RandomWidth(_Stretch):
    """Changes the width of a whole batch by a share drawn from `factor`."""

    _axis = 1


def smart_resize(x: Any, size: Any, interpolation: str = "bilinear", data_format: str = "channels_last") -> Any:
    """Crops the middle of a picture or batch to the proportions of `size`, and resizes it. An array gives an array."""
    resized = _crop_and_resize(x, size, interpolation, channel_order(data_format) == "channels_first")
    return resized.numpy() if isinstance(x, np.ndarray) else resized


@op
def _crop_and_resize(x: Any, size: Any, interpolation: str, channels_first: bool) -> torch.Tensor:
    images = convert(x)
    if images.ndim not in (3, 4) or len(size) != 2:
        raise ValueError(f"cannot resize a tensor of shape {tuple(images.shape)} to size {size}")
    images, (height, width) = images.movedim(-3, -1) if channels_first else images, as_ints(size)
    images = _resize(to_proportions(images, height, width), height, width, interpolation)
    return images.movedim(-1, -3) if channels_first else images
