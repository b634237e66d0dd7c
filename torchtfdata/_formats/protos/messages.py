"""The protobuf messages in `protos/`.

They live in a pool of their own: generated modules would pin a protobuf version and clash with TensorFlow's.
"""

from __future__ import annotations

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

POOL = descriptor_pool.DescriptorPool()
_compiled = resources.files(__package__).joinpath("messages.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_compiled).file:
    POOL.AddSerializedFile(_file.SerializeToString())


def _message(name: str, module: str = __name__) -> Any:
    made = message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))
    made.__module__ = module  # Where pickle looks for it.
    return made


BytesList = _message("tensorflow.BytesList", "torchtfdata.train")
FloatList = _message("tensorflow.FloatList", "torchtfdata.train")
Int64List = _message("tensorflow.Int64List", "torchtfdata.train")
Feature = _message("tensorflow.Feature", "torchtfdata.train")
Features = _message("tensorflow.Features", "torchtfdata.train")
FeatureList = _message("tensorflow.FeatureList", "torchtfdata.train")
FeatureLists = _message("tensorflow.FeatureLists", "torchtfdata.train")
Example = _message("tensorflow.Example", "torchtfdata.train")
SequenceExample = _message("tensorflow.SequenceExample", "torchtfdata.train")
TensorProto = _message("tensorflow.TensorProto")
ExampleOutline = _message("torchtfdata.ExampleOutline")
SequenceOutline = _message("torchtfdata.SequenceOutline")
SavedDataset = _message("torchtfdata.SavedDataset")
Structure = _message("torchtfdata.Structure")
Variant = _message("torchtfdata.Variant")
PieceModel = _message("torchtfdata.PieceModel")
