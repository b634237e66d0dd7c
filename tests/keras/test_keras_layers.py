"""What holds for every layer: devices, chunks, copies, gradients and saved state."""

import copy
import io
import pickle
import re

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Listed, Stacked, Varying
from torchtfdata._values.convert import convert
from torchtfdata.keras import Sequential, layers

PICTURES = torch.from_numpy(np.random.RandomState(0).randint(0, 256, (4, 6, 7, 3)).astype(np.float32))
TEXTS = ["The cat, the hat", "", "a cat", "dog"]
WORDS = [["a", "b"], ["", "z"], ["b", "b"], ["y", "a"]]
IDS = torch.tensor([[0, 2], [1, 1], [7, 0], [2, 2]])


def adapted(layer, data):
    layer.adapt(data)
    return layer


def with_boxes(boxes):
    return {"bounding_boxes": {"boxes": boxes, "labels": boxes[..., 0]}}


def boxes_of(data):
    return data["bounding_boxes"]["boxes"]


def as_sounds(pictures):
    return tf.reshape(pictures, [-1, 21, 2])


def as_table(ids):
    return {"a": tf.reshape(ids[..., 0], [-1]), "b.c": tf.reshape(ids[..., 1], [-1])}


def feature_space():
    kinds = {"a": "integer_categorical", "b.c": "float_discretized"}
    return adapted(tf.keras.utils.FeatureSpace(kinds, crosses=[("a", "b.c")]), as_table(IDS))


