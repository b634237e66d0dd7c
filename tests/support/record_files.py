"""What the tests of record files share."""

import random

import pytest

import torchtfdata as tf
from torchtfdata._formats.records import framing, index_store


@pytest.fixture(params=["native", "python"])
def both_paths(request, monkeypatch):
    """Runs a test with the C loops and with their Python twins."""
    if request.param == "python":
        monkeypatch.setattr(framing, "_native", None)
    elif framing._native is None:
        pytest.skip("the C extension is not in use")


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def random_records(count, largest, seed=0):
    draw = random.Random(seed)
    return [draw.randbytes(draw.randint(0, largest)) for _ in range(count)]


def flat(lists):
    return [item for items in lists for item in items]


def until_error(parts, kind=tf.errors.DataLossError):
    """The parts that come before an error, and its message."""
    seen = []
    with pytest.raises(kind) as caught:
        for part in parts:
            seen.append(part)
    return seen, str(caught.value)


def forget_indexes():
    """Leaves this process knowing no more than a new one would."""
    index_store._memory = index_store._Memory()
