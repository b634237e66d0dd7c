"""Living beside TensorFlow. These are skipped where it is not installed."""

import importlib.util
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(importlib.util.find_spec("tensorflow") is None, reason="needs TensorFlow")

EXCHANGE = """
import pickle, sys
import {first}
{first}.train.Example, {first}.io.parse_example
import {second}
from torchtfdata._ops.io.records import tf_record_iterator

readers = {{tensorflow: tensorflow.compat.v1.io.tf_record_iterator, torchtfdata: tf_record_iterator}}
for writing, reading in (torchtfdata, tensorflow), (tensorflow, torchtfdata):
    for compression in "", "GZIP", "ZLIB":
        with writing.io.TFRecordWriter(sys.argv[1], compression) as writer:
            for number in range(50):
                tensor = writing.io.serialize_tensor([[number / 2]]).numpy()
                feature = dict(n=dict(int64_list=dict(value=[-number])), t=dict(bytes_list=dict(value=[tensor])))
                message = writing.train.Example(features=dict(feature=feature))
                assert type(pickle.loads(pickle.dumps(message))) is writing.train.Example
                writer.write(message.SerializeToString())
        spec = dict(n=reading.io.FixedLenFeature([], "int64"), t=reading.io.FixedLenFeature([], "string"))
        parsed = reading.io.parse_example(list(readers[reading](sys.argv[1], compression)), spec)
        assert parsed["n"].numpy().tolist() == [-number for number in range(50)]
        assert reading.io.parse_tensor(parsed["t"][7], reading.float32).numpy().tolist() == [[3.5]]
"""


@pytest.mark.parametrize(("first", "second"), [("torchtfdata", "tensorflow"), ("tensorflow", "torchtfdata")])
def test_each_reads_what_the_other_writes_in_one_process(tmp_path, first, second):
    script = EXCHANGE.format(first=first, second=second)
    subprocess.run([sys.executable, "-c", script, str(tmp_path / "records")], check=True)
