"""`tf.keras.random`.

A `seed` is None, for new values at each call; a `SeedGenerator`, for a sequence that can be repeated; or an integer,
which as in Keras gives the same values at every call, and so for every element.
"""

from __future__ import annotations

import collections
import operator
import weakref
from typing import Any

from torchtfdata import math
from torchtfdata._ops import arrays as ops
from torchtfdata._ops.random import distributions, keyed, samplers
from torchtfdata._values import draws
from torchtfdata._values.call import CURRENT, Call
from torchtfdata.keras.layers.randomness import log_gamma
from torchtfdata.keras.ops._core import shape as shape_of
from torchtfdata.keras.ops._promotion import dtype_for, tensor

__all__ = [
    "SeedGenerator", "beta", "binomial", "categorical", "dropout", "gamma", "normal", "randint", "shuffle",
    "truncated_normal", "uniform",
]  # fmt: skip

# How often each generator has drawn in a call of a map function.
_drawn: weakref.WeakKeyDictionary[Call, collections.Counter[SeedGenerator]] = weakref.WeakKeyDictionary()


class SeedGenerator:
    """Each draw with it gives new values. In a map function they depend on the element, as a seeded layer's do.

    >>> first, second = (tf.keras.random.SeedGenerator(7) for _ in range(2))
    >>> uniform = tf.keras.random.uniform
    >>> bool(uniform((), seed=first) == uniform((), seed=second) != uniform((), seed=first))
    True
    """

    def __init__(self, seed: int | None = None, name: str | None = None) -> None:
        self.seed, self.name = None if seed is None else operator.index(seed), name
        self._calls = 0

    def _next(self) -> tuple[Any, bool]:
        call = CURRENT.get()
        if self.seed is None:
            return None, False
        if call is None:
            self._calls += 1
            return [self.seed, self._calls - 1], True
        counts = _drawn.setdefault(call, collections.Counter())
        counts[self] += 1
        return draws.fold(draws.fold(self.seed, call.branch), counts[self]), False


def _source(seed: Any) -> tuple[Any, bool]:
    """The seed for a `tf.random` function, and whether that is a stateless one."""
    if isinstance(seed, SeedGenerator):
        return seed._next()
    return (None, False) if seed is None else ([operator.index(seed), 0], True)


def uniform(shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    dtype = dtype_for(dtype)
    if not dtype.is_floating:
        raise ValueError(f"uniform gives floats, not {dtype.name}; use randint")
    return distributions.uniform(shape, tensor(minval, dtype), tensor(maxval, dtype), dtype, *_source(seed))


def randint(shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Any:
    if not dtype_for(dtype).is_integer:
        raise ValueError(f"randint gives integers, not {dtype}; use uniform")
    bounds = tensor(minval, "int64"), tensor(maxval, "int64")
    return tensor(distributions.uniform(shape, *bounds, "int64", *_source(seed)), dtype)


def normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return distributions.normal(shape, mean, stddev, dtype_for(dtype), *_source(seed))


def truncated_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None) -> Any:
    return distributions.truncated_normal(shape, mean, stddev, dtype_for(dtype), *_source(seed))


def gamma(shape: Any, alpha: Any, dtype: Any = None, seed: Any = None) -> Any:
    return keyed.sample(samplers.gamma, *_source(seed), shape, dtype_for(dtype), tensor(alpha, "float64"), 1)


def _beta(key: draws.Key, sizes: Any, dtype: Any, *parameters: Any) -> Any:
    first, second = (log_gamma(draws.fold(key, number), sizes, each) for number, each in enumerate(parameters))
    return (first - second).sigmoid().to(dtype)


def beta(shape: Any, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Any:
    return keyed.sample(
        _beta, *_source(seed), shape, dtype_for(dtype), tensor(alpha, "float64"), tensor(beta, "float64")
    )


def binomial(shape: Any, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None) -> Any:
    return keyed.sample(
        samplers.binomial, *_source(seed), shape, dtype_for(dtype), tensor(counts), tensor(probabilities)
    )


def categorical(logits: Any, num_samples: Any, dtype: Any = "int32", seed: Any = None) -> Any:
    return tensor(keyed.classes(logits, num_samples, None, *_source(seed)), dtype)


def shuffle(x: Any, axis: int = 0, seed: Any = None) -> Any:
    return ops.gather(x, keyed.shuffled(ops.range(ops.shape(x)[axis]), *_source(seed)), axis=axis)


def dropout(inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None) -> Any:
    sizes = shape_of(inputs)
    if noise_shape is not None:
        sizes = tuple(full if size is None else size for size, full in zip(noise_shape, sizes[-len(noise_shape) :]))
    scaled = math.divide_no_nan(inputs, tensor(1 - rate, tensor(inputs).dtype))
    return ops.where(uniform(sizes, seed=seed) >= rate, scaled, ops.zeros_like(scaled))
