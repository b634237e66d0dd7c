"""A window that is cut out before decoding has the pixels of one that is cut out after."""

import io

import numpy as np
import pytest
from PIL import Image

import torchtfdata as tf
from torchtfdata._formats.pictures import jpeg, jpeg_cutting

pytestmark = pytest.mark.skipif(jpeg_cutting._jpeg is None, reason="needs the C extensions")


def random_file(rng):
    height, width = rng.integers(8, 90, 2)
    coarse = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 60, 2), 3), np.uint8))
    out = io.BytesIO()
    settings = {
        "quality": int(rng.integers(5, 101)),
        "optimize": rng.random() < 0.5,
        "subsampling": int(rng.integers(3)),
    }
    coarse.resize((width, height)).convert("L" if rng.random() < 0.2 else "RGB").save(out, "JPEG", **settings)
    top, left = rng.integers(height), rng.integers(width - 5)
    return out.getvalue(), [top, left, rng.integers(1, height - top + 1), rng.integers(5, width - left + 1)]


def outcome(data, window, **options):
    try:
        return tf.io.decode_and_crop_jpeg(data, window, **options).tolist()
    except tf.errors.InvalidArgumentError:
        return "refused"


def test_windows_are_the_same(monkeypatch):
    rng = np.random.default_rng(0)
    for _ in range(400):
        data, (top, left, height, width) = random_file(rng)
        options = {"channels": int(rng.choice([0, 1, 3])), "fancy_upscaling": rng.random() < 0.8}
        assert jpeg_cutting.around(data, jpeg.read_header(data), top, left, top + height, left + width)
        got = outcome(data, [top, left, height, width], **options)
        with monkeypatch.context() as patch:
            patch.setattr(jpeg_cutting, "_jpeg", None)
            assert got == outcome(data, [top, left, height, width], **options) != "refused"


def test_damaged_files_give_the_same_pixels_or_the_same_refusal(monkeypatch):
    rng = np.random.default_rng(1)
    for _ in range(600):
        data, window = random_file(rng)
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(jpeg.read_header(data).size_at + 4, len(data), 2)] = rng.integers(0, 256, 2)
        got = outcome(damaged.tobytes(), window)
        with monkeypatch.context() as patch:
            patch.setattr(jpeg_cutting, "_jpeg", None)
            assert got == outcome(damaged.tobytes(), window)
