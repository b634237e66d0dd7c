"""Stages that open a dataset for each input element and take from them in turn.

They compute their input. The inner datasets' elements stay pending, and the length is unknown,
though it can be counted when the inner datasets are files.
"""

from __future__ import annotations

import bisect
import collections
import dataclasses
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.records.indexed_counts import indexed_counts
from torchtfdata._pipeline.blocks.blocks import Block, Fault, join
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.probing import holds_ragged, probe
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Span, Stage, StagedDataset, Unary
from torchtfdata._pipeline.blocks.stamps import Stamps
from torchtfdata._pipeline.blocks.streams import Feed, Stream, settled, skip
from torchtfdata._pipeline.blocks.tables import Rows
from torchtfdata._pipeline.blocks.threads import ahead
from torchtfdata._pipeline.blocks.traits import Demand, Traits
from torchtfdata._pipeline.blocks.witness import Witness
from torchtfdata._pipeline.stages.prefetching import computed_until_harmless
from torchtfdata._pipeline.stages.records import RecordFile
from torchtfdata._pipeline.stages.sources import FileNames
from torchtfdata._pipeline.stages.turns import interleaved_places
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values.chunks.columns import spans as runs
from torchtfdata._values.chunks.columns import splits_of
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, to_arguments
from torchtfdata._values.errors import DataLossError
from torchtfdata._values.processes import cached_property

DEFAULT_CYCLE = 8

_NOTED_CYCLE = 64  # A landmark lists every open dataset, so longer cycles replay instead.
_COUNTING_THREADS = 8
_SAMPLED = 16  # Inner datasets that must each be just the file that its element names, for all to be taken as such.
_BLOCKS_AHEAD = 2


def stage_of(result: Any) -> Stage:
    if not isinstance(result, StagedDataset):
        raise TypeError(f"the function must return a Dataset, but returned {type(result).__name__}")
    return result._stage


