"""What control flow, `tf.function`, `tf.Variable` and `tf.print` do beyond the recorded cases."""

import copy
import inspect
import pickle

import numpy as np
import pytest
import torch

import torchtfdata as tf


def test_function_wraps_methods_and_keeps_the_original():
    class Scaler:
        factor = 3

        @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
        def scale(self, values):
            return values * self.factor

    for result in (Scaler().scale([1, 2]), Scaler().scale(values=[1, 2])):
        assert (result.tolist(), result.dtype) == ([3, 6], torch.int64)
    assert inspect.unwrap(Scaler.scale) is Scaler.scale.python_function
    with pytest.raises(TypeError, match="input_signature"):
        Scaler().scale([[1]])


def test_py_function_as_a_decorator_has_effects():
    @tf.py_function(Tout=tf.float32)
    def halve(x):
        return x.numpy() / 2

    assert halve(3).item() == 1.5 and halve.has_effects


def test_py_function_keeps_the_cause_of_an_error():
    with pytest.raises(tf.errors.UnknownError) as caught:
        tf.py_function(lambda: {}["key"], [], tf.int32)
    assert isinstance(caught.value.__cause__, KeyError)


def test_numpy_function_cannot_change_its_input():
    source = tf.ones([2])
    tf.numpy_function(lambda array: array.__iadd__(1), [source], tf.float32)
    assert source.tolist() == [1, 1]


def test_an_assignment_leaves_earlier_reads_alone():
    counter = tf.Variable([1, 2])
    reads = counter.read_value(), counter.numpy(), tf.identity(counter), counter[:]
    counter.assign_add([5, 5])
    assert counter.tolist() == [6, 7] and all(read.tolist() == [1, 2] for read in reads)
    with pytest.raises(ValueError, match="incompatible"):
        counter.assign([1])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copied_variable_is_independent(duplicate):
    original = tf.Variable(1.0, trainable=False)
    twin = duplicate(original)
    twin.assign_sub(3)
    assert (original.item(), twin.item(), twin.trainable) == (1, -2, False)


def test_print(capsys, tmp_path):
    tf.print("ids:", tf.range(10), {"k": tf.constant("s")}, [1, "x"])
    assert capsys.readouterr().err == "ids: [0 1 2 ... 7 8 9] {'k': \"s\"} [1, 'x']\n"
    for _ in range(2):
        tf.print(tf.constant("raw"), output_stream=f"file://{tmp_path}/log", end=";")
    assert (tmp_path / "log").read_text() == "raw;raw;"


def test_a_failed_assertion_shows_the_message_and_the_values():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too long .* x = \[0 1 2 \.\.\.\] and y = 3"):
        tf.debugging.assert_less(tf.range(9), 3, "too long")


def test_name_scopes_nest():
    with tf.name_scope("outer"), tf.name_scope("inner") as scope:
        assert (scope, tf.get_current_name_scope()) == ("outer/inner/", "outer/inner")


def test_tensor_serves_for_isinstance():
    assert all(isinstance(value, tf.Tensor) for value in (torch.ones(1), tf.ones([]), tf.constant(["a"])))
    assert not any(isinstance(value, tf.Tensor) for value in (np.ones(1), "a", tf.ragged.constant([[1]])))


ON_A_DEVICE = [
    lambda x: tf.concat([x, [[1.0, 2.0, 3.0]]], 0),
    lambda x: tf.stack([tf.ones([2, 3]), x]),
    lambda x: tf.pad(x, [[1, 1], [1, 0]], constant_values=2.0),
    lambda x: tf.pad(x, [[1, 1], [1, 0]], "REFLECT"),
    lambda x: tf.gather(x, [1, 0], axis=1),
    lambda x: tf.gather_nd(x, [[1, 0]]),
    lambda x: tf.where([True, False, True], x, 0.0),
    lambda x: tf.one_hot(tf.cast(x, tf.int32), 4, 0.9, 0.1),
    lambda x: tf.sequence_mask(tf.cast(x, tf.int32), 4),
    lambda x: tf.tensor_scatter_nd_update(x, [[0, 1]], [5.0]),
    lambda x: tf.repeat(x, 2, axis=0),
    lambda x: tf.reverse_sequence(x, [1, 2], 1),
    lambda x: tf.fill([2], x[0, 0]),
    lambda x: tf.saturate_cast(x, tf.uint8),
    lambda x: tf.roll(tf.zeros_like(x)[:, ::-1], 1, 0),
    lambda x: tf.random.shuffle(x),
]


@pytest.mark.parametrize("function", ON_A_DEVICE)
def test_results_stay_on_the_inputs_device(function):
    result = function(tf.identity(torch.ones(2, 3, device="meta")))
    assert result.is_meta and result.shape == function(tf.ones([2, 3])).shape
