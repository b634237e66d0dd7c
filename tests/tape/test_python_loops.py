"""Python's loops over tensors, and `len`, are replayed whatever the number of turns."""

import importlib.util

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D, plain

RNG = np.random.default_rng(0)
ROWS = [RNG.integers(100, size=size).tolist() for size in RNG.integers(1, 70, 120)]


def source():
    return D.from_tensor_slices(tf.ragged.constant(ROWS))


def results(dataset, replays):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = replays
    return plain(dataset.with_options(options))


def summed(x):
    total = 0
    for value in x:
        if value > 90:
            continue
        if value < 2:
            break
        total += value
    return total


def collected(x):
    kept, count = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[]), 0
    for i in range(len(x)):
        if x[i] > 50:
            kept = kept.write(count, x[i])
            count += 1
    return kept.stack(), count, len(x)


def collatz(x):
    n, steps = x[0] + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def flagged(x):
    first, seen = None, False
    for value in x:
        if value > 95 and not seen:
            first, seen = value, True
    return -1 if first is None else first


def mostly_padding(x):
    padded, state = tf.pad(x, [[9, 300 - tf.size(x)]]), {"last": x[0], "count": 0}
    for _ in tf.range(tf.size(x) % 3):
        for j in tf.range(309):
            if padded[j] < 90:
                continue
            if padded[j] > state["last"]:
                state = {"last": padded[j], "count": state["count"] + 1}
    return state


def rounded_up(x):
    length = len(x)
    if length % 4:
        x = tf.pad(x, [[0, 4 - length % 4]])
    return x, length


class Loader:
    def __name__(self):
        return "a method that public code has"

    @tf.function
    def falls(self, x):
        places = tf.constant(0)
        for i, (a, b) in enumerate(zip(x, x[2:])):
            if a > b:
                places = places + i
        return places + len(self.__name__())


LOADER = Loader()


@pytest.mark.parametrize(
    "function", [summed, collected, collatz, flagged, mostly_padding, rounded_up, lambda x: LOADER.falls(x)]
)
def test_few_paths_serve_all_lengths(function):
    dataset = source().map(function)
    assert results(dataset, True) == results(dataset, False)
    (tape,) = dataset._stage.function.program.tapes.values()
    assert tape.paths <= 12 and tape.size < 100


def drawing(x):
    total = 0.0
    for _ in x:
        total += tf.random.uniform([]) + tf.random.uniform([], seed=1)
    return total + tf.random.uniform([])


def appending(x):
    large = []
    for value in x:
        if value > 90:
            large.append(value)
    return len(large)


def using_the_last(x):
    for value in x:
        last = value + 1
    return last


def aliased(x):
    best = first = {"value": x[0]}
    for value in x:
        if value > 98:
            best = {"value": value}
    first["value"] = -1
    return best["value"]


@pytest.mark.parametrize("function", [drawing, appending, using_the_last, aliased])
def test_a_loop_that_one_step_cannot_hold_gives_the_same(function):
    found = []
    for replays in (True, False):
        tf.random.set_seed(0)
        found.append(results(source().take(30).map(function), replays))
    assert found[0] == found[1]


def test_a_bare_except_cannot_swallow_the_rewriting():
    def function(x):
        try:
            return len(x) > 60
        except:  # noqa: E722
            return False

    assert plain(source().map(function)) == [len(row) > 60 for row in ROWS]


def test_calls_of_python_stay_in_order_when_the_first_element_makes_none():
    calls = []

    def function(n):
        for _ in tf.range(n):
            tf.py_function(lambda n: calls.append(int(n)), [n], [])
        return n

    assert plain(D.range(20).map(function)) == list(range(20))
    assert calls == [n for n in range(20) for _ in range(n)]


@pytest.mark.parametrize("leaves_by", ["if", "cond", "error"])
def test_no_call_of_python_overtakes_an_element_that_leaves_the_known_path(leaves_by):
    calls = []

    def function(n):
        if leaves_by == "if":
            m = -n if n == 11 else n
        elif leaves_by == "cond":
            m = tf.cond(n == 11, lambda: -n, lambda: n)
        else:
            try:
                m = n // (n - 11)
            except tf.errors.InvalidArgumentError:
                m = n
        tf.py_function(lambda n: calls.append(int(n)), [n], [])
        return m

    assert len(plain(D.range(40).map(function).batch(40))) == 1
    assert calls == list(range(40))


def test_python_is_called_once_for_each_turn():
    calls = []

    def note(value):
        calls.append(int(value))
        return value

    def function(x):
        for value in x:
            tf.py_function(note, [value], tf.int32)
        return x

    assert plain(source().take(12).map(function)) == ROWS[:12]
    assert calls == [value for row in ROWS[:12] for value in row]


def test_a_method_that_is_handed_to_python_keeps_its_object():
    class Counter:
        count = 0

        def bump(self):
            self.count += 1
            return self.count

        def __call__(self, x):
            return len(x), tf.py_function(self.bump, [], tf.int32)

    counter = Counter()
    assert plain(source().map(counter)) == [[len(row), n + 1] for n, row in enumerate(ROWS)]
    assert counter.count == len(ROWS)


def test_no_registry_hears_of_a_rewritten_class():
    registered = []

    class Base:
        def __init_subclass__(cls):
            registered.append(cls)

    class Task(Base):
        def __call__(self, x):
            return len(x)

    assert plain(source().map(Task())) == list(map(len, ROWS))
    assert registered == [Task]


@pytest.mark.parametrize("edit", [("> 98", "> 50"), ("def ", "def  def ")])
def test_a_file_that_was_edited_after_its_import_is_not_used(tmp_path, edit):
    text = "def count(x):\n    n = 0\n    for v in x:\n        if v > 98:\n            n += 1\n    return n\n"
    (path := tmp_path / "edited.py").write_text(text)
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("edited", path))
    spec.loader.exec_module(module)
    path.write_text(text.replace(*edit))
    assert plain(source().take(20).map(module.count)) == [row.count(99) for row in ROWS[:20]]


def test_a_function_that_returns_datasets_of_tensors_is_replayed():
    pairs = source().map(lambda x: D.zip(D.from_tensor_slices(x * 2), D.from_tensors(x[0])))
    assert plain(pairs.flat_map(lambda inner: inner)) == [[2 * row[0], row[0]] for row in ROWS]
    assert pairs._stage.function.program.tapes
