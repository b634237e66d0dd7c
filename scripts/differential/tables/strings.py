"""`tf.strings` and `tf.lookup`."""

import math

from inputs import FLOATS, INTEGERS

PIECES = (b"a", b"b", b"X", b" ", b" ", b",", b"\t", b"\n", b"7", *map(str.encode, "éÉß南😀"))
BAD_PIECES = (b"\0", b"\x01", b"\xff", b"\x80", b"\xe2\x82", b"\xed\xa0\x80")
NUMERALS = (
    "1", "-7", " 12 ", "+1", "-0", "0x1F", "-0x1p3", "1e400", "1e-400", "-Infinity", "nan(1)", "1_0", "1.", ".5", ".",
    "1e", "", "- 1", "2147483648", "-2147483648", "9223372036854775808", "1\0", "٣", "16777217", "0.1",
)  # fmt: skip
PATTERNS = (
    "", "a*", r"\s+", "(a)|(b)", r"\b", "^", "$", ".", ".*", "[[:punct:]]", r"\p{Han}", r"\W", "(?i)é", "(", "(?=a)",
    "X*?", "(?m)^.|$", "[^a-z ]", "(.)(.)", " +", "a", "a b", r"([.,!?])", r"[\s,]+", r"\C",
)  # fmt: skip
ERRORS = ("'replace'", "'ignore'", "'strict'")
ENCODINGS = ("'UTF-8'", "'UTF-16-BE'", "'UTF-32-BE'")


def text(g):
    return b"".join(g.choice(BAD_PIECES if g.random() < 0.05 else PIECES) for _ in range(g.pick(0, 1, 2, 3, 5, 9)))


def dense(g, shape=None, entry=text, dtype="string"):
    shape = g.shape() if shape is None else shape
    return g.constant([entry(g) for _ in range(math.prod(shape))], dtype, shape)


def texts(g, entry=text, dtype="string", inner=([], [], [2])):
    """Dense, or ragged along one or two axes."""
    if g.random() < 0.65:
        return dense(g, None, entry, dtype)
    lengths = [g.randint(0, 3) for _ in range(g.randint(1, 3))]
    nested = g.pick([lengths], [lengths], [[1, len(lengths) - 1], lengths])
    values = dense(g, [sum(lengths), *g.choice(inner)], entry, dtype)
    return f"tf.RaggedTensor.from_nested_row_lengths({values}, {nested})"


def long_texts(g):
    return texts(g, lambda g: g.randbytes(g.pick(g.randrange(20), g.randrange(300))))


def buckets(g):
    return g.pick(1, 10, 1024, 2**62 - 57)


def code_points(g):
    return texts(
        g, lambda g: g.pick(97, 32, 233, 0x3B1, 21335, 128512, 0xFFFF, g.pick(98, -1, 0xD800, 0x110000)), "int32"
    )


def join(g):
    shape = g.shape()
    parts = [g.pick(dense(g, shape), dense(g, shape), repr(text(g)), texts(g)) for _ in range(g.randint(1, 3))]
    return f"[{', '.join(parts)}]" + g.keywords(separator="'-'")


def segment_join(g):
    shape = g.shape(1)
    return f"{dense(g, shape)}, {g.indices(shape[: g.randint(1, len(shape))], 3)}, 3, '-'"


def substr(g):
    shape = g.shape(0, 2)
    sizes = g.pick([], [], shape, g.broadcastable(shape))
    first, count = (dense(g, sizes, lambda g: g.randint(-2, 3), "int32") for _ in range(2))
    return f"{dense(g, shape, lambda g: b'ab' + text(g))}, {first}, {count}" + g.keywords(unit="'UTF8_CHAR'")


def as_string(g):
    value = g.tensor(None, (*INTEGERS, *FLOATS, *FLOATS, "bool", "string", "complex64"), special=True)
    style = g.pick("", "", ", precision=2", ", scientific=True", ", shortest=True", ", precision=0")
    return value + style + g.keywords(width=7, fill=repr(g.choice("0 +-#")))


def decoding(g):
    return f"{texts(g)}, 'UTF-8'" + g.keywords(errors=g.choice(ERRORS), replacement_char=63)


def decoding_with_controls(g):
    return decoding(g) + g.keywords(replace_control_characters=True)


def keys(g, dtype):
    return g.pick(g.tensor(None, dtype), g.tensor(None, dtype), g.ragged(dtype), g.sparse(None, dtype))


def initializer(g, dtype, values):
    distinct = list(dict.fromkeys(g.entry(dtype) for _ in range(5)))
    count = [len(distinct)]
    return f"tf.lookup.KeyValueTensorInitializer({g.constant(distinct, dtype, count)}, {g.tensor(count, values)})"


def hash_table(g):
    dtype, values = g.pick("string", "int64", "int32"), g.pick("string", "int32", "int64", "float32")
    table = f"tf.lookup.StaticHashTable({initializer(g, dtype, values)}, {g.entry(values)!r})"
    return f"={table}.{g.pick('size()', *[f'lookup({keys(g, dtype)})'] * 5)}"


