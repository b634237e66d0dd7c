"""Writing to a URL."""

from __future__ import annotations

import contextlib
import io
import shutil
from collections.abc import Callable
from typing import Any

from torchtfdata._formats.filesystems import remote
from torchtfdata._values import errors


class RemoteWriter(io.RawIOBase):
    """An upload. Object stores show the file only once it has been closed, and not at all after a failure."""

    def __init__(self, url: str, mode: str) -> None:
        self._url, self._file = url, None
        self._store = store = remote.locate(url)
        self._is_rewriting = mode == "ab" and not store.can_append
        self._appends_to = self._present_version() if self._is_rewriting else None
        self._file = remote.retrying(url, lambda: store.create("wb" if self._is_rewriting else mode))
        if self._appends_to is not None:
            self._step(self._copy_old)

    def _present_version(self) -> str | None:
        self._store.note_change()
        with contextlib.suppress(errors.NotFoundError):
            return remote.version(remote.info(self._url))
        return None

    def _copy_old(self, file: Any) -> None:
        with remote.RemoteReader(self._url) as old:
            old.hurry()
            shutil.copyfileobj(old, file, 1 << 20)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._step(lambda file: file.tell())

    def write(self, data: Any) -> int:
        self._step(lambda file: file.write(bytes(data)))
        return len(data)

    def close(self) -> None:
        was_open = not self.closed
        super().close()
        if was_open and self._file is not None:
            self._step(self._finish)

    def _finish(self, file: Any) -> None:
        if self._is_rewriting and self._present_version() != self._appends_to:
            raise errors.AbortedError(f"{self._url} was written by another while this append was open. Append again.")
        file.close()
        self._store.note_change()

    def _step(self, action: Callable[[Any], Any]) -> Any:
        """The back end repeats its own requests; repeating a write here would store it twice."""
        if (file := self._file) is None:
            raise errors.AbortedError(f"{self._url} was not written, as an earlier part of the upload failed")
        try:
            return remote.retrying(self._url, lambda: action(file), retry=False)
        except BaseException:
            self._file = None
            with contextlib.suppress(Exception):  # The first failure is the one to report.
                file.discard()
            with contextlib.suppress(AttributeError):
                file.closed = True  # Or collecting it would put the part that was sent in place of the old file.
            raise
