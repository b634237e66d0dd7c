"""`tf.compat.v1.image`."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="assignment, misc, no-redef"

from __future__ import annotations

from typing import Any

from torchtfdata import image as _current
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.image import v1
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_int
from torchtfdata.compat.spelling import respelled
from torchtfdata.image import *  # noqa: F403

__all__ = [
    "extract_image_patches", "resize_area", "resize_bicubic", "resize_bilinear", "resize_image_with_crop_or_pad",
    "resize_image_with_pad", "resize_images", "resize_nearest_neighbor", "transpose_image",
]  # fmt: skip
__all__ += _current.__all__

ResizeMethod = v1.ResizeMethod
resize = resize_images = v1.resize_images
resize_area = v1.resize_area
resize_bicubic = v1.resize_bicubic
resize_bilinear = v1.resize_bilinear
resize_image_with_pad = v1.resize_image_with_pad
resize_nearest_neighbor = v1.resize_nearest_neighbor
resize_image_with_crop_or_pad = _current.resize_with_crop_or_pad
transpose_image = _current.transpose
crop_and_resize = respelled(
    _current.crop_and_resize,
    "image boxes box_ind crop_size method extrapolation_value name box_indices",
    box_ind="box_indices",
)
extract_image_patches = respelled(
    _current.extract_patches, "images ksizes strides rates padding name sizes", ksizes="sizes"
)


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Any:
    """The pictures with the boxes' outlines drawn in."""
    return _current.draw_bounding_boxes(images, boxes, colors)


def sample_distorted_bounding_box(
    image_size: Any, bounding_boxes: Any, seed: Any = None, seed2: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """`tf.image.sample_distorted_bounding_box` with a second seed."""
    both = (as_int(seed or 0) + 1_000_003 * as_int(seed2 or 0)) % 2**31
    return _current.sample_distorted_bounding_box(image_size, bounding_boxes, both, *args, **kwargs)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Any:
    """A window of each picture. An offset always names the window's centre, and `centered` halves it."""
    extent = ops.cast(ops.shape(input)[1:3], dtypes.float32)
    centres = ops.convert_to_tensor(offsets, dtypes.float32) * (extent if normalized else 1.0)
    if centered:
        centres = centres / 2 + extent / 2
    corners = centres - ops.cast(size, dtypes.float32) / 2
    return _current.extract_glimpse(input, size, corners, False, False, "uniform" if uniform_noise else "gaussian")
