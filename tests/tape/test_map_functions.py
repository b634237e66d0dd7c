"""The rules for map functions: binding, aliasing, keyed draws, errors, and calls for whole chunks."""

import collections
import functools
import itertools
import logging
import random
import threading
import traceback
import types

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards

OFFSET = 0
CALLS = 0


def add_offset(x):
    return x + OFFSET


def count_call():
    global CALLS
    CALLS += 1


def with_vectorising(dataset, enabled):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = enabled
    return dataset.with_options(options)


def test_free_names_are_bound_when_the_stage_is_built():
    global OFFSET
    datasets = []
    for i in range(3):
        OFFSET = 10 * i
        datasets.append(D.range(1).map(lambda x: add_offset(x) + i))  # noqa: B023
    assert [plain(dataset) for dataset in datasets] == [[0], [11], [22]]


def test_names_that_are_assigned_stay_live():
    seen = 0

    def count(x):
        nonlocal seen
        seen += 1
        count_call()
        return CALLS

    before = CALLS
    assert plain(D.range(9).map(count)) == list(range(before + 1, before + 10))
    assert seen == 9


def test_a_function_defined_later_is_found():
    scope = {}
    exec("first = lambda x: later(x)", scope)
    dataset = D.range(2).map(scope["first"])
    exec("def later(x): return x + 5", scope)
    assert plain(dataset) == [5, 6]


class Scaler:
    def __init__(self):
        self.factor, self.calls = 2, 0

    def scale(self, x):
        return x * self.factor

    def counted(self, x):
        self.calls += 1
        return x


def test_self_is_copied_unless_the_method_assigns_to_it():
    scaler = Scaler()
    scaled, counted = D.range(3).map(scaler.scale), D.range(3).map(scaler.counted)
    scaler.factor = 100
    assert (plain(scaled), plain(counted), scaler.calls) == ([0, 2, 4], [0, 1, 2], 3)


def test_a_function_within_a_method_has_self_copied_too_unless_it_runs_a_py_function():
    def datasets(self):
        later = D.range(3).map(lambda x: tf.py_function(self.scale, [x], tf.int64))
        return D.range(3).map(lambda x: x * self.factor), D.range(3).map(lambda x: self.counted(x)), later

    scaler = Scaler()
    built = datasets(scaler)
    scaler.factor = 100
    assert (list(map(plain, built)), scaler.calls) == ([[0, 2, 4], [0, 1, 2], [0, 100, 200]], 3)


@pytest.mark.parametrize("passes_before", [0, 1])
def test_containers_and_attributes_are_bound_too(passes_before):
    config, table = {"factor": 1, "inner": types.SimpleNamespace(offset=0)}, np.arange(20)
    steps = [lambda x: x * config["factor"], lambda x: tf.gather(table, x) + config["inner"].offset]
    dataset = D.range(20).map(lambda x: functools.reduce(lambda value, step: step(value), steps, x))
    for _ in range(passes_before):
        list(dataset)
    config["factor"], config["inner"].offset, table[:] = 2, 5, 0
    steps.append(lambda x: -x)
    assert plain(dataset) == plain(dataset.workers(2)) == list(range(20))
    assert "[replayed" in dataset.explain()


def test_a_variable_is_read_promptly():
    scale = tf.Variable(1, dtype=tf.int64)
    iterator = iter(D.counter().map(lambda x: scale + 0 * x).batch(4))
    for _ in range(50):
        next(iterator)
    scale.assign(2)
    assert set(flat(plain(itertools.islice(iterator, 5, 9)))) == {2}


def test_a_tensor_is_no_key():
    with pytest.raises(TypeError, match="unhashable"):
        list(D.range(3).map(lambda y: y in {1, 2}))


def test_an_empty_list_takes_the_dtype_of_the_other_elements():
    lines = D.from_tensor_slices(["", "a bc", ""]).map(lambda line: {"ids": list(map(len, line.numpy().split()))})
    assert [row["ids"].dtype for row in lines] == [torch.int32] * 3


def test_elements_of_a_replayed_constant_are_apart():
    constant = torch.zeros(2)
    for function in (lambda _: constant, lambda _: tf.zeros([2]), lambda _: tf.reshape(constant, [2])):
        elements = list(D.range(40).map(function))
        elements[20] += 1
        assert sum(flat(plain([*elements, constant]))) == 2


