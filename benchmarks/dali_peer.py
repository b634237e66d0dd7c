#!/usr/bin/env python3
"""`photos_augmented` in NVIDIA DALI's CPU mode, on the files that run.py wrote.

    python benchmarks/dali_peer.py [FOLDER]    # in an environment with nvidia-dali-cuda120; no GPU is used

DALI's pixels are not TensorFlow's and it verifies no checksum, so only the rate is comparable.
"""

import os
import pathlib
import struct
import sys
import tempfile
import time

from nvidia.dali import fn, pipeline_def, tfrecord, types

BATCH, EPOCHS = 64, 3


def write_index(path, index):
    data, offset, lines = path.read_bytes(), 0, []
    while offset < len(data):
        size = struct.unpack_from("<Q", data, offset)[0] + 16
        lines.append(f"{offset} {size}\n")
        offset += size
    index.write_text("".join(lines))
    return len(lines)


@pipeline_def(batch_size=BATCH, num_threads=len(os.sched_getaffinity(0)), device_id=None)
def photos(paths, indexes):
    features = {
        "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
        "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
    }
    example = fn.readers.tfrecord(
        path=paths, index_path=indexes, features=features, random_shuffle=True, initial_fill=1000
    )
    image = fn.resize(
        fn.decoders.image(example["image"], device="cpu", use_fast_idct=True), size=[256, 256], antialias=False
    )
    image = fn.brightness_contrast(
        image, brightness_shift=fn.random.uniform(range=[-0.2, 0.2]), contrast=fn.random.uniform(range=[0.8, 1.2])
    )
    place = {"crop_pos_x": fn.random.uniform(range=[0, 1]), "crop_pos_y": fn.random.uniform(range=[0, 1])}
    image = fn.crop_mirror_normalize(
        image, crop=[224, 224], mirror=fn.random.coin_flip(), std=255.0, dtype=types.FLOAT, output_layout="HWC", **place
    )
    return image, example["label"]


folder = pathlib.Path(sys.argv[1] if sys.argv[1:] else pathlib.Path(tempfile.gettempdir(), "torchtfdata-bench"))
paths = sorted(folder.glob("photos-*.tfrecord"))
with tempfile.TemporaryDirectory() as scratch:
    indexes = [pathlib.Path(scratch, path.name) for path in paths]
    steps = sum(map(write_index, paths, indexes)) // BATCH
    pipeline, rates = photos(list(map(str, paths)), list(map(str, indexes))), []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for _ in range(steps):
            pipeline.run()
        rates.append(steps * BATCH / (time.perf_counter() - start))
print(f"photos_augmented  dali  {max(rates):,.0f}")
