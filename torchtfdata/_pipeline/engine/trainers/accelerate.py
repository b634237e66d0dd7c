"""A dataset in a loader from Accelerate's `prepare`.

Such a loader reads on the first rank and sends batches out, or reads everything on each rank and keeps a part. It calls
`set_epoch` with its own count of whole passes before each one, on all ranks and outside any worker.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from torchtfdata._pipeline.engine import agreement, callers, ranks
from torchtfdata._pipeline.engine.iteration import Pipeline
from torchtfdata._pipeline.engine.stock_loader import is_shard
from torchtfdata._pipeline.engine.trainers import replaying
from torchtfdata._values.errors import FailedPreconditionError

_REMEDY = (
    'iterate over ds.batch(n).distribute("drop") itself, without prepare, and give that to register_for_checkpointing'
)


class _Begun(NamedTuple):
    """A loader's pass, with its count and ours."""

    loader: weakref.ref[Any]
    iteration: int
    epoch: int

    def epoch_after(self, loader: Any) -> int:
        """A pass that was left early, as a look is, uses up no epoch."""
        return self.epoch + ((self.loader(), self.iteration) != (loader, loader.iteration))


_latest: weakref.WeakKeyDictionary[Pipeline, _Begun] = weakref.WeakKeyDictionary()
_checked: weakref.WeakKeyDictionary[Pipeline, bool] = weakref.WeakKeyDictionary()  # Whether all ranks read it.


def begins_pass(pipeline: Pipeline) -> bool:
    """For `set_epoch`. If a loader is beginning a pass, this sees to the epoch; its count is lost on resuming."""
    loader = callers.prepared_loader("__iter__")
    if loader is None or callers.prepared_loader("set_epoch") is None:
        return False
    _check_division(pipeline, loader)
    if loader.skip_batches:
        _check_skipping(pipeline)
    family, latest = pipeline.family, _latest.get(pipeline)
    if not family.is_placed:
        pipeline.set_epoch(loader.iteration if latest is None else latest.epoch_after(loader))
    epoch = next((pair.epoch for pair in agreement.next_pairs(pipeline.stage.seeds)), 0)
    _latest[pipeline], family.is_placed = _Begun(weakref.ref(loader), loader.iteration, epoch), False
    return True


def _check_division(pipeline: Pipeline, loader: Any) -> None:
    all_read, stage = is_shard(loader.dataset), pipeline.stage
    if not all_read and not (hasattr(loader, "state") and loader.state.num_processes > 1):
        return
    if pipeline.profile.ranks > 1:
        raise FailedPreconditionError(
            "Accelerate's prepare divides a loader among the ranks, and distribute has divided this dataset already, "
            "so examples would be lost. Keep the dataset out of prepare, or leave out distribute."
        )
    if loader.use_stateful_dataloader:
        raise FailedPreconditionError(
            "With several ranks, use_stateful_dataloader does not save where an iterable dataset stands, so a resumed "
            f"run would lose examples. Instead, {_REMEDY}."
        )
    if _checked.get(pipeline) != all_read and ranks.has_group():
        roll_call = ranks.agree_with_first_rank(stage, None, "Accelerate's prepare") if all_read else None
        if not all_read:
            ranks.check_not_picked_by_rank(stage)
        pipeline.family.roll_call, _checked[pipeline] = roll_call, all_read
    pipeline.family.is_divided_again = True


def _check_skipping(pipeline: Pipeline) -> None:
    stage = pipeline.stage
    replaying.check_seeded(stage, "skip_first_batches", _REMEDY)
    is_known = pipeline.family.is_placed or stage.endless
    if not is_known and replaying.seeds_of_order(stage):
        raise FailedPreconditionError(
            "skip_first_batches does not tell the dataset which epoch is resumed, so examples would be lost and "
            f"repeated. Call ds.set_epoch(epoch) before each epoch, or {_REMEDY}."
        )


class LoaderAttribute:
    """Lets `skip_first_batches` take a dataset for a loader of itself. For anyone else there is no such attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, dataset: Any, owner: type) -> Any:
        if dataset is None:
            return self
        if id(callers.locals_of("skip_first_batches", "accelerate.").get("dataloader")) != id(dataset):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        if self._name == "dataset":
            _check_skipping(dataset._pipeline)
        return {"dataset": dataset, "drop_last": False}.get(self._name)
