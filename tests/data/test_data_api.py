"""Every public name of TensorFlow's tf.data, as scripts/record_data_api.py found it; the tour; and the docs page."""

import functools
import inspect
import json
import pathlib
import re
import runpy

import pytest

import torchtfdata as tf
from torchtfdata._names import refusals
from torchtfdata._names.descriptions import is_unoffered
from torchtfdata.compat.v1 import data as v1

ROOT = pathlib.Path(__file__).parents[2]
RECORDED = json.loads((ROOT / "tests/samples/tf_data_api.json").read_text())
parameters = runpy.run_path(str(ROOT / "scripts/record_data_api.py"))["parameters"]

TRACING = "cast|experimental_.*|flatten|(from|to)_tensors|is_subtype_of|.*_common_supertype|placeholder_value"
ABSENT = {
    rf"data\.(Dataset|Iterator)Spec\.({TRACING}|value_type)": "nothing is traced",
    r"data\.experimental\.DatasetInitializer\.initialize": "a table reads its initializer when it is made",
}
SET_ON_INSTANCES = re.compile(r"data\.(DatasetSpec\.element_spec|experimental\.DatasetInitializer\.\w+_dtype)")


def find(name):
    def step(owner, part):
        is_option = inspect.isclass(owner) and owner.__name__.endswith("Options") and not hasattr(owner, part)
        return owner if is_unoffered(owner) else getattr(owner() if is_option else owner, part)

    return functools.reduce(step, name.split("."), tf)


def test_each_name_is_offered_or_refused_with_a_reason():
    assert len(RECORDED) > 200
    for name, recorded in RECORDED.items():
        if SET_ON_INSTANCES.fullmatch(name) or any(re.fullmatch(pattern, name) for pattern in ABSENT):
            continue
        ours = find(name)
        if is_unoffered(ours):
            assert refusals.advice(name), name
        elif isinstance(recorded, list):
            found = parameters(ours.__init__ if inspect.isclass(ours) else ours)
            assert found[: len(recorded)] == recorded, name
            assert all("=" in extra for extra in found[len(recorded) :]), name
        elif recorded is not None:
            assert ours == recorded, name


def test_tour(capsys):
    runpy.run_path(str(ROOT / "examples/tour.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "padded batch: [[[1, 0], [2, 2]], [[3, 3, 3, 0], [4, 4, 4, 4]]]" in printed
    assert "resumed: [[2, 3], [4, 5]]" in printed
    assert "from two workers: [[0, 1], [2, 3], [4, 5]]" in printed


def test_uninitialised_iterators_raise():
    for iterator in (tf.data.Dataset.range(2).make_initializable_iterator(), v1.Iterator.from_structure(tf.int64)):
        with pytest.raises(tf.errors.FailedPreconditionError, match="initializer"):
            iterator.get_next()


def test_initializer_starts_again():
    iterator = v1.make_initializable_iterator(tf.data.Dataset.range(2))
    for _ in range(2):
        iterator.initializer()
        assert [int(x) for x in iterator] == [0, 1]


def test_iterators_check_their_datasets():
    numbers = tf.data.Dataset.range(2)
    for wrong, error in [(numbers.batch(2), TypeError), (numbers.enumerate(), ValueError)]:
        with pytest.raises(error):
            v1.Iterator.from_structure(tf.int64, []).make_initializer(wrong)
    handle = numbers.make_one_shot_iterator().string_handle()
    with pytest.raises(tf.errors.InvalidArgumentError):
        v1.Iterator.from_string_handle(handle, tf.string).get_next()
    with pytest.raises(tf.errors.NotFoundError):
        v1.Iterator.from_string_handle("nobody", tf.int64).get_next()
