"""`workers(n, on="ray")` and the tf.data service's entry to it. Each actor takes seconds to start, so tests use few."""

import collections
import itertools
import os
import pathlib
import signal
import socket
import sys
import time
import types

import pytest

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards
from tests.support.ray_cluster import cluster, on_ray

service = tf.data.experimental.service


def with_pid(batch):
    return batch, tf.numpy_function(os.getpid, [], tf.int64)


@on_ray
def test_actors_give_the_batches_of_one_process_through_a_loss_and_a_resume(tmp_path):
    def batches():
        tf.random.set_seed(0)
        records = tf.data.TFRecordDataset(paths).shuffle(50).map(lambda r: (parse(r), tf.random.uniform([])))
        return records.batch(4).map(lambda n, noise: (tf.zeros([200_000]), n, noise)).distribute("drop", **rank)

    def note(number):
        assert socket.if_nameindex() == [(1, "lo")]
        (tmp_path / f"pid-{number}").write_text(str(os.getpid()))

    os.chdir(tmp_path)
    paths, rank = write_shards(pathlib.Path("relative"), (300, 400))[0], {"rank": 1, "world_size": 2}
    alone, dataset = batches(), batches().workers(2, on="ray", worker_init_fn=note).to("cpu")
    first, second = ([plain(batch[1:]) for batch in alone] for _ in range(2))
    got = []
    for large, *batch in dataset:
        assert not large.add_(1).sub_(1).any()  # It can be written to.
        got.append(plain(batch))
        if len(got) == 10:
            os.kill(victim := int((tmp_path / "pid-0").read_text()), signal.SIGKILL)
    assert got == first
    assert int((tmp_path / "pid-0").read_text()) != victim
    assert [plain(batch[1:]) for batch in itertools.islice(dataset, 30)] == second[:30]
    state, restored = dataset.state_dict(), batches()
    for resumed in (dataset, restored):
        resumed.load_state_dict(state)
        assert [plain(batch[1:]) for batch in resumed] == second[30:]


@on_ray
def test_an_epoch_is_exact_after_a_node_is_killed(tmp_path):
    import ray

    def node_of(batch):
        return batch, tf.numpy_function(lambda: ray.get_runtime_context().get_node_id(), [], tf.string)

    node = cluster().add_node(num_cpus=4, object_store_memory=100 << 20)
    # Spreading is only a wish, which a busy Ray may not grant. So the actors ask for the node, once it takes work.
    on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    ray.get(ray.remote(scheduling_strategy=on_node(node.node_id, soft=False))(lambda: None).remote())
    placed = {"scheduling_strategy": on_node(node.node_id, soft=True)}
    paths, _ = write_shards(tmp_path, (403, 301, 207, 99), "GZIP")
    batches = tf.data.TFRecordDataset(paths).shuffle(50).map(parse).batch(8, drop_remainder=True)
    dataset = batches.map(node_of).map(lambda n, node: (n, node, tf.zeros([100_000])))
    dataset = dataset.workers(2, on="ray", ray_remote_args=placed)
    assert "The cut is early" in dataset.explain()
    numbers, nodes = [], []
    for batch, where, _ in dataset:
        numbers.append(batch.tolist())
        nodes.append(where.numpy().decode())
        if len(numbers) == 20:
            assert node.node_id in nodes
            cluster().remove_node(node, allow_graceful=False)
    assert node.node_id not in nodes[30:]
    assert len(flat(numbers)) == len(set(flat(numbers))) == 1010 // 8 * 8
    dataset.set_epoch(0)
    assert [batch.tolist() for batch, _, _ in dataset] == numbers


@on_ray
def test_an_actor_stays_a_bounded_way_ahead_and_errors_keep_their_type(tmp_path):
    def fragile(x):
        (tmp_path / str(int(x))).touch()
        return {1: "missing"}[0] if x == 8 else x

    iterator = iter(D.range(10_000).map(fragile).workers(1, on="ray", prefetch_factor=3))
    assert plain(itertools.islice(iterator, 8)) == list(range(8))
    time.sleep(0.3)
    assert len(list(tmp_path.iterdir())) <= (1 + 3) * 16  # Such a function runs on chunks of 16.
    with pytest.raises(KeyError):
        next(iterator)
    assert next(iterator) == 9


