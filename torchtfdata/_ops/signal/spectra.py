"""Spectrograms, their inverses, and the mel scale."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._ops.math.elementwise import divide_no_nan
from torchtfdata._ops.signal.fourier import dct, irfft, rfft
from torchtfdata._ops.signal.framing import frame, overlap_and_add
from torchtfdata._ops.signal.windows import hann_window, vorbis_window
from torchtfdata._values.arithmetic import FLOATS, checked, matching
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.dtypes import as_dtype, float32, torch_dtype

WindowFunction = Callable[..., Any]


def _windowed(frames: Any, window_fn: WindowFunction | None, otherwise: float = 1.0) -> torch.Tensor:
    frames = checked(frames, FLOATS, ValueError)
    window = otherwise if window_fn is None else window_fn(frames.shape[-1], dtype=as_dtype(frames.dtype))
    return torch.mul(*matching(frames, window))


def _fft_length(given: Any, frame_length: Any) -> list[int]:
    return [1 << (as_int(frame_length) - 1).bit_length() if given is None else as_int(given)]


@op
def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Any:
    """The complex spectrum of each frame along the last axis: [..., frames, fft_length // 2 + 1].

    `fft_length` defaults to the first power of two that holds a frame. Unlike torch's, frames are not centred.
    """
    frames = frame(signals, frame_length, frame_step, pad_end)
    return rfft(_windowed(frames, window_fn), _fft_length(fft_length, frame_length))


@op
def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: WindowFunction | None = hann_window,
    name: str | None = None,
) -> Any:
    """The signal from its spectra. To undo `stft`, pass `window_fn=inverse_stft_window_fn(frame_step)`."""
    frames = convert(irfft(stfts, _fft_length(fft_length, frame_length)))
    frames = torch.nn.functional.pad(frames, (0, as_int(frame_length) - frames.shape[-1]))
    return overlap_and_add(_windowed(frames, window_fn), frame_step)


@op
def _inverse_window(frame_step: Any, forward_window_fn: WindowFunction, frame_length: Any, dtype: Any) -> Any:
    window, step = convert(forward_window_fn(frame_length, dtype=dtype)), as_int(frame_step)
    overlaps = torch.nn.functional.pad(window.square(), (0, -len(window) % step)).reshape(-1, step)
    return divide_no_nan(window, overlaps.sum(0).repeat(len(overlaps))[: len(window)])


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: WindowFunction = hann_window, name: str | None = None
) -> WindowFunction:
    """The `window_fn` with which `inverse_stft` undoes an `stft` that used `forward_window_fn`."""
    return functools.partial(_inverse_window, frame_step, forward_window_fn)


@op
def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: WindowFunction | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Any:
    """The modified cosine transform of half-overlapping frames: [..., frames, frame_length // 2]."""
    length = as_int(frame_length)
    if length % 4:
        raise ValueError(f"frame_length must be a multiple of 4, but is {length}")
    a, b, c, d = _windowed(frame(signals, length, length // 2, pad_end), window_fn, math.sqrt(0.5)).chunk(4, -1)
    return dct(torch.cat([-c.flip(-1) - d, a - b.flip(-1)], -1), type=4, norm=norm)


@op
def inverse_mdct(
    mdcts: Any, window_fn: WindowFunction | None = vorbis_window, norm: str | None = None, name: str | None = None
) -> Any:
    """The signal from its `mdct`; exact but for the first and last half frame."""
    folded = convert(dct(mdcts, type=4, norm=norm))
    step = folded.shape[-1]
    first, second = (folded if norm else folded / (2 * step)).unflatten(-1, (2, -1)).unbind(-2)
    frames = torch.cat([second, -second.flip(-1), -first.flip(-1), -first], -1)
    return overlap_and_add(_windowed(frames, window_fn, math.sqrt(0.5)), step)


def _mels(hertz: torch.Tensor) -> torch.Tensor:
    return 1127 * torch.log(1 + hertz / 700)


def _evenly_spaced(ends: torch.Tensor, count: int) -> torch.Tensor:
    """Rounds as TensorFlow does; narrow filters magnify the difference from `torch.linspace`."""
    return ends[0] + (ends[1] - ends[0]) / max(count - 1, 1) * torch.arange(count, dtype=ends.dtype)


@op
def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = float32,
    name: str | None = None,
) -> Any:
    """The matrix [spectrogram bins, mel bins] of triangular filters on HTK's mel scale, each with a peak of 1."""
    count, nyquist = as_int(num_mel_bins), float(sample_rate) / 2
    low, high = float(lower_edge_hertz), float(upper_edge_hertz)
    if count < 1 or not as_dtype(dtype).is_floating:
        raise ValueError(f"num_mel_bins must be positive and dtype a float type, but are {count} and {dtype}")
    # A rate from a file is made up while `element_spec` runs, and TensorFlow does not check such a one either.
    if not 0 <= low < high or (high > nyquist and not isinstance(sample_rate, torch.Tensor)):
        raise ValueError(f"the edges must rise from 0 to at most half the sample rate, but are {low} and {high}")
    return _mel_weights(count, as_int(num_spectrogram_bins), nyquist, low, high, torch_dtype(dtype)).clone()


@functools.lru_cache(16)
def _mel_weights(count: int, bin_count: int, nyquist: float, low: float, high: float, dtype: torch.dtype) -> Any:
    """They are kept, as a sample rate that comes with each element is no constant, though it seldom changes."""
    work = torch.promote_types(dtype, torch.float32)
    bins = _mels(_evenly_spaced(torch.tensor([0, nyquist], dtype=work), bin_count))[:, None]
    edges = _evenly_spaced(_mels(torch.tensor([low, high], dtype=work)), count + 2)
    below, centres, above = edges[:-2], edges[1:-1], edges[2:]
    weights = torch.minimum((bins - below) / (centres - below), (above - bins) / (above - centres))
    return weights.clamp(min=0).to(dtype)


@op
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Any:
    """All the cepstral coefficients along the last axis, scaled as HTK's; slice off the first few."""
    coefficients = convert(dct(log_mel_spectrograms))
    return coefficients / math.sqrt(2 * coefficients.shape[-1])
