"""A pass's arrangement, which saved state carries: its cuts between readers, and the pinned parts of splits."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.engine.planning import Place
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._pipeline.engine.workers import Workers
from torchtfdata._pipeline.stages.filtering import IgnoreErrors
from torchtfdata._pipeline.stages.splitting import Pin, with_pin

RESTART = "Pass restart_pass=True to load_state_dict to read this epoch again from its start."


class Choices(NamedTuple):
    """For each `distribute`, each `workers` and each split, in the order of `walk`. None leaves it to the planner."""

    ranks: Sequence[list[Place] | None] = ()
    workers: Sequence[list[Place] | None] = ()
    pins: Sequence[Pin | None] = ()


def cuts_of(stage: Stage) -> dict[str, Any]:
    """For each `distribute` and each `workers`: the number of readers, and the places of the cut."""
    ranks, workers, strict = [], [], False
    for part in stage.walk():
        strict |= isinstance(part, IgnoreErrors)
        if isinstance(part, Distribute):
            ranks.append([part.share.readers, part.places])
        elif isinstance(part, Workers):
            workers.append([part.size, part.plan(strict)])
    return {"ranks": ranks, "workers": workers}


def choices_for(stage: Stage, saved: Mapping[str, Any] | None, pins: Sequence[Pin | None], mid_pass: bool) -> Choices:
    """What keeps a `saved` arrangement. In mid-pass it must be kept, and else it is if the readers are the same."""
    if saved is None:
        return Choices(pins=pins)
    sizes = {
        "ranks": [part.share.readers for part in stage.walk() if isinstance(part, Distribute)],
        "workers": [part.size for part in stage.walk() if isinstance(part, Workers)],
    }
    alike = {among: [readers for readers, _ in saved[among]] == sizes[among] for among in sizes}
    alike["workers"] &= alike["ranks"]
    for among in sizes if mid_pass else ():
        if not alike[among] and any(places for _, places in saved[among]):
            then = " and ".join(f"{readers} {kind}" for kind in sizes for readers, places in saved[kind] if places)
            now = " and ".join(f"{readers} {kind}" for kind in sizes for readers in sizes[kind]) or "no readers"
            raise ValueError(f"the epoch was divided early among {then}, and would now be among {now}. {RESTART}")
    ranks, workers = (
        [places for _, places in saved[among]] if alike[among] else [[] if mid_pass else None] * len(sizes[among])
        for among in sizes
    )
    old = [pin and Pin(*pin) for pin in saved["pins"]] or [None] * len(pins)
    if any(then and now and then != now for then, now in zip(old, pins)):
        raise ValueError(
            "the state's take or skip was split off another epoch's shuffle; make both parts before reading"
        )
    return Choices(ranks, workers, [then or (None if mid_pass else now) for then, now in zip(old, pins)])


def arranged(stage: Stage, choices: Choices) -> Stage:
    if not any(choice is not None for kind in choices for choice in kind):
        return stage
    return _arranged(stage, *map(iter, choices))


def _arranged(stage: Stage, ranks: Iterator[Any], workers: Iterator[Any], pins: Iterator[Any]) -> Stage:
    """Gives the same object for the same choices, so that caches and workers last from pass to pass."""
    choice = (
        next(ranks if isinstance(stage, Distribute) else workers, None)
        if isinstance(stage, (Distribute, Workers))
        else None
    )
    own_pin = next(pins, None) if getattr(stage, "part", None) is not None else None
    before = [stage.whole] if isinstance(stage, Distribute) else list(stage.inputs)
    after = [_arranged(source, ranks, workers, pins) for source in before]
    known = vars(stage).get("_arranged")
    if known is None or known[0] != (after, choice, own_pin):
        made = _remade(stage, before, after, choice, own_pin)
        if made is stage:
            return stage
        known = vars(stage)["_arranged"] = (after, choice, own_pin), made
    return known[1]


def _remade(stage: Stage, before: list[Stage], after: list[Stage], choice: Any, pin: Pin | None) -> Stage:
    if isinstance(stage, Distribute):
        places = stage.places if choice is None else choice
        return stage if (after, places) == (before, stage.places) else stage.recut(after[0], places)
    stage = stage if after == before else stage.with_inputs(after)
    if isinstance(stage, Workers) and choice is not None and choice != stage.plan(False):
        return dataclasses.replace(stage.with_inputs(after), places=choice)
    return stage if pin is None else with_pin(stage, pin)
