"""`distribute()`: a rank's share of a dataset, and the alarm for ranks that are out of step."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import hashlib
import json
import os
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist

from torchtfdata.engine import epochs
from torchtfdata.engine.planning import SHARD_POLICY, plan
from torchtfdata.engine.workers import Workers
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Pair, Seed
from torchtfdata.runtime.stage import Stage
from torchtfdata.runtime.streams import Stream
from torchtfdata.runtime.traits import Share
from torchtfdata.stages.prefetching import Prefetch, ToDevice, Transparent
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import FailedPreconditionError

_EVERY_STEP_UNTIL = 16  # Ranks check on each other at each of the first steps, then at powers of two.

_calls: collections.Counter[tuple[int, ...]] = collections.Counter()  # Of `distribute`, for each group of ranks.
_counts: weakref.WeakKeyDictionary[Seed, dict[tuple[int, int], Seed]] = weakref.WeakKeyDictionary()


def signature(stage: Stage) -> list[str]:
    """A short hash for each stage that decides what the elements are."""
    shaping = (part for part in stage.walk() if part.affects_elements)
    return [f"{part.title}:{hashlib.sha256(part.identity().encode()).hexdigest()[:8]}" for part in shaping]


@dataclasses.dataclass(frozen=True, eq=False)
class Distribute(Transparent):
    """Its input has been cut already. Its epoch overrides those of the stages above."""

    seed: Seed
    share: Share
    early: bool
    total: int  # The cardinality before the cut.
    roll_call: RollCall | None

    def describe(self) -> str:
        return (
            f"Distribute(rank={self.share.reader}, world_size={self.share.readers}, remainder={self.share.remainder})"
        )

    def length(self, inputs: Sequence[int]) -> int:
        return self.total if self.total < 0 else self.share.size(self.total)

    def open(self, ctx: Context, start: int) -> Stream:
        epoch = ctx.pairs[0].epoch
        ctx.run.split |= self.share.readers > 1
        pairs = tuple(Pair(pair.seed, epoch) for pair in ctx.pairs[1:])
        return self.read(ctx, start, pairs=pairs, turn=ctx.turn + epoch * self.early, salt=ctx.salt ^ ctx.run.rank_salt)


def distribution_of(stage: Stage) -> Distribute | None:
    """The `distribute` that all the elements have come through, if there is one."""
    while len(stage.inputs) == 1 and not isinstance(stage, Distribute):
        stage = stage.inputs[0]
    return stage if isinstance(stage, Distribute) else None


def distribute(stage: Stage, remainder: Any, group: Any, rank: int | None, world_size: int | None) -> Stage:
    if remainder not in ("drop", "pad", "keep"):
        raise ValueError(f'remainder must be "drop", "pad" or "keep", but is {remainder!r}')
    if (rank is None) != (world_size is None) or (group is not None and rank is not None):
        raise ValueError("give distribute both rank and world_size, or a group, or nothing")
    if isinstance(stage, (Prefetch, ToDevice, Workers)):  # These would compute every rank's elements.
        return stage.with_inputs([distribute(stage.input, remainder, group, rank, world_size)])
    if any(isinstance(part, Distribute) for part in stage.walk()):
        raise ValueError("the dataset has been distributed already; a second split would lose examples")
    roll_call, simulated = None, rank is not None
    if rank is None or world_size is None:
        rank, world_size = 0, 1
        if dist.is_available() and dist.is_initialized():
            rank, world_size = dist.get_rank(group), dist.get_world_size(group)
        elif int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise RuntimeError(
                "WORLD_SIZE is above 1 but there is no process group: call torch.distributed.init_process_group "
                "before distribute, or pass rank and world_size"
            )
        if world_size > 1 and rank >= 0:
            roll_call = _agree_with_first_rank(stage, group)
    elif world_size > 1:
        _agree_without_talking(stage.seeds)
    if not 0 <= rank < world_size:
        raise ValueError(f"rank must be from 0 to {world_size - 1}, but is {rank}")
    if getattr(stage.options.get(SHARD_POLICY), "name", None) == "OFF":
        rank, world_size, roll_call = 0, 1, None
    share = Share(rank, world_size, "ranks", remainder)
    planned = plan(stage, share)
    if planned.warning and rank == 0:
        warnings.warn(planned.warning, stacklevel=3)
    seed = Seed(0)
    seed.value = 0  # Only its count matters, and ranks may have different global seeds.
    if stage.seeds and not simulated:  # A loop that calls `distribute` for each epoch must still get new shuffles.
        seed = _counts.setdefault(stage.seeds[0], {}).setdefault((rank, world_size), seed)
    return Distribute(planned.stage, seed, share, planned.early, stage.cardinality, roll_call)


def _agree_without_talking(seeds: Sequence[Seed]) -> None:
    epochs.agree_on(seeds, [None if seed.repeatable else fold(0, number) for number, seed in enumerate(seeds)])


def _agree_with_first_rank(stage: Stage, group: Any) -> RollCall:
    """Takes the first rank's seeds, and checks the pipeline and its files against that rank's."""
    members = tuple(dist.get_process_group_ranks(group or dist.group.WORLD))
    _calls[members] += 1
    prefix = f"torchtfdata/{hashlib.sha256(repr(members).encode()).hexdigest()[:8]}/{_calls[members]}/"
    store = dist.distributed_c10d._get_default_store()
    roll_call = RollCall(store, prefix, dist.get_rank(group))
    own = signature(stage)
    functions = [item for part in stage.walk() for item in vars(part).values() if isinstance(item, UserFunction)]
    if roll_call.rank == 0:
        seeds = [seed.value for seed in stage.seeds], [function.global_seed for function in functions]
        store.set(prefix + "seeds", json.dumps([*seeds, own]))
    values, global_seeds, first = json.loads(store.get(prefix + "seeds"))
    if first != own:
        where = next((a for a, b in zip(own, first) if a != b), "the number of stages").partition(":")[0]
        raise FailedPreconditionError(
            f"distribute needs the same pipeline and files on every rank, but rank {roll_call.rank} differs from "
            f"rank 0 in {where}. A dataset that each rank has already picked for itself needs no distribute."
        )
    epochs.agree_on(stage.seeds, values)
    for function, global_seed in zip(functions, global_seeds):
        function.global_seed = global_seed
    return roll_call


class RollCall:
    """Ranks post their progress in the process group's store, and never wait for each other.

    A rank that left an epoch early and counted on to the next, while another reads further in the
    same epoch, is out of step with it: their shares no longer make up the data.
    """

    def __init__(self, store: Any, prefix: str, rank: int) -> None:
        self.prefix, self.rank = prefix, rank
        self._owner: int | None = os.getpid()
        while isinstance(store, dist.PrefixStore):
            store = store.underlying_store
        self._address = (store.host, store.port) if isinstance(store, dist.TCPStore) else getattr(store, "path", None)
        self._bare = store

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bare": None, "_owner": None}

    def _board(self) -> Any:
        """The store without its prefixes, which a worker can reach through a connection of its own."""
        if self._owner != os.getpid():
            self._inherited, self._owner = self._bare, os.getpid()  # Closing the parent's would disturb it.
            if isinstance(self._address, tuple):
                host, port = self._address
                self._bare = dist.TCPStore(host, port, is_master=False, timeout=datetime.timedelta(minutes=1))
            else:
                self._bare = self._address and dist.FileStore(self._address, -1)
        return self._bare

    def _key(self, *parts: object) -> str:
        return self.prefix + "/".join(map(str, (os.environ.get("TORCHELASTIC_RESTART_COUNT", 0), *parts)))

    def begin(self, epoch: int, was_set: bool, pairs: Sequence[Pair]) -> None:
        if board := self._board():
            if was_set:  # Going back to an epoch makes what was said of the next one stale.
                board.set(self._key("counted on", epoch + 1), "")
            board.set(self._key("counted on", epoch), "" if was_set else str(self.rank))
            board.set(self._key("reached", epoch, self.rank), "0")
            self.compare(epoch, "the seeds", hashlib.sha256(repr([pair.seed for pair in pairs]).encode()).hexdigest())

    def compare(self, epoch: int, topic: str, digest: str) -> None:
        board = self._board()
        if board and board.compare_set(self._key(topic, epoch), "", digest).decode() != digest:
            raise epochs.disagreement(topic, "ranks")

    def step(self, epoch: int, steps: int) -> None:
        """Called before element number `steps` of the pass is handed out, counting from 1."""
        if (steps > _EVERY_STEP_UNTIL and steps & (steps - 1)) or not (board := self._board()):
            return
        mark = min(steps, _EVERY_STEP_UNTIL) + (steps // (2 * _EVERY_STEP_UNTIL)).bit_length()
        board.set(self._key("reached", epoch, self.rank), str(mark))
        counted_on = self._key("counted on", epoch + 1)
        other = board.get(counted_on).decode() if board.check([counted_on]) else ""
        reached = self._key("reached", epoch, other)
        if other and board.check([reached]) and int(board.get(reached)) + 2 <= mark:
            raise FailedPreconditionError(
                f"Ranks are out of step: rank {other} left epoch {epoch} early and went on to epoch {epoch + 1}, while "
                f"rank {self.rank} is still reading epoch {epoch}, so examples would be lost and repeated. A look such "
                "as next(iter(ds)) on one rank does this. Call ds.set_epoch(epoch) on every rank before each epoch."
            )

    def finish(self, epoch: int) -> None:
        if board := self._board():
            board.set(self._key("reached", epoch, self.rank), str(1 << 30))
