"""A dataset under Transformers' own `Trainer`, which saves nothing of it and resumes by skipping batches."""

from __future__ import annotations

import json
import pathlib

from torch.utils.data import DataLoader

from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._pipeline.engine import callers
from torchtfdata._pipeline.engine.iteration import Pipeline
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._pipeline.engine.trainers import replaying
from torchtfdata._values.draws import fold, process_rank
from torchtfdata._values.errors import FailedPreconditionError

_REMEDY = "use torchtfdata.frameworks.transformers.Trainer, which saves the dataset's state"


def notice(pipeline: Pipeline) -> None:
    """For `len`, which the trainer asks of its loader before it begins."""
    asking = callers.locals_of("set_initial_training_values", "transformers.")
    if not isinstance(asking.get("dataloader"), (DataLoader, StagedDataset)):
        return
    args = asking["args"]
    stage, run = pipeline.stage, callers.locals_of("_inner_training_loop", "transformers.")
    _follow_trainers_seed(stage, args.seed if args.data_seed is None else args.data_seed)
    if not run.get("resume_from_checkpoint") or args.ignore_data_skip:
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


def _follow_trainers_seed(stage: Stage, trainers: int) -> None:
    """Both runs then have one order, whether the dataset was built or looked at before torch was seeded or after."""
    kept = {seed for part in stage.walk() if part.keeps_elements for seed in part.seeds}
    shared = {seed for part in stage.walk() if isinstance(part, Distribute) for seed in part.seeds}
    for number, seed in enumerate(stage.seeds):
        if seed.follows_torch and not ((seed.for_all_ranks or seed in kept) and (seed.used or seed in shared)):
            rank = 0 if seed.for_all_ranks or seed in shared else process_rank()
            seed.value, seed.is_random = fold(fold(trainers, number), rank), False
