"""`tf.autograph`: hints for tracing, which have nothing to act on where functions simply run."""

from torchtfdata._ops.runtime.settings import set_verbosity
from torchtfdata.autograph import experimental

__all__ = ["experimental", "set_verbosity"]
