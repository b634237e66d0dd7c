"""`tf.while_loop`, and the loops over a tensor's first axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.creation import convert_to_tensor, zeros
from torchtfdata._ops.arrays.joining import stack
from torchtfdata._ops.arrays.shaping import identity
from torchtfdata._ops.arrays.tensor_array import TensorArray
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call, Escape, probe_size
from torchtfdata._values.chunks import control
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, splits_of
from torchtfdata._values.chunks.control import Turns, TurnsOfChunk
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import by_lengths, flat_rows, require
from torchtfdata._values.composite import Composite, Opaque, plain, publish
from torchtfdata._values.convert import as_int, concatenate, convert, is_tensor, placeholder
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata._values.ragged import arrays as ragged_arrays
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import RaggedTensorSpec, TensorSpec, TypeSpec
from torchtfdata._values.tensor import probed_sizes

# On made-up values a loop might never end.
_PROBED_TURNS = 200


def _tensors(values: Any) -> Any:
    def converted(leaf: Any) -> Any:
        return leaf if leaf is None or isinstance(leaf, TensorArray) or is_tensor(leaf) else convert_to_tensor(leaf)

    return nest.map_leaves(converted, values, lists=True)


@deferrable
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and returns them.

    >>> tf.while_loop(lambda n: n < 100, lambda n: [n * 3], [tf.constant(1.0)])
    [tensor(243.)]
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be functions")
    if not len(loop_vars):
        raise ValueError("loop_vars cannot be empty")
    limit = maximum_iterations
    if probe_size() and (limit is None or as_int(limit) > _PROBED_TURNS):
        limit = _PROBED_TURNS + probe_size()
    containers = [loop_vars]

    def step(count: Any, *values: Any) -> Any:
        if limit is not None and not count < limit:
            return None
        variables = nest.pack(containers[-1], values, lists=True)
        if not cond(*variables):
            return None
        result = body(*variables)
        if CURRENT.get() is None and type(result) in (list, tuple):  # Eager TensorFlow keeps the body's container.
            containers[-1] = type(result)(loop_vars)
        return count if limit is None else count + 1, _repacked(loop_vars, result)

    start = (None if limit is None else convert_to_tensor(0), _tensors(loop_vars))
    state = nest.pack(loop_vars, _repeated(step, start)[1:], lists=True)
    state = type(containers[-1])(state) if containers[-1] is not loop_vars else state
    return _loosened(state, shape_invariants) if probe_size() and shape_invariants is not None else state


def _repeated(step: Callable[..., Any], start: Any) -> list[Any]:
    """The leaves of the last nest that `step(*leaves)` returns before it gives None. Leaves that are None stay so."""
    leaves = nest.flatten(start, lists=True)
    absent = [leaf is None for leaf in leaves]

    def with_absent(values: Any) -> list[Any]:
        coming = iter(values)
        return [None if is_absent else next(coming) for is_absent in absent]

    def on_values(*values: Any) -> list[Any] | None:
        result = step(*with_absent(values))
        return None if result is None else [x for x, no in zip(nest.flatten(result, lists=True), absent) if not no]

    tracer, call = control.enter()
    return with_absent(tracer.repeat(call, on_values, [leaf for leaf in leaves if leaf is not None]))


def _repacked(structure: Any, values: Any) -> Any:
    leaves = nest.flatten(values, lists=True)
    if len(leaves) != len(nest.flatten(structure, lists=True)):
        raise ValueError(f"expected a structure like {nest.sketch(structure, True)}, not {nest.sketch(values, True)}")
    return nest.pack(structure, _tensors(leaves), lists=True)


def _loosened(state: Any, shape_invariants: Any) -> Any:
    """While probing: the loop's variables, with the axes that may change unknown."""
    leaves = nest.flatten(state, lists=True)
    for i, declared in enumerate(nest.flatten_up_to(state, shape_invariants, lists=True)):
        shape = declared.shape if isinstance(declared, TypeSpec) else TensorShape(declared)
        if is_tensor(leaves[i]) and not isinstance(leaves[i], Composite) and shape and None in shape:
            leaves[i] = publish(placeholder(leaves[i].dtype, shape))
    return nest.pack(state, leaves, lists=True)


