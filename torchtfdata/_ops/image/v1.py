"""TensorFlow 1's resizing, for `compat.v1.image`: by default it samples at pixel corners, not centres."""

from __future__ import annotations

from typing import Any

from torchtfdata._ops.image.operands import Pictures, picture_op, recipe_op
from torchtfdata._ops.image.resizing import fit_and_pad, new_size, operand_to_resize, resize_ragged, resized
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.shortcuts import require
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor

__all__ = [
    "ResizeMethod", "resize", "resize_area", "resize_bicubic", "resize_bilinear", "resize_image_with_pad",
    "resize_images", "resize_nearest_neighbor",
]  # fmt: skip


class ResizeMethod:
    """The values that `method` takes, besides the names of these four."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_NAMES = ("bilinear", "nearest", "bicubic", "area")


def _name(method: Any) -> Any:
    return _NAMES[method] if method in range(len(_NAMES)) else method


def _resized_unless_same(images: Any, size: Any, method: Any, align_corners: bool) -> Any:
    is_same = (images.shape[-3] == size[0]) & (images.shape[-2] == size[1])
    if type(is_same) is not bool:
        require(not is_same.any())
    elif is_same and not (probe_size() and probe_size() in size):
        return images
    if method not in (*_NAMES, *range(len(_NAMES))):
        raise ValueError(f"{method!r} is not a resize method; these are: {', '.join(_NAMES)}")
    return resized(images, size, _name(method), align_corners=bool(align_corners), half_pixel=False)


@recipe_op()
def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Any:
    """A picture or batch at `size`. One that has that size already is returned as it is, in its own dtype."""
    if isinstance(images, RaggedTensor):
        return resize_ragged(
            images, size, lambda one: resize_images(one, size, method, align_corners, preserve_aspect_ratio)
        )
    pictures = Pictures(images)
    sizes = new_size(size, pictures.shape, preserve_aspect_ratio)
    return pictures.result(
        _resized_unless_same(operand_to_resize(pictures, _name(method)), sizes, method, align_corners)
    )


resize = resize_images


@picture_op()
def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Any:
    """`tf.image.resize_with_pad` with the sampling of `resize_images`."""
    return fit_and_pad(
        image,
        target_height,
        target_width,
        lambda images, size: _resized_unless_same(images, size, method, align_corners),
    )


def _resize_batch(images: Any, size: Any, method: str, align_corners: bool, half_pixel: bool) -> Any:
    if align_corners and half_pixel:
        raise InvalidArgumentError("align_corners and half_pixel_centers cannot both be set")
    pictures = Pictures(images, 4, 4, InvalidArgumentError)
    sizes = new_size(size, pictures.shape)
    return pictures.result(
        resized(operand_to_resize(pictures, method), sizes, method, False, bool(align_corners), bool(half_pixel))
    )


@recipe_op()
def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Any:
    """A batch at `size`, as float32."""
    return _resize_batch(images, size, "bilinear", align_corners, half_pixel_centers)


@picture_op()
def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Any:
    """A batch at `size`, in its own dtype."""
    return _resize_batch(images, size, "nearest", align_corners, half_pixel_centers)


@recipe_op()
def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Any:
    """A batch at `size`, as float32. Without `half_pixel_centers` the filter is sharper, and edges repeat."""
    return _resize_batch(images, size, "bicubic", align_corners, half_pixel_centers)


@recipe_op()
def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Any:
    """A batch at `size`, as float32: each pixel is the mean of the area that it covers."""
    return _resize_batch(images, size, "area", align_corners, False)
