"""`tf.nest`: nested lists, tuples, mappings and dataclasses. Mappings are walked in the order of their sorted keys."""

from torchtfdata._ops.arrays.nests import assert_same_structure, flatten, is_nested, map_structure, pack_sequence_as

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]
