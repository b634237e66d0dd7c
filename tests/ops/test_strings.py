"""Strings and lookups: the C kernels against the slow path, and chunk rules against one call per element."""

import pickle
import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._formats import native
from torchtfdata._formats.text import pieces
from torchtfdata._ops.strings import kernels, regex
from torchtfdata._ops.strings.hashing import fingerprint
from torchtfdata._ops.strings.splitting import split_v1, string_split_v1
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Stacked, Varying, VaryingSparse, splits_of
from torchtfdata._values.composite import publish
from torchtfdata._values.strings import StringArray

needs_kernel = pytest.mark.skipif(native.load("strings") is None, reason="the C extension is not built")


def scattered_strings():
    """Every length up to 300, as overlapping spans in no order."""
    rng = np.random.default_rng(0)
    return StringArray(np.frombuffer(rng.bytes(400), np.uint8), rng.integers(0, 99, 301), rng.permutation(301))


@needs_kernel
@pytest.mark.parametrize(
    "hashes", [kernels.farm_hashes, kernels.murmur_hashes, lambda texts: kernels.sip_hashes(texts, (3, 2**64 - 5))]
)
def test_hash_kernels_equal_the_slow_path(hashes, monkeypatch):
    texts = scattered_strings().reshape((7, 43)).select((slice(None), slice(None, None, -1)))
    fast = hashes(texts)
    monkeypatch.setenv("TORCHTFDATA_NO_NATIVE", "1")
    np.testing.assert_array_equal(fast, hashes(texts))


@needs_kernel
@pytest.mark.parametrize("start, length", [(2, 2), (-1, 1), (0, -1), (2**62, 2**62)])
def test_kernels_refuse_spans_outside_the_buffer(start, length):
    broken = StringArray(np.zeros(3, np.uint8), np.array([start]), np.array([length]))
    for use in (kernels.farm_hashes, kernels.StringIndex):
        with pytest.raises(ValueError, match="do not fit"):
            use(broken)


@pytest.mark.parametrize("no_native", ["0", "1"])
def test_string_index_finds_first_positions(no_native, monkeypatch):
    monkeypatch.setenv("TORCHTFDATA_NO_NATIVE", no_native)
    rng = random.Random(0)
    words = [bytes(rng.choices(b"ab\0", k=rng.randrange(7))) for _ in range(900)]
    keys = words[:256]
    index = pickle.loads(pickle.dumps(kernels.StringIndex(StringArray.from_list(keys))))
    assert index.find(StringArray.from_list(words)).tolist() == [keys.index(w) if w in keys else -1 for w in words]
    assert index.firsts.tolist() == [keys.index(word) for word in keys]


@pytest.mark.parametrize("count, longest", [(1, 9), (5, 9), (3000, 9), (3000, 60), (50, 300)])
def test_packing_keeps_the_strings_and_drops_the_rest(count, longest):
    rng = np.random.default_rng(count)
    data, lengths = rng.bytes(400), rng.integers(0, longest + 1, count)
    starts = rng.integers(0, 401 - lengths)
    expected = [data[start : start + length] for start, length in zip(starts, lengths)]
    packed = StringArray(np.frombuffer(data, np.uint8), starts, lengths).packed()
    assert (packed.tolist(), packed.data.tobytes()) == (expected, b"".join(expected))


def test_fingerprints_equal_tensorflows():
    assert fingerprint([[1, 2]]).tolist() == [[76, 18, 253, 133, 168, 204, 240, 10]]
    assert fingerprint(["a"]).tolist() == fingerprint([["a"]]).tolist() == [[227, 117, 223, 182, 101, 66, 69, 179]]
    assert fingerprint([["a", "b"]]).tolist() == [[122, 64, 59, 169, 136, 60, 55, 83]]


def test_tensorflow_1_splits():
    assert string_split_v1(["a, b", ""], ", ", False, result_type="RaggedTensor").to_list() == [[b"a", b"", b"b"], []]
    assert tf.sparse.to_dense(split_v1("a b")).tolist() == [[b"a", b"b"]]


@pytest.mark.parametrize("pattern", ["a b", "<br />", r"([.,!?])", r"[^\]a-c]+", "[[:punct:]]", r"\s+", r"(\p{Lu}+)"])
def test_simple_patterns_replace_as_re2_does(pattern, monkeypatch):
    rng = random.Random(1)
    texts = [bytes(rng.choices(range(128), k=40)) + b"a b<br />" for _ in range(20)]

    def replace():
        rewrites = ("", r"<\0\\g>", r" \1")
        return [
            tf.strings.regex_replace(texts, pattern, x, every).tolist() for x in rewrites for every in (True, False)
        ]

    assert regex._ascii_twin(pattern.encode()) is not None
    fast = replace()
    monkeypatch.setattr(regex, "_ascii_twin", lambda pattern: None)
    assert fast == replace()


def vocabulary():
    entries = tf.lookup.KeyValueTensorInitializer(["1", "é", ""], [0, 1, 2], value_dtype=tf.int64)
    return tf.lookup.StaticVocabularyTable(entries, 5)


