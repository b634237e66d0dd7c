"""What tutorials and libraries call in TFDS besides reading. Recording needs tensorflow-datasets 4.9.10 and pandas."""

import importlib
import json
import os
import pathlib

import numpy as np
from PIL import Image

SAMPLES = str(pathlib.Path(__file__).parents[2] / "samples" / "tfds")


def tfds_of(tf):
    if tf.__name__ != "tensorflow":
        return tf.tfds
    os.environ["NO_GCE_CHECK"] = "true"
    tfds = importlib.import_module("tensorflow_datasets")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


def image_folder(tf, tmp, **options):
    for number, path in enumerate(["train/dog/b.png", "train/dog/a.PNG", "train/cat/c.png", "train/cat/d.png", "test/ant/e.png"]):
        (tmp / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 1), 10 * number).save(tmp / path)
    (tmp / "train/dog/notes.txt").write_text("no picture")
    return tfds_of(tf).ImageFolder(str(tmp), **options)


def case_image_folder(tf, tmp):
    builder = image_folder(tf, tmp)
    info, relative = builder.info, lambda x: x | {"image/filename": tf.strings.regex_replace(x["image/filename"], str(tmp), "")}
    splits = {name: split.map(relative) for name, split in builder.as_dataset().items()}
    return splits, info.features["label"].names, info.splits["train"].num_examples, info.full_name, splits["test"].element_spec["image"].shape.as_list()


def case_image_folder_supervised(tf, tmp):
    return image_folder(tf, tmp, shape=(1, 2, 1)).as_dataset("train", as_supervised=True, batch_size=3)


def case_image_folder_not_decoded(tf, tmp):
    files = image_folder(tf, tmp).as_dataset("test", decoders={"image": tfds_of(tf).decode.SkipDecoding()})
    return files.map(lambda x: tf.strings.substr(x["image"], 1, 3))


def case_slice_of_an_image_folder_raises(tf, tmp):
    return image_folder(tf, tmp).as_dataset("train[:2]")


def case_as_dataframe(tf, tmp):
    tfds = tfds_of(tf)
    pairs, info = tfds.load("pets", split="train[:3]", data_dir=SAMPLES, as_supervised=True, with_info=True)
    nested = tf.data.Dataset.from_tensor_slices({"b": {"y": [1, 2], "x": ["p", "q"]}, "a": [[0.5], [1.5]]})
    frames = tfds.as_dataframe(pairs, info), tfds.as_dataframe(nested)
    return [[(name, [np.asarray(cell, object if isinstance(cell, bytes) else None) for cell in frame[name].to_numpy()]) for name in frame] for frame in frames]


def case_versions(tf, tmp):
    version = tfds_of(tf).core.Version("1.10.0")
    order = version > "1.9.0", version <= "1.9.0", version == "1.10.0", version.match("1.*.*"), version.match("1.1.*")
    return order, str(version), version.tuple, tfds_of(tf).builder("pets", data_dir=SAMPLES).version.major


def case_malformed_version_raises(tf, tmp):
    return tfds_of(tf).core.Version("1.0")


def case_slices_in_numbers_of_examples(tf, tmp):
    core = tfds_of(tf).core
    splits = {"train": core.SplitInfo(name="train", shard_lengths=[60, 41], num_bytes=0)}
    terms = core.ReadInstruction.from_spec("train[10%:50%]+train[3:-1]").to_absolute(splits)
    return [(term.splitname, term.from_, term.to) for term in terms], splits["train"].num_examples, len(tfds_of(tf).even_splits("", 2))


def case_names(tf, tmp):
    naming = tfds_of(tf).core.naming
    name, parts = naming.parse_builder_name_kwargs("MyPets/small:1.*.*", data_dir="here")
    return str(name), parts, naming.camelcase_to_snakecase("ImageNet2012Real")


def own_features(tf, tmp):
    """A folder whose features are of classes that the program defines, with one example."""
    features = tfds_of(tf).features

    class Quiet(features.Audio):
        ALIASES = ["birds.Quiet"]  # noqa: RUF012

        def __init__(self, *, encoding, doc: features.DocArg = None, **options):
            super().__init__(encoding=encoding, doc=doc, **options)
            self._stored = features.Tensor(shape=options["shape"], dtype=np.int16, encoding=encoding)

        def get_serialized_info(self):
            return self._stored.get_serialized_info()

        def decode_example(self, stored):
            return tf.cast(self._stored.decode_example(stored), tf.float32) / 4

    class Words(features.FeatureConnector):
        ALIASES = ["birds.Words"]  # noqa: RUF012

        def __init__(self, separator):
            self.separator = separator

        @classmethod
        def from_json_content(cls, value):
            return cls(value["between"])

        def get_tensor_info(self):
            return features.TensorInfo(shape=(2,), dtype=np.object_)

        def get_serialized_info(self):
            return features.TensorInfo(shape=(), dtype=np.object_)

        def encode_example(self, words):
            return self.separator.join(words)

        def decode_example(self, stored):
            return tf.strings.split(stored, self.separator)

    class Span(features.FeaturesDict):
        ALIASES = ["birds.Span"]  # noqa: RUF012

        def decode_example(self, stored, decoders=None):
            ends = super().decode_example(stored, decoders=decoders)
            return ends["end"] - ends["start"]

    def usual(name, key, content):
        return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", key: content}

    number = usual("tensor_feature.Tensor", "tensor", {"dtype": "int64", "shape": {}})
    words = {"pythonClassName": "birds.Words", "jsonFeature": {"json": '{"between": "+"}'}}
    entries = {
        "song": {"pythonClassName": "birds.Quiet", "audio": {"dtype": "float32", "encoding": "BYTES", "sampleRate": "8", "shape": {"dimensions": ["3"]}}},
        "name": words,
        "others": usual("sequence_feature.Sequence", "sequence", {"feature": words, "length": "-1"}),
        "span": {"pythonClassName": "birds.Span", "featuresDict": {"features": {"start": number, "end": number}}},
    }
    (tmp / "features.json").write_text(json.dumps(usual("features_dict.FeaturesDict", "featuresDict", {"features": entries})))
    splits = [{"name": "train", "shardLengths": ["1"]}]
    (tmp / "dataset_info.json").write_text(json.dumps({"name": "birds", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}))
    texts = {"song": [np.int16([2, -4, 9]).tobytes()], "name": [b"barn+owl"], "others": [b"great+tit", b"grey+heron"]}
    held = {key: {"bytes_list": {"value": row}} for key, row in texts.items()}
    held |= {"span/start": {"int64_list": {"value": [3]}}, "span/end": {"int64_list": {"value": [10]}}}
    with tf.io.TFRecordWriter(str(tmp / "birds-train.tfrecord-00000-of-00001")) as writer:
        writer.write(tf.train.Example(features={"feature": {key: tf.train.Feature(**one) for key, one in held.items()}}).SerializeToString())
    return tfds_of(tf).builder_from_directory(str(tmp))


def case_a_programs_own_features(tf, tmp):
    builder = own_features(tf, tmp)
    song = builder.info.features["song"]
    return builder.as_dataset("train"), type(song).__name__, song.sample_rate


def case_a_programs_own_features_not_decoded(tf, tmp):
    skip = tfds_of(tf).decode.SkipDecoding()
    return own_features(tf, tmp).as_dataset("train", decoders={"song": skip, "others": skip, "span": {"end": skip}})
