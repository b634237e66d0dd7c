"""Corners of the text, fixed-length and CSV readers."""

import gzip
import zlib

import numpy as np


def put(tmp, data):
    path = tmp / f"{len(list(tmp.iterdir())):02}.csv"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return str(path)


def steps(tf, ds):
    """What each call of `next` gives: an element, or the kind of its error."""
    seen, iterator = [], iter(ds)
    for _ in range(20):
        try:
            seen.append(next(iterator))
        except StopIteration:
            break
        except tf.errors.OpError as error:
            seen.append(type(error).__name__)
    return seen


def attempt(tf, call):
    try:
        result = call()
        return list(result) if isinstance(result, tf.data.Dataset) else result
    except tf.errors.OpError as error:
        return type(error).__name__
    except (ValueError, TypeError) as error:
        return "ValueError" if isinstance(error, ValueError) else "TypeError"


def csv(tf, tmp, data, *args, **kwargs):
    return tf.data.experimental.CsvDataset(put(tmp, data), *args, **kwargs)


def table(tf, tmp, data, batch_size=9, **kwargs):
    files = [put(tmp, part) for part in data] if isinstance(data, list) else put(tmp, data)
    return tf.data.experimental.make_csv_dataset(files, batch_size, **{"num_epochs": 1, "shuffle": False, **kwargs})


def shapes(tf, ds):
    return tf.nest.map_structure(lambda spec: f"{spec.dtype.name}{spec.shape.as_list()}", ds.element_spec)


def case_lines_drop_every_carriage_return(tf, tmp):
    return [tf.data.TextLineDataset(put(tmp, data)) for data in (b"a\rb\r\r\nc\r", b"a\n\r", b"\r")]


def case_lines_of_joined_and_empty_gzip_files(tf, tmp):
    return tf.data.TextLineDataset([put(tmp, b""), put(tmp, gzip.compress(b"a\nb") + gzip.compress(b"c\nd\n"))], "GZIP")


def case_lines_bad_arguments(tf, tmp):
    path, lines = put(tmp, "abcdef\n"), tf.data.TextLineDataset
    calls = [
        lambda: lines(path, buffer_size=-1), lambda: lines(path, buffer_size=0), lambda: lines([1]), lambda: lines(str(tmp)),
        lambda: lines(path, "GZIP"), lambda: lines(tf.data.Dataset.range(2)), lambda: lines([[path], [path]]),
        lambda: lines(tf.constant(path), tf.constant(""), tf.constant(8, tf.int64)), lambda: lines(path, name="poem"),
    ]
    return [attempt(tf, call) for call in calls]


def case_lengths_are_unknown(tf, tmp):
    path = put(tmp, "1\n2\n")
    sources = tf.data.TextLineDataset(path), tf.data.FixedLengthRecordDataset(path, 2), tf.data.experimental.CsvDataset(path, [0])
    return [(ds.cardinality(), shapes(tf, ds)) for ds in sources]


def case_fixed_bad_arguments(tf, tmp):
    path = put(tmp, "ab")
    options = dict(record_bytes=0), dict(header_bytes=-1), dict(footer_bytes=-1), dict(buffer_size=-1), dict(buffer_size=0), dict(compression_type="RAR"), dict(record_bytes=3, header_bytes=4), dict(header_bytes=2)
    return [attempt(tf, lambda: tf.data.FixedLengthRecordDataset(path, **{"record_bytes": 1, **option})) for option in options]


def case_fixed_compressed_partial_record(tf, tmp):
    paths = [put(tmp, gzip.compress(data)) for data in (b"1234567F", b"abcF")]
    ds = tf.data.FixedLengthRecordDataset(paths, 3, footer_bytes=1, compression_type="GZIP")
    return steps(tf, ds), ds.ignore_errors()


