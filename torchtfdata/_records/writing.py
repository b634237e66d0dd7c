"""`write_examples`."""

from __future__ import annotations

import contextlib
import itertools
import operator
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.partials import partial_path, remove_abandoned
from torchtfdata._ops.io.records import TFRecordOptions, TFRecordWriter, tf_record_iterator
from torchtfdata._records.encoding import RowEncoder
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.errors import AlreadyExistsError, NotFoundError, OpError
from torchtfdata.data import INFINITE_CARDINALITY, Dataset

_SUFFIXES = {"": "", "GZIP": ".gz", "ZLIB": ".zlib"}
_MOST_SHARDS = 99_999


@has_effects
def write_examples(rows: Iterable[Any], prefix: Any, num_shards: int = 1, compression_type: Any = None) -> list[str]:
    """Writes each dict in `rows` as an Example, and returns the shards' paths. None appears until all are complete.

    An Example holds flat lists of int64, float32 or bytes. So booleans become 0 and 1, floats are rounded to
    float32, and arrays are flattened, with no record of their shape. Nested dicts get keys like "image/id",
    None leaves its key out, and a `RaggedTensor` becomes a feature list. What would lose more is refused.

    >>> folder = getfixture("tmp_path")
    >>> paths = tf.write_examples(({"n": n} for n in range(5)), folder / "train", num_shards=2)
    >>> [path.rpartition("/")[2] for path in paths]
    ['train-00000-of-00002.tfrecord', 'train-00001-of-00002.tfrecord']
    >>> [int(row["n"]) for row in tf.read_examples(paths)]
    [0, 1, 2, 3, 4]

    Args:
        rows: Any iterable of dicts, such as a `Dataset` that is not batched.
        prefix: A path or URL that the shards' names start with. Missing folders are made.
        num_shards: How many files share the rows, in order.
        compression_type: "GZIP", "ZLIB", or None for plain files.
    """
    compression = TFRecordOptions.get_compression_type_string(compression_type)
    prefix, num_shards = files.as_path(prefix), operator.index(num_shards)
    if not 1 <= num_shards <= _MOST_SHARDS:
        raise ValueError(f"num_shards must be from 1 to {_MOST_SHARDS}, but got {num_shards}")
    if not os.path.basename(prefix):
        raise ValueError(f"prefix must end in the start of a file name, such as {prefix + 'train'!r}")
    if isinstance(rows, Mapping):
        raise TypeError("rows must be an iterable of dicts. For a dict of columns, use Dataset.from_tensor_slices.")
    if isinstance(rows, Dataset) and rows.cardinality() == INFINITE_CARDINALITY:
        raise ValueError("the dataset is infinite. Use take() to end it.")
    paths = [f"{prefix}-{n:05}-of-{num_shards:05}.tfrecord{_SUFFIXES[compression]}" for n in range(num_shards)]
    _refuse_other_shards(prefix, paths)
    if files.is_local(prefix):  # Object stores have no folders.
        files.make_folders(os.path.dirname(prefix))
    remove_abandoned(prefix)
    partials, published = list(map(partial_path, paths)), 0
    try:
        with _counted(rows, prefix, num_shards) as (records, count):
            for number, partial in enumerate(partials):
                share = count // num_shards + (number < count % num_shards)
                with TFRecordWriter(partial, compression_type) as writer:
                    for record in itertools.islice(records, share if number < num_shards - 1 else None):
                        writer.write(record)
        for partial, path in zip(partials, paths):
            files.rename(partial, path)
            published += 1
    except BaseException:
        for path in paths[:published] + partials[published:]:
            with contextlib.suppress(OpError):
                files.remove(path)
        raise
    return paths


def _refuse_other_shards(prefix: str, paths: list[str]) -> None:
    try:
        names = files.list_folder(files.beside(prefix, "") or ".")
    except NotFoundError:
        return
    is_shard = re.compile(re.escape(os.path.basename(prefix)) + r"-\d{5}-of-\d{5}\.tfrecord(\.gz|\.zlib)?").fullmatch
    if others := set(filter(is_shard, names)) - set(map(os.path.basename, paths)):
        raise AlreadyExistsError(
            f"{files.beside(prefix, min(others))} is from another set of shards, and would be read along with the new "
            "ones. Delete that set, or choose another prefix."
        )


@contextlib.contextmanager
def _counted(rows: Any, prefix: str, num_shards: int) -> Iterator[tuple[Iterator[bytes], int]]:
    """The encoded rows and, for several shards, their number. Rows with no `len` go through a temporary file."""
    records = map(RowEncoder().encode, rows)
    count = 0 if num_shards == 1 else operator.length_hint(rows, -1)
    if count >= 0:
        yield records, count
        return
    count, path = 0, partial_path(prefix if files.is_local(prefix) else os.path.join(tempfile.gettempdir(), "rows"))
    try:
        with TFRecordWriter(path) as writer:
            for record in records:
                writer.write(record)
                count += 1
        with contextlib.closing(tf_record_iterator(path, "")) as spooled:  # type: ignore[type-var]
            yield spooled, count
    finally:
        files.remove(path)
