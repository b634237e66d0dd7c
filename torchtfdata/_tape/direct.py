"""What a call of the function itself needs, so that it agrees with replay and leaves constants alone."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Collection
from typing import Any

import torch

from torchtfdata._values.call import Call
from torchtfdata._values.chunks.control import Tracer
from torchtfdata._values.chunks.dispatch import Operation, substitute
from torchtfdata._values.composite import Composite, publish

_CHEAP_TO_COPY = 64 << 10


def storage_of(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else 0


class Owner:
    """Makes leaves of results that share memory neither with the storages `shared` nor with each other."""

    __slots__ = ("_edges", "_shared")

    def __init__(self, shared: Collection[int]) -> None:
        self._shared = shared
        self._edges: list[int] = []  # Where each claimed run of addresses starts and stops, in order.

    def owned(self, value: Any) -> Any:
        """A small tensor shares memory with nothing at all."""
        if isinstance(value, Composite):
            return value.map_components(self.owned)
        if isinstance(value, torch.Tensor) and (value.nbytes < _CHEAP_TO_COPY or not self.claims(value)):
            return value.clone()
        return value

    def claims(self, tensor: torch.Tensor) -> bool:
        """False if its memory is taken. Leaves may lie side by side in one storage, as parsed features do."""
        start, size = tensor.data_ptr(), tensor.nbytes
        if not tensor.is_contiguous():
            size = tensor.itemsize * (1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride())))
        at = bisect.bisect_right(self._edges, start)
        if at % 2 or at < bisect.bisect_left(self._edges, start + size) or storage_of(tensor) in self._shared:
            return False
        self._edges[at:at] = start, start + size
        return True


class Direct(Tracer):
    """Runs operations as they come, for the elements of one chunk.

    An element may be run several times: replayed in part, called, and recorded. An operation that calls Python runs
    only the first time, and its answer is given again.
    """

    def __init__(self, constants: Collection[int]) -> None:
        self._constants = constants
        self._answers: dict[tuple[int, int], list[tuple[Any, BaseException | None, int]]] = {}
        self._given: collections.Counter[tuple[int, int]] = collections.Counter()

    def rewind(self) -> None:
        """Before elements are run again."""
        self._given.clear()

    def operate(self, operation: Operation, call: Call, args: Any, kwargs: Any) -> Any:
        if operation.calls_python:
            return self._answer(operation, call, args, kwargs)
        result = super().operate(operation, call, args, kwargs)
        return substitute(result, torch.Tensor, self._unshared) if self._constants else result

    def _unshared(self, tensor: torch.Tensor) -> torch.Tensor:
        """`tf.reshape(constant)` is a new tensor in TensorFlow, so a write to it must not reach the constant."""
        return publish(tensor.clone()) if storage_of(tensor) in self._constants else tensor

    def _answer(self, operation: Operation, call: Call, args: Any, kwargs: Any) -> Any:
        key = call.path, call.stage_seed
        answers = self._answers.setdefault(key, [])
        if self._given[key] == len(answers):
            try:
                answers.append((super().operate(operation, call, args, kwargs), None, call.drawn))
            except Exception as error:
                answers.append((None, error, call.drawn))
        result, failure, call.drawn = answers[self._given[key]]
        self._given[key] += 1
        if failure is not None:
            raise failure
        return result
