"""Subclassing, draws, namespaces, and the manual's code."""

import concurrent.futures
import importlib
import pathlib
import pickle
import runpy
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image

import torchtfdata as tf
from torchtfdata._ops.image import warping
from torchtfdata.keras import Sequential, layers

ROOT = pathlib.Path(__file__).parents[2]
COUNT = 2000


@pytest.fixture(autouse=True)
def seeded():
    tf.keras.utils.set_random_seed(1)


def assert_uniform(values, low, high):
    values = np.sort(np.asarray(values).ravel())
    assert low - 1e-3 <= values[0] and values[-1] <= high + 1e-3
    assert np.abs(values - np.linspace(low, high, len(values))).max() < 0.05 * (high - low)


def coordinates():
    """Pictures whose two channels hold each pixel's row and column, counted from the centre."""
    grid = np.mgrid[-4:5, -4:5].transpose(1, 2, 0).astype(np.float32)
    return np.tile(grid, (COUNT, 1, 1, 1))


def test_rotations_are_uniform():
    y, x = layers.RandomRotation((-0.1, 0.3))(coordinates())[:, 4, 5].numpy().T
    assert_uniform(np.arctan2(y, x) / (2 * np.pi), -0.1, 0.3)


def test_zooms_are_uniform_and_keep_proportions():
    y, x = layers.RandomZoom(0.4)(coordinates())[:, 5, 5].numpy().T
    assert_uniform(y, 0.6, 1.4)
    np.testing.assert_allclose(y, x, atol=1e-5)


def test_translations_are_uniform_and_independent():
    y, x = layers.RandomTranslation(0.2, (0.1, 0.3))(coordinates())[:, 4, 4].numpy().T / -9
    assert_uniform(y, -0.2, 0.2)
    assert_uniform(x, 0.1, 0.3)
    assert abs(np.corrcoef(y, x)[0, 1]) < 0.1


def test_brightness_and_contrast_are_uniform():
    pictures = np.tile(np.float32([110, 130]).reshape(1, 1, 2, 1), (COUNT, 1, 1, 1))
    assert_uniform((layers.RandomBrightness(0.2)(pictures)[:, 0, 0] - 110) / 255, -0.2, 0.2)
    assert_uniform((layers.RandomContrast((0.2, 0.6))(pictures)[:, 0, 1] - 120) / 10, 0.8, 1.6)


@pytest.mark.parametrize(
    ("layer", "share"),
    [
        (layers.RandomFlip("vertical"), 0.5),
        (layers.RandomGrayscale(0.2), 0.2),
        (layers.RandomInvert(), 0.5),
        (layers.RandomInvert((0.1, 0.1)), 0.1),
        (layers.RandomGaussianBlur((0.7, 0.9), sigma=(1, 1)), 0.8),
        (layers.RandomErasing((0.3, 0.3), (0.25, 0.25), 0), 0.3),
    ],
)
def test_the_share_of_pictures_changed(layer, share):
    pictures = torch.arange(1.0, 49).reshape(1, 4, 4, 3).expand(COUNT, -1, -1, -1)
    assert torch.ne(layer(pictures), pictures).flatten(1).any(1).float().mean() == pytest.approx(share, abs=0.04)


def test_a_crop_reaches_every_place_and_is_shared_by_a_batch():
    crop, pictures = layers.RandomCrop(7, 8), coordinates()[:2]
    corners = np.stack([crop(pictures).numpy()[:, 0, 0] for _ in range(80)])
    assert (corners[:, 0] == corners[:, 1]).all()
    assert set(map(tuple, corners[:, 0] + 4)) == {(top, left) for top in range(3) for left in range(2)}


def test_a_policy_chooses_for_each_picture_and_runs_each_step_once(monkeypatch):
    sizes, sample = [], warping.sample
    monkeypatch.setattr(warping, "sample", lambda *args: sizes.append(len(args[0])) or sample(*args))
    layers.RandAugment(num_ops=1)(coordinates()[..., :1])
    assert sizes == pytest.approx([COUNT / 11] * 3, rel=0.25)


