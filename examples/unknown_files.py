"""From record files that you know nothing about to a split, a schedule and a run that resumes.

    torchtfdata inspect FILES
    python examples/unknown_files.py [FILES ...] [--label label] [--epochs 3] [--checkpoint run.pt] [--stop-after STEPS]

`inspect` shows which key is the label. Every other number of a fixed shape is an input. With no files given, some are
made up. Run it again with the same checkpoint, and it goes on as if it had never stopped.
"""

import argparse
import os
import tempfile

import numpy as np
import torch
from torch import nn

import torchtfdata as tf

BATCH_SIZE, SAVE_EVERY = 32, 500


def make_up_files(folder):
    random = np.random.default_rng(0)
    rows = ({"point": random.normal(n // 400 * 2, size=4), "label": n // 400, "name": f"row {n}"} for n in range(1200))
    return tf.write_examples(rows, f"{folder}/rows", num_shards=3)  # One class to a shard, as files often are.


def as_pairs(rows, label):
    """A vector of inputs and a label for each row."""
    keys = [
        key
        for key, spec in rows.element_spec.items()
        if key != label and spec.dtype != tf.string and spec.shape.is_fully_defined()
    ]
    if label not in rows.element_spec or not keys:
        raise SystemExit(f"the files need the key {label!r} and some numbers, but hold {rows.element_spec}")

    def pair(row):
        inputs = [tf.reshape(tf.cast(row[key], tf.float32), [-1]) for key in keys]
        return tf.concat(inputs, 0), tf.cast(row[label], tf.int64)

    return rows.map(pair)


def split(pairs):
    """Plain files are shuffled as positions, so all rows fit. The seed keeps the parts apart in every run."""
    mixed, held_out = pairs.shuffle(len(pairs), seed=0, reshuffle_each_iteration=False), len(pairs) // 10
    return mixed.skip(held_out), mixed.take(held_out)


def train(files, label, epochs, workers, checkpoint, stop_after):
    pairs = as_pairs(tf.read_examples(files).counted(), label)
    training, validation = split(pairs)
    batches = training.shuffle(len(training), seed=1).batch(BATCH_SIZE).workers(workers)
    classes = 1 + max(int(labels.max()) for _, labels in pairs.batch(1024))
    model = nn.Sequential(nn.Linear(pairs.element_spec[0].shape[0], 32), nn.ReLU(), nn.Linear(32, classes))
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=epochs * len(batches))
    parts = {"model": model, "optimiser": optimiser, "schedule": schedule, "data": batches}
    if os.path.exists(checkpoint):
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    def save():
        torch.save({name: part.state_dict() for name, part in parts.items()}, f"{checkpoint}.new")
        os.replace(f"{checkpoint}.new", checkpoint)

    while schedule.last_epoch < schedule.total_steps:  # The schedule counts steps, whatever the name says.
        for inputs, labels in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimiser.step()
            schedule.step()
            if schedule.last_epoch % SAVE_EVERY == 0 or schedule.last_epoch == stop_after:
                save()
            if schedule.last_epoch == stop_after:
                return model
        right = sum(int((model(inputs).argmax(1) == labels).sum()) for inputs, labels in validation.batch(1024))
        print(f"step {schedule.last_epoch} of {schedule.total_steps}: {right} of {len(validation)} held-out rows right")
    save()
    return model


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILES")
    parser.add_argument("--label", default="label")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--checkpoint")
    parser.add_argument("--stop-after", type=int, metavar="STEPS")
    args = parser.parse_args(arguments)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        files, checkpoint = args.files or make_up_files(folder), args.checkpoint or f"{folder}/run.pt"
        return train(files, args.label, args.epochs, args.workers, checkpoint, args.stop_after)


if __name__ == "__main__":
    main()
