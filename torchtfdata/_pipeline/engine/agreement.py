"""What is fixed once for a pass and handed to all its readers. It lives in the process that owns the dataset."""

from __future__ import annotations

import collections
import dataclasses
import multiprocessing
import os
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.seeds import Pair, Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.engine import owner
from torchtfdata._pipeline.stages.splitting import Part, Pin, leading_seed
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import FailedPreconditionError
from torchtfdata._values.processes import Named, after_fork, named, new_lock

LOOK = 16  # A pass that is left after at most so many elements is a look at the data,
_MOST_LOOKS = 4  # unless nothing else ever follows.
_PASSES_KEPT = 256

_lock = new_lock()
_passes: collections.OrderedDict[int, _Pass] = collections.OrderedDict()  # By stock DataLoaders, in the owner.
_passes_here: collections.Counter[str] = collections.Counter()  # By this worker, for each pipeline.
after_fork(_passes_here.clear)


class Family(Named):
    """Shared by datasets of the same elements, such as `ds` and `ds.workers(4)`, so that state passes between them.

    Attributes:
        latest: The progress of the latest pass in this process.
        state: The saved state that the next pass goes on from.
        arrangement: The cuts and splits of a state that was loaded, which later epochs keep.
        in_workers: Whether the latest pass was by a stock DataLoader's workers.
        launches: How many sets of those have been started.
        is_placed: Whether an epoch or a state has been given since a trainer last began a pass.
        is_divided_again: Accelerate divides the loader's batches, and loses examples unless only the last is short.
        roll_call: If every rank then reads all the elements, and so must get the same.
    """

    def __init__(self) -> None:
        super().__init__()
        self.latest: Any = None
        self.state: dict[str, Any] | None = None
        self.arrangement: dict[str, Any] | None = None
        self.in_workers, self.launches = False, 0
        self.is_placed = self.is_divided_again = False
        self.roll_call: Any = None

    def __getstate__(self) -> dict[str, Any]:
        if multiprocessing.context.get_spawning_popen() is not None:
            owner.expect_workers()
        return {**vars(self), "latest": None}


class EpochCount(Seed):
    """The epochs of `distribute`.

    Attributes:
        is_blind: The ranks cannot see each other, so a look at the data on one of them must use up no epoch.
        unfinished: How the last pass was left: "look" or "part"; None if it came to its end.
    """

    def __init__(self, is_blind: bool) -> None:
        super().__init__(0)
        self.value, self.is_blind, self.looks = 0, is_blind, 0  # Ranks may have different global seeds.
        self.unfinished: str | None = None


class Members(NamedTuple):
    """What a pipeline has that changes from pass to pass. Each part comes with the number of its leading seed."""

    family: Family
    seeds: Sequence[Seed]
    parts: Sequence[tuple[Part, int]]
    variables: Sequence[str]

    @classmethod
    def of(cls, stage: Stage, family: Family) -> Members:
        splits = [part for part in stage.walk() if getattr(part, "part", None) is not None]
        parts = [(split.part, stage.seeds.index(leading_seed(split))) for split in splits]  # type: ignore[attr-defined]
        return cls(family, stage.seeds, parts, [variable.name_here for variable in variables_of(stage)])


def variables_of(stage: Stage) -> list[Any]:
    functions = [function for part in stage.walk() for function in part.functions if function.binds]
    return [variable for function in functions for variable in function.program.variables]


def values_of(names: Sequence[str]) -> dict[str, Any]:
    """The present values of variables, for `assign`."""
    variables = [variable for variable in map(named, names) if variable is not None]
    return {variable.name_here: (variable.assignment, pickle.dumps(convert(variable))) for variable in variables}


def assign(values: dict[str, Any]) -> None:
    """In a worker. What a function has assigned to the worker's own copy stays until the owner assigns again."""
    for name, (assignment, value) in values.items():
        if (variable := named(name)) is not None and variable.assignment != assignment:
            variable.data, variable.assignment = pickle.loads(value), assignment


