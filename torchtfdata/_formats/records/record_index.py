"""Records as positions: finding them, counting them, and reading them in any order."""

from __future__ import annotations

import array
import collections
import io
import itertools
import os
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files, partials
from torchtfdata._formats.filesystems.file_errors import translate, translated
from torchtfdata._formats.records import damage, framing, index_store, tfrecord
from torchtfdata._formats.records.framing import FRAME_BYTES, HEADER_BYTES
from torchtfdata._formats.records.index_store import Index
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.errors import OpError
from torchtfdata._values.strings import StringArray

RUN_RECORDS = 1 << 16
_FIRST_RUN_BYTES = 1 << 24
_SCAN_BYTES = 1 << 18
_LARGE_RECORD_BYTES = 1 << 14  # From here on, a read for each header costs less than reading everything.
_SCAN_THREADS = 16
_BLOCK_BYTES, _BLOCK_DEMAND, _KEPT_BLOCKS = 1 << 19, 40, 64
_block_ages: collections.deque[tuple[weakref.ref[RecordRun], int]] = collections.deque()


class RecordRun:
    """Consecutive records of a plain local file: record `first + i` lies from `bounds[i]` to `bounds[i + 1]`."""

    __slots__ = ("__weakref__", "blocks", "bounds", "first", "path", "stamp")

    def __init__(self, path: str, first: int, bounds: np.ndarray, stamp: os.stat_result | None = None) -> None:
        self.path, self.stamp = path, stamp
        self.first = first
        self.bounds = bounds
        self.blocks: dict[int, bytes] = {}  # By offset; see _held_blocks.

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordRun, (self.path, self.first, self.bounds, self.stamp)

    def __len__(self) -> int:
        return len(self.bounds) - 1


def record_runs(path: Any) -> Iterator[RecordRun]:
    """Yields the records of a plain local file as runs, none empty; at damage, the good ones and then an error.

    The file is scanned as the runs are asked for, unless its index is known. The runs are the same either way.
    """
    path = files.as_path(path)
    stamp, fingerprint = files.stamp(path), files.fingerprint(path)
    pieces = index_store.known_ends(path, fingerprint)
    pieces = pieces or index_store.remembering(path, fingerprint, _scanned(path, stamp))
    bounds, first, failure = np.zeros(1, np.int64), 0, None
    for byte_limit in _byte_limits():
        try:
            while len(bounds) <= RUN_RECORDS and bounds[-1] < bounds[0] + byte_limit:
                bounds = np.concatenate([bounds, next(pieces)])
        except StopIteration:
            pass
        except OpError as error:
            failure = error
        window = bounds[: min(np.searchsorted(bounds, bounds[0] + byte_limit), RUN_RECORDS) + 1]
        if len(window) == 1:
            break
        yield RecordRun(path, first, window, stamp)
        first, bounds = first + len(window) - 1, bounds[len(window) - 1 :]
    if failure is not None:
        raise failure


def _byte_limits() -> Iterator[int]:
    """Of successive runs. The first is small, so that reading starts soon."""
    return (_FIRST_RUN_BYTES << 2 * min(run, 13) for run in itertools.count())


def _scanned(path: str, stamp: os.stat_result | None) -> Iterator[np.ndarray]:
    """Where a file's records end, about a run at a time. The file is not kept open in between."""
    records, position, size = 0, 0, None
    for byte_limit in _byte_limits():
        bounds = array.array("q", [position])
        with translated(path), tfrecord.open_records(path) as file:
            size = files.size_of(file) if size is None else size
            failure = _scan(file, path, size, bounds, records, position + byte_limit)
        files.check_unchanged(path, stamp)
        if len(bounds) > 1:
            yield np.array(bounds)[1:]
        if failure is not None:
            raise failure
        records, position = records + len(bounds) - 1, bounds[-1]
        if position == size:
            return


def _scan(file: Any, path: str, size: int, bounds: array.array[int], first: int, offset: int) -> OpError | None:
    """Extends `bounds`, which begin at record `first`, until they cover a run, `offset` or the file, or meet damage."""
    while len(bounds) <= RUN_RECORDS and (position := bounds[-1]) < min(offset, size):
        recent = min(len(bounds) - 1, 16)
        large = position - bounds[-1 - recent] >= _LARGE_RECORD_BYTES * recent
        ends = framing.walk(files.read_at(file, position, HEADER_BYTES if large else _SCAN_BYTES), position, size)
        if not ends:
            head, remaining = (
                files.read_at(file, position, damage.HEAD_BYTES),
                min(size, files.size_of(file)) - position,
            )
            return damage.bad_record(path, first + len(bounds) - 1, position, head, remaining)
        bounds.extend(ends)
    return None


