"""The array functions at the top of the namespace, and indexing."""

import math

from inputs import EVERY, FLOATS, INDICES, NUMBERS, REALS, nested


def on_shape(arguments, low=0, high=3, dtypes=EVERY):
    """A value, followed by arguments that depend on its shape."""

    def generate(g):
        shape = g.shape(low, high)
        return f"{g.value(shape, dtypes)}, {arguments(g, shape)}"

    return generate


def or_ragged(dense, arguments=lambda g: ""):
    return lambda g: f"{g.ragged()}, {arguments(g)}" if g.random() < 0.15 else dense(g)


def any_kind(g):
    return g.pick(g.value(), g.value(), g.value(), g.ragged(), g.sparse())


def constant(g):
    shape, dtype = g.shape(), g.choice(("int32", "int64", "float32", "bool", "string", "complex64"))
    entries = [g.entry(dtype, special=True) for _ in range(math.prod(shape))]
    # No empty tensors in lists: tf.constant walks those like lists, and loses the axes after the empty one.
    return g.pick(repr(nested(entries, shape)), g.value(shape), f"[{g.value([size or 1 for size in shape])}] * 2")


def bounds(g):
    def bound():
        return g.pick(g.randint(-3, 9), g.randint(-9, 30) / 10, g.tensor([], (*INDICES, "float32", "float64")))

    return ", ".join(str(bound()) for _ in range(g.randint(1, 3))) + g.keywords(dtype=g.dtype(INDICES + FLOATS[2:]))


def linspace(g):
    shape, dtype = g.shape(0, 2), g.pick("float32", "float64", "int32")
    ends = f"{g.value(shape, dtype)}, {g.value(g.broadcastable(shape), dtype)}"
    return f"{ends}, {g.randint(0, 6)}{g.keywords(axis=g.axis(len(shape) + 1))}"


def new_shape(g, shape):
    sizes = g.pick(g.sample(shape, len(shape)), [math.prod(shape)], [1, *shape], g.shape())
    return g.ints([-1 if g.random() < 0.25 else size for size in sizes])


def joined(g, stacking):
    dtype = g.choice(EVERY)
    if g.random() < 0.15:
        return f"[{g.ragged(dtype, 2)}, {g.pick(g.ragged(dtype, 2), g.tensor([2, 2], dtype))}], {g.axis(2 + stacking)}"
    shape = g.shape(1 - stacking)
    axis = g.axis(len(shape) + stacking)

    def part():
        sizes = [g.randint(0, 3) if i == axis % len(shape) and not stacking else n for i, n in enumerate(shape)]
        make = g.tensor if stacking and 0 in sizes else g.value  # TensorFlow loses axes of empty arrays in lists.
        return make(g.shape() if g.rarely() else sizes, EVERY if g.rarely() else dtype)

    return f"[{', '.join(part() for _ in range(g.randint(1, 3)))}], {axis}"


def split(g, shape):
    axis = g.randrange(-len(shape), len(shape))
    first = g.randint(0, shape[axis])
    parts = g.pick(g.randint(1, 3), [first, shape[axis] - first], [first, -1], [-1, 0, 1])
    return f"{g.pick(parts, g.ints(parts))}, axis={axis}"


def repeat(g, shape):
    axis = g.pick(None, g.axis(len(shape)))
    count = math.prod(shape) if axis is None or not shape else shape[axis % len(shape)]
    return f"{g.ints(g.pick(g.randint(0, 3), [2], [g.randint(0, 2) for _ in range(count)]))}, {axis}"


def pad(g):
    shape, dtype = g.shape(), g.choice(EVERY)
    pairs = [[g.randint(-g.rarely(), 2), g.randint(0, 2)] for _ in shape]
    mode = g.pick("'CONSTANT'", "'constant'", "'REFLECT'", "'SYMMETRIC'")
    return f"{g.value(shape, dtype)}, {g.ints(pairs)}{g.keywords(mode=mode, constant_values=g.value([], dtype))}"


def box(g, shape):
    begin = [g.randint(0, size) for size in shape]
    size = [g.pick(-1, g.randint(0, whole - start + g.rarely())) for whole, start in zip(shape, begin)]
    return f"{g.ints(begin)}, {g.ints(size)}"


def strided(g, shape):
    count = g.randint(1, len(shape))
    begin, end = ([g.randint(-4, 4) for _ in range(count)] for _ in range(2))
    masks = {f"{name}_mask": g.randrange(2**count) for name in ("begin", "end", "new_axis", "shrink_axis")}
    masks["ellipsis_mask"] = g.pick(0, 1 << g.randrange(count))
    return f"{begin}, {end}, {[g.pick(1, 1, 2, -1, -2) for _ in begin]}{g.keywords(**masks)}"


