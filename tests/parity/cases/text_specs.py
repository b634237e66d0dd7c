"""What element_spec says after string, lookup, ragged and sparse functions."""


def specs(tf, ds, *functions):
    def outline(spec):
        return type(spec).__name__, spec.shape.as_list(), spec.dtype.name

    return [tf.nest.map_structure(outline, ds.map(function).element_spec) for function in functions]


def lines(tf):
    return tf.data.Dataset.from_tensor_slices(["1 2 3 4 5 6", "7 8 9 1 2 3 4"])


def case_of_one_string(tf, tmp):
    text = tf.strings
    table = tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(["1"], tf.constant([0], tf.int64)), 2)
    return specs(
        tf, lines(tf), text.split, text.bytes_split, text.length, text.lower, lambda s: text.to_number(text.split(s)), lambda s: text.to_number(text.split(s)[5], tf.int32),
        lambda s: table.lookup(text.split(s)), lambda s: text.unicode_decode_with_offsets(s, "UTF-8"), lambda s: text.substr(s, 8, 2), lambda s: text.ngrams(text.split(s), 4),
        lambda s: text.reduce_join(text.split(s)), lambda s: text.unicode_encode(text.unicode_decode(s, "UTF-8"), "UTF-8"), lambda s: text.regex_full_match(s, "1.*"),
        lambda s: text.to_hash_bucket_fast([s, s], 9), lambda s: text.format("{}", s),
    )


def case_of_batches(tf, tmp):
    split = tf.strings.split
    functions = (
        split, lambda s: split(s).to_tensor(), lambda s: split(s).to_tensor(shape=[None, 4]), lambda s: split(s)[:, :2], lambda s: split(s).flat_values, lambda s: split(s).row_lengths(),
        lambda s: tf.strings.bytes_split(split(s)), lambda s: tf.strings.to_number(split(s)), lambda s: tf.strings.reduce_join(split(s), -1), lambda s: tf.strings.ngrams(split(s), 2),
        lambda s: split(s).to_sparse(), lambda s: tf.sparse.to_dense(split(s).to_sparse()), lambda s: tf.ragged.boolean_mask(split(s), split(s) != "1"), lambda s: split(s)[0],
        lambda s: split(s)[:, :2].to_tensor(), lambda s: tf.strings.unicode_split(s, "UTF-8").to_tensor(),
    )
    return specs(tf, lines(tf).batch(2), *functions), specs(tf, lines(tf).batch(2, drop_remainder=True), functions[-1])


def case_of_factories(tf, tmp):
    ds, ragged = tf.data.Dataset.from_tensors(([[1, 0, 0], [2, 3, 0]], tf.constant([1, 2], tf.int64))), tf.RaggedTensor
    return specs(
        tf, ds, lambda x, n: ragged.from_tensor(x), lambda x, n: ragged.from_tensor(x, n), lambda x, n: ragged.from_tensor(x, padding=0), lambda x, n: ragged.from_tensor(x, padding=0).to_tensor(),
        lambda x, n: ragged.from_tensor(x, padding=0).flat_values, lambda x, n: ragged.from_row_lengths(x[0], n), lambda x, n: ragged.from_row_lengths(x[0], n).to_tensor(), lambda x, n: tf.ragged.range(n),
        lambda x, n: ragged.from_value_rowids(x, n), lambda x, n: tf.sparse.from_dense(x), lambda x, n: tf.sparse.from_dense(x).values, lambda x, n: tf.sparse.to_dense(tf.sparse.from_dense(x)),
        lambda x, n: tf.sparse.to_indicator(tf.sparse.from_dense(x), 5), lambda x, n: tf.sets.union(x, x).values,
    )
