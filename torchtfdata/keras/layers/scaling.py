"""Layers that shift and scale numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.composite import DatasetValue
from torchtfdata._values.convert import as_ints, convert
from torchtfdata._values.devices import to_device
from torchtfdata.keras.layers.adapting import batches
from torchtfdata.keras.layers.base import Layer, cast_numbers, rank_of

_SMALLEST_DEVIATION = 1e-7


class Rescaling(Layer):
    """`inputs * scale + offset` in the layer's dtype. Either may be a list with a number for each channel."""

    _converts_inputs = False

    def __init__(self, scale: Any, offset: Any = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.offset = scale, offset

    def call(self, inputs: Any) -> Any:
        return _rescale(cast_numbers(inputs, self._dtype), self.scale, self.offset)


def _like(values: torch.Tensor, constant: Any) -> torch.Tensor:
    if isinstance(constant, (int, float)):  # Made on the device, with no copy to wait for.
        return values.new_full((), constant)
    return to_device(convert(constant), values.device, values.dtype)


@op(elementwise=True)
def _rescale(inputs: Any, scale: Any, offset: Any) -> torch.Tensor:
    values = convert(inputs)
    return values * _like(values, scale) + _like(values, offset)


class Normalization(Layer):
    """`(inputs - mean) / sqrt(variance)`, or the reverse with `invert`, from given or adapted statistics.

    Each index along `axis` has its own; `axis=None` has one for all.

    >>> scale = tf.keras.layers.Normalization()
    >>> scale.adapt([[0.0, 10.0], [2.0, 30.0]])
    >>> scale([[2.0, 10.0]]).tolist()
    [[1.0, -1.0]]
    """

    _converts_inputs = False
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(
        self, axis: Any = -1, mean: Any = None, variance: Any = None, invert: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.axis = () if axis is None else tuple(as_ints(axis))
        self.invert = invert
        self._is_given = mean is not None
        if (mean is None) != (variance is None) or np.shape(mean) != np.shape(variance):
            raise ValueError("give both mean and variance, in one shape, or neither")
        if np.ndim(mean) > len(self.axis):
            raise ValueError(f"a mean of shape {np.shape(mean)} has more axes than axis={axis} names")
        for name, value in zip(("mean", "variance"), (mean, variance) if self._is_given else (0, 1)):
            self.register_buffer(name, convert(cast_numbers(value, self._dtype)).clone())

    def _kept_axes(self, rank: int) -> list[int]:
        if any(not -rank <= axis < rank for axis in self.axis):
            raise ValueError(f"axis={self.axis} does not fit inputs with {rank} axes")
        return sorted(axis % rank for axis in self.axis)

    def adapt(self, data: Any) -> None:
        """Learns the statistics of an array, or of a dataset's batches. A dataset's vectors count as single rows."""
        if self._is_given:
            raise ValueError("this Normalization was given its mean and variance, so it cannot adapt")
        count = 0
        mean: Any = 0.0
        squares: Any = 0.0
        for batch in batches(data):
            values = convert(cast_numbers(batch, self._dtype)).detach().double()
            if values.ndim == 1 and isinstance(data, DatasetValue):
                values = values[None]
            kept = self._kept_axes(values.ndim)
            shape = [size if axis in kept else 1 for axis, size in enumerate(values.shape)]
            if count and list(mean.shape) != shape:
                raise ValueError(f"a batch of shape {tuple(values.shape)} does not fit those before it")
            if not values.numel():
                continue
            added = values.numel() // math.prod(shape)
            own_mean = values.sum_to_size(shape) / added
            shift, count = own_mean - mean, count + added
            squares = squares + ((values - own_mean) ** 2).sum_to_size(shape) + shift**2 * added * (1 - added / count)
            mean = mean + shift * (added / count)
        if not count:
            raise ValueError("adapt got no data")
        self.mean, self.variance = mean.to(self.mean), (squares / count).to(self.variance)

    def call(self, inputs: Any) -> Any:
        inputs = cast_numbers(inputs, self._dtype)
        shape = list(self.mean.shape)
        if self._is_given:
            rank = rank_of(inputs)
            sizes = dict(zip(reversed(self._kept_axes(rank)), reversed(shape)))
            shape = [sizes.get(axis, 1) for axis in range(rank)]
        return _normalize(inputs, self.mean.reshape(shape), self.variance.reshape(shape), self.invert)

    def get_config(self) -> dict[str, Any]:
        given = {name: getattr(self, name).tolist() if self._is_given else None for name in ("mean", "variance")}
        return {**super().get_config(), **given}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        for name in ("mean", "variance"):
            if prefix + name in state_dict:  # A fresh layer does not know the shape yet.
                setattr(self, name, getattr(self, name).new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


@op(elementwise=True)
def _normalize(inputs: Any, mean: torch.Tensor, variance: torch.Tensor, invert: bool) -> torch.Tensor:
    values = convert(inputs)
    mean, deviation = _like(values, mean), _like(values, variance).sqrt().clamp(min=_SMALLEST_DEVIATION)
    return mean + values * deviation if invert else (values - mean) / deviation
