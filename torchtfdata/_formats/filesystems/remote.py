"""Files behind a URL, through fsspec: retries, versions and read-ahead."""

from __future__ import annotations

import contextlib
import contextvars
import io
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from torchtfdata._formats.filesystems import local_copies, remote_errors, stores
from torchtfdata._formats.filesystems.file_errors import translated
from torchtfdata._formats.filesystems.stores import Info, Store
from torchtfdata._values import errors

T = TypeVar("T")

RETRY_PAUSES = (0.0, 0.1, 0.3, 1.0, 2.0, 4.0, 8.0)  # Seconds before each further attempt.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 10, 1 << 23
_AHEAD_AFTER = 1 << 17
_CLOSING_SECONDS = 2
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http", "hf": "hf"}
_VERSION_FIELDS = ("generation", "ETag", "etag", "blob_id", "LastModified", "Last-Modified", "mtime", "created")

_held_to: contextvars.ContextVar[tuple[str, Info] | None] = contextvars.ContextVar("held_to", default=None)
# What the last reader to reach the end of its file had consumed. The next one starts at that pace.
_last_whole_read = 0


def is_web(url: str) -> bool:
    return local_copies.split(url)[1].lower().startswith(("http://", "https://"))


def locate(url: str, decodes: bool = True) -> Store:
    """`url` on its back end, for this process. Without `decodes`, a web server's bytes come as they are sent."""
    original = local_copies.split(url)[1]
    scheme = original.partition("://")[0].rpartition("::")[2]

    def attempt() -> Store:
        try:
            return _store(original, decodes)
        except ImportError as error:
            remedy = f'Run: pip install "torchtfdata[{_EXTRAS[scheme]}]"' if scheme in _EXTRAS else str(error)
            raise errors.UnimplementedError(
                f"{url}: the back end for {scheme}:// is not installed. {remedy}"
            ) from error
        except ValueError as error:
            raise NotImplementedError(f"fsspec has no file system for this URL ({error})") from error

    return retrying(url, attempt, retry=False)


def _store(url: str, decodes: bool) -> Store:
    if is_web(url):
        from torchtfdata._formats.filesystems.web import Web

        return Web(url, decodes)
    if url.startswith("hf://") and not url.startswith("hf://buckets/"):
        from torchtfdata._formats.filesystems.hub import Hub

        return Hub(url)
    kinds = {"s3": stores.S3, "s3a": stores.S3, "gs": stores.Google, "gcs": stores.Google}
    return kinds.get(url.partition("://")[0], Store)(url)


def retrying(url: str, attempt: Callable[[], T], retry: bool = True) -> T:
    """Calls `attempt` until it succeeds, fails for good, or has used up `RETRY_PAUSES`."""
    pauses = RETRY_PAUSES if retry else ()
    for pause in (*pauses, None):
        try:
            return attempt()
        except errors.OpError:
            raise
        except Exception as error:  # Each back end has error classes of its own.
            failure = error
        final = remote_errors.final_error(failure, url)
        if final is not None or pause is None:
            break
        time.sleep(max(pause, remote_errors.wait_asked_for(failure)))
    # Outside the handler, so that the failure is not the new error's context either.
    raise final or remote_errors.last_error(failure, url, len(pauses) + 1) from remote_errors.shown_cause(failure)


@contextlib.contextmanager
def held_to(url: str, then: Info | None) -> Iterator[None]:
    """In the block, `url` is the file that `then` describes: reading it gives those contents, or raises."""
    token = _held_to.set((url, then) if then else None)
    try:
        yield
    finally:
        _held_to.reset(token)


def info(url: str, since: float | None = None) -> Info:
    if (held := _held_to.get()) is not None and held[0] == url:
        return held[1]
    store = locate(url)
    return retrying(url, lambda: store.info(since))


def entries(url: str, since: float | None = None) -> dict[str, Info]:
    """A listing has many pages. Where the back end repeats one that fails, it is not begun again."""
    store = locate(url)
    return retrying(url, lambda: store.entries(since), retry=not store.repeats_requests)


def change(url: str, action: Callable[[Store], None]) -> None:
    store = locate(url)
    try:
        retrying(url, lambda: action(store))
    finally:
        store.note_change()


def make_folders(url: str) -> None:
    """On an object store this only checks that the bucket is there, for those who may ask."""
    change(url, Store.make_folders)
    if isinstance(locate(url), (stores.S3, stores.Google)):
        scheme, _, path = url.partition("://")
        try:
            with contextlib.suppress(errors.PermissionDeniedError):
                info(f"{scheme}://{path.partition('/')[0]}")
        except errors.NotFoundError:
            raise errors.NotFoundError(f"{url}: {remote_errors.NO_BUCKET}") from None


def version(info: Info) -> str:
    """Differs for each content that a URL has had, as far as its server tells."""
    mark = str(next((info[field] for field in _VERSION_FIELDS if info.get(field)), ""))
    return f"{info.get('size')}-" + mark.removeprefix("W/").strip('"')  # Listings and proxies spell a tag their way.


def _check_version(url: str, then: Info, now: Info) -> None:
    if version(now) != version(then):
        sizes = then.get("size"), now.get("size")
        how = "" if None in sizes or sizes[0] == sizes[1] else ": it went from {} to {} bytes".format(*sizes)
        error = errors.DataLossError(
            f"{url} was replaced while it was being read{how}. Write new data under new names, or between epochs."
        )
        error.ends_pass = True
        raise error


