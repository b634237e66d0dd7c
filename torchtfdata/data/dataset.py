"""`Dataset`. Each method checks its arguments and adds a stage; what the stage does is in `stages/`."""

from __future__ import annotations

import builtins
import contextlib
import hashlib
import os
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import cloudpickle
import numpy as np
import torch
import torch.utils.data

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.patterns import matching
from torchtfdata._formats.storage import tensorflow_saves
from torchtfdata._formats.storage.store import read_manifest
from torchtfdata._pipeline.blocks.probing import quiet_spec
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import INFINITE, UNKNOWN, Stage, StagedDataset
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.engine import ranks
from torchtfdata._pipeline.engine.explaining import explain
from torchtfdata._pipeline.engine.iteration import Pass, Pipeline
from torchtfdata._pipeline.engine.ranks import Distribute, signature
from torchtfdata._pipeline.engine.trainers import accelerate, lightning, transformers
from torchtfdata._pipeline.engine.workers import with_workers
from torchtfdata._pipeline.stages import (
    batch_forms,
    bucketing,
    filtering,
    loading,
    prefetching,
    selecting,
    sources,
    splitting,
)
from torchtfdata._pipeline.stages.batching import Batch, Rebatch, Unbatch
from torchtfdata._pipeline.stages.caching import Cache
from torchtfdata._pipeline.stages.combining import Concatenate, Enumerate, Zip
from torchtfdata._pipeline.stages.counting import counted
from torchtfdata._pipeline.stages.filtering import next_state
from torchtfdata._pipeline.stages.flattening import Flatten
from torchtfdata._pipeline.stages.generating import Generator
from torchtfdata._pipeline.stages.indexable import Indexable
from torchtfdata._pipeline.stages.interleaving import DEFAULT_CYCLE, Interleave
from torchtfdata._pipeline.stages.mapping import Map
from torchtfdata._pipeline.stages.mixing import Choose, Sample
from torchtfdata._pipeline.stages.prefetching import Prefetch, ToDevice
from torchtfdata._pipeline.stages.resampling import Resample
from torchtfdata._pipeline.stages.selecting import AssertCardinality
from torchtfdata._pipeline.stages.shuffling import WHOLE, Shuffle
from torchtfdata._pipeline.stages.sources import Range
from torchtfdata._pipeline.stages.storing import FileCache, Save, Snapshot
from torchtfdata._pipeline.stages.windows import Window
from torchtfdata._tape.code import only_callee
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import draws, dtypes, errors, nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import as_int, as_ints, convert
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, copy_of, skeleton, to_element, to_leaf
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import TensorSpec, common_spec
from torchtfdata._values.strings import StringArray
from torchtfdata.data import storing, v1_iterators
from torchtfdata.data.arguments import (
    check_spec,
    device_argument,
    mixed_stages,
    own_element,
    parallelism,
    positive,
    signature_argument,
    stage_argument,
)
from torchtfdata.data.iterators import Iterator, NumpyIterator
from torchtfdata.data.options import Options, options_from, settings_of


def _blank(pickled_class: bytes) -> Any:
    return object.__new__(cloudpickle.loads(pickled_class))


