"""What reading records holds in memory follows from their bytes."""

import os
import tracemalloc

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.record_files import write
from torchtfdata._formats.records import record_index
from torchtfdata._pipeline.blocks.blocks import GRAIN_BYTES
from torchtfdata._pipeline.blocks.tables import grain_among

SMALL, LARGE = [bytes(100)] * 3000, [bytes(2 << 20)] * 4


@pytest.mark.parametrize("layout", ["a file of each", "one file"])
def test_chunks_of_uneven_records(tmp_path, monkeypatch, layout):
    if layout == "one file":
        dataset = tf.data.TFRecordDataset(write(tmp_path / "both", SMALL * 20 + LARGE * 12)).skip(59_990)
    else:
        paths = [write(tmp_path / "small", SMALL[:300])] + [write(tmp_path / "large", LARGE)] * 12
        dataset = tf.data.TFRecordDataset(paths).shuffle(1000, seed=1)
    read, chunks = record_index.read_records, []

    def measured(*arguments):
        records, failures = read(*arguments)
        chunks.append(sum(map(len, records.flat_list())))
        return records, failures

    monkeypatch.setattr(record_index, "read_records", measured)
    lengths = np.concatenate([batch.numpy() for batch in dataset.map(tf.strings.length).batch(64)])
    assert (lengths > 100).sum() == 48 and max(chunks) <= 2 * GRAIN_BYTES


def test_one_large_record_does_not_make_all_chunks_small():
    assert grain_among(np.array([100] * 30_000 + [2 * GRAIN_BYTES] + [100] * 30_000)) > 10_000


def test_many_open_gzip_files_hold_about_a_megabyte_each(tmp_path):
    path = write(tmp_path / "shard", [os.urandom(50) * 20 for _ in range(8000)], "GZIP")
    iterator = iter(tf.data.TFRecordDataset([path] * 100, num_parallel_reads=100).batch(100).with_options(one_thread()))
    tracemalloc.start()
    try:
        next(iterator)
        assert tracemalloc.get_traced_memory()[0] < 100e6
    finally:
        tracemalloc.stop()


def one_thread():
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    return options
