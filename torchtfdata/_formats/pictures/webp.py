"""WebP, still or animated, by libwebp through Pillow."""

from __future__ import annotations

import io
import struct

import numpy as np
from PIL import ImageSequence, WebPImagePlugin

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError


def _declared_size(data: bytes) -> tuple[int, int]:
    """Height and width. Pillow sets aside the canvas as it opens a file, so they are read here first."""
    if len(data) < 30:
        raise InvalidArgumentError(f"the WebP header is cut short: it has {len(data)} bytes")
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[27:30], "little") + 1, int.from_bytes(data[24:27], "little") + 1
    if data[12:16] == b"VP8L":
        bits = int.from_bytes(data[21:25], "little")
        return (bits >> 14 & 0x3FFF) + 1, (bits & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return height & 0x3FFF, width & 0x3FFF


def decode(data: bytes, channels: int = 0, first_only: bool = False) -> np.ndarray:
    """uint8 frames, `[frames, height, width, channels]`, in RGB or RGBA."""
    size = _declared_size(data)
    check_size("WebP", *size)
    try:
        picture = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
        count = 1 if first_only else picture.n_frames
        check_size("WebP", *size, count)
        stored = 4 if picture.is_animated else len(picture.mode)
        if channels not in (0, stored):
            raise InvalidArgumentError(f"this WebP picture has {stored} channels, and cannot give {channels}")
        frames = zip(range(count), ImageSequence.Iterator(picture))
        return np.stack([np.asarray(frame.convert("RGBA"[:stored])) for _, frame in frames])
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        raise InvalidArgumentError(f"the WebP data is broken or cut short: {error}") from None
