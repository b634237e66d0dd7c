"""Layers that change colours. A number `f` for a factor stands for the range up to `f` from `-f`, or from 0."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata import image
from torchtfdata._values.convert import convert
from torchtfdata.keras._arguments import interval, pair
from torchtfdata.keras.layers.pictures import ColourLayer, PictureLayer
from torchtfdata.keras.layers.randomness import Draws

_UNIT, BYTE = (0, 1), (0, 255)


def in_range(images: torch.Tensor, old: tuple[float, float], new: tuple[float, float]) -> torch.Tensor:
    return images if old == new else (images - old[0]) / (old[1] - old[0]) * (new[1] - new[0]) + new[0]


def grey(images: torch.Tensor) -> torch.Tensor:
    if images.shape[-1] == 1:
        return images
    if images.shape[-1] != 3:
        raise ValueError(f"expected 1 or 3 channels, but the pictures have {images.shape[-1]}")
    red, green, blue = images.split(1, -1)
    return 0.2989 * red + 0.587 * green + 0.114 * blue


def _to_hsv(images: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return convert(image.rgb_to_hsv(images)).split(1, -1)


def _from_hsv(*channels: torch.Tensor) -> torch.Tensor:
    return convert(image.hsv_to_rgb(torch.cat(channels, -1)))


class RandomBrightness(ColourLayer):
    """Adds `factor` times the width of `value_range`, and clips to that range."""

    _factor_bounds = (-1, 1)
    _transforms_integers = True

    def __init__(self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        low, high = self.value_range
        change = draws.uniform(*self.factor) * (high - low)
        if not images.is_floating_point():
            images, change = images.long(), change.long()
        return (images + change).clamp(low, high)


class RandomContrast(ColourLayer):
    """Scales each channel's distance from its mean by between `1 - factor[0]` and `1 + factor[1]`.

    As in Keras 3, a number `f` stands for `(0, f)`, which never lowers the contrast; `(f, f)` goes both ways.
    """

    def __init__(self, factor: Any, value_range: Any = (0, 255), seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(factor, value_range, seed=seed, **kwargs)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        mean = images.mean((1, 2), keepdim=True)
        scale = draws.uniform(1 - self.factor[0], 1 + self.factor[1])
        return ((images - mean) * scale + mean).clamp(*self.value_range)


class RandomHue(ColourLayer):
    """Turns the hue either way by `factor` of half the colour wheel."""

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        hue, saturation, value = _to_hsv(in_range(images, self.value_range, _UNIT))
        hue = (hue + draws.sign() * draws.uniform(*self.factor) / 2) % 1
        return in_range(_from_hsv(hue, saturation, value).clamp(0, 1), _UNIT, self.value_range)


class RandomSaturation(ColourLayer):
    """Scales the saturation by `f / (1 - f)` for `f` drawn from `factor`: 0 gives grey and 0.5 no change.

    Give a pair such as `(0.4, 0.6)`. As in Keras, results are not clipped to `value_range`.
    """

    _factor_bounds = (-1, 1)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        hue, saturation, value = _to_hsv(images)
        factor = draws.uniform(*self.factor)
        return _from_hsv(hue, (saturation * (factor / (1 - factor + 1e-7))).clamp(*self.value_range), value)


class RandomColorJitter(PictureLayer):
    """RandomBrightness, RandomContrast, RandomSaturation and RandomHue in turn, each if its factor is given."""

    _rests_on_integers = True

    def __init__(
        self,
        value_range: Any = (0, 255),
        brightness_factor: Any = None,
        contrast_factor: Any = None,
        saturation_factor: Any = None,
        hue_factor: Any = None,
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.value_range = value_range
        factors = brightness_factor, contrast_factor, saturation_factor, hue_factor
        self.brightness_factor, self.contrast_factor, self.saturation_factor, self.hue_factor = factors
        kinds = RandomBrightness, RandomContrast, RandomSaturation, RandomHue
        self._steps = [kind(factor, value_range) for kind, factor in zip(kinds, factors) if factor is not None]

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        for step in self._steps:
            images = step._transform(images, draws)
        return images


class RandomGrayscale(PictureLayer):
    """Turns a picture grey with probability `factor`, keeping its number of channels."""

    _transforms_integers = _rests_on_integers = True

    def __init__(
        self, factor: float = 0.5, data_format: str | None = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must be a probability, but got {factor!r}")
        self.factor = factor

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return torch.where(draws.uniform() < self.factor, grey(images), images)


class RandomColorDegeneration(ColourLayer):
    """Blends towards grey by a share drawn from `factor`."""

    _factor_bounds = (-1, 1)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return (images + draws.uniform(*self.factor) * (grey(images) - images)).clamp(*self.value_range)


class RandomInvert(ColourLayer):
    """Subtracts from the top of `value_range`, with a probability drawn from `factor`: half the time by default."""

    def __init__(
        self,
        factor: Any = 1.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return torch.where(draws.chance(*self.factor), self.value_range[1] - images, images)


class RandomPosterization(ColourLayer):
    """Keeps the top bits of each value: from `factor[0]` up to, but not including, `factor[1]` of the eight."""

    _factor_bounds = (1, 8)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        step = (8 - draws.uniform(*self.factor).floor()).exp2()
        return in_range((in_range(images, self.value_range, BYTE) / step).floor() * step, BYTE, self.value_range)


class Solarization(PictureLayer):
    """Brightens by up to `addition_factor`, then inverts the values above a threshold of up to `threshold_factor`."""

    def __init__(
        self,
        addition_factor: Any = 0.0,
        threshold_factor: Any = 0.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, **kwargs)
        self.addition_factor = interval("addition_factor", addition_factor, 0, 1, strict=True)
        self.threshold_factor = interval("threshold_factor", threshold_factor, 0, 1, strict=True)
        self.value_range = pair("value_range", value_range)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        # Keras scales only the upper ends to bytes.
        addition, threshold = (
            draws.uniform(low, high * 255) for low, high in (self.addition_factor, self.threshold_factor)
        )
        levels = (in_range(images, self.value_range, BYTE) + addition).clamp(*BYTE)
        return in_range(torch.where(levels < threshold, levels, 255 - levels), BYTE, self.value_range)


class AutoContrast(PictureLayer):
    """Stretches each channel over the whole of `value_range`. A flat channel stays as it is."""

    _is_random = False

    def __init__(self, value_range: Any = (0, 255), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.value_range = pair("value_range", value_range)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        least = images.amin((1, 2), keepdim=True)
        spread = images.amax((1, 2), keepdim=True) - least
        stretched = in_range((images - least) / spread.where(spread > 0, 1), _UNIT, self.value_range)
        return stretched.where(spread > 0, images)