@pytest.mark.parametrize(
    "source",
    [
        lambda: D.from_tensor_slices(torch.zeros(9, 2)),
        lambda: D.from_tensors(torch.zeros(2)).repeat(9),
        lambda: D.range(9).map(lambda _: torch.zeros(2)).cache(),
        lambda: D.from_tensor_slices(torch.zeros(9, 2)).window(3, 1).flat_map(lambda window: window),
        lambda: D.from_tensors(torch.zeros(9, 2)).unbatch(),
    ],
)
def test_a_change_in_place_never_reaches_the_source(source):
    dataset = source()
    for _ in range(2):
        assert set(flat(plain(dataset.map(lambda x: x.add_(1))))) == {1}
        for element in dataset:
            element += 5


def test_iteration_yields_plain_tensors_and_functions_see_ours():
    (element,) = D.range(1).map(lambda x: (x, hasattr(x, "set_shape"), tf.SparseTensor([[0]], [1], [1])))
    assert (type(element[0]), type(element[2].values), bool(element[1])) == (torch.Tensor, torch.Tensor, True)


def test_side_effects_come_in_source_order_and_only_on_demand():
    log = []
    dataset = D.range(50).map(lambda x: log.append(("a", int(x))) or x).map(lambda x: log.append(("b", int(x))) or x)
    next(iter(dataset.batch(2)))
    assert log == [("a", 0), ("b", 0), ("a", 1), ("b", 1)]
    log.clear()
    list(dataset.shuffle(10))
    assert [x for name, x in log if name == "a"] == list(range(50))


def test_parallel_calls_run_together():
    barrier = threading.Barrier(3, timeout=30)
    assert plain(D.range(6).map(lambda x: barrier.wait() * 0 + x, num_parallel_calls=3)) == list(range(6))


def test_draws_depend_on_the_element_and_not_on_how_it_is_reached():
    def drawn():
        tf.random.set_seed(4)
        return D.range(40).map(lambda x: tf.random.uniform([]))

    expected = plain(drawn())
    assert len(set(expected)) == 40
    assert flat(plain(drawn().batch(7))) == expected
    assert plain(drawn().skip(30)) == expected[30:]
    assert sorted(plain(drawn().shuffle(9))) == sorted(expected)
    assert len(set(plain(drawn().repeat(2).repeat(2)))) == 160


def test_a_seed_keeps_a_picture_and_its_mask_aligned():
    pictures = D.from_tensor_slices(np.arange(120).reshape(30, 2, 2, 1))
    flipped = [pictures.map(lambda x: tf.image.random_flip_left_right(x, seed=7)) for _ in range(2)]
    first, second = (plain(D.zip(*flipped)) for _ in range(2))
    assert all(a == b for a, b in first + second)
    assert first != second


def test_inner_datasets_draw_anew_for_each_outer_element_and_epoch():
    dataset = D.range(2).flat_map(lambda _: D.range(20).shuffle(20).batch(20))
    orders = plain(dataset) + plain(dataset)
    assert len(set(map(tuple, orders))) == 4


def test_an_error_keeps_its_type_and_traceback_and_names_stage_and_record(tmp_path):
    def picky(record):
        if parse(record) == 5:
            raise ZeroDivisionError("no fives")
        return record

    paths, _ = write_shards(tmp_path, (3, 4))
    with pytest.raises(ZeroDivisionError, match="no fives") as caught:
        list(tf.data.TFRecordDataset(paths).map(picky).shuffle(9).batch(7))
    assert caught.value.__notes__ == [
        f"in map(picky), defined at {__file__}:{picky.__code__.co_firstlineno}",
        f"on {paths[1]}: record 2",
    ]
    assert traceback.extract_tb(caught.tb)[-1].name == "picky"


def test_stop_iteration_in_a_function_does_not_end_the_data():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(D.range(3).map(lambda x: next(iter(()))))


def test_ignore_errors_does_not_hide_a_mistake_or_an_empty_result():
    with pytest.raises(NameError):
        list(D.range(3).map(lambda x: misspelt(x)).ignore_errors())  # noqa: F821
    with pytest.warns(UserWarning, match="hidden 3 errors and let no element through"):
        assert list(D.range(3).map(lambda x: {}[0]).ignore_errors()) == []


