"""Fixing a function's free names when its stage is built, as tracing does in TensorFlow."""

from __future__ import annotations

import builtins
import copy
import dis
import functools
import inspect
import sysconfig
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from torchtfdata.values.composite import publish
from torchtfdata.values.dispatch import Chunked

_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_RUN_LATER = ("py_function", "numpy_function", "py_func", "from_generator")


class Usage(NamedTuple):
    """What a function's code, nested functions included, does with names."""

    globals_read: frozenset[str]
    globals_assigned: frozenset[str]
    cells_assigned: frozenset[str]
    assigns_attributes: bool


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


@functools.lru_cache(4096)
def usage(code: types.CodeType) -> Usage:
    steps = [step for part in nested_code(code) for step in dis.get_instructions(part)]

    def names(*operations: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in operations)

    return Usage(
        names("LOAD_GLOBAL", "LOAD_NAME"),
        names("STORE_GLOBAL", "DELETE_GLOBAL"),
        names("STORE_DEREF", "DELETE_DEREF") & frozenset(code.co_freevars),
        bool(names("STORE_ATTR", "DELETE_ATTR")),
    )


def package_of(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def is_users(function: Any, package: str) -> bool:
    """Whether `function` is plain Python from the user's own code, or from `package`."""
    if not isinstance(function, types.FunctionType):
        return False
    home = function.__globals__.get("__name__", "").partition(".")[0]
    if home == "torchtfdata":
        return False
    return home == package or not function.__code__.co_filename.startswith((*_LIBRARY_FOLDERS, "<frozen"))


def wrapped_by_tf_function(value: Any) -> Any:
    """A decorator of the user's may have copied the attribute, so the wrapper must be ours."""
    is_ours = isinstance(value, types.FunctionType) and value.__globals__.get("__name__", "").startswith("torchtfdata.")
    return vars(value).get("python_function") if is_ours else None


def cell_values(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    return values


def chunk_aware_isinstance(value: Any, kinds: Any) -> bool:
    """`isinstance` for bound functions: a stand-in for a chunk passes for the values that it stands for."""
    return isinstance(publish(value._column.rows()[0]) if type(value) is Chunked else value, kinds)


class _LateGlobals(dict):
    """Looks in the module for names that it did not have when the function was bound."""

    module: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.module[name]


def bind(function: Any) -> Any:
    """A copy of `function` that keeps the present values of the names that it reads but never assigns."""
    return _Binder(function).bound(function)


class _Binder:
    def __init__(self, root: Any) -> None:
        while isinstance(root, functools.partial):
            root = root.func
        self.package = package_of(root)
        self.copies: dict[int, Any] = {}
        self.assigned_globals: set[tuple[int, str]] = set()
        self.assigned_cells: set[int] = set()
        self.self_is_live = False
        self._find_assignments(root, set())

    def _find_assignments(self, function: Any, seen: set[int]) -> None:
        function = function.func if isinstance(function, functools.partial) else function
        function = function.__func__ if isinstance(function, types.MethodType) else function
        if id(function) in seen or not callable(function):
            return
        seen.add(id(function))
        if not is_users(function, self.package):
            return self._find_assignments(inspect.getattr_static(function, "__wrapped__", None), seen)
        used = usage(function.__code__)
        names = {name for part in nested_code(function.__code__) for name in part.co_names}
        self.self_is_live |= used.assigns_attributes or not names.isdisjoint(_RUN_LATER)
        self.assigned_globals.update((id(function.__globals__), name) for name in used.globals_assigned)
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        self.assigned_cells.update(id(cell) for name, cell in cells if name in used.cells_assigned)
        for value in (*cell_values(function).values(), *map(function.__globals__.get, used.globals_read)):
            self._find_assignments(value, seen)

    def bound(self, value: Any) -> Any:
        if id(value) in self.copies:
            return self.copies[id(value)]
        if type(value) is functools.partial:
            return functools.partial(self.bound(value.func), *value.args, **value.keywords)
        if isinstance(value, types.MethodType) and is_users(value.__func__, self.package):
            return types.MethodType(self.bound(value.__func__), self._receiver(value.__self__, value.__func__))
        if is_users(value, self.package):
            return self._bound_function(value)
        if (inner := wrapped_by_tf_function(value)) is not None:
            made = self._bound_function(value)
            vars(made).update(python_function=self.bound(inner), __wrapped__=self.bound(inner))
            return made
        return value

    def _receiver(self, owner: Any, method: Any) -> Any:
        """A shallow copy of `self`, unless the method or one that it names may assign an attribute."""
        if isinstance(owner, type) or hasattr(type(owner), "__del__") or not hasattr(owner, "__dict__"):
            return owner
        pending, seen = [method], {method}
        while pending:
            code = pending.pop().__code__
            if usage(code).assigns_attributes:
                return owner
            for name in {name for part in nested_code(code) for name in part.co_names}:
                found = inspect.getattr_static(type(owner), name, None)
                found = found.fget if isinstance(found, property) else found
                if isinstance(found, types.FunctionType) and found not in seen:
                    seen.add(found)
                    pending.append(found)
        if type(owner).__new__ is not object.__new__ or (hasattr(owner, "__slots__") and owner.__slots__):
            return copy.copy(owner)
        twin = object.__new__(type(owner))  # `copy` would run a `__getstate__` that is meant for pickling.
        vars(twin).update(vars(owner))
        return twin

    def _bound_function(self, function: types.FunctionType) -> types.FunctionType:
        module, used, values = function.__globals__, usage(function.__code__), cell_values(function)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        fixed = {name: types.CellType() for name in values if id(cells[name]) not in self.assigned_cells}
        names: dict[str, Any] = module
        if not any((id(module), name) in self.assigned_globals for name in used.globals_read | used.globals_assigned):
            names = {}
            if any(name not in module and not hasattr(builtins, name) for name in used.globals_read):
                names = late = _LateGlobals()
                late.module = module
            names.update({key: module[key] for key in ("__name__", "__package__", "__builtins__") if key in module})
        closure = tuple(fixed.get(name, cell) for name, cell in cells.items())
        made = types.FunctionType(function.__code__, names, function.__name__, function.__defaults__, closure)
        made.__kwdefaults__, made.__qualname__ = function.__kwdefaults__, function.__qualname__
        made.__dict__.update(function.__dict__)
        self.copies[id(function)] = made
        for name, cell in fixed.items():
            is_receiver = name == "self" and not self.self_is_live
            cell.cell_contents = self._receiver(values[name], function) if is_receiver else self.bound(values[name])
        if names is not module:
            if "isinstance" in used.globals_read:
                names["isinstance"] = chunk_aware_isinstance
            names.update({name: self.bound(module[name]) for name in used.globals_read if name in module})
        return made
