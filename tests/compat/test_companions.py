"""TensorFlow's companion packages. Their values are checked in parity/cases/companion_*.py."""

import collections
import functools
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import torch
from PIL import Image

import torchtfdata as tf
from torchtfdata import tfds
from torchtfdata._names import catalogue, resolving
from torchtfdata.compat import text
from torchtfdata.compat.addons import image
from torchtfdata.compat.graphics.geometry import transformation
from torchtfdata.tfds import declared

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

D = tf.data.Dataset
ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "samples" / "tfds"
MODEL = (ROOT / "tests" / "samples" / "pieces.model").read_bytes()
VOCABULARY = ["[UNK]", "the", "stage", "##s", "is", "a", "stream"]
LINES = [f"the stages {'is a ' * (n % 5)}stream {n}" for n in range(40)]


def plain(value):
    if isinstance(value, (tuple, list, D)):
        return [plain(part) for part in value]
    return value.to_list() if isinstance(value, tf.RaggedTensor) else value.tolist()


def table():
    return tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(VOCABULARY, np.arange(7)), 1)


def run_python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_alias_covers_the_paths_that_projects_import():
    run_python(
        "-c",
        """
import torchtfdata
torchtfdata.compat.alias_tensorflow()
import tensorflow_addons as tfa, tensorflow_datasets.public_api as tfds, tensorflow_text
import tensorflow_graphics.geometry.transformation as tfg
from tensorflow_addons.image.filters import gaussian_filter2d
from tensorflow_addons.optimizers import MovingAverage
from tensorflow_datasets.core import splits
from tensorflow_datasets.core.dataset_builder import DatasetBuilder
from tensorflow_datasets.core.features.image_feature import Image
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_text.python.ops.bert_tokenizer import BasicTokenizer, BertTokenizer
gcs_utils._is_gcs_disabled = True
assert (tfds, DatasetBuilder, Image) == (torchtfdata.tfds, tfds.core.DatasetBuilder, tfds.features.Image)
assert splits.Split is tfds.Split and tfds.typing.TreeDict[tfds.decode.Decoder] and tfds.version.__version__
assert gaussian_filter2d is tfa.image.gaussian_filter2d and BertTokenizer is tensorflow_text.BertTokenizer
assert BasicTokenizer().tokenize("a,").to_list() == [[b"a", b","]]
assert tfg is torchtfdata.compat.graphics.geometry.transformation
""",
    )


def test_every_other_name_can_be_named_but_not_used():
    for path in catalogue.entries("companions"):
        resolving.resolve(path)
    model = tf.keras.Sequential([tf.compat.addons.layers.InstanceNormalization()])
    with pytest.raises(NotImplementedError, match=r"tensorflow_addons\.layers\.InstanceNormalization.*PyTorch"):
        model(torch.zeros(1))
    with pytest.raises(NotImplementedError, match="only reads folders"):
        tfds.core.SequentialWriter(None, 5).add_examples({})
    with pytest.raises(AttributeError, match=r"tensorflow_text\.BertTokeniser is not offered"):
        text.BertTokeniser  # noqa: B018


TOKENIZERS = {
    "sentencepiece": lambda: text.SentencepieceTokenizer(MODEL, add_eos=True),
    "bert": lambda: text.BertTokenizer(table(), lower_case=True),
    "fast bert": lambda: text.FastBertTokenizer(VOCABULARY),
    "whitespace": text.WhitespaceTokenizer,
}


@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.parametrize("batch", [None, 3])
def test_a_tokenizer_pickles_and_takes_a_chunk_in_one_call(name, batch, monkeypatch):
    tokenizer = pickle.loads(pickle.dumps(TOKENIZERS[name]()))
    lines = D.from_tensor_slices(LINES).batch(batch) if batch else D.from_tensor_slices(LINES)
    expected = [plain(TOKENIZERS[name]().tokenize_with_offsets(line)) for line in lines]
    tokens, cut, sizes = lines.map(tokenizer.tokenize_with_offsets), type(tokenizer)._cut, []

    @functools.wraps(cut)
    def noting(self, texts, offsets):
        sizes.append(len(texts))
        return cut(self, texts, offsets)

    monkeypatch.setattr(type(tokenizer), "_cut", noting)
    assert plain(tokens) == expected
    assert max(sizes) > 8


