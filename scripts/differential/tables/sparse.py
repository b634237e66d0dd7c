"""`tf.sparse` and `tf.sets`."""

import math

NUMBERS = ("int32", "int64", "float32", "float64")
VALUES = (*NUMBERS, "string", "bool")


def on_sparse(arguments, low=1, dtypes=VALUES):
    def generate(g):
        shape, dtype = g.shape(low), g.choice(dtypes)
        return f"{g.sparse(shape, dtype)}, {arguments(g, shape, dtype)}"

    return generate


def alike(g, shape, dtype):
    return g.sparse(shape, dtype)


def reduction(g, shape, dtype):
    axis = g.pick(g.axis(len(shape)), g.axes(len(shape)), None)
    return f"{axis}{g.keywords(keepdims=True, output_is_sparse=True)}"


def concat(g):
    shape, dtype = g.shape(1), g.choice(VALUES)
    other = g.pick(shape, shape, g.shape(len(shape), len(shape)))
    parts = f"[{g.sparse(shape, dtype)}, {g.sparse(other, dtype)}]"
    return f"{g.axis(len(shape))}, {parts}{g.keywords(expand_nonconcat_dims=True)}"


def with_flags(g):
    count = g.randint(0, 4)
    indices = g.constant(g.sample(range(6), count), "int64", [count, 1])
    return f"tf.SparseTensor({indices}, {g.tensor([count], VALUES)}, [6]), {g.tensor([count], 'bool')}"


def shuffled(g):
    count = g.randint(0, 5)
    indices = [index for place in g.sample(range(9), count) for index in divmod(place, 3)]
    return f"tf.SparseTensor({g.constant(indices, 'int64', [count, 2])}, {g.tensor([count], VALUES)}, [3, 3])"


def matmul(g):
    (rows, inner, columns), flips = g.shape(3, 3), [g.pick(1, -1) for _ in range(2)]
    first, second = g.sample([g.sparse, g.tensor], 2)
    factors = f"{first([rows, inner][:: flips[0]], 'float32')}, {second([inner, columns][:: flips[1]], 'float32')}"
    return f"{factors}, {flips[0] < 0}, {flips[1] < 0}"


def segments(g):
    shape, count = [3, *g.shape(0, 2)], g.randint(1, 4)
    ids = sorted(g.randint(0, 3) for _ in range(count))
    return f"{g.tensor(shape, 'float32')}, {g.indices([count], 3)}, {ids}{g.keywords(num_segments=4)}"


def bincount(g):
    shape = g.shape(1, 2)
    ids = g.indices(shape, 6)
    values = g.pick(ids, f"tf.sparse.from_dense({ids})", "tf.ragged.constant([[1, 1, 4], [], [0]])")
    option = g.pick("", ", binary_output=True", f", {g.tensor(shape, NUMBERS)}" if values == ids else "")
    return values + option + g.keywords(axis=-1, minlength=g.randint(1, 8), maxlength=g.randint(1, 8))


def cross_inputs(g):
    rows = g.randint(1, 3)
    parts = [g.pick(g.sparse, g.tensor)([rows, 2], ("string", "int64", "int32")) for _ in range(g.randint(1, 3))]
    return f"[{', '.join(parts)}]"


def two_sets(g):
    outer, dtype = g.shape(1, 2), g.pick("int32", "int64", "uint8", "string")
    return ", ".join(g.pick(g.sparse, g.tensor)([*outer, g.randint(1, 4)], dtype) for _ in range(2))


def scaled(g):
    shape, dtype = g.shape(1), g.choice(NUMBERS)
    return f"={g.sparse(shape, dtype)} {g.pick('*', '/')} {g.tensor(g.broadcastable(shape), dtype)}"


SPARSE = {
    "add": on_sparse(
        lambda g, shape, dtype: g.pick(g.sparse, g.tensor)(shape, dtype) + g.keywords(threshold=2), dtypes=NUMBERS
    ),
    "bincount": bincount,
    "concat": concat,
    "cross": lambda g: cross_inputs(g) + g.keywords(separator="'+'"),
    "cross_hashed": lambda g: cross_inputs(g) + g.keywords(num_buckets=100, hash_key=g.randint(0, 9)),
    "expand_dims": on_sparse(lambda g, shape, dtype: g.pick(None, g.axis(len(shape) + 1))),
    "eye": lambda g: f"{g.randint(0, 3)}{g.keywords(num_columns=2, dtype=g.dtype(NUMBERS))}",
    "fill_empty_rows": on_sparse(lambda g, shape, dtype: repr(g.entry(dtype))),
    "from_dense": lambda g: g.value(g.shape(1), VALUES),
    "map_values": lambda g: f"tf.add, {g.sparse(None, 'int32')}, 1",
    "maximum": on_sparse(alike, dtypes=NUMBERS),
    "minimum": on_sparse(alike, dtypes=NUMBERS),
    "reduce_max": on_sparse(reduction, dtypes=NUMBERS),
    "reduce_sum": on_sparse(reduction, dtypes=NUMBERS),
    "reorder": shuffled,
    "reset_shape": on_sparse(lambda g, shape, dtype: g.pick(None, [size + g.pick(0, 1, 2, -1) for size in shape])),
    "reshape": on_sparse(lambda g, shape, dtype: g.pick([-1], [2, -1], shape[::-1], [1, math.prod(shape)])),
    "retain": with_flags,
    "segment_mean": segments,
    "segment_sqrt_n": segments,
    "segment_sum": segments,
    "slice": on_sparse(
        lambda g, shape, dtype: f"{[g.randint(0, 2) for _ in shape]}, {[g.randint(0, 4) for _ in shape]}"
    ),
    "softmax": lambda g: g.sparse(g.shape(2), "float32"),
    "sparse_dense_matmul": matmul,
    "split": on_sparse(lambda g, shape, dtype: f"{g.randint(1, 3)}, {g.axis(len(shape))}"),
    "to_dense": lambda g: g.pick(
        on_sparse(lambda g, shape, dtype: repr(g.pick(None, g.entry(dtype))))(g),
        shuffled(g) + g.keywords(validate_indices=False),
    ),
    "to_indicator": lambda g: f"tf.sparse.from_dense({g.indices(g.shape(1), 5)}), 5",
    "transpose": on_sparse(lambda g, shape, dtype: g.pick(None, g.sample(range(len(shape)), len(shape)))),
}
TABLE = {f"sparse.{name}": arguments for name, arguments in SPARSE.items()} | {
    "SparseTensor.__mul__": scaled,
    "sets.difference": lambda g: two_sets(g) + g.keywords(aminusb=False),
    "sets.intersection": two_sets,
    "sets.union": two_sets,
    "sets.size": lambda g: g.sparse(g.shape(2), ("int32", "string")),
}
