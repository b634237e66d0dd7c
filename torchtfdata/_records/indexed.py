"""`IndexedRecords`."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch.utils.data

import torchtfdata.data.collating  # noqa: F401  (It lets DataLoader batch strings.)
from torchtfdata._formats.filesystems.files import fingerprint, is_local, open_file, read_at, size_of
from torchtfdata._formats.records import damage, framing, index_store, record_index, tfrecord
from torchtfdata._formats.records.record_index import RecordRun
from torchtfdata._records.inputs import record_files
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.errors import FailedPreconditionError
from torchtfdata._values.strings import String

_THREADS = 16


class IndexedRecords(torch.utils.data.Dataset):
    """The records of plain TFRecord files by number: a map-style dataset, for samplers.

    Both checksums of a record are verified when it is read. The files are indexed now, and none stays open.

    >>> import pathlib, tempfile
    >>> paths = tf.write_examples([{"n": n} for n in range(10)], pathlib.Path(tempfile.mkdtemp(), "rows"), num_shards=3)
    >>> records = tf.IndexedRecords(paths)
    >>> len(records), tf.io.parse_single_example(records[-1], tf.infer_features(paths))
    (10, {'n': tensor(9)})

    Args:
        files: A file, pattern, folder or URL, or several.
    """

    def __init__(self, files: Any) -> None:
        paths = [os.path.abspath(path) if is_local(path) else path for path in record_files(files)]
        pool = ThreadPoolExecutor(_THREADS, "torchtfdata-index")
        try:
            self._runs = [run for runs in pool.map(_runs_of, paths) for run in runs]
        finally:
            pool.shutdown(cancel_futures=True)
        self._firsts = splits_of([len(run) for run in self._runs])
        self._remote = np.array([not is_local(run.path) for run in self._runs], bool)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: Any) -> String:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[Any]) -> list[String]:
        """Several records at once, which a DataLoader asks for by itself."""
        wanted, count = [operator.index(index) for index in indices], len(self)
        for index in wanted:
            if not -count <= index < count:
                raise IndexError(f"there is no record {index}: the files hold {count}")
        numbers = np.array(wanted, np.int64) % max(count, 1)
        which = self._firsts.searchsorted(numbers, "right") - 1
        within, remote = numbers - self._firsts[which], self._remote[which]
        local, failures = record_index.read_records(self._runs, which[~remote], within[~remote])
        if failures:
            raise next(iter(failures.values()))
        if not remote.any():
            return list(local)
        with ThreadPoolExecutor(_THREADS, "torchtfdata-fetch") as pool:
            fetched = pool.map(_fetch, [self._runs[run] for run in which[remote]], within[remote].tolist())
            sources = iter(local), fetched
            return [next(sources[is_remote]) for is_remote in remote.tolist()]


def _runs_of(path: str) -> list[RecordRun]:
    if compression := tfrecord.detect_compression(path):
        unpack = "gunzip it or " if compression == "GZIP" else ""
        raise FailedPreconditionError(
            f"{path} is compressed with {compression}, so its records can only be read in order. For a plain copy, "
            f"{unpack}run `torchtfdata verify FILE --salvage PLAIN`; or stream it with tf.data.TFRecordDataset."
        )
    if is_local(path):
        return list(record_index.record_runs(path))
    version = fingerprint(path)
    index = index_store.find(path, version, with_bounds=True)
    if index is None or index.bounds is None:
        sizes = [len(record) + framing.FRAME_BYTES for part in tfrecord.stream_records(path, "") for record in part]
        index = index_store.Index("", len(sizes), splits_of(sizes))
        index_store.remember(path, version, index)
    assert index.bounds is not None
    return [RecordRun(path, 0, index.bounds)]


def _fetch(run: RecordRun, number: int) -> String:
    start, end = run.bounds[number : number + 2].tolist()
    with open_file(run.path) as file:
        frame = read_at(file, start, end - start)
        records, used = framing.split(frame)
        if len(records) != 1 or used != end - start:
            head, remaining = frame[: damage.HEAD_BYTES], size_of(file) - start
            raise damage.bad_record(run.path, number, start, head, remaining, indexed=end - start)
    return String(records[0])
