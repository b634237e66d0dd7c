"""`tf.lookup`."""

from torchtfdata._ops.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from torchtfdata._ops.lookup.static import StaticHashTable, StaticVocabularyTable
from torchtfdata.lookup import experimental

__all__ = [
    "KeyValueTensorInitializer", "StaticHashTable", "StaticVocabularyTable", "TextFileIndex", "TextFileInitializer",
    "experimental",
]  # fmt: skip
