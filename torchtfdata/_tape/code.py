"""Whose code a function is, and which names it mentions."""

from __future__ import annotations

import dis
import functools
import importlib.metadata
import itertools
import os
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

OURS = "torchtfdata"
_STANDARD_FOLDERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), "<frozen")
_ALWAYS_LIBRARIES = (OURS, "torch", "numpy", "PIL", "scipy")  # Wherever they are installed.


class Usage(NamedTuple):
    """What a function's code, nested functions included, does with names.

    Attributes:
        words: Every name and short text in it, any of which may select an attribute.
        links: Each pair of a name and the attribute that is taken from it at once.
    """

    words: frozenset[str]
    links: frozenset[tuple[str, str]]
    globals_read: tuple[str, ...]
    globals_assigned: frozenset[str]
    cells_assigned: frozenset[str]
    attributes_assigned: frozenset[str]
    assigns_items: bool


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


@functools.lru_cache(8192)
def usage(code: types.CodeType) -> Usage:
    parts = list(nested_code(code))
    steps = [step for part in parts for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]

    def names(*operations: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in operations)

    texts = {item for part in parts for item in part.co_consts if isinstance(item, str) and item.isidentifier()}
    return Usage(
        frozenset(texts.union(*(part.co_names for part in parts))),
        frozenset(
            (a.argval, b.argval)
            for a, b in itertools.pairwise(steps)
            if b.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(a.argval, str)
        ),
        tuple(sorted(names("LOAD_GLOBAL", "LOAD_NAME"))),
        names("STORE_GLOBAL", "DELETE_GLOBAL"),
        names("STORE_DEREF", "DELETE_DEREF") & frozenset(code.co_freevars),
        names("STORE_ATTR", "DELETE_ATTR"),
        bool(names("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE")),
    )


def only_callee(function: Any) -> Any:
    """`module.name`, for a function that is `lambda x: module.name(x)`; else the function itself."""
    code = function.__code__ if type(function) is types.FunctionType else None
    if code is None or code.co_argcount != 1 or not code.co_names or code.co_kwonlyargcount or code.co_nlocals != 1:
        return function
    path = ".".join(f"name{number}" for number in range(len(code.co_names)))
    model = next(x for x in compile(f"lambda x: {path}(x)", "", "eval").co_consts if isinstance(x, types.CodeType))
    if code.co_code != model.co_code:
        return function
    found = function.__globals__.get(code.co_names[0])
    for name in code.co_names[1:]:
        found = getattr(found, name, None) if isinstance(found, (types.ModuleType, type)) else None
    return found


def package_of(thing: Any) -> str:
    """The top package of a module, or of the one that defines a class or a function."""
    if isinstance(thing, types.FunctionType):  # A decorator may have copied another's `__module__`.
        name = thing.__globals__.get("__name__")
    else:
        name = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return name.partition(".")[0] if isinstance(name, str) else ""


def is_users(thing: Any, package: str) -> bool:
    """Whether a function, a class or a module is from the user's own files, or from `package`."""
    home = package_of(thing)
    if home in _ALWAYS_LIBRARIES:
        return False
    if home in (package, "__main__"):
        return True
    if isinstance(thing, types.FunctionType):
        return is_users_file(thing.__code__.co_filename)
    module = thing if isinstance(thing, types.ModuleType) else sys.modules.get(thing.__module__)
    if module is None:  # Made by `exec` or `runpy`; the classes of C extensions are immutable.
        return not thing.__flags__ & _IMMUTABLE
    path = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return is_users_file(path) if path else vars(module).get("__spec__") is None


_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def is_users_file(path: str) -> bool:
    if path.startswith(_STANDARD_FOLDERS) or "site-packages" in path or "dist-packages" in path:
        return False
    return not any(
        path.startswith(folder) for entry in sys.path if path.startswith(entry) for folder in _installed_in(entry)
    )


@functools.cache
def _installed_in(entry: str) -> list[str]:
    """The packages that `pip install --target` has put in a folder of `sys.path`."""
    files = (file for found in importlib.metadata.distributions(path=[entry]) for file in _recorded_files(found))
    return list({os.path.join(entry, file.parts[0]) + os.sep for file in files if len(file.parts) > 1})


def _recorded_files(distribution: importlib.metadata.Distribution) -> list[Any]:
    return distribution.files or [] if distribution.read_text("INSTALLER") else []


def place(frame: types.FrameType | None) -> str:
    """The file and line of the innermost frame, from `frame` outwards, that is neither ours nor torch's or NumPy's."""
    while frame is not None:
        home = frame.f_globals.get("__name__", "").partition(".")[0]
        if home not in (OURS, "torch", "numpy") and home not in sys.stdlib_module_names:
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back
    return ""
