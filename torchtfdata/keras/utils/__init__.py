"""`tf.keras.utils`."""

from torchtfdata.keras.utils.arrays import pad_sequences, to_categorical
from torchtfdata.keras.utils.download import get_file
from torchtfdata.keras.utils.folders import image_dataset_from_directory, text_dataset_from_directory
from torchtfdata.keras.utils.seeding import set_random_seed

__all__ = [
    "get_file",
    "image_dataset_from_directory",
    "pad_sequences",
    "set_random_seed",
    "text_dataset_from_directory",
    "to_categorical",
]
