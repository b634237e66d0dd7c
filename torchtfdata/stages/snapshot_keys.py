"""A hash of all that a pipeline's elements depend on, the same in every process that builds it.

It follows the code of the user's functions and whatever they can reach. Libraries are not entered.
Where it cannot tell whether a value matters, it counts it: the cost is only a snapshot written again.
"""

from __future__ import annotations

import copyreg
import dataclasses
import hashlib
import inspect
import os
import sys
import sysconfig
import types
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata.formats import files
from torchtfdata.runtime.binding import cell_values, is_users, nested_code, package_of, usage
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import Stage, StagedDataset
from torchtfdata.stages.sources import FileNames
from torchtfdata.values.errors import OpError
from torchtfdata.values.strings import StringArray

_LONGEST_PATH = 4096
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_IDLE_FIELDS = frozenset(("name", "parallel_calls", "shelf", "roll_call"))
_IDLE_CLASS_MEMBERS = frozenset(
    ("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "__annotations__",
     "__dataclass_fields__", "__dataclass_params__", "_abc_impl")
)  # fmt: skip


def snapshot_key(*values: Any) -> str:
    hasher = _Hasher()
    hasher.add(values)
    return hasher.digest.hexdigest()[:32]


def _is_users_module(module: Any) -> bool:
    path = getattr(module, "__file__", None)
    if module is None or module.__name__.partition(".")[0] == "torchtfdata":
        return False
    return module.__name__ == "__main__" or (path is not None and not path.startswith(_LIBRARY_FOLDERS))


class _Hasher:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._package = "__main__"

    def _put(self, label: str, data: Any = b"") -> None:
        self.digest.update(f"{label} {len(data)}:".encode())
        self.digest.update(data)

    def _each(self, label: str, items: Iterable[Any]) -> None:
        self._put(label)
        for item in items:
            self.add(item)
        self._put("end")

    def add(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex):
            self._put(repr(value))
        elif isinstance(value, (str, bytes, os.PathLike)):
            text = value.encode(errors="surrogatepass") if isinstance(value, str) else os.fsencode(value)
            self._put(type(value).__name__, text)
            self._file(text)
        elif type(value) is tuple:
            self._each("tuple", value)
        elif type(value) in (set, frozenset):
            self._each("set", sorted(map(snapshot_key, value)))
        elif id(value) in self._seen:
            self._put(f"again {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._object(value)

    def _file(self, text: bytes) -> None:
        """Any text may name a local file that the pipeline reads."""
        if len(text) <= _LONGEST_PATH and b"\0" not in text and os.path.isfile(text):
            found = os.stat(text)
            try:
                mark = files.fingerprint(text)
            except OpError:
                mark = f"{found.st_size}-{found.st_mtime_ns}"
            self._put("file", mark.encode())

    def _object(self, value: Any) -> None:
        if isinstance(value, Stage):
            self._stage(value)
        elif isinstance(value, StagedDataset):
            self.add(value._stage)
        elif isinstance(value, Seed):
            self.add(value.value if value.given else None)
        elif isinstance(value, UserFunction):
            self._package = package_of(getattr(value.function, "func", value.function))
            self._each("function", (value.function, value.global_seed))
        elif isinstance(value, StringArray):
            self._each(f"strings {value.shape}", value.flat_list())
        elif isinstance(value, torch.Tensor):
            flat = value.detach().cpu().to_dense().resolve_conj().reshape(-1)
            flat = flat if flat.stride(0) == 1 else flat.clone(memory_format=torch.contiguous_format)
            self._put(f"{value.dtype} {tuple(value.shape)}", flat.view(torch.uint8).numpy())
        elif isinstance(value, np.ndarray) and value.dtype.kind in "OSU":
            self._each(f"array {value.shape}", value.reshape(-1).tolist())
        elif isinstance(value, (np.ndarray, np.generic)):
            self._put(f"{value.dtype} {value.shape}", value.tobytes())
        elif type(value) is list:
            self._each("list", value)
        elif type(value) in (dict, types.MappingProxyType):
            self._each("dict", value.items())
        else:
            self._code_or_instance(value)

    def _stage(self, stage: Stage) -> None:
        if not stage.affects_elements and not hasattr(stage, "share"):
            return self.add(stage.inputs[0])
        fields = [field.name for field in dataclasses.fields(stage) if field.name not in _IDLE_FIELDS]
        self._each(type(stage).__name__, (getattr(stage, name) for name in fields))
        if isinstance(stage, FileNames):
            remote = (path for path in map(files.as_path, stage.tensors.flat_list()) if not files.is_local(path))
            self._each("versions", map(files.fingerprint, remote))

    def _code_or_instance(self, value: Any) -> None:
        if isinstance(value, types.CodeType):
            self._put(f"code {value.co_names} {value.co_argcount} {value.co_kwonlyargcount}", value.co_code)
            self._each("constants", value.co_consts)
        elif is_users(value, self._package):
            self._function(value)
        elif isinstance(value, types.MethodType):
            self._each("method", (value.__func__, value.__self__))
        elif isinstance(value, (staticmethod, classmethod)):
            self.add(value.__func__)
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, type) and _is_users_module(sys.modules.get(value.__module__)):
            members = sorted(item for item in vars(value).items() if item[0] not in _IDLE_CLASS_MEMBERS)
            self._each(f"class {value.__name__}", (*value.__bases__, *members))
        elif isinstance(value, (type, types.ModuleType)) or inspect.isroutine(value) or inspect.isdatadescriptor(value):
            self._library_code(value)
        else:
            self._instance(value)

    def _library_code(self, value: Any) -> None:
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", type(value).__name__)
        self._put(f"library {getattr(value, '__module__', '')} {name}")
        if isinstance(value, types.FunctionType):  # A decorator or a factory keeps what it was given in its closure.
            self._each("closure", (value.__code__, *cell_values(value).items()))
        elif isinstance(value, types.BuiltinMethodType) and not isinstance(value.__self__, types.ModuleType):
            self.add(value.__self__)
        elif not isinstance(value, types.ModuleType):
            self.add(getattr(value, "__wrapped__", None))

    def _function(self, function: types.FunctionType) -> None:
        code, module = function.__code__, function.__globals__
        named = {name: module[name] for name in sorted(usage(code).globals_read) if name in module}
        named.update(cell_values(function))
        self._each("def", (code, function.__defaults__, function.__kwdefaults__, *named.items()))
        attributes = sorted({name for part in nested_code(code) for name in part.co_names})
        modules = [value for value in named.values() if isinstance(value, types.ModuleType)]
        for owner in modules:  # The list grows: `config.sizes.HEIGHT` leads through two.
            if _is_users_module(owner):
                found = [vars(owner)[name] for name in attributes if name in vars(owner)]
                modules += [item for item in found if isinstance(item, types.ModuleType) and item not in modules]
                self._each("attributes", found)

    def _instance(self, value: Any) -> None:
        """An object counts as its class and what pickling would keep of it."""
        self.add(type(value))
        try:
            reduced = copyreg.dispatch_table.get(type(value), lambda item: item.__reduce_ex__(4))(value)
        except Exception:  # Objects refuse with errors of every kind.
            if type(value).__module__ != "_thread":
                warnings.warn(f"snapshot cannot see inside a {type(value).__name__}, nor a change in it", stacklevel=1)
            return
        if isinstance(reduced, str):
            self._each(reduced, [getattr(value, "__wrapped__", None)])
        else:
            self._each("object", (*reduced[:3], *(list(items or ()) for items in reduced[3:5])))
