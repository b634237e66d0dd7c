"""The sources that only `tf.data.experimental` has, and the older spellings of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._pipeline.stages.sources import Tensor
from torchtfdata._pipeline.stages.sql import Sql
from torchtfdata._values import dtypes, nest
from torchtfdata._values.convert import as_bytes
from torchtfdata._values.elements import to_element
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.data.dataset import Dataset

_SQL_TYPES = ("string", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "bool", "float64")


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    """`Dataset.counter`."""
    return Dataset.counter(start, step, dtype)


class RandomDataset(Dataset):
    """`Dataset.random`."""

    def __init__(
        self, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None
    ) -> None:
        super().__init__(Dataset.random(seed, rerandomize_each_iteration, name)._stage)


class SqlDataset(Dataset):
    """The rows of a query, as tuples of scalars. The database is a local SQLite file, opened read-only.

    >>> import sqlite3
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.db")
    >>> sqlite3.connect(path).executescript("CREATE TABLE pets AS SELECT 'cat' AS kind, 4 AS legs").connection.close()
    >>> list(tf.data.experimental.SqlDataset("sqlite", path, "SELECT kind, legs FROM pets", (tf.string, tf.int64)))
    [(b'cat', tensor(4))]
    """

    def __init__(self, driver_name: Any, data_source_name: Any, query: Any, output_types: Any) -> None:
        if as_bytes(driver_name) != b"sqlite":
            raise InvalidArgumentError(f'the only driver is "sqlite", but got {driver_name!r}')
        types = nest.map_leaves(dtypes.as_dtype, output_types)
        for dtype in nest.flatten(types):
            if dtype.name not in _SQL_TYPES:
                raise InvalidArgumentError(f"a column cannot be {dtype.name}; it can be {', '.join(_SQL_TYPES)}")
        super().__init__(Sql(files.as_path(data_source_name), as_bytes(query).decode(), types))


def from_list(elements: Sequence[Any], name: str | None = None) -> Dataset:
    """The given elements, which may differ in shape.

    >>> [row.tolist() for row in tf.data.experimental.from_list([[1], [2, 3]])]
    [[1], [2, 3]]
    """
    if not isinstance(elements, list) or not elements:
        raise ValueError("from_list needs a list of at least one element")
    stage = Tensor(tuple(map(to_element, elements)), name=name)
    if len(set(map(nest.outline, stage.elements))) > 1:
        raise ValueError("the elements given to from_list must have one structure")
    _ = stage.spec  # Raises if their dtypes differ.
    return Dataset(stage)


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.choose_from_datasets`, but by default it goes on when a dataset has ended."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
) -> Dataset:
    """`Dataset.sample_from_datasets`."""
    return Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


def load(
    path: Any,
    element_spec: Any = None,
    compression: Any = None,
    reader_func: Callable[[Dataset], Dataset] | None = None,
) -> Dataset:
    """`Dataset.load`."""
    return Dataset.load(path, element_spec, compression, reader_func)
