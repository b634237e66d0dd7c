"""`write_examples`: values, shards, shuffling, workers and ranks."""

import datetime
import decimal
import functools
import gzip
import io
import os
import sys
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import torchtfdata as tf
from tests.support.example_files import example, picture, plain
from tests.support.ray_cluster import on_ray
from torchtfdata._formats.filesystems import deflating, partials
from torchtfdata._records import chunks, spooling, writing
from torchtfdata.io import RaggedFeature


def rows_of(files, **options):
    return [plain(row) for row in tf.read_examples(files, **options)]


def numbers_in(files):
    return [row["n"] for row in rows_of(files)]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4)


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (-(2**63), -(2**63)),
        (True, 1),
        (0.1, float(np.float32(0.1))),
        (float("-inf"), float("-inf")),
        ("é\0", "é\0".encode()),
        (bytearray(b"ab"), b"ab"),
        (Path("a/b"), b"a/b"),
        ([True, 2, 0.5], [1.0, 2.0, 0.5]),
        ([np.int8(1), torch.tensor(2)], [1, 2]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        (np.arange(4, dtype=np.uint64).reshape(2, 2).T, [[0, 2], [1, 3]]),
        (np.array(["a", "bc"]), [b"a", b"bc"]),
        (np.bool_(True), 1),
        (torch.tensor([0.5, 1.5], dtype=torch.bfloat16), [0.5, 1.5]),
        (torch.ones(2, requires_grad=True), [1.0, 1.0]),
        (tf.constant(["x", "y"]), [b"x", b"y"]),
        (tf.SparseTensor([[0], [1]], [4, 5], [2]), [4, 5]),
        (tf.ragged.constant([[1], [], [2, 3]]), [[1], [], [2, 3]]),
        ([[1], [], [2, 3]], [[1], [], [2, 3]]),
        ([], []),
        ([5], [5]),
        (1e39, 1e39),
        ([0.5, 2**24 + 1], [0.5, 2**24 + 1]),
        (np.array([2**63], np.uint64), [2**63]),
        (np.array([1, 256], ">i2"), [1, 256]),
        (decimal.Decimal("0.10"), b"0.10"),
        (datetime.date(1970, 1, 11), 10),
        (datetime.datetime(1970, 1, 1, 2, 0, 0, 7, datetime.timezone(datetime.timedelta(hours=2))), 7),
        (datetime.datetime.max, 253402300799999999),
        (datetime.timedelta(seconds=-2), -2_000_000),
        (datetime.time(0, 1), 60_000_000),
    ],
)
def test_values_that_can_be_written(tmp_path, value, stored):
    paths = tf.write_examples([{"a": {"b": value}, "absent": None}], tmp_path / "a")
    assert rows_of(paths) == [{"a/b": stored}]


def test_empty_arrays_do_not_set_a_false_kind(tmp_path):
    rows = [{"a": np.array([]), "b": np.zeros(0, int)}, {"a": [1], "b": []}, {"a": torch.tensor([])}]
    assert set(tf.infer_features(tf.write_examples(rows, tmp_path / "a")).values()) == {RaggedFeature(tf.int64)}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ([2**63, -1], "int64"),
        (np.uint64(2**63), "beyond int64, but held signed"),
        ([0.5, 2**53 + 1], "exactly"),
        ([1, "a"], "both integers and strings"),
        ([1, None], "missing value"),
        ([1, [2]], "one depth"),
        ("\ud800", "surrogates"),
        (Image.new("CMYK", (1, 1)), "mode CMYK"),
        (datetime.date.min, "dates, but held integers"),
        (functools.reduce(lambda inner, _: [inner], range(2000), 1), "more than 32 deep"),
        (np.array([1j]), "complex"),
        (np.ma.array([1, 2], mask=[0, 1]), "mask"),
        ({1, 2}, "set"),
        (tf.SparseTensor([[1]], [4], [2]), "indices would be lost"),
        (0.5, "held integers in row 0"),
    ],
)
def test_values_that_are_refused_leave_no_file(tmp_path, value, words):
    with pytest.raises((TypeError, ValueError), match=f"'a' in row 3: .*{words}"):
        tf.write_examples([{"a": 1}] * 3 + [{"a": value}], tmp_path / "a", 2)
    assert not os.listdir(tmp_path)


