"""`tf.keras.preprocessing.sequence`."""

from torchtfdata.keras import _missing
from torchtfdata.keras.utils.arrays import pad_sequences

__all__ = ["pad_sequences"]
__getattr__ = _missing.refusal(__name__)
