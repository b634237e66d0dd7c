"""Exactly once, the same order with workers, an exact `len`, and exact resume: on random pipelines."""

import itertools
import random

import pytest
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.pipelines import assert_matches, flat, plain, random_case
from torchtfdata._pipeline.blocks.landmarks import Landmarks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def dense_landmarks(monkeypatch):
    """Small datasets then resume the way that large ones do."""
    monkeypatch.setattr(Landmarks, "spacing", 3)


def twins(seed, folder, shuffled, count=2):
    """Separate datasets with equal seeds."""
    cases = []
    for _ in range(count):
        tf.random.set_seed(seed)
        cases.append(random_case(seed, folder, shuffled))
    return cases


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("seed", range(100))
def test_one_process_follows_the_model_and_resumes_anywhere(seed, shuffled, tmp_path):
    case = random_case(seed, tmp_path, shuffled)
    assert_matches(plain(case.dataset), case)
    iterator = iter(case.dataset)
    head = plain(itertools.islice(iterator, random.Random(seed).randint(0, len(case.model))))
    state = iterator.state_dict()
    rest, following = plain(iterator), plain(case.dataset)
    assert_matches(head + rest, case)

    restored = random_case(seed, tmp_path, shuffled).dataset
    restored.load_state_dict(state)
    assert (plain(restored), plain(restored)) == (rest, following), case.story


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("seed", range(100, 130))
def test_a_stock_loader_gives_each_example_once(seed, shuffled, tmp_path):
    alone, shared = twins(seed, tmp_path, shuffled)
    workers, persistent = seed % 5, seed % 2 == 0
    loader = DataLoader(
        shared.dataset, batch_size=None, num_workers=workers, persistent_workers=persistent and workers > 0
    )
    at_output = "The cut is early" not in shared.dataset.explain(workers)
    assert at_output or shuffled
    for epoch in range(3):
        if epoch == 1:  # A break mid-epoch.
            for source in (loader, alone.dataset):
                next(iter(source), None)
            continue
        got, expected = plain(loader), plain(alone.dataset)
        assert_matches(got, shared)
        assert got == expected or not at_output, shared.story


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("seed", range(200, 220))
def test_workers_resume_exactly(seed, shuffled, tmp_path):
    case, workers = random_case(seed, tmp_path, shuffled), 1 + seed % 4
    dataset = case.dataset.workers(workers)
    iterator = iter(dataset)
    head = plain(itertools.islice(iterator, random.Random(seed).randint(0, len(case.model))))
    state = iterator.state_dict()
    rest, following = plain(iterator), plain(dataset)
    assert_matches(head + rest, case)

    if "The cut is early" not in dataset.explain() and "The cut is early" not in case.dataset.explain(3):
        workers = 3  # With the cut at the output, state moves to any number of workers.
    restored = random_case(seed, tmp_path, shuffled).dataset.workers(workers)
    restored.load_state_dict(state)
    assert (plain(restored), plain(restored)) == (rest, following), case.story


@pytest.mark.parametrize("remainder", ["keep", "drop", "pad"])
@pytest.mark.parametrize("seed", range(300, 350))
def test_ranks_share_the_examples(seed, remainder, tmp_path):
    world, workers = 2 + seed % 3, 2 * (seed % 10 == 0)
    cases = [random_case(seed, tmp_path, shuffled=seed % 4 > 0) for _ in range(world)]
    datasets = [case.dataset.distribute(remainder, rank=rank, world_size=world) for rank, case in enumerate(cases)]
    everything, story = sorted(flat(cases[0].model)), cases[0].story
    for _ in range(2):
        shares = [plain(DataLoader(dataset, batch_size=None, num_workers=workers)) for dataset in datasets]
        got, steps = sorted(flat(shares)), len(cases[0].model)
        if remainder == "keep":
            assert got == everything, story
        elif remainder == "drop":
            assert {len(share) for share in shares} == {steps // world}, story
            assert all(got.count(number) <= everything.count(number) for number in got), story
        else:
            assert {len(share) for share in shares} == {-(-steps // world)}, story
            assert all(got.count(number) >= everything.count(number) for number in everything), story
            assert set(got) == set(everything), story
        if int(datasets[0].cardinality()) >= 0:
            assert list(map(len, shares)) == list(map(len, datasets)), story

    iterator = iter(datasets[-1])
    list(itertools.islice(iterator, seed % 4))
    state, rest = iterator.state_dict(), plain(iterator)
    iterator.load_state_dict(state)
    assert plain(iterator) == rest, story
