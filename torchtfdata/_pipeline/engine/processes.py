"""Readers in processes on this machine."""

from __future__ import annotations

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import pickle
import threading
import time
import weakref
from typing import Any

from torchtfdata._pipeline.engine import owner
from torchtfdata._pipeline.engine.readers import Message, Order, Reader
from torchtfdata._pipeline.engine.transport import Inbox, Outbox, pack
from torchtfdata._values.processes import after_fork, context_for

_BEGIN, _MORE, _STOP = range(3)
_EXIT_SECONDS = 5

_lines: weakref.WeakSet[Any] = weakref.WeakSet()  # A worker sees its owner go only if no other process holds these.
after_fork(lambda: [line.close() for line in list(_lines)])


class _ByValue:
    """Pickles its tensors with the rest. Torch would give each a file in shared memory, which may be scarce."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (pickle.dumps(self.value, 5),)


def _unpickled(data: bytes) -> _ByValue:
    return _ByValue(pickle.loads(data))


def _exit_with_the_owner() -> None:
    parent, first = multiprocessing.parent_process(), os.getppid()
    while parent is not None and parent.is_alive() and os.getppid() == first:
        time.sleep(1)
    os._exit(1)


def _work(line: Any, arguments: _ByValue, ahead: int) -> None:
    threading.Thread(target=_exit_with_the_owner, daemon=True).start()
    reader, outbox, credit = Reader(*arguments.value), Outbox(line), 0
    answers: Any = None
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            while answers is None or not credit or line.poll():
                command, order, returns = line.recv()
                outbox.take_back(returns)
                credit = credit + 1 if command == _MORE else ahead
                if command != _MORE:
                    answers = reader.answers(pickle.loads(order)) if command == _BEGIN else None
                if command == _STOP:
                    outbox.send(pack(None))
            packed, is_last = next(answers)
            outbox.send(packed)
            answers, credit, packed = None if is_last else answers, credit - 1, None


def _end(process: Any, line: Any, owner_id: int, state: dict[str, bool]) -> None:
    if os.getpid() == owner_id:
        line.close()
        process.join(0 if state["busy"] else _EXIT_SECONDS)
        process.terminate()
        process.join(_EXIT_SECONDS)
        process.kill()
        process.join()


class ProcessLink:
    """Starts a process that stays up to `ahead` messages ahead. A `timeout` of 0 waits for ever."""

    def __init__(self, arguments: tuple[Any, ...], context: Any, ahead: int, timeout: float) -> None:
        context = context_for(context)
        self._line, theirs = context.Pipe()
        _lines.add(self._line)
        self._inbox, self._timeout, self._owner = Inbox(self._line), timeout, os.getpid()
        self._process = context.Process(target=_work, args=(theirs, _ByValue(arguments), ahead), daemon=True)
        with theirs, owner.starting_own_workers():
            self._process.start()
        self._state, self._is_stopping = {"busy": False}, False
        self.close = weakref.finalize(self, _end, self._process, self._line, self._owner, self._state)

    def is_alive(self) -> bool:
        return self._owner == os.getpid() and self.close.alive and self._process.is_alive()

    def _tell(self, command: int, order: Order | None = None) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a worker that has gone.
            self._line.send((command, order and pickle.dumps(order), self._inbox.returns()))

    def begin(self, order: Order) -> None:
        while self._is_stopping:
            self._is_stopping = self._next() is not None
        self._state["busy"] = True
        self._tell(_BEGIN, order)

    def receive(self) -> Message:
        message = self._next()
        self._state["busy"] = message.block is not None
        if message.block is not None:
            self._tell(_MORE)
        return message

    def stop(self) -> None:
        if self._state["busy"] and not self._is_stopping and self.is_alive():
            self._is_stopping = True
            self._tell(_STOP)

    def _next(self) -> Any:
        ready = multiprocessing.connection.wait([self._line, self._process.sentinel], self._timeout or None)
        if not ready:
            raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        with contextlib.suppress(EOFError, ConnectionError):
            if self._line in ready:
                return self._inbox.receive()
        self._process.join(_EXIT_SECONDS)
        code = self._process.exitcode
        hint = " The system kills processes when it runs out of memory." * (code == -9)
        raise RuntimeError(f"DataLoader worker (pid {self._process.pid}) exited unexpectedly, with code {code}.{hint}")
