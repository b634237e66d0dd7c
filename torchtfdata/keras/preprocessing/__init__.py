"""`tf.keras.preprocessing`: older homes of some utilities."""

from torchtfdata.keras.preprocessing import image, sequence, text
from torchtfdata.keras.utils.datasets import timeseries_dataset_from_array
from torchtfdata.keras.utils.folders import image_dataset_from_directory, text_dataset_from_directory

__all__ = [
    "image",
    "image_dataset_from_directory",
    "sequence",
    "text",
    "text_dataset_from_directory",
    "timeseries_dataset_from_array",
]
