"""PNG with libpng's conversions, as TensorFlow sets them.

Pillow inflates and unfilters the rows. Its own PNG reader would drop the low byte of 16-bit colour.
"""

from __future__ import annotations

import struct
import zlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GRAY, _RGB, _PALETTE, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_DEPTHS = {_GRAY: (1, 2, 4, 8, 16), _RGB: (8, 16), _PALETTE: (1, 2, 4, 8), _GRAY_ALPHA: (8, 16), _RGBA: (8, 16)}
_MODES = {_GRAY: "L", _RGB: "RGB", _PALETTE: "P", _GRAY_ALPHA: "LA", _RGBA: "RGBA"}
_LUMA = np.array([9797, 19234, 3737], np.uint32)  # In 32768ths.
_IDAT_SIZE = 8192


class _Header(NamedTuple):
    width: int
    height: int
    depth: int
    colour: int
    compression: int
    filter: int
    interlace: int


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """The body of each kind of chunk, up to the end of the pixel data."""
    if not data.startswith(_SIGNATURE):
        raise InvalidArgumentError(f"the PNG signature is broken: it reads {data[:8]!r}")
    found: dict[bytes, list[memoryview]] = {}
    view, at, name = memoryview(data), len(_SIGNATURE), b""
    while name != b"IEND":
        end = at + 8 + int.from_bytes(view[at : at + 4], "big")
        if end + 4 > len(data):
            raise InvalidArgumentError(
                f"the PNG data is cut short: its {len(data)} bytes end in the chunk at byte {at}"
            )
        name = data[at + 4 : at + 8]
        if zlib.crc32(view[at + 4 : end]) == int.from_bytes(view[end : end + 4], "big"):
            if name == b"IDAT" or b"IDAT" not in found:
                found.setdefault(name, []).append(view[at + 8 : end])
        elif name[:1].isupper():  # The others are optional.
            raise InvalidArgumentError(f"the PNG data is broken: the {name!r} chunk at byte {at} fails its checksum")
        at = end + 4
    return {name: b"".join(bodies if name == b"IDAT" else bodies[:1]) for name, bodies in found.items()}


def _header(chunks: dict[bytes, bytes]) -> _Header:
    if len(chunks.get(b"IHDR", b"")) != 13 or b"IDAT" not in chunks:
        raise InvalidArgumentError("the PNG data is broken: it lacks its header or its pixels")
    header = _Header(*struct.unpack(">IIBBBBB", chunks[b"IHDR"]))
    check_size("PNG", header.height, header.width)
    if (
        header.depth not in _DEPTHS.get(header.colour, ())
        or header.compression
        or header.filter
        or header.interlace > 1
    ):
        raise InvalidArgumentError(f"the PNG header is broken: {header._asdict()}")
    if header.colour == _PALETTE and (not chunks.get(b"PLTE") or len(chunks[b"PLTE"]) % 3):
        raise InvalidArgumentError("the PNG data is broken: its palette is missing or cut short")
    return header


def _samples(header: _Header, compressed: bytes) -> np.ndarray:
    """The stored values, as uint16 if they have 16 bits and else as uint8."""

    def unpacked(mode: str, layout: str) -> np.ndarray:
        try:
            picture = Image.frombytes(mode, header[:2], compressed, "zip", layout, header.interlace)
        except (ValueError, OSError) as error:
            raise InvalidArgumentError(f"the PNG pixel data is broken: {error}") from None
        return np.frombuffer(bytearray(picture.tobytes()), np.uint8).reshape(header.height, header.width, -1)

    mode = _MODES[header.colour]
    if header.depth < 8:
        return unpacked("P", f"P;{header.depth}")
    if header.depth == 8:
        return unpacked(mode, mode)
    if header.colour in (_GRAY, _GRAY_ALPHA):  # Twice the channels of 8 bits have the same bytes.
        wider = "LA" if header.colour == _GRAY else "RGBA"
        return unpacked(wider, wider).view(">u2").astype(np.uint16)
    return unpacked(mode, f"{mode};16B").astype(np.uint16) << 8 | unpacked(mode, f"{mode};16L")


