"""`tf.while_loop`, and the loops over a tensor's first axis."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from torchtfdata.ops.branching import run_apart
from torchtfdata.ops.creation import convert_to_tensor, zeros
from torchtfdata.ops.joining import stack
from torchtfdata.ops.shaping import identity
from torchtfdata.ops.tensor_array import TensorArray
from torchtfdata.values import draws, nest, ragged_arrays
from torchtfdata.values.call import CURRENT, Call, NotVectorisable, probe_size
from torchtfdata.values.composite import Composite, publish
from torchtfdata.values.convert import as_int, concatenate, convert, is_tensor, placeholder
from torchtfdata.values.deferring import deferrable
from torchtfdata.values.dispatch import op
from torchtfdata.values.dtypes import as_dtype
from torchtfdata.values.errors import InvalidArgumentError, OutOfRangeError
from torchtfdata.values.ragged import RaggedTensor
from torchtfdata.values.shapes import TensorShape
from torchtfdata.values.sparse import SparseTensor
from torchtfdata.values.specs import RaggedTensorSpec, TensorSpec, TypeSpec
from torchtfdata.values.tensor import probed_sizes

# On made-up values a loop might never end.
_PROBED_TURNS = 200


def _turns() -> Callable[..., Any]:
    """A function that runs turn `number` of a loop, with draws of its own even where they are seeded."""
    call = CURRENT.get()
    if call is None:
        return lambda number, function, *args: function(*args)
    call.drawn += 1
    return lambda number, function, *args: run_apart(call, draws.fold(call.path, number), 0, function, *args)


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
    limit = None if maximum_iterations is None else max(as_int(maximum_iterations), 0)
    if probe_size() and (limit is None or limit > _PROBED_TURNS):
        limit = _PROBED_TURNS + probe_size()
    state, turn = _tensors(loop_vars), _turns()

    def step(*values: Any) -> Any:
        return (body(*values),) if cond(*values) else None

    for number in itertools.islice(itertools.count(), limit):
        stepped = turn(number, step, *state)
        if stepped is None:
            break
        state = _repacked(loop_vars, stepped[0])
        if CURRENT.get() is None and type(stepped[0]) in (list, tuple):  # Eager TensorFlow keeps the body's container.
            state = type(stepped[0])(state)
    return _loosened(state, shape_invariants) if probe_size() and shape_invariants is not None else state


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


def _slices(elems: Any, broadcast: bool = False) -> list[Any]:
    """The nests of slices along the first axis. Each leaf of `elems` is a tensor; a list is a nest."""
    leaves = [identity(leaf) for leaf in nest.flatten(elems, lists=True)]
    if not leaves or any(not getattr(leaf, "ndim", 1) for leaf in leaves):
        raise ValueError("elems must hold tensors with at least one axis; convert a list of numbers first")
    rows = [_sparse_rows(leaf) if isinstance(leaf, SparseTensor) else list(leaf) for leaf in leaves]
    counts = set(map(len, rows))
    if len(counts) > 1 and (broadcast or probe_size()):
        count = min(counts) if probe_size() and not broadcast else max(counts)
        rows = [own * count if len(own) == 1 else own[:count] for own in rows]
    if len(set(map(len, rows))) > 1:
        raise ValueError(f"the tensors in elems must be equally long, but have lengths {sorted(counts)}")
    return [nest.pack(elems, row, lists=True) for row in zip(*rows)]


def _sparse_rows(sparse: SparseTensor) -> list[SparseTensor]:
    masks = [sparse.indices[:, 0] == row for row in range(int(sparse.dense_shape[0]))]
    return [SparseTensor(sparse.indices[mask][:, 1:], sparse.values[mask], sparse.dense_shape[1:]) for mask in masks]


@op
def _stacked(values: Sequence[Any], spec: Any) -> Any:
    """One output of a loop. `spec` is its dtype or its spec, if that is known."""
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


def _stacked_nest(structure: Any, results: list[Any], specs: Sequence[Any]) -> Any:
    by_leaf = zip(*[nest.flatten_up_to(structure, result, lists=True) for result in results])
    return nest.pack(structure, [_stacked(values, spec) for values, spec in zip(by_leaf, specs)], lists=True)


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
    leaf = identity(leaf)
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
    rows, turn = _slices(elems), _turns()
    if signature is None:
        signature = nest.map_leaves(_row_spec, elems, lists=True)
    if rows:
        results = [turn(number, fn, row) for number, row in enumerate(rows)]
        return _stacked_nest(signature, results, nest.flatten(signature, lists=True))
    return _of_no_rows(fn, elems, signature)


def _of_no_rows(fn: Callable[[Any], Any], elems: Any, signature: Any) -> Any:
    """An empty result. In a map function it has the inner axes that it has for other elements, as after tracing."""
    call = CURRENT.get()
    leaves = [identity(leaf) for leaf in nest.flatten(elems, lists=True)]
    if call is None or any(isinstance(leaf, Composite) for leaf in leaves):
        return nest.map_leaves(_no_rows, signature, lists=True)
    if call.chunk:
        raise NotVectorisable("tf.map_fn has no rows")
    outputs = []
    for probe in (2, 3):
        token = CURRENT.set(Call(call.path, call.stage_seed, call.global_seed, probe=probe))
        try:
            row = nest.pack(elems, [publish(placeholder(x.dtype, x.shape[1:])) for x in leaves], lists=True)
            outputs.append(nest.flatten_up_to(signature, fn(row), lists=True))
        except Exception:  # The function need not take made-up values; then only the signature is known.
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
    rows, turn = _slices(elems, broadcast=True), _turns()
    results = [turn(number, fn, row) for number, row in enumerate(rows)]
    if not results:
        made_up = nest.map_leaves(lambda x: zeros(identity(x).shape[1:], identity(x).dtype), elems, lists=True)
        return nest.map_leaves(lambda leaf: stack([leaf])[:0], fn(made_up), lists=True)
    return _stacked_nest(results[0], results, [None] * len(nest.flatten(results[0], lists=True)))


def _accumulated(fn: Callable[[Any, Any], Any], rows: list[Any], initializer: Any) -> list[Any]:
    """The starting value, and the value after each further row."""
    if not callable(fn):
        raise TypeError(f"fn must be a function, but is {fn!r:.80}")
    if initializer is None:
        if not rows:
            raise OutOfRangeError("with no initializer, elems must have at least one row")
        initializer, *rows = rows
    states, turn = [_tensors(initializer)], _turns()
    for number, row in enumerate(rows):
        states.append(_repacked(initializer, turn(number, fn, states[-1], row)))
    return states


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
    order = -1 if reverse else 1
    states = _accumulated(fn, _slices(elems)[::order], initializer)
    results = states[initializer is not None :][::order]
    if not results:
        return nest.map_leaves(lambda leaf: stack([leaf])[:0], states[0], lists=True)
    return _stacked_nest(states[0], results, [leaf.dtype for leaf in nest.flatten(states[0], lists=True)])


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
    return _accumulated(fn, _slices(elems), initializer)[-1]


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
    return _accumulated(fn, _slices(elems)[::-1], initializer)[-1]
