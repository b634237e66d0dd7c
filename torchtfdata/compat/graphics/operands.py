"""What the forms of a rotation share."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import devices
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.shapes import broadcast_shapes


def floats(value: Any, name: str, *sizes: int) -> torch.Tensor:
    """`value` converted. Its last axes must have `sizes`."""
    tensor = convert(value)
    if tuple(tensor.shape)[-len(sizes) :] != sizes:
        raise ValueError(f"the shape of {name} must end with {list(sizes)}, but is {list(tensor.shape)}")
    if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
        raise InvalidArgumentError(f"{name} must be of floats, but is of {tensor.dtype}")
    return tensor


def together(*operands: torch.Tensor) -> list[torch.Tensor]:
    """Vectors of one dtype, on one device, with their batch axes broadcast."""
    if len({operand.dtype for operand in operands}) > 1:
        raise InvalidArgumentError(f"expected one dtype, but got {[operand.dtype for operand in operands]}")
    try:
        batch = broadcast_shapes(*[operand.shape[:-1] for operand in operands])
    except RuntimeError:
        raise ValueError(f"the batch axes of {[list(each.shape) for each in operands]} do not broadcast") from None
    return [operand.expand(*batch, -1) for operand in devices.together(*operands)]


def margin(like: torch.Tensor) -> float:
    """By how much TensorFlow Graphics keeps away from a singularity. Close to one, the result depends on it."""
    return 2 * torch.finfo(like.dtype).eps


def sign(values: torch.Tensor) -> torch.Tensor:
    """1 also for zero."""
    return torch.where(values < 0, -1, 1).to(values.dtype)


def unit(vectors: torch.Tensor, least_square: float = 1e-12) -> torch.Tensor:
    return vectors * vectors.square().sum(-1, keepdim=True).clamp(min=least_square).rsqrt()


def has_unit_length(vectors: torch.Tensor, atol: float) -> torch.Tensor:
    return (torch.linalg.vector_norm(vectors, dim=-1, keepdim=True) - 1).abs() < atol


def matrix_of(*rows: tuple[torch.Tensor, ...]) -> torch.Tensor:
    return torch.stack([torch.stack(row, -1) for row in rows], -2)


def turned(point: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    point, *rows = together(point, *matrix.unbind(-2))
    return torch.stack([(row * point).sum(-1) for row in rows], -1)


def is_rotation(matrix: torch.Tensor, atol: float) -> torch.Tensor:
    skew = matrix.mT @ matrix - torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    return (((torch.linalg.det(matrix) - 1).abs() < atol) & (torch.linalg.matrix_norm(skew) < atol))[..., None]