def _colour_and_alpha(header: _Header, chunks: dict[bytes, bytes]) -> tuple[np.ndarray, np.ndarray | None]:
    samples, clear = _samples(header, chunks[b"IDAT"]), chunks.get(b"tRNS", b"")
    if header.colour in (_GRAY_ALPHA, _RGBA):
        return samples[..., :-1], samples[..., -1:]
    if header.colour == _PALETTE:
        palette = np.frombuffer(chunks[b"PLTE"][:768].ljust(768, b"\0"), np.uint8).reshape(256, 3)
        opacities = np.frombuffer(clear[:256].ljust(256, b"\xff"), np.uint8)
        has_alpha = 0 < len(clear) <= len(chunks[b"PLTE"]) // 3
        return palette.take(samples[..., 0], 0), opacities.take(samples) if has_alpha else None
    alpha, most = None, np.iinfo(samples.dtype).max
    if len(clear) == 2 * samples.shape[-1]:
        key = np.frombuffer(clear, ">u2") & (2**header.depth - 1)
        alpha = (samples != key).any(-1, keepdims=True).astype(samples.dtype) * most
    return samples * (255 // (2**header.depth - 1)) if header.depth < 8 else samples, alpha


def _luma(rgb: np.ndarray, chunks: dict[bytes, bytes]) -> np.ndarray:
    """libpng mixes in linear light if the file declares a gamma."""
    gamma = 0.45455 if b"sRGB" in chunks else int.from_bytes(chunks.get(b"gAMA", b""), "big") / 1e5
    most = np.iinfo(rgb.dtype).max
    if gamma and abs(gamma - 1) > 0.05:
        levels = np.arange(most + 1) / most
        linear, encoded = (np.floor(levels**power * most + 0.5).astype(np.uint32) for power in (1 / gamma, gamma))
        mixed = np.where((rgb == rgb[..., :1]).all(-1), rgb[..., 0], encoded[(linear[rgb] @ _LUMA + 2**14) >> 15])
    else:
        mixed = (rgb @ _LUMA + (2**14 if most > 255 else 0)) >> 15
    return mixed.astype(rgb.dtype)[..., None]


def decode(data: bytes, channels: int = 0, deep: bool = False) -> np.ndarray:
    """Pixels as uint16 if `deep`, else as uint8. Alpha that is not asked for is dropped, not blended."""
    chunks = _chunks(data)
    header = _header(chunks)
    if header.colour != _PALETTE and header.depth >= 8 and channels in (0, len(_MODES[header.colour])):
        pixels = _samples(header, chunks[b"IDAT"])
    else:
        pixels, alpha = _colour_and_alpha(header, chunks)
        channels = channels or pixels.shape[-1] + (header.colour == _PALETTE and alpha is not None)
        if (channels < 3) != (pixels.shape[-1] == 1):
            pixels = _luma(pixels, chunks) if channels < 3 else pixels.repeat(3, -1)
        if channels == 4:
            opaque = np.full_like(pixels[..., :1], 2**header.depth - 1)
            pixels = np.concatenate([pixels, opaque if alpha is None else alpha], -1)
    if deep != (header.depth == 16):
        pixels = pixels.astype(np.uint16) * 257 if deep else (pixels >> 8).astype(np.uint8)
    return np.ascontiguousarray(pixels)


def _filtered(rows: np.ndarray, step: int) -> np.ndarray:
    """Each row of bytes after the filter that leaves the smallest sum, led by that filter's number."""
    padded = np.pad(rows, ((1, 0), (step, 0))).astype(np.int16)
    left, above, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    to_left, to_above, to_corner = np.abs(above - corner), np.abs(left - corner), np.abs(left + above - 2 * corner)
    paeth = np.where(
        (to_left <= to_above) & (to_left <= to_corner), left, np.where(to_above <= to_corner, above, corner)
    )
    options = np.stack([rows, *[rows - guess.astype(np.uint8) for guess in (left, above, (left + above) >> 1, paeth)]])
    best = np.minimum(options, -options).sum(-1, dtype=np.uint32).argmin(0)
    return np.concatenate([best.astype(np.uint8)[:, None], options[best, np.arange(len(rows))]], 1)


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def encode(pixels: np.ndarray, compression: int = -1) -> bytes:
    """A PNG file of uint8 or uint16 pixels with 1 to 4 channels."""
    height, width, channels = pixels.shape
    if not pixels.size or channels > 4:
        raise InvalidArgumentError(f"PNG holds 1 to 4 channels and at least one pixel, not shape {pixels.shape}")
    if not -1 <= compression <= 9:
        raise InvalidArgumentError(f"PNG compression must be from -1 to 9, but it is {compression}")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    deflater = zlib.compressobj(compression, memLevel=9, strategy=zlib.Z_FILTERED)
    packed = deflater.compress(_filtered(rows, channels * pixels.itemsize).tobytes()) + deflater.flush()
    colour = (_GRAY, _GRAY_ALPHA, _RGB, _RGBA)[channels - 1]
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour, 0, 0, 0))
    body = [_chunk(b"IDAT", packed[at : at + _IDAT_SIZE]) for at in range(0, len(packed), _IDAT_SIZE)]
    return b"".join([_SIGNATURE, header, *body, _chunk(b"IEND", b"")])
