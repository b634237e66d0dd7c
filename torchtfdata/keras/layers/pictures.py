"""What the picture layers share: layouts, dtypes, masks, labels and chunks."""

from __future__ import annotations

from typing import Any, ClassVar

import torch

from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.draws import next_keys
from torchtfdata.dtypes import saturate_cast
from torchtfdata.keras._arguments import channel_order, interval, pair
from torchtfdata.keras.layers.base import Layer, cast_numbers
from torchtfdata.keras.layers.randomness import Draws, key_for


class PictureLayer(Layer):
    """Takes a picture, a batch, or a dict of "images" with "segmentation_masks" and "labels" if any.

    Subclasses write `_transform` for a batch with channels last.
    """

    _converts_inputs = False
    _is_random: ClassVar[bool] = True
    # Inside a map function every layer casts to its dtype. Outside, Keras leaves integers to some:
    _transforms_integers: ClassVar[bool] = False
    _rests_on_integers: ClassVar[bool] = False
    _draws_its_shape: ClassVar[bool] = False
    _changes_labels: ClassVar[bool] = False

    def __init__(
        self, seed: int | None = None, data_format: str | None = None, bounding_box_format: Any = None, **kwargs: Any
    ) -> None:
        if bounding_box_format is not None:
            raise NotImplementedError(_NO_BOXES)
        super().__init__(**kwargs)
        self.seed = seed
        self.data_format = channel_order(data_format)

    def call(self, data: Any, training: Any = True) -> Any:
        active = not self._is_random or bool(training)
        if not isinstance(data, dict):
            return _run(self, data, None, None, active)[0]
        if "bounding_boxes" in data:
            raise NotImplementedError(_NO_BOXES)
        if CURRENT.get() is not None:
            data = nest.map_leaves(lambda value: cast_numbers(value, self._dtype), data)
        labels = data.get("labels") if self._changes_labels else None
        results = _run(self, data["images"], data.get("segmentation_masks"), labels, active)
        names = "images", "segmentation_masks", "labels"
        return {**data, **{name: result for name, result in zip(names, results) if result is not None}}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "data_format": self.data_format}

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        raise NotImplementedError

    def _transform_masks(self, masks: torch.Tensor, draws: Draws) -> torch.Tensor:
        """Gets the same draws as `_transform`."""
        return masks

    def _transform_labels(self, labels: torch.Tensor, size: tuple[int, ...], draws: Draws) -> torch.Tensor:
        """Gets the same draws too, the pictures' height and width, and labels of shape [count, 1, 1, classes]."""
        raise NotImplementedError

    def _run_batch(self, images: Any, masks: Any, labels: Any, key: Any, active: bool, chunk_axes: int) -> Any:
        if not isinstance(images, torch.Tensor) or images.ndim - chunk_axes not in (3, 4):
            raise ValueError(
                f"{type(self).__name__} takes numbers in 3 axes (a picture) or 4 (a batch), "
                f"but got {images.dtype} of shape {tuple(images.shape)}"
            )
        keeps_integers = self._transforms_integers if active else self._rests_on_integers
        if images.is_floating_point() or not keeps_integers or CURRENT.get() is not None:
            images = images.to(self._dtype.torch_dtype)
        if not active:
            return images, masks, labels
        if masks is not None:
            if masks.shape[:-3] != images.shape[:-3] or masks.ndim != images.ndim:
                raise ValueError(f"masks of shape {tuple(masks.shape)} do not fit pictures of {tuple(images.shape)}")
            masks = self._as_batch(self._transform_masks, masks, key)
        if labels is not None:
            labels = self._labels_for(images, labels, key)
        return self._as_batch(self._transform, images, key), masks, labels

    def _labels_for(self, images: torch.Tensor, labels: Any, key: Any) -> torch.Tensor:
        if not isinstance(labels, torch.Tensor) or not labels.ndim or labels.shape[:-1] != images.shape[:-3]:
            raise ValueError(
                f"{type(self).__name__} blends labels, so each picture needs a row such as tf.one_hot gives, but got "
                f"labels of shape {tuple(labels.shape)} for pictures of {tuple(images.shape)}"
            )
        rows = to_device(labels.reshape(-1, 1, 1, labels.shape[-1]), images.device, self._dtype.torch_dtype)
        size = images.shape[-2:] if self.data_format == "channels_first" else images.shape[-3:-1]
        blended = self._transform_labels(rows, size, Draws(key, len(rows), rows.device))
        return blended.reshape(labels.shape).to(rows.dtype)

    def _as_batch(self, transform: Any, images: torch.Tensor, key: Any) -> torch.Tensor:
        first = self.data_format == "channels_first"
        batch = images[None] if images.ndim == 3 else images.flatten(0, -4)
        result = transform(batch.movedim(1, -1) if first else batch, Draws(key, len(batch), batch.device))
        if result.dtype is not images.dtype and not images.is_floating_point() and images.dtype is not torch.bool:
            result = convert(saturate_cast(result, images.dtype))
        result = (result.movedim(-1, 1) if first else result).to(images.dtype)
        return result.reshape(*images.shape[:-3], *result.shape[1:])


_NO_BOXES = "the layers do not offer bounding boxes; move boxes with tf.image and arithmetic in the map function"


@op(vmap=False)
def _run(layer: PictureLayer, images: Any, masks: Any, labels: Any, active: bool) -> Any:
    key = key_for(layer) if active and layer._is_random else 0
    masks, labels = (None if part is None else convert(part) for part in (masks, labels))
    return layer._run_batch(convert(images), masks, labels, key, active, 0)


@chunk_rule(_run)
def _run_chunk(layer: PictureLayer, images: Any, masks: Any, labels: Any, active: bool) -> Any:
    if layer._draws_its_shape or any(type(part) is not Stacked for part in (images, masks, labels) if part is not None):
        return NotImplemented
    masks, labels = (None if part is None else part.values for part in (masks, labels))
    keys = next_keys(layer.seed) if active and layer._is_random else 0
    results = layer._run_batch(images.values, masks, labels, keys, active, 1)
    return tuple(None if result is None else Stacked(result) for result in results)


class MovingLayer(PictureLayer):
    """Moves masks as it moves pictures, but never blends their values."""

    interpolation = "bilinear"

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        raise NotImplementedError

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return self._move(images, draws, self.interpolation)

    def _transform_masks(self, masks: torch.Tensor, draws: Draws) -> torch.Tensor:
        return self._move(masks, draws, "nearest")


class BlendingLayer(PictureLayer):
    """Lays pictures over each other, after which no mask can say what a pixel shows."""

    def _transform_masks(self, masks: torch.Tensor, draws: Draws) -> torch.Tensor:
        raise ValueError(f"{type(self).__name__} blends pictures, so it takes no masks; CutMix and RandAugment do")


class ColourLayer(PictureLayer):
    """A random layer with a `factor` and a `value_range`, which leaves pixels where they are."""

    _factor_bounds: ClassVar[tuple[float, float]] = (0, 1)
    _rests_on_integers = True

    def __init__(
        self,
        factor: Any,
        value_range: Any = (0, 255),
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.factor = interval("factor", factor, *self._factor_bounds)
        self.value_range = pair("value_range", value_range)
