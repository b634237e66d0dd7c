"""The forms that a batch can take: dense, padded, ragged and sparse."""

from __future__ import annotations

import dataclasses
from typing import Any, ClassVar

from torchtfdata._pipeline.blocks import stacking
from torchtfdata._pipeline.blocks.batches import Combiner
from torchtfdata._pipeline.blocks.blocks import Columns, Computed, Elements
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.stages.mapping import Producing
from torchtfdata._values import dtypes, nest
from torchtfdata._values.chunks.columns import Column, Stacked
from torchtfdata._values.convert import as_int
from torchtfdata._values.processes import cached_property
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec


class BatchForm:
    title: ClassVar[str]

    def spec(self, element_spec: Any, size: int | None) -> Any:
        raise NotImplementedError

    def combiner(self, source: Stage) -> Combiner:
        """What makes batches from the elements of `source`."""
        raise NotImplementedError


class Dense(BatchForm):
    title = "Batch"

    def spec(self, element_spec: Any, size: int | None) -> Any:
        return nest.map_leaves(lambda spec: spec._batch(size), element_spec)

    def combiner(self, source: Stage) -> Combiner:
        return _STACKING if isinstance(source, Producing) else _BySpec(source, self)


@dataclasses.dataclass(frozen=True)
class Ragged(BatchForm):
    """Dense leaves whose shape is not fully known become ragged."""

    splits_dtype: dtypes.DType

    title = "RaggedBatch"

    def as_ragged(self, spec: Any) -> Any:
        if not isinstance(spec, TensorSpec) or spec.shape.rank is None or spec.shape.is_fully_defined():
            return spec
        last_unknown = max(axis for axis, size in enumerate(spec.shape) if size is None)
        return RaggedTensorSpec(spec.shape, spec.dtype, last_unknown, self.splits_dtype)

    def spec(self, element_spec: Any, size: int | None) -> Any:
        return Dense().spec(nest.map_leaves(self.as_ragged, element_spec), size)

    def combiner(self, source: Stage) -> Combiner:
        return _BySpec(source, self)