def indexing(g):
    shape = g.shape(1)

    def bound():
        return g.pick("", "", g.ints(g.randint(-4, 4)))

    def part():
        return g.pick(
            g.ints(g.randint(-2, 2)), "None", "...", *[f"{bound()}:{bound()}:{g.pick('', '', 2, -1, -2)}"] * 3
        )

    key = ", ".join(part() for _ in range(g.randint(1, len(shape))))
    return f"={g.tensor(shape)}[{g.pick(key, key, key, key, g.tensor(shape[: g.randint(1, 2)], 'bool'), [0, -1])}]"


def roll(g, shape):
    axes = [g.axis(len(shape)) for _ in range(g.randint(1, 3))]
    return g.pick(f"{g.ints(g.randint(-5, 5))}, {axes[0]}", f"{[g.randint(-5, 5) for _ in axes]}, {axes}")


def reverse_sequence(g, shape):
    steps, batch = g.sample(range(len(shape)), 2)
    return f"{g.indices([shape[batch]], shape[steps] + 1)}, {steps}, {g.pick(batch, batch or None)}"


def gather(g, shape):
    axis = g.randrange(len(shape))
    batch, own = g.pick(0, g.randint(0, axis)), g.shape(0, 2)
    indices = g.indices(shape[:batch] + own, shape[axis])
    spelled = g.pick(axis, axis - len(shape), None if axis == batch else axis)
    return f"{indices}, axis={spelled}, batch_dims={g.pick(batch, batch, -len(own) or batch)}"


def coordinates(g, outer, sizes):
    entries = [g.randrange(size + (g.random() < 0.03) or 1) for _ in range(math.prod(outer)) for size in sizes]
    return g.constant(entries, "int32", [*outer, len(sizes)])


def gather_nd(g, shape):
    batch = g.pick(0, g.randrange(len(shape)))
    sizes = shape[batch : g.randint(batch + 1 - g.rarely(), len(shape))]
    return f"{coordinates(g, shape[:batch] + g.shape(0, 2), sizes)}, {batch}{policy(g)}"


def policy(g):
    return g.keywords(bad_indices_policy=g.pick("'IGNORE'", "'ERROR'"))


def scatter(g, into_tensor=True, dtypes=REALS):
    shape, outer, dtype = g.shape(1), g.shape(1 - g.rarely(), 2), g.choice(dtypes)
    depth = g.randint(1, len(shape))
    both = f"{coordinates(g, outer, shape[:depth])}, {g.tensor(outer + shape[depth:], dtype)}"
    return f"{g.tensor(shape, dtype)}, {both}" if into_tensor else f"{both}, {shape}"


def boolean_mask(g, shape):
    axis = g.randrange(len(shape))
    return f"{g.value(shape[axis : g.randint(axis + 1, len(shape))], 'bool')}, {g.pick(axis, axis or None)}"


def where(g):
    shape, dtype = g.shape(), g.choice(EVERY)
    if g.rarely():
        return f"{g.ragged('int32')} > 0" + g.pick("", f", {g.tensor([], dtype)}, {g.tensor([], dtype)}")
    branches = ", ".join(g.value(g.broadcastable(shape), dtype) for _ in range(2))
    return g.pick(g.value(shape, (*NUMBERS, "bool")), *[f"{g.value(g.broadcastable(shape), 'bool')}, {branches}"] * 3)


def one_hot(g):
    shape, dtype = g.shape(0, 2), g.choice(EVERY)
    indices = g.ragged(INDICES) if g.rarely() else g.value(shape, (*INDICES, "uint8", "int8"))
    values = {name: g.pick(g.value([], dtype), g.tensor([], dtype), 1) for name in ("on_value", "off_value")}
    options = g.keywords(**values, axis=g.randint(-1, len(shape)), dtype=f"tf.{dtype}")
    return f"{indices}, {g.pick(g.randint(0, 5), 'tf.constant(3)')}{options}"


def searchsorted(g):
    outer, dtype, count = g.shape(0, 2), g.choice(REALS), g.randint(0, 5)
    edges = [edge for _ in range(math.prod(outer)) for edge in sorted(g.entry(dtype) for _ in range(count))]
    options = g.keywords(side=g.pick("'left'", "'right'"), out_type=g.dtype(INDICES))
    return f"{g.constant(edges, dtype, [*outer, count])}, {g.tensor(outer + g.shape(1, 1), dtype)}{options}"


