"""Uncompressed BMP of 8, 24 or 32 bits. As in TensorFlow, 8-bit values are gray levels: the palette is not read."""

from __future__ import annotations

import struct

import numpy as np

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

_HEADER = struct.Struct("<10xi4xii2xH2x")


def decode(data: bytes, channels: int = 0) -> np.ndarray:
    """uint8 pixels with 1, 3 or 4 channels."""
    if len(data) < _HEADER.size:
        raise InvalidArgumentError(f"the BMP header is cut short: it has {len(data)} bytes")
    start, width, height, bits = _HEADER.unpack_from(data)
    check_size("BMP", abs(height), width)
    stored = bits // 8
    if stored not in (1, 3, 4) or channels not in (0, 3, 4):
        raise InvalidArgumentError(
            f"BMP is read from 8, 24 or 32 bits with channels 0, 3 or 4, not from {bits} with {channels}"
        )
    step = (width * stored + 3) // 4 * 4
    if start < 0 or start + step * abs(height) != len(data):
        raise InvalidArgumentError(
            f"the BMP data is cut short or compressed: its header implies {start + step * abs(height)} bytes, "
            f"but it has {len(data)}"
        )
    rows = np.frombuffer(data, np.uint8, offset=start).reshape(-1, step)[:: -1 if height > 0 else 1]
    pixels = rows[:, : width * stored].reshape(-1, width, stored)
    channels = channels or stored
    out = np.full((*pixels.shape[:2], channels), 255, np.uint8)
    for channel, source in enumerate(((0, 0, 0) if stored == 1 else (2, 1, 0, 3)[:stored])[:channels]):
        out[..., channel] = pixels[..., source]
    return out