# Each makes a layer that takes pictures.
PICTURE_LAYERS = {
    "AugMix": lambda: layers.AugMix(factor=(0.1, 0.3)),
    "AutoContrast": lambda: layers.AutoContrast(),
    "CenterCrop": lambda: layers.CenterCrop(3, 4),
    "CenterCrop enlarging": lambda: layers.CenterCrop(9, 4),
    "ContrastLimitedAdaptiveHistogramEqualization": lambda: layers.ContrastLimitedAdaptiveHistogramEqualization(),
    "CutMix": lambda: layers.CutMix((1, 1)),
    "Equalization": lambda: layers.Equalization(),
    "GaussianNoise": lambda: layers.GaussianNoise(0.5).train(),
    "Identity": lambda: layers.Identity(),
    "Lambda": lambda: layers.Lambda(lambda x: x * 2),
    "MelSpectrogram": lambda: layers.MelSpectrogram(4, 2, num_mel_bins=2, top_db=9),
    "MixUp": lambda: layers.MixUp(2.0),
    "Mosaic": lambda: layers.Mosaic(),
    "Normalization": lambda: adapted(layers.Normalization(axis=None), PICTURES[0]),
    "Normalization given": lambda: layers.Normalization(mean=[1, 2, 3], variance=[4, 5, 6]),
    "Pipeline": lambda: layers.Pipeline([layers.RandomFlip(), layers.GaussianNoise(0.1)]),
    "RandAugment": lambda: layers.RandAugment(),
    "RandomBrightness": lambda: layers.RandomBrightness(0.3),
    "RandomColorDegeneration": lambda: layers.RandomColorDegeneration((0.1, 0.9)),
    "RandomColorJitter": lambda: layers.RandomColorJitter((0, 255), 0.2, 0.2, (0.3, 0.5), 0.2),
    "RandomContrast": lambda: layers.RandomContrast(0.5),
    "RandomCrop": lambda: layers.RandomCrop(3, 4),
    "RandomCrop enlarging": lambda: layers.RandomCrop(9, 4),
    "RandomElasticTransform": lambda: layers.RandomElasticTransform((1, 1)),
    "RandomEmboss": lambda: layers.RandomEmboss(0.8),
    "RandomErasing": lambda: layers.RandomErasing(),
    "RandomErasing colour": lambda: layers.RandomErasing((1, 1), fill_value=(1, 2, 3)),
    "RandomFlip": lambda: layers.RandomFlip(),
    "RandomGaussianBlur": lambda: layers.RandomGaussianBlur((1, 1), (3, 5), (0.5, 2.0)),
    "RandomGrayscale": lambda: layers.RandomGrayscale(),
    "RandomHeight": lambda: layers.RandomHeight(0.5),
    "RandomHue": lambda: layers.RandomHue(0.5),
    "RandomInvert": lambda: layers.RandomInvert(),
    "RandomPerspective": lambda: layers.RandomPerspective((1, 1), 0.5),
    "RandomPosterization": lambda: layers.RandomPosterization((2, 6)),
    "RandomRotation": lambda: layers.RandomRotation(0.3, seed=5),
    "RandomSaturation": lambda: layers.RandomSaturation((0.2, 0.5)),
    "RandomSharpness": lambda: layers.RandomSharpness(1.0),
    "RandomShear": lambda: layers.RandomShear(0.3, 0.3, fill_mode="nearest"),
    "RandomTranslation": lambda: layers.RandomTranslation(0.3, 0.3, "wrap", "nearest"),
    "RandomWidth": lambda: layers.RandomWidth(0.5),
    "RandomZoom": lambda: layers.RandomZoom(0.4, 0.2, "constant", data_format="channels_first"),
    "Rescaling": lambda: layers.Rescaling(0.5, [1, 2, 3]),
    "Resizing": lambda: layers.Resizing(4, 4, pad_to_aspect_ratio=True),
    "Resizing bicubic": lambda: layers.Resizing(4, 4, "bicubic", crop_to_aspect_ratio=True),
    "Sequential": lambda: Sequential([layers.Rescaling(0.5), layers.RandomFlip(), layers.RandomZoom(0.2)]),
    "Solarization": lambda: layers.Solarization(0.2, 1.0),
}
# Each makes a layer, with the batch that it takes.
OTHER_LAYERS = {
    "CategoryEncoding": lambda: (layers.CategoryEncoding(3, "count"), IDS),
    "CategoryEncoding one_hot": lambda: (layers.CategoryEncoding(3, "one_hot"), IDS[:, :1]),
    "Discretization": lambda: (adapted(layers.Discretization(num_bins=3), np.arange(6)), IDS),
    "FeatureSpace": lambda: (Sequential([layers.Lambda(as_table), feature_space()]), IDS),
    "HashedCrossing": lambda: (
        Sequential([layers.Lambda(lambda x: (x[..., 0], x[..., 1])), layers.HashedCrossing(7)]),
        WORDS,
    ),
    "Hashing": lambda: (layers.Hashing(5, mask_value="", output_mode="multi_hot"), WORDS),
    "IntegerLookup": lambda: (adapted(layers.IntegerLookup(num_oov_indices=2), IDS[:2]), IDS),
    "MaxNumBoundingBoxes": lambda: (
        Sequential([layers.Lambda(with_boxes), layers.MaxNumBoundingBoxes(9), layers.Lambda(boxes_of)]),
        PICTURES[:, 0, :, :1].repeat(1, 1, 4),
    ),
    "STFTSpectrogram": lambda: (Sequential([layers.Lambda(as_sounds), layers.STFTSpectrogram("psd", 4)]), PICTURES),
    "StringLookup": lambda: (adapted(layers.StringLookup(output_mode="tf_idf"), WORDS[:3]), WORDS),
    "StringLookup inverted": lambda: (layers.StringLookup(vocabulary=["é"], mask_token="", invert=True), IDS),
    "TextVectorization": lambda: (adapted(layers.TextVectorization(output_sequence_length=3), TEXTS), TEXTS),
    "TextVectorization unpadded": lambda: (adapted(layers.TextVectorization(ngrams=2), TEXTS), TEXTS),
    "TextVectorization count": lambda: (adapted(layers.TextVectorization(output_mode="count"), TEXTS), TEXTS),
}
NOT_COMPUTATIONS = {"Input", "InputLayer", "Layer", "experimental"}

