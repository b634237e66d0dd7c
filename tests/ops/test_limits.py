"""A few bytes that declare, or expand to, far more."""

import gzip
import tracemalloc

import pytest

import torchtfdata as tf
from torchtfdata._formats.protos.messages import TensorProto
from torchtfdata._ops.io import encodings
from torchtfdata.tfds import features


def test_decompression_is_measured_before_it_is_kept(monkeypatch):
    monkeypatch.setattr(encodings, "MAX_INFLATED_BYTES", 32 << 20)
    monkeypatch.setattr(encodings, "_KEPT_UNMEASURED", 1 << 20)
    member = gzip.compress(bytes(1 << 20))
    assert bytes(tf.io.decode_compressed(member * 3, "GZIP")) == bytes(3 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(tf.errors.InvalidArgumentError, match="the limit"):
            tf.io.decode_compressed(member * 33, "GZIP")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_a_tensor_has_at_most_64_axes():
    def parsed(axes):
        message = TensorProto(dtype=1, tensor_shape={"dim": [{"size": 1}] * axes})
        return tf.io.parse_tensor(message.SerializeToString(), tf.float32)

    assert parsed(64).ndim == 64
    with pytest.raises(tf.errors.InvalidArgumentError, match="65 axes"):
        parsed(65)


@pytest.mark.parametrize(("shape", "optional"), [([10**6], True), ([10**5, 10**5], False), ([1] * 65, False)])
def test_declared_features_have_limits(shape, optional):
    declared = features.FeaturesDict({"x": features.Tensor(shape=shape, dtype=tf.int64, optional=optional)})
    with pytest.raises(ValueError, match=r"\['x'\] declares"):
        declared.deserialize_example(b"")
