"""Colour spaces, hue and saturation."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.image import channels, kernels
from torchtfdata._ops.image.intensity import adjusted
from torchtfdata._ops.image.operands import DoesNotFitError, Pictures, picture_op, recipe_op
from torchtfdata._values.call import CURRENT
from torchtfdata._values.convert import rearrange
from torchtfdata._values.devices import holds, to_device
from torchtfdata._values.errors import FailedPreconditionError, InvalidArgumentError

_GRAY_FROM_RGB = 0.2989, 0.587, 0.114
# A row for each channel that goes in.
_YIQ_FROM_RGB = np.array(
    [[0.299, 0.59590059, 0.2115], [0.587, -0.27455667, -0.52273617], [0.114, -0.32134392, 0.31119955]]
)
_RGB_FROM_YIQ = np.array([[1, 1, 1], [0.95598634, -0.27201283, -1.10674021], [0.6208248, -0.64720424, 1.70423049]])
_YUV_FROM_RGB = np.array(
    [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]
)
_RGB_FROM_YUV = np.array([[1, 1, 1], [0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0]])


class _NotThreeChannelsError(DoesNotFitError, FailedPreconditionError):
    """TensorFlow's conversions to and from HSV raise the second."""


def three_channels(images: Any, least_rank: int = 1) -> Pictures:
    return Pictures(images, least_rank, None, DoesNotFitError).with_channels(3)


def _floats(images: Any, error: type[Exception]) -> Pictures:
    pictures = Pictures(images, 1, None, DoesNotFitError)
    if not pictures.values.is_floating_point():
        raise error(f"expected floats from 0 to 1, but got {pictures.values.dtype}: call convert_image_dtype first")
    return pictures.with_channels(3, _NotThreeChannelsError)


def _mixed(images: torch.Tensor, matrix: np.ndarray) -> torch.Tensor:
    return images @ to_device(matrix, images.device, images.dtype)


def _in_other_space(images: Any, matrix: np.ndarray) -> Any:
    pictures = _floats(images, TypeError)
    return pictures.result(_mixed(pictures.values, matrix))


def _weighted(images: torch.Tensor, weights: tuple[float, ...]) -> torch.Tensor:
    red, green, blue = (channel * weight for channel, weight in zip(images.split(1, -1), weights))
    return red + green + blue


def _luma(*rgb: formulas.Term) -> formulas.Term:
    red, green, blue = (
        formulas.term("mul", formulas.rescaled(channel, torch.float32), formulas.constant(weight, torch.float32))
        for channel, weight in zip(rgb, _GRAY_FROM_RGB)
    )
    return formulas.rescaled(formulas.term("add", formulas.term("add", red, green), blue), rgb[0].dtype)


@picture_op()
def rgb_to_grayscale(images: Any, name: str | None = None) -> Any:
    """One channel of luma, in the input's dtype."""
    pictures = three_channels(images)
    if (gray := formulas.at_once(_luma, pictures.values.unbind(-1))) is not None:
        return pictures.result(gray.unsqueeze(-1))
    return adjusted(pictures, _weighted, _GRAY_FROM_RGB, saturate=False)


@picture_op()
def grayscale_to_rgb(images: Any, name: str | None = None) -> Any:
    """The single channel, three times."""
    pictures = Pictures(images, 2, None).with_channels(1)
    if (rgb := channels.joined([pictures.values] * 3, False)) is None:
        rgb = rearrange(pictures.values, lambda gray: torch.stack([gray[..., 0]] * 3, -1))
    return pictures.result(rgb)


@picture_op()
def rgb_to_hsv(images: Any, name: str | None = None) -> Any:
    """Hue, saturation and value, each from 0 to 1, of float pictures."""
    pictures = _floats(images, InvalidArgumentError)
    most, spread = kernels.value_and_range(pictures.values)
    hue = kernels.sixths_of_hue(pictures.values, most, spread) / 6
    saturation = (spread / most.where(most > 0, 1)).where(most > 0, 0)
    return pictures.result(torch.cat([hue + (hue < 0), saturation, most], -1))


@picture_op()
def hsv_to_rgb(images: Any, name: str | None = None) -> Any:
    """The inverse of `rgb_to_hsv`."""
    pictures = _floats(images, InvalidArgumentError)
    hue, saturation, value = pictures.values.split(1, -1)
    sixths = hue * 6
    pure = torch.cat([(sixths - 3).abs() - 1, 2 - (sixths - 2).abs(), 2 - (sixths - 4).abs()], -1).clamp(0, 1)
    return pictures.result((1 - saturation + saturation * pure) * value)


@picture_op()
def rgb_to_yiq(images: Any) -> Any:
    """NTSC's luma and two chroma channels, of float pictures from 0 to 1."""
    return _in_other_space(images, _YIQ_FROM_RGB)


@picture_op()
def yiq_to_rgb(images: Any) -> Any:
    """The inverse of `rgb_to_yiq`."""
    return _in_other_space(images, _RGB_FROM_YIQ)


@picture_op()
def rgb_to_yuv(images: Any) -> Any:
    """PAL's luma and two chroma channels, of float pictures from 0 to 1."""
    return _in_other_space(images, _YUV_FROM_RGB)


@picture_op()
def yuv_to_rgb(images: Any) -> Any:
    """The inverse of `rgb_to_yuv`."""
    return _in_other_space(images, _RGB_FROM_YUV)


@recipe_op("delta")
def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Any:
    """Moves RGB pixels around the colour wheel by `delta`, a fraction of it from -1 to 1."""
    pictures = three_channels(image, 3)
    turn = pictures.amount(delta)
    if CURRENT.get() is None and not holds(abs(turn) <= 1):  # In a map function TensorFlow takes any turn.
        raise ValueError(f"delta must be from -1 to 1, but it is {turn}")
    return adjusted(pictures, kernels.hue, turn, saturate=False)


@recipe_op("saturation_factor")
def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Any:
    """Multiplies the saturation of RGB pixels, up to full saturation."""
    pictures = three_channels(image, 3)
    return adjusted(pictures, kernels.saturation, pictures.amount(saturation_factor), saturate=False)
