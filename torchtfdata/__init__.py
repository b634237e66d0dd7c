"""tf.data's `Dataset` API on PyTorch: `import torchtfdata as tf`."""

from torchtfdata import errors
from torchtfdata.values.dtypes import (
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
from torchtfdata.values.ragged import RaggedTensor
from torchtfdata.values.shapes import TensorShape
from torchtfdata.values.sparse import SparseTensor
from torchtfdata.values.specs import RaggedTensorSpec, SparseTensorSpec, TensorSpec, TypeSpec, type_spec_from_value
