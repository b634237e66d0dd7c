"""One object of each class that users may keep in a pickle, with a use of it that gives plain data.

`python tests/support/pickled.py FILE` stores the pickles that the installed release makes of them.
"""

import contextlib
import gzip
import os
import pathlib
import pickle
import shutil
import sys
import tempfile
import types

import numpy as np

import torchtfdata as tf

PICTURES = np.arange(2 * 8 * 8 * 3, dtype=np.float32).reshape(2, 8, 8, 3) % 251
PREPARED = pathlib.Path(__file__).resolve().parents[1] / "samples/tfds/pets/small/1.2.0"
CASES = {}


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, tf.SparseTensor):
        return plain([value.indices, value.values, value.dense_shape])
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    return value.tolist() if hasattr(value, "tolist") else value


def case(path, *args, use=repr, then=None, name=None, **kwargs):
    """The object is `tf.<path>(*args, **kwargs)`, or `then` of that."""

    def make():
        found = tf
        for part in path.split("."):
            found = getattr(found, part)
        made = found(*args, **kwargs) if callable(found) and not isinstance(found, tf.DType) else found
        return then(made) if then else made

    CASES[name or path] = make, lambda value: plain(use(value))


def after(action):
    return lambda value: (action(value), value)[1]


def itself(value):
    return value


def attributes(*names):
    return lambda value: [repr(getattr(value, name)) for name in names]


def example():
    row = {"n": tf.train.Feature(int64_list={"value": [7, 1]}), "i": tf.train.Feature(int64_list={"value": [0, 2]})}
    return tf.train.Example(features={"feature": row})


def parsed(feature):
    return tf.io.parse_single_example(example().SerializeToString(), {"n": feature})


def looked_up(table):
    return table.lookup(tf.constant(["b", "z"]))


def words():
    return tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([0, 1], tf.int64))


# Values and their specs.
case("constant", [1.5, 2], use=itself)
case("constant", [["a"], ["é"]], use=itself, name="strings")
case("constant", "a", use=lambda text: text.numpy(), name="string")
case("ragged.constant", [[["a"], []], [["b", "c"]]], use=itself)
case("SparseTensor", [[0, 1]], [5], [2, 2], use=itself)
case("Variable", [1, 2], use=lambda variable: variable.assign_add([1, 1]).numpy())
case("TensorArray", tf.int32, 2, then=lambda array: array.unstack([3, 4]), use=lambda array: array.write(0, 9).stack())
case("uint8")
case("string")
case("TensorShape", [None, 3])
case("TensorSpec", [None], tf.string)
case("RaggedTensorSpec", [2, None], tf.int32)
case("SparseTensorSpec", [2, 2], tf.float32)
case("data.DatasetSpec", tf.TensorSpec([], tf.int64), use=attributes("element_spec"))
case("data.IteratorSpec", tf.TensorSpec([], tf.int64), use=attributes("element_spec"))
for _error in (name for name in dir(tf.errors) if name.endswith("Error")):
    case(f"errors.{_error}", None, None, "why", use=attributes("message", "error_code"))

# Records.
CASES["train.Example"] = example, lambda message: message.SerializeToString(deterministic=True)
case("train.SequenceExample", feature_lists={"feature_list": {"n": tf.train.FeatureList(feature=[{}])}})
case("io.FixedLenFeature", [2], tf.int64, [0, 0], use=parsed)
case("io.FixedLenSequenceFeature", [], tf.int64, True, use=parsed)
case("io.VarLenFeature", tf.int64, use=parsed)
case("io.SparseFeature", "i", "n", tf.int64, 3, use=parsed)
case("io.RaggedFeature", tf.int64, partitions=[tf.io.RaggedFeature.UniformRowLength(1)], use=parsed)
case("io.RaggedFeature.RowLengths", "lengths")
case("io.TFRecordOptions", "GZIP", compression_level=3, use=attributes("compression_type", "compression_level"))
case("IndexedRecords", "rows.tfrecord", use=lambda records: (len(records), records[1]))

