"""The one walker: all that a function can reach, and what each of those things held at the time.

Binding, the watch for effects and the keys of caches all read it. The user's code is entered, and of the user's
objects the attributes that the code names. Libraries' functions are not entered, apart from their closures.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import dataclasses
import enum
import functools
import inspect
import itertools
import logging
import operator
import pathlib
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch

from torchtfdata._tape.code import OURS, is_users, package_of, usage
from torchtfdata._values.composite import Composite, DatasetValue, Opaque
from torchtfdata._values.dtypes import DType
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import StringArray

Slots = dict[Any, Any]

SCALARS = frozenset((type(None), type(...), bool, int, float, complex, str, bytes))
CONSTANTS = (
    *SCALARS, range, slice, enum.Enum, pathlib.PurePath, re.Pattern, np.generic, np.dtype, torch.dtype, torch.device,
    DType, StringArray, Composite, TensorShape,
)  # fmt: skip
CONTAINERS = (dict, list, set, collections.deque)
ARRAYS = (np.ndarray, torch.Tensor, bytearray)

MANY = 1024  # Of a container with more entries, only the first few are entered.
_SAMPLE = 16
_MOST_ENTRIES = 1 << 20  # Larger containers,
MOST_BYTES = 1 << 20  # and larger arrays, are not copied.
_BY_ANY_NAME = frozenset(("getattr", "vars", "__dict__", "attrgetter", "methodcaller", "asdict", "astuple"))
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
_USED_BY_MODULES = ("call", "forward", "build", "_modules", "_parameters", "_buffers")
_IDLE_MEMBERS = frozenset(
    ("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "__annotations__",
     "__annotate_func__", "__annotations_cache__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl",
     "__static_attributes__", "__orig_bases__", "__parameters__", "__repr__", "__slots__")
)  # fmt: skip
_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
}


class Own:
    """The key of a slot that is neither a global name, an attribute nor an item. Equal ones are one object."""

    name: str
    is_cell: bool

    def __new__(cls, name: str, is_cell: bool = False) -> Own:
        if (key := _keys.get((name, is_cell))) is None:
            made = object.__new__(cls)
            made.name, made.is_cell = name, is_cell
            key = _keys.setdefault((name, is_cell), made)
        return key

    def __repr__(self) -> str:
        return f"Own(name={self.name!r}, is_cell={self.is_cell})"


_keys: dict[tuple[str, bool], Own] = {}
CLASS, BASES, DEFAULTS, KEYWORD_DEFAULTS, WHOLE = map(Own, ("class", "bases", "defaults", "keyword defaults", "whole"))
_OWN_CLASS = Own("__class__", True)


class Holder:
    """Something that holds values.

    Attributes:
        then: What it held when it was walked.
        label: How the function gets at it, for messages.
        live: It is not the function's to bind: a module with weights, a library's machinery, or too large to copy.
        bulk: Too large to compare often.
        saved: A copy of an array.
    """

    __slots__ = ("bulk", "entered", "label", "live", "parents", "read", "saved", "then", "value")

    def __init__(self, value: Any, read: Callable[[Any], Slots], label: str, live: bool, bulk: bool = False) -> None:
        self.value, self.read, self.label, self.live, self.bulk = value, read, label, live, bulk
        self.then: Slots = {}
        self.saved: Any = None
        self.parents: list[Holder] = []
        self.entered: set[Any] = set()

    def now(self) -> Slots:
        return self.read(self.value)


def differences(before: Slots, after: Slots) -> list[Any]:
    """The keys of the slots that were changed, added or removed."""
    if len(before) == len(after) and all(map(operator.is_, before.values(), after.values())):
        return [] if before.keys() == after.keys() else list(before.keys() ^ after.keys())
    absent = object()
    return [key for key in before | after if not _same(before.get(key, absent), after.get(key, absent))]


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in SCALARS and a == b)


def _entries(container: Any) -> Slots:
    if len(container) > _MOST_ENTRIES:
        return {WHOLE: len(container)}
    if isinstance(container, (dict, types.MappingProxyType)):
        return dict(dict.items(container) if isinstance(container, dict) else container)
    return {item: item for item in container} if isinstance(container, (set, frozenset)) else dict(enumerate(container))


def _state_of_array(array: Any) -> Slots:
    if isinstance(array, torch.Tensor):
        return {WHOLE: f"{array.is_inference() or array._version} {array.untyped_storage()._cdata}"}
    return {WHOLE: bytes(array) if isinstance(array, bytearray) else array.nbytes <= MOST_BYTES and array.tobytes()}


def _attributes(value: Any) -> Slots:
    slots = dict(getattr(value, "__dict__", ()))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items() if "__slots__" in vars(kind) else ():
            if inspect.ismemberdescriptor(member):
                with contextlib.suppress(AttributeError):  # Not assigned yet.
                    slots[name] = member.__get__(value)
    for name in vars(type(value)).get("_bookkeeping", ()):
        slots.pop(name, None)
    return slots | {CLASS: type(value)}


def _members(kind: type) -> Slots:
    return {name: item for name, item in vars(kind).items() if name not in _IDLE_MEMBERS} | {BASES: kind.__bases__}


@functools.cache
def _cell_keys(names: tuple[str, ...]) -> list[Own]:
    return [Own(name, True) for name in names]


def _closure(function: types.FunctionType) -> Slots:
    slots: Slots = {DEFAULTS: function.__defaults__, KEYWORD_DEFAULTS: function.__kwdefaults__}
    for name, item in vars(function).items():
        slots[Own(f".{name}")] = item
    for key, cell in zip(_cell_keys(function.__code__.co_freevars), function.__closure__ or ()):
        try:
            slots[key] = cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    return slots


def _names(function: types.FunctionType) -> Slots:
    module, found = function.__globals__, _closure(function)
    for name in usage(function.__code__).globals_read:
        try:
            found[name] = module[name]
        except KeyError:
            continue
    return found


def _parts(value: Any) -> Slots:
    return {Own(name): getattr(value, name) for name in _PARTS.get(type(value), ("__wrapped__",))}


def slots_of_code(value: Any) -> Slots | None:
    """What a function, a partial or a method is made of; None for anything else."""
    return _names(value) if isinstance(value, types.FunctionType) else _parts(value) if type(value) in _PARTS else None


def _is_python(kind: type) -> bool:
    return all(base in (object, types.SimpleNamespace) or not _is_native(base) for base in kind.__mro__)


def _is_native(kind: type) -> bool:
    return inspect.isbuiltin(vars(kind).get("__new__")) or not kind.__flags__ & 1 << 9  # Py_TPFLAGS_HEAPTYPE


def _holds_settings(value: Any) -> bool:
    """Whether a library's object is of the kind that programs keep their configuration in."""
    if isinstance(value, (argparse.Namespace, types.SimpleNamespace)) or dataclasses.is_dataclass(value):
        return True
    return isinstance(value, Mapping) or hasattr(type(value), "__getattr__")


