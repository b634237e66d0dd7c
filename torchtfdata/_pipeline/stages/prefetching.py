"""Stages that change only when and where elements are computed."""

from __future__ import annotations

import dataclasses
import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import torch

from torchtfdata._pipeline.blocks.blocks import MAX_PIECE, Block, Columns, Computed, Elements, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage, Unary
from torchtfdata._pipeline.blocks.streams import Stream, pieces
from torchtfdata._pipeline.blocks.tables import movable
from torchtfdata._pipeline.blocks.threads import AUTOTUNE, ahead
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._tape.functions import CUDA_IN_WORKER
from torchtfdata._values import nest
from torchtfdata._values.composite import Composite
from torchtfdata._values.devices import to_device
from torchtfdata._values.elements import Failure, is_on_device, tensors_in
from torchtfdata._values.memory import release_freed_memory
from torchtfdata._values.processes import cached_property

_AUTO_CHUNKS = 2
_PIECES_TO_TELL = 8
_LONG_START = 0.1  # Seconds before the pool takes over.
_IMPORTED_IN = os.getpid()


def _computed(block: Block, may_wait: bool) -> Block:
    return block if isinstance(block, Fault) else movable(block.force()) if may_wait else block.force()


def computed_until_harmless(stage: Stage, stream: Stream, ctx: Context) -> Stream:
    """Computes what may have effects, or wait for something. The rest stays pending, to share chunks with others."""
    for block in stream:
        first = 0
        for piece in pieces([block]):
            if stage.may_run_ahead():
                yield block.take(slice(first, None)) if first else block
                break
            yield _computed(piece, ctx.shuffled)
            first += len(piece)


def prefetched(stream: Stream, ctx: Context, room: int, gpu: torch.device | None = None) -> Stream:
    """`stream`, computed by a background thread that stays up to `room` chunks ahead.

    It hands the blocks that suit threads to a pool, and is then as many more ahead as that has threads.
    """
    threads, pools, may_wait = ctx.run.threads, ctx.run.pools, ctx.shuffled

    began: float | None = time.perf_counter()

    def begun(block: Block) -> Any:
        nonlocal began
        if threads == 1 or isinstance(block, (Fault, Computed)) or not block.suits_threads:
            return _computed(block, may_wait)
        if began is not None and time.perf_counter() - began > _LONG_START:
            release_freed_memory()  # What this thread has freed, glibc would keep for it alone.
        began = None
        return pools.submit(threads, _computed, block, may_wait)

    items = ahead((begun(block) for block in pieces(stream, threads > 1)), room, gpu, more_room=threads)
    return (item.result() if isinstance(item, Future) else item for item in items)


@dataclasses.dataclass(frozen=True, eq=False)
class Transparent(Unary):
    """Passes on the same elements."""

    one_for_one = True
    affects_elements = False

    def open(self, ctx: Context, start: int) -> Stream:
        return self.read(ctx, start)


@dataclasses.dataclass(frozen=True, eq=False)
class Options(Transparent):
    settings: dict[str, Any]

    @cached_property
    def options(self) -> dict[str, Any]:
        return {**self.input.options, **self.settings}


@dataclasses.dataclass(frozen=True, eq=False)
class Prefetch(Transparent):
    size: int

    shown = ("size",)

    def open(self, ctx: Context, start: int) -> Stream:
        # A worker's loader prefetches already, and a reader must not compute the others' elements.
        if not self.size or ctx.shared or ctx.run.in_worker or self.input.swaps_randomness():
            return self.read(ctx, start)
        return self._in_background(ctx, start)

    def _in_background(self, ctx: Context, start: int) -> Stream:
        stream = self.read(ctx, start)
        if ctx.run.watch is not None:
            yield from stream
            return
        yield from prefetched(stream, ctx, _AUTO_CHUNKS if self.size == AUTOTUNE else self.size, _gpu_of(self))


