"""`tf.ragged`."""

from torchtfdata._ops.ragged.arrays import (
    boolean_mask,
    map_flat_values,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
    stack,
    stack_dynamic_partitions,
)
from torchtfdata._ops.ragged.construct import constant, range
from torchtfdata._ops.ragged.crossing import cross, cross_hashed

__all__ = [
    "boolean_mask", "constant", "cross", "cross_hashed", "map_flat_values", "range", "row_splits_to_segment_ids",
    "segment_ids_to_row_splits", "stack", "stack_dynamic_partitions",
]  # fmt: skip
