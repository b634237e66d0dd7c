"""tf.compat.v1, where it differs from today's names."""

import numpy as np

X = np.arange(6, dtype=np.float32).reshape(2, 3)
PICTURES = np.arange(2 * 6 * 8, dtype=np.float32).reshape(2, 6, 8, 1) % 11


def in_map(tf, function):
    return tf.data.Dataset.range(1).map(lambda _: function())


def case_reductions(tf, tmp):
    v1 = tf.compat.v1
    return [
        v1.reduce_sum(X, reduction_indices=[1], keep_dims=True), v1.math.reduce_max(X, 0, True), v1.reduce_mean(input_tensor=X), v1.reduce_any(X > 4, None, None, "n", 1),
        v1.argmax(X, dimension=1), v1.argmin(X, 1, "n", None, tf.int32), v1.arg_max(X, 0), v1.count_nonzero(X, reduction_indices=1, keep_dims=True),
        v1.norm(X, axis=1, keep_dims=True), v1.nn.softmax(X, dim=0), v1.nn.moments(X, [0], keep_dims=True)[1], v1.nn.in_top_k(X, [2, 0], 1),
        v1.confusion_matrix([0, 1], [1, 1], 2, tf.float32, None, [0.5, 2.0]),
    ]


def case_both_spellings_raises(tf, tmp):
    return tf.compat.v1.reduce_sum(X, axis=0, reduction_indices=0)


def case_arrays(tf, tmp):
    v1 = tf.compat.v1
    return [
        v1.expand_dims(X, dim=1), v1.squeeze(X[None], squeeze_dims=[0]), v1.gather(X, [1], None, "n", 1), v1.pad(X, [[0, 1], [0, 0]], "CONSTANT", "n", 7),
        v1.shape(X, "n", tf.int64), v1.size(X, "n", tf.int64), v1.transpose(X, [1, 0], "n"), v1.boolean_mask(X, [True, False, True], "n", 1),
        v1.zeros_like(X, optimize=False), v1.reverse_sequence(X, [2, 3], seq_dim=1, batch_dim=0), v1.batch_gather(X, [[2], [0]]),
        v1.convert_to_tensor(1, preferred_dtype=tf.float32), v1.constant(2, shape=[2]), v1.to_int64(X), v1.to_double(1), v1.matrix_band_part(X, 0, -1), v1.diag([1, 2]),
        v1.batch_to_space(v1.space_to_batch(PICTURES[:1, :2, :2], [[0, 0], [1, 1]], 2), [[0, 0], [0, 1]], 2),
    ]


def case_verify_shape_raises(tf, tmp):
    return in_map(tf, lambda: tf.compat.v1.constant([1, 2], shape=[2, 1], verify_shape=True))


def case_div(tf, tmp):
    return tf.compat.v1.div([7, -7], 2), tf.compat.v1.div(7.0, 2), tf.compat.v1.floor_div(7.0, 2.0)


def case_where(tf, tmp):
    where = tf.compat.v1.where
    square = X[:, :2]
    return where([True, False], square, -square), where(X > 2, X, -X), where(True, X, -X), where(X > 3), where([False, True], [["a"], ["b"]], [["c"], ["d"]])


def case_where_in_a_parallel_map(tf, tmp):
    rows = tf.data.Dataset.from_tensor_slices(np.arange(12).reshape(3, 2, 2) % 5)
    return rows.map(lambda x: tf.compat.v1.where(x[:, 0] > 1, x, -x), num_parallel_calls=2).batch(3)


def case_where_does_not_broadcast_raises(tf, tmp):
    return tf.compat.v1.where(X > 2, X, 0.0)


def case_where_with_a_condition_for_columns_raises(tf, tmp):
    return tf.compat.v1.where([True, False, True], X, X)


def case_setdiff1d(tf, tmp):
    return tuple(tf.compat.v1.setdiff1d([3, 1, 3, 2], [1])), tuple(tf.compat.v1.setdiff1d(["a", "b"], ["a"], tf.int64))


