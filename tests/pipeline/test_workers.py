"""Splitting among DataLoader workers: start methods, epochs, cuts, warnings and faults."""

import collections
import concurrent.futures
import gc
import itertools
import multiprocessing
import os
import pickle
import random
import select
import signal
import sys
import tempfile
import threading
import types
import warnings

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards
from torchtfdata._values import processes

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def loader(dataset, workers=2, **options):
    return DataLoader(
        dataset,
        batch_size=None,
        num_workers=workers,
        **{"multiprocessing_context": "fork" if workers else None, **options},
    )


def noisy(seed=1):
    tf.random.set_seed(seed)
    return D.range(23).map(lambda x: (x, tf.random.uniform([]))).shuffle(9).batch(4)


@pytest.mark.parametrize(
    ("method", "persistent"), [("fork", False), ("fork", True), ("spawn", True), ("forkserver", False)]
)
def test_batches_and_draws_equal_those_of_one_process_in_every_epoch(method, persistent):
    multiprocessing.set_forkserver_preload(["torch"])
    alone, shared = noisy(), noisy()
    batches = loader(shared, multiprocessing_context=method, persistent_workers=persistent)
    epochs = [plain(batches) for _ in range(2)]
    assert epochs == [plain(alone) for _ in range(2)]
    assert epochs[0] != epochs[1]
    assert plain(shared) == plain(alone)
    shared.set_epoch(1)
    assert plain(batches) == epochs[1]


def test_epochs_count_on_when_torch_is_reseeded_before_each():
    batches, epochs = loader(noisy(), 3), []
    for _ in range(3):
        torch.manual_seed(0)
        epochs.append(plain(batches))
    alone = noisy()
    assert epochs == [plain(alone) for _ in range(3)]


def test_two_loaders_on_one_dataset_each_get_a_whole_epoch():
    dataset = D.range(40).shuffle(40).batch(4)
    first, second = zip(*zip(loader(dataset), loader(dataset)))
    assert sorted(flat(plain(first))) == sorted(flat(plain(second))) == list(range(40))


def test_a_take_and_skip_split_holds_under_workers():
    mixed = D.range(50).shuffle(50, reshuffle_each_iteration=False)
    train, test = mixed.skip(10).shuffle(9), mixed.take(10)
    for _ in range(2):
        assert sorted(plain(loader(train, 3)) + plain(test.workers(2))) == list(range(50))


def test_a_worker_computes_only_its_own_elements(tmp_path):
    def log(x):
        with open(tmp_path / "calls", "a") as file:
            file.write(f"{int(x)}\n")
        return x

    assert sorted(flat(plain(D.range(30).map(log).shuffle(8).batch(4).workers(3)))) == list(range(30))
    assert sorted(map(int, (tmp_path / "calls").read_text().split())) == list(range(30))


def test_the_loader_may_batch_and_collate(tmp_path):
    words = D.from_tensor_slices(({"word": ["a", "b\0", "c", "d"]}, tf.ragged.constant([[[1]], [[2, 3]], [], [[4]]])))
    batches = list(DataLoader(words, batch_size=2, num_workers=2))
    assert [batch[0]["word"].numpy().tolist() for batch in batches] == [[b"a", b"b\0"], [b"c", b"d"]]
    assert batches[1][1].to_list() == [[], [[4]]]
    rows = D.range(1, 5).map(lambda n: {"ids": tf.range(n), "n": n})
    padded = next(iter(DataLoader(rows, batch_size=3, collate_fn=lambda rows: tf.padded_collate(rows, -1))))
    assert padded["ids"].tolist() == [[0, -1, -1], [0, 1, -1], [0, 1, 2]]


