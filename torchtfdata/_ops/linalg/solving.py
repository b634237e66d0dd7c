"""Inverses, linear systems and decompositions of the matrices on the last two axes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch

from torchtfdata._ops.linalg.diagonals import matrices
from torchtfdata._values.arithmetic import INEXACT, checked, full_precision, matching
from torchtfdata._values.chunks.dispatch import op, probe_rule
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.devices import holds, to_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.unsigned import modular


class Qr(NamedTuple):
    q: Any
    r: Any


class LogMatrixDeterminant(NamedTuple):
    sign: Any
    log_abs_determinant: Any


def _inexact(value: Any) -> torch.Tensor:
    return full_precision(checked(matrices(value), INEXACT))


def _system(matrix: Any, rhs: Any) -> tuple[torch.Tensor, torch.Tensor]:
    a, b = map(_inexact, matching(matrix, rhs))
    if a.shape[-2] != b.shape[-2]:
        raise InvalidArgumentError(f"matrix has {a.shape[-2]} rows, but rhs has {b.shape[-2]}")
    return a, b


def _refuse_singular(singular: torch.Tensor) -> None:
    if not holds(singular == 0):
        raise InvalidArgumentError("the matrix is not invertible")


@op
def det(input: Any, name: str | None = None) -> Any:
    """The determinant."""
    return torch.linalg.det(_inexact(input))


@op
def slogdet(input: Any, name: str | None = None) -> Any:
    """The determinant's `sign`, and the logarithm of its magnitude."""
    sign, logarithm = torch.linalg.slogdet(_inexact(input))
    return LogMatrixDeterminant(sign, logarithm.to(sign.dtype))


@op
def logdet(matrix: Any, name: str | None = None) -> Any:
    """The logarithm of a positive definite matrix's determinant; NaN for other matrices."""
    return 2 * convert(cholesky(matrix)).diagonal(0, -2, -1).real.log().sum(-1)


@op
def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The inverse, or that of the adjoint. A singular matrix is an error."""
    x = _inexact(input)
    inverse, failed = torch.linalg.inv_ex(x.mH if adjoint else x)
    _refuse_singular(failed)
    return inverse


@op
def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The matrix `x` with `matrix @ x == rhs`. A singular matrix is an error."""
    a, b = _system(matrix, rhs)
    if a.shape[:-2] != b.shape[:-2]:
        raise InvalidArgumentError(f"the batch axes differ in shapes {list(a.shape)} and {list(b.shape)}")
    solution, failed = torch.linalg.solve_ex(a.mH if adjoint else a, b)
    _refuse_singular(failed)
    return solution


@op
def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None) -> Any:
    """`solve` that reads only the lower, or upper, triangle of `matrix`."""
    a, b = _system(matrix, rhs)
    return torch.linalg.solve_triangular(a.mH if adjoint else a, b, upper=lower == adjoint)


@probe_rule(inv)
def _probe_inv(input: Any, adjoint: bool = False, name: Any = None) -> Any:
    return _inexact(input)


@probe_rule(solve)
def _probe_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: Any = None) -> Any:
    b = _system(matrix, rhs)[1]
    return placeholder(b.dtype, b.shape)


@op
def cholesky(input: Any, name: str | None = None) -> Any:
    """The lower triangular `l` with `l @ adjoint(l) == input`; NaNs if `input` is not positive definite."""
    factor, failed = torch.linalg.cholesky_ex(_inexact(input))
    return torch.where(failed[..., None, None] != 0, math.nan, factor).tril()


@op
def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Any:
    """`solve`, given the matrix's `cholesky` factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


@op
def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Any:
    """The least-squares solution of least norm.

    With `fast`, the matrix must have full rank or an `l2_regularizer`; without it, the regularizer plays no part.
    """
    a, b = _system(matrix, rhs)
    if not fast:
        return torch.linalg.pinv(a) @ b
    tall = a.shape[-2] >= a.shape[-1]
    gram = a.mH @ a if tall else a @ a.mH
    factor = cholesky(
        gram
        + to_device(convert(l2_regularizer), a.device, a.dtype)
        * torch.eye(gram.shape[-1], dtype=a.dtype, device=a.device)
    )
    return cholesky_solve(factor, a.mH @ b) if tall else a.mH @ convert(cholesky_solve(factor, b))


@op
def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Any:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero."""
    x = checked(matrices(a, ValueError), "f")
    rcond = 10 * max(x.shape[-2:]) * torch.finfo(x.dtype).eps if rcond is None else rcond
    return torch.linalg.pinv(x, rtol=matching(x, rcond)[1])


@op
def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Any:
    """How many singular values exceed `tol`, which by default is their rounding error; int32."""
    x = checked(matrices(a, ValueError), "f")
    return (torch.linalg.matrix_rank(x) if tol is None else (svd(x, compute_uv=False) > tol).sum(-1)).int()


@op
def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Any:
    """An orthonormal `q` and an upper triangular `r` whose product is `input`."""
    return Qr(*torch.linalg.qr(_inexact(input), "complete" if full_matrices else "reduced"))


@op
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """`s, u, v` with `tensor == u @ diag(s) @ adjoint(v)`, or `s` alone. The vectors' signs are arbitrary."""
    if not compute_uv:
        return torch.linalg.svdvals(_inexact(tensor))
    u, s, vh = torch.linalg.svd(_inexact(tensor), full_matrices)
    return s, u, vh.mH.resolve_conj()


@op
def eigh(tensor: Any, name: str | None = None) -> Any:
    """A Hermitian matrix's rising eigenvalues, and its eigenvectors as columns, whose signs are arbitrary."""
    values, vectors = torch.linalg.eigh(_inexact(tensor))
    return values.to(vectors.dtype), vectors


@op
def eigvalsh(tensor: Any, name: str | None = None) -> Any:
    """A Hermitian matrix's rising eigenvalues."""
    x = _inexact(tensor)
    return torch.linalg.eigvalsh(x).to(x.dtype)


@op
def expm(input: Any, name: str | None = None) -> Any:
    """The matrix exponential."""
    return torch.linalg.matrix_exp(_inexact(input))


@op
def cross(a: Any, b: Any, name: str | None = None) -> Any:
    """The cross product of the 3-vectors on the last axis."""
    a, b = matching(a, b, "iuf")
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise InvalidArgumentError(f"the shapes must be equal and end in 3, but are {list(a.shape)}, {list(b.shape)}")
    return modular(torch.linalg.cross)(a, b)
