"""`tf.keras.applications.densenet`."""

from torchtfdata.keras.applications._levels import torch_style as preprocess_input

__all__ = ["preprocess_input"]
