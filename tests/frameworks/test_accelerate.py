"""Under Accelerate, on two ranks, each example comes once and a run resumes exactly, or an error names the remedy."""

import itertools

import accelerate
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.pipelines import D, parse, plain, write_shards
from tests.support.ranks import assert_epochs, assert_recipe_resumes, on_ranks, together

pytestmark = pytest.mark.filterwarnings("ignore")


def prepared(dataset, workers=0, **settings):
    accelerator = accelerate.Accelerator(dataloader_config=accelerate.DataLoaderConfiguration(**settings))
    return accelerator.prepare(DataLoader(dataset, batch_size=2, num_workers=workers))


def refused(remedy):
    return pytest.raises(tf.errors.FailedPreconditionError, match=remedy)


def test_the_recipe_on_two_ranks(tmp_path):
    assert_recipe_resumes("Accelerate", tmp_path, "out", step=7)


def test_a_prepared_loader_gives_each_example_once(tmp_path):
    def run():
        found = []
        for dispatches, workers in itertools.product((True, False), (0, 2)):
            records = tf.data.TFRecordDataset(paths).shuffle(9).map(parse)
            loader = prepared(records, workers, dispatch_batches=dispatches)
            if dispatches or torch.distributed.get_rank() == 0:
                next(iter(loader))
            found.append(plain(loader) + plain(loader))
        return found

    paths, _ = write_shards(tmp_path, (9, 3, 1, 7), "GZIP")
    for ranks in zip(*on_ranks(run, tmp_path)):
        assert_epochs(together(ranks), 20, 2)


def test_what_would_lose_examples_is_refused(tmp_path):
    def run():
        rank = accelerate.Accelerator().process_index
        for dispatches in (True, False):
            with refused("leave out distribute"):
                list(prepared(D.range(8).distribute("drop"), dispatch_batches=dispatches))
            with refused("register_for_checkpointing"):
                list(prepared(D.range(8), dispatch_batches=dispatches, use_stateful_dataloader=True))
        private = D.from_generator(lambda: np.random.default_rng().permutation(999), tf.int64)
        errors = []
        try:
            list(prepared(private, dispatch_batches=False))
        except tf.errors.FailedPreconditionError as error:  # On the rank that comes second.
            errors.append(str(error))
        with refused("another shard"):
            list(prepared(D.range(8).shard(2, rank)))
        torch.distributed.barrier()
        return errors

    assert "ranks disagree" in str(on_ranks(run, tmp_path))


def test_skipping_batches_is_exact_or_refused(tmp_path):
    def run():
        def numbers(seed=1):
            return D.range(16).shuffle(16, seed=seed)

        unbroken = prepared(numbers())
        whole = [plain(unbroken) for _ in range(3)]
        with refused("has no seed"):
            list(accelerate.skip_first_batches(prepared(numbers(None)), 1))
        with refused("set_epoch"):
            list(accelerate.skip_first_batches(prepared(numbers()), 1))
        loader = prepared(dataset := numbers())
        dataset.set_epoch(1)
        assert [plain(accelerate.skip_first_batches(loader, 3)), plain(loader)] == [whole[1][3:], whole[2]]
        dataset.state_dict()
        next(iter(loader))
        if torch.distributed.get_rank() == 0:
            with pytest.raises(RuntimeError, match="reads ahead"):
                dataset.state_dict()

    on_ranks(run, tmp_path)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_resumes_in_one_process(workers, tmp_path):
    def run():
        first, second = (prepared(D.range(8).shuffle(8), workers, use_stateful_dataloader=True) for _ in range(2))
        list(first)
        next(batches := iter(first))
        second.load_state_dict(first.state_dict())
        assert plain(second) + plain(second) == plain(batches) + plain(first)

    on_ranks(run, tmp_path, world_size=1)


def test_a_dataset_has_a_loaders_attributes_for_nobody_else():
    assert not any(hasattr(D.range(1), name) for name in ("dataset", "batch_size", "drop_last"))
