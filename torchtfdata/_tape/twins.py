"""Copies of what a function reaches, in which some things hold what they held earlier."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

import torch

from torchtfdata._tape.code import usage
from torchtfdata._tape.reach import (
    ARRAYS,
    BASES,
    CLASS,
    CONTAINERS,
    DEFAULTS,
    KEYWORD_DEFAULTS,
    Holder,
    Own,
    Reach,
    Slots,
    home_of,
)


class _Globals(dict):
    """A copied function's globals. Names that are not bound are looked up in the module."""

    module: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.module[name]


def with_ancestors(holders: Iterable[Holder], passes: Callable[[Holder], bool]) -> set[Holder]:
    """The holders, and all through which they are reached, as far as each `passes`."""
    found: set[Holder] = set()
    waiting = list(holders)
    while waiting:
        if (holder := waiting.pop()) not in found and passes(holder):
            found.add(holder)
            waiting += holder.parents
    return found


def is_assigned(reach: Reach, holder: Holder, key: Any) -> bool:
    """Whether the code that `reach` has seen assigns a global, an enclosing name or an attribute."""
    value = holder.value
    if not isinstance(value, types.FunctionType):
        return not isinstance(value, CONTAINERS) and key in reach.assigned
    if not isinstance(key, Own):
        return (id(home_of(value)), key) in reach.assigned
    if not key.is_cell:
        return key.name[1:] in reach.assigned
    return id(value.__closure__[value.__code__.co_freevars.index(key.name)]) in reach.assigned  # type: ignore[index]


class Twins:
    """Copies the `copied` holders of a reach, with what they held when it was walked. The rest is shared.

    Attributes:
        root: The copy of the reach's root.
        made: The copy of each holder, by the id of its value.
        original_cells: For the id of each new cell, that cell and the one that it stands for.
    """

    def __init__(self, reach: Reach, copied: set[Holder], shares_assigned: bool = True) -> None:
        self._reach, self._copied, self._shares_assigned = reach, copied, shares_assigned
        self.made: dict[int, Any] = {}
        self.original_cells: dict[int, tuple[types.CellType, types.CellType]] = {}
        self.root = self.of(reach.root)

    def of(self, value: Any) -> Any:
        holder = self._reach.holders.get(id(value))
        if holder not in self._copied:
            return value
        if id(value) not in self.made:
            assert holder is not None
            self.made.setdefault(id(value), self._copy(holder))
        return self.made[id(value)]

    def _filled(self, holder: Holder, twin: Any = None) -> Slots:
        """The holder's slots, copied in turn. They may lead back to it, so a mutable `twin` is made known first."""
        if twin is not None:
            self.made[id(holder.value)] = twin
        return {key: self.of(item) for key, item in holder.then.items()}

    def _copy(self, holder: Holder) -> Any:
        twin: Any
        value = holder.value
        if isinstance(value, types.FunctionType):
            return self._function(holder)
        if isinstance(value, ARRAYS):
            return holder.saved.clone() if torch.is_tensor(value) else holder.saved.copy()
        if isinstance(value, CONTAINERS):
            twin = copy.copy(value)
            refill(twin, self._filled(holder, twin))
            return twin
        if isinstance(value, type):
            return self._class(holder)
        if isinstance(value, types.ModuleType):
            twin = types.ModuleType(value.__name__)
            vars(twin).update(self._filled(holder, twin), __getattr__=functools.partial(getattr, value))
            return twin
        if CLASS not in holder.then:
            return _remade(value, self._filled(holder))
        kind = self.of(holder.then[CLASS])
        twin = (types.SimpleNamespace if isinstance(value, types.SimpleNamespace) else object).__new__(kind)
        for name, item in self._filled(holder, twin).items():
            assign(twin, name, item)
        return twin

    def _function(self, holder: Holder) -> types.FunctionType:
        function, names = holder.value, _Globals()
        names.module = home_of(function)
        names.update({key: names.module[key] for key in _MODULE_FACTS if key in names.module})
        keys = {name: Own(name, True) for name in function.__code__.co_freevars}
        cells = dict(zip(keys, function.__closure__ or ()))
        for name, key in keys.items():
            # `super()` needs the class itself.
            if key in holder.then and name != "__class__" and not self._stays_live(holder, key):
                original, cells[name] = cells[name], types.CellType()
                self.original_cells[id(cells[name])] = cells[name], original
        twin = types.FunctionType(function.__code__, names, function.__name__, None, tuple(cells.values()))
        twin.__qualname__ = function.__qualname__
        for key, item in self._filled(holder, twin).items():
            if not isinstance(key, Own):
                names.update({} if self._stays_live(holder, key) else {key: item})
            elif key.is_cell and id(cells[key.name]) in self.original_cells:
                cells[key.name].cell_contents = item
            elif key in (DEFAULTS, KEYWORD_DEFAULTS):
                setattr(twin, "__defaults__" if key == DEFAULTS else "__kwdefaults__", item)
            elif not key.is_cell:
                setattr(twin, key.name[1:], item)
        return twin

    def _stays_live(self, holder: Holder, key: Any) -> bool:
        return self._shares_assigned and is_assigned(self._reach, holder, key)

    def _class(self, holder: Holder) -> type:
        """A subclass. The copies of its bases follow the class itself, where `super()` finds them."""
        kind = holder.value
        bases = [twin for base in holder.then[BASES] if (twin := self.of(base)) is not base]
        try:
            twin = type(kind)(kind.__name__, (kind, *bases), {"__slots__": (), "__module__": kind.__module__})
        except TypeError:  # It cannot be subclassed, so its methods stay live.
            return kind
        for name, item in self._filled(holder, twin).items():
            if name in holder.entered and name not in (BASES, "__name__") and not self._stays_live(holder, name):
                setattr(twin, name, item)
        return twin


