"""Pictures that are made after several steps at once have the bits of those that take each step by itself."""

import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D
from torchtfdata._ops.image import recipes

image = tf.image


needs_c = pytest.mark.skipif(recipes.pixels is None, reason="needs the C extensions")


def trimmed(x):
    return image.random_crop(x, [max(x.shape[0] - 2, 1), max(x.shape[1] - 3, 1), x.shape[2]])


def below(limit):
    return tf.random.uniform([], 0, limit, tf.int32)


def floats(x):
    return tf.cast(x, tf.float32)


def coloured(change):
    return lambda x: change(x) if x.shape[2] == 3 else x


def box():
    return [[tf.random.uniform([], -0.2, 1.2) for _ in range(4)]]


def framed(x):
    first, second = tf.unstack(image.random_flip_left_right(tf.stack([x, x[::-1]])))
    return tf.maximum(first, second)


STEPS = [
    trimmed,
    framed,
    image.flip_left_right,
    image.random_flip_left_right,
    image.random_flip_up_down,
    lambda x: image.central_crop(x, 0.8),
    lambda x: image.resize_with_crop_or_pad(x, 19, 34),
    lambda x: image.pad_to_bounding_box(x[:30, :30], below(3), 2, 33, 35),
    lambda x: image.random_crop(x, [x.shape[0], x.shape[1], 1]),
    lambda x: x[below(tf.shape(x)[0]) :, : below(40) + 1],
    lambda x: x[-9:, ::-1, ::-1],
    lambda x: x[..., 0][..., None],
    lambda x: tf.slice(x, [0, below(tf.shape(x)[1]), 0], [1 + below(tf.shape(x)[0]), -1, -1]),
    lambda x: tf.reverse(x, [0, 1]),
    lambda x: tf.squeeze(tf.expand_dims(x, 0), 0),
    lambda x: tf.ensure_shape(tf.reshape(x, tf.shape(x)), [None, None, x.shape[2]]),
    lambda x: tf.one_hot(tf.cast(x[:, :, 0], tf.int32) % 3, 3),
    lambda x: tf.one_hot(tf.cast(x[:, :, 0] > 99, tf.int32), 2),
    lambda x: image.resize(x, [23, 29]),
    lambda x: image.resize(x, [4, 3]),
    lambda x: image.resize(x, [1 + below(40), 1 + below(40)]),
    lambda x: image.resize([x], [21, 22], "bicubic")[0],
    lambda x: image.resize(x, [17, 1 + below(30)], "lanczos3", antialias=True),
    lambda x: image.resize(x, [9, 22], "area"),
    lambda x: tf.compat.v1.image.resize_images(floats(x), [17, 24], align_corners=True),
    lambda x: image.crop_and_resize(x[None], box(), [0], [18, 25], extrapolation_value=3)[0],
    lambda x: image.crop_and_resize(x[None], [*box(), *box()], [0, 0], [1, 22], "nearest")[1],
    lambda x: image.random_brightness(x, 0.3),
    lambda x: image.adjust_brightness(x, 0.1),
    lambda x: image.random_contrast(x, 0.5, 1.5),
    lambda x: image.random_contrast(x, 0.5, 1.5) - x,
    coloured(lambda x: image.random_hue(x, 0.3)),
    coloured(lambda x: image.random_saturation(x, 0.3, 2)),
    lambda x: tf.cond(below(2) > 0, lambda: image.flip_up_down(x), lambda: x),
    lambda x: tf.cond(below(3) > 0, lambda: floats(x) * 2, lambda: image.resize(x, [20, 20])),
    lambda x: x[:, ::-1] if below(2) > 0 else x,
    lambda x: floats(x) / 255,
    lambda x: 2.0 - floats(x) * 0.3,
    lambda x: tf.cast(tf.clip_by_value(floats(x), 0, 255), tf.uint8),
    lambda x: floats(x) - [0.1 * n for n in range(x.shape[2])],
    lambda x: floats(x[..., :1]) * [1.0, 2.0, 3.0],
    lambda x: floats(x) * floats(x[..., :1]),
    lambda x: floats(x) * tf.range(x.shape[1], dtype=tf.float32)[:, None],
    lambda x: floats(x) + tf.random.uniform([]),
    lambda x: tf.where(x > 9, x, tf.cast(tf.random.uniform([x.shape[2]], 0, 9), x.dtype)),
    lambda x: x // 2,
    lambda x: image.rot90(x, below(5) - 1),
    lambda x: image.rot90(tf.stack([x, x[::-1]]), 3)[1],
    lambda x: tf.concat([x, x[..., :1]], -1),
]


def mapped(pictures, function, vectorised):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = vectorised
    tf.random.set_seed(1)
    source = D.from_generator(lambda: iter(pictures), tf.as_dtype(pictures[0].dtype)).cache()
    assert len(list(source)) == len(pictures)
    return source.map(function).with_options(options)


