"""`tf.sparse`."""

from torchtfdata.sparse.dense import eye, from_dense, to_dense, to_indicator
from torchtfdata.values.sparse import SparseTensor

__all__ = ["SparseTensor", "eye", "from_dense", "to_dense", "to_indicator"]
