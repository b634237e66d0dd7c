"""keras.ops, keras.random and keras.backend: a line for each call, on the same few tensors."""

import numpy as np

F = np.float32([[0.5, -1.25, 2.5], [0.75, 0.0, -0.5]])
N = np.int32([[3, -1, 2], [0, 2, 5]])
U = np.uint8([[200, 1, 2], [0, 100, 7]])
P = np.random.RandomState(0).randint(0, 256, (4, 5, 3)).astype(np.uint8)
DTYPES = "bool uint8 int8 uint16 int32 uint32 int64 float16 float32 float64".split()

UNARY = """abs absolute arccos arccosh arcsin arcsinh arctan arctanh ceil conj conjugate copy cos cosh deg2rad erf erfc
erfinv exp exp2 expm1 floor imag isfinite isinf isnan lgamma log log10 log1p log2 logical_not nan_to_num negative rad2deg
ravel real reciprocal round rsqrt sign sin sinh sqrt square tan tanh trunc log_sigmoid relu relu6 selu sigmoid silu swish
softplus softsign elu gelu leaky_relu softmax log_softmax normalize all any logsumexp mean std sum var max min amax amin
argmax argmin cumsum cumprod prod count_nonzero sort argsort nonzero transpose flip rot90 tril triu diag diagonal diff norm
squeeze zeros_like ones_like shape size ndim dtype is_tensor array convert_to_tensor stop_gradient unstack""".split()
BINARY = """add arctan2 divide true_divide divide_no_nan equal floor_divide greater greater_equal isclose less less_equal
logical_and logical_or logical_xor maximum minimum mod multiply not_equal power subtract outer append""".split()

