"""A picture's scale of values: dtypes, brightness, contrast, gamma and standardisation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.pictures.levels import rescaled
from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.image import kernels
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, picture_op, recipe_op
from torchtfdata._ops.image.recipes import Recipe
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import holds
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError


@op(elementwise=True)
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Any:
    """The picture in another dtype, on that dtype's scale: 0 to 1 for floats, 0 to the largest value for integers.

    Floats outside 0 to 1 overflow an integer dtype unless `saturate` is set.

    >>> tf.image.convert_image_dtype([0.0, 0.5, 1.2], tf.uint8, saturate=True).tolist()
    [0, 127, 255]
    """
    image, dtype = convert(image), as_dtype(dtype)
    for kind in (dtype, as_dtype(image.dtype)):
        if not (kind.is_floating or kind.is_integer):
            raise AttributeError(f"pictures hold integers or floats, not {kind.name}")
    return rescaled(image, dtype.torch_dtype, saturate)


def adjusted(pictures: Pictures, change: Callable[..., Any], amount: Any, saturate: bool = True) -> Any:
    """Applies `change(images, amount)` to float32 pictures on a scale of 0 to 1, and goes back to their dtype."""
    if (
        change in _ON_RECIPES
        and not isinstance(amount, torch.Tensor)
        and pictures.dtype in (torch.uint8, torch.float32)
    ):
        recipe = pictures.operand if len(pictures.shape) >= 3 and pictures.shape[-1] <= kernels.MOST_CHANNELS else None
        if type(recipe) is Recipe:
            changed = change(kernels.applied(recipe, formulas.rescaled, torch.float32), amount)
            return kernels.applied(changed, formulas.rescaled, recipe.dtype, saturate).column()
    dtype = pictures.values.dtype
    if dtype is torch.bool or dtype.is_complex:
        raise AttributeError(f"pictures hold integers or floats, not {as_dtype(dtype).name}")
    return pictures.result(rescaled(change(rescaled(pictures.values, torch.float32), amount), dtype, saturate))


def brighten(images: Any, delta: Any) -> Any:
    return kernels.combined("add", images, delta)


_ON_RECIPES = (brighten, kernels.contrast, kernels.saturation, kernels.hue)


@recipe_op("delta")
def adjust_brightness(image: Any, delta: Any) -> Any:
    """Adds `delta`, on a scale of 0 to 1. Integer pictures are clipped to their range; floats are not."""
    pictures = Pictures(image, 0, None)
    return adjusted(pictures, brighten, pictures.amount(delta, scalar=False))


@recipe_op("contrast_factor")
def adjust_contrast(images: Any, contrast_factor: Any) -> Any:
    """Scales each value's distance from the mean of its channel in its picture."""
    pictures = Pictures(images, 3, None, DoesNotFitError)
    return adjusted(pictures, kernels.contrast, pictures.amount(contrast_factor))


@picture_op("gamma", "gain")
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Any:
    """`gain * image ** gamma`, on a scale of 0 to 1."""
    pictures = Pictures(image, 0, None)
    power, factor = pictures.amount(gamma, scalar=False), pictures.amount(gain, scalar=False)
    if not holds(power >= 0) and not probe_size():
        raise DoesNotFitError(f"gamma must not be negative, but it is {power}")

    def curve(images: torch.Tensor, power: Any) -> torch.Tensor:
        return images ** kernels.aligned(power, images) * kernels.aligned(factor, images)

    return adjusted(pictures, curve, power)


@picture_op()
def per_image_standardization(image: Any) -> Any:
    """Each picture as float32 with mean 0 and variance 1. The divisor is at least `1 / sqrt(number of values)`."""
    pictures = Pictures(image, 3, None).not_empty()
    if pictures.values.is_complex():
        raise InvalidArgumentError("cannot standardise a picture of complex numbers")
    flat = pictures.values.flatten(-3).float()
    root = float(np.sqrt(np.float32(max(flat.shape[-1], 1))))
    centred = flat - flat.mean(-1, keepdim=True)
    deviation = (centred * centred).mean(-1, keepdim=True).sqrt()
    return pictures.result((centred / deviation.clamp(min=1 / root)).reshape(pictures.values.shape))
