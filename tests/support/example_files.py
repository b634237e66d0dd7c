"""Records of the kinds that other programs write, for the tests of `read_examples` and the commands."""

import io
import struct

from PIL import Image

import torchtfdata as tf

LISTS = {int: "int64_list", float: "float_list", bytes: "bytes_list"}


def feature(values):
    """An empty list gives a feature with no kind."""
    return tf.train.Feature(**{LISTS[type(values[0])]: {"value": values}} if values else {})


def example(features, **lists):
    message = tf.train.SequenceExample(context={"feature": {key: feature(v) for key, v in features.items()}})
    for key, steps in lists.items():
        message.feature_lists.feature_list[key].feature.extend(map(feature, steps))
    return message.SerializeToString()


def field(number, data):
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def event(step):
    summary = field(1, field(1, b"loss") + b"\x15" + struct.pack("<f", 0.5))
    return b"\x09" + struct.pack("<d", 1.7e9) + bytes([0x10, step]) + field(5, summary)


def ranking_list(relevance):
    documents = [example({"relevance": [relevance], "tokens": [word]}) for word in (b"one", b"two")]
    return b"".join(field(1, document) for document in documents) + field(2, example({"query": [b"why"]}))


def picture(kind, width, height, colour="red"):
    data = io.BytesIO()
    Image.new("RGB", (width, height), colour).save(data, kind)
    return data.getvalue()


def plain(value):
    """A row, or one of its values, as Python lists."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return bytes(value)
    return value.to_list() if isinstance(value, tf.RaggedTensor) else value.tolist()
