"""`write_examples`."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
import torch
import tqdm

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.deflating import ThreadedCompressor
from torchtfdata._formats.records.serializing import Frames
from torchtfdata._ops.io.records import TFRecordOptions, compressor_for
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.engine.ranks import Distribute
from torchtfdata._records.description import Description
from torchtfdata._records.encoding import Encoder
from torchtfdata._records.shards import ShardSet
from torchtfdata._records.sources import source_of
from torchtfdata._records.spooling import Spool, shuffled
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.draws import process_rank
from torchtfdata._values.memory import keep_freed_memory
from torchtfdata.data import Dataset

_MOST_SHARDS = 99_999
_QUIET_SECONDS = 0.5


@has_effects
def write_examples(
    rows: Any,
    prefix: Any,
    num_shards: int = 1,
    compression_type: Any = None,
    *,
    workers: int = 0,
    on: Literal["ray"] | None = None,
    shuffle: bool = False,
    seed: int | None = None,
) -> list[str]:
    """Writes each row as an Example, and returns the shards' paths. None appears until all are complete.

    `read_examples` gives back the dtypes and shapes. A Python float becomes float32, unless that would change the
    whole part of some value of its key. Nested dicts get keys like "image/id", None is a missing value, dates come back
    as int64 in their unit, and a Pillow picture as its file. What cannot be kept is refused, by key and row.

    >>> import tempfile
    >>> rows = [{"n": n, "pixels": np.full((2, 3), n, np.uint8)} for n in range(5)]
    >>> paths = tf.write_examples(rows, tempfile.mkdtemp() + "/train", num_shards=2)
    >>> [path.rpartition("/")[2] for path in paths]
    ['train-00000-of-00002.tfrecord', 'train-00001-of-00002.tfrecord']
    >>> list(tf.read_examples(paths))[4]["pixels"]
    tensor([[4, 4, 4],
            [4, 4, 4]], dtype=torch.uint8)

    Args:
        rows: An iterable of dicts, a `Dataset` that is not batched, a map-style torch dataset, a DataFrame, an Arrow
            table or a Hugging Face dataset.
        prefix: A path or URL that the shards' names start with. Missing folders are made.
        num_shards: How many files share the rows, in order.
        compression_type: "GZIP", "ZLIB", or None for plain files.
        workers: How many processes fetch and encode rows, and how many threads compress them.
        on: "ray" runs the workers on the Ray cluster that this process has joined. This process writes the files.
        shuffle: Mixes all the rows, across the shards, by way of temporary files.
        seed: For the shuffle, as in `Dataset.shuffle`.
    """
    compression = TFRecordOptions.get_compression_type_string(compression_type)
    prefix, num_shards, workers = files.as_path(prefix), operator.index(num_shards), operator.index(workers)
    _check_arguments(prefix, num_shards, workers, on, shuffle, seed)
    keep_freed_memory()
    compressor: Callable[[], Any] = functools.partial(compressor_for, compression_type)
    if compression and workers > 1 and not isinstance(compression_type, TFRecordOptions):
        compressor = functools.partial(ThreadedCompressor, compression, workers)
    (chunks, count), rank = source_of(rows, workers, on), _rank_of(rows)
    scratch = (os.path.dirname(prefix) or ".") if files.is_local(prefix) else tempfile.gettempdir()
    with ShardSet(prefix, num_shards, compression, rank) as shards, contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.closing(chunks))  # type: ignore[type-var]
        encoder = Encoder(stack.enter_context(contextlib.closing(Spool(scratch))))

        def note() -> bytes:
            return Description(encoder.fields, rank).encode()

        def watched(label: str, stream: Iterator[Frames], total: int | None) -> Iterator[Frames]:
            return stack.enter_context(contextlib.closing(_with_progress(label, stream, total)))  # type: ignore[type-var]

        stream = watched("encode", map(encoder.encode, chunks), count)
        if shuffle or (count is None and num_shards > 1):
            spool, size = stack.enter_context(contextlib.closing(Spool[Frames](scratch))), 0
            for frames in stream:
                spool.add(frames)
                size += len(frames.data)
            stream = encoder.amended(spool.read())
            if shuffle:
                stream = shuffled(stream, encoder.count, size, scratch, np.random.default_rng(Seed(seed).value))
            shards.write(watched("write", stream, encoder.count), encoder.count, note, compressor)
        else:
            # Nearly always, the first rows tell all that the description says. If not, the shards are written again.
            shards.write(stream, count or 0, note, compressor)
            if encoder.late_keys or set(shards.notes.values()) - {note(), None}:
                stream = watched("write", encoder.amended(shards.taken_back()), encoder.count)
                shards.write(stream, encoder.count, note, compressor)
        shards.publish()
    return shards.paths


def _check_arguments(prefix: str, num_shards: int, workers: int, on: Any, shuffle: Any, seed: Any) -> None:
    if not 1 <= num_shards <= _MOST_SHARDS:
        raise ValueError(f"num_shards must be from 1 to {_MOST_SHARDS}, but got {num_shards}")
    if not os.path.basename(prefix):
        raise ValueError(f"prefix must end in the start of a file name, such as {prefix + 'train'!r}")
    if workers < 0:
        raise ValueError(f"the number of workers cannot be {workers}")
    if on not in (None, "ray") or (on and not workers):
        raise ValueError(f'on must be None, or "ray" with a number of workers, but got on={on!r} and workers={workers}')
    if not isinstance(shuffle, (bool, np.bool_)) or (seed is not None and not shuffle):
        raise ValueError(f"shuffle must be True or False, and a seed needs True, but got {shuffle!r} and seed={seed}")
    if seed is not None:
        operator.index(seed)


def _rank_of(rows: Any) -> tuple[int, int] | None:
    """This writer's number among several, and how many they are."""
    stages = rows._stage.walk() if isinstance(rows, Dataset) else ()
    if share := next((stage.share for stage in stages if isinstance(stage, Distribute)), None):
        rank, size = share.reader, share.readers
    elif torch.distributed.is_available() and torch.distributed.is_initialized():
        rank, size = process_rank(), torch.distributed.get_world_size()
    else:
        rank, size = process_rank(), int(os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_NTASKS") or 1)
    return (rank, size) if size > 1 else None


class _Bar(tqdm.tqdm):
    monitor_interval = 0  # No thread must be running when workers are forked.


def _with_progress(label: str, stream: Iterator[Frames], total: int | None) -> Iterator[Frames]:
    """The bar shows after half a second, on a terminal only."""
    with _Bar(None, label, total, leave=False, miniters=1, disable=None, unit=" rows", delay=_QUIET_SECONDS) as bar:
        for frames in stream:
            yield frames
            bar.update(len(frames))
