"""Trains a small network from TFRecord shards, with two DataLoader workers.

python examples/train.py                      # draws its own pictures
python examples/train.py --data 'train-*'     # Examples with an encoded picture and an integer label
"""

import argparse
import pathlib
import tempfile
import time

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

import torchtfdata as tf

SIDE = 32
SHAPES = {
    "disc": lambda y, x: np.hypot(y, x) < 1,
    "square": lambda y, x: (np.maximum(abs(y), abs(x)) < 1) & (np.maximum(abs(y), abs(x)) > 0.6),
    "cross": lambda y, x: (np.minimum(abs(y), abs(x)) < 0.25) & (np.maximum(abs(y), abs(x)) < 1),
    "stripes": lambda y, x: (np.maximum(abs(y), abs(x)) < 1) & (np.floor(y * 3) % 2 == 0),
}


def write_shapes(folder, count=4096, shards=4):
    """Draws bright shapes on noise, and returns the shards' pattern."""
    random, (y, x) = np.random.default_rng(0), np.mgrid[:SIDE, :SIDE]
    for shard in range(shards):
        with tf.io.TFRecordWriter(folder / f"shapes-{shard:05d}-of-{shards:05d}") as writer:
            for label in random.integers(len(SHAPES), size=count // shards).tolist():
                (top, left), size = random.uniform(11, 21, 2), random.uniform(6, 10)
                pixels = random.integers(0, 90, (SIDE, SIDE, 3), np.uint8)
                pixels[list(SHAPES.values())[label]((y - top) / size, (x - left) / size)] = random.integers(130, 256, 3)
                feature = {
                    "image": tf.train.Feature(bytes_list=tf.train.BytesList(value=[tf.io.encode_png(pixels).numpy()])),
                    "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[label])),
                }
                writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
    return str(folder / "shapes-*")


def find_keys(record):
    """The names of the picture (the longest string) and of the label (an integer, by preference named so)."""
    features = tf.train.Example.FromString(record).features.feature
    strings = [key for key in features if features[key].bytes_list.value]
    integers = sorted(key for key in features if len(features[key].int64_list.value) == 1)
    if not strings or not integers:
        raise SystemExit(f"The records need a picture and an integer label, but hold {sorted(features)}.")
    picture = max(strings, key=lambda key: len(features[key].bytes_list.value[0]))
    return picture, next((key for key in integers if "label" in key), integers[0])


def pictures(records, image_key, label_key, batch_size):
    spec = {image_key: tf.io.FixedLenFeature([], tf.string), label_key: tf.io.FixedLenFeature([], tf.int64)}

    def load(record):
        example = tf.io.parse_single_example(record, spec)
        image = tf.io.decode_image(example[image_key], channels=3, expand_animations=False)
        image = tf.image.random_flip_left_right(tf.image.resize(image, [SIDE, SIDE]) / 255)
        return tf.transpose(image, [2, 0, 1]), example[label_key]  # Torch's layers want channels first.

    return records.map(load).shuffle(10_000).batch(batch_size)


def network(classes):
    layers = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * (SIDE // 8) ** 2, classes))


def train(pattern, args):
    records = tf.data.TFRecordDataset(tf.data.Dataset.list_files(pattern, shuffle=False))
    first = next(iter(records), None)
    if first is None:
        raise SystemExit(f"{pattern} holds no records.")
    image_key, label_key = args.keys or find_keys(first)
    spec = {label_key: tf.io.FixedLenFeature([], tf.int64)}
    classes = 1 + max(int(tf.io.parse_example(batch, spec)[label_key].max()) for batch in records.batch(1024))
    print(f"Training on {image_key!r} and {label_key!r}, with {classes} classes")

    dataset = pictures(records, image_key, label_key, args.batch_size)
    loader = DataLoader(dataset, batch_size=None, num_workers=args.workers, persistent_workers=args.workers > 0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = network(classes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for epoch in range(args.epochs):
        began, seen, correct, total_loss = time.perf_counter(), 0, 0, 0.0
        for images, labels in loader:
            scores, labels = model(images.to(device)), labels.to(device)
            loss = nn.functional.cross_entropy(scores, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            seen += len(labels)
            correct += int((scores.argmax(1) == labels).sum())
            total_loss += loss.item() * len(labels)
        rate = seen / (time.perf_counter() - began)
        print(f"epoch {epoch}: loss {total_loss / seen:.3f}, accuracy {correct / seen:.1%}, {rate:,.0f} examples/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", metavar="GLOB", help="TFRecord shards, plain or compressed")
    parser.add_argument("--keys", nargs=2, metavar=("IMAGE", "LABEL"), help="feature names; guessed by default")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    torch.manual_seed(0)
    tf.random.set_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        try:
            train(args.data or write_shapes(pathlib.Path(folder)), args)
        except tf.errors.OpError as error:
            raise SystemExit(f"{type(error).__name__}: {error}") from None


if __name__ == "__main__":
    main()
