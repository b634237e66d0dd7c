"""The record counts of many local files, from the headers of the indexes beside them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records import index_store

_TIMED, _THREADS = 8, 16
_NETWORK_SECONDS = 5e-4  # For one file. Threads hide a mount's latency, but triple the time on a local disk.


def indexed_counts(paths: Sequence[str], compression: str | None) -> list[int]:
    """-1 for a file that is remote, or has no index that was made for it."""
    counts, seconds = [], []
    for path in paths[:_TIMED]:
        began = time.perf_counter()
        counts.append(_count(path, compression))
        seconds.append(time.perf_counter() - began)
    with ThreadPoolExecutor(_THREADS, "torchtfdata-count") as pool:
        each = pool.map if min(seconds, default=0) > _NETWORK_SECONDS else map
        return [*counts, *each(lambda path: _count(path, compression), paths[_TIMED:])]  # type: ignore[operator]


def _count(path: str, compression: str | None) -> int:
    if not files.is_local(path):
        return -1
    try:
        # Given a buffer's size, `open` need not ask whether the file is a terminal.
        with open(index_store.own_index_path(path), "rb", 64) as header, open(path, "rb", 64) as data:
            index = index_store.decode(header, files.content_mark(data), with_bounds=False)
    except OSError:
        return -1
    return index.records if index is not None and compression in (None, index.compression) else -1
