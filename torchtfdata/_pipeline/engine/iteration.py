"""One pass over a dataset, in this process or as one worker of a stock DataLoader."""

from __future__ import annotations

import copy
import functools
import hashlib
import itertools
import os
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch.utils.data import get_worker_info

from torchtfdata._pipeline.blocks.blocks import Fault
from torchtfdata._pipeline.blocks.context import Context, Run
from torchtfdata._pipeline.blocks.seeds import Pair, distinct_pairs
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, pieces
from torchtfdata._pipeline.blocks.traits import Demand, Share
from torchtfdata._pipeline.engine import agreement, callers, descent, owner, planning, state, stock_loader
from torchtfdata._pipeline.engine.agreement import LOOK, Family, Members, Ticket
from torchtfdata._pipeline.engine.arranging import arranged, choices_for, cuts_of
from torchtfdata._pipeline.engine.cuts import Deal
from torchtfdata._pipeline.engine.ranks import Distribute, distribution_of
from torchtfdata._pipeline.engine.transport import for_stock_loader
from torchtfdata._pipeline.stages.caching import Cache
from torchtfdata._pipeline.stages.filtering import TakeWhile
from torchtfdata._pipeline.stages.prefetching import Transparent, running_ahead
from torchtfdata._pipeline.stages.selecting import Take
from torchtfdata._tape.generators import ReaderDraws
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import FailedPreconditionError
from torchtfdata._values.processes import cached_property, new_lock


class _Description:
    """What saved state says of a pipeline, worked out when it is first asked for. It keeps no worker process alive."""

    def __init__(self, stage: Stage) -> None:
        self._stage = _without_workers(stage)

    @cached_property
    def profile(self) -> state.Profile:
        return state.profile_of(self._stage)

    @cached_property
    def cuts(self) -> dict[str, Any]:
        return cuts_of(self._stage)


def _without_workers(stage: Stage) -> Stage:
    passes_on = isinstance(stage, Transparent) and not isinstance(stage, Distribute)
    return stage.with_inputs([_without_workers(stage.inputs[0])]) if passes_on else stage


class Pipeline:
    """A dataset's stage tree, with what its passes have in common."""

    def __init__(self, stage: Stage, family: Family | None = None) -> None:
        self.stage = stage
        self.family = family or Family()
        self._descriptions: dict[Stage, _Description] = {}
        self._shares: dict[Any, Stage] = {}
        self._resume_here: dict[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.stage, self.family)

    @cached_property
    def members(self) -> Members:
        return Members.of(self.stage, self.family)

    def description(self, stage: Stage) -> _Description:
        """`stage` is this pipeline's, as it is arranged for a pass."""
        return self._descriptions.get(stage) or self._descriptions.setdefault(stage, _Description(stage))

    @property
    def profile(self) -> state.Profile:
        return self.description(self.stage).profile

    def share_of(self, stage: Stage, share: Share, places: list[planning.Place], unit: int) -> Stage:
        """Kept, since a memory cache below the cut belongs to the share."""
        key = stage, share, repr(places), unit
        return self._shares.get(key) or self._shares.setdefault(key, planning.cut(stage, places, share, unit=unit))

    def ticket(self, worker: Any) -> Ticket:
        seeds = self.stage.seeds
        if (call := CURRENT.get()) is not None:  # Inside another pipeline, whose readers must all see the same.
            key = draws.next_key()
            values = [
                draws.fold(key, number) if seed.given is None else seed.value for number, seed in enumerate(seeds)
            ]
            return Ticket([Pair(value, call.path) for value in values], [part.pin for part, _ in self.members.parts])
        if (saved := self._resume_here) is not None:
            self._resume_here = None
            return self.resumed(saved)
        if worker is None:
            return agreement.begin_pass(self.members)
        outline = hashlib.sha256(" ".join(part.title for part in self.stage.walk()).encode()).hexdigest()[:16]
        return agreement.join_pass(self.members, outline, worker)

    def resumed(self, saved: dict[str, Any]) -> Ticket:
        pairs = agreement.pairs_of(saved)
        following = [Pair(seed, epoch + 1) for seed, epoch in pairs]
        agreement.set_next_pass(self.members, following, None, saved["arrangement"])
        if stock_loader.worker_for(self.stage) is not None:
            agreement.tell_owner(self.members, following, saved["arrangement"])
        return Ticket(pairs, [part.pin for part, _ in self.members.parts], True, saved, saved["arrangement"])

    def adapted(self, saved: Any, restart_pass: bool) -> dict[str, Any]:
        worker = stock_loader.worker_for(self.stage)
        return state.adapted(saved, self.stage, self.profile, worker and worker.num_workers, restart_pass)

    def set_epoch(self, epoch: int) -> None:
        self.family.latest = None
        agreement.set_epoch(self.members, epoch)

    def state_dict(self) -> dict[str, Any]:
        family = self.family
        if family.in_workers and get_worker_info() is None:
            raise RuntimeError(
                "a stock DataLoader does not tell how far its workers' elements have been used: "
                "use ds.workers(n), or torchdata's StatefulDataLoader"
            )
        descent.check_not_read_through(self.stage, family)
        if (latest := family.latest) is None:
            return self.state_of_next_pass()
        if latest.is_read_ahead and latest.is_open and not latest.ended:
            raise RuntimeError(
                "a loader from Accelerate's prepare reads ahead, so a run resumed from this state would lose examples: "
                'iterate over ds.batch(n).distribute("drop") itself, without prepare'
            )
        return latest.saved()

    def state_of_next_pass(self) -> dict[str, Any]:
        family, pairs = self.family, agreement.next_pairs(self.stage.seeds)
        return (
            self._resume_here
            or family.state
            or state.saved(self.profile, pairs, 0, False, None, None, family.arrangement)
        )

    def load_state_dict(self, saved: Any, restart_pass: bool) -> None:
        saved, self.family.latest = self.adapted(saved, restart_pass), None
        if get_worker_info() is not None:  # The other workers get states of their own.
            self._resume_here = None if saved["ended"] else saved
            self.resumed(saved)
            return
        pairs = [Pair(seed, epoch + saved["ended"]) for seed, epoch in agreement.pairs_of(saved)]
        agreement.set_next_pass(self.members, pairs, None if saved["ended"] else saved, saved["arrangement"])
        descent.note_loaded(self.stage, self.family)