@op(vmap=False)
def _slices(leaves: list[Any], broadcast: bool) -> tuple[bool, list[Turns]]:
    """Whether there are any slices along the first axis, and those of each tensor."""
    leaves = [identity(leaf) for leaf in leaves]
    if not leaves or any(not getattr(leaf, "ndim", 1) for leaf in leaves):
        raise ValueError("elems must hold tensors with at least one axis; convert a list of numbers first")
    columns = list(map(_column_of_rows, leaves))
    counts = set(map(len, columns))
    if len(counts) > 1 and (broadcast or probe_size()):
        count = min(counts) if probe_size() and not broadcast else max(counts)
        columns = [own.take(np.zeros(count, int)) if len(own) == 1 else own.part(0, count) for own in columns]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"the tensors in elems must be equally long, but have lengths {sorted(counts)}")
    return len(columns[0]) > 0, list(map(Turns, columns))


@chunk_rule(_slices)
def _slices_chunk(leaves: list[Any], broadcast: bool) -> Any:
    parts = [flat_rows(leaf) for leaf in leaves]
    require(all(lengths.all() and np.array_equal(lengths, parts[0][1]) for _, lengths in parts))
    return True, [TurnsOfChunk(Stacked(values), splits_of(lengths)) for values, lengths in parts]


def _column_of_rows(leaf: Any) -> Column:
    if not isinstance(leaf, Composite):
        return Stacked(convert(leaf))
    return Listed(_sparse_rows(leaf) if isinstance(leaf, SparseTensor) else [plain(row) for row in leaf])  # type: ignore[attr-defined]


def _sparse_rows(sparse: SparseTensor) -> list[SparseTensor]:
    masks = [sparse.indices[:, 0] == row for row in range(int(sparse.dense_shape[0]))]
    return [SparseTensor(sparse.indices[mask][:, 1:], sparse.values[mask], sparse.dense_shape[1:]) for mask in masks]


@op(vmap=False)
def _stacked(turns: Turns, spec: Any) -> Any:
    """One output of a loop. `spec` is its dtype or its spec, if that is known."""
    if _is_stacked(turns.column, spec):
        return turns.column.values  # type: ignore[attr-defined]
    values = turns.values()
    first = values[0]
    if isinstance(first, SparseTensor):
        indices = [torch.nn.functional.pad(row.indices, (1, 0), value=i) for i, row in enumerate(values)]
        sizes = torch.stack([convert(row.dense_shape) for row in values]).amax(0).tolist()
        joined = concatenate([convert(row.values) for row in values])
        return SparseTensor(torch.cat(indices), joined, [len(values), *sizes])
    if isinstance(first, RaggedTensor) or isinstance(spec, RaggedTensorSpec):
        splits = spec.row_splits_dtype if isinstance(spec, RaggedTensorSpec) else first.row_splits.dtype
        return ragged_arrays.stack(values).with_row_splits_dtype(splits)
    dtype = None if spec is None else as_dtype(getattr(spec, "dtype", spec))
    parts = [convert(value, hint=dtype) for value in values]
    if dtype is not None and parts[0].dtype != dtype:
        found = as_dtype(parts[0].dtype).name
        raise InvalidArgumentError(f"fn returned {found} where {dtype.name} was expected; set fn_output_signature")
    if probe_size() and isinstance(spec, TypeSpec) and not spec.shape.is_compatible_with(parts[0].shape):
        return placeholder(dtype, [len(parts), *probed_sizes(parts[0].shape, spec.shape)])
    return stack(parts)


def _is_stacked(column: Column, spec: Any) -> bool:
    if type(column) is not Stacked or isinstance(spec, RaggedTensorSpec):
        return False
    return spec is None or as_dtype(getattr(spec, "dtype", spec)) == column.dtype


