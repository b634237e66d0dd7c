"""CSV as people save it, what is said about ambiguous files, and the kernel against the code that defines it."""

import csv
import decimal
import gzip
import io
import pathlib
import random

import numpy as np
import pytest

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._formats.text import pieces as text
from torchtfdata._ops.csv.grammar import ANY_NUMBER, Dialect
from torchtfdata._ops.csv.parser import COLUMN_TYPES, Parser, fields_of
from torchtfdata._values.chunks.columns import Stacked, Varying
from torchtfdata._values.strings import StringArray

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
needs_kernel = pytest.mark.skipif(text.kernel is None, reason="the C extensions are not built")

CLEAN = 'n,name,x\n1,"Doe, J",0.5\n2,"é\n""b""",\n'
ROWS = [(1, b"Doe, J", 0.5), (2, 'é\n"b"'.encode(), 0.0)]


@pytest.fixture(params=["kernel", "python"])
def either_path(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(text, "kernel", None)


@pytest.fixture
def put(tmp_path):
    def put(data):
        (tmp_path / "t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / "t.csv"

    return put


def by_name(path, **options):
    batches = tf.data.experimental.make_csv_dataset(path, 100, num_epochs=1, shuffle=False, **options)
    return [row for batch in batches for row in zip(*[column.tolist() for column in batch.values()])]


def by_place(path, defaults=(tf.int32, "", 0.0), **options):
    batches = tf.data.experimental.CsvDataset(path, defaults, **{"header": True, **options}).batch(100)
    return [row for batch in batches for row in zip(*[column.tolist() for column in batch])]


def with_line_end(end):
    return CLEAN.replace("x\n", f"x{end}").replace("5\n", f"5{end}").replace(",\n", f",{end}")


def with_delimiter(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Doe{delimiter}", "Doe,")


SAVED = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "mark and quote": '\ufeff"n"' + CLEAN[1:],
    "crlf": with_line_end("\r\n"),
    "cr": with_line_end("\r"),
    "doubled cr": with_line_end("\r\r\n"),
    "blank lines": "\n" + with_line_end("\n\n"),
    "padded lines": with_line_end("\n \t\n"),
    "no final line end": CLEAN[:-1],
    "dos": CLEAN + "\x1a",
    "semicolons": with_delimiter(";"),
    "tabs": with_delimiter("\t"),
    "bars": with_delimiter("|"),
    "spaces": with_delimiter(", "),
    "sep line": "sep=:\r\n" + with_delimiter(":"),
    "title": "Sales, May\n" + CLEAN,
    "padded title": "Sales;;\n;;\n" + with_delimiter(";"),
    "export details": "Exported,2024-05-01,\nBy,Ann,\n,,\n" + CLEAN,
    "empty rows": ",,\n" + with_line_end('\n"","",""\n') + " , ,\n,,",
    "empty columns": with_line_end(",,\n"),
}


@pytest.mark.parametrize("read", [by_name, by_place])
@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_ordinary_ways_of_saving_give_the_same_rows(read, data, put, either_path):
    assert read(put(data)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_wide_encodings_are_named_and_then_read(encoding, put):
    path = put(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=f'encoding="{encoding}"'):
        by_name(path)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f'encoding="{encoding}"'):
        by_place(path)
    assert by_name(path, encoding=encoding) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a;b\n1,5;2\n", "line 2, column 1 .*decimal comma"),
        ('a,b\n1,2\n3,"4,5"\n', r"line 3, column 2 \('b'\): '4,5' has a decimal comma.*column_defaults"),
        ('a,b\n1,"1,234.5"\n', "line 2, column 2 .*thousands separator"),
        ("a,b\n1,2,5\n", "line 2, column 3: .*decimal comma"),
        ("text\nyes, sir\nno, sir\nwell, sir\n", "line 1, column 1: 'text' may be a title"),
        ("a\n1\nNA\n", "line 3, column 1 .*na_value='NA'"),
        ("a,b\n1,#DIV/0!\n3,4\n", "line 2, column 2 .*na_value='#DIV/0!'"),
        ("a\n1\n\u22122\n3\n", "line 3, column 1 .*plain number"),
        ("a,b\n1,2\nTotal,2\n", "line 3, column 1 .*'Total'.*delete it"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3, column 1 .*repeated header"),
        ("a,b\nkg,m\n1,2\n3,4\n", "line 2, column 1 .*units"),
        ("5,6\n1,2\n", "line 1, column 1: .*header=False"),
        ("Ann,30,York\nBob,41,Hull\n", "line 1, column 2: .*header=False"),
        ("Sales\n\na,b\n1,2\n3\n4,5\n6,7\n", "line 5, column 2: there are 2 column names"),
        ("a,b,a\n1,2,3\n", "line 1, column 3: the name 'a' is also that of column 1. Pass column_names"),
        ("a,b\n1,é\n".encode("cp1252"), "line 2, column 2: .*encoding="),
        (gzip.compress(b"a\n1\n"), 'line 1, column 1: .*compression_type="GZIP"'),
        (b"PK\x03\x04\x14\x00\x06\x00", "line 1, column 1: this is a workbook"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(data, message, put):
    with pytest.raises(ValueError, match=f"t.csv: {message}"):
        by_name(put(data))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1;a;2,5", "column 1: .*field_delim=';'"),
        ('1,a,"2,5"', "column 3: .*decimal comma"),
        ("1,a,NA", "column 3: .*na_value='NA'"),
        ("n,name,x", "column 1: .*header=True"),
        (",a,1", "column 1: the field is empty, but required"),
        ("1,a", "column 3: expected 3 fields, but '1,a' has 2"),
        ("1,a,2,", "column 4: .*ends in a delimiter.*select_cols"),
        ('1,5" nail,2', "column 2: .*use_quote_delim=False"),
        ('1, "a",2', "column 2: a space stands before"),
        ('1,"a,2', "column 2: a quoted field is never closed"),
    ],
)
def test_a_bad_record_is_named_after_the_good_ones_come(record, message, put, either_path):
    iterator = iter(tf.data.experimental.CsvDataset(put(f"{CLEAN}\r\n{record}\n"), [tf.int32, "", 0.0], header=True))
    assert [int(next(iterator)[0]) for _ in ROWS] == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"t.csv: line 6, {message}"):
        next(iterator)


def test_a_late_row_that_does_not_fit_is_an_error(put):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"line 3, column 1 \('a'\).*num_rows_for_inference=None"):
        by_name(put("a\n1\n1.5\n"), num_rows_for_inference=1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 3, column 4: expected 3 fields"):
        by_name(put("a,b,c\nx,1,2\nDoe,3,4,5\n"), num_rows_for_inference=1, select_columns=["b"])


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ("ticket\n113803\n373450\nA/5 21171\nNA\n", [(b"113803",), (b"373450",), (b"A/5 21171",), (b"NA",)]),
        ("tags\na;b\nc;d\ne;f\n", [(b"a;b",), (b"c;d",), (b"e;f",)]),
        ("a;b,c\n1;2,3\n", [(b"1;2", 3)]),
        ("land,2019,2020\nUK,1,2\n", [(b"UK", 1, 2)]),
        ("0,1\n5,6\n", [(5, 6)]),
        (",a\nx,y\nz,1\nw,2\n", [(b"x", b"y"), (b"z", b"1"), (b"w", b"2")]),
        ("word,count\nthe,50\ntotal,7\n", [(b"the", 50), (b"total", 7)]),
        ("a,b, c\n1, x, y\n", [(1, b" x", b" y")]),
        ("Reviews\ntext,tone\ngood,pos\nbad,neg\n", [(b"good", b"pos"), (b"bad", b"neg")]),
    ],
)
def test_what_only_resembles_a_fault_is_read(data, rows, put):
    assert by_name(put(data)) == rows


