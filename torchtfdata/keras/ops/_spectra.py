"""Fourier transforms, whose complex values are pairs of a real and an imaginary part."""

from __future__ import annotations

from typing import Any

from torchtfdata import math, signal
from torchtfdata._ops.math import top_level
from torchtfdata._values.arithmetic import FLOATS, checked
from torchtfdata._values.chunks.dispatch import op
from torchtfdata.keras.layers.sound import centred_window, spectra

__all__ = ["extract_sequences", "fft", "fft2", "ifft2", "irfft", "rfft", "stft"]


def _parts(x: Any) -> tuple[Any, Any]:
    return math.real(x), math.imag(x)


def fft(x: Any) -> tuple[Any, Any]:
    return _parts(signal.fft(top_level.complex(*x)))


def fft2(x: Any) -> tuple[Any, Any]:
    return _parts(signal.fft2d(top_level.complex(*x)))


def ifft2(x: Any) -> tuple[Any, Any]:
    return _parts(signal.ifft2d(top_level.complex(*x)))


def rfft(x: Any, fft_length: int | None = None) -> tuple[Any, Any]:
    return _parts(signal.rfft(x, None if fft_length is None else [fft_length]))


def irfft(x: Any, fft_length: int | None = None) -> Any:
    return signal.irfft(top_level.complex(*x), None if fft_length is None else [fft_length])


def extract_sequences(x: Any, sequence_length: int, sequence_stride: int) -> Any:
    return signal.frame(x, sequence_length, sequence_stride)


@op
def stft(
    x: Any, sequence_length: int, sequence_stride: int, fft_length: int, window: Any = "hann", center: bool = True
) -> tuple[Any, Any]:
    """Unlike in `tf.signal.stft`, the window lies in the middle of its frame, and frames are centred by default."""
    weights = centred_window(window, sequence_length, fft_length)
    return _parts(spectra(checked(x, FLOATS, TypeError), weights, sequence_stride, center))
