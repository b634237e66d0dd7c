"""`tf.raw_ops`: the projective warp, for which TensorFlow has no other public name. RandAugment code calls it."""

from __future__ import annotations

import typing

import torch

from torchtfdata._ops.image import kernels, warping
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError


@op
def ImageProjectiveTransformV3(
    *,
    images: typing.Any,
    transforms: typing.Any,
    output_shape: typing.Any,
    fill_value: typing.Any,
    interpolation: str,
    fill_mode: str = "CONSTANT",
    name: str | None = None,
) -> typing.Any:
    """A batch, warped. A transform is the first 8 entries of the matrix from an output (x, y, 1) to its input point."""
    images, size = convert(images), as_ints(output_shape)
    transforms = to_device(convert(transforms, dtypes.float32), images.device)
    interpolation, fill_mode = interpolation.lower(), fill_mode.lower()
    if interpolation not in warping.INTERPOLATIONS or fill_mode not in warping.FILL_MODES:
        raise InvalidArgumentError(
            f"{interpolation!r} must be in {warping.INTERPOLATIONS}, and {fill_mode!r} in {warping.FILL_MODES}"
        )
    if images.ndim != 4 or tuple(transforms.shape) not in ((1, 8), (len(images), 8)):
        raise InvalidArgumentError(
            "expected a batch of pictures, and 8 numbers for each or for all, but got shapes "
            f"{list(images.shape)} and {list(transforms.shape)}"
        )
    if len(size) != 2 or min(size) <= 0:
        raise InvalidArgumentError(f"output_shape must be a positive height and width, but is {size}")
    fill = convert(fill_value, dtypes.float32).to(images.dtype).item()
    settings = interpolation == "nearest", warping.FILL_MODES.index(fill_mode), fill
    if (warped := kernels.warp(images, transforms.expand(len(images), 8), size, *settings)) is not None:
        return warped
    # `warping.sample` gives as many pixels as it gets, so the output is made in pieces of that many.
    batch, height, width, channels = images.shape
    positions = torch.arange(-(-size[0] * size[1] // (height * width)) * height * width, device=images.device)
    y, x = (axis.float().reshape(-1, 1, height, width, 1) for axis in (positions // size[1], positions % size[1]))
    a = transforms.expand(batch, 8).T[..., None, None, None]
    depth = a[6] * x + a[7] * y + 1
    rows, columns = (((a[i] * x + a[i + 1] * y + a[i + 2]) / depth).nan_to_num() for i in (3, 0))
    pieces = [warping.sample(images, *place, interpolation, fill_mode, fill) for place in zip(rows, columns)]
    warped = torch.where(depth == 0, fill, torch.stack(pieces)).to(images.dtype).movedim(0, 1)
    return warped.reshape(batch, len(positions), channels)[:, : size[0] * size[1]].reshape(batch, *size, channels)


def ImageProjectiveTransformV2(
    *,
    images: typing.Any,
    transforms: typing.Any,
    output_shape: typing.Any,
    interpolation: str,
    fill_mode: str = "CONSTANT",
    name: str | None = None,
) -> typing.Any:
    """`ImageProjectiveTransformV3`, filling with 0."""
    return ImageProjectiveTransformV3(
        images=images,
        transforms=transforms,
        output_shape=output_shape,
        fill_value=0.0,
        interpolation=interpolation,
        fill_mode=fill_mode,
    )
