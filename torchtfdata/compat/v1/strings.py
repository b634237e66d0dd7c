"""`tf.compat.v1.strings`."""

# Names of the star import are replaced on purpose.
# mypy: disable-error-code="assignment"

from torchtfdata import strings as _current
from torchtfdata._ops.strings.splitting import split_v1
from torchtfdata.compat.spelling import respelled
from torchtfdata.strings import *  # noqa: F403

__all__ = list(_current.__all__)

split = split_v1
length = respelled(_current.length, "input name unit")
reduce_join = respelled(
    _current.reduce_join,
    "inputs axis keep_dims separator name reduction_indices keepdims",
    keep_dims="keepdims",
    reduction_indices="axis",
)
substr = respelled(_current.substr, "input pos len name unit")
to_hash_bucket = respelled(_current.to_hash_bucket, "string_tensor num_buckets name input", string_tensor="input")
to_number = respelled(_current.to_number, "string_tensor out_type name input", string_tensor="input")