@dataclasses.dataclass(frozen=True, eq=False)
class ToDevice(Transparent):
    """Copies on a side stream, from pinned memory, `size` elements ahead of use."""

    device: torch.device
    size: int = 2

    shown = ("device",)

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True)

    def gpu(self) -> torch.device | None:
        """The GPU that `device` means in this thread, if it means one."""
        if self.device.type != "cuda":
            return None
        if os.getpid() != _IMPORTED_IN and torch.utils.data.get_worker_info() is not None:
            raise RuntimeError(CUDA_IN_WORKER)
        return torch.device("cuda", torch.cuda.current_device() if self.device.index is None else self.device.index)

    def open(self, ctx: Context, start: int) -> Stream:
        gpu = self.gpu()
        copies = _copies(self.read(ctx, start), gpu or self.device)
        if not self.input.swaps_randomness() and not ctx.shared:
            copies = ahead(copies, self.size, _gpu_of(self))
        for block, ready in copies:
            if ready is not None:
                user = torch.cuda.current_stream(gpu)
                user.wait_event(ready)
                for tensor in tensors_in(block.items[0]):
                    if not tensor.is_cpu:
                        tensor.record_stream(user)  # Or the side stream could reuse its memory while it is read.
            yield block


def running_ahead(pipeline: Stage, ctx: Context, stream: Stream) -> Stream:
    """As in TensorFlow, a pipeline that asks for parallel calls is prefetched; here, once nothing could tell."""
    last = pipeline
    while isinstance(last, Options):
        last = last.input
    stages = list(pipeline.walk())
    if isinstance(last, Prefetch):
        return stream
    if any(isinstance(stage, Transparent) and not isinstance(stage, (Options, Prefetch)) for stage in stages):
        return stream  # Ranks, workers and devices have a pace of their own.
    if not any(getattr(stage, "parallel_calls", None) for stage in stages) or pipeline.swaps_randomness():
        return stream
    return _ahead_when_safe(pipeline, ctx, stream)


def _ahead_when_safe(pipeline: Stage, ctx: Context, stream: Stream) -> Stream:
    rest: list[Block] = []  # Of a block whose first piece has been taken.
    blocks = iter(lambda: rest.pop() if rest else next(stream, None), None)

    def first_piece(block: Block) -> Block:
        piece = block.take(slice(1 if block.serial else min(block.grain, MAX_PIECE))) if len(block) > 1 else block
        rest.extend([block.take(slice(len(piece), None))] if len(piece) < len(block) else [])
        return piece

    for piece in itertools.islice(map(first_piece, blocks), _PIECES_TO_TELL):
        yield piece
        if pipeline.may_run_ahead():
            # Without the extra prefetch, TensorFlow's parallel calls still run ahead.
            is_frugal = pipeline.options.get("experimental_optimization.inject_prefetch") is False
            blocks = prefetched(blocks, ctx, 1 if is_frugal else _AUTO_CHUNKS)
            break
    yield from blocks


def _gpu_of(pipeline: Stage) -> torch.device | None:
    """The one that a thread has to work on, to read it."""
    return next(filter(None, (stage.gpu() for stage in pipeline.walk() if isinstance(stage, ToDevice))), None)


def _copies(stream: Stream, device: torch.device) -> Iterator[tuple[Any, Any]]:
    """Each element on the device, with the event that marks the end of its copy."""
    side = torch.cuda.Stream(device) if device.type == "cuda" else None

    def copied(element: Any) -> Elements:
        moved = [to_device(x, device) if isinstance(x, (torch.Tensor, Composite)) else x for x in nest.flatten(element)]
        return Elements([nest.pack(element, moved)])

    for block in pieces(stream):
        if isinstance(block, Fault):
            yield block, None
            continue
        values = block.force()
        if device.type == "cpu" and type(values) is Columns and not values.is_on_device():
            yield values, None
            continue
        for element in values.elements():
            if type(element) is Failure:
                yield Elements([element]), None
            elif side is None:
                yield copied(element), None
            else:
                if is_on_device(element):
                    side.wait_stream(torch.cuda.current_stream(device))  # Where this thread computed it.
                # By itself, the stream's context would go back to the thread's GPU by starting CUDA there.
                with torch.cuda.device(device), torch.cuda.stream(side):
                    moved = copied(element)
                yield moved, side.record_event()
