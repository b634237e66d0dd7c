"""`tf.keras.utils`."""

from torchtfdata.keras.layers.feature_space import FeatureSpace
from torchtfdata.keras.utils.arrays import normalize, pad_sequences, to_categorical
from torchtfdata.keras.utils.datasets import (
    PyDataset,
    Sequence,
    pack_x_y_sample_weight,
    split_dataset,
    timeseries_dataset_from_array,
    unpack_x_y_sample_weight,
)
from torchtfdata.keras.utils.download import get_file
from torchtfdata.keras.utils.folders import (
    audio_dataset_from_directory,
    image_dataset_from_directory,
    text_dataset_from_directory,
)
from torchtfdata.keras.utils.pictures import array_to_img, img_to_array, load_img, save_img
from torchtfdata.keras.utils.seeding import set_random_seed

__all__ = [
    "FeatureSpace", "PyDataset", "Sequence", "array_to_img", "audio_dataset_from_directory", "get_file",
    "image_dataset_from_directory", "img_to_array", "load_img", "normalize", "pack_x_y_sample_weight", "pad_sequences",
    "save_img", "set_random_seed", "split_dataset", "text_dataset_from_directory", "timeseries_dataset_from_array",
    "to_categorical", "unpack_x_y_sample_weight",
]  # fmt: skip
