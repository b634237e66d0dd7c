"""Functions that take a dataset or an iterator and give something else."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from torchtfdata._pipeline.blocks.blocks import Fault
from torchtfdata._pipeline.blocks.stage import INFINITE
from torchtfdata._pipeline.blocks.streams import limit, settled
from torchtfdata._values import nest
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import as_int
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.errors import FailedPreconditionError, OutOfRangeError, UnimplementedError
from torchtfdata.data.arguments import stage_argument
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.iterators import Iterator, Optional
from torchtfdata.data.readers import STRINGS, compression_argument


def at(dataset: Dataset, index: Any) -> Any:
    """The element at `index` of a dataset whose length is known. Random stages give the same order at each call.

    >>> int(tf.data.experimental.at(tf.data.Dataset.range(10**9).map(lambda x: 2 * x), 10**8))
    200000000
    """
    stage, index = stage_argument(dataset, "dataset"), as_int(index)
    if stage.cardinality < 0:
        error = FailedPreconditionError if stage.cardinality == INFINITE else UnimplementedError
        raise error("at needs a dataset of known, finite length")
    if not 0 <= index < stage.cardinality:
        raise OutOfRangeError(f"index {index} is outside a dataset of {stage.cardinality} elements")
    ctx = stage.trial_context()
    with contextlib.closing(ctx.run.pools):
        _, values = next(settled(limit(stage.open(ctx, index), 1)))
        if isinstance(values, Fault):
            raise values.error
        return nest.map_leaves(publish, values.elements()[0])


def cardinality(dataset: Dataset) -> Any:
    """`Dataset.cardinality`."""
    return dataset.cardinality()


def get_next_as_optional(iterator: Iterator) -> Optional:
    """`Iterator.get_next_as_optional`."""
    return iterator.get_next_as_optional()


@deferrable
def get_single_element(dataset: Dataset) -> Any:
    """`Dataset.get_single_element`."""
    stage_argument(dataset, "dataset")
    return dataset.get_single_element()


def save(
    dataset: Dataset,
    path: Any,
    compression: Any = None,
    shard_func: Callable[..., Any] | None = None,
    checkpoint_args: Any = None,
) -> None:
    """`Dataset.save`."""
    dataset.save(path, compression, shard_func, checkpoint_args)


class TFRecordWriter:
    """Writes a dataset of scalar strings to one TFRecord file.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "words.tfrecord")
    >>> tf.data.experimental.TFRecordWriter(path).write(tf.data.Dataset.from_tensor_slices(["a", "b"]))
    >>> list(tf.data.TFRecordDataset(path))
    [b'a', b'b']
    """

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._filename, self._compression = filename, compression_argument(compression_type)

    def write(self, dataset: Dataset) -> None:
        from torchtfdata.io import TFRecordWriter

        if not STRINGS.is_compatible_with(stage_argument(dataset, "dataset").spec):
            raise TypeError(f"only scalar strings can be records, but the dataset holds {dataset.element_spec}")
        with TFRecordWriter(self._filename, self._compression) as writer, dataset._read_whole() as records:
            for record in records:
                writer.write(record)


def enable_debug_mode() -> None:
    """Has no effect: functions run eagerly anyway, and one that prints is called for each element."""
