"""`tf.keras.preprocessing.image`."""

from torchtfdata.keras.layers.sizing import smart_resize

__all__ = ["smart_resize"]
