"""Corners of tf.strings and tf.lookup."""

import numpy as np

WORDS = ["  a\tb  c\n", "", "é南,x,,", b"\xff\x80a\0B"]


def deep(tf):
    return tf.ragged.constant([[["a"], []], [["b", "c"], ["d"], ["e", "", "g"]]])


def vocabulary(tf, tmp, content, *fields, **options):
    (tmp / "vocab").write_bytes(content)
    fields = fields or (tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER)
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(tmp / "vocab"), *fields, **options), -1)


def case_split_limits(tf, tmp):
    return [tf.strings.split(WORDS, sep, limit) for sep in (None, ",") for limit in (0, 1, 3)], tf.strings.split(deep(tf), "b")


def case_hashes_at_many_lengths(tf, tmp):
    texts = [np.random.RandomState(n).bytes(n) for n in (0, 1, 7, 8, 9, 16, 31, 64, 65, 200)]
    return tf.strings.to_hash_bucket(texts, 2**62 - 57), tf.strings.to_hash_bucket_strong(texts, 2**62 - 57, [-5, 2**62]), tf.strings.to_hash_bucket_fast(deep(tf), 64)


def case_no_buckets_raises(tf, tmp):
    return tf.strings.to_hash_bucket_fast(["a"], 0)


def case_to_number_forms(tf, tmp):
    number = tf.strings.to_number
    return number([" 1 ", "0x1F", "-0x1p3", "1e400", "-Infinity", "nan(1)", "1.", ".5"]), number(["+1", "4294967295"], tf.uint32)


def case_to_number_with_an_underscore_raises(tf, tmp):
    return tf.strings.to_number("1_0")


def case_to_number_too_large_raises(tf, tmp):
    return tf.strings.to_number(["1", "2147483648"], tf.int32)


def case_as_string_flags(tf, tmp):
    text, floats = tf.strings.as_string, [0.5, -1e10, float("inf"), float("nan")]
    return [text(floats, width=7, fill=fill, shortest=True) for fill in "0 +-#"], text([1 + 2j], 1), text(["é"], width=4, scientific=True), text(tf.constant(floats, tf.bfloat16))


def case_join_of_ragged_and_dense(tf, tmp):
    return tf.strings.join([deep(tf), "!", deep(tf)], "-"), tf.strings.join([])


def case_join_of_different_shapes_raises(tf, tmp):
    return tf.strings.join([["a"], ["b", "c"]])


def case_reduce_join_axes(tf, tmp):
    grid = [["a", "b"], ["c", "d"]]
    return [tf.strings.reduce_join(grid, axes) for axes in ([0, 1], [1, 0], [])], [tf.strings.reduce_join(deep(tf), axis, keep, "-") for axis in (None, 0, 1, 2) for keep in (False, True)]


def case_reduce_join_of_a_missing_axis_raises(tf, tmp):
    return tf.strings.reduce_join("a", 0)


def case_segment_join_after_empty_strings(tf, tmp):
    return tf.strings.unsorted_segment_join(["a", "", "", "b", "c"], [2, 0, 2, 0, 2], 3, "-")


def case_ngrams_padding(tf, tmp):
    rows, ngrams = tf.ragged.constant([["a", "b"], [], ["c"]]), tf.strings.ngrams
    return ngrams(rows, [1, 3], "_", ("<", ">")), ngrams(rows, 5, "_", "p", 1, True), ngrams(tf.constant([], tf.string), 2, pad_values="p"), ngrams([["a", "b"], ["c", "d"]], 2)


def case_ngrams_of_no_sequences(tf, tmp):
    return [tf.strings.ngrams(tf.zeros(shape, tf.string), 2) for shape in ([0, 3], [2, 0, 3])]


def case_substr_spans(tf, tmp):
    return [tf.strings.substr(["héllo", "abc"], *span, unit) for span in ((3, 1), (1, -1), (-2, 9), ([[0], [1]], [[1], [2]])) for unit in ("BYTE", "UTF8_CHAR")]


def case_substr_outside_raises(tf, tmp):
    return tf.strings.substr("abc", -4, 1)


