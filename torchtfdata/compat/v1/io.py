"""`tf.compat.v1.io`."""

from torchtfdata import io as _current
from torchtfdata._ops.io.records import TFRecordCompressionType, tf_record_iterator
from torchtfdata.compat.spelling import respelled
from torchtfdata.io import *  # noqa: F403

__all__ = ["TFRecordCompressionType", "tf_record_iterator"]
__all__ += _current.__all__
__path__: list[str] = []  # Lets `gfile` be imported as a submodule.

decode_csv = respelled(
    _current.decode_csv, "records record_defaults field_delim use_quote_delim name na_value select_cols"
)
decode_raw = respelled(_current.decode_raw, "input_bytes out_type little_endian name bytes", bytes="input_bytes")
parse_example = respelled(_current.parse_example, "serialized features name example_names")
parse_single_example = respelled(_current.parse_single_example, "serialized features name example_names")
serialize_many_sparse = respelled(_current.serialize_many_sparse, "sp_input name out_type")
serialize_sparse = respelled(_current.serialize_sparse, "sp_input name out_type")
