"""What C makes in one pass is what torch makes."""

import itertools

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._ops.arrays import formulas, passes

pytestmark = pytest.mark.skipif(passes._arrays is None, reason="needs the C extensions")


@pytest.fixture
def agree(monkeypatch):
    def check(results):
        monkeypatch.setattr(formulas, "LARGE", 1)
        got = results()
        monkeypatch.setattr(formulas, "is_in_reach", lambda tensor: False)
        torch.testing.assert_close(got, results(), rtol=0, atol=0, equal_nan=True)

    return check


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float32"])
@pytest.mark.parametrize(
    "shape", [(1,), (64,), (300, 11), (3, 1100), (2, 130, 3), (2, 65, 17), (70, 1, 2), (40, 63), (2, 2500), (70, 17)]
)
def test_extremes(shape, dtype, agree):
    rng = np.random.default_rng(0)
    values = rng.integers(-99, 99, shape).astype(dtype)
    odd = values.copy()
    if dtype == "float32":
        odd.flat[::29] = rng.choice([np.nan, np.inf, -np.inf], odd.flat[::29].size)
    ends = {"float32": [np.nan, -np.inf, np.inf], "bool": [0, 1]}.get(dtype)
    arrays = [values, odd, *(np.full(shape, end, dtype) for end in ends or (np.iinfo(dtype).min, np.iinfo(dtype).max))]
    tensors = [y for x in map(tf.constant, arrays) for y in (x, tf.transpose(x), x[..., ::2])]
    axes = range(len(shape))
    some_axes = [list(some) for count in axes for some in itertools.combinations(axes, count + 1)]
    reductions = (tf.reduce_any, tf.reduce_all) if dtype == "bool" else (tf.reduce_max, tf.reduce_min)
    picks = list(itertools.product((tf.argmax, tf.argmin), axes, (tf.int32, tf.int64)))
    agree(
        lambda: [
            *(reduce(x, some) for x in tensors for reduce in reductions for some in some_axes),
            *(pick(x, axis, kind) for x in tensors for pick, axis, kind in picks),
        ]
    )


@pytest.mark.parametrize("dtype", [tf.uint8, tf.bfloat16, tf.float32, tf.int64])
@pytest.mark.parametrize("kind", ["uint8", "int32", "int64"])
def test_gathers(dtype, kind, agree):
    rng = np.random.default_rng(0)
    tables = [tf.cast(rng.integers(0, 200, (2, 6, 5, width)), dtype) for width in (1, 3, 4, 7)]
    indices = tf.constant(rng.integers(0, 5, (2, 6, 8)).astype(kind))
    agree(
        lambda: [
            tf.gather(table, chosen, axis=axis, batch_dims=batch)
            for table in tables
            for chosen in (indices, indices[..., ::3])
            for axis, batch in [(1, 0), (1, 1), (2, 0), (2, 1), (2, 2)]
        ]
    )


@pytest.mark.parametrize("bad", [-1, 3, 2**32])
def test_an_index_out_of_range_is_named(bad):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"index {bad} is not in"):
        tf.gather([1.0, 2.0, 3.0], tf.constant([0, bad], tf.int64))


@pytest.mark.parametrize("dtype", [tf.bool, tf.uint8, tf.float16, tf.float32, tf.uint64, tf.complex128])
@pytest.mark.parametrize("kind", ["uint8", "int32", "int64"])
def test_one_hot(dtype, kind, agree):
    indices = tf.constant(np.random.default_rng(0).integers(-2, 9, (400, 7)).astype(kind))
    agree(
        lambda: [
            tf.one_hot(x, depth, axis=axis, dtype=dtype)
            for x in (indices, tf.transpose(indices), indices[0, 0])
            for depth in (0, 5, 300 if x.ndim < 2 else 20)
            for axis in range(-1, x.ndim + 1)
        ]
    )


