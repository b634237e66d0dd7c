"""`tf.compat.v2`: the same names as `tf` itself."""

from torchtfdata import compat
from torchtfdata.compat.aliasing import stand_for_the_package

__all__ = ["enable_v2_behavior"]


def enable_v2_behavior() -> None:
    """Undoes `tf.compat.v1.disable_v2_behavior`."""
    compat.v1.enable_v2_behavior()


stand_for_the_package(__name__)