def test_a_named_delimiter_is_the_only_one(put):
    assert by_name(put("a, b\n1, x\n"), field_delim=",") == [(1, b" x")]
    for data in (SAVED["semicolons"], "sep=;\n" + SAVED["semicolons"]):
        with pytest.raises(ValueError, match="field_delim=';'"):
            by_name(put(data), field_delim=",")
        with pytest.raises(tf.errors.InvalidArgumentError, match="field_delim=';'"):
            by_place(put(data), field_delim=",")


def test_a_title_above_words_is_ambiguous_by_position(put):
    with pytest.raises(tf.errors.InvalidArgumentError, match="'Words' may be a title"):
        by_place(put("Words\nword,tag\nrun,verb\n"), ["", ""])


@pytest.mark.parametrize("total", ["Total,30,1", "TOTAL:,,1"])
def test_a_total_below_names_is_refused_unless_rows_follow(total, put, monkeypatch):
    data = f"who,n,m\nAnn,10,5\nBob,20,5\n{total}\n"
    for read in (by_name, lambda path: by_place(path, ["", 0, 0])):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"line 4, column 1.*seems to be a total"):
            read(put(data + ",,\n"))
    assert len(by_name(put(data), ignore_errors=True)) == 2
    monkeypatch.setattr(text, "READ_BYTES", len(data))
    assert [row[0][:1] for row in by_name(put(data + "Eve,1,1\n"))] == [b"A", b"B", b"T", b"E"]


