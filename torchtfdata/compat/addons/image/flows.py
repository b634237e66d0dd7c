"""Warps that move each pixel by its own amount, as SpecAugment's time warp and elastic distortions do."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import together
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.compat.addons.image.utils import as_batch, of_rank


@op
def interpolate_bilinear(grid: Any, query_points: Any, indexing: str = "ij", name: str | None = None) -> Any:
    """A batch of pictures at points [batch, n, 2]: row and column, or with "xy" the reverse. The edges go on."""
    grid, points = together(convert(grid), convert(query_points))
    if indexing not in ("ij", "xy"):
        raise ValueError(f'indexing must be "ij" or "xy", but is {indexing!r}')
    if grid.ndim != 4 or min(grid.shape[1:3]) < 2 or points.ndim != 3 or points.shape[2] != 2:
        raise InvalidArgumentError(
            "expected a batch of pictures of at least 2 x 2 pixels, and a list of points for each, "
            f"but got the shapes {list(grid.shape)} and {list(points.shape)}"
        )
    if not grid.is_floating_point():
        raise TypeError("only pictures of floats can be interpolated: cast them first")
    _, height, width, channels = grid.shape
    y, x = (points if indexing == "ij" else points.flip(2)).split(1, 2)
    top, left = y.floor().clamp(0, height - 2), x.floor().clamp(0, width - 2)
    down, across = ((exact - whole).clamp(0, 1).to(grid.dtype) for exact, whole in ((y, top), (x, left)))
    corners, pixels = (top.long() * width + left.long()).expand(len(grid), -1, channels), grid.flatten(1, 2)
    upper, lower = (pixels.gather(1, at).lerp(pixels.gather(1, at + 1), across) for at in (corners, corners + width))
    return upper.lerp(lower, down)


def _places(rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    return torch.stack(torch.meshgrid(rows, columns, indexing="ij"), -1)


def _pixel_places(batch: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return _places(*[torch.arange(size, dtype=like.dtype, device=like.device) for size in batch.shape[1:3]])


@op
def dense_image_warp(image: Any, flow: Any, name: str | None = None) -> Any:
    """Each pixel of a batch comes from its own row and column less `flow`, which is [batch, height, width, 2]."""
    batch, flow = together(convert(image), convert(flow))
    if batch.ndim != 4:
        raise InvalidArgumentError(f"expected a batch of pictures, but got the shape {list(batch.shape)}")
    sources = (_pixel_places(batch, flow) - flow).reshape(len(batch), -1, 2)
    return convert(interpolate_bilinear(batch, sources)).reshape(batch.shape)


def _basis(points: torch.Tensor, centres: torch.Tensor, order: int) -> torch.Tensor:
    """For each point, the radial function of its distance to each centre, then its coordinates and a one."""
    distances = torch.cdist(points, centres).clamp(min=1e-5)
    radial = distances**order if order % 2 else distances**order * distances.log()
    return torch.cat([radial, torch.constant_pad_nd(points, (0, 1), 1)], 2)


@op(vmap=False)
def interpolate_spline(
    train_points: Any,
    train_values: Any,
    query_points: Any,
    order: int,
    regularization_weight: float = 0.0,
    name: str | None = None,
) -> Any:
    """The polyharmonic spline through values [batch, n, k] at points [batch, n, d], at points [batch, m, d].

    Order 2 is the thin-plate spline. With a `regularization_weight` it is smoother, and misses the values.
    """
    values, *points = together(*map(convert, (train_values, train_points, query_points)))
    centres, queries = (part.double() for part in points)
    _, count, axes = centres.shape
    equations = _basis(centres, centres, order)
    equations.diagonal(0, 1, 2).add_(float(regularization_weight))
    balance = torch.constant_pad_nd(equations[..., count:].mT, (0, axes + 1))
    targets = torch.constant_pad_nd(values.double(), (0, 0, 0, axes + 1))
    weights, failed = torch.linalg.solve_ex(torch.cat([equations, balance], 1), targets)
    if failed.any():
        raise InvalidArgumentError("the points do not fix a spline: they are too few, repeated, or all on one line")
    return (_basis(queries, centres, order) @ weights).to(values.dtype)


@probe_rule(interpolate_spline)
def _made_up_spline(train_points: Any, train_values: Any, query_points: Any, *args: Any, **kwargs: Any) -> Any:
    values = convert(train_values)
    return values.new_zeros(*convert(query_points).shape[:2], values.shape[2])


@op(vmap=False)
def sparse_image_warp(
    image: Any,
    source_control_point_locations: Any,
    dest_control_point_locations: Any,
    interpolation_order: int = 2,
    regularization_weight: float = 0.0,
    num_boundary_points: int = 0,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Moves some points, [batch, n, 2], and the other pixels smoothly with them. Gives the picture and the flow.

    `num_boundary_points` of 1 holds the corners still, and each one more holds another point of every edge.
    """
    batch, rank = as_batch(image)
    points = convert(dest_control_point_locations), convert(source_control_point_locations)
    batch, targets, sources = together(batch, *points)
    moves = targets - sources
    if num_boundary_points > 0:
        lattice = _places(*[torch.linspace(0, n - 1, num_boundary_points + 1).to(targets) for n in batch.shape[1:3]])
        held = torch.cat([lattice[0], lattice[-1], lattice[1:-1, 0], lattice[1:-1, -1]]).expand(len(targets), -1, -1)
        targets, moves = torch.cat([targets, held], 1), torch.cat([moves, torch.zeros_like(held)], 1)
    pixels = _pixel_places(batch, targets).flatten(0, 1).expand(len(batch), -1, -1)
    flow = interpolate_spline(targets, moves, pixels, interpolation_order, regularization_weight)
    flow = convert(flow).reshape(*batch.shape[:3], 2)
    return of_rank(convert(dense_image_warp(batch, flow)), rank), flow
