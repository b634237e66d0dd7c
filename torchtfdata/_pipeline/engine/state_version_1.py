"""Opens saved state of format version 1, which says whether a cut was early but not where it lay."""

from __future__ import annotations

import copy
import dataclasses
import logging
import types
from typing import Any

from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.engine import planning
from torchtfdata._pipeline.engine.arranging import RESTART, Choices, arranged
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._pipeline.engine.workers import Workers
from torchtfdata._pipeline.stages.filtering import IgnoreErrors
from torchtfdata._tape.code import OURS, nested_code, package_of
from torchtfdata._tape.functions import UserFunction

# That release took a function for one with effects if it named these, other packages, or had a `try`.
_DOUBTED_WORDS = frozenset(
    ("getattr", "hasattr", "setattr", "type", "vars", "iter", "next", "repr", "format", "callable")
)
_TRUSTED_PACKAGES = (OURS, "torch", "numpy", "math", "_operator", "builtins", "functools", "_functools", "collections")
_UNKNOWN_PLACES: list[Any] = [{}]  # An early cut among other readers than today's, so it will be refused.


def upgraded(state: dict[str, Any], stage: Stage, mid_pass: bool) -> dict[str, Any]:
    early = state.pop("early_cuts")
    if not mid_pass:
        return {**state, "arrangement": None}
    ranks = []
    for part in stage.walk():
        if isinstance(part, Distribute):
            places = _UNKNOWN_PLACES if f"{state['ranks']} ranks" in early else []
            fits = places and part.share.readers == state["ranks"]
            ranks.append([state["ranks"], _early_plan(part.whole, part.share, False) if fits else places])
    if all(places is not _UNKNOWN_PLACES for _, places in ranks):
        stage = arranged(stage, Choices(ranks=[places for _, places in ranks]))
    strict, workers, sizes = False, [], [int(cut.split()[0]) for cut in early if cut.endswith("workers")]
    for part in stage.walk():
        strict |= isinstance(part, IgnoreErrors)
        if isinstance(part, Workers):
            share = Share(0, part.size, "workers")
            workers.append([part.size, _early_plan(part.input, share, strict) if part.size in sizes else []])
    if not any(places for _, places in workers):
        workers = [[size, _early_plan(stage, Share(0, size, "workers"), False)] for size in sizes]
    loader = None
    if state["worker"] is not None:
        demand = Demand(Share(0, state["worker"][1], "workers"), as_in_version_1=True)
        dealt = state["notes"].pop("dealt at the output", False)
        loader = [[] if dealt else planning.plan(_as_judged_then(stage), demand), 1]
    return {**state, "arrangement": {"ranks": ranks, "workers": workers, "loader": loader, "pins": []}}


def _early_plan(stage: Stage, share: Share, strict: bool) -> list[planning.Place]:
    places = planning.plan(_as_judged_then(stage), Demand(share, strict=strict, as_in_version_1=True))
    if not places:
        raise ValueError(f"the epoch was divided early among {share.readers} {share.among}, unlike this one. {RESTART}")
    return places


def _as_judged_then(stage: Stage) -> Stage:
    """A copy for the planner, in which the functions that were then doubted are so again."""
    doubted = {
        name: item for name, item in vars(stage).items() if isinstance(item, UserFunction) and _was_doubted(item)
    }
    for name, function in doubted.items():
        doubted[name] = object.__new__(UserFunction)
        vars(doubted[name]).update(vars(function), program=copy.copy(function.program))
        doubted[name].program.suspicion = "it was doubted"
    stage = stage.with_inputs(list(map(_as_judged_then, stage.inputs))) if stage.inputs else stage
    return dataclasses.replace(stage, **doubted) if doubted else stage  # type: ignore[arg-type]


def _was_doubted(function: UserFunction) -> bool:
    reach = function.program.binding.reach
    codes = [holder.value.__code__ for holder in reach.holders.values() if isinstance(holder.value, types.FunctionType)]
    handles_errors = any(
        "Error" in name or name == "Exception" for code in codes for part in nested_code(code) for name in part.co_names
    ) and any(getattr(part, "co_exceptiontable", b"") for code in codes for part in nested_code(code))
    named = [value for value, _, in_library in reach.leaves.values() if not in_library]
    foreign = any(
        isinstance(value, logging.Logger) or (callable(value) and package_of(value) not in ("", *_TRUSTED_PACKAGES))
        for value in named
    )
    changes = function.program.may_write and function.role != "map"
    return foreign or handles_errors or changes or not _DOUBTED_WORDS.isdisjoint(reach.words)
