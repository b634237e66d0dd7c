"""`write_examples` on DataFrames, Arrow tables and Hugging Face datasets."""

import datetime
import decimal
import os

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

import torchtfdata as tf
from tests.support.example_files import picture, plain
from torchtfdata._records import data_frames, tables


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for module in data_frames, tables:
        monkeypatch.setattr(module, "TABLE_ROWS", 2)


def columns_of(source, folder, **options):
    rows = list(tf.read_examples(tf.write_examples(source, folder / "a", 2, **options)))
    return {key: (tf.as_dtype(value.dtype).name, [plain(row[key]) for row in rows]) for key, value in rows[0].items()}


SECONDS = pd.to_datetime([1, 2, None], unit="s").as_unit("s")


@pytest.mark.parametrize("beside", [{}, {"objects": [[1], [], [2]]}])
def test_a_data_frame(tmp_path, beside):
    columns = {
        "small": (np.array([1, 2, 3], np.int8), "int8", [1, 2, 3]),
        "exact": ([0.1, 1e300, -0.0], "float64", [0.1, 1e300, 0]),
        "nullable": (pd.array([2**62 + 1, 0, None], "Int64"), "int64", [[2**62 + 1], [0], []]),
        "flag": (pd.array([None, None, True], "boolean"), "bool", [[], [], [True]]),
        "text": (["é", None, ""], "string", [["é".encode()], [], [b""]]),
        "old text": (pd.Series(["a", np.nan, "b"], dtype=object), "string", [[b"a"], [], [b"b"]]),
        "kind": (pd.Categorical(["x", "y", None]), "string", [[b"x"], [b"y"], []]),
        "code": (pd.Categorical([7, None, 7]), "int64", [[7], [], [7]]),
        "when": (SECONDS, "int64", [[1], [2], []]),
        "zoned": (SECONDS.tz_localize("UTC").tz_convert("+05:00"), "int64", [[1], [2], []]),
        "arrow": (pd.array([[1], [2, 3], []], pd.ArrowDtype(pa.list_(pa.uint8()))), "uint8", [[1], [2, 3], []]),
        0: ([1, 2, 3], "int64", [1, 2, 3]),
    }
    frame = pd.DataFrame({key: given for key, (given, _, _) in columns.items()} | beside)
    expected = {str(key): tuple(rest) for key, (_, *rest) in columns.items()}
    assert columns_of(frame, tmp_path) == expected | {key: ("int64", values) for key, values in beside.items()}


def test_nan_among_floats_stays_a_value(tmp_path):
    assert np.isnan(columns_of(pd.DataFrame({"x": [1.0, None]}), tmp_path)["x"][1]).tolist() == [False, True]


def test_an_index_is_kept_unless_it_only_numbers_the_rows(tmp_path):
    frame = pd.DataFrame({"id": [5, 6], "name": ["a", "b"]})
    for indexed in (
        frame[::-1],
        frame.set_index("id"),
        frame.set_index("id", drop=False),
        frame.set_index(["id", "name"]),
    ):
        assert columns_of(indexed, tmp_path).keys() == {"id", "name"}
    assert columns_of(frame.set_axis(["p", "q"]), tmp_path)["index"] == ("string", [b"p", b"q"])


def test_pictures_in_a_data_frame_are_encoded_by_workers(tmp_path):
    frame = pd.DataFrame({"n": range(5), "picture": [Image.new("L", (1, 1), n) for n in range(5)]})
    back = columns_of(frame, tmp_path, workers=2)
    assert [tf.io.decode_png(data).item() for data in back["picture"][1]] == back["n"][1] == list(range(5))


