"""A dataset under Lightning's fit loop, by itself or in a DataLoader.

The loop reads a batch ahead if the length is unknown, saves only the first rank's loader and no stock DataLoader,
and loads nothing at an epoch's end. So a `Tracked` loader takes the user's place in the loop's list.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader

from torchtfdata._pipeline.blocks.stage import StagedDataset
from torchtfdata._pipeline.engine import callers, ranks
from torchtfdata._values.errors import FailedPreconditionError

FORMAT = "torchtfdata.lightning"
VERSION = 1
_MARKS_KEPT = 2  # For the batch in training, and the one read ahead.


def notice() -> None:
    """For `len`, which the loop asks of its loaders before it loads their states and starts them."""
    loop = callers.locals_of("setup_data", "lightning.pytorch.loops.fit", "pytorch_lightning.loops.fit").get("self")
    loaders = loop._combined_loader.flattened if loop and loop._combined_loader is not None else []
    if any(_dataset_of(loader) for loader in loaders):
        run = _Run(loop)
        loaders[:] = [Tracked(loader, run) if _dataset_of(loader) else loader for loader in loaders]


def _dataset_of(loader: Any) -> Any:
    dataset = loader.dataset if isinstance(loader, DataLoader) else loader
    return dataset if isinstance(dataset, StagedDataset) else None


def _is_stateful(loader: Any) -> bool:
    return hasattr(loader, "state_dict") and hasattr(loader, "load_state_dict")


class _Run:
    """Loads a checkpoint's states at the start of the first epoch, when the loop has settled where it stands."""

    def __init__(self, loop: Any) -> None:
        self.loop, self._has_begun, self._states = loop, False, self._take_states(loop)

    @staticmethod
    def _take_states(loop: Any) -> list[Any]:
        states, loop._combined_loader_states_to_load = loop._combined_loader_states_to_load, []
        return states

    def begin(self) -> None:
        if self._has_begun:
            return
        loop, self._has_begun = self.loop, True
        loaders = loop._combined_loader.flattened
        tracked = [loader for loader in loaders if isinstance(loader, Tracked)]
        for loader in tracked:
            loader.check_divided()
        # `estimated_stepping_batches` sets the loaders up before the checkpoint is read.
        states = self._states or self._take_states(loop)
        stateful = [loader for loader in loaders if _is_stateful(loader)]
        if len(states) != len(stateful):
            if loop.restarting and loop.epoch_loop.batch_progress.current.processed:
                for loader in tracked:
                    loader.check_placed()
            return
        for loader, state in zip(stateful, states):
            if loop.restarting or loader in tracked:
                loader.load_state_dict(state)
        progress = loop.epoch_loop.batch_progress
        if any(loader.begins_epoch for loader in tracked) and progress.current.completed == progress.current.processed:
            progress.reset_on_run()  # With `max_steps` it keeps the last epoch's count, and would cut this one short.
        iter(loop._data_fetcher)


