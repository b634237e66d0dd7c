"""What a worker of `workers()` does, wherever it runs: it takes orders, and answers each with messages."""

from __future__ import annotations

import collections
import pickle
import random
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch.utils.data._utils import worker as torch_worker

from torchtfdata._pipeline.blocks.blocks import Block, Computed, Elements, Fault
from torchtfdata._pipeline.blocks.context import Context, Run
from torchtfdata._pipeline.blocks.seeds import Pair
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import pieces
from torchtfdata._pipeline.blocks.traits import Share
from torchtfdata._pipeline.engine import agreement, planning
from torchtfdata._pipeline.engine.transport import pack
from torchtfdata._tape.generators import ReaderDraws
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure
from torchtfdata._values.errors import add_context

Answer = tuple[tuple[bytes, list[memoryview]], bool]  # A packed message, and whether it is the last.


class Order(NamedTuple):
    """All that is agreed for a pass.

    Attributes:
        context, run: Fields of `Context`, and attributes of `Run`.
        start: How many of its elements the reader has given already.
        leftovers: Of all the readers, if this one is now to make batches of them.
    """

    context: dict[str, Any]
    run: dict[str, Any]
    pairs: tuple[Pair, ...]
    seeds: list[int]
    variables: dict[str, Any]
    places: list[planning.Place]
    landmarks: list[Any]
    start: int = 0
    leftovers: dict[Any, list[Block]] | None = None


class Message(NamedTuple):
    """Some elements or a fault; with no `block`, the end.

    Attributes:
        claims: Topics and digests that the readers must agree on.
        sources: The files that have been opened since the last message, if a cache follows.
        error: What ended the reader's stream.
    """

    block: Block | None
    claims: list[tuple[str, str]]
    landmarks: list[Any] | None = None
    leftovers: dict[Any, list[Block]] | None = None
    sources: set[str] | None = None
    error: BaseException | None = None


class Link(Protocol):
    """The way to one reader."""

    def begin(self, order: Order) -> None: ...

    def receive(self) -> Message: ...

    def stop(self) -> None:
        """Leaves the present order, if that has not ended."""

    def is_alive(self) -> bool: ...

    def close(self) -> None: ...


def sendable(error: BaseException) -> BaseException:
    """The error with its traceback as text, in a form that can be pickled."""
    add_context(error, "In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError("".join(traceback.format_exception_only(error)).rstrip())


def failure(error: BaseException) -> Answer:
    return pack(Message(None, [], error=sendable(error))), True


def _sendable_block(block: Block) -> Block:
    if isinstance(block, Fault):
        return Fault(sendable(block.error))
    values: Computed = block.force()
    if not values.failures():
        return values
    return Elements([Failure(sendable(item.error)) if type(item) is Failure else item for item in values.elements()])


class Reader:
    """It makes its process a worker as a DataLoader does, with seeds of its own, and then calls `prepare(number)`."""

    def __init__(self, stage: Stage, share: Share, seed: int, prepare: Callable[[int], None] | None) -> None:
        self._stage, self._share, self._seed, self._prepare = stage, share, seed + share.reader, prepare
        self._plans: dict[str, Stage] = {}
        torch.set_num_threads(1)
        random.seed(self._seed)
        torch.manual_seed(self._seed)
        np.random.seed(divmod(fold(self._seed, 0), 2**32))
        info: Any = {"id": share.reader, "num_workers": share.readers, "seed": self._seed, "dataset": None}
        torch_worker._worker_info = torch_worker.WorkerInfo(**info)

    def answers(self, order: Order) -> Iterator[Answer]:
        try:
            for message in self._messages(order):
                yield pack(message), message.block is None
        except Exception as error:
            yield failure(error)

    def _messages(self, order: Order) -> Iterator[Message]:
        if self._prepare is not None:
            self._prepare(self._share.reader)
            self._prepare = None
        for seed, value in zip(self._stage.seeds, order.seeds):
            seed.value = value
        agreement.assign(order.variables)
        claims: list[tuple[str, str]] = []
        stage, ctx = self._planned(order), self._context(order)
        ctx.run.compare = lambda *claim: claims.append(claim)
        landmarks, reported = ctx.run.landmarks, ctx.run.landmarks.version
        told: set[str] = set()
        try:
            for block in pieces(stage.open(ctx, order.start)):
                block, news = _sendable_block(block), landmarks.saved() if landmarks.version != reported else None
                opened = ctx.sources - told if ctx.sources and len(ctx.sources) > len(told) else None
                message, reported = Message(block, claims[:], news, sources=opened), landmarks.version
                told.update(opened or ())
                del claims[: len(message.claims)]
                yield message
            leftovers = None if order.leftovers is not None else self._leftovers(order, stage, ctx)
            yield Message(None, claims, leftovers=leftovers, sources=ctx.sources)
        finally:
            ctx.run.close()

    def _planned(self, order: Order) -> Stage:
        """Kept, since a memory cache below the cut belongs to the plan."""
        key = repr((order.places, order.context["strict"]))
        if key not in self._plans:
            self._plans[key] = planning.cut(self._stage, order.places, self._share, order.context["strict"])
        return self._plans[key]

    def _context(self, order: Order) -> Context:
        run = Run(order.run["options"], in_worker=True)
        vars(run).update(order.run, leftovers=order.leftovers or {}, gathers_leftovers=order.leftovers is not None)
        run.landmarks.merge(order.landmarks)
        run.draws = ReaderDraws(fold(self._seed, sum(pair.epoch for pair in order.pairs)), swaps_globals=False)
        ctx = Context(run, order.pairs, **order.context)
        return ctx._replace(salt=fold(ctx.salt, -1)) if run.gathers_leftovers else ctx

    def _leftovers(self, order: Order, stage: Stage, ctx: Context) -> dict[Any, list[Block]]:
        if order.start and planning.pools_leftovers(self._stage, order.places):
            # A resumed reader may have jumped over some, so it looks for them again; it computes no more than it must.
            ctx = self._context(order._replace(landmarks=[]))
            collections.deque(stage.open(ctx, 0), 0)
            ctx.run.close()
        return {key: list(map(_sendable_block, blocks)) for key, blocks in (ctx.run.leftovers or {}).items()}
