"""Getting elements from a worker to the main process cheaply.

Torch sends each storage through a shared-memory file of its own, which costs most of a
millisecond, and a view takes its whole storage along.
"""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata.runtime.elements import map_tensors, tensors_in

_SMALL = 256 << 10  # Bytes. Up to here, copying costs less than another shared-memory file.
_ALIGNMENT = 16


def _is_small(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.layout == torch.strided and not tensor.requires_grad and tensor.nbytes <= _SMALL


def _own_storage(tensor: torch.Tensor) -> torch.Tensor:
    wasteful = tensor.layout == torch.strided and tensor.untyped_storage().nbytes() > tensor.nbytes
    return tensor.clone(memory_format=torch.contiguous_format) if wasteful else tensor


def in_one_storage(element: Any) -> Any:
    """For a stock DataLoader: the same element, with its small tensors as views of one buffer."""
    sizes = [_aligned(tensor.nbytes) for tensor in tensors_in(element) if _is_small(tensor)]
    if len(sizes) < 2:
        return map_tensors(_own_storage, element)
    storage, used = torch.empty(sum(sizes), dtype=torch.uint8).untyped_storage(), 0

    def place(tensor: torch.Tensor) -> torch.Tensor:
        nonlocal used
        if not _is_small(tensor):
            return _own_storage(tensor)
        view = tensor.new_empty(0).set_(storage, used // tensor.element_size(), tensor.shape, ())
        used += _aligned(tensor.nbytes)
        return view.copy_(tensor)

    return map_tensors(place, element)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class _Inline:
    """Unpickles as a tensor, whose bytes went through the pipe with the rest."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> tuple[Any, ...]:
        flat = self.tensor.resolve_conj().contiguous().reshape(-1)
        return _from_bytes, (bytearray(flat.view(torch.uint8).numpy()), flat.dtype, tuple(self.tensor.shape))


def _from_bytes(data: bytearray, dtype: torch.dtype, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.frombuffer(data, dtype=dtype).reshape(shape) if data else torch.empty(shape, dtype=dtype)


def inlined(element: Any) -> Any:
    """For `workers()`: an object that unpickles as the element, with no shared memory for small tensors."""
    return map_tensors(lambda tensor: _Inline(tensor) if _is_small(tensor) else _own_storage(tensor), element)  # type: ignore[arg-type,return-value]
