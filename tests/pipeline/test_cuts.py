"""Where the cut goes in real pipelines, what is said when it cannot, and what a reader among many ranks looks at."""

import itertools
import os
import random
import re

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D, flat, interleaved, parse, plain, write_shards
from torchtfdata._formats.records import record_index
from torchtfdata._pipeline.stages.turns import interleaved_places

pytestmark = pytest.mark.filterwarnings("ignore:Each of the")


@pytest.fixture
def records(tmp_path):
    return tf.data.TFRecordDataset(write_shards(tmp_path, (9, 0, 30, 4), "GZIP")[0], num_parallel_reads=2)


def shares(build, ranks, remainder="drop"):
    return [build().distribute(remainder, rank=rank, world_size=ranks) for rank in range(ranks)]


def test_places_in_an_interleave_follow_from_the_lengths():
    rng = random.Random(0)
    for _ in range(300):
        sizes = [rng.choice([0, 1, 2, 3, 6, 17]) for _ in range(rng.randint(0, 9))]
        cycle, block = rng.choice([1, 2, 4, 20]), rng.choice([1, 2, 3])
        order = interleaved([[(n, row) for row in range(size)] for n, size in enumerate(sizes)], cycle, block)
        inners, rows = np.array(order, np.int64).reshape(-1, 2).T
        places = interleaved_places(np.array(sizes, np.int64), cycle, block, inners, rows)
        assert places.tolist() == list(range(sum(sizes))), (sizes, cycle, block)


def test_readers_number_episodes_as_one_process_does(records):
    pairs = records.enumerate(5).map(lambda n, record: tf.stack([n, parse(record)])).shuffle(9)
    assert "contiguous ranges" in pairs.explain(num_workers=3)
    assert sorted(plain(pairs.workers(3))) == sorted(plain(pairs))
    assert sorted(itertools.chain(*map(plain, shares(lambda: pairs, 4, "keep")))) == sorted(plain(pairs))


def test_enumerate_does_not_make_a_dataset_endless(records):
    frames = records.enumerate().map(lambda n, _: tf.range(n)).unbatch().shuffle(9).batch(4, True)
    assert {len(plain(share)) for share in shares(lambda: frames, 3)} == {len(plain(frames)) // 3}
    mixed = records.map(parse).enumerate().shuffle(50)
    held_out, train = mixed.take(20), mixed.skip(20)
    assert sorted(n for n, _ in plain(held_out) + plain(train)) == list(range(43))


def test_batches_of_batches_are_cut_early(records):
    twice = records.shuffle(9).map(parse).batch(3, True).batch(2, True)
    parts = shares(lambda: twice, 3)
    assert re.search(r"-- cut.*\nShuffle", parts[0].explain())
    numbers = [flat(plain(part)) for part in parts]
    assert (list(map(len, numbers)), len(set(flat(numbers)))) == ([12] * 3, 36)
    endless = records.repeat().shuffle(9).map(parse).batch(3).batch(2)
    assert re.search(r"-- cut.*\nTFRecord", endless.explain(num_workers=2))
    assert {batch.shape for batch in endless.workers(2).take(30)} == {(2, 3)}


@pytest.mark.parametrize(
    ("holding", "named"),
    [
        (lambda ds: ds.take(30), r"Take\(size=30\)"),
        (lambda ds: ds.filter(lambda _: True).enumerate().map(lambda _, record: record), "enumerate"),
        (lambda ds: ds.enumerate().map(lambda _, record: record).ignore_errors(), "enumerate"),
        (lambda ds: ds.filter(lambda _: True), r"Filter\(.*\)"),
    ],
)
def test_the_message_names_the_stage_that_holds_the_cut(records, holding, named):
    place = f"{re.escape(__file__)}:{holding.__code__.co_firstlineno}"
    with pytest.warns(UserWarning, match=f"but for {named} at {place}"):
        holding(records).shuffle(9).distribute("drop", rank=0, world_size=2)


@pytest.fixture
def indexed(tmp_path):
    paths, _ = write_shards(tmp_path, [n % 5 + 2 for n in range(40)])
    for path in paths[:-1]:
        record_index.write_index(path)
    return paths


@pytest.mark.parametrize(
    "read",
    [
        tf.data.TFRecordDataset,
        lambda paths: D.list_files(paths).interleave(lambda path: tf.data.TFRecordDataset(path).prefetch(1), 3),
    ],
)
def test_a_rank_among_many_counts_from_the_indexes(indexed, read, monkeypatch):
    counted, count = set(), record_index.count_records
    monkeypatch.setattr(record_index, "count_records", lambda paths, kind: counted.update(paths) or count(paths, kind))
    first, *others = shares(lambda: read(indexed).shuffle(5).map(parse), 80)
    numbers = plain(first)
    assert indexed[-1] in counted and len(counted) <= 3
    assert sorted(numbers + flat(plain(others))) == list(range(160))


def test_datasets_that_are_not_just_their_files_are_counted_one_by_one(indexed):
    names = D.from_tensor_slices(indexed)
    dataset = names.interleave(lambda path: tf.data.TFRecordDataset(path).take(2), 3).shuffle(5).map(parse)
    assert sorted(flat(plain(shares(lambda: dataset, 80)))) == sorted(plain(dataset))


def test_a_rank_among_many_notices_that_its_later_file_has_changed(tmp_path):
    paths, _ = write_shards(tmp_path, [1] * 650)
    options = tf.data.Options()
    options.deterministic = False
    iterator = iter(shares(lambda: tf.data.TFRecordDataset(paths).with_options(options), 65, "keep")[0])
    next(iterator)
    with open(paths[9], "ab") as file:
        file.write(b"more")
    os.utime(paths[9], (0, 0))
    with pytest.raises(tf.errors.DataLossError, match=r"part-009.*while it was being read"):
        list(iterator)