class Progress:
    """How far a pass has come. The dataset keeps it, but not the pass and its threads.

    Attributes:
        share: That of the stock DataLoader's worker that this is, if any.
        loader: For such a worker, the places of its cut and how many elements it is dealt at a time.
        is_read_ahead: Whether Accelerate holds batches that have been counted here, but not used.
        is_held: Whether its iterator is still there.
        took_state: Whether its state, if it has one, was loaded into the dataset and not into its iterator.
        earlier: The dataset's latest pass when this one began, if that was under way.
    """

    def __init__(self, pipeline: Pipeline, ticket: Ticket, run: Run, worker: Any) -> None:
        self.ticket, self.run = ticket, run
        self.whole = self.description = pipeline.description(pipeline.stage)
        self.share = worker and Share(worker.id, worker.num_workers, "workers")
        self.position, self.ended, self.mid_pass, self.is_open = 0, False, False, False
        self.is_read_ahead, self.is_held, self.took_state = False, True, False
        self._family, self.earlier = weakref.ref(pipeline.family), pipeline.family.latest
        self.earlier = self.earlier if self.earlier and self.earlier.is_under_way else None
        self.pins: Any = ticket.pins
        self.loader: list[Any] | None = None
        if (saved := ticket.state) is None:
            return
        self.position, self.ended, run.rank_offset = saved["position"], saved["ended"], saved["rank_offset"]
        run.notes, self.mid_pass = copy.deepcopy(saved["notes"]), state.is_mid_pass(saved)
        run.landmarks.merge(saved["landmarks"])
        if saved["worker"] is not None:
            self.share = Share(*saved["worker"], "workers")  # type: ignore[call-arg,misc]
            self.loader = (saved["arrangement"] or {}).get("loader")
        elif self.share and self.share.readers > 1 and self.mid_pass:  # The workers deal from there on.
            run.notes["dealt from"], self.position, self.loader = self.position, 0, [[], None]

    @property
    def family(self) -> Family | None:
        return self._family()

    @property
    def is_under_way(self) -> bool:
        return self.is_held and self.position > 0 and not self.ended

    def let_go(self) -> None:
        """A look such as `next(iter(ds))` hands back to the pass that it interrupted; a bare `iter`, its state."""
        family, earlier, self.earlier, self.is_held = self.family, self.earlier, None, False
        if family is None or family.latest is not self:
            return
        if self.ticket.state is None:
            if self.position <= 1 and earlier and earlier.is_under_way and earlier.position > 1:
                family.latest = earlier
        elif self.took_state and not self.is_open:
            family.latest, family.state = None, self.ticket.state

    def saved(self) -> dict[str, Any]:
        arrangement = self.ticket.arrangement
        if self.is_open:
            arrangement = {**self.description.cuts, "pins": [pin and list(pin) for pin in self.pins]}
        arrangement = arrangement and {**arrangement, "loader": self.loader}
        return state.saved(
            self.whole.profile, self.ticket.pairs, self.position, self.ended, self.run, self.share, arrangement
        )


