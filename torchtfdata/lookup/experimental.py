"""`tf.lookup.experimental`: tables that change."""

from torchtfdata._ops.lookup.mutable import DenseHashTable, MutableHashTable

__all__ = ["DenseHashTable", "MutableHashTable"]
