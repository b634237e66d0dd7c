#!/usr/bin/env python3
"""What it costs one reader to be among 1,024, with `rank=` and `world_size=`.

    python benchmarks/ranks.py [WORD ...]

A rate is examples for each second of CPU, over five passes of the reader's share and after its first pass. The reader
alone gives as many. There are 1,024 indexed files of unequal length, as hard links to a few.
"""

import itertools
import json
import os
import pathlib
import sys
import tempfile
import time

import numpy as np
import workloads

import torchtfdata as tf
from torchtfdata import tfds
from torchtfdata._formats.records.record_index import write_index

D = tf.data.Dataset
WORLD, PASSES, BATCH = 1024, 5, 256
RECORDS, EPISODES, STEPS = (9000, 10_000, 10_300, 10_700), (45, 50, 51, 54), 50
SPEC = {"label": tf.io.FixedLenFeature([], tf.int64), "ids": tf.io.VarLenFeature(tf.int64)}


def linked(folder, records, sizes, compression, count):
    folder.mkdir(parents=True)
    paths = [folder / f"data-train.tfrecord-{n:05d}-of-{count:05d}" for n in range(count)]
    indexes = []
    for path, size in zip(paths, sizes):
        with tf.io.TFRecordWriter(str(path), compression) as writer:
            for record in itertools.islice(itertools.cycle(records), size):
                writer.write(record)
        indexes.append(write_index(path))
    for number, path in list(enumerate(paths))[len(sizes) :]:
        os.link(paths[number % len(sizes)], path)
        os.link(indexes[number % len(sizes)], path.with_name(f".{path.name}.index"))
    return [str(path) for path in paths]


def robot_dataset(folder):
    def feature(kind, field, **content):
        return {"pythonClassName": f"tensorflow_datasets.core.features.{kind}", field: content}

    def tensor(dtype, *shape):
        return feature("tensor_feature.Tensor", "tensor", dtype=dtype, shape={"dimensions": shape})

    def fields(**features):
        return feature("features_dict.FeaturesDict", "featuresDict", features=features)

    step = fields(state=tensor("float32", 8), label=tensor("int64"))
    features = fields(steps=feature("dataset_feature.Dataset", "sequence", feature=step, length=-1))
    episode = workloads._example(tf, {"steps/label": range(STEPS)}, {"steps/state": [0.0] * 8 * STEPS})
    linked(folder, [episode], EPISODES, "", WORLD)
    split = {"name": "train", "shardLengths": [str(n) for n in EPISODES] * (WORLD // len(EPISODES))}
    (folder / "dataset_info.json").write_text(json.dumps({"name": "data", "version": "1.0.0", "splits": [split]}))
    (folder / "features.json").write_text(json.dumps(features))
    return tfds.builder_from_directory(str(folder))


def batched(records):
    return records.shuffle(1000).batch(BATCH, True).map(lambda batch: tf.io.parse_example(batch, SPEC))


def steps_of(episodes):
    return episodes.flat_map(lambda episode: episode["steps"]).shuffle(1000).batch(BATCH, True)


def pipelines(folder):
    """By name: how to build each, and the examples in a pass of one reader among all."""
    records = list(workloads.tokens_records(tf, np.random.default_rng(0), 500))
    for kind, compression in (("plain", ""), ("gzip", "GZIP")):
        files, share = linked(folder / kind, records, RECORDS, compression, WORLD), np.mean(RECORDS)

        def read(names=files, compression=compression):
            return tf.data.TFRecordDataset(names, compression)

        yield f"{kind}, repeat of records", lambda: batched(read().repeat()), share
        yield f"{kind}, repeat of names", lambda: batched(D.list_files(files).repeat().interleave(read, 4)), share  # noqa: B023
        yield f"{kind}, epochs", lambda: batched(read(D.list_files(files))), share  # noqa: B023
    builder, share = robot_dataset(folder / "rlds"), np.mean(EPISODES) * STEPS

    def episodes():
        return builder.as_dataset("train", shuffle_files=True)

    def numbered():
        return episodes().enumerate().map(lambda number, episode: {**episode, "number": number})

    yield "rlds, repeat of episodes", lambda: steps_of(episodes().repeat()), share
    yield "rlds, numbered", lambda: steps_of(numbered().repeat()), share


def rate(build, share, world):
    dataset = build().distribute("drop", rank=world // 3, world_size=world)
    batches, per_pass = itertools.chain.from_iterable(itertools.repeat(dataset)), int(share) // BATCH + 1
    sum(1 for _ in itertools.islice(batches, per_pass))
    began = time.process_time()
    count = sum(len(batch["label"]) for batch in itertools.islice(batches, PASSES * per_pass))
    return count / (time.process_time() - began)


def first_batch(folder):
    records = list(workloads.tokens_records(tf, np.random.default_rng(0), 500))
    builds = {
        "repeat": lambda files: batched(tf.data.TFRecordDataset(files).repeat()),
        "epochs": lambda files: batched(tf.data.TFRecordDataset(files)),
        "interleave": lambda files: batched(D.list_files(files).interleave(lambda f: tf.data.TFRecordDataset(f), 4)),
    }
    for (name, build), compression in zip(builds.items(), ("", "", "GZIP")):
        files = linked(folder / f"{name}{compression}", records, (900, 1000, 1100), compression, 16_000)
        began, cpu = time.perf_counter(), time.process_time()
        next(iter(build(files).distribute("drop", rank=WORLD // 3, world_size=WORLD)))
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        print(f"first batch of 16,000 files, {compression or 'plain'}, {name}: {seconds:.2f} s ({cpu:.2f} s of CPU)")


def is_wanted(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TORCHTFDATA_CACHE"] = scratch
        for name, build, share in pipelines(pathlib.Path(scratch)):
            if is_wanted(name):
                alone, among = (max(rate(build, share, world) for _ in range(2)) for world in (1, WORLD))
                print(f"{name:26}{alone:>10,.0f} alone{among:>10,.0f} among {WORLD}   keeps {among / alone:.0%}")
        if is_wanted("first"):
            first_batch(pathlib.Path(scratch))
