"""Tasks done in order by worker processes, on this machine or on Ray."""

from __future__ import annotations

import collections
import contextlib
import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch

from torchtfdata._pipeline.engine.actors import import_ray, joined_ray
from torchtfdata._values.processes import context_for

T = TypeVar("T")
Submit = Callable[[Any], Callable[[], Any]]  # Starts a task, and returns what waits for its result.

_TASKS_AHEAD = 2  # For each worker.
_work: Any = None


def results(work: Callable[..., T], tasks: Iterable[tuple[Any, ...]], workers: int, on: str | None) -> Iterator[T]:
    """`work(*task)` for each task. `work` goes to each worker once."""
    if not workers:
        yield from (work(*task) for task in tasks)
        return
    with (_on_ray if on == "ray" else _in_processes)(work, workers) as submit:
        waiting: collections.deque[Callable[[], T]] = collections.deque()
        for task in tasks:
            waiting.append(submit(task))
            if len(waiting) >= workers * (1 if on else _TASKS_AHEAD):  # Ray runs all that it is given at once.
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


@contextlib.contextmanager
def _in_processes(work: Callable[..., Any], workers: int) -> Iterator[Submit]:
    pool = ProcessPoolExecutor(workers, context_for(), initializer=_become_worker, initargs=(work,))
    try:
        yield lambda task: pool.submit(_do, *task).result
    finally:
        pool.shutdown(cancel_futures=True)


def _become_worker(work: Callable[..., Any]) -> None:
    global _work
    _work = work
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The owner ends the pool.
    threading.Thread(target=_exit_with_the_owner, daemon=True).start()


def _exit_with_the_owner() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _do(*task: Any) -> Any:
    return _work(*task)


@contextlib.contextmanager
def _on_ray(work: Callable[..., Any], workers: int) -> Iterator[Submit]:
    """Ray runs a task again if its worker is lost."""
    ray = joined_ray()
    # In a list, the reference reaches the task as it is, so that a worker unpacks the work only once.
    shared, remote = [ray.put(work), os.getcwd()], ray.remote(_do_shared)

    def result(reference: Any) -> Any:
        try:
            return ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error

    yield lambda task: functools.partial(result, remote.remote(shared, *task))


def _do_shared(shared: list[Any], *task: Any) -> Any:
    global _work
    reference, folder = shared
    if _work is None or _work[0] != reference.hex():
        with contextlib.suppress(OSError):  # Only relative paths need it, and reading reports those.
            os.chdir(folder)
        _work = reference.hex(), import_ray().get(reference)
    return _work[1](*task)