def test_tables_pickle():
    names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3, 1], ["c", "a"]), "?")
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    counts.insert("é", 4)
    for table, keys in (vocabulary(), ["é", "x"]), (names, [1, 2]), (counts, ["é", "x"]):
        assert pickle.loads(pickle.dumps(table))[keys].tolist() == table[keys].tolist()


def test_a_table_keeps_its_own_entries():
    keys, values = torch.tensor([3, 1]), torch.tensor([30, 10])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), 0)
    for tensor in (keys, values, *table.export(), table[keys]):
        tensor.zero_()
    assert [part.tolist() for part in table.export()] == [[3, 1], [30, 10]]


def test_element_spec_does_not_change_a_mutable_table():
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    token = CURRENT.set(Call(0, 0, None, probe=2))
    try:
        table.insert("made up", 1)
    finally:
        CURRENT.reset(token)
    assert int(table.size()) == 0


TEXTS = StringArray.from_list([b"1 22  3", b"", "é".encode(), b"1", b"a,B \xff", b"4 5"])
SCALARS, PAIRS = Stacked(TEXTS), Stacked(TEXTS.reshape((3, 2)))
VARYING = Varying(TEXTS, splits_of([2, 0, 3, 1]))
text = tf.strings
ENTRY_BY_ENTRY = [
    text.lower,
    text.strip,
    lambda x: text.length(x, "UTF8_CHAR"),
    lambda x: text.substr(x, 0, 2),
    lambda x: text.regex_replace(x, r"\d", "#"),
    lambda x: text.regex_full_match(x, r"[\d ]+"),
    lambda x: text.to_number(text.as_string(text.length(x))),
    lambda x: text.to_hash_bucket_fast(x, 99),
    lambda x: text.to_hash_bucket_strong(x, 99, [1, 2]),
    lambda x: text.join(["<", x, text.reduce_join(x), x], "-"),
    lambda x: text.reduce_join(x, keepdims=True, separator="+"),
    vocabulary().lookup,
]
CHUNKED = [(column, function) for column in (SCALARS, PAIRS, VARYING) for function in ENTRY_BY_ENTRY] + [
    (SCALARS, text.split),
    (SCALARS, lambda x: text.split(input=x, sep=" ", maxsplit=1)),
    (SCALARS, text.bytes_split),
    (SCALARS, lambda x: text.unicode_split_with_offsets(x, "UTF-8")),
    (SCALARS, lambda x: text.unicode_encode(text.unicode_decode(x, "UTF-8"), "UTF-8")),
    (SCALARS, lambda x: text.join([x, ["a", "b"]])),
    (VARYING, lambda x: text.ngrams(x, [1, 2], pad_values="_")),
    (VaryingSparse(VARYING), lambda x: tf.sparse.to_dense(tf.sparse.reorder(x), "?")),
    (VaryingSparse(VARYING), lambda x: tf.sparse.to_dense(vocabulary()[x])),
    (VaryingSparse(VARYING), lambda x: tf.sparse.to_dense(tf.sparse.map_values(text.length, x))),
]


def listed(value):
    return value.dtype, tuple(value.shape), np.asarray(value.numpy(), object).tolist()


@pytest.mark.parametrize("column, function", CHUNKED)
def test_a_chunk_takes_one_call_and_equals_its_elements(column, function):
    expected = [[listed(leaf) for leaf in tf.nest.flatten(function(publish(row)))] for row in column.rows()]
    together = replayed(function, column)
    assert ([list(map(listed, row)) for row in together.rows], together.looped) == (expected, [])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: text.split(x).to_tensor(),
        lambda x: tf.ragged.map_flat_values(text.length, text.split(x))[:, :1].flat_values,
        lambda x: tf.RaggedTensor.from_row_lengths(x, [0, 2]).to_tensor(),
        lambda x: tf.ragged.constant([[1], [2, 3]])[text.length(x[0]) % 2],
    ],
)
def test_ragged_values_pass_through_a_chunk(function):
    assert [listed(row) for (row,) in replayed(function, PAIRS).rows] == [listed(function(row)) for row in PAIRS.rows()]


@needs_kernel
@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.uint32, tf.float32, tf.float64], ids=str)
def test_to_number_is_the_same_without_the_kernel(monkeypatch, dtype):
    def outcome(text):
        try:
            return tf.strings.to_number([["1", text]], dtype).numpy().tobytes()
        except tf.errors.InvalidArgumentError as error:
            return str(error)

    rng = np.random.default_rng(0)
    parts = [*"0123456789.-+e _\t", "nan", "inf", "2147483648", "9007199254740993", "000000000", "1e39"]
    texts = ["".join(rng.choice(parts, rng.integers(6))) for _ in range(600)] + [*map(str, rng.normal(size=50))]
    quick = list(map(outcome, texts))
    monkeypatch.setattr(pieces, "kernel", None)
    assert quick == list(map(outcome, texts))
