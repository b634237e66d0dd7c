"""The methods of `Dataset` that are PyTorch's side of it: workers, ranks, devices, epochs and saved state."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.engine import ranks
from torchtfdata.engine.explaining import explain
from torchtfdata.engine.workers import RESERVED_OPTIONS, Workers
from torchtfdata.stages.prefetching import ToDevice
from torchtfdata.values.convert import as_int

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset

_COPIES_AHEAD = 2


def to_device(dataset: DatasetBase, device: Any, ahead: int = _COPIES_AHEAD) -> Dataset:
    """`device` is one of torch's, or a TensorFlow name such as "/GPU:0"."""
    named = (
        re.fullmatch(r"(?:.*/)?(?:device:)?(cpu|gpu)(?::(\d+))?", device.lower()) if isinstance(device, str) else None
    )
    if named:
        device = "cpu" if named[1] == "cpu" else f"cuda:{named[2] or 0}"
    device = torch.device(device)
    if device.type == "cuda" and not torch.cuda.device_count():
        raise RuntimeError(f"cannot move elements to {device}: torch sees no CUDA device")
    return dataset._same_elements(ToDevice(dataset._stage, device, ahead))


class Scaling(DatasetBase):
    def workers(self, n: int, **loader_options: Any) -> Dataset:
        """Runs everything before it in `n` persistent DataLoader workers; with 0, in this process.

        Tuples stay tuples, errors keep their type, and `state_dict` works. Stages after it run in this process.

        >>> list(tf.data.Dataset.range(4).batch(2).workers(2))
        [tensor([0, 1]), tensor([2, 3])]

        Args:
            n: The number of worker processes.
            **loader_options: For the DataLoader: `prefetch_factor`, `pin_memory`, `multiprocessing_context`, ...
        """
        if as_int(n) < 0:
            raise ValueError(f"the number of workers cannot be {n}")
        if reserved := sorted(RESERVED_OPTIONS.intersection(loader_options)):
            raise TypeError(
                f"workers sets the DataLoader's {reserved[0]} itself; batch and shuffle the dataset instead"
            )
        if any(isinstance(stage, Workers) for stage in self._stage.walk()) and n:
            raise ValueError("workers cannot start workers; call workers once")
        torch.utils.data.DataLoader(self, None, num_workers=1, **loader_options)  # Checks the options; starts nothing.
        return self._same_elements(Workers(self._stage, as_int(n), loader_options) if n else self._stage)

    def to(self, device: Any) -> Dataset:
        """Moves elements to `device` ahead of use. Later maps run there; strings stay on the host.

        >>> next(iter(tf.data.Dataset.range(4).batch(2).to("meta"))).device
        device(type='meta')
        """
        return to_device(self, device)

    def distribute(
        self, remainder: str, *, group: Any = None, rank: int | None = None, world_size: int | None = None
    ) -> Dataset:
        """This rank's share of the elements. Every rank of the group must call it, on the same pipeline.

        >>> [int(x) for x in tf.data.Dataset.range(5).distribute("pad", rank=1, world_size=2)]
        [1, 3, 0]

        Args:
            remainder: What to do when the elements do not go round. "drop" and "pad" (repeat earlier
                elements) give all ranks equal steps, for training. "keep" gives each element once, for evaluation.
            group: A process group; the default one if there is one. Its first rank's seeds are used.
            rank: With `world_size`, instead of a group. Unseeded stages then get fixed seeds.
            world_size: The number of ranks.
        """
        return wrap(ranks.distribute(self._stage, remainder, group, rank, world_size))

    def set_epoch(self, n: int) -> None:
        """Makes the next iteration epoch `n`, in this process or its workers. Otherwise epochs count up from 0.

        >>> ds = tf.data.Dataset.range(9).shuffle(9)
        >>> first = list(ds)
        >>> ds.set_epoch(0)
        >>> list(ds) == first
        True
        """
        if as_int(n) < 0:
            raise ValueError(f"an epoch cannot be {n}")
        self._pipeline.set_epoch(as_int(n))

    def state_dict(self) -> dict[str, Any]:
        """Where the latest iterator stands, as plain data for a checkpoint.

        >>> ds = tf.data.Dataset.range(5)
        >>> for x in ds:
        ...     if x == 2:
        ...         break
        >>> ds.load_state_dict(ds.state_dict())
        >>> [int(x) for x in ds]
        [3, 4]
        """
        return self._pipeline.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], restart_pass: bool = False) -> None:
        """Makes the next iterator go on from `state`; if that had seen the end, with the next epoch.

        >>> ds = tf.data.Dataset.range(2)
        >>> ds.load_state_dict(tf.data.Dataset.range(3).state_dict())
        Traceback (most recent call last):
        ValueError: the state is from another pipeline: the arguments of Range differ

        Args:
            state: From the same pipeline over the same files.
            restart_pass: Reads the saved epoch again from its start. That works with any number of readers.
        """
        self._pipeline.load_state_dict(state, restart_pass)

    def explain(self, num_workers: int = 0, profile: int = 0) -> str:
        """The stages, where `num_workers` workers would divide them, and which maps are vectorised.

        With `profile=n` it reads `n` elements, using up no epoch, and adds each stage's time.

        >>> print(tf.data.Dataset.range(8).map(print).explain(num_workers=2))
        Range(start=0, stop=8, step=1)
        Map(function=print)  [not vectorised: it uses print]
        -- cut: elements are dealt to 2 workers --
        The cut is at the output: the workers give the same elements, in the same order, as one process.
        """
        return explain(self._stage, as_int(num_workers), as_int(profile))
