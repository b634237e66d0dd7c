"""Framing, damage and compression, by streaming and by position."""

import collections
import gzip
import itertools
import os
import random
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.record_files import both_paths, flat, random_records, until_error, write  # noqa: F401
from torchtfdata._formats import native
from torchtfdata._formats.filesystems import files, partials
from torchtfdata._formats.records import framing, record_index
from torchtfdata._formats.records.record_index import count_records, read_records, record_runs
from torchtfdata._formats.records.tfrecord import detect_compression, stream_records

pytestmark = pytest.mark.usefixtures("both_paths")

RECORDS = [b"first", b"", b"x" * 100, b"last"]
CONTENT = b"".join(map(framing.frame, RECORDS))
BOUNDS = [0, 21, 37, 153, 173]


def by_position(path):
    for run in record_runs(path):
        records, failures = read_records([run], np.zeros(len(run), np.int64), np.arange(len(run)))
        for row, record in enumerate(records):
            if row in failures:
                raise failures[row]
            yield bytes(record)


def by_stream(path, compression=""):
    return (record for records in stream_records(path, compression) for record in records)


def header(length):
    return struct.pack("<QI", length, framing.checksum(struct.pack("<Q", length)))


@pytest.mark.parametrize("read", [by_stream, by_position])
def test_records_of_every_size_pass_the_checksums(tmp_path, read):
    draw = random.Random(0)
    records = [draw.randbytes(size) for size in (*range(420), 6143, 6144, 6145, 20_000, 2_500_000, 3)]
    assert list(read(write(tmp_path / "r", records))) == records


@pytest.mark.parametrize("read", [by_stream, by_position])
def test_every_flipped_bit_and_cut_is_found(tmp_path, read):
    for offset in range(len(CONTENT)):
        number = int(np.searchsorted(BOUNDS, offset, "right")) - 1
        flipped = bytearray(CONTENT)
        flipped[offset] ^= 1 << offset % 8
        for cause, content in ("checksum", flipped), ("cut short", CONTENT[:offset]):
            if len(content) in BOUNDS[:-1]:
                continue
            path = tmp_path / f"{offset}{cause[:2]}"
            path.write_bytes(content)
            seen, message = until_error(read(path))
            assert seen == RECORDS[:number]
            assert message.startswith(f"{path}: record {number} (counting from 0) at byte {BOUNDS[number]} ")
            assert cause in message and "ignore_errors" in message


@pytest.mark.parametrize("read", [by_stream, by_position])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>Not found</html>", "web page"),
        (gzip.compress(CONTENT), 'compression_type="GZIP"'),
        (zlib.compress(CONTENT), 'compression_type="ZLIB"'),
        (b"some text, which is no record", "not a TFRecord file"),
        (CONTENT + header(2**31 - 1) + bytes(99), "only 99 remain"),
        (CONTENT + header(2**31) + bytes(99), "2 GiB"),
        (CONTENT + header(2**64 - 8) + bytes(99), "2 GiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named_and_nothing_large_is_allocated(tmp_path, read, content, words):
    (tmp_path / "r").write_bytes(content)
    tracemalloc.start()
    message = until_error(read(tmp_path / "r"))[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert words in message and peak < 4 << 20


def test_a_compression_that_is_not_the_files(tmp_path):
    for actual, given in ("", "GZIP"), ("GZIP", "ZLIB"), ("ZLIB", "GZIP"):
        assert (
            f'compression_type="{actual}"' in until_error(by_stream(write(tmp_path / "r", RECORDS, actual), given))[1]
        )
    (tmp_path / "r").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in until_error(by_stream(tmp_path / "r", "GZIP"))[1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="BZIP2"):
        list(by_stream(tmp_path / "r", "BZIP2"))


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_every_cut_of_a_compressed_file_is_found(tmp_path, compression):
    content = Path(write(tmp_path / "r", RECORDS, compression)).read_bytes()
    for size in range(1, len(content)):
        (tmp_path / "r").write_bytes(content[:size])
        seen, message = until_error(by_stream(tmp_path / "r", compression))
        assert seen == RECORDS[: len(seen)] and f"record {len(seen)} " in message and "cut short" in message
    assert seen == RECORDS


def test_the_records_before_damage_in_a_gzip_stream_are_delivered(tmp_path):
    good = gzip.compress(CONTENT)
    for content in (good + b"garbage after it", good[:-8] + bytes(8), good + good[:10] + b"\xff" * 9):
        (tmp_path / "r").write_bytes(content)
        seen, message = until_error(by_stream(tmp_path / "r", "GZIP"))
        assert seen == RECORDS and "damaged" in message
        with files.open_decompressed(tmp_path / "r", "GZIP") as file:
            assert file.read(9999) == CONTENT
            for _ in range(2):
                with pytest.raises(tf.errors.DataLossError):
                    file.read(1)


def test_gzip_members_of_any_size(tmp_path):
    records = [*random_records(300, 3000), bytes(5_000_000), b"end"]
    content = b"".join(map(framing.frame, records))
    cuts = [0, 0, 7, 300_000, 300_001, 300_001 + 2**20, len(content)]
    (tmp_path / "r").write_bytes(
        b"".join(gzip.compress(content[a:b], 1) for a, b in itertools.pairwise(cuts)) + bytes(9)
    )
    assert list(by_stream(tmp_path / "r", None)) == records


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78, 0x0178])
def test_a_first_length_that_looks_like_a_magic_number(tmp_path, length):
    assert detect_compression(write(tmp_path / "r", [bytes(length)])) == ""


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_ranges_with_and_without_an_index(tmp_path, compression):
    path = write(tmp_path / "r", RECORDS, compression)
    for _ in range(2):
        for start in range(6):
            for stop in (None, *range(6)):
                assert flat(stream_records(path, compression, start, stop=stop)) == RECORDS[start:stop]
        assert count_records([path], None) == [4]


