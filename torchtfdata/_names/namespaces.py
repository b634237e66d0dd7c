"""What all public namespaces share.

`dir()` gives their `__all__`, what that lists goes by its public name, and `resolving` answers for any other name.
"""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import sys
import types
from collections.abc import Iterator
from typing import Any

from torchtfdata._names import refusals, resolving

TOP = frozenset((
    "audio", "autograph", "bitwise", "compat", "config", "data", "debugging", "distribute", "dtypes", "errors",
    "frameworks", "image", "io", "keras", "linalg", "lookup", "math", "nest", "nn", "ragged", "random", "raw_ops",
    "sets", "signal", "sparse", "strings", "tfds", "train", "version",
))  # fmt: skip


_claimants: set[str] = set()


def lookup(module: str, name: str) -> Any:
    """What the public namespace `module` gives for a name that is not in its `dir()`."""
    if is_on_disk(sys.modules[module], name):  # `from package import file` asks first, and needs no catalogue.
        raise AttributeError(refusals.explanation(resolving.path_of(module, name)))
    return resolving.lookup(module, name)


def claim(namespace: str, members: dict[str, Any]) -> None:
    """Has pickles, tracebacks and `help` call these classes and functions by their names in a loaded namespace.

    Then files can move, and stored pickles still open. Of several namespaces that list a thing, the first keeps it.
    """
    _claimants.add(namespace)
    for name, value in members.items():
        home = value.__module__ if isinstance(value, (type, types.FunctionType)) else ""
        if home.startswith("torchtfdata.") and home not in _claimants:
            value.__module__ = namespace
            if members.get(value.__qualname__) is not value:
                value.__qualname__ = name
            for inner in vars(value).values():
                if isinstance(inner, type) and inner.__qualname__.startswith(f"{value.__qualname__}."):
                    inner.__module__ = namespace


def adopt(module: types.ModuleType) -> None:
    """Makes a loaded module a public namespace, and so too the modules that its `__all__` names."""
    members = vars(module)
    if members.keys() >= set(members["__all__"]):  # Otherwise it has a `__getattr__` that loads the rest.
        members["__getattr__"] = functools.partial(lookup, module.__name__)
    members.setdefault("__dir__", functools.partial(sorted, members["__all__"]))
    members.setdefault("__path__", [])  # Python looks for submodules only in a package.
    listed = {name: members[name] for name in members["__all__"] if name in members}
    claim(module.__name__, listed)
    for member in listed.values():
        if isinstance(member, types.ModuleType):
            adopt(member)


class Root(types.ModuleType):
    """The class of the package itself. However a submodule is imported, Python then sets it as an attribute here."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in TOP and isinstance(value, types.ModuleType):
            importlib.import_module(f"{self.__name__}._top_level")  # It has the first claim.
            adopt(value)

    def __reduce__(self) -> Any:
        return importlib.import_module, (self.__name__,)


def is_on_disk(module: types.ModuleType, name: str) -> bool:
    """Whether a package has a submodule of that name, public or not."""
    return bool(importlib.machinery.PathFinder.find_spec(f"{module.__name__}.{name}", module.__path__))


class _Importer:
    """Lets `import` reach a namespace by every name that attributes reach it by, and by its aliases."""

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}

    def install(self, aliases: dict[str, str]) -> None:
        self.aliases.update(aliases)
        # First, or Python would load a second copy of ALIAS.keras.layers from the real package's folder.
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        home, _, last = name.rpartition(".")
        parent: Any = sys.modules.get(home)
        own_name = getattr(parent, "__name__", "")
        if name in sys.modules or (home and own_name.partition(".")[0] != "torchtfdata"):
            return None
        if name in self.aliases:
            return importlib.machinery.ModuleSpec(name, self, loader_state=self.aliases[name])  # type: ignore[arg-type]
        if not home or (own_name == home and ("__getattr__" not in vars(parent) or is_on_disk(parent, last))):
            return None
        try:
            module = getattr(parent, last) if last in dir(parent) else lookup(own_name, last)
            if not isinstance(module, types.ModuleType):
                raise AttributeError(f"{name} is not a module")
        except AttributeError as error:
            raise ModuleNotFoundError(str(error), name=name) from None
        return importlib.machinery.ModuleSpec(name, self, loader_state=module.__name__)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        """Python's blank module will do, until `exec_module` replaces it."""

    def exec_module(self, module: Any) -> None:
        found = sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
        vars(found).setdefault("__path__", [])


importer = _Importer()


def walk(module: types.ModuleType) -> Iterator[types.ModuleType]:
    """A public namespace and all those that lie within it, each under its own name."""
    yield module
    for name in dir(module):
        member = getattr(module, name)
        if isinstance(member, types.ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            yield from walk(member)
