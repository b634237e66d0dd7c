"""WAV files as recorders save them."""

import struct

import pytest

import torchtfdata as tf

SAMPLES = struct.pack("<4h", 0, 16384, -16384, 8192)


def layout(encoding=1, bits=16, extensible=False):
    common = struct.pack("<HHIIHH", 0xFFFE if extensible else encoding, 2, 8000, 2000 * bits, bits // 4, bits)
    return common + struct.pack("<HHIH14x", 22, bits, 3, encoding) * extensible


def chunk(name, data, size=None):
    return name + struct.pack("<I", len(data) if size is None else size) + data + bytes(len(data) % 2)


def wav(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)


FORMAT, DATA = chunk(b"fmt ", layout()), chunk(b"data", SAMPLES)
FORMS = {
    "no RIFF size": wav(FORMAT, DATA, size=0),
    "short RIFF size": wav(FORMAT, DATA, size=40),
    "extensible": wav(chunk(b"fmt ", layout(extensible=True)), DATA),
    "other chunks": wav(chunk(b"JUNK", b"odd"), FORMAT, chunk(b"LIST", b"INFO"), DATA, chunk(b"id3 ", b"tag")),
    "piped": wav(FORMAT, chunk(b"data", SAMPLES, 2**32 - 1), size=2**32 - 1),
    "never closed": wav(FORMAT, chunk(b"data", SAMPLES, 0), size=36),
}


@pytest.mark.parametrize("form", FORMS)
def test_samples_are_read(form):
    samples, rate = tf.audio.decode_wav(FORMS[form])
    assert (samples.tolist(), rate) == ([[0, 0.5], [-0.5, 0.25]], 8000)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (wav(chunk(b"fmt ", layout(3, 32)), DATA), "32-bit float"),
        (wav(chunk(b"fmt ", layout(1, 24, extensible=True)), DATA), "24-bit PCM"),
        (wav(chunk(b"fmt ", layout(7, 8)), DATA), "8-bit mu-law"),
        (b"fLaC" + bytes(40), "it is FLAC"),
        (wav(DATA), "no format chunk"),
        (wav(FORMAT), "no chunk of samples"),
        (wav(FORMAT, DATA)[:-2], "6 of 8 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_what_they_hold(tmp_path, data, cause):
    (path := tmp_path / "take.wav").write_bytes(data)
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"(?s){cause}.*take\.wav"):
        tf.audio.decode_wav(tf.io.read_file(str(path)))
