"""`tf.data`."""

from torchtfdata.data import collating as collating
from torchtfdata.data import experimental
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.iterators import Iterator, IteratorSpec, NumpyIterator
from torchtfdata.data.options import Options, ThreadingOptions
from torchtfdata.data.readers import TFRecordDataset
from torchtfdata.data.text_readers import FixedLengthRecordDataset, TextLineDataset
from torchtfdata.runtime.stage import INFINITE as INFINITE_CARDINALITY
from torchtfdata.runtime.stage import UNKNOWN as UNKNOWN_CARDINALITY
from torchtfdata.runtime.threads import AUTOTUNE
from torchtfdata.values.specs import DatasetSpec

__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "Dataset", "DatasetSpec", "FixedLengthRecordDataset",
    "Iterator", "IteratorSpec", "NumpyIterator", "Options", "TFRecordDataset", "TextLineDataset", "ThreadingOptions",
    "experimental",
]  # fmt: skip
