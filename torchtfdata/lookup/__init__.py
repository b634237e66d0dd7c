"""`tf.lookup`."""

from torchtfdata.lookup import experimental
from torchtfdata.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from torchtfdata.lookup.static import StaticHashTable, StaticVocabularyTable

__all__ = [
    "KeyValueTensorInitializer", "StaticHashTable", "StaticVocabularyTable", "TextFileIndex", "TextFileInitializer",
    "experimental",
]  # fmt: skip
