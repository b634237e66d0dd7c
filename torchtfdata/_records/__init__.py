"""Dicts of arrays from and to TFRecord files, with no spec to write; and records by number."""

from torchtfdata._records.indexed import IndexedRecords
from torchtfdata._records.reading import infer_features, read_examples
from torchtfdata._records.writing import write_examples

__all__ = ["IndexedRecords", "infer_features", "read_examples", "write_examples"]
