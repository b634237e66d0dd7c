"""Where the layers were before TensorFlow 2.6."""

from torchtfdata.keras.layers._offered import *  # noqa: F403
from torchtfdata.keras.layers._offered import __all__ as __all__