def test_a_shard_of_one_blank_line_has_no_rows(put, tmp_path):
    (tmp_path / "blank.csv").write_text("\n")
    assert by_place([str(tmp_path / "blank.csv"), str(put(CLEAN))]) == ROWS


def test_an_empty_label_needs_a_default(put):
    path, make = put("x,y\n1,1\n2,\n"), tf.data.experimental.make_csv_dataset
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"line 3, column 2 \('y'\): the label is empty"):
        list(make(path, 9, label_name="y", num_epochs=1))
    assert next(iter(make(path, 2, column_defaults=[0, -1], label_name="y", shuffle=False)))[1].tolist() == [1, -1]


def test_files_may_differ_in_layout_but_not_in_the_order_of_columns(tmp_path):
    paths = [str(tmp_path / name) for name in "abc"]
    for path, data in zip(paths, ["x,y\n1,2\n", "May\nx;y\n3;4\n", "y,x\n6,5\n"]):
        pathlib.Path(path).write_text(data)
    assert by_name(paths[:2]) == by_place(paths[:2], [0, 0]) == [(1, 2), (3, 4)]
    for read in (by_name, lambda p: by_name(p, column_names=["p", "q"]), lambda p: by_place(p, [0, 0])):
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="c: line 1, column 1: the header"):
            read(paths)


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1700000000.5", "1700000059.5"], tf.float64),
        (["20000000.0", "20000001.0"], tf.float64),
        (["51.507351", "51.507352"], tf.float64),
        (["18446744073709551001", "18446744073709551002"], tf.string),
        ([f"{1700000000 + 1000 * n}.5" for n in range(150)] + ["1700000001.5"], tf.float64),
        (["123456789.5", "987654321.5", "1e30"], tf.float32),
        (["0.3", "0.30000000000000004", "0.30", "3e-1"], tf.float32),
    ],
)
def test_inferred_types_keep_numbers_apart(cells, dtype, put):
    assert tf.data.experimental.make_csv_dataset(put("\n".join(["x", *cells])), 1).element_spec["x"].dtype == dtype


def test_ids_that_outgrow_float32_late_are_refused(put):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"line 4, column 1 .*'16777217\.0'"):
        by_name(put("id\n1.0\n16777216.0\n16777217.0\n"), num_rows_for_inference=1)


def test_dropping_every_row_warns(put):
    with pytest.warns(UserWarning, match="no row of .*t.csv"):
        assert by_name(put("a\nx\n"), column_defaults=[0], ignore_errors=True) == []


@pytest.mark.parametrize("piece_bytes", [3, 50])
def test_what_python_writes_is_read_back(piece_bytes, put, either_path, monkeypatch):
    monkeypatch.setattr(text, "READ_BYTES", piece_bytes)
    chance, written = random.Random(piece_bytes), io.StringIO()
    words = ["".join(chance.choices('ab ,"\r\né', k=chance.randrange(6))) for _ in range(200)]
    rows = [(chance.getrandbits(63) - 2**62, word, chance.gauss(0, 9) ** 9) for word in words]
    csv.writer(written).writerows(rows)
    found = by_place(put(written.getvalue()), [tf.int64, "", tf.float64], header=False)
    assert found == [(number, word.encode(), real) for number, word, real in rows]


def test_floats_are_rounded_once(either_path):
    """Each text lies just beside the point half way between two floats."""
    low = np.random.default_rng(0).uniform(1, 1000, 500).astype(np.float32)
    high = np.nextafter(low, np.float32(np.inf))
    halves = [(decimal.Decimal(a) + decimal.Decimal(b)) / 2 for a, b in zip(low.tolist(), high.tolist())]
    for step in map(decimal.Decimal, ["1e-11", "1e-15", "1e-20"]):
        for sign, expected in ((-1, low), (1, high)):
            texts = [str((half + sign * step).quantize(step)) for half in halves]
            assert tf.io.decode_csv(texts, [0.0])[0].tolist() == expected.tolist()


