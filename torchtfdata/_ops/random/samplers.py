"""Each distribution as a function of a key, written once for one element and for a chunk.

A sampler takes a key (or an array of them), the sizes to draw for each key, and parameters that
broadcast against the result. An entry's value depends only on its key, its row-major position
and its parameters, so a longer draw begins with a shorter one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._values import draws
from torchtfdata._values.call import probe_size
from torchtfdata._values.devices import together
from torchtfdata._values.draws import Key, fold

_GOLDEN = (math.sqrt(5) - 1) / 2


def _device(*parameters: Any) -> torch.device | None:
    return next((item.device for item in parameters if isinstance(item, torch.Tensor) and not item.is_cpu), None)


def _uniform_at_once(key: Key, sizes: Sequence[int], dtype: torch.dtype, low: Any, high: Any) -> torch.Tensor | None:
    """Most draws are so small that each call of torch costs more than all the arithmetic."""
    keys = key.shape if isinstance(key, np.ndarray) else ()
    rank = len(keys) + len(sizes)
    if dtype.is_floating_point:
        if not all(type(bound) is float or (_is_one(bound, rank) and bound.dtype is dtype) for bound in (low, high)):
            return None
        return draws.reals_at_once(key, sizes, dtype, float(high - low), float(low))
    bounds: list[Any] = []
    for bound in (low, high):
        if type(bound) is int or _is_one(bound, rank):
            bounds.append(int(bound))
        elif isinstance(bound, torch.Tensor) and bound.shape == (*keys, *[1] * len(sizes)):
            bounds.append(bound.numpy())
        else:
            return None
    return draws.integers_at_once(key, sizes, dtype, *bounds)


def _is_one(bound: Any, rank: int) -> bool:
    return isinstance(bound, torch.Tensor) and bound.numel() == 1 and bound.ndim <= rank and not bound.requires_grad


def uniform(key: Key, sizes: Sequence[int], dtype: torch.dtype, low: Any, high: Any) -> torch.Tensor:
    device = _device(low, high)
    # Probes must get different values, so that a size computed from a draw comes out unknown.
    probe = probe_size()
    if device is None and not probe and (value := _uniform_at_once(key, sizes, dtype, low, high)) is not None:
        return value
    if dtype.is_floating_point:
        unit = draws.uniform(key, sizes, dtype, device)
        return ((unit + probe * _GOLDEN) % 1 if probe else unit) * (high - low) + low
    low, high = together(torch.as_tensor(low).long(), torch.as_tensor(high).long())
    if probe:
        width = (high - low).clamp(min=1)
        return ((draws.integers(key, sizes, width, device) + probe) % width + low).to(dtype)
    if not (low.is_meta or high.is_meta) and 0 not in sizes:
        check((low < high).all(), "minval must be below maxval, but they are {} and {}", low, high)
    width = high - low
    bits = draws.bits(key, sizes, device)
    # A width of 2**63 or more wraps around; such a range holds each value or the one 2**63 away.
    wide = torch.where((bits >= low) & (bits < high), bits, bits ^ -(2**63))
    return torch.where(width > 0, (bits & (2**63 - 1)) % width.clamp(min=1) + low, wide).to(dtype)


def full_range(key: Key, sizes: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return draws.bits(key, sizes).to(dtype)


def normal(key: Key, sizes: Sequence[int], dtype: torch.dtype, mean: Any, stddev: Any) -> torch.Tensor:
    return draws.normal(_probed(key), sizes, dtype, _device(mean, stddev)) * stddev + mean


def _probed(key: Key) -> Key:
    return fold(key, probe_size()) if probe_size() else key


def _open_unit(key: Key, sizes: Sequence[int], device: Any) -> torch.Tensor:
    """float64 values strictly between 0 and 1."""
    return draws.uniform(_probed(key), sizes, torch.float64, device).clamp(min=2.0**-54)


def truncated_normal(key: Key, sizes: Sequence[int], dtype: torch.dtype, mean: Any, stddev: Any) -> torch.Tensor:
    tail = 0.5 * math.erfc(math.sqrt(2))  # The mass beyond two standard deviations, on one side.
    unit = _open_unit(key, sizes, _device(mean, stddev))
    return torch.special.ndtri(tail + unit * (1 - 2 * tail)).to(dtype) * stddev + mean


def bounded_normal(
    key: Key, sizes: Sequence[int], dtype: torch.dtype, mean: Any, stddev: Any, low: Any, high: Any
) -> torch.Tensor:
    unit = _open_unit(key, sizes, _device(mean, stddev, low, high))
    check(probe_size() or ((stddev > 0) & (low < high)).all(), "stddevs must be positive, and minvals below maxvals")
    a, b = (low.double() - mean) / stddev, (high.double() - mean) / stddev
    # Work in the lower tail, where the cumulative distribution keeps its precision.
    sign = torch.where(a + b > 0, -1.0, 1.0)
    a, b = torch.minimum(a * sign, b * sign), torch.maximum(a * sign, b * sign)
    below, upto = (0.5 * torch.erfc(-bound / math.sqrt(2)) for bound in (a, b))
    exponential = b - torch.log1p(unit * torch.expm1((b - a) * b)) / b  # What the far tail tends to.
    standard = torch.where(b < -30, exponential, torch.special.ndtri(below + unit * (upto - below)))
    return (standard * sign * stddev + mean).to(dtype).maximum(low).minimum(high)


def _standard_gamma(key: Key, sizes: Sequence[int], alpha: torch.Tensor) -> torch.Tensor:
    """Marsaglia and Tsang's rejection method, with a key for each round."""
    device = _device(alpha)
    small = alpha < 1
    d = torch.where(small, alpha + 1, alpha) - 1 / 3
    boost = torch.where(small, _open_unit(fold(key, 0), sizes, device) ** (1 / alpha), 1.0)
    result = torch.full_like(boost, math.nan)
    waiting = ((alpha > 0) & alpha.isfinite()).expand_as(result)
    attempt = 0
    while waiting.any():
        attempt += 2
        x = draws.normal(fold(key, attempt), sizes, torch.float64, device)
        v = (1 + x / torch.sqrt(9 * d)) ** 3
        accepted = _open_unit(fold(key, attempt + 1), sizes, device).log() < x * x / 2 + d * (1 - v + v.log())
        result = torch.where(waiting & accepted, d * v, result)
        waiting = waiting & ~accepted
    return result * boost


