"""`to(device).unbatch().map(augment).batch(n)`: a function for one picture runs once for the batch, and never waits."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.device_checks import difference, on_host
from tests.support.pipelines import D
from tests.support.second_device import device_of_kind, on_each_device, watching
from torchtfdata._pipeline.blocks import blocks
from torchtfdata.keras import layers

SIDE = 12
PIXELS = np.random.default_rng(0).integers(256, size=(512, SIDE, SIDE, 3), dtype=np.uint8)


def colours(image):
    image = tf.image.random_flip_left_right(tf.image.random_crop(image, [8, 8, 3]))
    image = tf.image.random_brightness(tf.image.convert_image_dtype(image, tf.float32), 0.2)
    image = tf.image.random_hue(tf.image.random_saturation(tf.image.random_contrast(image, 0.8, 1.2), 0.5, 1.5), 0.1)
    return (tf.clip_by_value(image, 0, 1) - [0.485, 0.456, 0.406]) / tf.constant([0.229, 0.224, 0.225])


def padded_crop(image):
    image = tf.pad(tf.cast(image, tf.float32) / 255, [[2, 2], [2, 2], [0, 0]], "REFLECT")
    return tf.image.per_image_standardization(tf.image.random_crop(image, [SIDE, SIDE, 3]))


def resized_crop(**options):
    def augment(image):
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image), tf.zeros([1, 0, 4]), area_range=(0.1, 1), use_image_if_no_bounding_boxes=True
        )
        crop = tf.slice(image, begin, size)
        crop.set_shape([None, None, 3])
        return tf.image.random_flip_left_right(tf.image.resize(crop, [6, 7], **options))

    return augment


def boxes_of_any_size(image):
    side = tf.random.uniform([], 4, SIDE, tf.int32)
    top = tf.random.uniform([], 0, SIDE - side, tf.int32)
    crops = (
        tf.image.random_crop(image, [side, side, 3]),
        tf.image.crop_to_bounding_box(image, top, 0, side, side),
        image[top : top + side, top:],
    )
    return sum(tf.image.resize(crop, [6, 6]) for crop in crops)


def arithmetic_with_draws(image):
    image = tf.cast(image, tf.float32) / 255 * tf.random.uniform([], 0.5, 1.5) + tf.random.normal([3], 0, 0.1)
    middle, places = tf.random.uniform([2], 0, SIDE, tf.int32), tf.range(SIDE)
    hole = (tf.abs(places - middle[0]) < 3)[:, None] & (tf.abs(places - middle[1]) < 3)
    return tf.where(hole[..., None], 0.0, image)


def branches(image):
    image = tf.image.rot90(image, tf.random.uniform([], 0, 4, tf.int32))
    image = tf.cond(tf.random.uniform([]) < 0.5, lambda: 255 - image, lambda: image)
    if tf.random.uniform([]) < 0.5:
        image = tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(image))
    return tf.cast(image, tf.float32) / 255


def with_torch(image):
    return (image.permute(2, 0, 1).float() * tf.random.uniform([])).flip(-1).sqrt()


def keras_layers():
    steps = layers.RandomRotation(0.1), layers.RandomZoom(0.2), layers.RandomErasing(), layers.GaussianNoise(1.0)
    pipeline = layers.Pipeline([*steps, layers.Rescaling(1 / 255)])
    return lambda image: pipeline(image, training=True)


FUNCTIONS = {
    "colours": colours,
    "padded crop": padded_crop,
    "resized crop": resized_crop(),
    "resized crop, nearest": resized_crop(method="nearest"),
    "resized crop, bicubic": resized_crop(method="bicubic"),
    "resized crop, antialiased": resized_crop(antialias=True),
    "boxes of any size": boxes_of_any_size,
    "arithmetic with draws": arithmetic_with_draws,
    "branches": branches,
    "torch": with_torch,
    "layers": keras_layers(),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def augmented(function, device, size, count, pixels=PIXELS):
    tf.random.set_seed(0)
    batches = D.from_tensor_slices((pixels[:count], np.arange(count))).batch(size).to(device)
    return batches.unbatch().map(lambda image, label: (function(image), label)).batch(size)


def later_epoch(dataset, device):
    """What the device does once the function has been recorded."""
    list(dataset)
    with watching(device) as activity:
        list(dataset)
    return activity


@on_each_device
@every_function
def test_the_pictures_are_those_of_the_host_and_nothing_waits(function, kind):
    device = device_of_kind(kind)
    dataset = augmented(function, device, 16, 48)
    found = list(dataset)
    assert all(images.device == labels.device == device for images, labels in found)
    assert difference(on_host(found), on_host(list(augmented(function, "cpu", 16, 48)))) is None
    activity = later_epoch(dataset, device)
    assert activity.waits == activity.faults == []


@on_each_device
@every_function
def test_each_picture_has_its_own_draws_whatever_the_batch(function, kind):
    device, alike = device_of_kind(kind), np.repeat(PIXELS[:1], 24, 0)
    together, apart = (
        torch.cat([images for images, _ in augmented(function, device, size, 24, alike)]).cpu() for size in (24, 2)
    )
    assert len(together.flatten(1).unique(dim=0)) > 8
    torch.testing.assert_close(together, apart)


@every_function
def test_the_number_of_kernels_does_not_grow_with_the_batch(function, monkeypatch):
    monkeypatch.setattr(blocks, "GRAIN_BYTES", 4 * PIXELS[0].nbytes)  # As if the pictures were large.
    device = device_of_kind("simulated")
    small, large = (later_epoch(augmented(function, device, size, size), device) for size in (64, 512))
    assert 0 < len(large.kernels) == len(small.kernels)
    assert len(large.uploads) == len(small.uploads)


def test_only_bytes_and_draws_cross_the_bus():
    device = device_of_kind("simulated")
    *others, pictures = sorted(later_epoch(augmented(colours, device, 64, 64), device).uploads)
    assert pictures == PIXELS[:64].nbytes and max(others) <= 64 * 8
