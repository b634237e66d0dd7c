"""A dataset under Transformers' own `Trainer`, which saves nothing of it and resumes by skipping batches."""

from __future__ import annotations

import json
import pathlib

from torch.utils.data import DataLoader

from torchtfdata._pipeline.blocks.stage import StagedDataset
from torchtfdata._pipeline.engine import callers
from torchtfdata._pipeline.engine.iteration import Pipeline
from torchtfdata._pipeline.engine.trainers import replaying
from torchtfdata._values.errors import FailedPreconditionError

_REMEDY = "use torchtfdata.frameworks.transformers.Trainer, which saves the dataset's state"


def notice(pipeline: Pipeline) -> None:
    """For `len`, which the trainer asks of its loader before it begins."""
    loader = callers.locals_of("set_initial_training_values", "transformers.").get("dataloader")
    if not isinstance(loader, (DataLoader, StagedDataset)):
        return
    stage, run = pipeline.stage, callers.locals_of("_inner_training_loop", "transformers.")
    if pipeline.profile.ranks == 1:
        _follow_trainers_seed(pipeline)
    if not run.get("resume_from_checkpoint") or run["args"].ignore_data_skip:
        return
    path = pathlib.Path(run["resume_from_checkpoint"], "trainer_state.json")
    epoch, fraction = divmod(json.loads(path.read_bytes())["epoch"] or 0, 1)
    if stage.cardinality < 0 and not stage.endless and epoch and fraction:
        raise FailedPreconditionError(
            "Trainer cannot find its place beyond the first epoch of a dataset whose length is unknown, so examples "
            f"would be lost and repeated. Declare the length with assert_cardinality, or {_REMEDY}."
        )
    if fraction or stage.cardinality < 0:
        replaying.check_seeded(stage, "Trainer", _REMEDY)
    pipeline.set_epoch(int(epoch) if stage.cardinality >= 0 else 0)


def _follow_trainers_seed(pipeline: Pipeline) -> None:
    """A look at the data before the trainer has seeded torch must not keep the run from being resumed."""
    kept = {seed for part in pipeline.stage.walk() if part.keeps_elements for seed in part.seeds}
    for seed in pipeline.stage.seeds:
        if seed.is_random and not seed.for_all_ranks and seed not in kept:
            seed.unsettle()
        seed.settle()
