"""`tf.audio`: WAV files of 16-bit PCM samples."""

from __future__ import annotations

import io
import wave
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.io import wav
from torchtfdata._ops.io.provenance import naming_the_file
from torchtfdata._values.arithmetic import checked
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import as_int, convert, placeholder
from torchtfdata._values.errors import InvalidArgumentError

_FULL_SCALE = 2**15


class DecodeWav(NamedTuple):
    audio: Any
    sample_rate: Any


@op(vmap=False)
def decode_wav(contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None) -> Any:
    """float32 `audio` of shape [samples, channels] in [-1, 1), and the int32 `sample_rate`.

    Missing samples are zeros, and missing channels copy the last one.

    >>> tf.audio.decode_wav(tf.audio.encode_wav([[0.5], [-0.25]], 8000), desired_samples=3).audio[:, 0]
    tensor([ 0.5000, -0.2500,  0.0000])
    """
    text = checked(contents, "S")
    if text.ndim:
        raise InvalidArgumentError(f"contents must be one string, but has shape {text.shape}")
    channels, length = as_int(desired_channels), as_int(desired_samples)
    if min(channels, length) < -1:
        raise InvalidArgumentError("desired_channels and desired_samples must be -1, for all, or not negative")
    with naming_the_file(data := text.item()):
        samples, rate = wav.decode(data)
    if channels not in (-1, samples.shape[1]):
        samples = samples[:, np.minimum(np.arange(channels), samples.shape[1] - 1)]
    audio = np.zeros((len(samples) if length == -1 else length, samples.shape[1]), np.float32)
    np.multiply(samples[: len(audio)], np.float32(1 / _FULL_SCALE), out=audio[: len(samples)])
    return DecodeWav(torch.from_numpy(audio), convert(rate, torch.int32))


@probe_rule(decode_wav)
def _probe_decode(contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: Any = None) -> Any:
    shape = [None if size == -1 else size for size in map(as_int, (desired_samples, desired_channels))]
    return DecodeWav(placeholder(torch.float32, shape), placeholder(torch.int32, []))


@op(vmap=False)
def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Any:
    """The WAV file of float32 `audio` of shape [samples, channels]. Values beyond [-1, 1] are clipped."""
    samples, rate = convert(audio, hint=torch.float32), as_int(sample_rate)
    if samples.dtype is not torch.float32 or samples.ndim != 2:
        raise InvalidArgumentError(
            f"audio must be float32 of shape [samples, channels], but is {samples.dtype} of {list(samples.shape)}"
        )
    channels = samples.shape[1]
    if rate <= 0 or not 0 < channels < 2**15 or max(rate * channels, samples.numel() + 22) >= 2**31:
        raise InvalidArgumentError(f"a WAV file cannot hold shape {list(samples.shape)} at {rate} samples a second")
    scaled = samples.double().nan_to_num() * _FULL_SCALE
    levels = (scaled + 0.5 * scaled.sign()).clamp(-_FULL_SCALE, _FULL_SCALE - 1).short()  # Halves round outwards.
    contents = io.BytesIO()
    with wave.open(contents, "wb") as file:
        file.setparams((channels, 2, rate, len(levels), "NONE", ""))
        file.writeframes(levels.numpy(force=True).tobytes())
    return convert(contents.getvalue())


@probe_rule(encode_wav)
def _probe_encode(audio: Any, sample_rate: Any, name: Any = None) -> Any:
    return placeholder("string", [])
