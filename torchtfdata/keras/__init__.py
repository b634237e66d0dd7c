"""The part of `tf.keras` that input pipelines use."""

from torchtfdata.keras import _missing, utils

__all__ = ["utils"]
__getattr__ = _missing.refusal(__name__)
