"""`infer_features`, `read_examples` and `IndexedRecords`."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.array_record_files import write_array_record
from tests.support.example_files import event, example, plain, ranking_list
from tests.support.record_files import random_records, until_error, write
from tests.support.servers import web  # noqa: F401
from torchtfdata._records import survey
from torchtfdata.io import FixedLenFeature, FixedLenSequenceFeature, RaggedFeature

Invalid = tf.errors.InvalidArgumentError


def rows_of(files, features=None):
    return [plain(row) for row in tf.read_examples(files, features)]


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_RECORDS", 16)


def test_rare_keys_and_features_with_no_kind(tmp_path):
    records = [example({"n": [n], "pair": [0.5, 1.0], "gap": [b"x"] * (n % 2), "void": []}) for n in range(200)]
    records[150] = example({"n": [150], "pair": [0.5, 1.0], "rare": [7]})
    path = write(tmp_path / "a", records, "GZIP")
    assert tf.infer_features(path) == {
        "n": FixedLenFeature([], tf.int64),
        "pair": FixedLenFeature([2], tf.float32),
        "gap": RaggedFeature(tf.string),
        "void": RaggedFeature(tf.string),
        "rare": RaggedFeature(tf.int64),
    }
    rows = rows_of(path)
    assert rows[1] == {"n": 1, "pair": [0.5, 1.0], "gap": [b"x"], "void": [], "rare": []}
    assert rows[150] == {"n": 150, "pair": [0.5, 1.0], "gap": [], "void": [], "rare": [7]}
    dataset = tf.read_examples(path)
    assert "[vectorised]" in dataset.explain(profile=100)
    assert dataset.element_spec["rare"] == tf.TensorSpec([None], tf.int64)


def test_sequence_examples(tmp_path):
    records = [
        example({"id": [1]}, id=[[5], [6]], even=[[1.0, 2.0]], uneven=[[1], [], [2, 3]]),
        example({"id": [2]}, id=[[7]], uneven=[]),
    ]
    path = write(tmp_path / "a", records)
    context, lists = tf.infer_features(path)
    assert context == {"id": FixedLenFeature([], tf.int64)}
    assert lists == {
        "id": FixedLenSequenceFeature([], tf.int64),
        "even": FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
        "uneven": RaggedFeature(tf.int64),
    }
    expected = [
        {"id": 1, "feature_lists/id": [5, 6], "even": [[1.0, 2.0]], "uneven": [[1], [], [2, 3]]},
        {"id": 2, "feature_lists/id": [7], "even": [], "uneven": []},
    ]
    assert rows_of(path) == rows_of(path, (context, lists)) == expected


@pytest.mark.parametrize(
    ("late", "needed"),
    [
        (example({"n": [1], "new": [0.5]}), "'new': tf.io.RaggedFeature(tf.float32)"),
        (example({"n": [1], "new": []}), "'new': tf.io.RaggedFeature(tf.string)"),
        (example({"n": [1, 2]}), "'n': tf.io.RaggedFeature(tf.int64)"),
        (example({}), "'n': tf.io.RaggedFeature(tf.int64)"),
        (example({"n": [1]}, steps=[[1]]), "'steps': tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)"),
    ],
)
def test_a_later_record_that_breaks_the_spec_says_what_to_pass(tmp_path, small_sample, late, needed):
    path = write(tmp_path / "a", [example({"n": [0]})] * 100 + [late] + [example({"n": [0]})] * 9)
    seen, message = until_error(tf.read_examples(path), Invalid)
    assert len(seen) == 100 and needed in message and f"{path}: record 100" in message
    assert "features=tf.infer_features(files, exhaustive=True)" in message
    assert len(rows_of(path, tf.infer_features(path, exhaustive=True))) == 110


@pytest.mark.parametrize("position", [3, 50])
def test_a_key_of_two_kinds_is_named(tmp_path, small_sample, position):
    path = write(tmp_path / "a", [example({"n": [0], "m": [1]})] * position + [example({"n": [0.5], "m": [1]})])
    with pytest.raises(Invalid, match="'n' holds int64 and float32"):
        rows_of(path)
    assert rows_of(path, {"m": FixedLenFeature([], tf.int64)}) == [{"m": 1}] * (position + 1)


@pytest.mark.parametrize("features", [None, {"n": RaggedFeature(tf.int64)}])
@pytest.mark.parametrize("position", [0, 50])
@pytest.mark.parametrize(
    ("record", "words"),
    [
        (event(1), "TensorBoard"),
        (ranking_list(1), "ranking list"),
        (ranking_list(200), "ranking list"),
        (b"\xff", "raw"),
    ],
)
def test_other_messages_are_not_empty_examples(tmp_path, small_sample, features, position, record, words):
    path = write(tmp_path / "a", [example({"n": [1] * (n % 2)}) for n in range(position)] + [record] * 8)
    with pytest.raises(Invalid, match=f"{words}.*not an Example"):
        rows_of(path, features)


def test_the_sample_is_spread_over_the_files(tmp_path, small_sample):
    paths = [
        write(tmp_path / f"{n:02}", [example({"n": [n]} | ({"last": [1]} if n == 39 else {}))] * 3) for n in range(40)
    ]
    assert "last" in tf.infer_features(paths)
    for names, size in (paths, 3), (paths[:1] * 9, 99):
        assert len(list(survey.sample(names, lambda path: [b""] * size, False))) == 16  # noqa: B023


def test_empty_files_and_empty_examples(tmp_path):
    assert tf.infer_features(write(tmp_path / "a", [])) == {} and rows_of(tmp_path / "a") == []
    assert rows_of(write(tmp_path / "b", [b""] * 9)) == [{}] * 9


@pytest.mark.filterwarnings("error")
def test_only_files_without_examples_are_left_out(tmp_path):
    write(tmp_path / "a", [example({"n": [1]})])
    (tmp_path / ".git").mkdir()
    for name in ".DS_Store", "README.md", "_SUCCESS":
        (tmp_path / name).write_text("Not a record.")
    assert rows_of(tmp_path) == [{"n": 1}]
    hidden = write(tmp_path / ".b", [example({"n": [2]})], "GZIP")
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"\.b is hidden, but holds records"):
        rows_of(tmp_path)
    os.remove(hidden)
    (tmp_path / "c.parquet").write_bytes(b"PAR1" * 9)
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"c.parquet is a Parquet table.*convert"):
        rows_of(tmp_path)
    with pytest.raises(tf.errors.DataLossError, match="is a Parquet table"):
        list(tf.data.TFRecordDataset(tmp_path / "c.parquet"))


@pytest.mark.parametrize("group_size", [1, 100])
def test_array_record_files(tmp_path, group_size):
    records = [example({"n": [n]}) for n in range(250)]
    path = write_array_record(tmp_path / "a", records[:200], group_size)
    write(tmp_path / "b", records[200:])
    write_array_record(tmp_path / "c", [])
    assert rows_of(tmp_path) == [{"n": n} for n in range(250)]
    batches = tf.read_examples(tmp_path).counted().shuffle(64, seed=0).batch(8)
    shares = [batches.distribute("keep", rank=rank, world_size=2) for rank in (0, 1)]
    for read in batches.workers(2), [*shares[0], *shares[1]]:
        assert sorted(n for batch in read for n in batch["n"].tolist()) == list(range(250))
    assert len(batches) == 32 and int(next(iter(tf.read_examples(path).skip(150)))["n"]) == 150
    with pytest.raises(tf.errors.DataLossError, match="ArrayRecord"):
        list(tf.data.TFRecordDataset(path))


@pytest.mark.parametrize("spoil", [lambda data: data[:-70_000], lambda data: data[:200] + b"?" + data[201:]])
def test_a_damaged_array_record_file_is_reported(tmp_path, spoil):
    path = Path(write_array_record(tmp_path / "a", [example({"n": [n]}) for n in range(20)]))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(tf.errors.DataLossError, match="cannot be read as an ArrayRecord"):
        rows_of(path, {"n": FixedLenFeature([], tf.int64)})


def test_defaults_for_files_of_other_programs(tmp_path, small_sample):
    full = {"n": [1], "pair": [0.5, 1.5], "tags": [b"a", b"b"]}
    path = write(tmp_path / "a", [example(full | {"tags": [b"a"]}), *[example(full)] * 40, example({"rare": [7]})])
    defaults = {"n": -1, "pair": 0, "tags": ["none"], "rare": 0}
    rows = list(map(plain, tf.read_examples(path, defaults=defaults)))
    assert rows[1] == full | {"n": 1, "rare": 0}
    assert rows[-1] == {"n": -1, "pair": [0, 0], "tags": [b"none"], "rare": 7}
    own = tf.read_examples(path, {"n": FixedLenFeature([], tf.int64)}, defaults={"n": 5})
    assert next(iter(own.batch(99)))["n"].tolist() == [1] * 41 + [5]
    with pytest.raises(ValueError, match="'pair' has a default"):
        tf.read_examples(path, {"n": FixedLenFeature([], tf.int64)}, defaults={"pair": 0})


def test_folders_patterns_and_urls(tmp_path, web):  # noqa: F811
    folder = tmp_path / "set[1]"
    paths = tf.write_examples([{"n": n} for n in range(4)], folder / "deep" / "train", 2)
    (folder / "info.json").write_text("{}")
    (folder / "loop").symlink_to(folder)
    expected = [{"n": n} for n in range(4)]
    assert rows_of(folder) == expected
    assert rows_of(tmp_path / "*" / "deep" / "train-*") == rows_of(tf.constant(paths)) == expected
    web.files["a"] = Path(paths[1]).read_bytes()
    assert rows_of(f"{web.url}/a") == expected[2:]
    with pytest.raises(tf.errors.NotFoundError, match="nothing-"):
        tf.read_examples(tmp_path / "nothing-*")
    with pytest.raises(TypeError, match="features must be a dict"):
        tf.read_examples(paths, ["n"])


def test_reading_under_workers_and_after_pickling(tmp_path):
    dataset = tf.read_examples(tf.write_examples([{"n": n} for n in range(40)], tmp_path / "a", 3)).batch(8)
    batches = DataLoader(pickle.loads(pickle.dumps(dataset)), batch_size=None, num_workers=2)
    assert torch.cat([batch["n"] for batch in batches]).tolist() == list(range(40))


def test_writing_and_indexing_behind_a_url(tmp_path):
    prefix = f"memory://{tmp_path.name}/set/a"
    paths = tf.write_examples(tf.data.Dataset.range(6).filter(lambda n: n > 0).map(lambda n: {"n": n}), prefix, 2)
    assert rows_of(f"memory://{tmp_path.name}") == [{"n": n} for n in range(1, 6)]
    records = tf.IndexedRecords([paths[1], write(tmp_path / "local", [b"here"]), paths[0]])
    assert records.__getitems__([-1, 2, 0]) == [example({"n": [3]}), b"here", example({"n": [4]})]
    with tf.io.gfile.GFile(paths[1], "wb") as file:
        file.write(bytes(100))
    with pytest.raises(tf.errors.DataLossError, match="record 1"):
        records[1]


def test_indexed_records(tmp_path, monkeypatch):
    expected = random_records(50, 300)
    for name, part in ("a", expected[:20]), ("b", []), ("c", expected[20:]):
        write(tmp_path / name, part)
    monkeypatch.chdir(tmp_path)
    records = tf.IndexedRecords(".")
    monkeypatch.chdir("/")
    assert list(records) == list(pickle.loads(pickle.dumps(records))) == expected
    assert records.__getitems__(torch.tensor([-1, 20, 19, 20, -50])) == [expected[n] for n in (-1, 20, 19, 20, 0)]
    assert records.__getitems__([]) == []
    for index in 50, -51, 2**70:
        with pytest.raises(IndexError, match="hold 50"):
            records[index]
    order = np.random.default_rng(0).permutation(50).tolist()
    loader = DataLoader(records, batch_size=8, sampler=order, num_workers=2)
    assert [record for batch in loader for record in batch] == [expected[n] for n in order]


@pytest.mark.parametrize("position", [20 + 9, 20 + 13])
def test_indexed_records_check_both_checksums(tmp_path, position):
    records, then = tf.IndexedRecords(write(tmp_path / "a", [b"abcd"] * 3)), (tmp_path / "a").stat()
    data = bytearray((tmp_path / "a").read_bytes())
    data[position] ^= 1
    (tmp_path / "a").write_bytes(data)
    os.utime(tmp_path / "a", ns=(then.st_atime_ns, then.st_mtime_ns))  # Decay leaves the time alone.
    assert records[0] == records[2] == b"abcd"
    with pytest.raises(tf.errors.DataLossError, match=r"record 1 .* at byte 20"):
        records[1]


def test_indexed_records_refuse_compressed_files(tmp_path):
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"compressed with GZIP.*--salvage"):
        tf.IndexedRecords(write(tmp_path / "a", [b"x"], "GZIP"))


def test_ignore_errors_passes_over_damage_in_the_sample(tmp_path):
    paths = tf.write_examples([{"id": n} for n in range(20)], tmp_path / "rows", num_shards=2)
    with open(paths[0], "r+b") as file:
        file.truncate(file.seek(0, 2) - 3)
    rows = tf.read_examples(paths)
    assert [int(row["id"]) for row in rows.ignore_errors()] == [*range(9), *range(10, 20)]
    with pytest.raises(tf.errors.DataLossError, match="record 9"):
        list(rows)
    (tmp_path / "nothing").write_bytes(b"These are not records at all.")
    with pytest.raises(tf.errors.DataLossError):
        tf.read_examples(tmp_path / "nothing")
