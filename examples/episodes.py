"""A weighted mixture of RLDS data sets, flattened to steps, shuffled, and batched by workers.

    python examples/episodes.py [FOLDER[=WEIGHT] ...] [--image observation/image] [--workers 2]

Each FOLDER holds a dataset_info.json that TFDS wrote. With none given, two small ones are made and mixed 3:1.
"""

import argparse
import collections
import functools
import json
import pathlib
import tempfile

import numpy as np

import torchtfdata as tf
from torchtfdata import tfds

SIZE, ACTION_SIZE = 32, 8


def feature(class_name, **content):
    return {"pythonClassName": f"tensorflow_datasets.core.features.{class_name}", **content}


def features_dict(**features):
    return feature("features_dict.FeaturesDict", featuresDict={"features": features})


def make_data_set(folder, episodes, side, joints):
    chance = np.random.default_rng(episodes)

    def episode(length):
        return chance.integers(0, 256, (length, side, side, 3), np.uint8), chance.normal(size=(length, joints))

    return write_data_set(folder, [episode(length) for length in chance.integers(5, 15, episodes)])


def write_data_set(folder, episodes):
    """Pairs of pictures and actions, laid out as TFDS does: one record each, with a list for each feature."""

    def record(pictures, actions):
        files = [tf.io.encode_jpeg(picture) for picture in pictures]
        return {"steps": {"observation": {"image": files}, "action": actions}}

    tf.write_examples((record(*episode) for episode in episodes), folder / "train")
    side, joints = (len(part[0]) for part in episodes[0])
    step = features_dict(
        observation=features_dict(
            image=feature("image_feature.Image", image={"shape": {"dimensions": [side, side, 3]}, "dtype": "uint8"})
        ),
        action=feature("tensor_feature.Tensor", tensor={"shape": {"dimensions": [joints]}, "dtype": "float32"}),
    )
    steps = feature("dataset_feature.Dataset", sequence={"feature": step, "length": -1})
    template = "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}"
    split = {"name": "train", "shardLengths": [len(episodes)], "filepathTemplate": template}
    (folder / "features.json").write_text(json.dumps(features_dict(steps=steps)))
    (folder / "dataset_info.json").write_text(json.dumps({"name": folder.name, "version": "1.0.0", "splits": [split]}))
    return folder


def steps_of(builder, source, image_path):
    """One data set's steps, without end, in the form that all of the mixture shares."""
    wanted = functools.reduce(lambda inner, key: {key: inner}, reversed(image_path), True)
    decoders = tfds.decode.PartialDecoding({"steps": {"action": True, **wanted}})

    def standardise(step):
        picture = functools.reduce(lambda part, key: part[key], image_path, step)
        action = tf.cast(step["action"], tf.float32)[:ACTION_SIZE]
        return {
            "image": tf.image.resize(picture, [SIZE, SIZE]) / 255,
            "action": tf.pad(action, [[0, ACTION_SIZE - action.shape[0]]]),
            "source": source,
        }

    episodes = builder.as_dataset("train", shuffle_files=True, decoders=decoders)
    # Repeating before flattening lets the workers divide the episodes, however few there are.
    return episodes.shuffle(100).repeat().flat_map(lambda episode: episode["steps"]).map(standardise)


def train_on(weights, args):
    builders = [tfds.builder_from_directory(folder) for folder in weights]
    sources = [steps_of(builder, number, args.image.split("/")) for number, builder in enumerate(builders)]
    mixture = tf.data.Dataset.sample_from_datasets(sources, list(weights.values()))
    # The buffer holds steps that are not decoded yet.
    batches = mixture.shuffle(1000).batch(args.batch_size).workers(args.workers).take(args.batches)
    print(batches.explain())

    counts = collections.Counter()
    for batch in batches:
        counts.update(batch["source"].tolist())
    print({name: tuple(tensor.shape) for name, tensor in batch.items()})
    for number, builder in enumerate(builders):
        print(f"{builder.name}: {counts[number] / counts.total():.0%} of {counts.total()} steps")


def weighted(argument):
    folder, equals, weight = argument.rpartition("=")
    return (folder, float(weight)) if equals else (argument, 1.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=weighted, metavar="FOLDER[=WEIGHT]")
    parser.add_argument("--image", default="observation/image", help="where each step has its picture")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--batches", type=int, default=20)
    args = parser.parse_args()
    tf.random.set_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        weights = dict(args.folders) or {
            make_data_set(pathlib.Path(scratch, "stacking"), episodes=12, side=48, joints=7): 3,
            make_data_set(pathlib.Path(scratch, "pouring"), episodes=3, side=24, joints=4): 1,
        }
        train_on(weights, args)


if __name__ == "__main__":
    main()
