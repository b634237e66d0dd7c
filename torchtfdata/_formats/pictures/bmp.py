"""BMP. Plain rows are read here, as in TensorFlow; palettes, bit masks and run lengths are read by Pillow."""

from __future__ import annotations

import io
import struct

import numpy as np
from PIL import BmpImagePlugin

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

_HEADER = struct.Struct("<10xIIii2xHI")
_OS2_HEADER, _OS2_SIZE = struct.Struct("<10xIIHH2xH"), 12
_FILE_HEADER_BYTES = 14
_PLAIN, _MASKED = 0, 3
_MASKS_AT, _USUAL_MASKS = 54, struct.pack("<III", 0xFF0000, 0xFF00, 0xFF)


def decode(data: bytes, channels: int = 0) -> np.ndarray:
    """uint8 pixels with 1, 3 or 4 channels. A palette that holds only grays gives 1."""
    if channels not in (0, 3, 4):
        raise InvalidArgumentError(f"BMP is read with channels 0, 3 or 4, not {channels}")
    if len(data) < _HEADER.size:
        raise InvalidArgumentError(f"the BMP header is cut short: it has {len(data)} bytes")
    start, header_size, width, height, bits, method = _HEADER.unpack_from(data)
    if header_size == _OS2_SIZE:
        (_, _, width, height, bits), method = _OS2_HEADER.unpack_from(data), _PLAIN
    check_size("BMP", abs(height), width)
    step = (width * bits + 31) // 32 * 4
    if method in (_PLAIN, _MASKED) and len(data) < (needed := start + step * abs(height)):
        raise InvalidArgumentError(f"the BMP data is cut short: its header implies {needed} bytes, not {len(data)}")
    has_table = start > _FILE_HEADER_BYTES + header_size
    direct = bits in (24, 32) or (bits == 8 and not has_table)
    if direct and (method == _PLAIN or (method == _MASKED and data.startswith(_USUAL_MASKS, _MASKS_AT))):
        rows = np.frombuffer(data, np.uint8, step * abs(height), start).reshape(-1, step)[:: -1 if height > 0 else 1]
        pixels = rows[:, : width * bits // 8].reshape(len(rows), width, -1)
        order = {8: (0,), 24: (2, 1, 0), 32: (2, 1, 0, 3)}[bits]
    else:
        pixels = _by_pillow(data)
        order = tuple(range(pixels.shape[-1]))
    out = np.full((*pixels.shape[:2], channels or len(order)), 255, np.uint8)
    for channel, source in enumerate((order * 3 if len(order) == 1 else order)[: out.shape[-1]]):
        out[..., channel] = pixels[..., source]
    return out


def _by_pillow(data: bytes) -> np.ndarray:
    try:
        picture = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
        colours = np.reshape(picture.getpalette() or [], (-1, 3))
        is_gray = picture.mode in ("1", "L") or (len(colours) and (colours == colours[:, :1]).all())
        return np.atleast_3d(
            np.asarray(picture.convert("L" if is_gray else "RGBA" if picture.mode == "RGBA" else "RGB"))
        )
    except (OSError, SyntaxError, ValueError, IndexError, struct.error) as error:
        raise InvalidArgumentError(f"the BMP data is broken, cut short or of a rare kind: {error}") from None
