"""The context of a running map function: whose elements it has, and how many draws it has made."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any


class Call:
    """One call of a user's function.

    Attributes:
        path: The element's key: an int, or a uint64 array when the call is for a whole chunk.
        stage_seed: What unseeded draws depend on besides the path.
        global_seed: What `tf.random.set_seed` held when the stage was built.
        drawn: The number of unseeded draws so far.
        chunk: The number of elements when the function's arguments stand for many, else 0.
        probe: Above 0 while `element_spec` runs the function on made-up values; unknown axes get this size.
        branch: Tells apart the branches of `tf.cond` and its kin, whatever the seeds; 0 outside them.
    """

    __slots__ = ("__weakref__", "branch", "chunk", "drawn", "global_seed", "path", "probe", "stage_seed")

    def __init__(
        self, path: Any, stage_seed: int, global_seed: int | None, drawn: int = 0, chunk: int = 0, probe: int = 0
    ) -> None:
        self.path = path
        self.stage_seed = stage_seed
        self.global_seed = global_seed
        self.drawn = drawn
        self.chunk = chunk
        self.probe = probe
        self.branch = 0


CURRENT: ContextVar[Call | None] = ContextVar("torchtfdata_call", default=None)


class NotVectorisable(BaseException):
    """The function needs one element's value, so it has to be called per element.

    Not an `Exception`, so that no handler in the function takes it for a fault in the data.
    """


def probe_size() -> int:
    """The size for unknown axes while `element_spec` is being worked out, else 0."""
    call = CURRENT.get()
    return 0 if call is None else call.probe
