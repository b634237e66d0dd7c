"""The methods of `Dataset` that pick, repeat and reorder elements without looking at them."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from torchtfdata.data.arguments import positive, stage_argument
from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.runtime.probing import quiet_spec
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import INFINITE, UNKNOWN, Stage
from torchtfdata.runtime.threads import AUTOTUNE
from torchtfdata.stages import selecting
from torchtfdata.stages.caching import Cache
from torchtfdata.stages.combining import Concatenate, Zip
from torchtfdata.stages.prefetching import Prefetch
from torchtfdata.stages.shuffling import WHOLE, Shuffle
from torchtfdata.stages.sources import Range
from torchtfdata.stages.storing import FileCache
from torchtfdata.values.convert import as_int
from torchtfdata.values.errors import InvalidArgumentError
from torchtfdata.values.specs import common_spec

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


class Ordering(DatasetBase):
    _split_by: frozenset[str] = frozenset()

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
        return wrap(Shuffle(self._stage, size, Seed(seed), anew, name=name))

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """The elements `count` times over, or for ever. A shuffle before it is drawn anew for each pass.

        >>> [int(x) for x in tf.data.Dataset.range(2).repeat(2)]
        [0, 1, 0, 1]
        """
        return wrap(selecting.Repeat(self._stage, -1 if count is None else as_int(count), name=name))

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements; all of them for -1.

        >>> [int(x) for x in tf.data.Dataset.range(9).take(2)]
        [0, 1]
        """
        self._note_split("take", as_int(count))
        return wrap(selecting.Take(self._stage, as_int(count), name=name))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements, which are not computed; none for -1.

        >>> [int(x) for x in tf.data.Dataset.range(9).skip(7)]
        [7, 8]
        """
        self._note_split("skip", as_int(count))
        return wrap(selecting.Skip(self._stage, as_int(count), name=name))

    def _note_split(self, method: str, count: int) -> None:
        if count <= 0 or method in self._split_by:
            return
        self._split_by |= {method}
        if len(self._split_by) == 2 and self._stage.cardinality != INFINITE and _reshuffles(self._stage):
            warnings.warn(
                "take and skip both follow a shuffle that is drawn anew for each iteration, so the two parts "
                "overlap. Pass reshuffle_each_iteration=False to that shuffle, or split before shuffling.",
                stacklevel=3,
            )

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`th element, starting at `index`.

        >>> [int(x) for x in tf.data.Dataset.range(8).shard(3, 1)]
        [1, 4, 7]
        """
        shards, index = positive(num_shards, "num_shards"), as_int(index)
        if not 0 <= index < shards:
            raise InvalidArgumentError(f"index must be from 0 to {shards - 1}, but is {index}")
        return wrap(selecting.Shard(self._stage, shards, index, name=name))

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Pairs each element with an int64 count.

        >>> [(int(i), s) for i, s in tf.data.Dataset.from_tensor_slices(["a", "b"]).enumerate(1)]
        [(1, b'a'), (2, b'b')]
        """
        return wrap(Zip((Range(as_int(start), None, 1), self._stage), (None, None), name=name))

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
        return wrap(Concatenate((*first, *second), name=name))

    def assert_cardinality(self, expected_cardinality: Any) -> Dataset:
        """Declares the length, which gives the dataset a `len`. Reading raises if it is wrong.

        >>> len(tf.data.Dataset.range(6).filter(lambda x: x < 4).assert_cardinality(4))
        4
        """
        expected = as_int(expected_cardinality)
        if expected < INFINITE:
            raise InvalidArgumentError(f"a cardinality cannot be declared as {expected}")
        return wrap(selecting.AssertCardinality(self._stage, expected))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Computes at least `buffer_size` elements ahead, on a background thread.

        >>> [int(x) for x in tf.data.Dataset.range(3).prefetch(tf.data.AUTOTUNE)]
        [0, 1, 2]
        """
        size = AUTOTUNE if buffer_size is None else as_int(buffer_size)
        if size < AUTOTUNE:
            raise InvalidArgumentError(f"buffer_size must be AUTOTUNE or at least 0, but is {size}")
        return self._same_elements(Prefetch(self._stage, size, name=name))


def _reshuffles(stage: Stage) -> bool:
    if isinstance(stage, Shuffle) and stage.each_iteration and stage.size > 1:
        return True
    return not isinstance(stage, (Cache, FileCache)) and any(map(_reshuffles, stage.inputs))
