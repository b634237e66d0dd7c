"""`tf.config.optimizer`: settings of the graph compiler, of which there is none here."""

from torchtfdata._ops.runtime.settings import set_experimental_options, set_jit

__all__ = ["set_experimental_options", "set_jit"]
