"""What a function only reads stays what it was when its stage was built, as under TensorFlow's tracing.

While nothing that it reaches has changed, the function itself runs. Once something has been changed from outside, a
copy runs in which that holds its old values. What the function writes is its own, and stays live.
"""

from __future__ import annotations

import contextlib
import importlib
import threading
import types
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from torchtfdata._tape import twins
from torchtfdata._tape.code import is_users
from torchtfdata._tape.reach import ARRAYS, CLASS, CONTAINERS, MANY, Holder, Reach, Slots, differences, slots_of_code
from torchtfdata._tape.surroundings import Surroundings
from torchtfdata._values.processes import new_lock

MUTATORS = frozenset(
    ("append", "appendleft", "extend", "insert", "add", "update", "pop", "popleft", "popitem", "setdefault", "remove",
     "discard", "clear", "sort", "reverse", "rotate", "setitem", "__setitem__", "heappush", "heappop", "insort",
     "shuffle", "setattr", "fill")
)  # fmt: skip
# The holders nearest to the function are compared around every call; the rest when a pass starts.
_NEAR = 48


class _Mark:
    """Says that a function writes to a container, which is then live for every function."""


_written: weakref.WeakValueDictionary[int, _Mark] = weakref.WeakValueDictionary()


def can_change(holder: Holder) -> bool:
    return not isinstance(holder.value, (tuple, frozenset, types.MethodType, staticmethod, classmethod, property))


def could_write(reach: Reach, holder: Holder, key: Any) -> bool:
    """Whether a change to a slot, made while the function was running, may have been its doing."""
    if isinstance(holder.value, (*CONTAINERS, *ARRAYS)):
        return True
    by_other_means = CLASS in holder.then and (holder.live or "setattr" in reach.words or key not in holder.then)
    return by_other_means or twins.is_assigned(reach, holder, key)


