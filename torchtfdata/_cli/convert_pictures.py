"""A folder of pictures, with a subfolder for each class, as rows."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import Any

from PIL import Image

from torchtfdata._cli import console
from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records.contents import picture_of
from torchtfdata._records import pictures
from torchtfdata._values.errors import OpError
from torchtfdata.io import decode_image

# Any file that is named as a picture is converted or refused, whether or not it can be read.
_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm"),
    *(".pnm", ".tga", ".jp2", ".jxl", ".avif", ".heic", ".heif", ".dcm", ".dng"),
)
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_DEEPEST, _SKIPS_NAMED = 32, 10


class PictureFolder:
    """A map-style dataset. A class's label is its place among the sorted names of the subfolders."""

    def __init__(self, folder: str) -> None:
        self._folder, self._skipped = folder, list[str]()
        entries = _visible(folder)
        self.classes = [name for name, is_folder in entries.items() if is_folder]
        for name in entries.keys() - self.classes:
            if self._is_picture(name):
                raise ValueError(f"{folder}/{name} has no class. Move it to the subfolder of its class.")
        self._items = [(name, label) for label, top in enumerate(self.classes) for name in self._walk(top)]
        if not self._items:
            raise ValueError(f"the subfolders of {folder} hold no pictures. For tables, pass a quoted pattern.")
        if {name.lower() for name in self.classes} <= _SPLITS and all(name.count("/") > 1 for name, _ in self._items):
            raise ValueError(f"the subfolders of {folder} are splits, not classes. Convert each by itself.")
        for name in self._skipped[:_SKIPS_NAMED]:
            console.note(f"skipped {folder}/{name} (not a picture)")
        if len(self._skipped) > _SKIPS_NAMED:
            console.note(f"skipped {len(self._skipped) - _SKIPS_NAMED:,} more")

    def _walk(self, inner: str) -> Iterator[str]:
        if inner.count("/") >= _DEEPEST:
            raise ValueError(f"{self._folder}/{inner} is over {_DEEPEST} folders deep. Remove any link that loops.")
        for name, is_folder in _visible(f"{self._folder}/{inner}").items():
            if is_folder:
                yield from self._walk(f"{inner}/{name}")
            elif self._is_picture(f"{inner}/{name}"):
                yield f"{inner}/{name}"

    def _is_picture(self, name: str) -> bool:
        if name.lower().endswith(_ENDINGS):
            return True
        if not files.is_local(path := f"{self._folder}/{name}") or os.path.isfile(path):
            with files.open_file(path) as file:
                if picture_of(files.read_at(file, 0, 64)):
                    return True
        self._skipped.append(name)
        return False

    @property
    def paths(self) -> list[str]:
        return [f"{self._folder}/{name}" for name, _ in self._items]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> dict[str, Any]:
        name, label = self._items[number]
        image = _readable(f"{self._folder}/{name}")
        return {
            "image": image,
            "label": label,
            "class_name": os.fsencode(self.classes[label]),
            "file_name": os.fsencode(name),
        }


def _visible(folder: str) -> dict[str, bool]:
    entries = sorted(files.list_folder(folder).items())
    return {name: is_folder for name, is_folder in entries if not name.startswith(".") and name != "__MACOSX"}


def _readable(path: str) -> bytes:
    """The file as it is if `decode_image` reads it, and else as a PNG."""
    with files.open_file(path) as file:
        data = file.read()
    try:
        if picture_of(data):
            decode_image(data)  # Better to fail now than in the middle of an epoch.
            return data
        with Image.open(io.BytesIO(data), formats=["TIFF", "PPM", "TGA", "JPEG2000"]) as picture:
            if getattr(picture, "n_frames", 1) > 1:
                raise ValueError("it has several pages")
            return pictures.encoded(picture)
    except Image.UnidentifiedImageError:
        problem = "its format is not known"
    except (OpError, OSError, ValueError, Image.DecompressionBombError) as error:
        problem = str(error).partition(". ")[0].rstrip(".")
    raise ValueError(f"{path} cannot be read as a picture: {problem}. Save it again as a PNG or JPEG, or remove it.")