def test_bad_arguments_to_write(tmp_path):
    for rows, words in [
        ({"a": [1]}, "dict of columns"),
        ([(1, 2)], "row 0 is a tuple"),
        ([{1: 2}], "must be str"),
        (7, "a table or an iterable"),
        ([{"a": 1}, {"a:shape": 2}], "'a:shape' in row 1: that key is kept"),
        ([{"a/b": 1, "a": {"b": 2}}], "two keys"),
        (tf.data.Dataset.from_tensors({"a": 1}).repeat(), "infinite"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            tf.write_examples(rows, tmp_path / "a")
    for options in {"num_shards": 0}, {"compression_type": "ZIP"}, {"workers": -1}, {"on": "ray"}, {"shuffle": 100}:
        with pytest.raises(ValueError, match=next(iter(options))):
            tf.write_examples([], tmp_path / "a", **options)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
def test_shards_keep_the_order_and_appear_together(tmp_path, compression):
    def rows():
        for n in range(7):
            assert not list(tmp_path.glob("a*"))
            yield {"n": n}

    paths = tf.write_examples(rows(), tmp_path / "a", 3, compression)
    assert sorted(map(str, tmp_path.iterdir())) == paths
    assert [len(list(tf.data.TFRecordDataset(path, compression or ""))) for path in paths] == [3, 2, 2]
    assert rows_of(paths) == [{"n": n} for n in range(7)]
    with pytest.raises(tf.errors.AlreadyExistsError, match="another set of shards"):
        tf.write_examples([], tmp_path / "a", 2, compression)
    assert tf.write_examples(tf.read_examples(paths).take(2), tmp_path / "a", 3, compression) == paths
    assert rows_of(paths) == [{"n": 0}, {"n": 1}]


def test_plain_rows_make_the_records_that_protobuf_would(tmp_path):
    paths = tf.write_examples([{"n": -3}, {"n": 300}], tmp_path / "a")
    assert list(tf.data.TFRecordDataset(paths)) == [example({"n": [-3]}), example({"n": [300]})]


@pytest.mark.parametrize("options", [{}, {"num_shards": 3, "compression_type": "GZIP"}, {"shuffle": True}])
@pytest.mark.parametrize("wrap", [list, iter, lambda rows: (row for row in rows)])
def test_what_only_a_late_row_shows_holds_for_all(tmp_path, small_chunks, options, wrap):
    rows = [{"n": n, "price": n + 0.1, "loss": 0.1, "age": 3} for n in range(20)]
    rows[17] |= {"price": 123_456_789.12, "age": None, "rare": "x"}
    paths = tf.write_examples(wrap(rows), tmp_path / "a", **options)
    assert sorted(map(str, tmp_path.iterdir())) == paths
    back = sorted(rows_of(paths, defaults={"age": -1}), key=lambda row: row["n"])
    assert [row["price"] for row in back] == [row["price"] for row in rows]
    assert {row["loss"] for row in back} == {float(np.float32(0.1))}
    assert [(row["age"], row["rare"]) for row in back[16:18]] == [(3, []), (-1, [b"x"])]
    assert all(tf.read_examples(path).element_spec["price"].dtype == tf.float64 for path in paths)


def test_a_conflict_between_chunks_names_both_rows(tmp_path, small_chunks):
    with pytest.raises(TypeError, match="'a' in row 9: it holds strings, but held integers in row 1"):
        tf.write_examples([{}, {"a": 1}, *[{}] * 7, {"a": "x"}], tmp_path / "a")


def test_times_keep_one_unit(tmp_path, small_chunks):
    day, moment = np.datetime64("1970-01-02"), np.datetime64(1, "s")
    assert numbers_in(tf.write_examples([{"n": moment}] + [{"n": day}] * 5, tmp_path / "a")) == [1] + [86400] * 5
    with pytest.raises(ValueError, match=r"'n' from row 4 on: .*one unit"):
        tf.write_examples([{"n": day}] * 4 + [{"n": moment}], tmp_path / "b")


def test_a_generator_may_reuse_what_it_yields(tmp_path):
    def rows():
        row = {"array": np.zeros(2), "list": [0], "tensor": torch.zeros(()), "picture": Image.new("L", (1, 1))}
        for n in range(3):
            row["n"] = row["array"][0] = row["list"][0] = n
            row["tensor"].fill_(n), row["picture"].putpixel((0, 0), n)
            yield row

    for n, row in enumerate(rows_of(tf.write_examples(rows(), tmp_path / "a"))):
        assert tf.io.decode_png(row.pop("picture")).item() == n
        assert row == {"n": n, "array": [n, 0], "list": [n], "tensor": n}


def test_lists_of_dicts_become_dicts_of_lists(tmp_path):
    rows = [{"objects": [{"box": [1, 2], "name": "a"}, {"box": [3, 4], "name": "b"}]}, {"objects": []}]
    first, second = tf.read_examples(tf.write_examples(rows, tmp_path / "a"))
    assert plain(first) == {"objects/box": [[1, 2], [3, 4]], "objects/name": [b"a", b"b"]}
    assert second["objects/box"].shape == (0, 2)


def test_a_picture_keeps_its_file_unless_it_may_have_changed(tmp_path):
    data = picture("JPEG", 16, 16)
    untouched, drawn_on, shrunk = (Image.open(io.BytesIO(data)) for _ in range(3))
    drawn_on.putpixel((0, 0), (1, 2, 3))
    shrunk.draft("L", (8, 8))
    rows = rows_of(tf.write_examples([{"p": p} for p in (untouched, drawn_on, shrunk)], tmp_path / "a"))
    assert rows[0]["p"] == data and untouched.getpixel((0, 0))[0] > 250
    assert np.array_equal(tf.io.decode_image(rows[1]["p"]), drawn_on)
    assert tf.io.decode_image(rows[2]["p"]).shape == (8, 8, 1)


class Items(torch.utils.data.Dataset):
    def __init__(self, bad=None):
        self.bad = bad

    def __len__(self):
        return 60

    def __getitem__(self, n):
        return {"n": 1j if n == self.bad else n, "process": os.getpid(), "noise": np.random.rand()}


def test_workers_fetch_the_items_of_a_map_style_dataset(tmp_path):
    rows = rows_of(tf.write_examples(Items(), tmp_path / "a", 3, workers=2))
    assert [row["n"] for row in rows] == list(range(60)) and len({row["noise"] for row in rows}) == 60
    assert rows[-1]["process"] != os.getpid()
    assert numbers_in(tf.write_examples(Items(), tmp_path / "b")) == list(range(60))
    with pytest.raises(TypeError, match="'n' in row 50: a complex"):
        tf.write_examples(Items(bad=50), tmp_path / "c" / "a", 3, workers=2)
    assert not os.listdir(tmp_path / "c")


@pytest.mark.parametrize("shuffle", [{}, {"shuffle": True, "seed": 3}])
def test_workers_change_no_byte(tmp_path, small_chunks, shuffle):
    rows = [{"n": n, "picture": Image.new("L", (2, 2), n)} for n in range(50)]
    dataset = tf.data.Dataset.range(50).map(lambda n: {"n": n, "x": tf.fill([2, n], n)})
    for source in lambda: rows, lambda: (row for row in rows), lambda: dataset:
        sets = [tf.write_examples(source(), tmp_path / f"{n}", 3, workers=n, **shuffle) for n in (0, 2)]
        assert list(tf.data.TFRecordDataset(sets[0])) == list(tf.data.TFRecordDataset(sets[1]))


@pytest.mark.parametrize(("compression", "unpack"), [("GZIP", gzip.decompress), ("ZLIB", zlib.decompress)])
def test_threads_compress_to_an_ordinary_stream(tmp_path, monkeypatch, compression, unpack):
    monkeypatch.setattr(deflating, "_PIECE_BYTES", 999)
    rows = [{"n": n, "text": "word" * (n % 50)} for n in range(3000)]
    for count in 0, 3000:
        (expected,) = tf.write_examples(rows[:count], tmp_path / "plain")
        (packed,) = tf.write_examples(rows[:count], tmp_path / "packed", 1, compression, workers=2)
        assert unpack(Path(packed).read_bytes()) == Path(expected).read_bytes()
    assert os.path.getsize(packed) < os.path.getsize(expected) / 3


def test_a_shuffle_mixes_all_shards_in_bounded_memory(tmp_path, monkeypatch):
    for module, name, size in (
        (spooling, "SHUFFLE_BYTES", 18),
        (spooling, "_PIECE_BYTES", 16),
        (chunks, "CHUNK_BYTES", 16),
    ):
        monkeypatch.setattr(module, name, 1 << size)
    monkeypatch.setattr(spooling, "_MOST_BUCKETS", 8)  # So that buckets are divided again.
    tf.write_examples([], tmp_path / "imports", shuffle=True)
    tracemalloc.start()
    paths = tf.write_examples(
        ({"n": n, "x": bytes(4000)} for n in range(2000)), tmp_path / "a", 4, shuffle=True, seed=0
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shards = np.array(list(map(numbers_in, paths)))
    assert peak < 2_000_000 and sorted(shards.ravel()) == list(range(2000))
    assert abs(shards.mean(1) - 1000).max() < 100 and abs((np.diff(shards) > 0).mean() - 0.5) < 0.03


def test_a_shuffle_follows_the_seeds(tmp_path):
    def order(**seed):
        return numbers_in(tf.write_examples([{"n": n} for n in range(30)], tmp_path / "a", shuffle=True, **seed))

    assert order(seed=1) == order(seed=1) != order(seed=2) and order() != order()
    assert [tf.random.set_seed(4), order()] == [tf.random.set_seed(4), order()]


def test_a_rank_does_not_replace_the_shards_of_another(tmp_path, monkeypatch):
    rows = tf.data.Dataset.range(6).map(lambda n: {"n": n})
    for _ in range(2):
        paths = tf.write_examples(rows.distribute("keep", rank=0, world_size=2), tmp_path / "a", 2)
    with pytest.raises(tf.errors.AlreadyExistsError, match=r"rows of rank 0, which rank 1.*prefix of its own"):
        tf.write_examples(rows.distribute("keep", rank=1, world_size=2), tmp_path / "a", 2)
    monkeypatch.setenv("RANK", "1"), monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(tf.errors.AlreadyExistsError, match="rank 0"):
        tf.write_examples([{"n": 9}], tmp_path / "a", 2)
    assert numbers_in(paths) == [0, 2, 4]


def test_of_two_writers_that_overlap_one_gets_an_error(tmp_path):
    def overtaken():
        yield {"n": 1}
        tf.write_examples([{"n": 2}], tmp_path / "a")

    with pytest.raises(tf.errors.AlreadyExistsError, match="another process"):
        tf.write_examples(overtaken(), tmp_path / "a")
    with partials.rivals(str(tmp_path / "a")):  # Another writer is renaming its shards.
        with pytest.raises(tf.errors.AlreadyExistsError, match="another process"):
            tf.write_examples([{"n": 3}], tmp_path / "a")
        tf.write_examples([], tmp_path / "b")
    assert numbers_in(tmp_path) == [2] and len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(tmp_path, monkeypatch, is_terminal):
    monkeypatch.setattr(writing, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", type("Screen", (io.StringIO,), {"isatty": lambda self: is_terminal})())
    tf.write_examples([{"n": 1}] * 7, tmp_path / "a")
    assert ("0/7" in sys.stderr.getvalue()) == bool(sys.stderr.getvalue()) == is_terminal


@on_ray
def test_writing_on_ray(tmp_path):
    rows = [{"n": n, "picture": Image.new("L", (2, 2), n)} for n in range(60)]
    dataset = tf.data.Dataset.range(60).map(lambda n: {"n": n})
    for name, source in {"dataset": dataset, "list": rows, "items": Items()}.items():
        back = rows_of(tf.write_examples(source, tmp_path / name, 3, workers=2, on="ray"))
        assert [row["n"] for row in back] == list(range(60))
    assert back[-1]["process"] != os.getpid()
    with pytest.raises(TypeError, match="'n' in row 50: a complex"):
        tf.write_examples(Items(bad=50), tmp_path / "bad" / "a", workers=2, on="ray")
    assert not os.listdir(tmp_path / "bad")
