"""Corner cases of the parse functions, tensor encodings, file patterns and gfile."""

import contextlib
import gzip
import os
import struct
import zlib

import numpy as np


def outcomes(tf, *attempts):
    """Each attempt's result, or the kind of its error."""
    results = []
    for attempt in attempts:
        try:
            results.append(attempt())
        except tf.errors.OpError as error:
            results.append(type(error).__name__)
        except (TypeError, ValueError) as error:
            results.append("TypeError" if isinstance(error, TypeError) else "ValueError")
    return results


def feature(values):
    if values is None:
        return {}
    kind, values = (values, []) if isinstance(values, type) else (type(values[0]), values)
    return {{int: "int64_list", float: "float_list", bytes: "bytes_list"}[kind]: {"value": values}}


def example(tf, **values):
    return tf.train.Example(features={"feature": {key: tf.train.Feature(**feature(item)) for key, item in values.items()}}).SerializeToString()


def sequence(tf, context=(), **steps):
    lists = {key: tf.train.FeatureList(feature=[feature(step) for step in item]) for key, item in steps.items()}
    context = {key: tf.train.Feature(**feature(item)) for key, item in dict(context).items()}
    return tf.train.SequenceExample(context={"feature": context}, feature_lists={"feature_list": lists}).SerializeToString()


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def with_specs(tf, parse, serialized, specs):
    return outcomes(tf, *[lambda spec=spec: parse(serialized, {"k": spec}) for spec in specs])


def case_bad_descriptions(tf, tmp):
    io = tf.io
    specs = [
        io.FixedLenFeature([None], tf.int64), io.FixedLenFeature([1, None], tf.int64), io.FixedLenFeature(None, tf.int64),
        io.FixedLenFeature([-1], tf.int64), io.FixedLenFeature([], None), io.FixedLenFeature([], tf.int32),
        io.VarLenFeature(tf.float64), io.VarLenFeature(None), tf.int64, io.FixedLenSequenceFeature([None], tf.int64, True),
        io.SparseFeature("", "k", tf.int64, 3), io.FixedLenFeature(1, tf.int64), io.FixedLenFeature(tf.TensorShape([1, 1]), "int64"),
    ]
    return with_specs(tf, io.parse_single_example, example(tf, k=[1]), specs)


def case_kinds_of_default(tf, tmp):
    fixed, steps = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature
    specs = [
        fixed([2], tf.int64, 1), fixed([], tf.int64, 0.5), fixed([], tf.int64, "a"), fixed([], tf.string, 0), fixed([], tf.int64, [3]),
        fixed([2], tf.int64, np.array([1, 2], np.int32)), fixed([2, 1], tf.float32, np.array([1.5, 2])), fixed([], tf.int64, tf.constant(1)),
        fixed([1, 2], tf.float32, tf.zeros([2])), fixed([2], tf.float32, tf.zeros([0])), fixed([2], tf.string, ["", "bc"]), fixed([], tf.float32, float("nan")),
        fixed([0], tf.int64, []), fixed([0], tf.int64), fixed([], tf.string, tf.constant("t")), fixed([2], tf.int64, []), fixed([], tf.int64, True),
        steps([], tf.int64, True, [5]), steps([2], tf.int64, True, [5, 6]), steps([], tf.string, True, "pad"), steps([], tf.int64, True, tf.constant(1)),
    ]
    return with_specs(tf, tf.io.parse_example, [b"", b""], specs)


def case_string_defaults_and_padding(tf, tmp):
    spec = {"a": tf.io.FixedLenFeature([], tf.string, "one"), "b": tf.io.FixedLenFeature([2], tf.string, ["x", "yz"]), "p": tf.io.FixedLenSequenceFeature([2], tf.string, True, "?")}
    return tf.io.parse_example([example(tf, a=[b"A"], p=[b"1", b"2"]), example(tf, b=[b"", b"B"])], spec)


