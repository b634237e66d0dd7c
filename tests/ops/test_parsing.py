"""The C parser against protobuf, chunks against single records, and what errors say."""

import pickle
import random
import struct

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._formats.records import examples
from torchtfdata._formats.records.examples import BYTES, FLOAT, INT64, STEPS, VARYING, Field, Layout
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.convert import convert
from torchtfdata._values.strings import StringArray
from torchtfdata._values.tensor import Tensor

io = tf.io
KEYS = ["", "a", "a\0", "eight_ch", "nine_char", "image/object/xmin/v", "image/object/ymin/v", "größe", "k" * 130]


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def random_feature(draw, kind, count):
    """Any of the encodings that writers use: packed, unpacked, or packed in pieces."""
    if kind == BYTES:
        return field(kind, b"".join(field(1, draw.randbytes(draw.choice([0, 3, 200]))) for _ in range(count)))
    if kind == FLOAT:
        tag, values = b"\x0d", [struct.pack("<f", draw.uniform(-9, 9)) for _ in range(count)]
    else:
        tag, values = b"\x08", [varint(draw.getrandbits(draw.randint(1, 64))) for _ in range(count)]
    cut = draw.randint(0, count)
    pieces = field(1, b"".join(values[:cut])) + field(1, b"".join(values[cut:]))
    return field(kind, draw.choice([*[field(1, b"".join(values))] * 3, pieces, b"".join(tag + v for v in values)]))


def random_record(draw, fields):
    parts = {1: [], 2: []}
    for key, kind, size in [*fields, *draw.sample(fields, 1), Field("unused", INT64, VARYING)]:
        lists = [random_feature(draw, kind, size if size >= 0 else draw.randint(0, 5)) for _ in range(3)]
        value = b"".join(field(1, step) for step in [*lists, b""][draw.randint(0, 4) :]) if size == STEPS else lists[0]
        if draw.random() < 0.9:
            parts[1 + (size == STEPS)].append(field(1, field(1, key.encode()) + field(2, value)))
    record = draw.choice([b"", b"\x28\x96\x01", field(6, b"extra"), b"\x3d1234\x41" + bytes(8)])
    for number, entries in parts.items():
        draw.shuffle(entries)
        cut = draw.choice([0, 1])
        record += field(number, b"".join(entries[:cut])) + field(number, b"".join(entries[cut:]))
    return record


def mutated(draw, record):
    data, place = bytearray(record), draw.randrange(len(record))
    new = draw.choice([0, 1, 2, 8, 10, 13, 18, 26, 127, 128, 255, data[place] ^ 1 << draw.randrange(8)])
    data[place : draw.choice([place + 1] * 6 + [place, place + 2, len(data)])] = [new]
    return bytes(data)


def random_layout(draw):
    sizes, sequences = [0, 1, 1, 1, 3, VARYING, VARYING], draw.random() < 0.4
    fields = [Field(key, draw.randint(1, 3), draw.choice(sizes)) for key in draw.sample(KEYS, draw.randint(1, 5))]
    steps = [Field(key, draw.randint(1, 3), STEPS) for key in draw.sample(KEYS, 2 * sequences)]
    return Layout(fields + steps, sequences)


def plain_data(value):
    """Any result as comparable Python data."""

    def leaf(item):
        if isinstance(item, tf.SparseTensor):
            return plain_data([item.indices, item.values, item.dense_shape])
        if isinstance(item, tf.RaggedTensor):
            return plain_data([item.flat_values, item.nested_row_splits])
        if item is None or isinstance(item, bytes):
            return item and bytes(item)
        return tf.as_dtype(item.dtype).name, tuple(item.shape), repr(item.tolist())

    return nest.map_leaves(leaf, value, lists=True)


@pytest.mark.skipif(examples._native is None, reason="the C extension is not in use")
@pytest.mark.parametrize("seed", range(4))
def test_c_agrees_with_protobuf(seed):
    draw, taken = random.Random(seed), []
    for _ in range(40):
        layout = random_layout(draw)
        records = [random_record(draw, layout.fields) for _ in range(draw.choice([0, 1, 5, 16, 35]))]
        batch = StringArray.from_list(records)
        assert plain_data(layout.parse_natively(batch)) == plain_data(layout.parse_with_protobuf(batch))
        for record in draw.choices(records, k=60 * bool(records)):
            batch = StringArray.from_list([mutated(draw, record), b""][:: draw.choice([1, -1])])
            columns = layout.parse_natively(batch)
            taken.append(columns is not None)
            if columns is not None:
                assert plain_data(columns) == plain_data(layout.parse_with_protobuf(batch))
    assert 0.2 < np.mean(taken) < 0.9


