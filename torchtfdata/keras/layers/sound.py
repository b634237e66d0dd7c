"""Layers that turn sounds into spectrograms."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from torchtfdata import signal
from torchtfdata._ops import arrays as ops
from torchtfdata._values.arithmetic import FLOATS, checked
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata.keras._arguments import channel_order, one_of, positive
from torchtfdata.keras.config import epsilon
from torchtfdata.keras.layers.base import Layer

_WINDOWS = {"hann": signal.hann_window, "hamming": signal.hamming_window}
_STFT_WINDOWS = {
    "hann": torch.hann_window,
    "hamming": torch.hamming_window,
    "blackman": torch.blackman_window,
    "bartlett": torch.bartlett_window,
}


def _window_values(window: Any, length: int) -> torch.Tensor:
    """`window` is an array, or None for ones."""
    weights = torch.ones(length) if window is None else convert(window, hint=torch.float64)
    if weights.shape != (length,):
        raise ValueError(f"the window must have {length} values, but has shape {tuple(weights.shape)}")
    return weights.double()


def centred_window(window: Any, length: int, fft_length: int) -> torch.Tensor:
    if fft_length < length:
        raise ValueError(f"fft_length must be at least sequence_length, but they are {fft_length} and {length}")
    if isinstance(window, str):
        window = _WINDOWS[one_of("window, unless an array,", window, tuple(_WINDOWS))](length, dtype=torch.float64)
    spare = 0 if window is None else fft_length - length  # With no window, Keras takes the whole frame.
    return F.pad(_window_values(window, fft_length - spare), (spare // 2, spare - spare // 2))


def spectra(x: torch.Tensor, window: torch.Tensor, stride: int, center: bool) -> torch.Tensor:
    """Complex values of shape [..., frames, frequencies], for frames as long as `window`."""
    # Padded, a made-up sound would seem to have a fixed number of frames.
    made_up = probe_size() and (x.shape[-1] == probe_size() or x.shape[-1] <= len(window) // 2)
    if center and not made_up:
        x = convert(ops.pad(x, [[0, 0]] * (x.ndim - 1) + [[len(window) // 2] * 2], "REFLECT"))
    return convert(signal.rfft(_windowed_frames(x, window, stride)))


def _windowed_frames(x: torch.Tensor, window: torch.Tensor, stride: int) -> torch.Tensor:
    if probe_size() or x.shape[-1] < len(window):
        return convert(signal.frame(x, len(window), stride))
    return x.unfold(-1, len(window), stride) * to_device(window, x.device, x.dtype)  # `signal.frame` would copy.


def _power(found: torch.Tensor) -> torch.Tensor:
    return (found.real * found.real).add_(found.imag * found.imag)


class MelSpectrogram(Layer):
    """Samples along the last axis become [..., `num_mel_bins`, frames], in decibels if `power_to_db`.

    Frames are centred. As in Keras, `top_db` counts down from the loudest value of the whole batch.

    >>> tf.keras.layers.MelSpectrogram(fft_length=256, sequence_stride=100, num_mel_bins=20)(np.ones((2, 1000))).shape
    TensorShape([2, 20, 11])
    """

    _converts_inputs = False
    _window: torch.Tensor
    _filters: torch.Tensor

    def __init__(
        self,
        fft_length: int = 2048,
        sequence_stride: int = 512,
        sequence_length: int | None = None,
        window: Any = "hann",
        sampling_rate: int = 16000,
        num_mel_bins: int = 128,
        min_freq: float = 20.0,
        max_freq: float | None = None,
        power_to_db: bool = True,
        top_db: float = 80.0,
        mag_exp: float = 2.0,
        min_power: float = 1e-10,
        ref_power: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fft_length, self.sequence_length = fft_length, sequence_length or fft_length
        self.sequence_stride, self.window = positive("sequence_stride", sequence_stride), window
        self.sampling_rate, self.num_mel_bins = sampling_rate, num_mel_bins
        self.min_freq, self.max_freq = min_freq, max_freq or sampling_rate // 2
        self.power_to_db, self.top_db, self.mag_exp = power_to_db, top_db, mag_exp
        self.min_power, self.ref_power = min_power, ref_power
        rate = torch.tensor(sampling_rate)  # As a tensor, it lets max_freq exceed half of it, as Keras does.
        filters = signal.linear_to_mel_weight_matrix(num_mel_bins, fft_length // 2 + 1, rate, min_freq, self.max_freq)
        self.register_buffer("_filters", convert(filters), persistent=False)
        self.register_buffer("_window", centred_window(window, self.sequence_length, fft_length), persistent=False)

    def call(self, inputs: Any) -> Any:
        return _spectrogram(self, inputs)

    def _compute(self, sounds: torch.Tensor) -> torch.Tensor:
        sounds = sounds.to(torch.promote_types(self._dtype.torch_dtype, torch.float32))
        power = _power(spectra(sounds, self._window, self.sequence_stride, center=True))
        filters = to_device(self._filters, sounds.device, sounds.dtype)
        mels = ((power if self.mag_exp == 2 else power ** (self.mag_exp / 2)) @ filters).mT
        if not self.power_to_db or not mels.numel():
            return mels
        decibels = 10 * (mels.clamp(min=self.min_power) / max(abs(self.ref_power), self.min_power)).log10()
        return decibels.maximum(decibels.amax() - self.top_db)


class STFTSpectrogram(Layer):
    """[batch, samples, channels] becomes [batch, frames, channels * frequencies]. It has no weights to train.

    With `expand_dims` the result is a picture: [batch, frames, frequencies, channels].
    """

    _window: torch.Tensor

    def __init__(
        self,
        mode: str = "log",
        frame_length: int = 256,
        frame_step: int | None = None,
        fft_length: int | None = None,
        window: Any = "hann",
        periodic: bool = False,
        scaling: str | None = "density",
        padding: str = "valid",
        expand_dims: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.mode = one_of("mode", mode, ("log", "magnitude", "psd", "real", "imag", "angle", "stft"))
        self.frame_length = positive("frame_length", frame_length)
        self.frame_step = frame_length // 2 if frame_step is None else frame_step
        self.fft_length = 1 << (frame_length - 1).bit_length() if fft_length is None else fft_length
        if not 1 <= self.frame_step <= frame_length <= self.fft_length:
            raise ValueError("frame_step must be from 1 to frame_length, and fft_length at least frame_length")
        self.window, self.periodic, self.expand_dims = window, periodic, expand_dims
        self.scaling = one_of("scaling", scaling, ("density", "spectrum", None))
        self.padding, self.data_format = one_of("padding", padding, ("valid", "same")), channel_order(data_format)
        if isinstance(window, str):
            window = _STFT_WINDOWS[one_of("window, unless an array,", window, tuple(_STFT_WINDOWS))]
            window = window(frame_length, periodic, dtype=torch.float64)
        weights = _window_values(window, frame_length)
        if scaling and window is not None:
            weights = weights / weights.norm(2 if scaling == "density" else 1)
        self.register_buffer("_window", weights, persistent=False)

    def call(self, inputs: Any) -> Any:
        return _spectrogram(self, inputs)

    def _compute(self, sounds: torch.Tensor) -> torch.Tensor:
        if checked(sounds, FLOATS, TypeError).ndim != 3:
            raise ValueError(f"STFTSpectrogram takes a batch with an axis of channels, but got {tuple(sounds.shape)}")
        last = self.data_format == "channels_last"
        sounds = (sounds.mT if last else sounds).to(torch.promote_types(sounds.dtype, torch.float32))
        if self.padding == "same":
            missing = self.frame_length - 1 - (sounds.shape[-1] - 1) % self.frame_step
            sounds = F.pad(sounds, (missing // 2, missing - missing // 2))
        frames = _windowed_frames(sounds, self._window, self.frame_step)
        # Keras rounds an odd length down. Every second frequency of twice that length leaves no sample out.
        length = self.fft_length // 2 * 2
        times = 1 + (length < self.frame_length)
        found = self._in_mode(torch.fft.rfft(frames, length * times)[..., ::times])
        if self.expand_dims:
            return found.movedim(1, -1) if last else found
        return found.transpose(1, 2).flatten(2) if last else found.mT.flatten(1, 2)

    def _in_mode(self, found: torch.Tensor) -> torch.Tensor:
        if self.mode in ("real", "imag"):
            return getattr(found, self.mode)
        if self.mode in ("angle", "stft"):
            return found.angle() if self.mode == "angle" else torch.cat([found.real, found.imag], -1)
        power = _power(found)
        if self.mode == "psd":  # The inner frequencies stand for their negatives too.
            return power + F.pad(power[..., 1:-1], (1, 1))
        magnitude = power.clamp(min=epsilon()).sqrt()
        return magnitude if self.mode == "magnitude" else magnitude.log()


@op
def _spectrogram(layer: MelSpectrogram | STFTSpectrogram, sounds: Any) -> torch.Tensor:
    return layer._compute(convert(sounds)).to(layer._dtype.torch_dtype).contiguous()
