"""A dataset's state is that of the pass that is being trained on, or an error says where to ask."""

import itertools

import pytest

from tests.support.pipelines import D, plain


def shuffled():
    return D.range(20).shuffle(20)


def rest_after(state):
    (resumed := shuffled()).load_state_dict(state)
    return plain(resumed)


def test_a_look_in_mid_epoch_does_not_move_the_state():
    iterator = iter(dataset := shuffled())
    list(itertools.islice(iterator, 5))
    next(iter(dataset))
    assert rest_after(dataset.state_dict()) == plain(iterator)


def test_an_iterator_that_is_never_read_leaves_a_loaded_state():
    next(iterator := iter(shuffled()))
    (resumed := shuffled()).load_state_dict(iterator.state_dict())
    iter(resumed)  # As trainers do, to see that it is iterable.
    assert plain(resumed) == plain(iterator)


def test_the_state_follows_the_pass_that_moved_last():
    iterator = iter(dataset := shuffled())
    next(iterator)
    list(dataset)
    next(iterator)
    assert rest_after(dataset.state_dict()) == plain(iterator)


@pytest.mark.parametrize("derive", [lambda ds: ds.batch(2), lambda ds: ds.distribute("drop")])
def test_saving_or_loading_further_up_is_refused(derive):
    iterator = iter(derive(dataset := shuffled()))
    next(iterator)
    with pytest.raises(ValueError, match="dataset that you iterate"):
        dataset.state_dict()
    next(iterator := iter(dataset))
    dataset.load_state_dict(dataset.state_dict())
    with pytest.raises(ValueError, match="dataset that you iterate"):
        list(derive(dataset))
    list(dataset.take(3).batch(2))
    assert plain(dataset.prefetch(1)) == plain(iterator)