def test_every_kind_of_value_comes_through_workers():
    element = {
        "numbers": tuple(tf.cast([[1, 0]], dtype) for dtype in (tf.bool, tf.uint16, tf.bfloat16, tf.float64)),
        "empty": tf.zeros([0, 2]),
        "large": tf.range(100_000),
        "scalar": 3,
        "text": ["é", ""],
        "sparse": tf.SparseTensor([[1]], ["x"], [3]),
        "none": None,
    }
    for source in (D.from_tensors(element).workers(1), loader(D.from_tensors(element), 1)):
        (got,) = source
        assert [(x.dtype, x.tolist()) for x in got["numbers"]] == [(x.dtype, x.tolist()) for x in element["numbers"]]
        assert (got["empty"].shape, got["large"][-1], got["scalar"], got["none"]) == ((0, 2), 99_999, 3, None)
        assert type(got["scalar"]) is torch.Tensor
        assert (got["text"].tolist(), got["sparse"].values.tolist()) == (["é".encode(), b""], [b"x"])


@pytest.mark.parametrize("sizes", [(9, 0, 30, 4), (25,)])
def test_compressed_files_are_divided_early_if_there_are_enough(tmp_path, sizes):
    paths, _ = write_shards(tmp_path, sizes, "GZIP")
    dataset = tf.data.TFRecordDataset(paths).shuffle(10).map(parse).batch(4)
    lines = dataset.explain(num_workers=3).splitlines()
    assert "cut:" in lines[1 if len(sizes) > 1 else 5]
    assert ("as many files" in lines[-1]) == (len(sizes) == 1)
    assert sorted(flat(plain(loader(dataset, 3)))) == list(range(sum(sizes)))


def test_a_declared_length_holds_below_an_early_cut(tmp_path):
    paths, _ = write_shards(tmp_path, (9, 0, 30, 4), "GZIP")
    for drop in (False, True):
        dataset = tf.data.TFRecordDataset(paths).assert_cardinality(43).shuffle(10).map(parse).batch(4, drop)
        assert "contiguous ranges" in dataset.explain(num_workers=3)
        batches = plain(loader(dataset, 3))
        assert (len(batches), len(set(flat(batches)))) == (len(dataset), 40 if drop else 43)


def test_small_files_keep_their_weight_in_an_endless_stream(tmp_path):
    paths, _ = write_shards(tmp_path, (2, 30, 0), "GZIP")
    dataset = tf.data.TFRecordDataset(paths).repeat().shuffle(4).map(parse).batch(32)
    counts = collections.Counter(flat(plain(batch for batch, _ in zip(loader(dataset, 3), range(60)))))
    assert len(counts) == 32
    assert max(counts.values()) - min(counts.values()) <= 8


def test_work_that_every_worker_repeats_is_warned_of_once(tmp_path):
    paths, _ = write_shards(tmp_path, (5, 5), "GZIP")
    dataset = tf.data.TFRecordDataset(paths).map(parse).workers(2)
    with pytest.warns(UserWarning, match="repeats the work of TFRecord.*Add a shuffle") as caught:
        assert plain(dataset) == plain(dataset) == list(range(10))
    assert sum("repeats" in str(warning.message) for warning in caught) == 1


@pytest.mark.filterwarnings("ignore:Each of the")
def test_code_that_every_worker_runs_draws_alike():
    def generate():
        yield from np.random.permutation(60)

    dataset = D.from_generator(generate, tf.int64, ()).filter(lambda x: random.random() < 2 and torch.rand(()) < 2)
    first, second = plain(dataset.workers(3)), plain(loader(dataset, 3))
    assert sorted(first) == sorted(second) == list(range(60))
    assert first != second
    halved = plain(D.range(400).filter(lambda x: random.random() < 0.5).workers(3))
    assert halved == sorted(set(halved))
    assert 140 < len(halved) < 260


@pytest.mark.filterwarnings("ignore:Each of the")
@pytest.mark.parametrize("wrap", [loader, lambda dataset: dataset.workers(2)])
def test_a_generator_that_differs_between_workers_is_refused(wrap):
    dataset = D.from_generator(lambda: np.random.default_rng().permutation(1000), tf.int64, ())
    with pytest.raises(tf.errors.FailedPreconditionError, match="workers disagree on the first"):
        list(wrap(dataset))


