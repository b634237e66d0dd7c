"""`tf.compat.v2`: the same names as `tf` itself."""

import importlib
from typing import TYPE_CHECKING

from torchtfdata.compat.aliasing import stand_for_the_package

if TYPE_CHECKING:
    from torchtfdata import *  # noqa: F403
else:
    __all__ = ["enable_v2_behavior"]


def enable_v2_behavior() -> None:
    """Undoes `tf.compat.v1.disable_v2_behavior`."""
    importlib.import_module("torchtfdata.compat.v1").enable_v2_behavior()


stand_for_the_package(__name__)
