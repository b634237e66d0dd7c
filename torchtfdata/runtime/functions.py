"""A user's function, as a stage holds it."""

from __future__ import annotations

import functools
import types
import weakref
from collections.abc import Hashable
from typing import Any

import cloudpickle

from torchtfdata.runtime.binding import bind, cell_values
from torchtfdata.runtime.blocks import Failure
from torchtfdata.runtime.purity import Verdict, examine
from torchtfdata.values import draws
from torchtfdata.values.call import CURRENT, Call
from torchtfdata.values.errors import add_context

CUDA_IN_WORKER = (
    "CUDA cannot be used inside a forked DataLoader worker. Move the GPU's part after the workers: "
    'ds.workers(4).to("cuda").map(augment)'
)


class UserFunction:
    """A function with its names bound, and what has been learned about running it.

    Attributes:
        refusal: Why a call for a whole chunk did not work, once one has been tried.
        grain: How many results fit in a chunk; None until the first is known.
        chunks: How many calls for a whole chunk have worked.
        dtypes: Those of the leaves of the first result, which a call for a chunk has to match.
        seconds_each: How long one element took in the latest chunk.
    """

    def __init__(self, function: Any, role: str, name: str | None = None, binds: bool = True) -> None:
        if not callable(function):
            raise TypeError(f"{role} needs a function, but got {type(function).__name__}")
        self.function = bind(function) if binds else function
        self.role = role
        self.name = name
        self.global_seed = draws.global_seed()
        self.refusal: str | None = None
        self.grain: int | None = None
        self.seconds_each = 0.0
        self.chunks = 0
        self.changes_a_container = False
        self.dtypes: list[Any] | None = None
        self._examined_for: weakref.ref[object] | None = None

    def __str__(self) -> str:
        function = getattr(self.function, "func", self.function)
        return getattr(function, "__name__", type(function).__name__)

    @functools.cached_property
    def verdict(self) -> Verdict:
        if self.changes_a_container:
            return Verdict("it changes a container", [])
        return examine(self.function, builds_datasets=self.role in ("flat_map", "interleave"))

    def examine_for(self, run: object) -> None:
        """Containers and attributes are read at call time, so what they hold may have changed since the last pass."""
        if self._examined_for is None or self._examined_for() is not run:
            if self._examined_for is not None:
                vars(self).pop("verdict", None)
            self._examined_for = weakref.ref(run)

    def note_change(self) -> None:
        self.changes_a_container = True
        vars(self).pop("verdict", None)

    @property
    def pure(self) -> bool:
        return self.verdict.obstacle is None

    @functools.cached_property
    def likeness(self) -> Hashable:
        """Equal for the copies of one function that an `interleave` makes, so that their elements share chunks."""
        return _likeness(self.function, 4) if self.pure else id(self), self.global_seed

    def call(self, arguments: tuple[Any, ...], path: int, seed: int, finish: Any) -> Any:
        """`finish(function(*arguments))` for the element with `path`, or a `Failure`."""
        token = CURRENT.set(Call(path, seed, self.global_seed))
        try:
            return finish(self.function(*arguments))
        except Exception as error:
            return self.failure(error)
        finally:
            CURRENT.reset(token)

    def failure(self, error: Exception) -> Failure:
        if isinstance(error, StopIteration):  # It would pass for the end of the data.
            cause, error = error, RuntimeError("the function raised StopIteration")
            error.__cause__ = cause
        label = f", name={self.name!r}" if self.name else ""
        add_context(error, f"in {self.role}({self}{label})")
        if "CUDA in forked subprocess" in str(error):
            add_context(error, CUDA_IN_WORKER)
        return Failure(error)

    def __getstate__(self) -> bytes:
        kept = {key: value for key, value in vars(self).items() if key not in ("verdict", "likeness")}
        return cloudpickle.dumps({**kept, "_examined_for": None})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))


def _likeness(value: Any, depth: int) -> Hashable:
    """Binding copies functions, partials and a method's `self`, so those are compared by what they hold."""
    kind: Any
    held: dict[Any, Any]
    if depth and type(value) is functools.partial:
        kind, held = "partial", {"": value.func, **dict(enumerate(value.args)), **value.keywords}
    elif depth and isinstance(value, types.MethodType) and type(value.__self__).__new__ is object.__new__:
        owner = value.__self__
        kind, held = type(owner), {"": value.__func__, **getattr(owner, "__dict__", {0: owner})}
    elif depth and isinstance(value, types.FunctionType) and "__spec__" not in value.__globals__:
        defaults: dict[Any, Any] = dict(enumerate(value.__defaults__ or ()))
        defaults.update(value.__kwdefaults__ or {})
        kind, held = value.__code__, {**value.__globals__, **cell_values(value), **defaults}
    else:
        return id(value)
    return kind, tuple((name, _likeness(item, depth - 1)) for name, item in held.items())
