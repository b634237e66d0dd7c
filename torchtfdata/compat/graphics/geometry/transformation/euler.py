"""Rotations as turns about x, y and z, in that order and in radians."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op
from torchtfdata.compat.graphics.geometry.transformation import quaternion
from torchtfdata.compat.graphics.geometry.transformation.rotation_matrix_3d import of_quaternion
from torchtfdata.compat.graphics.operands import floats, margin, sign

__all__ = ["from_axis_angle", "from_quaternion", "from_rotation_matrix", "inverse"]


def _angles(matrix: torch.Tensor, lock: float) -> torch.Tensor:
    """Where the sine of the turn about y is within `lock` of 1 or -1, x and z are one axis, and x gets the turn."""
    xx, xy, xz, yx, _, _, zx, zy, zz = matrix.flatten(-2).unbind(-1)
    xx, xz, zz = (entry + sign(entry) * margin(matrix) for entry in (xx, xz, zz))
    free = torch.stack([zy.atan2(zz), -zx.asin(), yx.atan2(xx)], -1)
    up = -sign(zx)
    locked = torch.stack([(up * xy).atan2(up * xz), up * (math.pi / 2), torch.zeros_like(up)], -1)
    return torch.where((1 - zx.abs() <= lock)[..., None], locked, free)


@op
def from_quaternion(quaternions: Any, name: str | None = None) -> Any:
    """
    >>> tf.compat.graphics.geometry.transformation.euler.from_quaternion([0.0, 0.0, 0.6, 0.8]).round(decimals=3).abs()
    tensor([0.0000, 0.0000, 1.2870])
    """
    quaternions = floats(quaternions, "quaternions", 4)
    inside = 1 - margin(quaternions)
    return _angles(of_quaternion(quaternions, 2 * inside) * inside, 1e-6)


@op
def from_rotation_matrix(rotation_matrix: Any, name: str | None = None) -> Any:
    return _angles(floats(rotation_matrix, "rotation_matrix", 3, 3), 0)


def from_axis_angle(axis: Any, angle: Any, name: str | None = None) -> Any:
    """`axis` is a unit vector, and `angle` has a last axis of size 1."""
    return from_quaternion(quaternion.from_axis_angle(axis, angle))


@op
def inverse(euler_angle: Any, name: str | None = None) -> Any:
    """The angles negated. They undo the rotation when they are applied in the opposite order."""
    return -floats(euler_angle, "euler_angle", 3)
