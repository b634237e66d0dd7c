"""Working out what a function returns, for `element_spec`.

The function runs on made-up values, with different sizes for the unknown axes each time; an axis
of the result is known if the runs agree. Real elements are used only when that fails.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._pipeline.blocks.blocks import Elements, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream, limit, settled
from torchtfdata._tape.functions import QUIET, UserFunction
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call, probe_size
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import placeholder
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import DatasetSpec, NoneTensorSpec, RaggedTensorSpec, SparseTensorSpec, common_spec

# Small sizes expose slices such as x[:6]; the larger ones serve functions that index further in.
_PROBE_SIZES = ((2, 3), (37, 70))
_FURTHER_SIZES = (1, 41)  # Neighbouring sizes may agree after a stride or a short slice.
_SAMPLES = 8


class _WouldDisturb(BaseException):
    pass


def quiet_spec(stage: Stage) -> Any:
    """The stage's spec, or None if finding it would read data or call a function that has side effects."""
    token = QUIET.set(True)
    try:
        return stage.spec
    except _WouldDisturb:
        return None
    finally:
        QUIET.reset(token)


def holds_ragged(stage: Stage) -> bool:
    """Whether the elements have ragged parts, as far as that can be told quietly."""
    return any(isinstance(spec, RaggedTensorSpec) for spec in nest.flatten(quiet_spec(stage)))


def probe(source: Stage, function: UserFunction, spec_for: Callable[[Any], Any]) -> Any:
    """The spec that `spec_for(element)`, which calls `function`, gives over the elements of `source`."""

    def attempt(size: int, make: Callable[[], Any]) -> Any:
        token = CURRENT.set(Call(size, 0, function.global_seed, probe=size))
        try:
            return spec_for(make())
        finally:
            CURRENT.reset(token)

    if QUIET.get() and not function.pure:
        raise _WouldDisturb
    spec, problem = source.spec, None
    # Within a probe the source may be made up too, and then it has no real elements to tell an unknown rank.
    ranked = _with_some_rank if probe_size() else lambda leaf: leaf

    def element() -> Any:
        return made_up(nest.map_leaves(ranked, spec))

    for sizes in _PROBE_SIZES:
        try:
            found = [attempt(size, element) for size in sizes]
        except Exception as error:
            problem = problem or error
            continue
        if any(leaf.shape.rank and 0 < leaf.shape.count(None) <= 3 for leaf in nest.flatten(spec)):
            for size in _FURTHER_SIZES:
                with contextlib.suppress(Exception):
                    other = attempt(size, element)
                    if _ranks(other) == _ranks(found[0]):  # An axis of size 1 may have been squeezed away.
                        found.append(other)
        return functools.reduce(common_spec, found)
    if QUIET.get():
        raise _WouldDisturb
    found = [attempt(0, lambda real=real: real) for real in samples(source, _SAMPLES)]  # type: ignore[misc]
    if not found:
        raise ValueError(
            f"cannot tell what {function} returns: it has no input, and rejects made-up values"
        ) from problem
    return functools.reduce(common_spec, found)


def _with_some_rank(spec: Any) -> Any:
    return spec.with_shape([None] * (1 + probe_size() % 2)) if spec.shape.rank is None else spec


def _ranks(spec: Any) -> list[int | None]:
    return [leaf.shape.rank for leaf in nest.flatten(spec)]


def samples(stage: Stage, count: int) -> list[Any]:
    """A few elements, read without using up an epoch."""
    ctx, found = stage.trial_context(), []
    try:
        for _, values in settled(limit(stage.open(ctx, 0), count)):
            if isinstance(values, Fault):
                raise values.error
            found += values.elements()
    finally:
        ctx.run.pools.close()
    return found


def made_up(spec: Any) -> Any:
    return nest.map_leaves(_made_up_leaf, spec)


def _made_up_leaf(spec: Any) -> Any:
    if isinstance(spec, NoneTensorSpec):
        return None
    if isinstance(spec, DatasetSpec):
        return spec._of(MadeUp(spec.element_spec, probe_size()))
    sizes = [probe_size() if size is None else size for size in spec.shape]
    if isinstance(spec, SparseTensorSpec):
        indices = list(itertools.islice(itertools.product(*map(range, sizes)), probe_size()))
        places = torch.tensor(indices, dtype=torch.int64).reshape(len(indices), len(sizes))
        return SparseTensor.unchecked(places, placeholder(spec.dtype, [len(indices)]), torch.tensor(sizes))
    value = placeholder(spec.dtype, sizes)
    if not isinstance(spec, RaggedTensorSpec) or not spec.ragged_rank:
        return plain(value)
    value = value.reshape((-1, *sizes[spec.ragged_rank + 1 :]))
    for axis in range(spec.ragged_rank, 0, -1):
        splits = torch.arange(torch.Size(sizes[:axis]).numel() + 1, dtype=spec.row_splits_dtype.torch_dtype)
        value = RaggedTensor.unchecked(value, splits * sizes[axis], spec.shape[axis])
    return value


@dataclasses.dataclass(frozen=True, eq=False)
class MadeUp(Stage):
    """Stands for a dataset inside an element while a function is probed."""

    element_spec: Any
    size: int

    def make_spec(self) -> Any:
        return self.element_spec

    def stream(self, ctx: Context) -> Stream:
        yield Elements([made_up(self.element_spec) for _ in range(self.size)])