def read_records(
    runs: Sequence[RecordRun], which: np.ndarray, index: np.ndarray
) -> tuple[StringArray, dict[int, OpError]]:
    """Reads and verifies records into one buffer: row `i` is record `index[i]` of `runs[which[i]]`.

    Also returns the error of each row that could not be read. Such rows are empty.
    """
    count = len(index)
    if not count:
        return StringArray.full([0]), {}
    order = _order_of(np.asarray(which, np.int64) * (int(index.max()) + 1) + index)
    which, index = which[order], index[order]
    cuts = [0, *(np.flatnonzero(which[1:] != which[:-1]) + 1).tolist(), count]
    groups = [(runs[which[a]], a, b) for a, b in itertools.pairwise(cuts)]
    offsets, sizes = np.empty((2, count), np.int64)
    for run, a, b in groups:
        offsets[a:b], sizes[a:b] = run.bounds[index[a:b]], run.bounds[1:][index[a:b]]
    sizes -= offsets
    places = splits_of(sizes)
    data = np.empty(places[-1], np.uint8)
    failures: dict[int, OpError] = {}
    for run, a, b in groups:
        try:
            with io.FileIO(run.path) as file:
                scattered = index[b - 1] - index[a] > 2 * (b - a)
                held = _held_blocks(file, run, offsets[a:b] if scattered else offsets[:0])
                for bad in framing.read_frames(file, offsets[a:b], sizes[a:b], held, data[places[a] : places[b]]):
                    failures[int(order[a + bad])] = _explain(file, run, int(index[a + bad]))
                files.check_unchanged(run.path, run.stamp, file.fileno())
        except OpError as error:
            failures.update((row, error) for row in order[a:b].tolist())
        except OSError as error:
            failures.update((row, translate(error, run.path)) for row in order[a:b].tolist())
    starts, lengths = np.empty((2, count), np.int64)
    starts[order], lengths[order] = places[:-1] + HEADER_BYTES, sizes - FRAME_BYTES
    if failures:
        lengths[list(failures)] = 0
    return StringArray(data, starts, lengths), dict(sorted(failures.items()))


def _order_of(keys: np.ndarray) -> np.ndarray:
    """`argsort`, which NumPy does several times more slowly than it sorts keys with their places in the low bits."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return keys.argsort()
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def _held_blocks(file: io.FileIO, run: RecordRun, offsets: np.ndarray) -> framing.Blocks:
    """The run's blocks in memory, after adding those in which many of `offsets` lie.

    A shuffle takes a block's records over many batches. Where one batch takes so many that reading the whole
    block costs no more than reading them, keeping it saves a system call for each of the rest.
    """
    if len(offsets) >= _BLOCK_DEMAND:
        numbers = offsets // _BLOCK_BYTES
        popular = numbers[_BLOCK_DEMAND - 1 :][numbers[_BLOCK_DEMAND - 1 :] == numbers[: 1 - _BLOCK_DEMAND]]
        starts = popular[np.diff(popular, prepend=-1) > 0] * _BLOCK_BYTES
        for start in [start for start in starts.tolist() if start not in run.blocks][-_KEPT_BLOCKS:]:
            file.seek(start)
            run.blocks[start] = file.read(_BLOCK_BYTES)
            _block_ages.append((weakref.ref(run), start))
            if len(_block_ages) > _KEPT_BLOCKS:
                reference, oldest = _block_ages.popleft()
                if (owner := reference()) is not None:
                    owner.blocks.pop(oldest, None)
    return tuple(sorted(run.blocks.copy().items()))


def _explain(file: io.FileIO, run: RecordRun, record: int) -> OpError:
    start, end = run.bounds[record : record + 2].tolist()
    remaining = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    head = file.read(damage.HEAD_BYTES)
    return damage.bad_record(run.path, run.first + record, start, head, remaining, indexed=end - start)


def known_count(path: Any, compression: str | None) -> int | None:
    """The number of records in a file, if that is known without a scan."""
    path = files.as_path(path)
    try:
        index = _known(path, files.fingerprint(path), compression)
    except OpError:  # Whoever reads the file reports it.
        return None
    return None if index is None else index.records


def count_records(paths: Sequence[Any], compression: str | None) -> list[int]:
    """The number of records in each file. Files that are not known yet are scanned, in parallel and once per user."""

    def count(path: str) -> int:
        return _index_of(path, compression).records

    names = [files.as_path(path) for path in paths]
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 2:
        return [count(name) for name in names]
    pool = ThreadPoolExecutor(_SCAN_THREADS, "torchtfdata-count")
    try:
        counts = dict(zip(distinct, pool.map(count, distinct)))
    finally:
        pool.shutdown(cancel_futures=True)
    return [counts[name] for name in names]


def write_index(path: Any) -> str:
    """Scans a file and writes its index beside it, so that no reader of any copy has to. Returns the index's path."""
    path = files.as_path(path)
    with tfrecord.open_records(path) as file:
        identity = files.content_mark(file)
    encoded = index_store.encode(_build(path, None), identity)
    with partials.atomic_write(index_store.own_index_path(path)) as file:
        file.write(encoded)
    return index_store.own_index_path(path)


def _known(path: str, fingerprint: str, compression: str | None) -> Index | None:
    index = index_store.find(path, fingerprint, with_bounds=False)
    return index if index is not None and compression in (None, index.compression) else None


def _index_of(path: str, compression: str | None) -> Index:
    fingerprint = files.fingerprint(path)
    index = _known(path, fingerprint, compression)
    if index is None:
        with index_store.scan_lock(path):
            index = _known(path, fingerprint, compression)
            if index is None and compression is None:
                compression = tfrecord.detect_compression(path)
            if index is None and not compression and files.is_local(path):
                pieces = index_store.remembering(path, fingerprint, _scanned(path, files.stamp(path)))
                index = Index("", sum(map(len, pieces)), None)
            elif index is None:
                index = _build(path, compression)
                index_store.remember(path, fingerprint, index)
    return index


def _build(path: str, compression: str | None) -> Index:
    if compression is None:
        compression = tfrecord.detect_compression(path)
    if compression:
        return Index(compression, sum(map(len, tfrecord.stream_records(path, compression))), None)
    if not files.is_local(path):
        lengths = array.array("q")
        for records in tfrecord.stream_records(path, ""):
            lengths.extend(map(len, records))
        return Index("", len(lengths), splits_of(np.array(lengths) + FRAME_BYTES))
    bounds = np.concatenate([np.zeros(1, np.int64), *_scanned(path, files.stamp(path))])
    return Index("", len(bounds) - 1, bounds)
