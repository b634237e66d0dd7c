"""save, load, cache(filename) and snapshot: round trips, damage, kills, several writers, and keys."""

import collections
import itertools
import multiprocessing
import os
import pathlib
import signal
import types

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.parity.run import describe
from torchtfdata._values import dtypes

Dataset = tf.data.Dataset
P = collections.namedtuple("P", "a b")
SAMPLES = pathlib.Path(__file__).parents[1] / "samples"


def ints(ds):
    return [int(x) for x in ds]


def assorted():
    """What the samples hold."""

    def element(i):
        pair = P(tf.sparse.from_dense([i, 0, 1]), tf.ragged.range([i, 1]))
        return {"n": i, "t": (tf.strings.as_string(i), tf.fill([i], 0.5)), "p": pair, "z": None}

    return Dataset.range(5).map(element)


def in_processes(*functions):
    processes = [multiprocessing.get_context("fork").Process(target=function) for function in functions]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


@pytest.mark.parametrize("sample", ["saved_v1", "saved_by_tensorflow/plain", "saved_by_tensorflow/gzip"])
def test_samples_stay_readable(sample):
    loaded = Dataset.load(SAMPLES / sample)
    assert len(loaded) == 5
    assert describe(loaded, tf) == describe(assorted(), tf)


def test_other_files_of_tensorflow(tmp_path):
    assert ints(Dataset.load(SAMPLES / "saved_by_tensorflow/shards")) == list(range(7))
    with pytest.raises(tf.errors.UnimplementedError, match="TensorFlow with Snappy"):
        Dataset.load(SAMPLES / "saved_by_tensorflow/snappy")
    for name in ("c.index", "c.data-00000-of-00001"):
        (tmp_path / name).touch()
    with pytest.raises(tf.errors.UnimplementedError, match="written by TensorFlow"):
        Dataset.range(2).cache(tmp_path / "c")


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
@pytest.mark.parametrize("remote", [False, True])
def test_round_trip(tmp_path, compression, remote):
    path = f"memory://{tmp_path.name}" if remote else tmp_path
    assorted().save(path, compression, shard_func=lambda row: row["n"] % 2)
    assert describe(Dataset.load(path), tf) == describe(assorted(), tf)
    for _ in range(2):
        cached = assorted().cache(f"{path}/cache")
        assert describe(cached, tf) == describe(assorted(), tf)
    assert type(next(iter(cached))["p"]) is P


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
@pytest.mark.parametrize("shapes", [[(), ()], [(2, 3), (2, 3)], [(0,), (0,)], [(1, 2), (3, 2)], [(2, 1), (), (0, 3)]])
def test_every_dtype_and_shape(tmp_path, dtype, shapes):
    arrays = [np.arange(np.prod(shape, dtype=int)).reshape(shape) for shape in shapes * 2]
    values = [tf.strings.as_string(a) if dtype is tf.string else tf.cast(a, dtype) for a in arrays]
    tf.data.experimental.from_list(values).save(tmp_path)
    for value, loaded in itertools.zip_longest(values, Dataset.load(tmp_path)):
        assert (loaded.dtype, tuple(loaded.shape)) == (value.dtype, tuple(value.shape))
        assert loaded == value if isinstance(value, bytes) else loaded.tolist() == value.tolist()


@pytest.mark.filterwarnings("ignore:Each of the 2 workers repeats")  # One compressed file cannot be divided.
@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("shards", [1, 3])
def test_workers_and_resume(tmp_path, compression, shards):
    Dataset.range(3000).save(tmp_path, compression, lambda x: x % shards)
    loaded = Dataset.load(tmp_path)
    assert ints(loaded.skip(2990)) == list(range(2990, 3000))
    batches = loaded.shuffle(500).batch(100)
    assert sorted(torch.cat(list(batches.workers(2))).tolist()) == list(range(3000))
    first, second = iter(batches), iter(batches)
    next(first)
    second.load_state_dict(first.state_dict())
    assert torch.equal(torch.cat(list(first)), torch.cat(list(second)))


@pytest.mark.parametrize("method", ["cache", "snapshot"])
def test_workers_fill_a_cache_once(tmp_path, method):
    ds = getattr(Dataset.range(50).shuffle(50).map(lambda x: P(x, -x)), method)(tmp_path / "c").workers(2)
    epochs = [[int(pair.a) for pair in ds] for _ in range(2)]
    assert epochs[0] == epochs[1] and sorted(epochs[0]) == list(range(50))
    assert sorted(path.suffix for path in tmp_path.rglob("*.*")) == [".json", ".records"]


def test_ranks_have_their_own_cache(tmp_path):
    for rank in (0, 1, 0):
        share = Dataset.range(4).distribute("keep", rank=rank, world_size=2)
        assert ints(share.cache(tmp_path / "c")) == [rank, rank + 2]


