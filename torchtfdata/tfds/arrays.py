"""`as_numpy`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torchtfdata._values import nest
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import is_tensor
from torchtfdata.data.dataset import Dataset


class NumpyDataset:
    """A dataset's elements as NumPy values. It can be iterated again and again."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return map(as_numpy, self._dataset)

    def __len__(self) -> int:
        return len(self._dataset)


def as_numpy(dataset: Any) -> Any:
    """A dataset, a tensor or a nest of them, with NumPy values and `bytes` for tensors. Ragged tensors stay.

    >>> list(tf.tfds.as_numpy(tf.data.Dataset.range(4).batch(2)))
    [array([0, 1]), array([2, 3])]
    """
    return nest.map_leaves(_converted, dataset, lists=True)


def _converted(value: Any) -> Any:
    if isinstance(value, Dataset):
        return NumpyDataset(value)
    if value is None or isinstance(value, Composite):
        return value
    if not is_tensor(value):
        raise TypeError(f"as_numpy takes datasets and tensors, but got {type(value).__name__}")
    return publish(value).numpy()
