"""Draws that depend only on their arguments. A seed is a pair of integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check, positions
from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._ops.random import distributions, keyed, samplers
from torchtfdata._values import draws
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, stacked, stacked_ints
from torchtfdata._values.convert import as_int, convert
from torchtfdata._values.dtypes import float32, int32, int64

_AUTO = "auto_select"
_ALGORITHMS = {"philox": 1, "threefry": 2, _AUTO: 3}
_FEISTEL_ROUNDS = 8


def algorithm_number(alg: Any) -> int:
    """TensorFlow's number for an algorithm. They all name the same generator here."""
    number = _ALGORITHMS.get(alg.lower(), 0) if isinstance(alg, str) else as_int(getattr(alg, "value", alg))
    if number not in _ALGORITHMS.values():
        raise ValueError(f"alg must be one of {list(_ALGORITHMS)}, but is {alg!r}")
    return number


def stateless_uniform(
    shape: Any, seed: Any, minval: Any = 0, maxval: Any = None, dtype: Any = float32, name: Any = None, alg: Any = _AUTO
) -> Any:
    """Values in [minval, maxval). With both None, integers cover their dtype's whole range.

    >>> torch.equal(tf.random.stateless_uniform([3], [1, 2]), tf.random.stateless_uniform([3], [1, 2]))
    True
    """
    algorithm_number(alg)
    return distributions.uniform(shape, minval, maxval, dtype, seed, True)


def stateless_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, name: Any = None, alg: Any = _AUTO
) -> Any:
    """Values from a normal distribution."""
    algorithm_number(alg)
    return distributions.normal(shape, mean, stddev, dtype, seed, True)


def stateless_truncated_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, name: Any = None, alg: Any = _AUTO
) -> Any:
    """Values from a normal distribution that lie within two standard deviations of the mean."""
    algorithm_number(alg)
    return distributions.truncated_normal(shape, mean, stddev, dtype, seed, True)


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: Any = None,
) -> Any:
    """Values from normal distributions that lie between `minvals` and `maxvals`."""
    means = convert_to_tensor(means, dtype_hint=float32)
    others = [convert_to_tensor(value, means.dtype) for value in (stddevs, minvals, maxvals)]
    return keyed.sample(samplers.bounded_normal, seed, True, shape, means.dtype, means, *others)


def stateless_gamma(shape: Any, seed: Any, alpha: Any, beta: Any = None, dtype: Any = float32, name: Any = None) -> Any:
    """Values from gamma distributions. Unlike in `gamma`, `shape` includes the parameters' axes."""
    return distributions.gamma(shape, alpha, beta, dtype, seed, True)


def stateless_poisson(shape: Any, seed: Any, lam: Any, dtype: Any = int32, name: Any = None) -> Any:
    """Counts from Poisson distributions. Unlike in `poisson`, `shape` includes the axes of `lam`."""
    return distributions.poisson(shape, lam, dtype, seed, True)


def stateless_binomial(
    shape: Any, seed: Any, counts: Any, probs: Any, output_dtype: Any = int32, name: Any = None
) -> Any:
    """The number of successes in `counts` trials that each succeed with the probability `probs`."""
    parameters = [convert_to_tensor(value, dtype_hint=float32) for value in (counts, probs)]
    return keyed.sample(samplers.binomial, seed, True, shape, output_dtype, *parameters)


def stateless_categorical(logits: Any, num_samples: Any, seed: Any, dtype: Any = int64, name: Any = None) -> Any:
    """`num_samples` class numbers for each row of a matrix of log-probabilities."""
    return keyed.classes(logits, num_samples, dtype, seed, True)


def stateless_shuffle(value: Any, seed: Any, alg: Any = _AUTO, name: Any = None) -> Any:
    """`value` with its first axis in a random order."""
    algorithm_number(alg)
    return keyed.shuffled(value, seed, True)


def split(seed: Any, num: Any = 2, alg: Any = _AUTO) -> Any:
    """`num` new seeds from one, as the rows of a matrix."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], _fold_in(seed, 0, -1), None, None, seed.dtype, alg=alg)


def fold_in(seed: Any, data: Any, alg: Any = _AUTO) -> Any:
    """A new seed from a seed and an integer. It has the dtype of `data`."""
    algorithm_number(alg)
    return _fold_in(seed, data, 0)


@op(vmap=False)
def _fold_in(seed: Any, data: Any, purpose: int) -> Any:
    data = convert(data)
    key = draws.fold(draws.fold(keyed.key_for(seed, True), purpose), as_int(data))
    return draws.bits(key, [2]).to(data.dtype)


@chunk_rule(_fold_in)
def _fold_in_chunk(seed: Any, data: Any, purpose: int) -> Any:
    numbers = stacked_ints(data)
    require(numbers.ndim == 1)
    keys = draws.fold(draws.fold(keyed.keys_for(seed, True), purpose), numbers)
    return Stacked(draws.bits(keys, [2]).to(stacked(data).dtype))


@op(vmap=False)
def index_shuffle(index: Any, seed: Any, max_index: Any) -> Any:
    """Where `index` lands in a random permutation of [0, max_index], which is never built whole.

    `seed` holds two or three integers, or such a row for each index.
    """
    at, last = torch.broadcast_tensors(positions(index).cpu(), positions(max_index).cpu())
    seeds = positions(seed).cpu().numpy()
    check(seeds.ndim in (1, 2) and seeds.shape[-1] in (2, 3), "a seed must hold 2 or 3 integers")
    result = convert(index)
    if probe_size():
        return at.to(result.dtype)
    check(((at >= 0) & (at <= last)).all(), "an index must lie in [0, max_index]")
    keys: Any = np.zeros(at.numel(), np.uint64)
    for part in np.atleast_2d(seeds).T:
        keys = draws.fold(keys, part)
    limit, places = (tensor.numpy().reshape(-1).astype(np.uint64) for tensor in (last, at))
    half = np.array([max(4, (number.bit_length() + 1) // 2) for number in limit.tolist()], np.uint64)
    outside = np.ones(len(places), bool)
    while outside.any():  # Permute a range that is a power of 4, until the result falls inside ours.
        places[outside] = _feistel(keys[outside], places[outside], half[outside])
        outside = places > limit
    return torch.from_numpy(places.astype(np.int64)).reshape(at.shape).to(result.device, result.dtype)


def _feistel(keys: np.ndarray, numbers: np.ndarray, half: np.ndarray) -> np.ndarray:
    mask = (np.uint64(1) << half) - np.uint64(1)
    left, right = numbers >> half, numbers & mask
    for turn in range(_FEISTEL_ROUNDS):
        left, right = right, (left + draws.fold(draws.fold(keys, turn), right)) & mask
    return (left << half) | right
