"""Diagonals, bands and transposes of the matrices on the last two axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from torchtfdata._values.arithmetic import BOOLS, NUMBERS, checked
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, as_ints, concatenate, convert, convert_all, rearrange
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.unsigned import signed


def matrices(value: Any, error: type[Exception] = InvalidArgumentError) -> Any:
    x = convert(value)
    if x.ndim < 2:
        raise error(f"expected a matrix or a batch of them, but got shape {list(x.shape)}")
    return x


def _band(k: Any) -> tuple[int, int]:
    limits = as_ints(k)
    if len(limits) not in (1, 2) or limits[0] > limits[-1]:
        raise InvalidArgumentError(f"k must be one diagonal's number, or the lowest and the highest, but is {limits}")
    return limits[0], limits[-1]


def _packing(rows: int, columns: int, k: Any, align: str) -> tuple[np.ndarray, tuple[int, ...]]:
    """Each entry's flat place among the packed diagonals `k` (-1 outside them), and the shape of those."""
    if align not in ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"):
        raise InvalidArgumentError(f"align must be LEFT or RIGHT twice, as in 'RIGHT_LEFT', but is {align!r}")
    low, high = _band(k)
    if any(limit and not -rows < limit < columns for limit in (low, high)):
        raise InvalidArgumentError(f"a {rows}x{columns} matrix lacks some of the diagonals from {low} to {high}")
    longest = min(rows + min(high, 0), columns - max(low, 0))
    row, column = np.indices((rows, columns))
    number = column - row
    spare = longest - np.minimum(rows + np.minimum(number, 0), columns - np.maximum(number, 0))
    to_the_right = np.where(number > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
    places = (high - number) * longest + np.minimum(row, column) + spare * to_the_right
    shape = (longest,) if low == high else (high - low + 1, longest)
    return np.where((low <= number) & (number <= high), places, -1), shape


def _flat(x: Any, axes: int) -> Any:
    return x.reshape((*x.shape[: x.ndim - axes], math.prod(x.shape[x.ndim - axes :])))


def _pick(flat: Any, places: np.ndarray) -> Any:
    return rearrange(flat, lambda tensor: tensor[..., to_device(places, tensor.device)])


def _pick_or_pad(flat: Any, places: np.ndarray, padding_value: Any) -> Any:
    """The entries at `places` on the last axis, where -1 stands for `padding_value`."""
    filler = rearrange(convert_all([flat, padding_value])[1], lambda one: one.expand((*flat.shape[:-1], 1)))
    return _pick(concatenate([flat, filler], -1), places)


@op
def diag(
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Any:
    """Matrices with `diagonal` on diagonal `k`, which counts upwards; or with its rows on a range `k` of them.

    `align` says at which end the shorter diagonals above and below the main one lie in their rows.
    """
    x, (low, high) = convert(diagonal), _band(k)
    if not x.ndim:
        raise InvalidArgumentError("diagonal must have at least one axis")
    least = x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0)
    given = as_int(num_rows), as_int(num_cols)
    rows, columns = [max(least)] * 2 if given == (-1, -1) else [b if a == -1 else a for a, b in zip(given, least)]
    places, shape = _packing(rows, columns, k, align)
    if tuple(x.shape[-len(shape) :]) != shape:
        raise InvalidArgumentError(f"these diagonals of a {rows}x{columns} matrix have shape {list(shape)}")
    return _pick_or_pad(_flat(x, len(shape)), places, padding_value)


@op
def diag_part(
    input: Any, name: str = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Any:
    """Diagonal `k`, or a range of diagonals, packed as `diag` takes them."""
    x = matrices(input)
    places, shape = _packing(x.shape[-2], x.shape[-1], k, align)
    sources = np.full(math.prod(shape), -1)
    sources[places[places >= 0]] = np.flatnonzero(places >= 0)
    return _pick_or_pad(_flat(x, 2), sources.reshape(shape), padding_value)


@op
def set_diag(input: Any, diagonal: Any, name: str = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Any:
    """`input` with diagonal `k`, or a range of diagonals, replaced."""
    x, new = convert_all([matrices(input), diagonal])
    places, shape = _packing(x.shape[-2], x.shape[-1], k, align)
    if tuple(new.shape) != (*x.shape[:-2], *shape):
        raise InvalidArgumentError(f"diagonal must have shape {[*x.shape[:-2], *shape]}, but has {list(new.shape)}")
    sources = np.where(places >= 0, places + places.size, np.arange(places.size).reshape(places.shape))
    return _pick(concatenate([_flat(x, 2), _flat(new, len(shape))], -1), sources)


@op
def tensor_diag(diagonal: Any, name: str | None = None) -> Any:
    """A tensor of twice the rank that is zero but for `result[i, j, ..., i, j, ...] = diagonal[i, j, ...]`."""
    x = checked(diagonal, NUMBERS)
    if not x.ndim:
        raise InvalidArgumentError("diagonal must have at least one axis")
    return rearrange(x, lambda tensor: tensor.flatten().diag_embed().reshape(*x.shape, *x.shape))


@op
def tensor_diag_part(input: Any, name: str | None = None) -> Any:
    """The inverse of `tensor_diag`."""
    x = checked(input, NUMBERS)
    half = x.shape[: x.ndim // 2]
    if x.shape != half + half:
        raise InvalidArgumentError(f"the shape's two halves must be equal, but it is {list(x.shape)}")
    return x.reshape(half.numel(), half.numel()).diagonal().reshape(half).contiguous()


@op
def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Any:
    """Zeroes all but `num_lower` diagonals below the main one and `num_upper` above; a negative number keeps all."""
    x, below, above = checked(matrices(input), BOOLS + NUMBERS), as_int(num_lower), as_int(num_upper)
    rows, columns = x.shape[-2:]
    if below > rows or above > columns:
        raise InvalidArgumentError(f"a {rows}x{columns} matrix has no band of {below} below and {above} above")
    return rearrange(x, lambda m: m.triu(-rows if below < 0 else -below).tril(columns if above < 0 else above))


@op
def trace(x: Any, name: str | None = None) -> Any:
    """The sum of the main diagonal."""
    x = checked(matrices(x), NUMBERS)
    return signed(x).diagonal(0, -2, -1).sum(-1).to(x.dtype)


@op
def matrix_transpose(a: Any, name: str = "matrix_transpose", conjugate: bool = False) -> Any:
    """Swaps the last two axes."""
    return rearrange(matrices(a, ValueError), lambda tensor: tensor.mH.resolve_conj() if conjugate else tensor.mT)


@op
def adjoint(matrix: Any, name: str | None = None) -> Any:
    """The conjugate transpose."""
    return matrix_transpose(matrix, conjugate=True)
