"""Between picture files, Pillow's images and arrays."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np
from PIL import Image

from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata.keras._arguments import channel_order, one_of
from torchtfdata.keras.layers.sizing import central_box

# The modes that count as each colour mode; any other is converted to the first.
_MODES = {"grayscale": ("L", "I;16", "I"), "rgb": ("RGB",), "rgba": ("RGBA",)}
_FILTERS = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")


def load_img(
    path: Any,
    color_mode: str = "rgb",
    target_size: Any = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
) -> Image.Image:
    """The Pillow image in a local file or a `BytesIO`, resized by Pillow to `target_size`: a height and a width.

    With `keep_aspect_ratio`, its middle is first cropped to those proportions.
    """
    modes = _MODES[one_of("color_mode", color_mode, tuple(_MODES))]
    if not isinstance(path, io.BytesIO):
        with open(os.fspath(path), "rb") as file:
            path = io.BytesIO(file.read())
    picture: Image.Image = Image.open(path)
    picture = picture if picture.mode in modes else picture.convert(modes[0])
    if target_size is None:
        return picture
    height, width = int(target_size[0]), int(target_size[1])
    top, left, rows, columns = central_box((picture.height, picture.width), height, width)
    box = (left, top, left + columns, top + rows) if keep_aspect_ratio else None
    return picture.resize(
        (width, height), Image.Resampling[one_of("interpolation", interpolation, _FILTERS).upper()], box
    )


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = None) -> np.ndarray:
    """An array with three axes, float32 by default."""
    levels = np.asarray(img, dtype or np.float32)
    if levels.ndim not in (2, 3):
        raise ValueError(f"a picture has 2 or 3 axes, but got shape {levels.shape}")
    levels = np.atleast_3d(levels)
    return levels.transpose(2, 0, 1) if channel_order(data_format) == "channels_first" else levels


def array_to_img(x: Any, data_format: str | None = None, scale: bool = True, dtype: Any = None) -> Image.Image:
    """A Pillow image of 1, 3 or 4 channels. With `scale`, the levels are first stretched from 0 to 255.

    >>> np.asarray(tf.keras.preprocessing.image.array_to_img([[[0.25], [0.5], [0.75]]])).tolist()
    [[0, 127, 255]]
    """
    levels = np.asarray(x, dtype or np.float32)
    axis = 0 if channel_order(data_format) == "channels_first" else 2
    if levels.ndim != 3 or levels.shape[axis] not in (1, 3, 4):
        raise ValueError(f"a picture has 3 axes, and 1, 3 or 4 channels, but got shape {levels.shape}")
    levels = np.moveaxis(levels, axis, 2)
    if scale:
        levels = levels - levels.min()
        levels = levels / (levels.max() or 1) * 255
    if levels.shape[2] == 1:
        return Image.fromarray(levels[..., 0].astype(np.int32 if levels.max() > 255 else np.uint8))
    return Image.fromarray(levels.astype(np.uint8))


@has_effects
def save_img(
    path: Any, x: Any, data_format: str | None = None, file_format: str | None = None, scale: bool = True, **kwargs: Any
) -> None:
    """Saves `array_to_img(x)`, with `kwargs` for Pillow. A JPEG has no alpha channel, so that is dropped."""
    picture = array_to_img(x, data_format, scale)
    ending = f".{file_format}" if file_format else os.path.splitext(os.fsdecode(getattr(path, "name", path)))[1]
    file_format = Image.registered_extensions().get(ending.lower(), file_format)
    picture = picture.convert("RGB") if (picture.mode, file_format) == ("RGBA", "JPEG") else picture
    picture.save(path, file_format, **kwargs)
