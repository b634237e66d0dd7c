"""`tf.keras.layers.experimental`."""

from torchtfdata.keras.layers.experimental import preprocessing

__all__ = ["preprocessing"]
