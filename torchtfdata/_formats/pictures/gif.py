"""GIF, composed as TensorFlow does it: each frame is painted over the last, whatever its disposal method.

Pillow expands the LZW data. Its own GIF reader follows the disposal methods, which gives other pixels.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

_EXTENSION, _FRAME, _TRAILER, _CONTROL = 0x21, 0x2C, 0x3B, 0xF9


class _Frame(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    palette: bytes
    transparent: int
    code_size: int
    blocks: bytes


def _palette(data: bytes, flags: int, at: int) -> bytes:
    return data[at : at + (6 << (flags & 7))] if flags & 0x80 else b""


def _after_blocks(data: bytes, at: int) -> int:
    while data[at]:
        at += data[at] + 1
    return at + 1


def _frames(data: bytes) -> Iterator[_Frame]:
    shared = _palette(data, data[10], 13)
    at, transparent = 13 + len(shared), -1
    after_frame = False  # A file may end there without its trailer.
    while not (after_frame and at == len(data)) and data[at] != _TRAILER:
        after_frame = data[at] == _FRAME
        if data[at] == _EXTENSION:
            if data[at + 1] == _CONTROL:
                transparent = data[at + 6] if data[at + 3] & 1 else -1
            at = _after_blocks(data, at + 2)
        elif data[at] == _FRAME:
            left, top, width, height, flags = struct.unpack_from("<4HB", data, at + 1)
            own = _palette(data, flags, at + 10)
            start = at + 11 + len(own)
            at = _after_blocks(data, start)
            coded = data[start - 1], data[start:at]
            yield _Frame(left, top, width, height, bool(flags & 0x40), own or shared, transparent, *coded)
            transparent = -1
        else:
            raise InvalidArgumentError(f"the GIF data is broken: no block starts at byte {at}")


def _paint(frame: _Frame, canvas: np.ndarray) -> None:
    check_size("GIF", frame.height, frame.width)
    try:
        coded = frame.blocks, "gif", frame.code_size, frame.interlaced
        indices = np.asarray(Image.frombytes("L", (frame.width, frame.height), *coded))
    except (ValueError, OSError) as error:
        raise InvalidArgumentError(f"the GIF pixel data is broken: {error}") from None
    area = canvas[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]
    indices = indices[: area.shape[0], : area.shape[1]]
    shown = indices != frame.transparent
    palette = np.frombuffer(frame.palette, np.uint8).reshape(-1, 3)
    if not len(palette) or indices.max(initial=0, where=shown) >= len(palette):
        raise InvalidArgumentError("the GIF data is broken: a pixel's colour is not in the palette")
    np.copyto(area, palette.take(indices, 0, mode="clip"), where=shown[..., None])


def decode(data: bytes, first_only: bool = False) -> np.ndarray:
    """uint8 RGB frames, `[frames, height, width, 3]`, as large as the largest of them."""
    try:
        frames = list(_frames(data))
    except (IndexError, struct.error):
        raise InvalidArgumentError(
            f"the GIF data is cut short: its {len(data)} bytes end before a frame does"
        ) from None
    height, width = (
        max((frame.height for frame in frames), default=0),
        max((frame.width for frame in frames), default=0),
    )
    frames = frames[:1] if first_only else frames
    check_size("GIF", height, width, len(frames))
    out = np.zeros((len(frames), height, width, 3), np.uint8)
    for number, frame in enumerate(frames):
        if number:
            out[number] = out[number - 1]
        _paint(frame, out[number])
    return out
