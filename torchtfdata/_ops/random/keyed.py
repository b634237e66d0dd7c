"""The operations behind both the stateful and the stateless functions, which differ only in their keys."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check, if_rejected, sizes_of
from torchtfdata._ops.arrays.creation import declared_sizes
from torchtfdata._ops.random import samplers
from torchtfdata._values import draws, dtypes
from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.columns import Column, Stacked, spans, take_rows
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import (
    by_lengths,
    flat_rows,
    leading_sizes,
    require,
    runs,
    stacked,
    varies,
)
from torchtfdata._values.convert import convert, placeholder
from torchtfdata._values.devices import together
from torchtfdata._values.dtypes import as_dtype, torch_dtype

# Drawing the longest element's length for every element pays only while little of it is thrown away.
_MOST_WASTE = 16


def seed_pair(seed: Any) -> torch.Tensor:
    """The `seed` argument of a stateless function."""
    pair = convert(seed)
    check(as_dtype(pair.dtype).is_integer, "a seed must hold integers, but holds {}", as_dtype(pair.dtype).name)
    check(pair.shape == (2,), "a seed must have the shape [2], but has {}", list(pair.shape))
    return pair


def key_for(seed: Any, stateless: bool) -> int:
    call = CURRENT.get()
    if call is not None and call.probe:  # The same key in every probe, from which the samplers make different values.
        call.drawn += 1
        return draws.fold(call.stage_seed, call.drawn)
    return draws.stateless_key(*seed_pair(seed).tolist()) if stateless else draws.next_key(seed)


def keys_for(seed: Any, stateless: bool) -> np.ndarray:
    """For chunk rules: each element's `key_for`."""
    if not stateless:
        require(not varies(seed))
        return draws.next_keys(seed)
    pairs = stacked(seed)
    require(as_dtype(pairs.dtype).is_integer and pairs.shape[1:] == (2,))
    return draws.stateless_key(*pairs.cpu().numpy().T)


@op(vmap=False)
def sample(
    sampler: Callable[..., torch.Tensor], seed: Any, stateless: bool, shape: Any, dtype: Any, *parameters: Any
) -> Any:
    """A tensor of `shape` from one of the `samplers`. The parameters are tensors, or Python numbers."""
    given = [item if type(item) in (int, float) else convert(item) for item in parameters]
    return sampler(key_for(seed, stateless), sizes_of(shape), torch_dtype(dtype), *together(*given))


@chunk_rule(sample)
def _sample_chunk(sampler: Any, seed: Any, stateless: bool, shape: Any, dtype: Any, *parameters: Any) -> Column:
    lengths = None
    if varies(shape):
        lengths, inner = leading_sizes(shape)
        sizes = [int(lengths.max()), *inner]
        require(sizes[0] <= _MOST_WASTE * (lengths.mean() + 1))
    else:
        sizes = sizes_of(shape)

    def aligned(parameter: Any) -> Any:
        if type(parameter) in (int, float):
            return parameter
        values = stacked(parameter) if varies(parameter) else convert(parameter)[None]
        require(values.ndim <= len(sizes) + (lengths is None))
        return values.reshape(len(values), *[1] * (len(sizes) + 1 - values.ndim), *values.shape[1:])

    drawn = sampler(keys_for(seed, stateless), sizes, torch_dtype(dtype), *together(*map(aligned, parameters)))
    if lengths is None:
        return Stacked(drawn)
    return runs(drawn.flatten(0, 1), np.arange(len(lengths)) * sizes[0], lengths)


@if_rejected(sample)
def _sample_made_up(sampler: Any, seed: Any, stateless: bool, shape: Any, dtype: Any, *parameters: Any) -> Any:
    return placeholder(dtype, declared_sizes(shape))


@op(vmap=False)
def shuffled(value: Any, seed: Any, stateless: bool) -> Any:
    value, key = convert(value), key_for(seed, stateless)
    if not value.ndim:
        return value
    return take_rows(value, draws.bits(key, [len(value)]).numpy().argsort())  # One key's bits never tie.


@chunk_rule(shuffled)
def _shuffled_chunk(value: Any, seed: Any, stateless: bool) -> Column:
    values, lengths = flat_rows(value)
    keys, count = keys_for(seed, stateless), len(lengths)
    if (lengths == lengths[0]).all():
        order = (draws.bits(keys, [int(lengths[0])]).numpy().argsort() + np.arange(count)[:, None] * lengths[0]).ravel()
    else:
        owners = np.arange(count, dtype=np.min_scalar_type(count)).repeat(lengths)  # Narrow ones get a radix sort.
        order = draws.fold(keys.repeat(lengths), spans(np.zeros_like(lengths), lengths)).view(np.int64).argsort()
        order = order[owners[order].argsort(kind="stable")]
    return by_lengths(take_rows(values, order), lengths)


def _checked_logits(logits: Any, rank: int, count: Any, dtype: Any) -> tuple[torch.Tensor, int, torch.dtype]:
    dtype = dtypes.int64 if dtype is None else as_dtype(dtype)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"dtype must be int32 or int64, but is {dtype.name}")
    check(logits.ndim == rank, "logits must be a matrix, but have the shape {}", list(logits.shape))
    return logits, sizes_of(count)[0], dtype.torch_dtype


@op(vmap=False)
def classes(logits: Any, num_samples: Any, dtype: Any, seed: Any, stateless: bool) -> Any:
    logits, count, dtype = _checked_logits(convert(logits), 2, num_samples, dtype)
    return samplers.categorical(key_for(seed, stateless), logits, count).to(dtype)


@chunk_rule(classes)
def _classes_chunk(logits: Any, num_samples: Any, dtype: Any, seed: Any, stateless: bool) -> Column:
    require(not varies(num_samples))
    logits, count, dtype = _checked_logits(stacked(logits), 3, num_samples, dtype)
    return Stacked(samplers.categorical(keys_for(seed, stateless), logits, count).to(dtype))
