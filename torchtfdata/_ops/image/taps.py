"""Which source pixels each resizing method reads along one axis, and with what weights.

The arithmetic is float32 wherever TensorFlow's is, because its rounding decides which pixels are read.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from torchtfdata._ops.image.kernels import Taps, scale_of, source_places

_remembered = functools.lru_cache(maxsize=512)
# TensorFlow's bicubic weights come from a table with this many steps per pixel.
_CUBIC_STEPS = 1024


def _taps(places: np.ndarray, weights: np.ndarray, source: int) -> Taps:
    return Taps(np.clip(places, 0, source - 1).astype(np.int64, order="C"), weights.astype(np.float32, order="C"))


def _normalised(weights: np.ndarray) -> np.ndarray:
    totals = weights.sum(1, keepdims=True)
    return weights / np.where(totals == 0, 1, totals)


@_remembered
def nearest(source: int, size: int, align_corners: bool, half_pixel: bool) -> np.ndarray:
    scale = np.float32(scale_of(source, size, align_corners))
    at = (np.arange(size, dtype=np.float32) + np.float32(0.5 * half_pixel)) * scale
    return np.minimum(np.floor(at.astype(np.float64) + 0.5 * align_corners), source - 1).astype(np.int64)


def _cubic(x: np.ndarray, slope: float = -0.5) -> np.ndarray:
    near, far = ((slope + 2) * x - (slope + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * slope
    return np.where(x < 1, near, np.where(x < 2, far, 0))


@_remembered
def bicubic(source: int, size: int, align_corners: bool, half_pixel: bool) -> Taps:
    at = source_places(size, scale_of(source, size, align_corners), half_pixel)[:, None]
    steps = np.arange(-1, 3)
    places = np.floor(at) + steps
    distances = np.abs(np.rint((at - np.floor(at)) * _CUBIC_STEPS) / _CUBIC_STEPS - steps)
    if not half_pixel:
        return _taps(places, _cubic(distances, -0.75), source)
    return _taps(places, _normalised(_cubic(distances) * ((places >= 0) & (places < source))), source)


@_remembered
def area(source: int, size: int, align_corners: bool) -> Taps:
    """The weights are lengths of overlap, which add up to the scale, or to 1 if that is 0."""
    scale = scale_of(source, size, align_corners)
    edges = source_places(size + 1, scale, half_pixel=False)[:, None]
    starts, ends = edges[:-1], edges[1:]
    places = np.floor(starts) + np.arange(max(1, int((np.ceil(ends) - np.floor(starts)).max())))
    overlaps = np.maximum(np.minimum(places + 1, ends) - np.maximum(places, starts), 0)
    overlaps = np.where((places < starts) & (places + 1 > ends), np.float32(scale), overlaps)
    return _taps(places, overlaps if scale else np.ones_like(overlaps), source)


def _lanczos(x: np.ndarray, radius: int) -> np.ndarray:
    return np.where(x <= 1e-3, 1, np.sinc(x) * np.sinc(x / radius) * (x <= radius))


def _mitchell(x: np.ndarray) -> np.ndarray:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((2 - 7 / 18 * x) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


# Each filter's radius, and its weight at a distance.
FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "bilinear": (1, lambda x: np.maximum(1 - x, 0)),
    "bicubic": (2, _cubic),
    "lanczos3": (3, lambda x: _lanczos(x, 3)),
    "lanczos5": (5, lambda x: _lanczos(x, 5)),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "mitchellcubic": (2, _mitchell),
}


@_remembered
def filtered(source: int, size: int, method: str, antialias: bool) -> Taps:
    """With `antialias`, the filter widens by the factor by which the picture shrinks."""
    radius, weight_at = FILTERS[method]
    one, half = np.float32(1), np.float32(0.5)
    scale = one / (np.float32(size) / np.float32(source))
    widening = max(scale, one) if antialias else one
    reach = np.float32(radius) * widening
    centres = (np.arange(size, dtype=np.float32)[:, None] + half) * scale
    first, last = (np.clip(end, 0, source - 1) for end in (np.ceil(centres - reach - half), centres + reach - half))
    places = first + np.arange(max(1, math.floor((last - first).max()) + 1), dtype=np.float32)
    distances = np.abs((places + half - centres) * (one / widening))
    return _taps(places, _normalised(weight_at(distances.astype(np.float64)) * (places <= last)), source)
