"""Drives an instrumented C extension through the Python code that calls it. scripts/fuzz.sh builds and runs it.

CSV and strings are also run without the extension. Another answer is a finding, as a report by the sanitizer is.
"""

import contextlib
import functools
import importlib.util
import os
import sys
import time
import types
from pathlib import Path
from unittest import mock

import atheris
import numpy as np
import torch

library, seconds = Path(sys.argv[1]), float(sys.argv[2])
spec = importlib.util.spec_from_file_location(f"torchtfdata._formats.native.{library.stem}", library)
extension = importlib.util.module_from_spec(spec)


def with_exact_buffers(function):
    """`bytes` end in a spare zero, which would hide a read one byte too far."""

    def exact(value):
        is_text = isinstance(value, bytes) or (isinstance(value, np.ndarray) and not value.flags.writeable)
        return np.frombuffer(value, np.uint8).copy() if is_text else value

    return lambda *arguments: function(*map(exact, arguments))


sys.modules[spec.name] = extension
if library.stem not in ("_pixels", "_jpeg"):
    sys.modules[spec.name] = types.ModuleType(spec.name)
    vars(sys.modules[spec.name]).update({k: with_exact_buffers(v) for k, v in vars(extension).items() if callable(v)})

import torchtfdata as tf  # noqa: E402
from torchtfdata._formats import native  # noqa: E402
from torchtfdata._formats.text import pieces  # noqa: E402
from torchtfdata._ops.csv.grammar import ANY_NUMBER, Dialect  # noqa: E402
from torchtfdata._ops.csv.parser import COLUMN_TYPES, Field, Parser  # noqa: E402
from torchtfdata._ops.image.warping import FILL_MODES  # noqa: E402
from torchtfdata._ops.strings import kernels  # noqa: E402
from torchtfdata._values.strings import StringArray  # noqa: E402


def csv(given):
    def flag():
        return given.ConsumeBool()

    dialect = Dialect(given.PickValueInList([b",", b";", b"\t", b"."]), flag(), flag())
    places = sorted({given.ConsumeIntInRange(0, 3) for _ in range(given.ConsumeIntInRange(1, 3))})
    kinds = [given.PickValueInList(list(COLUMN_TYPES)) for _ in places]
    defaults = [None if flag() else b"?" if kind is tf.string else bytes(kind.size) for kind in kinds]
    widths = places[-1] + 1, ANY_NUMBER if flag() else places[-1] + 1
    parser = Parser(tuple(map(Field, places, kinds, defaults)), *widths, dialect, b"NA" * flag(), spare=flag())
    last, data = flag(), given.ConsumeBytes(given.PickValueInList([24, 96, 8192]))

    def outcome():
        spans, used = dialect.split(data, last)
        chosen = np.append(spans[-3:], len(data))  # The whole text too, as decode_csv may be given anything.
        columns, flaws = parser.parse(pieces.gather([b"", data], np.ones(len(chosen), np.int64), chosen))
        values = [[value for row, value in enumerate(column.tolist()) if row not in flaws] for column in columns]
        return spans.tolist(), used, repr(values), flaws

    quick = outcome()
    with mock.patch.object(pieces, "kernel", None):
        assert quick == outcome(), (parser, data)


def strings(given):
    key = given.ConsumeUInt(8), given.ConsumeUInt(8)
    spans = [(given.ConsumeIntInRange(-2, 400), given.ConsumeIntInRange(-1, 400)) for _ in range(2)]
    cut, data = given.ConsumeIntInRange(0, 8), given.ConsumeBytes(1024)
    words = data.split(b"\0", 15)

    def outcome():
        keys, queries = StringArray.from_list(words[:cut]), StringArray.from_list(words)
        hashes = kernels.farm_hashes(queries), kernels.sip_hashes(queries, key), kernels.murmur_hashes(queries)
        index = kernels.StringIndex(keys)
        return [result.tolist() for result in (*hashes, index.firsts, index.find(queries))], index

    quick, index = outcome()
    with mock.patch.object(native, "load", lambda name: None):
        assert quick == outcome()[0], data
    loose = StringArray(np.frombuffer(data, np.uint8), *np.array(spans).T)
    fits = all(not length or 0 <= start <= start + length <= len(data) for start, length in spans)
    for work in (kernels.farm_hashes, kernels.StringIndex, index.find):
        try:
            work(loose)
        except ValueError:
            assert not fits, spans
        else:
            assert fits, spans


METHODS = ["bilinear", "nearest", "bicubic", "area", "lanczos3", "gaussian"]
AMOUNTS = [0.0, 0.3, -0.7, 1.0, 2.5, 1e30, float("inf"), float("nan")]


