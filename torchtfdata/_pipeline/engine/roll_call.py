"""The alarm for ranks that are out of step, or that disagree."""

from __future__ import annotations

import datetime
import functools
import os
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from torchtfdata._pipeline.engine.agreement import disagreement
from torchtfdata._values.errors import FailedPreconditionError

_EVERY_STEP_UNTIL = 16  # Ranks check on each other at each of the first steps, then at powers of two.


def _while_the_store_lives(method: Callable[..., None]) -> Callable[..., None]:
    """Without torchrun, the first rank's process holds the store, and may have finished."""

    @functools.wraps(method)
    def attempt(self: RollCall, *args: Any) -> None:
        try:
            method(self, *args)
        except dist.DistError:
            self._bare, self._owner = None, os.getpid()

    return attempt


class RollCall:
    """Ranks post their progress in the process group's store, and never wait for each other.

    A rank that left an epoch early and counted on to the next, while another reads further in the
    same epoch, is out of step with it: their shares no longer make up the data.
    """

    def __init__(self, store: Any, prefix: str, rank: int) -> None:
        self.prefix, self.rank = prefix, rank
        self._claimed: dict[int, list[str]] = {}
        self._owner: int | None = os.getpid()
        while isinstance(store, dist.PrefixStore):
            store = store.underlying_store
        self._address = (store.host, store.port) if isinstance(store, dist.TCPStore) else getattr(store, "path", None)
        self._bare = store

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bare": None, "_owner": None}

    def _board(self) -> Any:
        """The store without its prefixes, which a worker can reach through a connection of its own."""
        if self._owner != os.getpid():
            self._inherited, self._owner = self._bare, os.getpid()  # Closing the parent's would disturb it.
            if isinstance(self._address, tuple):
                host, port = self._address
                self._bare = dist.TCPStore(host, port, is_master=False, timeout=datetime.timedelta(seconds=20))
            else:
                self._bare = self._address and dist.FileStore(self._address, -1)
        return self._bare

    def _key(self, *parts: object) -> str:
        return self.prefix + "/".join(map(str, parts))

    @_while_the_store_lives
    def begin(self, epoch: int, was_set: bool, seeds: str) -> None:
        if board := self._board():
            if was_set:  # Going back to an epoch makes what was said of the next one stale.
                board.set(self._key("counted on", epoch + 1), "")
            board.set(self._key("counted on", epoch), "" if was_set else str(self.rank))
            board.set(self._key("reached", epoch, self.rank), "0")
            for key in self._claimed.pop(epoch - 2, ()):  # Or the store would grow by a key for each file and epoch.
                board.delete_key(key)
            # An epoch that was looked at may begin again with the seeds of a saved state.
            board.append(history := self._key("seeds", epoch, self.rank), f"{seeds} ")
            attempt = list(dict.fromkeys(board.get(history).decode().split())).index(seeds)
            self.compare(epoch, str(attempt), "the seeds", seeds)

    @_while_the_store_lives
    def compare(self, epoch: int, seeds: str, topic: str, digest: str) -> None:
        board, key = self._board(), self._key(topic, epoch, seeds)
        self._claimed.setdefault(epoch, []).extend([key] * (self.rank == 0))
        if board and board.compare_set(key, "", digest).decode() != digest:
            raise disagreement(topic, "ranks")

    @_while_the_store_lives
    def step(self, epoch: int, steps: int) -> None:
        """Called before element number `steps` of the pass is handed out, counting from 1."""
        if (steps > _EVERY_STEP_UNTIL and steps & (steps - 1)) or not (board := self._board()):
            return
        mark = min(steps, _EVERY_STEP_UNTIL) + (steps // (2 * _EVERY_STEP_UNTIL)).bit_length()
        board.set(self._key("reached", epoch, self.rank), str(mark))
        counted_on = self._key("counted on", epoch + 1)
        other = board.get(counted_on).decode() if board.check([counted_on]) else ""
        reached = self._key("reached", epoch, other)
        if other and board.check([reached]) and int(board.get(reached)) + 2 <= mark:
            raise FailedPreconditionError(
                f"Ranks are out of step: rank {other} left epoch {epoch} early and went on to epoch {epoch + 1}, while "
                f"rank {self.rank} is still reading epoch {epoch}, so examples would be lost and repeated. A look such "
                "as next(iter(ds)) on one rank does this. Call ds.set_epoch(epoch) on every rank before each epoch."
            )

    @_while_the_store_lives
    def finish(self, epoch: int) -> None:
        if board := self._board():
            board.set(self._key("reached", epoch, self.rank), str(1 << 30))
