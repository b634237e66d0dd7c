"""Layers that spread levels evenly, by each channel's histogram."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata.keras._arguments import pair, positive
from torchtfdata.keras.layers.colour import BYTE, in_range
from torchtfdata.keras.layers.pictures import PictureLayer
from torchtfdata.keras.layers.randomness import Draws


def _counts(bins: torch.Tensor, size: int) -> torch.Tensor:
    """Histograms along the last axis."""
    counts = bins.new_zeros((*bins.shape[:-1], size))
    return counts.scatter_add_(-1, bins, bins.new_ones(()).expand_as(bins))


class Equalization(PictureLayer):
    """Equalises each channel, when training. As in Keras, the pictures of a batch share their histograms.

    >>> tf.keras.layers.Equalization()([[[10], [11], [12], [90]]]).flatten().tolist()
    [0.0, 85.0, 170.0, 255.0]
    """

    _rests_on_integers = True

    def __init__(
        self, value_range: Any = (0, 255), bins: int = 256, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(data_format=data_format, **kwargs)
        self.value_range, self.bins = pair("value_range", value_range), positive("bins", bins)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        if not images.numel():
            return images
        levels = in_range(images.float(), self.value_range, BYTE)
        levels = levels.reshape(len(images) // draws.per_element, -1, images.shape[-1]).mT.contiguous()
        # A GPU would multiply by the reciprocal of a Python number, and fall just short of whole numbers.
        bins = (levels.detach() * (self.bins - 1)).div_(levels.new_full((), 255)).long().clamp_(0, self.bins - 1)
        totals = _counts(bins, self.bins).cumsum(-1)
        above_lowest = totals - totals.where(totals > 0, bins.shape[-1]).amin(-1, keepdim=True)
        spread = above_lowest[..., -1:]
        table = (above_lowest.double() * 255 / spread).round().float()
        equalised = table.gather(-1, bins).where(spread > 0, levels)
        return in_range(equalised.mT.contiguous().reshape(images.shape), BYTE, self.value_range)


class ContrastLimitedAdaptiveHistogramEqualization(PictureLayer):
    """Equalises each tile of a grid, and blends between tiles. No level counts above `clip_limit` times the mean."""

    _is_random = False
    _transforms_integers = True

    def __init__(
        self,
        value_range: Any = (0, 255),
        clip_limit: float = 4.0,
        tile_grid_size: Any = (8, 8),
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(data_format=data_format, **kwargs)
        positive("tile_grid_size", pair("tile_grid_size", tile_grid_size)[0])
        self.value_range = pair("value_range", value_range)
        self.clip_limit, self.tile_grid_size = clip_limit, tuple(tile_grid_size)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        planes = in_range(images.float(), self.value_range, BYTE).long().clamp(*BYTE).permute(0, 3, 1, 2)
        (rows, above, below, down), (columns, left, right, across) = (
            _tiling(size, tiles, images.device) for size, tiles in zip(images.shape[1:3], self.tile_grid_size)
        )
        tiles = planes[:, :, rows[:, None, :, None], columns[None, :, None, :]].flatten(-2)
        area, counts = tiles.shape[-1], _counts(tiles, 256).float()
        if self.clip_limit > 0:
            kept = counts.clamp(max=self.clip_limit * area / 256)
            counts = kept + (counts - kept).sum(-1, keepdim=True) / 256
        totals = counts.cumsum(-1)
        spread = area - totals[..., :1]
        tables = ((totals - totals[..., :1]) * 255 / spread.where(spread > 0, 1)).clamp(*BYTE).flatten(2)

        def read(row: torch.Tensor, column: torch.Tensor) -> torch.Tensor:
            places = planes + (row[:, None] * len(columns) + column) * 256
            return tables.gather(2, places.flatten(2)).reshape(planes.shape)

        upper, lower = (read(row, left).lerp(read(row, right), across) for row in (above, below))
        return in_range(upper.lerp(lower, down[:, None]).permute(0, 2, 3, 1).contiguous(), BYTE, self.value_range)


def _tiling(size: int, tiles: int, device: torch.device) -> tuple[torch.Tensor, ...]:
    """Each tile's places, mirrored beyond the edge. For each place, the two nearest tiles and the second's share."""
    length = -(-size // tiles)
    places = torch.arange(tiles * length, device=device) % (2 * size)
    between = (places[:size] - length / 2) / length
    first = between.floor().long()
    mirrored = torch.minimum(places, 2 * size - 1 - places).reshape(tiles, length)
    return mirrored, first.clamp(min=0), (first + 1).clamp(max=tiles - 1), between - first
