"""The methods of `Dataset` that call a function on each element, or look at its value."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torchtfdata.data.arguments import parallelism, positive
from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.runtime.elements import to_element
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.threads import AUTOTUNE
from torchtfdata.stages import filtering
from torchtfdata.stages.interleaving import DEFAULT_CYCLE, Interleave
from torchtfdata.stages.mapping import Map
from torchtfdata.stages.resampling import Resample

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


class Transforming(DatasetBase):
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
        return wrap(Map(self._stage, function, Seed(), calls, deterministic is False and calls is not None, name=name))

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns a true scalar boolean.

        >>> [int(x) for x in tf.data.Dataset.range(7).filter(lambda x: x % 3 == 0)]
        [0, 3, 6]
        """
        return wrap(filtering.Filter(self._stage, UserFunction(predicate, "filter", name), Seed(), name=name))

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Ends at the first element for which `predicate` is false, which is dropped.

        >>> [int(x) for x in tf.data.Dataset.from_tensor_slices([3, 5, 40, 2]).take_while(lambda x: x < 10)]
        [3, 5]
        """
        return wrap(filtering.TakeWhile(self._stage, UserFunction(predicate, "take_while", name), Seed(), name=name))

    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """The elements of the dataset that `map_func` returns for each element, one dataset after another.

        >>> [int(x) for x in tf.data.Dataset.range(4).flat_map(tf.data.Dataset.range)]
        [0, 0, 1, 0, 1, 2]
        """
        return wrap(Interleave(self._stage, Seed(), 1, 1, False, UserFunction(map_func, "flat_map", name), name=name))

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
        return wrap(Interleave(self._stage, Seed(), cycle, block, parallel, function, any_order, name=name))

    def scan(self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None) -> Dataset:
        """A map with memory: `scan_func(state, element)` returns the new state and an output.

        >>> [int(x) for x in tf.data.Dataset.range(1, 5).scan(np.int64(0), lambda s, x: (s + x, s + x))]
        [1, 3, 6, 10]
        """
        function = UserFunction(scan_func, "scan", name)
        return wrap(filtering.Scan(self._stage, function, Seed(), to_element(initial_state), name=name))

    def unique(self, name: str | None = None) -> Dataset:
        """Drops the elements that have come before. They must be int32, int64 or string tensors.

        >>> [int(x) for x in tf.data.Dataset.from_tensor_slices([2, 1, 2, 3, 1]).unique()]
        [2, 1, 3]
        """
        filtering.check_unique_spec(self._stage.spec if self._stage.spec_is_free else None)
        return wrap(filtering.Unique(self._stage, name=name))

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that raise. After a damaged record, reading goes on with the next file.

        Mistakes in the code, such as a `NameError` or a `TypeError`, still raise.

        >>> numbers = tf.data.Dataset.from_tensor_slices(["1", "x", "3"]).map(tf.strings.to_number)
        >>> [float(x) for x in numbers.ignore_errors()]
        [1.0, 3.0]
        """
        return wrap(filtering.IgnoreErrors(self._stage, bool(log_warning), name=name))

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
        return wrap(Resample.checked(self._stage, function, Seed(seed), target_dist, initial_dist, name))
