"""The static methods of `Dataset`: those that start a pipeline, or join several."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchtfdata.data.arguments import check_spec, stage_argument
from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.formats import files
from torchtfdata.runtime.elements import skeleton, to_element, to_leaf
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import Stage
from torchtfdata.stages import sources
from torchtfdata.stages.combining import Zip
from torchtfdata.stages.generating import Generator
from torchtfdata.stages.mixing import Choose, Sample
from torchtfdata.stages.shuffling import Shuffle
from torchtfdata.values import dtypes, nest
from torchtfdata.values.call import CURRENT, probe_size
from torchtfdata.values.convert import as_int, convert
from torchtfdata.values.errors import InvalidArgumentError
from torchtfdata.values.specs import TensorSpec, TypeSpec
from torchtfdata.values.strings import StringArray

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


class Sources(DatasetBase):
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
        return wrap(sources.Range(start, stop, step, dtype, name=name))

    @staticmethod
    def counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Counts without end.

        >>> [int(x) for x in tf.data.Dataset.counter(5, -2).take(3)]
        [5, 3, 1]
        """
        start, step = (convert(number, dtype).item() for number in (start, step))
        return wrap(sources.Range(start, None, step, dtypes.as_dtype(dtype), name=name))

    @staticmethod
    def random(seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None) -> Dataset:
        """Random int64 numbers below 2**32, without end. Each iteration repeats them unless told otherwise.

        >>> numbers = tf.data.Dataset.random(seed=1).take(5)
        >>> list(numbers) == list(numbers)
        True
        """
        return wrap(sources.Random(Seed(seed), bool(rerandomize_each_iteration), name=name))

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element. Tuples and dicts are structure; a list is one tensor.

        >>> list(tf.data.Dataset.from_tensors(([1.0, 2.0], "a")))
        [(tensor([1., 2.]), b'a')]
        """
        return wrap(sources.Tensor((_own(tensors),), name=name))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """One element for each row of the tensors, which must be of one length.

        >>> list(tf.data.Dataset.from_tensor_slices({"x": [0.5, 1.5], "name": ["a", "b"]}))
        [{'x': tensor(0.5000), 'name': b'a'}, {'x': tensor(1.5000), 'name': b'b'}]
        """
        if isinstance(tensors, list) and tensors and all(isinstance(item, DatasetBase) for item in tensors):
            return wrap(sources.Tensor(tuple(tensors), name=name))
        return wrap(sources.TensorSlice(_own(tensors), name=name))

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
        signature = _signature(output_types, output_shapes, output_signature)
        arguments = tuple(to_leaf(argument) for argument in (() if args is None else args))
        return wrap(Generator(function, arguments, signature, Seed(), output_signature is None, name=name))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The paths that match one glob pattern or several, shuffled unless `shuffle=False`.

        >>> len(tf.data.Dataset.list_files(tf.__file__))
        1
        """
        patterns = [os.fsdecode(pattern) for pattern in convert(file_pattern, dtypes.string).flat_list()]
        paths = sorted(os.fsencode(path) for pattern in patterns for path in files.glob(pattern))
        if not paths and not probe_size():
            raise InvalidArgumentError(f"no file matches {', '.join(patterns)}")
        stage: Stage = sources.FileNames(StringArray.from_list(paths), name=name)
        return wrap(Shuffle(stage, max(len(paths), 1), Seed(seed)) if shuffle is None or shuffle else stage)

    @staticmethod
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
        return wrap(Zip(branches, skeleton(structure), name=name))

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
        stage = Choose((*_mixed(datasets), choices), bool(stop_on_empty_dataset))
        check_spec(stage)
        return wrap(stage)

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
        branches, stops, anew = _mixed(datasets), bool(stop_on_empty_dataset), bool(rerandomize_each_iteration)
        stage: Stage
        if isinstance(weights, DatasetBase):
            stage = Choose((*branches, weights._stage), stops, Seed(seed), anew)
        else:
            shares = np.ones(len(branches)) if weights is None else np.asarray(convert(weights), np.float64)
            if shares.shape != (len(branches),) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
                raise ValueError(f"{len(branches)} datasets need as many weights, none negative, but got {shares}")
            used = tuple(branch for branch, share in builtins.zip(branches, shares) if share)
            if len(used) == 1:
                return wrap(used[0])
            stage = Sample(used, stops, tuple(shares[shares > 0].tolist()), Seed(seed), anew)
        check_spec(stage)
        return wrap(stage)


def _own(tensors: Any) -> Any:
    """An element that later changes to the user's tensors cannot reach. Arrays are copied by conversion."""
    if CURRENT.get() is None:  # Inside a function, the tensors are that element's own.
        tensors = nest.map_leaves(lambda leaf: leaf.clone() if type(leaf) is torch.Tensor else leaf, tensors)
    return to_element(tensors)


def _mixed(datasets: Sequence[Dataset]) -> tuple[Stage, ...]:
    if not len(datasets):
        raise ValueError("a mixture needs at least one dataset")
    return tuple(stage_argument(dataset, "each of datasets") for dataset in datasets)


def _signature(types: Any, shapes: Any, signature: Any) -> Any:
    if signature is not None:
        if types is not None or shapes is not None:
            raise TypeError("give from_generator output_signature, or output_types and output_shapes, but not both")
        if not all(isinstance(spec, TypeSpec) for spec in nest.flatten(signature)):
            raise TypeError(f"output_signature must be specs in tuples and dicts, but is {signature}")
        return signature
    if types is None:
        raise TypeError("from_generator needs output_signature")
    leaves = nest.flatten(types)
    sizes = [None] * len(leaves) if shapes is None else nest.flatten_up_to(types, shapes)
    return nest.pack(types, [TensorSpec(shape, dtype) for shape, dtype in zip(sizes, leaves)])
