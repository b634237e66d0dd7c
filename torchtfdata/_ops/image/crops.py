"""Resizing crops of different sizes all at once, on an accelerator. The values are those of `resized` for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.image import taps
from torchtfdata._ops.image.kernels import Taps, source_places
from torchtfdata._values.chunks.shortcuts import require
from torchtfdata._values.convert import rearrange
from torchtfdata._values.devices import to_device


class Crops(NamedTuple):
    """Rectangles of one tall picture. The arrays have a row for each, and one column."""

    sheet: torch.Tensor
    tops: np.ndarray
    lefts: np.ndarray
    heights: np.ndarray
    widths: np.ndarray

    @classmethod
    def of_views(cls, views: Sequence[torch.Tensor]) -> Crops:
        """For chunk rules. Slices of a chunk's pictures are views of its memory, which tell where they lie."""
        first = views[0]
        channels, step, storage = first.shape[2], first.stride(0), first.untyped_storage()
        require(channels and step and step % channels == 0 and not first.requires_grad)
        form = storage._cdata, (step, channels, 1), channels, first.dtype
        require(all((x.untyped_storage()._cdata, x.stride(), x.shape[2], x.dtype) == form for x in views))
        offsets, heights, widths = np.array([(x.storage_offset(), *x.shape[:2]) for x in views]).T[..., None]
        sheet = first.as_strided((storage.nbytes() // first.itemsize // step, step // channels, channels), form[1], 0)
        tops, lefts = np.divmod(offsets // channels, sheet.shape[1])
        require(not (offsets % channels).any() and min(heights.min(), widths.min()) > 0)
        require((tops + heights).max() <= sheet.shape[0] and (lefts + widths).max() <= sheet.shape[1])
        return cls(sheet, tops, lefts, heights, widths)

    def _lines(self, rows: np.ndarray) -> torch.Tensor:
        """For each crop, the sheet's whole width at some of its rows."""
        places = to_device((rows + self.tops).ravel(), self.sheet.device)
        return rearrange(self.sheet, lambda sheet: sheet.index_select(0, places)).unflatten(0, rows.shape)

    def _pixels(self, lines: torch.Tensor, columns: np.ndarray) -> torch.Tensor:
        places = to_device(columns + self.lefts, lines.device)[:, None, :, None]
        return rearrange(lines, lambda plain: plain.gather(2, places.expand(-1, lines.shape[1], -1, lines.shape[3])))

    def _weights(self, weights: np.ndarray) -> torch.Tensor:
        return to_device(np.ascontiguousarray(weights), self.sheet.device)[..., None]

    def resized(self, size: Sequence[int], method: str, antialias: bool) -> torch.Tensor:
        """By any method but "area"."""
        axes = (self.heights, size[0]), (self.widths, size[1])
        if method == "bilinear" and not antialias:
            return self._bilinear(*(_neighbours(*axis) for axis in axes))
        if method == "nearest":
            rows, columns = (np.stack([taps.nearest(int(n), to, False, True) for n in have.flat]) for have, to in axes)
            return self._pixels(self._lines(rows), columns)
        down, across = (_taps_of_each(*axis, method, antialias) for axis in axes)
        lines: Any = sum(self._lines(rows).float() * self._weights(weights)[..., None] for rows, weights in zip(*down))
        return sum(self._pixels(lines, at) * self._weights(weights)[:, None] for at, weights in zip(*across))  # type: ignore[return-value]

    def _bilinear(self, rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> torch.Tensor:
        down, across = self._weights(rows[2])[..., None], self._weights(columns[2])[:, None]

        def blended(lines: torch.Tensor) -> torch.Tensor:
            left, right = (self._pixels(lines, places).float() for places in columns[:2])
            return left + (right - left) * across

        upper, lower = (blended(self._lines(places)) for places in rows[:2])
        return upper + (lower - upper) * down


def _neighbours(extents: np.ndarray, size: int) -> list[np.ndarray]:
    """For each output, the places before and after it, and its distance from the first."""
    at = source_places(size, extents / size, True)  # type: ignore[arg-type]
    return [*(np.clip(end, 0, extents - 1).astype(np.int64) for end in (np.floor(at), np.ceil(at))), at - np.floor(at)]


def _taps_of_each(extents: np.ndarray, size: int, method: str, antialias: bool) -> Taps:
    """Shaped [taps, crops, size]. A crop that needs fewer taps has weights of 0 for the rest."""
    distinct, which = np.unique(extents.ravel(), return_inverse=True)
    if method == "bicubic" and not antialias:
        tables = [taps.bicubic(extent, size, False, True) for extent in distinct.tolist()]
    else:
        tables = [taps.filtered(extent, size, method, bool(antialias)) for extent in distinct.tolist()]
    shape = max(table.places.shape[1] for table in tables), len(tables), size
    padded = Taps(np.zeros(shape, np.int64), np.zeros(shape, np.float32))
    for number, table in enumerate(tables):
        for whole, part in zip(padded, table):
            whole[: part.shape[1], number] = part.T
    return Taps(padded.places[:, which], padded.weights[:, which])
