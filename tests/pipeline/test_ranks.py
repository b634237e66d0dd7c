"""Real process groups: the documented recipe, the alarm for ranks out of step, and a killed run."""

import json
import os
import pathlib
import re
import subprocess
import sys
import textwrap

import pytest

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards
from tests.support.ranks import recipe

ROOT = pathlib.Path(__file__).parents[2]
UNEVEN = (40, 3, 0, 30)


def torchrun(ranks, *command, folder):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    arguments = [*launcher, f"--nproc-per-node={ranks}", *map(str, command)]
    return subprocess.run(arguments, cwd=folder, env=env, capture_output=True, text=True, timeout=280)


def run_on_two_ranks(source, folder):
    """What each rank left in its variable `report`."""
    ending = "\nimport json, os\njson.dump(report, open(f'report-{os.environ[\"RANK\"]}', 'w'))\n"
    (folder / "script.py").write_text(source + ending)
    result = torchrun(2, "script.py", folder=folder)
    assert result.returncode == 0, result.stderr
    return [json.loads((folder / f"report-{rank}").read_text()) for rank in range(2)]


RECIPE_SETTING = """
import torch
import torchtfdata as tf

SPEC = {"id": tf.io.FixedLenFeature([], tf.int64)}
records = tf.data.TFRecordDataset(tf.data.Dataset.list_files("part-*"))
batches = records.shuffle(20).map(lambda record: tf.io.parse_single_example(record, SPEC)["id"]).batch(6)
model, epochs, report = torch.nn.Linear(1, 1), 2, []

def loss_of(model, batch):
    report.append(batch.tolist())
    return model(batch[:, None].float()).mean()
"""


def test_the_documented_recipe_sees_every_example_once_in_each_epoch(tmp_path):
    write_shards(tmp_path, (40, 3, 0, 29))
    first, second = run_on_two_ranks(RECIPE_SETTING + recipe("DistributedDataParallel"), tmp_path)
    epochs = [first[:6] + second[:6], first[6:] + second[6:]]
    assert [sorted(flat(epoch)) for epoch in epochs] == [list(range(72))] * 2
    assert epochs[0] != epochs[1]


def test_ranks_share_seeds_and_raise_when_out_of_step(tmp_path):
    source = """
        import numpy as np
        import torch.distributed as dist
        from torch.utils.data import DataLoader
        import torchtfdata as tf

        dist.init_process_group("gloo")
        rank, report, D = dist.get_rank(), {}, tf.data.Dataset

        def read(source):
            try:
                return [int(x) for x in source]
            except tf.errors.FailedPreconditionError as error:
                return str(error)

        for name, wrap in {
            "alone": lambda ds: ds,
            "workers": lambda ds: ds.workers(2),
            "loader": lambda ds: DataLoader(ds, batch_size=None, num_workers=2, multiprocessing_context="fork"),
        }.items():
            for remedy in (False, True):
                dataset = D.range(200).shuffle(200).distribute("drop")
                source = wrap(dataset)
                if rank == 0:
                    next(iter(source))
                if remedy:
                    (source if name == "workers" else dataset).set_epoch(0)
                mine = read(source) if rank == 0 else None
                dist.barrier()
                report[f"{name} {remedy}"] = mine or read(source)

        tf.random.set_seed(rank)
        both_peek = D.range(2).flat_map(lambda n: D.range(n, 200, 2).shuffle(99, seed=1))
        both_peek = both_peek.shuffle(9, seed=rank).distribute("keep")
        next(iter(both_peek))
        report["both peek"] = read(both_peek)
        private = D.from_generator(lambda: np.random.default_rng().permutation(999), tf.int64).distribute("keep")
        report["generator"] = read(private)
        try:
            D.range(5 + rank).distribute("keep")
        except tf.errors.FailedPreconditionError as error:
            report["other data"] = str(error)
        dist.barrier()
    """
    first, second = run_on_two_ranks(textwrap.dedent(source), tmp_path)
    for name in ("alone", "workers", "loader"):
        assert re.search("out of step.*set_epoch", second[f"{name} False"])
        assert sorted(first[f"{name} True"] + second[f"{name} True"]) == list(range(200))
    assert sorted(first["both peek"] + second["both peek"]) == list(range(200))
    assert "ranks disagree on the first" in str(first["generator"]) + str(second["generator"])
    assert "differs from rank 0 in Range" in second["other data"]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_killed_run_on_uneven_shards_resumes_to_the_same_weights(compression, tmp_path):
    def run(name, *more):
        arguments = ["--folder", tmp_path / name, f"--compression={compression}", "--epochs=3", *more]
        return torchrun(3, ROOT / "examples" / "distributed.py", *arguments, folder=tmp_path)

    unbroken, killed, resumed = run("unbroken"), run("broken", "--kill-at=11"), run("broken")
    assert (unbroken.returncode, resumed.returncode) == (0, 0), unbroken.stderr + resumed.stderr
    assert "SIGKILL" in killed.stderr
    assert "resuming at step 8" in resumed.stdout
    assert resumed.stdout.splitlines()[-1].startswith("weights:")
    assert resumed.stdout.splitlines()[-1] == unbroken.stdout.splitlines()[-1]


