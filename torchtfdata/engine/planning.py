"""Where to cut a pipeline between readers. The choice depends on the stage tree alone, never on timings."""

from __future__ import annotations

from typing import NamedTuple

from torchtfdata.engine.cuts import Cut, Deal, Ranges, Reader
from torchtfdata.runtime.stage import INFINITE, UNKNOWN, Stage
from torchtfdata.runtime.traits import MANY_RANKS, Demand, Share

SHARD_POLICY = "experimental_distribute.auto_shard_policy"


class Plan(NamedTuple):
    """A reader's stage tree, whether its cut is early, and a warning if every reader repeats work."""

    stage: Stage
    early: bool = False
    warning: str | None = None


def plan(stage: Stage, share: Share, strict: bool = False, may_be_early: bool = True) -> Plan:
    if share.readers == 1:
        return Plan(stage)
    policy = getattr(stage.options.get(SHARD_POLICY), "name", "AUTO")
    allowed = stage.traits().reorders or stage.options.get("deterministic") is False or policy == "FILE"
    if allowed and may_be_early and policy != "DATA":
        promised = share.remainder != "keep" or stage.cardinality >= 0 or _has_equal_steps(stage)
        exact = promised and stage.cardinality != INFINITE
        everything = policy == "FILE" or (share.among == "ranks" and share.readers > MANY_RANKS)
        placed = _place(stage, Demand(share if exact else share._replace(remainder="keep"), exact, everything, strict))
        if placed is not None:
            return Plan(Reader(placed, share), True, _warning(placed, share, allowed))
    dealt = Deal(stage, share, False, strict)
    return Plan(dealt, False, _warning(dealt, share, allowed))


def _has_equal_steps(stage: Stage) -> bool:
    return any(isinstance(part, Cut) and part.share.remainder != "keep" for part in stage.walk())


def _place(stage: Stage, demand: Demand) -> Stage | None:
    """`stage` with the cut somewhere in or above it, or None if no such cut saves any work."""
    traits = stage.traits(demand.strict)
    if not demand.everything and not traits.repeats_work:
        return None
    if stage.divides_itself(demand):
        return _cut(stage, demand, ranged=True)
    above = stage.cut_above(demand._replace(coarse=False))
    if above is None:
        return None
    placed = [_place(source, above) for source in stage.inputs]
    if not (any(placed) or demand.everything or traits.works):
        return None
    if above.coarse and not placed[0] and not _enough_for_all(stage.inputs[0], demand.share):
        return None
    ranged = above.steady or (demand.wants_ranges and above.everything)
    inputs = [found or _cut(source, above, ranged) for found, source in zip(placed, stage.inputs)]
    return stage.with_inputs(inputs, demand.share) if all(inputs) else None  # type: ignore[arg-type]


def _enough_for_all(files: Stage, share: Share) -> bool:
    while isinstance(files, (Reader, Deal)) or (files.cardinality == UNKNOWN and files.one_for_one):
        if isinstance(files, Deal):
            share = share._replace(readers=share.readers * files.share.readers)
        files = files.inputs[0]
    return not 0 <= files.cardinality < share.readers


def _cut(stage: Stage, demand: Demand, ranged: bool) -> Stage | None:
    """The cut at the output of `stage`."""
    if (ranged or demand.exact) and stage.countable and not demand.strict and not stage.traits().runs_opaque_code:
        never_empty = demand.endless and demand.steady
        return Ranges(stage, demand.share, True, max(demand.unit, 1), demand.whole_units, not demand.exact, never_empty)
    return None if demand.exact else Deal(stage, demand.share, True, demand.strict)


def _warning(planned: Stage, share: Share, allowed: bool) -> str | None:
    for cut in planned.walk():
        if isinstance(cut, Deal) and cut.share.among == share.among and cut.input.traits(cut.strict).repeats_work:
            culprit = [stage for stage in cut.input.walk() if stage.traits(cut.strict).works][-1]
            remedy = _remedy(culprit, cut.share, allowed)
            return f"Each of the {share.readers} {share.among} repeats the work of {culprit.describe()}. {remedy}"
    return None


def _remedy(culprit: Stage, share: Share, allowed: bool) -> str:
    if culprit.remedy:
        return culprit.remedy
    if not allowed:
        return "Add a shuffle, or set options.deterministic = False, to let them divide it."
    above = culprit.cut_above(Demand(share))
    if above and above.coarse and not _enough_for_all(culprit.inputs[0], share):
        return "Give it at least as many files, or elements, as there are readers, or repeat them before it."
    return (
        "They could divide it but for what follows it (take, skip, zip, or a promised length): "
        "move that before it, or store the data in plain local files, already filtered."
    )
