"""`tf.compat.v2`: the same names as `tf` itself."""

from torchtfdata.compat.aliasing import stand_for_the_package

__all__ = ["enable_v2_behavior"]


def enable_v2_behavior() -> None:
    """Has no effect: there is no other behaviour."""


stand_for_the_package(__name__)
