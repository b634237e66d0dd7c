"""Replay reads variables and files anew, and gives each leaf memory of its own."""

import gc
import weakref

import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._values.elements import same_elements, tensors_in

ROW, LARGE = torch.arange(10), 20_000

REPLAYED = {
    "operand": lambda x, v: x + v,
    "returned": lambda x, v: v,
    "slice of a constant": lambda x, v: tf.range(10)[:v],
    "slice of a remembered result": lambda x, v: tf.range(tf.size(x) + 9)[:v],
    "slice of a ragged constant": lambda x, v: tf.ragged.constant([[1, 2, 3, 4], [5]])[:, :v],
    "attribute": lambda x, v: v.real + 1,
    "condition": lambda x, v: tf.cond(v > 2, lambda: x, lambda: -x),
    "branches": lambda x, v: tf.cond(x > 3, lambda: v, lambda: v) + 1,
    "python number": lambda x, v: x + int(v),
}
CALLED = {
    "one branch": lambda x, v: tf.cond(x > 3, lambda: v, lambda: v + 1),
    "data": lambda x, v: v.data + 1,
    "torch.tensor": lambda x, v: torch.tensor(v),
    "torch.arange": lambda x, v: torch.arange(v),
    "torch.full": lambda x, v: torch.full((2,), v),
    "text": lambda x, v: f"{v}",
}


def singly(dataset):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = False
    return dataset.with_options(options)


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", REPLAYED | CALLED)
def test_a_variable_is_never_taken_for_a_constant(name):
    variable, function = tf.Variable(2, dtype=tf.int64), (REPLAYED | CALLED)[name]
    dataset = D.range(20).map(lambda x: function(x, variable))
    before = tuple(dataset)
    variable.assign(3)
    after = tuple(dataset)
    assert same_elements(after, tuple(singly(dataset)))
    assert not same_elements(after, before)
    if name in REPLAYED:
        assert dataset._stage.function.program.refusal is None


def test_a_variable_that_python_assigns_is_read_for_each_element():
    variable = tf.Variable(0, dtype=tf.int64)

    def function(x):
        tf.py_function(variable.assign, [x], tf.int64)
        return variable * 2

    assert [int(x) for x in D.range(40).map(function)] == list(range(0, 80, 2))


def test_a_file_that_python_writes_is_read_for_each_element(tmp_path):
    def write(x):
        (tmp_path / "scratch").write_text(str(x))
        return str(tmp_path / "scratch")

    dataset = D.range(40).map(lambda x: tf.io.read_file(tf.numpy_function(write, [x], tf.string)))
    assert [int(text.numpy()) for text in dataset] == list(range(40))


@pytest.mark.parametrize(
    "look",
    [
        lambda folder: tf.io.gfile.exists(folder + "/new"),
        lambda folder: tf.io.gfile.isdir(folder + "/new"),
        lambda folder: len(tf.io.gfile.glob(folder + "/*")),
        lambda folder: len(tf.io.gfile.listdir(folder)),
        lambda folder: len(list(tf.io.gfile.walk(folder))) - 1,
    ],
)
def test_a_look_at_a_folder_is_not_taken_for_a_constant(look, tmp_path):
    folder = str(tmp_path)
    dataset = D.range(12).map(lambda x: look(folder))
    assert not any(dataset)
    (tmp_path / "new").mkdir()
    assert all(dataset)


def ragged():
    return tf.RaggedTensor.from_row_lengths(tf.range(2 * LARGE), [LARGE, LARGE])


def twice(value):
    return value, value


SHARING = {
    "one leaf twice": lambda x, _: twice(x),
    "a view of another leaf": lambda x, _: (y := x + 1, tf.reshape(y, [1])),
    "a leaf of varying length twice": lambda x, _: twice(tf.range(x + 2)),
    "a large leaf twice": lambda x, _: twice(x + torch.arange(LARGE)),
    "a resized picture twice": lambda x, _: twice(tf.image.resize(tf.fill([4, 4, 3], x), [8, 8])),
    "a ragged constant": lambda x, held: held["ragged"],
    "a row of a ragged constant": lambda x, held: held["ragged"][x % 2],
    "a ragged constant that it makes": lambda x, _: ragged(),
    "a variable": lambda x, held: held["variable"],
    "the rest of a variable": lambda x, held: held["variable"][x:],
    "a constant for each turn": lambda x, _: tf.map_fn(lambda _: ROW, tf.range(x + 1)),
}


@pytest.mark.parametrize("mode", [singly, lambda dataset: dataset], ids=["called", "replayed"])
@pytest.mark.parametrize("name", SHARING)
def test_a_write_to_a_leaf_reaches_nothing_else(name, mode):
    held, function = {"ragged": ragged(), "variable": tf.Variable(tf.range(2 * LARGE))}, SHARING[name]
    dataset = mode(D.range(24).map(lambda x: function(x, held)))
    wanted = [leaf.clone() for leaf in tensors_in(tuple(dataset))]
    for _ in range(2):
        for leaf, want in zip(tensors_in(tuple(dataset)), wanted, strict=True):
            assert torch.equal(leaf, want)
            leaf.add_(1)


def test_a_failed_element_keeps_nothing_alive():
    seen = []

    def function(x):
        seen.append(weakref.ref(held := torch.zeros(3)))
        return 1 // (x % 5) + len(held)

    assert len(list(D.range(20).map(function, num_parallel_calls=2).ignore_errors())) == 16
    gc.collect()
    assert len(seen) >= 20 and not any(reference() is not None for reference in seen)


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("copy", [lambda x: torch.tensor(x), lambda x: torch.zeros(1).new_tensor(data=x)])
def test_torch_may_copy_an_element(copy):
    assert [int(x) for x in D.range(20).map(copy)] == list(range(20))
