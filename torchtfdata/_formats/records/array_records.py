"""ArrayRecord files, through the `array_record` package."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records.damage import RIEGELI_MAGIC
from torchtfdata._values.errors import DataLossError, OpError, UnimplementedError

_OPEN_FILES = 128
_FEWEST_IN_A_READ = 64
_WITHOUT_THREADS = "readahead_buffer_size:0,max_parallelism:0"  # The package's pool does not survive a fork.


def is_array_record(path: str) -> bool:
    """Whether a local file begins as one."""
    if not (files.is_local(path) and os.path.isfile(path)):
        return False
    with contextlib.suppress(OpError), files.open_file(path) as file:  # Reading reports it.
        return bool(files.read_at(file, 0, len(RIEGELI_MAGIC)) == RIEGELI_MAGIC)
    return False


@functools.lru_cache(_OPEN_FILES)
def _opened(path: str, fingerprint: str, process: int) -> tuple[Any, threading.Lock]:
    try:
        from array_record.python.array_record_module import ArrayRecordReader
    except ImportError as error:
        raise ImportError(f"{path} is an ArrayRecord file: pip install 'torchtfdata[array_record]'") from error
    reader = ArrayRecordReader(path, _WITHOUT_THREADS, file_reader_buffer_size=1 << 15)
    if not reader.ok():  # It would pass for an empty file.
        raise RuntimeError("its index is missing or damaged, as when a file is cut short")
    return reader, threading.Lock()


class ArrayRecords:
    """One file as it is now. Its records are compressed in groups, and reading one unpacks all of its group."""

    def __init__(self, path: str) -> None:
        if not files.is_local(path):
            raise UnimplementedError(f"{path}: ArrayRecord files are read only from a local disk. Copy or mount it.")
        self.path, self._stamp, self._fingerprint = path, files.stamp(path), files.fingerprint(path)
        with self._reader() as reader:
            self.count: int = reader.num_records()
            group = re.search(r"group_size:(\d+)", reader.writer_options_string() or "")
        self.group_size = int(group[1]) if group else 1

    @contextlib.contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            reader, lock = _opened(os.path.abspath(self.path), self._fingerprint, os.getpid())
            with lock:
                yield reader
        except (RuntimeError, IndexError) as error:
            _opened.cache_clear()  # A reader that has failed fails for every record.
            files.check_unchanged(self.path, self._stamp)
            raise DataLossError(
                f"{self.path} cannot be read as an ArrayRecord file: {error}. Write or copy it again."
            ) from None
        files.check_unchanged(self.path, self._stamp)

    def read(self, numbers: Sequence[int]) -> list[bytes]:
        with self._reader() as reader:
            return list(reader.read(numbers))

    def stream(self, start: int = 0, stop: int | None = None) -> Iterator[list[bytes]]:
        """Yields the records in order, in lists that end where a group does."""
        step, stop = max(self.group_size, _FEWEST_IN_A_READ), self.count if stop is None else min(stop, self.count)
        while start < stop:
            records = self.read(range(start, min(start - start % step + step, stop)))
            yield records
            start += len(records)
