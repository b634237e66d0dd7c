"""A small locked file through which a process and its DataLoader workers agree on epochs.

Fresh workers get a new copy of the dataset for each epoch, and persistent ones never get another,
so neither can learn from the dataset which epoch it is. A process that starts no workers and
never sets an epoch has no ledger.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import multiprocessing
import multiprocessing.util
import os
import pathlib
import tempfile
from collections.abc import Iterator
from typing import Any

import torch.utils.data

_watched_by: int | None = None


def _path() -> pathlib.Path:
    parent = multiprocessing.parent_process()
    owner = parent.pid if parent is not None and torch.utils.data.get_worker_info() is not None else os.getpid()
    # The key is random for each program and inherited by its children, so nobody else can guess the name.
    program = hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()[:20]
    return pathlib.Path(tempfile.gettempdir(), f"torchtfdata-{program}-{owner}.json")


def _remove(path: pathlib.Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)


def remove_at_exit() -> None:
    """Called by every process that holds a dataset, as its workers may start a ledger unseen."""
    global _watched_by
    if _watched_by != os.getpid() and torch.utils.data.get_worker_info() is None:
        _watched_by = os.getpid()
        multiprocessing.util.Finalize(None, _remove, (_path(),), exitpriority=-100)


@contextlib.contextmanager
def ledger(create: bool = True) -> Iterator[dict[str, Any]]:
    """The ledger's sections, saved on leaving. With `create=False` and no ledger, throwaway ones."""
    book: dict[str, Any] = {"seeds": {}, "passes": [], "datasets": {}, "orders": {}}
    path = _path()
    if not create and not path.exists():
        yield book
        return
    import filelock  # Slow to import, and only needed with workers.

    with filelock.FileLock(path.with_suffix(".lock")).acquire(poll_interval=0.001):
        before = path.read_text() if path.exists() else ""
        book = json.loads(before) if before else book
        yield book
        if (after := json.dumps(book)) != before:
            partial = path.with_suffix(".partial")  # A worker may be killed at any moment.
            partial.write_text(after)
            partial.replace(path)