@pytest.mark.parametrize("kind", ["uint8", "int32", "int64"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 256), (-3, 99), (0, 8192), (8000, 9000)])
def test_histograms(kind, low, high, agree):
    x = tf.constant(np.random.default_rng(0).integers(low, high, (41, 27, 3)).astype(kind))
    agree(lambda: [tf.histogram_fixed_width(y, [2, 250], bins) for y in (x, x[..., 1]) for bins in (7, 256)])


@pytest.mark.parametrize("shape", [(50,), (9, 7), (4, 5, 6)])
def test_coordinates(shape, agree):
    rng = np.random.default_rng(0)
    x, updates = tf.constant(rng.random((*shape, 2), np.float32)), tf.constant(rng.random((3, 90, 2), np.float32))
    places = tf.constant(rng.integers(0, shape, (3, 90, len(shape))))
    agree(
        lambda: [
            *(tf.where(mask) for mask in (x > 0.5, tf.transpose(x > 0.9), x > 1)),
            *(tf.gather_nd(x, places), tf.gather_nd(x, places - 1, bad_indices_policy="IGNORE")),
            *(tf.tensor_scatter_nd_update(x, places, updates), tf.sequence_mask(places, 5, tf.float32)),
        ]
    )


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_casts_of_halves(half, agree):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(half)
    tie = 1 << (12 if half is torch.float16 else 15)
    near = every.float().view(torch.int32)[:, None] + torch.tensor([0, 1, tie - 1, tie, tie + 1], dtype=torch.int32)
    tiny = torch.arange(5000) * 2.0**-26
    numbers = [near.view(torch.float32), tiny, torch.arange(-70_000, 70_000), torch.tensor([True, False, 1e30, -1e30])]
    agree(lambda: [tf.cast(every, tf.float32), tf.cast(every, tf.bool), *(tf.cast(x, half) for x in numbers)])


@pytest.mark.parametrize("dtype", [tf.uint8, tf.float32, tf.int64])
def test_operands_that_repeat_or_skip(dtype, agree):
    x = tf.cast(np.random.default_rng(0).integers(0, 99, (150, 140)), dtype)
    agree(
        lambda: [
            *(tf.where(x[:, :width] > 50, x[:, :1], x[:1, :width]) for width in (2, 5, 8, 9, 17, 33, 129)),
            *(tf.cast(tf.reshape(x, [-1])[::step], tf.int32) for step in range(2, 6)),
        ]
    )


@pytest.mark.parametrize("dtype", ["int32", "float32", "int64"])
@pytest.mark.parametrize("direction", ["ASCENDING", "DESCENDING"])
def test_sorting_by_keys(dtype, direction, agree):
    odd = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-44, -1e-44] if dtype == "float32" else [-(2**31), 2**31 - 1]
    rows = tf.constant(np.random.default_rng(0).choice(np.array([*odd, -2, -1, 1, 2], dtype), (90, 64)))

    def orders(x):
        return tf.argsort(x, direction=direction), tf.sort(x, -1, direction)

    by_length = tf.data.Dataset.range(64).map(lambda n: orders(rows[n, :n]))
    by_row = tf.data.Dataset.from_tensor_slices(rows).map(lambda x: (*orders(x), tf.argmin(x)))
    agree(lambda: [*by_length, *by_row, orders(rows), orders(tf.transpose(rows)), tf.math.top_k(rows, 9)])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32", "float64"])
def test_large_tiles_and_transposed_reshapes_are_numpys(dtype):
    rng = np.random.default_rng(0)
    for shape, times in [((9000, 1), (1, 4)), ((3, 50, 70), (2, 1, 3)), ((5000,), (3,)), ((90, 100), (1, 1))]:
        x = rng.integers(0, 3, shape).astype(dtype)
        assert np.array_equal(tf.tile(x, times), np.tile(x, times))
        assert np.array_equal(tf.reshape(tf.transpose(x), [-1, 10]), x.T.reshape(-1, 10))


def test_a_long_float64_becomes_bytes_as_a_short_one_does():
    numbers = np.array([2**32 + 5, -(2**33) - 7, 300.5, -1.0])
    assert tf.cast(np.tile(numbers, 5000), tf.uint8).tolist() == tf.cast(numbers, tf.uint8).tolist() * 5000
