"""`interleave` takes many turns at once, in the order that single turns would give."""

import itertools

import numpy as np
import pytest

from tests.support.pipelines import D


def turn_by_turn(lengths, cycle, block):
    waiting = (iter(range(1000 * number, 1000 * number + size)) for number, size in enumerate(lengths))
    slots, left = [None] * cycle, len(lengths)
    for slot in itertools.cycle(range(cycle)):
        if not left:
            return
        slots[slot] = slots[slot] or next(waiting, None)
        taken = list(itertools.islice(slots[slot] or (), block))
        yield from taken
        if slots[slot] and len(taken) < block:
            slots[slot], left = None, left - 1


@pytest.mark.parametrize("seed", range(40))
def test_the_order_is_that_of_single_turns_from_any_place(seed):
    rng = np.random.default_rng(seed)
    lengths, cycle, block = rng.choice([0, 1, 2, 7, 8, 30], rng.integers(1, 14)), *rng.integers(1, 6, 2).tolist()
    firsts = 1000 * np.arange(len(lengths))
    dataset = D.from_tensor_slices((firsts, firsts + lengths)).interleave(D.range, cycle, block)
    wanted, stop = list(turn_by_turn(lengths, cycle, block)), rng.integers(lengths.sum() + 1)
    elements, resumed = iter(dataset), iter(dataset)
    assert [int(next(elements)) for _ in range(stop)] == wanted[:stop]
    resumed.load_state_dict(elements.state_dict())
    assert list(map(int, elements)) == list(map(int, resumed)) == wanted[stop:]