_MODULE_FACTS = ("__name__", "__package__", "__builtins__", "__file__")


def _remade(value: Any, slots: Slots) -> Any:
    """Something immutable, of other parts."""
    parts, kind = list(slots.values()), type(value)
    if kind is functools.partial:
        return functools.partial(parts[0], *parts[1], **parts[2])
    if isinstance(value, (tuple, frozenset)):
        return (tuple if isinstance(value, tuple) else frozenset).__new__(kind, parts)
    if kind is types.MappingProxyType:
        return kind(slots)
    if kind is functools.cached_property:
        return property(*parts)
    return functools.lru_cache(**value.cache_parameters())(*parts) if hasattr(value, "cache_info") else kind(*parts)


def refill(container: Any, slots: Slots) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, item in slots.items():
            container[key] = item
    else:
        (container.update if isinstance(container, set) else container.extend)(slots.values())


def assign(owner: Any, name: Any, value: Any) -> None:
    """Sets an attribute, without the class's own ideas about that."""
    if isinstance(owner, type):
        setattr(owner, name, value)
    elif isinstance(getattr(type(owner), str(name), None), types.MemberDescriptorType):
        object.__setattr__(owner, name, value)
    elif name != CLASS:
        vars(owner)[name] = value


def flush_globals(function: types.FunctionType) -> None:
    """Moves the globals that a copied function has assigned to its module."""
    for name in usage(function.__code__).globals_assigned & function.__globals__.keys():
        home_of(function)[name] = function.__globals__.pop(name)


def unbound(function: Any, twins: Twins, reach: Reach) -> Any:
    """`function`, which copied code has made or named, with the originals in place of the copies."""
    originals = {id(twin): reach.holders[key].value for key, twin in twins.made.items()}

    def restored(value: Any) -> Any:
        if id(value) in originals:
            return originals[id(value)]
        if type(value) is functools.partial:
            keywords = {name: restored(item) for name, item in value.keywords.items()}
            return functools.partial(restored(value.func), *map(restored, value.args), **keywords)
        if type(value) is types.MethodType:
            return types.MethodType(restored(value.__func__), restored(value.__self__))
        if type(value) is not types.FunctionType or not isinstance(value.__globals__, _Globals):
            return value
        known = [twins.original_cells.get(id(cell), (None, None))[1] for cell in value.__closure__ or ()]
        cells = [cell or types.CellType() for cell in known]
        made = originals[id(value)] = types.FunctionType(value.__code__, home_of(value), None, None, tuple(cells))
        made.__defaults__, made.__kwdefaults__ = tuple(map(restored, value.__defaults__ or ())), value.__kwdefaults__
        for cell, old, original in zip(cells, value.__closure__ or (), known):
            if original is None:
                cell.cell_contents = restored(old.cell_contents)
        return made

    return restored(function)