class Wrapper(IterableDataset):
    def __init__(self, build):
        self.build = build

    def __iter__(self):
        return iter(self.build())


def test_a_pipeline_built_inside_each_worker_is_split_with_common_seeds():
    assert sorted(plain(loader(Wrapper(lambda: D.range(50).shuffle(50)), 3))) == list(range(50))


def test_a_wrapper_that_splits_by_itself_must_opt_out():
    def build(opt_out):
        options = tf.data.Options()
        options.experimental_distribute.split_among_workers = not opt_out
        return D.range(10).shard(2, torch.utils.data.get_worker_info().id).with_options(options)

    assert plain(loader(Wrapper(lambda: build(True)))) == list(range(10))
    with pytest.raises(tf.errors.FailedPreconditionError, match="split_among_workers"):
        list(loader(Wrapper(lambda: build(False))))


def test_only_the_outermost_iteration_is_split():
    inner = D.range(5).shuffle(5)
    dataset = D.range(4).map(lambda x: (sum(int(n) for n in inner), inner.reduce(np.int64(0), lambda a, b: a + b)))
    assert plain(loader(dataset)) == [[10, 10]] * 4


@pytest.mark.filterwarnings("ignore:Each of the")
def test_damage_raises_from_a_worker_after_the_records_before_it(tmp_path):
    (path,), _ = write_shards(tmp_path, [10])
    data = bytearray((tmp_path / "part-000").read_bytes())
    data[len(data) // 10 * 7 + 14] ^= 1
    (tmp_path / "part-000").write_bytes(data)
    dataset = tf.data.TFRecordDataset(path).map(parse)
    for source in (dataset, loader(dataset), dataset.workers(2)):
        seen = []
        with pytest.raises(tf.errors.DataLossError, match=r"part-000: record 7 .* byte \d+"):
            seen.extend(int(x) for x in source)
        assert seen == list(range(7))
    assert plain(dataset.workers(2).ignore_errors()) == list(range(7))


def test_an_error_in_a_worker_keeps_its_type_and_names_the_stage():
    def fragile(x):
        return {0: 0, 1: 1}[int(x)]

    with pytest.raises(KeyError) as caught:
        list(D.range(4).map(fragile, name="lookup").workers(2))
    notes = "\n".join(caught.value.__notes__)
    assert "in map(fragile, name='lookup')" in notes
    assert "[int(x)]" in notes


def test_a_killed_worker_raises():
    dataset = D.range(100).map(lambda x: os.kill(os.getpid(), signal.SIGKILL) if x == 7 else x).workers(2)
    with pytest.raises(RuntimeError, match="DataLoader worker"):
        list(dataset)


@pytest.mark.filterwarnings("ignore:Each of the")
@pytest.mark.parametrize("interrupt", [False, True])
def test_leaving_early_leaves_nothing_behind(tmp_path, interrupt):
    def held():
        gc.collect()
        threads = [thread for thread in threading.enumerate() if thread.name.startswith("torchtfdata")]
        files = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
        return threads, set(multiprocessing.active_children()), [name for name in files if str(tmp_path) in name]

    def read(workers):
        paths, _ = write_shards(tmp_path, (3000, 3000), "GZIP")
        dataset = tf.data.TFRecordDataset(paths, num_parallel_reads=2).map(lambda r: random.random(), 3).repeat()
        for _ in dataset.batch(5).workers(workers).prefetch(2):
            if interrupt:
                raise KeyboardInterrupt
            break

    before = held()
    for workers in (0, 2):
        try:
            read(workers)
        except KeyboardInterrupt:
            assert interrupt
        assert held() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems spawn")
@pytest.mark.parametrize(
    ("default", "choice", "used"),
    [("forkserver", None, "fork"), ("spawn", None, "spawn"), ("forkserver", "forkserver", "forkserver")],
)
def test_workers_are_still_forked_under_python_3_14(default, choice, used, monkeypatch):
    real = multiprocessing.get_context
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: real(method or default))
    monkeypatch.setattr(processes, "sys", types.SimpleNamespace(platform="linux", version_info=(3, 14)))
    assert processes.context_for(choice).get_start_method() == used


