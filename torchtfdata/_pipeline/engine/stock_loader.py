"""What a pass can learn about the stock DataLoader whose worker it runs in."""

from __future__ import annotations

from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._pipeline.engine.callers import locals_of
from torchtfdata._tape.reach import Reach
from torchtfdata._values.errors import FailedPreconditionError

SPLIT_AMONG_WORKERS = "experimental_distribute.split_among_workers"


def worker_for(stage: Stage) -> Any:
    """The DataLoader worker that has to take a share of the pipeline, if we are one."""
    worker = get_worker_info()
    splits = worker is not None and stage.options.get(SPLIT_AMONG_WORKERS) is not False
    return worker if splits and isinstance(worker.dataset, IterableDataset) else None  # type: ignore[union-attr]


def is_shard(dataset: Any) -> bool:
    """Whether it is Accelerate's wrapper, which reads a batch for every rank and keeps one."""
    return type(dataset).__name__ == "IterableDatasetShard"


def collation(worker: Any) -> tuple[int, bool]:
    """How many elements the loader puts into a batch, and whether it drops a short one. For a call from `__next__`."""
    if worker is not None and is_shard(shard := worker.dataset):
        return shard.batch_size * (1 if shard.split_batches else shard.num_processes), shard.drop_last
    found = locals_of("fetch", "torch")
    fetcher, batch = found.get("self"), found.get("possibly_batched_index")
    return (len(batch), fetcher.drop_last) if batch and getattr(fetcher, "auto_collation", False) else (1, False)  # type: ignore[union-attr]


def check_not_divided_twice(stage: Stage, worker: Any) -> None:
    if stage.options.get(SPLIT_AMONG_WORKERS) or worker.num_workers == 1 or isinstance(worker.dataset, StagedDataset):
        return
    starter = locals_of("_worker_loop", "torch").get("init_fn")
    for function, words in ((worker.dataset.__iter__, {"num_workers"}), (starter, {"num_workers", "dataset"})):
        if function is not None and {"get_worker_info", *words} <= Reach(function).words:
            raise FailedPreconditionError(
                f"{function.__qualname__} seems to divide the data by get_worker_info(), and a dataset that is read "
                "in a worker divides itself too, so examples would be lost. On the dataset's options, set "
                "experimental_distribute.split_among_workers to False if that code does divide, and else to True."
            )
