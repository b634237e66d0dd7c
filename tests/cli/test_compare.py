"""`torchtfdata compare`, with a small stand-in for TensorFlow."""

import collections
import json
import os
import re
import sys

import numpy as np
import pytest

import torchtfdata as tf
from torchtfdata._cli import compare, compare_side
from torchtfdata._cli.main import main

STAND_IN = """
import sys, types
import numpy as np
sys.modules["torch"] = None
class Dataset(list):
    range = staticmethod(lambda n: Dataset(np.arange(n)))
    map = lambda self, function: Dataset(map(function, self))
class SparseTensor: pass
class RaggedTensor: pass
data = types.SimpleNamespace(Dataset=Dataset)
square = lambda x: x * x + (x == 3)
"""
SCRIPT = """
import {} as tf
def squares():
    return tf.data.Dataset.range(5).map(lambda x: {{"y": tf.square(x)}})
def broken():
    return 1 / 0
if __name__ == "__main__":
    raise SystemExit("training started")
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "tensorflow.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))

    def call(library, function, *options):
        (tmp_path / "input.py").write_text(SCRIPT.format(library))
        status = main(["compare", f"{tmp_path / 'input.py'}:{function}", *options])
        return status, "".join(capsys.readouterr())

    return call


def test_equal_elements_from_a_script_that_imports_us(run):
    assert run("torchtfdata", "squares", "-n", "3") == (0, "the first 3 elements are the same\n")


def test_the_first_difference_from_a_script_that_imports_tensorflow(run):
    status, text = run("tensorflow", "squares")
    assert status == 1
    assert text == "element 3['y'] differs in value: 1 of 1 entries, by up to 1\n  TensorFlow:  10\n  torchtfdata: 9\n"


def test_a_function_that_fails_under_tensorflow_is_not_a_verdict(run):
    status, text = run("tensorflow", "broken")
    assert status == 2
    assert "ZeroDivisionError" in text
    assert "line 6" in text


def test_speed_is_reported_for_both_sides_whatever_the_values(run):
    status, text = run("tensorflow", "squares", "--time", "0.05")
    theirs, ours, ratio = (float(re.search(r"[\d,.]+", line)[0].replace(",", "")) for line in text.splitlines())
    assert status == 0
    assert ratio == pytest.approx(ours / theirs, abs=0.01)


def test_timing_passes_over_an_iterator_again_and_refuses_an_empty_dataset():
    made = []
    assert compare_side.timing(lambda: made.append(1) or iter([1]), 0.001)["rate"] > 0
    assert len(made) >= 3
    with pytest.raises(ValueError, match="empty"):
        compare_side.timing(list, 0.001)


def test_an_interpreter_that_is_not_there(run):
    status, text = run("tensorflow", "squares", "--tf-python", "no-such-python")
    assert status == 2
    assert "no-such-python" in text


@pytest.mark.parametrize("arguments", [["input.py"], ["absent.py:f"], [f"{__file__}:f", "-n", "0"]])
def test_bad_arguments(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", *arguments])
    assert "error: argument" in capsys.readouterr().err


def between(theirs, ours, atol=1e-5):
    sides = (json.loads(json.dumps(compare_side.describe(side, tf, 9))) for side in (theirs, ours))
    return compare.difference(*sides, "e", atol, 1e-5)


Pair = collections.namedtuple("Pair", "a b")


@pytest.mark.parametrize(
    ("theirs", "ours", "start"),
    [
        ((1, 2), Pair(1, 2), "e differs in structure"),
        ({"a": 1}, {"b": 1}, "e differs in structure"),
        (np.float32(1), tf.constant(1, tf.bfloat16), "e differs in dtype"),
        ((np.zeros(2),), (np.zeros((2, 1)),), "e[0] differs in shape"),
        (np.int64(2**60), np.int64(2**60 + 1), "e differs in value"),
        (np.float32([0, np.nan]), np.float32([0, 0]), "e differs in value: 1 of 2"),
        (np.array([True]), np.array([False]), "e differs in value"),
        (tf.constant([b"a\0"]), tf.constant([b"a"]), "e differs in value"),
        (tf.ragged.constant([[1], [2]]), tf.ragged.constant([[1, 2], []]), "e['row_splits'] differs in value"),
        (tf.sparse.from_dense([0, 1]), tf.sparse.from_dense([0, 2]), "e['values'] differs in value"),
        (tf.data.Dataset.range(2), tf.data.Dataset.range(3), "e differs in structure"),
    ],
)
def test_each_kind_of_difference(theirs, ours, start):
    assert between(theirs, ours).startswith(start)
    assert between(theirs, theirs) is None


def test_tolerances_and_the_order_of_keys():
    assert between({"a": 1.0, "b": b""}, {"b": b"", "a": 1.000001}) is None
    assert between(np.uint8([3]), np.uint8([4]), atol=1) is None
    assert between(np.uint8([0]), np.uint8([255]), atol=1)
