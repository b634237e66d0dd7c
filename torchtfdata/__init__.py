"""tf.data's `Dataset` API on PyTorch: `import torchtfdata as tf`."""

import importlib
from typing import Any

from torchtfdata import ops
from torchtfdata.math import top_level as _math
from torchtfdata.math.top_level import *  # noqa: F403
from torchtfdata.ops import *  # noqa: F403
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

# Loaded on first use, so that a program pays only for the parts that it names.
_SUBMODULES = (
    "audio", "bitwise", "compat", "config", "data", "debugging", "distribute", "dtypes", "errors", "image", "io",
    "keras", "linalg", "lookup", "math", "nest", "nn", "ragged", "random", "sets", "signal", "sparse", "strings",
    "tfds", "train",
)  # fmt: skip
_ELSEWHERE = {
    "padded_collate": "data.collating",
    **dict.fromkeys(("IndexedRecords", "infer_features", "read_examples", "write_examples"), "examples"),
}

__all__ = [
    "DType", "RaggedTensor", "RaggedTensorSpec", "SparseTensor", "SparseTensorSpec", "TensorShape", "TensorSpec",
    "TypeSpec", "as_dtype", "bfloat16", "bool", "complex64", "complex128", "double", "float16", "float32", "float64",
    "half", "int8", "int16", "int32", "int64", "string", "type_spec_from_value", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
__all__ += ops.__all__
__all__ += _math.__all__


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _ELSEWHERE:
        return getattr(importlib.import_module(f"{__name__}.{_ELSEWHERE[name]}"), name)
    raise AttributeError(f"torchtfdata does not offer tf.{name}")
