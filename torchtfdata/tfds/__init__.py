"""The reading half of TensorFlow Datasets, for folders that it has prepared: `from torchtfdata import tfds`."""

from torchtfdata.tfds import core, decode, download, features, typing, version
from torchtfdata.tfds.arrays import as_numpy
from torchtfdata.tfds.declared import builder_cls
from torchtfdata.tfds.declaring import GenerateMode
from torchtfdata.tfds.image_folder import ImageFolder
from torchtfdata.tfds.loading import builder, builder_from_directories, builder_from_directory, load
from torchtfdata.tfds.read_config import ReadConfig
from torchtfdata.tfds.showing import (
    as_dataframe,
    disable_progress_bar,
    display_progress_bar,
    enable_progress_bar,
    show_examples,
)
from torchtfdata.tfds.splits import Split, even_splits, split_for_jax_process
from torchtfdata.tfds.timing import benchmark

__all__ = [
    "GenerateMode", "ImageFolder", "ReadConfig", "Split", "as_dataframe", "as_numpy", "benchmark", "builder",
    "builder_cls", "builder_from_directories", "builder_from_directory", "core", "decode", "disable_progress_bar",
    "display_progress_bar", "download", "enable_progress_bar", "even_splits", "features", "load", "show_examples",
    "split_for_jax_process", "typing", "version",
]  # fmt: skip

__version__ = version.__version__
