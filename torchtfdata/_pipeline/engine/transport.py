"""Getting elements from a worker to the process that uses them, cheaply and without a way to hang."""

from __future__ import annotations

import collections
import contextlib
import io
import itertools
import mmap
import os
import pickle
import weakref
from multiprocessing import reduction
from typing import Any

import numpy as np
import torch

from torchtfdata._values.elements import map_tensors, tensors_in

_SMALL = 256 << 10  # Bytes. Up to here, copying costs less than more shared memory does.
_THROUGH_THE_PIPE = 32 << 10
_ALIGNMENT = 64
_MOST_LENT = 16  # Segments of one worker that the user may hold; each takes a file descriptor.
_MOST_SPARE = 4
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}  # By size: stand-ins for other dtypes.
_IN_NUMPY = {*_INTEGERS.values(), torch.bool, torch.uint8, torch.float32, torch.float64, torch.complex128}


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


# Through a stock DataLoader, which sends each storage in a shared-memory file of its own, at most of a millisecond.


def _is_small(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.layout == torch.strided and tensor.nbytes <= _SMALL


def for_stock_loader(element: Any, collated: bool) -> Any:
    """The same element, with its small tensors as views of one buffer, and already in shared memory.

    What the loader cannot send makes a thread of its own fail, and the loop hang; here it is an error like any other.
    """
    if collated:
        return map_tensors(torch.Tensor.detach, element)
    sizes = [_aligned(tensor.nbytes) for tensor in tensors_in(element) if _is_small(tensor)]
    storage, used = torch.UntypedStorage._new_shared(sum(sizes)) if sum(sizes) else None, 0

    def place(tensor: torch.Tensor) -> torch.Tensor:
        nonlocal used
        tensor = tensor.detach()
        if tensor.layout != torch.strided or not tensor.is_cpu or not tensor.nbytes:
            return tensor.clone() if not tensor.nbytes else tensor
        if _is_small(tensor):
            home, offset, used = storage, used // tensor.element_size(), used + _aligned(tensor.nbytes)
        else:
            home, offset = torch.UntypedStorage._new_shared(tensor.nbytes), 0
        return tensor.new_empty(0).set_(home, offset, tensor.shape, ()).copy_(tensor)  # type: ignore[arg-type]

    return map_tensors(place, element)


# From the workers of `workers()`.


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not torch.Tensor or not value.is_cpu or value.layout != torch.strided:
            return NotImplemented
        stored = value.dtype if value.dtype in _IN_NUMPY else _INTEGERS[value.dtype.itemsize]
        array = (value if stored is value.dtype else value.detach().resolve_conj().view(stored)).numpy(force=True)
        data = pickle.PickleBuffer(np.ascontiguousarray(array).reshape(-1).data)
        return _tensor, (data, array.dtype.char, array.shape, None if stored is value.dtype else value.dtype)


def _tensor(data: Any, stored: str, shape: tuple[int, ...], dtype: torch.dtype | None) -> torch.Tensor:
    """NumPy shapes it, as each of torch's calls costs several times more, and a batch may have hundreds of leaves."""
    tensor = torch.from_numpy(np.ndarray(shape, stored, data))
    return tensor if dtype is None else tensor.view(dtype)


def pack(value: Any) -> tuple[bytes, list[memoryview]]:
    """A pickle, and apart from it the memory of the tensors and arrays. `pickle.loads` takes writable `buffers`."""
    file, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _Packer(file, 5, buffer_callback=buffers.append).dump(value)
    return file.getvalue(), [buffer.raw() for buffer in buffers]


class Outbox:
    """A worker's end of a pipe. Large values go through segments of shared memory, which come back to be used again.

    A segment is a file in memory, and so does not count against a small /dev/shm. Without one, the pipe serves.
    """

    def __init__(self, line: Any) -> None:
        self._line = line
        self._segments: dict[int, mmap.mmap] = {}
        self._spare: list[int] = []
        self._numbers = itertools.count()

    def take_back(self, numbers: list[int]) -> None:
        self._spare += numbers

    def send(self, packed: tuple[bytes, list[memoryview]]) -> None:
        body, buffers = packed
        sizes = [len(buffer) for buffer in buffers]
        total = sum(map(_aligned, sizes))
        number, descriptor = self._segment_for(total) if total > _THROUGH_THE_PIPE else (None, None)
        if number is None:
            self._line.send((body, sizes, None, False, [], [bytearray(buffer) for buffer in buffers]))
            return
        segment, offset = np.frombuffer(self._segments[number], np.uint8), 0
        for buffer in buffers:
            segment[offset : offset + len(buffer)] = np.frombuffer(buffer, np.uint8)
            offset += _aligned(len(buffer))
        dropped, self._spare = self._spare[:-_MOST_SPARE], self._spare[-_MOST_SPARE:]
        for old in dropped:
            del self._segments[old]
        self._line.send((body, sizes, number, descriptor is not None, dropped, None))
        if descriptor is not None:
            reduction.send_handle(self._line, descriptor, 0)
            os.close(descriptor)

    def _segment_for(self, size: int) -> tuple[int | None, int | None]:
        """Its number, and its descriptor if it is new."""
        for number in reversed(self._spare):
            if size <= len(self._segments[number]) <= 4 * size:
                self._spare.remove(number)
                return number, None
        if not hasattr(os, "memfd_create"):
            return None, None
        with contextlib.suppress(OSError), open(os.memfd_create("torchtfdata"), "r+b") as file:
            file.truncate(size + size // 4)  # Pages cost nothing until they are written.
            self._segments[number := next(self._numbers)] = mmap.mmap(file.fileno(), 0)
            return number, os.dup(file.fileno())
        return None, None


class Inbox:
    """The other end. Large tensors are views of a segment, which goes back once none of them is left."""

    def __init__(self, line: Any) -> None:
        self._line = line
        self._segments: dict[int, mmap.mmap] = {}
        self._lent: set[int] = set()
        self._free: collections.deque[int] = collections.deque()  # A collection may add to it at any point.

    def returns(self) -> list[int]:
        """The segments that have become free since the last time."""
        numbers = [self._free.popleft() for _ in range(len(self._free))]
        self._lent.difference_update(numbers)
        return numbers

    def receive(self) -> Any:
        body, sizes, number, is_new, dropped, buffers = self._line.recv()
        for old in dropped:
            del self._segments[old]
        if is_new:
            with open(reduction.recv_handle(self._line), "r+b") as file:
                self._segments[number] = mmap.mmap(file.fileno(), 0)
        if number is not None:
            loan = np.frombuffer(self._segments[number], np.uint8)
            weakref.finalize(loan, self._free.append, number).atexit = False
            self._lent.add(number)
            view, may_lend = memoryview(loan), len(self._lent) <= _MOST_LENT  # type: ignore[arg-type]
            offsets = itertools.accumulate(map(_aligned, sizes), initial=0)
            parts = [view[offset : offset + size] for offset, size in zip(offsets, sizes)]
            # A label that is kept must not keep its picture's memory.
            buffers = [
                part if may_lend and len(part) > max(_SMALL, sum(sizes) // 8) else bytearray(part) for part in parts
            ]
        return pickle.loads(body, buffers=buffers)