class Dataset(StagedDataset, torch.utils.data.IterableDataset):
    """An immutable description of a sequence of elements, and a `torch.utils.data.IterableDataset`.

    An element is a tensor, or tuples and dicts of them. Under a DataLoader it divides itself
    among the workers.

    >>> ds = tf.data.Dataset.range(6).map(lambda x: 2 * x).batch(3)
    >>> list(torch.utils.data.DataLoader(ds, batch_size=None, num_workers=2))
    [tensor([0, 2, 4]), tensor([ 6,  8, 10])]
    """

    # Reading, and what is known without reading.

    def __init__(self, stage: Stage) -> None:
        if not isinstance(stage, Stage):
            raise TypeError("make a Dataset with a source such as Dataset.from_tensor_slices or TFRecordDataset")
        self._stage = stage
        self._pipeline = Pipeline(stage)

    @staticmethod
    def wrap(stage: Stage) -> Dataset:
        """For stages that hand a dataset to a function, as `window` does."""
        return Dataset(stage)

    @staticmethod
    def _of(stage: Stage) -> Dataset:
        return Dataset(stage)

    @property
    def _variant_tensor(self) -> Dataset:
        """See `compat/private_datasets.py`."""
        return self

    def _same_elements(self, stage: Stage) -> Dataset:
        """For a stage that changes only speed or place."""
        dataset = Dataset(stage)
        dataset._pipeline = Pipeline(stage, self._pipeline.family)
        return dataset

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = type(self)
        if getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind:
            return super().__reduce_ex__(protocol)
        # A subclass made at run time has no name by which a spawned worker could find it.
        return _blank, (cloudpickle.dumps(kind),), *object.__reduce_ex__(self, 2)[2:]

    def __iter__(self) -> Iterator:
        return Iterator(self._pipeline)

    dataset, batch_size, drop_last, prefetch_factor = (accelerate.LoaderAttribute() for _ in builtins.range(4))

    def __len__(self) -> int:
        lightning.notice()
        transformers.notice(self._pipeline)
        size = self._stage.cardinality
        if size < 0:
            raise TypeError(
                "the dataset has no end"
                if size == INFINITE
                else "the dataset's length is unknown; counted() counts record files, assert_cardinality declares it"
            )
        for stage in self._stage.walk():
            if isinstance(stage, selecting.Repeat) and stage.times < 0 and stage.input.cardinality == UNKNOWN:
                stage.check_not_empty()
        return size

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        raise TypeError("a Dataset cannot be indexed; use skip and take")

    def __repr__(self) -> str:
        title = self._stage.title if type(self).__name__ == "Dataset" else type(self).__name__.removesuffix("Dataset")
        try:
            spec = str(self.element_spec)
        except Exception as error:  # Printing a dataset should not fail for what reading it will report.
            spec = f"unknown ({type(error).__name__})"
        return f"<{title}Dataset element_spec={spec}>"

    @property
    def element_spec(self) -> Any:
        """The type and shape of each part of an element.

        To find it, map functions are called on made-up values, or on a few real ones if that fails.

        >>> tf.data.Dataset.range(6).map(lambda x: tf.fill([2], x)).batch(4).element_spec
        TensorSpec(shape=(None, 2), dtype=tf.int64, name=None)
        """
        return self._stage.spec

    def cardinality(self) -> Any:
        """The number of elements, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`. It reads no data.

        >>> int(tf.data.Dataset.range(10).batch(4).cardinality())
        3
        """
        return publish(convert(self._stage.cardinality, torch.int64))

    def fingerprint(self) -> Any:
        """A uint64 hash of the stages, their arguments, their functions' names and their files.

        >>> bool(tf.data.Dataset.range(3).fingerprint() == tf.data.Dataset.range(3).fingerprint())
        True
        """
        digest = hashlib.sha256(" ".join(signature(self._stage)).encode()).digest()
        return publish(convert(np.frombuffer(digest, np.uint64)[0]))

    def apply(self, transformation_func: Callable[[Any], Dataset]) -> Dataset:
        """`transformation_func(self)`, for chaining.

        >>> [int(x) for x in tf.data.Dataset.range(9).apply(lambda ds: ds.skip(7))]
        [7, 8]
        """
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"the function given to apply must return a Dataset, but returned {type(result).__name__}")
        return result

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """Sets options for the whole pipeline. Give them before `distribute` and `workers`, which read them at once.

        >>> options = tf.data.Options()
        >>> options.threading.private_threadpool_size = 2
        >>> tf.data.Dataset.range(3).with_options(options).options().threading.private_threadpool_size
        2
        """
        if not isinstance(options, Options):
            raise TypeError(f"with_options takes tf.data.Options, but got {type(options).__name__}")
        return self._same_elements(prefetching.Options(self._stage, settings_of(options), name=name))

    def options(self) -> Options:
        """All the options set so far, merged and read-only.

        >>> tf.data.Dataset.range(3).options().deterministic is None
        True
        """
        return options_from(self._stage.options, frozen=True)

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator over the elements as NumPy values.

        >>> list(tf.data.Dataset.range(4).batch(2).as_numpy_iterator())
        [array([0, 1]), array([2, 3])]
        """
        return NumpyIterator(self)

    def _read_whole(self) -> contextlib.closing[Pass]:
        """A pass that sees every element, also inside a DataLoader worker."""
        return contextlib.closing(Pass(self._pipeline, whole=True))

    def get_single_element(self, name: str | None = None) -> Any:
        """The only element; `InvalidArgumentError` if there are more or none.

        >>> tf.data.Dataset.range(3).batch(3).get_single_element()
        tensor([0, 1, 2])
        """
        with self._read_whole() as elements:
            found = [element for _, element in zip(range(2), elements)]
        if len(found) != 1 and not (found and probe_size()):
            raise InvalidArgumentError(f"the dataset has {'more than one element' if found else 'no element'}")
        return nest.map_leaves(publish, found[0])

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None) -> Any:
        """Folds the elements into one value with `reduce_func(state, element)`.

        >>> int(tf.data.Dataset.range(5).reduce(np.int64(0), lambda total, x: total + x))
        10
        """
        function, seed = UserFunction(reduce_func, "reduce", name), Seed().value
        state = initial = copy_of(to_element(initial_state))
        with self._read_whole() as elements:
            for position, element in enumerate(elements):
                arguments = nest.map_leaves(publish, (state, element))
                state = function.call(arguments, fold(0, position), seed, lambda new: next_state(initial, new))
                if type(state) is Failure:
                    raise state.error
        return nest.map_leaves(publish, state)

    # Sources, and joining several datasets.

    @staticmethod
    def range(*args: Any, **kwargs: Any) -> Dataset:
        """The numbers of Python's `range`, as int64 or as `output_type=`.

        >>> [int(x) for x in tf.data.Dataset.range(1, 8, 3)]
        [1, 4, 7]
        """
        dtype, name = dtypes.as_dtype(kwargs.pop("output_type", dtypes.int64)), kwargs.pop("name", None)
        if kwargs:
            raise TypeError(f"range got an unexpected argument {next(iter(kwargs))!r}")
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes stop, or start, stop and step, but got {len(args)} arguments")
        numbers = [as_int(number) for number in args]
        start, stop, step = [0, numbers[0], 1] if len(numbers) == 1 else [*numbers, 1][:3]
        if not step:
            raise InvalidArgumentError("the step of a range cannot be 0")
        return Dataset(sources.Range(start, stop, step, dtype, name=name))

    @staticmethod
    def counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Counts without end.

        >>> [int(x) for x in tf.data.Dataset.counter(5, -2).take(3)]
        [5, 3, 1]
        """
        start, step = (convert(number, dtype).item() for number in (start, step))
        return Dataset(sources.Range(start, None, step, dtypes.as_dtype(dtype), name=name))

    @staticmethod
    def random(seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None) -> Dataset:
        """Random int64 numbers below 2**32, without end. Each iteration repeats them unless told otherwise.

        >>> numbers = tf.data.Dataset.random(seed=1).take(5)
        >>> list(numbers) == list(numbers)
        True
        """
        return Dataset(sources.Random(Seed(seed), bool(rerandomize_each_iteration), name=name))

    @staticmethod
    @op(vmap=False)
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element. Tuples and dicts are structure; a list is one tensor.

        >>> list(tf.data.Dataset.from_tensors(([1.0, 2.0], "a")))
        [(tensor([1., 2.]), b'a')]
        """
        return Dataset(sources.Tensor((own_element(tensors),), name=name))

    @staticmethod
    @op(vmap=False)
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """One element for each row of the tensors, which must be of one length.

        >>> list(tf.data.Dataset.from_tensor_slices({"x": [0.5, 1.5], "name": ["a", "b"]}))
        [{'x': tensor(0.5000), 'name': b'a'}, {'x': tensor(1.5000), 'name': b'b'}]
        """
        if isinstance(tensors, list) and tensors and all(isinstance(item, Dataset) for item in tensors):
            return Dataset(sources.Tensor(tuple(tensors), name=name))
        return Dataset(sources.TensorSlice(own_element(tensors), name=name))

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields, converted to `output_signature`. `args` arrive as NumPy values.

        Every worker and rank runs the whole generator, so let it yield names and do heavy work in a `map`.

        >>> ds = tf.data.Dataset.from_generator(lambda: ["a", "b"], output_signature=tf.TensorSpec([], tf.string))
        >>> list(ds)
        [b'a', b'b']
        """
        function = UserFunction(generator, "from_generator", name, binds=False)  # TensorFlow does not trace it.
        signature = signature_argument(output_types, output_shapes, output_signature)
        arguments = tuple(to_leaf(argument) for argument in (() if args is None else args))
        return Dataset(Generator(function, arguments, signature, Seed(), output_signature is None, name=name))

    @staticmethod
    def from_indexable(source: Any, name: str | None = None) -> Dataset:
        """The items of anything with `__len__` and `__getitem__`, such as a map-style torch dataset.

        An item is fetched only when it is delivered, so a shuffle holds positions and workers divide the fetching.
        Python's integers become int64, and its floats float32.

        >>> [int(row["n"]) for row in tf.data.Dataset.from_indexable([{"n": 4}, {"n": 5}])]
        [4, 5]
        """
        if isinstance(source, (Dataset, Mapping)) or hasattr(source, "iloc") or not hasattr(source, "__getitem__"):
            raise TypeError(
                f"from_indexable needs a source whose [n] is its nth item, but got a {type(source).__name__}. "
                "from_tensor_slices takes columns, and from_generator an iterable."
            )
        return Dataset(Indexable(source, len(source), Seed(), name=name))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The paths that match one glob pattern or several, shuffled unless `shuffle=False`.

        >>> len(tf.data.Dataset.list_files(tf.__file__))
        1
        """
        patterns = [os.fsdecode(pattern) for pattern in convert(file_pattern, dtypes.string).flat_list()]
        paths = sorted(map(os.fsencode, matching(patterns)))
        if not paths and not probe_size():
            raise InvalidArgumentError(f"no file matches {', '.join(patterns)}")
        stage: Stage = sources.FileNames(StringArray.from_list(paths), name=name)
        return Dataset(Shuffle(stage, max(len(paths), 1), Seed(seed)) if shuffle is None or shuffle else stage)

    @staticmethod
    @op(vmap=False)
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Takes one element from each dataset of a nest, until the shortest ends.

        >>> a, b = tf.data.Dataset.range(2), tf.data.Dataset.range(5, 9)
        >>> [(int(x), int(y)) for x, y in tf.data.Dataset.zip(a, b)]
        [(0, 5), (1, 6)]
        """
        if bool(args) == (datasets is not None):
            raise TypeError("give zip its datasets either as arguments or as datasets=")
        structure = datasets if not args else args[0] if len(args) == 1 else args
        branches = tuple(
            stage_argument(part, "each input of zip (in tuples or dicts)") for part in nest.flatten(structure)
        )
        if not branches:
            raise InvalidArgumentError("zip needs at least one dataset")
        return Dataset(Zip(branches, skeleton(structure), name=name))

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """For each index in `choice_dataset`, the next element of that dataset.

        >>> parts = [tf.data.Dataset.range(3), tf.data.Dataset.range(10, 13)]
        >>> [int(x) for x in tf.data.Dataset.choose_from_datasets(parts, tf.data.Dataset.range(2).repeat(2))]
        [0, 10, 1, 11]
        """
        choices = stage_argument(choice_dataset, "choice_dataset")
        if choices.spec_is_free and choices.spec != TensorSpec((), dtypes.int64):
            raise TypeError(f"choice_dataset must hold int64 scalars, but holds {choices.spec}")
        stage = Choose((*mixed_stages(datasets), choices), bool(stop_on_empty_dataset))
        check_spec(stage)
        return Dataset(stage)

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Takes each element from a dataset drawn by `weights`: a list, or a dataset of lists.

        When one dataset ends the others go on, which shifts the mixture, unless `stop_on_empty_dataset`.

        >>> parts = [tf.data.Dataset.range(2), tf.data.Dataset.range(10, 12)]
        >>> sorted(int(x) for x in tf.data.Dataset.sample_from_datasets(parts, [0.75, 0.25]))
        [0, 1, 10, 11]
        """
        branches, stops, anew = mixed_stages(datasets), bool(stop_on_empty_dataset), bool(rerandomize_each_iteration)
        stage: Stage
        if isinstance(weights, Dataset):
            stage = Choose((*branches, weights._stage), stops, Seed(seed), anew)
        else:
            shares = np.ones(len(branches)) if weights is None else np.asarray(convert(weights), np.float64)
            if shares.shape != (len(branches),) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
                raise ValueError(f"{len(branches)} datasets need as many weights, none negative, but got {shares}")
            used = tuple(branch for branch, share in builtins.zip(branches, shares) if share)
            if len(used) == 1:
                return Dataset(used[0])
            stage = Sample(used, stops, tuple(shares[shares > 0].tolist()), Seed(seed), anew)
        check_spec(stage)
        return Dataset(stage)

    # Calling a function on each element, or looking at its value.

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Applies `map_func` to each element. A tuple is unpacked into arguments.

        The function runs eagerly, and only for elements that are delivered. One that has no side
        effects may be called once for a whole chunk; `explain` says whether it is.

        >>> [int(x) for x in tf.data.Dataset.range(4).map(lambda x: x * x)]
        [0, 1, 4, 9]

        Args:
            map_func: Any Python: `tf` functions, torch, NumPy, Pillow.
            num_parallel_calls: Threads, or `AUTOTUNE`. Without it, a function that may have side
                effects is called in order, one element at a time.
            deterministic: False lets workers and ranks divide the input early. One process keeps the order anyway.
        """
        if synchronous and num_parallel_calls is not None:
            raise ValueError("a map cannot be synchronous and have num_parallel_calls")
        function, calls = UserFunction(map_func, "map", name), parallelism(num_parallel_calls)
        return Dataset(
            Map(self._stage, function, Seed(), calls, deterministic is False and calls is not None, name=name)
        )

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns a true scalar boolean.

        >>> [int(x) for x in tf.data.Dataset.range(7).filter(lambda x: x % 3 == 0)]
        [0, 3, 6]
        """
        stage = filtering.Filter(self._stage, UserFunction(predicate, "filter", name), Seed(), name=name)
        return Dataset(splitting.as_part(stage))

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Ends at the first element for which `predicate` is false, which is dropped.

        >>> [int(x) for x in tf.data.Dataset.from_tensor_slices([3, 5, 40, 2]).take_while(lambda x: x < 10)]
        [3, 5]
        """
        return Dataset(filtering.TakeWhile(self._stage, UserFunction(predicate, "take_while", name), Seed(), name=name))

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """The elements of the dataset that `map_func` returns for each element, one dataset after another.

        >>> [int(x) for x in tf.data.Dataset.range(4).flat_map(tf.data.Dataset.range)]
        [0, 0, 1, 0, 1, 2]
        """
        kind = Flatten if only_callee(map_func) is Dataset.from_tensor_slices else Interleave
        return Dataset(kind(self._stage, Seed(), 1, 1, False, UserFunction(map_func, "flat_map", name), name=name))

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Like `flat_map`, but takes `block_length` elements from each of `cycle_length` open datasets in turn.

        The default cycle is `num_parallel_calls`, or 8. It does not follow the number of cores, as
        TensorFlow's does, so that every machine gives one order.

        >>> tens = tf.data.Dataset.range(0, 30, 10)
        >>> [int(x) for x in tens.interleave(lambda n: tf.data.Dataset.range(n, n + 2), cycle_length=2)]
        [0, 10, 1, 11, 20, 21]
        """
        calls, cycle = parallelism(num_parallel_calls), parallelism(cycle_length, "cycle_length")
        if cycle is None or cycle == AUTOTUNE:
            cycle = DEFAULT_CYCLE if calls is None or calls == AUTOTUNE else calls
        block = 1 if block_length is None else positive(block_length, "block_length")
        function, parallel = UserFunction(map_func, "interleave", name), calls is not None
        any_order = deterministic is False and parallel
        return Dataset(Interleave(self._stage, Seed(), cycle, block, parallel, function, any_order, name=name))

    def scan(self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None) -> Dataset:
        """A map with memory: `scan_func(state, element)` returns the new state and an output.

        >>> [int(x) for x in tf.data.Dataset.range(1, 5).scan(np.int64(0), lambda s, x: (s + x, s + x))]
        [1, 3, 6, 10]
        """
        function = UserFunction(scan_func, "scan", name)
        return Dataset(filtering.Scan(self._stage, function, Seed(), to_element(initial_state), name=name))

    def unique(self, name: str | None = None) -> Dataset:
        """Drops the elements that have come before. They must be int32, int64 or string tensors.

        >>> [int(x) for x in tf.data.Dataset.from_tensor_slices([2, 1, 2, 3, 1]).unique()]
        [2, 1, 3]
        """
        filtering.check_unique_spec(self._stage.spec if self._stage.spec_is_free else None)
        return Dataset(filtering.Unique(self._stage, name=name))

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that raise. After a damaged record, reading goes on with the next file.

        Mistakes in the code, such as a `NameError` or a `TypeError`, still raise.

        >>> numbers = tf.data.Dataset.from_tensor_slices(["1", "x", "3"]).map(tf.strings.to_number)
        >>> [float(x) for x in numbers.ignore_errors()]
        [1.0, 3.0]
        """
        return Dataset(filtering.IgnoreErrors(self._stage, bool(log_warning), name=name))

    def rejection_resample(
        self,
        class_func: Callable[..., Any],
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Drops elements at random so that their classes follow `target_dist`. Yields `(class, element)`.

        Without `initial_dist`, the classes' frequencies are estimated from the elements so far.

        >>> balanced = tf.data.Dataset.range(100).rejection_resample(lambda x: x % 2, [0.0, 1.0], [0.5, 0.5])
        >>> {int(label) for label, _ in balanced}
        {1}
        """
        function = UserFunction(class_func, "rejection_resample", name)
        return Dataset(Resample.checked(self._stage, function, Seed(seed), target_dist, initial_dist, name))

    # Picking, repeating and reordering elements without looking at them.

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: str | None = None
    ) -> Dataset:
        """Draws each element from a buffer of the next `buffer_size`; `ds.cardinality()` shuffles fully.

        The buffer holds positions where it can, so a `map` before it costs no memory.

        >>> sorted(int(x) for x in tf.data.Dataset.range(5).shuffle(3))
        [0, 1, 2, 3, 4]
        """
        size = WHOLE if as_int(buffer_size) == UNKNOWN else min(positive(buffer_size, "buffer_size"), WHOLE)
        anew = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return Dataset(Shuffle(self._stage, size, Seed(seed), anew, name=name))

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """The elements `count` times over, or for ever. A shuffle before it is drawn anew for each pass.

        >>> [int(x) for x in tf.data.Dataset.range(2).repeat(2)]
        [0, 1, 0, 1]
        """
        return Dataset(selecting.Repeat(self._stage, -1 if count is None else as_int(count), name=name))

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements; all of them for -1.

        With a `skip` that complements it on the same shuffled dataset, the two keep their members in every epoch.

        >>> [int(x) for x in tf.data.Dataset.range(9).take(2)]
        [0, 1]
        """
        size = as_int(count)
        part = splitting.part_for(self._stage, 0, size) if size > 0 else None
        return Dataset(selecting.Take(self._stage, size, part, name=name))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, which are not computed; none for -1.

        >>> [int(x) for x in tf.data.Dataset.range(9).skip(7)]
        [7, 8]
        """
        size = as_int(count)
        part = splitting.part_for(self._stage, size, None) if size > 0 else None
        return Dataset(selecting.Skip(self._stage, size, part, name=name))

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`th element, starting at `index`.

        >>> [int(x) for x in tf.data.Dataset.range(8).shard(3, 1)]
        [1, 4, 7]
        """
        shards, index = positive(num_shards, "num_shards"), as_int(index)
        if not 0 <= index < shards:
            raise InvalidArgumentError(f"index must be from 0 to {shards - 1}, but is {index}")
        return Dataset(splitting.as_part(selecting.Shard(self._stage, shards, index, name=name)))

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Pairs each element with an int64 count.

        >>> [(int(i), s) for i, s in tf.data.Dataset.from_tensor_slices(["a", "b"]).enumerate(1)]
        [(1, b'a'), (2, b'b')]
        """
        return Dataset(Enumerate((Range(as_int(start), None, 1), self._stage), (None, None), name=name))

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, then those of `dataset`, which must have the same structure and dtypes.

        >>> [int(x) for x in tf.data.Dataset.range(2).concatenate(tf.data.Dataset.range(7, 9))]
        [0, 1, 7, 8]
        """
        halves = [self._stage, stage_argument(dataset, "dataset")]
        first, second = (half.branches if type(half) is Concatenate else (half,) for half in halves)
        specs = [quiet_spec(stage) for stage in (first[-1], second[0])]
        if None not in specs:
            common_spec(*specs)
        return Dataset(Concatenate((*first, *second), name=name))

    def assert_cardinality(self, expected_cardinality: Any) -> Dataset:
        """Declares the length, which gives the dataset a `len`. Reading raises if it is wrong.

        >>> len(tf.data.Dataset.range(6).filter(lambda x: x < 4).assert_cardinality(4))
        4
        """
        expected = as_int(expected_cardinality)
        if expected < INFINITE:
            raise InvalidArgumentError(f"a cardinality cannot be declared as {expected}")
        return Dataset(selecting.AssertCardinality(self._stage, expected))

    def counted(self) -> Dataset:
        """The same elements, with a `len`: the record files are counted now. Counts are cached for later programs.

        It may follow maps, shuffles and batches, but no stage such as `filter`, which only a pass could count.

        >>> import tempfile
        >>> paths = tf.write_examples([{"n": n} for n in range(50)], tempfile.mkdtemp() + "/rows", num_shards=3)
        >>> len(tf.read_examples(paths).counted().batch(8))
        7
        """
        return Dataset(counted(self._stage))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Computes at least `buffer_size` elements ahead, on a background thread.

        >>> [int(x) for x in tf.data.Dataset.range(3).prefetch(tf.data.AUTOTUNE)]
        [0, 1, 2]
        """
        size = AUTOTUNE if buffer_size is None else as_int(buffer_size)
        if size < AUTOTUNE:
            raise InvalidArgumentError(f"buffer_size must be AUTOTUNE or at least 0, but is {size}")
        return self._same_elements(Prefetch(self._stage, size, name=name))

    # Putting elements together, and taking them apart.

    def _batch(self, batch_size: Any, drop_remainder: Any, form: batch_forms.BatchForm, name: str | None) -> Batch:
        return Batch(self._stage, positive(batch_size, "batch_size"), bool(drop_remainder), form, name=name)

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks each `batch_size` elements, which must have one shape, along a new first axis.

        >>> list(tf.data.Dataset.range(5).batch(2))
        [tensor([0, 1]), tensor([2, 3]), tensor([4])]
        """
        parallelism(num_parallel_calls)
        return Dataset(self._batch(batch_size, drop_remainder, batch_forms.Dense(), name))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Batches after padding each axis at its end: to `padded_shapes`, or to the longest where that has None.

        >>> tf.data.Dataset.range(1, 3).map(tf.range).padded_batch(2, padding_values=-1).get_single_element()
        tensor([[ 0, -1],
                [ 0,  1]])
        """
        return _checked(
            self._batch(batch_size, drop_remainder, batch_forms.Padded(padded_shapes, padding_values), name)
        )

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """Batches into a `RaggedTensor` each part whose shape `element_spec` does not fully know.

        >>> tf.data.Dataset.range(3).map(tf.range).ragged_batch(3).get_single_element().to_list()
        [[], [0], [0, 1]]
        """
        return Dataset(
            self._batch(batch_size, drop_remainder, batch_forms.Ragged(dtypes.as_dtype(row_splits_dtype)), name)
        )

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: str | None = None) -> Dataset:
        """Batches tensors no larger than `row_shape` into a `SparseTensor`.

        >>> tf.data.Dataset.range(3).map(tf.range).sparse_batch(3, [4]).get_single_element().dense_shape
        tensor([3, 4])
        """
        return _checked(self._batch(batch_size, False, batch_forms.Sparse(tuple(as_ints(row_shape))), name))

    def unbatch(self, name: str | None = None) -> Dataset:
        """Splits each element into its rows.

        >>> [int(x) for x in tf.data.Dataset.range(3).batch(2).unbatch()]
        [0, 1, 2]
        """
        if self._stage.spec_is_free:
            lengths = {spec.shape[0] for spec in nest.flatten(self._stage.spec) if spec.shape.rank} - {None}
            if len(lengths) > 1:
                raise ValueError(f"unbatch needs parts of one length, but got lengths {sorted(lengths)}")
        return _checked(Unbatch(self._stage, name=name))

    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: str | None = None) -> Dataset:
        """The same rows in batches of another size, or of several sizes in turn.

        >>> list(tf.data.Dataset.range(5).batch(2).rebatch(3))
        [tensor([0, 1, 2]), tensor([3, 4])]
        """
        sizes = tuple(positive(size, "batch_size") for size in as_ints(batch_size))
        return _checked(
            Rebatch(Unbatch(self._stage), sizes[0], bool(drop_remainder), batch_forms.Dense(), sizes, name=name)
        )

    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: str | None = None
    ) -> Dataset:
        """Datasets of `size` elements that lie `stride` apart; each starts `shift` after the last.

        A nest of tensors becomes a nest of datasets.

        >>> [[int(x) for x in window] for window in tf.data.Dataset.range(4).window(3, 1, drop_remainder=True)]
        [[0, 1, 2], [1, 2, 3]]
        """
        size, step = positive(size, "size"), positive(stride, "stride")
        shift = size if shift is None else positive(shift, "shift")
        stage = Window(self._stage, size, shift, step, bool(drop_remainder), Dataset.wrap, name=name)
        return Dataset(splitting.as_part(stage))

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Any, Dataset], Dataset],
        window_size: Any = None,
        window_size_func: Callable[[Any], Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Collects elements by integer key, and yields what `reduce_func(key, window)` makes of each full window.

        >>> list(tf.data.Dataset.range(5).group_by_window(lambda x: x % 2, lambda _, window: window.batch(2), 2))
        [tensor([0, 2]), tensor([1, 3]), tensor([4])]
        """
        if (window_size is None) == (window_size_func is None):
            raise ValueError("give group_by_window either window_size or window_size_func")
        size = as_int(window_size) if window_size_func is None else 0
        key, reducer, sizer = (
            UserFunction(function, "group_by_window", name)
            for function in (key_func, reduce_func, window_size_func or (lambda _: size))
        )
        return Dataset(bucketing.GroupByWindow(self._stage, key, Seed(), reducer, sizer, Dataset.wrap, name=name))

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Padded batches of elements of like length. A length equal to a boundary goes in the bucket above it.

        >>> rows = tf.data.Dataset.from_tensor_slices([1, 5, 2, 4]).map(tf.range)
        >>> [tuple(batch.shape) for batch in rows.bucket_by_sequence_length(tf.size, [3], [2, 2])]
        [(2, 2), (2, 5)]
        """
        boundaries = tuple(as_ints(bucket_boundaries))
        sizes = tuple(positive(size, "a bucket's batch size") for size in as_ints(bucket_batch_sizes))
        if len(sizes) != len(boundaries) + 1:
            raise ValueError(
                f"{len(boundaries)} boundaries need {len(boundaries) + 1} batch sizes, but got {len(sizes)}"
            )
        form = batch_forms.Dense() if no_padding else batch_forms.Padded(padded_shapes, padding_values)
        function = UserFunction(element_length_func, "bucket_by_sequence_length", name)
        to_boundary = bool(pad_to_bucket_boundary) and not no_padding
        return Dataset(
            bucketing.Bucket(
                self._stage, function, Seed(), boundaries, sizes, form, to_boundary, bool(drop_remainder), name=name
            )
        )

    # Keeping elements, in memory or in files.

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first complete pass, and serves later passes from them.

        With a `filename` they are kept in files whose names begin with it. Those are written
        again when the pipeline, its settings, its seeds or the files that it reads have changed.

        >>> ds = tf.data.Dataset.range(9).shuffle(9).cache()
        >>> list(ds) == list(ds)
        True
        """
        prefix = files.as_path(filename)
        if not prefix:
            return Dataset(Cache(self._stage, name=name))
        for stage in self._stage.walk():
            if isinstance(stage, Distribute) and stage.share.readers > 1:  # Each rank has elements of its own.
                prefix += f".rank-{stage.share.reader}-of-{stage.share.readers}"
        if files.exists(f"{prefix}.index") and files.exists(f"{prefix}.data-00000-of-00001"):
            raise errors.UnimplementedError(
                f"{prefix} is a cache written by TensorFlow, which cannot be read. Delete it, or choose another name."
            )
        return Dataset(FileCache(self._stage, Seed(0), prefix, recipe=storing.recipe_of(self._stage), name=name))

    def snapshot(
        self,
        path: Any,
        compression: Any = "AUTO",
        reader_func: Callable[[Dataset], Dataset] | None = None,
        shard_func: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """A cache in the folder `path`, which keeps one for each pipeline that has come before it.

        >>> import tempfile
        >>> folder = tempfile.mkdtemp()
        >>> def scaled(factor):
        ...     return tf.data.Dataset.range(3).map(lambda x: x * factor).snapshot(folder)
        >>> [[int(x) for x in scaled(factor)] for factor in (2, 3, 2)]
        [[0, 2, 4], [0, 3, 6], [0, 2, 4]]
        """
        folder, compression = storing.folder_argument(path), storing.compression_argument(compression)
        sharder, reader = (
            storing.optional_function(shard_func, "shard_func"),
            storing.optional_function(reader_func, "reader_func"),
        )
        recipe = storing.recipe_of(self._stage, sharder, draws.global_seed())
        prefix = f"{folder}/{recipe.key}"
        if read_manifest(prefix) is None:
            files.make_folders(folder)
            if any(
                files.exists(f"{folder}/{run}/{tensorflow_saves.METADATA}") for run in storing.numbered_runs(folder)
            ):
                warnings.warn(f"{folder} holds snapshots written by TensorFlow, which are not used", stacklevel=2)
        seed = Seed(0) if reader is None else Seed()
        return Dataset(
            Snapshot(self._stage, seed, prefix, compression, sharder, reader, Dataset.wrap, recipe=recipe, name=name)
        )

    def save(
        self,
        path: Any,
        compression: Any = None,
        shard_func: Callable[..., Any] | None = None,
        checkpoint_args: Any = None,
    ) -> None:
        """Writes all the elements to the folder `path`, in place of any dataset saved there.

        >>> import tempfile
        >>> folder = tempfile.mkdtemp()
        >>> tf.data.Dataset.range(5).save(folder, "GZIP", shard_func=lambda x: x % 2)
        >>> len(tf.data.Dataset.load(folder))
        5

        Args:
            path: A local or remote folder.
            compression: "GZIP" or "ZLIB". Without it, a loaded dataset can be entered at any element.
            shard_func: Gives each element the integer of the file that it goes to.
            checkpoint_args: Not offered.
        """
        if checkpoint_args:
            raise NotImplementedError("checkpoint_args is not offered: a save that was interrupted starts again")
        folder, sharder = storing.folder_argument(path), storing.optional_function(shard_func, "shard_func")
        stage = Save(
            self._stage, Seed(0), f"{folder}/{storing.SAVED_AS}", storing.compression_argument(compression), sharder
        )
        files.make_folders(folder)
        with Dataset(stage)._read_whole() as writing:
            next(writing, None)

    @staticmethod
    def load(
        path: Any,
        element_spec: Any = None,
        compression: Any = None,
        reader_func: Callable[[Dataset], Dataset] | None = None,
        wait: bool = False,
    ) -> Dataset:
        """What `save`, ours or TensorFlow's, wrote: an element from each shard in turn.

        >>> import tempfile
        >>> folder = tempfile.mkdtemp()
        >>> tf.data.Dataset.range(5).save(folder, shard_func=lambda x: x % 2)
        >>> [int(x) for x in tf.data.Dataset.load(folder, reader_func=lambda shards: shards.flat_map(lambda s: s))]
        [0, 2, 4, 1, 3]

        Args:
            path: A local or remote folder.
            element_spec: In place of the stored one, from which it may differ in containers and shapes.
            compression: Not needed, as it is recognised.
            reader_func: Makes the dataset from a dataset of the shards.
            wait: Waits until a complete dataset is there.
        """
        folder = storing.folder_argument(path)
        storing.compression_argument(compression)
        while (found := storing.shards_in(folder, element_spec)) is None:
            if not wait:
                raise errors.NotFoundError(f"{folder} holds no complete saved dataset")
            time.sleep(storing.POLL_SECONDS)
        shards, size = found
        if reader_func is not None:
            return Dataset(
                stage_argument(reader_func(loading.dataset_of_shards(shards, Dataset.wrap)), "what reader_func returns")
            )
        stage = loading.in_turn(shards)
        return Dataset(stage if stage.cardinality == size else AssertCardinality(stage, size))

    # PyTorch's side: workers, ranks, devices, epochs and saved state.

    def workers(self, n: int | None = None, on: Literal["ray"] | None = None, **loader_options: Any) -> Dataset:
        """Runs everything before it in `n` persistent worker processes; with 0, in this process.

        Tuples stay tuples, errors keep their type, and `state_dict` works. Stages after it run in this process.

        >>> list(tf.data.Dataset.range(4).batch(2).workers(2))
        [tensor([0, 1]), tensor([2, 3])]

        Args:
            n: The number of worker processes; by default, this rank's share of the cores.
            on: "ray" makes the workers actors on the Ray cluster that this process has joined.
            **loader_options: As for a DataLoader: `prefetch_factor`, `pin_memory`, `multiprocessing_context`, ...
        """
        return self._same_elements(with_workers(self, n, on, loader_options))

    def to(self, device: Any) -> Dataset:
        """Moves elements to `device` ahead of use. Later maps run there; strings stay on the host.

        >>> next(iter(tf.data.Dataset.range(4).batch(2).to("meta"))).device
        device(type='meta')
        """
        return self._same_elements(ToDevice(self._stage, device_argument(device)))

    def distribute(
        self,
        remainder: Literal["drop", "pad", "keep"],
        *,
        group: Any = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> Dataset:
        """This rank's share of the elements. Every rank of the group must call it, on the same pipeline.

        >>> [int(x) for x in tf.data.Dataset.range(5).distribute("pad", rank=1, world_size=2)]
        [1, 3, 0]

        Args:
            remainder: What to do when the elements do not go round. "drop" and "pad" (repeat earlier
                elements) give all ranks equal steps, for training. "keep" gives each element once, for evaluation.
            group: A process group; the default one if there is one. Its first rank's seeds are used.
            rank: With `world_size`, instead of a group. Unseeded stages then get fixed seeds.
            world_size: The number of ranks.
        """
        return Dataset(ranks.distribute(self._stage, remainder, group, rank, world_size))

    def set_epoch(self, n: int) -> None:
        """Makes the next iteration epoch `n`, in this process or its workers. Otherwise epochs count up from 0.

        >>> ds = tf.data.Dataset.range(9).shuffle(9)
        >>> first = list(ds)
        >>> ds.set_epoch(0)
        >>> list(ds) == first
        True
        """
        if as_int(n) < 0:
            raise ValueError(f"an epoch cannot be {n}")
        if not accelerate.begins_pass(self._pipeline):
            self._pipeline.set_epoch(as_int(n))

    def state_dict(self) -> dict[str, Any]:
        """Where the latest iterator stands, as plain data for a checkpoint.

        >>> ds = tf.data.Dataset.range(5)
        >>> for x in ds:
        ...     if x == 2:
        ...         break
        >>> ds.load_state_dict(ds.state_dict())
        >>> [int(x) for x in ds]
        [3, 4]
        """
        return self._pipeline.state_dict()

    def load_state_dict(self, state: Mapping[str, Any], restart_pass: bool = False) -> None:
        """Makes the next iterator go on from `state`; if that had seen the end, with the next epoch.

        >>> ds = tf.data.Dataset.range(2)
        >>> ds.load_state_dict(tf.data.Dataset.range(3).state_dict())
        Traceback (most recent call last):
        ValueError: the state is from another pipeline: the arguments of Range differ

        Args:
            state: From the same pipeline over the same files.
            restart_pass: Reads the saved epoch again from its start. That works with any number of readers.
        """
        self._pipeline.load_state_dict(state, restart_pass)

    def explain(self, num_workers: int = 0, profile: int = 0) -> str:
        """The stages, where `num_workers` workers would divide them, and which functions are replayed.

        With `profile=n` it reads `n` elements, using up no epoch, and adds each stage's time.

        >>> print(tf.data.Dataset.range(8).map(abs).explain(num_workers=2))
        Range(start=0, stop=8, step=1)
        Map(function=abs)  [replayed: 1 operation, 1 path]  [vectorised]
        -- cut: elements are dealt to 2 workers --
        The cut is at the output: the workers give the same elements, in the same order, as one process.
        """
        return explain(
            self._stage, [part.pin for part, _ in self._pipeline.members.parts], as_int(num_workers), as_int(profile)
        )

    # What TensorFlow 1's datasets had besides.

    output_types = property(v1_iterators.get_output_types)
    output_shapes = property(v1_iterators.get_output_shapes)
    output_classes = property(v1_iterators.get_output_classes)

    def make_one_shot_iterator(self) -> v1_iterators.Iterator:
        """An iterator over one pass.

        >>> int(tf.data.Dataset.range(4, 9).make_one_shot_iterator().get_next())
        4
        """
        return v1_iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> v1_iterators.Iterator:
        """An iterator that starts a pass each time its `initializer` is called.

        >>> iterator = tf.data.Dataset.range(4, 9).make_initializable_iterator()
        >>> iterator.initializer()
        >>> int(iterator.get_next())
        4
        """
        return v1_iterators.make_initializable_iterator(self, shared_name)

    def map_with_legacy_function(
        self, map_func: Callable[..., Any], num_parallel_calls: Any = None, deterministic: bool | None = None
    ) -> Dataset:
        """The same as `map`.

        >>> [int(x) for x in tf.data.Dataset.range(3).map_with_legacy_function(lambda x: -x)]
        [0, -1, -2]
        """
        return self.map(map_func, num_parallel_calls, deterministic)

    def filter_with_legacy_function(self, predicate: Callable[..., Any]) -> Dataset:
        """The same as `filter`.

        >>> [int(x) for x in tf.data.Dataset.range(3).filter_with_legacy_function(lambda x: x > 0)]
        [1, 2]
        """
        return self.filter(predicate)

    @staticmethod
    def from_sparse_tensor_slices(sparse_tensor: SparseTensor) -> Dataset:
        """The `(indices, values, dense_shape)` of each row of a sparse tensor.

        >>> rows = tf.data.Dataset.from_sparse_tensor_slices(tf.SparseTensor([[1, 2]], [0.5], [2, 3]))
        >>> [values.tolist() for _, values, _ in rows]
        [[], [0.5]]
        """
        if not isinstance(sparse_tensor, SparseTensor):
            raise TypeError(f"from_sparse_tensor_slices takes a SparseTensor, but got {type(sparse_tensor).__name__}")
        if (convert(sparse_tensor.indices)[:, 0].diff() < 0).any():
            raise InvalidArgumentError("the entries must be in the order of their rows; tf.sparse.reorder sorts them")
        return Dataset.from_tensor_slices(sparse_tensor).map(_components)


def _checked(stage: Stage) -> Dataset:
    check_spec(stage)
    return Dataset(stage)


def _components(row: SparseTensor) -> tuple[Any, Any, Any]:
    return row.indices, row.values, row.dense_shape
