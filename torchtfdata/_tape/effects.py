"""Whether a function does anything but compute its result: guessed from what it reaches, and watched as it runs."""

from __future__ import annotations

import builtins
import collections
import collections.abc
import contextvars
import gc
import inspect
import io
import pickle
import re
import sys
import types
import zlib
from typing import Any

import numpy as np
import torch

from torchtfdata._tape import generators
from torchtfdata._tape.binding import MUTATORS, could_write
from torchtfdata._tape.code import OURS, package_of, place, usage
from torchtfdata._tape.reach import ARRAYS, CLASS, CONTAINERS, SCALARS, Holder, Reach, differences
from torchtfdata._values.call import Call
from torchtfdata._values.chunks.control import Tracer
from torchtfdata._values.chunks.dispatch import EFFECTS, Operation
from torchtfdata._values.composite import DatasetValue

# What these do is of no consequence for the elements, and happens only while recording, as in TensorFlow.
_UNHEARD = frozenset(("logging", "absl", "warnings", "_warnings", "importlib", "_frozen_importlib", "loguru"))
_HARMLESS_PACKAGES = _UNHEARD | frozenset(
    ("builtins", "math", "cmath", "operator", "_operator", "functools", "_functools", "itertools", "collections",
     "_collections", "abc", "_abc", "dataclasses", "typing", "types", "copy", "enum", "re", "_sre", "string", "numbers",
     "struct", "_struct", "bisect", "_bisect", "heapq", "_heapq", "json", "_json", "inspect", "contextlib", "argparse",
     "_contextvars", "_weakref", "weakref", "posixpath", "ntpath", "unicodedata", "_codecs", "_hashlib", "zlib",
     "numpy", "torch", "optree", "tree", OURS)
)  # fmt: skip
_HARMLESS_OWNERS = (
    *SCALARS, *CONTAINERS, tuple, frozenset, range, slice, type, property, BaseException, types.MappingProxyType,
    types.GeneratorType, types.CodeType, collections.abc.MappingView, contextvars.ContextVar, re.Pattern, re.Match,
    np.ndarray, np.generic, np.ufunc, np.dtype, torch.Tensor, torch.dtype,
)  # fmt: skip
_HARMLESS_NAMES = frozenset(
    ("_getframe", "exc_info", "intern", "getsizeof", "get_ident", "fspath", "getrecursionlimit", "_get_tracing_state")
)
_WORDS_OF_EFFECT = re.compile(
    r"^(print|open|input|breakpoint|id|exec|to_?file|fromfile|dump|exists|getsize|is(file|dir)|set_(?!shape|grad).*)$"
    r"|rand|drop|bernoulli|binomial|multinomial|^normal_?$|^uniform_$|poisson|gumbel|rrelu|dirichlet|seed|rng"
    r"|^(save|load)|^empty|^new_empty|backward"
)
_LOCKS = ("lock", "RLock")
_DIGESTED = 64 << 20  # Bytes of a large array.


def _is_harmless(thing: Any) -> bool:
    """For a library's function or class."""
    name, owner = getattr(thing, "__name__", ""), getattr(thing, "__self__", None)
    if name in _HARMLESS_NAMES or type(owner).__name__ in _LOCKS:
        return True
    home = package_of(thing) or package_of(owner if isinstance(owner, types.ModuleType) else type(owner))
    if home == OURS:
        return not getattr(thing, "has_effects", False)
    if _WORDS_OF_EFFECT.search(name) and home not in _UNHEARD and not isinstance(owner, (str, bytes)):
        return False
    if inspect.isbuiltin(thing) and owner is not None and not isinstance(owner, types.ModuleType):
        is_numpys = home == "numpy" and "random" not in type(owner).__module__
        return isinstance(owner, _HARMLESS_OWNERS) or name.startswith("__") or is_numpys
    module = getattr(thing, "__module__", None) or ""
    return home in _HARMLESS_PACKAGES and not module.startswith(
        ("numpy.random", "torch.cuda", "torch.distributed", "torch.utils.data")
    )


def _is_unwatchable(value: Any, in_library: bool) -> bool:
    """Whether using a native object might change it, or anything else, with no call that the watch would see."""
    if hasattr(type(value), "_recorded"):  # Even `isinstance` could leave a guard.
        return False
    if isinstance(value, collections.abc.Iterator):
        return not isinstance(value, io.IOBase)
    if in_library or generators.is_generator(value) or type(value).__name__ in _LOCKS:
        return False
    if isinstance(value, (type, types.FunctionType, types.ModuleType, DatasetValue)) or inspect.isbuiltin(value):
        return False
    return package_of(type(value)) not in _HARMLESS_PACKAGES and not isinstance(value, io.IOBase)


