"""`flat_map(from_tensor_slices)` takes a short way to the results of the general one."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._pipeline.stages.flattening import Flatten


def in_general(x):
    return D.from_tensor_slices(x).skip(0)


def outcomes(dataset):
    found, elements = [], iter(dataset)
    while True:
        try:
            found.append(tf.nest.map_structure(lambda x: np.asarray(x.numpy()).tolist(), next(elements)))
        except StopIteration:
            return found
        except Exception as error:
            found.append(type(error))


def test_only_plain_slicing_takes_the_short_way():
    short = [D.from_tensor_slices, lambda x: tf.data.Dataset.from_tensor_slices(x)]
    general = [in_general, lambda x: D.from_tensors(x), lambda x: D.from_tensor_slices(x[1:])]
    kinds = [type(D.from_tensors([1]).flat_map(function)._stage) is Flatten for function in short + general]
    assert kinds == [True] * 2 + [False] * 3


@pytest.mark.parametrize(
    "make",
    [
        lambda n: tf.range(n % 4),
        lambda n: {"even": tf.fill([3, 2], n), "text": tf.strings.as_string(tf.fill([3], n))},
        lambda n: {"a": tf.range(n % 3), "b": tf.range(n % 3 + n // 39)},
        lambda n: tf.range(1 + 9 // (n - 20) % 2),
        lambda n: tf.zeros([0], tf.int64) + n,
        lambda n: (tf.range(2) + tf.cast(n, tf.int32),),
        lambda n: n,
    ],
)
def test_elements_and_errors_are_the_same(make):
    source = D.range(60).map(make)
    assert outcomes(source.flat_map(D.from_tensor_slices)) == outcomes(source.flat_map(in_general))


@pytest.mark.parametrize("stop", [0, 7, 9000, 20_001])
def test_it_resumes_from_the_landmarks_of_either_way(stop, monkeypatch):
    def built():
        return D.range(5000).map(lambda n: tf.range(n % 11) + n).flat_map(D.from_tensor_slices)

    whole, short = torch.stack(list(built())), built()
    monkeypatch.setattr("torchtfdata.data.dataset.only_callee", lambda function: None)
    for earlier in (iter(short), iter(built())):
        for _ in range(stop):
            next(earlier)
        later = iter(short)
        later.load_state_dict(earlier.state_dict())
        assert torch.equal(torch.stack(list(later)), whole[stop:])
