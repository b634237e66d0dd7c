"""Rotations as a unit vector and the angle about it, which has a last axis of size 1."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata.compat.graphics.geometry.transformation import quaternion as quaternions
from torchtfdata.compat.graphics.geometry.transformation import rotation_matrix_3d
from torchtfdata.compat.graphics.operands import floats, has_unit_length, margin, sign

__all__ = ["from_euler", "from_quaternion", "from_rotation_matrix", "inverse", "is_normalized", "rotate"]


@op
def from_quaternion(quaternion: Any, name: str | None = None) -> tuple[Any, Any]:
    """The angle lies between 0 and pi. With no turn, the axis is the diagonal."""
    quaternion = floats(quaternion, "quaternion", 4)
    vector, w = (quaternion + margin(quaternion)).split([3, 1], -1)
    length = torch.linalg.vector_norm(vector, dim=-1, keepdim=True)
    return sign(w) * vector / length.clamp(min=torch.finfo(w.dtype).tiny), 2 * length.atan2(w.abs())


def from_euler(angles: Any, name: str | None = None) -> tuple[Any, Any]:
    return from_quaternion(quaternions.from_euler(angles))


def from_rotation_matrix(rotation_matrix: Any, name: str | None = None) -> tuple[Any, Any]:
    return from_quaternion(quaternions.from_rotation_matrix(rotation_matrix))


@op
def inverse(axis: Any, angle: Any, name: str | None = None) -> tuple[Any, Any]:
    return floats(axis, "axis", 3), -floats(angle, "angle", 1)


@op
def is_normalized(axis: Any, angle: Any, atol: float = 1e-3, name: str | None = None) -> Any:
    floats(angle, "angle", 1)
    return has_unit_length(floats(axis, "axis", 3), atol)


def rotate(point: Any, axis: Any, angle: Any, name: str | None = None) -> Any:
    return rotation_matrix_3d.rotate(point, rotation_matrix_3d.from_axis_angle(axis, angle))
