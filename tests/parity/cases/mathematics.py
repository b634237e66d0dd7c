"""Corners of arithmetic, reductions, tf.linalg, tf.nn and tf.signal, most of them found by scripts/differential."""

import numpy as np

NAN, INF = float("nan"), float("inf")


def noise(*shape):
    return np.random.RandomState(0).randint(-9, 10, shape).astype(np.float32) / 4


def parts(tf, z):
    return tf.math.real(z), tf.math.imag(z)


# Operators and elementwise functions


def case_numpy_and_python_operands_take_the_tensors_dtype(tf, tmp):
    small, half = tf.constant([1, 200], tf.uint8), tf.constant([1.0, 1000.0], tf.float16)
    return (
        small + 300, small < 300, 2 - small, np.float64([1.5, 2.5]) * small, np.int64(3) + small, half * 0.1, half == 1000.1,
        np.float64(2) ** tf.constant(0.5), [1, 2] / tf.constant(4.0), tf.constant(3, tf.int16) / 2, tf.constant(1.0) + True,
    )


def case_a_product_with_booleans_is_boolean(tf, tmp):
    mask = tf.constant([True, True, False])
    return mask * 255, mask * 0.5, tf.constant([2.0, 0.5, 3.0]) * mask, mask * mask, mask == np.int64(2), mask & True


def case_shapes_that_do_not_broadcast_are_unequal(tf, tmp):
    return tf.ones([2]) == tf.ones([3]), tf.ones([2]) != tf.ones([3]), tf.ones([2]) == None  # noqa: E711


def case_equal_of_shapes_that_do_not_broadcast_raises(tf, tmp):
    return tf.equal(tf.ones([2]), tf.ones([3]))


def case_division_corners(tf, tmp):
    x, lowest = tf.constant([7, -7]), tf.constant([-(2**63)], tf.int64)
    return (
        tf.constant(1.0) // 0.1, tf.constant([-1.0, 1.0]) % INF, lowest // -1, lowest % -1, tf.truncatediv(x, 2), tf.truncatemod(x, -4),
        tf.math.divide_no_nan(x, [0, 2]), tf.math.xdivy(0.0, 0.0), tf.math.xlogy(0.0, NAN), tf.math.multiply_no_nan(INF, 0.0),
    )


def case_integer_division_by_zero_raises(tf, tmp):
    return tf.constant([1, 2]) // [1, 0]


def case_negative_integer_power_raises(tf, tmp):
    return tf.constant(2) ** -1


def case_mixed_dtypes_raises(tf, tmp):
    return tf.maximum(tf.constant(1), tf.constant(1, tf.int64))


def case_float_for_an_integer_raises(tf, tmp):
    return tf.multiply(tf.constant(1), 0.5)


def case_root_of_an_integer_raises(tf, tmp):
    return tf.sqrt(4)


