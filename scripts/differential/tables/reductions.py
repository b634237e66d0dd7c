"""Reductions, scans, norms, sorting, segments and counts."""

from inputs import EVERY, FLOATS, NUMBERS, REALS

PRECISE = ("float32", "float64")
# Sums of 16-bit floats depend on their order.
SUMMABLE = [name for name in NUMBERS if name not in ("float16", "bfloat16")]


def over_axes(dtypes, ragged=False, special=False, keepdims=True):
    def generate(g):
        shape, dtype = g.shape(), g.choice(EVERY if g.rarely() else dtypes)
        value = g.value(shape, dtype, special and g.random() < 0.5)
        if ragged and g.random() < 0.25:
            shape = [None, None, *g.shape(0, 1)]
            value = g.ragged(dtype, inner=shape[2:])
        axis = g.pick(None, g.axis(len(shape)), g.axes(len(shape)), g.ints(g.axis(len(shape))))
        return f"{value}, {axis}" + g.keywords(keepdims=True) * keepdims

    return generate


def along_axis(dtypes, options=lambda g: "", ragged=False, special=False):
    def generate(g):
        shape, dtype = g.shape(1), g.choice(dtypes)
        if ragged and g.random() < 0.25:
            return f"{g.ragged(dtype, g.randint(1, 3))}, {g.axis(2)}{options(g)}"
        return g.value(shape, dtype, special) + g.keywords(axis=g.axis(len(shape))) + options(g)

    return generate


def scan_options(g):
    return g.keywords(exclusive=True, reverse=True)


def norm(g):
    shape = g.shape(1)
    axis = g.pick(None, g.axis(len(shape)), tuple(g.axes(len(shape))[:2]))
    return f"{g.value(shape, (*PRECISE, 'complex64'))}, {g.pick(repr('euclidean'), 1, 2, 3, 0.5, 'inf')}, {axis}"


def sorted_segments(g):
    shape = g.shape(1)
    return f"{g.value(shape, SUMMABLE)}, np.int64({sorted(g.randint(0, 4) for _ in range(shape[0]))})"


def unsorted_segments(dtypes):
    def generate(g):
        shape, count = g.shape(1), g.randint(0, 4)
        if g.rarely():
            return f"{g.ragged(dtypes, shape[0])}, {g.indices(shape[:1], count)}, {count}"
        return f"{g.value(shape, dtypes)}, {g.indices(shape[: g.randint(0, len(shape))], count)}, {count}"

    return generate


def bincount(g):
    shape = g.shape(1, 2)
    extra = g.pick({"weights": g.tensor(shape, ("int32", *PRECISE))}, {"binary_output": True}, {"dtype": "tf.int64"})
    return g.indices(shape, 6) + g.keywords(minlength=g.randint(0, 8), maxlength=g.randint(0, 8), axis=-1, **extra)


def confusion(g):
    shape = [g.randint(1, 5)]
    options = g.keywords(num_classes=4, weights=g.tensor(shape, "float32"), dtype="tf.float32")
    return f"{g.indices(shape, 4)}, {g.indices(shape, 4)}{options}"


def in_top_k(g):
    rows, classes = g.randint(0, 4), g.randint(1, 4)
    return f"{g.indices([rows], classes)}, {g.tensor([rows, classes], 'float32', True)}, {g.randint(0, 4)}"


def weighted_moments(g):
    shape = g.shape(1)
    weights = f"tf.abs({g.tensor(shape, 'float32')})"
    return f"{g.tensor(shape, 'float32')}, {g.axes(len(shape)) or [0]}, {weights}{g.keywords(keepdims=True)}"


def batch_normalization(g):
    shape = g.shape(1)
    mean, variance, offset, scale = (g.tensor(g.broadcastable(shape), "float32") for _ in range(4))
    return f"{g.value(shape, 'float32')}, {mean}, {variance}, {g.pick(offset, None)}, {g.pick(scale, None)}, 0.1"


def tensors(g):
    return f"[{g.tensor(dtype='float32')}, None, {g.tensor(dtype='float32')}]"


def direction(g):
    return g.keywords(direction="'DESCENDING'")


TABLE = {
    **{f"reduce_{how}": over_axes(SUMMABLE, ragged=True) for how in ("sum", "prod", "mean")},
    **{f"reduce_{how}": over_axes(REALS, ragged=True) for how in ("max", "min")},
    **{f"reduce_{how}": over_axes(["bool"], ragged=True) for how in ("any", "all")},
    **{f"math.reduce_{how}": over_axes(PRECISE, ragged=True) for how in ("variance", "std")},
    "math.reduce_euclidean_norm": over_axes(SUMMABLE),
    "reduce_logsumexp": over_axes(PRECISE, special=True),
    "math.count_nonzero": over_axes(EVERY, special=True),
    "math.l2_normalize": over_axes(PRECISE, keepdims=False),
    "nn.moments": over_axes(("int32", "float16", *PRECISE)),
    "nn.weighted_moments": weighted_moments,
    "nn.batch_normalization": batch_normalization,
    "nn.l2_loss": lambda g: g.value(dtype=PRECISE),
    "math.zero_fraction": lambda g: g.value(dtype=REALS),
    "cumsum": along_axis(SUMMABLE, scan_options, ragged=True),
    "math.cumprod": along_axis(SUMMABLE, scan_options),
    "math.cumulative_logsumexp": along_axis(PRECISE, scan_options),
    "nn.softmax": along_axis(FLOATS, ragged=True),
    "nn.log_softmax": along_axis(PRECISE),
    "norm": lambda g: norm(g) + g.keywords(keepdims=True),
    "linalg.normalize": norm,
    "clip_by_norm": lambda g: f"{g.value(g.shape(1), PRECISE)}, {g.pick(0.5, 3, 40.0)}{g.keywords(axes=[-1])}",
    "linalg.global_norm": tensors,
    "clip_by_global_norm": lambda g: f"{tensors(g)}, {g.pick(0.5, 3, 40.0)}",
    **dict.fromkeys(("argmax", "argmin"), along_axis(REALS, lambda g: g.keywords(output_type="tf.int32"), False, True)),
    "sort": along_axis(REALS, direction),
    "argsort": along_axis(REALS, lambda g: f"{direction(g)}, stable=True"),
    "math.top_k": lambda g: f"{g.value(dtype=REALS)}, {g.randint(0, 3)}{g.keywords(index_type='tf.int64')}",
    "math.in_top_k": in_top_k,
    "math.is_non_decreasing": lambda g: g.value(g.shape(0, 2), REALS),
    "math.is_strictly_increasing": lambda g: g.value(g.shape(0, 2), REALS),
    "math.invert_permutation": lambda g: g.ints(g.sample(range(4), g.pick(4, 4, 3))),
    **{f"math.segment_{how}": sorted_segments for how in ("sum", "prod", "mean", "max", "min")},
    **{f"math.unsorted_segment_{how}": unsorted_segments(SUMMABLE) for how in ("sum", "prod", "mean", "max", "min")},
    "math.unsorted_segment_sqrt_n": unsorted_segments(PRECISE),
    "math.bincount": bincount,
    "math.confusion_matrix": confusion,
}
