"""Pending calls of a map function, and how they are made: singly, by chunk, or on threads."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata.runtime.assembling import Assembly
from torchtfdata.runtime.blocks import (
    MAX_PIECE,
    Block,
    Columns,
    Computed,
    Elements,
    Index,
    grain_for,
    in_order,
    join,
    join_computed,
)
from torchtfdata.runtime.context import Context
from torchtfdata.runtime.elements import to_arguments, to_element
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.threads import AUTOTUNE, is_pooled
from torchtfdata.runtime.vectorising import call_on_chunk
from torchtfdata.values import nest
from torchtfdata.values.call import NotVectorisable
from torchtfdata.values.columns import Stacked
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import add_context

VECTORISE = "experimental_optimization.map_vectorization"

_MIN_CHUNK = 4  # Fewer elements are quicker one by one.
_FIRST_GRAIN = 16
# An element that takes this long is mostly decoding, resizing or waiting, with the GIL released.
_WORTH_THREADS = 250e-6


def returned(result: Any) -> Any:
    """A map function's result as an element. A list at the top is a tuple."""
    return to_element(tuple(result) if isinstance(result, list) else result)


def _grain_of_results(bytes_each: float) -> int:
    """Half a grain, since the tensors on the way need room too; more if so few would not repay the Python calls."""
    fewest = max(_MIN_CHUNK, min(_FIRST_GRAIN, grain_for(bytes_each)))
    return max(fewest, min(grain_for(2 * bytes_each), 2 * MAX_PIECE))


def _dtypes(results: Computed) -> list[Any]:
    if not isinstance(results, Columns):
        return [getattr(leaf, "dtype", None) for leaf in nest.flatten(results.elements()[0])]
    return [
        getattr(c.values if isinstance(c, Stacked) else c.part(0, 1).rows()[0], "dtype", None) for c in results.columns
    ]


class Caller:
    """Calls one stage's function during one iteration."""

    def __init__(self, function: UserFunction, ctx: Context, parallel_calls: int | None = None) -> None:
        function.examine_for(ctx.run)
        self.function = function
        self.run = ctx.run
        self.seed = ctx.seed
        self.path = ctx.path
        self.parallel_calls = parallel_calls
        self.shared = ctx.shared
        self.forced_choice = ctx.run.options.get(VECTORISE)

    @property
    def serial(self) -> bool:
        return self.parallel_calls is None and not self.function.pure

    @property
    def vectorises(self) -> bool:
        allowed = self.function.pure if self.forced_choice is None else self.forced_choice
        return allowed and self.function.refusal is None

    @property
    def threads(self) -> int:
        function, asked = self.function, self.parallel_calls or AUTOTUNE
        if self.serial or (self.shared and not function.pure):  # Readers must draw from `random` in one order.
            return 1
        if asked != AUTOTUNE and not function.pure:  # It may be waiting for a network, whatever the cores.
            return asked
        if function.seconds_each < _WORTH_THREADS:
            return 1
        return self.run.threads if asked == AUTOTUNE else min(asked, self.run.threads)

    def pending(self, block: Block, position: int) -> Mapped:
        return Mapped(self, block, fold(self.path, np.arange(position, position + len(block))))

    def on_chunk(self, values: Computed, paths: np.ndarray) -> Computed:
        function, began, busy = self.function, time.perf_counter(), time.thread_time()
        if failed := values.failures():
            good = np.delete(np.arange(len(values)), failed)
            parts = [(values.take(np.array(failed)), np.array(failed))]
            return in_order([*parts, (self.on_chunk(values.take(good), paths[good]), good)] if len(good) else parts)
        if len(values) >= _MIN_CHUNK and self.vectorises and function.grain is not None:
            results = self._vectorised(values, paths)
        else:
            results = self._singly(values, paths)
        # Waiting for the GIL must not pass for work, or threads once started would never stop.
        spent = time.thread_time() - busy if function.pure else time.perf_counter() - began
        function.seconds_each = spent / len(values)
        return results

    def first_call(self, values: Computed, paths: np.ndarray) -> Computed:
        """One element by itself, which shows how large results are and whether the function changes a container."""
        function = self.function
        before = function.verdict.snapshot()
        results = self.on_chunk(values, paths)
        if function.verdict.snapshot() != before:
            function.note_change()
        if not results.failures():
            function.dtypes = _dtypes(results)
            function.grain = _grain_of_results(results.bytes_each())
        function.seconds_each = 0.0  # Imports and other warming up say nothing about later calls.
        return results

    def _singly(self, values: Computed, paths: np.ndarray) -> Computed:
        call, seed = self.function.call, self.seed
        rows = zip(values.elements(), paths.tolist())
        return Elements([call(to_arguments(element), path, seed, returned) for element, path in rows])

    def _vectorised(self, values: Computed, paths: np.ndarray) -> Computed:
        try:
            results: Computed = call_on_chunk(self.function, values.as_columns(), paths, self.seed)
            if _dtypes(results) != self.function.dtypes:  # Torch promotes a scalar otherwise than a row of them.
                raise NotVectorisable("its dtypes come out differently for a chunk")
            self.function.chunks += 1
            return results
        except NotVectorisable as refusal:
            self.function.refusal = str(refusal)
            return self._singly(values, paths)
        except Exception as error:
            reason = f"a call for a chunk raised {type(error).__name__}: {error}"
        results = self._singly(values, paths)
        if not results.failures():  # No element is to blame, so the next chunk would fare no better.
            self.function.refusal = reason
        return results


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
        return Mapped, self.caller.function.likeness, self.caller.seed, self.caller.parallel_calls

    @classmethod
    def join(cls, blocks: Sequence[Mapped]) -> Mapped:
        inner = join([block.inner for block in blocks])
        return Mapped(blocks[0].caller, inner, np.concatenate([block.paths for block in blocks]))

    @property
    def serial(self) -> bool:
        return self.caller.serial or self.inner.serial

    @property
    def _chunk(self) -> int:
        return min(self.caller.function.grain or _FIRST_GRAIN, self.inner.grain)

    @property
    def grain(self) -> int:
        threads = self.caller.threads
        if self.caller.function.pure:
            return self._chunk * threads
        return max(threads, min(self._chunk, _FIRST_GRAIN))  # Side effects should not run far ahead.

    @property
    def threads(self) -> int:
        return self.caller.threads

    @property
    def parts(self) -> Sequence[Block]:
        return (self.inner,)

    @property
    def suits_threads(self) -> bool:
        function = self.caller.function
        in_bulk = function.chunks > 0 and self.caller.vectorises
        return function.pure and (in_bulk or function.seconds_each >= _WORTH_THREADS) and self.inner.suits_threads

    def origin(self, row: int) -> str | None:
        return self.inner.origin(row)

    def force(self) -> Computed:
        caller, done = self.caller, []
        rest: Mapped = self
        while caller.function.grain is None and len(rest) and (caller.threads == 1 or caller.function.pure):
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
        chunks = math.ceil(len(self) / self._chunk)
        if threads > 1 and not is_pooled():
            chunks = max(chunks, threads if caller.vectorises else 4 * threads)
        size, assembly = math.ceil(len(self) / chunks), Assembly(len(self))
        if size == len(self):
            return self._compute(caller.on_chunk)

        def compute(first: int) -> Computed:
            return assembly.placed(self.take(slice(first, first + size))._compute(caller.on_chunk), first)

        return assembly.joined(caller.run.pools.map(threads, compute, range(0, len(self), size)))

    def _compute(self, call: Any) -> Computed:
        values = self.inner.force()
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