def case_empty_lists_of_each_kind(tf, tmp):
    io = tf.io
    specs = io.FixedLenFeature([0], tf.int64), io.VarLenFeature(tf.int64), io.RaggedFeature(tf.int64), io.FixedLenSequenceFeature([], tf.int64, True)
    return [with_specs(tf, io.parse_example, [example(tf, k=kind)], specs) for kind in (int, float, None)]


def case_shapes_of_serialized(tf, tmp):
    record, spec = example(tf, k=[1]), {"k": tf.io.FixedLenFeature([], tf.int64)}
    return outcomes(
        tf, lambda: tf.io.parse_single_example([record], spec), lambda: tf.io.parse_example([[record]], spec),
        lambda: tf.io.parse_example(tf.constant([1]), spec), lambda: tf.io.parse_example([record], spec, example_names=["a", "b"]),
        lambda: tf.io.parse_example([record], spec, ["a"]), lambda: tf.io.parse_single_example(record, spec, "a"),
        lambda: tf.io.parse_example(np.array([record], object), spec), lambda: tf.io.parse_single_example(record, None),
        lambda: tf.io.parse_sequence_example([record]), lambda: tf.io.parse_single_sequence_example([record], spec),
    )


def case_one_key_read_twice(tf, tmp):
    io, record = tf.io, example(tf, k=[1], i=[0])
    ragged, sparse = io.RaggedFeature(tf.int64, "k"), io.SparseFeature("i", "k", tf.int64, 2)
    pairs = (io.FixedLenFeature([], tf.int64), ragged), (io.VarLenFeature(tf.int64), ragged), (io.VarLenFeature(tf.int64), sparse), (io.VarLenFeature(tf.string), sparse), (ragged, ragged)
    return outcomes(tf, *[lambda pair=pair: io.parse_single_example(record, dict(zip("kz", pair))) for pair in pairs])


def case_order_of_results(tf, tmp):
    io = tf.io
    spec = {"z": io.FixedLenFeature([], tf.int64, 0), "r": io.RaggedFeature(tf.int64), "b": io.FixedLenFeature([], tf.string, ""), "v": io.VarLenFeature(tf.int64), "a": io.SparseFeature("i", "x", tf.int64, 2)}
    return list(io.parse_single_example(b"", spec))


def case_features_that_are_not_asked_for_are_not_decoded(tf, tmp):
    broken = field(1, field(1, field(1, b"bad") + field(2, b"\x1a\x7f")) + field(1, field(1, b"\xff") + field(2, b"")))
    spec = tf.io.VarLenFeature(tf.int64)
    return tf.io.parse_single_example(broken + example(tf, k=[1]), {"k": spec})


def case_sparse_feature_corners(tf, tmp):
    sparse, record = tf.io.SparseFeature, example(tf, i=[5, 1, 3], s=[b"c", b"a", b"b"])
    specs = sparse("i", "s", tf.string, 9), sparse("i", "s", tf.string, 9, already_sorted=True), sparse("i", "s", tf.string, 2), sparse(["i"], "s", tf.string, [9]), sparse(["i", "i"], "s", tf.string, 9)
    return with_specs(tf, tf.io.parse_single_example, record, specs), with_specs(tf, tf.io.parse_example, [b"", record], specs)


def case_ragged_partition_mixes(tf, tmp):
    ragged = tf.io.RaggedFeature
    uniform = ragged.UniformRowLength
    record = example(tf, v=[b"a", b"b", b"c", b"d"], n=[1, 0, 2, 1], two=[0, 2], ids=[1, 1, 3, 3], starts=[0, 4, 4], limits=[0, 3])
    mixes = [uniform(2)], [uniform(2), ragged.RowLengths("n")], [uniform(1), uniform(2)], [ragged.RowLengths("two"), uniform(2), ragged.ValueRowIds("ids")], [ragged.RowLimits("limits"), ragged.RowStarts("starts")]
    specs = [ragged(tf.string, "v", mix, tf.int64) for mix in mixes]
    return with_specs(tf, tf.io.parse_single_example, record, specs), with_specs(tf, tf.io.parse_example, [record, b"", record], specs)


