"""One pass over a dataset, in this process or as one worker of a stock DataLoader."""

from __future__ import annotations

import functools
import hashlib
import itertools
import multiprocessing.context
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from torchtfdata.engine import epochs, ledger, state
from torchtfdata.engine.planning import Plan, plan
from torchtfdata.engine.ranks import Distribute, distribution_of
from torchtfdata.engine.transport import in_one_storage
from torchtfdata.runtime.blocks import Failure, Fault
from torchtfdata.runtime.context import Context, Run
from torchtfdata.runtime.seeds import Pair
from torchtfdata.runtime.stage import Stage
from torchtfdata.runtime.streams import Stream, pieces
from torchtfdata.runtime.traits import Share
from torchtfdata.stages.caching import Cache
from torchtfdata.stages.prefetching import Transparent
from torchtfdata.values import draws
from torchtfdata.values.call import CURRENT
from torchtfdata.values.errors import FailedPreconditionError

SPLIT_AMONG_WORKERS = "experimental_distribute.split_among_workers"

_names = itertools.count()


class _Family:
    """Shared by datasets of the same elements, such as `ds` and `ds.workers(4)`, so that state passes between them."""

    def __init__(self) -> None:
        self.name = f"{os.getpid()}-{next(_names)}"
        self.latest: Progress | None = None

    def __getstate__(self) -> dict[str, Any]:
        is_for_a_worker = multiprocessing.context.get_spawning_popen() is not None
        return {"name": self.name if is_for_a_worker else _Family().name, "latest": None}


class _Description:
    """A pipeline's profile, worked out when state is first asked for. It keeps no worker process alive."""

    def __init__(self, stage: Stage) -> None:
        self._stage = _without_loaders(stage)

    @functools.cached_property
    def profile(self) -> state.Profile:
        return state.profile_of(self._stage)


def _without_loaders(stage: Stage) -> Stage:
    passes_on = isinstance(stage, Transparent) and not isinstance(stage, Distribute)
    return stage.with_inputs([_without_loaders(stage.inputs[0])]) if passes_on else stage


class Pipeline:
    """A dataset's stage tree, with what its passes have in common."""

    def __init__(self, stage: Stage, family: _Family | None = None) -> None:
        self.stage = stage
        self.family = family or _Family()
        self.description = _Description(stage)
        self._plans: dict[tuple[Share, bool], Plan] = {}
        self._resume_here: dict[str, Any] | None = None
        ledger.remove_at_exit()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.stage, self.family)

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def profile(self) -> state.Profile:
        return self.description.profile

    def plan(self, share: Share, may_be_early: bool) -> Plan:
        """Kept, since a memory cache below the cut belongs to the plan."""
        if (share, may_be_early) not in self._plans:
            self._plans[share, may_be_early] = plan(self.stage, share, may_be_early=may_be_early)
        return self._plans[share, may_be_early]

    def worker(self) -> Any:
        """The DataLoader worker that has to take a share of this pipeline, if we are one."""
        worker = get_worker_info()
        splits = worker is not None and self.stage.options.get(SPLIT_AMONG_WORKERS, True)
        return worker if splits and isinstance(worker.dataset, IterableDataset) else None  # type: ignore[union-attr]

    def ticket(self, worker: Any) -> epochs.Ticket:
        seeds = self.stage.seeds
        if (call := CURRENT.get()) is not None:  # Inside another pipeline, whose readers must all see the same.
            key = draws.next_key()
            values = [seed.value if seed.given else draws.fold(key, number) for number, seed in enumerate(seeds)]
            return epochs.Ticket([Pair(value, call.path) for value in values])
        if (saved := self._resume_here) is not None:
            self._resume_here = None
            return self.resumed(saved)
        if worker is None:
            return epochs.begin_pass(self.name, seeds)
        outline = hashlib.sha256(" ".join(part.title for part in self.stage.walk()).encode()).hexdigest()[:16]
        return epochs.join_pass(self.name, outline, seeds, worker)

    def resumed(self, saved: dict[str, Any]) -> epochs.Ticket:
        pairs = state.pairs_of(saved)
        epochs.set_next_pass(self.name, self.stage.seeds, [Pair(seed, epoch + 1) for seed, epoch in pairs], None)
        return epochs.Ticket(pairs, True, saved)

    def adapted(self, saved: Any, restart_pass: bool) -> dict[str, Any]:
        worker = self.worker()
        return state.adapted(saved, self.stage, self.profile, worker and worker.num_workers, restart_pass)

    def set_epoch(self, epoch: int) -> None:
        self.family.latest = None
        epochs.set_epoch(self.name, self.stage.seeds, epoch)

    def state_dict(self) -> dict[str, Any]:
        pairs, facts = epochs.next_pass(self.name, self.stage.seeds) if get_worker_info() is None else ([], {})
        if facts.get("in_workers"):
            raise RuntimeError(
                "a stock DataLoader does not tell how far its workers' elements have been used: "
                "use ds.workers(n), or torchdata's StatefulDataLoader"
            )
        if self.family.latest is not None:
            return self.family.latest.saved()
        pairs = pairs or [Pair(seed.value, seed.epoch) for seed in self.stage.seeds]
        return self._resume_here or facts.get("state") or state.saved(self.profile, pairs, 0, False, None, None)

    def load_state_dict(self, saved: Any, restart_pass: bool) -> None:
        saved, self.family.latest = self.adapted(saved, restart_pass), None
        if get_worker_info() is not None:  # The other workers get states of their own.
            self._resume_here = None if saved["ended"] else saved
            self.resumed(saved)
            return
        pairs = [Pair(seed, epoch + saved["ended"]) for seed, epoch in state.pairs_of(saved)]
        epochs.set_next_pass(self.name, self.stage.seeds, pairs, None if saved["ended"] else saved)


