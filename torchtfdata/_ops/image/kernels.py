"""The pixel work, on tensors shaped `[..., height, width, channels]`: in C on the host, else in torch.

An amount or offset is one number, or a NumPy array with an entry for each index of the first axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._ops.arrays import formulas
from torchtfdata._values.convert import rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.memory import empty

ROWS, COLUMNS = -3, -2

_pixels: Any = native.load("pixels")
_is_under_vmap = torch._C._functorch.is_functorch_wrapped_tensor


class Taps(NamedTuple):
    """For each output row or column, the places that it is made from (int64) and their weights (float32)."""

    places: np.ndarray
    weights: np.ndarray


def runs_natively(images: torch.Tensor) -> bool:
    """Whether C may read the tensor's memory: torch sees none of that, so it must have nothing to record."""
    if _pixels is None or not images.is_cpu or images.requires_grad or torch.compiler.is_compiling():
        return False
    return not (_is_under_vmap(images) or torch.jit.is_tracing()) and images.numel() > 0


def _run(name: str, images: torch.Tensor, out: torch.Tensor, *arguments: Any) -> torch.Tensor:
    if not images.is_contiguous() and (images.ndim > 4 or images.stride()[-2:] != (images.shape[-1], 1)):
        images = formulas.packed(images)
    *lead, height, width, channels = images.shape
    item = images.element_size()
    steps = (height * width * channels, width * channels) if images.is_contiguous() else (0, *images.stride())[-4:-2]
    layout = (images.data_ptr(), math.prod(lead), height, width, channels, item, steps[0] * item, steps[1] * item)
    getattr(_pixels, name)(layout, out.data_ptr(), *arguments)
    return out


