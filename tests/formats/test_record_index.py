"""Counts and offsets: when they are reused, and when they must not be."""

import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.record_files import flat, forget_indexes, random_records, until_error, write
from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records import index_store, record_index
from torchtfdata._formats.records.record_index import count_records, known_count, record_runs, write_index
from torchtfdata._formats.records.tfrecord import stream_records

RECORDS = [b"a", b"", b"ccc"]
# What write_index wrote for RECORDS in format version 1.
STORED_INDEX = bytes.fromhex(
    "544652494e4445580100000000000000030000000000000054ef86f5034abc624a8c762071ce26661d6b5489"
    "110000001000000013000000a6ae7fd2"
)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch, isolated):
    monkeypatch.setenv("TORCHTFDATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index_store, "WORTH_STORING_BYTES", 0)


def outline(path):
    return [(run.first, run.bounds.tolist()) for run in record_runs(path)]


def text_index(path, lengths):
    sizes = np.array(lengths) + 16
    Path(path).write_text("".join(f"{end - size} {size}\n" for size, end in zip(sizes, sizes.cumsum())))


def test_runs_are_the_same_scanned_or_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(record_index, "RUN_RECORDS", 50)
    monkeypatch.setattr(record_index, "_FIRST_RUN_BYTES", 100_000)
    records = random_records(40, 60_000) + random_records(500, 30)
    path = write(tmp_path / "r", records)
    assert 1 < len(next(record_runs(path))) < 10 and known_count(path, "") is None
    scanned = outline(path)
    forget_indexes()
    assert known_count(path, "") == 540 and outline(path) == scanned
    assert flat(np.diff(bounds) - 16 for _, bounds in scanned) == list(map(len, records))
    assert max(len(bounds) for _, bounds in scanned) == 51


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_a_count_lasts_until_the_file_changes(tmp_path, compression):
    path, empty = write(tmp_path / "r", [b"", b""], compression), write(tmp_path / "e", [], compression)
    assert count_records([path, empty, path], None) == [2, 0, 2]
    forget_indexes()
    assert known_count(path, compression) == known_count(path, None) == 2
    assert known_count(path, "" if compression else "GZIP") is None
    before = os.stat(path)
    write(path, [bytes(16)], compression)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert known_count(path, None) is None and count_records([path], compression) == [1]


def test_a_damaged_file_has_no_count(tmp_path):
    path = write(tmp_path / "r", RECORDS)
    os.truncate(path, 40)
    with pytest.raises(tf.errors.DataLossError, match="record 2"):
        count_records([path, write(tmp_path / "good", RECORDS)], None)
    assert known_count(path, None) is None and known_count(tmp_path / "missing", None) is None


def test_a_cache_that_is_damaged_or_cannot_be_written(tmp_path, monkeypatch):
    path = write(tmp_path / "r", RECORDS)
    expected = outline(path)
    (stored,) = (tmp_path / "cache").glob("*/*")
    content = stored.read_bytes()
    for offset in range(len(content)):
        for damaged in (content[:offset], content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]):
            stored.write_bytes(damaged)
            forget_indexes()
            assert outline(path) == expected
    monkeypatch.setenv("TORCHTFDATA_CACHE", f"{path}/below-a-file")
    forget_indexes()
    assert count_records([path], "") == [3] and outline(path) == expected


def test_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(index_store, "MEMORY_BYTES", 5000)
    forget_indexes()
    paths = [write(tmp_path / str(count), [b""] * count) for count in (100, 200, 300, 1000)]
    assert count_records(paths, "") == [100, 200, 300, 1000] and index_store._memory.size <= 5000
    assert sum(map(len, record_runs(paths[-1]))) == 1000


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_many_processes_scan_once(tmp_path, monkeypatch):
    path, build = write(tmp_path / "r", RECORDS, "GZIP"), record_index._build

    def slow_build(*args):
        (tmp_path / f"scanned-{os.getpid()}").touch()
        time.sleep(0.2)
        return build(*args)

    monkeypatch.setattr(record_index, "_build", slow_build)
    children = [multiprocessing.get_context("fork").Process(target=count_records, args=([path], None)) for _ in "abc"]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 3 and len(list(tmp_path.glob("scanned-*"))) == 1


