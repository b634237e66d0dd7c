"""The pixel work, on tensors shaped `[..., height, width, channels]`: in C on the host, else in torch.

Those that say so also take a `Recipe`, and then give one. An amount or offset is one number,
or a NumPy array with an entry for each index of the first axes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.arrays.unmapping import in_reach_beneath_vmap, on_batches
from torchtfdata._ops.image import recipes
from torchtfdata._ops.image.recipes import Recipe, runs_natively
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.convert import rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.memory import empty

ROWS, COLUMNS = -3, -2
MOST_CHANNELS = 4  # For a change of colour in C.


class Taps(NamedTuple):
    """For each output row or column, the places that it is made from (int64) and their weights (float32)."""

    places: np.ndarray
    weights: np.ndarray


def _in_kind(images: Any, recipe: Recipe) -> Any:
    return recipe if type(images) is Recipe else recipe.compute()[0]


def _number(amount: Any, kind: type) -> Any:
    return amount if isinstance(amount, np.ndarray) else kind(amount)


def _run(name: str, images: torch.Tensor, out: torch.Tensor, *arguments: Any) -> torch.Tensor:
    if not images.is_contiguous() and (images.ndim > 4 or images.stride()[-2:] != (images.shape[-1], 1)):
        images = formulas.packed(images)
    *lead, height, width, channels = images.shape
    item = images.element_size()
    steps = (height * width * channels, width * channels) if images.is_contiguous() else (0, *images.stride())[-4:-2]
    layout = (images.data_ptr(), math.prod(lead), height, width, channels, item, steps[0] * item, steps[1] * item)
    getattr(recipes.pixels, name)(layout, out.data_ptr(), *arguments)
    return out


def _empty(images: torch.Tensor, height: int, width: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    *lead, _, _, channels = images.shape
    return empty((*lead, height, width, channels), dtype or images.dtype)


def aligned(amounts: Any, images: torch.Tensor) -> Any:
    """An amount in the form that broadcasts against `images`, on their device."""
    if not isinstance(amounts, np.ndarray):
        return amounts
    return to_device(amounts.reshape(amounts.shape + (1,) * (images.ndim - amounts.ndim)), images.device)


def on_device(table: np.ndarray, images: torch.Tensor) -> torch.Tensor:
    return to_device(table, images.device)


def window(images: Any, top: Any, left: Any, height: Any, width: Any) -> Any:
    """A rectangle of each picture, or of a recipe's, with zeros where it reaches outside."""
    if (recipe := Recipe.of(images)) and (type(images) is Recipe or height * width):
        return _in_kind(
            images, recipe.then(recipes.WINDOW, (_number(top, int), _number(left, int), 0, 0), (height, width))
        )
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


def flip(images: Any, axis: int, chosen: Any = True) -> Any:
    """The `chosen` pictures, or a recipe's, reversed along `ROWS` or `COLUMNS`, and the others as they are."""
    if chosen is False:
        return images
    if recipe := Recipe.of(images):
        flips = (_number(chosen, int), 0)[:: 1 if axis == ROWS else -1]
        return _in_kind(images, recipe.then(recipes.WINDOW, (0, 0, *flips)))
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


def scale_of(source: int, size: int, align_corners: bool) -> float:
    """Source pixels per output pixel."""
    return (source - 1) / (size - 1) if align_corners and size > 1 else source / size


def source_places(size: int, scale: float, half_pixel: bool) -> np.ndarray:
    """Where each of `size` outputs falls in the source. float32 throughout, since that decides ties."""
    places = np.arange(size, dtype=np.float32)
    return (places + 0.5) * np.float32(scale) - 0.5 if half_pixel else places * np.float32(scale)


def applied(recipe: Recipe, build: Callable[..., formulas.Term], *settings: Any, others: Sequence[Any] = ()) -> Any:
    """With the step `build(pictures, *others, *settings)`; None if C has no such formula."""
    formula = formulas.compiled(build, (recipe.dtype, *[other.dtype for other in others]), settings)
    return formula and (recipe if formula.operand == 0 else recipe.applied(formula, [recipe, *others]))


def combined(code: str, images: Any, amount: Any) -> Any:
    """float32 pictures, or a recipe's, after the operation `code` of `formulas` and of torch."""
    if type(images) is Recipe:
        amounts = torch.from_numpy(np.array(amount, np.float32))
        return applied(images, _operation, code, others=[Stacked(amounts) if amounts.ndim else amounts])
    amount = aligned(amount, images)
    quick = formulas.at_once(_operation, (images, torch.as_tensor(amount, dtype=torch.float32)), code)
    return getattr(images, code)(amount) if quick is None else quick


def _operation(x: formulas.Term, y: formulas.Term, code: str) -> formulas.Term:
    return formulas.term(code, x, y)


def _to_resize(images: Any) -> Any:
    """The pictures as a recipe for bytes or float32, if they run natively."""
    if type(images) is not Recipe:
        return runs_natively(images) and Recipe.of(images if images.dtype is torch.uint8 else images.float())
    if images.dtype is torch.uint8:
        return images
    return applied(images, formulas.cast, torch.float32) or Recipe.of(_as_floats(images.column()))


def _as_floats(column: Any) -> Any:
    return Stacked(column.values.float()) if type(column) is Stacked else Listed([row.float() for row in column.items])


