"""What a pass can learn about the stock DataLoader whose worker it runs in."""

from __future__ import annotations

import sys
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._tape.reach import Reach
from torchtfdata._values.errors import FailedPreconditionError

SPLIT_AMONG_WORKERS = "experimental_distribute.split_among_workers"


def worker_for(stage: Stage) -> Any:
    """The DataLoader worker that has to take a share of the pipeline, if we are one."""
    worker = get_worker_info()
    splits = worker is not None and stage.options.get(SPLIT_AMONG_WORKERS) is not False
    return worker if splits and isinstance(worker.dataset, IterableDataset) else None  # type: ignore[union-attr]


def _locals_of(function: str) -> dict[str, Any]:
    """Those of the loader's function of that name among our callers. It tells its workers nothing in any other way."""
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__", "").startswith("torch"):
            return frame.f_locals
        frame = frame.f_back
    return {}


def collation() -> tuple[int, bool]:
    """How many elements the loader puts into a batch, and whether it drops a short one. For a call from `__next__`."""
    found = _locals_of("fetch")
    fetcher, batch = found.get("self"), found.get("possibly_batched_index")
    return (len(batch), fetcher.drop_last) if batch and getattr(fetcher, "auto_collation", False) else (1, False)  # type: ignore[union-attr]


def check_not_divided_twice(stage: Stage, worker: Any) -> None:
    if stage.options.get(SPLIT_AMONG_WORKERS) or worker.num_workers == 1 or isinstance(worker.dataset, StagedDataset):
        return
    starter = _locals_of("_worker_loop").get("init_fn")
    for function, words in ((worker.dataset.__iter__, {"num_workers"}), (starter, {"num_workers", "dataset"})):
        if function is not None and {"get_worker_info", *words} <= Reach(function).words:
            raise FailedPreconditionError(
                f"{function.__qualname__} seems to divide the data by get_worker_info(), and a dataset that is read "
                "in a worker divides itself too, so examples would be lost. On the dataset's options, set "
                "experimental_distribute.split_among_workers to False if that code does divide, and else to True."
            )
