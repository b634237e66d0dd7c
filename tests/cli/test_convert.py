"""`torchtfdata convert`."""

import gzip
import os

import pyarrow as pa
import pyarrow.parquet
import pytest

import torchtfdata as tf
from tests.support.example_files import picture, plain
from torchtfdata._cli.main import main


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    """Saves some files and converts the first path's top. Gives the rows, or the refusal."""
    monkeypatch.chdir(tmp_path)

    def convert(contents, *options):
        for name, data in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        status = main(["convert", next(iter(contents)).split("/")[0], "out/train", *options])
        if status == 0:
            return list(map(plain, tf.read_examples("out")))
        assert status == 2 and not (os.path.exists("out") and os.listdir("out"))
        return capsys.readouterr().err

    return convert


def test_pictures_by_class_are_mixed_and_keep_their_names(convert, capsys):
    files = {f"pets/{name}/{n}.JPG": picture("JPEG", n + 1, 2) for name in ("cat", "é dog") for n in range(12)}
    others = {"pets/cat/deep/no ending": picture("PNG", 1, 1), "pets/cat/scan.tif": picture("TIFF", 3, 1, "blue")}
    clutter = dict.fromkeys(["pets/cat/Thumbs.db", "pets/cat/._0.JPG", "pets/__MACOSX/a.jpg", "pets/list.csv"], "?")
    rows = convert(files | others | clutter, "--shards=2", "--workers=2")
    by_name = {f"pets/{row['file_name'].decode()}": row["image"] for row in rows}
    assert len(rows) == 26 and tf.io.decode_png(by_name.pop("pets/cat/scan.tif")).tolist() == [[[0, 0, 255]] * 3]
    assert by_name == files | {"pets/cat/deep/no ending": others["pets/cat/deep/no ending"]}
    for shard in rows[:13], rows[13:]:
        assert {(row["label"], row["class_name"].decode()) for row in shard} == {(0, "cat"), (1, "é dog")}
    out, err = capsys.readouterr()
    assert "0 cat, 1 é dog" in out and "26 rows" in out and "skipped pets/cat/Thumbs.db" in err


TABLE = "id,zip,price,stock,sold,note\n9007199254740993,00501,1,,True,NA\n2,10001,0.1,3,false,é\n"
ROWS = [
    {"id": 2**53 + 1, "zip": b"00501", "price": 1, "stock": [], "sold": True, "note": b"NA"},
    {"id": 2, "zip": b"10001", "price": 0.1, "stock": [3], "sold": False, "note": "é".encode()},
]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("a[1].csv", TABLE, []),
        ("a.CSV", "\ufeff" + TABLE.replace("\n", "\r\n") + "\r\n", []),
        ("a.csv", "sep=;\n" + TABLE.replace(",", ";"), []),
        ("a.tsv", TABLE.replace(",", "\t"), []),
        ("a.csv.gz", gzip.compress(TABLE.encode()), []),
        ("a.csv", TABLE.encode("cp1252"), ["--encoding=cp1252"]),
        ("a.txt", TABLE.encode("utf-16"), ["--format=csv", "--encoding=utf-16"]),
        ("a.csv", TABLE.partition("\n")[2], ["--names", TABLE.partition("\n")[0]]),
        ("a.csv", TABLE.replace(",,", ",NA,"), ["--na-value=NA"]),
    ],
)
def test_a_table_as_people_save_it(convert, name, data, options):
    assert convert({name: data}, *options) == ROWS


def test_every_row_of_every_file_decides_the_type(convert):
    rows = convert({"in/1.csv": "a,b,c\n" + "1,2,3\n" * 1500, "in/2.csv": "b,a,c\nx,0.5,4\n"}, "--text=c")
    assert (rows[0], rows[-1]) == ({"a": 1, "b": b"2", "c": b"3"}, {"a": 0.5, "b": b"x", "c": b"4"})


def test_json_lines(convert):
    lines = '\ufeff{"x": 1, "to": {"tags": ["é"]}, "v": [1, 2]}\r\n\n{"x": 0.1, "to": null, "v": [0.1, 3], "ok": true}'
    assert convert({"a.jsonl": lines}) == [
        {"x": 1, "to/tags": ["é".encode()], "v": [1, 2], "ok": []},
        {"x": 0.1, "to/tags": [], "v": [0.1, 3], "ok": [True]},
    ]


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_a_folder_of_parquet_files(convert):
    parts = {"in/0.parquet": parquet(x=[0.1], v=[[1]]), "in/1.parquet": parquet(x=[0.2], v=[[2, 3]]), "in/_SUCCESS": ""}
    assert convert(parts, "--compression=gzip") == [{"x": 0.1, "v": [1]}, {"x": 0.2, "v": [2, 3]}]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ({"in/a/1.png": picture("PNG", 1, 1), "in/a/2.png": picture("PNG", 9, 9)[:50]}, ["in/a/2.png cannot be read"]),
        ({"in/a/1.heic": "?"}, ["in/a/1.heic", "format is not known"]),
        ({"in/a/1.png": picture("PNG", 1, 1), "in/2.png": picture("PNG", 1, 1)}, ["in/2.png has no class"]),
        ({"in/train/a/1.png": picture("PNG", 1, 1)}, ["splits, not classes"]),
        ({"in/year=1/a.parquet": parquet(x=[1])}, ["quoted pattern"]),
        ({"a.csv": "x,y\n1,2\nNA,3\n"}, ["row 1, column 'x': 'NA'", "--na-value"]),
        ({"a.csv": "1,2\n3,4\n"}, ["line 1", "--names"]),
        ({"a.csv": "x,y\n" + "1,2\n" * 9 + "3\n"}, ["line 11"]),
        ({"a.csv": b"x,y\n1,\xe9\n"}, ["column 'y'", "--encoding"]),
        ({"a.csv": "x,y\n"}, ["no rows"]),
        ({"a.jsonl": '{"x": 1}\n{"x": "a"}'}, ["'x' in row 1", "one type"]),
        ({"a.jsonl": '{"x": 1}\n{"x": 1, "x": 2}'}, ["line 2", "'x' comes twice"]),
        ({"a.json": '[{"x": 1}]'}, ["line 1", "one JSON object"]),
        ({"a.jsonl": '{"x": ' + "[" * 5000 + "]" * 5000 + "}"}, ["line 1"]),
        ({"a.parquet": parquet(x=[1])[:-9]}, ["a.parquet cannot be read as Parquet"]),
        ({"a.dat": "x"}, ["--format"]),
    ],
)
def test_a_bad_source_is_refused_and_nothing_is_written(convert, contents, words):
    said = convert(contents)
    assert all(word in said for word in words), said