picture_layers = pytest.mark.parametrize("name", PICTURE_LAYERS)
all_layers = pytest.mark.parametrize("name", [*PICTURE_LAYERS, *OTHER_LAYERS])


def make(name):
    layer, batch = (PICTURE_LAYERS[name](), PICTURES) if name in PICTURE_LAYERS else OTHER_LAYERS[name]()
    return layer, convert(batch)


def called(layer, value, path=7):
    """What the layer gives inside a map function."""
    token = CURRENT.set(Call(path, 3, None))
    try:
        return layer(value)
    finally:
        CURRENT.reset(token)


def assert_same(got, wanted, atol=1e-3):
    got, wanted = convert(got), convert(wanted)
    if isinstance(wanted, torch.Tensor):
        torch.testing.assert_close(got, wanted, rtol=1e-5, atol=atol)
    else:
        assert got.tolist() == wanted.tolist()


def assert_chunk_matches(layer, column, part=lambda result: result):
    paths = np.arange(len(column), dtype=np.uint64) + 10
    rows = replayed(lambda x: part(layer(x)), column, paths=paths, seed=3).rows
    for (row,), value, path in zip(rows, column.rows(), paths.tolist(), strict=True):
        assert_same(row, part(called(layer, tf.convert_to_tensor(value), path)))


def test_every_public_layer_is_in_a_table():
    listed = {name.split()[0] for name in (*PICTURE_LAYERS, *OTHER_LAYERS)}
    assert set(layers.__all__) - NOT_COMPUTATIONS == listed - {"FeatureSpace", "Sequential"}


@picture_layers
def test_runs_on_the_meta_device(name):
    layer = PICTURE_LAYERS[name]()
    for pictures in (PICTURES, PICTURES[0].byte()):
        wanted, got = called(layer, pictures), called(layer, pictures.to("meta"))
        assert (got.device.type, got.shape, got.dtype) == ("meta", wanted.shape, wanted.dtype)
    assert layer.to("meta")(PICTURES.to("meta")).is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@picture_layers
def test_cuda_agrees_with_the_cpu(name):
    layer = PICTURE_LAYERS[name]()
    wanted, got = called(layer, PICTURES), called(layer.cuda(), PICTURES.cuda())
    assert got.is_cuda
    assert_same(got.cpu(), wanted, atol=1e-2)


@pytest.mark.parametrize("name", ["CategoryEncoding one_hot", "Discretization", "IntegerLookup", "STFTSpectrogram"])
def test_layers_of_numbers_run_on_the_meta_device(name):
    layer, batch = make(name)
    wanted, got = called(layer, batch), called(layer, batch.to("meta"))
    assert (got.device.type, got.shape, got.dtype) == ("meta", wanted.shape, wanted.dtype)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["CategoryEncoding", "CategoryEncoding one_hot", "Discretization", "IntegerLookup"])
def test_layers_of_numbers_agree_on_cuda(name):
    layer, batch = make(name)
    wanted, got = called(layer, batch), called(layer.cuda(), batch.cuda())
    assert got.is_cuda
    assert_same(got.cpu(), wanted)


@all_layers
def test_a_chunk_equals_its_elements(name):
    layer, batch = make(name)
    assert_chunk_matches(layer, Stacked(batch))
    assert_chunk_matches(layer, Stacked(batch.reshape((2, 2, *batch.shape[1:]))))


@picture_layers
def test_a_chunk_of_unequal_pictures(name):
    assert_chunk_matches(PICTURE_LAYERS[name](), Listed([PICTURES[0], PICTURES[1, :5, :6]]))


def test_a_chunk_of_unequal_rows():
    assert_chunk_matches(layers.CategoryEncoding(3, "count"), Varying(IDS.flatten(), np.array([0, 3, 3, 8])))


