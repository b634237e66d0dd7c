"""Operations on elements of different lengths take one call for a chunk, and give what single calls give."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from tests.support.pipelines import D, plain
from torchtfdata._values import nest
from torchtfdata._values.chunks.columns import Listed, Stacked, Varying, splits_of

SPLITS = splits_of([3, 0, 7, 1, 5, 0])
COUNTS = Stacked(torch.tensor([4, 5, 9, 4, 6, 7]))


def appended(x, n):
    array = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[])
    array = array.write(0, n)
    return array.write(array.size(), tf.reduce_sum(x)).size()


def corners(x, n):
    return tf.transpose(tf.expand_dims(tf.concat([tf.expand_dims(x + k, 0) for k in range(3)], 0), 0), [0, 2, 1])


FUNCTIONS = {
    "against a scalar": lambda x, n: (x < n - 3, tf.maximum(n - 3, x), tf.stack([x, x], 1) * tf.stack([n, -n])),
    "cumsum": lambda x, n: [tf.cumsum(x, exclusive=a, reverse=b) for a in (False, True) for b in (False, True)],
    "cumsum of rows": lambda x, n: [tf.cumsum(tf.stack([x, -x], 1), axis) for axis in (0, 1, -1, -2)],
    "sorting": lambda x, n: [f(x, direction=way) for f in (tf.sort, tf.argsort) for way in ("ASCENDING", "DESCENDING")],
    "sorted segments": lambda x, n: [
        getattr(tf.math, f"segment_{how}")(x, tf.sort(x) * 2) for how in ("sum", "prod", "mean", "max", "min")
    ],
    "unsorted segments": lambda x, n: [
        getattr(tf.math, f"unsorted_segment_{how}")(tf.cast(x, tf.float32), x, count)
        for how in ("sum", "prod", "mean", "max", "min", "sqrt_n")
        for count in (n, 4)
    ],
    "an inner axis": lambda x, n: (corners(x, n), tf.ones_like(corners(x, n)), tf.squeeze(corners(x, n), 0)),
    "its shape": lambda x, n: x + corners(x, n).shape[2],
    "strings": lambda x, n: tf.transpose(tf.expand_dims(tf.expand_dims(tf.strings.as_string(x), 0), 2), [2, 0, 1]),
}


def rows(seed):
    return Varying(torch.from_numpy(np.random.default_rng(seed).integers(4, size=SPLITS[-1])), SPLITS)


def described(values):
    return [(x.dtype, tuple(x.shape), x.tolist()) for x in nest.flatten(values, lists=True)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_chunk_takes_one_call_and_equals_its_elements(function, seed):
    together = replayed(function, rows(seed), COUNTS)
    singly = [function(tf.identity(x), tf.identity(n)) for x, n in zip(rows(seed).rows(), COUNTS.rows())]
    assert list(map(described, together.rows)) == list(map(described, singly))
    assert not together.looped


def test_tensor_arrays_grow_together():
    def grown(n):
        array = tf.TensorArray(tf.int64, 0, dynamic_size=True)
        step = lambda i, array: (i + 1, array.write(array.size(), i * n))  # noqa: E731
        return tf.while_loop(lambda i, _: i < n % 4 + 1, step, (np.int64(0), array))[1].stack()

    assert plain(D.range(30).map(grown)) == [[i * n for i in range(n % 4 + 1)] for n in range(30)]


@pytest.mark.parametrize(
    "function",
    [lambda x: tf.math.segment_sum(x, x), lambda x: tf.math.unsorted_segment_sum(x, x, 3)],
    ids=["not sorted", "too high"],
)
def test_bad_segment_ids_cost_only_their_element(function):
    good = [[0, 1], [2], [0, 0, 2]] * 6
    dataset = D.from_tensor_slices(tf.ragged.constant([*good, [3, 1], *good])).map(function).ignore_errors()
    assert plain(dataset) == [function(tf.constant(row)).tolist() for row in good * 2]


def test_chunks_of_sparse_feature_lists_are_joined():
    def record(n):
        steps = [tf.train.Feature(int64_list={"value": range(n % 5 + 1)})]
        lists = tf.train.FeatureLists(feature_list={"x": tf.train.FeatureList(feature=steps)})
        return tf.train.SequenceExample(feature_lists=lists).SerializeToString()

    def parsed(text):
        return tf.io.parse_single_sequence_example(text, None, {"x": tf.io.VarLenFeature(tf.int64)})[1]["x"]

    records = D.from_tensor_slices([record(n) for n in range(40)])
    either = records.map(lambda text: tf.cond(tf.strings.length(text) % 2 == 0, *[lambda: parsed(text)] * 2))
    assert plain(either.map(tf.sparse.to_dense)) == [[list(range(n % 5 + 1))] for n in range(40)]


@pytest.mark.parametrize("last", [[2, -1], [3, 2]], ids=["shared", "differing"])
def test_a_chunk_is_reshaped_at_once_if_its_rows_store_the_same_sizes(last):
    values, sizes = torch.arange(24).reshape(4, 6), torch.tensor([[2, -1]] * 3 + [last])
    together = replayed(tf.reshape, Stacked(values), Stacked(sizes))
    assert list(map(described, together.rows)) == [described(tf.reshape(*row)) for row in zip(values, sizes)]
    assert bool(together.looped) == (last != [2, -1])


@pytest.mark.parametrize("key", [slice(None, 2), slice(-3, None), (slice(1, 4), ...), (slice(None), None)], ids=str)
def test_small_rows_that_lie_apart_are_sliced_in_one_call(key):
    apart = list(rows(0).rows())
    together = replayed(lambda x: x[key], Listed(apart))
    assert list(map(described, together.rows)) == [described(torch.from_numpy(x.numpy()[key])) for x in apart]
    assert not together.looped