def case_decode_grammar(tf, tmp):
    one = "", "a\n", "a\r", "\n", '"a"\n', '"a', '"a"b', '"a""', '"', '""', '"a"""', "a,", '"a",', ",", "\ufeffa"
    two = "a,", 'a,"b', '"a,b', "\na,b", "a,\n", "a,\nb", 'a,"b"\r', '"a",', 'a,"', "a,\r\n", "a,b\r", ",", 'a, "b"'
    return [[attempt(tf, lambda: tf.io.decode_csv(text, ["-"] * width)) for text in texts] for width, texts in ((1, one), (2, two))]


def case_decode_stops_at_the_last_selected_column(tf, tmp):
    texts = 'a,b"c', 'a,"b"c', "a,b\n", "a", 'a,"b', 'b"c,a', '"b"c,a', "b\nc,a", "a,", '"b"c",a', "a,b,c,"
    return [[attempt(tf, lambda: tf.io.decode_csv(text, ["-"], select_cols=[place])) for text in texts] for place in (0, 1)]


def case_decode_numbers(tf, tmp):
    texts = "0x10", "1e400", "1e-400", "1_0", "infinity", "-nan", "+1", "+-1", "1 ", "\t1\x0b", " ", "1e", "1f", "0x1p3", "1" * 32, "0" * 70 + "1", "nan(1)", "- 1", "1\0", "1.e2", ".", "-", "-9223372036854775808", "9223372036854775808", "١"
    return [[attempt(tf, lambda: tf.io.decode_csv(text, [np.zeros(1, kind)])[0]) for text in texts] for kind in ("int64", "float32")]


def case_decode_rounds_once(tf, tmp):
    texts = ["16777217.0000000001", "16777217", "16777218.9999999999", "0.1", "1e-45", "3.4028235e38", "0.30000000000000004", "-0", "8.5e-320", "123456789012345.6"]
    return [tf.bitcast(tf.io.decode_csv(texts, [np.zeros(1, kind)])[0], bits) for kind, bits in (("float32", tf.int32), ("float64", tf.int64))]


def case_decode_bad_arguments(tf, tmp):
    calls = [("1", defaults, {}) for defaults in ([], [True], [tf.int32], [[1, 2]], [[[1]]], [[]], [None], [np.uint8(1)])]
    calls += [(1, [0], {}), ("1", [0], dict(field_delim="")), ("1", [0], dict(field_delim="é")), ("1,2", [0, 0], dict(select_cols=[1, 0])), ("1", [0], dict(select_cols=[-1])), ("1,2", [0], dict(select_cols=[0, 1]))]
    return [attempt(tf, lambda: tf.io.decode_csv(text, defaults, **options)) for text, defaults, options in calls]


def case_decode_in_maps(tf, tmp):
    lines = tf.data.TextLineDataset(put(tmp, '1,"a,b",\n2,,0.5\n3,c,1e2\n'))
    forms = lines, lines.batch(2), lines.batch(2, drop_remainder=True)
    results = [ds.map(lambda x: tf.io.decode_csv(x, [0, "-", 7.0]), num_parallel_calls=2) for ds in forms]
    return results, [shapes(tf, ds) for ds in results]


def case_decode_errors_are_dropped_one_by_one(tf, tmp):
    lines = tf.data.TextLineDataset(put(tmp, "a,b\n1,2\n\n3,x\n4,5\n"))
    return lines.map(lambda x: tf.io.decode_csv(x, [0, 0]), num_parallel_calls=2).ignore_errors()


def case_decode_defaults_that_vary(tf, tmp):
    return tf.data.Dataset.from_tensor_slices(([",1", "2,"], [8, 9])).map(lambda x, n: tf.io.decode_csv(x, [n, [n]]), num_parallel_calls=2)


def case_csv_one_column_with_blank_lines(tf, tmp):
    return [csv(tf, tmp, data, ["-"]) for data in ("a\n\nb\n\n", "a\r\n\r\nb\r\rc", '""', " \n", "")]