class Inner(NamedTuple):
    """The dataset for the outer element at `number`, or the part of it in `spans`."""

    number: int
    stage: Stage
    ctx: Context
    spans: Sequence[Span] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Interleaving(Unary):
    seed: Seed
    cycle: int
    block: int
    parallel: bool

    def inner_for(self, element: Any, path: int, seed: int) -> Stage | Failure:
        raise NotImplementedError

    @cached_property
    def sample(self) -> Stage | None:
        """One inner dataset, which shows the planner what they are like."""
        first = next(self._inners(self.trial_context(), 0), None)
        return first.stage if isinstance(first, Inner) else None

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        inner = Traits() if above.heavy or self.sample is None else self.sample.traits(strict)
        return above.plus(works=above.heavy or inner.repeats_work, heavy=True, opaque=inner.opaque)

    def cut_above(self, demand: Demand) -> Demand | None:
        above = demand.sifted()
        return above and above._replace(coarse=True)

    def divides_itself(self, demand: Demand) -> bool:
        rotates = demand.endless and not (demand.steady or demand.exact or demand.numbered or demand.as_in_version_1)
        if rotates and self.input.cardinality >= demand.share.readers:
            return False  # Whole files need no counting, and their shares even out.
        return demand.wants_ranges and not demand.strict and self.countable

    @property
    def countable(self) -> bool:
        return (
            self.input.countable and not self.input.traits().heavy and self.sample is not None and self.sample.countable
        )

    @property
    def opens_alike(self) -> bool:
        """Whether an element gives a dataset of the same length in every pass."""
        return True

    @property
    def has_steady_sizes(self) -> bool:
        """Whether an element gives a dataset of the same length in every pass, as far as its function's names tell."""
        return True

    def count(self, ctx: Context) -> int:
        return int(self._sizes(ctx).sum())

    def _sizes(self, ctx: Context) -> np.ndarray:
        """The length of each inner dataset. They are counted once in an iteration; among many ranks, once for good."""
        known = vars(self).setdefault("_known_sizes", {}) if ctx.run.keeps_counts else ctx.run.memos
        Stamps.of(ctx.run).is_selective |= ctx.run.keeps_counts
        blocks = list(self.read(ctx, 0, shuffled=False))
        tables = {table for block in blocks for table in (block.tables if isinstance(block, Rows) else [None])}
        if len(tables) != 1 or (names := tables.pop()) is None or not self.has_steady_sizes:
            return self._counted(ctx, self._inners(ctx, 0))
        rows = np.concatenate([block.rows for block in blocks])  # type: ignore[attr-defined]
        by_row = known.get((self.seed, names), np.full(0, -1))
        if rows.max() >= len(by_row):
            by_row = known[self.seed, names] = np.append(by_row, np.full(rows.max() + 1 - len(by_row), -1))
        if len(missing := np.flatnonzero(by_row[rows] < 0)):
            if ctx.run.keeps_counts and len(missing) > _SAMPLED:
                by_row[rows[missing]] = self.declared_sizes(ctx, missing, join(blocks).take(missing).force().elements())
                missing = missing[by_row[rows[missing]] < 0]
            by_row[rows[missing]] = self._counted(ctx, self._inners_at(ctx, missing))
        return by_row[rows]

    def declared_sizes(self, ctx: Context, numbers: np.ndarray, elements: list[Any]) -> Sequence[int]:
        """The lengths of the datasets for some outer elements, where that is known without building them; else -1.

        Each reader checks those that it reads.
        """
        sampled = np.linspace(0, len(numbers) - 1, _SAMPLED).astype(np.int64).tolist()
        opened = [_only_file(self._inner(ctx, int(numbers[n]), elements[n])) for n in sampled]
        if any(file is None or not isinstance(elements[n], bytes) for file, n in zip(opened, sampled)):
            return [-1] * len(elements)
        paths, found = list(map(files.as_path, elements)), [file for file in opened if file is not None]
        if any((file.path, file.compression) != (paths[n], found[0].compression) for file, n in zip(found, sampled)):
            return [-1] * len(elements)
        return indexed_counts(paths, found[0].compression)

    def _counted(self, ctx: Context, inners: Iterable[Inner | Fault]) -> np.ndarray:
        def size_of(inner: Inner | Fault) -> int:
            if isinstance(inner, Fault):
                raise inner.error
            if not inner.stage.countable:
                raise TypeError(f"{self.describe()} opens some datasets that can be counted and some that cannot")
            return inner.stage.count(inner.ctx)

        inners = list(inners)  # A reader among many has one or two, and starting threads would cost it more.
        return np.array(ctx.run.pools.map(_COUNTING_THREADS if len(inners) > 2 else 1, size_of, inners), np.int64)

    def _inners_at(self, ctx: Context, numbers: np.ndarray) -> Iterator[Inner | Fault]:
        """Those of some outer elements, whose `numbers` rise. The others are not computed."""
        position = 0
        for block in self.read(ctx, 0, shuffled=False) if len(numbers) else ():
            own = numbers[(position <= numbers) & (numbers < position + len(block))]
            for number, element in zip(own.tolist(), block.take(own - position).force().elements() if len(own) else ()):
                yield Fault(element.error) if type(element) is Failure else self._inner(ctx, number, element)
            position += len(block)

    def _inner(self, ctx: Context, number: int, element: Any) -> Inner | Fault:
        path = fold(ctx.path, number)
        stage = self.inner_for(element, path, ctx.seed)
        return (
            Fault(stage.error) if isinstance(stage, Failure) else Inner(number, stage, stage.inner_context(ctx, path))
        )

    def _inners(self, ctx: Context, first: int, wanted: Callable[[int], bool] | None = None) -> Iterator[Inner | Fault]:
        for position, values in settled(self.read(ctx, first, shuffled=False), first):
            if isinstance(values, Fault):
                yield values
                continue
            for number, element in enumerate(values.elements(), position):
                if wanted is None or wanted(number):
                    yield self._inner(ctx, number, element)

    def open(self, ctx: Context, start: int) -> Stream:
        cycle = _Cycle(self, ctx, ctx.landmark(start))
        return skip(cycle.run(self._inners(ctx, cycle.first_needed, cycle.needs)), start - cycle.done)

    def _parts(self, ctx: Context, sizes: np.ndarray, spans: Sequence[Span]) -> list[Inner]:
        """Spans count through the inner datasets one after another, so a reader opens few of them."""
        ends, own = np.cumsum(sizes).tolist(), collections.defaultdict[int, list[Span]](list)
        for a, b in spans:
            for number in range(bisect.bisect_right(ends, a), min(bisect.bisect_left(ends, b) + 1, len(ends))):
                first, size = int(ends[number] - sizes[number]), int(sizes[number])
                own[number] += [(max(a - first, 0), min(b - first, size))] * (max(a, first) < min(b, first + size))
        inners: list[Any] = list(self._inners_at(ctx, np.array(sorted(n for n in own if own[n]), np.int64)))
        if ctx.run.keeps_counts:
            Stamps.of(ctx.run).select(ctx, [file.path for file in map(_only_file, inners) if file is not None])
        for inner, size in zip(inners, self._counted(ctx, inners)):
            if size != sizes[inner.number]:
                what = " ".join(filter(None, (getattr(stage, "path", None) for stage in inner.stage.walk())))
                raise DataLossError(
                    f"{what or inner.stage.describe()} had {sizes[inner.number]} elements when the readers divided "
                    f"the data, and now has {size}. Build the dataset again after its files have changed."
                )
        return [inner._replace(spans=own[inner.number]) for inner in inners]

    def portion(self, ctx: Context, spans: Sequence[Span], start: int) -> Stream:
        sizes = self._sizes(ctx)
        if not ctx.inner:
            ordered = np.sort(sizes).tobytes() if self.has_steady_sizes else b""
            ctx.run.agree(
                f"the lengths of the files that are read at {self.made_at} ({ctx.place:x})", f"{zlib.crc32(ordered)}"
            )
        parts = self._parts(ctx, sizes, spans)
        ctx = ctx._replace(place=fold(ctx.place, hash(tuple(spans))))  # Landmarks hold for these spans alone.
        cycle = _Cycle(self, ctx, ctx.landmark(start))
        return skip(cycle.run(part for part in parts if cycle.needs(part.number)), start - cycle.done)

    def numbers(self, ctx: Context, spans: Sequence[Span]) -> np.ndarray:
        sizes = self._sizes(ctx)
        parts = self._parts(ctx, sizes, spans)
        rows = [part.stage.numbers(part.ctx, part.spans or ()) for part in parts]
        lengths = np.array(list(map(len, rows)), np.int64)
        own = np.repeat(np.arange(len(parts)), lengths)
        order = interleaved_places(lengths, self.cycle, self.block, own, runs(np.zeros_like(lengths), lengths))
        inners, numbers = np.array([part.number for part in parts], np.int64)[own], np.empty_like(order)
        numbers[order] = interleaved_places(sizes, self.cycle, self.block, inners, np.concatenate([own[:0], *rows]))
        return numbers

    def stream_of(self, inner: Inner, start: int) -> Stream:
        stage, ctx = inner.stage, inner.ctx
        stream = stage.open(ctx, start) if inner.spans is None else stage.portion(ctx, inner.spans, start)
        if ctx.run.watch is not None:
            return ctx.run.watch(stage, ctx, stream)
        if not self.parallel or ctx.run.threads == 1:
            return stream
        traits = stage.traits(ctx.strict)
        if traits.opaque:
            return (
                stream if ctx.shared else ahead(computed_until_harmless(stage, stream, ctx), _BLOCKS_AHEAD * self.block)
            )
        return ahead(stream, _BLOCKS_AHEAD) if traits.repeats_work else stream