@pytest.mark.skipif(examples._native is None, reason="the C extension is not built")
@pytest.mark.parametrize("widths", [[7], [7, 14, 21], [7, 22, 56], [3, 3, 57, 63, 64]], ids=str)
def test_c_agrees_with_protobuf_on_long_packed_lists(widths):
    draw = random.Random(0)
    for _ in range(200):
        numbers = [varint(draw.getrandbits(draw.choice(widths))) for _ in range(draw.randrange(1, 150))]
        if is_damaged := draw.random() < 0.3:
            numbers[draw.randrange(len(numbers))] = b"\xff" * draw.choice([1, 9, 10, 70]) + draw.choice([b"", b"\2"])
        entry = field(1, b"a") + field(2, field(INT64, field(1, b"".join(numbers))))
        records = StringArray.from_list([field(1, field(1, entry))] * 2)
        layout = Layout([Field("a", INT64, draw.choice([VARYING, len(numbers)]))])
        if (quick := layout.parse_natively(records)) is None:
            assert is_damaged
        else:
            assert plain_data(quick) == plain_data(layout.parse_with_protobuf(records))


def example(steps=(), **values):
    def feature(items):
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(items[0])]
        return tf.train.Feature(**{kind: {"value": items}})

    context = {"feature": {key: feature(items) for key, items in values.items() if items}}
    lists = {"feature_list": {"t": tf.train.FeatureList(feature=map(feature, steps))}}
    return tf.train.SequenceExample(context=context, feature_lists=lists).SerializeToString()


RECORDS = [
    example([[1, 2]] * n, i=[n], j=[-n], m=[1, 2, 3, n], f=[n / 2], s=[b"s" * n], z=[b"z"], v=[n] * 2 * n, w=[b"w"] * n)
    for n in (2, 0, 3, 1)
]
FIXED = {
    "i": io.FixedLenFeature([], tf.int64),
    "j": io.FixedLenFeature([], tf.int64),
    "m": io.FixedLenFeature([2, 2], tf.int64),
    "f": io.FixedLenFeature([1], tf.float32),
    "s": io.FixedLenFeature([], tf.string),
    "z": io.FixedLenFeature([], tf.string),
}
SPECS = [
    FIXED,
    FIXED | {"v": io.VarLenFeature(tf.int64), "w": io.VarLenFeature(tf.string)},
    FIXED | {"d": io.FixedLenFeature([2], tf.string, ["a", ""]), "e": io.FixedLenFeature([2], tf.int64, np.arange(2))},
    {"v": io.FixedLenSequenceFeature([2], tf.int64, True), "w": io.RaggedFeature(tf.string)},
    {"r": io.RaggedFeature(tf.int64, "v", [io.RaggedFeature.UniformRowLength(2)])},
    {"p": io.SparseFeature("i", "f", tf.float32, 9)},
]


def assert_chunk_equals_singles(function, items):
    result = replayed(function, Stacked(convert(items)))
    assert list(map(plain_data, result.rows)) == [plain_data(tf.nest.flatten(function(item))) for item in items]
    return result


@pytest.mark.parametrize("spec", SPECS)
def test_a_chunk_equals_its_records(spec):
    result = assert_chunk_equals_singles(lambda record: io.parse_single_example(record, spec), RECORDS)
    assert spec.keys() & {"r", "p"} or not result.looped
    assert_chunk_equals_singles(lambda batch: io.parse_example(batch, spec), [RECORDS[:2], RECORDS[2:]])


def test_a_chunk_of_sequences_and_of_defaults():
    for steps in (io.FixedLenSequenceFeature([2], tf.int64), io.VarLenFeature(tf.int64), io.RaggedFeature(tf.int64)):
        for parse in (io.parse_single_sequence_example, io.parse_sequence_example):
            assert_chunk_equals_singles(lambda record: parse(record, SPECS[1], {"t": steps}), RECORDS)  # noqa: B023
    assert_chunk_equals_singles(
        lambda text: io.parse_single_example(b"", {"k": io.FixedLenFeature([], tf.string, tf.constant(text))}),
        [b"a", b"b"],
    )


@pytest.mark.parametrize("items", [[b"abcd", b"efgh"], [b"ab", b"", b"cdef"], [[b"ab", b"cd"], [b"", b""]], [b"", b""]])
@pytest.mark.parametrize("options", [{}, {"little_endian": False}, {"fixed_length": 2}])
def test_decode_raw_on_a_chunk(items, options):
    assert_chunk_equals_singles(lambda data: io.decode_raw(data, tf.int16, **options), items)