def case_csv_goes_on_after_bad_quotes(tf, tmp):
    contents = 'a"b,c\nd,e\n', '"a"b,c\nd,e\n"f",g\nh,i\n', 'a, "b"\nc,d', '"a" ,b\nc,d\n', '"a"b"c",d\ne,f\n', '"a"b"",d\ne,f\n', "a,b,\nc,d\n", "a,"
    return [steps(tf, csv(tf, tmp, data, ["-", "-"])) for data in contents]


def case_csv_checks_the_quotes_of_unselected_columns(tf, tmp):
    contents = 'a,b"c,d\ne,f,g\n', 'a,"b"c",d\ne,f,g\n', "a\nb,c\nd,e,f,g\n", 'a,b,"c\n'
    return [steps(tf, csv(tf, tmp, data, ["-"], select_cols=[0])) for data in contents]


def case_csv_widths_with_select_and_exclude(tf, tmp):
    options = dict(select_cols=[0, 2]), dict(exclude_cols=[1]), dict(exclude_cols=[2]), dict(exclude_cols=[0, 3]), dict(select_cols=[])
    return [steps(tf, csv(tf, tmp, "a,b\nc,d,e\nf,g,h,i\n", ["-", "-"], **option)) for option in options]


def case_csv_odd_headers(tf, tmp):
    paths = [put(tmp, data) for data in ("", 'h"x\n1\n', "h,i,j\n2\n", "h")]
    return steps(tf, tf.data.experimental.CsvDataset(paths, [0], header=True))


def case_csv_bad_arguments(tf, tmp):
    options = dict(select_cols=[1, 0]), dict(select_cols=[-1, 0]), dict(select_cols=[0]), dict(select_cols=[0, 1], exclude_cols=[2]), dict(exclude_cols=[3, 2]), dict(exclude_cols=[-1]), dict(field_delim=",,"), dict(buffer_size=0), dict(compression_type="RAR")
    path = put(tmp, "a\n")
    names = [[path]], tf.data.Dataset.from_tensors(path), str(tmp / "missing")
    return [attempt(tf, lambda: csv(tf, tmp, "a,b\n", ["-", "-"], **option)) for option in options], [attempt(tf, lambda: tf.data.experimental.CsvDataset(name, ["-"])) for name in names]


def case_csv_forms_of_a_default(tf, tmp):
    defaults = tf.bool, [1, 2], [[1]], [], np.int32, None, "int32", 1, 2.0, 3, 4, 7, 9, [1], tf.constant(1), np.array([1.0]), np.array([0.5]), np.array([], np.int32), np.int64(5), b"x", 2**40
    return [attempt(tf, lambda: steps(tf, csv(tf, tmp, '7\n""\n', [default]))) for default in defaults]


def case_csv_errors_take_no_place(tf, tmp):
    ds = csv(tf, tmp, "1\n2\nx\n3\n4\n5\ny\n6\n", [tf.int32])
    return ds.ignore_errors().batch(4), ds.batch(2).ignore_errors(), ds.take(4).ignore_errors(), ds.enumerate().ignore_errors()


def case_csv_for_each_file(tf, tmp):
    paths = tf.data.Dataset.from_tensor_slices([put(tmp, zlib.compress(data)) for data in (b"n,s\n1,a\n2,\n", b"n,s\n3,c\n")])
    ds = paths.interleave(lambda path: tf.data.experimental.CsvDataset(path, [0, "-"], "ZLIB", header=True), cycle_length=2)
    return ds.batch(3), shapes(tf, ds)


def case_csv_with_other_defaults_joined(tf, tmp):
    return csv(tf, tmp, "1,\n", [0, "p"]).concatenate(csv(tf, tmp, ";x\n", [5, "q"], field_delim=";")).batch(2)


