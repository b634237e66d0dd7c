"""`workers()`: everything above it runs in persistent workers, whose elements are taken in turn."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import get_worker_info

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Elements
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Feed, Stream, skip
from torchtfdata._pipeline.blocks.threads import ahead
from torchtfdata._pipeline.blocks.traits import Demand, Share, Traits
from torchtfdata._pipeline.engine import actors, agreement, planning
from torchtfdata._pipeline.engine.cuts import Cut
from torchtfdata._pipeline.engine.processes import ProcessLink
from torchtfdata._pipeline.engine.readers import Link, Order
from torchtfdata._pipeline.stages.prefetching import Transparent
from torchtfdata._values.convert import as_int
from torchtfdata._values.devices import pinned
from torchtfdata._values.draws import TorchStream, fold
from torchtfdata._values.elements import Failure, map_tensors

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
_ON_RAY = ("prefetch_factor", "timeout", "worker_init_fn", "generator", "pin_memory", "persistent_workers")
_PASSES_NOTED = 4
_PASSED_ON = ("key", "salt", "turn", "place", "strict", "inner", "drift")

_launches = TorchStream(5)


def own_share_of_cores() -> int:
    """Those that this process may use, divided among the ranks on its machine unless each is confined to its own."""
    everything = os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else everything
    return max(1, min(cores, everything // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))))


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


class _Crews:
    """A stage's idle workers. A crew serves one pass at a time, so overlapping passes each get their own."""

    def __init__(self) -> None:
        self.idle: collections.deque[list[Link]] = collections.deque()
        self.warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _Crews, ()


@dataclasses.dataclass(frozen=True, eq=False)
class Workers(Transparent):
    """`places` are those of a saved state; otherwise the planner chooses.

    Attributes:
        settings: A DataLoader's.
        actor_options: Ray's, if the workers are its actors.
    """

    size: int
    settings: dict[str, Any]
    actor_options: dict[str, Any] | None = None
    places: list[planning.Place] | None = None
    crews: _Crews = dataclasses.field(default_factory=_Crews)

    shown = ("size",)

    def with_inputs(self, inputs: Any, share: Share | None = None) -> Workers:
        return dataclasses.replace(self, input=inputs[0], crews=_Crews())

    def swaps_randomness(self) -> bool:
        return False

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True)

    def demand(self, strict: bool) -> Demand:
        return Demand(Share(0, self.size, "workers"), strict=strict, pools=True)

    def plan(self, strict: bool) -> list[planning.Place]:
        return planning.plan(self.input, self.demand(strict)) if self.places is None else self.places

    def _started(self, seed: int) -> list[Link]:
        get = self.settings.get
        prepare, room, timeout = get("worker_init_fn"), get("prefetch_factor") or 2, get("timeout", 0)
        if self.actor_options is not None:
            return [*actors.start_actors(self.input, self.size, seed, prepare, room, timeout, self.actor_options)]
        readers = [(self.input, Share(n, self.size, "workers"), seed, prepare) for n in range(self.size)]
        return [ProcessLink(reader, get("multiprocessing_context"), room, timeout) for reader in readers]

    def _crew(self, rank: int) -> list[Link]:
        while self.crews.idle:
            crew = self.crews.idle.pop()
            if all(link.is_alive() for link in crew):  # Not after Ctrl-C, or a fork.
                return crew
        if (generator := self.settings.get("generator")) is None:
            key = _launches.next_key(torch.initial_seed())
        else:
            key = int(torch.empty((), dtype=torch.int64).random_(generator=generator))
        return self._started(fold(key, rank) >> 2)

    def open(self, ctx: Context, start: int) -> Stream:
        if ctx.run.watch is not None or (ctx.inner and ctx.run.in_worker):  # Profiling, or a look at a few elements.
            return self.read(ctx, start)
        if get_worker_info() is not None:
            raise RuntimeError("workers() cannot run inside a DataLoader worker: iterate over the dataset directly")
        places, demand = self.plan(ctx.strict), self.demand(ctx.strict)
        if not self.crews.warned:
            self.crews.warned = True
            if warning := planning.warning(planning.cut(self.input, places, demand.share, ctx.strict), demand):
                warnings.warn(warning, stacklevel=1)
        stream = self._resumed(ctx, places, start) if places else self._received(ctx, places, start, [])
        return (
            ahead(map(_pinned, stream), 2)
            if self.settings.get("pin_memory") and torch.accelerator.is_available()
            else stream
        )

    def _resumed(self, ctx: Context, places: list[planning.Place], start: int) -> Stream:
        """Below an early cut the order depends on when each worker ran out, which is noted for the latest passes."""
        rank = sum(stage.share.salt for stage in self.input.walk() if isinstance(stage, Cut))
        passes = ctx.run.notes.setdefault(f"workers {ctx.place:x}", {})
        label = f"{ctx.key ^ rank % 2**64:x}"
        known = start if label in passes and not ctx.inner else 0
        ends = passes.setdefault(label, []) if not ctx.inner else []
        for stale in list(passes)[:-_PASSES_NOTED]:
            del passes[stale]
        return skip(self._received(ctx, places, known, ends), start - known)

    def _order(self, ctx: Context, places: list[planning.Place]) -> Order:
        above, run = self.context_for(ctx), ctx.run
        context = {name: getattr(above, name) for name in _PASSED_ON}
        context["sources"] = None if ctx.sources is None else set()
        options = {name: value for name, value in run.options.items() if isinstance(value, bool)}
        facts = {"options": options, "rank_offset": run.rank_offset, "rank_salt": run.rank_salt}
        variables = agreement.values_of([variable.name_here for variable in agreement.variables_of(self.input)])
        seeds = [seed.value for seed in self.seeds]
        return Order(context, facts, above.pairs, seeds, variables, places, run.landmarks.saved())

    def _received(self, ctx: Context, places: list[planning.Place], start: int, ends: list[list[int]]) -> Stream:
        counts, turn = standing(start, self.size, dict(ends))  # type: ignore[arg-type]
        crew, gathering, healthy = self._crew(ctx.run.rank), _Gathering(ctx, self._order(ctx, places)), True
        try:
            feeds = [Feed(gathering.from_reader(link, count), count) for link, count in zip(crew, counts)]

            def note_end(reader: int) -> None:
                if reader not in dict(ends):  # type: ignore[arg-type]
                    ends.append([reader, feeds[reader].consumed])

            yield from _in_turn(feeds, turn, note_end)
            if leftovers := gathering.leftovers():
                yield from gathering.from_reader(crew[0], start - sum(counts), leftovers)
        except (Exception, KeyboardInterrupt):
            healthy = False
            raise
        finally:
            keeps = healthy and self.settings.get("persistent_workers", True) and not sys.is_finalizing()
            for link in crew:
                link.stop() if keeps else link.close()
            self.crews.idle.extend([crew] * keeps)


