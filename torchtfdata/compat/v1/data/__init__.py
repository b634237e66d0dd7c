"""`tf.compat.v1.data`. Its datasets are those of `tf.data`, which have the old methods too."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="assignment, misc"

from torchtfdata import data as _current
from torchtfdata.data import *  # noqa: F403
from torchtfdata.data import v1

__all__ = [
    "get_output_classes", "get_output_shapes", "get_output_types", "make_initializable_iterator",
    "make_one_shot_iterator",
]  # fmt: skip
__all__ += _current.__all__

Iterator = v1.Iterator
get_output_classes = v1.get_output_classes
get_output_shapes = v1.get_output_shapes
get_output_types = v1.get_output_types
make_initializable_iterator = v1.make_initializable_iterator
make_one_shot_iterator = v1.make_one_shot_iterator
