"""From a name that a namespace lacks to the offered thing that it also names, or else to one that takes its place."""

from __future__ import annotations

import enum
import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

from torchtfdata._names import catalogue, harmless
from torchtfdata._names.catalogue import Entry
from torchtfdata._names.descriptions import Constant, Description, Related, is_unoffered, refusing
from torchtfdata._names.refusals import NotOfferedError, explanation

_ROOT = "torchtfdata"
_SPECIAL = ("__internal__", "__operators__", "__version__")
_ABSENT: Any = object()
_made: dict[str, Any] = {}


def path_of(module: str, name: str) -> str:
    return f"{module}.{name}".removeprefix(f"{_ROOT}.")


def lookup(module: str, name: str) -> Any:
    """The `__getattr__` of the namespace `module`. A name that TensorFlow lacks too is an `AttributeError`."""
    asked = path_of(module, name)
    path = asked.removeprefix("compat.v2.")
    if not name.startswith("_") or name in _SPECIAL or (catalogue.is_private(path) and not name.startswith("__")):
        if catalogue.find(path):
            return resolve(path)
        if catalogue.find(f"compat.v1.{path}") and _serves_both_versions(path.rpartition(".")[0]):
            return resolve(f"compat.v1.{path}")
    raise AttributeError(explanation(asked))


def _serves_both_versions(home: str) -> bool:
    """Whether `tf.compat.v1.<home>` is `tf.<home>` itself, as it or a namespace around it is shared."""
    outer = home.rpartition(".")[0]
    return bool(home) and (
        _offered(home) is _offered(f"compat.v1.{home}") is not _ABSENT or _serves_both_versions(outer)
    )


def _is_shadowed(path: str) -> bool:
    """Whether `path` is TensorFlow 1's name in a namespace that gives TensorFlow 2's thing for it."""
    current = path.removeprefix("compat.v1.")
    return current != path and bool(catalogue.find(current)) and _serves_both_versions(current.rpartition(".")[0])


def resolve(reference: str) -> Any:
    """What a path of the catalogue, or a "module:name", stands for."""
    module, colon, name = reference.partition(":")
    if colon:
        return getattr(importlib.import_module(module), name) if name else importlib.import_module(module)
    if (entry := catalogue.find(reference)) is None:
        raise KeyError(reference)
    if entry.kind == "constant":
        return entry.value
    if entry.kind == "link":
        return resolve(entry.value)
    # A function is made for each of its names, so that its error gives the one that was used.
    path = reference if entry.kind == "function" else entry.paths[0]
    if path not in _made and _is_shadowed(path):
        return resolve(path.removeprefix("compat.v1."))
    if path not in _made:
        found = _real(path)
        _made.setdefault(path, _MAKERS[entry.kind](path, entry) if found is _ABSENT else found)
    return _made[path]


def _real(reference: str) -> Any:
    """What `resolve` gives if that is no substitute."""
    entry = None if ":" in reference else catalogue.find(reference)
    if entry is None:
        return resolve(reference)
    if entry.kind == "link":
        return _real(entry.value)
    return next((found for path in entry.paths if (found := _offered(path)) is not _ABSENT), _ABSENT)


def _offered(path: str) -> Any:
    value: Any = sys.modules[_ROOT]
    for name in path.split("."):
        if name not in dir(value):
            return _ABSENT
        value = getattr(value, name)
    return value


def _identity(path: str) -> dict[str, Any]:
    """The attributes by which pickle finds a thing again. It needs the thing's module to be loaded."""
    home, _, name = path.rpartition(".")
    if home:
        resolve(home)
    module = f"{_ROOT}.{home}".rstrip(".")
    return {"__module__": module, "__qualname__": name, "__doc__": explanation(path), "_unoffered": path}


class _Listed(importlib.abc.Loader):
    """Python loads a module by its own spec if looking for it put it in `sys.modules`."""

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return sys.modules[spec.name]

    def exec_module(self, module: types.ModuleType) -> None:
        """There is no code to run."""


def _module(path: str, entry: Entry) -> types.ModuleType:
    module = types.ModuleType(f"{_ROOT}.{path}", explanation(path))

    def member(name: str) -> Any:
        return catalogue.names_in(path) if name == "__all__" else lookup(module.__name__, name)

    spec = importlib.machinery.ModuleSpec(module.__name__, _Listed(), is_package=True)
    vars(module).update(__getattr__=member, __dir__=list, __path__=[], __spec__=spec, _unoffered=path)
    sys.modules[module.__name__] = module
    return module


def _function(path: str, entry: Entry) -> Callable[..., Any]:
    action = harmless.behaviour(entry.paths, functools.partial(describe, path)) or refusing(path)
    return _named(action, _identity(path))


