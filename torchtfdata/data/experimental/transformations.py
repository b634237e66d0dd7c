"""Functions whose results are for `Dataset.apply`. Most are the older spellings of methods."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.prefetching import ToDevice
from torchtfdata._pipeline.stages.reducing import GroupByReducer
from torchtfdata._pipeline.stages.v1_interleaving import ParallelInterleave
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import dtypes, nest
from torchtfdata._values.convert import as_int
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.specs import TensorSpec
from torchtfdata._values.strings import StringArray
from torchtfdata.data.arguments import device_argument
from torchtfdata.data.dataset import Dataset

Transformation = Callable[[Dataset], Dataset]


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """`Dataset.assert_cardinality`."""
    return lambda dataset: dataset.assert_cardinality(expected_cardinality)


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """`Dataset.bucket_by_sequence_length`."""
    buckets = element_length_func, bucket_boundaries, bucket_batch_sizes
    padding = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding
    return lambda dataset: dataset.bucket_by_sequence_length(*buckets, *padding, drop_remainder)


def copy_to_device(target_device: Any, source_device: Any = "/cpu:0") -> Transformation:
    """`Dataset.to`. Tensors are copied from wherever they are."""
    return lambda dataset: dataset.to(target_device)


def prefetch_to_device(device: Any, buffer_size: Any = None) -> Transformation:
    """`Dataset.to`, with `buffer_size` elements copied ahead."""
    if buffer_size is None or as_int(buffer_size) == AUTOTUNE:
        return copy_to_device(device)
    if as_int(buffer_size) < 0:
        raise InvalidArgumentError(f"buffer_size must be AUTOTUNE or at least 0, but is {buffer_size}")
    ahead = max(as_int(buffer_size), 1)
    return lambda dataset: dataset._same_elements(ToDevice(dataset._stage, device_argument(device), ahead))


def dense_to_ragged_batch(
    batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64
) -> Transformation:
    """`Dataset.ragged_batch`."""
    return lambda dataset: dataset.ragged_batch(batch_size, drop_remainder, row_splits_dtype)


def dense_to_sparse_batch(batch_size: Any, row_shape: Any) -> Transformation:
    """`Dataset.sparse_batch`."""
    return lambda dataset: dataset.sparse_batch(batch_size, row_shape)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


class Reducer:
    """How `group_by_reducer` folds: `init_func(key)`, then `reduce_func(state, element)`, then `finalize_func`."""

    def __init__(
        self, init_func: Callable[..., Any], reduce_func: Callable[..., Any], finalize_func: Callable[..., Any]
    ) -> None:
        self._functions = init_func, reduce_func, finalize_func

    init_func = property(lambda self: self._functions[0])
    reduce_func = property(lambda self: self._functions[1])
    finalize_func = property(lambda self: self._functions[2])


def group_by_reducer(key_func: Callable[..., Any], reducer: Reducer) -> Transformation:
    """Folds the elements of each integer key into one. The results come at the end, in the order of their keys.

    >>> total = tf.data.experimental.Reducer(lambda key: np.int64(0), lambda state, x: state + x, lambda state: state)
    >>> [int(x) for x in tf.data.Dataset.range(6).apply(tf.data.experimental.group_by_reducer(lambda x: x % 2, total))]
    [6, 9]
    """

    def transform(dataset: Dataset) -> Dataset:
        functions = key_func, reducer.init_func, reducer.reduce_func, reducer.finalize_func
        key, begin, step, finish = (UserFunction(function, "group_by_reducer") for function in functions)
        return Dataset(GroupByReducer(dataset._stage, key, Seed(), begin, step, finish))

    return transform


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[[Any, Dataset], Dataset],
    window_size: Any = None,
    window_size_func: Callable[[Any], Any] | None = None,
) -> Transformation:
    """`Dataset.group_by_window`."""
    return lambda dataset: dataset.group_by_window(key_func, reduce_func, window_size, window_size_func)


def ignore_errors(log_warning: bool = False) -> Transformation:
    """`Dataset.ignore_errors`."""
    return lambda dataset: dataset.ignore_errors(log_warning)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """`map`, then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("give map_and_batch num_parallel_batches or num_parallel_calls, but not both")
    calls = (
        AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    )  # A thread for each element would be too many.
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def _zeros(spec: Any) -> Any:
    if not isinstance(spec, TensorSpec) or not spec.shape.is_fully_defined():
        raise ValueError(f"pad_to_cardinality needs dense tensors of known shape, but an element holds {spec}")
    shape = spec.shape.as_list()
    return StringArray.full(shape) if spec.dtype is dtypes.string else torch.zeros(shape, dtype=spec.dtype.torch_dtype)


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Appends dicts of zeros up to a length. A boolean at `mask_key` tells the real elements from them.

    >>> ds = tf.data.Dataset.from_tensor_slices({"x": [7]}).apply(tf.data.experimental.pad_to_cardinality(2))
    >>> [(int(row["x"]), bool(row["valid"])) for row in ds]
    [(7, True), (0, False)]
    """

    def transform(dataset: Dataset) -> Dataset:
        size, wanted = dataset._stage.cardinality, as_int(cardinality)
        if not isinstance(dataset.element_spec, Mapping):
            raise ValueError(f"pad_to_cardinality needs elements that are dicts, but they are {dataset.element_spec}")
        if size < 0:
            raise ValueError("pad_to_cardinality needs a known, finite length; assert_cardinality declares one")
        if size > wanted:
            raise ValueError(f"{size} elements cannot be padded to {wanted}")
        filler = Dataset.from_tensors({**nest.map_leaves(_zeros, dataset.element_spec), mask_key: False})
        return dataset.map(lambda row: {**row, mask_key: True}).concatenate(filler.repeat(wanted - size))

    return transform


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool | None = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """A parallel `Dataset.interleave`, but for the order of the last blocks. `sloppy` is `deterministic=False`."""
    deterministic = None if sloppy is None else not sloppy

    def transform(dataset: Dataset) -> Dataset:
        usual = dataset.interleave(map_func, cycle_length, block_length, cycle_length, deterministic)
        if as_int(block_length) == 1:
            return usual
        stage = usual._stage
        return Dataset(
            ParallelInterleave(**{field.name: getattr(stage, field.name) for field in dataclasses.fields(stage)})
        )

    return transform


def rejection_resample(
    class_func: Callable[..., Any], target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """`Dataset.rejection_resample`."""
    return lambda dataset: dataset.rejection_resample(class_func, target_dist, initial_dist, seed)


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    """`Dataset.scan`."""
    return lambda dataset: dataset.scan(initial_state, scan_func)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle`, then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def snapshot(
    path: Any,
    compression: Any = "AUTO",
    reader_func: Callable[[Dataset], Dataset] | None = None,
    shard_func: Callable[..., Any] | None = None,
) -> Transformation:
    """`Dataset.snapshot`."""
    return lambda dataset: dataset.snapshot(path, compression, reader_func, shard_func)


def take_while(predicate: Callable[..., Any]) -> Transformation:
    """`Dataset.take_while`."""
    return lambda dataset: dataset.take_while(predicate)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return lambda dataset: dataset.unbatch()


def unique() -> Transformation:
    """`Dataset.unique`."""
    return lambda dataset: dataset.unique()
