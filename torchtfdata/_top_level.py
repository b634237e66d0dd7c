"""The functions, classes and dtypes that stand at the top of the `tf` namespace."""

from torchtfdata._ops import arrays as ops
from torchtfdata._ops.arrays import *  # noqa: F403
from torchtfdata._ops.math import top_level as _math
from torchtfdata._ops.math.top_level import *  # noqa: F403
from torchtfdata._values.dtypes import (
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.shapes import TensorShape
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec, TypeSpec, type_spec_from_value

__all__ = [
    "DType", "RaggedTensor", "RaggedTensorSpec", "SparseTensor", "SparseTensorSpec", "TensorShape", "TensorSpec",
    "TypeSpec", "as_dtype", "bfloat16", "bool", "complex64", "complex128", "double", "float16", "float32", "float64",
    "half", "int8", "int16", "int32", "int64", "string", "type_spec_from_value", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
__all__ += ops.__all__
__all__ += _math.__all__
