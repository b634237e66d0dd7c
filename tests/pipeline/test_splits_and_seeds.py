"""Where seeds come from, and `take` and `skip` that split a shuffled dataset."""

import itertools

import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, flat, plain
from torchtfdata._values import draws


@pytest.fixture(autouse=True)
def no_global_seed():
    tf.random.set_seed(None)


def noisy():
    return D.range(30).shuffle(30).map(lambda x: (x, tf.random.uniform([])))


def seeded(seed):
    torch.manual_seed(seed)
    return noisy()


def test_torchs_seed_fixes_orders_and_draws():
    assert plain(seeded(1)) == plain(seeded(1)) != plain(seeded(2))
    assert plain(noisy()) != plain(noisy())


def test_ranks_differ_unless_distribute_joins_them(monkeypatch):
    def on_rank(rank, build):
        monkeypatch.setenv("RANK", str(rank))
        return plain(build())

    assert on_rank(0, lambda: seeded(1)) != on_rank(1, lambda: seeded(1))
    shares = [on_rank(n, lambda n=n: seeded(n).distribute("keep", rank=n, world_size=2)) for n in range(2)]
    assert sorted(x for share in shares for x, _ in share) == list(range(30))


def test_given_ranks_may_have_global_seeds_of_their_own_and_take_a_look():
    shares = []
    for rank in range(2):
        tf.random.set_seed(rank)
        share = D.range(100).shuffle(100, seed=3).distribute("keep", rank=rank, world_size=2)
        if rank:
            next(iter(share))
        shares.append([plain(share) for _ in range(2)])
    for epoch in zip(*shares):
        assert sorted(flat(list(epoch))) == list(range(100))


def test_a_given_rank_that_leaves_a_pass_half_way_must_set_the_epoch():
    share = D.range(100).shuffle(100).distribute("keep", rank=0, world_size=2)
    list(itertools.islice(share, 30))
    with pytest.raises(tf.errors.FailedPreconditionError, match="set_epoch"):
        list(share)
    share.set_epoch(1)
    assert len(plain(share)) == 50


SPLITS = {
    "two": lambda ds: (ds.take(10), ds.skip(10)),
    "three": lambda ds: (ds.take(30), ds.skip(30).take(10), ds.skip(40)),
    "of a rest": lambda ds: (ds.take(30), (rest := ds.skip(30)).take(10), rest.skip(10)),
    "of batches": lambda ds: ((batches := ds.map(lambda x: x).batch(5)).take(3).unbatch(), batches.skip(3).unbatch()),
    "in workers": lambda ds: (ds.take(10).workers(2), ds.skip(10).workers(3)),
}


@pytest.mark.filterwarnings("ignore:Each of the")
@pytest.mark.parametrize("name", SPLITS)
@pytest.mark.parametrize("buffer", [7, 50])
def test_parts_keep_their_members_and_still_reshuffle(name, buffer):
    parts = SPLITS[name](D.range(50).shuffle(buffer))
    epochs = [[plain(part) for part in parts] for _ in range(3)]
    assert sorted(flat(epochs[0])) == list(range(50))
    for orders in zip(*epochs):
        assert len({frozenset(order) for order in orders}) == 1
    assert len({tuple(flat(epoch)) for epoch in epochs}) == 3


def test_a_repeated_part_stays_within_itself():
    mixed = D.range(50).shuffle(50)
    train, test = mixed.skip(10).repeat(3), mixed.take(10)
    assert sorted({*plain(train)}.union(plain(test))) == list(range(50))
    assert len(set(plain(train))) == 40


def test_a_take_alone_gives_other_elements_in_each_epoch():
    some = D.range(500).shuffle(500).take(10)
    assert len({*plain(some), *plain(some)}) > 10


def test_a_complement_that_comes_too_late_is_refused():
    mixed = D.range(50).shuffle(50)
    train = mixed.skip(10)
    plain(train), plain(train)
    with pytest.raises(ValueError, match="Make both parts before reading either"):
        mixed.take(10)


def test_distribute_keeps_a_split_or_refuses(monkeypatch):
    def parts(seed):
        mixed = D.range(50).shuffle(50, seed, reshuffle_each_iteration=False)
        return plain(mixed.take(10)), mixed.skip(10)

    held_out, train = parts(4)
    shares = [plain(train.distribute("keep", rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(held_out + flat(shares)) == list(range(50))
    monkeypatch.setattr(draws, "torch_seeding", lambda: None)
    with pytest.raises(tf.errors.FailedPreconditionError, match="parts would overlap"):
        parts(None)[1].distribute("keep", rank=0, world_size=2)


@pytest.mark.parametrize("cache", [False, True])
def test_what_drop_leaves_out_changes_with_the_epoch(cache):
    def share(rank):
        rows = D.range(11).map(lambda x: x + 0)
        return (rows.cache() if cache else rows).shuffle(11).distribute("drop", rank=rank, world_size=3)

    shares = list(map(share, range(3)))
    epochs = [flat(list(map(plain, shares))) for _ in range(8)]
    assert {len(set(epoch)) for epoch in epochs} == {9}
    assert set(flat(epochs)) == set(range(11))
