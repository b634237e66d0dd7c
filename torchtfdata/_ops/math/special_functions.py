"""Error, gamma and zeta functions, and the Bessel functions that `tf.math` has."""

from __future__ import annotations

import math
from typing import Any

import torch

from torchtfdata._values.arithmetic import FLOATS, OfOne, checked, full_precision, matching, unary
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.unsigned import Kernel


def _function(name: str, kernel: Kernel, doc: str, sparse: bool = False) -> OfOne:
    def in_full_precision(x: torch.Tensor) -> torch.Tensor:
        return kernel(x.to(torch.promote_types(x.dtype, torch.float32))).to(x.dtype)

    return unary(name, __name__, in_full_precision, FLOATS, doc, sparse)


def _digamma(x: torch.Tensor) -> torch.Tensor:
    return torch.where(x == 0, math.nan, x.digamma())


def _zeta(x: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
    """At a pole, only an even power has a limit."""
    return torch.where((q <= 0) & (q == q.floor()) & (x % 2 != 0) & (x != 1), math.nan, torch.special.zeta(x, q))


erf = _function("erf", torch.erf, "The error function.", sparse=True)
erfc = _function("erfc", torch.erfc, "`1 - erf(x)`, accurate for large `x`.")
erfinv = _function("erfinv", torch.erfinv, "The inverse of `erf`.")
erfcinv = _function("erfcinv", lambda x: -torch.special.ndtri(x / 2) * math.sqrt(0.5), "The inverse of `erfc`.")
ndtri = _function("ndtri", torch.special.ndtri, "The quantile of the standard normal distribution.")
lgamma = _function("lgamma", torch.lgamma, "The logarithm of the gamma function's magnitude.")
digamma = _function("digamma", _digamma, "The derivative of `lgamma`.")
bessel_i0 = _function("bessel_i0", torch.special.i0, "The modified Bessel function of order 0.")
bessel_i1 = _function("bessel_i1", torch.special.i1, "The modified Bessel function of order 1.")
bessel_i0e = _function("bessel_i0e", torch.special.i0e, "`exp(-|x|) * bessel_i0(x)`.", sparse=True)
bessel_i1e = _function("bessel_i1e", torch.special.i1e, "`exp(-|x|) * bessel_i1(x)`.", sparse=True)


@op
def lbeta(x: Any, name: str | None = None) -> Any:
    """The logarithm of the beta function of each vector along the last axis."""
    x = checked(x, FLOATS)
    return x.lgamma().sum(-1) - x.sum(-1).lgamma()


@op(elementwise=True)
def igamma(a: Any, x: Any, name: str | None = None) -> Any:
    """The regularised lower incomplete gamma function."""
    a, x = matching(a, x, FLOATS)
    return torch.where(x == 0, 0, torch.where(a <= 0, math.nan, torch.igamma(a, x)))


@op(elementwise=True)
def igammac(a: Any, x: Any, name: str | None = None) -> Any:
    """The regularised upper incomplete gamma function."""
    a, x = matching(a, x, FLOATS)
    return torch.where(a <= 0, math.nan, torch.igammac(a, x))


@op(elementwise=True)
def zeta(x: Any, q: Any, name: str | None = None) -> Any:
    """Hurwitz's zeta function: the sum of `(q + k) ** -x` over k = 0, 1, ..."""
    return _zeta(*map(full_precision, matching(x, q, FLOATS)))


@op(elementwise=True)
def polygamma(a: Any, x: Any, name: str | None = None) -> Any:
    """The `a`-th derivative of `digamma`; NaN unless `a` is whole and not negative."""
    a, x = map(full_precision, matching(a, x, FLOATS))
    derivative = (-1) ** (a + 1) * (a + 1).lgamma().exp() * _zeta(a + 1, x)
    return torch.where((a < 0) | (a != a.floor()), math.nan, torch.where(a == 0, _digamma(x), derivative))
