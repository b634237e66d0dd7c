"""Transformers' `Trainer`, reading on each rank and resuming by a jump."""

from __future__ import annotations

import dataclasses
import json
import pathlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import transformers

from torchtfdata._pipeline.blocks.batches import Combiner
from torchtfdata._pipeline.blocks.blocks import Computed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._pipeline.stages.batch_forms import BatchForm
from torchtfdata._pipeline.stages.batching import Batch
from torchtfdata._values.elements import Failure
from torchtfdata.data.dataset import Dataset

__all__ = ["Trainer"]

_FORMAT = "torchtfdata.trainer"
_VERSION = 1
_GO_ON = "Set ignore_data_skip=True to read the epoch again from its start."


@dataclasses.dataclass(frozen=True, eq=False)
class _Collated(BatchForm, Combiner):
    """Batches that a data collator makes from lists of examples."""

    collator: Callable[[list[Any]], Any]

    title = "Collate"

    def combiner(self, source: Stage) -> Combiner:
        return self

    def combine(self, column: Any, leaf: int, structure: Any) -> Any:
        raise NotImplementedError("a collator takes whole examples")

    def batch(self, values: Computed) -> Any:
        examples = values.elements()
        if failed := values.failures():
            return examples[failed[0]]
        try:
            batch = self.collator([dict(each) if isinstance(each, Mapping) else each for each in examples])
        except Exception as error:
            return Failure(error)
        return dict(batch) if isinstance(batch, Mapping) else batch


class _Loader:
    """A rank's batches, as the trainer's loop uses a DataLoader.

    Attributes:
        dataset: The examples of all ranks, which the trainer counts.
        first_epoch: Ours when the trainer's is 0. Without a length, it counts from 0 again on resuming.
    """

    def __init__(self, dataset: Dataset, batches: Dataset) -> None:
        self.dataset, self.batches = dataset, batches
        self.first_epoch = self.epoch = 0
        self._iterator: Any = None

    def __len__(self) -> int:
        return len(self.batches)

    def set_epoch(self, epoch: int) -> None:
        self.epoch, self._iterator = self.first_epoch + epoch, None
        self.batches.set_epoch(self.epoch)

    def __iter__(self) -> Iterator[Any]:
        iterator = iter(self.batches)
        self._iterator = self._iterator or iterator  # A later one is a callback's.
        return iterator

    def state_dict(self) -> dict[str, Any]:
        return (self._iterator or self.batches).state_dict()


class Trainer(transformers.Trainer):
    """Takes a `Dataset` of examples as `train_dataset`, and is otherwise `transformers.Trainer`.

    Each rank reads and collates its own share, in `dataloader_num_workers` workers, and a checkpoint holds its place.
    Shares are evened by `distribute("pad")`; with `dataloader_drop_last`, by `"drop"`.
    """

    _loader: _Loader | None = None

    def _validate_args(self) -> None:
        examples: Any = self.train_dataset
        if isinstance(examples, Dataset) and self.args.max_steps <= 0 and examples._stage.countable:
            self.train_dataset = examples.counted()
        super()._validate_args()

    def get_train_dataloader(self) -> Any:
        examples: Any = self.train_dataset
        if not isinstance(examples, Dataset):
            self._loader = None
            return super().get_train_dataloader()
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise ImportError(f"this Trainer needs Transformers 5.27 or later, not {transformers.__version__}")
        args, collator = self.args, self._get_collator_with_removed_columns(self.data_collator, "Training")
        share = self._share_of(examples)._stage
        batches = Dataset(Batch(share, self._train_batch_size, args.dataloader_drop_last, _Collated(collator)))
        if args.dataloader_num_workers:
            batches = batches.workers(
                args.dataloader_num_workers,
                pin_memory=args.dataloader_pin_memory,
                prefetch_factor=args.dataloader_prefetch_factor,
                multiprocessing_context=args.dataloader_multiprocessing_context,
            )
        self._loader = _Loader(examples, batches)
        return self._loader

    def _share_of(self, examples: Dataset) -> Dataset:
        if any(isinstance(stage, Distribute) for stage in examples._stage.walk()):
            return examples
        if self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1:
            raise ValueError(
                "ranks that share a model must get the same examples: "
                'pass train_dataset=ds.distribute("drop", group=...) with the data-parallel group'
            )
        return examples.distribute("drop" if self.args.dataloader_drop_last else "pad")

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return dataloader if dataloader is self._loader else super().get_resumed_dataloader(dataloader, num_batches)

    def _steps(self, loader: _Loader) -> list[int] | None:
        """What the trainer works out its place in an epoch from, if the length is known."""
        length = int(loader.batches.cardinality())
        return [length, self.args.gradient_accumulation_steps, self.args.world_size] if length >= 0 else None

    def _save_rng_state(self, output_dir: str) -> None:
        """The step of saving that every rank takes before the checkpoint is complete."""
        super()._save_rng_state(output_dir)
        if (loader := self._loader) is not None:
            place = {"epoch": loader.epoch, "steps": self._steps(loader), "state": loader.state_dict()}
            saved = {"format": _FORMAT, "version": _VERSION, **place}
            _path(output_dir, self.args.process_index).write_text(json.dumps(saved))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if checkpoint is not None and self._loader is not None and not self.args.ignore_data_skip:
            self._resume(self._loader, checkpoint)

    def _resume(self, loader: _Loader, checkpoint: str) -> None:
        paths = [path for rank in (self.args.process_index, 0) if (path := _path(checkpoint, rank)).exists()]
        steps = self._steps(loader)
        begins_epoch = steps is not None and not self.state.global_step % max(1, -(-steps[0] // steps[1]))
        if not paths:
            if begins_epoch:
                return
            raise ValueError(f"{checkpoint} does not say where the dataset stood. {_GO_ON}")
        saved = json.loads(paths[0].read_bytes())
        if saved["version"] > _VERSION:
            raise ValueError(f"{paths[0]} has format version {saved['version']}; upgrade torchtfdata")
        if saved["steps"] != steps:
            raise ValueError(
                "Trainer finds its place by counting steps, so it needs the data, batch size, gradient accumulation "
                f"and number of ranks that {checkpoint} was made with. {_GO_ON}"
            )
        state = {**saved["state"], "ended": saved["state"]["ended"] or begins_epoch}
        try:
            loader.batches.load_state_dict(state)
        except ValueError as error:
            raise ValueError(f"{str(error).partition('. Pass restart_pass')[0]}. {_GO_ON}") from None
        loader.first_epoch = saved["epoch"] + state["ended"] if steps is None else 0


def _path(checkpoint: str, rank: int) -> pathlib.Path:
    return pathlib.Path(checkpoint, f"data_state_{rank}.json")
