"""A set of shards: written under hidden names, and renamed once all are complete."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torchtfdata._formats.filesystems import files, partials
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.records import contents, tfrecord
from torchtfdata._formats.records.serializing import Frames
from torchtfdata._records.description import description_in, first_record
from torchtfdata._values.errors import AlreadyExistsError, NotFoundError, OpError

_SUFFIXES = {"": "", "GZIP": ".gz", "ZLIB": ".zlib"}
_OWN_PREFIX = "Give each process a prefix of its own, such as f'train-rank{rank}', or write from only one."


class ShardSet:
    """`rank` is this process's, with the world's size, if it is one of several. Leaving the block clears up.

    Attributes:
        notes: For each hidden file, the description in its first record; None if it has no record.
    """

    def __init__(self, prefix: str, number: int, compression: str, rank: tuple[int, int] | None) -> None:
        self.paths = [f"{prefix}-{n:05}-of-{number:05}.tfrecord{_SUFFIXES[compression]}" for n in range(number)]
        self.notes: dict[str, bytes | None] = {}
        self._prefix, self._compression = prefix, compression
        self._unfinished: set[str] = set()
        self._replaced = self._existing()
        if rank is not None:
            self._refuse_another_rank(rank)

    def __enter__(self) -> ShardSet:
        if files.is_local(self._prefix):  # Object stores have no folders.
            files.make_folders(os.path.dirname(self._prefix))
        partials.remove_abandoned(self._prefix)
        return self

    def __exit__(self, *error: object) -> None:
        for path in self._unfinished:
            with contextlib.suppress(OpError):
                files.remove(path)

    def _existing(self) -> dict[str, str]:
        """The fingerprints of the shards that are there now."""
        try:
            names = files.list_folder(files.beside(self._prefix, "") or ".")
        except NotFoundError:
            return {}
        pattern = re.escape(os.path.basename(self._prefix)) + r"-\d{5}-of-\d{5}\.tfrecord(\.gz|\.zlib)?"
        found = {files.beside(self._prefix, name) for name in names if re.fullmatch(pattern, name)}
        if others := found - set(self.paths):
            raise AlreadyExistsError(
                f"{min(others)} is from another set of shards, and would be read along with the new "
                "ones. Delete that set, or choose another prefix."
            )
        return {path: files.fingerprint(path) for path in sorted(found)[:1]}  # Every writer replaces the first.

    def _refuse_another_rank(self, rank: tuple[int, int]) -> None:
        for path in self._replaced:
            theirs = None
            with contextlib.suppress(OpError):  # What cannot be read is no rank's finished work.
                description = description_in(first_record(path) or b"", path)
                theirs = description and description.rank
            if theirs and theirs != rank and theirs[1] == rank[1]:
                raise AlreadyExistsError(
                    f"{path} holds the rows of rank {theirs[0]}, which rank {rank[0]} would replace. {_OWN_PREFIX}"
                )

    def write(
        self, stream: Iterable[Frames], count: int, note: Callable[[], bytes], compressor: Callable[[], Any]
    ) -> None:
        """Divides about `count` records evenly, in order. The last shard takes all that are left."""
        stream, held, notes = iter(stream), Frames.of([]), dict[str, bytes | None]()
        for number, path in enumerate(self.paths):
            share = count // len(self.paths) + (number < count % len(self.paths))
            left = None if path == self.paths[-1] else share
            self._unfinished.add(partial := partials.partial_path(path))
            notes[partial] = None
            with contextlib.closing(_Output(partial, compressor())) as output:
                while left != 0 and (held := held or next(stream, None)) is not None:  # type: ignore[assignment]
                    own, held = held.part(0, left), held.part(len(held) if left is None else left)
                    left = left and left - len(own)
                    if own and notes[partial] is None:
                        notes[partial] = text = note()
                        output.write(Frames.of([own.part(0, 1).records()[0] + contents.note_field(text)]))
                        own = own.part(1)
                    output.write(own)
        self.notes = notes

    def taken_back(self) -> Iterator[Frames]:
        """What has been written, with no descriptions. Each file is deleted once it has been read."""
        for partial, note in list(self.notes.items()):
            size = len(contents.note_field(note or b""))
            for records in tfrecord.stream_records(partial, self._compression):
                records[0], size = records[0][: len(records[0]) - size], 0
                yield Frames.of(records)
            files.remove(partial)
            self._unfinished.remove(partial)

    def publish(self) -> None:
        with partials.rivals(self._prefix) as rivals:
            if rivals or self._existing() != self._replaced:
                sign = f" If none is running, delete {rivals[0]}." if rivals else ""
                raise AlreadyExistsError(
                    f"another process has written {self.paths[0]} meanwhile, and its rows would be lost. "
                    f"{_OWN_PREFIX}{sign}"
                )
            for partial, path in zip(self.notes, self.paths):
                files.rename(partial, path)
                self._unfinished ^= {partial, path}
        self._unfinished -= set(self.paths)


class _Output:
    def __init__(self, path: str, compressor: Any) -> None:
        self._path, self._compressor, self._file = path, compressor, files.open_file(path, "wb")

    def write(self, frames: Frames) -> None:
        with translated(self._path):
            self._file.write(self._compressor.compress(frames.data.data) if self._compressor else frames.data.data)

    def close(self) -> None:
        with translated(self._path), self._file:
            if self._compressor:
                self._file.write(self._compressor.flush())
