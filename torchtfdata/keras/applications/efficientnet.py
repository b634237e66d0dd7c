"""`tf.keras.applications.efficientnet`."""

from torchtfdata.keras.applications._levels import unchanged as preprocess_input

__all__ = ["preprocess_input"]
