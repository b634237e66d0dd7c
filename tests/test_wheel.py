"""What an installed wheel must hold. cibuildwheel runs this file on each platform."""

import importlib.resources

import pytest

import torchtfdata as tf
from torchtfdata._formats import native


@pytest.mark.parametrize(
    "name", ["arrays", "csv", "draws", "jpeg", "pixels", "records", "rows", "serializing", "spans", "strings"]
)
def test_the_extensions_were_built(name, monkeypatch):
    monkeypatch.delenv("TORCHTFDATA_NO_NATIVE", raising=False)
    assert native.load(name) is not None


def test_the_data_files_are_there():
    assert (importlib.resources.files(tf) / "py.typed").is_file()
    assert tf.keras.optimizers.Adam and tf.python.ops.array_ops.concat is tf.concat and tf.tfds.core.Metadata


def test_records_make_a_round_trip_through_workers(tmp_path):
    files = tf.write_examples(({"n": n, "text": str(n)} for n in range(50)), tmp_path / "rows", num_shards=2)
    batches = tf.read_examples(files).batch(8).workers(1)
    assert sorted(n for batch in batches for n in batch["n"].tolist()) == list(range(50))