def obstacle(reach: Reach) -> str | None:
    """What rules out replaying, whatever a watch may find."""
    for value, label, in_library in reach.leaves.values():
        if _is_unwatchable(value, in_library):
            return f"it uses {label}, which may keep state of its own"
    return None


def suspicion(reach: Reach, builds_datasets: bool) -> str | None:
    """What the function names that may have effects, or give other results at each call.

    It is the same in every process, and known before anything runs. It only steers the planning of the work.
    """
    if found := obstacle(reach):
        return found
    for slot in reach.assigned:
        if not isinstance(slot, str):
            return "it assigns to a name outside itself"
    for value, label, in_library in reach.leaves.values():
        if isinstance(value, DatasetValue):
            suspect = not builds_datasets
        elif isinstance(value, type) or inspect.isroutine(value):
            suspect = not _is_harmless(value) and not (in_library and isinstance(value, type))
        else:
            suspect = generators.is_generator(value) or isinstance(value, io.IOBase)
        if suspect:
            return f"it uses {label}"
    for holder in reach.holders.values():
        kind = type(holder.value)
        if kind is types.ModuleType and holder.value.__name__ in ("random", "numpy.random"):
            return f"it uses {holder.label}"
        if holder.live and CLASS in holder.then and (hasattr(kind, "has_effects") or _is_strange(holder)):
            return f"it uses {holder.label}"
    ours = reach.words & _OUR_EFFECTS
    return f"it uses {min(ours)}" if ours else None


_OUR_EFFECTS = frozenset(
    ("py_function", "numpy_function", "py_func", "print", "Print", "open", "input", "write_file", "timestamp", "GFile",
     "TFRecordWriter", "assign", "assign_add", "assign_sub", "random_", "uniform_", "normal_", "bernoulli",
     "bernoulli_")
)  # fmt: skip


def _is_strange(holder: Holder) -> bool:
    is_named = any(not parent.live for parent in holder.parents)
    return is_named and package_of(type(holder.value)) not in _HARMLESS_PACKAGES


def may_write(reach: Reach) -> bool:
    """Whether the function both names a way to write and reaches something to write to."""
    values = [holder.value for holder in reach.holders.values() if not holder.live or holder.bulk]
    in_place = reach.assigns_items or any(word.endswith("_") and not word.endswith("__") for word in reach.words)
    if (in_place or not MUTATORS.isdisjoint(reach.words)) and any(
        isinstance(v, (*CONTAINERS, *ARRAYS)) for v in values
    ):
        return True
    owners = (holder for holder in reach.holders.values() if not isinstance(holder.value, (*CONTAINERS, tuple)))
    return any(not reach.assigned.isdisjoint(holder.then) for holder in owners)


def _digest(value: Any) -> int:
    """Of something so large that the walker has not entered all of it."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        step = -(-value.nbytes // _DIGESTED)
        return zlib.crc32(np.ascontiguousarray(value[::step]).view(np.uint8).data)
    try:
        return zlib.crc32(pickle.dumps(value))
    except Exception:  # Objects refuse with errors of every kind. Its entries and its first few values are compared.
        return 0


class Fingerprint:
    """The state of all that a function reaches."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._digested = [holder for holder in reach.holders.values() if holder.bulk] if may_write(reach) else []
        self._slots = {holder: holder.then for holder in reach.holders.values()}
        self._digests = [_digest(holder.value) for holder in self._digested]

    def change(self) -> str | None:
        """The label of something that the function has changed since the last time, if any."""
        found = None
        for holder, before in self._slots.items():
            now = self._slots[holder] = holder.now()
            if any(holder.live or could_write(self._reach, holder, key) for key in differences(before, now)):
                found = found or holder.label
        before, self._digests = self._digests, [_digest(holder.value) for holder in self._digested]  # type: ignore[assignment]
        return found or next((h.label for h, a, b in zip(self._digested, before, self._digests) if a != b), None)