@pytest.mark.parametrize("layer", [layers.RandAugment(num_ops=1), layers.RandomElasticTransform(value_range=(-9, 9))])
def test_masks_move_with_their_pictures_unblended(layer):
    pictures = coordinates()[:200, ..., 1:]
    moved = layer({"images": pictures, "segmentation_masks": pictures.astype(np.int8)})
    masks = moved["segmentation_masks"].numpy()
    changed = (masks != pictures).any((1, 2, 3))
    assert masks.dtype == np.int8 and changed.mean() > 0.1
    assert np.abs(moved["images"].numpy() - masks)[changed].max() <= 0.501


def test_a_policy_refuses_two_channels_whatever_it_draws():
    with pytest.raises(ValueError, match="1 or 3 channels"):
        layers.RandAugment(num_ops=0)(coordinates()[:1])


@pytest.mark.parametrize("kind", [layers.AugMix, layers.MixUp, layers.RandAugment])
def test_a_layer_for_bytes_computes_in_floats(kind):
    pictures = (coordinates()[:40, ..., :1] * 30 + 130).astype(np.uint8)
    assert torch.equal(kind(seed=1, dtype="uint8")(pictures), kind(seed=1)(pictures).byte())


def test_a_small_alpha_hardly_mixes():
    labels = layers.MixUp(1e-4)({"images": coordinates(), "labels": np.eye(2)[np.arange(COUNT) % 2]})["labels"]
    assert (labels.amax(1) < 0.99).float().mean() < 0.005


@pytest.mark.parametrize("layer", [layers.MixUp(), layers.AugMix()])
def test_layers_that_blend_refuse_masks(layer):
    with pytest.raises(ValueError, match="no masks"):
        layer({"images": coordinates()[:2], "segmentation_masks": coordinates()[:2]})


def test_mixing_refuses_class_numbers():
    with pytest.raises(ValueError, match="one_hot"):
        layers.CutMix()({"images": coordinates()[:2], "labels": [0.0, 1.0]})


def test_equal_seeds_stay_in_step_outside_map():
    first, second, pictures = layers.RandomRotation(0.3, seed=2), layers.RandomRotation(0.3, seed=2), coordinates()[:1]
    results = [(first(pictures), second(pictures)) for _ in range(2)]
    assert all(torch.equal(*pair) for pair in results)
    assert not torch.equal(results[0][0], results[1][0])


def test_the_training_argument_beats_the_mode():
    noisy, zeros = Sequential([layers.GaussianNoise(1.0)]), torch.zeros(2, 3)
    assert not noisy(zeros).any()
    assert noisy.train()(zeros).all()
    assert not noisy(zeros, False).any()
    assert noisy.eval()(zeros, training=True).all()


def test_the_mode_reaches_layers_in_lists_and_dicts():
    class Holder(layers.Layer):
        def __init__(self):
            super().__init__()
            self.listed, self.named = [layers.RandomFlip()], {"flip": layers.RandomFlip()}

    holder = Holder().eval()
    assert not holder.listed[0].training
    assert not holder.named["flip"].training


class Offset(layers.Layer):
    builds = 0

    def __init__(self, start=1.0, **kwargs):
        super().__init__(**kwargs)
        self.start = start

    def build(self, input_shape):
        self.built = True
        time.sleep(0.01)  # Lets other threads arrive while it is half built.
        self.builds += 1
        self.offset = tf.range(input_shape[-1], dtype=tf.float32) + self.start

    def call(self, inputs):
        return inputs + self.offset


def test_a_lambda_that_refers_to_its_owner_pickles():
    owner = Sequential()
    owner.add(layers.Lambda(lambda x: x * len(owner.layers) + 1))
    assert pickle.loads(pickle.dumps(owner))(np.ones(1)).tolist() == [2]


def test_threads_share_one_build():
    layer = Offset()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert [row.tolist() for row in pool.map(layer, np.zeros((4, 2)))] == [[1, 2]] * 4
    assert layer.builds == 1