@pytest.mark.parametrize("best", [-1, 4])
def test_drawn_pieces_follow_the_models_likelihoods(best):
    processor = sentencepiece.SentencePieceProcessor(model_proto=MODEL)
    ways = processor.nbest_encode("the stages?", nbest_size=500 if best < 0 else best)
    chances = np.exp([0.3 * sum(map(processor.get_score, way)) for way in ways])
    tf.random.set_seed(0)
    drawn = text.SentencepieceTokenizer(MODEL, nbest_size=best, alpha=0.3).tokenize(["the stages?"] * 1500).to_list()
    counts = collections.Counter(map(tuple, drawn))
    assert 4 <= len(counts) <= len(ways) < 500 and sum(counts[tuple(way)] for way in ways) == 1500
    assert np.abs([counts[tuple(way)] / 1500 for way in ways] - chances / chances.sum()).max() < 0.04


def test_draws_are_the_same_with_workers():
    pieces = text.SentencepieceTokenizer(MODEL, nbest_size=-1, alpha=0.1)
    selector, chooser = text.RandomItemSelector(5, 0.3), text.MaskValuesChooser(100, 3)

    def draw(line):
        masked = text.mask_language_model(pieces.tokenize([line]), selector, chooser)[0]
        return masked, image.random_cutout(image.random_hsv_in_yiq(tf.ones([1, 4, 4, 3]) * [1.0, 0, 0], 1), 2)

    def drawn(workers):
        tf.random.set_seed(0)
        dataset = D.from_tensor_slices([LINES[0]] * 12).map(draw)
        return plain(dataset.workers(workers) if workers else dataset)

    alone = drawn(0)
    assert all(len(set(map(str, part))) > 10 for part in zip(*alone))
    assert [row[0] for row in drawn(2)] == [row[0] for row in alone]
    assert np.allclose([row[1] for row in drawn(2)], [row[1] for row in alone], atol=1e-6)


def test_masking_keeps_its_rates():
    tf.random.set_seed(0)
    ids = tf.ragged.constant([[1, *range(1000, 1020), 2]] * 500)
    selector = text.RandomItemSelector(10, 0.22, unselectable_ids=[1, 2])
    masked, positions, originals = text.mask_language_model(ids, selector, text.MaskValuesChooser(900, 999))
    assert set(positions.row_lengths().tolist()) == {5} and plain(originals) == plain(
        tf.cast(positions + 999, tf.int32)
    )
    assert np.abs(np.bincount(positions.values.numpy(), minlength=22) / 500 - [0, *[0.25] * 20, 0]).max() < 0.08
    kinds = np.bincount(np.digitize(tf.gather(masked, positions, batch_dims=1).values.numpy(), [900, 1000]))
    assert np.abs(kinds / 2500 - [0.1, 0.8, 0.1]).max() < 0.03


def test_a_random_cutout_lies_anywhere_inside_each_picture():
    tf.random.set_seed(0)
    holes = image.random_cutout(np.ones([200, 5, 6, 1], np.uint8), (2, 4)).numpy()[..., 0] == 0
    assert set(holes.sum((1, 2))) == {8}
    assert {tuple(np.argwhere(hole)[0]) for hole in holes} == {(top, left) for top in range(3) for left in range(2)}


def test_what_the_companions_garble_comes_out_right():
    assert plain(text.WhitespaceTokenizer().tokenize("a\u00a0b\u3000c")) == [b"a", b"b", b"c"]
    assert plain(image.median_filter2d(np.full([2, 2], 200, np.uint8), 2)) == [[200, 200]] * 2
    assert plain(image.gaussian_filter2d([[1.0, 2], [3, 4]], sigma=0)) == [[1, 2], [3, 4]]
    assert plain(image.adjust_hsv_in_yiq(np.full([1, 1, 3], 200, np.uint8), scale_value=2)) == [[[255] * 3]]
    rounded_up = [[0, 0, 1.0000001], [0, 1, 0], [-1.0000001, 0, 0]]
    assert plain(transformation.euler.from_rotation_matrix(rounded_up)) == pytest.approx([0, np.pi / 2, 0])
    words = tf.ragged.constant([[[1], [2], [3]], [[1], [2], [3]]]), tf.ragged.constant([[[4], [5]], []])
    trimmed = text.RoundRobinTrimmer(3, axis=1).trim(words)
    assert plain(trimmed[0].row_lengths() + trimmed[1].row_lengths()) == [3, 3]


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=r"tokenizers.*\[text\]"):
        text.BertTokenizer(table())