class Pass(Iterator[Any]):
    """After an element's error it goes on with the next. All that can fail is put off until `__next__`."""

    def __init__(self, pipeline: Pipeline, whole: bool = False) -> None:
        self._stream: Stream | None = None
        self._pipeline, self._lock = pipeline, new_lock()
        self._nested = CURRENT.get() is not None
        self._worker = None if whole or self._nested else stock_loader.worker_for(pipeline.stage)
        self._begin(pipeline.ticket(self._worker))
        self._is_followed = not whole and not self._nested  # By the dataset's `state_dict`.
        if self._is_followed:
            pipeline.family.latest = self._progress
            self._progress.took_state = self._worker is None
            loader = callers.prepared_loader("__iter__")
            self._progress.is_read_ahead = loader is not None and not getattr(loader, "use_stateful_dataloader", False)

    def _begin(self, ticket: Ticket) -> None:
        run = Run(self._pipeline.stage.options, in_worker=get_worker_info() is not None)
        self._progress = Progress(self._pipeline, ticket, run, self._worker)
        self._ready: list[Any] = []  # Computed elements, the next one last.
        self._broken: BaseException | None = None
        self._ranks: Distribute | None = None
        self._side: stock_loader.SideReading | None = None
        self._steps, self._process, self._collates = 0, os.getpid(), False

    def _open(self) -> Stream:
        progress, pipeline = self._progress, self._pipeline
        ticket, run = progress.ticket, progress.run
        if ticket.refusal is not None:
            raise FailedPreconditionError(ticket.refusal)
        if self._is_followed:
            descent.note_pass(pipeline.stage, pipeline.family, progress)
        choices = choices_for(pipeline.stage, ticket.arrangement, ticket.pins, progress.mid_pass)
        stage = arranged(pipeline.stage, choices)
        progress.description, progress.pins, progress.is_open = pipeline.description(stage), choices.pins, True
        pairs = distinct_pairs(stage.seeds, ticket.pairs)
        comparisons = self._comparisons(stage, pairs)
        run.compare = lambda topic, digest: [compare(topic, digest) for compare in comparisons]
        ranks, rank = distribution_of(stage), draws.process_rank()
        if ranks is not None and ranks.share.readers > 1:
            run.rank_salt, rank = draws.fold(ranks.share.salt, 0), ranks.share.reader
        run.rank, worker = rank, get_worker_info()
        if not self._nested and (rank or worker):
            facts = (worker.seed if worker else 0, *(pair.epoch for pair in pairs[:1]))
            run.draws = ReaderDraws(functools.reduce(draws.fold, facts, rank), swaps_globals=bool(rank))
        stage = self._own_share(stage) if progress.share else stage
        if pipeline.family.roll_call is not None and not progress.share and not self._nested:
            run.split, stage = True, Deal(stage, Share(0, 1, "workers"), False)  # It runs alike on all ranks.
        ctx = Context(run, pairs, salt=run.rank_salt)
        stream = stage.open(ctx, progress.position)
        is_alone = run.threads > 1 and not run.split and not self._nested
        return pieces(running_ahead(stage, ctx, stream) if is_alone else stream)

    def _comparisons(self, stage: Stage, pairs: tuple[Pair, ...]) -> list[Callable[[str, str], None]]:
        progress, members, found = self._progress, self._pipeline.members, list[Any]()
        if progress.share and progress.ticket.serial >= 0:
            inherited = agreement.is_inherited(members)
            found.append(functools.partial(agreement.compare_among_workers, progress.ticket.serial, inherited))
            if progress.share.readers > 1 and members.family.born_in == os.getpid():
                found[0]("the pipeline that each of them built", " ".join(self._pipeline.profile.stages))
        if self._nested:
            return found
        ranks = next((part for part in stage.walk() if isinstance(part, Distribute)), None)
        own = pairs if ranks is None else pairs[stage.seeds.index(ranks.seed) :][: len(ranks.seeds)]
        self._epoch, leads = own[0].epoch if own else 0, not (progress.share and progress.share.reader)
        self._ranks = ranks if leads else None
        if (roll_call := members.family.roll_call or getattr(ranks, "roll_call", None)) is not None:
            seeds = hashlib.sha256(repr([[pair.seed for pair in own], progress.pins]).encode()).hexdigest()[:16]
            if leads:
                roll_call.begin(self._epoch, progress.ticket.was_set, seeds)
            found.append(functools.partial(roll_call.compare, self._epoch, seeds))
        return found

    def _own_share(self, stage: Stage) -> Stage:
        progress, share = self._progress, self._progress.share
        stock_loader.check_not_divided_twice(stage, self._worker)
        self._side = stock_loader.SideReading(stage, self._worker)
        size, drops = stock_loader.collation(self._worker)
        self._collates = size > 1
        demand = Demand(share, exact=drops, unit=size * drops, whole_units=drops)
        keeps_order = self._pipeline.family.is_divided_again and not stage.endless
        places, unit = progress.loader or ([] if keeps_order else planning.plan(stage, demand), None)
        progress.loader = [places, unit or size]
        own = self._pipeline.share_of(stage, share, *progress.loader)
        if share.reader == 0:
            _warn_in_worker(own, demand, progress.ticket)
        return own

    def __next__(self) -> Any:
        with self._lock:
            if not self._ready:
                self._refill()
            if self._ranks is not None:
                self._step(self._ranks)
            element = self._ready.pop()
            self._progress.position += 1
            if self._is_followed and (family := self._pipeline.family).latest is not None:
                family.latest = self._progress
        if type(element) is Failure:
            raise element.error
        return element if self._worker is None else for_stock_loader(element, self._collates)

    def _step(self, ranks: Distribute) -> None:
        self._steps += 1
        if ranks.roll_call is not None:
            ranks.roll_call.step(self._epoch, self._steps)
        elif self._progress.position + 1 == self._pipeline.stage.cardinality:  # A loop may stop at len().
            self._finish(ranks)
        elif self._steps == LOOK + 1:
            self._note_progress(ranks, "part")

    def _finish(self, ranks: Distribute) -> None:
        if ranks.roll_call is not None:
            return ranks.roll_call.finish(self._epoch)
        below = itertools.takewhile(lambda stage: not isinstance(stage, Distribute), self._pipeline.stage.walk())
        if self._steps > LOOK or not any(isinstance(stage, (Take, TakeWhile)) for stage in below):
            self._note_progress(ranks, None)

    def _note_progress(self, ranks: Distribute, unfinished: str | None) -> None:
        if ranks.seed.is_blind:
            news = agreement.note_progress, ranks.seed.name, self._epoch, unfinished
            news[0](*news[1:]) if self._worker is None else owner.ask(ranks.seed.born_in != os.getpid(), *news)

    def _refill(self) -> None:
        if self._broken is not None:
            raise FailedPreconditionError("the iterator cannot go on after the error that it raised") from self._broken
        if self._progress.ended:
            raise StopIteration
        if self._process != os.getpid():  # A fork has copied it, but not its threads. It resumes where it stands.
            self._inherited, self._stream, saved = self._stream, None, self._progress.saved()
            self._begin(self._progress.ticket._replace(state=saved, arrangement=saved["arrangement"], serial=-1))
        try:
            self._stream = self._stream or self._open()
            with self._progress.run.pools.beside():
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
        if self._ranks is not None:
            self._finish(self._ranks)
        self.close()
        if self._side is not None:
            self._side.end(self._progress.position)
        raise StopIteration

    def close(self) -> None:
        """Ends the pass's threads and closes its files."""
        if self._stream is not None and self._process == os.getpid():
            stream, self._stream = self._stream, None
            stream.close()  # type: ignore[attr-defined]
            del stream
            self._progress.run.close()

    def __del__(self) -> None:
        if os is not None:  # The interpreter may be shutting down.
            self.close()
            if hasattr(self, "_progress"):
                self._progress.let_go()

    def state_dict(self) -> dict[str, Any]:
        with self._lock:
            return self._progress.saved()

    def load_state_dict(self, saved: Mapping[str, Any], restart_pass: bool = False) -> None:
        with self._lock:
            ticket = self._pipeline.resumed(self._pipeline.adapted(saved, restart_pass))
            self.close()
            self._begin(ticket)
            self._pipeline.family.latest = self._progress


def _warn_in_worker(own: Stage, demand: Demand, ticket: Ticket) -> None:
    if ticket.launches == 1 and (warning := planning.warning(own, demand)):
        warnings.warn(warning, stacklevel=1)
    if ticket.launches == 2 and any(isinstance(stage, Cache) and stage.shelf.blocks is None for stage in own.walk()):
        warnings.warn(
            "cache() is filled again in each epoch, as these workers do not outlive one. "
            "Use ds.workers(n), persistent_workers=True, or cache(filename).",
            stacklevel=1,
        )
