"""Corners of ragged and sparse tensors, and tf.sets."""

import numpy as np


def rows(tf):
    return tf.ragged.constant([[1, 2, 3], [], [4]])


def deep(tf):
    return tf.ragged.constant([[[1], [2, 3]], [], [[], [4, 5, 6], [7]]])


def pairs(tf):
    return tf.ragged.constant([[[1, 2], [3, 4]], [], [[5, 6]]], ragged_rank=1)


def uniform(tf):
    return tf.RaggedTensor.from_uniform_row_length(tf.ragged.range([1, 2, 0, 1, 2, 1]), 2)


def matrix(tf):
    return tf.SparseTensor([[0, 1], [0, 2], [2, 0]], [1, -2, 3], [3, 4])


def case_constant_dtypes_and_shapes(tf, tmp):
    constant = tf.ragged.constant
    return constant([np.arange(2), np.arange(1)]), constant([np.float64([1])]), constant([[], [[]]]), constant([], ragged_rank=2), constant([1, 2], inner_shape=(2,)), constant([[[1, 2]], []], inner_shape=(2,))


def case_constant_of_uneven_depth_raises(tf, tmp):
    return tf.ragged.constant([[1], 2])


def case_splits_that_fall_raises(tf, tmp):
    return tf.RaggedTensor.from_row_splits([1, 2, 3], [0, 2, 1, 3])


def case_too_few_row_ids_raises(tf, tmp):
    return tf.RaggedTensor.from_value_rowids([1, 2, 3], [0, 1])


def case_from_tensor_nested(tf, tmp):
    cube, of = np.arange(12).reshape(3, 2, 2) % 3, tf.RaggedTensor.from_tensor
    return of(cube, ([2, 0, 1], [1, 2, 0])), of(cube, padding=0, ragged_rank=2), of(cube, padding=[1, 2]), of(cube, [1, -1, 9]), of([["a", ""], ["", ""]], padding="")


def case_from_sparse_with_gaps_raises(tf, tmp):
    return tf.RaggedTensor.from_sparse(matrix(tf))


def case_to_tensor_shapes(tf, tmp):
    return deep(tf).to_tensor(9, shape=[4, 1, None]), pairs(tf).to_tensor([8, 9]), rows(tf).to_tensor(shape=tf.constant([-1, 2])), pairs(tf).to_sparse()


def case_sizes(tf, tmp):
    return [(x.row_lengths(2), x.bounding_shape(), x.merge_dims(1, 2), x.merge_dims(0, -1), x.shape.as_list(), x.nested_value_rowids()) for x in (deep(tf), pairs(tf), uniform(tf))]


def case_indexing(tf, tmp):
    x = deep(tf)
    return x[::-1], x[2, 1], x[:, -2:], x[..., ::-2], x[None], x[:, None, :1], pairs(tf)[:, :, 0], uniform(tf)[:, -1], x[tf.constant(2), 1:, :1], list(rows(tf))


def case_row_out_of_range_raises(tf, tmp):
    return rows(tf)[3]


def case_index_along_a_ragged_axis_raises(tf, tmp):
    return rows(tf)[:, 0]


def case_broadcasting(tf, tmp):
    return rows(tf) + [[10], [20], [30]], pairs(tf) * [1, -1], tf.constant([[[7]], [[8]]]) - rows(tf), deep(tf) > tf.constant([[[1]], [[0]], [[5]]])


def case_broadcasting_different_rows_raises(tf, tmp):
    return rows(tf) + tf.ragged.constant([[1], [2], [3, 4]])


def case_joining(tf, tmp):
    stack = tf.ragged.stack
    return [stack([deep(tf), pairs(tf)], axis) for axis in (0, 1)], tf.concat([pairs(tf), pairs(tf)], -1), stack([rows(tf), rows(tf)], 2), stack([[1], [2, 3]])


def case_gathering(tf, tmp):
    full = tf.ragged.constant([[1, 2], [3], [4, 5, 6]])
    picked = tf.gather(uniform(tf), [[0], [2]])
    return picked, picked.shape.as_list(), tf.gather(full, [0, 0], axis=1), tf.gather(full, tf.ragged.constant([[1, 0], [], [2]]), batch_dims=1), tf.gather_nd(full, [[[2, 1]]]), tf.gather_nd(full, [0]), tf.gather_nd(deep(tf), [2, 1])


def case_moving(tf, tmp):
    return tf.tile(deep(tf), [1, 2, 2]), tf.reverse(pairs(tf), [1, 2]), tf.where(rows(tf) > 2, rows(tf), 0), tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [False, False]])


def case_partitions(tf, tmp):
    stack = tf.ragged.stack_dynamic_partitions
    return stack([1, 2, 3], [2, 0, 2], 3), stack([1, 2], 1, 2), stack(deep(tf), [1, 1, 0], 2), tf.ragged.row_splits_to_segment_ids(np.int32([0, 2, 2, 3]))


def case_crosses(tf, tmp):
    words, ids = tf.ragged.constant([["a", "b"], [], ["c"]]), tf.constant([[1, 2], [3, 4], [-5, 6]], tf.int64)
    return tf.ragged.cross([ids, words]), tf.ragged.cross_hashed([ids, words]), tf.sparse.cross([ids, words.to_sparse()], separator="+"), tf.sparse.cross_hashed([ids, matrix(tf)], 100, 7)


def case_sparse_shaping(tf, tmp):
    x, sparse = matrix(tf), tf.sparse
    return sparse.transpose(x), sparse.slice(x, [0, 1], [2, 9]), sparse.split(x, 3, 1), sparse.reset_shape(x), sparse.fill_empty_rows(x, 9), sparse.retain(x, [True, False, True]), sparse.concat(0, [x, sparse.eye(2, dtype=tf.int32)], True)


def case_sparse_arithmetic(tf, tmp):
    x, sparse = matrix(tf), tf.sparse
    other = tf.SparseTensor([[0, 1], [1, 0]], [-1, 5], [3, 4])
    return (
        sparse.add(x, other, 1), sparse.add(tf.ones([3, 4], tf.int32), x), sparse.maximum(x, other), x * [1, 2, 3, 4], x / 2, sparse.reduce_max(x, 0),
        sparse.reduce_sum(x, 1, True, True), sparse.softmax(x.with_values([1.0, 2.0, 3.0])), sparse.sparse_dense_matmul(x, tf.ones([3, 2], tf.int32), True),
        sparse.segment_sqrt_n([[1.0], [3.0]], [0, 1, 1], [0, 0, 2], 4),
    )


def case_sparse_bincount(tf, tmp):
    count = tf.sparse.bincount
    return count([1, 1, 4]), count(np.int64([[1, 1], [0, 5]]), axis=-1, maxlength=3), count(rows(tf), axis=-1, minlength=9, binary_output=True), count([1, 1], [0.5, 2.0])


def case_sparse_out_of_order_raises(tf, tmp):
    return tf.sparse.to_dense(tf.SparseTensor([[1], [0]], [1, 2], [2]))


def case_sparse_repeats_unchecked(tf, tmp):
    return tf.sparse.to_dense(tf.SparseTensor([[1], [0], [1]], [1, 2, 3], [3]), validate_indices=False)


def case_sets(tf, tmp):
    dense, words = tf.constant([[3, 1, 1], [5, 6, 7], [2, 0, 3]]), tf.constant([["b", "a", "b"]])
    return tf.sets.union(dense, matrix(tf)), tf.sets.intersection(dense, matrix(tf)), tf.sets.difference(dense, matrix(tf), False), tf.sets.union(words, [[""]]), tf.sets.size(matrix(tf))