@pytest.mark.parametrize(
    "values",
    [[[1, 2], [3, 4]], [[[1, 2]], [[3], [4]]], [[1], [2, 3]], [5, 6], [["a"], ["b"]], [[[1, 2]], [[3, 4]] * 40]],
)
def test_parse_tensor_on_a_chunk(values):
    dtype = tf.constant(values[0]).dtype
    assert_chunk_equals_singles(lambda data: io.parse_tensor(data, dtype), list(map(io.serialize_tensor, values)))


def test_one_record_gives_published_tensors_of_its_own():
    first, second = (io.parse_single_example(RECORDS[0], SPECS[1]) for _ in range(2))
    assert type(first["i"]) is type(first["f"]) is type(first["v"].indices) is Tensor
    first["i"].zero_()
    assert int(second["i"]) == 2 and int(first["j"]) == -2


def test_a_changed_spec_is_noticed():
    spec, default = {}, np.array(1)
    for value in (3, 4, default):
        spec["k"] = io.FixedLenFeature([], tf.int64, value)
        assert int(io.parse_single_example(b"", spec)["k"]) == value
    default += 1
    assert int(io.parse_single_example(b"", spec)["k"]) == 2


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        (io.FixedLenFeature([], tf.float32), "'v' in record 0 .* should hold float32 values, but holds int64"),
        (io.FixedLenFeature([4], tf.int64), "'v' in record 2 .* has 6 values, but its shape needs 4"),
        (io.FixedLenSequenceFeature([4], tf.int64, True), r"'v' in record 2 .* 6 values, .* steps of shape \[4\]"),
        (io.FixedLenFeature([], tf.int32), "'v' asks for int32, .* tf.cast"),
        (io.RaggedFeature(tf.int64, None, [io.RaggedFeature.RowLengths("i")]), "'v'.* 'i' does not hold RowLengths"),
        (io.SparseFeature("i", "v", tf.int64, 9), "'v' needs an index for each value"),
    ],
)
def test_errors_name_the_feature_and_what_was_found(feature, words):
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        io.parse_example(RECORDS, {"v": feature})


def test_errors_use_the_names_of_records():
    with pytest.raises(tf.errors.InvalidArgumentError, match="'i' is required, but is missing from record 'two'"):
        io.parse_example([RECORDS[0], b""], {"i": FIXED["i"]}, ["one", "two"])


def test_a_small_string_cannot_ask_for_a_huge_tensor():
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 GiB"):
        io.parse_tensor(b"\x08\x01" + field(2, field(2, b"\x08" + varint(2**40))), tf.float32)


def within(call, function, value):
    token = CURRENT.set(call)
    try:
        return function(value)
    finally:
        CURRENT.reset(token)


def probed_shapes(function):
    """The shapes on which two probes agree, with None elsewhere."""
    first, second = (nest.flatten(within(Call(0, 0, None, probe=size), function, b"1" * size)) for size in (2, 3))
    return [a.shape.most_specific_compatible_shape(b.shape) for a, b in zip(first, second)]


def test_probes_give_the_static_shapes():
    ragged = io.RaggedFeature
    spec = {
        "a": FIXED["m"],
        "b": io.FixedLenSequenceFeature([2], tf.int64, True),
        "c": io.VarLenFeature(tf.string),
        "d": ragged(tf.int64, "v", [ragged.UniformRowLength(5), ragged.RowLengths("n"), ragged.UniformRowLength(7)]),
        "e": io.SparseFeature("i", "f", tf.float32, 9),
    }
    shapes = [[2, 2], [None, 2], [None], [None, 5, None, 7], [9]]
    assert probed_shapes(lambda record: io.parse_single_example(record, spec)) == shapes
    assert probed_shapes(lambda record: io.parse_example([record] * 4, spec)) == [[4, *shape] for shape in shapes]
    steps = {key: spec[key] for key in "bc"}
    assert probed_shapes(lambda r: io.parse_sequence_example([r], None, steps)) == [[1, None, 2], [1, None, None], [1]]
    assert probed_shapes(lambda data: (io.decode_raw(data, tf.int32), io.parse_tensor(data, tf.int32))) == [
        [None],
        None,
    ]
    assert probed_shapes(lambda data: io.decode_compressed(io.decode_base64(io.read_file(data)), "GZIP")) == [[]]


def test_messages_and_descriptions_pickle():
    message = tf.train.SequenceExample.FromString(RECORDS[0])
    values = [message, message.context, message.context.feature["i"].int64_list, SPECS[1], SPECS[4]]
    assert pickle.loads(pickle.dumps(values)) == values


def test_serializing_views_and_tensors_with_gradients():
    grid = torch.arange(6.0, requires_grad=True).reshape(2, 3)
    for view in (grid.T, grid[:, 1], grid[:1, 1], grid[0, 0].expand(3)):
        assert io.parse_tensor(io.serialize_tensor(view), tf.float32).tolist() == view.tolist()