def test_a_half_read_pass_is_collected_quietly(monkeypatch):
    ignored = []
    monkeypatch.setattr("sys.unraisablehook", ignored.append)
    ring = [iter(tf.data.Dataset.range(10_000).batch(2).workers(2))]
    ring.append(ring)  # The collector ends the workers before it closes the pass.
    next(ring[0])
    del ring
    gc.collect()
    assert not ignored


def test_a_memory_cache_in_fresh_workers_warns(tmp_path):
    def show(message, *_, **__):
        (tmp_path / "warning").write_text(str(message))

    batches = loader(
        D.range(8).map(lambda x: x + 1).cache().shuffle(8),
        worker_init_fn=lambda _: setattr(warnings, "showwarning", show),
    )
    list(batches)
    assert not (tmp_path / "warning").exists()
    list(batches)
    assert "cache() is filled again" in (tmp_path / "warning").read_text()


def test_a_pickled_copy_counts_its_own_epochs():
    dataset = noisy()
    dataset.set_epoch(0)
    copy = pickle.loads(pickle.dumps(dataset))
    assert [plain(copy), plain(copy)] == [plain(dataset), plain(dataset)]


def test_workers_leave_the_global_random_stream_alone():
    torch.manual_seed(0)
    before = torch.get_rng_state()
    list(D.range(4).workers(2))
    assert torch.equal(torch.get_rng_state(), before)


def test_new_workers_draw_new_numbers():
    dataset = D.range(4).map(lambda _: (random.random(), np.random.rand(), torch.rand(())))
    assert len(set(flat(plain(dataset.workers(2)) + plain(dataset.workers(2))))) == 24


def test_a_function_that_draws_while_it_builds_a_dataset_draws_alike_in_all_workers():
    dataset = D.range(5).flat_map(lambda n: D.from_tensor_slices(np.random.permutation(20) + 20 * int(n)))
    assert sorted(plain(dataset.workers(2))) == list(range(100))


def test_workers_that_ctrl_c_has_ended_are_replaced():
    def heed_ctrl_c(_):  # A test run in the background inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before, dataset = set(multiprocessing.active_children()), D.range(9).workers(2, worker_init_fn=heed_ctrl_c)
    assert plain(dataset) == list(range(9))
    for worker in set(multiprocessing.active_children()) - before:
        os.kill(worker.pid, signal.SIGINT)
        worker.join()
    assert plain(dataset) == list(range(9))


@pytest.mark.filterwarnings("ignore:Each of the")
@pytest.mark.parametrize("rare", [lambda ds: ds.take(1), lambda ds: ds.filter(lambda x: x == 0)])
def test_a_small_cached_branch_keeps_its_weight(rare):
    branches = [rare(D.range(9).map(lambda x: x + 0)).cache().repeat(), D.from_tensors(np.int64(1)).repeat()]
    batches = D.sample_from_datasets(branches, seed=1).batch(200).workers(3)
    assert all(70 < batch.sum() < 130 for batch, _ in zip(batches, range(9)))


def test_other_examples_are_dropped_in_each_epoch(tmp_path):
    records = tf.data.TFRecordDataset(write_shards(tmp_path, (12, 12), "GZIP")[0]).assert_cardinality(24)
    dataset = records.shuffle(24, seed=1).map(parse).batch(5, drop_remainder=True).workers(2)
    assert len({frozenset(flat(plain(dataset))) for _ in range(3)}) == 3


def test_a_wrapper_that_divides_by_the_workers_number_is_refused():
    class Dividing(IterableDataset):
        def __iter__(self):
            worker = torch.utils.data.get_worker_info()
            return itertools.islice(D.range(20), worker.id, None, worker.num_workers)

    with pytest.raises(tf.errors.FailedPreconditionError, match=r"Dividing.__iter__ seems to divide"):
        list(loader(Dividing()))


