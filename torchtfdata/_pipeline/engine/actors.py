"""Readers in actors on the Ray cluster that this process has joined. Ray places them and carries their messages."""

from __future__ import annotations

import collections
import contextlib
import importlib
import os
import pickle
import pkgutil
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import cloudpickle
import numpy as np
import torch

from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.traits import Share
from torchtfdata._pipeline.engine.readers import Message, Order, Reader, failure
from torchtfdata._values.errors import DeadlineExceededError, FailedPreconditionError, UnavailableError
from torchtfdata._values.memory import empty

_START_SECONDS = 600  # Long enough for a cluster to add a node.
_MOST_LOSSES = 3  # In a row, of actors that gave nothing. One element may be what kills them.


def import_ray() -> Any:
    try:
        return importlib.import_module("ray")
    except ModuleNotFoundError as error:
        raise ImportError('workers on Ray need it installed. Run: pip install "torchtfdata[ray]"') from error


def joined_ray() -> Any:
    """Any other call would start a cluster on this machine, unasked."""
    if not (ray := import_ray()).is_initialized():
        raise FailedPreconditionError("workers on Ray need a cluster: call ray.init(address=...) first")
    return ray


def _connection(ray: Any) -> tuple[Any, ...] | None:
    """Differs in a forked child and after `ray.shutdown()`, where the handles of actors mean nothing."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return os.getpid(), context.gcs_address, context.get_job_id()


def own_share_of_cluster() -> int:
    """Its CPUs, divided among the ranks."""
    return max(1, int(joined_ray().cluster_resources().get("CPU", 0)) // int(os.environ.get("WORLD_SIZE", "1")))


class Worker:
    """The actor. It is a new process, so it first takes on what a forked one would have inherited."""

    def __init__(self, pipeline: bytes, share: Share, folder: str, is_aliased: bool) -> None:
        self._pipeline, self._share = pipeline, share
        self._reader: Reader | None = None
        self._answers: Iterator[Any] = iter(())
        with contextlib.suppress(OSError):  # Only relative paths need it, and reading reports those.
            os.chdir(folder)
        if is_aliased:
            pkgutil.resolve_name("torchtfdata.compat.aliasing:alias_tensorflow")()

    def node(self) -> str:
        return import_ray().get_runtime_context().get_node_id()

    def begin(self, order: bytes | None) -> None:
        self._answers = iter(()) if order is None else self._answers_to(order)

    def _answers_to(self, order: bytes) -> Iterator[Any]:
        try:
            if self._reader is None:
                stage, seed, prepare = pickle.loads(self._pipeline)
                self._reader, self._pipeline = Reader(stage, self._share, seed, prepare), b""
        except Exception as error:  # Such as a module of the user's that this node lacks.
            yield failure(error)
        else:
            yield from self._reader.answers(pickle.loads(order))

    def answer(self) -> tuple[bytes, list[np.ndarray]] | None:
        """Ray stores arrays as they are. Requests that were sent ahead get None after the end."""
        for (body, buffers), _ in self._answers:
            return body, [np.frombuffer(buffer, np.uint8) for buffer in buffers]
        return None


def start_actors(
    stage: Stage, size: int, seed: int, prepare: Any, ahead: int, timeout: float, options: dict[str, Any]
) -> list[ActorLink]:
    """A link to each of `size` readers. `options` are those of a Ray actor."""
    ray = joined_ray()
    pipeline = ray.put(cloudpickle.dumps((stage, seed, prepare)))
    surroundings = os.getcwd(), sys.modules.get("tensorflow") is sys.modules["torchtfdata"]
    # An actor that names no resources needs a free CPU to start, but holds none. So idle workers block nobody.
    # Ray must not restart one, as it would come back without its order.
    kind = ray.remote(Worker).options(**{"scheduling_strategy": "SPREAD", **options, "max_restarts": 0})
    crew = weakref.WeakSet[ActorLink]()
    arguments = [(pipeline, Share(number, size, "workers"), *surroundings) for number in range(size)]
    return [ActorLink(kind, own, ahead, timeout, crew) for own in arguments]


def _copy(array: np.ndarray) -> np.ndarray:
    """Ray's memory is read-only, and a batch that the user keeps must not fill its store."""
    copy = empty(array.shape, torch.uint8).numpy()
    copy[:] = array
    return copy


