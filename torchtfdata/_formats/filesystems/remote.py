"""Files behind a URL, through fsspec: timeouts, retries and read-ahead."""

from __future__ import annotations

import io
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from torchtfdata._formats.filesystems.file_errors import translate
from torchtfdata._values import errors

T = TypeVar("T")

RETRY_PAUSES = (0.0, 0.1, 0.3, 1.0, 2.0, 4.0, 8.0)  # Seconds before each further attempt.
_SMALLEST_BLOCK, _FIRST_BLOCK, _LARGEST_BLOCK = 1 << 10, 1 << 15, 1 << 23
_CLOSING_SECONDS = 2
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http", "hf": "hf"}
_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "LastModified", "Last-Modified", "mtime", "created")
_FINAL = (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError)

# fsspec makes new file systems after a fork. The parent's must stay alive there: their finalizers
# would close its connections, by way of an event loop that no longer runs.
_kept: dict[int, Any] = {}
# What the last reader to reach the end of its file had consumed. The next one starts at that pace.
_last_whole_read = 0


def locate(url: str) -> tuple[Any, str]:
    """This process's file system for `url`, and the path in it."""
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        scheme = url.partition("://")[0].rpartition("::")[2]
        remedy = f'Run: pip install "torchtfdata[{_EXTRAS[scheme]}]"' if scheme in _EXTRAS else str(error)
        raise errors.UnimplementedError(f"{url}: the back end for {scheme}:// is not installed. {remedy}") from error
    except ValueError as error:
        raise errors.UnimplementedError(f"{url}: fsspec has no file system for this URL ({error})") from error
    _kept[id(system)] = system
    return system, path


def _time_limit(system: Any) -> dict[str, float]:
    """fsspec enforces `timeout` for asynchronous back ends; the others keep their own."""
    return {"timeout": float(os.environ.get("TORCHTFDATA_TIMEOUT", 120))} if system.async_impl else {}


def _final_error(error: Exception, url: str) -> errors.OpError | None:
    """What to raise if another attempt cannot help."""
    if isinstance(error, errors.OpError):
        return error
    # The HTTP back end reports every failure as a missing file, with the real one as its cause.
    cause = error.__cause__ if url.startswith("http") and error.__cause__ else error
    status = getattr(cause, "status", None)
    if isinstance(status, int) and 400 <= status < 500 and status not in (408, 429):
        kinds = {401: errors.UnauthenticatedError, 403: errors.PermissionDeniedError, 404: errors.NotFoundError}
        return kinds.get(status, errors.FailedPreconditionError)(f"{url}: the server answered {status}")
    if isinstance(cause, _FINAL):
        return translate(cause, url)
    if "Credentials" in type(cause).__name__:
        return errors.UnauthenticatedError(f"{url}: {cause}")
    if isinstance(cause, (ValueError, TypeError)) or "Validation" in type(cause).__name__:
        return errors.InvalidArgumentError(f"{url}: {cause!r}")
    if isinstance(cause, NotImplementedError):
        return errors.UnimplementedError(f"{url}: its file system does not offer this operation")
    return None


def retrying(url: str, attempt: Callable[[], T], retry: bool = True) -> T:
    """Calls `attempt` until it succeeds, fails for good, or has used up `RETRY_PAUSES`."""
    pauses = list(RETRY_PAUSES) if retry else []
    while True:
        try:
            return attempt()
        except Exception as error:  # Each back end has error classes of its own.
            final = _final_error(error, url)
            if final is error:
                raise
            if final is None and not pauses:
                kind = errors.DeadlineExceededError if "Timeout" in type(error).__name__ else errors.UnavailableError
                tries = f" {len(RETRY_PAUSES) + 1} times in a row" if retry else ""
                final = kind(f"{url}: the request failed{tries}: {error.__cause__ or error!r}")
            if final is not None:
                raise final from error
        time.sleep(pauses.pop(0))


def call(url: str, method: str, *args: Any, **kwargs: Any) -> Any:
    """Calls a method of the file system on `url`, with retries and past any cached listing."""
    system, path = locate(url)

    def attempt() -> Any:
        system.invalidate_cache()
        limit = _time_limit(system) if method in ("info", "ls") else {}
        return getattr(system, method)(path, *args, **kwargs, **limit)

    return retrying(url, attempt)


