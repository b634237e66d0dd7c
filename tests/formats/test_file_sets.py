"""Sets of shards, and lists of files."""

import os
import re

import pytest

import torchtfdata as tf
from torchtfdata._cli.main import main

ROWS = [{"id": number} for number in range(6)]


def ids(files):
    return sorted(int(row["id"]) for row in tf.read_examples(files))


@pytest.mark.parametrize("gone", [0, 1, 2])
def test_a_folder_must_hold_every_shard(tmp_path, gone):
    paths = tf.write_examples(ROWS, tmp_path / "deep" / "train", 3)
    tf.write_examples(ROWS, tmp_path / "deep" / "test", 2)
    os.remove(paths[gone])
    with pytest.raises(tf.errors.DataLossError, match=re.escape(f"lacks {paths[gone]}. ")) as caught:
        ids(tmp_path)
    assert len(ids(str(caught.value).split("'")[1])) == len(ids(paths[:gone] + paths[gone + 1 :])) == 4


@pytest.mark.parametrize("older", [{"num_shards": 2}, {"num_shards": 3, "compression_type": "GZIP"}])
@pytest.mark.parametrize("pattern", ["", "train-*"])
def test_two_sets_of_one_prefix_are_refused(tmp_path, older, pattern):
    tf.write_examples(ROWS, tmp_path / "new" / "train", 3)
    for path in tf.write_examples(ROWS, tmp_path / "train", **older):
        os.rename(path, tmp_path / "new" / os.path.basename(path))
    with pytest.raises(tf.errors.DataLossError, match="different sets") as caught:
        ids(tmp_path / "new" / pattern)
    assert ids(str(caught.value).split("'")[1]) == list(range(6))


def test_verify_counts_a_broken_set_as_a_fault(tmp_path, capsys):
    os.remove(gone := tf.write_examples(ROWS, tmp_path / "train", 3)[1])
    assert main(["verify", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert "4 intact records: 1 broken set of shards" in out and gone in err
    assert main(["inspect", str(tmp_path)]) == 0


def test_shards_may_count_from_one(tmp_path):
    first = tf.write_examples(ROWS, tmp_path / "train", 3)[0]
    os.rename(first, first.replace("00000", "00003"))
    assert ids(tmp_path) == list(range(6))


def test_checksums_from_spark_are_called_so(tmp_path):
    os.rename(tf.write_examples(ROWS, tmp_path / "a", 1)[0], tmp_path / "part-0")
    (tmp_path / ".part-0.crc").write_bytes(b"crc\0\0\0\2\0abcd")
    assert ids(tmp_path) == list(range(6))
    with pytest.raises(tf.errors.DataLossError, match=r"\.crc: .*checksum from Spark"):
        list(tf.data.TFRecordDataset(tf.io.gfile.glob(f"{tmp_path}/*part*")))


READERS = {
    "list_files": tf.data.Dataset.list_files,
    "make_csv_dataset": lambda paths: tf.data.experimental.make_csv_dataset(paths, 1, num_epochs=1),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_listed_file_is_read_or_reported(tmp_path, read):
    folder = tmp_path / "data [v2]"
    folder.mkdir()
    for name in ("may.csv", "june [2].csv", "june 2.csv"):
        (folder / name).write_text("x\n1\n")

    def count(*names):
        return len(list(read([str(folder / name) for name in names])))

    assert count("may.csv", "june [2].csv") == 2
    assert count("*.csv", "*.tsv") == 3
    for lost in ("jully.csv", "june [3].csv"):
        with pytest.raises(tf.errors.NotFoundError, match=re.escape(lost)):
            count("may.csv", lost)