def case_sparse(tf, tmp):
    v1 = tf.compat.v1
    ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], tf.constant([3, 1, 0], tf.int64), [2, 2])
    values = tf.SparseTensor(ids.indices, [0.5, 1.5, 2.5], [2, 2])
    return [
        v1.sparse_to_dense([[0, 1], [1, 2]], [2, 3], 1.0, -1.0), v1.sparse_to_dense([1, 3], [4], [5, 6]), v1.sparse_to_dense(2, [3], True, False),
        v1.sparse_merge(ids, values, 4), v1.sparse_merge([ids, ids], values, [4, 5]), v1.sparse_reduce_sum(values, reduction_axes=1, keep_dims=True), v1.sparse_reduce_max_sparse(values, 0),
        v1.sparse_concat(1, [ids, ids]), v1.sparse_split(sp_input=ids, num_split=2, axis=0), v1.sparse_tensor_to_dense(ids, -1), v1.sparse_add(values, values, thresh=2.0),
    ]


def case_strings(tf, tmp):
    v1 = tf.compat.v1
    return [
        v1.string_split(["a b,c", ""], ", "), v1.strings.split(["a b"]), v1.reduce_join([["a", "b"]], reduction_indices=1, separator="-", keep_dims=True),
        v1.string_to_number(string_tensor="3", out_type=tf.int32), v1.substr("héllo", 1, 2, "n", "UTF8_CHAR"), v1.strings.length("é", "n", "UTF8_CHAR"),
        v1.string_to_hash_bucket(["a"], 9), v1.decode_raw(bytes=b"ab", out_type=tf.uint8), v1.decode_csv("1,x", [[0], [5]], ",", True, "n", "x"),
    ]


def case_control_flow(tf, tmp):
    v1 = tf.compat.v1
    return in_map(tf, lambda: (
        v1.cond(tf.constant(True), lambda: (tf.constant(1),), lambda: (tf.constant(2),)), v1.cond(tf.constant(False), fn1=lambda: (tf.constant(1),), fn2=lambda: (tf.constant(2),), strict=True),
        v1.while_loop(lambda i: i < 3, lambda i: (i + 2,), (tf.constant(0),)), v1.while_loop(lambda i: i < 9, lambda i: (i + 2,), (tf.constant(0),), maximum_iterations=2, return_same_structure=True),
        v1.py_func(np.negative, [X], tf.float32), v1.placeholder_with_default(X, [None, 3]),
    ))


def case_control_flow_outside_a_map(tf, tmp):
    v1, one = tf.compat.v1, tf.constant(1)
    return v1.cond(one > 0, lambda: [one], lambda: [-one]), v1.while_loop(lambda i: i < 3, lambda i: (i + 2,), (one,)), v1.while_loop(lambda i: i < 3, lambda i: i + 2, [one])


def case_assertion_with_data_raises(tf, tmp):
    return tf.compat.v1.assert_less(X, 3.0, [X, "too large"])