def test_an_arrow_table(tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(3, 2, 3)
    uneven, square = [[[1], [2, 3]], [], [[4, 5]]], [[[1, 2]], [], [[3, 4], [5, 6]]]
    columns = {
        "n": (pa.array([2**64 - 1, 0, None], pa.uint64()), "uint64", [[2**64 - 1], [0], []]),
        "x": (pa.array([0.1, None, 2.0]), "float64", [[0.1], [], [2.0]]),
        "text": (pa.array(["a", "", "bc"], pa.string_view()), "string", [b"a", b"", b"bc"]),
        "kind": (pa.array(["x", None, "x"]).dictionary_encode(), "string", [[b"x"], [], [b"x"]]),
        "words": (pa.array([["a", "b"], None, []]), "string", [[b"a", b"b"], [], []]),
        "price": (pa.array([decimal.Decimal("1.10")] * 3), "string", [b"1.10"] * 3),
        "day": (pa.array([datetime.date(1970, 1, 3)] * 3), "int64", [2] * 3),
        "hour": (pa.array([1, 2, 3], pa.time32("s")), "int64", [1, 2, 3]),
        "when": (pa.array([1, 2, 3], pa.timestamp("ns", "+01:00")), "int64", [1, 2, 3]),
        "pixels": (pa.FixedShapeTensorArray.from_numpy_ndarray(pixels), "uint8", pixels.tolist()),
        "uneven": (pa.array(uneven), "int64", uneven),
        "square": (pa.array(square), "int64", square),
    }
    nested = {
        "point": pa.array([{"x": 1}, None, {"x": None}]),
        "objects": pa.array([[{"name": "a"}, {"name": "b"}], [], [{"name": "c"}]]),
        "counts": pa.array([[("k", 1)], [], []], pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(3),
    }
    table = pa.table({key: given for key, (given, _, _) in columns.items()} | nested)
    assert columns_of(table, tmp_path) == {key: tuple(rest) for key, (_, *rest) in columns.items()} | {
        "point/x": ("int64", [[1], [], []]),
        "objects/name": ("string", [[b"a", b"b"], [], [b"c"]]),
        "counts/key": ("string", [[b"k"], [], []]),
        "counts/value": ("int8", [[1], [], []]),
    }
    assert columns_of(table.slice(1).to_reader(1), tmp_path)["text"] == ("string", [b"", b"bc"])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (pa.table({"a": [[1], None, [], [2, None]]}), "'a' in row 3: a list holds a missing value"),
        (pa.table([[1], [2]], ["a", "a"]), "'a' in row 0: two columns"),
        (pa.table({"a": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}), "'a' in row 0: Arrow's month_day"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns"),
        (pd.DataFrame({"a": ["x", "y", "z", 4]}), "'a' in row 3: it holds integers, but held strings in row 0"),
        (pd.DataFrame({"a": [1j]}), "'a' in row 0: complex"),
        (datasets.DatasetDict(), "pass one"),
    ],
)
def test_bad_tables_leave_no_file(tmp_path, source, words):
    with pytest.raises((TypeError, ValueError), match=words):
        tf.write_examples(source, tmp_path / "a")
    assert not os.listdir(tmp_path)


def test_a_hugging_face_dataset(tmp_path):
    files = [picture("JPEG", 4, 4), picture("PNG", 2, 2), picture("PNG", 3, 3)]
    (tmp_path / "named.jpg").write_bytes(files[0])
    given = {"image": [str(tmp_path / "named.jpg"), *files[1:]], "label": [1, 0, 1], "grid": np.ones((3, 2, 2), "f4")}
    kinds = [datasets.Image(), datasets.ClassLabel(names=["a", "b"]), datasets.Array2D((2, 2), "float32")]
    dataset = datasets.Dataset.from_dict(given, datasets.Features(dict(zip(given, kinds)))).select([2, 0, 1])
    assert columns_of(dataset, tmp_path) == {
        "image": ("string", [files[2], files[0], files[1]]),
        "label": ("int64", [1, 1, 0]),
        "grid": ("float32", [[[1, 1], [1, 1]]] * 3),
    }
    labels = dataset.with_format("torch", ["label"])
    doubled = dataset.with_transform(lambda rows: {"label": [2 * n for n in rows["label"]]})
    streamed = dataset.select_columns("label").to_iterable_dataset()
    for source, expected in (labels, [1, 1, 0]), (doubled, [2, 2, 0]), (streamed, [1, 1, 0]):
        assert columns_of(source, tmp_path) == {"label": ("int64", expected)}
