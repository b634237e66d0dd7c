"""`tf.keras.layers`: the preprocessing layers, as `torch.nn.Module`s."""

from torchtfdata.keras.layers import _offered, experimental
from torchtfdata.keras.layers._offered import *  # noqa: F403

__all__ = ["experimental"]
__all__ += _offered.__all__