@pytest.mark.parametrize("seed", range(150))
def test_steps_give_the_same_bits_for_a_chunk(seed):
    rng, channels = random.Random(seed), [1, 3, 3, 4, 5, 2, 3][seed % 7]
    steps, kept = rng.choices(STEPS, k=rng.randrange(1, 7)), rng.randrange(12)
    widths = [66] * 12 if seed % 3 else [rng.randrange(1, 70) for _ in range(12)]
    pictures = [
        np.random.default_rng(seed + n).integers(0, 256, (17, w, channels), np.uint8) for n, w in enumerate(widths)
    ]

    def function(x):
        on_the_way = []
        for step in steps:
            on_the_way.append(x := step(x))
        return x, *on_the_way[kept : kept + 1]

    pictures = pictures if seed % 5 else [picture.astype(np.float32) for picture in pictures]
    chunked = mapped(pictures, function, True)
    torch.testing.assert_close(list(chunked), list(mapped(pictures, function, False)), rtol=0, atol=0, equal_nan=True)
    assert "[replayed" in chunked.explain()


@needs_c
@pytest.mark.parametrize("bits", [128, 256])
@pytest.mark.parametrize("method", ["bilinear", "bicubic", "lanczos3"])
def test_narrower_vectors_give_the_same_bits(bits, method):
    rng = np.random.default_rng(0)
    for channels in (1, 2, 3, 4, 7) * 12:
        x = rng.integers(0, 256, (*rng.integers(1, 90, 2), channels)).astype(rng.choice(["uint8", "float32"]))
        size, antialias = rng.integers(1, 60, 2), rng.random() < 0.3
        wanted = image.resize(x, size, method, antialias=antialias)
        recipes.pixels.use_vectors(bits)
        try:
            assert torch.equal(image.resize(x, size, method, antialias=antialias), wanted)
        finally:
            recipes.pixels.use_vectors(512)


@needs_c
@pytest.mark.parametrize("change", [image.adjust_hue, image.adjust_saturation])
def test_narrower_vectors_give_the_same_colours(change):
    x = np.random.default_rng(0).integers(-1, 6, (40, 75, 3)).astype(np.float32) / 4.3
    for amount in (-0.7, 0.0, 0.3, 1.0):
        wanted = change(x, amount)
        recipes.pixels.use_vectors(256)
        try:
            assert torch.equal(change(x, amount), wanted)
        finally:
            recipes.pixels.use_vectors(512)


@needs_c
def test_the_usual_steps_take_one_pass_through_branches_and_maps(monkeypatch):
    def cut(x):
        x = image.random_flip_left_right(trimmed(image.resize(x[below(3) :, 1:], [8, 8])))
        return tf.cond(below(2) > 0, lambda: image.random_hue(x, 0.1), lambda: x)

    def levelled(x):
        return image.random_contrast(image.random_brightness(x / 255, 0.1), 0.5, 2) - [0.4, 0.5, 0.6]

    batches = mapped([np.ones((25, 25, 3), np.uint8)] * 32, cut, True).map(levelled).batch(32)
    list(batches)  # The first pass records.
    counts, make = [], recipes.pixels.make
    monkeypatch.setattr(recipes.pixels, "make", lambda *args: counts.append(args[1]) or make(*args))
    list(batches)
    assert counts == [32]


@needs_c
def test_a_long_chain_of_choices_makes_each_picture_once(monkeypatch):
    def function(x):
        x, chosen = image.resize(x, [8, 8]), below(40)
        for number in range(40):
            x = tf.cond(chosen % 2 == number, lambda x=x: x + 1, lambda x=x: x)
        return x

    batches = mapped([np.ones((25, 25, 3), np.uint8)] * 32, function, True).batch(32)
    list(batches)
    counts, make = [], recipes.pixels.make
    monkeypatch.setattr(recipes.pixels, "make", lambda *args: counts.append(args[1]) or make(*args))
    assert next(iter(batches)).unique().tolist() == [2]
    assert sum(counts) == 32


def test_results_of_one_recipe_share_no_memory():
    def function(x):
        resized = image.resize(x, [8, 8])
        return resized, resized[None], resized

    for first, second, third in mapped([np.ones((4, 4, 3), np.float32)] * 18, function, True).batch(9):
        first.zero_(), second.mul_(2)
        assert (first.max(), second.min(), third.min(), third.max()) == (0, 2, 1, 1)


def test_a_change_by_python_does_not_reach_an_earlier_resize():
    def function(resized, x):
        return resized, tf.py_function(lambda y: y.zero_(), [x], tf.float32)

    pairs = mapped([np.ones((4, 4, 3), np.float32)] * 18, lambda x: (image.resize(x, [8, 8]), x), True)
    assert [resized.min() for resized, _ in pairs.map(function).batch(9)] == [1, 1]


@pytest.mark.parametrize("zero", [lambda x: torch.ops.aten.mul_.Scalar(x, 0), lambda x: torch.relu_(x.neg_())])
def test_a_change_in_place_does_not_reach_an_earlier_resize(zero):
    def function(x):
        resized = image.resize(x, [8, 8])
        zero(x)
        return resized

    assert next(iter(mapped([np.ones((4, 4, 3), np.float32)] * 9, function, True).batch(9))).min() == 1