def case_ragged_partitions_that_do_not_fit(tf, tmp):
    ragged, record = tf.io.RaggedFeature, example(tf, v=[1, 2, 3], p=[2, 1, 1])
    kinds = ragged.RowLengths, ragged.RowSplits, ragged.RowStarts, ragged.RowLimits, ragged.ValueRowIds
    specs = [ragged(tf.int64, "v", [item], validate=True) for item in (*[kind("p") for kind in kinds], ragged.UniformRowLength(2))]
    return with_specs(tf, tf.io.parse_single_example, record, specs), with_specs(tf, tf.io.parse_example, [record], specs)


def case_ragged_feature_arguments(tf, tmp):
    ragged = tf.io.RaggedFeature
    return outcomes(tf, lambda: ragged(tf.int32), lambda: ragged(tf.int64, ""), lambda: ragged(tf.int64, partitions=["p"]), lambda: ragged(tf.int64, row_splits_dtype=tf.int8), lambda: ragged(tf.int64, validate=1))


def case_sequence_ragged_partitions(tf, tmp):
    ragged = tf.io.RaggedFeature
    record = sequence(tf, {"v": [1, 2], "n": [0, 2]}, v=[[1, 2], int, [3, 4, 5, 6]], n=[[1, 1], int, [4]], s=[[0, 2], [0], [0, 1, 4]])
    context = {"c": ragged(tf.int64, "v", [ragged.RowLengths("n")])}
    steps = {name: ragged(tf.int64, "v", [item]) for name, item in dict(a=ragged.RowLengths("n"), b=ragged.RowSplits("s"), c=ragged.UniformRowLength(2)).items()}
    return tf.io.parse_single_sequence_example(record, context, steps), tf.io.parse_sequence_example([record, b""], context, steps)


def case_sequence_contexts(tf, tmp):
    io = tf.io
    specs = io.FixedLenFeature([], tf.int64, 7), io.FixedLenFeature([], tf.int64), io.FixedLenFeature([0], tf.int64), io.VarLenFeature(tf.int64), io.FixedLenSequenceFeature([], tf.int64, True), io.SparseFeature("i", "v", tf.int64, 1)
    contexts = {}, {"k": None}, {"k": int}, {"k": float}, {"k": [1, 2]}
    return [with_specs(tf, lambda r, spec: io.parse_sequence_example(r, spec)[0], [sequence(tf, context)], specs) for context in contexts]


def case_sequence_steps(tf, tmp):
    io = tf.io
    steps = io.FixedLenSequenceFeature
    specs = steps([], tf.int64), steps([], tf.int64, True, 3), io.VarLenFeature(tf.int64), io.RaggedFeature(tf.int64), io.FixedLenFeature([], tf.int64)
    return [with_specs(tf, lambda r, spec: io.parse_sequence_example(r, None, spec)[1:], [sequence(tf, k=k)], specs) for k in ([], [None, int], [[1], None], [[1], float])]


def case_sequence_of_a_scalar_and_of_no_records(tf, tmp):
    steps = {"k": tf.io.FixedLenSequenceFeature([1], tf.string), "v": tf.io.VarLenFeature(tf.float32)}
    return tf.io.parse_sequence_example(sequence(tf, k=[[b"a"], [b"b"]], v=[[1.0]]), None, steps), tf.io.parse_sequence_example(tf.constant([], tf.string), None, steps)


def case_decode_raw_corners(tf, tmp):
    raw, data = tf.io.decode_raw, struct.pack(">4f", 1, 2, 3, 4)
    return outcomes(
        tf, lambda: raw(data, tf.complex64, False).numpy().view(np.float32), lambda: tf.cast(raw(b"\x80\x3f", tf.bfloat16), tf.float32),
        lambda: raw(data, tf.string), lambda: raw(tf.constant([], tf.string), tf.int16), lambda: raw([b"", b""], tf.int16), lambda: raw(data, tf.int32, fixed_length=6),
        lambda: raw(data, tf.uint8, fixed_length=0), lambda: raw([b"\x01\x02\x03\x04", b"\x05\x06"], tf.int16, False, 4), lambda: raw(b"abc", tf.int16, fixed_length=4),
        lambda: raw(tf.constant([], tf.string), tf.uint8, fixed_length=2), lambda: raw(tf.constant(1), tf.uint8),
    )


