"""Rotations of the plane as 2 x 2 matrices, which multiply column vectors."""

from __future__ import annotations

from typing import Any

from torchtfdata._values.chunks.dispatch import op
from torchtfdata.compat.graphics.operands import floats, is_rotation, matrix_of, turned

__all__ = ["from_euler", "inverse", "is_valid", "rotate"]


@op
def from_euler(angle: Any, name: str | None = None) -> Any:
    """`angle` has a last axis of size 1."""
    angle = floats(angle, "angle", 1)[..., 0]
    return matrix_of((angle.cos(), -angle.sin()), (angle.sin(), angle.cos()))


@op
def inverse(matrix: Any, name: str | None = None) -> Any:
    return floats(matrix, "matrix", 2, 2).mT.contiguous()


@op
def is_valid(matrix: Any, atol: float = 1e-3, name: str | None = None) -> Any:
    return is_rotation(floats(matrix, "matrix", 2, 2), atol)


@op
def rotate(point: Any, matrix: Any, name: str | None = None) -> Any:
    return turned(floats(point, "point", 2), floats(matrix, "matrix", 2, 2))
