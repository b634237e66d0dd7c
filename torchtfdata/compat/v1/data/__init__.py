"""`tf.compat.v1.data`. Its datasets are those of `tf.data`, which have the old methods too."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="assignment, misc"

from torchtfdata import data as _current
from torchtfdata.data import *  # noqa: F403
from torchtfdata.data import legacy

__all__ = [
    "get_output_classes", "get_output_shapes", "get_output_types", "make_initializable_iterator",
    "make_one_shot_iterator",
]  # fmt: skip
__all__ += _current.__all__

Iterator = legacy.Iterator
get_output_classes = legacy.get_output_classes
get_output_shapes = legacy.get_output_shapes
get_output_types = legacy.get_output_types
make_initializable_iterator = legacy.make_initializable_iterator
make_one_shot_iterator = legacy.make_one_shot_iterator
