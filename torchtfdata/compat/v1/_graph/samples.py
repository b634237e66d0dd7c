"""Made-up values, which tell a node's structure, dtypes and static shapes without running it.

Each node is probed once for each of a few sizes, which unknown axes take. An axis is known if the probes agree.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._pipeline.blocks import probing
from torchtfdata._values import nest
from torchtfdata._values.call import Call, probe_size
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.composite import plain, publish
from torchtfdata._values.convert import convert
from torchtfdata._values.specs import TensorSpec, common_spec, type_spec_from_value
from torchtfdata.compat.v1._graph.graphs import running

# Each size, with the rank that a value of unknown rank has there. 1 broadcasts, 3 is a picture's channels, 8 and 24
# can be split, and there are two scalars so that a batch size does not pass for known.
_RANKS = {2: 0, 3: 3, 8: 1, 24: 0, 1: 4}
SIZES = tuple(_RANKS)
_KEPT_WHOLE = 4096


def probe(size: int) -> contextlib.AbstractContextManager[None]:
    return running(Call(size, 0, None, probe=size))


def made_up(spec: Any) -> Any:
    """The running probe's value for a nest of specs."""

    def ranked(leaf: Any) -> Any:
        return leaf.with_shape([None] * _RANKS.get(probe_size(), 1)) if leaf.shape.rank is None else leaf

    return nest.map_leaves(lambda leaf: shrunk(publish(probing.made_up(ranked(leaf)))), spec)


def shrunk(value: Any) -> Any:
    """A large tensor as one repeated entry, which takes no memory. Small ones stay, as they may be shapes."""
    if isinstance(value, torch.Tensor) and value.numel() > _KEPT_WHOLE:
        return publish(convert(value)[(0,) * value.ndim].clone().expand(value.size()))
    return value


def stands_for(sample: Any, value: Any) -> bool:
    """Whether a value is a tensor that would give this sample, but for the entries of a large one."""
    if not (isinstance(sample, torch.Tensor) and isinstance(value, torch.Tensor)):
        return False
    if sample is value:
        return True
    sample, value = plain(sample), plain(value)
    is_alike = (sample.dtype, sample.shape, sample.device) == (value.dtype, value.shape, value.device)
    return is_alike and (sample.numel() > _KEPT_WHOLE or torch.equal(sample, value))


def need_no_more(results: dict[int, Any], inputs: list[dict[int, Any]]) -> bool:
    """Whether probes are costly, as a result is large, and tell nothing new, as no shape varies."""

    def sizes(value: Any) -> list[torch.Size | None]:
        return [leaf.size() if isinstance(leaf, torch.Tensor) else None for leaf in nest.flatten(value, lists=True)]

    def are_alike(values: dict[int, Any]) -> bool:
        found = {tuple(sizes(value)) for value in values.values()}
        return len(found) == 1 and None not in found.pop()

    is_large = any(size and size.numel() > _KEPT_WHOLE for size in sizes(results))
    return is_large and are_alike(results) and all(len(each) == len(SIZES) and are_alike(each) for each in inputs)


def spec_of(samples: dict[int, Any]) -> Any:
    """What the samples of one value agree on."""
    if all(isinstance(sample, torch.Tensor) for sample in samples.values()) and len(samples) > 1:
        kinds = {(sample.dtype, sample.size()) for sample in samples.values()}
        if len(kinds) == 1:
            return type_spec_from_value(next(iter(samples.values())))
    specs, problem = {}, None
    for size, sample in samples.items():
        try:
            with probe(size):
                specs[size] = type_spec_from_value(sample)
        except Exception as error:  # A dataset calls its functions only now.
            problem = error
    if problem and not specs:
        raise problem
    (size, first), *others = specs.items()
    if not others and isinstance(first, TensorSpec):
        return first.with_shape([None if found == size else found for found in first.shape])
    return functools.reduce(common_spec, specs.values())


def unless_probing(function: Callable[..., Any], spec: Any) -> Callable[..., Any]:
    """`function`, which probes do not call, as it reads or changes something: they get values made up for `spec`."""
    sample = functools.cache(lambda size: spec and made_up(spec))

    @functools.wraps(function, updated=())
    @has_effects  # Before it is wrapped, or `function` itself would be marked.
    def call(*args: Any, **kwargs: Any) -> Any:
        return sample(probe_size()) if probe_size() else function(*args, **kwargs)

    return call