def vocabulary_table(g):
    dtype = g.pick("string", "int64")
    table = f"tf.lookup.StaticVocabularyTable({initializer(g, dtype, 'int64')}, {g.randint(0, 9)})"
    return f"={table}.{g.pick('size()', *[f'lookup({keys(g, dtype)})'] * 5)}"


def changing_table(kind):
    def generate(g):
        dtype, inner = g.pick("string", "int64"), g.pick([], [2])
        reserved = "" if kind == "MutableHashTable" else ", '<', '>'" if dtype == "string" else ", -8, -9"
        table = f"tf.lookup.experimental.{kind}(tf.{dtype}, tf.int64, {g.tensor(inner, 'int64')}{reserved})"
        steps = f"t.insert({g.tensor([4], dtype)}, {g.tensor([4, *inner], 'int64')}), t.remove({g.tensor([2], dtype)})"
        return f"=[({steps}, t.size(), t.lookup({g.tensor([5], dtype)}))[2:] for t in [{table}]]"

    return generate


def separator(g):
    return g.pick(None, "''", "' '", "','", "'aa'", "', '")


STRINGS = {
    "as_string": as_string,
    "bytes_split": texts,
    "format": lambda g: (
        f"'<{{}}>', [{g.pick(texts(g), g.tensor(None, (*INTEGERS, *FLOATS)))}], summarize={g.pick(-1, 1, 3)}"
    ),
    "join": join,
    "length": lambda g: texts(g) + g.keywords(unit="'UTF8_CHAR'"),
    "lower": lambda g: texts(g) + g.keywords(encoding="'utf-8'"),
    "upper": lambda g: texts(g) + g.keywords(encoding="'utf-8'"),
    # TensorFlow fails on ragged sequences with a dense last axis.
    "ngrams": lambda g: (
        f"{texts(g, inner=[[]])}, {g.pick(1, 2, 3, [1, 2], [4, 2])}"
        + g.pick("", ", pad_values=('<', '>')", ", pad_values='p', padding_width=1")
        + g.keywords(separator="'_'", preserve_short_sequences=True)
    ),
    "reduce_join": lambda g: (
        texts(g) + g.keywords(axis=g.pick(0, 1, -1, [0, 1], [1, 0], []), keepdims=True, separator="'-'")
    ),
    "regex_full_match": lambda g: f"{texts(g)}, {g.choice(PATTERNS)!r}",
    "regex_replace": lambda g: (
        f"{texts(g)}, {g.choice(PATTERNS)!r}, "
        + repr(g.pick("", "-", r"<\0\\>", r" \1", r"\2\1", r"x\q"))
        + g.keywords(replace_global=False)
    ),
    "split": lambda g: texts(g) + g.keywords(sep=separator(g), maxsplit=g.randint(0, 3)),
    "strip": texts,
    "substr": substr,
    "to_hash_bucket": lambda g: f"{long_texts(g)}, {buckets(g)}",
    "to_hash_bucket_fast": lambda g: f"{long_texts(g)}, {buckets(g)}",
    "to_hash_bucket_strong": lambda g: f"{long_texts(g)}, {buckets(g)}, {[g.randint(-9, 2**62) for _ in range(2)]}",
    "to_number": lambda g: (
        f"{g.pick(repr(g.choice(NUMERALS)), texts(g, lambda g: g.choice(NUMERALS[:4])))}, "
        + g.dtype(("float32", "float64", "int32", "int64", "uint32", "uint64"))
    ),
    "unicode_decode": decoding_with_controls,
    "unicode_decode_with_offsets": decoding_with_controls,
    "unicode_encode": lambda g: f"{code_points(g)}, {g.choice(ENCODINGS)}" + g.keywords(errors=g.choice(ERRORS)),
    "unicode_script": code_points,
    "unicode_split": decoding,
    "unicode_split_with_offsets": decoding,
    "unicode_transcode": lambda g: (
        f"{texts(g)}, {g.pick(*ENCODINGS, repr('latin1'))}, {g.choice(ENCODINGS)}"
        + g.keywords(errors=g.choice(ERRORS), replace_control_characters=True)
    ),
    "unsorted_segment_join": segment_join,
}
TABLE = {f"strings.{name}": arguments for name, arguments in STRINGS.items()} | {
    # With rows of no strings, TensorFlow returns memory that it never wrote.
    "fingerprint": lambda g: g.tensor([g.randint(0, 3), *[size + 1 for size in g.shape(0, 2)]]),
    "compat.v1.string_split": lambda g: dense(g, g.shape(1, 1)) + g.keywords(sep=separator(g), skip_empty=False),
    "compat.v1.strings.split": lambda g: texts(g) + g.keywords(sep=separator(g), result_type="'RaggedTensor'"),
    "lookup.StaticHashTable": hash_table,
    "lookup.StaticVocabularyTable": vocabulary_table,
    "lookup.experimental.MutableHashTable": changing_table("MutableHashTable"),
    "lookup.experimental.DenseHashTable": changing_table("DenseHashTable"),
}
