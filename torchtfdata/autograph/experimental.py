"""`tf.autograph.experimental`."""

from torchtfdata._ops.runtime.settings import do_not_convert, set_loop_options

__all__ = ["do_not_convert", "set_loop_options"]
