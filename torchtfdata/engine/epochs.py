"""Giving each pass over a dataset its seeds and epoch numbers, alike in all of its workers."""

from __future__ import annotations

import collections
import multiprocessing
from collections.abc import Sequence
from typing import Any, NamedTuple

from torchtfdata.engine.ledger import ledger
from torchtfdata.runtime.seeds import Pair, Seed
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import FailedPreconditionError

_PASSES_KEPT = 16

_passes_here: collections.Counter[str] = collections.Counter()  # By this worker, for each pipeline.


class Ticket(NamedTuple):
    """How one pass starts.

    Attributes:
        pairs: The seed and the epoch of each random stage.
        was_set: Whether the epoch came from `set_epoch` or saved state, and not from counting.
        state: The saved state to go on from, if any.
        launches: How many sets of workers have been started for the dataset.
        serial: Names the pass in the ledger, for a pass by workers.
    """

    pairs: list[Pair]
    was_set: bool = False
    state: dict[str, Any] | None = None
    launches: int = 0
    serial: int = -1


def distinct_pairs(seeds: Sequence[Seed], pairs: Sequence[Pair]) -> tuple[Pair, ...]:
    """A dataset that occurs twice in a tree is shuffled differently in each place, as in TensorFlow."""
    seen: collections.Counter[int] = collections.Counter()
    result = []
    for seed, pair in zip(seeds, pairs):
        result.append(pair._replace(seed=fold(pair.seed, seen[id(seed)])) if seen[id(seed)] else pair)
        seen[id(seed)] += 1
    return tuple(result)


def _read(book: dict[str, Any], seeds: Sequence[Seed]) -> None:
    for seed in seeds:
        if seed.name in book["seeds"]:
            seed.value, seed.epoch, seed.was_set = book["seeds"][seed.name]


def _write(book: dict[str, Any], seeds: Sequence[Seed]) -> None:
    book["seeds"].update({seed.name: [seed.value, seed.epoch, seed.was_set] for seed in seeds})


def _follow(seeds: Sequence[Seed], pairs: Sequence[Pair]) -> None:
    """Makes the next pass the one after `pairs`."""
    for seed, (value, epoch) in zip(seeds, pairs):
        seed.value, seed.epoch, seed.was_set = value, epoch + 1, False


def _next_ticket(book: dict[str, Any], dataset: str, seeds: Sequence[Seed]) -> Ticket:
    _read(book, seeds)
    pairs = [Pair(seed.value, seed.epoch) for seed in seeds]
    state = book["datasets"].get(dataset, {}).pop("state", None)
    ticket = Ticket(pairs, state is not None or any(seed.was_set for seed in seeds), state)
    _follow(seeds, pairs)
    return ticket


def begin_pass(dataset: str, seeds: Sequence[Seed]) -> Ticket:
    """For a pass in the process that holds the dataset."""
    with ledger(create=False) as book:
        ticket = _next_ticket(book, dataset, seeds)
        _write(book, [seed for seed in seeds if seed.name in book["seeds"]])
        book["datasets"].get(dataset, {}).pop("in_workers", None)
    return ticket


def join_pass(dataset: str, outline: str, seeds: Sequence[Seed], worker: Any) -> Ticket:
    """For a DataLoader worker. The first to arrive takes the next epoch, and the others look it up.

    A pass is known by the pipeline's `outline` and not by `dataset`, as each worker may have built its own.
    """
    name = [outline, worker.seed - worker.id, _passes_here[outline]]
    _passes_here[outline] += 1
    # The workers of one launch are numbered in a row. That tells launches apart when the user reseeds torch.
    launch = multiprocessing.current_process()._identity[-1] - worker.id
    with ledger() as book:
        passes = book["passes"]
        for entry in reversed(passes):
            if (
                entry["name"] == name
                and worker.id not in entry["arrived"]
                and abs(entry["launch"] - launch) < worker.num_workers
            ):
                break
        else:
            ticket = _next_ticket(book, dataset, seeds)
            _write(book, seeds)
            facts = book["datasets"].setdefault(dataset, {})
            facts.update(in_workers=True, launches=facts.get("launches", 0) + (name[-1] == 0))
            ticket = ticket._replace(launches=facts["launches"], serial=passes[-1]["ticket"][-1] + 1 if passes else 0)
            entry = {
                "name": name,
                "launch": launch,
                "arrived": [],
                "size": worker.num_workers,
                "ticket": ticket,
                "digests": {},
            }
            passes.append(entry)
            waiting = [other for other in passes[:-_PASSES_KEPT] if len(other["arrived"]) < other["size"]]
            passes[:-_PASSES_KEPT] = waiting[-64 * _PASSES_KEPT :]
        entry["arrived"].append(worker.id)
    pairs, *rest = entry["ticket"]
    ticket = Ticket([Pair(*pair) for pair in pairs], *rest)
    _follow(seeds, ticket.pairs)
    return ticket


def disagreement(topic: str, readers: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"The {readers} disagree on {topic}, so examples would be lost and repeated. Every reader must see the same "
        "elements in the same order: give private random generators a seed, and sort sets and folder listings. "
        "If your code divides the data by worker itself, "
        "set options.experimental_distribute.split_among_workers = False."
    )


def compare_among_workers(serial: int, topic: str, digest: str) -> None:
    with ledger() as book:
        entry = next((entry for entry in book["passes"] if entry["ticket"][-1] == serial), None)
        agreed = digest if entry is None else entry["digests"].setdefault(topic, digest)
    if agreed != digest:
        raise disagreement(topic, "workers")


def agree_on(seeds: Sequence[Seed], values: Sequence[int | None]) -> None:
    """Gives the seeds the values that all ranks use; None keeps one as it is."""
    with ledger(create=False) as book:
        _read(book, seeds)
        for seed, value in zip(seeds, values):
            seed.value, seed.repeatable = seed.value if value is None else value, True
        _write(book, [seed for seed in seeds if seed.name in book["seeds"]])


def set_epoch(dataset: str, seeds: Sequence[Seed], epoch: int) -> None:
    with ledger() as book:
        _read(book, seeds)
        facts = book["datasets"].get(dataset, {})
        if "state" in facts and any(seed.epoch != epoch for seed in seeds):
            del facts["state"]  # It belongs to another epoch. A loop that sets its own keeps it.
        for seed in seeds:
            seed.epoch, seed.was_set = epoch, True
        _write(book, seeds)


def set_next_pass(dataset: str, seeds: Sequence[Seed], pairs: Sequence[Pair], state: dict[str, Any] | None) -> None:
    """The next pass, in this process or its workers, has `pairs` and goes on from `state`."""
    with ledger() as book:
        for seed, (value, epoch) in zip(seeds, pairs):
            seed.value, seed.epoch, seed.was_set = value, epoch, False
        _write(book, seeds)
        facts = book["datasets"].setdefault(dataset, {})
        facts.pop("state", None)
        facts.pop("in_workers", None)
        if state is not None:
            facts["state"] = state


def next_pass(dataset: str, seeds: Sequence[Seed]) -> tuple[list[Pair], dict[str, Any]]:
    """The pairs that the next pass would get, and what the ledger knows of the dataset."""
    with ledger(create=False) as book:
        _read(book, seeds)
        return [Pair(seed.value, seed.epoch) for seed in seeds], book["datasets"].get(dataset, {})