def test_damage_is_reported(tmp_path):
    Dataset.range(4).save(tmp_path)
    (shard,), manifest = tmp_path.glob("*.records"), tmp_path / "dataset.manifest.json"
    data = shard.read_bytes()
    for damaged in (data[: len(data) // 2], data[:-1], data[:14] + b"\xff" + data[15:]):
        shard.write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError):
            list(Dataset.load(tmp_path))
    Dataset.range(4).save(tmp_path)
    assert ints(Dataset.load(tmp_path)) == [0, 1, 2, 3]
    text = manifest.read_text()
    manifest.write_text(text.replace('"elements": 4', '"elements": 3'))
    with pytest.raises(tf.errors.DataLossError, match="checksum"):
        Dataset.load(tmp_path)
    manifest.write_text(text.replace('"version": 1', '"version": 2'))
    with pytest.raises(tf.errors.UnimplementedError, match="upgrade"):
        Dataset.load(tmp_path)


@pytest.mark.parametrize("write", [Dataset.save, lambda ds, path: list(ds.cache(path / "dataset"))])
def test_killed_writer_leaves_nothing_complete(tmp_path, write):
    doomed = Dataset.range(9).map(lambda x: os.kill(os.getpid(), signal.SIGKILL) if x == 5 else x)
    assert in_processes(lambda: write(doomed, tmp_path)) == [-signal.SIGKILL]
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]
    with pytest.raises(tf.errors.NotFoundError):
        Dataset.load(tmp_path)
    write(Dataset.range(9), tmp_path)
    assert ints(Dataset.load(tmp_path)) == list(range(9))
    assert not list(tmp_path.glob("*.partial"))


def test_several_writers_at_once(tmp_path):
    def save_and_load():
        for _ in range(5):
            Dataset.range(500).save(tmp_path, shard_func=lambda x: x % 2)
            assert ints(Dataset.load(tmp_path)) == list(range(500))

    assert in_processes(*[save_and_load] * 3) == [0, 0, 0]


def test_what_cannot_be_stored(tmp_path):
    with pytest.raises(TypeError, match="only tensors"):
        Dataset.range(4).window(2).save(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError, match="without end"):
        Dataset.counter().save(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(Dataset.from_tensor_slices(["1", "x"]).map(tf.strings.to_number).cache(tmp_path / "c"))
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:The snapshot")
def test_snapshot_follows_constants_objects_and_files(tmp_path):
    words = tmp_path / "words"

    def lengths(offset, config, table):
        def measure(line):
            return tf.strings.length(line) + offset + config.extra + table[0]

        return ints(tf.data.TextLineDataset(str(words)).map(measure).snapshot(tmp_path / "s"))

    variants = [(0, 0, 0), (1, 0, 0), (0, 2, 0), (0, 0, 3)] * 2
    for text, (offset, extra, entry) in itertools.product(("a", "abc"), variants):
        if not words.exists() or words.read_text() != text:
            words.write_text(text)
        found = lengths(offset, types.SimpleNamespace(extra=extra), tf.constant([entry]))
        assert found == [len(text) + offset + extra + entry]
    assert len(list(tmp_path.glob("s/*.json"))) == 4


def test_snapshot_is_not_computed_again(tmp_path, capsys):
    for _ in range(2):
        assert ints(Dataset.range(3).map(lambda x: print("called") or x).snapshot(tmp_path)) == [0, 1, 2]
    assert capsys.readouterr().out.count("called") == 3


@pytest.mark.filterwarnings("ignore:The cache")
def test_a_cache_follows_its_pipeline_and_the_files_that_it_reads(tmp_path):
    def cached(factor):
        names = Dataset.from_tensor_slices(["size"])
        sizes = names.map(lambda name: tf.strings.to_number(tf.io.read_file(f"{tmp_path}/" + name), tf.int32) * factor)
        return ints(sizes.cache(tmp_path / "c"))

    for size, factor in [(1, 1), (1, 2), (30, 2), (30, 2)]:
        (tmp_path / "size").write_text(str(size))
        assert cached(factor) == [size * factor]
    assert len(list(tmp_path.glob("c.*"))) == 2
    (tmp_path / "size").unlink()
    assert cached(2) == [60]
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"only copy of .*size"):
        cached(3)


@pytest.mark.filterwarnings("ignore:The cache")
@pytest.mark.parametrize("seed_with", [tf.random.set_seed, torch.manual_seed])
def test_a_cache_follows_the_seed_only_if_something_draws(seed_with, tmp_path):
    def cached(seed, function):
        tf.random.set_seed(None)
        seed_with(seed)
        dataset = Dataset.range(20).map(function).cache(tmp_path / "c")
        return ints(dataset), (tmp_path / "c.manifest.json").read_text()

    def noisy(x):
        return tf.random.uniform([], 0, 1000, tf.int64)

    assert cached(1, abs) == cached(2, abs)
    assert cached(1, noisy) == cached(1, noisy) != cached(2, noisy)


def test_a_cache_follows_a_folder_that_a_generator_lists(tmp_path):
    def cached():
        return Dataset.from_generator(lambda: sorted(map(int, os.listdir(tmp_path / "in"))), tf.int32).cache(
            tmp_path / "c"
        )

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1").touch()
    assert ints(cached()) == [1]
    (tmp_path / "in" / "2").touch()
    with pytest.warns(UserWarning, match="in has changed"):
        assert ints(cached()) == [1, 2]


def test_writing_again_keeps_files_private(tmp_path):
    Dataset.range(3).save(tmp_path / "saved")
    tf.write_examples([{"n": 1}], tmp_path / "saved" / "rows")
    for path in (tmp_path / "saved").iterdir():
        path.chmod(0o600)
    Dataset.range(4).save(tmp_path / "saved")
    tf.write_examples([{"n": 2}], tmp_path / "saved" / "rows")
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "saved").iterdir()} == {0o600}
