"""The short cuts for chunks of pictures: resizes that are put off, and batches assembled in recycled memory."""

import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._formats import native
from torchtfdata._ops.image import kernels
from torchtfdata._values import memory

image = tf.image


def trimmed(x):
    return image.random_crop(x, [max(x.shape[0] - 2, 1), max(x.shape[1] - 3, 1), x.shape[2]])


STEPS = [
    trimmed,
    image.flip_left_right,
    image.random_flip_left_right,
    image.random_flip_up_down,
    lambda x: image.central_crop(x, 0.8),
    lambda x: image.resize_with_crop_or_pad(x, 9, 14),
    lambda x: image.random_crop(x, [x.shape[0], x.shape[1], 1]),
    lambda x: image.random_brightness(x, 0.3),
    lambda x: image.adjust_brightness(x, 0.1),
    lambda x: image.random_contrast(x, 0.5, 1.5),
    lambda x: image.random_contrast(x, 0.5, 1.5) - x,
    lambda x: x / 255,
    lambda x: x * 0.3 + 1,
    lambda x: 2.0 - x,
    lambda x: x - [0.1 * n for n in range(x.shape[2])],
    lambda x: x / np.linspace(1, 2, x.shape[2]).reshape(1, 1, -1),
    lambda x: x * tf.range(x.shape[1], dtype=tf.float32)[:, None],
    lambda x: x + tf.random.uniform([]),
    lambda x: x // 2,
]


def mapped(pictures, function, vectorised):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = vectorised
    tf.random.set_seed(1)
    source = D.from_generator(lambda: iter(pictures), tf.as_dtype(pictures[0].dtype)).cache()
    assert len(list(source)) == len(pictures)
    return source.map(function).with_options(options)


@pytest.mark.parametrize("seed", range(120))
def test_steps_after_a_resize_give_the_same_bits_for_a_chunk(seed):
    rng, channels = random.Random(seed), [1, 3, 3, 4, 5, 2][seed % 6]
    steps, size = rng.choices(STEPS, k=rng.randrange(6)), (rng.randrange(1, 30), rng.randrange(1, 30))
    widths = [17] * 9 if seed % 4 else [rng.randrange(1, 40) for _ in range(9)]
    pictures = [
        np.random.default_rng(seed + n).integers(0, 256, (13, w, channels), np.uint8) for n, w in enumerate(widths)
    ]

    def function(x):
        x = image.resize(x, size)
        for step in steps:
            x = step(x)
        return x

    pictures = pictures if seed % 5 else [picture.astype(np.float32) for picture in pictures]
    chunked = mapped(pictures, function, True)
    torch.testing.assert_close(list(chunked), list(mapped(pictures, function, False)), rtol=0, atol=0)
    assert "[replayed" in chunked.explain()


@pytest.mark.skipif(native.load("pixels") is None, reason="needs the C extension")
def test_the_usual_steps_after_a_resize_take_no_pass_of_their_own(monkeypatch):
    def function(x):
        x = image.random_flip_left_right(trimmed(image.resize(x, [8, 8])))
        return image.random_contrast(image.random_brightness(x / 255, 0.1), 0.5, 2) - [0.4, 0.5, 0.6]

    calls, run = [], kernels._run
    monkeypatch.setattr(kernels, "_run", lambda name, *args: calls.append((name, args)) or run(name, *args))
    batches = mapped([np.ones((5, 5, 3), np.uint8)] * 8, function, True).batch(8)
    list(batches), calls.clear(), list(batches)  # The first pass records.
    ((name, arguments),) = [call for call in calls if call[1][0].ndim == 4]
    assert (name, len(arguments[-1])) == ("bilinear", 8 * 4 * 20)  # Pictures, steps, and the bytes of each.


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


@pytest.mark.parametrize("zero", [lambda x: torch.ops.aten.mul_.Scalar(x, 0), lambda x: torch.relu_(x.neg_())])
def test_a_change_in_place_does_not_reach_an_earlier_resize(zero):
    def function(x):
        resized = image.resize(x, [8, 8])
        zero(x)
        return resized

    assert next(iter(mapped([np.ones((4, 4, 3), np.float32)] * 9, function, True).batch(9))).min() == 1
