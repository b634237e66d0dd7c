"""Random rows of every kind that `write_examples` takes come back from `read_examples`."""

import datetime
import decimal
import io

import numpy as np
import pytest
import torch
from PIL import Image

import torchtfdata as tf
from torchtfdata._formats.records import serializing
from torchtfdata._records import chunks

NUMBERS = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)), "float16", "float32", "float64"]
TIMES = ["datetime64[D]", "datetime64[s]", "datetime64[ns]", "timedelta64[ms]"]
EPOCH = datetime.datetime(1970, 1, 1)

# A kind takes a generator, and returns a function that makes a value with what it should come back as.


def shapes(rng):
    sizes = [None if rng.random() < 0.4 else int(rng.integers(1, 4)) for _ in range(rng.integers(4))]
    if rng.random() < 0.1:
        return lambda: tuple(rng.integers(1, 3, rng.integers(1, 4)).tolist())
    return lambda: tuple(int(rng.integers(4)) if size is None else size for size in sizes)


def any_bits(rng, dtype, shape):
    array = np.frombuffer(rng.bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize), dtype).reshape(shape)
    if array.dtype.kind == "f":  # Python's floats change the bits of a signalling NaN.
        return np.where(np.isnan(array), np.array(np.nan, dtype), array)
    return np.asarray(array.view(np.uint8) % 2 == 1) if dtype == "bool" else array.copy()


def arrays(rng):
    dtype, shape, as_tensor = rng.choice(NUMBERS), shapes(rng), rng.random() < 0.5

    def make():
        array = any_bits(rng, dtype, shape())
        return torch.from_numpy(array) if as_tensor else array.copy(order="F")[()], array

    return make


def bfloat16(rng):
    shape = shapes(rng)
    return lambda: (tensor := torch.from_numpy(rng.normal(size=shape())).bfloat16(), tensor)


def times(rng):
    dtype, shape = rng.choice(TIMES), shapes(rng)
    return lambda: ((counts := any_bits(rng, "int64", shape())).view(dtype)[()], counts)


def datetimes(rng):
    return lambda: (EPOCH + datetime.timedelta(microseconds=(n := int(rng.integers(2**56)))), np.array(n))


def python_numbers(rng):
    dtype, shape = rng.choice(["bool", "int64", "float32"]), shapes(rng)

    def make():
        array = any_bits(rng, dtype, tuple(size or 1 for size in shape()))
        return array.tolist(), array

    return make


def large_python_floats(rng):
    return lambda: (value := float(rng.integers(2**40) * 2 + 2**30 + 1) + 0.25, np.array(value))


def strings(rng):
    shape, is_text = shapes(rng), rng.random() < 0.5

    def make():
        array = np.empty(shape(), object)
        array.flat = ["".join(rng.choice(["a", "é", "😀", "\n"], rng.integers(4))) + "\0" for _ in range(array.size)]
        encoded = np.array([item.encode() for item in array.flat], object).reshape(array.shape)
        return (array if is_text else encoded)[()], encoded

    return make


def decimals(rng):
    return lambda: (value := decimal.Decimal(int(rng.integers(2**62))) / 1000, np.array(str(value).encode(), object))


def ragged(rng):
    depth, dtype, as_tensor = rng.integers(2, 4), rng.choice(["int16", "float64"]), rng.random() < 0.5

    def lists(depth):
        if depth == 1:
            return list(
                rng.integers(-999, 999, rng.integers(3)).astype(dtype) / np.array(10, dtype)
                if dtype == "float64"
                else rng.integers(99, size=rng.integers(3), dtype=dtype)
            )
        return [lists(depth - 1) for _ in range(rng.integers(3))]

    def make():
        one = np.ones(1, dtype)[0]
        value = [*lists(depth), *([[one], []] if depth == 2 else [[[one], []]])]
        return tf.ragged.constant(value, tf.as_dtype(str(dtype))) if as_tensor else value, (value, dtype)

    return make


def pictures(rng):
    channels = [(), (3,), (4,)][rng.integers(3)]
    return lambda: (picture := Image.fromarray(any_bits(rng, "uint8", (*rng.integers(1, 5, 2), *channels))), picture)


KINDS = [arrays] * 4 + [
    bfloat16,
    times,
    datetimes,
    python_numbers,
    large_python_floats,
    strings,
    decimals,
    ragged,
    pictures,
]


def check(back, expected, may_be_missing):
    if isinstance(expected, tuple):
        assert back.to_list() == expected[0] and back.dtype == tf.as_dtype(str(expected[1]))
        return
    if expected is None:
        assert back.shape[0] == 0
        return
    if may_be_missing and not getattr(expected, "ndim", 0):
        (back,) = back
    if isinstance(expected, Image.Image):
        assert np.array_equal(Image.open(io.BytesIO(back)), expected)
    elif isinstance(expected, torch.Tensor):
        assert back.dtype == expected.dtype and torch.equal(back, expected)
    else:
        back = np.asarray(back.numpy(), object if expected.dtype == object else None)
        assert (back.dtype, back.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(back, expected)


@pytest.mark.parametrize("seed", range(30))
def test_random_rows_come_back(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", int(rng.choice([1, 7, 1000])))
    makers = {f"{'key ' * n**2}/é": rng.choice(KINDS)(rng) for n in range(6)}
    gaps = {key: rng.choice([0, 0.3]) for key in makers}
    pairs = [
        {key: (None, None) if rng.random() < gaps[key] else make() for key, make in makers.items()} for _ in range(24)
    ]
    rows = [{"n": n} | {key: value for key, (value, _) in row.items()} for n, row in enumerate(pairs)]
    options = {"num_shards": rng.integers(1, 4), "compression_type": [None, "GZIP"][seed % 2], "shuffle": seed % 3 == 0}
    paths = tf.write_examples(
        rows if seed % 5 else (row for row in rows), tmp_path / "a", seed=0 if seed % 3 == 0 else None, **options
    )

    dataset = tf.read_examples(paths)
    back = sorted(dataset, key=lambda row: int(row["n"]))
    assert len(back) == len(rows)
    for key in makers:
        for row, own in zip(back, pairs):
            check(row[key], own[key][1], any(other[key] is None for other in rows))
            assert dataset.element_spec[key].is_compatible_with(row[key])

    for module in serializing, chunks:
        monkeypatch.setattr(module, "_native", None)
    again = tf.write_examples(rows, tmp_path / "b", seed=0 if seed % 3 == 0 else None, **options)
    for ours, protobufs in zip(*map(tf.data.TFRecordDataset, (paths, again)), strict=True):
        ours, protobufs = (tf.train.SequenceExample.FromString(bytes(record)) for record in (ours, protobufs))
        assert ours.SerializeToString(deterministic=True) == protobufs.SerializeToString(deterministic=True)
