"""`tf.compat.v1.train`."""

from torchtfdata import train as _current
from torchtfdata.io import match_filenames_once
from torchtfdata.train import *  # noqa: F403

__all__ = ["match_filenames_once"]
__all__ += _current.__all__
