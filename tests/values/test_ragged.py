"""What ragged and sparse tensors offer beyond TensorFlow's, and slicing against Python's lists."""

import itertools
import pickle

import pytest
import torch

import torchtfdata as tf

LISTS = [[1, 2, 3, 4], [], [5], [6, 7]]


def test_slices_equal_those_of_lists():
    ragged, bounds = tf.ragged.constant(LISTS), (None, -5, -2, 0, 1, 3, 9)
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, (None, 2, -1, -3))):
        assert ragged[key].to_list() == LISTS[key]
        assert ragged[:, key].to_list() == [row[key] for row in LISTS]


def test_conversion_to_torch():
    ragged = tf.ragged.constant(LISTS)
    assert [row.tolist() for row in ragged.to_torch().unbind()] == LISTS
    assert torch.equal(ragged.to_sparse().to_torch().to_dense(), ragged.to_tensor())


@pytest.mark.parametrize("lists", [[["a"]], [[[1]]]])
def test_what_nested_tensors_cannot_hold_is_refused(lists):
    with pytest.raises(ValueError, match="one ragged axis"):
        tf.ragged.constant(lists).to_torch()


def test_numpy_is_regular_where_the_rows_are():
    assert tf.ragged.constant([[1, 2], [3, 4]]).numpy().shape == (2, 2)
    assert [row.tolist() for row in tf.ragged.constant(LISTS).numpy()] == LISTS


def test_pickling_keeps_a_uniform_axis():
    ragged = tf.RaggedTensor.from_uniform_row_length(tf.ragged.constant([["a"], []]), 2)
    copy = pickle.loads(pickle.dumps(ragged))
    assert (copy.shape.as_list(), copy.to_list()) == ([1, 2, None], [[[b"a"], []]])


def test_numbers_move_and_strings_stay_on_the_host():
    numbers, words = tf.ragged.constant(LISTS), tf.ragged.constant([["a"]])
    assert [x.to("meta").row_splits.is_meta for x in (numbers, words)] == [True, False]
    assert [x.to_sparse().to("meta").indices.is_meta for x in (numbers, words)] == [True, False]


def test_gather_does_not_read_past_the_end_of_a_row():
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 0 is out of range"):
        tf.gather(tf.ragged.constant(LISTS), 0, axis=1)


def test_to_dense_does_not_alias_the_sparse_values():
    sparse = tf.SparseTensor([[0], [1]], [7, 8], [2])
    tf.sparse.to_dense(sparse).zero_()
    assert sparse.values.tolist() == [7, 8]