class Ticket(NamedTuple):
    """How one pass starts.

    Attributes:
        pairs: The seed and the epoch of each random stage.
        pins: One for each `take` or `skip` of a shuffled dataset, if it is part of a split.
        was_set: Whether the epoch came from `set_epoch` or saved state, and not from counting.
        state: The saved state to go on from, if any.
        arrangement: See `Family`.
        refusal: Why the pass must not run.
        serial: Names a pass by a stock DataLoader's workers.
    """

    pairs: list[Pair]
    pins: list[Pin | None]
    was_set: bool = False
    state: dict[str, Any] | None = None
    arrangement: dict[str, Any] | None = None
    refusal: str | None = None
    launches: int = 0
    serial: int = -1


def next_pairs(seeds: Sequence[Seed]) -> list[Pair]:
    with _lock:
        return [Pair(seed.value, seed.epoch - (getattr(seed, "unfinished", None) == "look")) for seed in seeds]


def pairs_of(state: Mapping[str, Any]) -> list[Pair]:
    return [Pair(int(seed, 16), epoch) for seed, epoch in zip(state["seeds"], state["epochs"])]


def _refusal(seed: Seed) -> str | None:
    if not isinstance(seed, EpochCount) or seed.unfinished is None:
        return None
    if seed.unfinished == "look" and seed.looks < _MOST_LOOKS:
        return None
    return (
        "The last pass was left before its end. With rank= and world_size=, ranks cannot tell whether all of them left "
        "it, so their shares might no longer make up the data. Call ds.set_epoch(epoch) on every rank before each pass."
    )


def _follow(seeds: Sequence[Seed], pairs: Sequence[Pair]) -> None:
    """Makes the next pass the one after `pairs`."""
    for seed, (value, epoch) in zip(seeds, pairs):
        seed.value, seed.epoch, seed.was_set, seed.used = value, epoch + 1, False, True


def begin_pass(members: Members) -> Ticket:
    family, seeds = members.family, members.seeds
    with _lock:
        pairs, state, refusal = next_pairs(seeds), family.state, next(filter(None, map(_refusal, seeds)), None)
        if state is not None:  # Another dataset with the same shuffle may have been read since it was loaded.
            pairs = pairs_of(state)
        was_set = state is not None or any(seed.was_set for seed in seeds)
        ticket = Ticket(pairs, [part.pin for part, _ in members.parts], was_set, state, family.arrangement, refusal)
        if refusal is not None:
            return ticket
        family.state, family.in_workers = None, False
        _follow(seeds, pairs)
        for part, number in members.parts:
            part.note_read(pairs[number].epoch)
        for seed in seeds:
            if isinstance(seed, EpochCount) and seed.is_blind:
                seed.unfinished, seed.looks = "look", seed.looks + 1 if seed.unfinished else 1
        return ticket


def note_progress(name: str, epoch: int, unfinished: str | None) -> None:
    """Of a pass whose ranks cannot see each other."""
    with _lock:
        if (seed := named(name)) is not None and seed.epoch == epoch + 1 and seed.unfinished is not None:
            seed.unfinished = unfinished


def set_next_pass(members: Members, pairs: Sequence[Pair], state: Any, arrangement: Any) -> None:
    """The next pass, in this process or its workers, has `pairs` and goes on from `state`."""
    with _lock:
        for seed, (value, epoch) in zip(members.seeds, pairs):
            seed.value, seed.epoch, seed.was_set = value, epoch, False
            seed.is_random = seed.follows_torch = False
            vars(seed).update({"unfinished": None} if isinstance(seed, EpochCount) else {})
        members.family.state, members.family.arrangement, members.family.in_workers = state, arrangement, False
        members.family.is_placed = True


def set_epoch(members: Members, epoch: int) -> None:
    with _lock:
        if (state := members.family.state) and any(saved != epoch for saved in state["epochs"]):
            members.family.state = None  # It belongs to another epoch. A loop that sets its own keeps it.
        members.family.is_placed = True
        for seed in members.seeds:
            seed.epoch, seed.was_set = epoch, True
            vars(seed).update({"unfinished": None} if isinstance(seed, EpochCount) else {})


