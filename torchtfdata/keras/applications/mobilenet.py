"""`tf.keras.applications.mobilenet`."""

from torchtfdata.keras.applications._levels import tf_style as preprocess_input

__all__ = ["preprocess_input"]