def picture_step(given):
    """A function of `tf.image` with its arguments. These reach the extension whatever its own signatures are."""
    a, b, c, d = (given.ConsumeIntInRange(1, 40) for _ in range(4))
    method, flag, amount = given.PickValueInList(METHODS), given.ConsumeBool(), given.PickValueInList(AMOUNTS)
    numbers = [given.PickValueInList(AMOUNTS) for _ in range(8)]
    warp = {"transforms": [numbers], "output_shape": (a, b), "fill_value": 1.0}
    warp |= {"interpolation": METHODS[flag].upper(), "fill_mode": given.PickValueInList(list(FILL_MODES)).upper()}
    return given.PickValueInList(
        [
            lambda x: tf.raw_ops.ImageProjectiveTransformV3(images=x if x.ndim == 4 else x[None], **warp),
            lambda x: tf.image.crop_and_resize(
                x if x.ndim == 4 else x[None], [numbers[:4]], [0], (a, b), METHODS[flag]
            ),
            lambda x: tf.image.resize(x, (a, b)),
            lambda x: tf.image.resize(x, (a, b), method, antialias=flag),
            lambda x: tf.image.resize_with_pad(x, a, b, method),
            lambda x: tf.compat.v1.image.resize(x, (a, b), align_corners=flag),
            lambda x: tf.image.resize_with_crop_or_pad(x, a, b),
            lambda x: tf.image.crop_to_bounding_box(x, a % 4, b % 4, c % 8 + 1, d % 8 + 1),
            lambda x: tf.image.pad_to_bounding_box(x, a % 4, b % 4, c + 20, d + 20),
            lambda x: tf.image.random_crop(x, (*x.shape[:-3], a % 8 + 1, b % 8 + 1, x.shape[-1])),
            lambda x: tf.image.rot90(x, a),
            lambda x: tf.image.adjust_contrast(x, amount),
            lambda x: tf.image.adjust_saturation(x, amount),
            lambda x: tf.image.adjust_hue(x, amount),
            lambda x: tf.cast(x, tf.float32) * amount + a,
            tf.image.flip_left_right,
            tf.image.flip_up_down,
            tf.image.random_flip_left_right,
            tf.image.transpose,
        ]
    )


def pixels(given):
    shape = [given.ConsumeIntInRange(1, most) for most in (3, 40, 40, 5)]
    shape[-1] = given.PickValueInList([3, shape[-1]])
    dtype = np.dtype(given.PickValueInList(["uint8", "float32", "uint8", "int16", "float64"]))
    steps = [picture_step(given) for _ in range(given.ConsumeIntInRange(1, 3))]
    form, top, left = (given.ConsumeIntInRange(0, most) for most in (15, shape[1] - 1, shape[2] - 1))
    content = np.frombuffer(given.ConsumeBytes(64).ljust(64, b"\1"), dtype)
    pictures = torch.from_numpy(np.resize(content, shape)).clone()

    def transform(x):
        for step in steps:
            x = step(x)
        return x

    with contextlib.suppress(ValueError, tf.errors.InvalidArgumentError):
        if form:
            transform([pictures, pictures[-1], pictures[:, top:, left:], pictures[-1, top:, left:]][form % 4])
        else:  # In a pipeline, the steps are taken together.
            list(tf.data.Dataset.from_tensor_slices(pictures).repeat().take(24).map(transform).batch(24))


@functools.cache
def jpeg_file(number):
    rng = np.random.default_rng(number)
    noise = rng.integers(0, 256, (*rng.integers(8, 50, 2), rng.choice([1, 3])), np.uint8)
    settings = {
        "quality": int(rng.integers(5, 100)),
        "optimize_size": number % 2,
        "chroma_downsampling": number % 3 > 0,
    }
    return bytes(tf.io.encode_jpeg(noise, **settings)), noise.shape


def jpeg(given):
    data, (height, width, _) = jpeg_file(given.ConsumeIntInRange(0, 23))
    top, left = given.ConsumeIntInRange(0, height - 1), given.ConsumeIntInRange(0, width - 5)
    window = [top, left, given.ConsumeIntInRange(1, height - top), given.ConsumeIntInRange(5, width - left)]
    damaged = bytearray(data)
    while given.remaining_bytes():
        damaged[given.ConsumeIntInRange(2, len(data) - 1)] = given.ConsumeIntInRange(0, 255)
    with contextlib.suppress(tf.errors.InvalidArgumentError):
        tf.io.decode_and_crop_jpeg(bytes(damaged), window)


def main():
    target, runs, began = globals()[library.stem[1:]], 0, time.process_time()
    assert native.load(library.stem) is sys.modules[spec.name]

    def one(data):
        nonlocal runs
        target(atheris.FuzzedDataProvider(data))
        runs += 1
        if time.process_time() - began > seconds:
            print(f"{library.stem}: {runs} inputs in {seconds:.0f} s of CPU, no finding", flush=True)
            os._exit(0)

    atheris.Setup([sys.argv[0], *sys.argv[3:]], one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
