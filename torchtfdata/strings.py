"""`tf.strings`."""

from torchtfdata._ops.strings.conversion import as_string, to_number
from torchtfdata._ops.strings.editing import length, lower, strip, substr, upper
from torchtfdata._ops.strings.formatting import format
from torchtfdata._ops.strings.hashing import to_hash_bucket, to_hash_bucket_fast, to_hash_bucket_strong
from torchtfdata._ops.strings.joining import join, ngrams, reduce_join, unsorted_segment_join
from torchtfdata._ops.strings.regex import regex_full_match, regex_replace
from torchtfdata._ops.strings.scripts import unicode_script
from torchtfdata._ops.strings.splitting import bytes_split, split
from torchtfdata._ops.strings.unicode import (
    unicode_decode,
    unicode_decode_with_offsets,
    unicode_encode,
    unicode_split,
    unicode_split_with_offsets,
    unicode_transcode,
)

__all__ = [
    "as_string", "bytes_split", "format", "join", "length", "lower", "ngrams", "reduce_join", "regex_full_match",
    "regex_replace", "split", "strip", "substr", "to_hash_bucket", "to_hash_bucket_fast", "to_hash_bucket_strong",
    "to_number", "unicode_decode", "unicode_decode_with_offsets", "unicode_encode", "unicode_script", "unicode_split",
    "unicode_split_with_offsets", "unicode_transcode", "unsorted_segment_join", "upper",
]  # fmt: skip