def version(info: dict[str, Any]) -> str:
    """Differs for each content that a URL has had, as far as its server tells."""
    return f"{info.get('size')}-{next((info[field] for field in _VERSION_FIELDS if info.get(field)), '')}"


class RemoteReader(io.RawIOBase):
    """Reads in ranged requests, one ahead of the caller.

    A block is a tenth of what has been read since the last seek, so that little is fetched in vain.
    """

    def __init__(self, url: str) -> None:
        self._ahead: tuple[int, int, Future[tuple[int, bytes]]] | None = None  # Process, position, block.
        self._thread: threading.Thread | None = None
        self._url = url
        info = call(url, "info")
        if info["type"] == "directory":
            raise errors.FailedPreconditionError(f"{url}: Is a directory")
        self._version = version(info)
        self._position = self._block_start = self._consumed = 0
        self._head_start = _last_whole_read
        self._block_limit = _LARGEST_BLOCK
        # With no size given, ranges cannot be checked, so the file comes whole.
        self._block: bytes = call(url, "cat_file") if info.get("size") is None else b""
        self.size: int = info.get("size") or len(self._block)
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

    def readall(self) -> bytes:
        self._head_start = 10 * _LARGEST_BLOCK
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
        if following < self.stop and self._consumed + self._head_start > 4 * _FIRST_BLOCK:
            self._ahead = os.getpid(), following, Future()
            arguments = self._ahead[2], locate(self._url), following, self._block_size(following)
            self._thread = threading.Thread(None, self._fetch_ahead, "torchtfdata-fetch", arguments, daemon=True)
            self._thread.start()

    def _block_size(self, position: int) -> int:
        size = max(_FIRST_BLOCK, (self._consumed + self._head_start) // 10)
        return min(size, self.stop - position) if position < self.stop else size

    def _fetch_ahead(self, result: Future[tuple[int, bytes]], place: tuple[Any, str], start: int, count: int) -> None:
        try:
            result.set_result(self._fetch(start, count, place))
        except BaseException as error:
            result.set_exception(error)

    def _fetch(self, start: int, count: int, place: tuple[Any, str] | None = None) -> tuple[int, bytes]:
        """A block that holds the byte at `start`, and where it begins."""
        system, path = place or locate(self._url)

        def check_version() -> None:
            system.invalidate_cache(path)
            if version(system.info(path, **_time_limit(system))) != self._version:
                raise errors.DataLossError(
                    f"{self._url} was replaced while it was being read, near byte {start}. "
                    "Write new data under a new name, or start again once the file is complete."
                )

        def attempt() -> tuple[int, bytes]:
            if self.closed:
                raise errors.CancelledError(f"{self._url} was closed")
            end = min(start + min(count, self._block_limit), self.size)
            try:
                block = system.cat_file(path, start=start, end=end, **_time_limit(system))
                if len(block) not in (end - start, self.size):
                    raise ConnectionError(f"asked for {end - start} bytes from byte {start}, but got {len(block)}")
            except Exception:
                # A link that cannot carry a whole block may still carry smaller ones.
                self._block_limit = max((end - start) // 4, _SMALLEST_BLOCK)
                check_version()
                raise
            check_version()
            self._block_limit = min(self._block_limit + self._block_limit // 8, _LARGEST_BLOCK)
            return 0 if len(block) == self.size else start, block  # Some servers ignore ranges.

        return retrying(self._url, attempt)


class RemoteWriter(io.RawIOBase):
    """An upload. Object stores show the file only once it has been closed."""

    def __init__(self, url: str, mode: str) -> None:
        self._url = url
        self._file = None
        if url.startswith("http"):
            raise errors.UnimplementedError(f"{url}: files cannot be written over HTTP")
        self._file = call(url, "open", mode)

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._once("tell")

    def write(self, data: Any) -> int:
        self._once("write", bytes(data))
        return len(data)

    def close(self) -> None:
        super().close()
        if self._file is not None:
            self._once("close")

    def _once(self, method: str, *args: Any) -> Any:
        """The back end repeats its own requests; repeating a write here would store it twice."""
        return retrying(self._url, lambda: getattr(self._file, method)(*args), retry=False)
