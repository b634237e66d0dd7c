"""Draws that differ from call to call.

In a map function a draw depends on the global seed, the epoch and the element's position, so
workers and replay do not change it. Calls with the same `seed` there draw the same numbers.
"""

from __future__ import annotations

from typing import Any

from torchtfdata._ops.random import distributions, keyed
from torchtfdata._values.dtypes import float32


def uniform(
    shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = float32, seed: Any = None, name: str | None = None
) -> Any:
    """Values in [minval, maxval). For floats `maxval` defaults to 1; integers need one.

    >>> bool((tf.random.uniform([100], 2, 5, tf.int64) < 5).all())
    True
    """
    return distributions.uniform(shape, minval, maxval, dtype, seed, False)


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, seed: Any = None, name: str | None = None
) -> Any:
    """Values from a normal distribution."""
    return distributions.normal(shape, mean, stddev, dtype, seed, False)


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = float32, seed: Any = None, name: str | None = None
) -> Any:
    """Values from a normal distribution that lie within two standard deviations of the mean."""
    return distributions.truncated_normal(shape, mean, stddev, dtype, seed, False)


def gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = float32, seed: Any = None, name: str | None = None
) -> Any:
    """`shape` values for each gamma distribution; the parameters' axes come last. `beta` is the rate."""
    return distributions.gamma(shape, alpha, beta, dtype, seed, False)


def poisson(shape: Any, lam: Any, dtype: Any = float32, seed: Any = None, name: str | None = None) -> Any:
    """`shape` counts for each rate in `lam`, whose axes come last."""
    return distributions.poisson(shape, lam, dtype, seed, False)


def categorical(logits: Any, num_samples: Any, dtype: Any = None, seed: Any = None, name: str | None = None) -> Any:
    """`num_samples` class numbers for each row of a matrix of log-probabilities, which need not be normalised."""
    return keyed.classes(logits, num_samples, dtype, seed, False)


def shuffle(value: Any, seed: Any = None, name: str | None = None) -> Any:
    """`value` with its first axis in a random order."""
    return keyed.shuffled(value, seed, False)