class Reach:
    """What can be reached from `root`. The walk stops at whatever `known` holds.

    Attributes:
        holders: By the id of their values, nearest first.
        leaves: The rest, constants aside, by id: each with its label, and whether a library's object holds it.
        words: Every name that the user's code mentions.
        assigned: The slots that it assigns: (id of the globals, name), the id of a cell, or an attribute's name.
    """

    def __init__(self, root: Any, known: Reach | None = None) -> None:
        code = root
        while type(code) in _PARTS:
            code = getattr(code, _PARTS[type(code)][0])
        self.root = root
        self.package: str = known.package if known else package_of(code if inspect.isroutine(code) else type(code))
        if self.package in (*sys.stdlib_module_names, "torch", "numpy"):
            self.package = "__main__"
        self.holders: dict[int, Holder] = {}
        self.leaves: dict[int, tuple[Any, str, bool]] = {}
        self.words: set[str] = set()
        self.assigned: set[Any] = set()
        self.assigns_items = False
        self._known = known.holders if known else {}
        self._by_name: list[Holder] = []
        self._links: dict[str, set[str]] = collections.defaultdict(set)
        self._module_names: dict[int, set[str]] = collections.defaultdict(set)
        self._named_classes: set[int] = set()  # These may be called; the others are only some object's type.
        self._waiting: collections.deque[tuple[Any, str, Holder | None, bool]] = collections.deque()
        self._waiting.append((root, getattr(code, "__name__", "the function"), None, False))
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            for holder in self._by_name:  # More code may have named more of their attributes.
                self._enter_named(holder)

    def _visit(self, value: Any, label: str, parent: Holder | None, in_library: bool) -> None:
        if id(value) in self._known or id(value) in self.leaves:
            return
        live = parent is not None and parent.live and not isinstance(parent.value, types.ModuleType)
        holder = self.holders.get(id(value)) or self._holder_for(value, label, live, in_library)
        if holder is None:
            self.leaves[id(value)] = value, label, in_library
        elif parent is not None:
            holder.parents.append(parent)

    def _hold(self, value: Any, read: Callable[[Any], Slots], label: str, live: bool, bulk: bool = False) -> Holder:
        holder = self.holders[id(value)] = Holder(value, read, label, live, bulk)
        holder.then = holder.now()
        return holder

    def _enter(self, holder: Holder, keys: Iterable[Any], in_library: bool, label: str = "") -> Holder:
        for key in keys:
            holder.entered.add(key)
            if issubclass(type(item := holder.then[key]), type) and key not in (CLASS, _OWN_CLASS):
                is_a_base = any(parent.then.get(BASES) is holder.value for parent in holder.parents)
                self._named_classes.update(() if is_a_base else map(id, item.__mro__))
            if not issubclass(type(item), CONSTANTS):
                name = key.name.lstrip(".") if isinstance(key, Own) else key
                if type(item) is types.ModuleType:
                    self._module_names[id(item)].add(name)
                self._waiting.append((item, label.format(holder.label, name) or holder.label, holder, in_library))
        return holder

    def _enter_named(self, holder: Holder) -> None:
        everything = not self.words.isdisjoint(_BY_ANY_NAME) and not isinstance(holder.value, types.ModuleType)
        if isinstance(holder.value, types.ModuleType):
            holder.then = holder.now() | holder.then
        named = [
            key
            for key in holder.then
            if key not in holder.entered and (not isinstance(key, str) or self._is_used(holder, key, everything))
        ]
        self._enter(holder, named, False, "{}.{}")

    def _is_used(self, holder: Holder, name: str, everything: bool) -> bool:
        if name in _CONSTRUCTORS:
            return id(holder.value) in self._named_classes
        if name in _USED_BY_MODULES and issubclass(
            holder.then.get(CLASS, holder.value if BASES in holder.then else int), torch.nn.Module
        ):
            return True
        return everything or name in self.words or name.startswith("__")

    def _named_in(self, module: types.ModuleType) -> Slots:
        members = vars(module)
        return {name: members[name] for name in sorted(members.keys() & self.words) if not name.startswith("__")}

    def _linked_in(self, module: types.ModuleType) -> Slots:
        """Of a library, only what is taken from it directly: `tf.random` says nothing about `np.random`."""
        members, links = vars(module), (self._links[name] for name in self._module_names[id(module)])
        return {name: members[name] for name in sorted(members.keys() & set().union(*links))}

    def _holder_for(self, value: Any, label: str, live: bool, in_library: bool) -> Holder | None:
        kind = type(value)
        if hasattr(kind, "_recorded") or issubclass(
            kind, (Opaque, DatasetValue, logging.Logger, logging.LoggerAdapter)
        ):
            return None
        if kind is types.FunctionType:
            return self._function(value, label, live)
        if kind in _PARTS or kind.__name__ == "_lru_cache_wrapper":
            holder = self._hold(value, _parts, label, live)
            return self._enter(holder, holder.then, in_library)
        if issubclass(kind, (*CONTAINERS, tuple, frozenset, types.MappingProxyType)):
            holder = self._hold(value, _entries, label, live or len(value) > _MOST_ENTRIES, len(value) > MANY)
            keys = itertools.islice(holder.then, _SAMPLE if holder.bulk else None)
            return self._enter(holder, keys, in_library, "{}[{!r}]")
        if issubclass(kind, ARRAYS):
            return self._array(value, label, live)
        if issubclass(kind, types.ModuleType):
            users = is_users(value, self.package)
            if in_library or package_of(value) == OURS:
                return None
            holder = self._hold(value, self._named_in if users else self._linked_in, label, live or not users)
        elif issubclass(kind, type):
            if issubclass(value, enum.Enum) or not is_users(value, self.package):
                return None
            holder = self._hold(value, _members, value.__name__, live)
        else:
            return self._instance(value, label, live, in_library)
        self._by_name.append(holder)
        return holder

    def _function(self, function: types.FunctionType, label: str, live: bool) -> Holder | None:
        if is_users(function, self.package):
            used = usage(function.__code__)
            cells = zip(function.__code__.co_freevars, function.__closure__ or ())
            self.assigned.update(id(cell) for name, cell in cells if name in used.cells_assigned)
            self.assigned.update(() if function.__name__ in _CONSTRUCTORS else used.attributes_assigned)
            self.assigned.update((id(home_of(function)), name) for name in used.globals_assigned)
            self.assigns_items |= used.assigns_items
            self.words |= used.words
            for name, attribute in used.links:
                self._links[name].add(attribute)
            holder = self._hold(function, _names, label, False)
            return self._enter(holder, holder.then, False, "{1}")
        if not function.__closure__ or hasattr(function, "operation"):
            return None
        self.leaves[id(function.__code__)] = function, label, False
        holder = self._hold(function, _closure, label, live)  # A decorator or a factory keeps there what it was given.
        return self._enter(holder, holder.then, True)

    def _array(self, array: Any, label: str, live: bool) -> Holder | None:
        if hasattr(type(array), "is_live") or getattr(array, "layout", torch.strided) != torch.strided:
            return None
        size = len(array) if isinstance(array, bytearray) else array.nbytes
        bound = not live and size <= MOST_BYTES and not isinstance(array, torch.nn.Parameter)
        holder = self._hold(array, _state_of_array, label, not bound, size > 4096 and not torch.is_tensor(array))
        holder.saved = None if not bound else array.detach().clone() if torch.is_tensor(array) else array.copy()
        return holder

    def _instance(self, value: Any, label: str, live: bool, in_library: bool) -> Holder | None:
        kind = type(value)
        if not _is_python(kind):
            owner = value.__self__ if inspect.isbuiltin(value) else None
            if owner is not None and not isinstance(owner, (types.ModuleType, type, *CONSTANTS)):
                self._waiting.append((owner, label, None, in_library))
            return None
        users, home = is_users(kind, self.package), package_of(kind)
        machinery = home == OURS or (home in sys.stdlib_module_names and home not in ("argparse", "types"))
        live = live or isinstance(value, torch.nn.Module) or hasattr(kind, "__del__") or machinery
        holder = self._hold(value, _attributes, label, live or not (users or in_library or _holds_settings(value)))
        if users or isinstance(value, (argparse.Namespace, types.SimpleNamespace)):
            self._by_name.append(holder)
            return holder
        return self._enter(holder, holder.then, True)


def home_of(function: types.FunctionType) -> dict[str, Any]:
    """The globals of the module that a function, or the original of a bound copy, was defined in."""
    return getattr(function.__globals__, "module", function.__globals__)