def test_element_spec_uses_up_no_data_and_no_epoch():
    items = iter(range(9))
    dataset = D.from_generator(lambda: items, tf.int64, ()).shuffle(9, seed=1).map(lambda x: tf.range(x))
    assert dataset.element_spec == tf.TensorSpec([None], tf.int64)
    assert list(map(len, dataset)) == plain(D.range(9).shuffle(9, seed=1))


def test_element_spec_falls_back_on_real_elements():
    dataset = D.from_tensor_slices(["a", "b"]).map(lambda key: {b"a": [1.0], b"b": [2.0, 3.0]}[key.numpy()][:1] * 2)
    assert dataset.element_spec == (tf.TensorSpec([], tf.float32),) * 2


TABLE = torch.arange(100) * 3


def helper(x, scale):
    return {"y": x["x"] * scale}


def edits_its_dict(row):
    row["x"] += 1
    row["z"] = row.pop("x")
    return row


REPLAYED = [
    lambda row: row["x"] * 2 + 1,
    lambda row: (row["n"], 1.5, "text", None),
    lambda row: [[row["n"], 2], row["x"][::-1]],
    lambda row: torch.softmax(row["x"].float(), 0).unsqueeze(0),
    lambda row: TABLE[row["n"]],
    lambda row: row["x"] + tf.random.uniform([3], 0, 9, tf.int64) + tf.random.uniform([], 0, 9, tf.int64, seed=1),
    lambda row: tf.cond(row["n"] % 2 == 0, lambda: tf.random.normal([2]), lambda: tf.zeros([2])),
    lambda row: tf.range(row["n"] % 4),
    lambda row: tf.strings.length(tf.strings.as_string(row["n"]) + "x"),
    lambda row: {key: value + 1 if isinstance(value, torch.Tensor) else None for key, value in row.items()},
    functools.partial(helper, scale=3),
    tf.function(edits_its_dict),
    lambda row: logging.getLogger("quiet").debug("%d", len(row)) or row["n"],
    lambda row: sum(x for x in tf.range(row["n"] % 4)) + row["n"],
    lambda row: tf.while_loop(lambda n: n > 3, lambda n: (n // 2 + tf.random.uniform([], 0, 2, tf.int64),), [row["n"]]),
]


def comparable(element):
    return tf.nest.map_structure(
        lambda x: x if x is None or isinstance(x, bytes) else x.numpy().round(5).tolist(), element
    )


@pytest.mark.parametrize("function", REPLAYED)
def test_a_call_for_a_chunk_equals_calls_for_each_element(function):
    def mapped():
        tf.random.set_seed(2)
        return D.from_tensor_slices({"x": np.arange(300).reshape(100, 3), "n": np.arange(100)}).map(function)

    chunked = mapped()
    assert list(map(comparable, chunked)) == list(map(comparable, with_vectorising(mapped(), False)))
    assert "[replayed" in chunked.explain()


class Filler:
    FACTOR = 2

    def __init__(self):
        self.keys, self.factors = ["a"], {"a": 2}

    def fill(self, x):
        out = {}
        for key in self.keys:
            out[key] = tf.add(x, 0) * self.factors[key]
        return out.pop("a")

    @staticmethod
    def doubled(x):
        return x * Filler.FACTOR

    def __getstate__(self):
        return {}


@pytest.mark.parametrize("function", [Scaler().scale, Filler().fill, lambda x: Filler.doubled(x)])
def test_methods_of_plain_objects_and_classes_are_replayed(function):
    dataset = D.range(50).map(function)
    assert plain(dataset) == list(range(0, 100, 2))
    assert "[replayed" in dataset.explain()


class Jitter:
    def __init__(self):
        self.source = random.Random(0)

    def __call__(self, x):
        return x * 0 + self.draw()

    def draw(self):
        return self.source.getrandbits(50)


def _hidden_draws():
    private, counter, state, counts = np.random.default_rng(0), itertools.count(), [0], collections.Counter()

    def through_an_alias(x):
        alias = state
        alias[0] += 1
        return x * 0 + alias[0]

    def through_a_key(x):
        counts["calls"] += 1
        return x * 0 + counts["calls"]

    def through_a_default(x, seen=[]):  # noqa: B006
        seen.append(0)
        return x * 0 + len(seen)

    return [
        lambda x: x * 0 + random.getrandbits(50),
        lambda x: x * 0 + np.random.randint(2**50),
        lambda x: x * 0 + torch.randint(2**50, ()),
        lambda x: x * 0 + torch.zeros((), dtype=torch.int64).random_(),
        lambda x: x * 0 + private.integers(2**50),
        lambda x: x * 0 + next(counter),
        lambda x: tf.numpy_function(lambda: np.random.randint(2**50), [], tf.int64),
        Jitter(),
        through_an_alias,
        through_a_key,
        through_a_default,
    ]


@pytest.mark.parametrize("function", _hidden_draws())
def test_other_generators_and_counters_are_never_frozen_across_a_chunk(function):
    dataset = D.range(64).map(function, tf.data.AUTOTUNE).batch(32)
    assert len(set(flat(plain(dataset)))) == 64


def test_explain_counts_operations_and_paths_or_names_the_line():
    def escaping(x):
        return x + np.sum(x.numpy())

    dataset = D.range(40).map(lambda x: x if x % 2 else -x)
    assert plain(dataset) == [x if x % 2 else -x for x in range(40)]
    assert "[replayed: 3 operations, 2 paths]" in dataset.explain()
    line = escaping.__code__.co_firstlineno + 1
    assert f"[per element: it uses a tensor's .numpy at {__file__}:{line}]" in D.range(40).map(escaping).explain()


def test_one_bad_element_in_a_chunk_costs_only_itself():
    texts = [str(n) if n != 37 else "x" for n in range(2000)]
    numbers = D.from_tensor_slices(texts).map(lambda text: tf.strings.to_number(text, tf.int64), tf.data.AUTOTUNE)
    assert plain(numbers.ignore_errors()) == [n for n in range(2000) if n != 37]
    assert "[replayed" in numbers.explain()


def test_a_profile_charges_pending_work_to_its_stage():
    def slow(x):
        return x + sum(range(2_000))

    lines = D.range(64).map(slow, name="heavy").map(lambda x: x).shuffle(16).batch(8).explain(profile=4).splitlines()
    assert [line.partition("(")[0] for line in lines[:5]] == ["Range", "Map", "Map", "Shuffle", "Batch"]
    assert all(" ms, " in line for line in lines[:5])
    assert "a full buffer holds" in lines[3]
    assert lines[-1].startswith("4 elements took")


def test_a_chain_of_a_thousand_concatenations_works():
    dataset = functools.reduce(D.concatenate, [D.from_tensors(n) for n in range(1000)])
    assert (len(dataset), flat(plain(dataset.batch(64).workers(2)))) == (1000, list(range(1000)))


def test_what_a_stand_in_cannot_mimic_runs_per_element(tmp_path):
    def kind(x):
        match x:
            case torch.Tensor():
                return 1
        return 0

    log, halves = tmp_path / "log", torch.ones(2, dtype=torch.float16)
    assert set(plain(D.range(40).map(kind))) == {1}
    assert plain(D.range(40).map(lambda x: f"{x!r}"))[-1] == b"tensor(39)"
    assert {x.dtype for x in D.range(40).map(lambda x: torch.mul(x.float(), halves))} == {torch.float16}
    list(D.range(40).map(lambda x: log.write_text(log.read_text() + "x" if log.exists() else "x")))
    assert len(log.read_text()) == 40


def test_a_source_keeps_the_values_that_it_was_given():
    values = torch.zeros(3)
    datasets = D.from_tensor_slices(values), D.from_tensors(values)
    values += 1
    assert set(flat(plain(datasets))) == {0}


def test_a_generator_is_not_bound_and_its_datasets_keep_their_seeds():
    items = [0]
    dataset = D.from_generator(lambda: items, tf.int32)
    items = [1, 2]
    assert plain(dataset) == [1, 2]
    pairs = D.zip(D.range(9).shuffle(9, seed=1), D.range(9).shuffle(9, seed=1))
    assert all(a == b for a, b in plain(D.from_generator(lambda: pairs, (tf.int64, tf.int64))))


@pytest.mark.parametrize("builtin", [float, int])
def test_a_builtin_that_tracing_makes_a_cast_is_refused_with_the_remedy(builtin):
    with pytest.raises(TypeError, match=r"use tf\.cast"):
        list(D.from_tensor_slices([[1, 2]]).map(lambda x: builtin(x)).ignore_errors())
    assert plain(D.range(2).map(lambda x: builtin(x))) == [0, 1]


def test_numpy_cannot_write_to_a_tensor():
    """TensorFlow refuses too, with a TypeError."""
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(tf.constant([1.0, 2]), 0)