def case_regex_replace_corners(tf, tmp):
    texts = ["a, b!", "aéb", "", b"\xff\xc3a\xed\xa0\x80"]
    rules = ("a*", "-"), (r"\b", "|"), ("(b)", r"\2"), ("(b)", r"x\q"), ("([[:punct:]])", r" \1\\"), (r"[\s,]+", r"<\0>"), ("b", "")
    return [tf.strings.regex_replace(texts, *rule, every) for rule in rules for every in (True, False)]


def case_regex_lookahead_raises(tf, tmp):
    return tf.strings.regex_full_match("a", "(?=a)a")


def case_unicode_offsets_of_bad_bytes(tf, tmp):
    decode = tf.strings.unicode_decode_with_offsets
    return [decode(b"\xff\x80a\xe2\x82b\x01", "UTF-8", errors, 63, True) for errors in ("replace", "ignore")], decode(b"\0a\xd8\x3d\xde\x00\xd8\x3d\0a", "UTF-16"), decode(b"\xff\xfea\0b\0", "UTF-16")


def case_unicode_strict_raises(tf, tmp):
    return tf.strings.unicode_split(b"a\xff", "UTF-8", "strict")


def case_unicode_encodings(tf, tmp):
    codes = [[97, 0xD800], [128512, -1]]
    return tf.strings.unicode_encode(codes, "UTF-16-BE"), tf.strings.unicode_encode(codes, "UTF-8", "ignore"), tf.strings.unicode_transcode(b"\xe9", "latin1", "UTF-32-BE"), tf.strings.unicode_script([97, 32, 21335, 0x3B1, -1, 0xE000])


def case_case_of_utf8(tf, tmp):
    return tf.strings.lower(["İΣAΣ", b"\xffA"], "utf-8"), tf.strings.upper(["ßŉ", b"a\0b"], "utf-8")


def case_format(tf, tmp):
    values = np.arange(60).reshape(5, 3, 4), tf.constant(['a"\n']), [1 / 3, 1e10], np.float16([1.1]), tf.zeros([2, 0]), deep(tf)
    return [tf.strings.format("{}", [value], summarize=n) for value in values for n in (1, -1)]


def case_vocabulary_line_ends_and_columns(tf, tmp):
    lines = vocabulary(tf, tmp, b"a\rb\nc\r\n", value_index_offset=5).lookup(tf.constant(["a\rb", "c", "ab"]))
    return lines, vocabulary(tf, tmp, b"x,7\ny,8\nz,9", tf.string, 0, tf.int64, 1, 2, ",").lookup(tf.constant(["y", "z"]))


def case_vocabulary_with_an_empty_line_raises(tf, tmp):
    return vocabulary(tf, tmp, b"a\n\nb\n")


def case_vocabulary_of_an_empty_file_raises(tf, tmp):
    return vocabulary(tf, tmp, b"")


def case_vocabulary_with_a_repeated_word_raises(tf, tmp):
    return vocabulary(tf, tmp, b"a\na\n")


def case_vocabulary_shorter_than_declared_raises(tf, tmp):
    return vocabulary(tf, tmp, b"a\nb\n", vocab_size=3)


def case_table_keys_of_another_dtype_raises(tf, tmp):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([1]), [2]), 0).lookup(tf.constant([1]))


def case_vocabulary_table_of_ints(tf, tmp):
    entries = tf.lookup.KeyValueTensorInitializer(np.int64([[7, 7, -1]]), np.int64([[0, 0, 1]]))
    table = tf.lookup.StaticVocabularyTable(entries, 50, tf.int32)
    return table.lookup(tf.SparseTensor([[0], [2], [3]], [7, 8, -9], [5])), table.size(), tf.lookup.StaticVocabularyTable(None, 50).lookup(deep(tf))


def case_changing_tables(tf, tmp):
    vectors = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0, 0])
    vectors.insert(tf.constant(["a", "b", "a"]), [[1, 2], [3, 4], [5, 6]])
    vectors.remove(tf.constant(["b", "z"]))
    pairs = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, -1, [0, 0], [-1, -1])
    pairs.insert_or_assign([[1, 2], [0, 1]], [7, 8])
    return vectors.lookup(tf.constant(["a", "b"])), vectors.lookup(tf.constant(["b"]), tf.constant([[8.0, 9.0]])), vectors.export(), pairs.lookup(tf.constant([[0, 1], [2, 1]], tf.int64)), pairs.size()


def case_dense_table_empty_key_raises(tf, tmp):
    return tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$").lookup(tf.constant([""]))
