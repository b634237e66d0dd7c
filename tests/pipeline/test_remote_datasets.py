"""Datasets on an S3 server on loopback: what readers fetch, together, in an epoch."""

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D, flat, plain
from tests.support.servers import s3, s3_server  # noqa: F401

SIZES, RECORD_BYTES = (900, 60, 0, 700, 400), 10_000


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_two_ranks_of_two_workers_fetch_the_data_about_once(s3, compression, record_property):  # noqa: F811
    random, number, stored = np.random.default_rng(0), 0, 0
    for shard, size in enumerate(SIZES * 3):
        with tf.io.TFRecordWriter(f"{s3.url}/part-{shard:02d}", compression) as writer:
            for _ in range(size // 3):
                writer.write(np.int64(number).tobytes() + random.bytes(RECORD_BYTES))
                number += 1
        stored += tf.io.gfile.stat(f"{s3.url}/part-{shard:02d}").length

    def share(rank):
        records = D.list_files(f"{s3.url}/part-*").interleave(tf.data.TFRecordDataset, 2).shuffle(100)
        numbers = records.map(lambda record: tf.io.decode_raw(record, tf.int64, fixed_length=8)[0])
        return numbers.batch(16).distribute("pad", rank=rank, world_size=2).workers(2)

    shares = [share(rank) for rank in range(2)]
    plain(shares)  # Counts the records.
    before = s3.served
    first, second = plain(shares)
    assert len(first) == len(second)
    assert set(flat([first, second])) == set(range(number))
    record_property("fetched", (s3.served - before) / stored)
    assert s3.served - before <= 1.3 * stored
