"""Rotations as 3 x 3 matrices, which multiply column vectors."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata.compat.graphics.operands import floats, is_rotation, matrix_of, together, turned

__all__ = ["from_axis_angle", "from_euler", "from_quaternion", "inverse", "is_valid", "rotate"]


def _crossing(vector: torch.Tensor) -> torch.Tensor:
    """The matrix that takes the cross product with `vector`."""
    x, y, z = vector.unbind(-1)
    zero = torch.zeros_like(x)
    return matrix_of((zero, -z, y), (z, zero, -x), (-y, x, zero))


@op
def from_axis_angle(axis: Any, angle: Any, name: str | None = None) -> Any:
    """`axis` is a unit vector, and `angle` has a last axis of size 1."""
    axis, angle = together(floats(axis, "axis", 3), floats(angle, "angle", 1))
    along = ((1 - angle.cos()) * axis)[..., None] * axis[..., None, :]
    return along + _crossing(angle.sin() * axis) + angle.cos().expand_as(axis).diag_embed()


@op
def from_euler(angles: Any, name: str | None = None) -> Any:
    """The turns about x, y and z, in that order."""
    angles = floats(angles, "angles", 3)
    (sx, sy, sz), (cx, cy, cz) = angles.sin().unbind(-1), angles.cos().unbind(-1)
    return matrix_of(
        (cy * cz, sx * sy * cz - cx * sz, cx * sy * cz + sx * sz),
        (cy * sz, sx * sy * sz + cx * cz, cx * sy * sz - sx * cz),
        (-sy, sx * cy, cx * cy),
    )


def of_quaternion(quaternion: torch.Tensor, two: float = 2.0) -> torch.Tensor:
    x, y, z, w = quaternion.unbind(-1)
    a, b, c = two * x, two * y, two * z
    return matrix_of(
        (1 - (b * y + c * z), b * x - c * w, c * x + b * w),
        (b * x + c * w, 1 - (a * x + c * z), c * y - a * w),
        (c * x - b * w, c * y + a * w, 1 - (a * x + b * y)),
    )


@op
def from_quaternion(quaternion: Any, name: str | None = None) -> Any:
    return of_quaternion(floats(quaternion, "quaternion", 4))


@op
def inverse(matrix: Any, name: str | None = None) -> Any:
    return floats(matrix, "matrix", 3, 3).mT.contiguous()


@op
def is_valid(matrix: Any, atol: float = 1e-3, name: str | None = None) -> Any:
    return is_rotation(floats(matrix, "matrix", 3, 3), atol)


@op
def rotate(point: Any, matrix: Any, name: str | None = None) -> Any:
    return turned(floats(point, "point", 3), floats(matrix, "matrix", 3, 3))
