"""Makes the methods of `RaggedTensor` and `SparseTensor` operations, which come after the types."""

from __future__ import annotations

from typing import Any

from torchtfdata._values.call import CURRENT
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.sparse import SparseTensor

_RAGGED_METHODS = (
    "bounding_shape", "merge_dims", "nested_row_lengths", "nested_value_rowids", "nrows", "row_lengths", "row_limits",
    "row_starts", "to_sparse", "to_tensor", "value_rowids", "with_flat_values", "with_row_splits_dtype", "with_values",
    "__getitem__",
)  # fmt: skip
_SPARSE_METHODS = ("with_values", "__mul__", "__truediv__")


@op(vmap=False)
def _sparse(indices: Any, values: Any, dense_shape: Any) -> SparseTensor:
    return SparseTensor(indices, values, dense_shape)


def _new_sparse(cls: type, *args: Any, **kwargs: Any) -> Any:
    """Python calls `__init__` on the result only if it is a real `SparseTensor`, and not a recorded one."""
    call = CURRENT.get()
    return _sparse(*args, **kwargs) if call and call.tracer and (args or kwargs) else object.__new__(cls)


def _install() -> None:
    operation = op(vmap=False)
    SparseTensor.__new__ = staticmethod(_new_sparse)  # type: ignore[assignment,method-assign]
    for name, member in list(vars(RaggedTensor).items()):
        if name.startswith("from_"):
            setattr(RaggedTensor, name, classmethod(operation(member.__func__)))
    for kind, names in ((RaggedTensor, _RAGGED_METHODS), (SparseTensor, _SPARSE_METHODS)):
        for name in names:
            setattr(kind, name, operation(getattr(kind, name)))


_install()
