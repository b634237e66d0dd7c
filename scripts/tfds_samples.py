"""Prepares the small data sets under tests/samples/tfds with the real TFDS, and records its answers about them.

Run it with a Python that has tensorflow, tensorflow-datasets, pillow and pydub. It needs no network.
With a folder as its argument it prints, instead, a digest of that folder's train split as `tfds` reads it;
`--ours` before the folder prints torchtfdata's.
"""

import hashlib
import io
import json
import os
import shutil
import sys
import wave
from pathlib import Path

import numpy as np

os.environ.update(TFDS_DISABLE_GCS="1", NO_GCE_CHECK="true")
sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.tfds_cases import ANSWERS, SAMPLES, cases, outcome, plain

RNG = np.random.default_rng(0)


def noise(*shape, dtype=np.uint8):
    return RNG.integers(0, 60000, shape).astype(dtype)


def wav_file(samples):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    file.seek(0)
    return file


def kinds(f):
    """Each feature, with a function that makes its value in example `n`."""
    box, label = f.BBoxFeature(), f.ClassLabel(names=["a", "b", "c"])
    block = f.Tensor(shape=(None, None), dtype=np.uint8, encoding="bytes")
    thing = {"box": np.array([0, 0, 0.5, 1]), "kind": "b"}
    return {
        "flag": (np.bool_, lambda n: n % 2 == 0),
        "small": (f.Scalar(np.int8), lambda n: -n),
        "huge": (np.uint64, lambda n: np.uint64(2**64 - 1 - n)),
        "double": (np.float64, lambda n: n / 3),
        "half": (np.float16, lambda n: n / 3),
        "matrix": (f.Tensor(shape=(2, 2), dtype=np.float32), lambda n: noise(2, 2, dtype=np.float32)),
        "numbers": (f.Tensor(shape=(None,), dtype=np.int32), lambda n: noise(n, dtype=np.int32)),
        "columns": (f.Tensor(shape=(2, None), dtype=np.uint8), lambda n: noise(2, n)),
        "words": (f.Tensor(shape=(2,), dtype=np.str_), lambda n: ["é", "x" * n]),
        "bytes": (f.Tensor(shape=(2,), dtype=np.float64, encoding="bytes"), lambda n: np.array([n / 3, 1])),
        "zipped": (f.Tensor(shape=(None, 2), dtype=np.bool_, encoding="zlib"), lambda n: noise(n, 2) > 127),
        "open_axes": (f.Tensor(shape=(None, None), dtype=np.uint8, encoding="zlib"), lambda n: noise(n, 2 + n % 2)),
        "maybe": (f.Tensor(shape=(2,), dtype=np.int32, optional=True), lambda n: [n, n] if n % 2 else None),
        "text": (f.Text(doc="Some words."), lambda n: "naïve " * n),
        "unnamed": (f.ClassLabel(num_classes=3), lambda n: n % 4 - 1),
        "png": (f.Image(), lambda n: noise(1 + n % 2, 2, 3)),
        "deep": (f.Image(shape=(1, 2, 1), dtype=np.uint16), lambda n: noise(1, 2, 1, dtype=np.uint16)),
        "depth": (f.Image(shape=(1, 2, 1), dtype=np.float32), lambda n: noise(1, 2, 1, dtype=np.float32) / 7),
        "mask": (f.LabeledImage(labels=["sky", "sea"]), lambda n: noise(1, 2, 1) % 2),
        "video": (f.Video((None, None, 1, 3)), lambda n: noise(n % 3, 2, 1, 3)),
        "sound": (f.Audio(sample_rate=8000), lambda n: noise(n, dtype=np.int64)),
        "sound_file": (f.Audio(file_format="wav", lazy_decode=True), lambda n: wav_file(noise(n + 1, dtype=np.int16))),
        "objects": (f.Sequence({"box": box, "kind": label}), lambda n: [thing] * n),
        "tags": (f.Sequence(label, length=2), lambda n: ["c", n % 3]),
        "blocks": (f.Sequence(block), lambda n: [noise(1, 2)] * (n + 1)),
        "nested": (f.Sequence(f.Sequence(f.Sequence(np.int32))), lambda n: [[[n], []], [], [[1, 2]]][:n]),
        "albums": (f.Sequence(f.Sequence(f.Image(shape=(1, 1, 3)))), lambda n: [[noise(1, 1, 3)], []][:n]),
        "pair": (f.Translation(["fr", "en"]), lambda n: {"en": "yes", "fr": "oui"}),
        "versions": (f.TranslationVariableLanguages(["de", "en"]), lambda n: {"en": ["a", "b"], "de": "c"}),
        "a/b": ({"c": label}, lambda n: {"c": n % 3}),
    }  # fmt: skip


def episode(n):
    steps = [
        {
            "observation": {"image": noise(2, 2, 3), "state": noise(2, dtype=np.float32)},
            "action": noise(2, dtype=np.float32),
            "is_last": step == n % 4,
            "tokens": list(range(step)),
            "events": [{"code": step}] * (n % 3),
        }
        for step in range(n % 4 + 1)
    ]
    return {"steps": steps if n != 3 else [], "episode_id": n}


