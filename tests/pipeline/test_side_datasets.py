"""A dataset that a worker reads on the side is whole, or an error names the option that makes it so."""

import pytest
from torch.utils.data import ChainDataset, DataLoader, IterableDataset

import torchtfdata as tf
from tests.support.pipelines import D, flat, plain


class WithVocabulary(IterableDataset):
    def __init__(self, words):
        self.words = words

    def __iter__(self):
        size = len(list(self.words))
        for _ in D.range(4):
            yield size


def test_a_share_of_a_vocabulary_is_refused():
    words, options = D.from_tensor_slices(list("abcdef")), tf.data.Options()
    with pytest.raises(tf.errors.FailedPreconditionError, match="split_among_workers"):
        list(DataLoader(WithVocabulary(words), num_workers=2))
    options.experimental_distribute.split_among_workers = False
    assert flat(plain(DataLoader(WithVocabulary(words.with_options(options)), num_workers=2))) == [6] * 4


def test_datasets_that_are_passed_on_in_turn_are_divided():
    chain = ChainDataset([D.range(3), D.from_tensor_slices([3, 4, 5]).map(lambda x: tf.cast(x, tf.int64))])
    assert sorted(flat(plain(DataLoader(chain, batch_size=2, num_workers=2)))) == list(range(6))
