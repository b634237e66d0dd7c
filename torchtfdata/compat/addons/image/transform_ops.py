"""Projective warps. A transform is the first 8 entries of the matrix from an output (x, y, 1) to its input point."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device, together
from torchtfdata.compat.addons.image.utils import as_batch, of_rank, unwrap, wrap
from torchtfdata.raw_ops import ImageProjectiveTransformV3

__all__ = [
    "angles_to_projective_transforms", "compose_transforms", "flat_transforms_to_matrices",
    "matrices_to_flat_transforms", "rotate", "shear_x", "shear_y", "transform",
]  # fmt: skip

_DTYPES = (torch.uint8, torch.int32, torch.int64, torch.float16, torch.float32, torch.float64)


def listed(value: Any, name: str, rank: int) -> torch.Tensor:
    """One float32 item with `rank` axes, or several, with an axis for them in front."""
    items = convert(value, dtypes.float32)
    if items.ndim not in (rank, rank + 1):
        raise ValueError(f"{name} must have {rank} or {rank + 1} axes, but has the shape {list(items.shape)}")
    return items[None] if items.ndim == rank else items


@op
def transform(
    images: Any,
    transforms: Any,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    output_shape: Any = None,
    name: str | None = None,
    fill_value: Any = 0.0,
) -> Any:
    """Warps all pictures by one transform, or each by its own."""
    batch, rank = as_batch(images)
    if batch.dtype not in _DTYPES:
        raise TypeError(f"pictures of {dtypes.as_dtype(batch.dtype).name} cannot be warped")
    warped = ImageProjectiveTransformV3(
        images=batch,
        transforms=listed(transforms, "transforms", 1),
        output_shape=batch.shape[1:3] if output_shape is None else output_shape,
        fill_value=fill_value,
        interpolation=interpolation,
        fill_mode=fill_mode,
    )
    return of_rank(convert(warped), rank)


@op
def angles_to_projective_transforms(angles: Any, image_height: Any, image_width: Any, name: str | None = None) -> Any:
    """The transforms that turn pictures anticlockwise about their middle."""
    angles = listed(angles, "angles", 0)
    bottom, right = (
        to_device(convert(size, dtypes.float32), angles.device) - 1 for size in (image_height, image_width)
    )
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    across, down = (right - (cos * right - sin * bottom)) / 2, (bottom - (sin * right + cos * bottom)) / 2
    return torch.stack([cos, -sin, across, sin, cos, down, zero, zero], 1)


@op
def rotate(
    images: Any,
    angles: Any,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    name: str | None = None,
    fill_value: Any = 0.0,
) -> Any:
    """Turns pictures anticlockwise about their middle, by one angle in radians or by one each.

    >>> tf.compat.addons.image.rotate([[1, 2], [3, 4]], np.pi / 2).tolist()
    [[2, 4], [1, 3]]
    """
    turns = angles_to_projective_transforms(angles, *as_batch(images)[0].shape[1:3])
    return transform(images, turns, interpolation, fill_mode, fill_value=fill_value)


@op
def flat_transforms_to_matrices(transforms: Any, name: str | None = None) -> Any:
    return torch.constant_pad_nd(listed(transforms, "transforms", 1), (0, 1), 1).unflatten(1, (3, 3))


@op
def matrices_to_flat_transforms(transform_matrices: Any, name: str | None = None) -> Any:
    entries = listed(transform_matrices, "transform_matrices", 2).reshape(-1, 9)
    return entries[:, :8] / entries[:, 8:]


@op
def compose_transforms(transforms: Any, name: str | None = None) -> Any:
    """The one transform that does the work of a list of them, from first to last."""
    product, *rest = together(*(convert(flat_transforms_to_matrices(each)) for each in transforms))
    for matrices in rest:
        product = product @ matrices
    return matrices_to_flat_transforms(product)


def shear_x(image: Any, level: Any, replace: Any) -> Any:
    """Moves each row of one picture left by `level` times its number, and fills with the colour `replace`."""
    return unwrap(transform(wrap(image), [1.0, level, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]), replace)


def shear_y(image: Any, level: Any, replace: Any) -> Any:
    """Moves each column of one picture up by `level` times its number, and fills with the colour `replace`."""
    return unwrap(transform(wrap(image), [1.0, 0.0, 0.0, level, 1.0, 0.0, 0.0, 0.0]), replace)
