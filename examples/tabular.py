"""Trains a small torch model on some columns of a CSV file.

    python examples/tabular.py [FILE --label NAME --columns NAME ...] [--epochs 5]

The label is 0 or 1. Numbers are standardised, and strings are hashed and embedded.
With no file, a passenger list is made up.
"""

import argparse
import csv
import pathlib
import random
import tempfile

import torch

import torchtfdata as tf

BATCH_SIZE, BUCKETS, WIDTH = 64, 64, 16
HELD_OUT = 5  # One row in this many is for testing.


def make_up_passengers(path):
    chance = random.Random(0)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["survived", "name", "age", "fare", "deck"])
        for number in range(2000):
            age, fare, deck = chance.uniform(1, 80), chance.expovariate(1 / 30), chance.choice("ABCD")
            odds = fare / 30 - age / 20 + "DCBA".index(deck) - 0.5 + chance.gauss(0, 0.5)
            writer.writerow([int(odds > 0), f"Doe, No. {number}", f"{age:.1f}", f"{fare:.2f}", deck])


def encode(features, label):
    """A batch as one matrix of numbers, one of bucket numbers, and the labels."""
    empty = tf.zeros([tf.shape(label)[0], 0])
    numbers, buckets = [empty], [tf.cast(empty, tf.int64)]
    for column in features.values():
        if column.dtype == tf.string:
            buckets.append(tf.strings.to_hash_bucket_fast(column, BUCKETS)[:, None] + BUCKETS * (len(buckets) - 1))
        else:
            numbers.append(tf.cast(column, tf.float32)[:, None])
    return tf.concat(numbers, 1), tf.concat(buckets, 1), tf.cast(label, tf.float32)


def read(path, label, columns):
    """Training and test batches. The split comes before the shuffle, so a row keeps its side in every epoch."""
    batches = tf.data.experimental.make_csv_dataset(
        path, 1024, label_name=label, select_columns=[label, *columns], num_epochs=1, shuffle=False
    )
    rows = batches.map(encode).unbatch().enumerate()
    train = rows.filter(lambda number, row: number % HELD_OUT != 0).map(lambda number, row: row)
    test = rows.filter(lambda number, row: number % HELD_OUT == 0).map(lambda number, row: row)
    return train.shuffle(10_000).batch(BATCH_SIZE), test.batch(BATCH_SIZE)


class Model(torch.nn.Module):
    def __init__(self, numbers, buckets):
        """Takes its sizes and its scaling from a sample."""
        super().__init__()
        self.register_buffer("mean", numbers.mean(0))
        self.register_buffer("spread", (numbers - self.mean).square().mean(0).sqrt() + 1e-6)
        self.embedding = torch.nn.Embedding(BUCKETS * buckets.shape[1], WIDTH)
        inputs = numbers.shape[1] + WIDTH * buckets.shape[1]
        self.layers = torch.nn.Sequential(torch.nn.Linear(inputs, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 1))

    def forward(self, numbers, buckets):
        inputs = torch.cat([(numbers - self.mean) / self.spread, self.embedding(buckets).flatten(1)], 1)
        return self.layers(inputs)[:, 0]


def fit(train, test, epochs):
    model = Model(*next(iter(train.rebatch(1024)))[:2])
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in range(epochs):
        for numbers, buckets, labels in train:
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(model(numbers, buckets), labels).backward()
            optimizer.step()
        with torch.no_grad():
            right = torch.cat([(model(numbers, buckets) > 0) == labels for numbers, buckets, labels in test])
        print(f"epoch {epoch + 1}: test accuracy {right.float().mean():.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--label", default="survived")
    parser.add_argument("--columns", nargs="+", default=["age", "fare", "deck"])
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    torch.manual_seed(0)
    tf.random.set_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        path = args.file or pathlib.Path(folder, "passengers.csv")
        if not args.file:
            make_up_passengers(path)
        fit(*read(path, args.label, args.columns), args.epochs)


if __name__ == "__main__":
    main()
