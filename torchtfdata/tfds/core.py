"""The classes that TFDS names under `tfds.core`."""

from torchtfdata.tfds.builders import DatasetBuilder
from torchtfdata.tfds.folders import DatasetNotFoundError
from torchtfdata.tfds.info import DatasetInfo
from torchtfdata.tfds.splits import ReadInstruction, SplitDict, SplitInfo

__all__ = ["DatasetBuilder", "DatasetInfo", "DatasetNotFoundError", "ReadInstruction", "SplitDict", "SplitInfo"]
