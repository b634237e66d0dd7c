"""Runs a function as the ranks of a job. They are forked, so a framework is imported once however many jobs run."""

import multiprocessing.connection
import os
import pathlib
import re
import socket
import sys
import traceback

import torch

import torchtfdata as tf
from tests.support.pipelines import D, parse, write_shards

SCALING = pathlib.Path(__file__).parents[2] / "docs" / "scaling.md"


def _rank(function, environment, folder, pipe):
    os.environ.update(environment)
    os.chdir(folder)
    torch.set_num_threads(1)
    torch.default_generator.seed()  # As in a new process, torch has a random seed and nobody has set one.
    for module in (torch.xpu, torch.cuda):
        module._lazy_seed_tracker.manual_seed_all_cb = None
    try:
        pipe.send((function(), None))
    except BaseException:
        pipe.send((None, traceback.format_exc()))


def on_ranks(function, folder, world_size=2):
    """What `function()` returns on each rank."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        common = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "GROUP_RANK": "0"}
    common |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "ACCELERATE_USE_CPU": "1"}
    common |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(world_size))
    context, processes, results = multiprocessing.get_context("fork"), {}, {}
    try:
        for rank in range(world_size):
            own = common | dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank))
            ours, theirs = context.Pipe(duplex=False)
            with theirs:
                processes[ours] = context.Process(target=_rank, args=(function, own, folder, theirs))
                processes[ours].start()
        while waiting := [pipe for pipe in processes if pipe not in results]:
            for pipe in multiprocessing.connection.wait(waiting):
                results[pipe], error = pipe.recv()
                assert error is None, error
    finally:
        for process in processes.values():
            process.kill()
            process.join()
    return [results[pipe] for pipe in processes]


def recipe(heading):
    """The code under that heading of the manual."""
    return re.search(rf"### {heading}\n.*?```py\n(.*?)```", SCALING.read_text(), re.S)[1]


def together(ranks):
    """The examples of each step, from the batches of each rank."""
    return [[number for batch in step for number in batch] for step in zip(*ranks, strict=True)]


def assert_epochs(steps, size, epochs):
    """Each epoch has the numbers below `size` once, in an order of its own."""
    numbers = [number for step in steps for number in step]
    orders = [tuple(numbers[first : first + size]) for first in range(0, len(numbers), size)]
    assert [sorted(order) for order in orders] == [list(range(size))] * epochs
    assert len(set(orders)) == epochs


def assert_recipe_resumes(heading, folder, checkpoint, step):
    """On two ranks, the recipe gives each example once an epoch, and goes on from `checkpoint`, saved after `step`."""

    scopes = []  # Kept until the rank is killed: freeing a model and its process group has been seen to hang.

    def run(checkpoint):
        def loss_of(model, batch):
            seen.append(batch.tolist())
            return model(batch[:, None].float()).mean()

        seen, batches = [], tf.data.TFRecordDataset(D.list_files("part-*")).shuffle(20).map(parse).batch(6)
        given = {"batches": batches, "model": torch.nn.Linear(1, 1), "epochs": 2, "save_every": step}
        scopes.append({**given, "torch": torch, "loss_of": loss_of, "checkpoint": checkpoint})
        exec(recipe(heading), scopes[-1])
        return seen

    write_shards(folder, (40, 3, 0, 29))
    whole = together(on_ranks(lambda: run(None), folder))
    assert_epochs(whole, 72, 2)
    assert together(on_ranks(lambda: run(checkpoint), folder)) == whole[step:]
