"""Datasets of what is in memory: windows of a series, the two sides of a split, and batches by number."""

from __future__ import annotations

import itertools
import numbers
import os
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._ops import arrays as ops
from torchtfdata._pipeline.stages.batching import Batch
from torchtfdata._values import nest
from torchtfdata._values.convert import convert
from torchtfdata.data import AUTOTUNE, INFINITE_CARDINALITY, Dataset
from torchtfdata.keras._arguments import one_of


def timeseries_dataset_from_array(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
    format: str = "tf",
) -> Any:
    """Batches of windows over the first axis of `data`. The window that starts at `data[i]` comes with `targets[i]`.

    A window takes every `sampling_rate`-th step, and the next starts `sequence_stride` steps later.

    >>> windows = tf.keras.utils.timeseries_dataset_from_array(np.arange(6), None, 3, sequence_stride=2)
    >>> next(iter(windows)).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    one_of("format", format, ("tf",))
    start = start_index or 0
    for name, value, least in (
        ("sequence_stride", sequence_stride, 1),
        ("sampling_rate", sampling_rate, 1),
        ("start_index", start, 0),
        ("end_index", end_index, start + 1),
    ):
        if value is not None and not least <= value < len(data):
            raise ValueError(f"{name} must be at least {least} and below the {len(data)} steps, but is {value}")
    if sequence_length < 1:
        raise ValueError(f"sequence_length must be at least 1, but is {sequence_length}")
    steps = convert(data[start:end_index])
    labels = None if targets is None else convert(targets[start:end_index])
    offsets = torch.arange(sequence_length) * sampling_rate
    count = len(steps) - int(offsets[-1])
    starts = range(0, count if labels is None else min(count, len(labels)), sequence_stride)

    def windows(first: Any) -> Any:
        found = ops.gather(steps, first[..., None] + offsets)
        return found if labels is None else (found, ops.gather(labels, first))

    ds: Any = Dataset.range(0, len(starts) * sequence_stride, sequence_stride)
    ds = ds.shuffle(max(len(starts), 1), seed) if shuffle else ds
    return (ds if batch_size is None else ds.batch(batch_size)).map(windows, num_parallel_calls=AUTOTUNE)


def split_dataset(
    dataset: Any,
    left_size: float | None = None,
    right_size: float | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    preferred_backend: str | None = None,
) -> tuple[Any, Any]:
    """The first and the last examples of a dataset, an array or a tuple of arrays. It reads them all, once, now.

    A size is a count, a share, or None for the rest. A `seed` gives the same sides as in Keras. A dataset
    that ends in `batch` is split by examples and batched again. A map-style torch dataset gives two `Subset`s.

    >>> [len(side) for side in tf.keras.utils.split_dataset(tf.data.Dataset.range(10), 0.8)]
    [8, 2]
    """
    is_torchs = isinstance(dataset, torch.utils.data.Dataset) and not isinstance(dataset, Dataset)
    one_of("preferred_backend", preferred_backend, (None, "torch" if is_torchs else "tensorflow"), NotImplementedError)
    if shuffle and seed is None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("give a seed, or each rank would make its own split and train on the others' held-out side")
    batch_size = dataset._stage.size if isinstance(dataset, Dataset) and type(dataset._stage) is Batch else None
    whole = dataset if is_torchs else _in_memory(dataset if batch_size is None else dataset.unbatch())
    order = list(range(len(nest.flatten(whole)[0])))
    left, right = _sizes(left_size, right_size, len(order))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(order)

    def side(rows: list[int]) -> Any:
        if is_torchs:
            return torch.utils.data.Subset(dataset, rows)
        ds: Any = Dataset.from_tensor_slices(nest.map_leaves(lambda part: ops.gather(part, rows), whole))
        return ds if batch_size is None else ds.batch(batch_size)

    return side(order[:left]), side(order[-right:])


def _in_memory(dataset: Any) -> Any:
    """A nest of arrays or tensors, with a row for each example."""
    if isinstance(dataset, np.ndarray):  # Keras passes a vector on as a list of numbers, which makes int64 int32.
        return convert(list(dataset)) if dataset.ndim == 1 else dataset
    if isinstance(dataset, (tuple, list)):
        if not all(isinstance(part, np.ndarray) for part in dataset) or len(set(map(len, dataset))) != 1:
            raise ValueError("a list or tuple to split must hold NumPy arrays of one length")
        return tuple(dataset)
    if not isinstance(dataset, Dataset):
        raise TypeError(f"expected a dataset, an array or a tuple of arrays, but got {type(dataset).__name__}")
    if int(dataset.cardinality()) == INFINITE_CARDINALITY:
        raise ValueError("an endless dataset cannot be split; split it before repeat()")
    elements = list(dataset)
    return nest.pack(elements[0], map(convert, zip(*map(nest.flatten, elements)))) if elements else np.empty(0)


def _sizes(left_size: Any, right_size: Any, total: int) -> tuple[int, int]:
    if not all(size is None or isinstance(size, numbers.Real) for size in (left_size, right_size)):
        raise TypeError(f"a size must be a count, a share or None, but got {left_size!r} and {right_size!r}")
    counts: list[Any] = [
        size if size is None or isinstance(size, numbers.Integral) else round(size * total)
        for size in (left_size, right_size)
    ]
    left, right = counts
    if left is None and right is None:
        raise ValueError("give left_size, right_size or both")
    left, right = total - right if left is None else left, total - left if right is None else right
    if min(left, right) < 1 or left + right > total:
        raise ValueError(f"{total} examples cannot be split into {left} and {right}: each side needs some of its own")
    return left, right


def pack_x_y_sample_weight(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """An element of inputs, targets and weights, without those that are None."""
    if y is None:
        return (x,) if isinstance(x, (tuple, list)) else x
    return (x, y) if sample_weight is None else (x, y, sample_weight)


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, ...]:
    """An element's inputs, targets and weights, with None for those that it lacks."""
    parts = data if isinstance(data, (tuple, list)) else [data]
    if not 1 <= len(parts) <= 3:
        raise ValueError(f"expected x, (x, y) or (x, y, sample_weight), but got {len(parts)} parts")
    return (*parts, None, None)[:3]


class PyDataset(torch.utils.data.Dataset):
    """Subclass it and write `__getitem__`, which gives a batch, and `__len__` or `num_batches`.

    `workers` and its kin are for `Model.fit`. Here `DataLoader(batches, batch_size=None, num_workers=n)` does
    that work, and your loop calls `on_epoch_end`.
    """

    def __init__(self, workers: int = 1, use_multiprocessing: bool = False, max_queue_size: int = 10) -> None:
        self.workers, self.use_multiprocessing, self.max_queue_size = workers, use_multiprocessing, max_queue_size

    @property
    def num_batches(self) -> int | None:
        """None if there is no end."""
        return len(self) if hasattr(self, "__len__") else None

    def __iter__(self) -> Iterator[Any]:
        return (self[number] for number in itertools.islice(itertools.count(), self.num_batches))

    def on_epoch_begin(self) -> None:
        pass

    def on_epoch_end(self) -> None:
        pass


Sequence = PyDataset
