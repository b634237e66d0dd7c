"""Saved state: a position, the seeds and epochs, the cut, and landmarks. Plain data, whatever the buffers hold."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.context import Run
from torchtfdata._pipeline.blocks.seeds import Pair
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.traits import Share
from torchtfdata._pipeline.engine.arranging import RESTART, choices_for
from torchtfdata._pipeline.engine.ranks import Distribute, signature
from torchtfdata._pipeline.engine.state_version_1 import upgraded
from torchtfdata._pipeline.engine.workers import Workers

FORMAT = "torchtfdata.state"
VERSION = 2


class Profile(NamedTuple):
    """What state is checked against. `ranks` is the size of the world, 1 if the dataset is not distributed."""

    stages: list[str]
    rank: int
    ranks: int


def profile_of(stage: Stage) -> Profile:
    shares = [part.share for part in stage.walk() if isinstance(part, Distribute)]
    return Profile(signature(stage), *(shares[-1][:2] if shares else (0, 1)))


def saved(
    profile: Profile,
    pairs: Sequence[Pair],
    position: int,
    ended: bool,
    run: Run | None,
    share: Share | None,
    arrangement: Any,
) -> dict[str, Any]:
    """`share` is that of the DataLoader worker whose own position this is."""
    return {
        "format": FORMAT,
        "version": VERSION,
        **copy.deepcopy(profile._asdict()),
        "seeds": [f"{pair.seed:x}" for pair in pairs],
        "epochs": [pair.epoch for pair in pairs],
        "arrangement": copy.deepcopy(arrangement),
        "position": position,
        "ended": ended,
        "worker": [share.reader, share.readers] if share else None,
        "rank_offset": run.rank_offset if run else 0,
        "landmarks": run.landmarks.saved() if run else [],
        "notes": copy.deepcopy(run.notes) if run else {},
    }


def is_mid_pass(state: Mapping[str, Any]) -> bool:
    return not state["ended"] and bool(state["position"] or state["rank_offset"] or state["notes"].get("dealt from"))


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
        state = from_the_start(state)
    state = state if state["version"] == VERSION else {**upgraded(state, stage, is_mid_pass(state)), "version": VERSION}
    if state["worker"] is not None and state["worker"][1] != workers:
        raise ValueError(f"the state is that of one of {state['worker'][1]} DataLoader workers. {RESTART}")
    if not is_mid_pass(state):
        return state
    if state["ranks"] != profile.ranks or any(isinstance(part, Workers) for part in stage.walk()):
        choices_for(stage, state["arrangement"], [], True)  # Otherwise `workers` may yet be added.
    if state["ranks"] == profile.ranks:
        return state
    stride = _stride_to_ranks(stage)
    if stride is None or state["worker"] is not None:
        raise ValueError(
            f"what follows distribute cannot move from {state['ranks']} ranks to {profile.ranks}. {RESTART}"
        )
    offset = state["rank_offset"] + state["position"] * stride * state["ranks"]
    return {**state, "ranks": profile.ranks, "position": 0, "rank_offset": offset, "notes": {}}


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
