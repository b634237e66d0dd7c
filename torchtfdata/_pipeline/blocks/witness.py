"""Checks on what is not a function of the key: files, and code that may give other results at each run."""

from __future__ import annotations

import contextlib
import zlib
from typing import Any

from torchtfdata._formats.filesystems import files, remote
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stamps import Stamps, digest
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._values.draws import fold
from torchtfdata._values.errors import FailedPreconditionError, OpError
from torchtfdata._values.redacting import redacted

_COMPARED_PASSES = 8  # Of one stage: each costs the readers a few messages.


def unchanged(ctx: Context, path: str, stream: Stream, divided: bool = False) -> Stream:
    """`stream`, which reads the file at `path`. It raises if that changes meanwhile, or differs between readers."""
    if ctx.sources is not None:
        ctx.sources.add(path)
    stamp = Stamps.of(ctx.run).get(ctx, path)
    if ctx.run.split and (ctx.shared or divided):
        _compare(ctx, path, stamp)
    if files.is_local(path):
        files.check_unchanged(path, stamp)
        for block in stream:
            files.check_unchanged(path, stamp)
            yield block
        files.check_unchanged(path, stamp)
        return
    while True:
        with remote.held_to(path, stamp):
            following = next(stream, None)
        if following is None:
            return
        yield following


def _compare(ctx: Context, path: str, stamp: Any) -> None:
    mark = None
    with contextlib.suppress(OpError):  # Reading reports it.
        mark = files.mark(path) if files.is_local(path) else stamp and remote.version(stamp)
    if mark is not None:
        name = path if redacted(path) == path else f"{redacted(path)} ({digest(path)})"
        ctx.run.agree(f"the contents of {name}, which must not change while it is read", mark)


class Witness:
    """Follows what a user's code gives in one pass. Other readers, and a resumed run, must find the same."""

    def __init__(self, ctx: Context, what: str) -> None:
        self._run, self._what, self._key = ctx.run, what, ctx.key
        self._place = fold(ctx.place ^ ctx.salt, -1)
        self._expected: dict[int, int] = dict(ctx.run.landmarks.trail(self._place, ctx.key))  # type: ignore[arg-type]
        passes = ctx.run.memos.setdefault((Witness, self._place), set())
        self._compares = ctx.shared and (ctx.key in passes or len(passes) < _COMPARED_PASSES)
        passes.update([ctx.key] * self._compares)
        self._count = self._digest = 0

    def see(self, data: bytes) -> None:
        """Takes what stands for the next item."""
        self._count, self._digest = self._count + 1, zlib.crc32(data, self._digest)
        if not self._count & (self._count - 1):
            self._testify(f"the first {self._count} items")

    def end(self) -> None:
        if any(count > self._count for count in self._expected):
            raise self._refusal()
        self._compare("all the items")

    def _testify(self, extent: str) -> None:
        if self._count not in self._expected:
            self._run.landmarks.note(self._place, self._key, [self._count, self._digest])
        elif self._expected[self._count] != self._digest:
            raise self._refusal()
        self._compare(extent)

    def _compare(self, extent: str) -> None:
        if self._compares:
            self._run.agree(f"{extent} of {self._what} ({self._place ^ self._key:x})", f"{self._count} {self._digest}")

    def _refusal(self) -> FailedPreconditionError:
        return FailedPreconditionError(
            f"cannot resume: {self._what} does not give what it gave before the state was saved, so examples would be "
            "lost and repeated. Draw with tf.random or a generator with a fixed seed, or pass restart_pass=True to "
            "load_state_dict to read this epoch again from its start."
        )