class ActorLink:
    """Keeps `ahead` messages on order. If its actor is lost, a new one resumes after the last that was received."""

    def __init__(
        self, kind: Any, arguments: Sequence[Any], ahead: int, timeout: float, crew: weakref.WeakSet[ActorLink]
    ) -> None:
        self._kind, self._arguments, self._ahead, self._timeout, self._crew = kind, arguments, ahead, timeout, crew
        self._ray = import_ray()
        self._connection = _connection(self._ray)
        self._rest: Order | None = None  # What remains of the present order.
        self._requests: collections.deque[Any] = collections.deque()
        self._actor = self._node = None
        self._start()
        crew.add(self)

    def _start(self) -> None:
        self.close()
        self._actor = actor = self._kind.remote(*self._arguments)
        self._starting, self._node = actor.node.remote(), None

    def is_alive(self) -> bool:
        return self._actor is not None and self._connection == _connection(self._ray)

    def begin(self, order: Order) -> None:
        actor: Any = self._actor
        self._rest = order
        actor.begin.remote(pickle.dumps(order))  # An actor runs one caller's requests in order.
        self._requests = collections.deque(actor.answer.remote() for _ in range(self._ahead))

    def receive(self) -> Message:
        errors = self._ray.exceptions
        losses = errors.RayActorError, errors.ObjectLostError, errors.NodeDiedError, errors.OutOfMemoryError
        for _ in range(_MOST_LOSSES):
            try:
                return self._receive()
            except losses as error:
                cause = error
                self._replace_the_lost()
        raise UnavailableError(
            f"a worker on Ray was lost {_MOST_LOSSES} times at the same place in the data. It may run out of memory "
            f"there, or be unable to start. The last time: {cause}"
        ) from cause

    def _receive(self) -> Message:
        joined_ray()
        if self._node is None:
            hint = "to start. It needs a node with a free CPU, or with what ray_remote_args asks for"
            self._node = self._get(self._starting, self._timeout or _START_SECONDS, hint)
        body, arrays = self._get(self._requests.popleft(), self._timeout or None, "to give an element")
        self._requests.append(self._actor.answer.remote())  # type: ignore[attr-defined]
        self._ray.wait(list(self._requests), timeout=0)  # Starts fetching those that are ready on another node.
        message, rest = pickle.loads(body, buffers=list(map(_copy, arrays))), self._rest
        if message.block is None or rest is None:
            self._rest, self._requests = None, collections.deque()
        else:
            landmarks = message.landmarks or rest.landmarks
            self._rest = rest._replace(start=rest.start + len(message.block), landmarks=landmarks)
        return message

    def _get(self, result: Any, seconds: float | None, what: str) -> Any:
        try:
            return self._ray.get(result, timeout=seconds)
        except self._ray.exceptions.GetTimeoutError:
            raise DeadlineExceededError(f"a worker on Ray took more than {seconds} seconds {what}") from None

    def _replace_the_lost(self) -> None:
        """Also the others of a node that has gone, so that their successors start side by side."""
        gone = {node["NodeID"] for node in self._ray.nodes() if not node["Alive"]}
        for link in [link for link in self._crew if link is self or link._node in gone]:
            link._start()
            if link._rest is not None:
                link.begin(link._rest)

    def stop(self) -> None:
        if self._rest is not None and self.is_alive():
            self._actor.begin.remote(None)  # type: ignore[attr-defined]
        self._rest, self._requests = None, collections.deque()

    def close(self) -> None:
        """Ray also ends an actor once nothing refers to it."""
        if not sys.is_finalizing() and self.is_alive():
            self._ray.kill(self._actor)
        self._actor, self._requests = None, collections.deque()
