"""Saved state: every stage, every kind of place to stop, and state that must be refused."""

import contextlib
import io
import itertools
import json
import pathlib
import sqlite3

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards
from torchtfdata._pipeline.blocks.landmarks import Landmarks
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.engine import planning
from torchtfdata._pipeline.stages.copies import Copies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OLD, SAMPLES = tf.data.experimental, pathlib.Path(__file__).parents[1] / "samples"


def mixed(seed):
    return D.range(40).shuffle(11, seed)


def rows(seed):
    return mixed(seed).map(lambda n: tf.range(n % 5))


def failing(seed):
    return mixed(seed).map(lambda x: x + 0 // (x % 7))


def records(folder, compression):
    return tf.data.TFRecordDataset(write_shards(folder, (13, 0, 20, 7), compression)[0], num_parallel_reads=2)


def table(folder):
    (folder / "table").write_text("".join(f"{n},{n % 7}\n" for n in range(10, 40)))
    return str(folder / "table")


def database(folder):
    with contextlib.closing(sqlite3.connect(folder / "database")) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS numbers AS VALUES " + ", ".join(f"({n})" for n in range(9)))
    return str(folder / "database")


def saved(folder):
    if not (folder / "saved").exists():
        D.range(30).save(str(folder / "saved"), shard_func=lambda x: x % 3)
    return D.load(str(folder / "saved"))


STAGES = {
    "range": lambda seed, _: D.range(3, 90, 4),
    "counter": lambda seed, _: D.counter(5).take(30),
    "random": lambda seed, _: D.random(seed, rerandomize_each_iteration=True).take(30),
    "from_tensors": lambda seed, _: D.from_tensors([1, 2]).repeat(9),
    "slices": lambda seed, _: D.from_tensor_slices(np.arange(60).reshape(30, 2)),
    "generator": lambda seed, _: D.from_generator(lambda: (tf.random.uniform([]) for _ in range(20)), tf.float32),
    "records": lambda seed, tmp: records(tmp, "").map(parse).shuffle(9, seed),
    "gzip": lambda seed, tmp: records(tmp, "GZIP").shuffle(9, seed).repeat(2).map(parse),
    "counted": lambda seed, tmp: records(tmp, "GZIP").shuffle(9, seed).map(parse).counted(),
    "indexable": lambda seed, _: D.from_indexable(range(40)).shuffle(9, seed),
    "list_files": lambda seed, tmp: (
        records(tmp, "")
        and D.list_files(str(tmp / "part-*"), seed=seed).interleave(tf.data.TFRecordDataset, 3, 2).map(parse)
    ),
    "map": lambda seed, _: D.range(30).map(lambda x: tf.random.uniform([], seed=seed)),
    "filter": lambda seed, _: mixed(seed).filter(lambda x: tf.random.uniform([], seed=seed) < 0.6).repeat(3),
    "take_while": lambda seed, _: D.range(50).take_while(lambda x: x < 33).shuffle(5, seed),
    "flatten": lambda seed, _: mixed(seed).map(lambda n: tf.range(n % 4)).flat_map(D.from_tensor_slices),
    "flat_map": lambda seed, _: mixed(seed).flat_map(lambda n: D.range(n % 4).shuffle(4)),
    "interleave": lambda seed, _: mixed(seed).interleave(lambda n: D.range(n, n + n % 6), 3, 2),
    "shuffle": lambda seed, _: D.range(200).shuffle(7, seed),
    "frozen shuffle": lambda seed, _: D.range(30).shuffle(99, seed, reshuffle_each_iteration=False),
    "repeat": lambda seed, _: mixed(seed).repeat().shuffle(50, seed).take(300),
    "skip and shard": lambda seed, _: mixed(seed).skip(3).shard(3, 1),
    "batch": lambda seed, _: mixed(seed).batch(3).shuffle(4, seed),
    "padded_batch": lambda seed, _: rows(seed).padded_batch(3),
    "ragged_batch": lambda seed, _: rows(seed).ragged_batch(3).map(lambda rows: rows.row_lengths()),
    "sparse_batch": lambda seed, _: rows(seed).sparse_batch(3, [5]).map(tf.sparse.to_dense),
    "unbatch": lambda seed, _: rows(seed).unbatch(),
    "rebatch": lambda seed, _: mixed(seed).batch(7).rebatch([2, 3]),
    "window": lambda seed, _: mixed(seed).window(4, 3, 2),
    "group_by_window": lambda seed, _: mixed(seed).group_by_window(lambda x: x % 3, lambda _, w: w.shuffle(4), 4),
    "bucket": lambda seed, _: rows(seed).repeat(3).bucket_by_sequence_length(tf.size, [2, 4], [3, 2, 2]),
    "copies": lambda seed, _: D(Copies(D.range(2)._stage, mixed(seed)._stage)),
    "zip": lambda seed, _: D.zip(mixed(seed), mixed(seed).skip(2)).enumerate(),
    "concatenate": lambda seed, _: mixed(seed).filter(lambda x: x > 9).concatenate(mixed(seed)).concatenate(D.range(5)),
    "scan": lambda seed, _: mixed(seed).scan(np.int64(0), lambda total, x: (total + x, total)),
    "unique": lambda seed, _: mixed(seed).map(lambda x: x // 2).unique(),
    "sample": lambda seed, _: D.sample_from_datasets([mixed(seed), D.range(50, 60)], [1, 2], seed, False, True),
    "sample by dataset": lambda seed, _: D.sample_from_datasets(
        [mixed(seed), D.range(9)], D.from_tensors([0.5, 0.5]).repeat(), seed
    ),
    "choose": lambda seed, _: D.choose_from_datasets(
        [mixed(seed), D.range(9)], mixed(seed).map(lambda x: x % 2), False
    ),
    "resample": lambda seed, _: mixed(seed).repeat(2).rejection_resample(lambda x: x % 2, [0.3, 0.7], seed=seed),
    "resample known": lambda seed, _: mixed(seed).rejection_resample(lambda x: x % 2, [0.3, 0.7], [0.5, 0.5], seed),
    "ignore_errors": lambda seed, _: failing(seed).enumerate().batch(2).repeat(2).ignore_errors(),
    "errors in a batch": lambda seed, _: failing(seed).batch(3).ignore_errors(),
    "errors in a zip": lambda seed, _: D.zip(failing(seed).prefetch(1), D.range(99)).ignore_errors(),
    "errors in a window": lambda seed, _: failing(seed).window(2, 1).ignore_errors(),
    "file cache": lambda seed, tmp: mixed(seed).cache(str(tmp / "cache")).shuffle(5, seed),
    "snapshot": lambda seed, tmp: D.range(30).snapshot(str(tmp / "snapshot")).shuffle(5, seed),
    "load": lambda seed, tmp: saved(tmp).shuffle(5, seed),
    "lines": lambda seed, tmp: tf.data.TextLineDataset(table(tmp)).shuffle(5, seed),
    "fixed length": lambda seed, tmp: tf.data.FixedLengthRecordDataset(table(tmp), 5).shuffle(5, seed),
    "csv": lambda seed, tmp: OLD.CsvDataset(table(tmp), [0, 0.0]).shuffle(5, seed),
    "sql": lambda seed, tmp: OLD.SqlDataset("sqlite", database(tmp), "SELECT * FROM numbers", (tf.int64,)),
    "tfds": lambda seed, _: tf.tfds.load("counting", split="train", data_dir=SAMPLES / "tfds", shuffle_files=True).map(
        lambda row: tuple(tf.nest.flatten(row))
    ),
    "parallel_interleave": lambda seed, _: mixed(seed).apply(OLD.parallel_interleave(lambda n: D.range(n % 4), 3, 2)),
    "group_by_reducer": lambda seed, _: mixed(seed).apply(
        OLD.group_by_reducer(lambda x: x % 9, OLD.Reducer(lambda key: key, lambda a, b: 2 * a + b, lambda a: a))
    ),
    "split": lambda seed, _: [(whole := mixed(seed)).take(9), whole.skip(9)][1],
    "cache": lambda seed, _: mixed(seed).cache().shuffle(5, seed),
    "assert_cardinality": lambda seed, _: mixed(seed).filter(lambda x: x < 30).assert_cardinality(30),
    "prefetch": lambda seed, _: mixed(seed).prefetch(4).with_options(tf.data.Options()).to("cpu"),
    "distribute": lambda seed, _: mixed(seed).batch(3).distribute("pad", rank=2, world_size=3),
    "distribute ranges": lambda seed, tmp: (
        records(tmp, "GZIP").shuffle(5, seed).map(parse).batch(3).distribute("drop", rank=1, world_size=2)
    ),
    "workers": lambda seed, _: mixed(seed).batch(3).workers(2).shuffle(3, seed),
    "workers early": lambda seed, tmp: records(tmp, "GZIP").shuffle(5, seed).map(parse).workers(3).repeat(2),
}


def stored(state):
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return torch.load(io.BytesIO(buffer.getvalue()), weights_only=True)


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("name", STAGES)
def test_a_restored_run_goes_on_as_the_unbroken_one(name, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(Landmarks, "spacing", 2)
    dataset = STAGES[name](seed, tmp_path)
    list(dataset)
    iterator, elements, states = iter(dataset), [], []
    states.append(iterator.state_dict())
    for element in iterator:
        elements += plain([element])
        states.append(iterator.state_dict())
    ended, following, last = iterator.state_dict(), plain(dataset), len(elements)
    assert last > 3
    places = range(last + 1) if "errors" in name else (0, last // 3, last - 2, last)
    for position, state in [*((place, states[place]) for place in places), (last, ended)]:
        restored = STAGES[name](seed, tmp_path)
        iterator = iter(restored)
        iterator.load_state_dict(stored(state))
        assert (plain(iterator), plain(restored)) == (elements[position:], following), position
    restored.load_state_dict(ended)
    assert plain(restored) == following


def test_every_stage_is_in_the_resume_test(tmp_path):
    def leaves(kind):
        return {leaf for child in kind.__subclasses__() for leaf in leaves(child)} or {kind.__name__}

    covered = {type(stage).__name__ for build in STAGES.values() for stage in build(1, tmp_path)._stage.walk()}
    # These are opened by other stages, or are never iterated by users.
    inner = {"RecordFile", "LineFile", "FixedLengthFile", "CsvFile", "StoredShard", "TensorFlowShard", "Excerpt"}
    inner |= {"ArrayRecordFile"}
    assert leaves(Stage) - covered - inner - {"_Promised", "Pinned", "_Ids", "Steps", "MadeUp", "Save"} == set()


def test_state_is_small_and_a_far_position_is_reached_without_replaying(tmp_path):
    paths, _ = write_shards(tmp_path, (500, 300))
    calls = []

    def build():
        kept = tf.data.TFRecordDataset(paths).map(parse).filter(lambda x: calls.append(0) or True)
        return kept.repeat().shuffle(100, seed=1).batch(100)

    iterator = iter(build())
    list(itertools.islice(iterator, 80))
    state, expected = iterator.state_dict(), plain([next(iterator)])
    assert len(json.dumps(state)) < 3000
    calls.clear()
    restored = build()
    restored.load_state_dict(state)
    assert plain([next(iter(restored))]) == expected
    assert len(calls) < 2500


def test_a_jump_through_a_shuffle_equals_reading_up_to_it():
    whole = flat(plain(D.range(30_000).shuffle(300, seed=2).batch(30_000)))
    for start in (299, 301, 5000, 29_699, 29_701, 29_990, 30_000, 40_000):
        assert plain(D.range(30_000).shuffle(300, seed=2).skip(start).take(20)) == whole[start : start + 20]


def test_state_moves_to_any_number_of_ranks_and_workers():
    def build(rank, world):
        return D.range(101).shuffle(30, seed=1).distribute("keep", rank=rank, world_size=world).batch(2)

    iterators = [iter(build(rank, 2)) for rank in range(2)]
    seen = flat(plain(batch for iterator in iterators for batch in itertools.islice(iterator, 7)))
    for rank in range(3):
        restored = build(rank, 3)
        restored.load_state_dict(iterators[0].state_dict())
        seen += flat(plain(DataLoader(restored, batch_size=None, num_workers=rank)))
    assert sorted(seen) == list(range(101))


def test_a_stock_loader_goes_on_in_order():
    dataset = mixed(1).batch(3)
    iterator = iter(dataset)
    list(itertools.islice(iterator, 4))
    state, rest, following = iterator.state_dict(), plain(iterator), plain(dataset)
    dataset.load_state_dict(state)
    dataset.set_epoch(0)
    loader = DataLoader(dataset, batch_size=None, num_workers=3, persistent_workers=True)
    assert (plain(loader), plain(loader)) == (rest, following)
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        dataset.state_dict()


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (3, True)])
@pytest.mark.parametrize("name", ["batch", "gzip"])
def test_torchdata_saves_and_restores_it(name, workers, persistent, tmp_path):
    def build():
        dataset = STAGES[name](None, tmp_path)
        return StatefulDataLoader(dataset, batch_size=None, num_workers=workers, persistent_workers=persistent)

    loader, elements, states = build(), [], []
    list(loader)
    for element in loader:
        elements += plain([element])
        states.append(loader.state_dict())
    ended, following = loader.state_dict(), plain(loader)
    for position in (2, len(elements) - 2, len(elements) - 1):
        restored = build()
        restored.load_state_dict(states[position])
        assert (plain(restored), plain(restored)) == (elements[position + 1 :], following), position
    restored = build()
    restored.load_state_dict(ended)
    assert plain(restored) == following


def test_below_an_early_cut_a_changed_count_is_refused_unless_the_pass_restarts(tmp_path):
    def build(workers):
        return records(tmp_path, "GZIP").shuffle(5).map(parse).workers(workers)

    dataset = build(2)
    next(iter(dataset))
    restored = build(3)
    with pytest.raises(ValueError, match=r"among 2 workers, and would now be among 3 workers.*restart_pass=True"):
        restored.load_state_dict(dataset.state_dict())
    restored.load_state_dict(dataset.state_dict(), restart_pass=True)
    assert sorted(plain(restored)) == list(range(40))


def test_state_from_another_pipeline_or_other_files_is_refused(tmp_path):
    def build(folder, sizes=(4, 5)):
        return tf.data.TFRecordDataset(write_shards(tmp_path / folder, sizes)[0])

    state = iter(build("a").batch(2)).state_dict()
    build("moved").batch(2).load_state_dict(state)
    for other, message in [
        (build("b", (5, 4)).batch(2), "other files"),
        (build("a").batch(3), "Batch differ"),
        (build("a"), "another pipeline"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(state)
    with pytest.raises(ValueError, match="upgrade"):
        build("a").batch(2).load_state_dict({**state, "version": 3})
    with pytest.raises(ValueError, match="not the state"):
        build("a").load_state_dict({"epoch": 1})


def stored_sample_pipeline(folder):
    kept = records(folder, "").shuffle(9).map(parse).filter(lambda x: x % 5 > 0)
    noisy = kept.map(lambda x: x + 100 * tf.random.uniform([], 0, 9, tf.int64))
    return (
        D.sample_from_datasets([noisy.repeat(), D.counter(1000)])
        .bucket_by_sequence_length(lambda x: x % 2, [1], [3, 2])
        .batch(1)
    )


@pytest.mark.parametrize("version", [1, 2])
def test_state_of_each_format_version_still_opens(version, tmp_path):
    sample = json.loads((SAMPLES / f"state-{version}.json").read_text())
    dataset = stored_sample_pipeline(tmp_path)
    dataset.load_state_dict(sample["state"])
    assert plain(itertools.islice(dataset, len(sample["next"]))) == sample["next"]


def test_state_passes_between_a_dataset_and_its_workers():
    dataset = D.range(9)
    list(itertools.islice(dataset.workers(2), 4))
    restored = D.range(9)
    restored.load_state_dict(dataset.state_dict())
    assert plain(restored.workers(2)) == [4, 5, 6, 7, 8]


def test_a_filled_cache_follows_the_restored_seeds():
    dataset, restored = (D.range(30).shuffle(30).cache() for _ in range(2))
    order, _ = plain(dataset), plain(restored)
    next(iter(dataset))
    restored.load_state_dict(dataset.state_dict())
    assert plain(restored) == order[1:]


def test_passes_of_different_lengths_are_not_divided():
    def build():
        return D.range(1, 9).shuffle(8, seed=3).take(2).flat_map(lambda n: D.range(100 * n, 101 * n)).repeat(6)

    whole = plain(build())
    assert [plain(build().skip(start)) for start in range(0, 50, 7)] == [whole[start:] for start in range(0, 50, 7)]


def test_the_first_ranks_state_serves_another_rank_or_is_refused():
    def build(rank, seed):
        share = D.range(3000).distribute("drop", rank=rank, world_size=2)
        tf.random.set_seed(seed)
        return share.filter(lambda x: (x % 2 == 0) | (x % 3 == 0)).repeat().shuffle(5).batch(100)

    first, second = iter(build(0, 1)), iter(build(1, 1))
    list(itertools.islice(zip(first, second), 12))
    restored = build(1, 1)
    restored.load_state_dict(first.state_dict())
    assert torch.equal(next(iter(restored)), next(second))
    with pytest.raises(ValueError, match="Save each rank's state"):
        build(1, None).load_state_dict(first.state_dict())


def test_state_keeps_its_cut_when_the_planner_would_choose_another(tmp_path, monkeypatch):
    def build():
        return records(tmp_path, "GZIP").shuffle(5, 1).map(parse).workers(2)

    iterator = iter(build())
    list(itertools.islice(iterator, 9))
    state, rest = iterator.state_dict(), plain(iterator)
    monkeypatch.setattr(planning, "plan", lambda *_: [])
    restored = build()
    restored.load_state_dict(state)
    assert plain(restored) == rest != plain(build())[9:]


def test_a_generator_that_does_not_replay_alike_is_refused():
    dataset = D.from_generator(lambda: np.random.default_rng().permutation(50), tf.int64, ())
    list(itertools.islice(dataset, 20))
    dataset.load_state_dict(dataset.state_dict())
    with pytest.raises(tf.errors.FailedPreconditionError, match="cannot resume"):
        list(dataset)
