"""Files of records that all have one size, between a header and a footer."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.records.tfrecord import open_records
from torchtfdata._formats.text import pieces as text
from torchtfdata._values.errors import DataLossError, InvalidArgumentError


@dataclasses.dataclass(frozen=True)
class FixedLayout:
    record_bytes: int
    header_bytes: int
    footer_bytes: int

    def count(self, path: str) -> int:
        """The number of records in a plain file."""
        with translated(path), open_records(path) as file:
            size = files.size_of(file)
            if misfit := self._misfit(path, size):
                found = text.compression_of(files.read_at(file, 0, text.READ_BYTES))
                advice = f' Also, it seems to be compressed. Pass compression_type="{found}".' if found else ""
                raise InvalidArgumentError(misfit + advice)
        return (size - self.header_bytes - self.footer_bytes) // self.record_bytes

    def _misfit(self, path: str, size: int) -> str | None:
        body = size - self.header_bytes - self.footer_bytes
        if body >= 0 and not body % self.record_bytes:
            return None
        left = "too few for" if body < 0 else f"which leaves {body % self.record_bytes} over with"
        return (
            f"{path} holds {size} bytes, {left} header_bytes={self.header_bytes}, footer_bytes={self.footer_bytes} "
            f"and record_bytes={self.record_bytes}. One of these is wrong, or the file is cut short."
        )

    def read(self, path: str, numbers: np.ndarray) -> bytes:
        """Some records of a plain file, end to end. Consecutive ones take one read."""
        edges = [0, *(np.flatnonzero(np.diff(numbers) != 1) + 1).tolist(), len(numbers)]
        offsets = (self.header_bytes + numbers.astype(np.int64) * self.record_bytes).tolist()
        with translated(path), files.open_file(path) as file:
            runs = [files.read_at(file, offsets[a], (b - a) * self.record_bytes) for a, b in itertools.pairwise(edges)]
        if sum(map(len, runs)) != len(numbers) * self.record_bytes:
            raise DataLossError(f"{path} has become shorter while it was being read.")
        return b"".join(runs)

    def stream_plain(self, path: str, start: int, stop: int | None, buffer_size: int | None) -> Iterator[bytes]:
        """Runs of whole records from number `start` on."""
        count, step = self.count(path), max(text.read_size(buffer_size) // self.record_bytes, 1)
        stop = count if stop is None else min(stop, count)
        with translated(path), files.open_file(path) as file:
            file.seek(self.header_bytes + min(start, stop) * self.record_bytes)
            for first in range(start, stop, step):
                yield _exactly(file, min(step, stop - first) * self.record_bytes, path)

    def stream_compressed(self, path: str, compression: str, buffer_size: int | None) -> Iterator[bytes]:
        """Runs of whole records. The size is known only at the end, so a misfit is reported there."""
        held, size = bytearray(), 0
        for data in text.read_content(path, compression, buffer_size):
            held += data[max(self.header_bytes - size, 0) :]
            size += len(data)
            if (whole := (len(held) - self.footer_bytes) // self.record_bytes * self.record_bytes) > 0:
                yield bytes(held[:whole])
                del held[:whole]
        if misfit := self._misfit(f"the content of {path}", size):
            raise DataLossError(misfit)


def _exactly(file: Any, size: int, path: str) -> bytes:
    if len(data := file.read(size)) != size:
        raise DataLossError(f"{path} has become shorter while it was being read.")
    return data