OPS = """
bitwise_and(i, u), bitwise_or(i, 9), bitwise_xor(u, u[0]), bitwise_not(u), bitwise_invert(i), left_shift(u, 1), right_shift(i, u % 2)
bitwise_left_shift(i, 2), bitwise_right_shift(u, 1), clip(f, -1, 1), clip(u, 2, 150), round(f, 1), round(i * 17, -1)
where(i, f, 0), where(f > 0, 1, 0.5), where(f > 0, u, i), where(i > 2), nan_to_num(f / 0.0, 1.0, 9.0, -9.0)
floor_divide(1.0, f * 0 + 0.1), floor_divide(i, -2), mod(u, 7), greater(u, 300), add(u, 100), multiply(u, 0.5), divide(u, 255)
mean(u, 0), sum(u, (0, 1), True), sum(i > 0, -1), max(i > 2, 1), min(f, 1, initial=-1.0), std(i, 1, True), prod(u, 1), all(i, 1)
argmax(f, 1), argmin(i, keepdims=True), argmax(u, 0, True), cumsum(i > 0, 1), cumprod(i, 0, "float32"), count_nonzero(f, 1)
sort(i, 0), sort(f, None), argsort(f, None), tuple(top_k(f, 2)), in_top_k([0, 1], f, 2), searchsorted([0.0, 1.0], f, "right")
digitize(f, [0, 0.75]), digitize(u, [2, 99.5]), bincount(u[1] % 4, minlength=5), bincount(u % 3, f)
segment_sum(f[0], array([1, 0, 1]), 3), segment_max(f[0], array([1, 0, 1])), segment_sum(i[0], array([0, 0, 1]), sorted=True)
dot(f, i[0]), dot(f, transpose(u)), dot(f, 2), matmul(i, transpose(i)), matmul(f[0], transpose(f)), tensordot(f, i), einsum("ij,kj", f, i)
det(f[:, :2]), inv(f[:, :2]), solve(f[:, :2], f[:, 2]), linalg.solve(f[:, :2], f), norm(f, 1, 1), norm(i, axis=0, keepdims=True)
zeros(2), ones((1, 2), "int64"), full((2,), 3), full(shape(f), u[0], "int32"), full_like(u, 4), zeros_like(f, "bool")
arange(3), arange(1, 2, 0.25), arange(i[0, 0] * 0 + 3, dtype="int64"), arange(5, 0, -2, "float32"), eye(2, 3, 1), tri(2, 3, dtype="int32")
linspace(0, 1, 3), linspace(0, f[0], 4, False, True, axis=1), linspace(0, 9, 4, dtype="int32"), meshgrid(i[0], i[:, 0], indexing="ij")
reshape(f, -1), reshape(f, (shape(f)[1], -1)), broadcast_to(f[0], (2, 3)), expand_dims(f, (0, -1)), squeeze(f[:1, None], 1)
transpose(p, (-1, 0, 1))[0], moveaxis(p, 0, -1)[0], swapaxes(p, 0, 2)[0], flip(f, 0), rot90(f, -1), roll(f, 1), roll(f, 1, (0, 1))
repeat(f, 2), repeat(f, [1, 2], 0), tile(f, 2), tile(f[0], (2, 1)), tril(f, -1), diag(f[0], 1), diagonal(f, 1), diff(u, 2)
pad(f, 1), pad(f[0], (2, 0), constant_values=9), pad(u, [(0, 0), (2, 1)], "reflect"), pad(i, ((1, 0), (0, 0)), "symmetric")
concatenate([f, i], 1), stack([u, i], -1), stack([f[0, 0], 2.0]), hstack([f, f]), hstack([i[0], i[1]]), vstack([f, f]), append(f, u, 0)
split(f, 3, 1), split(f, [1], -1), take(f, [-1, 0]), take(f, i[:1] % 3, 1), take_along_axis(f, [[-1], [0]], 1), take_along_axis(f, [4, 0])
cast(f, "int32"), cast(u, float), saturate_cast(f * 200, "uint8"), convert_to_tensor([1.5], "int32"), array(u, "float16"), unstack(f, axis=1)
slice(f, (0, 1), (2, 1)), slice_update(f, (1, 2), f[:1, :2]), scatter([[2]], f[0, :1], (3,)), scatter_update(i, [[0, 1]], [7], "add")
cond(f[0, 0] > 0, lambda: f, lambda: -f), switch(i[0, 0], [abs, negative], f), fori_loop(0, 3, lambda n, x: x + n, i)
while_loop(lambda x: x < 20, lambda x: x * 2, i[0, 0]), while_loop(lambda a, b: a < 9, lambda a, b: [a + 1, b + a], (0, 0), 3)
map(lambda row: {"all": sum(row)}, u), vectorized_map(lambda row: row[::-1], f)
one_hot(i, 3), one_hot(f[0], 3, 0, "int32"), nn.one_hot(i[0], 3, dtype="bool"), multi_hot(i, 4), multi_hot(u[0], 3, dtype="int32")
softmax(f, 0), softmax(f, None), elu(f, 2.0), leaky_relu(i, 0.5), gelu(f, False), moments(f, [1], True), normalize(f, 0, 1)
fft((f, -f)), fft2((f, f)), ifft2((f, f)), rfft(f, 4), irfft((f, f)), extract_sequences(f, 2, 1)
stft(ravel(f), 3, 2, 4), stft(ravel(f), 4, 1, 4, "hamming", False), stft(ravel(f), 2, 3, 4, None), stft(f, 2, 1, 2, [1.0, 3.0])
image.resize(p, (2, 3)), image.resize(p / 255, (2, 2), "bicubic", True, True), image.resize(p[None], (2, 1), "nearest")
image.resize(p, (4, 2), pad_to_aspect_ratio=True, fill_value=9), image.resize(p, (1, 2), data_format="channels_first")
image.rgb_to_grayscale(p), image.rgb_to_hsv(p[:1] / 255), image.hsv_to_rgb(p[:3, :1] / 255, "channels_first")
image.affine_transform(p[..., :1] / 255, array([1, 0.2, -0.6, 0.1, 0.9, 0.4, 0.05, 0]), fill_value=0.5)
image.affine_transform(stack([p, p])[..., :1], array([[1, 0, 1, 0, 1, 0, 0, 0], [0, 1, 0, 1, 0, 0, 0, 0]]), "nearest", "wrap")
image.extract_patches(cast(p[..., :2], "float32"), 2), image.extract_patches(p[None, ..., :1] / 255, (2, 3), 3, padding="same")
image.pad_images(p[:1, :1], 1, 0, target_height=3, target_width=2), image.crop_images(p[None], 1, None, 1, 2, None, 1)
""".strip().splitlines()

K_UNARY = """abs all any argmax argmin cos cumprod cumsum elu exp flatten int_shape l2_normalize log max mean min ndim dtype
ones_like prod relu round shape sigmoid sign sin softmax softplus softsign sqrt square std stop_gradient sum tanh transpose var
zeros_like expand_dims batch_flatten cast_to_floatx is_sparse to_dense eval get_value""".split()

