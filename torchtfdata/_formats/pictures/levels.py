"""Moving pixel values between the scales of two dtypes."""

from __future__ import annotations

import math

import torch


def rescaled(image: torch.Tensor, dtype: torch.dtype, saturate: bool = False) -> torch.Tensor:
    """`convert_image_dtype` on a plain tensor."""
    if image.dtype is dtype:
        return image
    if dtype.is_floating_point:
        if image.is_floating_point():
            return image.to(dtype)
        scale = 1 / torch.iinfo(image.dtype).max
        return image.to(dtype).mul_(scale if dtype.itemsize > 2 else torch.tensor(scale, dtype=dtype))
    limits = torch.iinfo(dtype)
    if image.is_floating_point():
        scale = limits.max + 0.5
        scaled = image * (scale if image.element_size() > 2 else torch.tensor(scale, dtype=image.dtype))
        if saturate:
            scaled = scaled.clamp(
                max(limits.min, torch.finfo(image.dtype).min), _largest_within(limits.max, image.dtype)
            )
        # Torch's own step from floats to bytes is slower than these two.
        return scaled.to(torch.int32).to(dtype) if dtype.itemsize < 4 else scaled.to(dtype)
    shift = limits.max.bit_length() - torch.iinfo(image.dtype).max.bit_length()
    wide = image.to(torch.int64)
    if shift < 0:
        wide = wide >> -shift
        if image.dtype is torch.uint64:  # The shift brought in copies of the top bit.
            wide = wide & limits.max
    if saturate and not limits.min:
        wide = wide.clamp(min=0)
    return (wide << max(shift, 0)).to(dtype)


def _largest_within(limit: int, dtype: torch.dtype) -> float:
    """The largest value of a float type that is at most `limit`."""
    info = torch.finfo(dtype)
    lost = max(0, limit.bit_length() - 1 + round(math.log2(info.eps)))
    return min(float(limit >> lost << lost), info.max)
