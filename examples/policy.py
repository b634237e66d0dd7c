"""Trains a PyTorch policy on batches from rlds_loader.py, which is TensorFlow code, through the alias.

    python examples/policy.py [FOLDER] [--workers 2] [--steps 100]

FOLDER is an RLDS data set whose steps have a JPEG as observation/image and 7 numbers as action. With none given, a
small one is made, in which the colour of a picture tells the move.
"""

import argparse
import importlib
import pathlib
import tempfile

import numpy as np
import torch
from episodes import write_data_set

import torchtfdata

torchtfdata.compat.alias_tensorflow()  # At the top level, so that spawned workers do it too.


def made_up_episodes(count, side):
    chance = np.random.default_rng(0)
    for length in chance.integers(5, 15, count):
        move = chance.uniform(-1, 1, 3)
        picture = np.full((side, side, 3), 128 + 100 * move, np.uint8)
        yield [picture] * length, np.tile([*move, 0, 0, 0.1, 1], (length, 1))


def train(folder, args):
    loader = importlib.import_module("rlds_loader")  # It imports tensorflow, so it has to come after the alias.
    batches = loader.make_batches(folder, batch_size=32).workers(args.workers)
    policy = torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 4, stride=4),
        torch.nn.Tanh(),
        torch.nn.AdaptiveAvgPool2d(1),
        torch.nn.Flatten(),
        torch.nn.Linear(16, loader.HORIZON * 6),
    )
    optimizer = torch.optim.Adam(policy.parameters(), 0.01)
    for step, batch in enumerate(batches.take(args.steps), 1):
        predicted = policy(batch["image"].permute(0, 3, 1, 2) - 0.5)
        loss = torch.nn.functional.mse_loss(predicted, batch["actions"].flatten(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 1 or step % 20 == 0:
            print(f"step {step}: loss {loss.item():.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    args = parser.parse_args()
    torch.manual_seed(0)
    torchtfdata.random.set_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        train(args.folder or write_data_set(pathlib.Path(scratch, "reaching"), list(made_up_episodes(40, 48))), args)


if __name__ == "__main__":
    main()
