"""Layers that add noise or hide part of a picture."""

from __future__ import annotations

import numbers
from typing import Any

import torch

from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.draws import Key, next_keys, normal
from torchtfdata.keras._arguments import interval
from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.pictures import ColourLayer
from torchtfdata.keras.layers.randomness import Draws, key_for


class GaussianNoise(Layer):
    """Adds normal noise to a tensor of any shape; `stddev` is at most 1, so rescale pictures first.

    As in Keras, and unlike the Random* layers, it does nothing until it gets `training=True` or `train()`.
    """

    def __init__(self, stddev: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= stddev <= 1:
            raise ValueError(f"stddev must be in [0, 1], but got {stddev!r}")
        self.stddev, self.seed = stddev, seed

    def call(self, inputs: Any, training: Any = False) -> Any:
        return _add_noise(self, inputs) if training and self.stddev else inputs

    def _noisy(self, values: torch.Tensor, key: Key, shape: torch.Size) -> torch.Tensor:
        return (values + self.stddev * normal(key, shape, device=values.device)).to(self._dtype.torch_dtype)


@op(vmap=False)
def _add_noise(layer: GaussianNoise, inputs: Any) -> torch.Tensor:
    values = convert(inputs)
    return layer._noisy(values, key_for(layer), values.shape)


@chunk_rule(_add_noise)
def _add_noise_to_chunk(layer: GaussianNoise, inputs: Any) -> Any:
    if type(inputs) is not Stacked:
        return NotImplemented
    return Stacked(layer._noisy(inputs.values, next_keys(layer.seed), inputs.values.shape[1:]))


class RandomErasing(ColourLayer):
    """Covers a box, with a probability drawn from `factor`: half the time by default.

    `scale` is the range of the box's share of the area. `fill_value` is a number, a colour, or None for noise.
    """

    _rests_on_integers = False

    def __init__(
        self,
        factor: Any = 1.0,
        scale: Any = (0.02, 0.33),
        fill_value: Any = None,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(factor, value_range, data_format, seed, **kwargs)
        is_colour = isinstance(fill_value, (tuple, list)) and len(fill_value) == 3
        if not (fill_value is None or is_colour or isinstance(fill_value, numbers.Real)):
            raise ValueError(f"fill_value must be None, a number or three numbers, but got {fill_value!r}")
        self.scale = interval("scale", scale, 0, 1)
        self.fill_value = fill_value

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        rows, columns = (draws.span(draws.uniform(*self.scale).sqrt() * size, size) for size in images.shape[1:3])
        box = draws.chance(*self.factor) & rows.transpose(1, 2) & columns
        if self.fill_value is None:
            fill = draws.normal(images.shape[1:]) * self.value_range[1]
        else:
            fill = to_device(torch.tensor(self.fill_value, dtype=torch.float32), images.device)
        return torch.where(box, fill.clamp(*self.value_range), images)
