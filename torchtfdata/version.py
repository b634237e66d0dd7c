"""`tf.version`: the TensorFlow release whose answers this library gives."""

from torchtfdata import __version__ as VERSION

__all__ = ["VERSION"]