def test_reading_in_any_order_from_many_threads(tmp_path):
    contents = [random_records(300, largest, largest) for largest in (10, 900, 20_000)]
    runs = [next(record_runs(write(tmp_path / str(i), records))) for i, records in enumerate(contents)]

    def check(count):
        which, index = np.random.default_rng(count).integers(0, [[3], [300]], (2, count))
        records, failures = read_records(runs, which, index)
        assert not failures and records.flat_list() == [contents[a][b] for a, b in zip(which, index)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [0, 1, 2, 30, 200, 1500]))


def test_blocks_kept_for_a_shuffle_are_bounded_and_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(record_index, "_BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(record_index, "_KEPT_BLOCKS", 4)
    monkeypatch.setattr(record_index, "_block_ages", collections.deque())
    records = random_records(4000, 40)
    with open(path := write(tmp_path / "r", records), "r+b") as file:
        file.seek(sum(len(record) + 16 for record in records[:3900]) - 1)
        file.write(b"!")
    (run,) = record_runs(path)
    for index in np.random.default_rng(0).permutation(4000).reshape(5, -1):
        found, failures = read_records([run], np.zeros_like(index), index)
        assert found.flat_list() == [b"" if i == 3899 else records[i] for i in index]
        assert index[list(failures)].tolist() == [3899] * (3899 in index) and len(run.blocks) == 4


def test_a_file_that_changes_after_its_scan_fails_and_spares_the_others(tmp_path):
    runs = [next(record_runs(write(tmp_path / name, RECORDS))) for name in "abcd"]
    os.truncate(tmp_path / "a", 160)
    os.remove(tmp_path / "b")
    write(tmp_path / "c", RECORDS[::-1])
    records, failures = read_records(runs, np.array([3, 2, 1, 0, 0]), np.array([0, 0, 0, 3, 2]))
    assert records.flat_list() == [b"first", b"", b"", b"", b""]
    assert all("while it was being read" in str(failures[row]) for row in (1, 3, 4))
    assert isinstance(failures[2], tf.errors.NotFoundError) and len(failures) == 4


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("read", [by_stream, by_position])
def test_a_pipe_or_folder_is_not_taken_for_an_empty_file(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path):
        assert until_error(read(path), tf.errors.FailedPreconditionError)[0] == []


def test_a_writer_that_is_dropped_completes_its_file(tmp_path):
    tf.io.TFRecordWriter(tmp_path / "r", "GZIP").write(b"one")
    assert list(tf.compat.v1.io.tf_record_iterator(tmp_path / "r")) == [b"one"]


def test_an_atomic_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_bytes(b"old")
    with pytest.raises(KeyError), partials.atomic_write(tmp_path / "f") as file:
        file.write(b"new")
        raise KeyError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_missing_extension_is_mentioned_once(monkeypatch):
    monkeypatch.delenv("TORCHTFDATA_NO_NATIVE", raising=False)
    monkeypatch.setattr(native, "_warned", False)
    with pytest.warns(RuntimeWarning, match="slower") as caught:
        assert native.load("unbuilt") is native.load("another") is None
    assert len(caught) == 1
    monkeypatch.setenv("TORCHTFDATA_NO_NATIVE", "1")
    assert native.load("records") is None
