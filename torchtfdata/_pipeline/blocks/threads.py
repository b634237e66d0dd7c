"""Threads that belong to one iteration and end with it."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import torch

T = TypeVar("T")

AUTOTUNE = -1
# Even a decoding map holds the GIL for about a tenth of its time, so more threads would only add chunks in memory.
_MOST_THREADS = 12
_GLANCE, _MOST_GLANCES = 0.1, 20  # Seconds, and how often.

_local = threading.local()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def default_threads() -> int:
    return min(usable_cores(), _MOST_THREADS)


@functools.cache
def _openmp() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="openmp")


def _keep_to_this_thread() -> None:
    """Our threads are the parallelism, and torch's own would spin against them and the training loop.

    OpenMP's limit belongs to the calling thread; `torch.set_num_threads` would also reach the user's.
    """
    if torch.get_num_threads() > 1:  # Also has torch set up this thread now, and not over our limit later.
        _openmp().limit(limits=1)


def _cuda_stream(gpu: torch.device | None = None) -> Any:
    """The caller's, for a new thread to adopt. That would else start on the first GPU, and race with the caller."""
    return torch.cuda.current_stream(gpu) if gpu is not None or torch.cuda.is_initialized() else None


def _begin_thread(stream: Any) -> None:
    _keep_to_this_thread()
    if stream is not None:
        torch.cuda.set_stream(stream)  # Selects its GPU too.


def _join_pool(stream: Any) -> None:
    _local.pooled = True
    _begin_thread(stream)


def is_pooled() -> bool:
    """Whether this is a thread of a pool."""
    return getattr(_local, "pooled", False)


@contextlib.contextmanager
def _as_if_pooled() -> Iterator[None]:
    _local.pooled = True
    try:
        yield
    finally:
        _local.pooled = False


def ends_without_waiting(work: Future[Any]) -> bool:
    """Waits for it, but only briefly, and only while the process is busy."""
    for _ in range(_MOST_GLANCES):
        before = time.process_time()
        if wait([work], _GLANCE).done or time.process_time() - before < _GLANCE / 4:
            break
    return work.done()


class Pools:
    """The thread pools of one iteration, by size. They start on first use."""

    def __init__(self) -> None:
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._lock = threading.Lock()

    def submit(self, threads: int, work: Callable[..., T], *args: Any) -> Future[T]:
        with self._lock:
            if threads not in self._pools:
                self._pools[threads] = ThreadPoolExecutor(threads, "torchtfdata", _join_pool, (_cuda_stream(),))
            return self._pools[threads].submit(work, *args)

    def map(self, threads: int, work: Callable[[Any], T], items: Sequence[Any], may_help: bool = False) -> list[T]:
        """`work` on each item. A pooled thread does it all itself: waiting for the pool could deadlock.

        A reader in the background that `may_help` takes the last items back. They stand behind all that it has handed
        to the pool before, which would else be idle by the time that it could go on.
        """
        if threads < 2 or len(items) < 2 or is_pooled():
            return [work(item) for item in items]
        futures, last = [self.submit(threads, work, item) for item in items], []
        while may_help and hasattr(_local, "ahead") and futures and futures[-1].cancel():
            futures.pop()
            with _as_if_pooled():
                last.append(work(items[len(futures)]))
        return [future.result() for future in futures] + last[::-1]

    def beside(self) -> contextlib.AbstractContextManager[Any]:
        """Around work in the user's thread, which keeps to that thread while pools run."""
        return _openmp().limit(limits=1) if self._pools and torch.get_num_threads() > 1 else contextlib.nullcontext()

    def close(self) -> None:
        with self._lock:
            pools, self._pools = self._pools, {}
        for pool in pools.values():
            pool.shutdown(wait=not is_pooled() and not sys.is_finalizing(), cancel_futures=True)


class _Ahead:
    """The state that a background reader shares with its consumer."""

    def __init__(self, items: Iterator[Any], room: int, more_room: int, stream: Any) -> None:
        self.items = items
        self.stream = stream
        self.room, self.more_room = room, more_room
        self.ready: collections.deque[Any] = collections.deque()
        self.changed = threading.Condition()
        self.stopped = False
        self.error: BaseException | None = None

    def produce(self) -> None:
        try:
            _local.ahead = self
            _begin_thread(self.stream)
            for item in self.items:
                room = self.room + self.more_room * isinstance(item, Future)
                with self.changed:
                    self.ready.append(item)
                    self.changed.notify()
                    while len(self.ready) >= room and not self.stopped:
                        self.changed.wait()
                    if self.stopped:
                        break
        except _Abandoned:
            pass
        except BaseException as error:
            self.error = error
        finally:
            self.items = iter(())  # Closes the stages above, on the thread that ran them.
            self.stop()

    def stop(self) -> None:
        with self.changed:
            self.stopped = True
            self.changed.notify_all()


class _Abandoned(BaseException):
    """Nobody waits for this thread's items any more. To end its stream instead would pass for the end of the data."""


def stop_if_abandoned() -> None:
    """For a stage that may search for ever for its next element."""
    if (shared := getattr(_local, "ahead", None)) is not None and shared.stopped:
        raise _Abandoned


# A generator of the user's may block for good; its thread is a daemon and is then left to it.
_JOIN_SECONDS = 5


def ahead(items: Iterator[T], room: int, gpu: torch.device | None = None, more_room: int = 0) -> Iterator[T]:
    """`items`, read by a thread that starts now and stays up to `room` items ahead, and `more_room` with futures.

    It is known to need `gpu`.
    """
    reader = _consume(_Ahead(items, room, more_room, _cuda_stream(gpu)))
    next(reader)
    return reader


def _consume(shared: _Ahead) -> Iterator[Any]:
    thread = threading.Thread(target=shared.produce, name="torchtfdata-ahead", daemon=True)
    owner, is_finalizing = os.getpid(), sys.is_finalizing  # At exit this module's names may be gone.
    thread.start()
    try:
        yield None
        while True:
            with shared.changed:
                shared.changed.wait_for(lambda: shared.ready or shared.stopped)
                if not shared.ready:
                    break
                item = shared.ready.popleft()
                shared.changed.notify()
            yield item
        if shared.error is not None:
            raise shared.error
    finally:
        if not is_finalizing() and owner == os.getpid():  # A forked child has the lock but not the thread.
            shared.stop()
            if thread is not threading.current_thread():
                thread.join(_JOIN_SECONDS)
