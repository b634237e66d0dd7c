"""Large batches are assembled in recycled memory."""

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._values import memory


def megabyte_of(n):
    return tf.zeros([1 << 17], tf.int64) + n


def test_memory_is_lent_again_only_when_nothing_refers_to_it():
    dataset = D.range(12 * 20).map(megabyte_of).batch(20)
    for _ in range(2):
        kept, addresses = {}, []
        for number, batch in enumerate(dataset):
            assert batch[:, -1].tolist() == list(range(20 * number, 20 * number + 20))
            addresses.append(batch.data_ptr())
            if number % 4 == 1:
                kept[20 * number + 3] = batch[3, 5:9].numpy() if number % 8 == 1 else batch[3, 5:9]
        assert [part.tolist() for part in kept.values()] == [[n] * 4 for n in kept]
        assert len(set(addresses)) < len(addresses)


def test_large_elements_of_other_sizes_and_bad_ones_keep_their_places():
    def load(n):
        return tf.gather(tf.range(38), n), tf.zeros([(1 << 17) + n // 24], tf.int64) + n

    dataset = D.range(40).map(load, num_parallel_calls=2)
    numbers, rows = next(iter(dataset.ignore_errors().padded_batch(40, padding_values=(0, np.int64(-1)))))
    assert numbers.tolist() == rows[:, 0].tolist() == list(range(38))
    assert rows[:, -1].tolist() == [-1] * 24 + list(range(24, 38))
    assert next(iter(dataset.padded_batch(38)))[1][:, -1].tolist() == [0] * 24 + list(range(24, 38))
    with pytest.raises(tf.errors.InvalidArgumentError, match="38"):
        next(iter(dataset.padded_batch(40)))


def test_little_memory_is_kept_after_a_pass(monkeypatch):
    monkeypatch.setattr(memory, "_SPARE_BYTES", 50 << 20)
    batches = list(D.range(6 * 20).map(megabyte_of).batch(20))
    del batches
    assert 0 < sum(map(len, memory._spares.values())) <= 50 << 20
