"""Datasets that read files."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.interleaving import DEFAULT_CYCLE, Files
from torchtfdata._pipeline.stages.records import RecordFile
from torchtfdata._pipeline.stages.sources import FileNames
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, as_int, convert
from torchtfdata._values.specs import TensorSpec
from torchtfdata.data.arguments import parallelism
from torchtfdata.data.dataset import Dataset

STRINGS = TensorSpec((), dtypes.string)


def files_stage(
    filenames: Any, reader: Callable[[str], Stage], spec: Any, label: str, num_parallel_reads: Any, name: str | None
) -> Stage:
    """The elements of each file in turn, or of `num_parallel_reads` files interleaved."""
    if isinstance(filenames, Dataset):
        names = filenames._stage
        if names.spec_is_free and not STRINGS.is_compatible_with(names.spec):
            raise TypeError(f"a dataset of file names must hold scalar strings, but holds {names.spec}")
    else:
        names = FileNames(convert(filenames, dtypes.string).reshape(-1))
    reads = parallelism(num_parallel_reads or None, "num_parallel_reads")
    cycle = DEFAULT_CYCLE if reads == AUTOTUNE else reads or 1
    return Files(names, Seed(), cycle, 1, True, reader, spec, label, name=name)


def compression_argument(compression_type: Any) -> str | None:
    if compression_type is None:
        return None
    compression = as_bytes(compression_type).decode()
    files.check_compression(compression)
    return compression


class TFRecordDataset(Dataset):
    """The records of TFRecord files, as scalar strings. Both checksums of each record are verified.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "words.tfrecord")
    >>> with tf.io.TFRecordWriter(path, "GZIP") as writer:
    ...     writer.write(b"hello")
    >>> list(tf.data.TFRecordDataset(path))
    [b'hello']

    Args:
        filenames: A path or URL, several, or a dataset of them.
        compression_type: "GZIP", "ZLIB", or "" for plain. By default it is recognised.
        buffer_size: Bytes to read at a time from compressed and remote files.
        num_parallel_reads: How many files to interleave, a record at a time; 8 for `AUTOTUNE`.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        size = None if buffer_size is None else as_int(buffer_size)
        reader = functools.partial(RecordFile, compression=compression_argument(compression_type), buffer_size=size)
        super().__init__(files_stage(filenames, reader, STRINGS, "TFRecord", num_parallel_reads, name))
