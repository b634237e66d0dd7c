"""`workers()`: everything above it runs in the persistent workers of a stock DataLoader."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import pickle
import secrets
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from torchtfdata.engine import epochs
from torchtfdata.engine.cuts import Cut
from torchtfdata.engine.ledger import ledger
from torchtfdata.engine.planning import Plan, plan
from torchtfdata.engine.transport import inlined
from torchtfdata.runtime.blocks import Elements, Failure, Fault
from torchtfdata.runtime.context import Context, Run
from torchtfdata.runtime.elements import map_tensors
from torchtfdata.runtime.seeds import Pair
from torchtfdata.runtime.stage import Stage
from torchtfdata.runtime.streams import Stream, pieces, skip
from torchtfdata.runtime.traits import Share, Traits
from torchtfdata.stages.prefetching import Transparent
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import add_context

RESERVED_OPTIONS = frozenset(
    (
        "dataset",
        "num_workers",
        "batch_size",
        "shuffle",
        "sampler",
        "batch_sampler",
        "collate_fn",
        "drop_last",
        "in_order",
    )
)
_PASSES_NOTED = 4

_launches = itertools.count()


def standing(position: int, workers: int, ends: Mapping[int, int]) -> tuple[list[int], int]:
    """How many elements each worker has given once `position` were taken in turn, and whose turn it is.

    `ends` holds the totals of the workers that are known to have run out.
    """
    rounds = 0
    while live := [worker for worker in range(workers) if ends.get(worker, math.inf) > rounds]:
        until = min(ends.get(worker, math.inf) for worker in live)
        full = int(min(until - rounds, position // len(live)))
        rounds, position = rounds + full, position - full * len(live)
        if rounds < until:
            break
    counts = [min(ends.get(worker, rounds), rounds) + (worker in live[:position]) for worker in range(workers)]
    return counts, live[position] if live else 0


@dataclasses.dataclass
class _Message:
    """One turn of a worker: an element or the end, after any faults."""

    reader: int
    faults: list[BaseException]
    element: Any = None
    is_end: bool = False
    landmarks: Any = None

    def pin_memory(self) -> _Message:
        return dataclasses.replace(self, element=map_tensors(torch.Tensor.pin_memory, self.element))


def _sendable(error: BaseException) -> BaseException:
    """The error with its traceback as text. One that cannot be pickled would hang the loader."""
    add_context(error, "In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError("".join(traceback.format_exception_only(error)).rstrip())


def _unchanged(message: Any) -> Any:
    return message


class _Crew(IterableDataset):
    """What the DataLoader holds. Each pass reads its orders from the ledger."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.name = secrets.token_hex(8)
        self.plans: dict[tuple[int, bool], Plan] = {}

    def __iter__(self) -> Iterator[_Message]:
        worker = get_worker_info()
        assert worker is not None
        with ledger() as book:
            orders = book["orders"][self.name]
        reader, strict = (worker.id + orders["turn"]) % worker.num_workers, orders["context"]["strict"]
        if (reader, strict) not in self.plans:
            self.plans[reader, strict] = plan(self.stage, Share(reader, worker.num_workers, "workers"), strict)
        for seed, value in zip(self.stage.seeds, orders["seeds"]):
            seed.value = value
        run = Run(orders["options"], in_worker=True)
        run.landmarks.merge(orders["landmarks"])
        run.rank_offset, run.rank_salt = orders["ranks"]
        run.compare = functools.partial(self._compare, orders["serial"])
        ctx = Context(run, tuple(Pair(*pair) for pair in orders["pairs"]), **orders["context"])
        faults: list[BaseException] = []
        reported = run.landmarks.version
        try:
            for block in pieces(self.plans[reader, strict].stage.open(ctx, orders["counts"][reader])):
                if isinstance(block, Fault):
                    faults.append(_sendable(block.error))
                    continue
                for element in block.force().elements():
                    element = Failure(_sendable(element.error)) if type(element) is Failure else inlined(element)
                    landmarks = run.landmarks.saved() if run.landmarks.version != reported else None
                    yield _Message(reader, faults, element, landmarks=landmarks)
                    faults, reported = [], run.landmarks.version
            yield _Message(reader, faults, is_end=True)
        finally:
            run.pools.close()

    def _compare(self, serial: str, topic: str, digest: str) -> None:
        with ledger() as book:
            orders = book["orders"].get(self.name, {})
            agreed = orders["digests"].setdefault(topic, digest) if orders.get("serial") == serial else digest
        if agreed != digest:
            raise epochs.disagreement(topic, "workers")


