"""Deciding, from the names that a function can reach, whether it is free of side effects.

Such a function may be called ahead of need, out of order, and once for a whole chunk. Whatever
is not known to be harmless counts against it: running it both ways once would miss a rare draw
from a private generator.
"""

from __future__ import annotations

import builtins
import collections
import dataclasses
import enum
import functools
import inspect
import pathlib
import re
import types
from typing import Any

import numpy as np
import torch

from torchtfdata.runtime.binding import cell_values, is_users, package_of, wrapped_by_tf_function
from torchtfdata.runtime.bytecode import MUTATING_METHODS, summarise
from torchtfdata.values.composite import Composite, DatasetValue
from torchtfdata.values.dtypes import DType
from torchtfdata.values.strings import StringArray

_CONSTANTS = (
    type(None), type(...), int, float, complex, str, bytes, range, slice, enum.Enum, pathlib.PurePath, np.generic,
    np.dtype, np.ufunc, torch.dtype, torch.device, DType, StringArray, Composite,
)  # fmt: skip
_BUILTINS = frozenset(
    getattr(builtins, name)
    for name in (
        "abs", "all", "any", "bool", "bytes", "dict", "divmod", "enumerate", "filter", "float", "frozenset", "int",
        "len", "list", "map", "max", "min", "pow", "range", "reversed", "round", "set", "slice", "sorted", "str",
        "sum", "super", "tuple", "zip",
    )
) | {functools.partial, functools.reduce, collections.OrderedDict, np.array, np.asarray, np.arange, np.linspace,
     np.zeros, np.ones, np.full, np.eye, np.prod, torch.Tensor, torch.Size, torch.device, torch.no_grad}  # fmt: skip
_TORCH_EFFECTS = re.compile(
    r"rand|drop|bernoulli|binomial|multinomial|^normal$|poisson|gumbel|rrelu|gamma|dirichlet|seed|rng|save|load"
    r"|empty|^set_|is_tensor|[^_]_$"
)
_METHOD_EFFECTS = re.compile(
    r"^assign|bernoulli|multinomial|backward|tofile|^(open|write_text|write_bytes|mkdir|touch|unlink|rename)$|[^_]_$"
)
_ENTRY_POINTS = frozenset(("__call__", "__getitem__", "__getattr__", "__iter__", "call", "forward"))


class _Impure(Exception):
    pass


@dataclasses.dataclass
class Verdict:
    """Attributes:
    obstacle: Why the function may have side effects, or None if it has none.
    containers: The mutable values that it can reach. It could still change one through an alias.
    """

    obstacle: str | None
    containers: list[Any]

    def snapshot(self) -> list[Any]:
        """Compares unequal to an earlier one if a container has changed."""
        return [_contents(container) for container in self.containers]


def _contents(container: Any) -> Any:
    if isinstance(container, torch.Tensor):
        return None if container.is_inference() else container._version
    if isinstance(container, np.ndarray):
        return container.tobytes() if container.size <= 4096 else None
    if len(container) > 4096:
        return len(container)
    return list(map(id, container.values() if isinstance(container, dict) else container))


def examine(function: Any, builds_datasets: bool = False) -> Verdict:
    """A function that `builds_datasets` may use them. For any other, that would mean reading one."""
    examiner = _Examiner(package_of(getattr(function, "func", function)), builds_datasets)
    try:
        examiner.check(function, getattr(function, "__name__", "the function"))
        examiner.finish()
    except _Impure as obstacle:
        return Verdict(str(obstacle), [])
    return Verdict(None, examiner.containers)