class _Stacking(Combiner):
    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        return stacking.stacked(column)

    def combine_evenly(self, values: Columns, batches: int) -> Computed | None:
        columns: Any = values.columns
        if not all(isinstance(column, Stacked) for column in columns):
            return None
        rows = (batches, len(values) // batches)
        grouped = [Stacked(stacking.compact(c.values).reshape((*rows, *c.values.shape[1:]))) for c in columns]
        return Columns(values.structure, grouped, batches)


_STACKING = _Stacking()  # Batches that share it, such as those of an interleave's datasets, are computed together.


class _BySpec(_Stacking):
    """Stacks, except where the spec says that rows are ragged."""

    def __init__(self, source: Stage, form: Dense | Ragged) -> None:
        self.source = source
        self.form = form

    @cached_property
    def specs(self) -> list[Any] | None:
        """None if there is no need to work out the spec, which may call the user's functions."""
        if isinstance(self.form, Ragged):
            return [self.form.as_ragged(spec) for spec in nest.flatten(self.source.spec)]
        if not self.source.has_ragged_rows:
            return None
        specs = nest.flatten(self.source.spec)
        return specs if any(isinstance(spec, RaggedTensorSpec) for spec in specs) else None

    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        spec = self.specs[leaf] if self.specs else None
        if isinstance(spec, RaggedTensorSpec):
            sizes = spec.shape[: spec.ragged_rank + 1] if spec.shape.rank else (None,)
            return stacking.ragged(column, spec.row_splits_dtype.torch_dtype, sizes)
        return stacking.stacked(column)

    def combine_evenly(self, values: Columns, batches: int) -> Computed | None:
        together = None if isinstance(self.form, Ragged) else super().combine_evenly(values, batches)
        return None if together is None or self.specs else together


@dataclasses.dataclass(frozen=True, eq=False)
class Padded(BatchForm, Combiner):
    """`shapes` and `values` follow the element's structure. One value may also stand for all."""

    shapes: Any
    values: Any

    title = "PaddedBatch"

    def _targets(self, structure: Any) -> list[Any]:
        if self.shapes is None:
            return [None] * len(nest.flatten(structure))
        return [_target(shape) for shape in nest.flatten_up_to(structure, self.shapes)]

    def _paddings(self, structure: Any) -> list[Any]:
        if nest.is_nested(self.values, lists=nest.is_nested(structure)):
            return nest.flatten_up_to(structure, self.values)
        return [self.values] * len(nest.flatten(structure))

    def spec(self, element_spec: Any, size: int | None) -> Any:
        specs = []
        leaves = zip(nest.flatten(element_spec), self._targets(element_spec), self._paddings(element_spec))
        for spec, target, padding in leaves:
            if not isinstance(spec, TensorSpec):
                raise TypeError(f"padded_batch takes dense tensors, but got {spec}; use batch")
            if target is None and spec.shape.rank is None:
                raise ValueError("padded_batch needs padded_shapes for elements of unknown rank")
            if target is not None and spec.shape.rank is not None and not _fits(spec.shape, target):
                raise ValueError(f"elements of shape {spec.shape} cannot be padded to {TensorShape(target)}")
            stacking.filler_for(padding, spec.dtype)
            specs.append(TensorSpec([size, *(spec.shape if target is None else target)], spec.dtype))
        return nest.pack(element_spec, specs)

    def with_open_axes(self, element_spec: Any, size: int) -> Padded:
        """The form that pads to `size` every axis that this one pads to the longest."""
        batch = nest.flatten(self.spec(element_spec, None))
        shapes = [[size if known is None else known for known in spec.shape[1:]] for spec in batch]
        return Padded(nest.pack(element_spec, shapes), self.values)

    def combiner(self, source: Stage) -> Combiner:
        return self

    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        target = None if self.shapes is None else self._targets(structure)[leaf]
        return stacking.padded(column, target, None if self.values is None else self._paddings(structure)[leaf])

    def combine_evenly(self, values: Columns, batches: int) -> Computed | None:
        try:
            leaves = zip(values.columns, self._targets(values.structure), self._paddings(values.structure))
            padded = [stacking.padded_evenly(column, batches, target, padding) for column, target, padding in leaves]
        except Exception:  # Batch by batch, the error takes the place of the one at fault.
            return None
        return Elements([nest.pack(values.structure, batch) for batch in zip(*padded)]) if padded else None


def _target(shape: Any) -> list[int | None] | None:
    if shape is None or (isinstance(shape, TensorShape) and shape.rank is None):
        raise ValueError("a padded shape must have a known rank; use None or -1 for an axis of any size")
    sizes = shape.tolist() if hasattr(shape, "tolist") else shape
    sizes = sizes if isinstance(sizes, (list, tuple)) else [sizes]
    return [None if size is None or as_int(size) < 0 else as_int(size) for size in sizes]


def _fits(shape: TensorShape, target: list[int | None]) -> bool:
    return len(shape) == len(target) and all(a is None or b is None or a <= b for a, b in zip(shape, target))


@dataclasses.dataclass(frozen=True, eq=False)
class Sparse(BatchForm, Combiner):
    row_shape: tuple[int, ...]

    title = "SparseBatch"

    def spec(self, element_spec: Any, size: int | None) -> Any:
        if not isinstance(element_spec, TensorSpec):
            raise TypeError(f"sparse_batch takes elements that are one dense tensor, but got {element_spec}")
        return SparseTensorSpec([None, *(None if size < 0 else size for size in self.row_shape)], element_spec.dtype)

    def combiner(self, source: Stage) -> Combiner:
        return self

    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        if nest.is_nested(structure):
            raise TypeError("sparse_batch takes elements that are one dense tensor")
        return stacking.sparse(column, self.row_shape)
