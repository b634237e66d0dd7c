"""The reading half of TensorFlow Datasets, for folders that it has prepared: `from torchtfdata import tfds`."""

from typing import Any

from torchtfdata.tfds import core, decode, features
from torchtfdata.tfds.arrays import as_numpy
from torchtfdata.tfds.loading import builder, builder_from_directories, builder_from_directory, load
from torchtfdata.tfds.read_config import ReadConfig
from torchtfdata.tfds.splits import Split, even_splits, split_for_jax_process

__all__ = [
    "ReadConfig", "Split", "as_numpy", "builder", "builder_from_directories", "builder_from_directory", "core",
    "decode", "even_splits", "features", "load", "split_for_jax_process",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torchtfdata does not offer tfds.{name}; it only reads folders that TFDS has prepared")
