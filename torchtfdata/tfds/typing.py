"""`tfds.typing`: names for annotations."""

import os
from typing import Any, TypeAlias, TypeVar

from torchtfdata.tfds.splits import Selection
from torchtfdata.tfds.stored import Shape

__all__ = ["Dim", "FeatureSpecs", "Json", "Key", "PathLike", "Shape", "SplitArg", "TensorDict", "Tree", "TreeDict"]

_Leaf = TypeVar("_Leaf")

Dim = int | None
FeatureSpecs = Json = TensorDict = Any
Key = int | str | bytes
PathLike = str | os.PathLike
SplitArg = str | Selection
TreeDict: TypeAlias = dict[str, Any] | _Leaf
Tree: TypeAlias = dict[str, Any] | list[Any] | tuple[Any, ...] | _Leaf