def test_workers_together_drop_what_one_process_would(tmp_path):
    paths, _ = write_shards(tmp_path, (15, 15, 15), "GZIP")
    batches = tf.data.TFRecordDataset(paths).shuffle(9).map(parse).batch(8, drop_remainder=True)
    assert "cut:" in batches.explain(num_workers=3).splitlines()[1]
    stock = DataLoader(D.range(45).shuffle(9), batch_size=8, drop_last=True, num_workers=3)
    assert [len(set(flat(plain(source)))) for source in (batches.workers(3), loader(batches, 3), stock)] == [40] * 3


def test_epochs_count_on_without_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    alone, batches = noisy(), loader(noisy())
    for _ in range(3):
        assert plain(batches) == plain(alone)
        for entry in tmp_path.glob("torchtfdata*"):
            entry.unlink()


def test_a_batch_that_gets_no_shared_memory_is_an_error_and_no_hang(monkeypatch):
    def full(size):
        raise RuntimeError("no space left in shared memory")

    monkeypatch.setattr(torch.UntypedStorage, "_new_shared", full)
    large = D.from_tensors(torch.ones(1 << 18)).repeat(3)
    with pytest.raises(RuntimeError, match="no space left"):
        list(loader(large, timeout=60))
    assert [x.sum() for x in large.workers(2)] == [1 << 18] * 3


def test_batches_that_are_kept_are_not_overwritten_by_later_ones():
    kept = list(D.range(60).map(lambda n: tf.fill([1 << 16], n)).workers(2))
    assert [(int(x.min()), int(x.max())) for x in kept] == [(n, n) for n in range(60)]


def test_workers_need_no_count(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert len(set(plain(D.range(30).map(lambda _: os.getpid()).workers()))) == 3


def test_threads_that_share_an_iterator_get_each_element_once():
    iterator = iter(D.range(3000).map(lambda x: x + 1).shuffle(50))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sorted(flat(list(pool.map(plain, [iterator] * 4)))) == list(range(1, 3001))


def test_a_forked_child_goes_on_with_an_iterator_and_leaves_the_parents_alone():
    iterator = iter(D.range(400).batch(10).workers(2).prefetch(2))
    next(iterator)
    if not (child := os.fork()):
        os._exit(flat(plain(iterator)) != list(range(10, 400)))
    assert (flat(plain(iterator)), os.waitpid(child, 0)[1]) == (list(range(10, 400)), 0)


def test_workers_end_when_their_owner_is_killed():
    ours, theirs = os.pipe()
    if not (owner := os.fork()):
        next(iter(kept := D.counter().workers(2)))  # noqa: F841
        os.kill(os.getpid(), signal.SIGKILL)
    os.close(theirs)
    os.waitpid(owner, 0)
    assert select.select([ours], [], [], 60)[0]  # The pipe ends with the last process that holds it.
    os.close(ours)


@pytest.mark.parametrize("wrap", [loader, lambda dataset: dataset.workers(2)])
def test_a_private_draw_that_decides_what_is_kept_is_refused(wrap):
    dataset = D.range(200).filter(lambda x: np.random.default_rng().random() < 0.5)
    with warnings.catch_warnings(), pytest.raises(tf.errors.FailedPreconditionError, match="workers disagree"):
        warnings.simplefilter("ignore")
        list(wrap(dataset))


def test_workers_and_ranks_repeat_no_draw_of_a_private_generator():
    private = np.random.default_rng(0)
    drawn = D.range(12).map(lambda _: (private.random(), np.random.rand(), random.random()))
    shares = []
    for rank in range(2):
        np.random.seed(0), random.seed(0), torch.manual_seed(0)
        shares += plain(drawn.distribute("keep", rank=rank, world_size=2).workers(2))
    assert len(set(flat(shares))) == 36


def test_a_variable_reaches_persistent_workers_at_each_pass():
    scale = tf.Variable(1, dtype=tf.int64)
    dataset = D.range(20).map(lambda x: x * scale).workers(2)
    assert plain(dataset) == list(range(20))
    scale.assign(3)
    assert plain(dataset) == list(range(0, 60, 3))