class Progress:
    """How far a pass has come. The dataset keeps it, but not the pass and its threads."""

    def __init__(self, description: _Description, ticket: epochs.Ticket, run: Run, worker: Any) -> None:
        self.description, self.ticket, self.run = description, ticket, run
        self.share = worker and Share(worker.id, worker.num_workers, "workers")
        self.position, self.ended, self.may_be_early = 0, False, True
        if (saved := ticket.state) is None:
            return
        self.position, self.ended, run.rank_offset, run.notes = (
            saved[key] for key in ("position", "ended", "rank_offset", "notes")
        )
        run.landmarks.merge(saved["landmarks"])
        if saved["worker"] is not None:
            self.share = Share(*saved["worker"], "workers")  # type: ignore[call-arg,misc]
            self.may_be_early = not saved["notes"].get("dealt at the output")
        elif self.share and (self.position or run.rank_offset):
            # A position in the whole stream: the loader's first worker takes the next element.
            reader = (self.share.reader + self.position) % self.share.readers
            self.share = self.share._replace(reader=reader)
            self.position, self.may_be_early = self.share.size(self.position), False
            run.notes["dealt at the output"] = True

    def saved(self) -> dict[str, Any]:
        return state.saved(self.description.profile, self.ticket.pairs, self.position, self.ended, self.run, self.share)


