"""A window of a JPEG picture, with the pixels of libjpeg-turbo's partial decoding, which TensorFlow uses.

That decodes from the start of the block that holds the window's first column up to its last column, and smooths
half-width colour as if the picture ended there. So the two outer columns can differ from the whole picture's.
simplejpeg has no partial decoding. So for the files that `jpeg_usual.py` leaves, the outer columns are worked out here
from the samples as they are stored, at the cost of a second decoding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchtfdata._formats.pictures import jpeg
from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

# JFIF's colour equations in libjpeg's fixed point, with 16 bits after the point.
_RGB_OF_YCC = np.array([[65536, 65536, 65536], [0, -22554, 116130], [91881, -46802, 0]])
_GRAY_OF_RGB = np.array([[19595], [38470], [7471]])
_HALF = 1 << 15


def decode(data: bytes, window: Sequence[int], channels: int, ratio: int, **options: Any) -> np.ndarray:
    """uint8 pixels of `window`: top, left, height and width, after shrinking. `options` are `jpeg.decode`'s."""
    header = jpeg.read_header(data)
    check_size("JPEG", header.height, header.width)
    top, left, height, width = window
    bottom, right = top + height, left + width
    size = -(-header.height // ratio), -(-header.width // ratio)
    if not (0 <= top < bottom <= size[0] and 0 <= left < right <= size[1]):
        raise InvalidArgumentError(f"crop_window {window} does not lie within a picture of size {size}")
    cut = jpeg.is_cut(data, header)
    if not cut:  # Stop below the window. A progressive file that lacks detail is smoothed from two blocks away.
        needed = bottom * ratio + header.block_rows * (3 if header.progressive else 1)
        data = jpeg.with_size(data, header, min(needed, header.height), header.width)
    whole = jpeg.decode(data, channels, ratio, rows=(top, bottom), **options)
    pixels = whole[top:bottom, left:right].copy()
    if options["fancy_upscaling"]:
        _redo_edges(pixels, data, header, top, left, ratio, options["fast_dct"])
    if cut:
        pixels[~whole[top:bottom].any((1, 2))] = 0  # Missing rows stay black.
    return pixels


def _stretch(header: jpeg.Header, ratio: int) -> tuple[int, int]:
    """How many columns and rows a colour sample covers. Shrinking uses up what subsampling both directions share."""
    (full_across, full_down), (across, down) = header.sampling[:2]
    across, down = full_across // across, full_down // down
    shared = min(across, down, ratio) or 1
    return across // shared, down // shared


def _redo_edges(
    pixels: np.ndarray, data: bytes, header: jpeg.Header, top: int, left: int, ratio: int, fast_dct: bool
) -> None:
    """Overwrites the columns of the window `pixels` whose colour was smoothed with samples from outside it."""
    height, width, channels = pixels.shape
    right, full_width = left + width, -(-header.width // ratio)
    if header.components < 3 or ratio == 8 or full_width <= 4:  # libjpeg smooths none of these across.
        return
    across, down = _stretch(header, ratio)
    if across != 2 or down > 2:
        return
    start = left - left % (8 * header.sampling[0][0] // ratio)
    columns = [left] if 0 < left == start else []
    if right % 2 == 0 and right < full_width:
        columns.append(right - 1)
    one_sample = right - start <= 2  # Then it is not smoothed downwards either.
    if one_sample:
        columns = list(range(left, right))
    space = jpeg.stored_space(data) if columns else None
    if space is None or (channels == 1 and space != "RGB"):
        return
    stored = jpeg.stored_samples(data, ratio, fast_dct)[:, columns].astype(np.int32)
    samples = stored[top : top + height]
    if down == 2 and not one_sample:
        rows = np.arange(top, top + height)
        neighbours = stored[(rows + rows % 2 * 2 - 1).clip(0, len(stored) - 1), :, 1:3]
        rounding = 2 - np.array(columns)[:, None] % 2
        samples[..., 1:3] = (3 * samples[..., 1:3] + neighbours + rounding) >> 2
    if space in ("YCbCr", "YCCK"):
        colours = (((samples[..., :3] - (0, 128, 128)) @ _RGB_OF_YCC + _HALF) >> 16).clip(0, 255)
        samples[..., :3] = colours if space == "YCbCr" else 255 - colours
    if channels == 1:
        samples = (samples @ _GRAY_OF_RGB + _HALF) >> 16
    pixels[:, np.subtract(columns, left)] = jpeg.as_rgb(samples.astype(np.uint8), header)
