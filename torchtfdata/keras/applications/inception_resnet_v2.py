"""`tf.keras.applications.inception_resnet_v2`."""

from torchtfdata.keras.applications._levels import tf_style as preprocess_input

__all__ = ["preprocess_input"]
