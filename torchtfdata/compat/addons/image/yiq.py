"""Hue, saturation and value, changed by one matrix in the YIQ colour space."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata.image import convert_image_dtype
from torchtfdata.random import uniform

# With three digits, as Addons has it. That of `tf.image.rgb_to_yiq` has more.
_TO_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]], dtype=torch.float64)
_TO_RGB = _TO_YIQ.inverse()


@op
def adjust_hsv_in_yiq(
    image: Any, delta_hue: Any = 0, scale_saturation: Any = 1, scale_value: Any = 1, name: str | None = None
) -> Any:
    """Turns the colours by `delta_hue` radians about grey, and scales their strength and their brightness."""
    image = convert(image)
    if image.ndim < 3 or image.shape[-1] != 3:
        raise ValueError(f"expected RGB pictures, but got the shape {list(image.shape)}")
    levels = image if image.is_floating_point() else convert(convert_image_dtype(image, dtypes.float32))
    hue, saturation, value = (
        to_device(convert(each), levels.device, levels.dtype).reshape(())
        for each in (delta_hue, scale_saturation, scale_value)
    )
    cos, sin, zero = saturation * hue.cos(), saturation * hue.sin(), torch.zeros_like(hue)
    change = value * torch.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos]).reshape(3, 3)
    back, there = (to_device(matrix, levels.device, levels.dtype) for matrix in (_TO_RGB, _TO_YIQ))
    changed = levels @ (back @ change @ there).T
    return convert_image_dtype(changed, image.dtype, saturate=True)


def random_hsv_in_yiq(
    image: Any,
    max_delta_hue: float = 0,
    lower_saturation: float = 1,
    upper_saturation: float = 1,
    lower_value: float = 1,
    upper_value: float = 1,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """`adjust_hsv_in_yiq` with uniform draws. All pictures of a batch get the same."""
    ranges = (-max_delta_hue, max_delta_hue), (lower_saturation, upper_saturation), (lower_value, upper_value)
    if min(lower_saturation, lower_value) < 0 or any(low > high for low, high in ranges):
        raise ValueError(f"each range must run upwards, those of saturation and value from 0 or more, but got {ranges}")
    shares = uniform([3], seed=seed)
    return adjust_hsv_in_yiq(image, *[low + shares[n] * (high - low) for n, (low, high) in enumerate(ranges)])