class Watch(Tracer):
    """Observes one real call, as a context manager.

    Attributes:
        effect: What the call did that every element's call has to do for itself, if anything.
        changed: What it changed, which may have been only a cache.
        draws: Whether it drew from a generator that has no key.
        calls_python: Whether it came to an operation such as `py_function`.
    """

    def __init__(self, reach: Reach, inner: Tracer, suspect: bool) -> None:
        self.effect: str | None = None
        self.changed: str | None = None
        self.draws = self.calls_python = False
        self._inner = inner
        self._fingerprint = Fingerprint(reach)
        # Other threads may draw from the global generators meanwhile, so they count only where they are within reach.
        shared = generators.GLOBAL if suspect else generators.GLOBAL[1:2] if id(np) in reach.holders else []
        self._generators = generators.reached(reach) + shared
        self._states = [generators.mark_of(generator) for _, generator in self._generators]
        self._entered = {h.value.__code__ for h in reach.holders.values() if isinstance(h.value, types.FunctionType)}
        self._globals: list[tuple[dict[str, Any], str, Any, Any]] = []
        self._moods = [_WATCHED]
        self._collectors = [getattr(each, "__code__", None) for each in gc.callbacks]  # JAX has one, for example.

    def __enter__(self) -> Watch:
        self._profiler = sys.getprofile()
        sys.setprofile(self._see)
        return self

    def __exit__(self, *_: object) -> None:
        sys.setprofile(self._profiler if callable(self._profiler) else None)
        if hasattr(self._profiler, "enable"):  # cProfile before Python 3.12.
            self._profiler.enable()  # type: ignore[union-attr]
        self._compare()

    def _compare(self) -> None:
        self.changed = self.changed or self._fingerprint.change()
        for module, name, value, size in self._globals:
            if module.get(name) is not value or _size(value) != size:
                self.changed = self.changed or f"{module.get('__name__')}.{name}"
        before, self._states = self._states, [generators.mark_of(generator) for _, generator in self._generators]
        for (label, _), old, new in zip(self._generators, before, self._states):
            if old != new:
                self.effect, self.draws = self.effect or f"it draws from {label}", True

    def operate(self, operation: Operation, call: Call, args: Any, kwargs: Any) -> Any:
        sys.setprofile(None)
        if getattr(operation.function, "__code__", None) in EFFECTS:
            self._note(f"it calls {operation.function.__name__}", sys._getframe())
        if operation.calls_python:
            self.calls_python = True
            self._compare()
        found = self.effect, self.changed
        try:
            return self._inner.operate(operation, call, args, kwargs)
        finally:
            if operation.calls_python:  # Its effects are its own: it is called for each element in any case.
                self._compare()
                self.effect, self.changed = found
            call.tracer = self
            sys.setprofile(self._see)

    def _note(self, effect: str, frame: types.FrameType) -> None:
        if self.effect is None:
            self.effect = f"{effect} at {place(frame)}".removesuffix(" at ")

    def _see(self, frame: types.FrameType, event: str, called: Any) -> None:
        moods = self._moods
        if event == "call":
            moods.append(self._mood_of(frame, moods[-1]))
        elif event == "return":
            del moods[max(len(moods) - 1, 1) :]
        elif event == "c_call" and moods[-1] is _WATCHED and not _is_harmless(called):
            if called is id and frame.f_globals.get("__name__") in sys.stdlib_module_names:
                return  # `inspect` and `copy` tell cycles by it.
            self.draws |= "rand" in called.__name__
            self._note(f"it calls {called.__qualname__}", frame)

    def _mood_of(self, frame: types.FrameType, outer: str) -> str:
        code, module = frame.f_code, frame.f_globals
        home = module.get("__name__", "").partition(".")[0]
        if outer is _DEAF or home in _UNHEARD or code in self._collectors:
            return _DEAF
        if home == OURS:
            if code in EFFECTS:
                self._note(f"it calls {code.co_name}", frame)
            return _IN_OURS
        if home in sys.stdlib_module_names or home in ("torch", "numpy"):
            return outer
        if code not in self._entered:  # A library's function, whose globals the walker has not seen.
            self._entered.add(code)
            used = usage(code)
            for name in (*used.globals_read, *used.globals_assigned):
                self._globals.append((module, name, module.get(name), _size(module.get(name))))
        return _WATCHED


_WATCHED, _IN_OURS, _DEAF = "watched", "in our code", "deaf"


def _size(value: Any) -> Any:
    """For a container: a cheap sign of what it holds."""
    if type(value) not in (dict, list, set):
        return None
    return len(value) if len(value) > 64 else list(map(builtins.id, value.values() if type(value) is dict else value))
