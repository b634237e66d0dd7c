"""Matrix products and contractions."""

from __future__ import annotations

from typing import Any

import torch

from torchtfdata._values.arithmetic import NUMBERS, checked, dtype_name, matching
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_ints, convert, convert_all
from torchtfdata._values.dtypes import torch_dtype
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.unsigned import product


def _oriented(matrix: torch.Tensor, transpose: bool, adjoint: bool) -> torch.Tensor:
    if transpose and adjoint:
        raise ValueError("a matrix can be transposed or adjoint, but not both")
    if matrix.ndim < 2:
        raise InvalidArgumentError(f"expected a matrix or a batch of them, but got shape {list(matrix.shape)}")
    return matrix.mH if adjoint else matrix.mT if transpose else matrix


@op
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Any:
    """The matrix product over the last two axes; the others broadcast. The sparse and grad flags are only hints."""
    if output_type is not None:
        a, b = (checked(matrix, NUMBERS).to(torch_dtype(output_type)) for matrix in (a, b))
    a, b = matching(a, b)
    a, b = _oriented(a, transpose_a, adjoint_a), _oriented(b, transpose_b, adjoint_b)
    if probe_size() and not a.stride(-2):  # A graph's large made-up values repeat one entry, so one row tells all.
        row = product(torch.matmul, a[..., :1, :], b)
        return row.expand(*row.shape[:-2], a.shape[-2], -1)
    return product(torch.matmul, a, b)


@op
def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The matrices `a` times the vectors `b`."""
    a, b = matching(a, convert(b))
    return convert(matmul(a, b.unsqueeze(-1), transpose_a=transpose_a, adjoint_a=adjoint_a)).squeeze(-1)


@op
def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Any:
    """Sums products over pairs of axes: the last `axes` of `a` and the first of `b`, or two lists of axes."""
    a, b = matching(convert(a), convert(b))
    axes = axes.tolist() if hasattr(axes, "tolist") else axes
    if isinstance(axes, int):
        if not 0 <= axes <= a.ndim:
            raise ValueError(f"axes must lie between 0 and a's rank of {a.ndim}, but is {axes}")
        axes = range(a.ndim - axes, a.ndim), range(axes)
    pairs = [as_ints(side) for side in axes]
    if len(pairs) != 2 or len(pairs[0]) != len(pairs[1]):
        raise ValueError(f"axes must be a number, or two lists of equal length, but is {axes}")
    if [a.shape[axis] for axis in pairs[0]] != [b.shape[axis] for axis in pairs[1]]:
        raise InvalidArgumentError(f"axes {pairs} of shapes {list(a.shape)} and {list(b.shape)} differ in size")
    return product(lambda a, b: torch.tensordot(a, b, pairs), a, b)


@op
def einsum(equation: str, *inputs: Any, optimize: str = "greedy", name: str | None = None) -> Any:
    """A contraction in Einstein's notation, such as `"ij,jk->ik"`."""
    if not inputs:
        raise ValueError("einsum needs at least one tensor")
    if len({item.dtype for item in inputs if isinstance(item, torch.Tensor)}) > 1:
        raise InvalidArgumentError(f"the inputs mix dtypes: {[dtype_name(convert(x)) for x in inputs]}")
    first, *others = convert_all(inputs)
    return product(lambda *tensors: torch.einsum(equation, *tensors), checked(first, NUMBERS), *others).to(first.dtype)
