"""Chains of `cond` that become one choice, and draws that are left out, change no result."""

import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._tape.simplifying import simplified
from torchtfdata._tape.tape import Choose

WORKS = [
    lambda x, y, level: (x + 1, y),
    lambda x, y, level: (x * level, y - x),
    lambda x, y, level: (y, x),
    lambda x, y, level: (level, tf.constant(2.0)),
    lambda x, y, level: (x + tf.random.uniform([]), y),
    lambda x, y, level: (x + tf.random.uniform([], seed=3), y),
    lambda x, y, level: (tf.cond(x > y, lambda: x - level, lambda: y), y),
    lambda x, y, level: (x * 3 if x > 9 else -x, y),
]


def mapped(function, vectorised=True):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = vectorised
    tf.random.set_seed(1)
    return D.from_tensor_slices(np.arange(60, dtype=np.float32)).map(function).with_options(options)


@pytest.mark.parametrize("seed", range(30))
def test_a_chain_of_cases_gives_what_single_calls_give(seed):
    rng = random.Random(seed)
    cases = [(rng.choice([number] * 5 + [0]), rng.choice(WORKS), rng.random() < 0.1) for number in range(5)]

    def function(x):
        pair, selector, kept = (x, x / 2), tf.random.uniform([], 0, 6, tf.int32), []
        for number, work, keeps in cases:
            level = tf.random.uniform([])
            pair = tf.cond(tf.equal(number, selector), lambda: work(*pair, level), lambda: pair)  # noqa: B023
            kept += pair[:keeps]
        return *pair, *kept, tf.random.uniform([])

    size = [3, 60][seed % 2]
    torch.testing.assert_close(
        list(mapped(function).batch(size)), list(mapped(function, False).batch(size)), rtol=0, atol=0
    )


def test_a_chain_becomes_one_choice():
    def function(x):
        selector = tf.random.uniform([], 0, 4, tf.int32)
        for number in range(4):
            tf.random.uniform([])
            x = tf.cond(selector == number, lambda: x + number, lambda: x)  # noqa: B023
        return x

    list(dataset := D.range(60).map(function))
    (tape,) = dataset._stage.function.program.tapes.values()
    assert [type(step) is Choose for step in simplified(tape).steps] == [False, False, True]
