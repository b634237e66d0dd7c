"""A smaller JPEG file that holds only the blocks around a window, as they are coded, so that only those are decoded."""

from __future__ import annotations

import struct
from typing import Any

from torchtfdata._formats import native
from torchtfdata._formats.pictures import jpeg

_jpeg: Any = native.load("jpeg")

_BASELINE, _HUFFMAN, _SCAN, _QUANTISATION, _JFIF, _ADOBE, _COMMENT = 0xC0, 0xC4, 0xDA, 0xDB, 0xE0, 0xEE, 0xFE
_TABLES = (0x00, 0x01, 0x10, 0x11)  # DC, then AC.
# The file's own DC codes may lack a size that the new neighbours need. These have four bits for each size.
_DC_CODES = bytes([0, 0, 0, 12, *[0] * 12, *range(12)])
_DC_SEGMENT = b"\xff\xc4" + struct.pack(">H", 4 + 2 * len(_DC_CODES)) + b"\0" + _DC_CODES + b"\1" + _DC_CODES


def around(
    data: bytes, header: jpeg.Header, top: int, left: int, bottom: int, right: int
) -> tuple[bytes, int, int] | None:
    """The file, and the row and column of the picture at which it starts. It ends at column `right`.

    None unless the picture has one sound baseline scan, with no restart markers.
    """
    if _jpeg is None or header.components not in (1, 3) or not (found := _parts(data, header)):
        return None
    sampling = header.sampling if header.components == 3 else ((1, 1),)
    (before, tables, scan), (unit_width, unit_height) = found, (8 * max(factors) for factors in zip(*sampling))
    if not all(0 < across <= 4 and 0 < down <= 4 for across, down in sampling):
        return None
    layout = b"".join(
        bytes([component, chosen >> 4, 2 + (chosen & 15)]) * (across * down)
        for component, (chosen, (across, down)) in enumerate(zip(scan[6::2], sampling))
    )
    margin = unit_height > 8  # Colour is smoothed with the rows above and below.
    first, start = max(top - margin, 0) // unit_height, left // unit_width
    stop = -(-min(bottom + margin, header.height) // unit_height)
    units = -(-header.width // unit_width), first, stop, start, -(-right // unit_width)
    if (coded := _jpeg.cut(data, header.scan_at, tables, layout, *units)) is None:
        return None
    y, x = first * unit_height, start * unit_width
    size = struct.pack(">HH", min(stop * unit_height, header.height) - y, right - x)
    parts = [part[:5] + size + part[9:] if part[1] == _BASELINE else part for part in before]
    return b"".join([data[:2], *parts, _DC_SEGMENT, scan, coded, b"\xff\xd9"]), y, x


def _parts(data: bytes, header: jpeg.Header) -> tuple[list[bytes], tuple[bytes, ...], bytes] | None:
    """The segments that decoding needs, the four Huffman tables, and the scan's header."""
    before: list[bytes] = []
    tables = dict.fromkeys(_TABLES, bytes(16))
    for kind, at, length in jpeg.segments(data):
        if kind == _SCAN:
            scan, count = data[at - 2 : at + length], header.components
            frame = data[header.size_at + 5 : header.size_at + 5 + 3 * count : 3]
            is_whole = length == 6 + 2 * count and scan[4:-3][1::2] == frame and scan[-3:] == b"\0\x3f\0"
            return (before, tuple(tables[name] for name in _TABLES), scan) if is_whole else None
        if kind in (_BASELINE, _HUFFMAN, _QUANTISATION, _JFIF, _ADOBE):
            before.append(data[at - 2 : at + length])
        elif not _JFIF < kind <= _COMMENT:
            return None
        rest = data[at + 2 : at + length] if kind == _HUFFMAN else b""
        while rest:
            end = 17 + sum(rest[1:17])
            tables[rest[0]], rest = rest[1:end], rest[end:]
    return None
