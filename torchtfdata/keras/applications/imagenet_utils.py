"""`tf.keras.applications.imagenet_utils`."""

from torchtfdata.keras.applications._levels import preprocess_input

__all__ = ["preprocess_input"]
