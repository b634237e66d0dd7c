"""`distribute()`: a rank's share of a dataset."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import datetime
import hashlib
import json
import multiprocessing.util
import os
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist

from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Pair, Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.traits import MANY_RANKS, Demand, Share
from torchtfdata._pipeline.engine import planning
from torchtfdata._pipeline.engine.agreement import EpochCount
from torchtfdata._pipeline.engine.roll_call import RollCall
from torchtfdata._pipeline.engine.workers import Workers
from torchtfdata._pipeline.stages.prefetching import Prefetch, ToDevice, Transparent
from torchtfdata._values.draws import fold, seeded_key
from torchtfdata._values.errors import FailedPreconditionError

_calls: collections.Counter[tuple[int, ...]] = collections.Counter()  # Of `distribute`, for each group of ranks.
_counts: weakref.WeakKeyDictionary[Seed, dict[tuple[int, int], EpochCount]] = weakref.WeakKeyDictionary()


def signature(stage: Stage) -> list[str]:
    """A short hash for each stage that decides what the elements are."""
    shaping = (part for part in stage.walk() if part.affects_elements)
    return [f"{part.title}:{hashlib.sha256(part.identity().encode()).hexdigest()[:8]}" for part in shaping]


@dataclasses.dataclass(frozen=True, eq=False)
class Distribute(Transparent):
    """Its input is `whole`, cut at `places`. Its epoch overrides those of the stages above."""

    seed: EpochCount
    share: Share
    whole: Stage
    places: list[planning.Place]
    roll_call: RollCall | None

    def describe(self) -> str:
        return (
            f"Distribute(rank={self.share.reader}, world_size={self.share.readers}, remainder={self.share.remainder})"
        )

    def recut(self, whole: Stage, places: list[planning.Place]) -> Distribute:
        return dataclasses.replace(self, input=planning.cut(whole, places, self.share), whole=whole, places=places)

    @property
    def stride(self) -> None:
        return None

    def length(self, inputs: Sequence[int]) -> int:
        total = self.whole.cardinality
        return total if total < 0 else self.share.size(total)

    def open(self, ctx: Context, start: int) -> Stream:
        epoch = ctx.pairs[0].epoch
        ctx.run.split |= self.share.readers > 1
        ctx.run.keeps_counts |= self.share.readers > MANY_RANKS
        pairs, turn = tuple(Pair(pair.seed, epoch) for pair in ctx.pairs[1:]), ctx.turn + epoch * bool(self.places)
        return self.read(ctx, start, pairs=pairs, turn=turn, salt=ctx.salt ^ ctx.run.rank_salt)


def has_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def of_all_ranks(own: Any) -> list[Any]:
    found = [own] * (dist.get_world_size() if has_group() else 1)
    if len(found) > 1:
        dist.all_gather_object(found, own)
    return found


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
        if has_group():
            rank, world_size = dist.get_rank(group), dist.get_world_size(group)
        elif int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise RuntimeError(
                "WORLD_SIZE is above 1 but there is no process group: call torch.distributed.init_process_group "
                "before distribute, or pass rank and world_size"
            )
        if world_size > 1 and rank >= 0:
            roll_call = agree_with_first_rank(stage, group)
    elif world_size > 1:
        _agree_without_talking(stage)
    if not 0 <= rank < world_size:
        raise ValueError(f"rank must be from 0 to {world_size - 1}, but is {rank}")
    if getattr(stage.options.get(planning.SHARD_POLICY), "name", None) == "OFF":
        rank, world_size, roll_call = 0, 1, None
    share = Share(rank, world_size, "ranks", remainder)
    places = planning.plan(stage, Demand(share))
    planned = planning.cut(stage, places, share)
    if rank == 0 and (warning := planning.warning(planned, Demand(share))):
        warnings.warn(warning, stacklevel=3)
    count = EpochCount(simulated and world_size > 1 and (bool(places) or stage.traits().reorders))
    if stage.seeds and not simulated:  # A loop that calls `distribute` for each epoch must still get new shuffles.
        count = _counts.setdefault(stage.seeds[0], {}).setdefault((rank, world_size), count)
    return Distribute(planned, count, share, stage, places, roll_call)


def _seeds_of_splits(stage: Stage) -> set[Seed]:
    """Those that decide which elements some part of the data has in every epoch."""
    return {seed for seed in stage.seeds if seed.for_all_ranks}


def _take_seeds(
    stage: Stage, values: Sequence[int], origins: Sequence[Any], global_seeds: Sequence[int | None]
) -> None:
    """`origins` has the `source` and `is_random` of each seed."""
    for seed in _seeds_of_splits(stage):
        if seed.used and seed.value != values[stage.seeds.index(seed)]:
            raise FailedPreconditionError(
                "distribute needs one seed on all ranks for the shuffle that this part of the data is split off, but "
                "that shuffle has already given elements, so the parts would overlap. Pass seed= to it, and set the "
                "same global seed on every rank; or call distribute before reading any part."
            )
    for seed, value, origin in zip(stage.seeds, values, origins):
        seed.value, (seed.source, seed.is_random) = value, origin
    for function, global_seed in zip(_functions(stage), global_seeds):
        function.global_seed = global_seed


def _functions(stage: Stage) -> list[Any]:
    return [function for part in stage.walk() for function in part.functions]


def _agree_without_talking(stage: Stage) -> None:
    """Ranks often set global seeds of their own, so those are left out; but a split must stay what it is elsewhere."""
    kept = {seed for seed in _seeds_of_splits(stage) if seed.source is not None}
    values = [
        seed.value
        if seed in kept
        else fold(0, stage.seeds.index(seed))
        if seed.given is None
        else seeded_key(None, seed.given)
        for seed in stage.seeds
    ]
    _take_seeds(stage, values, [(value, False) for value in values], [None] * len(_functions(stage)))


def agree_with_first_rank(stage: Stage, group: Any, who: str = "distribute") -> RollCall:
    """Takes the first rank's seeds, and checks the pipeline and its files against that rank's."""
    own, values = signature(stage), [seed.value for seed in stage.seeds]
    origins = [(seed.source, seed.is_random) for seed in stage.seeds]
    global_seeds = [part.global_seed for part in _functions(stage)]
    roll_call, (*seeds, first) = _from_first_rank([values, origins, global_seeds, own], group)
    if first != own:
        where = next((a for a, b in zip(own, first) if a != b), "the number of stages").partition(":")[0]
        raise FailedPreconditionError(
            f"{who} needs the same pipeline and files on every rank, but rank {roll_call.rank} differs from "
            f"rank 0 in {where}. A dataset that each rank has already picked for itself needs no {who}."
        )
    _take_seeds(stage, *seeds)
    return roll_call


def check_not_picked_by_rank(stage: Stage) -> None:
    """For a dataset that only the first rank will read. Every rank waits for the others."""
    own = [part for part in signature(stage) if part.startswith(("Shard:", "FileNames:"))]
    if any(theirs != own for theirs in of_all_ranks(own)):
        raise FailedPreconditionError(
            "Accelerate's prepare has the first rank read for all, but another rank has other files or another shard, "
            "which would be lost. Keep the dataset out of prepare; distribute divides one among the ranks."
        )


def _from_first_rank(own: Any, group: Any) -> tuple[RollCall, Any]:
    """Through the store, so that the first rank waits for no other."""
    members = tuple(dist.get_process_group_ranks(group or dist.group.WORLD))
    _calls[members] += 1
    # After a restart by torchrun, the store still holds the keys of the last attempt.
    attempt, ranks = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0), hashlib.sha256(repr(members).encode()).hexdigest()
    prefix = f"torchtfdata/{attempt}/{ranks[:8]}/{_calls[members]}/"
    store = dist.distributed_c10d._get_default_store()
    roll_call = RollCall(store, prefix, dist.get_rank(group))
    if roll_call.rank == 0:
        store.set(prefix + "first", json.dumps(own))
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            multiprocessing.util.Finalize(None, _wait_until_fetched, (store, prefix), exitpriority=0)
    first = json.loads(store.get(prefix + "first"))
    if store.add(prefix + "fetched", 1) == len(members):
        with contextlib.suppress(dist.DistError):
            store.set(prefix + "all fetched", "")
    return roll_call, first


def _wait_until_fetched(store: Any, prefix: str) -> None:
    """Without torchrun the store ends with the first rank's process, which may be done before another has begun."""
    with contextlib.suppress(RuntimeError):
        store.wait([prefix + "all fetched"], datetime.timedelta(seconds=30))
