"""Rotations in four forms, with any number of batch axes in front."""

from torchtfdata.compat.graphics.geometry.transformation import (
    axis_angle,
    euler,
    quaternion,
    rotation_matrix_2d,
    rotation_matrix_3d,
)

__all__ = ["axis_angle", "euler", "quaternion", "rotation_matrix_2d", "rotation_matrix_3d"]
