"""Trains on several ranks, saves checkpoints, and resumes exactly where it stopped.

    torchrun --standalone --nproc-per-node 2 examples/distributed.py --folder /tmp/run

Stop it at any time and run the same command again. The first run writes uneven shards to the folder.
"""

import argparse
import os
import pathlib
import signal

import numpy as np
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import torchtfdata as tf

TRUE_WEIGHTS = np.array([2.0, -3.0, 0.5])
SPEC = {"x": tf.io.FixedLenFeature([3], tf.float32), "y": tf.io.FixedLenFeature([1], tf.float32)}


def write_shards(folder, compression):
    random = np.random.default_rng(0)
    for shard, size in enumerate((40, 3, 0, 30)):
        with tf.io.TFRecordWriter(folder / f"points-{shard}", compression) as writer:
            for x in random.normal(size=(size, 3)):
                values = {"x": x, "y": [x @ TRUE_WEIGHTS]}
                feature = {key: tf.train.Feature(float_list=tf.train.FloatList(value=v)) for key, v in values.items()}
                writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())


def load(record):
    example = tf.io.parse_single_example(record, SPEC)
    return example["x"] + tf.random.normal([3], stddev=0.01), example["y"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=pathlib.Path, required=True)
    parser.add_argument("--compression", choices=["", "GZIP"], default="")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--kill-at", type=int, metavar="STEP", help="die by SIGKILL there, to try out resuming")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    first_rank, checkpoint = dist.get_rank() == 0, args.folder / "checkpoint.pt"
    if first_rank and not checkpoint.exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        write_shards(args.folder, args.compression)
    dist.barrier()

    torch.manual_seed(0)
    tf.random.set_seed(0)
    files = tf.data.Dataset.list_files(str(args.folder / "points-*"))
    batches = files.interleave(tf.data.TFRecordDataset, 2).shuffle(32).map(load).batch(4)
    dataset = batches.distribute("drop").workers(args.workers)
    model = DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.5)

    first_epoch = step = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        for part, state in zip((model, optimizer, dataset), saved["states"]):
            part.load_state_dict(state)  # With equal steps, the first rank's dataset state serves all ranks.
        first_epoch, step = saved["epoch"], saved["step"]
        if first_rank:
            print(f"resuming at step {step}")

    for epoch in range(first_epoch, args.epochs):
        dataset.set_epoch(epoch)
        for x, y in dataset:
            if step == args.kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            loss = torch.nn.functional.mse_loss(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if first_rank and step % 4 == 0:
                states = [part.state_dict() for part in (model, optimizer, dataset)]
                torch.save({"states": states, "epoch": epoch, "step": step}, checkpoint.with_suffix(".partial"))
                checkpoint.with_suffix(".partial").replace(checkpoint)
                print(f"epoch {epoch}, step {step}: loss {loss.item():.4f}")
    if first_rank:
        print("weights:", model.module.weight.flatten().tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