CELLS = [
    "", "0", "-7", "+3", " 4 ", "2147483648", "-9223372036854775808", "99999999999999999999", "1.5", "-.5", "1e3", "1e",
    "16777217", "0.30000000000000004", "nan", "-inf", "0x10", "NA", '"NA"', '"8"', '""', '"a""b"', '"a,\r\nb"', "word",
]  # fmt: skip


def mutated_text(chance):
    data = bytearray("\n".join(",".join(chance.choices(CELLS, k=chance.randint(1, 3))) for _ in range(8)).encode())
    for _ in range(chance.randrange(4)):
        place = chance.randrange(len(data) + 1)
        data[place : place + chance.randrange(3)] = chance.choices(b'",\r\n\0 .-e9\xff', k=chance.randrange(3))
    return bytes(data)


def outcome(data, parser, last):
    spans, used = parser.dialect.split(data, last)
    columns, flaws = parser.parse(text.gather([b"", data], np.ones(len(spans), np.int64), spans))
    values = [[value for row, value in enumerate(column.tolist()) if row not in flaws] for column in columns]
    return spans.tolist(), used, repr(values), flaws


@needs_kernel
def test_the_kernel_agrees_with_python_on_mutated_text(monkeypatch, rounds=1500):
    chance = random.Random(0)
    for _ in range(rounds):
        places = sorted(chance.sample(range(3), chance.randint(1, 2)))
        kinds = chance.choices(COLUMN_TYPES, k=len(places))
        defaults = [tf.constant(["?" if kind is tf.string else 5][: chance.randrange(2)], kind) for kind in kinds]
        most = chance.choice([places[-1] + 1, ANY_NUMBER])
        dialect = Dialect(b",", chance.random() < 0.8, chance.random() < 0.2)
        parser = Parser(fields_of(defaults, places), places[-1] + 1, most, dialect, b"NA", chance.random() < 0.5)
        case = mutated_text(chance), parser, chance.random() < 0.5
        quick = outcome(*case)
        with monkeypatch.context() as patch:
            patch.setattr(text, "kernel", None)
            assert quick == outcome(*case), case


@needs_kernel
@pytest.mark.parametrize("delimiter", "\t -.7")
def test_the_kernel_agrees_with_python_on_runs_of_numbers(monkeypatch, delimiter):
    chance = random.Random(0)

    def cell():
        digits = ["".join(chance.choices("01234567899", k=int(chance.expovariate(0.2)))) for _ in range(2)]
        number = chance.choice(["", "", "-", "+"]) + digits[0] + chance.choice(["", "", "." + digits[1]])
        return chance.choice([number] * 6 + ["-1", "-2147483648", "2147483647", "9223372036854775808"])

    for _ in range(60):
        kinds = chance.choices(COLUMN_TYPES[:4], k=3)
        fields = fields_of([tf.constant([5][: chance.randrange(4)], kind) for kind in kinds], range(3))
        parser = Parser(fields, 3, chance.choice([3, ANY_NUMBER]), Dialect(delimiter.encode(), True), b"-1")
        lines = [delimiter.join(cell() for _ in range(chance.randint(3, 4))) for _ in range(20)]
        case = "\n".join(lines).encode(), parser, True
        quick = outcome(*case)
        with monkeypatch.context() as patch:
            patch.setattr(text, "kernel", None)
            assert quick == outcome(*case), case


@needs_kernel
def test_the_kernel_refuses_spans_outside_the_text():
    with pytest.raises(ValueError, match="out of range"):
        text.gather([b"abc"], np.zeros(1, np.int64), np.array([2 << 32 | 2]))
    with pytest.raises(ValueError, match="out of range"):
        tf.io.decode_csv(StringArray(np.zeros(3, np.uint8), np.array([2]), np.array([2])), [0])


@pytest.mark.parametrize("varying", [False, True])
def test_decoding_a_chunk_equals_decoding_each_element(varying):
    records = StringArray.from_list([b"1,a", b',"b,"', b"3,"])
    column = Varying(records, np.array([0, 2, 2, 3])) if varying else Stacked(records)
    together = replayed(lambda record: tf.io.decode_csv(record, [-1, "?"]), column)
    assert {type(result) for result in together.columns} == {type(column)}
    for got, record in zip(together.rows, column.rows(), strict=True):
        wanted = tf.io.decode_csv(record, [-1, "?"])
        assert [np.array(x.numpy()).tolist() for x in got] == [np.array(x.numpy()).tolist() for x in wanted]
