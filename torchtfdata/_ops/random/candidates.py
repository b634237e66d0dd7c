"""Negative examples for word2vec and its kin: classes drawn without regard to the true ones."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.random.keyed import key_for
from torchtfdata._values import draws
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert


class Candidates(NamedTuple):
    sampled_candidates: Any
    true_expected_count: Any
    sampled_expected_count: Any


def uniform_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: Any = None, name: Any = None
) -> Candidates:
    """`num_sampled` classes below `range_max`, and how often the true and the sampled ones are expected among them."""
    return _sample(False, true_classes, num_true, num_sampled, unique, range_max, seed)


def log_uniform_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: Any = None, name: Any = None
) -> Candidates:
    """Like `uniform_candidate_sampler`, for classes numbered by falling frequency, which follows Zipf's law."""
    return _sample(True, true_classes, num_true, num_sampled, unique, range_max, seed)


@op(vmap=False)
def _sample(zipf: bool, true_classes: Any, num_true: int, count: int, unique: bool, limit: int, seed: Any) -> Any:
    true, key = convert(true_classes, torch.int64), key_for(seed, False)
    check(true.shape[1:] == (num_true,), "true_classes must have shape [batch, {}], but has {}", num_true, true.shape)
    check(min(count, limit) > 0 and (count <= limit or not unique), "cannot draw {} of {} classes", count, limit)
    span, size, kept = math.log1p(limit), count, np.arange(0)
    while len(kept) < count:  # A longer draw begins with the shorter one.
        unit = draws.uniform(key, [size], torch.float64)
        drawn = ((unit * span).expm1() if zipf else unit * limit).long().clamp(max=limit - 1)
        kept = np.sort(np.unique(drawn.numpy(), return_index=True)[1])[:count] if unique else np.arange(count)
        size *= 2
    tries = int(kept[-1]) + 1

    def expected(classes: torch.Tensor) -> torch.Tensor:
        ranks = classes.double() + 1
        chance = (1 / ranks).log1p() / span if zipf else torch.full_like(ranks, 1 / limit)
        return (chance * count if tries == count else -(tries * (-chance).log1p()).expm1()).float()

    return Candidates(drawn[kept], expected(true), expected(drawn[kept]))
