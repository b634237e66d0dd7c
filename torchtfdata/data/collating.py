"""Batching by a DataLoader: `padded_collate`, and our value types under `default_collate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch.utils.data._utils.collate import default_collate_fn_map

from torchtfdata._pipeline.blocks import stacking
from torchtfdata._pipeline.blocks.batches import Combiner
from torchtfdata._pipeline.blocks.blocks import Elements
from torchtfdata._pipeline.stages.batch_forms import Padded
from torchtfdata._values.chunks.columns import Column, Listed, column_of
from torchtfdata._values.composite import Composite
from torchtfdata._values.elements import Failure, to_element
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import String, StringArray


class _PaddedWhereDense(Combiner):
    def __init__(self, padding_values: Any) -> None:
        self.padded = Padded(None, padding_values)

    def combine(self, column: Column, leaf: int, structure: Any) -> Any:
        if isinstance(column, Listed) and (column.items[0] is None or isinstance(column.items[0], Composite)):
            return stacking.stacked(column)
        return self.padded.combine(column, leaf, structure)


def padded_collate(samples: Sequence[Any], padding_values: Any = None) -> Any:
    """A `collate_fn` that pads each dense part to the longest in the batch, as `padded_batch` does.

    >>> rows = tf.data.Dataset.range(1, 3).map(tf.range)
    >>> next(iter(torch.utils.data.DataLoader(rows, batch_size=2, collate_fn=tf.padded_collate)))
    tensor([[0, 0],
            [0, 1]])

    Args:
        samples: Elements of one structure.
        padding_values: One scalar, or one for each part; zeros and empty strings by default.
    """
    batch = _PaddedWhereDense(padding_values).batch(Elements([to_element(sample) for sample in samples]))
    if type(batch) is Failure:
        raise batch.error
    return batch


def _stack(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    return stacking.stacked(column_of(batch))


default_collate_fn_map.update(dict.fromkeys((String, StringArray, SparseTensor, RaggedTensor), _stack))
