"""Reading shards that describe themselves. `python -m tests.records.test_descriptions FOLDER` writes a new sample."""

import datetime
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.example_files import example, plain
from tests.support.record_files import write
from torchtfdata._formats.records import contents
from torchtfdata.io import FixedLenFeature

SAMPLE = Path(__file__).parents[1] / "samples" / "examples_v1"
Invalid = tf.errors.InvalidArgumentError


def sample_row(n):
    return {
        "id": n,
        "pixels": np.full((2, 3), 250 + n, np.uint8),
        "mask": np.eye(n + 1, 2 + n, dtype=bool),
        "time": 1_700_000_001.25 + n,
        "when": datetime.datetime(1970, 1, 1, 0, 0, n, tzinfo=datetime.timezone.utc),
        "hash": np.uint64(2**64 - 1 - n),
        "half": torch.tensor([n + 0.5], dtype=torch.bfloat16),
        "note": "é" if n == 1 else None,
        "nested": [[1] * n, [2]],
        "steps": tf.ragged.constant([[0.1] * n, []], tf.float64),
    }


def rows_of(files, **options):
    return [plain(row) for row in tf.read_examples(files, **options)]


def test_the_stored_sample_of_version_1_opens_whole():
    dataset = tf.read_examples(SAMPLE, defaults={"note": ""})
    assert {key: (spec.dtype.name, spec.shape.as_list()) for key, spec in dataset.element_spec.items()} == {
        "id": ("int64", []),
        "pixels": ("uint8", [2, 3]),
        "mask": ("bool", [None, None]),
        "time": ("float64", []),
        "when": ("int64", []),
        "hash": ("uint64", []),
        "half": ("bfloat16", [1]),
        "note": ("string", []),
        "nested": ("int64", [None, None]),
        "steps": ("float64", [None, None]),
    }
    rows = list(map(plain, pickle.loads(pickle.dumps(dataset))))
    for n, row in zip(range(3), rows, strict=True):
        given = sample_row(n) | {"when": n * 10**6, "note": "é".encode() * (n == 1)}
        assert row == {
            key: value if type(value) in (int, float, list) else plain(value) for key, value in given.items()
        }


def test_described_shards_are_ordinary_examples():
    spec = {"pixels": FixedLenFeature([2, 3], tf.int64), "time": FixedLenFeature([], tf.float32)}
    records = tf.data.TFRecordDataset(tf.io.gfile.glob(str(SAMPLE / "*")))
    (parsed,) = records.batch(3).map(lambda batch: tf.io.parse_example(batch, spec))
    assert parsed["pixels"][:, 0, 0].tolist() == [250, 251, 252] and parsed["time"].tolist() == [1.7e9] * 3
    assert spec.items() <= tf.infer_features(SAMPLE)[0].items()


def test_restoring_keeps_to_whole_chunks(tmp_path):
    rows = [{"x": np.float64(n) / 10, "p": np.ones((n % 3, 2), "u1"), "gap": n if n % 2 else None} for n in range(300)]
    dataset = tf.read_examples(tf.write_examples(rows, tmp_path / "a"), defaults={"gap": -1})
    assert "[replayed" in dataset.explain(profile=100)
    (batch,) = dataset.padded_batch(300)
    assert batch["x"].tolist() == [n / 10 for n in range(300)] and batch["p"].sum() == 600
    assert batch["gap"].tolist() == [n if n % 2 else -1 for n in range(300)]


def test_defaults_take_the_dtype_and_shape_of_their_key(tmp_path):
    row = {"p": np.ones((1, 2), "u1"), "x": np.float64(1), "tags": [1], "day": np.datetime64(5, "s"), "never": None}
    paths = tf.write_examples([row, {}, {"tags": []}] * 9, tmp_path / "a")
    defaults = {"p": 7, "x": 0.1, "tags": [8, 9], "day": datetime.date(1970, 1, 2), "never": "no"}
    rows = rows_of(paths, defaults=defaults)
    assert rows[-2] == {"p": [[7, 7]], "x": 0.1, "tags": [8, 9], "day": 86400, "never": b"no"}
    assert (rows[-3]["day"], rows[-1]["tags"]) == (5, [])
    for bad in {"p": -1}, {"p": 0.5}, {"p": [1, 2, 3]}, {"x": "a"}, {"tags": [[1]]}, {"x": None}:
        with pytest.raises((TypeError, ValueError), match=f"default of '{next(iter(bad))}'"):
            tf.read_examples(paths, defaults=bad)


def test_sets_with_other_descriptions_or_none_are_read_together(tmp_path):
    write(tmp_path / "a-old", [example({"x": [0.5], "n": [300]})])
    tf.write_examples([{"x": np.float64(0.1), "n": np.uint8(1)}], tmp_path / "b", 3)
    tf.write_examples([{"x": np.float16(2), "n": np.int8(-1), "new": 1}], tmp_path / "c")
    expected = [{"x": 0.5, "n": 300, "new": []}, {"x": 0.1, "n": 1, "new": []}, {"x": 2, "n": -1, "new": [1]}]
    assert rows_of(tmp_path) == expected
    assert tf.read_examples(tmp_path / "[bc]-*").element_spec["n"].dtype == tf.int16
    for name, unit in ("d", "s"), ("e", "ms"):
        tf.write_examples([{"x": np.datetime64(1, unit)}], tmp_path / name)
    for pattern, words in ("[cd]-*", "dates in .*d-00000"), ("[de]-*", r"datetime64\[ms\] in"):
        with pytest.raises(Invalid, match=f"'x' holds {words}"):
            tf.read_examples(tmp_path / pattern)


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"p": [300], "m": [1]}, "the value 300"),
        ({"p": [1], "m": [1, 2, 3], "m:shape": [2, 2]}, "3 values of shape"),
        ({"p": [1], "m": [1], "other": [1]}, "'other', which the description"),
    ],
)
def test_a_record_that_contradicts_the_description_is_an_error(tmp_path, features, words):
    (path,) = tf.write_examples([{"p": np.uint8(1), "m": np.ones((n, n), int)} for n in range(20)], tmp_path / "a")
    write(path, [*map(bytes, tf.data.TFRecordDataset(path)), example(features)])
    with pytest.raises(Invalid, match=words):
        rows_of(path)


@pytest.mark.parametrize(
    ("description", "error", "words"),
    [
        ({"torchtfdata": 2}, tf.errors.UnimplementedError, "version 2.*Upgrade"),
        ({"torchtfdata": 1}, tf.errors.DataLossError, "malformed"),
        ({"torchtfdata": 1, "features": {"n": {"dtype": "object"}}}, tf.errors.DataLossError, "malformed"),
        (
            {"torchtfdata": 1, "features": {"n": {"dtype": "int8", "shape": [10**9]}}},
            tf.errors.DataLossError,
            "malformed",
        ),
    ],
)
def test_a_description_that_cannot_be_read_is_not_passed_over(tmp_path, description, error, words):
    path = write(tmp_path / "a", [example({"n": [1]}) + contents.note_field(json.dumps(description).encode())])
    with pytest.raises(error, match=words):
        tf.read_examples(path)
    assert rows_of(path, features={"n": FixedLenFeature([], tf.int64)}) == [{"n": 1}]


if __name__ == "__main__":
    tf.write_examples(map(sample_row, range(3)), Path(sys.argv[1], "sample"), num_shards=2)
