"""A function sees the thread-local and context variables of the place where its stage was built."""

import concurrent.futures
import contextlib
import contextvars
import pickle
import sys
import threading
import types

import pytest

import torchtfdata as tf
from tests.support.pipelines import D, plain

# Works as Gin does: a decorator supplies an argument by the scope that this thread has entered.
LIBRARY = """
import contextlib, functools, threading

_state = threading.local()

def _stack():
    return vars(_state).setdefault("scopes", [[]])

@contextlib.contextmanager
def scope(name):
    _stack().append([*_stack()[-1], name])
    yield
    _stack().pop()

def by_scope(**values):
    def decorate(function):
        @functools.wraps(function)
        def call(x):
            return function(x, values.get("_".join(_stack()[-1]), 1))
        return call
    return decorate
"""


@pytest.fixture
def library(monkeypatch):
    module = types.ModuleType("scoped_settings")
    module.__file__ = "/site-packages/scoped_settings.py"
    exec(compile(LIBRARY, module.__file__, "exec"), vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    yield module
    tf._tape.surroundings._globals_of.cache_clear()


def scaled(library, name):
    scale = library.by_scope(train=10, test=100)(lambda x, factor: x * factor)
    with library.scope(name):
        return D.range(8).map(lambda x: scale(x), num_parallel_calls=2)


def times(factor):
    return [factor * n for n in range(8)]


def test_each_stage_keeps_its_scope_and_is_replayed(library):
    train, test = scaled(library, "train"), scaled(library, "test")
    with library.scope("test"):
        assert plain(train) == times(10)
        assert library._stack() == [[], ["test"]]
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(plain, test).result() == times(100)
    assert "replayed" in train.explain()


def test_the_scope_travels_with_a_pickle(library):
    assert plain(pickle.loads(pickle.dumps(scaled(library, "train")))) == times(10)


def test_a_snapshot_of_one_scope_is_not_read_in_another(library, tmp_path):
    found = [plain(scaled(library, name).snapshot(str(tmp_path))) for name in ("train", "test")]
    assert found == [times(10), times(100)]


def test_the_scope_decides_the_element_spec(library):
    repeat = library.by_scope(train=3)(lambda x, count: tf.fill([count], x))
    with library.scope("train"):
        dataset = D.range(2).map(lambda x: repeat(x))
    assert dataset.element_spec.shape == [3]


def test_a_function_that_is_handed_to_python_is_outside_the_scope(library):
    scale = library.by_scope(train=10)(lambda x, factor: x * factor)
    with library.scope("train"):
        dataset = D.range(8).map(lambda x: scale(tf.py_function(scale, [x], tf.int64)))
    assert plain(dataset) == times(10)


def test_a_context_variable():
    factor = contextvars.ContextVar("factor", default=1)
    with contextlib.ExitStack() as stack:
        stack.callback(factor.reset, factor.set(5))
        dataset = D.range(8).map(lambda x: x * factor.get())
    assert (plain(dataset), factor.get()) == (times(5), 1)


def test_what_the_function_writes_stays_live():
    state = threading.local()
    state.calls = 0

    def count(x):
        state.calls += 1
        return state.calls

    dataset = D.range(3).map(count)
    assert (plain(dataset), plain(dataset), state.calls) == ([1, 2, 3], [4, 5, 6], 6)


@contextlib.contextmanager
def offset(amount):
    yield amount


@tf.function
def doubled(x):
    return x * 2


def test_functions_behind_the_decorators_of_libraries_survive_a_pickle():
    def function(x):
        with offset(3) as amount:
            return doubled(x) + amount

    assert plain(pickle.loads(pickle.dumps(D.range(3).map(function)))) == [3, 5, 7]
