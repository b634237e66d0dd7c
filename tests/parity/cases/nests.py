"""`tf.nest` on containers that no element holds."""

import collections


def case_views_ranges_and_queues_are_looked_into(tf, tmp):
    sizes = {"b": 2, "a": {"c": 5}}
    queue = tf.nest.map_structure(lambda n: n + 1, collections.deque([1, (2, 3)]))
    return (
        [tf.nest.flatten(part) for part in (sizes.values(), sizes.keys(), sizes.items(), [range(3)])],
        tf.nest.map_structure(lambda n: -n, {"values": sizes.values(), "range": range(2)}),
        (type(queue).__name__, list(queue)),
        tf.nest.pack_sequence_as({"x": 0, "y": 0}, range(2)),
        [tf.nest.is_nested(part) for part in (sizes.values(), {1}, "text")],
    )


def case_the_bytes_of_an_element_from_its_spec(tf, tmp):
    spec = tf.data.Dataset.from_tensors({"seen": {"pose": tf.zeros([2, 3])}, "last": True}).element_spec
    return sum(tf.nest.flatten(tf.nest.map_structure(lambda s: s.dtype.size * s.shape.num_elements(), spec).values()))
