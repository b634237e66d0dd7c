"""The methods that TensorFlow 1's datasets had besides today's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torchtfdata.data import v1_iterators
from torchtfdata.data.base import DatasetBase
from torchtfdata.data.sources import Sources
from torchtfdata.data.transforming import Transforming
from torchtfdata.values.convert import convert
from torchtfdata.values.errors import InvalidArgumentError
from torchtfdata.values.sparse import SparseTensor

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


class V1Methods(DatasetBase):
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
        self: Any, map_func: Callable[..., Any], num_parallel_calls: Any = None, deterministic: bool | None = None
    ) -> Dataset:
        """The same as `map`.

        >>> [int(x) for x in tf.data.Dataset.range(3).map_with_legacy_function(lambda x: -x)]
        [0, -1, -2]
        """
        return Transforming.map(self, map_func, num_parallel_calls, deterministic)

    def filter_with_legacy_function(self: Any, predicate: Callable[..., Any]) -> Dataset:
        """The same as `filter`.

        >>> [int(x) for x in tf.data.Dataset.range(3).filter_with_legacy_function(lambda x: x > 0)]
        [1, 2]
        """
        return Transforming.filter(self, predicate)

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
        return Sources.from_tensor_slices(sparse_tensor).map(_components)


def _components(row: SparseTensor) -> tuple[Any, Any, Any]:
    return row.indices, row.values, row.dense_shape
