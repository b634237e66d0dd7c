"""`tf.train`: the `Example` and `SequenceExample` protobuf messages, and their parts.

>>> ids = Feature(int64_list=Int64List(value=[3, 5]))
>>> record = Example(features=Features(feature={"ids": ids})).SerializeToString()
>>> list(Example.FromString(record).features.feature["ids"].int64_list.value)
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
