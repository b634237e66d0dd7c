"""JPEG, by libjpeg-turbo as in TensorFlow: simplejpeg reads, since it has both DCTs, and Pillow writes."""

from __future__ import annotations

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import simplejpeg

from torchtfdata._formats.pictures.limits import check_size
from torchtfdata._values.errors import InvalidArgumentError

_END = b"\xff\xd9"
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE = (0xC2, 0xCA)
_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_NO_COLOUR_TRANSFORM = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0"
_DENSITY_UNITS = {"in": 1, "cm": 2}


class Header(NamedTuple):
    height: int
    width: int
    components: int
    sampling: tuple[tuple[int, int], ...]  # Each component's factors, across and down.
    progressive: bool
    adobe: bool
    size_at: int
    scan_at: int

    @property
    def block_rows(self) -> int:
        """How many rows are coded together."""
        return 8 * max(down for _, down in self.sampling)


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each whole segment's kind, where its length field is, and that length. Stray bytes are passed over."""
    at = 2
    while marker := _MARKER.search(data, at):
        at = marker.end()
        length = int.from_bytes(data[at : at + 2], "big")
        if at + max(length, 2) > len(data):
            return
        yield data[at - 1], at, length
        at += length


def _tidied(data: bytes, as_stored: bool = False) -> bytes:
    """The file without what libjpeg may warn of in a header, since simplejpeg stops at any such warning.

    With `as_stored`, it declares that its components need no colour conversion.
    """
    parts = [data[:2], _NO_COLOUR_TRANSFORM if as_stored else b""]
    for kind, at, length in segments(data):
        if kind == _SCAN:
            return b"".join([*parts, data[at - 2 :]])
        if as_stored and kind in (_JFIF, _ADOBE):
            continue
        if kind == _JFIF and data[at + 2 : at + 7] == b"JFIF\0" and length > 7:  # Only version 1 is known.
            parts.append(data[at - 2 : at + 7] + b"\1" + data[at + 8 : at + length])
        elif kind < _JFIF or kind == _ADOBE:
            parts.append(data[at - 2 : at + length])
    return data


def read_header(data: bytes) -> Header:
    """What the segments before the first scan declare."""
    if not data.startswith(b"\xff\xd8"):
        raise InvalidArgumentError(f"this is not a JPEG picture: it starts with {data[:16]!r}")
    frame, adobe = None, False
    for kind, at, length in segments(data):
        if kind in _FRAMES and length >= 11 and frame is None:
            frame = kind, at, length
        elif kind == _ADOBE:
            adobe = adobe or data[at + 2 : at + 7] == b"Adobe"
        elif kind == _SCAN and frame:
            kind, start, size = frame
            height, width, components = struct.unpack_from(">HHB", data, start + 3)
            sampling = tuple(divmod(factors, 16) for factors in data[start + 9 : start + size : 3])
            return Header(height, width, components, sampling, kind in _PROGRESSIVE, adobe, start + 3, at + length)
    raise InvalidArgumentError(f"the JPEG header is broken or cut short: no picture starts in its {len(data)} bytes")


def is_cut(data: bytes, header: Header) -> bool:
    """Whether the end marker is missing."""
    return data.rfind(_END, header.scan_at) < 0


def with_size(data: bytes, header: Header, height: int, width: int) -> bytes:
    """The file with another declared size."""
    return data[: header.size_at] + struct.pack(">HH", height, width) + data[header.size_at + 4 :]


def decode(
    data: bytes,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    recover: bool = False,
    acceptable_fraction: float = 1,
    fast_dct: bool = True,
    rows: tuple[int, int] | None = None,
) -> np.ndarray:
    """uint8 pixels with 1 or 3 channels. Of a file that is cut short, only the range `rows` has to be there."""
    header = read_header(data)
    check_size("JPEG", header.height, header.width)
    channels = channels or min(header.components, 3)
    if channels not in (1, 3) or (header.components == 4 and channels == 1):
        raise InvalidArgumentError(
            f"a JPEG picture of {header.components} components cannot give {channels} channel(s)"
        )
    space = "CMYK" if header.components == 4 else "RGB" if channels == 3 else "GRAY"
    options = {"colorspace": space, "fastdct": fast_dct, "fastupsample": not fancy_upscaling}
    try:
        if rows is None:  # A file shortened to a window has data left over, which libjpeg warns of.
            with contextlib.suppress(ValueError):
                return as_rgb(_scaled(data, header, ratio, options, strict=True), header)
        # Like TensorFlow, go on after what libjpeg only warns of, unless the end is missing.
        data = _tidied(data)
        header = read_header(data)
        pixels = _scaled(data + _END, header, ratio, options)
        if not recover and is_cut(data, header):
            return _whole_rows(data, header, ratio, options, pixels, acceptable_fraction, rows)
    except (ValueError, OSError) as error:
        raise InvalidArgumentError(f"the JPEG data is broken: {error}") from None
    return as_rgb(pixels, header)


def stored_space(data: bytes) -> str | None:
    """The colour space of `stored_samples`, or None if simplejpeg has no name for the sampling factors."""
    try:
        return simplejpeg.decode_jpeg_header(_tidied(data))[2]
    except (ValueError, KeyError):
        return None


def stored_samples(data: bytes, ratio: int, fast_dct: bool) -> np.ndarray:
    """The components of a colour file without conversion. Subsampled ones are repeated to the picture's size."""
    data = _tidied(data, as_stored=True)
    header = read_header(data)
    space = "CMYK" if header.components == 4 else "RGB"
    options: dict[str, object] = {"colorspace": space, "fastdct": fast_dct, "fastupsample": True}
    return _by_simplejpeg(data + _END, header, ratio, options, strict=False)


