"""The methods of `Dataset` that put elements together, or take them apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torchtfdata.data.arguments import check_spec, parallelism, positive
from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import Stage
from torchtfdata.stages import batch_forms, bucketing
from torchtfdata.stages.batching import Batch, Rebatch, Unbatch
from torchtfdata.stages.windows import Window
from torchtfdata.values import dtypes, nest
from torchtfdata.values.convert import as_int, as_ints

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


def _checked(stage: Stage) -> Dataset:
    check_spec(stage)
    return wrap(stage)


class Grouping(DatasetBase):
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
        return wrap(self._batch(batch_size, drop_remainder, batch_forms.Dense(), name))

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
        return wrap(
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
        return wrap(Window(self._stage, size, shift, step, bool(drop_remainder), name=name))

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
        return wrap(bucketing.GroupByWindow(self._stage, key, Seed(), reducer, sizer, name=name))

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
        return wrap(
            bucketing.Bucket(
                self._stage, function, Seed(), boundaries, sizes, form, to_boundary, bool(drop_remainder), name=name
            )
        )
