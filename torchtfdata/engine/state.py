"""Saved state: a position, the seeds and epochs, and landmarks. Plain data, whatever the buffers hold."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torchtfdata.engine.planning import plan
from torchtfdata.engine.ranks import Distribute, signature
from torchtfdata.engine.workers import Workers
from torchtfdata.runtime.context import Run
from torchtfdata.runtime.seeds import Pair
from torchtfdata.runtime.stage import Stage, Unary
from torchtfdata.runtime.traits import Share
from torchtfdata.stages.filtering import IgnoreErrors

FORMAT = "torchtfdata.state"
VERSION = 1

_RESTART = "Pass restart_pass=True to load_state_dict to read this epoch again from its start."


class Profile(NamedTuple):
    """What state is checked against.

    Attributes:
        ranks: The size of the world, 1 if the dataset is not distributed.
        early_cuts: How many readers each early cut has. The order of elements depends on those alone.
    """

    stages: list[str]
    rank: int
    ranks: int
    early_cuts: list[str]


def profile_of(stage: Stage) -> Profile:
    rank, ranks, cuts, strict = 0, 1, [], False
    for part in stage.walk():
        strict |= isinstance(part, IgnoreErrors)
        if isinstance(part, Distribute):
            rank, ranks = part.share.reader, part.share.readers
            cuts += [f"{ranks} ranks"] * part.early
        elif isinstance(part, Workers) and plan(part.input, Share(0, part.size, "workers"), strict).early:
            cuts.append(f"{part.size} workers")
    return Profile(signature(stage), rank, ranks, cuts)


def saved(
    profile: Profile, pairs: Sequence[Pair], position: int, ended: bool, run: Run | None, share: Share | None
) -> dict[str, Any]:
    """`share` is that of the DataLoader worker whose own position this is."""
    return {
        "format": FORMAT,
        "version": VERSION,
        **copy.deepcopy(profile._asdict()),
        "seeds": [f"{pair.seed:x}" for pair in pairs],
        "epochs": [pair.epoch for pair in pairs],
        "position": position,
        "ended": ended,
        "worker": [share.reader, share.readers] if share else None,
        "rank_offset": run.rank_offset if run else 0,
        "landmarks": run.landmarks.saved() if run else [],
        "notes": copy.deepcopy(run.notes) if run else {},
    }


def pairs_of(state: Mapping[str, Any]) -> list[Pair]:
    return [Pair(int(seed, 16), epoch) for seed, epoch in zip(state["seeds"], state["epochs"])]


def from_the_start(state: Mapping[str, Any]) -> dict[str, Any]:
    return {**state, "position": 0, "ended": False, "rank_offset": 0, "landmarks": [], "notes": {}, "worker": None}


def adapted(state: Any, stage: Stage, profile: Profile, workers: int | None, restart_pass: bool) -> dict[str, Any]:
    """`state` checked, and made to fit the present readers. `workers` counts those of the loader that we are in."""
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise ValueError("this is not the state of a torchtfdata dataset or iterator")
    if state["version"] > VERSION:
        raise ValueError(f"the state has format version {state['version']}; upgrade torchtfdata, which reads {VERSION}")
    _check_stages(state["stages"], profile.stages)
    state = _with_seeds_for(stage, profile, copy.deepcopy(dict(state)))
    if restart_pass and not state["ended"]:
        return from_the_start(state)
    if state["worker"] is not None and state["worker"][1] != workers:
        raise ValueError(f"the state is that of one of {state['worker'][1]} DataLoader workers. {_RESTART}")
    if state["ended"] or not (state["position"] or state["rank_offset"]):
        return state
    check_cuts(state, profile)
    if state["ranks"] == profile.ranks:
        return state
    stride = _stride_to_ranks(stage)
    if stride is None or state["worker"] is not None:
        raise ValueError(
            f"what follows distribute cannot move from {state['ranks']} ranks to {profile.ranks}. {_RESTART}"
        )
    offset = state["rank_offset"] + state["position"] * stride * state["ranks"]
    return {**state, "ranks": profile.ranks, "position": 0, "rank_offset": offset, "notes": {}}


def check_cuts(state: Mapping[str, Any], profile: Profile) -> None:
    if state["early_cuts"] != profile.early_cuts and (state["position"] or state["rank_offset"]) and not state["ended"]:
        then, now = (" and ".join(cuts) or "no readers" for cuts in (state["early_cuts"], profile.early_cuts))
        raise ValueError(f"the epoch was divided early among {then}, and would now be among {now}. {_RESTART}")


def _with_seeds_for(stage: Stage, profile: Profile, state: dict[str, Any]) -> dict[str, Any]:
    """Ranks share the seeds above `distribute`. Those that follow it may be each rank's own."""
    if len(state["seeds"]) != len(stage.seeds):
        raise ValueError("the state is from a pipeline with distribute where this has none, or the reverse")
    if state["rank"] != profile.rank and state["ranks"] == profile.ranks:
        shared = {seed for part in stage.walk() if isinstance(part, Distribute) for seed in part.seeds}
        if any(seed not in shared and f"{seed.value:x}" != saved for seed, saved in zip(stage.seeds, state["seeds"])):
            raise ValueError(
                f"the state is rank {state['rank']}'s, and the stages after distribute have other seeds on rank "
                f"{profile.rank}. Save each rank's state, or call tf.random.set_seed alike on all ranks."
            )
    return {**state, "rank": profile.rank}


def _check_stages(then: Sequence[str], now: Sequence[str]) -> None:
    titles = [[stage.partition(":")[0] for stage in reversed(stages)] for stages in (then, now)]
    if titles[0] != titles[1]:
        raise ValueError(f"the state is from another pipeline: {' > '.join(titles[0])}, not {' > '.join(titles[1])}")
    for before, after in zip(reversed(then), reversed(now)):
        if before != after:
            title = after.partition(":")[0]
            what = "other files" if title == "FileNames" else f"another pipeline: the arguments of {title} differ"
            raise ValueError(f"the state is from {what}")


def _stride_to_ranks(stage: Stage) -> int | None:
    """How many of the rank's elements go into one of the output's, if that is fixed."""
    stride = 1
    while not isinstance(stage, Distribute):
        if not isinstance(stage, Unary) or stage.stride is None:
            return None
        stride, stage = stride * stage.stride, stage.input
    return stride