def bilinear(images: Any, size: Sequence[Any], align_corners: bool, half_pixel: bool) -> Any:
    """float32 pictures of `size`, or a recipe for them."""
    if recipe := _to_resize(images):
        return _in_kind(
            images, recipe.then(recipes.BILINEAR, (int(align_corners), int(half_pixel)), size, torch.float32)
        )
    images = images.float()
    for axis in (COLUMNS, ROWS):
        at = source_places(
            size[axis - ROWS], scale_of(images.shape[axis], size[axis - ROWS], align_corners), half_pixel
        )
        ends = (np.clip(end, 0, images.shape[axis] - 1).astype(np.int64) for end in (np.floor(at), np.ceil(at)))
        low, high = (images.index_select(axis, on_device(end, images)) for end in ends)
        images = low + (high - low) * _along(at - np.floor(at), axis, images)
    return images


def regions(
    images: Any, which: np.ndarray, corners: np.ndarray, size: Sequence[int], nearest: bool, fill: float
) -> Any:
    """`crop_and_resize`, with a row of `which` and of `corners` for each element; None if it is left to torch."""
    if not which.size or not (recipe := _to_resize(images)):
        return None
    pictures = which + recipe.lead[0] * np.arange(len(which))[:, None]
    numbers = int(nearest), fill, *corners.reshape(-1, 4).T
    return _in_kind(images, recipe.regions(which.shape[1:], pictures.ravel(), size, numbers))


def warp(images: torch.Tensor, transforms: torch.Tensor, size: Sequence[int], *settings: Any) -> torch.Tensor | None:
    """The pictures through float32 `transforms`, 8 numbers for each; None if that is left to torch."""
    fits = images.dtype in (torch.uint8, torch.float32) and max(*size, math.prod(images.shape[-3:])) < 2**24
    if not (fits and recipes.pixels and in_reach_beneath_vmap(images) and in_reach_beneath_vmap(transforms)):
        return None

    def warped(images: torch.Tensor, transforms: torch.Tensor) -> torch.Tensor:
        return _run("warp", images, _empty(images, size[0], size[1]), *size, transforms.numpy().tobytes(), *settings)

    return on_batches(warped, images, transforms)


def _along(weights: np.ndarray, axis: int, images: torch.Tensor) -> torch.Tensor:
    return on_device(weights.reshape(weights.shape + (1,) * (-1 - axis)), images)


def _addresses(taps: Sequence[Taps]) -> list[Any]:
    table = [(places.ctypes.data, weights.ctypes.data, places.shape[1]) for places, weights in taps] or [(0, 0, 0)]
    return list(table[0] if len(table) == 1 else np.array(table, np.int64).T)


def _resampled(recipe: Recipe, *axes: Sequence[Taps]) -> Recipe:
    """An axis with no taps stays as it is."""
    size = [np.array([len(x.places) for x in taps]) if taps else side for taps, side in zip(axes, recipe.node.size)]
    return recipe.then(recipes.RESAMPLE, (*_addresses(axes[0]), *_addresses(axes[1])), size, torch.float32, axes)


def resample(images: Any, rows: Sequence[Taps], columns: Sequence[Taps], columns_first: bool = False) -> Any:
    """float32 weighted sums of rows and of columns. A recipe's pictures may have taps of their own.

    The order decides the last bit, and so the level that a cast to integers gives.
    """
    if recipe := _to_resize(images):
        if columns_first:
            recipe, columns = _resampled(recipe, (), columns), ()
        return _in_kind(images, _resampled(recipe, rows, columns))
    images = images.float()
    for axis, taps in ((ROWS, rows[0]), (COLUMNS, columns[0]))[:: -1 if columns_first else 1]:
        total: Any = 0
        for places, weights in zip(on_device(taps.places.T, images), _along(taps.weights.T, axis, images)):
            total = total + images.index_select(axis, places) * weights
        images = total
    return images


def _recoloured(kind: int, images: Any, amount: Any) -> Any:
    """None if it is left to torch."""
    is_for_c = (
        images.dtype is torch.float32 and images.shape[-1] <= MOST_CHANNELS and not isinstance(amount, torch.Tensor)
    )
    recipe = Recipe.of(images) if is_for_c else None
    return recipe and _in_kind(images, recipe.then(kind, (_number(amount, float),)))


def contrast(images: Any, factor: Any) -> Any:
    """Each channel's distance from its mean over the picture, scaled."""
    if (done := _recoloured(recipes.CONTRAST, images, factor)) is not None:
        return done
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


def saturation(images: Any, factor: Any) -> Any:
    if (done := _recoloured(recipes.SATURATION, images, factor)) is not None:
        return done
    most, spread = value_and_range(images)
    wanted = (spread * aligned(factor, images)).minimum(most).clamp(min=0)
    return most - (most - images) * (wanted / spread.where(spread > 0, 1))


def hue(images: Any, turn: Any) -> Any:
    """RGB pixels moved around the colour wheel by `turn`, a fraction of it."""
    if not isinstance(turn, torch.Tensor) and (done := _recoloured(recipes.HUE, images, np.fmod(turn, 1))) is not None:
        return done
    most, spread = value_and_range(images)
    phases = torch.arange(5, 0, -2, dtype=images.dtype, device=images.device)
    at = (sixths_of_hue(images, most, spread) + 6 * aligned(turn, images) + phases) % 6
    return most - spread * at.minimum(4 - at).clamp(0, 1)
