"""`tf.train`: the `Example` and `SequenceExample` protobuf messages, and their parts.

>>> ids = tf.train.Feature(int64_list=tf.train.Int64List(value=[3, 5]))
>>> record = tf.train.Example(features=tf.train.Features(feature={"ids": ids})).SerializeToString()
>>> list(tf.train.Example.FromString(record).features.feature["ids"].int64_list.value)
[3, 5]
"""

from torchtfdata._formats.protos.messages import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
]