def _scaled(data: bytes, header: Header, ratio: int, options: dict[str, object], strict: bool = False) -> np.ndarray:
    try:
        return _by_simplejpeg(data, header, ratio, options, strict)
    except ValueError as error:
        if strict or "subsampling" not in str(error):
            raise
    return _by_pillow(data, header, ratio, options["colorspace"])


def _by_pillow(data: bytes, header: Header, ratio: int, space: object) -> np.ndarray:
    """For the rare sampling factors that simplejpeg has no name for. Pillow has only the accurate DCT."""
    from PIL import Image

    mode, size = "L" if space == "GRAY" else str(space), (-(-header.width // ratio), -(-header.height // ratio))
    return np.atleast_3d(np.array(Image.frombytes(mode, size, data, "jpeg", mode, "", ratio, 0)))


def _by_simplejpeg(data: bytes, header: Header, ratio: int, options: dict[str, object], strict: bool) -> np.ndarray:
    height, width = -(-header.height // ratio), -(-header.width // ratio)
    if ratio > 1 and max(header.height, header.width) < 8:
        # simplejpeg picks the scale from the size, and several give this one. A full block has the same data.
        data = with_size(data, header, 8, 8)
        return _by_simplejpeg(data, header._replace(height=8, width=8), ratio, options, strict)[:height, :width].copy()
    if ratio > 1:
        options = options | {"min_height": height, "min_width": width}
    if strict:
        return simplejpeg.decode_jpeg(data, **options)
    # An error that follows a warning passes for a warning, and leaves the rows unwritten: mark the last to see.
    pixels = np.empty((height, width, {"GRAY": 1, "RGB": 3, "CMYK": 4}[str(options["colorspace"])]), np.uint8)
    for mark in (0x5A, 0xA5):
        pixels[-1] = mark
        simplejpeg.decode_jpeg(data, strict=False, buffer=pixels, **options)
        if (pixels[-1] != mark).any():
            return pixels
    raise ValueError("a table or a scan's header is invalid")


def _whole_rows(
    data: bytes,
    header: Header,
    ratio: int,
    options: dict[str, object],
    pixels: np.ndarray,
    acceptable_fraction: float,
    rows: tuple[int, int] | None,
) -> np.ndarray:
    """`pixels` of a cut file, with black for the rows that depend on what is missing."""
    first, last = rows or (0, len(pixels))
    whole = 0
    if not header.progressive and (acceptable_fraction < 1 or last < len(pixels)):
        other = _scaled(data + b"\0\x55\xaa\x33" * 64 + _END, header, ratio, options)
        differs = np.flatnonzero((other != pixels).any((1, 2)))
        block = header.block_rows // ratio
        # Smooth upsampling of colour looks a row ahead, into the next block.
        ahead = 2 if header.block_rows > 8 and block > 2 and not options["fastupsample"] and pixels.shape[2] > 1 else 0
        whole = max(0, (min(differs[:1].tolist(), default=len(pixels) - 1) + ahead // 2) // block * block - ahead)
    if header.progressive or max(whole - first, 0) < min(acceptable_fraction, 1) * (last - first):
        raise InvalidArgumentError(
            f"the JPEG data is cut short: its {len(data)} bytes have no end marker. "
            "Pass try_recover_truncated=True to decode_jpeg to keep what is there"
        )
    pixels = as_rgb(pixels, header)
    pixels[whole:] = 0
    return pixels


def as_rgb(pixels: np.ndarray, header: Header) -> np.ndarray:
    """CMYK becomes RGB; other pixels stay."""
    if header.components != 4:
        return pixels
    light = (pixels if header.adobe else ~pixels).astype(np.uint16)  # Adobe's files hold inverted inks.
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def encode(
    pixels: np.ndarray,
    quality: int = 95,
    progressive: bool = False,
    optimize: bool = False,
    chroma_downsampling: bool = True,
    density: tuple[str, int, int] = ("in", 300, 300),
    xmp: bytes = b"",
) -> bytes:
    """A JFIF file of uint8 pixels with 1 or 3 channels."""
    from PIL import Image

    if not 0 <= quality <= 100:
        raise InvalidArgumentError(f"JPEG quality must be from 0 to 100, but it is {quality}")
    if density[0] not in _DENSITY_UNITS:
        raise InvalidArgumentError(f"density_unit must be 'in' or 'cm', but it is {density[0]!r}")
    height, width, channels = pixels.shape
    if channels not in (1, 3) or not 0 < min(height, width) <= max(height, width) <= 65500:
        raise InvalidArgumentError(
            f"JPEG holds 1 or 3 channels and 1 to 65,500 pixels a side, not shape {pixels.shape}"
        )
    if len(xmp) + len(_XMP) > 65533:
        raise InvalidArgumentError(f"xmp_metadata has {len(xmp)} bytes, more than a JPEG segment holds")
    out = io.BytesIO()
    Image.fromarray(pixels if channels == 3 else pixels[..., 0]).save(
        out,
        "JPEG",
        quality=max(quality, 1),
        progressive=progressive,
        optimize=optimize,
        subsampling=2 if chroma_downsampling and channels == 3 else 0,
    )
    # Pillow writes no density in centimetres. The JFIF segment is bytes 2 to 20, with the density at 13 to 18.
    data = out.getvalue()
    fields = struct.pack(">BHH", _DENSITY_UNITS[density[0]], density[1] & 0xFFFF, density[2] & 0xFFFF)
    note = b"\xff\xe1" + struct.pack(">H", 2 + len(_XMP) + len(xmp)) + _XMP + xmp if xmp else b""
    return b"".join((data[:13], fields, data[18:20], note, data[20:]))