def with_workers(dataset: Any, n: int | None, on: str | None, settings: dict[str, Any]) -> Stage:
    """The last stage of `dataset.workers(n, on, **settings)`."""
    if on not in (None, "ray"):
        raise ValueError(f'workers run on this machine, or on="ray", but not on {on!r}')
    settings, actor_options = dict(settings), None
    if on == "ray":
        actors.import_ray()
        actor_options = dict(settings.pop("ray_remote_args", None) or {})
        if idle := sorted(set(settings) - {*_ON_RAY, *RESERVED_OPTIONS}):
            raise TypeError(f"workers on Ray take ray_remote_args, {', '.join(_ON_RAY)}, but not {idle[0]}")
    own_share = actors.own_share_of_cluster if on else own_share_of_cores
    stage, size = dataset._stage, own_share() if n is None else as_int(n)
    if size < 0:
        raise ValueError(f"the number of workers cannot be {n}")
    if reserved := sorted(RESERVED_OPTIONS.intersection(settings)):
        raise TypeError(f"workers sets the DataLoader's {reserved[0]} itself; batch and shuffle the dataset instead")
    if size and any(isinstance(each, Workers) for each in stage.walk()):
        raise ValueError("workers cannot start workers; call workers once")
    torch.utils.data.DataLoader(dataset, None, num_workers=1, **settings)  # Checks the options; starts nothing.
    return Workers(stage, size, settings, actor_options) if size else stage


class _Gathering:
    """What the readers of one pass send besides elements."""

    def __init__(self, ctx: Context, order: Order) -> None:
        self._ctx, self._order = ctx, order
        self._claims: dict[str, str] = {}
        self._leftovers: dict[Link, dict[Any, list[Block]]] = {}

    def from_reader(self, link: Link, start: int, leftovers: dict[Any, list[Block]] | None = None) -> Stream:
        """Sets the reader to work now."""
        order = self._order._replace(start=start, leftovers=leftovers)
        link.begin(order if leftovers is None else order._replace(landmarks=[]))
        self._leftovers[link] = {}
        return self._blocks(link, leftovers is None)

    def _blocks(self, link: Link, has_landmarks: bool) -> Stream:
        run = self._ctx.run
        while True:
            message = link.receive()
            for topic, digest in message.claims:
                if self._claims.setdefault(topic, digest) != digest:
                    raise agreement.disagreement(topic, "workers")
                run.agree(topic, digest)
            if message.error is not None:
                raise message.error
            run.landmarks.merge(message.landmarks or () if has_landmarks else ())
            if self._ctx.sources is not None:
                self._ctx.sources.update(message.sources or ())
            if message.block is None:
                break
            yield Elements(message.block.elements()) if isinstance(message.block, Computed) else message.block
            del message
        self._leftovers[link] = message.leftovers or {}

    def leftovers(self) -> dict[Any, list[Block]]:
        """In the order of the readers. Those of one reader alone make no batch."""
        pooled = collections.defaultdict[Any, list[Block]](list)
        for key, blocks in itertools.chain.from_iterable(own.items() for own in self._leftovers.values()):
            pooled[key] += blocks
        return dict(pooled) if sum(map(bool, self._leftovers.values())) > 1 else {}


def _in_turn(feeds: Sequence[Feed], turn: int, note_end: Callable[[int], None]) -> Stream:
    """An element from each feed in turn, from number `turn` on."""
    live = collections.deque(np.roll(np.arange(len(feeds)), -turn).tolist())
    while live:
        feed = feeds[live[0]]
        yield from feed.fill(1)
        if not feed.buffered:
            note_end(live.popleft())
        elif rounds := min(feeds[reader].buffered for reader in live):
            yield Elements(itertools.chain(*zip(*[feeds[reader].take(rounds).items for reader in live])))  # type: ignore[attr-defined]
        else:
            yield feed.take(1)
            live.rotate(-1)


def _pinned(block: Block) -> Block:
    if not isinstance(block, Computed):
        return block
    return Elements([item if type(item) is Failure else map_tensors(pinned, item) for item in block.elements()])
