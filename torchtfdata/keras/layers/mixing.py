"""Layers that make each picture from several of its batch, and blend their one-hot labels to match."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata.keras._arguments import interval, positive
from torchtfdata.keras.layers.pictures import BlendingLayer, MovingLayer
from torchtfdata.keras.layers.randomness import Draws


class MixUp(BlendingLayer):
    """Blends each picture with another of the batch, by a share drawn from Beta(`alpha`, `alpha`).

    >>> mixed = tf.keras.layers.MixUp()({"images": np.eye(2).reshape(2, 1, 1, 2), "labels": np.eye(2)})
    >>> torch.equal(mixed["images"].reshape(2, 2), mixed["labels"])
    True
    """

    _changes_labels = _rests_on_integers = True

    def __init__(
        self, alpha: float = 0.2, data_format: str | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.alpha = positive("alpha", alpha)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        share, _ = draws.shares(2, self.alpha, self.alpha)
        images = images if images.is_floating_point() else images.float()
        return images[draws.partners()].lerp_(images, share.to(images.dtype))

    def _transform_labels(self, labels: torch.Tensor, size: tuple[int, ...], draws: Draws) -> torch.Tensor:
        return self._transform(labels, draws)


class CutMix(MovingLayer):
    """Replaces a box by the same box of another picture of the batch.

    Its share of the area is drawn from Beta(a, a), with `a` drawn from `factor`.
    """

    _changes_labels = True

    def __init__(
        self, factor: Any = 1.0, seed: int | None = None, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = interval("factor", factor, 0, 1)

    def _sides(self, size: tuple[int, ...], draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        area, _ = draws.shares(2, self.factor[0] + 1e-6, self.factor[1] + 1e-6)
        rows, columns = (draws.span(area.sqrt() * length, length) for length in size)
        return rows, columns

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        rows, columns = self._sides(images.shape[1:3], draws)
        return torch.where(rows.transpose(1, 2) & columns, images[draws.partners()], images)

    def _transform_labels(self, labels: torch.Tensor, size: tuple[int, ...], draws: Draws) -> torch.Tensor:
        height, width = (side.float().mean(2, keepdim=True) for side in self._sides(size, draws))
        return labels + height * width * (labels[draws.partners()] - labels)


class Mosaic(MovingLayer):
    """Joins a picture's bottom right part to the facing parts of three others, at a point drawn from `offset`."""

    _changes_labels = True

    def __init__(
        self,
        offset: Any = (0.25, 0.75),
        seed: int | None = None,
        bounding_box_format: Any = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, bounding_box_format, **kwargs)
        self.offset = interval("offset", offset, 0, 1, strict=True)

    def _layout(self, size: tuple[int, ...], draws: Draws) -> list[torch.Tensor]:
        """The row and the column where the parts meet; then the top right, bottom left and bottom right pictures."""
        point = [(draws.uniform(*self.offset) * length).round().long() for length in size]
        return point + [draws.partners(repeats=True) for _ in range(3)]

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        own, y, x = (torch.arange(size, device=images.device) for size in images.shape[:3])
        row, column, *others = self._layout(images.shape[1:3], draws)
        down, across = y[:, None] - row[..., 0], x - column[..., 0]
        sources = torch.stack([own, *others], 1)[own[:, None, None], 2 * (down >= 0) + (across >= 0)]
        return images[sources, down, across]  # Negative places count from the far edge.

    def _transform_labels(self, labels: torch.Tensor, size: tuple[int, ...], draws: Draws) -> torch.Tensor:
        row, column, *others = self._layout(size, draws)
        top, left = row / size[0], column / size[1]
        second, third, fourth = (labels[other] for other in others)
        return top * (left * labels + (1 - left) * second) + (1 - top) * (left * third + (1 - left) * fourth)