@on_ray
def test_workers_that_cannot_start_or_keep_dying_raise():
    unplaceable = D.range(3).workers(1, on="ray", timeout=0.1, ray_remote_args={"num_cpus": 99})
    with pytest.raises(tf.errors.DeadlineExceededError, match=r"to start.*ray_remote_args"):
        list(unplaceable)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torchtfdata._pipeline.engine.actors._MOST_LOSSES", 1)
        with pytest.raises(tf.errors.UnavailableError, match="at the same place"):
            list(D.range(3).map(lambda x: tf.numpy_function(os._exit, [1], [])).workers(1, on="ray"))


@on_ray
@pytest.mark.parametrize(("mode", "copies"), [("distributed_epoch", 1), ("parallel_epochs", 2)])
def test_the_service_runs_on_ray(mode, copies):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORLD_SIZE", "2")  # Half of the four CPUs.
        dataset = D.range(40).shuffle(40).batch(5).map(with_pid).apply(service.distribute(mode, "auto"))
    by_worker = collections.defaultdict(list)
    for batch, pid in dataset:
        by_worker[int(pid)] += batch.tolist()
    first, second = by_worker.values()
    assert sorted(first + second) == sorted(list(range(40)) * copies)
    assert first != second
    assert len(first) == len(second)


@pytest.fixture
def service_in_processes(monkeypatch):
    """The service's pipelines, with three workers on this machine."""
    workers = D.workers
    monkeypatch.setitem(sys.modules, "ray", types.SimpleNamespace(is_initialized=lambda: True))
    monkeypatch.setattr("torchtfdata._pipeline.engine.actors.own_share_of_cluster", lambda: 3)
    monkeypatch.setattr(D, "workers", lambda self, n, on, **options: workers(self, n, **options))


def test_parallel_epochs_resume_and_keep_a_split(service_in_processes):
    mixed = D.range(60).shuffle(60, reshuffle_each_iteration=False)
    held_out, train = mixed.take(20), mixed.skip(20).shuffle(40).filter(lambda x: x % 7 > 0)
    dataset = train.batch(1, drop_remainder=True).apply(service.distribute(service.ShardingPolicy.OFF, "host:6379"))
    iterator = iter(dataset)
    head = plain(itertools.islice(iterator, 31))
    state, rest = iterator.state_dict(), plain(iterator)
    assert sorted(flat(head + rest)) == sorted([n for n in set(range(60)) - set(plain(held_out)) if n % 7] * 3)
    dataset.load_state_dict(state)
    assert plain(dataset) == rest


@pytest.mark.filterwarnings("error:Each of the")
@pytest.mark.parametrize(("mode", "copies"), [("distributed_epoch", 1), ("parallel_epochs", 3)])
def test_the_consumers_of_a_job_divide_it(service_in_processes, mode, copies):
    shares = [D.range(20).shuffle(9).apply(service.distribute(mode, "host:6379", "job", n, 2)) for n in range(2)]
    assert sorted(flat([plain(share) for share in shares])) == sorted(list(range(20)) * copies)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: D.range(3).workers(2, on="dask"), ValueError, "not on 'dask'"),
        (lambda: D.range(3).workers(2, on="ray", multiprocessing_context="fork"), TypeError, "not multiprocessing"),
        (lambda: D.range(3).workers(2, ray_remote_args={}), TypeError, "ray_remote_args"),
        (lambda: list(D.range(3).workers(2, on="ray")), tf.errors.FailedPreconditionError, "ray.init"),
        (lambda: D.range(3).apply(service.distribute("distributed_epoch", "host:1")), tf.errors.OpError, "ray.init"),
        (lambda: service.distribute("distributed_epoch", "grpc://host:1"), NotImplementedError, "not a Ray address"),
        (lambda: service.distribute("epoch", "auto"), ValueError, "processing_mode"),
        (lambda: service.distribute("parallel_epochs", "auto", "job", 0), ValueError, "num_consumers"),
    ],
)
def test_mistakes_are_named_and_start_no_cluster(monkeypatch, call, error, words):
    monkeypatch.setitem(sys.modules, "ray", types.SimpleNamespace(is_initialized=lambda: False))
    with pytest.raises(error, match=words):
        call()


def test_a_missing_ray_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"torchtfdata\[ray\]"):
        D.range(3).workers(2, on="ray")
