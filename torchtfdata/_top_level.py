"""The functions, classes and dtypes that stand at the top of the `tf` namespace."""

import importlib

from torchtfdata._names import namespaces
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

# The namespaces of plain functions load together and in one order, in about a tenth of a second. So an error or a
# table has its public name wherever it was made, and a function that several of them list always has the same one.
namespaces.claim("torchtfdata", {name: globals()[name] for name in __all__})
for _name in (
    "errors", "io", "math", "strings", "random", "audio", "bitwise", "debugging", "dtypes", "image", "linalg", "lookup",
    "nest", "ragged", "sets", "signal", "sparse", "train",
):  # fmt: skip
    namespaces.adopt(importlib.import_module(f"torchtfdata.{_name}"))
