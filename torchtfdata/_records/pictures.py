"""Pillow pictures as the bytes of picture files."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image

_KEPT_FORMATS = ("JPEG", "PNG")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")


def own_file(picture: Any) -> bytes | None:
    """The file that it was opened from, if no pixel has been read since: nothing can have changed it then."""
    is_unread = getattr(picture, "tile", None) and picture.fp and not getattr(picture, "decoderconfig", ())
    if picture.format not in _KEPT_FORMATS or not is_unread or picture.tell():
        return None
    position = picture.fp.tell()
    picture.fp.seek(0)
    data = picture.fp.read()
    picture.fp.seek(position)
    return data


def encoded(picture: Image.Image) -> bytes:
    """Its own file, or else a PNG, which changes no pixel."""
    if (data := own_file(picture)) is not None:
        return data
    if picture.mode not in _PNG_MODES:
        raise ValueError(f"PNG cannot hold a picture of mode {picture.mode}. Convert it, or pass np.asarray(picture).")
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
