"""Layers that choose among other layers, for each picture."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._values.devices import to_device
from torchtfdata._values.draws import fold, integers
from torchtfdata.keras._arguments import interval, pair, positive
from torchtfdata.keras.layers import colour, filters, geometry, histograms
from torchtfdata.keras.layers.pictures import BlendingLayer, PictureLayer
from torchtfdata.keras.layers.randomness import Draws


class _Policy(PictureLayer):
    def __init__(
        self, value_range: Any, factor: Any, interpolation: str, all_ops: bool, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.value_range = value_range = pair("value_range", value_range)
        self.factor = factor = interval("factor", factor, 0, 1)
        self.interpolation = interpolation
        tones = colour.RandomBrightness, colour.RandomColorDegeneration, colour.RandomContrast, filters.RandomSharpness
        self._steps = [
            geometry.RandomShear(factor, factor, interpolation),
            geometry.RandomTranslation(factor, factor, interpolation=interpolation),
            geometry.RandomRotation(factor, interpolation=interpolation),
            colour.RandomPosterization(max(1, int(8 * factor[1])), value_range),
            colour.Solarization(factor, factor, value_range),
            colour.AutoContrast(value_range),
            histograms.Equalization(value_range),
            *(kind(factor, value_range) for kind in tones if all_ops),
        ]

    def _working_copy(self, images: torch.Tensor) -> torch.Tensor:
        if any(isinstance(step, colour.RandomColorDegeneration) for step in self._steps):
            colour.grey(images[:0])  # Refuses other numbers of channels now, not at the first draw of that step.
        return images.to(torch.promote_types(images.dtype, torch.float32), copy=True)

    def _take_steps(self, batch: torch.Tensor, choices: np.ndarray, keys: np.ndarray, masks: bool = False) -> None:
        """In place, runs each step once, on the pictures that chose it. A choice beyond the steps changes nothing."""
        for number, step in enumerate(self._steps):
            rows = np.flatnonzero(choices == number)
            if len(rows):
                index = to_device(rows, batch.device)
                transform = step._transform_masks if masks else step._transform
                changed = transform(batch[index], Draws(fold(keys[rows], number), len(rows), batch.device))
                batch[index] = changed.to(batch.dtype)


class RandAugment(_Policy):
    """Applies `num_ops` of eleven changes of position and colour, with strengths drawn from `factor`."""

    def __init__(
        self,
        value_range: Any = (0, 255),
        num_ops: int = 2,
        factor: Any = 0.5,
        interpolation: str = "bilinear",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(value_range, factor, interpolation, True, seed, data_format, **kwargs)
        self.num_ops = num_ops

    def _transform(self, images: torch.Tensor, draws: Draws, masks: bool = False) -> torch.Tensor:
        images, keys = images.clone() if masks else self._working_copy(images), draws.picture_keys()
        for choices in integers(draws.picture_keys(), (self.num_ops,), len(self._steps)).numpy().T:
            self._take_steps(images, choices, keys, masks)
        return images

    def _transform_masks(self, masks: torch.Tensor, draws: Draws) -> torch.Tensor:
        return self._transform(masks, draws, masks=True)


class AugMix(_Policy, BlendingLayer):
    """Blends a picture with `num_chains` copies, each after up to `chain_depth` of RandAugment's changes.

    The shares are drawn with the concentration `alpha`. Without `all_ops`, it leaves out the changes of
    brightness, contrast, colour and sharpness.
    """

    def __init__(
        self,
        value_range: Any = (0, 255),
        num_chains: int = 3,
        chain_depth: int = 3,
        factor: Any = 0.3,
        alpha: float = 1.0,
        all_ops: bool = True,
        interpolation: str = "bilinear",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(value_range, factor, interpolation, all_ops, seed, data_format, **kwargs)
        self.num_chains, self.chain_depth = positive("num_chains", num_chains), chain_depth
        self.alpha, self.all_ops = positive("alpha", alpha), all_ops

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        kept, changed = draws.shares(2, self.alpha, self.alpha)
        mixed = kept * images
        for share in draws.shares(self.num_chains, self.alpha, self.alpha):
            chain = self._working_copy(images)
            for choices in integers(draws.picture_keys(), (self.chain_depth,), len(self._steps) + 1).numpy().T:
                self._take_steps(chain, choices, draws.picture_keys())
            mixed = mixed.addcmul(chain, changed * share)
        return mixed.clamp(*self.value_range)
