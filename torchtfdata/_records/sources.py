"""All that `write_examples` takes for rows, as chunks."""

from __future__ import annotations

import functools
import operator
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._records import pools
from torchtfdata._records.chunks import CHUNK_BYTES, CHUNK_ROWS, Chunk, chunk_of, held_rows
from torchtfdata._values.draws import fold
from torchtfdata.data import INFINITE_CARDINALITY, Dataset

_FIRST_ROWS = 8
_TASKS_FOR_EACH_WORKER = 16


class Source(NamedTuple):
    """`size` is the number of rows, if that is known."""

    chunks: Iterator[Chunk]
    size: int | None


def source_of(rows: Any, workers: int, on: Any) -> Source:
    if isinstance(rows, Source):
        return rows
    if isinstance(rows, Mapping):
        raise TypeError(
            "rows must be an iterable of dicts. For a dict of columns, use Dataset.from_tensor_slices or a DataFrame; "
            "of a dict of splits, pass one."
        )
    if isinstance(rows, Dataset) and rows.cardinality() == INFINITE_CARDINALITY:
        raise ValueError("the dataset is infinite. Use take() to end it.")
    count = operator.length_hint(rows, -1)
    return Source(_chunks(rows, workers, on), None if count < 0 else count)


def _is(rows: Any, module: str, name: str) -> bool:
    """Imports nothing: whoever has such an object has its module."""
    return module in sys.modules and isinstance(rows, getattr(sys.modules[module], name, ()))


def _chunks(rows: Any, workers: int, on: Any) -> Iterator[Chunk]:
    if isinstance(rows, Dataset):
        return _of_iterable(rows.workers(workers, on, persistent_workers=False) if workers else rows, 0, None)
    if _is(rows, "pandas", "DataFrame"):
        from torchtfdata._records.data_frames import chunks_of_frame

        return chunks_of_frame(rows, functools.partial(_of_iterable, workers=workers, on=on))
    is_hugging_face = _is(rows, "datasets", "Dataset") and hasattr(rows, "with_format")  # Projects use that name too.
    if rows.format["type"] != "custom" if is_hugging_face else hasattr(rows, "__arrow_c_stream__"):
        from torchtfdata._records import tables

        return tables.chunks_of_batches(
            (tables.batches_of_hugging_face if is_hugging_face else tables.batches_of_stream)(rows)
        )
    # Where items are fetched by number, workers do that too. Ray would copy a whole list to each of them.
    is_indexed = hasattr(rows, "__len__") and hasattr(rows, "__getitem__") and not isinstance(rows, Iterable)
    if is_indexed or (workers and (is_hugging_face or (isinstance(rows, (list, tuple)) and on is None))):
        return _of_indexable(rows, workers, on)
    if not (isinstance(rows, Iterable) or hasattr(rows, "__getitem__")):
        raise TypeError(f"rows must be a table or an iterable of dicts, but got a {type(rows).__name__}")
    return _of_iterable(rows, workers, on)


def _of_iterable(rows: Iterable[Any], workers: int, on: Any) -> Iterator[Chunk]:
    return pools.results(chunk_of, held_rows(rows), workers, on)


def _of_indexable(rows: Any, workers: int, on: Any) -> Iterator[Chunk]:
    count = len(rows)
    if not workers:
        yield from _of_iterable(map(rows.__getitem__, range(count)), 0, None)
        return
    first = _fetched(rows, None, 0, min(count, _FIRST_ROWS))
    yield from first
    size = sum(column.bytes_held for chunk in first for column in chunk.columns.values())
    step = max(
        1, min(CHUNK_ROWS, CHUNK_BYTES * _FIRST_ROWS // max(size, 1), count // (workers * _TASKS_FOR_EACH_WORKER))
    )
    tasks = ((start, min(start + step, count)) for start in range(_FIRST_ROWS, count, step))
    for chunks in pools.results(functools.partial(_fetched, rows, Seed().value), tasks, workers, on):
        yield from chunks


def _fetched(rows: Any, seed: int | None, first: int, stop: int) -> list[Chunk]:
    if seed is not None:  # Forks would all draw the same numbers.
        random.seed(key := fold(seed, first) >> 2)
        torch.manual_seed(key)
        np.random.seed(divmod(key, 2**32))
    return [chunk_of(*held) for held in held_rows(map(rows.__getitem__, range(first, stop)), first)]
