"""A user's function, as a stage holds it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import cloudpickle

from torchtfdata._tape.binding import attach
from torchtfdata._tape.program import Program
from torchtfdata._tape.surroundings import Surroundings
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.control import Tracer
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import add_context
from torchtfdata._values.processes import cached_property

CUDA_IN_WORKER = (
    "CUDA cannot be used inside a forked DataLoader worker. Move the GPU's part after the workers: "
    'ds.workers(4).to("cuda").map(augment)'
)

QUIET: ContextVar[bool] = ContextVar("torchtfdata_quiet_probe", default=False)  # No call may leave a trace.


class UserFunction:
    """A function, bound unless it is a generator, with the role that it has in its stage."""

    _bookkeeping = ("program",)  # It changes with each call, which is no change to a function that reaches this one.

    def __init__(self, function: Any, role: str, name: str | None = None, binds: bool = True) -> None:
        if not callable(function):
            raise TypeError(f"{role} needs a function, but got {type(function).__name__}")
        self.role, self.name, self.binds = role, name, binds
        self.global_seed = draws.global_seed()
        self._bind(function)

    def _bind(self, function: Any) -> None:
        self.original = function
        outer = getattr(CURRENT.get(), "program", None)
        builds_datasets = self.role in ("flat_map", "interleave", "group_by_window")
        if self.binds:
            self.program = (
                Program(function, builds_datasets) if outer is None else outer.inner(function, builds_datasets)
            )

    @cached_property
    def program(self) -> Program:
        """For a function that is not bound: what it reaches by the time that anyone asks."""
        return Program(self.original)

    def __str__(self) -> str:
        function = getattr(self.original, "func", self.original)
        return getattr(function, "__name__", type(function).__name__)

    @property
    def place(self) -> str:
        """The file and line where it is defined; empty if it is not written in Python."""
        function = inspect.unwrap(getattr(self.original, "func", self.original))
        code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
        return f"{code.co_filename}:{code.co_firstlineno}" if code else ""

    @property
    def pure(self) -> bool:
        """Whether it names nothing that may have effects. That is known before it runs, and alike in all readers."""
        return self.program.suspicion is None

    def probed(self, *arguments: Any) -> Any:
        """Calls it on made-up values."""
        if QUIET.get() and self.program.may_write:
            with self.program.binding.surroundings.restored():
                return self.program.binding.sandboxed()(*arguments)
        with self.program.binding.calling() as function:
            return function(*arguments)

    def call(
        self,
        arguments: tuple[Any, ...],
        path: int,
        seed: int,
        finish: Callable[[Any], Any],
        tracer: Tracer | None = None,
    ) -> Any:
        """`finish(function(*arguments))` for the element with `path`, or a `Failure`."""
        call = Call(path, seed, self.global_seed, tracer=tracer, program=vars(self).get("program"))
        token = CURRENT.set(call)
        try:
            return self.program.call(arguments, call, finish) if self.binds else finish(self.original(*arguments))
        except Exception as error:
            return self.failure(error)
        finally:
            CURRENT.reset(token)

    def failure(self, error: Exception) -> Failure:
        if isinstance(error, StopIteration):  # It would pass for the end of the data.
            cause, error = error, RuntimeError("the function raised StopIteration")
            error.__cause__ = cause
        label = f", name={self.name!r}" if self.name else ""
        add_context(error, f"in {self.role}({self}{label}), defined at {self.place}".removesuffix(", defined at "))
        if "CUDA in forked subprocess" in str(error):
            add_context(error, CUDA_IN_WORKER)
        return Failure(error)

    def __getstate__(self) -> bytes:
        detached = self.program.binding.detached() if self.binds else (self.original, [])
        surroundings = self.program.binding.surroundings.named() if self.binds else []
        return cloudpickle.dumps((self.role, self.name, self.binds, self.global_seed, detached, surroundings))

    def __setstate__(self, state: bytes) -> None:
        self.role, self.name, self.binds, self.global_seed, detached, surroundings = cloudpickle.loads(state)
        function, wrappers = detached
        attach(wrappers)
        with Surroundings.of_named(surroundings).restored():
            self._bind(function)
