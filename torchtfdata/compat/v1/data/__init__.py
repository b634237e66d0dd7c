"""`tf.compat.v1.data`. Its datasets are those of `tf.data`, which have the old methods too."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="assignment, misc"

from torchtfdata import data as _current
from torchtfdata.data import *  # noqa: F403
from torchtfdata.data import v1_iterators

__all__ = [
    "get_output_classes", "get_output_shapes", "get_output_types", "make_initializable_iterator",
    "make_one_shot_iterator",
]  # fmt: skip
__all__ += _current.__all__

Iterator = v1_iterators.Iterator
get_output_classes = v1_iterators.get_output_classes
get_output_shapes = v1_iterators.get_output_shapes
get_output_types = v1_iterators.get_output_types
make_initializable_iterator = v1_iterators.make_initializable_iterator
make_one_shot_iterator = v1_iterators.make_one_shot_iterator