def prepare(tfds, name, features, splits, shards=1, version="1.0.0", config=None, **about):
    class Sample(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version(version)
        BUILDER_CONFIGS = [tfds.core.BuilderConfig(name=config)] if config else []

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features), **about)

        def _split_generators(self, dl_manager):
            return {split: enumerate(examples) for split, examples in splits.items()}

        def _generate_examples(self):
            raise NotImplementedError

    Sample.name = name
    builder = Sample(data_dir=SAMPLES)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(num_shards=shards, try_download_gcs=False)
    )
    for path in Path(builder.data_dir).glob("*.json"):
        write_json(path, json.loads(path.read_text()))
    return builder.info.features


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def oldest_form(feature, f):
    """The form with plain arguments, which today's TFDS reads but no longer writes."""
    kind, typed = type(feature), feature.to_json()
    if kind is f.FeaturesDict:
        content = {name: oldest_form(part, f) for name, part in feature.items()}
    elif kind in (f.Sequence, f.Dataset):
        content = {"feature": oldest_form(feature.feature, f), "length": feature._length}
    elif kind in (f.Tensor, f.Image, f.Video, f.Audio):
        content = {"encoding_format": None, "ffmpeg_extra_args": [], "file_format": None, "sample_rate": None}
        names = {"fileFormat": "file_format", "lazyDecode": "lazy_decode"}
        content |= {
            names.get(key, key): value for key, value in typed["content"].items() if key.islower() or key in names
        }
        content["shape"] = list(feature.shape)
    elif kind in (f.ClassLabel, f.Text, f.BBoxFeature):
        content = {"num_classes": feature.num_classes} if kind is f.ClassLabel else {}
    else:
        return typed
    return {"type": typed["type"], "content": content}


def prepare_all(tfds):
    f, table = tfds.features, kinds(tfds.features)
    rows = [{name: make(n) for name, (_, make) in table.items()} for n in range(5)]
    keys = ({"x": "text", "y": ("flag", "small")}, "unnamed", "double")
    written = {
        "kinds": prepare(tfds, "kinds", {k: v[0] for k, v in table.items()}, {"train": rows}, supervised_keys=keys)
    }
    step = {
        "observation": {"image": f.Image(shape=(2, 2, 3)), "state": f.Tensor(shape=(2,), dtype=np.float32)},
        "action": f.Tensor(shape=(2,), dtype=np.float32),
        "is_last": np.bool_,
        "tokens": f.Sequence(np.int32),
        "events": f.Dataset({"code": np.int64}),
    }
    features = {"steps": f.Dataset(step), "episode_id": np.int32}
    written["episodes"] = prepare(tfds, "episodes", features, {"train": list(map(episode, range(7)))})
    (SAMPLES / "older_forms").mkdir()
    for name, features in written.items():
        write_json(SAMPLES / "older_forms" / f"{name}-typed.json", features.to_json())
        write_json(SAMPLES / "older_forms" / f"{name}-oldest.json", oldest_form(features, f))

    numbers = [{"n": n} for n in range(340)]
    prepare(tfds, "counting", {"n": np.int64}, {"train": numbers[:330]}, shards=18)
    add_test_split(tfds, numbers[330:])
    prepare(tfds, "ordered", {"n": np.int64}, {"train": numbers[:40]}, shards=2, disable_shuffling=True)
    for version, count in ("1.2.0", 3), ("1.10.0", 10):
        pets = [{"image": np.full((8, 8, 3), (20 * n, 90, 200), np.uint8), "label": n % 2} for n in range(count)]
        features = {
            "image": f.Image(shape=(8, 8, 3), encoding_format="jpeg"),
            "label": f.ClassLabel(names=["cat", "dog"]),
        }
        about = {
            "supervised_keys": ("image", "label"),
            "description": "Plain squares.",
            "homepage": "https://example.org",
        }
        metadata = tfds.core.MetadataDict(side=8)
        splits = {"train": pets[:8], "test": pets[-2:]}
        prepare(tfds, "pets", features, splits, 2, version, "small", metadata=metadata, **about)


def add_test_split(tfds, examples):
    """A split with a number of shards of its own, which one call to TFDS cannot make."""
    prepare(tfds, "counting", {"n": np.int64}, {"test": examples}, shards=2, version="0.0.1")
    source, target = (SAMPLES / "counting" / version for version in ("0.0.1", "1.0.0"))
    extra, info = (json.loads((folder / "dataset_info.json").read_text()) for folder in (source, target))
    write_json(target / "dataset_info.json", {**info, "splits": info["splits"] + extra["splits"]})
    for path in source.glob("*.tfrecord*"):
        shutil.copy(path, target)
    shutil.rmtree(source)


def main(*arguments):
    if "--ours" in arguments:
        from torchtfdata import tfds
    else:
        import tensorflow as tf
        import tensorflow_datasets as tfds
    if arguments:
        elements = plain(tfds.as_numpy(tfds.builder_from_directory(arguments[-1]).as_dataset("train")))
        print(len(elements), hashlib.sha256(json.dumps(elements, sort_keys=True).encode()).hexdigest())
        return
    shutil.rmtree(SAMPLES, ignore_errors=True)
    prepare_all(tfds)
    shutil.rmtree(SAMPLES / "downloads", ignore_errors=True)
    answers = {"tfds": tfds.__version__} | {name: outcome(case) for name, case in cases(tf, tfds).items()}
    lines = (f"{json.dumps(name)}:{json.dumps(answer, separators=(',', ':'))}" for name, answer in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
