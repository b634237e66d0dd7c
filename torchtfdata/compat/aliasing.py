"""Importing one module under the name of another."""

from __future__ import annotations

import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any

from torchtfdata import namespaces

# What `alias_tensorflow` makes importable: a module's name, and the public namespace that it gives. The namespaces
# within that one follow. A row with dots is a path that has no namespace of its name here.
ALIASES = {
    "tensorflow": "torchtfdata",
    "tensorflow_datasets": "torchtfdata.tfds",
}


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes `import ALIAS.a.b` give the public namespace `table[ALIAS].a.b`. The longest alias that fits is taken."""

    def __init__(self, table: dict[str, str]) -> None:
        self.table = table

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        aliases = sorted((alias for alias in self.table if f"{name}.".startswith(f"{alias}.")), key=len)
        if not aliases or name in sys.modules:
            return None
        package = sys.modules.get(aliases[0])
        if package is not None and getattr(package, "__name__", "") != self.table[aliases[0]]:
            return None  # The real package was imported first.
        module = importlib.import_module(self.table[aliases[-1]])
        for part in name.removeprefix(aliases[-1]).split(".")[1:]:
            if part not in dir(module) or not isinstance(getattr(module, part), types.ModuleType):
                raise ModuleNotFoundError(str(namespaces.refusal(module.__name__, part)), name=name)
            module = getattr(module, part)
        return importlib.machinery.ModuleSpec(name, self, loader_state=module)

    def exec_module(self, module: Any) -> None:
        found = sys.modules[module.__name__] = module.__spec__.loader_state
        vars(found).setdefault("__path__", [])  # Python looks for submodules only in a package.


def alias_tensorflow() -> None:
    """Makes `import tensorflow`, and imports of its submodules, give this library from now on in this process.

    It is for code that you cannot edit. Libraries that look for TensorFlow when they are imported would find
    this one: import them first. Workers that are spawned, not forked, must call it too, so call it at the top
    level of the main script. Companions such as `tensorflow_datasets` follow, unless they were imported first.
    """
    ours = sys.modules["torchtfdata"]
    if sys.modules.get("tensorflow") is ours:
        return
    if sys.modules.get("tensorflow") is not None:
        raise RuntimeError("TensorFlow itself is loaded already: call alias_tensorflow() before anything imports it")
    sys.modules["tensorflow"] = ours
    sys.meta_path.insert(0, _Aliases(ALIASES))


def stand_for_the_package(name: str) -> None:
    """Gives the package `name` every name of `tf`, submodules included, that it does not define itself."""
    root, module = sys.modules["torchtfdata"], sys.modules[name]
    shared = sorted({*dir(root), "__version__"} - set(vars(module)))

    def lookup(attribute: str) -> Any:
        if attribute not in shared:
            raise namespaces.refusal(name, attribute)
        return vars(module).setdefault(attribute, getattr(root, attribute))

    own = vars(module).get("__all__", ())
    vars(module).update(
        __all__=sorted({*own, *root.__all__}),
        __getattr__=lookup,
        __dir__=functools.partial(sorted, {*own, *dir(root)}),
    )
    namespaces.adopt(module)
    # First, or Python would load a second copy of ALIAS.keras.layers from the real package's folder.
    sys.meta_path.insert(0, _Aliases({name: name}))
