"""WAV files of 16-bit PCM samples. The `wave` module trusts the RIFF size, which recorders often leave wrong."""

from __future__ import annotations

import re
import struct

import numpy as np

from torchtfdata._values.errors import InvalidArgumentError

_CHUNK, _LAYOUT = struct.Struct("<4sI"), struct.Struct("<HHI4xHH")
_PCM, _EXTENSIBLE, _SUBFORMAT_AT = 1, 0xFFFE, 24
_ENCODINGS = {1: "PCM", 2: "ADPCM", 3: "float", 6: "A-law", 7: "mu-law", 0x11: "IMA ADPCM", 0x31: "GSM", 0x55: "MP3"}
_OTHER_FILES = {b"fLaC": "FLAC", b"OggS": "Ogg", b"ID3": "MP3", b"FORM": "AIFF", b"RF64": "RF64", b"RIFX": "RIFX"}
_OPEN_ENDED = 0xFFFFFFFF  # The size that a program writes if it cannot go back to the header.
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_CONVERT = "Convert it to WAV with 16-bit PCM samples, as `ffmpeg -i IN -c:a pcm_s16le OUT.wav` does"


def decode(data: bytes) -> tuple[np.ndarray, int]:
    """int16 samples, `[samples, channels]`, and their rate."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        kind = next((kind for start, kind in _OTHER_FILES.items() if data.startswith(start)), None)
        found = f"it is {kind}" if kind else f"it starts with {data[:24]!r}" if data else "it is empty"
        raise InvalidArgumentError(f"this is not a WAV file: {found}. {_CONVERT}.")
    at, layout = 12, b""
    while at + _CHUNK.size <= len(data):
        name, size = _CHUNK.unpack_from(data, at)
        at += _CHUNK.size
        if name == b"data":
            channels, rate = _channels_and_rate(layout)
            return _samples(data, at, size, channels), rate
        if not any(name):  # Zeros, which would otherwise be walked eight at a time.
            break
        if name == b"fmt ":
            layout = data[at : at + size]
        at += size + size % 2
    raise InvalidArgumentError("the WAV file is cut short or broken: it has no chunk of samples")


def _channels_and_rate(layout: bytes) -> tuple[int, int]:
    if len(layout) < _LAYOUT.size:
        raise InvalidArgumentError("the WAV file is broken: no format chunk comes before its samples")
    encoding, channels, rate, frame_bytes, bits = _LAYOUT.unpack_from(layout)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(layout[_SUBFORMAT_AT : _SUBFORMAT_AT + 2], "little")
    if (encoding, bits) != (_PCM, 16):
        name = _ENCODINGS.get(encoding, f"format {encoding:#06x}")
        raise InvalidArgumentError(f"this WAV file holds {bits}-bit {name} samples. {_CONVERT}.")
    if not channels or frame_bytes != 2 * channels or rate >= 2**31:
        raise InvalidArgumentError(
            f"the WAV header is broken: it declares {channels} channels in {frame_bytes} bytes, {rate} times a second"
        )
    return channels, rate


def _samples(data: bytes, at: int, size: int, channels: int) -> np.ndarray:
    if size == _OPEN_ENDED or (size == 0 and not _CHUNK_NAME.match(data, at)):
        size = len(data) - at
    if size > len(data) - at:
        raise InvalidArgumentError(f"the WAV file is cut short: it has {len(data) - at} of {size} bytes of samples")
    return np.frombuffer(data, "<i2", size // (2 * channels) * channels, at).reshape(-1, channels)