def test_the_stored_format(tmp_path):
    path = write(tmp_path / "r", RECORDS)
    (tmp_path / ".r.index").write_bytes(STORED_INDEX)
    assert known_count(path, "") == 3 and outline(path) == [(0, [0, 17, 33, 52])]
    assert Path(write_index(path)).read_bytes() == STORED_INDEX


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_an_index_beside_the_data_serves_copies_but_not_other_content(tmp_path, compression):
    (tmp_path / "a").mkdir()
    write_index(write(tmp_path / "a" / "r", RECORDS, compression))
    path = (tmp_path / "a").rename(tmp_path / "b") / "r"
    os.utime(path, (0, 0))
    assert known_count(path, None) == 3
    write(path, [bytes(36)], compression)
    assert known_count(path, None) is None


@pytest.mark.parametrize("name", ["r.tfrecord.idx", "r.idx", "r.index", "r.tfindex"])
def test_text_indexes(tmp_path, name):
    path = write(tmp_path / "r.tfrecord", RECORDS)
    for stale in ([1, 0], [1, 0, 3, 0], [36], [3, 0, 1]):
        text_index(tmp_path / name, stale)
        assert known_count(path, "") is None
    for nonsense in ("", "0 17\n17", "0 x\n", "0 99999999999999999999999\n", "0 17 3\n", "0 -5\n-5 57\n"):
        (tmp_path / name).write_text(nonsense)
        assert known_count(path, "") is None
    text_index(tmp_path / name, [1, 0, 3])
    assert known_count(path, "") == 3 and flat(stream_records(path, "", 2)) == [b"ccc"]


def test_a_stale_index_that_passes_the_sample_ends_in_an_error(tmp_path):
    path = write(tmp_path / "r", [b""] * 100)
    text_index(tmp_path / "r.idx", [0, 16, *[0] * 97])
    (run,) = record_runs(path)
    assert "index" in str(record_index.read_records([run], np.zeros(99, np.int64), np.arange(99))[1][1])
    assert "lists 99 records" in until_error(stream_records(path, "", 1))[1]


@pytest.mark.parametrize("found_by", ["reading", "counting"])
def test_a_long_index_is_never_held_whole(tmp_path, monkeypatch, found_by):
    monkeypatch.setattr(record_index, "RUN_RECORDS", 50)
    monkeypatch.setattr(record_index, "_SCAN_BYTES", 500)
    monkeypatch.setattr(index_store, "MOST_HELD_RECORDS", 100)
    monkeypatch.setattr(index_store, "_PIECE_BYTES", 120)
    records = random_records(540, 30)
    path = write(tmp_path / "r", records)
    forget_indexes()
    outline(path) if found_by == "reading" else count_records([path], None)
    (stored,) = (tmp_path / "cache").glob("*/" + "[0-9a-f]" * 32)
    content = stored.read_bytes()
    assert content == index_store.encode(record_index._build(path, ""), files.fingerprint(path))
    with monkeypatch.context() as patch:
        patch.delattr(record_index, "_scanned")
        runs = record_runs(path)
        first = next(runs)
        stored.unlink()
        expected = [(run.first, run.bounds.tolist()) for run in (first, *runs)]
    assert flat(np.diff(bounds) - 16 for _, bounds in expected) == list(map(len, records))
    assert index_store._memory.size < 1000
    for damaged in (content[:-1], content + b"x", content[:-9] + b"\xff" + content[-8:]):
        stored.write_bytes(damaged)
        assert outline(path) == expected
    monkeypatch.setenv("TORCHTFDATA_CACHE", f"{path}/below-a-file")
    assert outline(path) == expected and known_count(path, "") == 540
