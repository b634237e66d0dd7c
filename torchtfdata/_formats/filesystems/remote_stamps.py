"""The versions of many remote files, in few requests."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from torchtfdata._formats.filesystems import remote
from torchtfdata._formats.filesystems.stores import Info
from torchtfdata._values.errors import NotFoundError, OpError, PermissionDeniedError, UnauthenticatedError

MOST_ASKED_SINGLY = 4096
_WORTH_LISTING = 64  # A folder may hold far more than is wanted of it.
_THREADS = 16
_REFUSALS = (NotFoundError, PermissionDeniedError, UnauthenticatedError)


def stamps(urls: Iterable[str], since: float) -> dict[str, Info]:
    """What each file is now. Those that cannot be asked about are left out: reading them reports it."""
    folders, found = collections.defaultdict(list), {}
    for url in dict.fromkeys(urls):
        folders[url.rpartition("/")[0]].append(url)

    def ask(url: str) -> None:
        with contextlib.suppress(*_REFUSALS):
            found[url] = remote.info(url, since)

    pool = ThreadPoolExecutor(_THREADS, "torchtfdata-stamp")
    try:
        with contextlib.suppress(OpError):  # The server is down.
            for folder, members in folders.items():
                if len(members) >= _WORTH_LISTING and remote.locate(folder).lists_versions:
                    with contextlib.suppress(*_REFUSALS):
                        listed = {f"{folder}/{name}": info for name, info in remote.entries(folder, since).items()}
                        found.update((url, listed[url]) for url in members if url in listed)
            others = [url for members in folders.values() for url in members if url not in found][:MOST_ASKED_SINGLY]
            for url in others[:1]:  # Here, so that one client is made, and one file needs no thread.
                ask(url)
            collections.deque(pool.map(ask, others[1:]), 0)
    finally:
        pool.shutdown(cancel_futures=True)
    return found
