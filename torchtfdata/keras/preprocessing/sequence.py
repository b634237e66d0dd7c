"""`tf.keras.preprocessing.sequence`."""

from torchtfdata.keras.utils.arrays import pad_sequences

__all__ = ["pad_sequences"]
