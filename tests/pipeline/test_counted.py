"""`counted()`."""

import pytest

import torchtfdata as tf
from tests.support.record_files import write

D = tf.data.Dataset


def shards(folder, compression=""):
    return [write(folder / f"part-{n}", [b"%d" % i for i in range(n, 50, 3)], compression) for n in range(3)]


def numbers(dataset):
    return [int(item) for batch in dataset for item in batch.tolist()]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_the_length_is_exact_with_workers_and_ranks(tmp_path, compression):
    records = tf.data.TFRecordDataset(shards(tmp_path, compression))
    with pytest.raises(TypeError, match="counted"):
        len(records)
    assert list(records.counted()) == list(records)
    for batches in records.counted().shuffle(10).batch(8), records.shuffle(10).batch(8).prefetch(1).counted():
        read = list(batches.workers(2))
        assert len(batches) == len(read) == 7 and sorted(numbers(read)) == list(range(50))
        ranks = [batches.distribute("keep", rank=rank, world_size=2) for rank in (0, 1)]
        read = [list(own) for own in ranks]
        assert list(map(len, ranks)) == list(map(len, read)) and sorted(numbers(read[0] + read[1])) == list(range(50))


@pytest.mark.filterwarnings("error:Each of the")
def test_workers_still_divide_compressed_files(tmp_path):
    records = tf.data.TFRecordDataset(shards(tmp_path, "GZIP")).counted().shuffle(10)
    assert sorted(numbers(records.batch(8).workers(2))) == list(range(50))
    assert set(numbers(records.repeat().batch(8).workers(2).take(40))) == set(range(50))


def test_files_behind_an_interleave(tmp_path):
    shards(tmp_path)
    names = D.list_files(str(tmp_path / "part-*"))
    assert len(names.interleave(tf.data.TFRecordDataset).repeat(2).counted()) == 100
    with pytest.raises(TypeError, match="other files in each epoch"):
        names.take(2).interleave(tf.data.TFRecordDataset).counted()


def test_what_cannot_be_counted_is_named(tmp_path):
    records = tf.data.TFRecordDataset(shards(tmp_path))
    with pytest.raises(TypeError, match=r"Filter.*test_counted.py"):
        records.filter(lambda record: record != b"1").batch(2).counted()
    with pytest.raises(TypeError, match="before distribute"):
        records.distribute("keep", rank=0, world_size=2).counted()


def test_a_count_that_has_gone_stale_is_an_error(tmp_path):
    paths = shards(tmp_path)
    records = tf.data.TFRecordDataset(paths).counted()
    write(tmp_path / "part-0", [b"0"])
    with pytest.raises(tf.errors.FailedPreconditionError, match="found 50 elements, but now there are 34"):
        list(records)
