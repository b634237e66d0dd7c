"""A pipeline is read ahead of need only where nothing could tell."""

import threading
import time

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._pipeline.blocks import context, mapping


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(context, "usable_cores", lambda: 2)
    monkeypatch.setattr(context, "default_threads", lambda: 2)


def runs_ahead(dataset):
    before, elements = set(threading.enumerate()), iter(dataset)
    taken = [next(elements).tolist() for _ in range(30)]
    is_ahead = any(thread.name == "torchtfdata-ahead" for thread in set(threading.enumerate()) - before)
    assert np.concatenate([*taken, *elements]).tolist() == list(range(0, 200_000, 2))
    return is_ahead


def doubled(function=lambda x: 2 * x, **settings):
    return D.range(100_000).map(function, **settings).batch(2000)


def test_parallel_calls_run_ahead_unless_that_is_switched_off():
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    assert runs_ahead(doubled(num_parallel_calls=2))
    assert not runs_ahead(doubled(num_parallel_calls=2).with_options(options))
    assert not runs_ahead(doubled())


def test_a_variable_or_an_effect_keeps_a_pipeline_on_demand():
    factor, seen = tf.Variable(2, dtype=tf.int64), []
    assert not runs_ahead(doubled(num_parallel_calls=2).map(lambda x: x * factor // 2))
    assert not runs_ahead(doubled(num_parallel_calls=2).map(lambda x: seen.append(1) or x))


def test_a_filter_reads_a_generator_no_further_than_the_batch_needs(monkeypatch):
    made, sizes, on_chunk = [], [], mapping.Caller.on_chunk
    monkeypatch.setattr(mapping.Caller, "on_chunk", lambda *args: sizes.append(len(args[1])) or on_chunk(*args))

    def numbers():
        for number in range(1000):
            made.append(number)
            yield number

    for batch in D.from_generator(numbers, tf.int64).filter(lambda n: n % 3 > 0).map(lambda n: n + 0).batch(18).take(9):
        assert made[-1] == batch[-1]
    assert len(sizes) < len(made) / 2


def test_parallel_calls_stay_parallel_before_a_map_with_effects():
    threads, seen, calls = set(), [], []

    def slow(n):
        threads.add(threading.get_ident()), calls.append(int(n)), time.sleep(0.002)
        return n

    loaded = D.range(40).map(lambda n: tf.py_function(slow, [n], tf.int64), num_parallel_calls=3)
    for number, element in enumerate(loaded.map(lambda n: seen.append(int(n)) or n)):
        assert seen == list(range(number + 1)) and element == number
    assert len(threads) > 1 and sorted(calls) == list(range(40))


def test_a_search_that_never_ends_withholds_nothing():
    assert [int(n) for n in D.range(10**15).filter(lambda n: n < 5).filter(lambda n: n >= 0).take(5)] == [0, 1, 2, 3, 4]
    before = set(threading.enumerate())
    elements = iter(D.range(100).repeat().unique().map(lambda n: n + 1, num_parallel_calls=2))
    assert [int(next(elements)) for _ in range(100)] == list(range(1, 101))
    del elements
    assert set(threading.enumerate()) <= before
