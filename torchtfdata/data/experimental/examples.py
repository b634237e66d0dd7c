"""Datasets of parsed `Example`s."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._values import dtypes
from torchtfdata._values.specs import TensorSpec
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.experimental.transformations import Transformation
from torchtfdata.data.readers import TFRecordDataset


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Transformation:
    """Maps `tf.io.parse_example` over a dataset of string vectors."""
    from torchtfdata.io import parse_example

    if features is None:
        raise ValueError("parse_example_dataset needs features")
    features = dict(features)

    def transform(dataset: Dataset) -> Dataset:
        if not TensorSpec([None], dtypes.string).is_compatible_with(dataset.element_spec):
            raise TypeError(f"parse_example_dataset takes batches of strings, but got {dataset.element_spec}")
        return dataset.map(lambda records: parse_example(records, features), num_parallel_calls, deterministic)

    return transform


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of parsed `Example`s from the files that match: dicts, or `(dict, label)` with `label_key`.

    By default it shuffles and has no end. `reader(filename, *reader_args)` opens each file, and
    `reader_num_threads` files are interleaved.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.tfrecord")
    >>> with tf.io.TFRecordWriter(path) as writer:
    ...     writer.write(tf.train.Example().SerializeToString())
    >>> legs = {"legs": tf.io.FixedLenFeature([], tf.int64, default_value=4)}
    >>> next(iter(tf.data.experimental.make_batched_features_dataset(path, 2, legs)))
    {'legs': tensor([4, 4])}
    """
    if label_key and label_key not in features:
        raise ValueError(f"label_key {label_key!r} is not among the features {list(features)}")
    open_file, arguments = reader or TFRecordDataset, tuple(reader_args or ())
    threads = reader_num_threads or 1
    dataset = Dataset.list_files(file_pattern, shuffle, shuffle_seed).interleave(
        lambda filename: open_file(filename, *arguments), threads, 1, threads, not sloppy_ordering
    )
    if isinstance(dataset.element_spec, tuple):
        dataset = dataset.map(lambda key, record: record)
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    if num_epochs != 1:
        dataset = dataset.repeat(num_epochs)
    dataset = dataset.batch(batch_size, drop_final_batch or num_epochs is None)
    dataset = dataset.apply(parse_example_dataset(features, parser_num_threads or AUTOTUNE))
    if label_key:
        dataset = dataset.map(lambda parsed: (parsed, parsed.pop(label_key)))
    return dataset.prefetch(prefetch_buffer_size)