def case_parse_tensor_corners(tf, tmp):
    shape = field(2, field(2, b"\x08\x02"))
    cases = [
        (b"\x08\x07" + shape + field(8, b"a"), tf.string), (b"\x08\x07" + shape, tf.string), (b"\x08\x07" + shape + field(4, b"\x01\x02abc"), tf.string),
        (b"\x08\x13" + shape + field(13, b"\x80\x78"), tf.float16), (b"\x08\x0a" + shape + field(11, b"\x00\x01"), tf.bool),
        (b"\x08\x04" + shape + field(7, b"\x01\x02\x03"), tf.uint8), (b"\x08\x03" + shape + field(4, b"abcd"), tf.int32), (b"", tf.float32), (b"\xff", tf.float32),
        (b"\x08\x01" + field(2, b"\x18\x01"), tf.float32), ([b"\x08\x01"], tf.float32), (b"\x08\x01", tf.float32),
    ]
    return outcomes(tf, *[lambda case=case: tf.io.parse_tensor(*case) for case in cases])


def case_base64_corners(tf, tmp):
    texts = "YQ", "YQ=", "YQ==", "YQ===", "Y", "YWI=", "YR", "+/+/", "YQ==YQ==", "YW Jj", "====", "YWJj\n"
    return outcomes(tf, *[lambda text=text: tf.io.decode_base64(text) for text in texts]), tf.io.encode_base64([["", "a"]])


def case_decode_compressed_corners(tf, tmp):
    zipped = gzip.compress(b"abc", mtime=0)
    cases = (zipped * 2, "GZIP"), (b"", "GZIP"), (zipped, "ZLIB"), (zlib.compress(b"a"), "GZIP"), (b"plain", "GZIP"), (zipped, "BZIP2")
    return outcomes(tf, *[lambda case=case: tf.io.decode_compressed(*case) for case in cases])


def case_decode_json_example(tf, tmp):
    text = '{"features": {"feature": {"k": {"int64List": {"value": ["1", 2]}}}}}'
    snake = '{"features": {"feature": {"s": {"bytes_list": {"value": ["YQ=="]}}}}}'
    parsed = tf.io.parse_single_example(tf.io.decode_json_example(text), {"k": tf.io.FixedLenFeature([2], tf.int64)})
    return parsed, outcomes(tf, *[lambda item=item: tf.io.decode_json_example(item) for item in ([[snake, "{}"]], "{", '{"other": 1}')])


def case_serialized_sparse(tf, tmp):
    io = tf.io
    grid, words = tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1.5, 2.5, 3.5], [3, 4]), tf.SparseTensor([[1]], ["w"], [2])
    wider = io.serialize_sparse(tf.SparseTensor([[4]], ["x"], [5])).numpy()
    return outcomes(
        tf, lambda: io.serialize_sparse(words), lambda: io.deserialize_many_sparse(io.serialize_many_sparse(grid), tf.float32),
        lambda: io.deserialize_many_sparse(np.stack([io.serialize_sparse(words).numpy(), wider]), tf.string), lambda: io.serialize_many_sparse(words),
        lambda: io.deserialize_many_sparse(io.serialize_many_sparse(grid), tf.int64), lambda: io.deserialize_many_sparse(wider, tf.string),
    )


@contextlib.contextmanager
def inside_tree(tmp):
    for name in "a.txt", "b.txt", ".hidden", "x[1].txt", "sub/c.txt", "sub/deep/d.txt", "sun/c.txt":
        (tmp / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp / name).write_text("1\r\n2\r3")
    before = os.getcwd()
    os.chdir(tmp)
    try:
        yield
    finally:
        os.chdir(before)