def case_filters(tf, tmp):
    nn, small, kernel = tf.compat.v1.nn, PICTURES[:1, :4, :4], np.ones((2, 2, 1, 1), np.float32)
    return [
        nn.conv2d(small, filter=kernel, strides=[1, 2, 2, 1], padding="VALID", use_cudnn_on_gpu=False), nn.depthwise_conv2d(small, kernel, [1, 1, 1, 1], "VALID", [2, 2]),
        nn.max_pool(value=small, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME"), nn.pool(small, [3, 3], "AVG", "VALID"), nn.convolution(small, kernel, "VALID", [2, 2]),
        nn.dilation2d(small, kernel[..., 0], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"), nn.erosion2d(small, kernel[..., 0], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"),
        nn.conv1d(small[0], kernel[0], 2, "VALID"), nn.dropout(X, 1.0), nn.embedding_lookup(X, [1]),
    ]


def case_pictures(tf, tmp):
    image = tf.compat.v1.image
    return [
        image.resize_images(PICTURES, [2, 3]), image.crop_and_resize(PICTURES, [[0.0, 0.0, 1.0, 1.0]], box_ind=[1], crop_size=[2, 2]),
        tf.compat.v1.extract_image_patches(PICTURES[:1], ksizes=[1, 2, 2, 1], strides=[1, 4, 4, 1], rates=[1, 1, 1, 1], padding="VALID"),
        image.draw_bounding_boxes(PICTURES[:1, :3, :3], [[[0.0, 0.0, 1.0, 1.0]]]), image.extract_glimpse(PICTURES, [2, 3], [[0.0, 0.1], [-0.3, 0.4]]),
        image.extract_glimpse(PICTURES, [2, 3], [[0.5, 0.5], [0.3, 0.7]], centered=False), image.extract_glimpse(PICTURES, [3, 2], [[1.0, -2.0], [0.0, 3.0]], normalized=False),
        image.extract_glimpse(PICTURES, [3, 3], [[2.0, 2.0], [4.0, 5.0]], False, False),
    ]


def case_draws(tf, tmp):
    v1 = tf.compat.v1
    return v1.multinomial([[0.0, -1e9]], 2, output_dtype=tf.int32), v1.random_poisson([0.0], [2]), v1.random_uniform([1], 3, 4, tf.int64), v1.random_crop(X, [2, 3])


def case_files(tf, tmp):
    v1, folder = tf.compat.v1, str(tmp / "a" / "b")
    v1.gfile.MakeDirs(dirname=folder)
    options = v1.python_io.TFRecordOptions(v1.python_io.TFRecordCompressionType.GZIP)
    with v1.python_io.TFRecordWriter(folder + "/x", options) as writer:
        writer.write(b"one")
    v1.gfile.Copy(oldpath=folder + "/x", newpath=folder + "/y")
    v1.gfile.Remove(filename=folder + "/x")
    walked = [files for _, _, files in v1.gfile.Walk(str(tmp), in_order=False)]
    return list(v1.python_io.tf_record_iterator(folder + "/y", options)), v1.gfile.ListDirectory(folder), v1.gfile.IsDirectory(folder), walked


def case_text_helpers(tf, tmp):
    compat = tf.compat
    return compat.as_bytes("é"), compat.as_bytes(bytearray(b"a")), compat.as_str(b"\xc3\xa9"), compat.as_text(b"\xe9", "latin-1"), compat.as_str_any(3), compat.path_to_str(tmp) == str(tmp)


def case_as_bytes_of_a_number_raises(tf, tmp):
    return tf.compat.as_bytes(3)


def case_uneven_global_batch_raises(tf, tmp):
    return tf.distribute.InputContext(num_replicas_in_sync=3).get_per_replica_batch_size(8)


def case_projective_transforms(tf, tmp):
    transforms = [[0.875, 0.25, -1.25, -0.25, 1.125, 0.75, 0.0, 0.0], [1.0, 0.0, 0.25, 0.0, 1.0, -0.375, -0.25, 0.0]]
    pictures = PICTURES[:, :3, :4]
    return [
        tf.raw_ops.ImageProjectiveTransformV3(images=pictures.astype(dtype), transforms=transforms, output_shape=size, fill_value=7.0, interpolation=interpolation, fill_mode=mode)
        for dtype, size, interpolation, mode in (
            ("float32", [4, 5], "BILINEAR", "CONSTANT"), ("uint8", [2, 3], "NEAREST", "CONSTANT"), ("uint8", [3, 4], "BILINEAR", "CONSTANT"),
            ("float32", [3, 5], "BILINEAR", "REFLECT"), ("int32", [3, 4], "NEAREST", "WRAP"), ("float32", [3, 4], "NEAREST", "NEAREST"))
    ] + [tf.raw_ops.ImageProjectiveTransformV2(images=pictures, transforms=transforms[:1], output_shape=[2, 2], interpolation="BILINEAR")]


def case_split_of_no_strings(tf, tmp):
    return [tf.compat.v1.strings.split(tf.constant([], tf.string, shape)) for shape in ([0, 3, 2], [2, 0, 3], [0])]


def case_transposed_volume_with_skipping_windows(tf, tmp):
    return tf.compat.v2.nn.conv_transpose(X[0, 1:].reshape(1, 1, 2, 1, 1), np.ones((1, 1, 1, 1, 1), np.float32), [1, 1, 6, 1, 1], [1, 3, 1], "SAME")
