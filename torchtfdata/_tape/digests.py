"""A hash of all that a function's results depend on, the same in every process that builds it.

Where it cannot tell whether a value matters, it counts it: the cost is only a cache that is written again.
"""

from __future__ import annotations

import hashlib
import inspect
import io
import logging
import os
import pickle
import secrets
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._tape.code import is_users
from torchtfdata._tape.reach import ARRAYS, CLASS, CONTAINERS, SCALARS, Holder, Own, Reach
from torchtfdata._values.composite import Composite, plain
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.strings import StringArray

_LONGEST_PATH = 4096
_THIS_PROCESS = secrets.token_hex(8)


class Reached:
    """Stands for a function as it was bound. With `whole_objects`, a library's code may read any attribute."""

    def __init__(self, reach: Reach, whole_objects: bool) -> None:
        self.parts = reach, whole_objects


class Digest:
    """`foreign(value)` may give what stands for a value that only the caller understands; else `NotImplemented`.

    Attributes:
        texts: The strings among the values, any of which may name a file that is read.
        unseen: The labels of objects that cannot be looked into. With any, the hash holds for this process alone.
    """

    def __init__(self, foreign: Callable[[Any], Any]) -> None:
        self._foreign, self._hash = foreign, hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        self._reach: Reach | None = None
        self._whole_objects = False
        self.texts: set[bytes] = set()
        self.unseen: list[str] = []

    def result(self) -> str:
        return self._hash.hexdigest()[:32]

    def _put(self, label: str, data: Any = b"") -> None:
        self._hash.update(f"{label} {len(data)}:".encode())
        self._hash.update(data)

    def _each(self, label: str, items: Iterable[Any]) -> None:
        self._put(label)
        for item in items:
            self.add(item)
        self._put("end")

    def _add_reach(self, reach: Reach, whole_objects: bool) -> None:
        outer = self._reach, self._whole_objects, self._seen
        self._reach, self._whole_objects, self._seen = reach, whole_objects, dict(self._seen)
        self.add(reach.root)
        if not reach.words.isdisjoint(("environ", "getenv")):
            self._each("environment", [(name, os.environ[name]) for name in sorted(reach.words & os.environ.keys())])
        self._reach, self._whole_objects, self._seen = outer

    def add(self, value: Any) -> None:
        if isinstance(value, (str, bytes, os.PathLike)):
            text = value.encode(errors="surrogatepass") if isinstance(value, str) else os.fsencode(value)
            self._put(type(value).__name__, text)
            if len(text) <= _LONGEST_PATH and b"\0" not in text:
                self.texts.add(text)
        elif type(value) in SCALARS or type(value) is Own:
            self._put(repr(value))
        elif type(value) is tuple:
            self._each("tuple", value)
        elif id(value) in self._seen:
            self._put(f"again {self._seen[id(value)][0]}")
        elif (parts := self._foreign(value)) is not NotImplemented:
            self._seen[id(value)] = len(self._seen), value
            self.add(parts)
        else:
            self._seen[id(value)] = len(self._seen), value
            self._object(value, self._reach.holders.get(id(value)) if self._reach else None)

    def _object(self, value: Any, holder: Holder | None) -> None:
        if isinstance(value, Reached):
            self._add_reach(*value.parts)
        elif isinstance(value, TensorShape):
            self._put(repr(value))
        elif isinstance(value, (*ARRAYS, np.generic)):
            self._array(value if holder is None or holder.saved is None else holder.saved)
        elif isinstance(value, StringArray):
            self._each(f"strings {value.shape}", value.flat_list())
        elif isinstance(value, Composite):
            self._each(type(value).__name__, vars(plain(value)).items())
        elif isinstance(value, (set, frozenset)):
            self._each("set", sorted(map(self._apart, value)))
        elif isinstance(value, (*CONTAINERS, tuple)):
            then = (
                holder.then
                if holder and not holder.live
                else value
                if isinstance(value, dict)
                else dict(enumerate(value))
            )
            self._each(type(value).__name__, then.items() if isinstance(value, dict) else then.values())
        elif isinstance(value, types.CodeType):
            self._put(f"code {value.co_names} {value.co_argcount} {value.co_kwonlyargcount}", value.co_code)
            self._each("constants", value.co_consts)
        elif value is os.environ or isinstance(value, (logging.Logger, logging.LoggerAdapter)):
            self._put("of no account")
        elif holder is not None:
            self._held(holder)
        elif self._reach is None or id(value) not in self._reach.leaves:
            reach = Reach(value)
            del self._seen[id(value)]
            self._add_reach(reach, True) if reach.holders else self._leaf(value, type(value).__name__)
        else:
            self._leaf(value, self._reach.leaves[id(value)][1])

    def _apart(self, value: Any) -> str:
        digest = Digest(self._foreign)
        digest.add(value)
        self.texts |= digest.texts
        return digest.result()

    def _array(self, array: Any) -> None:
        if isinstance(array, torch.Tensor):
            flat = array.detach().as_subclass(torch.Tensor).cpu().to_dense().resolve_conj().reshape(-1)
            flat = flat if flat.stride(0) == 1 else flat.clone(memory_format=torch.contiguous_format)
            self._put(f"{array.dtype} {tuple(array.shape)}", flat.view(torch.uint8).numpy())
        elif (array := np.asarray(array)).dtype.kind in "OSU":
            self._each(f"array {array.shape}", array.reshape(-1).tolist())
        else:
            self._put(f"{array.dtype} {array.shape}", array.tobytes())

    def _held(self, holder: Holder) -> None:
        value = holder.value
        assert self._reach is not None
        if isinstance(value, types.FunctionType):
            self.add(value.__code__ if is_users(value, self._reach.package) else value.__code__.co_name)
        whole = self._whole_objects and CLASS in holder.then
        slots = [
            item for item in holder.then.items() if item[0] in holder.entered or (whole and type(item[1]) in SCALARS)
        ]
        is_named = isinstance(value, (type, types.ModuleType))
        self._each(value.__name__ if is_named else type(value).__name__, sorted(slots, key=lambda item: str(item[0])))

    def _leaf(self, value: Any, label: str) -> None:
        if isinstance(value, (type, types.ModuleType)) or inspect.isroutine(value) or inspect.isdatadescriptor(value):
            name = getattr(value, "__qualname__", None) or getattr(value, "__name__", type(value).__name__)
            self._put(f"library {getattr(value, '__module__', '')} {name}")
            if inspect.isbuiltin(value) and not isinstance(value.__self__, types.ModuleType):
                self.add(value.__self__)
        elif isinstance(value, io.IOBase):
            self.add(getattr(value, "name", None))
        elif type(value).__module__ not in ("_thread", "weakref", "_contextvars"):
            try:
                self._put("pickled", pickle.dumps(value, 4))
            except Exception:  # Objects refuse with errors of every kind.
                self._put(_THIS_PROCESS)
                self.unseen.append(label)