def histogram(g):
    dtype = g.pick(*INDICES, "float32", "float64")
    limits = g.constant([g.randint(-4, 1), g.randint(1, 8)], dtype, [2])
    return f"{g.tensor(dtype=dtype)}, {limits}, {g.randint(1, 12)}{g.keywords(dtype=g.dtype(INDICES))}"


def stitch(g):
    shapes, inner, dtype = [g.shape(0, 2) for _ in range(g.randint(1, 3))], g.shape(0, 1), g.choice(EVERY)
    rows = list(range(sum(map(math.prod, shapes))))
    g.shuffle(rows)
    indices = [g.constant([rows.pop() for _ in range(math.prod(shape))], "int32", shape) for shape in shapes]
    return f"[{', '.join(indices)}], [{', '.join(g.tensor(shape + inner, dtype) for shape in shapes)}]"


def to_batch(g, shape):
    blocks = [g.randint(1, 3) for _ in range(g.randint(1, len(shape) - 1))]
    return f"{blocks}, {[[1, -(size + 1) % block + g.rarely()] for size, block in zip(shape[1:], blocks)]}"


def to_space(g):
    blocks = [g.randint(1, 2) for _ in range(g.randint(1, 2))]
    shape = [math.prod(blocks) * g.randint(1, 2), *g.shape(len(blocks), len(blocks) + 1)]
    return f"{g.tensor(shape, REALS)}, {blocks}, {[[g.randint(0, 1), g.randint(0, 1)] for _ in blocks]}"


def two_shapes(g, unknown=()):
    shape = g.shape()
    return [[g.pick(size, size, size, *unknown) for size in g.broadcastable(shape)] for _ in range(2)]


def several(g):
    dtype = g.choice(EVERY)
    return f"[{g.tensor(dtype=dtype)}, {g.tensor(dtype=dtype)}]"


