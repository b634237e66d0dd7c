"""Thread-local and context variables, such as Gin's scope, as they were where a stage was built.

TensorFlow traces a function there, so it sees the `with` blocks around the call of `map`.
Here it runs later, and on any thread.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from torchtfdata._tape.code import OURS, package_of
from torchtfdata._tape.reach import MANY, SCALARS, Reach

_KINDS = (threading.local, ContextVar)
_UNBOUND_PACKAGES = frozenset((*sys.stdlib_module_names, OURS, "torch", "numpy", "absl"))
_ABSENT: Any = object()
_DEEPEST = 6

Undo = Callable[[], object]


class _Place(NamedTuple):
    """A context variable, or an attribute of a thread-local object."""

    owner: Any
    attribute: str = ""

    def get(self) -> Any:
        if not isinstance(self.owner, ContextVar):
            return vars(self.owner).get(self.attribute, _ABSENT)
        try:
            return self.owner.get()
        except LookupError:
            return _ABSENT

    def holds(self, value: Any) -> bool:
        now = self.get()
        return now is value or (_is_plain(now) and now == value)

    def put(self, value: Any) -> Undo:
        if isinstance(self.owner, ContextVar):
            return functools.partial(self.owner.reset, self.owner.set(copy.deepcopy(value)))
        attributes, before = vars(self.owner), self.get()
        attributes[self.attribute] = copy.deepcopy(value)
        if before is _ABSENT:
            return functools.partial(attributes.pop, self.attribute, None)
        return functools.partial(attributes.update, {self.attribute: before})


def _is_plain(value: Any, depth: int = _DEEPEST) -> bool:
    """Anything else, such as a connection, is likely to be thread-local because threads must not share it."""
    if type(value) not in (list, tuple, dict, set, frozenset):
        return type(value) in SCALARS
    parts = value.items() if type(value) is dict else value
    return depth > 0 and len(value) <= MANY and all(_is_plain(part, depth - 1) for part in parts)


def _owners(reach: Reach) -> dict[Any, tuple[str, str] | None]:
    """Each with its module and name, if it is a global. A library's function is taken to use those of its module."""
    found: dict[Any, tuple[str, str] | None] = {}
    for value, _, _ in reach.leaves.values():
        if issubclass(type(value), _KINDS):
            found.setdefault(value, None)
        elif type(value) is types.FunctionType and package_of(value) not in _UNBOUND_PACKAGES:
            found.update(_globals_of(value.__globals__.get("__name__")))
    return found


@functools.cache
def _globals_of(module: str) -> dict[Any, tuple[str, str]]:
    members = getattr(sys.modules.get(module), "__dict__", {})
    return {value: (module, name) for name, value in list(members.items()) if issubclass(type(value), _KINDS)}


class Surroundings:
    """The plain values that a function's thread-local and context variables hold. One that it writes stays live."""

    def __init__(self, reach: Reach | None = None) -> None:
        self._names = _owners(reach) if reach else {}
        self._values = {
            place: copy.deepcopy(place.get())
            for owner in self._names
            for attribute in ([""] if isinstance(owner, ContextVar) else vars(owner))
            if _is_plain((place := _Place(owner, attribute)).get())
        }
        self._calls = threading.local()

    def __bool__(self) -> bool:
        return bool(self._values)

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Around a call of the function."""
        outer, values = getattr(self._calls, "undo", {}), self._values
        undo = self._calls.undo = {place: place.put(value) for place, value in values.items() if not place.holds(value)}
        try:
            yield
        finally:
            self._calls.undo = outer
            for place, value in values.items():
                if not place.holds(value):
                    self._values = {other: kept for other, kept in self._values.items() if other != place}
                elif place in undo:
                    undo[place]()

    def lifted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` as `py_function` calls it, which is not traced and so sees its thread as it is."""

        def call(*args: Any) -> Any:
            undo = getattr(self._calls, "undo", {})
            values = {place: place.get() for place in undo}
            for step in undo.values():
                step()
            try:
                return function(*args)
            finally:
                undo.update({place: place.put(value) for place, value in values.items()})

        return call if self else function

    def named(self) -> list[tuple[str, str, str, Any]]:
        """Module, name, attribute and value of those that another process can find."""
        places = [(self._names[place.owner], place.attribute, value) for place, value in self._values.items()]
        return [(*name, attribute, value) for name, attribute, value in places if name]

    @classmethod
    def of_named(cls, named: list[tuple[str, str, str, Any]]) -> Surroundings:
        made = cls()
        for module, name, attribute, value in named:
            made._values[_Place(getattr(importlib.import_module(module), name), attribute)] = value
        return made
