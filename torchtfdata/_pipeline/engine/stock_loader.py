"""What a pass can learn about the stock DataLoader whose worker it runs in."""

from __future__ import annotations

from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._pipeline.engine.callers import frame_of, locals_of
from torchtfdata._tape.reach import Reach
from torchtfdata._values.errors import FailedPreconditionError

SPLIT_AMONG_WORKERS = "experimental_distribute.split_among_workers"

_read_here: dict[str, Stage | None] = {}  # This worker's kinds of pipeline in doubt, with one that was read in one go.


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


def _is_in_doubt(stage: Stage, worker: Any) -> bool:
    """Whether the user's own dataset reads it in one of several workers, and has not said if it wants a share."""
    is_wrapped = worker.num_workers > 1 and not isinstance(worker.dataset, StagedDataset)
    return is_wrapped and not stage.options.get(SPLIT_AMONG_WORKERS)


def check_not_divided_twice(stage: Stage, worker: Any) -> None:
    if not _is_in_doubt(stage, worker):
        return
    starter = locals_of("_worker_loop", "torch").get("init_fn")
    for function, words in ((worker.dataset.__iter__, {"num_workers"}), (starter, {"num_workers", "dataset"})):
        if function is not None and {"get_worker_info", *words} <= Reach(function).words:
            raise FailedPreconditionError(
                f"{function.__qualname__} seems to divide the data by get_worker_info(), and a dataset that is read "
                "in a worker divides itself too, so examples would be lost. On the dataset's options, set "
                "experimental_distribute.split_among_workers to False if that code does divide, and else to True."
            )


class SideReading:
    """Watches a pass for being read in one go beside another dataset, as a vocabulary is. A share of that is wrong."""

    def __init__(self, stage: Stage, worker: Any) -> None:
        self._stage, self._kind = stage, " ".join(part.title for part in stage.walk())
        self._began = self._place() if _is_in_doubt(stage, worker) else None
        if self._began is not None:
            _read_here.setdefault(self._kind, None)
            self._check()

    @staticmethod
    def _place() -> tuple[Any, int]:
        """It changes with each element that the loader gets."""
        frame = frame_of("fetch", "torch")
        return frame, 0 if frame is None else len(frame.f_locals.get("data", ()))

    def end(self, elements: int) -> None:
        if elements and self._began == self._place():
            _read_here[self._kind] = self._stage
            self._check()

    @staticmethod
    def _check() -> None:
        if len(_read_here) > 1 and (side := next(filter(None, _read_here.values()), None)):
            raise FailedPreconditionError(
                f"A DataLoader worker has read the dataset made at {side.made_at} in one go, beside another, and got "
                "only its share of it. On that dataset's options, set experimental_distribute.split_among_workers to "
                "False if each worker needs all of it, as of a vocabulary, and else to True."
            )
