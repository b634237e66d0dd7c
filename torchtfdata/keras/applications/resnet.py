"""`tf.keras.applications.resnet`."""

from torchtfdata.keras.applications._levels import caffe_style as preprocess_input

__all__ = ["preprocess_input"]