K = """
backend(), epsilon(), floatx(), image_data_format(), standardize_dtype(None), standardize_dtype(int), is_float_dtype(f.dtype), is_int_dtype("bool")
equal(i, 2), not_equal(i, 2), greater(f, 0), greater_equal(f, 0), less(f, 0), less_equal(f, 0), maximum(f, 0), minimum(i, 1), pow(f, 2)
mean(i), mean(i > 0, 1), sum(u, 1, True), std(i > 0), argmax(f, 0), clip(f, 0, 1), relu(f, 0.1, 2.0, 0.6), elu(f, 0.5), softmax(f, 0)
constant([1, 2]), constant(1, "int32", (2,)), ones((1, 2)) + 0, zeros((2,), "int32") + 0, eye(2) + 0, arange(3), arange(1, 5, 2, "float32"), arange(-2)
cast(f, "int32"), one_hot(i[1], 3), dot(f, transpose(f)), concatenate([f, f]), stack([i, i], 1), squeeze(f[:1], 0), reshape(f, (-1,))
permute_dimensions(f, (1, 0)), reverse(f, 1), gather(f, [1]), tile(f[0], 2), repeat(f, 2), repeat_elements(i, 2, 1)
map_fn(lambda row: sum(row), f), foldl(lambda a, b: a - b, f), foldr(lambda a, b: a - b, f), switch(f[0, 0] > 0, lambda: f, -f), switch(f > 0, f, -f)
""".strip().splitlines()


def evaluated(tf, namespace, line, f=F, i=N, u=U, p=P):
    names = {name: getattr(namespace, name) for name in dir(namespace)}
    return eval(line, {**names, **{name: tf.convert_to_tensor(x) for name, x in zip("fiup", (f, i, u, p))}})


def case_ops_of_one_tensor(tf, tmp):
    return {name: evaluated(tf, tf.keras.ops, f"{name}(f)") for name in UNARY}


def case_ops_of_two_tensors(tf, tmp):
    return {name: evaluated(tf, tf.keras.ops, f"{name}(i, f[0]), {name}(u, 2)") for name in BINARY}


def case_ops_with_arguments(tf, tmp):
    return {line: evaluated(tf, tf.keras.ops, line) for line in OPS}


def case_ops_inside_map(tf, tmp):
    """Each line on three elements, reduced to a number for each result."""
    rows = tf.data.Dataset.from_tensor_slices((np.stack([F, F[::-1], 2 * F]), np.stack([N, N + 1, N]), np.stack([U] * 3), np.stack([P] * 3)))

    def totals(line):
        results = lambda *row: tf.nest.flatten(evaluated(tf, tf.keras.ops, line, *row))
        return rows.map(lambda *row: tf.stack([tf.reduce_sum(tf.cast(x, tf.float32)) for x in results(*row)])).batch(3)

    return {line[:20]: totals(line) for line in OPS}


def case_backend(tf, tmp):
    return {line: evaluated(tf, tf.keras.backend, line) for line in [*(f"{name}(f)" for name in K_UNARY), *K]}


def case_dtypes_of_pairs(tf, tmp):
    kinds = [*DTYPES, "uint64", "bfloat16", "complex64", int, float]
    return [" ".join(tf.keras.backend.result_type(a, b) for b in kinds) for a in kinds]


def case_dtypes_of_results(tf, tmp):
    calls = "sqrt(x)", "square(x)", "floor(x)", "mean(x)", "sum(x)", "prod(x)", "max(x)", "cumsum(x)", "add(x, 1)", "add(x, 1.0)", "divide(x, 2)", "mod(x, 2)"
    ops = tf.keras.ops
    return {call: " ".join(ops.dtype(eval(f"ops.{call}", {"ops": ops, "x": ops.ones(2, kind)})) for kind in DTYPES) for call in calls}


def case_ops_on_other_kinds(tf, tmp):
    ops, ragged, words = tf.keras.ops, tf.ragged.constant([[1], [2, 4]]), tf.constant([["a", "b"]])
    return (
        ops.sqrt(ragged), ops.add(ragged, 0.5), ops.convert_to_tensor(ragged, ragged=False), ops.convert_to_numpy(ragged),
        ops.convert_to_tensor(tf.sparse.from_dense([0, 3]), sparse=False), ops.sum([[1, 2]]), ops.mean(np.arange(3)), ops.add(1, 2.0),
        ops.concatenate([words, words]), ops.tile(words, 2), ops.swapaxes(words, 0, 1), ops.take(words, [1]), ops.convert_to_numpy(words),
    )