def case_patterns(tf, tmp):
    patterns = (
        "*", "a.txt", "./a.txt", "sub/c.txt", "su?/*.txt", "*/c.txt", "**/*.txt", "[!a].txt", "[^a].txt", "[a-b].txt", r"x\[1\].txt", "x[1].txt", "sub", "sub/",
        "sub/*", "su*/", "none/*", "a.txt/*", "{a,b}.txt", "sub/../a.*", "*/*/*", "",
    )
    with inside_tree(tmp):
        found = {pattern: outcomes(tf, lambda: sorted(tf.io.gfile.glob(pattern))) for pattern in patterns}
        return found, tf.io.matching_files(["sub/*.txt", "?.txt", "a.*"]), tf.io.matching_files("*.none"), tf.io.gfile.glob(["b.*", "a.*"])


def case_gfile_errors(tf, tmp):
    gfile = tf.io.gfile
    with inside_tree(tmp):
        return outcomes(
            tf, lambda: gfile.listdir("none"), lambda: gfile.listdir("a.txt"), lambda: gfile.stat("none"), lambda: gfile.remove("none"), lambda: gfile.remove("sub"),
            lambda: gfile.rmtree("none"), lambda: gfile.mkdir("sub"), lambda: gfile.mkdir("none/x"), lambda: gfile.makedirs("a.txt/x"), lambda: gfile.rename("a.txt", "b.txt"),
            lambda: gfile.rename("none", "new"), lambda: gfile.copy("none", "new"), lambda: gfile.copy("a.txt", "b.txt"), lambda: gfile.copy("a.txt", "none/new"),
            lambda: gfile.GFile("a.txt", "x"), lambda: gfile.GFile("a.txt").write("x"), lambda: gfile.GFile("a.txt", "w").read(), lambda: gfile.GFile("sub").read(),
            lambda: gfile.GFile("none/x", "w").write("x"), lambda: tf.io.read_file("sub"), lambda: tf.io.read_file(["a.txt"]), lambda: gfile.exists("a.txt/x"),
            lambda: gfile.isdir("none"), lambda: list(gfile.walk("none")), lambda: gfile.rmtree("b.txt"), lambda: gfile.stat("sub").is_directory,
            lambda: tf.io.read_file("unknown://a/b"), lambda: gfile.makedirs("a.txt"), lambda: gfile.copy("a.txt", "sun", True),
        )


def case_gfile_habits(tf, tmp):
    gfile = tf.io.gfile
    with inside_tree(tmp):
        gfile.GFile("untouched", "w").close()
        gfile.copy("a.txt", "sun/c.txt", overwrite=True)
        with gfile.GFile("new", "wb") as written, gfile.GFile("a.txt", "rb") as file:
            written.write("é")
            file.seek(-2, 2)
            read = written.tell(), written.mode, written.name, file.read(), file.read(), file.seekable()
        walked = [(top, sorted(folders), sorted(names)) for top, folders, names in gfile.walk("sub", topdown=False)]
        lines = gfile.GFile("a.txt").readlines(), gfile.GFile("a.txt").read()
        return read, walked, lines, gfile.exists("untouched"), sorted(gfile.listdir("sun")), gfile.join("gs://a", "b", "c"), tf.io.read_file(f"file://{tmp}/new")


def case_writer_corners(tf, tmp):
    def written(options):
        with tf.io.TFRecordWriter(str(tmp / "r"), options) as writer:
            writer.write(b"abc" * 20)
        return (tmp / "r").read_bytes()[:2]

    closed = tf.io.TFRecordWriter(str(tmp / "closed"))
    closed.close()
    options = tf.io.TFRecordOptions
    return outcomes(
        tf, lambda: written(options("ZLIB", compression_level=1)), lambda: written(options("ZLIB", window_bits=10)), lambda: written(options("GZIP", compression_level=0)),
        lambda: written(2), lambda: written("gzip"), lambda: closed.write(b"x"), closed.flush,
        lambda: tf.io.TFRecordWriter(str(tmp / "r")).write(3), lambda: options.get_compression_type_string(options("GZIP")),
    )
