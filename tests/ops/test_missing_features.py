"""A key that a record lacks is most often misspelt, so the error lists those that it has."""

import pytest

import torchtfdata as tf

ONE = tf.train.Feature(int64_list={"value": [1]})
FIXED = tf.io.FixedLenFeature([], tf.int64)


def example(*keys, **others):
    return tf.train.Example(features={"feature": dict.fromkeys(keys, ONE) | others}).SerializeToString()


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (example("image", "label", "id"), "which has 'label', "),
        (example(), "which has none"),
        (example(labl=tf.train.Feature()), "where it has no values"),
        (example("label", *map(str, range(99))), "which has 'label', '0', .* and 70 more"),
    ],
)
def test_the_error_lists_the_keys_with_the_nearest_first(record, words):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"'labl' is required.* record 1 .*{words}"):
        tf.io.parse_example([example("labl"), record], {"labl": FIXED})
    dataset = tf.data.Dataset.from_tensor_slices([example("labl")] * 20 + [record])
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        list(dataset.map(lambda one: tf.io.parse_single_example(one, {"labl": FIXED})).batch(8))


def test_a_feature_list_is_looked_for_among_the_lists():
    lists = {"feature_list": {"steps": tf.train.FeatureList(feature=[ONE])}}
    record = tf.train.SequenceExample(context={"feature": {"id": ONE}}, feature_lists=lists).SerializeToString()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'step' is missing from the record, which has 'steps'\."):
        tf.io.parse_single_sequence_example(record, None, {"step": tf.io.FixedLenSequenceFeature([], tf.int64)})