def _empty(images: torch.Tensor, height: int, width: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    *lead, _, _, channels = images.shape
    return empty((*lead, height, width, channels), dtype or images.dtype)


def _packed(amounts: Any, dtype: Any, images: torch.Tensor) -> bytes:
    """An entry for each picture."""
    amounts = np.asarray(amounts, dtype)
    if images.ndim == 3:
        return amounts.tobytes()
    return amounts.repeat(math.prod(images.shape[:-3]) // amounts.size).tobytes()


def aligned(amounts: Any, images: torch.Tensor) -> Any:
    """An amount in the form that broadcasts against `images`, on their device."""
    if not isinstance(amounts, np.ndarray):
        return amounts
    return to_device(amounts.reshape(amounts.shape + (1,) * (images.ndim - amounts.ndim)), images.device)


def on_device(table: np.ndarray, images: torch.Tensor) -> torch.Tensor:
    return to_device(table, images.device)


def window(images: torch.Tensor, top: Any, left: Any, height: int, width: int) -> torch.Tensor:
    """A rectangle of each picture, with zeros where it reaches outside."""
    if runs_natively(images):
        offsets = _packed(top, np.int64, images), _packed(left, np.int64, images)
        return _run("window", images, _empty(images, height, width), height, width, *offsets)
    if np.ndim(top) or np.ndim(left):
        tops, lefts = np.broadcast_arrays(top, left)
        return rearrange(images, lambda plain: _windows(plain, tops, lefts, height, width))
    margins = (0, 0, -left, left + width - images.shape[COLUMNS], -top, top + height - images.shape[ROWS])
    if not images.is_cpu and max(margins) <= 0:  # A view costs no kernel, and `Crops` can resize many at once.
        return images[..., top : top + height, left : left + width, :]
    return rearrange(images, lambda plain: torch.nn.functional.pad(plain, margins).contiguous())


def _windows(images: torch.Tensor, tops: np.ndarray, lefts: np.ndarray, height: int, width: int) -> torch.Tensor:
    beyond = max(tops.max() + height - images.shape[ROWS], lefts.max() + width - images.shape[COLUMNS])
    margin = int(max(0, -tops.min(), -lefts.min(), beyond))
    if margin:
        images = torch.nn.functional.pad(images, (0, 0, *[margin] * 4))
    every = images.unfold(ROWS, height, 1).unfold(-3, width, 1).movedim((-5, -4), (1, 2)).movedim(-3, -1)
    index = [on_device(part, images) for part in (np.arange(len(tops)), tops + margin, lefts + margin)]
    return every[tuple(index)].contiguous()


def flip(images: torch.Tensor, axis: int, chosen: Any = True) -> torch.Tensor:
    """The `chosen` pictures reversed along `ROWS` or `COLUMNS`, and the others as they are."""
    if chosen is False:
        return images
    if runs_natively(images):
        out = empty(images.shape, images.dtype)
        return _run("flip", images, out, axis == COLUMNS, _packed(chosen, np.bool_, images))
    if chosen is True:
        return rearrange(images, lambda plain: plain.flip(axis))
    return rearrange(images, lambda plain: torch.where(aligned(chosen, plain), plain.flip(axis), plain))


def pick(images: torch.Tensor, rows: np.ndarray, columns: np.ndarray, transposed: bool = False) -> torch.Tensor:
    """The pixels where int64 `rows` and `columns` cross; with `transposed`, those of the transposed pictures."""
    if runs_natively(images):
        out = _empty(images, len(rows), len(columns))
        return _run("pick", images, out, transposed, rows.tobytes(), columns.tobytes())

    def select(plain: torch.Tensor) -> torch.Tensor:
        plain = plain.transpose(ROWS, COLUMNS) if transposed else plain
        return plain.index_select(ROWS, on_device(rows, plain)).index_select(COLUMNS, on_device(columns, plain))

    return rearrange(images, select)


def source_places(size: int, scale: float, half_pixel: bool) -> np.ndarray:
    """Where each of `size` outputs falls in the source. float32 throughout, since that decides ties."""
    places = np.arange(size, dtype=np.float32)
    return (places + 0.5) * np.float32(scale) - 0.5 if half_pixel else places * np.float32(scale)


def bilinear_part(
    images: torch.Tensor, out: Any, scales: Sequence[float], half_pixel: bool, places: Sequence[Any], steps: bytes = b""
) -> torch.Tensor:
    """Fills contiguous float32 `out` with a rectangle of each resized picture. Only for those that run natively.

    `places` are its top, its left and whether it is mirrored. For `steps`, see `Viewport`.
    """
    packed = map(_packed, places, (np.int64, np.int64, np.bool_), [images] * 3)
    return _run("bilinear", _bytes_or_floats(images), out, *out.shape[-3:-1], *scales, half_pixel, *packed, steps)


def bilinear(images: torch.Tensor, size: Sequence[int], scales: Sequence[float], half_pixel: bool) -> torch.Tensor:
    """float32 pictures of `size`."""
    if runs_natively(images):
        return bilinear_part(images, _empty(images, size[0], size[1], torch.float32), scales, half_pixel, (0, 0, False))
    images = images.float()
    for axis in (COLUMNS, ROWS):
        at = source_places(size[axis - ROWS], scales[axis - ROWS], half_pixel)
        ends = (np.clip(end, 0, images.shape[axis] - 1).astype(np.int64) for end in (np.floor(at), np.ceil(at)))
        low, high = (images.index_select(axis, on_device(end, images)) for end in ends)
        images = low + (high - low) * _along(at - np.floor(at), axis, images)
    return images


def regions(images: torch.Tensor, which: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, fill: float) -> Any:
    """float32 samples of the pictures `which`, each at its own float32 rows and columns. They must run natively."""
    out = empty((len(which), rows.shape[1], columns.shape[1], images.shape[-1]), torch.float32)
    return _run("regions", _bytes_or_floats(images), out, *(x.numpy().tobytes() for x in (which, rows, columns)), fill)


def warp(images: torch.Tensor, transforms: torch.Tensor, size: Sequence[int], *settings: Any) -> torch.Tensor | None:
    """The pictures through float32 `transforms`, 8 numbers for each; None if that is left to torch."""
    fits = images.dtype in (torch.uint8, torch.float32) and max(*size, math.prod(images.shape[-3:])) < 2**24
    if not (fits and runs_natively(images) and runs_natively(transforms)):
        return None
    return _run("warp", images, _empty(images, size[0], size[1]), *size, transforms.numpy().tobytes(), *settings)


def _bytes_or_floats(images: torch.Tensor) -> torch.Tensor:
    return images if images.dtype is torch.uint8 else images.float()


def _along(weights: np.ndarray, axis: int, images: torch.Tensor) -> torch.Tensor:
    return on_device(weights.reshape(weights.shape + (1,) * (-1 - axis)), images)


def resample(images: torch.Tensor, rows: Taps, columns: Taps, out: Any = None, columns_first: bool = False) -> Any:
    """float32 weighted sums of rows and of columns. Pictures that run natively may come with `out`.

    The order decides the last bit, and so the level that a cast to integers gives.
    """
    if runs_natively(images):
        out = _empty(images, len(rows.places), len(columns.places), torch.float32) if out is None else out
        tables = [(places.ctypes.data, weights.ctypes.data, *places.shape) for places, weights in (rows, columns)]
        return _run("resample", _bytes_or_floats(images), out, *tables, columns_first)
    images = images.float()
    for axis, taps in ((ROWS, rows), (COLUMNS, columns))[:: -1 if columns_first else 1]:
        total: Any = 0
        for places, weights in zip(on_device(taps.places.T, images), _along(taps.weights.T, axis, images)):
            total = total + images.index_select(axis, places) * weights
        images = total
    return images


def _recolours_natively(images: torch.Tensor, amounts: Any) -> bool:
    return images.dtype is torch.float32 and not isinstance(amounts, torch.Tensor) and runs_natively(images)


def _recolour(name: str, images: torch.Tensor, amounts: Any) -> torch.Tensor:
    images = images.contiguous()
    out = empty(images.shape, images.dtype)
    height, width, channels = images.shape[-3:]
    packed = _packed(amounts, np.float32, images)
    getattr(_pixels, name)(images.data_ptr(), out.data_ptr(), height * width, channels, packed)
    return out


def contrast(images: torch.Tensor, factor: Any) -> torch.Tensor:
    """Each channel's distance from its mean over the picture, scaled."""
    if images.shape[-1] <= 4 and _recolours_natively(images, factor):
        return _recolour("contrast", images, factor)
    means = images.mean((ROWS, COLUMNS), keepdim=True)
    return (images - means) * aligned(factor, images) + means


def value_and_range(images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each RGB pixel's largest channel, and how far the smallest lies below it."""
    red, green, blue = images.split(1, -1)
    most = red.maximum(green).maximum(blue)
    return most, most - red.minimum(green).minimum(blue)


def sixths_of_hue(images: torch.Tensor, most: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
    """Each RGB pixel's place on the colour wheel, from -1 to 5."""
    red, green, blue = images.split(1, -1)
    spread = spread.where(spread > 0, 1)
    not_red = torch.where(green == most, (blue - red) / spread + 2, (red - green) / spread + 4)
    return torch.where(red == most, (green - blue) / spread, not_red)


def saturation(images: torch.Tensor, factor: Any) -> torch.Tensor:
    if _recolours_natively(images, factor):
        return _recolour("saturation", images, factor)
    most, spread = value_and_range(images)
    wanted = (spread * aligned(factor, images)).minimum(most).clamp(min=0)
    return most - (most - images) * (wanted / spread.where(spread > 0, 1))


def hue(images: torch.Tensor, turn: Any) -> torch.Tensor:
    """RGB pixels moved around the colour wheel by `turn`, a fraction of it."""
    if _recolours_natively(images, turn):
        return _recolour("hue", images, np.fmod(turn, 1))
    most, spread = value_and_range(images)
    phases = torch.arange(5, 0, -2, dtype=images.dtype, device=images.device)
    at = (sixths_of_hue(images, most, spread) + 6 * aligned(turn, images) + phases) % 6
    return most - spread * at.minimum(4 - at).clamp(0, 1)
