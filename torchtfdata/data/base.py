"""The part of `Dataset` that holds its stage tree, reads it, and tells what is known about it."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch.utils.data

from torchtfdata.data.iterators import Iterator, NumpyIterator
from torchtfdata.data.options import Options, options_from, settings_of
from torchtfdata.engine.iteration import Pass, Pipeline
from torchtfdata.engine.ranks import signature
from torchtfdata.runtime.blocks import Failure
from torchtfdata.runtime.elements import copy_of, to_element
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import INFINITE, Stage, StagedDataset
from torchtfdata.stages import prefetching
from torchtfdata.stages.filtering import next_state
from torchtfdata.values import nest
from torchtfdata.values.call import probe_size
from torchtfdata.values.composite import publish
from torchtfdata.values.convert import convert
from torchtfdata.values.draws import fold
from torchtfdata.values.errors import InvalidArgumentError

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


def wrap(stage: Stage) -> Dataset:
    return StagedDataset.wrap(stage)


class DatasetBase(StagedDataset, torch.utils.data.IterableDataset):
    def __init__(self, stage: Stage) -> None:
        if not isinstance(stage, Stage):
            raise TypeError("make a Dataset with a source such as Dataset.from_tensor_slices or TFRecordDataset")
        self._stage = stage
        self._pipeline = Pipeline(stage)

    def _same_elements(self, stage: Stage) -> Dataset:
        """For a stage that changes only speed or place."""
        dataset = wrap(stage)
        dataset._pipeline.family = self._pipeline.family
        return dataset

    def __iter__(self) -> Iterator:
        return Iterator(self._pipeline)

    def __len__(self) -> int:
        size = self._stage.cardinality
        if size < 0:
            raise TypeError(
                "the dataset has no end"
                if size == INFINITE
                else "the dataset's length is unknown; assert_cardinality declares it"
            )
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
        if not isinstance(result, DatasetBase):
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
