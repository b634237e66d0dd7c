"""State belongs to the dataset that is iterated. Saving or loading it on one further up is refused, not ignored."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.engine.agreement import Family
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._pipeline.stages.selecting import Take

_REMEDY = "Call it on the dataset that you iterate, after its last map, batch or distribute."

_readers: weakref.WeakKeyDictionary[Stage, weakref.ref[Any]] = weakref.WeakKeyDictionary()  # The latest `Progress`.
_loaded: weakref.WeakKeyDictionary[Stage, weakref.ref[Family]] = weakref.WeakKeyDictionary()


def _read_in_full(stage: Stage) -> Iterator[Stage]:
    """The stages that reading `stage` goes through. A `take` is a look, and not the run whose place is kept."""
    pending = [stage]
    while pending:
        yield (stage := pending.pop())
        pending += [] if isinstance(stage, Take) else [stage.whole] if isinstance(stage, Distribute) else stage.inputs


def note_loaded(stage: Stage, family: Family) -> None:
    _loaded[stage] = weakref.ref(family)


def note_pass(stage: Stage, family: Family, progress: Any) -> None:
    for part in _read_in_full(stage):
        _readers[part] = weakref.ref(progress)
        other = _loaded[part]() if part in _loaded else None
        if other and other is not family and other.state and other.state["position"] and not progress.mid_pass:
            raise ValueError(
                "load_state_dict was called on a dataset that this one is made from, so the epoch would start again "
                f"from its beginning. {_REMEDY}"
            )


def check_not_read_through(stage: Stage, family: Family) -> None:
    progress = _readers[stage]() if stage in _readers else None
    if progress is None or progress.family is family or family.state is not None:
        return
    if progress.is_under_way and not (family.latest and family.latest.is_under_way):
        raise ValueError(
            "state_dict was called on a dataset that another is made from, and it is that one which is being read, so "
            f"the state would lose the rest of the epoch. {_REMEDY}"
        )