def case_wide_unsigned(tf, tmp):
    results = []
    for dtype in (np.uint16, np.uint32, np.uint64):
        top = np.iinfo(dtype).max
        x = tf.constant(np.array([top, 3, top // 2 + 1], dtype))
        results.append((
            x + 1, x * x, x // 3, x % 7, x > 3, tf.maximum(x, 5), tf.reduce_max(x), tf.reduce_sum(x), tf.reduce_mean(x), tf.argmax(x),
            tf.cumsum(x), tf.bitwise.right_shift(x, 1), tf.bitwise.left_shift(x, 99), tf.bitwise.invert(x),
        ))
    return results


def case_special_values(tf, tmp):
    x = [NAN, -INF, 0.0, 2.0]
    return (
        tf.sign(x), tf.maximum(x, 1.0), tf.clip_by_value(x, 1, -1), tf.argmax(x), tf.argmin(x), tf.math.digamma([0.0, 1.0]),
        tf.math.zeta([2.0, 2.5, 3.0], -5.0), tf.math.polygamma([0.0, 2.0, 0.5], 1.5), tf.math.igamma([0.0, 2.0], 1.0),
        tf.math.erfcinv(0.3), tf.math.lbeta([[1.0, 2.5]]), tf.math.bessel_i1e(2.0), tf.math.angle([-1.0, 1.0]),
    )


def case_functions_that_keep_zero_take_sparse_tensors(tf, tmp):
    sparse = tf.SparseTensor([[1]], [0.25], [3])
    return [function(sparse) for function in (tf.abs, tf.sqrt, tf.sin, tf.atanh, tf.math.erf)]


def case_sums_of_lists(tf, tmp):
    x = tf.constant(noise(2, 3))
    return tf.add_n(x), tf.math.accumulate_n([x, x]), tf.math.polyval([2.0, 0.0, 1.0], x), tf.scalar_mul(2, x)


# Reductions and counts


def case_axis_named_twice_raises(tf, tmp):
    return tf.reduce_sum(tf.ones([2, 2]), [1, -1])


def case_reductions_of_ragged_rows(tf, tmp):
    rows = tf.ragged.constant([[3.0, 1.0, 4.0], [], [5.0, 9.0]])
    reductions = tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.math.reduce_std
    return (
        [[reduce(rows, axis) for axis in (None, 0, 1)] for reduce in reductions], tf.reduce_mean(tf.cast(rows, tf.int32), 1),
        tf.reduce_any(rows > 4, 1), tf.reduce_all(tf.cast(rows, tf.int32), 1), tf.nn.softmax(rows),
        tf.cumsum(rows, 0), tf.cumsum(rows, 1, exclusive=True, reverse=True), tf.math.unsorted_segment_mean(rows, [1, 0, 1], 2),
    )


def case_reductions_of_nested_ragged_rows(tf, tmp):
    nested = tf.ragged.constant([[[1, 2], [], [3]], [], [[4, 5, 6]]])
    vectors = tf.ragged.constant([[[1, 2], [3, 4]], [[5, 6]]], ragged_rank=1)
    return [
        [tf.reduce_sum(rows, axis, keepdims) for axis in (None, 0, 1, 2, [0, 2]) for keepdims in (False, True)] + [tf.cumsum(rows, 1)]
        for rows in (nested, vectors)
    ]


def case_norms(tf, tmp):
    x = noise(2, 3)
    z = tf.complex(x, x[::-1])
    return (
        [tf.norm(x, order, (0, 1)) for order in (1, 2, INF, "fro")], tf.norm(x, 3, 1), tf.norm(z, 1), parts(tf, tf.norm(z)),
        parts(tf, tf.linalg.normalize(z, 3)[1]), tf.clip_by_norm(x, 2, [1]), tf.clip_by_global_norm([x, None], 1),
        tf.math.reduce_euclidean_norm([3, 5]), parts(tf, tf.reduce_mean(z[:0])), tf.math.cumulative_logsumexp(x, 1, True),
    )


def case_segments_without_rows(tf, tmp):
    hows, data = ("sum", "prod", "mean", "max", "min"), [-3.0, 5.0, 2.0]
    return (
        [getattr(tf.math, f"segment_{how}")(data, [0, 0, 2]) for how in hows], tf.math.segment_mean([-3, -4], [0, 0]),
        [getattr(tf.math, f"unsorted_segment_{how}")(data, [2, -1, 2], 3) for how in (*hows, "sqrt_n")],
    )


def case_unsorted_ids_for_a_sorted_segment_raises(tf, tmp):
    return tf.math.segment_sum([1, 2], [1, 0])


def case_counts(tf, tmp):
    bincount, rows = tf.math.bincount, [[1, 1], [0, 3]]
    return (
        bincount(rows, axis=-1), bincount(rows, maxlength=2, binary_output=True), bincount([1.0, 2.0], [0.5, 2.0]), bincount([]),
        bincount(tf.ragged.constant([[2], [], [0, 0]]), axis=-1), tf.math.confusion_matrix([1, 2, 1], [0, 2, 0], 3, [1, 2, 3]),
        tf.math.count_nonzero(["", "a"]), tf.math.zero_fraction([0, 1]), tf.math.in_top_k([0, 5], [[1.0, 1.0], [2.0, 1.0]], 1),
        tf.math.invert_permutation([2, 0, 1]), tf.math.is_strictly_increasing([[1, 2], [2, 3]]), tf.math.top_k([1, 2, 2, 1], 3),
    )


# Matrices


def case_bands_of_diagonals(tf, tmp):
    x, linalg = noise(3, 4), tf.linalg
    packed = [linalg.diag_part(x, k=(-1, 2), padding_value=9, align=align) for align in ("RIGHT_LEFT", "LEFT_RIGHT")]
    return (
        packed, linalg.set_diag(x * 0, packed[0], k=(-1, 2)), linalg.diag([1, 2], k=1), linalg.diag([1, 2], k=-1, num_cols=4, padding_value=7),
        linalg.tensor_diag_part(linalg.tensor_diag(x[:2, :2])), linalg.trace(x), linalg.band_part(x > 0, 0, 1),
    )


def case_linear_systems(tf, tmp):
    linalg, rhs = tf.linalg, noise(3, 2)
    a = noise(3, 3) / 4 + 2 * np.eye(3, dtype=np.float32)
    gram = a @ a.T
    return (
        linalg.det(a), linalg.slogdet(-a), linalg.inv(a, adjoint=True), linalg.solve(a, rhs), linalg.triangular_solve(a, rhs, False, True),
        linalg.cholesky_solve(linalg.cholesky(gram), rhs), linalg.logdet(gram), linalg.lstsq(rhs, a, 0.5), linalg.pinv(rhs),
        linalg.matrix_rank(rhs), linalg.qr(rhs), [abs(part) for part in (*linalg.svd(rhs), *linalg.eigh(gram))], linalg.expm(a / 4),
        linalg.cross(a[0], a[1]), linalg.matvec(a, a[0], transpose_a=True),
    )


def case_inverse_of_a_singular_matrix_raises(tf, tmp):
    return tf.linalg.inv(tf.zeros([2, 2]))


def case_matmul_of_vectors_raises(tf, tmp):
    return tf.matmul([1.0], [1.0])


# Filters


def case_convolutions(tf, tmp):
    x, filters, nn = noise(1, 5, 4, 2), noise(2, 3, 2, 2), tf.nn
    return (
        nn.conv2d(x, filters, [2, 3], "SAME"), nn.conv2d(x, filters, 2, [[0, 0], [1, 0], [0, 2], [0, 0]]), nn.atrous_conv2d(x, filters, 2, "SAME"),
        nn.conv2d(x, noise(6, 1, 2, 1), 1, "VALID"), nn.conv1d(x[0], filters[0], 3, "SAME"), nn.depthwise_conv2d(x, filters, [1, 2, 2, 1], "VALID"),
        nn.separable_conv2d(x, filters, noise(1, 1, 4, 1), [1, 1, 1, 1], "VALID"), nn.conv2d_transpose(x[:, :2, :2], filters, [1, 3, 4, 2], 2),
    )


def case_windows_that_skip_entries_are_centred_only_in_volumes(tf, tmp):
    x, nn = noise(1, 3, 4, 5, 1), tf.nn
    return (
        nn.conv3d(x, noise(1, 1, 1, 1, 1), [1, 3, 4, 3, 1], "SAME"), nn.avg_pool3d(x, 1, 4, "SAME"), nn.max_pool3d(x, 1, 4, "SAME"),
        nn.conv2d(x[0], noise(1, 1, 1, 1), 4, "SAME"), nn.moments(x[:, :1, :2, 0], []),
    )


def case_filter_for_other_channels_raises(tf, tmp):
    return tf.nn.conv2d(noise(1, 3, 3, 3), noise(1, 1, 2, 1), 1, "SAME")


def case_pooling_and_morphology(tf, tmp):
    x, nn, ones = noise(1, 5, 4, 2), tf.nn, [1, 1, 1, 1]
    return (
        nn.avg_pool2d(x, 3, 2, "SAME"), nn.max_pool2d(x - 9, [2, 3], 3, "SAME"), nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
        nn.max_pool2d(np.full_like(x, -INF), 4, 4, "VALID"), nn.pool(x, [2, 2], "AVG", dilations=[3, 2]),
        nn.dilation2d(x, noise(2, 3, 2), [1, 2, 2, 1], "SAME", "NHWC", ones), nn.erosion2d(x, noise(2, 2, 2), ones, "VALID", "NHWC", [1, 2, 2, 1]),
    )


def case_layers(tf, tmp):
    x, nn = noise(2, 3), tf.nn
    return (
        [function(x) for function in (nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.gelu, nn.silu, nn.crelu, nn.log_softmax, nn.l2_loss)],
        nn.weighted_moments(x, [1], [1.0, 2.0, 0.0]), nn.batch_normalization(x, 1.0, 2.0, None, x[0], 0.1), nn.lrn(x[None, None], 1),
        nn.embedding_lookup([x, x + 1], [3, 0], max_norm=2), nn.bias_add(x[..., None], [1, 2, 3], "NCW"), nn.depth_to_space(noise(1, 1, 2, 8), 2),
    )


# Sound


def case_windows(tf, tmp):
    signal = tf.signal
    return (
        signal.hann_window(1), signal.hamming_window(5), signal.kaiser_window(5, 3.0), signal.kaiser_bessel_derived_window(6), signal.vorbis_window(4),
        signal.inverse_stft_window_fn(3)(7, tf.float32), signal.inverse_stft_window_fn(4)(4, tf.float32),
    )


def case_transforms(tf, tmp):
    x, signal = noise(2, 5), tf.signal
    return (
        [signal.dct(x[0], kind, norm=norm) for kind in (2, 3, 4) for norm in (None, "ortho")], signal.idct(x[0], 1, 4),
        parts(tf, signal.rfft2d(x, [3, 4])), signal.irfft(signal.rfft(x), [5]), parts(tf, signal.ifft(tf.complex(x[0], x[1]))), signal.fftshift(x),
    )


def case_lapped_transforms(tf, tmp):
    x, signal = noise(14), tf.signal
    return (
        signal.inverse_stft(signal.stft(x, 6, 2), 6, 2, window_fn=signal.inverse_stft_window_fn(2)), signal.mdct(x, 8, pad_end=True),
        signal.inverse_mdct(noise(2, 4), None, "ortho"), signal.overlap_and_add([[1, 2], [3, 4]], 3), tf.abs(signal.stft(x[:3], 8, 4)),
    )


def case_wav_rounds_halves_outwards(tf, tmp):
    data = tf.audio.encode_wav(np.float32([[0.5], [1.5], [-2.5]]) / 32768, 8000)
    return data, tf.audio.decode_wav(data, desired_channels=2)


def case_wav_cut_short_raises(tf, tmp):
    return tf.audio.decode_wav(tf.audio.encode_wav(tf.zeros([4, 1]), 8000).numpy()[:-1])


def case_spectrogram_specs(tf, tmp):
    files = tf.data.Dataset.from_tensors(tf.audio.encode_wav(tf.zeros([600, 1]), 8000))

    def spectrogram(samples):
        return files.map(lambda data: tf.abs(tf.signal.stft(tf.audio.decode_wav(data, 1, samples).audio[:, 0], 255, 128)))

    return [spectrogram(samples).element_spec.shape.as_list() for samples in (-1, 1000)]


def case_top_k_specs(tf, tmp):
    scores = tf.data.Dataset.range(100, 102).map(tf.range)
    return [spec.shape.as_list() for spec in scores.map(lambda x: tuple(tf.math.top_k(x, 100))).element_spec]


def case_bincount_specs(tf, tmp):
    rows = tf.data.Dataset.from_tensors([1, 2])
    return rows.map(tf.math.bincount).element_spec.shape.as_list(), rows.map(lambda x: tf.math.segment_sum(x, x)).element_spec.shape.as_list()
