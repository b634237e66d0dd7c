"""Where to cut a pipeline between readers. The choice depends on the stage tree alone, never on timings.

A plan is plain data, so that saved state can carry it: a list of places, which is empty for the cut at the output.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Stage
from torchtfdata._pipeline.blocks.traits import MANY_RANKS, Demand, Share
from torchtfdata._pipeline.engine.cuts import Cut, Deal, Ranges, Reader

SHARD_POLICY = "experimental_distribute.auto_shard_policy"

# "path" leads from the output to the stage whose output is cut: an input's number for each stage on the way, or None
# for one that changes no element. "remainder" is the share's, and "ranges" has the fields of `Ranges`, or is None.
Place = dict[str, Any]


def _policy(stage: Stage) -> str:
    return getattr(stage.options.get(SHARD_POLICY), "name", "AUTO")


def _any_order(stage: Stage) -> bool:
    return stage.options.get("deterministic") is False or _policy(stage) == "FILE"


def _may_cut_early(stage: Stage) -> bool:
    return (stage.traits().reorders or _any_order(stage)) and _policy(stage) != "DATA"


def plan(stage: Stage, demand: Demand) -> list[Place]:
    """`demand` says who the readers are, and what follows the stage."""
    share = demand.share
    if share.readers == 1 or not _may_cut_early(stage):
        return []
    endless = stage.cardinality == INFINITE if demand.as_in_version_1 else stage.endless
    promised = demand.exact or share.remainder != "keep" or stage.cardinality >= 0 or _has_equal_steps(stage)
    everything = _policy(stage) == "FILE" or (share.among == "ranks" and share.readers > MANY_RANKS)
    demand = demand._replace(exact=promised and not endless, everything=everything, any_order=_any_order(stage))
    return _places(stage, demand if demand.exact else demand._replace(share=share._replace(remainder="keep"))) or []


def _has_equal_steps(stage: Stage) -> bool:
    return any(isinstance(part, Cut) and part.share.remainder != "keep" for part in stage.walk())


def _places(stage: Stage, demand: Demand) -> list[Place] | None:
    """A cut somewhere in or above `stage`, or None if no such cut saves any work."""
    traits = stage.traits(demand.strict)
    if not demand.everything and not traits.repeats_work:
        return None
    if stage.divides_itself(demand):
        return _cut(stage, demand, ranged=True)
    above = _above(stage, demand)
    if above is None:
        return None
    sources = {number: source for number, source in enumerate(stage.inputs) if number not in stage.uncut_inputs}
    placed = {number: _places(source, above) for number, source in sources.items()}
    if not (any(placed.values()) or demand.everything or traits.works):
        return None
    if above.coarse and not placed[0] and not _enough_for_all(sources[0], demand.share):
        return None
    ranged = above.steady or (demand.wants_ranges and above.everything)
    placed = {number: found or _cut(sources[number], above, ranged) for number, found in placed.items()}
    if not all(placed.values()):
        return None
    steps = {number: number if stage.affects_elements else None for number in placed}
    return [{**place, "path": [steps[n], *place["path"]]} for n, found in placed.items() for place in found or ()]


def _above(stage: Stage, demand: Demand) -> Demand | None:
    if demand.numbered and getattr(stage, "stride", None) != 1:
        return None
    return stage.cut_above(demand._replace(coarse=False))


def _enough_for_all(files: Stage, share: Share) -> bool:
    while isinstance(files, (Reader, Deal)) or (files.cardinality == UNKNOWN and files.one_for_one):
        if isinstance(files, Deal):
            share = share._replace(readers=share.readers * files.share.readers)
        files = files.inputs[0]
    return not 0 <= files.cardinality < share.readers


def _cut(stage: Stage, demand: Demand, ranged: bool) -> list[Place] | None:
    """The cut at the output of `stage`."""
    must_count, ranges = demand.exact or demand.numbered, None
    if (ranged or must_count) and stage.countable and not demand.strict and not stage.traits().runs_opaque_code:
        ranges = {
            "unit": max(demand.unit, 1),
            "whole_units": demand.whole_units,
            "rotates": not demand.exact or (demand.endless and not demand.as_in_version_1),
            "never_empty": demand.endless and demand.steady,
            "spare": demand.spare if demand.share.remainder == "drop" or getattr(stage, "spare", None) else 0,
        }
    elif must_count:
        return None
    return [{"path": [], "remainder": demand.share.remainder, "strict": demand.strict, "ranges": ranges}]


def cut(stage: Stage, places: Sequence[Place], share: Share, strict: bool = False, unit: int = 1) -> Stage:
    """One reader's stage tree. At the output, elements are dealt `unit` at a time."""
    if share.readers == 1:
        return stage
    return Reader(_with_cuts(stage, places, share), share) if places else Deal(stage, share, False, strict, unit)