TABLE = {
    "constant": lambda g: constant(g) + g.keywords(dtype=g.dtype(), shape=g.shape()),
    "convert_to_tensor": lambda g: constant(g) + g.keywords(dtype=g.dtype(), dtype_hint=g.dtype()),
    "zeros": lambda g: g.ints(g.pick(g.shape(), 2)) + g.keywords(dtype=g.dtype()),
    "ones": lambda g: g.ints(g.pick(g.shape(), 2)) + g.keywords(dtype=g.dtype()),
    "zeros_like": lambda g: g.pick(g.value(), g.ragged()) + g.keywords(dtype=g.dtype()),
    "ones_like": lambda g: g.pick(g.value(), g.ragged()) + g.keywords(dtype=g.dtype()),
    "fill": lambda g: f"{g.ints(g.shape())}, {g.value([1] * g.rarely())}",
    "eye": lambda g: (
        f"{g.randint(0, 3)}" + g.keywords(num_columns=g.randint(0, 3), batch_shape=g.shape(), dtype=g.dtype())
    ),
    "range": bounds,
    "linspace": linspace,
    "meshgrid": lambda g: (
        ", ".join([g.tensor(g.shape(0, 1), dtype) for dtype in [g.choice(EVERY)] * g.randint(1, 3)])
        + g.keywords(indexing="'ij'")
    ),
    # Floats outside an integer type's range are left out: the result depends on the processor.
    "cast": lambda g: g.pick(
        f"{any_kind(g)}, {g.dtype(('int32', 'int64', 'int8', 'bool', *FLOATS, 'complex64'))}",
        f"{g.value(None, REALS[:8], True)}, {g.dtype()}",
        f"{g.value(None, FLOATS, True)}, {g.dtype((*FLOATS, 'bool'))}",
        f"{g.pick(0.1, 2**24 + 1, 2**40, [0.1, 1], True)}, {g.dtype(('float64', 'int64', 'float32'))}",
    ),
    # TensorFlow's bounds overflow for 64-bit integers: it turns int64 -3 into -9.2e18, and +inf into int64's minimum.
    "saturate_cast": lambda g: g.pick(
        f"{g.value(None, REALS, True).replace('nan', '1e4')}, {g.dtype([n for n in REALS[:8] if '64' not in n])}",
        f"{g.value(None, [n for n in REALS if 'int64' not in n], True)}, {g.dtype(FLOATS)}",
        f"{g.value(None, [n for n in REALS[:8] if n != 'int64'], True)}, {g.dtype(REALS[:8])}",
    ),
    "bitcast": lambda g: f"{g.tensor(None, NUMBERS)}, {g.dtype(REALS)}",
    "shape": lambda g: g.pick(g.value(), g.sparse()) + g.keywords(out_type=g.dtype(INDICES)),
    "shape_n": several,
    "size": lambda g: any_kind(g) + g.keywords(out_type=g.dtype(INDICES)),
    "rank": any_kind,
    "identity": any_kind,
    "identity_n": several,
    "stop_gradient": any_kind,
    "is_tensor": any_kind,
    "get_static_value": lambda g: g.value(None, ("int32", "float32", "string")),
    "reshape": on_shape(new_shape),
    "expand_dims": or_ragged(on_shape(lambda g, s: g.ints(g.axis(len(s) + 1))), lambda g: g.axis(3)),
    "squeeze": or_ragged(on_shape(lambda g, s: g.pick(None, g.axis(len(s)), g.axes(len(s)))), lambda g: [g.axis(2)]),
    "transpose": on_shape(
        lambda g, s: (
            g.pick("None", g.ints(g.sample(range(len(s)), len(s))), str(g.axes(len(s)))) + g.keywords(conjugate=True)
        )
    ),
    "broadcast_to": on_shape(lambda g, s: g.ints(g.shape(0, 1) + [g.randint(0, 3) if n == 1 else n for n in s])),
    "broadcast_dynamic_shape": lambda g: ", ".join(f"tf.constant({shape}, tf.int32)" for shape in two_shapes(g)),
    "broadcast_static_shape": lambda g: ", ".join(f"tf.TensorShape({shape})" for shape in two_shapes(g, [None])),
    "ensure_shape": on_shape(lambda g, s: g.pick(None, g.shape(), *[[g.pick(n, None) for n in s]] * 3)),
    "concat": lambda g: joined(g, False),
    "parallel_stack": lambda g: f"=tf.function(lambda x: tf.parallel_stack([x, x]))({g.tensor(dtype=INDICES)})",
    "stack": lambda g: joined(g, True),
    "unstack": on_shape(lambda g, s: f"{g.pick(None, None, 2)}, {g.axis(len(s))}"),
    "split": or_ragged(on_shape(split, 1), lambda g: g.pick(1, 2, [1, 1])),
    "tile": or_ragged(on_shape(lambda g, s: g.ints([g.randint(0, 2) for _ in s])), lambda g: g.shape(2, 2)),
    "repeat": on_shape(repeat),
    "pad": pad,
    "slice": on_shape(box),
    "strided_slice": on_shape(strided, 1),
    "Tensor.__getitem__": indexing,
    "reverse": or_ragged(on_shape(lambda g, s: g.ints(g.axes(len(s)))), lambda g: g.axes(2)),
    "roll": on_shape(roll),
    "reverse_sequence": on_shape(reverse_sequence, 2),
    "gather": or_ragged(on_shape(gather, 1), lambda g: g.indices(g.shape(0, 1), 2)),
    "gather_nd": on_shape(gather_nd, 1),
    "boolean_mask": on_shape(boolean_mask, 1),
    "where": where,
    "scatter_nd": lambda g: scatter(g, False, (*NUMBERS, "bool")) + policy(g),
    "tensor_scatter_nd_update": lambda g: scatter(g, dtypes=EVERY),
    **{f"tensor_scatter_nd_{how}": lambda g: scatter(g) + policy(g) for how in ("add", "sub", "max", "min")},
    "dynamic_partition": on_shape(lambda g, s: f"{g.indices(s[: g.randint(0, len(s))], 3, 'int32')}, 3"),
    "dynamic_stitch": stitch,
    "one_hot": one_hot,
    "sequence_mask": lambda g: (
        g.value(g.shape(0, 2), (*INDICES, "float32", "uint8"))
        + g.keywords(maxlen=g.ints(g.randint(0, 5)), dtype=g.dtype(REALS))
    ),
    "unique": lambda g: g.value(g.shape(1, 1), special=True) + g.keywords(out_idx=g.dtype(INDICES)),
    "unique_with_counts": lambda g: g.value([g.randint(0, 9)], special=True) + g.keywords(out_idx=g.dtype(INDICES)),
    "searchsorted": searchsorted,
    "histogram_fixed_width": histogram,
    "histogram_fixed_width_bins": histogram,
    "unravel_index": lambda g: f"{g.indices(g.shape(0, 1), 6)}, {g.pick([2, 3], [6], [3, 1, 4], [2, 0])}",
    "space_to_batch": on_shape(to_batch, 2, 4, REALS),
    "batch_to_space": to_space,
    "required_space_to_batch_paddings": lambda g: (
        f"{g.shape(2, 2)}, [2, 3]" + g.keywords(base_paddings=[[1, 0], [2, 2]])
    ),
}