def test_an_explicit_build_is_not_repeated():
    layer = Offset.from_config(Offset(5.0).get_config())
    layer.build((None, 1))
    assert (layer(np.zeros(1)).tolist(), layer.builds) == ([5], 1)


def test_a_subclass_builds_inside_a_parallel_map():
    ds = tf.data.Dataset.from_tensor_slices(np.zeros((4, 2))).map(Offset(), num_parallel_calls=2).batch(4)
    assert next(iter(ds)).tolist() == [[1, 2]] * 4


def test_element_spec_leaves_no_made_up_size_in_a_layer():
    layer, unknown = Offset(), tf.TensorSpec([None], tf.float32)
    ds = tf.data.Dataset.from_generator(lambda: [np.zeros(7)], output_signature=unknown).map(layer)
    assert (ds.element_spec, layer.built) == (unknown, False)
    assert next(iter(ds)).tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_a_vectorised_map_transforms_many_pictures_at_once(monkeypatch):
    sizes, sample = [], warping.sample
    monkeypatch.setattr(warping, "sample", lambda *args: sizes.append(len(args[0])) or sample(*args))
    augment = Sequential([layers.Rescaling(2.0), layers.RandomZoom(0.2)])
    list(tf.data.Dataset.from_tensor_slices(coordinates()[:16]).map(augment, num_parallel_calls=1).batch(16))
    assert max(sizes) > 1


def test_workers_draw_what_one_process_draws():
    def batches(change):
        tf.random.set_seed(3)
        augment = Sequential([layers.RandomRotation(0.3), layers.Lambda(lambda x: -x), layers.RandomCrop(4, 4)])
        ds = tf.data.Dataset.from_tensor_slices(coordinates()[:8]).map(augment, num_parallel_calls=2).batch(2)
        return torch.cat(list(change(ds)))

    alone = batches(lambda ds: ds)
    torch.testing.assert_close(batches(lambda ds: ds.workers(2)), alone)
    assert len(alone.unique(dim=0)) == 8


def test_adapt_refuses_an_endless_dataset():
    with pytest.raises(ValueError, match="take"):
        layers.Normalization().adapt(tf.data.Dataset.range(3).batch(2).repeat())


def test_what_is_not_offered_says_so():
    with pytest.raises(NotImplementedError, match="bounding boxes"):
        layers.RandomFlip()({"images": coordinates()[0], "bounding_boxes": {}})
    with pytest.raises(ValueError, match="Lambda"):
        Sequential([np.negative])
    with pytest.raises(TypeError, match="functional"):
        layers.Rescaling(2.0)(tf.keras.Input((3,)))
    with pytest.raises(AttributeError, match="PyTorch"):
        Sequential().fit()


@pytest.mark.parametrize(
    ("level", "factor", "expected"),
    [(np.uint8(250), 0.2, 255), (np.uint8(5), -0.2, 0), (np.uint8(100), -0.2, 49), (np.int8(120), 0.2, 127)],
)
def test_brightness_of_integer_pictures_clips(level, factor, expected):
    result = layers.RandomBrightness((factor, factor))(np.full((1, 1, 1), level)).numpy()
    assert (result.item(), result.dtype) == (expected, level.dtype)


@pytest.mark.parametrize(
    "path", ["", ".layers", ".layers.experimental.preprocessing", ".models", ".preprocessing.image", ".utils"]
)
def test_other_names_point_to_pytorch(path):
    module = importlib.import_module(f"torchtfdata.keras{path}")
    assert all(hasattr(module, name) for name in module.__all__)
    with pytest.raises(AttributeError, match=f"tf.keras{path}.Dense is not offered.*PyTorch"):
        module.Dense(1)([1.0])


def test_the_manual_names_every_layer():
    page = (ROOT / "docs" / "layers.md").read_text()
    assert [name for name in layers.__all__ if name not in page] == []


def test_the_example_saves_its_grid(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["pictures.py", "--out", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "pictures.py"), run_name="__main__")
    assert len(list(tmp_path.glob("*.tfrecord"))) == 4
    assert np.asarray(Image.open(tmp_path / "pictures.png").convert("L")).std() > 20
