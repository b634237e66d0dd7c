"""What must hold across processes: locks that a fork leaves free, and objects that their copies can name."""

from __future__ import annotations

import multiprocessing
import os
import secrets
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

T = TypeVar("T")

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_named: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def context_for(choice: Any = None) -> Any:
    """The multiprocessing context that `choice` is or names, or else the program's.

    Python 3.14's default on Linux is passed over: each worker would run the script again, and import torch anew.
    """
    context: Any = choice if hasattr(choice, "Process") else multiprocessing.get_context(choice)
    is_new_default = sys.platform == "linux" and sys.version_info >= (3, 14) and choice is None
    return multiprocessing.get_context("fork") if is_new_default and context.get_start_method() != "spawn" else context


def after_fork(action: Callable[[], object]) -> None:
    """Has `action` run in each forked child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def new_lock() -> threading.RLock:
    """A reentrant lock. In a forked child it is free, as the thread that held it is not there to release it."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


def _free_locks() -> None:
    for lock in list(_locks):
        if lock.acquire(blocking=False):  # The forking thread may hold it, and will release it.
            lock.release()
        else:
            lock._at_fork_reinit()


after_fork(_free_locks)


class cached_property(Generic[T]):
    """That of `functools` takes a lock before Python 3.12, which a fork can leave held for good."""

    def __init__(self, func: Callable[[Any], T]) -> None:
        self.func, self.__doc__ = func, func.__doc__

    @overload
    def __get__(self, instance: None, owner: Any = None) -> cached_property[T]: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> T: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.func.__name__, self.func(instance))


def christen(thing: Any, name: str | None = None) -> str:
    """A name by which `named` finds `thing`. A copy keeps its original's `name`, unless that is in this process."""
    name = secrets.token_hex(8) if name is None or name in _named else name
    _named[name] = thing
    return name


def named(name: str) -> Any:
    return _named.get(name)


class Named:
    """Its copies in workers have its name, and so can ask the process that owns it how it stands."""

    def __init__(self) -> None:
        self.name, self.born_in = christen(self), os.getpid()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, name=christen(self, state["name"]))
