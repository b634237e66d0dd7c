"""Pending calls of a map function, and how they are made: singly or by replay, and on threads."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks import chunk_sizes
from torchtfdata._pipeline.blocks.assembling import Assembly
from torchtfdata._pipeline.blocks.blocks import (
    Block,
    Columns,
    Computed,
    Elements,
    Index,
    in_order,
    join,
    join_computed,
)
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.empty_lists import note_dtypes, with_typed_lists
from torchtfdata._pipeline.blocks.threads import AUTOTUNE, ends_without_waiting, is_pooled
from torchtfdata._tape.direct import Direct
from torchtfdata._tape.functions import UserFunction
from torchtfdata._tape.replay import MIN_CHUNK
from torchtfdata._values.call import Call
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import to_arguments
from torchtfdata._values.errors import InvalidArgumentError, add_context

VECTORISE = "experimental_optimization.map_vectorization"

_WORTH_RECORDING = 8  # Elements.
_LOOPING = 2000  # Steps. Such a chunk is worth gathering from several blocks.
# An element that takes this long is mostly decoding, resizing or waiting, with the GIL released.
_WORTH_THREADS = 250e-6
_TIMED_EVERY = 4  # Chunks.
_RECORDED_MEANWHILE = object()


class Caller:
    """Calls one stage's function during one iteration. `spec` gives that of the results, at the cost of more calls."""

    def __init__(
        self,
        function: UserFunction,
        ctx: Context,
        parallel_calls: int | None = None,
        spec: Callable[[], Any] | None = None,
    ) -> None:
        self.function, self.program = function, function.program
        self.program.probe = spec or self.program.probe
        self.run = ctx.run
        self.seed = ctx.seed
        self.path = ctx.path
        self.parallel_calls = parallel_calls
        self.shared = ctx.shared
        self._chunks = 0
        self._may_replay = ctx.run.options.get(VECTORISE) is not False
        ctx.run.begin(self.program)
        if ctx.sources is not None:
            self.program.note_opened_files(ctx.sources)

    @property
    def serial(self) -> bool:
        return self.parallel_calls is None and self.program.in_order

    @property
    def keeps_to_one_thread(self) -> bool:
        """A path not yet taken may have effects, and without `num_parallel_calls` those come in order."""
        return self.parallel_calls is None and (self.program.in_order or not self.program.is_quiet)

    @property
    def replays(self) -> bool:
        return self._may_replay and self.program.refusal is None

    @property
    def is_unjudged(self) -> bool:
        """Whether its calls count as having effects only because none has shown otherwise yet."""
        return self.replays and self.program.has_effects is None and self.program.in_order

    @property
    def threads(self) -> int:
        program, asked = self.program, self.parallel_calls or AUTOTUNE
        if self.keeps_to_one_thread or (self.shared and program.in_order):  # Readers draw from `random` in one order.
            return 1
        if asked != AUTOTUNE and program.in_order:  # It may be waiting for a network, whatever the cores.
            return asked
        if program.seconds_each < _WORTH_THREADS or program.on_device or self.loops:
            return 1
        return self.run.threads if asked == AUTOTUNE else min(asked, self.run.threads)

    @property
    def grain(self) -> int:
        """How many elements are best computed at once by one thread."""
        return chunk_sizes.grain(self.program)

    @property
    def most_rows(self) -> int:
        """The same, of elements that are wanted together anyway, such as a batch."""
        return chunk_sizes.most_rows(self.program)

    @property
    def loops(self) -> bool:
        return self.program.steps >= _LOOPING and self.replays and not self.program.in_order

    def pending(self, block: Block, position: int) -> Mapped:
        return Mapped(self, block, fold(self.path, np.arange(position, position + len(block))))

    def on_chunk(self, values: Computed, paths: np.ndarray) -> Computed:
        if failed := values.failures():
            good = np.delete(np.arange(len(values)), failed)
            parts = [(values.take(np.array(failed)), np.array(failed))]
            return in_order([*parts, (self.on_chunk(values.take(good), paths[good]), good)] if len(good) else parts)
        program, self._chunks = self.program, self._chunks + 1
        # Waiting for the GIL must not pass for work, or threads once started would never stop.
        # In a sandbox a thread's clock takes as long to read as several operations do, so it is read only at times.
        is_timed = program.in_order or not program.seconds_each or self._chunks % _TIMED_EVERY == 0
        clock = time.thread_time if is_timed and not program.in_order else time.perf_counter
        program.asked, lessons, began = program.asked + len(values), program.lessons, clock()
        # A function that may have effects is watched from the start, as that decides how far ahead it may run.
        if self.replays and (program.asked >= _WORTH_RECORDING or not program.is_quiet):
            results = self._replayed(values, paths)
        else:
            results = Elements(self._singly(values.elements(), paths, None))
        if is_timed and program.lessons == lessons:
            program.seconds_each = (clock() - began) / len(values)
        return with_typed_lists(program, results) if program.gives_empty_lists else results

    def first_call(self, values: Computed, paths: np.ndarray) -> Computed:
        """One element by itself, which shows how large results are."""
        results = self.on_chunk(values, paths)
        if not results.failures():
            note_dtypes(self.program, results)
            self.program.on_device = values.is_on_device() or results.is_on_device()
            self.program.bytes_each = results.bytes_each()
        self.program.seconds_each = 0.0  # Imports and other warming up say nothing about later calls.
        return results

    def _singly(self, elements: Sequence[Any], paths: np.ndarray, direct: Direct | None) -> list[Any]:
        call, seed, finish = self.function.call, self.seed, self.program.as_element
        with self.run.own_draws(self.program), self.program.binding.calling_often():
            return [
                call(to_arguments(item), path, seed, finish, direct) for item, path in zip(elements, paths.tolist())
            ]

    def _replayed(self, values: Computed, paths: np.ndarray) -> Computed:
        """Replays what it can. The first row that is left is called, and recorded; then the others are tried again."""
        program, direct = self.program, self.program.tracer()
        done: list[tuple[Computed, np.ndarray]] = []
        waiting, most = np.arange(len(values)), len(values)
        while len(waiting):
            if program.refusal is not None:
                direct.rewind()
                done.append(
                    (Elements(self._singly(_rows(values, waiting).elements(), paths[waiting], direct)), waiting)
                )
                break
            program.keep_current()
            most = 1 if program.reorders_calls and not self.parallel_calls else most
            known = generation, tapes = program.generation, program.tapes
            rows = waiting[: min(most, self.most_rows)]
            parts, failed = self._from_tape(_rows(values, rows), paths[rows], direct)
            if parts and len(parts[0][1]) == len(values):
                return parts[0][0]
            done += [(part, rows[places]) for part, places in parts]
            left = np.delete(np.arange(len(rows)), np.concatenate([[], *(places for _, places in parts)]).astype(int))
            # While many paths are unknown, few rows are tried at once: each try repeats the work before the fork.
            most = max(MIN_CHUNK + 1, 2 * len(rows) // max(len(left), 1)) if tapes and len(left) else 2 * most
            for count, place in enumerate(left.tolist(), 1):
                row = rows[place : place + 1]
                result = self._called(values.take(row).elements()[0], paths[row], direct, place not in failed, known)
                if result is _RECORDED_MEANWHILE:
                    waiting = np.concatenate([rows[left[count - 1 :]], waiting[len(rows) :]])
                    break
                done.append((Elements([result]), row))
                if program.generation != generation:  # It has changed what the rows that follow were replayed with.
                    done = [(part.take(kept), at[kept]) for part, at in done if len(kept := np.flatnonzero(at <= row))]
                    waiting = np.arange(row[0] + 1, len(values))
                    break
                if program.tapes is not tapes:
                    waiting = np.concatenate([rows[left[count:]], waiting[len(rows) :]])
                    break
            else:
                waiting = waiting[len(rows) :]
        return in_order(done)

    def _from_tape(self, values: Computed, paths: np.ndarray, direct: Direct) -> tuple[list[Any], set[int]]:
        """Results, each with its rows; and the rows for which an operation raised."""
        program = self.program
        if not program.tapes:
            return [], set()
        table = _alike(values)
        if table is None:
            answers = [
                self._from_tape(values.take(slice(n, n + 1)), paths[n : n + 1], direct) for n in range(len(paths))
            ]
            parts = [(part, np.array([row])) for row, (found, _) in enumerate(answers) for part, _ in found]
            return parts, {row for row, (_, failed) in enumerate(answers) if failed}
        call = Call(paths, self.seed, self.function.global_seed)
        with self.run.own_draws(program) if program.in_order else contextlib.nullcontext():
            finished, failed = program.replay(table.structure, table.columns, call, direct)
        return [(Columns(part.tape.structure, part.leaves, len(part.places)), part.places) for part in finished], failed

    def _called(self, element: Any, path: np.ndarray, direct: Direct, is_new: bool, known: tuple[int, Any]) -> Any:
        """One element's result from the function itself. If its path `is_new`, that is recorded.

        `known` are the generation and the tapes that it was tried with.
        """
        program = self.program
        if is_new and program.learning.acquire(blocking=not program.in_order):  # Its calls may wait for each other.
            try:
                if not program.in_order and program.generation == known[0] and program.tapes is not known[1]:
                    return _RECORDED_MEANWHILE  # Another thread may have taken this very path.
                with self.run.own_draws(program):
                    return program.learn(element, Call(int(path[0]), self.seed, self.function.global_seed), direct)
            except Exception as error:
                return self.function.failure(error)
            finally:
                program.learning.release()
        direct.rewind()
        (result,) = self._singly([element], path, direct)
        program.keep_current()
        return result


def _rows(values: Computed, rows: np.ndarray) -> Computed:
    """`rows` rise."""
    if len(rows) == len(values):
        return values
    return values.take(slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows)


def _alike(values: Computed) -> Columns | None:
    """The elements as columns, unless they differ in structure or in the kinds of their leaves."""
    try:
        table = values.as_columns(apart=len(values) < MIN_CHUNK)
    except InvalidArgumentError:
        return None
    if len(values) == 1:
        return table
    listed = (column.items for column in table.columns if isinstance(column, Listed) and not column.pending)
    return table if all(len(set(map(type, items))) == 1 for items in listed) else None


class Mapped(Block):
    """A function attached to each element of `inner`, with the elements' paths."""

    __slots__ = ("caller", "inner", "paths")

    def __init__(self, caller: Caller, inner: Block, paths: np.ndarray) -> None:
        self.caller = caller
        self.inner = inner
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, index: Index) -> Mapped:
        return Mapped(self.caller, self.inner.take(index), self.paths[index])

    @property
    def kind(self) -> Hashable:
        return (
            Mapped,
            id(self.caller.program),
            self.caller.function.global_seed,
            self.caller.seed,
            self.caller.parallel_calls,
        )

    @classmethod
    def join(cls, blocks: Sequence[Mapped]) -> Mapped:
        inner = join([block.inner for block in blocks])
        return Mapped(blocks[0].caller, inner, np.concatenate([block.paths for block in blocks]))

    @property
    def serial(self) -> bool:
        return self.caller.serial or self.inner.serial

    @property
    def _chunk(self) -> int:
        caller, inner = self.caller, self.inner
        if caller.loops:
            return caller.grain
        fewest = min(inner.most_rows, chunk_sizes.fewest_rows(caller.program))
        return min(caller.grain, max(inner.grain, fewest))

    @property
    def most_rows(self) -> int:
        return self.caller.most_rows if self.caller.loops else min(self.caller.most_rows, self.inner.most_rows)

    @property
    def grain(self) -> int:
        threads = self.caller.threads
        program = self.caller.program
        if program.bytes_each is None and not program.in_order:
            return 1  # Results may be huge.
        if not program.in_order and (program.has_effects is not None or not self.caller.replays):
            return self._chunk * threads
        return max(threads, min(self._chunk, chunk_sizes.FIRST_GRAIN))  # Side effects should not run far ahead.

    @property
    def threads(self) -> int:
        return self.caller.threads

    @property
    def parts(self) -> Sequence[Block]:
        return (self.inner,)

    @property
    def suits_threads(self) -> bool:
        program = self.caller.program
        worth_it = (bool(program.tapes) or program.seconds_each >= _WORTH_THREADS) and not program.on_device
        worth_it &= not self.caller.loops  # They would only take turns with the GIL.
        worth_it &= not self.caller.keeps_to_one_thread
        return worth_it and not program.in_order and not program.variables and self.inner.suits_threads

    def in_turn(self) -> Iterator[Block]:
        inner = self.inner
        if inner.serial:
            parts: Iterable[Block] = inner.in_turn()
        elif inner.threads > 1:
            parts = inner.take(slice(inner.grain)).force().split(1)
        else:
            parts = [inner.take(slice(1))]
        return (Mapped(self.caller, part, self.paths[row : row + 1]) for row, part in enumerate(parts))

    def loosened(self) -> Mapped:
        return Mapped(self.caller, self.inner.loosened(), self.paths)

    def origin(self, row: int) -> str | None:
        return self.inner.origin(row)

    def force(self) -> Computed:
        values = self.force_for_map()
        for column in values.columns if type(values) is Columns else ():
            column.settle()
        return values

    def force_for_map(self) -> Computed:
        caller, done = self.caller, []
        rest: Mapped = self
        while caller.program.bytes_each is None and len(rest) and (caller.threads == 1 or not caller.program.in_order):
            done.append(rest.take(slice(1))._compute(caller.first_call))
            rest = rest.take(slice(1, None))
        if len(rest):
            done.append(rest._in_chunks())
        return join_computed(done)

    def _in_chunks(self) -> Computed:
        caller, threads = self.caller, self.caller.threads
        if self.inner.serial:
            if caller.serial:  # Side effects of successive maps interleave as they do in TensorFlow.
                return join_computed([self.take(slice(n, n + 1))._compute(caller.on_chunk) for n in range(len(self))])
            if threads > 1:
                return Mapped(caller, self.inner.force(), self.paths)._in_chunks()
        if threads > 1 and len(self) > 1 and caller.is_unjudged and not is_pooled():
            return self._after_verdict()
        return self._on_threads()

    def _after_verdict(self) -> Computed:
        """Elements go singly until one shows whether the function has effects, or it is seen to wait for something.

        Most have none, and a hundred threads would only keep the GIL from the call that is being watched.
        """
        caller, begun = self.caller, list[Future[Computed]]()
        while len(begun) < len(self) and caller.is_unjudged:
            row = self.take(slice(len(begun), len(begun) + 1))
            begun.append(caller.run.pools.submit(caller.threads, row._compute, caller.on_chunk))
            if not ends_without_waiting(begun[-1]):
                break
        rest = [self.take(slice(len(begun), None))._on_threads()] if len(begun) < len(self) else []
        return join_computed([future.result() for future in begun] + rest)

    def _on_threads(self) -> Computed:
        caller, threads = self.caller, self.caller.threads
        chunks = math.ceil(len(self) / self.most_rows)
        if threads > 1 and not is_pooled():
            chunks = max(chunks, threads if caller.replays else 4 * threads)
        size, assembly = math.ceil(len(self) / chunks), Assembly(len(self))
        if size == len(self):
            return self._compute(caller.on_chunk)

        def compute(first: int) -> Computed:
            return assembly.placed(self.take(slice(first, first + size))._compute(caller.on_chunk), first)

        firsts = range(0, len(self), size)
        return assembly.joined(caller.run.pools.map(threads, compute, firsts, not caller.program.in_order))

    def _compute(self, call: Any) -> Computed:
        values = self.inner.force_for_map()
        results: Computed = call(values, self.paths)
        if failed := results.failures():
            inherited, items = set(values.failures()), results.elements()
            for row in failed:
                if row not in inherited and (origin := self.origin(row)):
                    add_context(items[row].error, f"on {origin}")
        return results


def scalar_results(caller: Caller, values: Computed, position: int) -> list[Any]:
    """The function's result for each element, with scalar tensors as Python scalars."""
    results = caller.pending(values, position).force()
    if isinstance(results, Columns) and results.structure is None:
        (column,) = results.columns
        if isinstance(column, Stacked) and column.values.ndim == 1:
            return column.values.tolist()
    return [item.item() if isinstance(item, torch.Tensor) and not item.ndim else item for item in results.elements()]
