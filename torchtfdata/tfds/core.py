"""The classes that TFDS names under `tfds.core`."""

from torchtfdata.tfds.builders import DatasetBuilder
from torchtfdata.tfds.declared import BeamBasedBuilder, GeneratorBasedBuilder
from torchtfdata.tfds.declaring import BuilderConfig, FileFormat, Version
from torchtfdata.tfds.folders import DatasetNotFoundError
from torchtfdata.tfds.info import DatasetInfo
from torchtfdata.tfds.splits import ReadInstruction, SplitDict, SplitInfo, SubSplitInfo

__all__ = [
    "BeamBasedBuilder", "BuilderConfig", "DatasetBuilder", "DatasetInfo", "DatasetNotFoundError", "FileFormat",
    "GeneratorBasedBuilder", "ReadInstruction", "SplitDict", "SplitInfo", "SubSplitInfo", "Version",
]  # fmt: skip
