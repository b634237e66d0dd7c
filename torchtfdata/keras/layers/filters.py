"""Layers that mix each pixel with its neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from torchtfdata.keras._arguments import interval
from torchtfdata.keras.layers.pictures import ColourLayer
from torchtfdata.keras.layers.randomness import Draws


def _correlate(images: torch.Tensor, kernel: Sequence[Sequence[Any]], edges: str = "constant") -> torch.Tensor:
    """Filters each channel. A weight is a number or has one per picture, which a convolution would not take."""
    height, width = images.shape[1:3]
    rows, columns = len(kernel) // 2, len(kernel[0]) // 2
    padded = F.pad(images[:, None], (0, 0, columns, columns, rows, rows), edges)[:, 0]
    total: Any = 0
    for top, weights in enumerate(kernel):
        for left, weight in enumerate(weights):
            total = total + weight * padded[:, top : top + height, left : left + width]
    return total


class RandomGaussianBlur(ColourLayer):
    """Blurs a picture with a probability drawn from `factor`. One call draws one `sigma` for each axis.

    A number `f` stands for the range from 0 to `f`, so the default blurs half of the pictures. As in Keras,
    the outside counts as 0, which darkens the edges.
    """

    _rests_on_integers = False

    def __init__(
        self,
        factor: Any = 1.0,
        kernel_size: Any = 3,
        sigma: Any = 1.0,
        value_range: Any = (0, 255),
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)
        self.kernel_size = tuple(kernel_size) if isinstance(kernel_size, (tuple, list)) else (kernel_size,) * 2
        if len(self.kernel_size) != 2 or any(size < 1 or size % 2 != 1 for size in self.kernel_size):
            raise ValueError(f"kernel_size must be an odd number or a pair of them, but got {kernel_size!r}")
        self.sigma = interval("sigma", sigma, 0, 1)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        down, across = (self._bell(int(size), draws) for size in self.kernel_size)
        blurred = _correlate(_correlate(images, [[weight] for weight in down]), [across])
        return torch.where(draws.chance(*self.factor), blurred, images).clamp(*self.value_range)

    def _bell(self, size: int, draws: Draws) -> Sequence[torch.Tensor]:
        sigma = draws.uniform(*self.sigma, shared=True) + 1e-6
        offsets = torch.arange(size, device=sigma.device) - size // 2
        return (-0.5 * (offsets / sigma) ** 2).softmax(-1).split(1, -1)


class RandomSharpness(ColourLayer):
    """Softens for a `factor` below 0.5 and sharpens above it. A number `f` stands for the range from 0 to `f`."""

    _rests_on_integers = False
    _SMOOTHING = ((1 / 13, 1 / 13, 1 / 13), (1 / 13, 5 / 13, 1 / 13), (1 / 13, 1 / 13, 1 / 13))

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        softness = 1 - 2 * draws.uniform(*self.factor)
        return (images + softness * (_correlate(images, self._SMOOTHING) - images)).clamp(*self.value_range)


class RandomEmboss(ColourLayer):
    """Blends in a relief by a share drawn from `factor`. Flat areas keep their colour. Not in Keras.

    >>> step = torch.tensor([[10.0, 10.0, 20.0, 20.0]])[..., None]
    >>> tf.keras.layers.RandomEmboss((1, 1))(step).flatten().tolist()
    [10.0, 40.0, 50.0, 20.0]
    """

    _rests_on_integers = False
    _RELIEF = ((-2.0, -1.0, 0.0), (-1.0, 0.0, 1.0), (0.0, 1.0, 2.0))

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        relief = _correlate(images, self._RELIEF, "replicate")
        return (images + draws.uniform(*self.factor) * relief).clamp(*self.value_range)
