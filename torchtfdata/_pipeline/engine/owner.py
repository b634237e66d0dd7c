"""How the workers of a stock DataLoader reach the process that owns their dataset.

Fresh workers get a new copy of the dataset for each epoch, and persistent ones never get another, so neither can learn
from it which epoch it is. They ask: the owner listens on a local socket from the moment that it starts a process.
"""

from __future__ import annotations

import contextlib
import hashlib
import multiprocessing
import multiprocessing.connection as connection
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import get_worker_info

from torchtfdata._values.errors import UnavailableError
from torchtfdata._values.processes import after_fork, new_lock

_lock = new_lock()
_local = threading.local()


class _Desk:
    listener: connection.Listener | None = None
    is_served = False


def _key() -> bytes:
    """Random for each program, and inherited by its children. Nobody else can find the socket, or talk to it."""
    return bytes(multiprocessing.current_process().authkey)


def _address(owner: int) -> str:
    name = f"torchtfdata-{hashlib.sha256(_key()).hexdigest()[:20]}-{owner}"
    return {"linux": f"\0{name}", "win32": rf"\\.\pipe\{name}"}.get(sys.platform, f"/tmp/{name}")


def _listen(owner: int) -> None:
    with _lock, contextlib.suppress(OSError):  # Whoever then needs it is told.
        _Desk.listener = _Desk.listener or connection.Listener(_address(owner), backlog=256)


def _serve() -> None:
    with _lock:
        if _Desk.listener is not None and not _Desk.is_served:
            _Desk.is_served = True
            threading.Thread(target=_accept, args=(_Desk.listener,), name="dataset-owner", daemon=True).start()


def _accept(listener: connection.Listener) -> None:
    while True:
        threading.Thread(target=_answer, args=(listener.accept(),), name="dataset-owner", daemon=True).start()


def _answer(worker: Any) -> None:
    with worker, contextlib.suppress(OSError, EOFError, multiprocessing.AuthenticationError):
        connection.deliver_challenge(worker, _key())
        connection.answer_challenge(worker, _key())
        function, args = worker.recv()
        try:
            worker.send((function(*args), None))
        except Exception as error:
            worker.send((None, error))


def expect_workers() -> None:
    """Before a process is started that may be a DataLoader's worker."""
    _before_fork()
    _serve()


def _before_fork() -> None:
    if get_worker_info() is None and not getattr(_local, "own_workers", False):
        _listen(os.getpid())


@contextlib.contextmanager
def starting_own_workers() -> Iterator[None]:
    """Those of `workers()` are told all that they need."""
    _local.own_workers = True
    try:
        yield
    finally:
        _local.own_workers = False


def _forget() -> None:
    _Desk.listener, _Desk.is_served = None, False


def ask(inherited: bool, function: Callable[..., Any], *args: Any) -> Any:
    """In a worker: `function(*args)`, as the owner runs it.

    A dataset that was not `inherited` from it may have an owner that has never heard of datasets. Then the first
    worker to ask answers for it.
    """
    parent = multiprocessing.parent_process()
    owner = parent.pid if parent is not None and parent.pid is not None else os.getppid()
    for is_last in (False, False, True):
        try:
            with connection.Client(_address(owner), authkey=_key()) as line:
                line.send((function, args))
                result, error = line.recv()
            break
        except (OSError, EOFError) as failure:
            if inherited or is_last:
                raise UnavailableError(
                    f"a DataLoader worker cannot reach the process that owns its dataset ({failure}), so it cannot "
                    "tell which epoch this is. Was its socket in /tmp removed? ds.workers(n) needs none."
                ) from None
            _listen(owner)
            _serve()
    if error is not None:
        raise error
    return result


after_fork(_forget)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_serve)
