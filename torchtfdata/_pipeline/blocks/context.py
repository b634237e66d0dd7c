"""What a stage is told when it is opened."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from torchtfdata._pipeline.blocks.landmarks import Landmark, Landmarks
from torchtfdata._pipeline.blocks.seeds import Pair
from torchtfdata._pipeline.blocks.threads import Pools, default_threads, usable_cores
from torchtfdata._tape.generators import ReaderDraws
from torchtfdata._tape.program import Program
from torchtfdata._values.draws import fold
from torchtfdata._values.memory import keep_freed_memory


class Run:
    """What all the stages of one iteration share.

    Attributes:
        threads: How many threads `AUTOTUNE` may use.
        split: Whether the work is divided among several readers.
        rank_offset: Elements that all ranks together had read when their number last changed.
        rank_salt: The salt of the stages that follow `distribute`, which makes their draws the rank's own.
        compare: Called with a topic and a digest that every reader must agree on.
        leftovers: By stage and pass, what a worker had left that made no whole batch; None if that is dropped.
        gathers_leftovers: This reader has no share: it makes batches of all the workers' leftovers.
        draws: Keeps the draws of functions that run per element apart from other readers'.
        notes: Facts, as plain data, that a stage cannot resume without.
        keeps_counts: Files are counted once for good, as there are too many readers for each to look at them all.
        memos: What stages have worked out for this iteration, under keys of their own.
        watch: Wraps each stage's stream while profiling.
    """

    def __init__(self, options: Mapping[str, Any] | None = None, in_worker: bool = False) -> None:
        keep_freed_memory()
        self.options = options or {}
        self.in_worker = in_worker
        self.split = in_worker
        asked = self.options.get("threading.private_threadpool_size") or default_threads()
        self.threads = 1 if in_worker else min(asked, usable_cores())
        self.pools = Pools()
        self.landmarks = Landmarks()
        self.notes: dict[str, Any] = {}
        self.rank_offset = 0
        self.rank_salt = self.rank = 0
        self.compare: Callable[[str, str], object] = lambda topic, digest: None
        self.watch: Callable[..., Any] | None = None
        self.leftovers: dict[tuple[int, int], list[Any]] | None = None
        self.gathers_leftovers = self.keeps_counts = False
        self.memos: dict[Any, Any] = {}
        self._agreed: dict[str, str] = {}
        self.draws: ReaderDraws | None = None
        self._begun: weakref.WeakSet[Program] = weakref.WeakSet()

    def close(self) -> None:
        """Ends the threads, and lets go of all but what saved state needs."""
        self.pools.close()
        self.memos.clear()

    def agree(self, topic: str, digest: str) -> None:
        """Raises if another reader, or this one earlier, has found something else."""
        if self._agreed.get(topic) != digest:
            self.compare(topic, digest)
            self._agreed[topic] = digest

    def begin(self, program: Program) -> None:
        """Before a function's first call in this iteration."""
        if program not in self._begun:
            self._begun.add(program)
            program.begin_pass()

    def own_draws(self, program: Program) -> contextlib.AbstractContextManager[Any]:
        """Around calls of a function: it must not draw what it draws in another reader."""
        return (
            contextlib.nullcontext()
            if self.draws is None or program.suspicion is None
            else self.draws.of(program.binding.reach)
        )


class Context(NamedTuple):
    """Flows from a stage to its inputs.

    Attributes:
        pairs: One for each of the stage's `seeds`: its own first, then those of its inputs.
        key: The path so far: the pass of each `repeat`, and the outer element of an inner dataset.
        salt: Tells the readers apart below an early cut.
        turn: Passes of the repeats so far; readers' shares rotate with it.
        place: Identifies the stage within the tree.
        shared: Other readers run this stage too, and each will compute only its own elements.
        strict: `ignore_errors` follows, so a bad element must drop out before anything counts it.
        shuffled: A shuffle follows.
        inner: The stage is part of a dataset that a function returned. It notes no landmarks.
        drift: Keeps the draws of maps moving where `key` and the epochs are held still, above a split.
        pools: What a batch would drop goes to `run.leftovers`.
        shortfall: Tells how many more elements the batch that follows has to read in any case.
        sources: Collects the files that are read, for a cache that follows.
    """

    run: Run
    pairs: tuple[Pair, ...] = ()
    key: int = 0
    salt: int = 0
    turn: int = 0
    place: int = 0
    shared: bool = False
    strict: bool = False
    shuffled: bool = False
    inner: bool = False
    drift: int = 0
    pools: bool = False
    shortfall: Callable[[], int] | None = None
    sources: set[str] | None = None

    @property
    def seed(self) -> int:
        return self.pairs[0].seed

    @property
    def path(self) -> int:
        """The key from which a random stage derives its elements' paths."""
        return fold(self.key ^ self.salt, self.pairs[0].epoch)

    def with_leftovers(self, stream: Iterator[Any]) -> Iterator[Any]:
        """The input of a stage that drops what makes no whole batch."""
        if self.pools and self.run.gathers_leftovers:
            return itertools.chain(stream, (self.run.leftovers or {}).get((self.place, self.key), ()))
        return stream

    def leave(self, block: Any) -> None:
        """Takes the elements that such a stage drops."""
        if self.pools and self.run.leftovers is not None and not self.run.gathers_leftovers:
            self.run.leftovers.setdefault((self.place, self.key), []).append(block.force())

    def note_is_due(self, position: int) -> bool:
        return (
            bool(position) and not self.inner and self.run.landmarks.is_due(self.place ^ self.salt, self.key, position)
        )

    def note(self, position: int, *details: int) -> None:
        if self.note_is_due(position):
            self.run.landmarks.note(self.place ^ self.salt, self.key, [position, *details])

    def landmark(self, start: int) -> Landmark | None:
        return self.run.landmarks.latest(self.place ^ self.salt, self.key, start) if start and not self.inner else None
