"""Dicts of arrays from and to TFRecord files, with no spec to write; and records by number."""

from torchtfdata.examples.indexed import IndexedRecords
from torchtfdata.examples.reading import infer_features, read_examples
from torchtfdata.examples.writing import write_examples

__all__ = ["IndexedRecords", "infer_features", "read_examples", "write_examples"]
