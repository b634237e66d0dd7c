"""Rotations as unit quaternions, (x, y, z, w)."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values import devices, draws
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints
from torchtfdata._values.devices import tensor_like
from torchtfdata.compat.graphics.operands import floats, has_unit_length, margin, matrix_of, together, unit

__all__ = [
    "between_two_vectors_3d", "conjugate", "from_axis_angle", "from_euler", "from_rotation_matrix", "inverse",
    "is_normalized", "multiply", "normalize", "normalized_random_uniform", "relative_angle", "rotate",
]  # fmt: skip


def _conjugate(quaternion: torch.Tensor) -> torch.Tensor:
    return quaternion * tensor_like([-1, -1, -1, 1], quaternion)


def _product(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    (u, a), (v, b) = (each.split([3, 1], -1) for each in torch.broadcast_tensors(*devices.together(first, second)))
    return torch.cat([a * v + b * u + torch.linalg.cross(u, v), a * b - (u * v).sum(-1, keepdim=True)], -1)


@op
def from_axis_angle(axis: Any, angle: Any, name: str | None = None) -> Any:
    """`axis` is a unit vector, and `angle` has a last axis of size 1."""
    axis, half = together(floats(axis, "axis", 3), floats(angle, "angle", 1) / 2)
    return torch.cat([axis * half.sin(), half.cos()], -1)


@op
def from_euler(angles: Any, name: str | None = None) -> Any:
    """The turns about x, y and z, in that order."""
    halves = floats(angles, "angles", 3) / 2
    (sx, sy, sz), (cx, cy, cz) = halves.sin().unbind(-1), halves.cos().unbind(-1)
    vector = sx * cy * cz - cx * sy * sz, cx * sy * cz + sx * cy * sz, cx * cy * sz - sx * sy * cz
    return torch.stack([*vector, cx * cy * cz + sx * sy * sz], -1)


@op
def from_rotation_matrix(rotation_matrix: Any, name: str | None = None) -> Any:
    """Of the two answers, that with a positive w if the trace is positive, else with its largest entry positive."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = floats(rotation_matrix, "rotation_matrix", 3, 3).flatten(-2).unbind(-1)
    # Row i is the quaternion times four times its entry i, which has to be far from zero.
    multiples = matrix_of(
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    best = torch.where(xx + yy + zz > 0, 3, torch.where((xx > yy) & (xx > zz), 0, torch.where(yy > zz, 1, 2)))
    row = multiples.take_along_dim(best[..., None, None], -2).squeeze(-2)
    return row / (2 * row.take_along_dim(best[..., None], -1).sqrt())


@op
def between_two_vectors_3d(vector1: Any, vector2: Any, name: str | None = None) -> Any:
    """The shortest turn from the first direction to the second."""
    start, end = together(unit(floats(vector1, "vector1", 3)), unit(floats(vector2, "vector2", 3)))
    w = 1 + (start * end).sum(-1, keepdim=True)
    (x, y, z), zero = start.split(1, -1), torch.zeros_like(w)
    half_turn = torch.where(x.abs() > z.abs(), torch.cat([-y, x, zero, zero], -1), torch.cat([zero, -z, y, zero], -1))
    return unit(torch.where(w < 1e-6, half_turn, torch.cat([torch.linalg.cross(start, end), w], -1)))


@op
def conjugate(quaternion: Any, name: str | None = None) -> Any:
    return _conjugate(floats(quaternion, "quaternion", 4))


@op
def inverse(quaternion: Any, name: str | None = None) -> Any:
    quaternion = floats(quaternion, "quaternion", 4)
    squared = quaternion.square().sum(-1, keepdim=True)
    return _conjugate(quaternion) / squared.clamp(min=torch.finfo(squared.dtype).tiny)


@op
def multiply(quaternion1: Any, quaternion2: Any, name: str | None = None) -> Any:
    """The second rotation, then the first."""
    return _product(floats(quaternion1, "quaternion1", 4), floats(quaternion2, "quaternion2", 4))


@op
def normalize(quaternion: Any, eps: float = 1e-12, name: str | None = None) -> Any:
    return unit(floats(quaternion, "quaternion", 4), eps)


@op
def is_normalized(quaternion: Any, atol: float = 1e-3, name: str | None = None) -> Any:
    return has_unit_length(floats(quaternion, "quaternion", 4), atol)


@op
def normalized_random_uniform(quaternion_shape: Any, name: str | None = None) -> Any:
    """Rotations that are all equally likely. `quaternion_shape` is that of the batch axes."""
    return unit(draws.normal(draws.next_key(), [*as_ints(quaternion_shape), 4]))


@op
def rotate(point: Any, quaternion: Any, name: str | None = None) -> Any:
    point, quaternion = together(floats(point, "point", 3), floats(quaternion, "quaternion", 4))
    return _product(_product(quaternion, torch.constant_pad_nd(point, (0, 1))), _conjugate(quaternion))[..., :3]


@op
def relative_angle(quaternion1: Any, quaternion2: Any, name: str | None = None) -> Any:
    """The size of the turn from one rotation to the other, from 0 to pi."""
    first, second = together(floats(quaternion1, "quaternion1", 4), floats(quaternion2, "quaternion2", 4))
    return 2 * ((first * second).sum(-1).abs() * (1 - 4 * margin(first))).clamp(max=1).acos()