class _Examiner:
    def __init__(self, package: str, builds_datasets: bool) -> None:
        self.builds_datasets = builds_datasets
        self.package = package
        self.seen: dict[int, Any] = {}
        self.containers: list[Any] = []
        self.objects: list[tuple[Any, str, set[str]]] = []
        self.attributes = set(_ENTRY_POINTS)

    def finish(self) -> None:
        """Looks at each attribute of each object that any of the code names, until no more turn up."""
        while todo := [(item, label, done) for item, label, done in self.objects if self.attributes - done]:
            for item, label, done in todo:
                for name in sorted(self.attributes - done):
                    done.add(name)
                    self._check_attribute(item, name, f"{label}.{name}")

    def check(self, value: Any, label: str) -> None:
        if isinstance(value, _CONSTANTS) or id(value) in self.seen:
            return
        self.seen[id(value)] = value
        if isinstance(value, (torch.Tensor, np.ndarray)):
            self.containers.append(value)
        elif isinstance(value, (tuple, list, set, frozenset, dict)):
            self._check_container(value, label)
        elif isinstance(value, functools.partial):
            self.check(value.func, label)
            names = getattr(getattr(value.func, "__code__", None), "co_varnames", ())
            self._check_given(value.func, {**dict(zip(names, value.args)), **value.keywords})
            self._check_container(value.args, label)
        elif isinstance(value, types.MethodType):
            self.check(value.__func__, label)
            self.check(value.__self__, "self")
        elif (inner := wrapped_by_tf_function(value)) is not None:
            self.check(inner, label)
        elif is_users(value, self.package):
            self._check_function(value)
        elif isinstance(value, type) or inspect.isroutine(value):
            self._check_library_callable(value, label)
        else:
            self._check_object(value, label)

    def _check_container(self, container: Any, label: str) -> None:
        if not isinstance(container, (tuple, frozenset)):
            self.containers.append(container)
        if isinstance(container, collections.defaultdict):
            raise _Impure(f"reading {label} may change it")
        items = container.values() if isinstance(container, dict) else container
        if not all(issubclass(kind, _CONSTANTS) for kind in set(map(type, items))):
            for item in items:
                self.check(item, f"an item of {label}")

    def _check_given(self, function: Any, arguments: dict[str, Any]) -> None:
        """Arguments that are the same at every call: defaults, and those of a partial."""
        changed = summarise(function.__code__).changed_locals if is_users(function, self.package) else frozenset()
        for name, value in arguments.items():
            if name in changed and not isinstance(value, _CONSTANTS):
                raise _Impure(f"it changes {name}")
            self.check(value, name)

    def _check_function(self, function: types.FunctionType) -> None:
        summary = summarise(function.__code__)
        if summary.obstacle:
            raise _Impure(f"{function.__name__} {summary.obstacle}")
        for name in sorted(filter(_METHOD_EFFECTS.search, summary.attributes - {"from_", "and_", "or_"})):
            raise _Impure(f"it uses .{name}")
        self.attributes |= summary.attributes
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        if names[:1] in (("self",), ("cls",)) and names[0] in summary.changed_locals:
            raise _Impure(f"{function.__name__} changes a part of {names[0]}")
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ())))
        self._check_given(function, {**defaults, **(function.__kwdefaults__ or {})})
        scope = collections.ChainMap(cell_values(function), function.__globals__, vars(builtins))
        for name, *links in sorted(summary.chains):
            if name == "__class__":
                continue
            if name not in scope:
                raise _Impure(f"{name} is not defined yet")
            value = scope[name]
            while links and isinstance(value, types.ModuleType) and hasattr(value, links[0]):
                value, name = getattr(value, links[0]), f"{name}.{links.pop(0)}"
            if MUTATING_METHODS.intersection(links):
                raise _Impure(f"it changes {name}")
            if links and isinstance(value, type) and all(_is_plain_class(k, self.package) for k in value.__mro__[:-1]):
                self.objects.append((value, name, set()))  # Its constants and static methods; it is not called.
            else:
                self.check(value, name)

    def _check_library_callable(self, value: Any, label: str) -> None:
        package, module = package_of(value), getattr(value, "__module__", None) or ""
        if package == "torchtfdata":
            if self.builds_datasets and module.startswith(("torchtfdata.data", "torchtfdata.tfds")):
                return
            harmless = not getattr(value, "has_effects", False) and not module.startswith("torchtfdata.data")
        elif value in _BUILTINS or module in ("math", "_operator"):
            harmless = True
        elif isinstance(value, type):
            harmless = issubclass(value, (tuple, enum.Enum, Exception, np.generic))
        else:
            harmless = package == "torch" and not _TORCH_EFFECTS.search(value.__name__)
            harmless = harmless and not module.startswith(("torch.utils", "torch.distributed", "torch.cuda"))
        if not harmless:
            raise _Impure(f"it uses {label}")
        if isinstance(value, type) and package == "torchtfdata":
            self.objects.append((value, label, set()))

    def _check_object(self, value: Any, label: str) -> None:
        if self.builds_datasets and isinstance(value, DatasetValue):
            return
        classes = type(value).__mro__[:-1]
        ours = any(package_of(kind) == "torchtfdata" for kind in classes)
        plain = all(_is_plain_class(kind, self.package) for kind in classes) and hasattr(value, "__dict__")
        if isinstance(value, DatasetValue) or getattr(type(value), "has_effects", False) or not (ours or plain):
            raise _Impure(f"it uses {label}")
        self.objects.append((value, label, set()))
        if ours:  # Our own code may call whatever it was given: a Lambda's function, a Sequential's layers.
            children = value.children() if isinstance(value, torch.nn.Module) else ()
            for item in [*filter(callable, getattr(value, "__dict__", {}).values()), *children]:
                for part in item.children() if isinstance(item, (torch.nn.ModuleList, torch.nn.ModuleDict)) else [item]:
                    self.check(part, f"{type(part).__name__} in {label}")

    def _check_attribute(self, owner: Any, name: str, label: str) -> None:
        found = inspect.getattr_static(owner, name, None)
        found = found.fget if isinstance(found, property) else getattr(found, "__func__", found)
        kind = owner if isinstance(owner, type) else type(owner)
        if package_of(kind) == "torchtfdata" and name in getattr(owner, "__dict__", ()) and not callable(found):
            return
        inherited = package_of(found) == "torch" and isinstance(owner, torch.nn.Module)
        if not inherited and not inspect.ismemberdescriptor(found) and not inspect.ismethoddescriptor(found):
            self.check(found, label)


def _is_plain_class(kind: type, package: str) -> bool:
    if kind is types.SimpleNamespace or kind.__module__ in ("abc", "argparse", "typing"):
        return True
    methods = [item for item in vars(kind).values() if isinstance(item, types.FunctionType)]
    return package_of(kind) in (package, "__main__") or (bool(methods) and any(is_users(m, package) for m in methods))
