"""Window functions."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int
from torchtfdata._values.dtypes import as_dtype, float32, torch_dtype
from torchtfdata._values.errors import InvalidArgumentError


def _steps(window_length: Any, dtype: Any) -> torch.Tensor:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"a window's dtype must be a float type, but is {as_dtype(dtype).name}")
    if as_int(window_length) < 0:
        raise InvalidArgumentError(f"window_length must not be negative, but is {as_int(window_length)}")
    return torch.arange(as_int(window_length), dtype=torch.float64)


def _raised_cosine(window_length: Any, periodic: Any, dtype: Any, offset: float) -> torch.Tensor:
    steps = _steps(window_length, dtype)
    length = len(steps)
    period = length if periodic and length % 2 == 0 else length - 1
    window = torch.ones(1) if length == 1 else offset - (1 - offset) * torch.cos(2 * math.pi * steps / period)
    return window.to(torch_dtype(dtype))


@op
def hann_window(window_length: Any, periodic: Any = True, dtype: Any = float32, name: str | None = None) -> Any:
    """A Hann window. Unlike torch's, one of odd length is symmetric even if `periodic`."""
    return _raised_cosine(window_length, periodic, dtype, 0.5)


@op
def hamming_window(window_length: Any, periodic: Any = True, dtype: Any = float32, name: str | None = None) -> Any:
    """A Hamming window. Unlike torch's, one of odd length is symmetric even if `periodic`."""
    return _raised_cosine(window_length, periodic, dtype, 0.54)


@op
def kaiser_window(window_length: Any, beta: Any = 12.0, dtype: Any = float32, name: str | None = None) -> Any:
    """A symmetric Kaiser window."""
    length = len(_steps(window_length, dtype))
    return torch.kaiser_window(length, False, float(beta), dtype=torch.float64).to(torch_dtype(dtype))


@op
def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = float32, name: str | None = None
) -> Any:
    """A window for `mdct`, made from a Kaiser window. An odd length is rounded down."""
    length = len(_steps(window_length, dtype))
    totals = kaiser_window(length // 2 + 1, beta, torch.float64).cumsum(0)
    half = (totals[:-1] / totals[-1]).sqrt()
    return torch.cat([half, half.flip(0)]).to(torch_dtype(dtype))


@op
def vorbis_window(window_length: Any, dtype: Any = float32, name: str | None = None) -> Any:
    """The Vorbis codec's window for `mdct`."""
    steps = _steps(window_length, dtype)
    return torch.sin(math.pi / 2 * torch.sin(math.pi * (steps + 0.5) / len(steps)) ** 2).to(torch_dtype(dtype))
