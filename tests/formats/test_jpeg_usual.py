"""Our decoder gives libjpeg-turbo's pixels, and leaves to it whatever is unusual or damaged."""

import io

import numpy as np
import pytest
from PIL import Image

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._formats.pictures import jpeg, jpeg_usual
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.strings import StringArray

SMALL = bytes(tf.io.encode_jpeg(np.zeros((8, 8, 3), np.uint8)))
pytestmark = pytest.mark.skipif(
    jpeg_usual.decode(StringArray.full((), SMALL), 3, True)[0] is None, reason="needs the C extensions, and AVX2"
)


def random_file(rng, **settings):
    height, width = rng.integers(8, 90, 2)
    coarse = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 60, 2), 3), np.uint8))
    out = io.BytesIO()
    settings |= {
        "quality": int(rng.integers(5, 101)),
        "optimize": rng.random() < 0.5,
        "subsampling": int(rng.integers(3)),
        "restart_marker_blocks": int(rng.choice([0, 0, 1, 5])),
    }
    coarse.resize((width, height)).convert("L" if rng.random() < 0.2 else "RGB").save(out, "JPEG", **settings)
    top, left = rng.integers(height), rng.integers(width - 5)
    return out.getvalue(), [top, left, rng.integers(1, height - top + 1), rng.integers(5, width - left + 1)]


def outcome(data, window, **options):
    try:
        decode = (
            tf.io.decode_jpeg(data, **options)
            if window is None
            else tf.io.decode_and_crop_jpeg(data, window, **options)
        )
    except tf.errors.InvalidArgumentError:
        return "refused"
    return decode.tolist()


def by_libjpeg(monkeypatch, *args, **options):
    with monkeypatch.context() as patch:
        patch.setattr(jpeg_usual, "_jpeg", None)
        return outcome(*args, **options)


@pytest.mark.parametrize("method", ["INTEGER_FAST", "INTEGER_ACCURATE"])
def test_pictures_and_windows_are_the_same(method, monkeypatch):
    rng = np.random.default_rng(0)
    for turn in range(400):
        data, window = random_file(rng)
        window, channels = window if turn % 4 else None, int(rng.choice([0, 1, 3]))
        ours = jpeg_usual.decode(StringArray.full((), data), channels, method == "INTEGER_FAST", window)[0]
        assert ours.tolist() == by_libjpeg(monkeypatch, data, window, channels=channels, dct_method=method)


def test_damaged_files_give_the_same_pixels_or_the_same_refusal(monkeypatch):
    rng = np.random.default_rng(1)
    for turn in range(1200):
        data, window = random_file(rng)
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(jpeg.read_header(data).size_at + 4, len(data), 2)] = rng.integers(0, 256, 2)
        arguments = damaged.tobytes()[: len(data) - (turn % 10 == 0) * 9], window if turn % 2 else None
        assert outcome(*arguments) == by_libjpeg(monkeypatch, *arguments)


@pytest.mark.parametrize(
    "function",
    [
        tf.io.decode_jpeg,
        tf.io.decode_png,
        tf.io.extract_jpeg_shape,
        lambda data: tf.io.decode_image(data, 3),
        lambda data: tf.io.decode_and_crop_jpeg(data, [1, tf.io.extract_jpeg_shape(data)[1] // 8, 6, 6], 3),
    ],
)
def test_a_chunk_may_hold_unusual_files(function):
    rng = np.random.default_rng(2)
    files = [random_file(rng, progressive=row % 3 == 1)[0] for row in range(8)]
    together = replayed(function, Stacked(StringArray.from_list(files)))
    assert not together.looped
    assert [row[0].tolist() for row in together.rows] == [function(data).tolist() for data in files]