def _only_file(inner: Inner | Fault) -> RecordFile | None:
    """The record file for each of whose records the inner dataset has one element, if there is one."""
    if isinstance(inner, Fault):
        return None
    stage = inner.stage
    while stage.one_for_one:
        stage = stage.inputs[0]
    if isinstance(stage, Files) and isinstance(stage.input, FileNames) and stage.input.cardinality == 1:
        stage = stage.reader(files.as_path(stage.input.tensors.flat_list()[0]))
    return stage if isinstance(stage, RecordFile) else None


class _Cycle:
    """The open inner datasets and whose turn it is. A landmark holds all of its numbers."""

    def __init__(self, stage: Interleaving, ctx: Context, landmark: Sequence[int] | None) -> None:
        self.stage, self.ctx = stage, ctx
        self.done, self.turn, self.within, self.next_number, *slots = landmark or (0, 0, 0, 0)
        # By outer number: the slot and the count consumed, of the datasets to open again.
        self.reopened = {number: (slot, count) for slot, number, count in zip(slots[::3], slots[1::3], slots[2::3])}
        self.first_needed = min(self.reopened, default=self.next_number)
        self.feeds: dict[int, Feed] = {}
        self.numbers: dict[int, int] = {}

    def needs(self, number: int) -> bool:
        return number >= self.next_number or number in self.reopened

    def _open(self, inner: Inner) -> None:
        slot, consumed = self.reopened.pop(inner.number, (self.turn, 0))
        self.feeds[slot], self.numbers[slot] = Feed(self.stage.stream_of(inner, consumed), consumed), inner.number
        self.next_number = max(self.next_number, inner.number + 1)

    def _advance(self) -> None:
        self.turn, self.within = (self.turn + 1) % self.stage.cycle, 0

    def run(self, inners: Iterator[Inner | Fault]) -> Stream:
        more = True
        try:
            while more or self.feeds:
                if more and (self.reopened or self.turn not in self.feeds):
                    inner = next(inners, None)
                    more = inner is not None
                    if isinstance(inner, Fault):
                        yield inner
                    elif inner is not None:
                        self._open(inner)
                elif self.turn not in self.feeds:
                    self.turn, self.within = min(self.feeds, key=lambda s: (s - self.turn) % self.stage.cycle), 0
                else:
                    feed = self.feeds[self.turn]
                    yield from feed.fill(1)
                    if feed.buffered:
                        yield self._next_block(more)
                    else:
                        del self.feeds[self.turn], self.numbers[self.turn]
                        self._advance()
        finally:
            self.feeds.clear()

    def _next_block(self, more: bool) -> Any:
        cycle, length, feed = self.stage.cycle, self.stage.block, self.feeds[self.turn]
        if cycle <= _NOTED_CYCLE and self.ctx.note_is_due(self.done):
            slots = [n for slot, other in self.feeds.items() for n in (slot, self.numbers[slot], other.consumed)]
            self.ctx.note(self.done, self.turn, self.within, self.next_number, *slots)
        if len(self.feeds) == 1 and (cycle == 1 or not more):
            block = feed.take(feed.buffered)
        elif not self.within and (more or feed.buffered > length) and (turns := self._turns_at_hand(more))[1] > 1:
            block = self._whole_turns(*turns)
        else:
            block = feed.take(min(feed.buffered, length - self.within))
            self.within += len(block)
            if self.within == length:
                self._advance()
        self.done += len(block)
        return block

    def _turns_at_hand(self, more: bool) -> tuple[list[int], int]:
        """The slots in the order of their turns, and how many turns come before one has to read or open anything."""
        cycle, length = self.stage.cycle, self.stage.block
        slots = itertools.chain(range(self.turn, cycle), range(self.turn))
        order: list[int] = []
        for slot in slots if more else sorted(self.feeds, key=lambda slot: (slot - self.turn) % cycle):
            if slot not in self.feeds or self.feeds[slot].buffered < length:
                return order, len(order)
            order.append(slot)
        return order, min(self.feeds[slot].buffered // length * len(order) + at for at, slot in enumerate(order))

    def _whole_turns(self, order: list[int], turns: int) -> Block:
        length, (rounds, extra) = self.stage.block, divmod(turns, len(order))
        counts = [(rounds + (at < extra)) * length for at in range(len(order))]
        taken = join([self.feeds[slot].take(count) for slot, count in zip(order, counts)])
        self.turn = (order[(turns - 1) % len(order)] + 1) % self.stage.cycle
        if turns == len(order):
            return taken
        firsts = splits_of(counts)[:-1] + length * np.arange(rounds + 1)[:, None]
        return taken.take((firsts.reshape(-1, 1)[:turns] + np.arange(length)).ravel())


@dataclasses.dataclass(frozen=True, eq=False)
class Interleave(Interleaving):
    """`flat_map` is the case with a cycle of one."""

    function: UserFunction
    any_order: bool = False

    shown = ("function", "cycle", "block")

    @property
    def title(self) -> str:
        return "FlatMap" if self.function.role == "flat_map" else "Interleave"

    def make_spec(self) -> Any:
        return probe(self.input, self.function, lambda x: stage_of(self.function.probed(*to_arguments(x))).spec)

    @property
    def spec_is_free(self) -> bool:
        return False

    @property
    def has_ragged_rows(self) -> bool:
        return self.input.has_ragged_rows or holds_ragged(self.input)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        traits = super().traits_after(above, strict).plus(opaque=not self.function.pure, reorders=self.any_order)
        return traits if self.function.pure else traits._replace(runs_opaque_code=True)

    @property
    def countable(self) -> bool:
        return self.function.pure and super().countable

    @property
    def opens_alike(self) -> bool:
        return isinstance(self.function.original, type)  # Such as TFRecordDataset. A function might draw.

    @property
    def has_steady_sizes(self) -> bool:
        return not any("random" in word for word in self.function.program.binding.reach.words)

    def _inners(self, ctx: Context, first: int, wanted: Callable[[int], bool] | None = None) -> Iterator[Inner | Fault]:
        ctx.run.begin(self.function.program)
        if ctx.sources is not None:
            self.function.program.note_opened_files(ctx.sources)
        doubtful = not self.function.pure and not first and ctx.shared
        witness = Witness(ctx, f"the function at {self.function.place}, which may be random") if doubtful else None
        for inner in super()._inners(ctx, first, wanted):
            if witness and isinstance(inner, Inner):
                witness.see(" ".join(stage.identity() for stage in inner.stage.walk()).encode(errors="replace"))
            yield inner

    def inner_for(self, element: Any, path: int, seed: int) -> Stage | Failure:
        return self.function.call(to_arguments(element), path, seed, stage_of)


@dataclasses.dataclass(frozen=True, eq=False)
class Files(Interleaving):
    """The elements of each file that the input names. `reader` makes the stage for one path."""

    reader: Callable[[str], Stage]
    element_spec: Any
    label: str

    shown = ("cycle",)

    @property
    def title(self) -> str:
        return self.label

    def identity(self) -> str:
        return f"{self.describe()} {self.reader('').describe()} {self.element_spec}"

    def make_spec(self) -> Any:
        return self.element_spec

    @property
    def spec_is_free(self) -> bool:
        return True

    def inner_for(self, element: Any, path: int, seed: int) -> Stage | Failure:
        try:
            return self.reader(files.as_path(element))
        except TypeError as error:
            return Failure(error)
