"""The pictures in records, as a labelled contact sheet."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from torchtfdata._cli import console
from torchtfdata._cli.show_records import values_text
from torchtfdata._values.errors import OpError

MOST_TILES = 256
_SIDE, _GAP, _LINE, _FONT_SIZE, _CAPTIONS = 192, 8, 14, 11, 2
_NAMES_A_CLASS = re.compile(r"label|class|category|caption|target", re.IGNORECASE)


class Tile(NamedTuple):
    """`thumbnail` is None if the picture cannot be decoded."""

    thumbnail: Any
    lines: list[str]
    source: dict[str, Any]


def tiles_of(path: str, number: int, record: bytes, with_file: bool) -> Iterator[Tile]:
    from torchtfdata._formats.records import contents

    example = contents.as_example(record)
    strings, captions = ([("", [record])], []) if example is None else (_strings(example), _captions(example))
    for key, values in strings:
        for position, value in enumerate(values):
            if picture := contents.picture_of(value):
                name = f"{key}[{position}]" if len(values) > 1 else key
                source = {"file": path, "record": number, "key": key, "position": position}
                heading = f"{os.path.basename(path)} #{number}" if with_file else f"record {number}"
                lines = [heading, f"{name} {picture.width}x{picture.height}", *captions]
                yield Tile(_thumbnail(value, f"{path}: record {number}: {name}"), lines, source | picture._asdict())


def _strings(example: Any) -> list[tuple[str, Sequence[bytes]]]:
    found = [(key, feature.bytes_list.value) for key, feature in sorted(example.context.feature.items())]
    for key, steps in sorted(example.feature_lists.feature_list.items()):
        found.append((key, [value for step in steps.feature for value in step.bytes_list.value]))
    return found


def _captions(example: Any) -> list[str]:
    from torchtfdata._formats.records.contents import values_of

    captions = []
    for key in sorted(filter(_NAMES_A_CLASS.search, example.context.feature)):
        kind, values = values_of(example.context.feature[key])
        if kind and values:
            captions.append(f"{key.rpartition('/')[2]}: {values_text(kind, values)}")
    return captions[:_CAPTIONS]


def _thumbnail(data: bytes, place: str) -> Any:
    from PIL import Image

    from torchtfdata.io import decode_image

    try:
        pixels = decode_image(data, expand_animations=False).numpy()
    except OpError as error:
        console.note(f"{place}: {error}")
        return None
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3])
    scale = _SIDE / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BICUBIC)


def contact_sheet(tiles: Sequence[Tile]) -> Any:
    from PIL import Image, ImageDraw, ImageFont

    columns = math.ceil(math.sqrt(len(tiles)))
    width, height = _SIDE + _GAP, _SIDE + _LINE * max(len(tile.lines) for tile in tiles) + _GAP
    sheet = Image.new("RGB", (columns * width + _GAP, math.ceil(len(tiles) / columns) * height + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_FONT_SIZE)
    for number, tile in enumerate(tiles):
        left, top = number % columns * width + _GAP, number // columns * height + _GAP
        draw.rectangle((left, top, left + _SIDE - 1, top + _SIDE - 1), "#e8e8e8")
        if tile.thumbnail is None:
            draw.text((left + _GAP, top + _GAP), "cannot be decoded", "red", font)
        else:
            margins = [(_SIDE - side) // 2 for side in tile.thumbnail.size]
            sheet.paste(tile.thumbnail.convert("RGB"), (left + margins[0], top + margins[1]))
        for row, line in enumerate(tile.lines):
            draw.text((left, top + _SIDE + row * _LINE), _fitted(line, font), "black", font)
    return sheet


def _fitted(line: str, font: Any) -> str:
    """In ASCII, which is all that the built-in font has, with its middle cut out if it is wider than a tile."""
    text = whole = console.escaped(line).encode("ascii", "backslashreplace").decode()
    kept = min(len(whole), 64)
    while len(text) > 64 or font.getlength(text) > _SIDE:
        kept -= 1
        text = f"{whole[: kept // 4]}..{whole[kept // 4 - kept :]}"
    return text