@chunk_rule(_stacked)
def _stacked_chunk(turns: Any, spec: Any) -> Column:
    require(type(turns) is TurnsOfChunk and _is_stacked(turns.column, spec))
    return by_lengths(turns.column.values, np.diff(turns.splits))


def _mapped(fn: Callable[[Any], Any], elems: Any, inputs: list[Turns], signature: Any) -> Any:
    """`fn` of each turn's slices, stacked. Without a `signature`, the results have the structure that `fn` gives."""
    specs = None if signature is None else nest.flatten(signature, lists=True)

    def turn(*row: Any) -> list[Any]:
        result = fn(nest.pack(elems, row, lists=True))
        if specs is None:
            found.structure = nest.map_leaves(lambda _: None, result, lists=True)
            return _tensors(nest.flatten(result, lists=True))
        leaves = zip(nest.flatten_up_to(signature, result, lists=True), specs)
        hinted = [(leaf, getattr(spec, "dtype", spec)) for leaf, spec in leaves]
        return [leaf if is_tensor(leaf) else convert_to_tensor(leaf, dtype_hint=hint) for leaf, hint in hinted]

    found = _Found()
    tracer, call = control.enter()
    outputs = tracer.each(call, turn, inputs)
    stacked = [_stacked(turns, spec) for turns, spec in zip(outputs, specs or [None] * len(outputs))]
    return nest.pack(found.structure if specs is None else signature, stacked, lists=True)


class _Found(Opaque):
    """A note that a loop's body leaves for the loop, which is no effect of the user's."""

    structure: Any


def _no_rows(spec: Any) -> Any:
    sizes = [size or 0 for size in spec.shape] if isinstance(spec, TypeSpec) and spec.shape else []
    dtype = getattr(spec, "dtype", spec)
    if not isinstance(spec, RaggedTensorSpec):
        return zeros([0, *sizes], dtype)
    empty = zeros([0, *sizes[spec.ragged_rank + 1 :]], dtype)
    for _ in range(spec.ragged_rank + 1):
        empty = RaggedTensor.unchecked(empty, zeros([1], spec.row_splits_dtype))
    return empty


def _row_spec(leaf: Any) -> Any:
    leaf = leaf if is_tensor(leaf) else identity(leaf)
    if isinstance(leaf, RaggedTensor):
        return RaggedTensorSpec(None, leaf.dtype, leaf.ragged_rank - 1, leaf.row_splits.dtype)
    return leaf.dtype


@deferrable
def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """`fn` of each slice of `elems` along the first axis, stacked.

    `fn_output_signature`, a nest of dtypes or specs, is needed when the results are not like the slices.

    >>> tf.map_fn(tf.reduce_sum, tf.ones([2, 3]))
    tensor([3., 3.])
    """
    if not callable(fn):
        raise TypeError(f"fn must be a function, but is {fn!r:.80}")
    signature = dtype if fn_output_signature is None else fn_output_signature
    has_rows, inputs = _slices(nest.flatten(elems, lists=True), False)
    if signature is None:
        signature = nest.map_leaves(_row_spec, elems, lists=True)
    if has_rows:
        return _mapped(fn, elems, inputs, signature)
    control.enter()
    return _of_no_rows(fn, elems, signature)


def _of_no_rows(fn: Callable[[Any], Any], elems: Any, signature: Any) -> Any:
    """An empty result. In a map function it has the inner axes that it has for other elements, as after tracing."""
    call = CURRENT.get()
    leaves = [identity(leaf) for leaf in nest.flatten(elems, lists=True)]
    if call is None or any(isinstance(leaf, Composite) for leaf in leaves):
        return nest.map_leaves(_no_rows, signature, lists=True)
    rows = [TensorSpec(tuple(map(int, leaf.shape[1:])), leaf.dtype) for leaf in leaves]
    outputs = []
    for probe in (2, 3):
        token = CURRENT.set(Call(0, call.stage_seed, call.global_seed, probe=probe))
        try:
            row = nest.pack(elems, [publish(placeholder(x.dtype, x.shape)) for x in rows], lists=True)
            outputs.append(nest.flatten_up_to(signature, fn(row), lists=True))
        except (Exception, Escape):  # The function need not take made-up values; then only the signature is known.
            return nest.map_leaves(_no_rows, signature, lists=True)
        finally:
            CURRENT.reset(token)
    specs = nest.flatten(signature, lists=True)
    for i, pair in enumerate(zip(*outputs)):
        if not isinstance(specs[i], TypeSpec) and not isinstance(pair[0], Composite):
            first, second = (TensorShape(convert(value).shape) for value in pair)
            specs[i] = TensorSpec(first.most_specific_compatible_shape(second), specs[i])
    return nest.pack(signature, map(_no_rows, specs), lists=True)


