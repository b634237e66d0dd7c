"""Random layers that move pixels. Each picture of a batch gets its own draw."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._ops.image import warping
from torchtfdata.keras._arguments import interval, one_of, pair
from torchtfdata.keras.layers.pictures import MovingLayer
from torchtfdata.keras.layers.randomness import Draws

_FLIPPED_AXES = {"horizontal": (2,), "vertical": (1,), "horizontal_and_vertical": (1, 2)}


class RandomFlip(MovingLayer):
    """Flips half of the pictures. As in Keras 3, the default mode flips both ways at once or not at all."""

    def __init__(
        self,
        mode: str = "horizontal_and_vertical",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.mode = one_of("mode", mode, tuple(_FLIPPED_AXES))

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        return torch.where(draws.uniform() < 0.5, images.flip(_FLIPPED_AXES[self.mode]), images)


class _Warp(MovingLayer):
    """Subclasses say where each pixel of the result comes from."""

    def __init__(
        self,
        fill_mode: str,
        interpolation: str,
        seed: int | None,
        fill_value: float,
        data_format: str | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.fill_mode = one_of("fill_mode", fill_mode, warping.FILL_MODES, NotImplementedError)
        self.interpolation = one_of("interpolation", interpolation, warping.INTERPOLATIONS, NotImplementedError)
        self.fill_value = fill_value

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        """Rows and columns to read, given those of the result in the shapes [height, 1, 1] and [width, 1]."""
        raise NotImplementedError

    def _move(self, images: torch.Tensor, draws: Draws, interpolation: str) -> torch.Tensor:
        y, x = self._source(*warping.grid(images), draws)
        return warping.sample(images, y, x, interpolation, self.fill_mode, self.fill_value)


class RandomRotation(_Warp):
    """Rotates about the centre by `factor` of a full turn; positive is counter-clockwise."""

    def __init__(
        self,
        factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(fill_mode, interpolation, seed, fill_value, data_format, **kwargs)
        self.factor = interval("factor", factor, -1, 1)

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        angle = draws.uniform(self.factor[0] * 360, self.factor[1] * 360) * (math.pi / 180)
        cos, sin = angle.cos(), angle.sin()
        centre_y, centre_x = (len(y) - 1) / 2, (len(x) - 1) / 2
        return (
            sin * x + cos * y + (centre_y - centre_x * sin - centre_y * cos),
            cos * x - sin * y + (centre_x - centre_x * cos + centre_y * sin),
        )


class RandomZoom(_Warp):
    """Zooms about the centre; a positive factor zooms out. With no `width_factor`, shapes keep their proportions."""

    def __init__(
        self,
        height_factor: Any,
        width_factor: Any = None,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(fill_mode, interpolation, seed, fill_value, data_format, **kwargs)
        self.height_factor, self.width_factor = height_factor, width_factor
        self._heights = _zooms("height_factor", height_factor)
        self._widths = None if width_factor is None else _zooms("width_factor", width_factor)

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        down = draws.uniform(*self._heights)
        across = down if self._widths is None else draws.uniform(*self._widths)
        return down * y + (len(y) - 1) / 2 * (1 - down), across * x + (len(x) - 1) / 2 * (1 - across)


def _zooms(name: str, factor: Any) -> tuple[float, float]:
    low, high = interval(name, factor, -1, 1, strict=True)
    if low == -1 and factor != 1:
        raise ValueError(f"{name} must stay above -1, but got {factor!r}")
    return 1 + low, 1 + high


class RandomTranslation(_Warp):
    """Moves by shares of the height and width; positive is down and to the right."""

    def __init__(
        self,
        height_factor: Any,
        width_factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(fill_mode, interpolation, seed, fill_value, data_format, **kwargs)
        self.height_factor, self.width_factor = height_factor, width_factor
        self._down = interval("height_factor", height_factor, -1, 1, strict=True)
        self._right = interval("width_factor", width_factor, -1, 1, strict=True)

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        return y - draws.uniform(*self._down) * len(y), x - draws.uniform(*self._right) * len(x)


class RandomShear(_Warp):
    """Slants about the top left corner, to either side. The factors are slopes in [0, 1]."""

    def __init__(
        self,
        x_factor: Any = 0.0,
        y_factor: Any = 0.0,
        interpolation: str = "bilinear",
        fill_mode: str = "reflect",
        fill_value: float = 0.0,
        data_format: str | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(fill_mode, interpolation, seed, fill_value, data_format, **kwargs)
        self.x_factor, self.y_factor = x_factor, y_factor
        self._x_slopes, self._y_slopes = _slopes("x_factor", x_factor), _slopes("y_factor", y_factor)

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        side = draws.sign()
        return side * draws.uniform(*self._y_slopes) * x + y, x + side * draws.uniform(*self._x_slopes) * y


def _slopes(name: str, factor: Any) -> tuple[float, float]:
    low, high = interval(name, factor, 0, 1, strict=True)
    return (low if isinstance(factor, (tuple, list)) else -high), high


class RandomPerspective(_Warp):
    """Moves three corners from or towards the top left one, by up to `scale / 2` of the picture's size.

    It acts with a probability drawn from `factor`: half the time by default.
    """

    def __init__(
        self,
        factor: Any = 1.0,
        scale: float = 1.0,
        interpolation: str = "bilinear",
        fill_value: float = 0.0,
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__("constant", interpolation, seed, fill_value, data_format, **kwargs)
        self.factor, self.scale = interval("factor", factor, 0, 1), interval("scale", float(scale), 0, 1)[1]

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        reach = draws.chance(*self.factor) * self.scale
        # On the unit square, the corners go to (right, 0), (0, bottom) and (far_x, far_y). This undoes that.
        right, bottom, far_x, far_y = (1 + reach * draws.uniform(-0.5, 0.5) for _ in range(4))
        bulge = far_x / right + far_y / bottom - 1
        across, down = bulge / far_x, bulge / far_y
        depth = (across - 1 / right) / max(len(x) - 1, 1) * x + (down - 1 / bottom) / max(len(y) - 1, 1) * y + 1
        return (down * y / depth).nan_to_num(-1), (across * x / depth).nan_to_num(-1)


class RandomElasticTransform(_Warp):
    """Shifts pixels by smoothed noise, whose strength and reach grow with a draw from `scale`.

    It acts with a probability drawn from `factor`: half the time by default.
    """

    def __init__(
        self,
        factor: Any = 1.0,
        scale: Any = 1.0,
        interpolation: str = "bilinear",
        fill_mode: str = "reflect",
        fill_value: float = 0.0,
        value_range: Any = (0, 255),
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(fill_mode, interpolation, seed, fill_value, data_format, **kwargs)
        self.factor, self.scale = interval("factor", factor, 0, 1), interval("scale", scale, 0, 1)
        self.value_range = pair("value_range", value_range)

    def _transform(self, images: torch.Tensor, draws: Draws) -> torch.Tensor:
        return super()._transform(images, draws).clamp(*self.value_range)

    def _source(self, y: torch.Tensor, x: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        size, scale = (len(y), len(x)), draws.uniform(*self.scale)
        sigma = 0.05 * min(size) * scale
        strength = draws.chance(*self.factor) * 0.1 * max(size) * scale * sigma
        shifts = _blur_matrix(len(y), sigma) @ draws.normal((2, *size)) @ _blur_matrix(len(x), sigma) * strength
        return y + shifts[:, 0, :, :, None], x + shifts[:, 1, :, :, None]


def _blur_matrix(size: int, sigma: torch.Tensor) -> torch.Tensor:
    """For each picture, the band matrix of a Gaussian filter that reaches three times the whole part of `sigma`."""
    offsets = torch.arange(1 - size, size, device=sigma.device)
    bell = (-0.5 * (offsets / sigma.clamp(min=1)) ** 2).exp() * (offsets.abs() <= 3 * sigma.floor())
    return (bell / bell.sum(-1, keepdim=True))[:, 0].unfold(-1, size, 1).flip(-1)
