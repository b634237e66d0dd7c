"""Convolutions, pooling and the other layers of tf.nn."""

from inputs import EVERY, REALS

PRECISE = ("float32", "float32", "float64")


def sizes(g, rank, low, high):
    return [g.randint(low, high) for _ in range(rank)]


def steps(g, rank):
    spatial = sizes(g, rank, 1, 3)
    return g.pick(1, 2, spatial, [1, *spatial, 1])


def padding(g, explicit=False):
    pairs = [[0, 0], sizes(g, 2, 0, 1), sizes(g, 2, 0, 1), [0, 0]]
    return pairs if explicit and g.random() < 0.25 else g.pick("'SAME'", "'VALID'")


def batch(g, rank, channels, dtype):
    return g.tensor([g.pick(0, 1, 1, 1, 2, 2), *sizes(g, rank, 2, 9 - rank), channels], dtype)


def operands(g, rank, dtypes=PRECISE):
    dtype, channels = g.choice(dtypes), g.randint(1, 2)
    return f"{batch(g, rank, channels, dtype)}, {g.tensor([*sizes(g, rank, 1, 3), channels, 2], dtype)}"


def convolution(rank):
    def generate(g):
        walk = g.pick(steps(g, rank), 1) if rank < 3 else [1, *sizes(g, 3, 1, 3), 1]
        return f"{operands(g, rank)}, {walk}, {padding(g, rank == 2)}" + g.keywords(dilations=2) * (walk == 1)

    return generate


def depthwise(g):
    step = g.randint(1, 3)
    return f"{operands(g, 2)}, [1, {step}, {step}, 1], {padding(g, True)}" + g.keywords(dilations=[2, 1]) * (step == 1)


def separable(g):
    filters = f"{g.tensor([2, 3, 2, 2], 'float32')}, {g.tensor([1, 1, 4, 3], 'float32')}"
    return f"{batch(g, 2, 2, 'float32')}, {filters}, {g.pick([1, 1, 1, 1], [1, 2, 2, 1])}, {padding(g)}"


def transposed(g, rank=2):
    shape, filters = [1, *sizes(g, rank, 3, 6), 2], g.tensor([*sizes(g, rank, 1, 3), 2, 3], "float32")
    walk = f"{steps(g, rank)}, {padding(g)}"
    return f"tf.nn.convolution({g.tensor(shape, 'float32')}, {filters}, {walk}), {filters}, {shape}, {walk}"


def pooling(rank, dtypes):
    return lambda g: f"{batch(g, rank, 2, dtypes)}, {steps(g, rank)}, {steps(g, rank)}, {padding(g, rank == 2)}"


def pool(g):
    rank = g.randint(1, 2)
    walk = g.keywords(**{g.pick("strides", "dilations"): sizes(g, rank, 1, 2)})
    kind = g.pick("'AVG'", "'MAX'")
    return f"{batch(g, rank, 2, PRECISE)}, {sizes(g, rank, 2, 3)}, {kind}, padding={padding(g)}{walk}"


def morphology(g):
    dtype, (strides, dilations) = g.choice(REALS), ([1, *sizes(g, 2, 1, 2), 1] for _ in range(2))
    filters = g.tensor([*sizes(g, 2, 1, 3), 2], dtype)
    return f"{batch(g, 2, 2, dtype)}, {filters}, {strides}, {padding(g)}, 'NHWC', {dilations}"


def bias_add(g):
    shape, dtype, first = g.shape(2, 4), g.choice(REALS), g.random() < 0.5
    return f"{g.tensor(shape, dtype)}, {g.value([shape[1 if first else -1]], dtype)}, {'NC...' if first else None!r}"


def embedding_lookup(g):
    shape = g.shape(1)
    return f"{g.tensor(shape, PRECISE)}, {g.indices(g.shape(0, 2), shape[0])}{g.keywords(max_norm=2.0)}"


def blocks(g):
    return f"{g.value([g.randint(0, 2), g.pick(2, 4, 3), g.pick(2, 6), g.pick(4, 8, 9)], EVERY)}, {g.pick(2, 2, 3)}"


TABLE = {
    **{f"nn.conv{rank}d": convolution(rank) for rank in (1, 2, 3)},
    **{f"nn.avg_pool{rank}d": pooling(rank, PRECISE) for rank in (1, 2, 3)},
    **{f"nn.max_pool{rank}d": pooling(rank, REALS) for rank in (1, 2, 3)},
    "nn.convolution": lambda g: convolution(g.randint(1, 2))(g),
    "nn.atrous_conv2d": lambda g: f"{operands(g, 2)}, {g.randint(1, 3)}, {padding(g)}",
    "nn.depthwise_conv2d": depthwise,
    "nn.separable_conv2d": separable,
    "nn.conv_transpose": lambda g: transposed(g, g.randint(1, 3)),
    "nn.conv2d_transpose": transposed,
    "nn.avg_pool": lambda g: pooling(g.randint(1, 3), PRECISE)(g),
    "nn.max_pool": lambda g: pooling(g.randint(1, 3), PRECISE)(g),
    "nn.pool": pool,
    "nn.dilation2d": morphology,
    "nn.erosion2d": morphology,
    "nn.bias_add": bias_add,
    "nn.local_response_normalization": lambda g: (
        batch(g, 2, 4, "float32") + g.keywords(depth_radius=g.randint(0, 2), bias=2.0, alpha=0.5, beta=0.75)
    ),
    "nn.embedding_lookup": embedding_lookup,
    "nn.space_to_depth": blocks,
    "nn.depth_to_space": blocks,
    "nn.dropout": lambda g: f"{g.value(dtype=PRECISE)}, {g.pick(0.0, 0.0, 1.0)}",
}