# Tables, draws and settings.
case("lookup.KeyValueTensorInitializer", ["b"], [4], use=lambda keys: looked_up(tf.lookup.StaticHashTable(keys, -1)))
case("lookup.StaticHashTable", words(), -1, use=looked_up)
case("lookup.StaticVocabularyTable", words(), 5, use=looked_up)
case(
    "lookup.TextFileInitializer", "words.txt", tf.string, -2, tf.int64, -1,
    use=lambda lines: looked_up(tf.lookup.StaticHashTable(lines, -1)),
)  # fmt: skip
_filled = after(lambda table: table.insert(["b"], tf.constant([4], tf.int64)))
case("lookup.experimental.MutableHashTable", tf.string, tf.int64, -1, then=_filled, use=looked_up)
case("lookup.experimental.DenseHashTable", tf.string, tf.int64, -1, "", "$", then=_filled, use=looked_up)
case("random.Generator.from_seed", 3, then=after(lambda draws: draws.normal([2])), use=lambda draws: draws.normal([2]))
case("random.Algorithm.PHILOX")
case("image.ResizeMethod.AREA")
case("compat.v1.image.ResizeMethod.AREA")
case("config.list_physical_devices")
case("config.list_logical_devices")
case("distribute.InputContext", 4, 1, 4, use=lambda context: context.get_per_replica_batch_size(8))
case("data.experimental.AutoShardPolicy.FILE")
case(
    "data.Options",
    then=after(lambda options: setattr(options.threading, "private_threadpool_size", 2)),
    use=lambda options: repr(tf.data.Dataset.range(1).with_options(options).options().threading),
)


# Keras's layers.
def layer(kind, *args, on=PICTURES, adapt=None, **kwargs):
    def use(made):
        tf.random.set_seed(1)
        return made(on), made.get_config().keys() - {"name"}

    then = after(lambda made: made.adapt(adapt)) if adapt is not None else None
    case(f"keras.layers.{kind}", *args, use=use, then=then, **kwargs)


layer("CategoryEncoding", 4, on=[[1, 2]])
layer("Discretization", num_bins=3, adapt=np.arange(9.0), on=[0.0, 5.0])
layer("HashedCrossing", 7, on=(np.array([1, 2]), np.array([3, 4])))
layer("Hashing", 7, salt=3, on=["a", "b"])
layer("IntegerLookup", adapt=[5, 5, 7], on=[7, 9])
layer("StringLookup", output_mode="tf_idf", adapt=[["a", "b"], ["a", "a"]], on=[["b", "z"]])
layer("TextVectorization", ngrams=2, adapt=["b a a", "c a b"], on=["A c z"])
layer("Normalization", adapt=PICTURES)
layer("Rescaling", 0.5, 1)
layer("Lambda", tf.image.flip_left_right)
layer("Pipeline", [tf.keras.layers.Rescaling(2)])
layer("InputLayer", [8, 8, 3])
for _kind in ("AutoContrast", "Identity", "Solarization"):
    layer(_kind)
for _kind in ("CenterCrop", "Resizing"):
    layer(_kind, 4, 5)
layer("RandomCrop", 4, 5, seed=2)
layer("RandomTranslation", 0.2, 0.2, seed=2)
layer("RandomPosterization", 3, seed=2)
layer("RandomColorJitter", brightness_factor=0.2, hue_factor=0.2, seed=2)
layer("RandomFlip", seed=2)
layer("GaussianNoise", 0.5, seed=2)
for _kind in (
    "Brightness", "ColorDegeneration", "Contrast", "Emboss", "Erasing", "GaussianBlur", "Grayscale", "Height", "Hue",
    "Invert", "Rotation", "Saturation", "Sharpness", "Shear", "Width", "Zoom",
):  # fmt: skip
    layer(f"Random{_kind}", 0.5, seed=2)
case("keras.Sequential", [tf.keras.layers.Resizing(2, 2)], use=lambda chain: chain(PICTURES))

