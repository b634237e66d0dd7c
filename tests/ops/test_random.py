"""The distributions of `tf.random`, and what its draws depend on."""

import math
import pickle

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._ops.random import keyed
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Varying, splits_of

COUNT, SEED = 20_000, (1, 2)
random = tf.random
TRUNCATED_VARIANCE = 1 - 4 * math.exp(-2) / math.sqrt(2 * math.pi) / math.erf(math.sqrt(2))

MOMENTS = {
    "uniform": (lambda: random.stateless_uniform([COUNT], SEED, -1, 3), 1, 16 / 12),
    "integers": (lambda: random.stateless_uniform([COUNT], SEED, -2, 4, tf.int32), 0.5, 35 / 12),
    "full_range": (
        lambda: tf.cast(random.stateless_uniform([COUNT], SEED, None, None, tf.uint32), tf.float64) / 2**32,
        0.5,
        1 / 12,
    ),
    "normal": (lambda: random.stateless_normal([COUNT], SEED, 3, 2), 3, 4),
    "truncated": (lambda: random.stateless_truncated_normal([COUNT], SEED, 1, 2), 1, 4 * TRUNCATED_VARIANCE),
    "half_normal": (
        lambda: random.stateless_parameterized_truncated_normal([COUNT], SEED, 0.0, 1.0, 0.0, 50.0),
        math.sqrt(2 / math.pi),
        1 - 2 / math.pi,
    ),
    "far_tail": (
        lambda: random.stateless_parameterized_truncated_normal([COUNT], SEED, 0.0, 1.0, 50.0, 60.0),
        50 + 1 / 50,
        1 / 2500,
    ),
    "small_gamma": (lambda: random.stateless_gamma([COUNT], SEED, 0.3), 0.3, 0.3),
    "gamma": (lambda: random.stateless_gamma([COUNT], SEED, 7.0, 2.0), 3.5, 1.75),
    "rare_poisson": (lambda: random.stateless_poisson([COUNT], SEED, 0.2), 0.2, 0.2),
    "poisson": (lambda: random.stateless_poisson([COUNT], SEED, 1000.0), 1000, 1000),
    "coin": (lambda: random.stateless_binomial([COUNT], SEED, 1.0, 0.3), 0.3, 0.21),
    "binomial": (lambda: random.stateless_binomial([COUNT], SEED, 100.0, 0.8), 80, 16),
    "categorical": (lambda: random.stateless_categorical(tf.math.log([[0.5, 0.0, 1.5]]), COUNT, SEED), 1.5, 0.75),
}


@pytest.mark.parametrize("name", MOMENTS)
def test_mean_and_variance(name):
    draw, mean, variance = MOMENTS[name]
    values = draw().numpy().astype(np.float64)
    assert abs(values.mean() - mean) < 4 * math.sqrt(variance / COUNT)
    assert values.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32])
def test_unit_uniform_never_reaches_one(dtype):
    assert random.stateless_uniform([COUNT], SEED, dtype=dtype).max() < 1


def test_integers_in_a_range_wider_than_int64_holds():
    bound = 2**62 + 2**60
    values = random.stateless_uniform([1000], SEED, -bound, bound, tf.int64)
    assert -bound <= values.min() < -(2**62) and 2**62 < values.max() < bound


def test_shuffle_makes_every_order_equally_often():
    orders = [tuple(random.experimental.stateless_shuffle([0, 1, 2], [i, 0]).tolist()) for i in range(900)]
    assert all(110 < orders.count(order) < 190 for order in set(orders)) and len(set(orders)) == 6


@pytest.mark.parametrize("last", [0, 1, 300])
def test_index_shuffle_is_a_permutation(last):
    places = random.experimental.index_shuffle(tf.range(last + 1), [4, 5], last).tolist()
    assert sorted(places) == list(range(last + 1))
    assert last < 2 or places != sorted(places)


def test_set_seed_repeats_draws():
    def run(seed):
        random.set_seed(seed)
        return [random.uniform([2]).tolist(), random.uniform([2]).tolist(), random.normal([2], seed=4).tolist()]

    assert run(1) == run(1) != run(2)
    assert run(1)[0] != run(1)[1]


def test_split_and_fold_in_give_distinct_seeds():
    seeds = [*random.split(SEED, 3).tolist(), *[random.fold_in(SEED, i).tolist() for i in range(3)], list(SEED)]
    assert len(set(map(tuple, seeds))) == 7


def test_a_generator_resumes_from_its_state_and_from_a_pickle():
    generator = random.Generator.from_seed(3)
    generator.normal([4])
    copies = random.Generator.from_state(generator.state, "philox"), pickle.loads(pickle.dumps(generator))
    wanted = generator.uniform([3]).tolist()
    assert [copy.uniform([3]).tolist() for copy in copies] == [wanted, wanted]
    assert len({child.uniform([]).item() for child in generator.split(3)}) == 3


def test_a_generator_in_a_map_depends_on_the_element_not_on_the_order():
    generator = random.Generator.from_seed(3)

    def draws(path):
        token = CURRENT.set(Call(path, 0, None))
        try:
            return generator.uniform([]).item(), generator.uniform([]).item()
        finally:
            CURRENT.reset(token)

    forwards = [draws(path) for path in (1, 2)]
    assert forwards == [draws(path) for path in (2, 1)][::-1]
    assert len({*forwards[0], *forwards[1]}) == 4


def test_draws_follow_their_parameters_device():
    mean = torch.zeros(3, device="meta")
    assert random.normal([3], mean).is_meta and random.uniform([3], mean, 1.0).is_meta


@pytest.mark.parametrize("lengths", [[40] * 5, [0] * 3, [3, 0, 40, 1] * 70], ids=["even", "empty", "varying"])
def test_a_chunk_is_shuffled_by_a_stable_sort_of_each_elements_bits(lengths):
    paths = np.arange(len(lengths), dtype=np.uint64)
    column = Varying(torch.arange(sum(lengths)), splits_of(np.array(lengths)))
    token = CURRENT.set(Call(paths, 1, None))
    try:
        keys, shuffled = draws.next_keys(7), keyed._shuffled_chunk(column, 7, False)
    finally:
        CURRENT.reset(token)
    for key, row, result in zip(keys.tolist(), column.rows(), shuffled.rows(), strict=True):
        assert torch.equal(result, row[draws.bits(key, [len(row)]).argsort(stable=True)])
