"""Where to cut a pipeline between readers. The choice depends on the stage tree alone, never on timings."""

from __future__ import annotations

from typing import NamedTuple

from torchtfdata.engine.cuts import Cut, Deal, Ranges, Reader
from torchtfdata.runtime.stage import INFINITE, UNKNOWN, Share, Stage
from torchtfdata.stages.batching import Batch, Unbatch
from torchtfdata.stages.caching import Cache
from torchtfdata.stages.filtering import IgnoreErrors
from torchtfdata.stages.generating import Generator
from torchtfdata.stages.interleaving import Interleaving
from torchtfdata.stages.selecting import AssertCardinality, Repeat

SHARD_POLICY = "experimental_distribute.auto_shard_policy"

# With more ranks than this, even moving everyone's positions through a shuffle is too much for each.
_MANY_RANKS = 64


class Plan(NamedTuple):
    """A reader's stage tree, whether its cut is early, and a warning if every reader repeats work."""

    stage: Stage
    early: bool = False
    warning: str | None = None


class _Below(NamedTuple):
    """What the stages below a possible cut ask of it.

    Attributes:
        exact: The number of elements that each reader ends up with is promised.
        everything: Cut as high as possible, whether or not that saves real work.
        unit: The size of the batches; 0 if no batching has been passed.
        inspected: A stage has been passed that would tell one way of batching from another.
        endless: A repeat without end has been passed.
        steady: A cache keeps the first share for good, so shares should be even.
    """

    share: Share
    exact: bool
    everything: bool
    strict: bool
    unit: int = 0
    whole_units: bool = False
    inspected: bool = False
    endless: bool = False
    steady: bool = False


def plan(stage: Stage, share: Share, strict: bool = False, may_be_early: bool = True) -> Plan:
    if share.readers == 1:
        return Plan(stage)
    policy = getattr(stage.options.get(SHARD_POLICY), "name", "AUTO")
    allowed = stage.reorders or stage.options.get("deterministic") is False or policy == "FILE"
    if allowed and may_be_early and policy != "DATA":
        promised = share.remainder != "keep" or stage.cardinality >= 0 or _has_equal_steps(stage)
        exact = promised and stage.cardinality != INFINITE
        everything = policy == "FILE" or (share.among == "ranks" and share.readers > _MANY_RANKS)
        placed = _place(stage, _Below(share if exact else share._replace(remainder="keep"), exact, everything, strict))
        if placed is not None:
            return Plan(Reader(placed, share), True, _warning(placed, share, strict, allowed))
    dealt = Deal(stage, share, early=False)
    return Plan(dealt, False, _warning(dealt, share, strict, allowed))


def _has_equal_steps(stage: Stage) -> bool:
    return any(isinstance(part, Cut) and part.share.remainder != "keep" for part in stage.walk())


def _place(stage: Stage, below: _Below) -> Stage | None:
    """`stage` with the cut somewhere in or above it, or None if no such cut saves any work."""
    if not below.everything and not stage.repeats_work(below.strict):
        return None
    ranged = below.exact or below.steady or (below.everything and below.share.readers > _MANY_RANKS)
    if isinstance(stage, Ranges) or (ranged and _divides_itself(stage, below)):
        return _cut(stage, below, ranged=True)
    above = _passed(stage, below)
    if above is None:
        return None
    placed = [_place(source, above) for source in stage.inputs]
    if not (any(placed) or below.everything or stage.works(below.strict)):
        return None
    if isinstance(stage, Interleaving) and not placed[0] and not _enough_for_all(stage.input, below.share):
        return None
    inputs = [
        found or _cut(source, above, above.steady or (ranged and above.everything))
        for found, source in zip(placed, stage.inputs)
    ]
    return stage.with_inputs(inputs, below.share) if all(inputs) else None  # type: ignore[arg-type]


def _divides_itself(stage: Stage, below: _Below) -> bool:
    """Whether reading a range of the stage costs about that range's share of the work."""
    if below.strict:
        return False
    if isinstance(stage, AssertCardinality):
        return stage.input.countable
    if isinstance(stage, Repeat):
        return stage.times > 1 and below.exact and stage.countable
    return isinstance(stage, Interleaving) and stage.countable


def _enough_for_all(files: Stage, share: Share) -> bool:
    while isinstance(files, (Reader, Deal)) or (files.cardinality == UNKNOWN and files.passage == "same"):
        if isinstance(files, Deal):
            share = share._replace(readers=share.readers * files.share.readers)
        files = files.inputs[0]
    return not 0 <= files.cardinality < share.readers


def _passed(stage: Stage, below: _Below) -> _Below | None:
    """What a cut above `stage` must respect, or None if there can be none."""
    if isinstance(stage, Cache):  # Without end, an uneven share that never rotates would be weighted wrongly.
        even = stage.input.countable and not below.strict and not stage.input.runs_opaque_code(False)
        return below._replace(steady=True) if even or not below.endless else None
    if stage.passage == "same":
        return below
    if isinstance(stage, Repeat) and (stage.times == 1 or not below.exact):
        return below._replace(endless=below.endless or stage.times < 0)
    if stage.passage == "batches" and not below.unit and not below.inspected:
        if type(stage) is Batch:
            return (
                below._replace(unit=stage.size, whole_units=stage.drop_remainder)
                if below.exact
                else below._replace(unit=1)
            )
        return None if below.exact else below._replace(unit=1)
    if stage.passage != "sifts" or below.exact:
        return None
    if isinstance(stage, IgnoreErrors):
        return below._replace(strict=True)
    if isinstance(stage, Unbatch):
        return below._replace(unit=0, inspected=False)
    return below._replace(inspected=below.inspected or len(stage.inputs) == 1)


def _cut(stage: Stage, below: _Below, ranged: bool) -> Stage | None:
    """The cut at the output of `stage`."""
    if (ranged or below.exact) and stage.countable and not below.strict and not stage.runs_opaque_code(False):
        return Ranges(
            stage,
            below.share,
            True,
            max(below.unit, 1),
            below.whole_units,
            not below.exact,
            below.endless and below.steady,
        )
    return None if below.exact else Deal(stage, below.share, early=True)


def _warning(planned: Stage, share: Share, strict: bool, allowed: bool) -> str | None:
    strict = strict or any(isinstance(stage, IgnoreErrors) for stage in planned.walk())
    for cut in planned.walk():
        if isinstance(cut, Deal) and cut.share.among == share.among and cut.input.repeats_work(strict):
            culprit = [stage for stage in cut.input.walk() if stage.works(strict)][-1]
            return f"Each of the {share.readers} {share.among} repeats the work of {culprit.describe()}. " + _remedy(
                culprit, cut, allowed
            )
    return None


def _remedy(culprit: Stage, cut: Deal, allowed: bool) -> str:
    if isinstance(culprit, Generator):
        return "Let the generator yield only names or numbers, and do the work in a map."
    if not allowed:
        return "Add a shuffle, or set options.deterministic = False, to let them divide it."
    if isinstance(culprit, Interleaving) and not _enough_for_all(culprit.input, cut.share):
        return "Give it at least as many files, or elements, as there are readers, or repeat them before it."
    return (
        "They could divide it but for what follows it (take, skip, zip, or a promised length): "
        "move that before it, or store the data in plain local files, already filtered."
    )