class Binding:
    """A function, and what it reached when it was bound.

    Attributes:
        function: The one to call now.
        version: Rises whenever something live has changed, which a tape may have taken for a constant.
        writes: How often the function has been seen to change something.
    """

    def __init__(self, function: Any) -> None:
        self.reach = Reach(function)
        self.function = function
        self.surroundings = Surroundings(self.reach)
        self.version = self.writes = 0
        self._all = [holder for holder in self.reach.holders.values() if can_change(holder)]
        self._near = [holder for holder in self._all if not holder.bulk and not _is_library_module(holder)][:_NEAR]
        self._seen = {holder: holder.then for holder in self._all}
        self._sizes: dict[Holder, int] = {}
        self._stale: set[Holder] = set()
        self._marks: dict[int, _Mark] = {}
        self._live_attributes: set[tuple[Holder, Any]] = set()
        self._twins: twins.Twins | None = None
        self._lent: dict[Holder, Slots] = {}  # What each copy that may be written to held before the call.
        self._running = 0
        self._in_a_run: set[int] = set()  # Threads.
        self._has_run = False
        self._lock = new_lock()

    def begin_pass(self, may_have_written: bool = True) -> None:
        with self._lock:
            self._compare(self._near, self._running > 0)
            self._compare(self._all, self._has_run and may_have_written)
            self._has_run = self._running > 0

    def look(self) -> None:
        """Notices what has been changed since the last call."""
        with self._lock:
            self._compare(self._near, self._running > 0)

    @contextlib.contextmanager
    def calling_often(self) -> Iterator[None]:
        """Around calls that follow one another with none of the user's code between, so that one comparison does."""
        if self._twins is not None:
            yield
            return
        with self.calling():
            self._in_a_run.add(thread := threading.get_ident())
            try:
                yield
            finally:
                self._in_a_run.discard(thread)

    @contextlib.contextmanager
    def calling(self, may_write: bool = True) -> Iterator[Any]:
        """Gives the function to call. Changes that come about meanwhile are taken to be its own, if they can be."""
        if self._twins is None and threading.get_ident() in self._in_a_run:
            yield self.function
            return
        with self._lock:
            self._compare(self._near, self._running > 0)
            if self._twins is not None and not self._running:
                self._lend()
            self._running += 1
            self._has_run |= may_write
        try:
            if self.surroundings:
                with self.surroundings.restored():
                    yield self.function
            else:
                yield self.function
        finally:
            with self._lock:
                self._running -= 1
                if self._twins is not None:
                    self._take_back()
                self._compare(self._near, may_write)

    def original(self, function: Any) -> Any:
        """The live form of a function that the bound one hands to `py_function`."""
        live = function if self._twins is None else twins.unbound(function, self._twins, self.reach)
        return self.surroundings.lifted(live)

    def detached(self) -> tuple[Any, list[types.FunctionType]]:
        """A copy that carries its globals along, for another process; and the parts of it that need `attach` there."""
        self.begin_pass()
        copy = twins.Twins(self.reach, self._copied(self._stale | self._plain_functions()))
        functions = [twin for twin in copy.made.values() if isinstance(twin, types.FunctionType)]
        return copy.root, [function for function in functions if not is_users(function, self.reach.package)]

    def sandboxed(self) -> Any:
        """A copy whose writes reach nothing of the user's."""
        self.look()
        state = {holder for holder in self._all if isinstance(holder.value, CONTAINERS) or CLASS in holder.then}
        copied = twins.with_ancestors(self._stale | state | self._plain_functions(), lambda holder: not holder.live)
        return twins.Twins(
            self.reach, {h for h in copied if h in self._stale or not isinstance(h.value, type)}, False
        ).root

    def _plain_functions(self) -> set[Holder]:
        """The functions that are reached by name or closure alone."""
        found, waiting = set(), [self.reach.root]
        while waiting:
            holder = self.reach.holders.get(id(waiting.pop()))
            if holder and holder not in found and slots_of_code(holder.value) is not None:
                found.add(holder)
                waiting += holder.then.values()
        return found

    def _is_live(self, holder: Holder) -> bool:
        return holder.live or id(holder.value) in _written

    def _copied(self, holders: set[Holder]) -> set[Holder]:
        return twins.with_ancestors(holders, lambda holder: not self._is_live(holder))

    def _has_grown(self, holder: Holder) -> bool:
        """Then only its size is compared around each call, which would otherwise take quadratic time."""
        most = _NEAR if id(holder.value) in self._marks else MANY
        return isinstance(holder.value, CONTAINERS) and len(holder.value) > most

    def _compare(self, holders: list[Holder], by_the_function: bool) -> None:
        stale = len(self._stale)
        for holder in holders:
            if holders is self._near and self._has_grown(holder):
                if self._sizes.get(holder) != (size := len(holder.value)):
                    self._sizes[holder] = size
                    self._note(holder, None, by_the_function)
                continue
            now = holder.now()
            if keys := differences(self._seen[holder], now):
                self._seen[holder] = now
                for key in keys[:1] if isinstance(holder.value, CONTAINERS) else keys:
                    self._note(holder, key, by_the_function and could_write(self.reach, holder, key))
        outdated = self._twins is not None and any(map(self._is_live, self._lent))
        if len(self._stale) > stale or outdated:
            self._rebuild()

    def _note(self, holder: Holder, key: Any, is_own: bool) -> None:
        if is_own:
            self._mark(holder, key)
        if self._is_live(holder) or self._is_live_slot(holder, key):
            self.version += 1
        else:
            self._stale.add(holder)

    def _is_live_slot(self, holder: Holder, key: Any) -> bool:
        return (holder, key) in self._live_attributes or twins.is_assigned(self.reach, holder, key)

    def _mark(self, holder: Holder, key: Any) -> None:
        self.writes += 1
        if isinstance(holder.value, (*CONTAINERS, *ARRAYS)):
            self._marks[id(holder.value)] = _written.setdefault(id(holder.value), _Mark())
        else:
            self._live_attributes.add((holder, key))

    def _rebuild(self) -> None:
        copied = self._copied(self._stale)
        self._twins = twins.Twins(self.reach, copied)
        self.function, self.version = self._twins.root, self.version + 1  # A tape holds the original arrays.
        self._lent = {holder: {} for holder in copied if can_change(holder) and id(holder.value) in self._twins.made}
        self._lend()

    def _lend(self) -> None:
        """Gives the copies of objects the present values of their live attributes."""
        assert self._twins is not None
        for holder in self._lent:
            twin = self._twins.made[id(holder.value)]
            if CLASS in holder.then or isinstance(twin, types.ModuleType):
                for key, item in self._seen[holder].items():
                    if self._is_live_slot(holder, key):
                        twins.assign(twin, key, item)
            self._lent[holder] = holder.read(twin)

    def _take_back(self) -> None:
        """Does to the originals what the function has done to their copies."""
        assert self._twins is not None
        for holder, before in list(self._lent.items()):
            twin = self._twins.made[id(holder.value)]
            if isinstance(twin, types.FunctionType):
                twins.flush_globals(twin)
            elif keys := differences(before, after := holder.read(twin)):
                _repeat(holder.value, twin, before, after, keys)
                self._lent[holder] = after
                for key in keys:
                    self._mark(holder, key)


def attach(wrappers: list[types.FunctionType]) -> None:
    """Gives the copies of libraries' wrappers, such as a decorator's, the globals of their modules in this process."""
    for wrapper in wrappers:
        wrapper.__globals__.update(vars(importlib.import_module(wrapper.__globals__["__name__"])))


def _is_library_module(holder: Holder) -> bool:
    return holder.live and isinstance(holder.value, types.ModuleType)


def _repeat(original: Any, twin: Any, before: Slots, after: Slots, keys: list[Any]) -> None:
    if isinstance(original, ARRAYS):
        original[:] = twin if not torch.is_tensor(twin) else twin.detach()
    elif isinstance(original, dict):
        for key in keys:
            original.__setitem__(key, after[key]) if key in after else original.pop(key, None)
    elif isinstance(original, set):
        original.symmetric_difference_update(key for key in keys if (key in after) != (key in original))
    elif not isinstance(original, CONTAINERS):
        for key in filter(after.__contains__, keys):
            twins.assign(original, key, after[key])
    elif min(keys) >= len(before):  # It has appended.
        original.extend(after[key] for key in keys)  # type: ignore[union-attr]
    else:
        twins.refill(original, after)
