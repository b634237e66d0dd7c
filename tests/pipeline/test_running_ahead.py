"""A pipeline is read ahead of need only where nothing could tell."""

import itertools
import threading
import time

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._pipeline.blocks import context, mapping, threads


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(context, "usable_cores", lambda: 2)
    monkeypatch.setattr(context, "default_threads", lambda: 2)


def runs_ahead(dataset):
    before, elements = set(threading.enumerate()), iter(dataset)
    taken = [next(elements).tolist() for _ in range(30)]
    is_ahead = any(thread.name == "torchtfdata-ahead" for thread in set(threading.enumerate()) - before)
    assert np.concatenate([*taken, *itertools.islice(elements, 20)]).tolist() == list(range(0, 200_000, 2))
    return is_ahead


def doubled(function=lambda x: 2 * x, **settings):
    return D.range(10**8).map(function, **settings).batch(2000)  # Too long for a thread to reach its end.


def test_parallel_calls_run_ahead_even_without_the_extra_prefetch():
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    assert runs_ahead(doubled(num_parallel_calls=2))
    assert runs_ahead(doubled(num_parallel_calls=2).with_options(options))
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
    callers, seen, calls = set(), [], []

    def slow(n):
        callers.add(threading.get_ident()), calls.append(int(n)), time.sleep(0.002)
        return n

    loaded = D.range(40).map(lambda n: tf.py_function(slow, [n], tf.int64), num_parallel_calls=3)
    for number, element in enumerate(loaded.map(lambda n: seen.append(int(n)) or n)):
        assert seen == list(range(number + 1)) and element == number
    assert len(callers) > 1 and sorted(calls) == list(range(40))


def test_a_search_that_never_ends_withholds_nothing():
    assert [int(n) for n in D.range(10**15).filter(lambda n: n < 5).filter(lambda n: n >= 0).take(5)] == [0, 1, 2, 3, 4]
    before = set(threading.enumerate())
    elements = iter(D.range(100).repeat().unique().map(lambda n: n + 1, num_parallel_calls=2))
    assert [int(next(elements)) for _ in range(100)] == list(range(1, 101))
    del elements
    assert set(threading.enumerate()) <= before


def test_a_function_that_fills_a_cache_is_judged_before_its_threads_start():
    cache, before = {}, threading.active_count()

    def scaled(n):
        return n * cache.setdefault("factor", 3)

    dataset = D.range(400).map(scaled, num_parallel_calls=100).batch(100)
    elements = iter(dataset)
    assert next(elements).tolist() == list(range(0, 300, 3))
    assert threading.active_count() - before < 50
    assert dataset._stage.input.function.program.lessons <= 3


def test_harmless_maps_inside_an_interleave_share_chunks(monkeypatch):
    sizes, on_chunk = [], mapping.Caller.on_chunk
    monkeypatch.setattr(mapping.Caller, "on_chunk", lambda *args: sizes.append(len(args[1])) or on_chunk(*args))

    def suspect(n):
        return n + 1 if n.dtype == tf.int64 else np.random.rand()

    def inner(first):
        return D.range(first, 40_000, 4).map(suspect, num_parallel_calls=2).batch(10)

    batches = [batch.tolist() for batch in D.range(4).interleave(inner, 4, num_parallel_calls=2)]
    assert batches == [list(range(at + first + 1, at + 41, 4)) for at in range(0, 40_000, 40) for first in range(4)]
    assert len(sizes) < 200


def test_a_reader_in_the_background_does_not_wait_behind_a_busy_pool():
    pools, released = threads.Pools(), threading.Event()
    busy = [pools.submit(2, released.wait, 60) for _ in range(2)]
    results = threads.ahead((pools.map(2, abs, [-1, -2, -3], may_help=True) for _ in range(1)), 1)
    assert list(results) == [[1, 2, 3]] and not any(future.done() for future in busy)
    released.set()
    pools.close()


def test_parallel_calls_of_python_may_wait_for_each_other():
    for _ in range(5):
        barrier = threading.Barrier(4, timeout=30)

        def met(n, barrier=barrier):
            barrier.wait()
            return n

        dataset = D.range(16).map(lambda n, met=met: tf.py_function(met, [n], tf.int64), num_parallel_calls=4)
        assert list(map(int, dataset)) == list(range(16))
