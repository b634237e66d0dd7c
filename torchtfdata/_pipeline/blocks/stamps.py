"""What the files of a pass were when it started. One that is opened late must still be that."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Iterable
from typing import Any

from torchtfdata._formats.filesystems import files, remote, remote_stamps
from torchtfdata._pipeline.blocks.context import Context, Run
from torchtfdata._values.errors import OpError
from torchtfdata._values.strings import StringArray

_MOST_STAMPED = 1 << 16


class Stamps:
    """One for each run.

    Attributes:
        is_selective: The reader is one of many, and stamps no local files but those that it has been given to read.
    """

    def __init__(self) -> None:
        self._began, self._lock = time.monotonic(), threading.Lock()
        self.is_selective = False
        self._known: dict[str, Any] = {}
        self._seen: set[object] = set()
        self._columns: list[StringArray] = []
        self._candidates: list[dict[bytes, None]] = []

    @staticmethod
    def of(run: Run) -> Stamps:
        return run.memos.get(Stamps) or run.memos.setdefault(Stamps, Stamps())

    def note(self, source: object, strings: list[StringArray], are_paths: bool) -> None:
        """Local paths are stamped now. Requests are made only once one of the strings is opened or counted."""
        with self._lock:
            if source not in self._seen:
                self._seen.add(source)
                for column in (column for column in strings if column.ndim == 1 and len(column) <= _MOST_STAMPED):
                    self._columns.append(column)
                    if are_paths and not self.is_selective:
                        self._take_local(map(files.as_path, column.flat_list()))

    def select(self, ctx: Context, paths: list[str]) -> None:
        with self._lock:
            self._take_local(paths)

    def _take_local(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._known and files.is_local(path):
                self._known[path] = _unless_unreachable(files.stamp, path)

    def _take(self, ctx: Context, urls: list[str]) -> None:
        if new := [url for url in urls if url not in self._known]:
            self._known.update(remote_stamps.stamps(new, self._began))
        if ctx.run.split and all(url in self._known for url in urls):
            # Readers start at different times, and each may be the only one to open a file.
            versions = [remote.version(self._known[url]) for url in sorted(urls)]
            topic = f"the contents of {len(urls)} remote files, which must not change while they are read"
            ctx.run.agree(f"{topic} ({digest(*sorted(urls))})", digest(*versions))

    def get(self, ctx: Context, path: str, keep: bool = False) -> Any:
        """The file's stamp, taken now if it has none. With `keep`, that then holds for the rest of the pass."""
        if files.is_local(path):
            return self._known.get(path) or _unless_unreachable(files.stamp, path)
        with self._lock:
            if path not in self._known:
                self._candidates += [dict.fromkeys(column.flat_list()) for column in self._columns]
                self._columns.clear()
                for names in [names for names in self._candidates if os.fsencode(path) in names]:
                    self._candidates.remove(names)
                    self._take(ctx, [os.fsdecode(name) for name in names if not files.is_local(name)])
        found = self._known.get(path) or _unless_unreachable(remote.info, path, self._began)
        with self._lock:
            return self._known.setdefault(path, found) if keep and found else found


def _unless_unreachable(ask: Any, *arguments: Any) -> Any:
    with contextlib.suppress(OpError):  # Reading reports it.
        return ask(*arguments)


def digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\n".join(texts))).hexdigest()[:16]


def counting(ctx: Context, path: str) -> contextlib.AbstractContextManager[None]:
    """Around the counting of a remote file, so that what is read later is what was counted."""
    if files.is_local(path):
        return contextlib.nullcontext()
    return remote.held_to(path, Stamps.of(ctx.run).get(ctx, path, keep=True))