@deferrable
def vectorized_map(fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """`map_fn` with no signature to give. A tensor of length 1 is repeated to match the others."""
    has_rows, inputs = _slices(nest.flatten(elems, lists=True), True)
    if has_rows:
        return _mapped(fn, elems, inputs, None)
    control.enter()
    made_up = nest.map_leaves(lambda x: zeros(identity(x).shape[1:], identity(x).dtype), elems, lists=True)
    return nest.map_leaves(lambda leaf: stack([leaf])[:0], fn(made_up), lists=True)


@op(vmap=False)
def _slice_at(inputs: list[Turns], done: Any, backwards: bool) -> list[Any]:
    """The slices that come after `done` others."""
    at = len(inputs[0].column) - 1 - as_int(done) if backwards else as_int(done)
    return [turns.column.part(at, at + 1).rows()[0] for turns in inputs]


@op(vmap=False)
def _count(turns: Turns) -> Any:
    return convert(len(turns.column))


@op(vmap=False)
def _with_turn(turns: Turns | None, value: Any, first: bool) -> Turns:
    values = [] if turns is None else turns.column.rows()
    return Turns(Listed([value, *values] if first else [*values, value]))


def _accumulated(fn: Callable[[Any, Any], Any], elems: Any, initializer: Any, backwards: bool, keeps_all: bool) -> Any:
    """The last running value; or all those that follow from a slice, stacked in the order of the slices."""
    if not callable(fn):
        raise TypeError(f"fn must be a function, but is {fn!r:.80}")
    has_rows, inputs = _slices(nest.flatten(elems, lists=True), False)
    if initializer is None and not has_rows:
        raise OutOfRangeError("with no initializer, elems must have at least one row")
    done, count = convert_to_tensor(int(initializer is None)), _count(inputs[0])
    first = (
        nest.pack(elems, _slice_at(inputs, 0, backwards), lists=True) if initializer is None else _tensors(initializer)
    )
    leaves = nest.flatten(first, lists=True)
    kept = [_with_turn(None, leaf, True) if initializer is None else Turns(Listed([])) for leaf in leaves] * keeps_all

    def step(done: Any, *values: Any) -> Any:
        if not done < count:
            return None
        row = nest.pack(elems, _slice_at(inputs, done, backwards), lists=True)
        state = nest.flatten(_repacked(first, fn(nest.pack(first, values, lists=True), row)), lists=True)
        return done + 1, state, [_with_turn(*pair, backwards) for pair in zip(values[len(state) :], state)]

    values = _repeated(step, (done, leaves, kept))[1:]
    if keeps_all and has_rows:
        values = [_stacked(turns, leaf.dtype) for turns, leaf in zip(values[len(leaves) :], leaves)]
    return nest.pack(first, values if has_rows or not keeps_all else [stack([x])[:0] for x in leaves], lists=True)


@deferrable
def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every running value of `fn(value, slice)` over the first axis of `elems`, stacked.

    >>> tf.scan(lambda total, x: total + x, tf.constant([1.0, 2.0, 4.0]), reverse=True)
    tensor([7., 6., 4.])
    """
    return _accumulated(fn, elems, initializer, reverse, True)


@deferrable
def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The last running value of `fn(value, slice)`, from the first slice of `elems` to the last."""
    return _accumulated(fn, elems, initializer, False, False)


@deferrable
def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """`foldl` from the last slice to the first."""
    return _accumulated(fn, elems, initializer, True, False)