@pytest.mark.parametrize("name", ["CutMix", "MixUp", "Mosaic"])
def test_labels_follow_their_pictures_within_each_element(name):
    layer = PICTURE_LAYERS[name]()

    def with_labels(x):
        return layer({"images": x, "labels": x[..., 0, 0, :]})

    flat = PICTURES[:, :1, :1].expand_as(PICTURES)
    mixed = with_labels(flat)
    assert_same(mixed["labels"], mixed["images"].mean((1, 2)))
    assert_chunk_matches(with_labels, Stacked(flat.reshape(2, 2, 6, 7, 3)), lambda result: result["labels"])
    assert called(with_labels, flat.to("meta"))["labels"].is_meta


@pytest.mark.parametrize("name", ["CutMix", "Mosaic", "RandAugment", "RandomPerspective", "RandomRotation"])
def test_a_chunk_with_masks(name):
    layer = PICTURE_LAYERS[name]()

    def with_masks(x):
        return layer({"images": x, "segmentation_masks": x[..., :1]})

    assert_chunk_matches(with_masks, Stacked(PICTURES), lambda result: result["segmentation_masks"])


@all_layers
def test_copies_give_the_same(name):
    layer, batch = make(name)
    wanted = called(layer, batch)
    for twin in (copy.copy(layer), copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_same(called(twin, batch), wanted)


@all_layers
def test_config_and_state_dict_rebuild_it(name):
    layer, batch = make(name)
    file = io.BytesIO()
    torch.save(layer.state_dict(), file)
    config = layer.get_config()
    twin = type(layer).from_config(
        {key: None if key in ("vocabulary", "idf_weights") else config[key] for key in config}
    )
    twin.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert_same(called(twin.train(), batch), called(layer.train(), batch))


@pytest.mark.parametrize("name", OTHER_LAYERS)
def test_config_holds_what_was_learnt(name):
    layer, batch = make(name)
    assert_same(type(layer).from_config(layer.get_config())(batch), layer(batch))


def test_saved_state_of_version_one_loads():
    words = layers.TextVectorization()
    state = {"version": 1, "tokens": torch.tensor(list(b"thecat")).byte(), "lengths": torch.tensor([3, 3])}
    words.load_state_dict({"_lookup._extra_state": {**state, "idf_weights": None}})
    assert words.get_vocabulary() == ["", "[UNK]", "the", "cat"]
    with pytest.raises(ValueError, match="version 2"):
        words.load_state_dict({"_lookup._extra_state": {"version": 2}})


@all_layers
def test_a_call_changes_neither_layer_nor_input(name):
    layer, batch = make(name)
    before, original = [dict(vars(module)) for module in layer.modules()], copy.deepcopy(batch)
    called(layer, batch)
    layer(batch)
    for module, state in zip(layer.modules(), before):
        assert vars(module).keys() == state.keys()
        assert all(value is state[key] for key, value in vars(module).items())
    assert_same(batch, original, atol=0)


@pytest.mark.parametrize(
    "name", [name for name in PICTURE_LAYERS if not name.endswith(("Posterization", "Equalization"))]
)
def test_gradients_reach_the_input(name):
    pictures = PICTURES.clone().requires_grad_()
    (called(PICTURE_LAYERS[name](), pictures) ** 2).sum().backward()
    assert pictures.grad.isfinite().all()
    assert pictures.grad.any()


@picture_layers
def test_an_empty_batch_stays_empty(name):
    assert len(PICTURE_LAYERS[name]()(PICTURES[:0])) == 0


@pytest.mark.parametrize("name", [name for name in PICTURE_LAYERS if re.search("Rand|Gaussian|Solar|Mix|Mosaic", name)])
def test_random_layers_follow_the_mode_of_a_model(name):
    tf.keras.utils.set_random_seed(0)
    model = torch.nn.Sequential(PICTURE_LAYERS[name]())
    assert torch.equal(model.eval()(PICTURES), PICTURES)
    results = {model.train()(PICTURES).numpy().tobytes() for _ in range(6)}
    assert len(results) > 1 or name == "RandomCrop enlarging"
