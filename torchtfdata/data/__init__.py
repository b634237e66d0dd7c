"""`tf.data`."""

from torchtfdata._pipeline.blocks.stage import INFINITE as INFINITE_CARDINALITY
from torchtfdata._pipeline.blocks.stage import UNKNOWN as UNKNOWN_CARDINALITY
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._values.specs import DatasetSpec
from torchtfdata.data import collating as collating
from torchtfdata.data import experimental
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.iterators import Iterator, IteratorSpec, NumpyIterator
from torchtfdata.data.options import Options, ThreadingOptions
from torchtfdata.data.readers import TFRecordDataset
from torchtfdata.data.text_readers import FixedLengthRecordDataset, TextLineDataset

__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "DatasetSpec", "FixedLengthRecordDataset",
    "Iterator", "IteratorSpec", "NumpyIterator", "Options", "TFRecordDataset", "TextLineDataset", "ThreadingOptions",
    "experimental",
]  # fmt: skip