def _with_cuts(stage: Stage, places: Sequence[Place], share: Share) -> Stage:
    if not places:
        return stage
    paths = [place["path"] for place in places]
    if stage.affects_elements:  # The pipeline that was planned may have had a `prefetch` more.
        paths = [path[next((n for n, step in enumerate(path) if step is not None), len(path)) :] for path in paths]
    if not paths[0]:
        own, ranges = share._replace(remainder=places[0]["remainder"]), places[0]["ranges"]
        return Deal(stage, own, True, places[0]["strict"]) if ranges is None else Ranges(stage, own, True, **ranges)
    by_input: list[list[Place]] = [[] for _ in stage.inputs]
    for place, path in zip(places, paths):
        passed = stage.affects_elements or path[0] is None
        by_input[path[0] if stage.affects_elements else 0].append({**place, "path": path[passed:]})
    return stage.with_inputs([_with_cuts(source, own, share) for source, own in zip(stage.inputs, by_input)], share)


def pools_leftovers(stage: Stage, places: Sequence[Place]) -> bool:
    """Whether readers below that cut may be left with elements that make no whole batch."""
    uneven = any(place["ranges"] is None or not place["ranges"]["whole_units"] for place in places)
    return uneven and any(getattr(part, "drop_remainder", False) for part in stage.walk())


def warning(planned: Stage, demand: Demand) -> str | None:
    """What to tell the user if every reader of a tree that `cut` has made repeats work."""
    share = demand.share
    for dealer in planned.walk():
        if isinstance(dealer, Deal) and dealer.share.among == share.among:
            workers = [stage for stage in dealer.input.walk() if stage.traits(dealer.strict).works]
            if dealer.input.traits(dealer.strict).repeats_work:
                culprit = workers[-1]
                repeated = f"Each of the {share.readers} {share.among} repeats the work of {_named(culprit)}."
                return f"{repeated} {_remedy(culprit, planned, dealer, demand)}"
    return None


def _remedy(culprit: Stage, planned: Stage, dealer: Deal, demand: Demand) -> str:
    if culprit.remedy:
        return culprit.remedy
    if not _may_cut_early(planned):
        return "Add a shuffle, or set options.deterministic = False, to let them divide it."
    trail = list(_trail(planned, dealer, culprit, demand._replace(exact=False, any_order=_any_order(planned))))
    holder, below = trail[-1]
    above = _above(holder, below)
    is_held = (above is None or above.exact) and not holder.divides_itself(below)
    if is_held and below.numbered:
        numbering = next(stage for stage, asked in reversed(trail) if not asked.numbered)
        return (
            f"They could divide it but for enumerate at {numbering.made_at}, which needs each element's place among "
            "all. Call it on records as they are read, with only maps before it and no ignore_errors after it."
        )
    if is_held:
        advice = "use ds.workers(n), or repeat before it" if getattr(holder, "drop_remainder", False) else "move it up"
        return f"They could divide it but for {_named(holder)}: shuffle before that, or {advice}."
    if above and above.coarse and not _enough_for_all(holder.inputs[0], demand.share):
        return "Give it at least as many files, or elements, as there are readers, or repeat them before it."
    uncounted = next((stage for stage, _ in reversed(trail) if not stage.countable), culprit)
    return (
        f"They could divide it but for {_named(uncounted)}, whose elements cannot be counted for the length or the "
        'equal steps that are promised: store its output, repeat before it without end, or distribute with "keep".'
    )


def _named(stage: Stage) -> str:
    return f"{stage.describe()} at {stage.made_at}"


def _trail(stage: Stage, dealer: Deal, culprit: Stage, demand: Demand) -> Iterator[tuple[Stage, Demand]]:
    """The stages on the way up to `culprit`, each with what is asked of it, as far as a cut can go."""
    while True:
        stage = dealer.input if stage is dealer else stage
        yield stage, demand
        if stage is culprit or (above := _above(stage, demand)) is None or above.exact:
            return
        stage, demand = next(source for source in stage.inputs if culprit in source.walk()), above