def gamma(key: Key, sizes: Sequence[int], dtype: torch.dtype, alpha: Any, beta: Any) -> torch.Tensor:
    return (_standard_gamma(key, sizes, alpha.double()) / beta).to(dtype).clamp(min=torch.finfo(dtype).tiny)


def poisson(key: Key, sizes: Sequence[int], dtype: torch.dtype, rate: Any) -> torch.Tensor:
    """Bisects for the first count at which the cumulative distribution reaches a uniform draw."""
    rate = rate.double()
    unit = _open_unit(key, sizes, _device(rate))
    usable = torch.where(rate.isfinite(), rate.clamp(min=0), 0.0)
    low, high = torch.full_like(unit, -1), (usable + 10 * usable.sqrt() + 40).ceil().expand_as(unit)
    for _ in range(math.ceil(math.log2(high.max().item() + 1)) if unit.numel() else 0):
        middle = ((low + high) / 2).ceil()
        reached = torch.special.gammaincc(middle + 1, usable) >= unit
        low, high = torch.where(reached, low, middle), torch.where(reached, middle, high)
    return torch.where(rate.isfinite(), high, rate).to(dtype)


def binomial(key: Key, sizes: Sequence[int], dtype: torch.dtype, counts: Any, probs: Any) -> torch.Tensor:
    """Halves the trials each round, by drawing the median of their uniform values from a beta distribution."""
    hits = torch.zeros_like(draws.bits(key, sizes, _device(counts, probs)), dtype=torch.float64)
    trials, chance = counts.double().floor() + hits, probs.double() + hits
    check(not trials.isinf().any(), "counts must be finite")
    halving = 0
    while (active := trials > 0).any():
        halving += 2
        rank = ((trials + 1) / 2).floor()
        left = _standard_gamma(fold(key, halving), sizes, rank)
        median = left / (left + _standard_gamma(fold(key, halving + 1), sizes, trials + 1 - rank))
        below = active & (median <= chance)
        hits = hits + torch.where(below, rank, 0.0)
        trials = torch.where(below, trials - rank, rank - 1)
        chance = torch.where(below, (chance - median) / (1 - median), chance / median)
    return hits.to(dtype)


def categorical(key: Key, logits: torch.Tensor, count: int) -> torch.Tensor:
    """`count` classes for each row of `logits`, whose leading axis runs over the keys if there are several."""
    check(logits.shape[-1] > 0, "there must be at least one class")
    scores = logits.detach().double().nan_to_num(-math.inf, -math.inf, -math.inf)
    bounds = scores.sub_(scores.amax(-1, keepdim=True)).exp_().nan_to_num_(0.0).cumsum_(-1)
    unit = draws.uniform(_probed(key), (logits.shape[-2], count), torch.float64, _device(logits))
    return torch.searchsorted(bounds.contiguous(), unit * bounds[..., -1:], right=True)