def test_without_a_group_it_changes_nothing_or_raises(monkeypatch):
    assert plain(D.range(5).distribute("drop")) == list(range(5))
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(RuntimeError, match="init_process_group"):
        D.range(5).distribute("drop")


@pytest.mark.parametrize(("compression", "world"), [("GZIP", 3), ("", 70)])
def test_ranges_drop_other_examples_in_each_epoch(compression, world, tmp_path):
    paths, _ = write_shards(tmp_path, UNEVEN, compression)
    records = tf.data.TFRecordDataset(paths).shuffle(9).map(parse)
    shares = [records.distribute("drop", rank=rank, world_size=world) for rank in range(world)]
    assert "contiguous ranges" in shares[0].explain()
    epochs = [flat(plain(shares)) for _ in range(4)]
    assert {(len(epoch), len(set(epoch))) for epoch in epochs} == {(73 // world * world,) * 2}
    assert set(flat(epochs)) == set(range(73))


def test_a_shard_policy_is_followed(tmp_path):
    def distributed(policy):
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = getattr(tf.data.experimental.AutoShardPolicy, policy)
        records = tf.data.TFRecordDataset(write_shards(tmp_path, (2, 3))[0]).with_options(options).map(parse)
        return [plain(records.distribute("keep", rank=rank, world_size=2)) for rank in range(2)]

    assert distributed("OFF") == [[0, 1, 2, 3, 4]] * 2
    assert distributed("DATA") == [[0, 2, 4], [1, 3]]
    assert sorted(distributed("FILE")) == [[0, 1], [2, 3, 4]]


@pytest.mark.parametrize("before", [list, lambda dataset: dataset.set_epoch(0)])
def test_earlier_use_of_a_dataset_does_not_keep_its_own_seeds(before):
    def share(rank):
        dataset = D.range(100).shuffle(100).cache()
        before(dataset)
        return dataset.distribute("keep", rank=rank, world_size=2)

    assert sorted(flat(plain([share(0), share(1)]))) == list(range(100))


def test_distributing_in_each_epoch_still_reshuffles():
    dataset = D.range(30).shuffle(30)
    assert plain(dataset.distribute("drop")) != plain(dataset.distribute("drop"))


def test_draws_after_distribute_differ_between_ranks():
    def share(rank):
        tf.random.set_seed(0)
        return D.range(20).distribute("drop", rank=rank, world_size=2).map(lambda _: tf.random.uniform([]))

    assert len(set(flat(plain([share(0), share(1)])))) == 20


def test_no_rank_runs_dry_on_a_small_endless_cache():
    dataset = D.range(2).map(lambda x: x + 1).cache().shuffle(2).repeat()
    assert [len(plain(dataset.distribute("drop", rank=rank, world_size=3).take(4))) for rank in range(3)] == [4] * 3