def case_shapes_that_differ_by_element(tf, tmp):
    ops = tf.keras.ops
    ds = tf.data.Dataset.range(1, 5).map(lambda n: ops.ones((n, 2))).map(lambda x: ops.pad(x, [(0, 4 - ops.shape(x)[0]), (0, 0)]) * ops.cast(ops.size(x), "float32"))
    return ds.batch(4)


def case_a_layer_that_shuffles_patches(tf, tmp):
    keras, ops = tf.keras, tf.keras.ops

    class Patches(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.generator = keras.random.SeedGenerator(1337)

        def call(self, images):
            count, height, width, channels = ops.shape(images)
            patches = ops.reshape(ops.image.extract_patches(images, 2), (count, (height // 2) * (width // 2), 4 * channels))
            order = ops.argsort(keras.random.uniform(ops.shape(patches)[:2], seed=self.generator))
            return ops.take_along_axis(patches, ops.expand_dims(order, -1), axis=1)

    ds = tf.data.Dataset.from_tensor_slices(np.float32([P, P // 2, P // 3])[..., :1]).batch(2).map(Patches())
    return ds.element_spec.shape.as_list(), ds.map(lambda patches: ops.sort(patches, 1))


def case_letterboxing_to_a_computed_size(tf, tmp):
    ops = tf.keras.ops

    def letterbox(picture):
        size = ops.cast(ops.shape(picture)[:2], "float32")
        height, width = ops.unstack(ops.cast(ops.round(size * 3 / ops.max(size)), "int32"))
        return ops.pad(ops.image.resize(picture, (height, width)), [[0, 3 - height], [0, 3 - width], [0, 0]])

    return tf.data.Dataset.range(2, 5).map(lambda rows: tf.constant(P[..., :1] / 255)[:rows]).map(letterbox).batch(3)


def case_where_with_one_value_raises(tf, tmp):
    tf.keras.ops.where([True], 1)


def case_unknown_dtype_raises(tf, tmp):
    tf.keras.ops.cast([1], "decimal")


def case_crop_beyond_the_picture_raises(tf, tmp):
    tf.keras.ops.image.crop_images(P, 3, 0, 3, 0)


# Draws

DRAWS = """
uniform((n,), -1, 1) | normal((n,), 1, 0.5, "float64") | truncated_normal((n,), 0, 0.5) | randint((n,), 2, 4, "uint8") | gamma((n,), 0.5)
| beta((n,), 0.2, 0.4) | binomial((n,), 3, 0.1) | categorical(np.log([[0.2, 0.8]]), n) | dropout(np.ones(n, np.float32), 0.25)
""".split("|")
K_DRAWS = """
random_uniform((n,), 1, 2) | random_normal((n,), 1, 0.5) | truncated_normal((n,)) | random_bernoulli((n,), 0.3) | dropout(np.ones(n, np.float32), 0.25)
""".split("|")


def case_distributions(tf, tmp):
    tf.keras.utils.set_random_seed(0)
    found = []
    for namespace, lines in (tf.keras.random, DRAWS), (tf.keras.backend, K_DRAWS):
        for line in lines:
            x = eval(f"namespace.{line.strip()}", {"namespace": namespace, "np": np, "n": 40000}).numpy()
            found.append((x.dtype.name, x.shape, np.float32([x.mean(), x.std()])))
    return found


case_distributions.atol = 0.02


def case_seeds(tf, tmp):
    random = tf.keras.random
    first, second = random.SeedGenerator(3), random.SeedGenerator(3)
    draws = [tuple(random.uniform((2,), seed=seed).numpy()) for seed in (5, 5, first, second, first, None, None)]
    rows = random.shuffle(np.arange(40).reshape(2, 20), 1, first).numpy()
    return [draws.index(draw) for draw in draws], rows[1] - rows[0], np.sort(rows[0]), bool((np.diff(rows) < 0).any())


def case_seeds_inside_map(tf, tmp):
    random = tf.keras.random
    generator = random.SeedGenerator(3)
    ds = tf.data.Dataset.range(6).map(lambda _: tf.stack([random.uniform((), seed=seed) for seed in (5, generator, None)]))
    draws = next(iter(ds.batch(6))).numpy()
    return [len(set(column)) for column in draws.T]