def _named(action: Callable[..., Any], identity: dict[str, Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return action(*args, **kwargs)

    function.__name__ = identity["__qualname__"].rpartition(".")[2]
    for name, value in identity.items():
        setattr(function, name, value)
    return function


class _Result(Description):
    """What a function that builds a description gives."""

    def __reduce__(self) -> Any:
        return describe, (self._unoffered,)


def describe(path: str) -> Description:
    return type(path.rpartition(".")[2], (_Result,), {"_unoffered": path})()


def _object(path: str, entry: Entry) -> Constant:
    return type(path.rpartition(".")[2], (Constant,), _identity(path))()


def _enum(path: str, entry: Entry) -> Any:
    identity = _identity(path)
    base: Any = enum.IntEnum if entry.is_int else enum.Enum
    kind = base(identity["__qualname__"], entry.value, module=identity["__module__"])
    kind._unoffered = path
    return kind


def _class(path: str, entry: Entry) -> type:
    members = _identity(path)
    bases = [base for base in map(resolve, entry.bases) if isinstance(base, type)]
    if error_bases := tuple(base for base in bases if issubclass(base, BaseException)):
        return type(members["__qualname__"], error_bases, members)
    members.update(entry.constants, **_methods(path, entry, members))
    if entry.parts:
        members["_parts"] = {name: lambda part=part: resolve(part)() for name, part in entry.parts.items()}
    if path == "keras.Model":
        members["__init__"] = _init_model
    if harmless.BUSY_CLASSES.fullmatch(path):
        members["__init__"] = refusing(path)
    inherited = [base for base in bases if issubclass(base, Description)] or [Description]
    offered = [base for base in bases if not issubclass(base, Description)]
    if any(issubclass(base, resolve("keras.Layer")) for base in offered):
        # A real layer, so that a Sequential and other layers can hold it.
        inherited.append(resolve("keras.Layer"))
        members.update(__call__=_call_layer, forward=_call_layer, get_config=refusing(f"{path}.get_config"))
    elif offered and catalogue.is_private(path):
        members.update(_uncertain=tuple(offered), _path=path)
    if heirs := tuple(heir for heir in map(_real, entry.heirs) if isinstance(heir, type)):
        members["_heirs"] = heirs
    metaclass = Related if members.keys() & {"_heirs", "_uncertain"} else type
    return metaclass(members["__qualname__"], _in_order(inherited), members)


def _in_order(bases: list[type]) -> tuple[type, ...]:
    """Without those that another already brings: the two Kerases' families do not quite agree."""
    return tuple(base for base in bases if not any(base in other.__mro__[1:] for other in bases))


def _methods(path: str, entry: Entry, identity: dict[str, Any]) -> dict[str, Any]:
    methods = {}
    for name in (*entry.methods, "__call__"):
        action = harmless.behaviour([f"{path}.{name}"], functools.partial(describe, path))
        if action or name != "__call__":
            qualified = {**identity, "__qualname__": f"{identity['__qualname__']}.{name}"}
            methods[name] = _named(action or refusing(f"{path}.{name}"), qualified)
    return methods


def is_keras_tensor(x: Any) -> bool:
    """Whether `x` is a `keras.Input`, or what layers made of one. Libraries such as einops ask this of every tensor."""
    return isinstance(x, (resolve("keras.KerasTensor"), resolve("keras.layers.InputLayer")))


def _call_layer(self: Description, /, *args: Any, **kwargs: Any) -> Any:
    """A layer that is called on Keras's symbolic tensors only describes a model. On data, a model's own `call` runs."""
    first = args[0] if args else None
    inputs = first.values() if isinstance(first, dict) else first if isinstance(first, (list, tuple)) else [first]
    if inputs and all(map(is_keras_tensor, inputs)):
        return resolve("keras.KerasTensor")()
    if self._unoffered == "keras.Model" and not is_unoffered(type(self).call):  # type: ignore[attr-defined]
        return resolve("keras.Layer").forward(self, *args, **kwargs)
    return refusing(self._unoffered)()


def _init_model(self: Any, /, *args: Any, dtype: Any = None, autocast: bool = True, **kwargs: Any) -> None:
    """Keeps what decides how inputs are cast. A policy of mixed precision only describes."""
    Description.__init__(self, *args, **kwargs)
    self.autocast = autocast
    try:
        self._dtype = resolve("as_dtype")(dtype or "float32")
    except (TypeError, NotOfferedError):
        self._dtype = describe("keras.DTypePolicy")


_MAKERS: dict[str, Callable[[str, Entry], Any]] = {
    "module": _module, "function": _function, "object": _object, "enum": _enum, "class": _class,
}  # fmt: skip