def case_table_type_of_each_spelling(tf, tmp):
    values = "nan", "inf", "-inf", " 1", "+1", "007", "2147483648", "-2147483648", "99999999999999999999", "0x10", "1e3", "3.4028235e38", "3.5e38", "1e999", "1.", "2020-01-02", '"4"'
    return table(tf, tmp, ",".join(f"c{n}" for n in range(len(values))) + "\n" + ",".join(values) + "\n")


def case_table_odd_but_readable(tf, tmp):
    cases = [
        ("a,b\n", {}), ("a,\n1,\n", {}), (",a\n0,x\n", {}), ("a, b\n1, x\n", dict(field_delim=",")), (b"\xe9,b\n1,\xe9\n", dict(encoding="latin-1")),
        (b"\xef\xbb\xbfa\n1\n", dict(encoding="utf-8-sig")), ("a\n2\n", dict(num_epochs=0)), ("a\n2\n", dict(num_rows_for_inference=0)),
        ("a\n2\n", dict(label_name="a")), ('a,b\n5" nail,"x\n', dict(use_quote_delim=False)), ("a\n1\n\n2\n", dict(column_defaults=[-1])),
        ('a,b\n5" nail,1\n6,2\n', dict(ignore_errors=True)), ("a;b\n1;2\n", dict(column_defaults=[""])), ("a,b\nNA,NA\n", dict(na_value="NA")),
        ("1,2,3\n4,5,6,7\n", dict(column_names=["p", "q", "r"], header=False, select_columns=["q"], column_defaults=[0])),
        ("a,b\n1\n2,3\nx,4\n", dict(column_defaults=[0, 0], ignore_errors=True)), ("a,b,c\n1,2,3\n", dict(select_columns=["c", 0], label_name="c")),
    ]
    return [table(tf, tmp, data, **options) for data, options in cases]


def case_table_refusals(tf, tmp):
    cases = [
        ("", {}), (b"a,b\n1,\xe9\n", {}), ("a,a\n1,2\n", {}), ("a,b\n1\n2,3\n", dict(ignore_errors=True)), ("a,b\n1,2,3\n", {}),
        ("a,b\n2,3\n", dict(column_defaults=[0])), ("a\n2\n", dict(select_columns=[])), ("a\n2\n", dict(select_columns=["b"])),
        ("a\n2\n", dict(select_columns=[1])), ("a\n2\n", dict(select_columns=[-1])), ("a\n2\n", dict(select_columns=["a", 0])),
        ("a,b\n1,2\n", dict(select_columns=["a"], label_name="b")), ("a,b\n1,2\n", dict(select_columns=["a"], column_defaults=[0, 0])),
        ("1,2\n", dict(column_names=["a", "a"])), ("a\n2\n", dict(compression_type="RAR")), ([], {}), (["a\n1\n", ""], {}),
        ("a\n1\nx\n", dict(num_rows_for_inference=1)), ("a,b\n1,\n", dict(column_defaults=[tf.int32, tf.int32])), ("a\n1\n", dict(batch_size=0)),
    ]
    missing = attempt(tf, lambda: tf.data.experimental.make_csv_dataset(str(tmp / "*.tsv"), 1))
    return missing, [attempt(tf, lambda: table(tf, tmp, data, **options)) for data, options in cases]


def case_table_specs(tf, tmp):
    ds = table(tf, tmp, "z,a,y\n1,x,0.5\n", 3, label_name="y", num_epochs=None)
    return shapes(tf, ds), type(ds.element_spec[0]).__name__, list(ds.element_spec[0]), type(next(iter(ds))[0]).__name__, ds.cardinality()


def case_table_any_order_keeps_the_rows(tf, tmp):
    options = dict(sloppy=True, num_parallel_reads=2), dict(num_parallel_reads=tf.data.AUTOTUNE), dict(shuffle=True, shuffle_buffer_size=2, num_epochs=2, prefetch_buffer_size=0)
    return [tf.sort(next(iter(table(tf, tmp, ["n\n1\n2\n", "n\n3\n4\n"], **option)))["n"]) for option in options]
