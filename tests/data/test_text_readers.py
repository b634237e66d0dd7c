"""Lines, fixed-length records and CSV as sources: across pieces, remote, under workers, and resumed."""

import bz2
import gzip
import itertools
import pathlib
import runpy
import sys
import zlib

import pytest
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.servers import web  # noqa: F401
from torchtfdata._formats.text import pieces as text

ROOT = pathlib.Path(__file__).parents[2]
NUMBERS = list(range(100, 400))
CONTENT = b"".join(b"%d\r\n" % number for number in NUMBERS)


def numbers_of(strings):
    return strings.map(lambda string: tf.strings.to_number(string, tf.int32))


def named(path, **options):
    options |= {"column_names": ["n"], "header": False, "num_epochs": 1, "shuffle": False}
    return tf.data.experimental.make_csv_dataset(path, 7, **options).unbatch().map(lambda row: row["n"])


SOURCES = {
    "lines": lambda path, **options: numbers_of(tf.data.TextLineDataset(path, **options)),
    "fixed": lambda path, **options: numbers_of(tf.data.FixedLengthRecordDataset(path, 5, **options)),
    "csv": lambda path, **options: tf.data.experimental.CsvDataset(path, [tf.int32], **options).map(lambda n: n),
    "named": named,
}
every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
plain_and_compressed = pytest.mark.parametrize("compression", ["", "GZIP"])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(text, "READ_BYTES", 64)


def stored(compression):
    return gzip.compress(CONTENT) if compression else CONTENT


def put(folder, data, name="data"):
    (folder / name).write_bytes(data)
    return str(folder / name)


def ints(elements):
    return [int(element) for element in elements]


@every_source
@plain_and_compressed
def test_remote_files(source, compression, web):  # noqa: F811
    web.files["data"] = stored(compression)
    assert ints(source(f"{web.url}/data", compression_type=compression)) == NUMBERS


@every_source
@plain_and_compressed
@pytest.mark.parametrize("stop", [0, 1, 299, 300, 450, 600])
def test_a_restored_iterator_goes_on(source, compression, stop, tmp_path):
    paths = [put(tmp_path, stored(compression), name) for name in "ab"]
    first, second = (iter(source(paths, compression_type=compression).shuffle(50, 1)) for _ in range(2))
    seen = ints(itertools.islice(first, stop))
    second.load_state_dict(first.state_dict())
    rest = ints(second)
    assert rest == ints(first)
    assert sorted(seen + rest) == sorted(NUMBERS * 2)


@every_source
@plain_and_compressed
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_workers_read_each_record_once(source, compression, tmp_path):
    ds = source([put(tmp_path, stored(compression), name) for name in "abc"], compression_type=compression)
    batches = DataLoader(ds.shuffle(50).batch(64), batch_size=None, num_workers=2)
    assert sorted(number for batch in batches for number in batch.tolist()) == sorted(NUMBERS * 3)


@pytest.mark.parametrize("source", list(SOURCES.values())[:3], ids=list(SOURCES)[:3])
def test_records_before_damage_come_and_the_next_file_follows(source, tmp_path):
    whole = gzip.compress(CONTENT)
    paths = [put(tmp_path, whole[: len(whole) // 2], "cut"), str(tmp_path / "missing"), put(tmp_path, whole)]
    ds, seen = source(paths, compression_type="GZIP"), []
    with pytest.raises(tf.errors.DataLossError, match="cut short"):
        seen.extend(map(int, ds))
    assert seen and seen == NUMBERS[: len(seen)]
    assert ints(ds.ignore_errors()) == seen + NUMBERS


@pytest.mark.parametrize(("kind", "origin"), [("lines", "line 201"), ("fixed", "record 200"), ("csv", "line 201")])
@plain_and_compressed
def test_an_error_names_its_record(kind, origin, compression, tmp_path):
    data = CONTENT.replace(b"300", b"3x0")
    ds = SOURCES[kind](put(tmp_path, gzip.compress(data) if compression else data), compression_type=compression)
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"data: {origin}\b"):
        list(ds.shuffle(100).batch(16))


def test_fixed_length_records_are_read_only_when_needed(tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.seek(1000 * 99_999)
        file.write(b"z" * 1000)
    ds = tf.data.FixedLengthRecordDataset(tmp_path / "sparse", 1000)
    assert ds._stage.countable and ds._stage.count(ds._stage.trial_context()) == 100_000
    assert not ds._stage.traits().repeats_work
    assert list(ds.skip(99_999)) == [b"z" * 1000]


def test_a_file_that_shrinks_is_noticed(tmp_path):
    iterator = iter(tf.data.FixedLengthRecordDataset(put(tmp_path, bytes(5000)), 1))
    next(iterator)
    put(tmp_path, b"")
    with pytest.raises(tf.errors.DataLossError, match="shorter"):
        list(iterator)


def test_a_line_may_span_many_pieces_but_has_a_limit(tmp_path, monkeypatch):
    ds = tf.data.TextLineDataset(put(tmp_path, b"a\n" + b"x" * 5000 + b"\nb"))
    assert list(ds) == [b"a", b"x" * 5000, b"b"]
    monkeypatch.setattr(text, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 2 starts a record of more than 1000 bytes"):
        list(ds)


def lines_of(path):
    return list(tf.data.TextLineDataset(path))


def tokens_of_layer(path):
    return [token.encode() for token in tf.keras.layers.StringLookup(vocabulary=path).get_vocabulary()[1:]]


def tokens_of_table(path):
    initializer = tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)
    keys, ids = tf.lookup.StaticHashTable(initializer, -1).export()
    return [key for _, key in sorted(zip(ids.tolist(), keys.tolist()))]


every_line_reader = pytest.mark.parametrize("read", [lines_of, tokens_of_layer, tokens_of_table])


@every_line_reader
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize(("end", "last"), [(b"\n", b""), (b"\r\n", b"\r\n"), (b"\r", b"\r"), (b"\r", b"\n")])
def test_marks_and_line_ends_change_nothing(read, mark, end, last, tmp_path):
    words = [b"x^2", b" ", *(b"word %d" % number for number in range(30))]
    assert read(put(tmp_path, mark + end.join(words) + last)) == words


@pytest.mark.parametrize("read", [tokens_of_layer, tokens_of_table])
@pytest.mark.parametrize("data", [b"cat\ndog\n\n\n", b"cat\r\ndog\r\n\r\n", b"cat \ndog \n"])
def test_a_vocabulary_may_be_padded(read, data, tmp_path):
    assert read(put(tmp_path, data)) == [b"cat", b"dog"]


@every_line_reader
@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("a\nb\n".encode("utf-16"), "utf-16"),
        (gzip.compress(b"a\n"), "GZIP"),
        (zlib.compress(b"a\n"), "ZLIB"),
        (bz2.compress(b"a\n"), "bzip2"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_plain_text_is_refused(read, data, words, tmp_path):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"data: line 1.*{words}"):
        read(put(tmp_path, data))


@pytest.mark.parametrize(("columns", "floor"), [(["age", "fare", "deck"], 0.85), (["age"], 0.55), (["deck"], 0.55)])
def test_the_example_learns(columns, floor, monkeypatch, capsys):
    monkeypatch.setattr(text, "READ_BYTES", 1 << 20)
    monkeypatch.setattr(sys, "argv", ["tabular.py", "--epochs", "3", "--columns", *columns])
    runpy.run_path(str(ROOT / "examples" / "tabular.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > floor