class _Loaders:
    """A stage's idle loaders. A persistent one serves one pass at a time, so overlapping passes each get their own."""

    def __init__(self) -> None:
        self.idle: list[DataLoader] = []
        self.lock = threading.Lock()
        self.warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _Loaders, ()


@dataclasses.dataclass(frozen=True, eq=False)
class Workers(Transparent):
    size: int
    loader_options: dict[str, Any]
    loaders: _Loaders = dataclasses.field(default_factory=_Loaders)

    shown = ("size",)

    def with_inputs(self, inputs: Any, share: Share | None = None) -> Workers:
        return dataclasses.replace(self, input=inputs[0], loaders=_Loaders())

    def swaps_randomness(self) -> bool:
        return False

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True)

    def plan(self, strict: bool) -> Plan:
        return plan(self.input, Share(0, self.size, "workers"), strict)

    def _loader(self) -> DataLoader:
        with self.loaders.lock:
            while self.loaders.idle:
                loader = self.loaders.idle.pop()
                if all(worker.is_alive() for worker in getattr(loader._iterator, "_workers", ())):  # Not after Ctrl-C.
                    return loader
        # With a generator of its own, starting the workers leaves the training loop's random stream alone.
        generator = torch.Generator().manual_seed(fold(torch.initial_seed(), next(_launches)))
        options = {"persistent_workers": True, "generator": generator, **self.loader_options}
        return DataLoader(_Crew(self.input), batch_size=None, num_workers=self.size, collate_fn=_unchanged, **options)

    def open(self, ctx: Context, start: int) -> Stream:
        if ctx.run.watch is not None or (ctx.inner and ctx.run.in_worker):  # Profiling, or a look at a few elements.
            return self.read(ctx, start)
        if get_worker_info() is not None:
            raise RuntimeError("workers() cannot run inside a DataLoader worker: iterate over the dataset directly")
        planned = self.plan(ctx.strict)
        if planned.warning and not self.loaders.warned:
            self.loaders.warned = True
            warnings.warn(planned.warning, stacklevel=1)
        if not planned.early:
            return self._received(ctx, start, [], False)
        # Below an early cut the order depends on when each worker ran out, which is noted for the latest passes.
        rank = sum(stage.share.salt for stage in self.input.walk() if isinstance(stage, Cut))
        passes = ctx.run.notes.setdefault(f"workers {ctx.place:x}", {})
        label = f"{ctx.key ^ rank % 2**64:x}"
        known = start if label in passes and not ctx.inner else 0
        ends = passes.setdefault(label, []) if not ctx.inner else []
        for stale in list(passes)[:-_PASSES_NOTED]:
            del passes[stale]
        return skip(self._received(ctx, known, ends, True), start - known)

    def _received(self, ctx: Context, start: int, ends: list[list[int]], early: bool) -> Stream:
        counts, turn = standing(start, self.size, dict(ends))  # type: ignore[arg-type]
        loader, above = self._loader(), self.context_for(ctx)
        crew: Any = loader.dataset
        with ledger() as book:
            book["orders"][crew.name] = {
                "context": {name: getattr(above, name) for name in ("key", "salt", "turn", "place", "strict", "inner")},
                "pairs": above.pairs,
                "seeds": [seed.value for seed in self.seeds],
                "options": {name: value for name, value in ctx.run.options.items() if isinstance(value, bool)},
                "landmarks": ctx.run.landmarks.saved(),
                "ranks": [ctx.run.rank_offset, ctx.run.rank_salt],
                "counts": counts,
                "turn": turn,
                "serial": secrets.token_hex(8),
                "digests": {},
            }
        healthy = True
        try:
            for message in loader:
                yield from map(Fault, message.faults)
                if message.landmarks:
                    ctx.run.landmarks.merge(message.landmarks)
                if not message.is_end:
                    counts[message.reader] += 1
                    yield Elements([message.element])
                elif early and message.reader not in dict(ends):  # type: ignore[arg-type]
                    ends.append([message.reader, counts[message.reader]])
        except (Exception, KeyboardInterrupt):
            healthy = False
            raise
        finally:
            if healthy and not sys.is_finalizing():
                self.loaders.idle.append(loader)
            elif loader._iterator is not None:  # The traceback would keep its processes alive.
                loader._iterator._shutdown_workers()  # type: ignore[attr-defined]