# TFDS.
_shaped = attributes("shape", "dtype")
case("tfds.features.FeaturesDict", {"n": np.int64, "text": tf.tfds.features.Text()}, use=_shaped)
case("tfds.features.Sequence", {"n": np.int64}, length=2, use=_shaped)
case("tfds.features.Dataset", {"n": np.int64}, use=_shaped)
case("tfds.features.ClassLabel", names=["cat", "dog"], use=lambda label: (label.str2int("dog"), label.num_classes))
case("tfds.features.Tensor", shape=(2,), dtype=np.int32, encoding=tf.tfds.features.Encoding.ZLIB, use=_shaped)
case("tfds.features.Scalar", np.int32, use=_shaped)
case("tfds.features.Image", shape=(4, 4, 3), use=_shaped)
case("tfds.features.LabeledImage", labels=["sky"], use=_shaped)
case("tfds.features.Video", (None, 4, 4, 3), use=_shaped)
case("tfds.features.Translation", ["de", "en"], use=_shaped)
case("tfds.features.TranslationVariableLanguages", ["de", "en"], use=_shaped)
case("tfds.features.TensorInfo", (2,), tf.int32, use=_shaped)
case("tfds.features.Documentation", "what")
for _kind in ("Audio", "BBoxFeature", "Text"):
    case(f"tfds.features.{_kind}", use=_shaped)
case("tfds.Split.TRAIN")
case("tfds.ReadConfig", shuffle_seed=3, use=attributes("shuffle_seed", "interleave_cycle_length"))
case("tfds.core.ReadInstruction", "train", from_=1, to=3, unit="abs")
case("tfds.decode.SkipDecoding", use=lambda decoder: type(decoder).__name__)
case("tfds.decode.PartialDecoding", {"n": True}, use=lambda decoder: type(decoder).__name__)
case("tfds.builder_from_directory", "prepared", use=lambda builder: list(builder.as_dataset("train[:2]").map(len)))
case(
    "tfds.builder_from_directory", "prepared", name="tfds.core.DatasetInfo", then=lambda builder: builder.info,
    use=lambda info: (info.full_name, info.splits["train[:2]"].num_examples, repr(info.features)),
)  # fmt: skip


@contextlib.contextmanager
def beside_their_files(folder):
    """Makes `folder` the current one, with the files that some of the objects name."""
    before = os.getcwd()
    os.chdir(folder)
    pathlib.Path("words.txt").write_text("a\nb\n")
    with tf.io.TFRecordWriter("rows.tfrecord") as writer:
        writer.write(b"one"), writer.write(b"two")
    shutil.copytree(PREPARED, "prepared")
    try:
        yield
    finally:
        os.chdir(before)


def public_things(module=tf):
    """Each class and function of the public namespaces, by path."""
    for name in dir(module):
        thing, path = getattr(module, name), f"{module.__name__}.{name}"
        if isinstance(thing, types.ModuleType):
            if thing.__name__ == path:
                yield from public_things(thing)
        elif isinstance(thing, (type, types.FunctionType)) and thing.__module__.startswith("torchtfdata"):
            yield path, thing


def store(file):
    objects, names = {}, {}
    with tempfile.TemporaryDirectory() as scratch, beside_their_files(scratch):
        for title, (make, _) in CASES.items():
            stored = pickle.dumps(make(), 2 if len(objects) % 2 else 4)  # torch.save's protocol, and pickle's.
            if scratch.encode() not in stored:
                objects[title] = stored
    for path, thing in public_things():
        is_of_graphs = thing.__module__.endswith(("v1.graphs", "data.legacy"))  # They are nothing to store.
        if "<locals>" not in thing.__qualname__ and not is_of_graphs:
            with contextlib.suppress(pickle.PicklingError):
                names[path] = pickle.dumps(thing, 4)
    pathlib.Path(file).write_bytes(gzip.compress(pickle.dumps({"objects": objects, "names": names}, 4), mtime=0))


if __name__ == "__main__":
    store(sys.argv[1])
