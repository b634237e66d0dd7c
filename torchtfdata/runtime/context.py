"""What a stage is told when it is opened."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torchtfdata.runtime.landmarks import Landmark, Landmarks
from torchtfdata.runtime.memory import keep_freed_memory
from torchtfdata.runtime.seeds import Pair
from torchtfdata.runtime.threads import Pools, default_threads
from torchtfdata.values.draws import fold


class Run:
    """What all the stages of one iteration share.

    Attributes:
        threads: How many threads `AUTOTUNE` may use.
        split: Whether the work is divided among several readers.
        rank_offset: Elements that all ranks together had read when their number last changed.
        rank_salt: The salt of the stages that follow `distribute`, which makes their draws the rank's own.
        compare: Called with a topic and a digest that every reader must agree on.
        notes: Facts, as plain data, that a stage cannot resume without.
        watch: Wraps each stage's stream while profiling.
    """

    def __init__(self, options: Mapping[str, Any] | None = None, in_worker: bool = False) -> None:
        keep_freed_memory()
        self.options = options or {}
        self.in_worker = in_worker
        self.split = in_worker
        self.threads = 1 if in_worker else self.options.get("threading.private_threadpool_size") or default_threads()
        self.pools = Pools()
        self.landmarks = Landmarks()
        self.notes: dict[str, Any] = {}
        self.rank_offset = 0
        self.rank_salt = 0
        self.compare: Callable[[str, str], None] = lambda topic, digest: None
        self.watch: Callable[..., Any] | None = None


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

    @property
    def seed(self) -> int:
        return self.pairs[0].seed

    @property
    def path(self) -> int:
        """The key from which a random stage derives its elements' paths."""
        return fold(self.key ^ self.salt, self.pairs[0].epoch)

    def note_is_due(self, position: int) -> bool:
        return (
            bool(position) and not self.inner and self.run.landmarks.is_due(self.place ^ self.salt, self.key, position)
        )

    def note(self, position: int, *details: int) -> None:
        if self.note_is_due(position):
            self.run.landmarks.note(self.place ^ self.salt, self.key, [position, *details])

    def landmark(self, start: int) -> Landmark | None:
        return self.run.landmarks.latest(self.place ^ self.salt, self.key, start) if start and not self.inner else None
