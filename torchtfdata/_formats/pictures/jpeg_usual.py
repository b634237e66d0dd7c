"""The usual JPEG files, which `_jpeg.c` decodes to libjpeg-turbo's pixels in about half of its time."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._formats.pictures.limits import MAX_PIXELS
from torchtfdata._values.memory import empty
from torchtfdata._values.strings import StringArray

_jpeg: Any = native.load("jpeg")

_ADDRESS, _WINDOW, _SHAPE, _CHANNELS = 2, slice(3, 7), slice(5, 8), 7  # Columns of the table that C takes.


def _tasks(files: StringArray) -> np.ndarray:
    tasks = np.zeros((files.numel(), 8), np.int64)
    tasks[:, 0], tasks[:, 1] = files.starts, files.lengths
    if _jpeg is not None:
        _jpeg.measure(files.data, tasks)
    return tasks


def shapes(files: StringArray) -> np.ndarray:
    """A row of height, width and channels for each file; zeros for an unusual one."""
    return _tasks(files)[:, _SHAPE]


def decode(files: StringArray, channels: int, fast_dct: bool, windows: np.ndarray | None = None) -> Any:
    """One tensor if all are usual and of one size; else a list, with None for each file that is left to libjpeg.

    `windows` are rows of top, left, height and width.
    """
    tasks = _tasks(files)
    found = tasks[:, _SHAPE].tolist()
    if windows is not None:
        tasks[:, _WINDOW] = windows
    wanted = [
        (height, width, channels or count)
        if 0 < height <= rows and 0 < width <= columns and rows * columns <= MAX_PIXELS and channels in (0, 1, 3)
        else None
        for (rows, columns, count), (height, width, _) in zip(found, tasks[:, _SHAPE].tolist())
    ]
    if not any(wanted):
        return wanted
    if wanted.count(wanted[0]) == len(wanted):
        out: Any = empty((len(wanted), *wanted[0]), torch.uint8)  # type: ignore[misc]
        tasks[:, _ADDRESS] = out.data_ptr() + out.stride(0) * np.arange(len(wanted))
    else:
        out = [shape and torch.from_numpy(np.empty(shape, np.uint8)) for shape in wanted]
        tasks[:, _ADDRESS] = [0 if each is None else each.data_ptr() for each in out]
    tasks[:, _CHANNELS] = [shape[2] if shape else 0 for shape in wanted]
    if not _jpeg.decode(files.data, tasks, fast_dct):
        return out
    return [each if is_done else None for each, is_done in zip(out, tasks[:, _CHANNELS].tolist())]