def disagreement(topic: str, readers: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"The {readers} disagree on {topic}, so examples would be lost and repeated. Every reader must see the same "
        "elements in the same order: give private random generators a seed, and sort sets and folder listings. "
        "If your code divides the data by worker itself, "
        "set options.experimental_distribute.split_among_workers = False."
    )


# Passes by a stock DataLoader's workers.


@dataclasses.dataclass
class _Pass:
    name: tuple[Any, ...]
    launch: int
    ticket: Ticket
    variables: dict[str, Any]
    arrived: set[int] = dataclasses.field(default_factory=set)
    digests: dict[str, str] = dataclasses.field(default_factory=dict)


class _Copies:
    """A worker's members on their way to the owner."""

    def __init__(self, members: Members) -> None:
        for seed in members.seeds:
            if seed.born_in == os.getpid():
                seed.settle()
        shared = [members.family, *members.seeds, *(part for part, _ in members.parts)]
        self.names, self.pickled = [item.name for item in shared], {item.name: pickle.dumps(item) for item in shared}
        self.leaders, self.variables = [number for _, number in members.parts], members.variables

    def originals(self) -> Members:
        """The owner's own, where the worker has not made them itself."""
        found = {name: named(name) or pickle.loads(copy) for name, copy in self.pickled.items()}
        family, *rest = map(found.get, self.names)
        seeds = len(rest) - len(self.leaders)
        return Members(family, rest[:seeds], list(zip(rest[seeds:], self.leaders)), self.variables)  # type: ignore[arg-type]


def is_inherited(members: Members) -> bool:
    return any(member.born_in != os.getpid() for member in (members.family, *members.seeds))


def join_pass(members: Members, outline: str, worker: Any) -> Ticket:
    """For a DataLoader worker. The first to arrive takes the next epoch, and the others get the same.

    A pass is known by the pipeline's `outline`, as each worker may have built its own.
    """
    name = outline, worker.seed - worker.id, _passes_here[outline]
    _passes_here[outline] += 1
    # The workers of one launch are numbered in a row. That tells launches apart when the user reseeds torch.
    launch = multiprocessing.current_process()._identity[-1] - worker.id
    request = _Copies(members), name, launch, worker.id, worker.num_workers
    ticket, variables = owner.ask(is_inherited(members), _admit, *request)
    if ticket.refusal is None:
        _follow(members.seeds, ticket.pairs)
    assign(variables)
    return ticket


def _admit(copies: _Copies, name: Any, launch: int, worker: int, size: int) -> tuple[Ticket, dict[str, Any]]:
    with _lock:
        for entry in reversed(_passes.values()):
            if entry.name == name and worker not in entry.arrived and abs(entry.launch - launch) < size:
                break
        else:
            members = copies.originals()
            ticket, family = begin_pass(members), members.family
            family.in_workers, family.launches = True, family.launches + (name[-1] == 0)
            serial = next(reversed(_passes), -1) + 1
            ticket = ticket._replace(launches=family.launches, serial=serial)
            entry = _passes[serial] = _Pass(name, launch, ticket, values_of(members.variables))
            if len(_passes) > _PASSES_KEPT:
                _passes.popitem(last=False)
        entry.arrived.add(worker)
        return entry.ticket, entry.variables


def tell_owner(members: Members, pairs: Sequence[Pair], arrangement: Any) -> None:
    """For a worker that has been given saved state: `set_next_pass` for the pass after it."""
    owner.ask(is_inherited(members), _set_next_pass, _Copies(members), pairs, arrangement)


def _set_next_pass(copies: _Copies, pairs: Sequence[Pair], arrangement: Any) -> None:
    set_next_pass(copies.originals(), pairs, None, arrangement)


def compare_among_workers(serial: int, inherited: bool, topic: str, digest: str) -> None:
    if owner.ask(inherited, _first_digest, serial, topic, digest) != digest:
        raise disagreement(topic, "workers")


def _first_digest(serial: int, topic: str, digest: str) -> str:
    with _lock:
        return _passes[serial].digests.setdefault(topic, digest) if serial in _passes else digest