def _file_info(url: str) -> Info:
    found = info(url)
    if found["type"] == "directory":
        raise errors.FailedPreconditionError(f"{url}: Is a directory")
    return found


def open_for_reading(url: str, copies: Path) -> Any:
    """A buffered file. `copies` is where a cache keeps its files unless fsspec's settings name a folder."""
    if local_copies.split(url)[0] is None:
        return io.BufferedReader(RemoteReader(url))
    then, store = _file_info(url), locate(url)

    def download(target: str) -> None:
        with open(target, "wb") as file, RemoteReader(url, then) as reader:
            reader.hurry()
            shutil.copyfileobj(reader, file, 1 << 20)

    with translated(url):
        identity = f"{local_copies.split(url)[1]} {version(then)}"
        return local_copies.open_copy(local_copies.place_of(url, store, copies), identity, download)


class RemoteReader(io.RawIOBase):
    """Reads in ranged requests, one ahead of the caller.

    A block is a tenth of what has been read since the last seek, so that little is fetched in vain.
    """

    def __init__(self, url: str, then: Info | None = None) -> None:
        self._ahead: tuple[int, int, Future[tuple[int, bytes]]] | None = None  # Process, position, block.
        self._thread: threading.Thread | None = None
        self._url, self._info, store = url, then or _file_info(url), locate(url)
        self._position = self._block_start = self._consumed = 0
        self._head_start = _last_whole_read
        self._first_block, self._block_limit = store.first_block, _LARGEST_BLOCK
        self._block: bytes = b""
        self.size: int = self._info.get("size") or 0
        if store.is_whole(self._info):
            self._block = retrying(url, store.read_whole)
            self.size = len(self._block)
            _check_version(url, self._info, retrying(url, store.info))
        self.stop = self.size  # Where the caller expects to stop reading.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position != self._position:
            self._position, self._consumed, self._head_start = position, 0, 0
        return position

    def close(self) -> None:
        super().close()
        if self._thread not in (None, threading.current_thread()):
            self._thread.join(_CLOSING_SECONDS)  # Then it ends with its request, and makes no other.

    def hurry(self) -> None:
        """All the rest is wanted."""
        self._head_start = 10 * _LARGEST_BLOCK

    def readall(self) -> bytes:
        self.hurry()
        return b"".join(iter(lambda: self.read(_LARGEST_BLOCK), b""))

    def readinto(self, buffer: Any) -> int:
        global _last_whole_read
        if self._position >= self.size:
            _last_whole_read = self._consumed
            return 0
        if not self._holds(self._position):
            self._next_block()
        start = self._position - self._block_start
        piece = memoryview(self._block)[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        self._consumed += len(piece)
        return len(piece)

    def read_at(self, position: int, count: int) -> bytes:
        """Fetches these bytes and no others."""
        end, pieces = min(position + count, self.size), []
        while position < end:
            if not self._holds(position):
                self._block_start, self._block = self._fetch(position, end - position)
            pieces.append(self._block[position - self._block_start : end - self._block_start])
            position += len(pieces[-1])
        return b"".join(pieces)

    def _holds(self, position: int) -> bool:
        return 0 <= position - self._block_start < len(self._block)

    def _next_block(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead is not None and ahead[:2] == (os.getpid(), self._position):
            self._block_start, self._block = ahead[2].result()
        else:
            self._block_start, self._block = self._fetch(self._position, self._block_size(self._position))
        following = self._block_start + len(self._block)
        if following < self.stop and self._consumed + self._head_start > _AHEAD_AFTER:
            self._ahead = os.getpid(), following, Future()
            arguments = self._ahead[2], locate(self._url), following, self._block_size(following)
            self._thread = threading.Thread(None, self._fetch_ahead, "torchtfdata-fetch", arguments, daemon=True)
            self._thread.start()

    def _block_size(self, position: int) -> int:
        size = max(self._first_block, (self._consumed + self._head_start) // 10)
        return min(size, self.stop - position) if position < self.stop else size

    def _fetch_ahead(self, result: Future[tuple[int, bytes]], store: Store, start: int, count: int) -> None:
        try:
            result.set_result(self._fetch(start, count, store))
        except BaseException as error:
            result.set_exception(error)

    def _fetch(self, start: int, count: int, located: Store | None = None) -> tuple[int, bytes]:
        """A block that holds the byte at `start`, and where it begins."""
        store = located or locate(self._url)

        def attempt() -> tuple[int, bytes]:
            if self.closed:
                raise errors.CancelledError(f"{self._url} was closed")
            end = min(start + min(count, self._block_limit), self.size)
            try:
                block, now = store.read(self._info, start, end)
                if version(now) == version(self._info) and len(block) not in (end - start, self.size):
                    raise ConnectionError(f"asked for {end - start} bytes from byte {start}, but got {len(block)}")
            except Exception as error:
                if remote_errors.wait_asked_for(error):
                    raise
                # A link that cannot carry a whole block may still carry smaller ones.
                self._block_limit = max((end - start) // 4, _SMALLEST_BLOCK)
                if version(now := store.info()) == version(self._info):
                    raise
            _check_version(self._url, self._info, now)
            self._block_limit = min(self._block_limit + self._block_limit // 8, _LARGEST_BLOCK)
            return 0 if len(block) == self.size else start, block  # Some servers ignore ranges.

        return retrying(self._url, attempt)
