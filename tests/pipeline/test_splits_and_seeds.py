"""Where seeds come from, and splits of a shuffled dataset."""

import itertools

import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, flat, parse, plain, write_shards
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


def by_number(dataset, wanted):
    return dataset.enumerate().filter(lambda number, _: (number % 4 == 0) == wanted).map(lambda _, x: x)


SPLITS = {
    "two": lambda ds: (ds.take(10), ds.skip(10)),
    "three": lambda ds: (ds.take(30), ds.skip(30).take(10), ds.skip(40)),
    "of a rest": lambda ds: (ds.take(30), (rest := ds.skip(30)).take(10), rest.skip(10)),
    "of batches": lambda ds: ((batches := ds.map(lambda x: x).batch(5)).take(3).unbatch(), batches.skip(3).unbatch()),
    "in workers": lambda ds: (ds.take(10).workers(2), ds.skip(10).workers(3)),
    "shards": lambda ds: [ds.shard(3, index) for index in range(3)],
    "uneven shards": lambda ds: (ds.shard(2, 0).workers(2), ds.shard(4, 1), ds.shard(4, 3)),
    "shards of a rest": lambda ds: (ds.take(10), ds.skip(10).shard(2, 0), ds.skip(10).shard(2, 1)),
    "of a shard": lambda ds: (ds.shard(2, 0), (odd := ds.shard(2, 1)).take(10), odd.skip(10)),
    "by number": lambda ds: [by_number(ds, wanted) for wanted in (True, False)],
    "by number, of a rest": lambda ds: (ds.take(10), by_number(ds.skip(10), True), by_number(ds.skip(10), False)),
    "windows": lambda ds: [part.flat_map(lambda w: w) for part in (ds.window(4, 5), ds.skip(4).window(1, 5))],
    "numbered": lambda ds: (ds.enumerate().take(10).map(lambda _, x: x), ds.skip(10)),
    "of twins": lambda ds: (ds.batch(5).unbatch().take(10), ds.batch(5).unbatch().skip(10)),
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


@pytest.mark.filterwarnings("ignore:Each of the")
@pytest.mark.parametrize("name", ["shards", "by number", "windows"])
def test_a_sifted_part_resumes_and_is_shared_among_ranks(name, tmp_path):
    def parts():
        return SPLITS[name](tf.data.TFRecordDataset(paths).shuffle(50, seed=1).map(parse))

    paths, _ = write_shards(tmp_path, (20, 30), "GZIP")
    part, resumed = parts()[1], parts()[1]
    members, iterator = sorted(plain(part)), iter(part)
    next(iterator)
    resumed.load_state_dict(iterator.state_dict())
    assert plain(resumed) == plain(iterator)
    shares = [parts()[1].distribute("keep", rank=rank, world_size=2) for rank in range(2)]
    assert [sorted(flat(plain(shares))) for _ in range(2)] == [members] * 2


def test_parts_with_a_gap_between_them_stay_apart():
    mixed = D.range(100).shuffle(100)
    train, test = mixed.take(30), mixed.skip(80)
    assert len({*flat([plain(part) for part in (train, test) * 3])}) == 50


def test_sieves_that_complement_nothing_give_other_elements_in_each_epoch():
    mixed = D.range(500).shuffle(500)
    for some in (mixed.shard(2, 0), mixed.shard(4, 2), by_number(mixed, True), by_number(mixed, True)):
        assert set(plain(some)) != set(plain(some))


def test_a_loaded_state_outlasts_the_reading_of_another_part():
    (_, train), (held_out, resumed) = (SPLITS["two"](D.range(50).shuffle(50)) for _ in range(2))
    iterator = iter(train)
    next(iterator)
    resumed.load_state_dict(iterator.state_dict())
    rest = plain(iterator)
    assert set(plain(held_out)).isdisjoint(rest)
    resumed.set_epoch(0)
    assert plain(resumed) == rest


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
