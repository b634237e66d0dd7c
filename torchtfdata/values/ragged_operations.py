"""Makes the methods of `RaggedTensor` and `SparseTensor` operations, which come after the types."""

from __future__ import annotations

from torchtfdata.values.dispatch import op
from torchtfdata.values.ragged import RaggedTensor
from torchtfdata.values.sparse import SparseTensor

_RAGGED_METHODS = (
    "bounding_shape", "merge_dims", "nested_row_lengths", "nested_value_rowids", "nrows", "row_lengths", "row_limits",
    "row_starts", "to_sparse", "to_tensor", "value_rowids", "with_flat_values", "with_row_splits_dtype", "with_values",
    "__getitem__",
)  # fmt: skip
_SPARSE_METHODS = ("with_values", "__mul__", "__truediv__")


def _install() -> None:
    operation = op(vmap=False)
    for name, member in list(vars(RaggedTensor).items()):
        if name.startswith("from_"):
            setattr(RaggedTensor, name, classmethod(operation(member.__func__)))
    for kind, names in ((RaggedTensor, _RAGGED_METHODS), (SparseTensor, _SPARSE_METHODS)):
        for name in names:
            setattr(kind, name, operation(getattr(kind, name)))


_install()