class Pass(Iterator[Any]):
    """After an element's error it goes on with the next. All that can fail is put off until `__next__`."""

    def __init__(self, pipeline: Pipeline, whole: bool = False) -> None:
        self._stream: Stream | None = None
        self._pipeline = pipeline
        self._nested = CURRENT.get() is not None
        self._worker = None if whole or self._nested else pipeline.worker()
        self._begin(pipeline.ticket(self._worker))
        if not whole and not self._nested:
            pipeline.family.latest = self._progress

    def _begin(self, ticket: epochs.Ticket) -> None:
        run = Run(self._pipeline.stage.options, in_worker=get_worker_info() is not None)
        self._progress = Progress(self._pipeline.description, ticket, run, self._worker)
        self._ready: list[Any] = []  # Computed elements, the next one last.
        self._broken: BaseException | None = None
        self._roll_call: Any = None
        self._steps = 0

    def _open(self) -> Stream:
        progress, stage = self._progress, self._pipeline.stage
        ticket, run = progress.ticket, progress.run
        pairs = epochs.distinct_pairs(stage.seeds, ticket.pairs)
        if ticket.state is not None:  # It may have been loaded into another dataset of the family.
            state.check_cuts(ticket.state, self._pipeline.profile)
        comparisons = []
        if progress.share:
            planned = self._pipeline.plan(progress.share, progress.may_be_early)
            if progress.share.reader == 0:
                _warn_in_worker(planned, ticket)
            if ticket.serial >= 0:
                comparisons.append(functools.partial(epochs.compare_among_workers, ticket.serial))
                if progress.share.readers > 1 and self._pipeline.name.startswith(f"{os.getpid()}-"):
                    comparisons[0]("the pipeline that each of them built", " ".join(self._pipeline.profile.stages))
        split = next((part for part in stage.walk() if isinstance(part, Distribute) and part.roll_call), None)
        if split is not None and not self._nested and not (progress.share and progress.share.reader):
            self._roll_call, self._epoch = split.roll_call, pairs[stage.seeds.index(split.seed)].epoch
            self._roll_call.begin(
                self._epoch, ticket.was_set, pairs[stage.seeds.index(split.seed) :][: len(split.seeds)]
            )
            comparisons.append(functools.partial(self._roll_call.compare, self._epoch))
        run.compare = functools.partial(_compare_all, comparisons)
        if (ranks := distribution_of(stage)) is not None and ranks.share.readers > 1:
            run.rank_salt = draws.fold(ranks.share.salt, 0)
        ctx = Context(run, pairs, salt=run.rank_salt)
        return pieces((planned.stage if progress.share else stage).open(ctx, progress.position))

    def __next__(self) -> Any:
        if not self._ready:
            self._refill()
        if self._roll_call is not None:
            self._steps += 1
            self._roll_call.step(self._epoch, self._steps)
        element = self._ready.pop()
        self._progress.position += 1
        if type(element) is Failure:
            raise element.error
        return element if self._worker is None else in_one_storage(element)

    def _refill(self) -> None:
        if self._broken is not None:
            raise FailedPreconditionError("the iterator cannot go on after the error that it raised") from self._broken
        if self._progress.ended:
            raise StopIteration
        try:
            self._stream = self._stream or self._open()
            block = next(self._stream, None)
            if block is not None and not isinstance(block, Fault):
                self._ready = block.force().elements()[::-1]
                return
        except BaseException as error:  # The stages have been unwound. Ending quietly would lose the rest.
            self._broken = RuntimeError(repr(error))
            self.close()
            raise
        if block is not None:
            raise block.error
        self._progress.ended = True
        if self._roll_call is not None:
            self._roll_call.finish(self._epoch)
        self.close()
        raise StopIteration

    def close(self) -> None:
        """Ends the pass's threads and closes its files."""
        if self._stream is not None:
            stream, self._stream = self._stream, None
            stream.close()  # type: ignore[attr-defined]
            del stream
            self._progress.run.pools.close()

    __del__ = close

    def state_dict(self) -> dict[str, Any]:
        return self._progress.saved()

    def load_state_dict(self, saved: Mapping[str, Any], restart_pass: bool = False) -> None:
        ticket = self._pipeline.resumed(self._pipeline.adapted(saved, restart_pass))
        self.close()
        self._begin(ticket)
        self._pipeline.family.latest = self._progress


def _compare_all(comparisons: list[Any], topic: str, digest: str) -> None:
    for compare in comparisons:
        compare(topic, digest)


def _warn_in_worker(planned: Plan, ticket: epochs.Ticket) -> None:
    if planned.warning and ticket.launches == 1:
        warnings.warn(planned.warning, stacklevel=1)
    empty = any(isinstance(stage, Cache) and stage.shelf.blocks is None for stage in planned.stage.walk())
    if empty and ticket.launches == 2:
        warnings.warn(
            "cache() is filled again in each epoch, as these workers do not outlive one. "
            "Use ds.workers(n), persistent_workers=True, or cache(filename).",
            stacklevel=1,
        )
