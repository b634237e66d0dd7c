"""`tf.sets`: the last axis of a dense or sparse tensor as a set."""

from torchtfdata._ops.sparse.sets import difference, intersection, size, union

__all__ = ["difference", "intersection", "size", "union"]