def test_a_class_that_defines_a_data_set_chooses_its_folder(monkeypatch):
    monkeypatch.setattr(declared, "DECLARED", {})
    monkeypatch.setattr(tfds.loading, "DECLARED", declared.DECLARED)
    newest = tfds.builder("pets", data_dir=DATA)
    with pytest.raises(ValueError, match="no class defines"):
        tfds.builder_cls("pets")

    class Pets(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.2.0")
        BUILDER_CONFIGS = (tfds.core.BuilderConfig("small"), tfds.core.BuilderConfig("big", version="7.0.0"))

        def _split_generators(self, manager: tfds.download.DownloadManager):
            raise AssertionError

    builder = tfds.builder("pets", data_dir=DATA)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir="unused"))
    assert (type(builder), builder.builder_config) == (tfds.builder_cls("pets"), Pets.BUILDER_CONFIGS[0])
    assert builder.version == "1.2.0" < newest.version and len(builder.as_dataset("train"))
    assert tfds.builder(f"pets:{newest.version}", data_dir=DATA).data_dir == newest.data_dir
    with pytest.raises(tfds.core.DatasetNotFoundError, match=r"pets/big:7\.0\.0"):
        Pets(data_dir=DATA, config="big")
    with pytest.raises(NotImplementedError, match="does not download"):
        builder.download_and_prepare(download_mode=tfds.GenerateMode.FORCE_REDOWNLOAD)


def test_an_image_folder_skips_hidden_files_and_is_shared_out(tmp_path):
    with pytest.raises(ValueError, match="SPLIT/LABEL"):
        tfds.ImageFolder(tmp_path)
    for path in ["train/a/1.png", "train/a/2.png", "train/b/3.png", "train/a/._1.png", "train/.checkpoints/4.png"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1, 1)).save(tmp_path / path)
    builder = tfds.ImageFolder(tmp_path)
    configs = [tfds.ReadConfig(input_context=tf.distribute.InputContext(2, n)) for n in range(2)]
    shares = [builder.as_dataset("train", shuffle_files=True, read_config=config) for config in configs]
    found = sorted((bytes(each["image/filename"])[-5:], int(each["label"])) for share in shares for each in share)
    assert found == [(b"1.png", 0), (b"2.png", 0), (b"3.png", 1)]


def test_examples_are_shown_with_their_labels(monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.setattr(plt, "show", lambda: None)
    pairs, info = tfds.load("pets", split="train", data_dir=DATA, as_supervised=True, with_info=True)
    expected = [(picture.tolist(), f"{['cat', 'dog'][label]} ({label})") for picture, label in tfds.as_numpy(pairs)]
    for figure in (
        tfds.show_examples(pairs.repeat(), info, rows=1),
        tfds.show_examples(pairs.batch(2), info, True, rows=1),
    ):
        assert [(axes.images[0].get_array().tolist(), axes.get_xlabel()) for axes in figure.axes] == expected[:3]
        plt.close(figure)
    with pytest.raises(ValueError, match="is_batched"):
        tfds.show_examples(pairs.batch(2), info)


def test_a_frame_shows_pictures_and_keeps_text_as_text():
    pets, info = tfds.load("pets", split="train[:2]", data_dir=DATA, with_info=True)
    shown = tfds.as_dataframe(pets.map(lambda pet: pet | {"<i>": "<b>"}), info)._repr_html_()
    assert shown.count('<img src="data:image/png') == 2 and ("cat (0)" in shown or "dog (1)" in shown)
    assert "&lt;b&gt;" in shown and "<b>" not in shown and "<i>" not in shown


def test_benchmark_counts_examples():
    stats = tfds.benchmark(D.range(99).repeat(), num_iter=5, batch_size=2).stats
    assert stats["num_examples"].to_dict() == {"first+lasts": 10, "first": 2, "lasts": 8}


class Tagged(D):
    """Keeps its class through every method, by changing that of each result, as robotics libraries do."""

    def __getattribute__(self, name):
        found = super().__getattribute__(name)
        return (lambda *args, **kwargs: tagged(found(*args, **kwargs))) if inspect.ismethod(found) else found

    def doubled(self):
        return super().map(lambda x: 2 * x)


def tagged(result):
    if isinstance(result, D) and not isinstance(result, Tagged):
        result.__class__ = type("Tagged", (Tagged, type(result)), dict(vars(Tagged)))
    return result


def test_a_dataset_whose_class_is_changed_works_with_workers_and_resumes():
    def build():
        return tagged(D.range(12)).doubled().batch(2).workers(2)

    dataset, expected = build(), np.arange(0, 24, 2).reshape(6, 2).tolist()
    assert isinstance(dataset, Tagged) and len(dataset) == 6
    assert plain(next(iter(dataset))) == expected[0]
    resumed = build()
    resumed.load_state_dict(dataset.state_dict())
    assert plain(resumed) == expected[1:]
    assert plain(pickle.loads(pickle.dumps(tagged(D.range(3)).doubled()))) == [0, 2, 4]


def test_the_example_of_a_tensorflow_loader_learns():
    lines = run_python(ROOT / "examples" / "policy.py", "--steps", "40").splitlines()
    first, last = (float(line.split()[-1]) for line in (lines[0], lines[-1]))
    assert last < first / 2
