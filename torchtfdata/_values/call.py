"""The context of a running map function: whose elements it has, and how many draws it has made."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchtfdata._values.chunks.control import Tracer


class Call:
    """One call of a user's function.

    Attributes:
        path: The element's key: an int, or a uint64 array while an operation runs for a whole chunk.
        stage_seed: What unseeded draws depend on besides the path.
        global_seed: What `tf.random.set_seed` held when the stage was built.
        drawn: The number of unseeded draws so far.
        probe: Above 0 while `element_spec` runs the function on made-up values; unknown axes get this size.
        tracer: Is handed the operations and the control flow, to watch or to record them.
        program: The function that is being called, as `_tape` knows it.
        branch: Tells apart the branches of `tf.cond` and its kin, whatever the seeds; 0 outside them.
        keys: How many it has given out, those for draws with a `seed=` included.
    """

    __slots__ = (
        "__weakref__", "branch", "drawn", "global_seed", "keys", "path", "probe", "program", "stage_seed", "tracer",
    )  # fmt: skip

    def __init__(
        self,
        path: Any,
        stage_seed: int,
        global_seed: int | None,
        drawn: int = 0,
        probe: int = 0,
        tracer: Tracer | None = None,
        program: Any = None,
    ) -> None:
        self.path = path
        self.stage_seed = stage_seed
        self.global_seed = global_seed
        self.drawn = drawn
        self.probe = probe
        self.tracer = tracer
        self.program = program
        self.branch = self.keys = 0


CURRENT: ContextVar[Call | None] = ContextVar("torchtfdata_call", default=None)


class Escape(BaseException):
    """A function that is being recorded does something that no tape can hold, so it has to be called per element.

    Not an `Exception`, so that no handler in the function takes it for a fault in the data.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        if (call := CURRENT.get()) is not None and call.tracer is not None:
            call.tracer.escaped(reason)  # A bare `except` may swallow it all the same.


def probe_size() -> int:
    """The size for unknown axes while `element_spec` is being worked out, else 0."""
    call = CURRENT.get()
    return 0 if call is None else call.probe