class Tracked:
    """A loader whose state is that after the last batch that was trained on, for each rank.

    A *mark* holds the dataset's state at the start of the pass, the batches given since, and the loader's own state.
    The state of the next pass is saved beside it, since validating on a part of the same shuffle uses up epochs.
    A loader that has none resumes by reading those batches again.
    """

    def __init__(self, loader: Any, run: _Run) -> None:
        self._loader, self._run, self._dataset = loader, run, _dataset_of(loader)
        self._keeper: Any = loader if _is_stateful(loader) else None if loader.num_workers else self._dataset
        self._was_placed = self._dataset._pipeline.family.is_placed
        self._start: dict[str, Any] | None = None
        self._given, self._epoch = 0, 0
        self._progress: Any = None
        self._marks: dict[int, dict[str, Any]] = {}  # By the number, in its epoch, of the batch that follows.
        self._resumed: dict[str, Any] | None = None
        self._is_spent = self.begins_epoch = False

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def dataset(self) -> Any:
        return self._dataset

    @property
    def sampler(self) -> Tracked:
        """The loop calls a sampler's `set_epoch` before each epoch."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self._is_spent = False
        self._run.begin()

    def __iter__(self) -> Iterator[Any]:
        if self._is_spent:
            return
        mark, self._resumed = self._resumed, None
        self._start = mark["start"] if mark else self._dataset._pipeline.state_of_next_pass()
        self._given, batches = mark["given"] if mark else 0, iter(self._loader)
        self._progress = self._dataset._pipeline.family.latest  # Later ones may be a callback's.
        for _ in range(self._given if mark and mark["own"] is None else 0):
            next(batches, None)
        self._note(self._run.loop.epoch_loop.batch_progress.current.processed if mark else None)
        for batch in batches:
            self._given, self._epoch = self._given + 1, self._run.loop.epoch_progress.current.processed
            yield batch
            self._note()

    def _note(self, number: int | None = None) -> None:
        """Before a batch is read."""
        number = self._run.loop._data_fetcher.fetched if number is None else number
        earlier = [(n, mark) for n, mark in self._marks.items() if number - _MARKS_KEPT < n < number]
        self._marks = dict([*earlier, (number, self._mark())])

    def _mark(self) -> dict[str, Any]:
        own = None
        if self._keeper is not None and self._given:
            own = self._progress.saved() if self._keeper is self._dataset else self._keeper.state_dict()
        return {"start": self._start or self._dataset._pipeline.state_of_next_pass(), "given": self._given, "own": own}

    def _readers(self) -> list[Any]:
        """What the batches of a loader without state depend on."""
        names = ("batch_size", "drop_last", "num_workers", "in_order")
        return [self._run.loop.trainer.world_size, *(getattr(self._loader, name, None) for name in names)]

    def state_dict(self) -> dict[str, Any]:
        """All ranks call it, as they all call `save_checkpoint`."""
        loop = self._run.loop
        progress = loop.epoch_loop.batch_progress
        counts_batches = not hasattr(loop._data_fetcher, "iterator_wrapper")  # A step may draw its own batches.
        mark = self._resumed or (counts_batches and self._marks.get(progress.current.processed)) or self._mark()
        is_over = progress.is_last_batch and progress.current.ready == progress.current.processed
        common = {"epoch": self._epoch, "is_over": is_over, "readers": self._readers()}
        mark = {**mark, "next": self._dataset._pipeline.state_of_next_pass()}
        return {"format": FORMAT, "version": VERSION, **common, "ranks": ranks.of_all_ranks(mark)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        loop, dataset = self._run.loop, self._dataset
        if state.get("format") != FORMAT:  # The loader's own.
            if loop.restarting:
                self._loader.load_state_dict(state)
            return
        if state["version"] > VERSION:
            raise ValueError(f"the checkpoint's data state has version {state['version']}; upgrade torchtfdata")
        marks, trainer = state["ranks"], loop.trainer
        mark = marks[trainer.global_rank if len(marks) == trainer.world_size else 0]
        self._start, self._epoch, self._marks = mark["start"], state["epoch"], {}
        if state["is_over"] or not loop.restarting:
            self.begins_epoch = loop.epoch_progress.current.processed != state["epoch"]
            self._is_spent = not self.begins_epoch  # It has yet to validate, or to call the hooks of the epoch's end.
            if mark["start"]["stages"] == dataset._pipeline.profile.stages:  # A new epoch may be on other data.
                dataset.load_state_dict(mark["next"])
            return
        replays = mark["given"] and (mark["own"] is None or self._keeper is None)
        if replays and (state["readers"] != self._readers() or state["readers"][-1] is False):
            raise FailedPreconditionError(
                "a DataLoader with workers resumes in mid-epoch only with in_order=True and the ranks, workers and "
                "batch size of the first run. Restore those; or return ds.batch(n).workers(k), which has no such limit."
            )
        if mark["own"] is None or self._keeper is not dataset:
            dataset.load_state_dict(mark["start"])
        if mark["own"] is not None:
            self._keeper.load_state_dict(mark["own"])
        self._resumed = mark

    def check_placed(self) -> None:
        if not self._was_placed and not self._run.loop.epoch_loop.batch_progress.is_last_batch:
            raise FailedPreconditionError(
                "the checkpoint is from the middle of an epoch but does not say where this dataset stood, so examples "
                "would be lost and repeated. Resume from an epoch's end, or call ds.set_epoch(n) to go on regardless."
            )

    def check_divided(self) -> None:
        trainer, pipeline = self._run.loop.trainer, self._dataset._pipeline
        replicas = (trainer.distributed_sampler_kwargs or {}).get("num_replicas", 1)
        if replicas == 1 or not trainer._accelerator_connector.use_distributed_sampler or not ranks.has_group():
            return
        if any(isinstance(part, ranks.Distribute) for part in pipeline.stage.walk()):
            return
        if all(theirs == pipeline.profile.stages for theirs in ranks.of_all_ranks(pipeline.profile.stages)):
            raise FailedPreconditionError(
                "Lightning does not divide an iterable dataset, so every rank would train on every example. Return "
                'ds.distribute("drop") from train_dataloader. If the ranks are meant to read this same pipeline, pass '
                "use_distributed_sampler=False to the Trainer."
            )
