"""The loops in C for channels, filters and warps give what torch gives."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.image import recipes
from torchtfdata._ops.nn import filtering

pytestmark = pytest.mark.skipif(recipes.pixels is None, reason="needs the C extensions")


def levels(shape, dtype="uint8", seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, shape).astype(dtype))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("counts", [(3, 1), (1, 1, 1), (4, 4, 4), (2, 3, 1, 5), (1, 3)])
def test_channels_are_joined_as_torch_joins_them(dtype, counts):
    parts = [levels((91, 93, count + 1), dtype, seed)[..., :count] for seed, count in enumerate(counts)]
    planes = [part[..., 0] for part in parts]
    for axis in (-1, 2, 1):
        assert torch.equal(tf.stack(planes, axis), torch.stack(planes, axis))
    assert torch.equal(tf.concat(parts, axis=2), torch.cat(parts, 2))
    for times in ([1, 1, 3], [1, 2, 2], [1, 1, 1], [1, 1, 0]):
        assert torch.equal(tf.tile(parts[0], times), parts[0].repeat(times))


def test_channels_that_do_not_fit_are_still_refused():
    picture = levels((91, 93, 3))
    for other in (picture[1:], picture.float(), picture[..., 0]):
        with pytest.raises((tf.errors.InvalidArgumentError, TypeError)):
            tf.concat([picture, other], -1)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_gray_is_the_same_by_a_formula(dtype, monkeypatch):
    picture = levels((2, 91, 93, 3), dtype)
    gray = tf.image.rgb_to_grayscale(picture)
    assert torch.equal(tf.image.grayscale_to_rgb(gray), gray.expand(-1, -1, -1, 3))
    monkeypatch.setattr(formulas, "LARGE", 2**40)
    assert torch.equal(gray, tf.image.rgb_to_grayscale(picture))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("shape", [(3, 3, 3), (1, 5, 1), (4, 2, 7), (2, 1, 300)])
def test_filters_in_c_give_torchs_sums(shape, padding, monkeypatch):
    def blurred(pictures, weights):
        return tf.nn.depthwise_conv2d(pictures, weights, [1] * 4, padding).as_subclass(torch.Tensor)

    # Sums of whole numbers are exact in any order.
    pictures, weights = levels((2, 9, 101, shape[2]), "float32"), levels((*shape, 1), "float32", 1)
    got = blurred(pictures, weights)
    monkeypatch.setattr(filtering, "pixels", None)
    assert torch.equal(got, blurred(pictures, weights))


def test_filters_and_warps_give_a_chunk_the_bits_of_single_calls():
    def function(picture, amounts):
        settings = {"output_shape": [9, 21], "interpolation": "BILINEAR", "fill_mode": "REFLECT"}
        warped = tf.raw_ops.ImageProjectiveTransformV2(images=picture, transforms=amounts[:1, :8], **settings)
        return tf.nn.depthwise_conv2d(warped, tf.reshape(amounts, [3, 3, 3, 1]), [1] * 4, "SAME")

    pictures, amounts = levels((20, 2, 8, 19, 3), "float32"), levels((20, 3, 9), "float32") / 77
    dataset = tf.data.Dataset.from_tensor_slices((pictures, amounts)).map(function)
    assert torch.equal(next(iter(dataset.batch(20))), torch.stack([*map(function, pictures, amounts)]))


@pytest.mark.parametrize("seed", range(8))
def test_the_search_for_crops_in_c_finds_pythons(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    aspects, areas = sorted(rng.uniform(0.2, 3, 2)), sorted(rng.uniform(0.01, 1, 2))
    rows = rng.integers(1, [9, 900][seed % 2], (60, 3), np.int32), rng.integers(0, 4, 60), rng.random((60, 3, 4), "f")

    def crop(size, count, boxes):
        objects = tf.expand_dims(boxes[:count], seed // 4)
        return tf.image.stateless_sample_distorted_bounding_box(
            size, objects, size[:2], seed / 8, aspects, areas, 5, True
        )

    got = list(tf.data.Dataset.from_tensor_slices(rows).map(crop))
    monkeypatch.setattr(recipes, "pixels", None)
    torch.testing.assert_close(got, [crop(*map(tf.constant, row)) for row in zip(*rows)], rtol=0, atol=0)
